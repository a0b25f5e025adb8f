"""Cut a model's posterior into as many cells as it needs: for its own shape, and for a probe's.

Each axis of the posterior has a *level*. At 0 it has no windows, and each further level makes them
closer. Axes are refined one at a time, wherever the quadratics fit worst, until draws from the cells agree
with the real likelihood. What is left of the difference is the stated error.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy

from fomwidgets.core import linalg
from fomwidgets.core.deviates import deviates
from fomwidgets.core.errors import InputError
from fomwidgets.core.linalg import Array
from fomwidgets.core.models import Model
from fomwidgets.core.ties import Ties
from fomwidgets.posterior import polytope
from fomwidgets.posterior.cells import DEPTH, Cells, Posterior
from fomwidgets.posterior.fitting import WINDOW, Fitter, Windows
from fomwidgets.posterior.marginal import Marginal
from fomwidgets.posterior.prior import joint_prior
from fomwidgets.posterior.tied import Tied

Levels = tuple[int, ...]
Fixed = tuple[tuple[str, float], ...]

MOST_CELLS, _CHEAP_CELLS = 1500, 14
_SKEWED = 0.1  # the `Accuracy.skew` up to which the common parameters count as Gaussian
_TOLERANCE, _MEASURED = 0.1, 0.025  # the rms error of the ln posterior: at the nodes, and at draws
_REPLICATES, _LN_Z_TOLERANCE = 8, 0.004
_SMOOTH = 1e-5  # the squared error of a posterior that is Gaussian
_WORST = 0.7  # and that beyond which a posterior is refused
_WIDEST, _FINER = 1.5, 1.5  # the spacing at level 1, in σ, and its ratio to the next level's
_FIRST_LEVEL = 3  # cells along one axis are cheap
_SCOUTS = 512  # points of the prior at which to look for a second peak
_MOST_LEFT_OUT = 0.02  # the share of Z that those may find outside the cells, which joins its error
_WING, _WING_EXCESS = 5.0, 3.0  # a distance in σ; and the ln of a density there, over a Gaussian's
_WITNESSES = 1024  # points of the posterior that show whether it stays where the data hold
_FARTHEST = 12.0  # in σ: no cells are laid towards an anchor beyond this


class Accuracy(NamedTuple):
    """What the real likelihood says of a model's cells.

    Attributes
    ----------
    ln_evidence, error
        ln Z, for a flat prior of unit density on the common parameters; and its 1σ error.
    miss, skew
        The rms error of the cells' ln density: in the free parameters, and in the common ones given those.
    """

    ln_evidence: float
    error: float
    miss: float
    skew: float


class Posteriors:
    """One model's posterior on today's `data`, at any levels. `others` are the values that rivals fix."""

    has_data = True

    def __init__(self, data: Marginal, model: Model, others: tuple[Fixed, ...] = ()) -> None:
        self.is_shareable = data.is_shareable and model.is_shareable
        self.ties = ties = Ties(model) if model.tied else None
        self.model, self._data = (ties.base, Tied(data, ties)) if ties else (model, data)
        self.prior, self._others = joint_prior(self.model, self._data.names), [*map(dict, others)]
        self.found: dict[Levels, Posterior] = {}
        self._measured: dict[Posterior, Accuracy] = {}
        self._left_out = 0.0  # the share of Z that no cells would follow
        self._peaks = np.empty((0, len(self.prior.names)))  # points that the first cells missed

    def place_of(self, other: Model) -> tuple[dict[str, float], float]:
        """Where a simpler model lies in our free parameters, and by how much that misses it."""
        if isinstance(self._data, Tied):
            return self._data.nearest(other.fixed)
        apart = any(other.parameters.get(name, x) != x for name, x in self.model.fixed.items())
        place = {name: x for name, x in other.fixed.items() if name in self.prior.names}
        return place, float(apart or bool(other.tied))

    @property
    def usual(self) -> Posterior:
        """The posterior in as many cells as today's data need."""
        return self.at(self.levels)

    @cached_property
    def accuracy(self) -> Accuracy:
        found = self._accuracy(self.usual)
        return found._replace(error=math.hypot(found.error, self._left_out))

    @property
    def is_rough(self) -> bool:
        """Whether a forecast is to test the effect of the cells' miss, and not merely state it."""
        return self.has_data and (self.accuracy.miss > _MEASURED or self.accuracy.skew > _SKEWED)

    @cached_property
    def has_wings(self) -> bool:
        """Whether a user's likelihood has weight in its common parameters beyond the reach of any cells."""
        usual = self.usual
        if (
            not self.has_data
            or not usual.common
            or self._data.is_laplace
            or not self._data.may_be_skewed
        ):
            return False
        cells, k = usual.cells[usual.shares.argmax(0, keepdims=True)], len(self.prior.names)
        axes = np.pad(cells.common_root[0].T, [(0, 0), (k, 0)]) * _WING
        center = np.hstack([cells.center, cells.common[:, 0]])
        real = self.fitter.ln_posterior(np.vstack([center, center + axes, center - axes]))
        return bool(real[1:].max() - real[0] > _WING_EXCESS - _WING**2 / 2)

    @cached_property
    def fitter(self) -> Fitter:
        return Fitter(self._data, self.model, self.prior, self._data.tangent(self.model))

    @cached_property
    def levels(self) -> Levels:
        """The levels at which the cells follow today's data."""
        k = len(self.prior.names)
        levels: Levels = (0,) * k
        if self._data.may_hide_peaks and k and self._whole.misfit.sum() > _SMOOTH:
            # A user's likelihood may have several peaks, so always split once. If the fit diverged,
            # split every axis.
            is_lost = self._whole.misfit.sum() > _WORST and k < 4
            every = (_FIRST_LEVEL + 1 - k // 3 * 2,) * k
            levels = every if is_lost else (_FIRST_LEVEL, *levels[1:])
        return self._settled(levels)

    def _settled(self, levels: Levels) -> Levels:
        """Refine from these levels; and once more if there prove to be other peaks."""
        k = len(levels)
        levels = self.refined(levels, lambda p: p.misfit / _TOLERANCE**2, 3)
        if self._data.has_limits:
            points, weights = self.at(levels).sample(_WITNESSES)
            points = np.hstack([self.fitter.filled(points[:, :k]), points[:, k:]])
            self._data.check_inside(self.model, points, weights)
        if not self.at(levels).misfit.sum() < _WORST**2:
            raise self._too_rough()
        levels = self.refined(levels, self._measured_misfit, 3)
        if not levels or not self._data.may_hide_peaks:
            return levels
        missed, self._left_out = self._missed(self.at(levels))
        if len(self._peaks) and self._left_out > _MOST_LEFT_OUT:
            raise self._too_rough()
        if len(missed) and not len(self._peaks):
            self._peaks = missed
            self.found.clear()
            # The peaks may lie apart along any axis.
            return self._settled(tuple(max(level, _FIRST_LEVEL - k // 3 * 2) for level in levels))
        return levels

    @cached_property
    def doubts(self) -> Array:
        """What each of the data's `doubts` does to ln Z. Data that have none give none."""
        if (
            not self.has_data
            or not self._data.doubts(self.fitter.filled(self.prior.mean[None])).size
        ):
            return np.empty(0)
        points, weights = self.usual.sample(_WITNESSES)
        return weights @ self._data.doubts(self.fitter.filled(points[:, : len(self.prior.names)]))

    def at(self, levels: Levels) -> Posterior:
        """The posterior, with its axes cut at these levels."""
        if levels not in self.found:
            found = replace(self._whole, cells=self._cut(levels)) if any(levels) else self._whole
            self.found.setdefault(levels, found)  # another thread may have been first
        return self.found[levels]

    def refined(self, levels: Levels, errors: Callable[[Posterior], Array], order: int) -> Levels:
        """Raise the `levels` until the squared `errors`, by axis, are small enough or cells run out.

        The errors come from terms of this `order`, so they fall as that power of a cell's size.
        """
        while not is_enough(self.at(levels), squares := errors(self.at(levels))):
            room = MOST_CELLS / len(self.at(levels).cells)
            if (finer := finer_levels(np.array(levels), squares, order, room)) is None:
                break
            levels = tuple(finer.tolist())
        return levels

    def _measured_misfit(self, posterior: Posterior) -> Array:
        """The misfit by axis, scaled to what draws show, in units of its tolerance."""
        shares = (posterior.misfit + 1e-12) / (posterior.misfit + 1e-12).sum()
        return shares * (self._accuracy(posterior).miss / _MEASURED) ** 2

    def _accuracy(self, posterior: Posterior) -> Accuracy:
        if posterior not in self._measured:
            self._measured[posterior] = self._compared(posterior)
        return self._measured[posterior]

    def _compared(self, posterior: Posterior) -> Accuracy:
        """Weigh draws from the cells by the real likelihood, with more draws if the weights scatter."""
        prior, fitter = self.prior, self.fitter
        is_sampled = len(prior.limits) and np.linalg.matrix_rank(prior.normals) > 2
        cut_error = 2 * polytope.CAREFUL * is_sampled
        if self._data is fitter.tangent and not prior.tilted:  # Gaussian cells are exact
            return Accuracy(posterior.ln_evidence, cut_error, 0.0, 0.0)
        dimensions = 1 + len(prior.names) + len(posterior.common)
        for count in 16, 128:
            found = fitter.weighed(posterior, deviates(0, dimensions, 0, count, _REPLICATES))
            real = found.weights * np.exp(found.miss + (found.skew if self._data.is_laplace else 0))
            ratio = real.sum() / found.weights.sum()
            scatter = (real / ratio - found.weights).reshape(_REPLICATES, -1).mean(axis=1)
            if (error := scatter.std(ddof=1) / math.sqrt(_REPLICATES)) < _LN_Z_TOLERANCE:
                break
        miss, skew = (_rms(x, found.weights) for x in (found.miss, found.skew))
        miss = max(miss, self._miss_at_anchors(posterior))
        return Accuracy(
            posterior.ln_evidence + math.log(ratio), math.hypot(error, cut_error), miss, skew
        )

    def _miss_at_anchors(self, posterior: Posterior) -> float:
        """A strong survey's ln B is as wrong as the cells are where the other model lies."""
        cells = posterior.ln_density(posterior.anchors)
        points = posterior.anchors[
            cells > posterior.ln_density(posterior.moments[0][None]) - 2 * DEPTH
        ]
        if not len(points):
            return 0.0
        guess = posterior.common_near(posterior.ln_terms(points).argmax(axis=1), points)
        real = self.fitter.profile(points, guess).ln_likelihood + self.prior.ln_density(points)
        return _rms(real - posterior.ln_density(points), np.ones(len(points)), about=0.0)

    @cached_property
    def _whole(self) -> Posterior:
        data, cells = self._data, self.fitter.whole()
        if not len(cells):
            raise self._too_rough()
        common = data.common, data.unconstrained
        whole = Posterior(self.prior, self.model.fixed, *common, np.empty((0, 0)), cells, self.ties)
        mean, covariance = whole.moments
        anchors = []
        for given in self._others:  # the likeliest point that has those values
            fixed = data.nearest(given)[0] if isinstance(data, Tied) else given
            if not fixed:
                continue
            at = [*map(self.prior.names.index, fixed)]
            pull = linalg.solve(covariance[np.ix_(at, at)], [*fixed.values()] - mean[at])
            anchor = mean + covariance[:, at] @ pull
            near = pull @ (anchor - mean)[at] < _FARTHEST**2
            if near and (self.prior.normals @ anchor <= self.prior.limits + 1e-9).all():
                anchors.append(anchor)
        return replace(whole, anchors=np.reshape(anchors, (len(anchors), len(mean))))

    @cached_property
    def _axes(self) -> Array:
        """Rows that give u from φ: the principal axes in units of the priors, the longest first."""
        scale = self.prior.scale
        variances, axes = np.linalg.eigh(self._whole.moments[1] / np.outer(scale, scale))
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), range(len(scale))])
        return (axes / np.sqrt(variances)).T[::-1] / scale

    def _cut(self, levels: Levels) -> Cells:
        """Lay cells where a Gaussian would have weight, then wherever the last ones still do."""
        split = np.flatnonzero(levels)
        spacing, (mean, _) = _spacing(np.array(levels))[split], self._whole.moments
        along, back, size = self._axes[split], np.linalg.inv(self._axes), _size(np.array(levels))
        rows = along / (WINDOW * spacing[:, None])

        nodes = self._first_nodes(along, spacing)
        u = nodes * spacing / (1 + (WINDOW * spacing) ** 2)
        centers, cells = mean + u @ back[:, split].T, None
        furthest = (((self._whole.anchors - mean) @ self._axes.T) ** 2).sum(axis=1).max(initial=0)
        least = self._whole.ln_evidence - max(DEPTH, furthest) - 10
        further = ((self._peaks - mean) @ along.T / spacing).round().astype(int)
        nodes, first = np.unique(np.vstack([nodes, further]), axis=0, return_index=True)
        centers, seen = np.vstack([centers, self._peaks])[first], {*map(tuple, nodes.tolist())}
        neighbours = np.vstack([sign * np.eye(len(split), dtype=int) for sign in (1, -1, 2, -2)])
        while len(nodes) and len(seen) < 4 * MOST_CELLS:
            windows = Windows(rows, nodes / WINDOW + rows @ mean)
            roots = np.tile(back * size, (len(nodes), 1, 1))
            start = self.fitter.placed(centers, roots, self._axes)
            new, kept = self.fitter.fitted(windows, *start, self._axes, least)
            cells = new if cells is None else cells + new
            heavy = new.ln_mass > cells.ln_mass.max(initial=-np.inf) - DEPTH
            beside = {
                tuple(node): center + back[:, split] @ (step * spacing)
                for step in neighbours[::-1]
                for node, center in zip(
                    (nodes[kept][heavy] + step).tolist(), new.center[heavy], strict=True
                )
                if tuple(node) not in seen
            }
            seen |= beside.keys()
            nodes, centers = np.array([*beside]), np.array([*beside.values()])
        if len(nodes) or cells is None or not len(cells):
            raise self._too_rough()
        return self._pruned(cells)

    def _first_nodes(self, along: Array, spacing: Array) -> Array:
        """The windows, as whole numbers of spacings, out to the depth and on the way to each anchor."""
        nodes = _within_depth(spacing)
        around = np.array([*product(range(-1, 2), repeat=len(spacing))])
        for anchor in (self._whole.anchors - self._whole.moments[0]) @ along.T / spacing:
            length = np.linalg.norm(anchor)
            path = np.outer(np.arange(0, length + 2, 0.7), anchor / (length or 1)).round()
            nodes = np.vstack([nodes, (path[:, None] + around).reshape(-1, len(spacing))])
        return np.unique(nodes.astype(int), axis=0)

    def _pruned(self, cells: Cells) -> Cells:
        """Drop the cells that matter neither today nor near an anchor, and sort the rest."""
        posterior = replace(self._whole, cells=cells)
        needed = cells.ln_mass > cells.ln_mass.max() - DEPTH
        mean = posterior.moments[0]
        for anchor in posterior.anchors:
            terms = posterior.ln_terms(mean + np.outer(np.linspace(0.5, 1.15, 14), anchor - mean))
            needed |= (terms > terms.max(axis=1, keepdims=True) - 6).any(axis=0)
        cells = cells[needed & np.isfinite(cells.ln_mass)]
        return cells[np.argsort(cells.center @ self._axes[0])]

    def _missed(self, posterior: Posterior) -> tuple[Array, float]:
        """Likely points of the prior that are far likelier than the cells say; and their share of Z."""
        prior, k = self.prior, len(self.prior.names)
        normals, distances = prior.faces(prior.mean[None], prior.root[None])
        uniform = polytope.even_points(_SCOUTS, k)
        if len(prior.limits):
            z, ln_weight = polytope.draw(normals, distances, np.zeros(_SCOUTS, int), uniform)
            z = z[np.isfinite(ln_weight)]
        else:
            z = scipy.special.ndtri(uniform)
        points = prior.mean + z @ prior.root.T
        guess = self.fitter.tangent.common_at(self.fitter.filled(points))
        true = self.fitter.profile(points, guess).ln_likelihood + prior.ln_density(points)
        fitted = np.logaddexp.reduce(
            posterior.ln_terms(np.vstack([posterior.cells.center, points])), axis=1
        )
        is_missed = true > np.maximum(fitted[-len(points) :] + 3, fitted.max() - 5)
        ln_shares = (true - prior.ln_density(points) - posterior.ln_evidence)[is_missed]
        return points[is_missed], float(np.exp(ln_shares.clip(max=50)).sum() / len(points))

    def _too_rough(self) -> InputError:
        return InputError(
            f"The posterior of model {self.model.name!r} is too far from one smooth peak to "
            "integrate. Narrow its priors, or sample it yourself and pass the chain."
        )


def split_common(
    source: Posteriors, posterior: Posterior, basis: Array, levels: Array
) -> Posterior:
    """Cut each cell along some axes of its common parameters: the columns of `basis`, in units of their σ.

    The same windows cut a Gaussian into narrower ones exactly, so nothing is fitted again. If the real
    likelihood is skewed in those parameters, it sets the new cells' weights.
    """
    cells, split = posterior.cells, np.flatnonzero(levels)
    spacing = _spacing(levels[split])
    variance = 1 + (WINDOW * spacing) ** 2
    u = _within_depth(spacing) * spacing
    ln_shares, x = scipy.special.log_softmax(-(u**2 / variance).sum(axis=1) / 2), u / variance
    root = cells.common_root @ basis
    shifts = x @ root[..., split].mT
    ln_shares = np.tile(ln_shares, (len(cells), 1))
    if source.has_data and source.accuracy.skew > _SKEWED:
        centers = np.hstack([cells.center, cells.common[:, 0]])[:, None]
        real = source.fitter.ln_posterior(
            centers + np.pad(shifts, [(0, 0), (0, 0), (cells.center.shape[1], 0)])
        )
        ln_shares = scipy.special.log_softmax(
            ln_shares + real.clip(-1e9) + (x**2).sum(axis=1) / 2, axis=1
        )
    # A light cell needs only its heavier parts.
    depth = (DEPTH + np.log(posterior.importance / posterior.importance.max() + 1e-300)).clip(
        DEPTH / 2
    )
    parent, part = np.nonzero(ln_shares > ln_shares.max(axis=1, keepdims=True) - depth[:, None])
    parts = cells[parent]
    ln_weight, common = (
        parts.ln_weight + ln_shares[parent, part],
        parts.common + shifts[parent, part, None],
    )
    parts = replace(
        parts, ln_weight=ln_weight, common=common, common_root=root[parent] * _size(levels)
    )
    return replace(posterior, cells=parts)


def is_enough(posterior: Posterior, squares: Array) -> bool:
    """Whether squared errors, in units of their tolerance, need no more cells. Many cells allow more."""
    return bool(squares.sum() <= max(1, min(len(posterior.cells) / _CHEAP_CELLS, 6)))


def finer_levels(levels: Array, squares: Array, order: int, room: float) -> Array | None:
    """Refine the axis that gains the most for its cost; None if that needs over `room` times the cells."""
    # Cutting another axis multiplies the cells by 6 or more.
    worth = squares / np.where(levels, 1, 6)
    for axis in np.argsort(-worth, kind="stable"):
        if squares[axis] < 0.1 * squares.mean():
            continue
        step, finer = np.arange(len(levels)) == axis, None
        trial = levels + step * (1 if levels.any() else _FIRST_LEVEL)
        enough = max(2, np.delete(worth, axis).max(initial=0))  # or else another axis has its turn
        while _count(trial) < room * _count(levels):
            finer, trial = trial, trial + step
            if squares[axis] * (_size(finer) / _size(levels))[axis] ** (2 * order) < enough:
                break
        if finer is not None:
            return finer
    return None


def _rms(ln_ratios: Array, weights: Array, about: float | None = None) -> float:
    """The scatter of some ln ratios. One draw that is far off counts no more than if it were off by 1."""
    clipped = (ln_ratios - (np.median(ln_ratios[weights > 0]) if about is None else about)).clip(
        -1, 1
    )
    return math.sqrt(np.average(clipped**2, weights=weights))


def _within_depth(spacing: Array) -> Array:
    """The windows in which a standard normal has weight, as whole numbers of spacings."""
    reach = math.sqrt(2 * DEPTH + 2) * np.sqrt(1 + (WINDOW * spacing) ** 2) / spacing
    nodes = np.array([*product(*(range(-int(most), int(most) + 1) for most in reach))])
    return nodes[((nodes / reach) ** 2).sum(axis=1) < 1]


def _spacing(levels: Array) -> Array:
    return _WIDEST / _FINER ** (levels - 1.0)


def _size(levels: Array) -> Array:
    """A cell's σ along each axis, as a share of the posterior's."""
    return np.where(levels, (1 + (WINDOW * _spacing(levels)) ** -2) ** -0.5, 1)


def _count(levels: Array) -> float:
    """About how many cells a Gaussian needs."""
    across = 2 * math.sqrt(2 * DEPTH) * WINDOW / _size(levels[levels > 0])
    return float(np.prod(across * 0.8 ** np.arange(len(across))))
