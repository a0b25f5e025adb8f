"""Learn a user's ln L from as few calls as we can: find its peak, then fill in around it.

Each round proposes points near the good ones so far, calls the function where the `Surrogate` knows
least, and compares. It stops when two rounds in a row were predicted well and the region has stopped
growing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy

from fomwidgets.core import calculus, calls, linalg
from fomwidgets.core.errors import InputError
from fomwidgets.core.linalg import Array
from fomwidgets.data.surrogate import Surrogate

MAX_PARAMETERS = 40
_MOST_POINTS = 3000
# The error in χ² that is allowed at the peak, and how much more for each unit of χ².
_TOLERANCE, _PER_CHI2 = 0.1, 0.03
_SCOUTED = 30  # how many σ from the peak another is looked for, where there is no bound
_FLAT = 1e7  # a parameter with a larger error than this many times its size is not measured


class Function:
    """A user's ln L, as a function of points of shape (N, n), whichever way it was written."""

    def __init__(self, function: Any, names: tuple[str, ...], start: Array, executor: Any) -> None:
        self.function, self.names, self._executor = function, names, executor
        self._what = f"Your function {calls.name_of(function)}"
        self.progress: Any = None
        # A function of one point cannot give this many numbers for this many rows.
        rows = np.tile(start, (len(names) + 2, 1))
        try:
            is_long = np.size(function(rows)) >= len(rows)
            self.is_vectorized = is_long and np.ndim(function(rows[:1])) > 0
        except Exception:
            self.is_vectorized = False

    def __call__(self, points: Array) -> Array:
        columns = dict(zip(self.names, points.T, strict=True))
        if self.is_vectorized and not self._executor:
            call = partial(_on_rows, self.function, points)
            return calls.checked(self._what, call, columns, (len(points),), -np.inf)
        given = [point[None].copy() if self.is_vectorized else point.copy() for point in points]
        submit = self._executor and self._executor.submit
        pending = [
            submit(self.function, x).result if submit else partial(self.function, x) for x in given
        ]
        found = np.empty(len(points))
        for row, result in enumerate(pending):
            at = {name: x[row : row + 1] for name, x in columns.items()}
            found[row] = calls.checked(self._what, partial(_fetched, result), at, (1,), -np.inf)[0]
            if self.progress is not None:
                self.progress.update()
        return found


def _on_rows(function: Any, points: Array, rows: slice) -> Any:
    return function(points[rows].copy())


def _fetched(result: Callable[[], Any], _: slice) -> Any:
    return result()


@dataclass(frozen=True, eq=False)
class Residuals:
    """A χ² as residuals, which point away from its `peak`. `chi2` takes u = (x − peak) @ `whitening`."""

    name: str
    peak: Array
    whitening: Array
    chi2: Callable[[Array], Array]
    depth: float

    def __call__(self, points: Array) -> Array:
        u = (points.reshape(-1, len(self.peak)) - self.peak) @ self.whitening
        return linalg.with_square(u, self.chi2(u)).reshape(points.shape)

    @property
    def __name__(self) -> str:
        return self.name

    def outside(self, points: Array) -> dict[str, Array]:
        """Where the function was not learnt."""
        residuals = self(points)
        limit = f"{self.name} was emulated only to Δχ² = {self.depth:.0f}, so pass a larger reach="
        return {limit: np.vecdot(residuals, residuals) > self.depth}


def learnt(
    function: Function, start: Array, box: Array, reach: float, emulate: bool
) -> tuple[Residuals, float, Array]:
    """The function's residuals; ln L where they are zero; and the sides of the `box` that it reaches."""
    from tqdm.auto import tqdm  # slow to import

    with tqdm(desc="Calling ln L", unit=" calls", delay=2, leave=False) as function.progress:
        found = _learnt(function, start, box, reach, emulate)
    function.progress = None
    return found


