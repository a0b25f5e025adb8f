"""The CMB's spectra in narrow bands of ℓ, and their slopes in the quantities that they follow."""

from typing import NamedTuple

import numpy as np
import scipy

from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics import background, camb_runs, linear_power
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.physics.growth import growth
from fomwidgets.cosmology.releases import planck
from fomwidgets.cosmology.surveys.compression import Values, rows_of, stacked

MAX_ELL = 5000
EDGES = np.r_[2:30, 30 : MAX_ELL + 1 : 10]
ELLS = (EDGES[:-1] + EDGES[1:]) // 2

_STEPS = {"ommh2": 0.002, "ombh2": 0.0003, "h": 0.005, "omegak": 0.004, "w0": 0.1, "wa": 0.3}
_STEPS |= {"mnu": 0.015, "neff": 0.08, "logA": 0.02, "ns": 0.008, "tau": 0.008}
_MASS = 1 + linear_power.EARLY.index("mnu")  # its place among the quantities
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


def quantities(values: Values, massive: int = 3) -> Array:
    """What the spectra are nearly linear in, shape (N, 12).

    The late universe acts on them through θ*, and otherwise mostly through the growth of what lenses them.
    """
    rows = rows_of(values)
    theta = background.distances(rows, background.grid(()), massive).theta_star
    # Dark energy that rules at recombination leaves almost no horizon, which can come out below 0.
    theta = theta.clip(1e-6)
    others = (values[name] for name in ("omegak", "logA", "ns", "tau", "alens"))
    return np.column_stack(
        [np.log(theta), linear_power.early(values), *others, growth(rows, _LENSES)[0]]
    )


def center_of(cosmology: Cosmology) -> dict[str, float]:
    """The fiducial point, in `planck.PARAMETERS`. τ is Planck's."""
    return linear_power.with_amplitude(cosmology) | {
        name: planck.START[name] for name in ("tau", "alens")
    }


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
    """The arrays of `spectra`, from 25 runs of CAMB."""
    center = center_of(cosmology)
    fiducial, less, more = computed(center, (1, 0.98, 1.02))
    lensed = np.diff(quantities(stacked([center | {"alens": x} for x in (0.98, 1.02)])), axis=0)[0]
    steps, changes = zip(
        (lensed, more - less), *(_difference(center, name) for name in _STEPS), strict=True
    )
    slopes = np.tensordot(np.linalg.inv(steps), changes, 1)
    step, change = _difference(center, "mnu", massive=1)
    one_massive = slopes[_MASS] + (change - np.tensordot(step, slopes, 1)) / step[_MASS]
    return {"spectra": fiducial, "slopes": slopes, "one_massive": one_massive}


def _difference(center: dict[str, float], name: str, massive: int = 3) -> tuple[Array, Array]:
    """The changes in the `quantities` and in the spectra across one parameter's step."""
    ends = [center | {name: center[name] + x} for x in (-_STEPS[name], _STEPS[name])]
    ends = [point | {"mnu": max(point["mnu"], 0)} for point in ends]
    if (
        name != "h"
    ):  # holding θ* keeps the peaks in place, and so the differences small and accurate
        ends = [with_theta_of(center, point, massive) for point in ends]
    below, above = (computed(point, massive=massive)[0] for point in ends)
    return np.diff(quantities(stacked(ends), massive), axis=0)[0], above - below


def computed(
    point: dict[str, float], amplitudes: tuple[float, ...] = (1,), massive: int = 3
) -> list[Array]:
    """CAMB's `Spectra` at a point, as an array for each of these values of A_lens."""
    settings = camb_runs.settings(point, massive)
    settings.set_for_lmax(MAX_ELL + 500, lens_potential_accuracy=4)
    results = camb_runs.camb().get_results(settings)
    options = {"CMB_unit": "muK", "raw_cl": True}
    plain, potential = (
        results.get_unlensed_scalar_cls(**options)[ELLS],
        results.get_lens_potential_cls()[:, 0],
    )
    found = []
    for alens in amplitudes:
        lensed = results.get_lensed_cls_with_spectrum(alens * potential, **options)[ELLS]
        found.append(np.vstack([lensed.T, plain.T[[0, 1, 3]], alens * np.pi / 2 * potential[ELLS]]))
    return found


def with_theta_of(
    center: dict[str, float], point: dict[str, float], massive: int = 3
) -> dict[str, float]:
    """The point, with the h that gives it the center's θ*."""

    def miss(h: float) -> float:
        return float(np.diff(quantities(stacked([center, point | {"h": h}]), massive)[:, 0])[0])

    return point | {"h": scipy.optimize.brentq(miss, 0.75 * center["h"], 1.3 * center["h"])}
