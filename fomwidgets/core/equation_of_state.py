"""Any w(a), as the w0 and wa that best match its distances, and the rest of its history.

The *history* is ln ρ(a) of the dark energy, less that of the matched w0 and wa, at the ends of some steps
in ln a. There are 22 steps, halved as often as the w(a) needs, so a history's length tells its grid.
What follows a history is exact. What knows only w0 and wa is off by the `mismatch`.
"""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
import scipy

from fomwidgets.core.errors import InputError
from fomwidgets.core.linalg import Array

_COARSE = -np.r_[0:0.8:0.08, 0.8, 0.95, 1.15, 1.4, 1.7, 2.1, 2.6, 3.3, 4.2, 5.4, 7, 9, 12]
FEWEST_STEPS = len(_COARSE) - 1
HISTORY = tuple(f"dark energy at step {i}" for i in range(32 * FEWEST_STEPS))
"""The names under which a history travels beside the parameters. A shorter one takes the first of them."""

W = Callable[[Array, Array], Array]
"""w at some scale factors, shape (m,) or (n, m), for the n points that have the given indices."""

_MATTER, _RADIATION = 0.31, 9e-5  # assumed: the Ω_m and Ω_r at which distances are compared
_SURVEYED = np.log(0.24)  # to z = 3
_TOLERANCES = 1e-4, 1e-3  # of ln D_M and ln D_H: a tenth and a third of the best surveys' errors
_FAR = 0.1  # the tolerances grow in proportion for distances that are further than this from ΛCDM's

# Gauss's two points in a step, then Simpson's three. The ends are avoided, since w may be 0/0 at a = 1.
_POINTS = (1 + np.array([-(3**-0.5), 3**-0.5, -1 + 1e-6, 0, 1 - 1e-6])) / 2
_GAUSS, _SIMPSON = np.array([[3, 3, 0, 0, 0], [0, 0, 1, 4, 1]]) / 6
_ROUGH = 1e-4  # a step is halved if the two rules' means of w differ by more, where dark energy dominates
_HALVINGS, _MOST_PIECES = 30, 4000


@cache
def grid(steps: int) -> Array:
    """ln a today, and at the end of each step."""
    return np.interp(np.linspace(0, FEWEST_STEPS, steps + 1), range(len(_COARSE)), _COARSE)


def history_in(values: Mapping[str, Array]) -> Array | None:
    """The history of a w(a) among some values, shape (N, steps), if there is one."""
    if HISTORY[0] not in values:
        return None
    return np.column_stack([values[name] for name in HISTORY if name in values])


def steps_needed(w: W, count: int) -> int:
    """The fewest steps whose history gives the distances of a far finer grid, at each of `count` points."""
    steps = FEWEST_STEPS
    while steps <= len(HISTORY):
        fine = max(4 * steps, 16 * FEWEST_STEPS)
        real, (w0, wa, history) = _ln_density(w, count, fine), matched(w, count, steps)
        found = np.column_stack([w0 + 1, wa]) @ _per_parameter(fine)
        found += interpolated(history, grid(fine)[1:])
        real, found, usual = map(_ln_distances, (real, found, 0 * real[:1]))
        errors = (np.abs(found - real).max(axis=2).T / _TOLERANCES).max(axis=1)
        if (errors < (np.abs(real - usual)[0].max(axis=1) / _FAR).clip(1)).all():
            return steps
        steps *= 2
    raise _too_fine()


def matched(w: W, count: int, steps: int) -> tuple[Array, Array, Array]:
    """w0, wa and the history, shape (count, steps)."""
    ln_density = _ln_density(w, count, steps)
    best = ln_density @ _projection(steps, False)
    return best[:, 0] - 1, best[:, 1], ln_density - best @ _per_parameter(steps)


def rematched(history: Array) -> tuple[Array, Array]:
    """The change in (w0, wa) that matches H(z) in place of the distances; and the new history."""
    change = history @ _projection(history.shape[1], True)
    return change, history - change @ _per_parameter(history.shape[1])


def mismatch(history: Array) -> Array:
    """The largest fractional error in a distance up to z = 3, if the history is left out."""
    steps = history.shape[1]
    return np.abs(history @ _response(steps, False)[:, grid(steps)[1:] > _SURVEYED]).max(axis=1)


def interpolated(history: Array, ln_a: Array) -> Array:
    """A history's values at these ln a."""
    nodes, values = -grid(history.shape[1]), np.pad(history, [(0, 0), (1, 0)])
    return scipy.interpolate.CubicSpline(nodes, values, axis=1)(-ln_a.clip(_COARSE[-1]))