def _learnt(
    function: Function, start: Array, box: Array, reach: float, emulate: bool
) -> tuple[Residuals, float, Array]:
    peak, root = _peak(function, start, box)
    top, name = float(function(peak[None])[0]), calls.name_of(function.function)
    whitening = np.linalg.inv(root).T

    def true(u: Array) -> Array:
        return 2 * (top - function((peak + u @ root.T).clip(*box)))

    depth = reach**2 + 2 * len(peak)
    reached = np.abs(box - peak) < np.sqrt(depth) * np.linalg.norm(root, axis=1)
    if emulate and (surrogate := _explore(true, (box - peak), root, depth)):
        extent = peak + surrogate.anchors @ root.T
        reached = np.abs(box - [extent.min(0), extent.max(0)]) < 0.1 * np.ptp(extent, axis=0)
        _check_one_peak(function, peak, root, box, surrogate, top, depth)
        start = peak + root @ surrogate.anchors[surrogate(surrogate.anchors).argmin()]
        best, least = calculus.minimum(
            lambda x: surrogate((x - peak) @ whitening), start, np.linalg.norm(root, axis=1), box
        )
        moved = partial(_about, surrogate, (best - peak) @ whitening, least)
        return Residuals(name, best, whitening, moved, depth), top - least / 2, reached
    if emulate and not function.is_vectorized:
        raise InputError(
            f"Your function {name} could not be emulated from {_MOST_POINTS:,} calls: it may be noisy, or "
            "have a sharp edge. State any edge with bounds=; or sample it yourself, and pass the chain."
        )
    return Residuals(name, peak, whitening, true, np.inf), top, reached


def _check_one_peak(
    function: Function,
    peak: Array,
    root: Array,
    box: Array,
    surrogate: Surrogate,
    top: float,
    depth: float,
) -> None:
    """Try points far and wide, and climb from those that fit much better than this peak would have it."""
    n, whiten = len(peak), np.linalg.inv(root).T
    around = peak + np.outer([-_SCOUTED, _SCOUTED], np.linalg.norm(root, axis=1))
    low, high = np.where(np.isfinite(box), box, around)
    points = low + (high - low) * scipy.stats.qmc.Halton(n, rng=0).random(16 + 4 * n)
    u = (points - peak) @ whiten

    def climbed() -> Iterator[tuple[Array, float]]:
        with suppress(InputError), np.errstate(all="ignore"):  # it need not work so far out
            ratios = 2 * (top - function(points)) / np.maximum(np.vecdot(u, u), depth)
            for row in np.argsort(ratios)[:2]:
                if ratios[row] < 0.5:
                    other = _peak(function, points[row], box)[0]
                    yield other, 2 * (top - function(other[None])[0])

    for other, chi2 in list(climbed()):
        if chi2 < depth / 2 and surrogate((other[None] - peak) @ whiten)[0] > chi2 + depth / 4:
            raise InputError(
                f"Your function has a peak near {peak.round(3).tolist()}, and another near "
                f"{other.round(3).tolist()}. Sample it with a nested sampler, and pass the chain; or keep "
                "to one peak with bounds=."
            )


def _about(surrogate: Surrogate, shift: Array, least: float, u: Array) -> Array:
    return surrogate(u + shift) - least


def _peak(function: Function, start: Array, box: Array) -> tuple[Array, Array]:
    """The highest point, and a root of the covariance there."""
    if not np.isfinite(function(start[None])[0]):
        raise InputError(
            f"Your function is −∞ at the start, {start.tolist()}. Start at a point that fits fairly well."
        )
    peak, n, size = start, len(start), np.abs(start) + (start == 0)
    for _ in range(2):  # since the widths at the start may be far from those at the peak
        scale, origin = _widths(function, peak, size, box), peak
        peak = calculus.minimum(lambda x: -function(x), origin, scale, box, is_slow=True)[0]
        if (np.abs(peak - origin) < 3 * scale).all():
            break
    scale = _widths(function, peak, size, box) / 2
    steps = np.diag(np.where(peak + 2 * scale > box[1], -scale, scale))
    i, j = np.triu_indices(n)
    here, *found = function(peak + np.vstack([np.zeros(n), steps, steps[i] + steps[j]])).clip(-1e12)
    single, hessian = np.array(found[:n]), np.zeros((n, n))
    hessian[i, j] = hessian[j, i] = single[i] + single[j] - found[n:] - here
    values, vectors = np.linalg.eigh(hessian)
    return peak, steps @ vectors / np.sqrt(np.abs(values).clip(1e-5, 25))


