"""The sampling engine against NumPy at equal draws, and full simulation against a nested sampler.

python benchmarks/sampling.py [FUTURES]
"""

import sys
import time
from dataclasses import replace

import nautilus
import numpy as np
from scipy import special, stats
from timing import best, report

import fomwidgets as fw
from fomwidgets.cosmology.questions import DARK_ENERGY
from fomwidgets.forecasting.forecaster import Forecaster
from fomwidgets.forecasting.question import Question
from fomwidgets.forecasting.sampling.simulation import Simulation
from nested import COMMON
from problems import merits, papers_recipe, random_problem

DRAWS = 2**20  # in all, so half for each model
PROBLEM = random_problem(0, tested=2, common=5, strength=3)
PROBES = {f"{scale:g}": scale * PROBLEM.survey for scale in np.geomspace(0.3, 30, 16)}
WIDTHS, HALF_WIDTH = np.geomspace(0.5, 4, 4), 0.6


def ln_box_probability(mean, covariance):
    """P(|x| < HALF_WIDTH) for bivariate normals, by Owen's T: SciPy's quickest exact way."""
    sigma = np.sqrt(covariance.diagonal())
    rho, total = covariance[0, 1] / sigma.prod(), 0
    for signs in (1, 1), (1, -1), (-1, 1), (-1, -1):
        h, k = ((np.multiply(signs, HALF_WIDTH) - mean) / sigma).T
        corner = (special.ndtr(h) + special.ndtr(k) - (h * k < 0)) / 2
        corner -= special.owens_t(h, (k / h - rho) / np.sqrt(1 - rho**2))
        corner -= special.owens_t(k, (h / k - rho) / np.sqrt(1 - rho**2))
        total += np.prod(signs) * corner
    return np.log(np.maximum(total, 1e-300))


def box_in_numpy():
    """D for a box prior, already reduced to the two tested parameters."""
    rng = np.random.default_rng(0)
    today, total = (
        f.keep("p0", "p1").matrix for f in (PROBLEM.today, PROBLEM.today + PROBLEM.survey)
    )
    peak, root = PROBLEM.center[:2] - PROBLEM.null, np.linalg.cholesky(total - today)

    def ln_b01(pull, information):
        covariance = np.linalg.inv(information)
        mean = pull @ covariance
        ln_density = (np.linalg.slogdet(information / (2 * np.pi))[1] - np.vecdot(mean, pull)) / 2
        return ln_density + 2 * np.log(2 * HALF_WIDTH) - ln_box_probability(mean, covariance)

    truth = rng.multivariate_normal(peak, np.linalg.inv(today), DRAWS // 2)
    truth, now, decisive = (
        truth[np.abs(truth).max(axis=1) < HALF_WIDTH],
        ln_b01(today @ peak, today),
        [],
    )
    for values in np.zeros((DRAWS // 2, 2)), truth:
        pull = today @ peak + (values @ root + rng.standard_normal(values.shape)) @ root.T
        decisive.append(np.mean(np.abs(ln_b01(pull, total)) > 5))
    return special.expit([now, -now]) @ decisive


def sweeps():
    def sweep(models):
        options = {"current": PROBLEM.today, "prior_width": WIDTHS, "draws": DRAWS // 2}
        return best(lambda: fw.forecast(PROBES, models=models, **options)) / (
            len(PROBES) * len(WIDTHS)
        )

    report(
        "Gaussian priors, per probe and width: NumPy",
        sweep(PROBLEM.models),
        best(lambda: merits(papers_recipe(PROBLEM, DRAWS))),
        20,
    )
    box = {f"p{i}": fw.Uniform(x - HALF_WIDTH, x + HALF_WIDTH) for i, x in enumerate(PROBLEM.null)}
    models = [PROBLEM.models[0], fw.Model("box", box)]
    assert abs(PROBLEM.forecast(models=models).decisiveness.item() - box_in_numpy()) < 0.004
    report(
        "box priors, per probe and width: NumPy and SciPy", sweep(models), best(box_in_numpy), 10
    )


def by_nautilus(likelihood, model, seed):
    """ln Z and its error by importance nested sampling, for a unit prior on the common parameters."""
    prior = nautilus.Prior()
    for name, normal in model.priors.items():
        prior.add_parameter(name, stats.norm(normal.mean, normal.sigma))
    for name, ends in COMMON.items():
        prior.add_parameter(name, ends)

    def ln_likelihood(values):
        return -likelihood.chi2(values | model.fixed) / 2

    sampler = nautilus.Sampler(
        prior, ln_likelihood, n_live=1000, n_networks=0, n_batch=1000, vectorized=True, seed=seed
    )
    sampler.run(n_eff=3000, discard_exploration=True)
    return sampler.log_z + np.log(
        [high - low for low, high in COMMON.values()]
    ).sum(), sampler.n_eff**-0.5


def simulation(futures):
    today = fw.today("desi-dr2+cmb")
    probe = fw.supernova_survey(edges=np.linspace(0.02, 1.22, 7), counts=[100] * 6)
    ours = best(lambda: fw.forecast(probe, current=today, simulate=True, draws=512)) / 1024

    chain, rng = fw.sample(today, DARK_ENERGY[1]), np.random.default_rng(0)
    rows = rng.choice(len(chain), futures, p=chain.weights)
    truths = today.point({name: chain[name][rows] for name in chain.names})

    def measure(points):
        return probe.probe.predict(dict(zip(today.names, np.atleast_2d(points).T, strict=True)))

    data = measure(truths) + rng.normal(size=(futures, 6))
    posteriors = Forecaster().problem(Question(probe, today)).today(1)
    found = np.subtract(*Simulation(probe.probe, posteriors).ln_evidences(data, 1))
    start = time.perf_counter()
    for seed, (future, ln_b01) in enumerate(zip(data, found, strict=True)):
        one = replace(
            today, residuals=lambda x, y=future: np.hstack([today.residuals(x), measure(x) - y])
        )
        (z0, e0), (z1, e1) = (by_nautilus(one, model, seed) for model in DARK_ENERGY)
        print(
            f"  ln B01 = {ln_b01:+.3f}; nautilus: {z0 - z1 - ln_b01:+.3f} ± {np.hypot(e0, e1):.3f}"
        )
    report(
        "full simulation, per future: nautilus", ours, (time.perf_counter() - start) / futures, 200
    )


def main(futures=10):
    sweeps()
    simulation(int(futures))


if __name__ == "__main__":
    main(*sys.argv[1:])
