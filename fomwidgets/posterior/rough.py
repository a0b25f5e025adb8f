"""Integrate over common parameters whose likelihood may be far from Gaussian.

Least squares and then Newton's method find their peak at each point. Importance sampling from Student's t
gives the integral, mean and covariance. Every point gets the same draws, so the result is smooth.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import scipy

from fomwidgets.core import linalg
from fomwidgets.core.deviates import deviates
from fomwidgets.core.linalg import Array
from fomwidgets.posterior.cells import needed, nodes, quadratic
from fomwidgets.posterior.marginal import LeastSquares, Profile

_ROUNDS, _SETTLED, _FARTHEST = 20, 0.1, 4.0  # a move, in σ
_STRIDES = np.array([1, 0, 0.3, 4])  # as multiples of Newton's step
_APART = 1.0  # in σ: peaks that are nearer are one
_HOPELESS = -1e4  # a ln L that needs no care
_NUMBERS = 2**22  # that are held at once


class RoughSquares(LeastSquares):
    """A likelihood that may be far from Gaussian in the common parameters too."""

    is_laplace = False

    def profile(self, points: Array, guess: Array) -> Profile:
        if not (c := len(self.common)):
            return super().profile(points, guess)
        # Along a curved ridge, a guess from the tangent may be far worse than none.
        starts = np.stack(np.broadcast_arrays(guess, self.start), axis=1)
        nearer = _halved(self.residuals, points, slice(None), starts).argmin(axis=1)
        found = super().profile(points, starts[np.arange(len(points)), nearer])
        # Where least squares finds no curvature, start from a hundred times the usual error.
        whiten = np.linalg.inv(found.root)
        root = np.linalg.inv(
            np.linalg.cholesky(whiten.mT @ whiten + np.diag((1e5 * self.steps) ** -2))
        ).mT
        possible = np.flatnonzero(found.ln_likelihood > _HOPELESS)
        each = (c + points.shape[1]) * max(len(_draws(c)[0]), c**2)
        for rows in np.array_split(possible, 1 + len(possible) * each // _NUMBERS):
            if not len(rows):
                continue
            better = _block(
                self.residuals, points[rows], found.common[rows], root[rows], self.start
            )
            found.ln_likelihood[rows], found.common[rows], found.root[rows] = better
        return found


def _halved(
    residuals: Callable[[Array], Array], points: Array, rows: Array | slice, common: Array
) -> Array:
    """χ²/2 at these rows of the named `points`, each with some `common` values, shape (N, trials, c)."""
    named = np.broadcast_to(points[rows, None], (*common.shape[:2], points.shape[1]))
    with np.errstate(all="ignore"):
        found = residuals(np.concatenate([named, common], axis=-1))
        return np.fmin(np.vecdot(found, found), 1e12) / 2


def _block(
    residuals: Callable[[Array], Array], points: Array, center: Array, root: Array, middle: Array
) -> Profile:
    """`center` and `root` are first guesses of the common parameters' peak and of its width.

    A curved ridge may cross a point's plane twice, on either side of the data's own peak, the `middle`.
    So a second peak is sought from the first one's mirror images about that.
    """
    c, rows, halved = center.shape[1], np.arange(len(points)), partial(_halved, residuals, points)
    first = _climbed(halved, rows, center, root)
    flips = np.unique(np.vstack([np.zeros(c), np.eye(c), np.ones(c)]), axis=0)
    images = first.center[:, None] + 2 * flips * (middle - first.center)[:, None]
    values, expected = halved(rows, images), first.distance(images) ** 2 / 2
    ratios = np.where(expected > _APART**2 / 2, (values - values[:, :1]) / expected.clip(1), np.inf)
    twice = rows[ratios.min(axis=1) < 0.5]
    second = _climbed(halved, twice, images[twice, ratios[twice].argmin(axis=1)], first.root[twice])
    is_new = first.at(twice).distance(second.center[:, None])[:, 0] > _APART

    t, ln_volumes = _draws(c)

    def terms(rows: Array, peak: _Peaks) -> tuple[Array, Array]:
        common = peak.placed(t)
        return common, ln_volumes + np.linalg.slogdet(peak.root)[1][:, None] - halved(rows, common)

    common, ln_terms = terms(rows, first)
    found = _moments(common, ln_terms, first)
    if len(twice := twice[is_new]):  # each peak's draws count where it is the nearer one
        one, other = first.at(twice), second.at(is_new)
        both = (common[twice], ln_terms[twice]), terms(twice, other)
        shared = [
            ln + scipy.special.log_expit(sign * (other.ln_density(x) - one.ln_density(x)))
            for sign, (x, ln) in zip((-1, 1), both, strict=True)
        ]
        pooled = _moments(np.hstack([x for x, _ in both]), np.hstack(shared), one)
        found.ln_likelihood[twice], found.common[twice], found.root[twice] = pooled
    return found


class _Peaks(NamedTuple):
    """A peak of the common parameters at each point: its `center`, and a `root` of its covariance."""

    center: Array
    root: Array

    def at(self, rows: Array) -> _Peaks:
        return _Peaks(self.center[rows], self.root[rows])

    def placed(self, t: Array) -> Array:
        return self.center[:, None] + t @ self.root.mT

    def whitened(self, common: Array) -> Array:
        return (common - self.center[:, None]) @ np.linalg.inv(self.root).mT

    def distance(self, common: Array) -> Array:
        return np.linalg.norm(self.whitened(common), axis=-1)

    def ln_density(self, common: Array) -> Array:
        """That of a heavy-tailed law, up to a constant, so that it shares out the draws smoothly."""
        power = 4 + self.center.shape[1] / 2
        return (
            -power * np.log1p(self.distance(common) ** 2 / 8)
            - np.linalg.slogdet(self.root)[1][:, None]
        )


def _climbed(
    halved: Callable[[Array, Array], Array], of: Array, center: Array, root: Array
) -> _Peaks:
    """Newton's method on χ²/2, for the points whose rows are `of`. It changes its guesses in place."""
    c, rows, peaks = center.shape[1], np.arange(len(of)), _Peaks(center, root)
    for _ in range(_ROUNDS):
        if not len(rows):
            break
        fit = quadratic(halved(of[rows], peaks.at(rows).placed(nodes(c)[: needed(c)] / 2)), c)
        curvatures, axes = np.linalg.eigh(4 * fit.curvature)
        is_saddle, curvatures = curvatures < -0.1, np.abs(curvatures).clip(0.1, 100)
        along = -linalg.times(axes.mT, 2 * fit.slope) / curvatures
        move = linalg.times(axes, along + is_saddle * np.copysign(1, along))
        length = np.linalg.norm(move, axis=1)
        # A stencil that is too wide or too narrow misjudges the step, so take the best of several.
        steps = _STRIDES[:, None] * (move / (length[:, None] / _FARTHEST).clip(1))[:, None]
        trials = peaks.at(rows).placed(steps)
        center[rows] = trials[np.arange(len(rows)), halved(of[rows], trials).argmin(axis=1)]
        root[rows] = root[rows] @ (axes / np.sqrt(curvatures)[:, None]) @ axes.mT
        rows = rows[np.maximum(length, np.abs(np.log(curvatures)).max(axis=1)) > _SETTLED]
    return peaks