def _ln_density(w: W, count: int, steps: int) -> Array:
    """ln ρ = −3 ∫ (1 + w) d ln a at the end of each step. For each point, rough steps are halved."""
    ln_a, rule = grid(steps), 0.6 * _GAUSS + 0.4 * _SIMPSON  # whose leading errors cancel
    widths = -np.diff(ln_a)
    values = w(np.exp(ln_a[:-1, None] - np.outer(widths, _POINTS)).ravel(), np.arange(count))
    values = values.reshape(count, steps, len(_POINTS))
    means, doubts = values @ rule, np.abs(values @ (_GAUSS - _SIMPSON))
    if (doubts > _ROUGH).any():
        # An error in ln ρ lasts, so it matters as much as dark energy does then or at any earlier time.
        dark = np.log(1 - _MATTER) + 3 * np.cumsum((1 + means) * widths, axis=1)
        share = scipy.special.expit(dark - _ln_others(ln_a[1:]))
        share = np.maximum.accumulate(share[:, ::-1], axis=1)[:, ::-1]
        row, step = np.nonzero(doubts * share > _ROUGH)
        start, part, means[row, step] = ln_a[step], 1.0, 0
        for remaining in reversed(range(_HALVINGS)):
            if not len(row):
                break
            if len(row) > _MOST_PIECES * count:
                raise _too_fine()
            part /= 2
            start = np.append(start, start - part * widths[step])
            row, step = np.tile(row, 2), np.tile(step, 2)
            values = w(np.exp(start[:, None] - np.outer(part * widths[step], _POINTS)), row)
            again = (
                np.abs(values @ (_GAUSS - _SIMPSON)) * share[row, step] * bool(remaining) > _ROUGH
            )
            np.add.at(means, (row, step), part * (values @ rule) * ~again)
            row, step, start = row[again], step[again], start[again]
    return 3 * np.cumsum((1 + means) * widths, axis=1)


def _too_fine() -> InputError:
    return InputError(
        "The w(a) changes too quickly for its distances to be followed. Smooth its features over 0.01 "
        "in ln a, or narrow the priors that make them so sharp or so large."
    )


def _ln_others(ln_a: Array) -> Array:
    return np.log(_MATTER + _RADIATION * np.exp(-ln_a)) - 3 * ln_a


def _ln_distances(ln_density: Array) -> Array:
    """ln D_M and ln D_H at the end of each step, shape (2, N, steps), in a flat universe."""
    ln_a, dark = grid(ln_density.shape[1]), np.pad(ln_density, [(0, 0), (1, 0)])
    ln_hubble = -np.logaddexp(_ln_others(ln_a), np.log(1 - _MATTER) + dark) / 2
    transverse = scipy.integrate.cumulative_trapezoid(np.exp(ln_hubble - ln_a), -ln_a)
    return np.array([np.log(transverse), ln_hubble[:, 1:]])


@cache
def _per_parameter(steps: int) -> Array:
    """ln ρ for each unit of 1 + w0, and of wa."""
    ln_a = grid(steps)[1:]
    return -3 * np.array([ln_a, ln_a + 1 - np.exp(ln_a)])


@cache
def _response(steps: int, of_rate: bool) -> Array:
    """How ln D_M, or else ln D_H, changes at each a with ln ρ at each a."""
    ln_a = grid(steps)
    dark = (1 - _MATTER) / (1 - _MATTER + _MATTER * np.exp(-3 * ln_a[1:]))
    if of_rate:
        return np.diag(-dark / 2)
    along = np.sqrt(np.append(1, dark / (1 - _MATTER))) / np.exp(ln_a)  # dχ / d ln a
    ends_of_steps = np.eye(steps, steps + 1) + np.eye(steps, steps + 1, 1)
    weights = np.cumsum(ends_of_steps * -np.diff(ln_a)[:, None] / 2, axis=0)  # the trapezoidal rule
    return (-weights[:, 1:] * along[1:] * dark / 2 / (weights @ along)[:, None]).T


@cache
def _projection(steps: int, of_rate: bool) -> Array:
    """Least squares over the surveyed redshifts, and last scattering, which keeps its share of the weight."""
    ln_a = grid(steps)[1:]
    weights = (ln_a > _SURVEYED) + np.isclose(ln_a, -7) * (steps / FEWEST_STEPS) ** 0.5
    response = _response(steps, of_rate) * weights
    return response @ np.linalg.pinv(_per_parameter(steps) @ response)
