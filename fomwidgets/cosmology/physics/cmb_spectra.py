"""The CMB's spectra in narrow bands of ℓ, and their slopes in the quantities that they follow."""

from typing import NamedTuple

import numpy as np
import scipy

from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics import background, camb_runs, linear_power
from fomwidgets.cosmology.physics.camb_runs import Point
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.physics.growth import growth

MAX_ELL = 5000
EDGES = np.r_[2:30, 30 : MAX_ELL + 1 : 10]
ELLS = (EDGES[:-1] + EDGES[1:]) // 2

_STEPS = {"ommh2": 0.002, "ombh2": 0.0003, "h": 0.005, "omegak": 0.004, "w0": 0.1, "wa": 0.3}
_STEPS |= {"mnu": 0.015, "neff": 0.08, "logA": 0.02, "ns": 0.008, "tau": 0.008, "alens": 0.02}
_MASS = 1 + [*linear_power.EARLY].index("mnu")  # its place among the quantities
_LENSES = (0.7, 2.5)  # the redshifts whose growth stands for the dark energy


class Spectra(NamedTuple):
    """C_ℓ at `ELLS`, in µK² but for the convergence's. `plain_` ones are without lensing."""

    tt: Array
    ee: Array
    bb: Array
    te: Array
    plain_tt: Array
    plain_ee: Array
    plain_te: Array
    kk: Array


def quantities(values: background.Values, massive: int = 3) -> Array:
    """What the spectra are nearly linear in, shape (N, 12).

    The late universe acts on them through θ*, and otherwise mostly through the growth of what lenses them.
    """
    rows = background.rows_of(values)
    # Dark energy that rules at recombination leaves almost no horizon, which can come out below 0.
    theta = background.distances(rows, background.grid(()), massive).theta_star.clip(1e-6)
    others = (values[name] for name in ("omegak", "logA", "ns", "tau", "alens"))
    ln_growth = growth(rows, _LENSES)[0]
    return np.column_stack([np.log(theta), linear_power.early(values), *others, ln_growth])


def center_of(cosmology: Cosmology) -> Point:
    """The fiducial point, in `planck.PARAMETERS`. τ is Planck's (arXiv:1807.06209, table 2)."""
    return linear_power.with_amplitude(cosmology) | {"tau": 0.0544, "alens": 1.0}


def spectra(cosmology: Cosmology, massive: int = 3) -> tuple[Spectra, Spectra]:
    """The fiducial spectra, and their slopes in the `quantities`, each of shape (12, bands).

    The slope in Σm_ν depends on whether 3 neutrinos are `massive`, or 1.
    """
    found = cmb_template(cosmology)
    slopes = found["slopes"].copy()
    if massive == 1:
        slopes[_MASS] = found["one_massive"]
    return Spectra(*found["spectra"]), Spectra(*slopes.swapaxes(0, 1))


@camb_runs.template
def cmb_template(cosmology: Cosmology) -> camb_runs.Arrays:
    """The arrays of `spectra`, from 27 runs of CAMB."""
    center = center_of(cosmology)
    of_quantities, of_spectra = _slopes(center, _STEPS, massive=3)
    slopes = np.tensordot(np.linalg.inv(of_quantities), of_spectra, 1)
    [step], [change] = _slopes(center, {"mnu": _STEPS["mnu"]}, massive=1)
    one_massive = slopes[_MASS] + (change - np.tensordot(step, slopes, 1)) / step[_MASS]
    return {"spectra": computed(center), "slopes": slopes, "one_massive": one_massive}


def _slopes(center: Point, steps: Point, massive: int) -> tuple[Array, Array]:
    """The derivatives of the `quantities`, and of the spectra, along each of these steps."""

    def moved(point: Point) -> Point:
        """Holding θ* by h keeps the peaks in place, and so the differences small and accurate."""

        def miss(h: float) -> float:
            return (quantities(point | {"h": h}, massive) - quantities(center, massive))[0, 0]

        if (h := point["h"]) == center["h"]:  # unless the step is in h itself
            h = scipy.optimize.brentq(miss, 0.75 * h, 1.3 * h)
        return point | {"h": h}

    of_quantities = camb_runs.slopes(lambda x: quantities(moved(x), massive)[0], center, steps)
    return of_quantities, camb_runs.slopes(lambda x: computed(moved(x), massive), center, steps)


def computed(point: Point, massive: int = 3) -> Array:
    """CAMB's `Spectra` at a point, as one array."""
    settings = camb_runs.settings(point, massive)
    settings.set_for_lmax(MAX_ELL + 500, lens_potential_accuracy=4)
    results = camb_runs.required("camb").get_results(settings)
    potential = point["alens"] * results.get_lens_potential_cls()[:, 0]
    lensed = results.get_lensed_cls_with_spectrum(potential, CMB_unit="muK", raw_cl=True)[ELLS]
    plain = results.get_unlensed_scalar_cls(CMB_unit="muK", raw_cl=True)[ELLS]
    return np.vstack([lensed.T, plain.T[[0, 1, 3]], np.pi / 2 * potential[ELLS]])
