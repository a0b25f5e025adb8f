"""One of each kind of today's data, probe and model, for the tests that cross them."""

import tempfile
from pathlib import Path

import numpy as np

import fomwidgets as fw

LCDM, W0WA = fw.questions()["w0wa"].models
BOX = fw.Model(
    "box", {"w0": fw.Uniform(-3, 1), "wa": fw.Uniform(-3, 2)}, cuts=[fw.Cut({"w0": 1, "wa": 1})]
)
TIED = fw.Model("tied", {"w0": fw.Uniform(-1, 0), "wa": lambda w0: -2 * (1 + w0)})
OWN_W = fw.Model("own w", {"s": fw.Uniform(-0.5, 1)}, w=lambda a, s: -1 + s * a**2)

CENTER, COVARIANCE = np.array([-0.85, -0.5]), np.array([[0.01, -0.03], [-0.03, 0.16]])
MATRIX = fw.Fisher.from_covariance(["w0", "wa"], COVARIANCE, CENTER)
PLAIN = fw.Fisher.from_covariance(["w0", "wa"], [[0.0016, -0.005], [-0.005, 0.03]])
HUBBLE = fw.Fisher.from_errors(["h"], [0.01], [0.7])
WIDE = fw.Fisher.from_errors(["w0", "wa", "omegam"], [0.05, 0.2, 0.004], [-1, 0, 0.31])
CMB_MATRIX = fw.Fisher.from_covariance(
    ["ommh2", "ombh2", "h"],
    np.outer([6e-4, 6e-5, 2.4e-3], [6e-4, 6e-5, 2.4e-3])
    * [[1, -0.3, -0.985], [-0.3, 1, 0.45], [-0.985, 0.45, 1]],
    [0.143, 0.0224, 0.674],
)


def real():
    return fw.today("desi-dr2+cmb")


def entry(name="Roman SN optimistic"):
    return fw.catalogue()[name]


def as_function(fisher, **options):
    """The same Gaussian, known only by its ln L."""
    center = np.array([fisher.centers[name] for name in fisher.names])

    def ln_likelihood(points):
        return -np.vecdot((points - center) @ fisher.matrix, points - center) / 2

    return fw.Likelihood.from_function(fisher.names, ln_likelihood, center, **options)


def curved_function():
    def ln_likelihood(points):
        x, y = (points - CENTER).T
        return -((x / 0.1) ** 2 + ((y + 3 * x + 2 * x**2) / 0.3) ** 2) / 2

    return fw.Likelihood.from_function(["w0", "wa"], ln_likelihood, CENTER)


def chain(bend=0, names=("w0", "wa")):
    """Samples of MATRIX, skewed if they bend."""
    w0, wa = (
        np.random.default_rng(0).multivariate_normal(CENTER, COVARIANCE, 8000, method="cholesky").T
    )
    samples = dict(zip(names, [w0, wa - bend * (w0 - CENTER[0]) ** 2], strict=True))
    return fw.Chain(samples, bounds=dict(zip(names, [(-3, 1), (-5, 3)], strict=True)))


def distances(table, covariance):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "table.txt").write_text(table)
        Path(folder, "covariance.txt").write_text(covariance)
        return fw.read_distances(Path(folder, "table.txt"), Path(folder, "covariance.txt"))


def bao_files():
    rows = "0.3 8.05 DV_over_rs\n0.9 21.2 DM_over_rs\n0.9 17.9 DH_over_rs\n2.33 8.63 DH_over_rs\n"
    return distances(rows, "0.006 0 0 0\n0 0.03 -0.01 0\n0 -0.01 0.04 0\n0 0 0 0.01\n")


def supernova_files():
    moduli = {0.05: 36.83, 0.1: 38.39, 0.2: 40.03, 0.4: 41.74, 0.7: 43.2, 1.0: 44.15}
    rows = "".join(f"sn {z} {z} 0 {mu - 19.3:.2f} 0.02\n" for z, mu in moduli.items())
    return distances("#name zcmb zhel dz mb dmb\n" + rows, "6\n" + "0\n" * 36)


def experiment():
    times = np.linspace(0, 1, 4)
    return fw.Experiment(
        ["w0", "wa"], lambda p: np.exp(p[:, :1] + p[:, 1:] * times / 2), 1e-4 * np.eye(4), [-1, 0]
    )


def bao():
    return fw.bao_survey(area=15_000, edges=[0.2, 0.6, 1.0, 1.4], density=3000, bias=1.5)


def supernovae():
    return fw.supernova_survey(edges=[0.03, 0.1, 0.5, 1.0], counts=[500, 2000, 2000], floor=0.005)


def derived_probes():
    """One probe made by each operation."""
    desi, roman = entry("DESI final"), entry()
    return {
        "sum": roman + PLAIN,
        "multiple": 3 * desi,
        "keep": (roman + HUBBLE).keep("omegam", "h", "omegak", "w0", "wa", "mnu"),
        "marginalize": WIDE.marginalize("omegam"),
        "fix": roman.fix("omegak", "mnu"),
        "fix_at": WIDE.fix_at({"omegam": 0.3}),
        "rename": fw.Fisher(["x", "wa"], PLAIN.matrix).rename(x="w0"),
        "in_terms_of": desi.in_terms_of("ommh2", "ombh2", "h", "omegak", "w0", "wa", "mnu"),
        "independent_of": fw.Fisher.from_errors(["w0"], [0.03]).independent_of("wa"),
        "without": desi.without(),
        "without_priors": PLAIN.without_priors({"wa": 0.3}),
        "released_in": bao().released_in(2029),
        "on_new_sky": desi + entry("Euclid BAO optimistic").on_new_sky(),
    }