def _moments(common: Array, ln_terms: Array, peak: _Peaks) -> Profile:
    """The sum of the terms, and the mean and the root of the covariance that they give the draws."""
    ln_total, t = scipy.special.logsumexp(ln_terms, axis=1), peak.whitened(common)
    weights = np.exp(ln_terms - ln_total[:, None])[:, None]
    mean = weights @ t
    spread = np.linalg.cholesky((t - mean).mT * weights @ (t - mean) + 1e-4 * np.eye(t.shape[2]))
    return Profile(ln_total, peak.placed(mean)[:, 0], peak.root @ spread)


@cache
def _draws(c: int) -> tuple[Array, Array]:
    """Points, and the ln of the volume that each stands for. They integrate a Gaussian exactly."""
    dof, (uniform, normal) = max(2, 2 * c - 1), deviates(0, c + 1, 0, 32 * 2 ** min(c - 1, 3), 1)
    t = (normal[1:] / np.sqrt(scipy.special.chdtri(dof, uniform[0]) / dof)).T
    t = np.vstack([t, -t])
    if c == 1:  # where a plain rule is far better
        t = np.sinh(np.linspace(-4, 4, 25))[:, None]
        dof = 0
    ln_volumes = (dof + c) / 2 * np.log(max(dof, 1) + np.vecdot(t, t))
    ln_volumes -= scipy.special.logsumexp(ln_volumes + linalg.ln_normal(t))
    return t, ln_volumes
