"""Any w(a), as the w0 and wa that best match its distances, and the rest of its history.

The *history* is ln ρ(a) of the dark energy, less that of the matched w0 and wa, at the `LN_A`. What follows
it is exact. What knows only w0 and wa is off by the `mismatch`.
"""

from collections.abc import Mapping
from functools import cache

import numpy as np
import scipy

from fomwidgets.core.linalg import Array

LN_A = -np.r_[0:0.8:0.08, 0.8, 0.95, 1.15, 1.4, 1.7, 2.1, 2.6, 3.3, 4.2, 5.4, 7, 9, 12]
HISTORY = tuple(f"dark energy at ln a = {x:.2f}" for x in LN_A[1:])
"""The names under which a history travels beside the parameters."""

_STEPS, _A = -np.diff(LN_A), np.exp(LN_A[1:])
_GAUSS_POINTS = (1 + np.array([-1, 1]) / 3**0.5) / 2
SCALE_FACTORS = np.exp(LN_A[1:, None] + np.outer(_STEPS, _GAUSS_POINTS)).ravel()
"""Where w is needed: Gauss's two points in each step."""

# ln ρ for each unit of 1 + w0, and of wa.
_PER_PARAMETER = np.array([-3 * LN_A[1:], -3 * (LN_A[1:] + 1 - _A)])
_MATTER = 0.31  # assumed: the Ω_m at which distances are matched
_SURVEYED = _A > 0.24  # to z = 3


def history_in(values: Mapping[str, Array]) -> Array | None:
    """The history of a w(a) among some values, shape (N, 22), if there is one."""
    return np.column_stack([values[name] for name in HISTORY]) if HISTORY[0] in values else None


def matched(w: Array) -> tuple[Array, Array, Array]:
    """w0, wa and the history, shape (N, 22), from w at the `SCALE_FACTORS`, shape (N, 44)."""
    ln_density = 3 * np.cumsum((1 + (w[:, ::2] + w[:, 1::2]) / 2) * _STEPS, axis=1)
    best = ln_density @ _projection(False)
    return best[:, 0] - 1, best[:, 1], ln_density - best @ _PER_PARAMETER


def rematched(history: Array) -> tuple[Array, Array]:
    """The change in (w0, wa) that matches H(z) in place of the distances; and the new history."""
    change = history @ _projection(True)
    return change, history - change @ _PER_PARAMETER


def mismatch(history: Array) -> Array:
    """The largest fractional error in a distance up to z = 3, if the history is left out."""
    return np.abs(history @ _response(False)[:, _SURVEYED]).max(axis=1)


def interpolation(ln_a: Array) -> Array:
    """The matrix that takes a history to its values at these ln a."""
    return scipy.interpolate.CubicSpline(-LN_A, np.eye(len(LN_A))[1:], axis=1)(-ln_a.clip(LN_A[-1]))


@cache
def _response(of_rate: bool) -> Array:
    """How ln D_M, or else ln D_H, changes at each a with ln ρ at each a."""
    dark = (1 - _MATTER) / (1 - _MATTER + _MATTER / _A**3)
    if of_rate:
        return np.diag(-dark / 2)
    along = np.sqrt(np.append(1, dark / (1 - _MATTER))) / np.exp(LN_A)  # dχ / d ln a
    ends_of_steps = np.eye(len(_A), len(LN_A)) + np.eye(len(_A), len(LN_A), 1)
    weights = np.cumsum(ends_of_steps * _STEPS[:, None] / 2, axis=0)  # the trapezoidal rule
    return (-weights[:, 1:] * along[1:] * dark / 2 / (weights @ along)[:, None]).T


@cache
def _projection(of_rate: bool) -> Array:
    """Least squares over the surveyed redshifts, and last scattering."""
    response = _response(of_rate)[:, _SURVEYED | (LN_A[1:] == -7)]
    return response @ np.linalg.pinv(_PER_PARAMETER @ response)
