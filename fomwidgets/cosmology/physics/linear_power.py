"""The linear power spectrum of cold matter in Mpc, and how it changes with the early universe.

    ln P(k, z) = 2 ln D(z) + smooth(k, z) + wiggles(k)

In these units dark energy, curvature and h act only through the `growth` D. So the rest needs CAMB's
slopes in only the four `EARLY` quantities, whatever the survey.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy
from numpy.polynomial import chebyshev

from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics import camb_runs
from fomwidgets.cosmology.physics.background import Values, rows_of
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.physics.growth import growth

EARLY = {"ommh2": 0.003, "ombh2": 0.0005, "mnu": 0.03, "neff": 0.1}  # each with its step
MAX_REDSHIFT = 6.0
PIVOT = 0.05  # 1/Mpc, of A_s and n_s
LN_K = np.linspace(np.log(1e-4), np.log(0.8), 700)

_REDSHIFTS = (0.0, 0.3, 0.7, 1.3, 2.2, 3.6, MAX_REDSHIFT)
_DEGREE = 13  # of the smooth part, in ln k: too low to follow the acoustic wiggles
_MIDDLE, _HALF = LN_K.mean(), np.ptp(LN_K) / 2
_run = partial(camb_runs.matter_run, redshifts=_REDSHIFTS[::-1], kmax=2, k_per_logint=80)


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
    densities = np.log(values["ommh2"]), np.log(values["ombh2"])
    return np.column_stack([*densities, values["mnu"], values["neff"]])


def spectrum(cosmology: Cosmology, k: Array, redshifts: Array) -> Spectrum:
    """The spectrum at wavenumbers in 1/Mpc."""
    found, x = galaxy_template(cosmology), (np.log(k) - _MIDDLE) / _HALF
    in_time = scipy.interpolate.CubicSpline(np.log1p(_REDSHIFTS), found["smooth"], axis=1)
    wiggles = scipy.interpolate.CubicSpline(LN_K, found["wiggles"], axis=1)
    series, basis = in_time(np.log1p(redshifts)), chebyshev.chebvander(x, _DEGREE).T
    rate, ln_k = -in_time(np.log1p(redshifts), 1) @ basis / 2, np.log(k)
    tilt = chebyshev.chebder(series[0], axis=1) @ basis[:-1] / _HALF
    return Spectrum(series @ basis, rate, wiggles(ln_k), tilt, wiggles(ln_k, 1)[0])


def with_amplitude(cosmology: Cosmology) -> dict[str, float]:
    """The fiducial point, with the logA that gives its σ8."""
    ln_amplitude = float(galaxy_template(cosmology)["logA"])
    return cosmology.values | {"ns": cosmology.ns, "logA": ln_amplitude}


@camb_runs.template
def galaxy_template(cosmology: Cosmology) -> camb_runs.Arrays:
    """Chebyshev's coefficients of the smooth part at each redshift, the wiggles on `LN_K`, and logA."""
    center = cosmology.values | {"ns": cosmology.ns, "logA": 3.0}
    center["logA"] += 2 * np.log(cosmology.sigma8 / _run(center).get_sigma8_0())
    chain_rule = camb_runs.slopes(lambda point: early(point)[0], center, EARLY).diagonal()
    slopes = camb_runs.slopes(_ln_power, center, EARLY) / chain_rule[:, None, None]
    found = np.array([_ln_power(center), *slopes])
    basis = chebyshev.chebvander((LN_K - _MIDDLE) / _HALF, _DEGREE)
    smooth = found @ np.linalg.pinv(basis).T
    wiggles = (found - smooth @ basis.T).mean(axis=1)
    return {"smooth": smooth, "wiggles": wiggles, "logA": np.array(center["logA"])}


def _ln_power(point: dict[str, float]) -> Array:
    """ln (P / D²), shape (redshifts, k)."""
    spectra = _run(point).get_linear_matter_power_spectrum
    k, _, power = spectra("delta_nonu", "delta_nonu", hubble_units=False, k_hunit=False)
    ln_d = growth(rows_of(point), _REDSHIFTS)[0, 0]
    return scipy.interpolate.CubicSpline(np.log(k), np.log(power), axis=1)(LN_K) - 2 * ln_d[:, None]
