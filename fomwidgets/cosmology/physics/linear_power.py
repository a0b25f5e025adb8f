"""The linear power spectrum of cold matter in Mpc, and how it changes with the early universe.

    ln P(k, z) = 2 ln D(z) + smooth(k, z) + wiggles(k)

In these units dark energy, curvature and h act only through the `growth` D. So the rest needs CAMB's
slopes in only the four `EARLY` quantities, whatever the survey.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.polynomial import chebyshev

from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics import camb_runs
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.physics.growth import growth
from fomwidgets.cosmology.surveys.compression import Values, point_of, rows_of, stacked

EARLY = ("ommh2", "ombh2", "mnu", "neff")
MAX_REDSHIFT = 6.0
PIVOT = 0.05  # 1/Mpc, of A_s and n_s
LN_K = np.linspace(np.log(1e-4), np.log(0.8), 700)

_STEPS = (0.003, 0.0005, 0.03, 0.1)
_REDSHIFTS = (0.0, 0.3, 0.7, 1.3, 2.2, 3.6, MAX_REDSHIFT)
_DEGREE = 13  # of the smooth part, in ln k: too low to follow the acoustic wiggles
_MIDDLE, _HALF = LN_K.mean(), np.ptp(LN_K) / 2


class Spectrum(NamedTuple):
    """The parts of ln P at some k and z. Along the first axis: the value, then its slope in each of `early`.

    `rate` is the growth rate f, less that of `growth`. The `tilt`s are slopes in ln k.
    """

    smooth: Array  # (5, z, k)
    rate: Array  # (5, z, k)
    wiggles: Array  # (5, k)
    smooth_tilt: Array  # (z, k)
    wiggles_tilt: Array  # (k,)


def early(values: Values) -> Array:
    """What ln P is nearly linear in, shape (N, 4)."""
    return np.column_stack(
        [np.log(values["ommh2"]), np.log(values["ombh2"]), values["mnu"], values["neff"]]
    )


def spectrum(cosmology: Cosmology, k: Array, redshifts: Array) -> Spectrum:
    """The spectrum at wavenumbers in 1/Mpc."""
    found, x = galaxy_template(cosmology), (np.log(k) - _MIDDLE) / _HALF
    in_time = scipy.interpolate.CubicSpline(np.log1p(_REDSHIFTS), found["smooth"], axis=1)
    wiggles = scipy.interpolate.CubicSpline(LN_K, found["wiggles"], axis=1)
    series, basis = in_time(np.log1p(redshifts)), chebyshev.chebvander(x, _DEGREE).T
    return Spectrum(
        series @ basis,
        -in_time(np.log1p(redshifts), 1) @ basis / 2,
        wiggles(np.log(k)),
        chebyshev.chebder(series[0], axis=1) @ basis[:-1] / _HALF,
        wiggles(np.log(k), 1)[0],
    )


def with_amplitude(cosmology: Cosmology) -> dict[str, float]:
    """The fiducial point, with the logA that gives its σ8."""
    return point_of(cosmology) | {"logA": float(galaxy_template(cosmology)["logA"])}


@camb_runs.template
def galaxy_template(cosmology: Cosmology) -> camb_runs.Arrays:
    """Chebyshev's coefficients of the smooth part at each redshift, the wiggles on `LN_K`, and logA."""
    center = point_of(cosmology) | {"logA": 3.0}
    center["logA"] += 2 * np.log(cosmology.sigma8 / _run(center).get_sigma8_0())
    found = [_ln_power(center)]
    for i, (name, step) in enumerate(zip(EARLY, _STEPS, strict=True)):
        ends = [center | {name: max(center[name] + x, 0)} for x in (-step, step)]
        found.append((_ln_power(ends[1]) - _ln_power(ends[0])) / np.ptp(early(stacked(ends))[:, i]))
    basis = chebyshev.chebvander((LN_K - _MIDDLE) / _HALF, _DEGREE)
    smooth = np.array(found) @ np.linalg.pinv(basis).T
    wiggles = (np.array(found) - smooth @ basis.T).mean(axis=1)
    return {"smooth": smooth, "wiggles": wiggles, "logA": np.array(center["logA"])}


def _run(point: dict[str, float]) -> Any:
    settings = camb_runs.settings(point, WantCls=False, Want_CMB=False, DoLensing=False)
    settings.set_matter_power(redshifts=_REDSHIFTS[::-1], kmax=2, k_per_logint=80, silent=True)
    return camb_runs.camb().get_results(settings)


def _ln_power(point: dict[str, float]) -> Array:
    """ln (P / D²), shape (redshifts, k)."""
    k, _, power = _run(point).get_linear_matter_power_spectrum(
        "delta_nonu", "delta_nonu", hubble_units=False, k_hunit=False
    )
    ln_d = growth(rows_of(stacked([point])), _REDSHIFTS)[0, 0]
    return scipy.interpolate.CubicSpline(np.log(k), np.log(power), axis=1)(LN_K) - 2 * ln_d[:, None]
