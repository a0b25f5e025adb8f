"""Random surveys with nonlinear models, for the tests and the benchmarks."""

import numpy as np

import fomwidgets as fw
from fomwidgets.cosmology.releases.today import observed

CMB = observed("cmb")[0].fisher(fw.Cosmology())
"""Today's three numbers, measured again."""


def plain(probe):
    """Its matrix alone, as a file would hold it."""
    return fw.Fisher(probe.names, probe.matrix, probe.center)


def random_survey(seed):
    """BAO, supernovae or the CMB, or a sum of them, from weaker than today's to far stronger."""
    rng = np.random.default_rng(seed)
    redshifts = np.sort(rng.uniform(0.1, rng.choice([1.2, 2, 4]), rng.integers(2, 7)))
    error = 10 ** rng.uniform(-2.8, -1.8)
    bao = fw.bao_from_errors(
        redshifts=redshifts, transverse=error, radial=1.5 * error, correlation=-0.4
    )
    supernovae = fw.supernova_survey(
        edges=np.linspace(0.02, rng.uniform(0.5, 2), 6),
        counts=10 ** rng.uniform(1.5, 3.7, 5),
        floor=rng.uniform(0, 0.01),
    )
    cmb = 10 ** rng.uniform(-0.3, 1.5) * CMB
    return [bao + cmb, supernovae, bao, cmb, bao + supernovae + cmb][seed % 5]
