"""Many least-squares fits at once, within a model's prior; and a model's best fit to today's data."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fomwidgets.core import linalg
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import LOWER_BOUNDS
from fomwidgets.core.priors import Normal
from fomwidgets.posterior.refinement import Posteriors

_ROUNDS, _CONVERGED = 60, 1e-4  # in χ²
_STEP = 1e-3  # of a parameter's error


class Fits(NamedTuple):
    """N best `points`, shape (N, n); their `residuals`, (N, m); and those residuals' `slopes`, (N, n, m)."""

    points: Array
    residuals: Array
    slopes: Array

    @property
    def chi2(self) -> Array:
        return np.vecdot(self.residuals, self.residuals)


class Fitting:
    """A model's χ² today, over its free and then the common parameters.

    Priors only bound the fit. But a Normal prior on a parameter that is not `tested` counts as a measurement.

    Attributes
    ----------
    box : (2, n)
        The lowest and highest value of each parameter.
    best
        The best fit today.
    """

    def __init__(self, source: Posteriors, tested: Collection[str]) -> None:
        self.source, self.posterior = source, source.at(source.levels)
        prior, cells, cell = source.prior, self.posterior.cells, self.posterior.shares.argmax()
        self.names = (*prior.names, *self.posterior.common)
        self.box = np.pad(prior.box, [(0, 0), (0, len(self.posterior.common))])
        self.box[:, len(prior.names) :] = [[-np.inf], [np.inf]]
        self.box[0] = np.maximum(
            self.box[0],
            [LOWER_BOUNDS.get(n, -np.inf) if n in tested else -np.inf for n in self.names],
        )
        given = (source.model.priors[name] for name in prior.names)
        self._weights = (
            np.array(
                [
                    isinstance(x, Normal) and n not in tested
                    for n, x in zip(prior.names, given, strict=True)
                ]
            )
            / prior.scale
        )
        common = np.hstack([cells.common_root[cell], self.posterior.unconstrained])
        errors = (np.linalg.norm(root, axis=1) for root in (cells.spread[cell], common))
        self._steps = _STEP * np.concatenate([*errors])
        self.best = self.fitted(
            lambda x, _: self.residuals(x),
            np.append(cells.center[cell], cells.common[cell, 0])[None],
        )

    def residuals(self, points: Array) -> Array:
        """r with χ² = |r|², at points of shape (..., n)."""
        free, common = np.split(points, [len(self._weights)], axis=-1)
        fitter = self.source.fitter
        data = fitter.data.residuals(np.concatenate([fitter.filled(free), common], axis=-1))
        return np.concatenate([data, (free - fitter.prior.mean) * self._weights], axis=-1)

    def fitted(
        self, residuals: Callable[[Array, Array], Array], start: Array, box: Array | None = None
    ) -> Fits:
        """Levenberg and Marquardt's method. `residuals` takes points, (N, trials, n), and their rows."""
        low, high = self.box if box is None else box
        x, n, prior = start.clip(low, high), start.shape[1], self.source.prior

        def linearized(points: Array, rows: Array) -> tuple[Array, Array]:
            steps = np.where(points + self._steps > self.box[1], -self._steps, self._steps)
            trials = points[:, None] + np.eye(n + 1, n, -1) * steps[:, None]
            with np.errstate(all="ignore"):
                found = np.nan_to_num(residuals(trials, rows), nan=1e9, posinf=1e9, neginf=1e9)
            return found[:, 0], (found[:, 1:] - found[:, :1]) / steps[..., None]

        rows, damping = np.arange(len(x)), np.zeros(len(x))
        r, slopes = linearized(x, rows)
        for _ in range(_ROUNDS * bool(n)):
            gradient = linalg.times(slopes[rows], r[rows])
            free = ~((x[rows] <= low) & (gradient > 0) | (x[rows] >= high) & (gradient < 0))
            matrix = slopes[rows] @ slopes[rows].mT * linalg.outer(free)
            move = -linalg.solve(
                matrix * (1 + damping[rows, None, None] * np.eye(n)), gradient * free
            )
            going = -np.vecdot(move, gradient) > _CONVERGED
            if not len(rows := rows[going]):
                break
            trial = (x[rows] + move[going]).clip(low, high)
            found, turned = linearized(trial, rows)
            inside = (trial[:, : len(prior.names)] @ prior.normals.T <= prior.limits + 1e-9).all(
                axis=1
            )
            better = inside & (np.vecdot(found, found) < np.vecdot(r[rows], r[rows]))
            x[rows[better]], r[rows[better]], slopes[rows[better]] = (
                trial[better],
                found[better],
                turned[better],
            )
            damping[rows] = np.where(
                better, damping[rows] / 10, np.maximum(10 * damping[rows], 1e-4)
            )
        return Fits(x, r, slopes)


fitting = lru_cache(maxsize=128)(Fitting)
"""The same object for the same posterior, so that today's best fit is found once."""
