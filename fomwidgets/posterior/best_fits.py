"""A model's best fit to today's data; and the Δχ² between two models, with what it is worth in σ."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from fomwidgets.core import calculus
from fomwidgets.core.calculus import Fits, Region
from fomwidgets.core.linalg import Array
from fomwidgets.core.models import Model
from fomwidgets.core.parameters import LOWER_BOUNDS
from fomwidgets.posterior.refinement import Posteriors

_STEP = 1e-3  # of a parameter's error
_CONVERGED = 1e-4  # the χ² that one more step would gain
_NESTED = 1e-3  # the most by which a tied model may miss the first, in units of its own range


class Fitting:
    """A model's χ² today, over its free and then the common parameters.

    Priors only bound the fit. But a Normal prior on a parameter that is not `tested` counts as a measurement.

    Attributes
    ----------
    region
        What the prior's boxes and cuts, and the physical bounds, allow.
    best
        The best fit today.
    """

    def __init__(self, source: Posteriors, tested: Collection[str]) -> None:
        self.source, self.posterior = source, source.usual
        prior, cells, cell = source.prior, self.posterior.cells, self.posterior.shares.argmax()
        self.names, c = (*prior.names, *self.posterior.common), len(self.posterior.common)
        box = np.hstack([prior.box, np.outer([-np.inf, np.inf], np.ones(c))])
        least = [
            LOWER_BOUNDS.get(name, -np.inf) if name in tested else -np.inf for name in self.names
        ]
        cuts = np.column_stack([np.pad(prior.normals, [(0, 0), (0, c)]), prior.limits])
        boxed = np.isfinite(prior.box[0])
        self.region = Region(
            np.array([box[0].clip(least), box[1]]), cuts[: len(cuts) - 2 * boxed.sum()]
        )

        measured = np.flatnonzero(~boxed & ~np.isin(prior.names, [*tested]))
        root = np.linalg.cholesky(prior.root[measured] @ prior.root[measured].T)
        self._whiten = np.eye(len(prior.names))[:, measured] @ np.linalg.inv(root).T
        common = np.hstack([cells.common_root[cell], self.posterior.unconstrained])
        self._steps = _STEP * np.append(
            *(np.linalg.norm(x, axis=1) for x in (cells.spread[cell], common))
        )
        self.best = self.fitted(np.append(cells.center[cell], cells.common[cell, 0])[None])

    def fitted(
        self,
        start: Array,
        more: Callable[[Array, Array], Array] | None = None,
        box: Array | None = None,
    ) -> Fits:
        """Fit from each `start`, in any narrower `box`, to today's data and any `more` residuals.

        Those come last. They are a function of points, shape (N, trials, n), and their rows in `start`.
        """

        def residuals(points: Array, rows: Array) -> Array:
            priors = (points[..., : len(self._whiten)] - self.source.prior.mean) @ self._whiten
            today = self.source.fitter.residuals(points), priors
            return np.concatenate([*today, more(points, rows)] if more else today, axis=-1)

        region = self.region if box is None else self.region._replace(box=box)
        return calculus.least_squares(residuals, start, self._steps, region, (_CONVERGED, 0))


class Wilks(NamedTuple):
    """Under the null, Δχ² has `dof` degrees of freedom; or, `on_edge`, one fewer half of the time.

    σ is two-sided, as is usual, and one-sided on an edge. So with one parameter it is always √Δχ².
    """

    dof: int
    on_edge: bool

    def sigma(self, delta_chi2: Array) -> Array:
        x = np.maximum(delta_chi2, 0)
        if self.dof < 2:
            return np.sqrt(x) if self.dof == 1 else x * np.nan
        ln_p = np.logaddexp.reduce(
            [_ln_tail(x, self.dof - fewer) for fewer in range(1 + self.on_edge)]
        )
        return -scipy.special.ndtri_exp(np.minimum(ln_p, 0) - np.log(2)) + 0.0

    def delta_chi2(self, sigma: Array) -> Array:
        """The inverse of `sigma`."""
        from scipy.optimize.elementwise import find_root  # slow to import

        ends = 0 * sigma, (sigma + 2 + 2 * self.dof**0.5) ** 2
        return find_root(lambda x, s: self.sigma(x) - s, ends, args=(sigma,)).x


class Pair:
    """The `first` model and a rival, fitted to today's data. Only the rival frees the `tested` parameters."""

    def __init__(self, first: Model, null: Posteriors, rival: Posteriors) -> None:
        self.first = first
        self.tested = tuple(name for name in rival.prior.names if name not in null.prior.names)
        self.null, self.rival = Fitting(null, self.tested), Fitting(rival, self.tested)

    @cached_property
    def today(self) -> tuple[float, float]:
        """The first model's least χ² less the rival's; and its σ, which is NaN unless they are nested."""
        delta_chi2 = self.null.best.chi2[0] - self.rival.best.chi2[0]
        return float(delta_chi2), float(self.wilks.sigma(delta_chi2))

    @cached_property
    def wilks(self) -> Wilks:
        """It has no degrees of freedom if the first model is not a point within the rival."""
        if (edges := self.edges) is None or np.count_nonzero(edges) > 1:
            return Wilks(0, False)
        return Wilks(len(edges), bool(edges.any()))

    @cached_property
    def edges(self) -> Array | None:
        """For each tested parameter: 1 if the null is its lowest value, −1 its highest, or else 0."""
        rival, (null, miss) = self.rival, self.rival.source.place_of(self.first)
        is_within = {*self.null.names} < {*rival.names} and {*self.tested} <= null.keys()
        if miss > _NESTED or not self.tested or not is_within:
            return None
        low, high = rival.region.box[:, [*map(rival.names.index, self.tested)]]
        values = np.array([null[name] for name in self.tested])
        slack = 1e-6 * np.minimum(high - low, 1)
        if ((values < low - slack) | (values > high + slack)).any():
            return None
        return 1 * (values < low + slack) - 1 * (values > high - slack)


def _ln_tail(x: Array, dof: int) -> Array:
    """ln P(χ² > x). Far out, where that underflows, its leading terms serve."""
    shape, half = dof / 2, np.maximum(x / 2, 500)
    far = (shape - 1) * np.log(half) - half - math.lgamma(shape) + np.log1p((shape - 1) / half)
    return np.where(x < 1000, np.log(scipy.special.chdtrc(dof, np.minimum(x, 1000))), far)