def _widths(function: Function, point: Array, size: Array, box: Array) -> Array:
    """About the step in each parameter alone over which ln L changes by ½."""
    widths, most = np.minimum(0.02 * size, np.ptp(box, axis=0) / 8), np.ptp(box, axis=0) / 8
    here, rows = function(point[None])[0], np.arange(len(point))
    for _ in range(16):
        steps = np.diag(widths)[rows]
        moved = function(np.vstack([point + steps, point - steps]).clip(*box))
        change = np.abs(moved - here).reshape(2, -1).mean(axis=0)
        factor = np.sqrt(0.5 / change.clip(0.005, 50))
        widths[rows] = np.minimum(widths[rows] * factor, most[rows])
        if (flat := widths > _FLAT * size).any():
            raise InputError(
                f"Your function does not depend on {function.names[flat.argmax()]!r}. Leave it out, "
                "or give it bounds=."
            )
        if not len(rows := rows[(np.abs(np.log(factor)) > 0.5) & (widths[rows] < most[rows])]):
            break
    return widths


def _explore(
    true: Callable[[Array], Array], room: Array, root: Array, depth: float
) -> Surrogate | None:
    """A surrogate that has predicted two rounds of new points; None if the calls run out first."""
    rng, n = np.random.default_rng(0), len(root)

    def inside(u: Array) -> Array:
        x = u @ root.T
        reflected = 2 * x.clip(*room) - x
        return reflected.clip(*room) @ np.linalg.inv(root).T

    count = max(40, n * (n + 4))
    first = rng.normal(size=(count, n)) * rng.uniform(0.3, 2.5, (count, 1))
    u = inside(np.vstack([np.zeros(n), first]))
    chi2, warped, passed = true(u), False, 0
    while len(u) < _MOST_POINTS:
        usable = chi2 < 30 * depth
        fits = [Surrogate.fitted(u[usable], chi2[usable], depth, x) for x in (False, True)]
        if passed == 2:
            return fits[warped]
        count = max(24, 4 * n, len(u) // 8)
        new, is_growing = _proposed(fits[warped], inside, u, depth, count, rng)
        found = true(new)
        errors = [_error(fit.parts(new)[0], found, depth) for fit in fits]
        warped = errors[1] < errors[0]
        passed = passed + 1 if min(errors) < 1 and not is_growing else 0
        u, chi2 = np.vstack([u, new]), np.append(chi2, found)
    return None


def _proposed(
    fit: Surrogate,
    inside: Callable[[Array], Array],
    known: Array,
    depth: float,
    count: int,
    rng: np.random.Generator,
) -> tuple[Array, bool]:
    """Points at every depth that are far from the `known` ones; and whether the region is growing."""
    anchors, size = fit.anchors, 40 * count
    near = scipy.spatial.distance.cdist(anchors, anchors).argsort(1)[:, : 6 * anchors.shape[1]]
    origin = rng.integers(len(anchors), size=size)
    one, other = anchors[near[origin, rng.integers(near.shape[1], size=(2, size))]]
    jitter = 0.1 * fit.spacings[origin, None] * rng.normal(size=one.shape)
    outwards = np.where(rng.random((size, 1)) < 0.2, rng.uniform(1, 1.6, (size, 1)), 1)
    stride = rng.uniform(0.2, 1.5, (size, 1)) * (one - other)
    trials = inside(outwards * anchors[origin] + stride + jitter)
    chi2, distance = fit.parts(trials)
    good = chi2 < 1.3 * depth
    is_growing = bool(((chi2 < 0.8 * depth) & (distance > 1.5)).sum() > 1)
    trials, order = trials[good], np.argsort(chi2[good])
    gaps, chosen = scipy.spatial.distance.cdist(trials, known).min(axis=1), []
    for stratum in np.array_split(order, min(6, len(order))) * (count // 6):
        chosen.append(stratum[gaps[stratum].argmax()])
        gaps = np.minimum(gaps, np.linalg.norm(trials - trials[chosen[-1]], axis=1))
    return trials[np.unique(chosen)], is_growing


def _error(predicted: Array, found: Array, depth: float) -> float:
    """The rms miss in units of the tolerance, at the points that either puts within the depth."""
    least = np.minimum(predicted, found).clip(0)
    misses = (predicted - found.clip(max=1e6)) / (_TOLERANCE + _PER_CHI2 * least)
    return float(np.sqrt(np.mean(misses[least < depth] ** 2))) if (least < depth).any() else np.inf
