"""Today's data as a function of a tied model's own parameters."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import scipy

from fomwidgets.core import linalg
from fomwidgets.core.equation_of_state import HISTORY
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.models import Model
from fomwidgets.core.priors import Uniform
from fomwidgets.core.ties import Ties
from fomwidgets.posterior.marginal import Gaussian, Marginal, Profile
from fomwidgets.posterior.prior import joint_prior

_SCOUTS = 256
_STEP = 1e-6  # of a prior's width


class Tied(Marginal):
    """`data`, in the parameters of the base of some `ties`."""

    may_hide_peaks = True

    def __init__(self, data: Marginal, ties: Ties) -> None:
        self._plain, self._ties = data, ties
        self._data = data.with_history() if ties.model.w else data
        self.names, self.common = tuple(ties.base.parameters), data.common
        self.unconstrained, self.error, self.has_limits = (
            data.unconstrained,
            data.error,
            data.has_limits,
        )
        self._prior = joint_prior(ties.base, self.names)

    def profile(self, points: Array, guess: Array) -> Profile:
        return self._data.profile(self._seen(points), guess)

    def residuals(self, points: Array) -> Array:
        rows = self._with_common(points.reshape(int(np.prod(points.shape[:-1])), points.shape[-1]))
        return self._data.residuals(rows).reshape(*points.shape[:-1], -1)

    def check_inside(self, model: Model, points: Array, weights: Array) -> None:
        self._data.check_inside(model, self._with_common(points), weights)

    def tangent(self, model: Model) -> Gaussian:
        """The data's tangent at the likeliest of the scouts, with the ties linearized there."""
        prior, points, names = self._prior, self._scouts, self._plain.names
        found = self.profile(points, np.tile(self._plain.start, (len(points), 1)))
        best = points[np.argmax(found.ln_likelihood + prior.ln_density(points @ self._free))]
        steps = _STEP * (self._free * prior.scale).T
        here, *moved = self._seen(np.vstack([best, best + steps, best - steps]))[:, : len(names)]
        above, below = np.reshape(moved, (2, len(steps), len(names)))
        slopes = self._free @ ((above - below) / (2 * _STEP * prior.scale[:, None]))

        moves = slopes.any(axis=0)
        near = {
            n: Uniform(x - 1e-4, x + 1e-4) if m else x
            for n, x, m in zip(names, here, moves, strict=True)
        }
        outer = self._plain.tangent(Model(model.name, near))
        common, order = self.common, (*names, *self.common)
        jacobian = scipy.linalg.block_diag(slopes, np.eye(len(common)))
        matrix, at = outer.fisher.over(order), np.append(here, outer.common_at(here))
        pull = matrix @ (np.append(outer.peak, outer.common_at(outer.peak)) - at)
        rows = jacobian @ linalg.square_root(matrix)
        center = np.append(best, at[len(names) :]) + linalg.solve(rows @ rows.T, jacobian @ pull)
        tangent = Gaussian(Fisher.from_slopes((*self.names, *common), rows.T, center), self.names)
        tangent.contact = dict(zip(self.names, best.tolist(), strict=True))
        return tangent

    def nearest(self, target: Mapping[str, float]) -> tuple[dict[str, float], float]:
        """The free values that come nearest to where another model lies, and by how much they miss it."""
        prior, names = self._prior, self._data.names
        # Far in the past a history does not matter, and grows without bound.
        columns = [i for i, name in enumerate(names) if name in (*target, *HISTORY[:14])]
        wanted = np.array([target.get(names[i], 0.0) for i in columns])
        points = self._scouts
        seen = self._seen(points)[:, columns]
        scale = np.where(np.array(columns) < len(self._plain.names), seen.std(axis=0), 1).clip(1e-6)
        start = points[np.argmin((((seen - wanted) / scale) ** 2).sum(axis=1))]

        def misses(free: Array) -> Array:
            point = start + self._free @ (free - start @ self._free)
            return (self._seen(point[None])[0, columns] - wanted) / scale

        free = start @ self._free
        if len(free) and columns:
            free = scipy.optimize.least_squares(
                misses, free, bounds=prior.box, x_scale=prior.scale, method="dogbox"
            ).x
        return dict(zip(prior.names, free.tolist(), strict=True)), float(
            np.abs(misses(free)).max(initial=0)
        )

    @cached_property
    def _free(self) -> Array:
        return linalg.embedding(self._prior.names, among=self.names)

    @cached_property
    def _scouts(self) -> Array:
        values = self._ties.scouts(_SCOUTS)
        points = np.reshape([values[name] for name in self.names], (len(self.names), _SCOUTS)).T
        inside = (points @ self._free @ self._prior.normals.T <= self._prior.limits).all(axis=1)
        return points[inside] if inside.any() else points

    def _seen(self, points: Array) -> Array:
        """The data's named parameters at points of ours."""
        values = self._ties(
            {"": np.zeros(len(points))} | dict(zip(self.names, points.T, strict=True))
        )
        return np.column_stack([values[name] for name in self._data.names])

    def _with_common(self, rows: Array) -> Array:
        return np.hstack([self._seen(rows[:, : len(self.names)]), rows[:, len(self.names) :]])
