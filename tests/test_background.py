import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import qmc

import with_camb
from fomwidgets.core.errors import InputError
from fomwidgets.cosmology.physics import background
from fomwidgets.cosmology.physics.fiducial import Cosmology

REDSHIFTS = (2.33, 0.01, 0.3, 0.7, 1.3, 5.0, 100.0)
BOX = qmc.scale(
    qmc.Sobol(7, seed=1).random(64),
    [0.125, 0.020, 0.55, -0.05, -1.8, -3.5, 0.0],
    [0.160, 0.025, 0.80, 0.05, 0.2, 1.0, 0.6],
)
POINTS = [*BOX[BOX[:, 4] + BOX[:, 5] < -0.3], Cosmology().point, Cosmology(mnu=0).point]
POINTS += [
    np.append(point, neff) for point, neff in zip(POINTS, (1.8, 2.5, 3.0, 3.5, 4.8), strict=False)
]


@pytest.mark.parametrize("massive", [1, 3])
@pytest.mark.parametrize("point", POINTS)
def test_agrees_with_camb(point, massive):
    ours = background.distances(point, background.grid(REDSHIFTS), massive)
    theirs = with_camb.distances(point, REDSHIFTS, massive)
    for got, expected, tolerance in zip(ours, theirs, (1e-5, 1e-5, 2e-4, 5e-5), strict=True):
        assert_allclose(got, expected, rtol=tolerance)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"omegam": 0.1, "omegak": -1}, "no big bang"),
        ({"h": 67}, "from 0.2 to 1.5"),
        ({"omegam": 0.04}, "must exceed the baryons"),
        ({"mnu": -0.1}, "0 or more"),
        ({"w0": np.nan}, "w0 must be a finite number"),
    ],
)
def test_an_impossible_cosmology_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        Cosmology(**values)
