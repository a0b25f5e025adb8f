"""A galaxy and a CMB Fisher matrix, against cosmicfishpie and against finite differences through CAMB.

cosmicfishpie is not on PyPI: install it from github.com/santiagocasas/cosmicfishpie. Its matrices also check
ours, with and without its rescaling of k by h, which Euclid's matrices of 2020 have.
"""

import contextlib
import io
import logging
import tempfile
import time
import warnings

import numpy as np
from timing import best, report

import fomwidgets as fw
from fomwidgets.cosmology.physics import cmb_spectra

EUCLID = {"area": 15000, "edges": [0.9, 1.1, 1.3, 1.5, 1.8], "density": [1815, 1701.5, 1410, 941]}
EUCLID |= {"bias": [1.46, 1.61, 1.75, 1.9], "k_min": 0.001, "k_max": 0.25}
EUCLID["redshift_error"] = 0.002 / np.array([2, 2.2, 2.4, 2.65])
FIDUCIAL = {
    "Omegam": 0.32,
    "Omegab": 0.05,
    "h": 0.67,
    "ns": 0.96,
    "sigma8": 0.815583,
    "w0": -1.0,
    "wa": 0.0,
}


def with_cosmicfishpie(rescaled):
    from cosmicfishpie.fishermatrix.cosmicfish import FisherMatrix

    logging.disable(logging.WARNING)

    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        options = {
            "results_dir": folder,
            "feedback": 0,
            "nonlinear": False,
            "kh_rescaling_bug": rescaled,
        }
        found = FisherMatrix(
            fiducialpars=FIDUCIAL | {"mnu": 0.06, "Neff": 3.044},
            freepars=dict.fromkeys(FIDUCIAL, 0.01),
            options=options,
            observables=["GCsp"],
            cosmoModel="w0waCDM",
            surveyName="Euclid",
        ).compute()
    return fw.Fisher(found.get_param_names(), found.get_fisher_matrix())


def describe(label, matrix):
    errors = ", ".join(f"σ({name}) = {matrix.sigma(name):.3g}" for name in ("w0", "wa", "h"))
    print(f"  {label}: {errors}, FoM = {matrix.fom():.1f}")


def galaxies():
    def ours():
        return fw.galaxy_survey(**EUCLID, damping="known")

    start, theirs = time.perf_counter(), with_cosmicfishpie(rescaled=False)
    peer = time.perf_counter() - start
    report("Euclid's four bins: cosmicfishpie", best(ours), peer, 100)
    describe("ours", ours().fix("omegak", "mnu"))
    describe("cosmicfishpie", theirs)
    describe("with k rescaled", with_cosmicfishpie(rescaled=True))


def cmb():
    """A matrix needs two runs of CAMB for each of its eleven parameters. One is timed."""
    start = time.perf_counter()
    cmb_spectra.computed(cmb_spectra.center_of(fw.Cosmology()))
    peer = 22 * (time.perf_counter() - start)
    report(
        "A CMB experiment: 22 runs of CAMB",
        best(lambda: fw.cmb_survey(area=16000, beam=1.4, noise=6)),
        peer,
        100,
    )


if __name__ == "__main__":
    cmb()
    galaxies()
