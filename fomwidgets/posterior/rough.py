"""Integrate over common parameters whose likelihood may be far from Gaussian.

Least squares and then Newton's method find their peak at each point. Importance sampling from Student's t
gives the integral, mean and covariance. Every point gets the same draws, so the result is smooth.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import scipy

from fomwidgets.core import linalg
from fomwidgets.core.deviates import deviates
from fomwidgets.core.linalg import Array
from fomwidgets.posterior.cells import needed, nodes, quadratic
from fomwidgets.posterior.marginal import LeastSquares, Profile

_ROUNDS, _SETTLED, _FARTHEST = 20, 0.1, 4.0  # a move, in σ
_HOPELESS = -1e4  # a ln L that needs no care
_NUMBERS = 2**22  # that are held at once


class RoughSquares(LeastSquares):
    """A likelihood that may be far from Gaussian in the common parameters too."""

    is_laplace = False

    def profile(self, points: Array, guess: Array) -> Profile:
        found = super().profile(points, guess)
        if not (c := len(self.common)):
            return found
        # Where least squares finds no curvature, start from a hundred times the usual error.
        whiten = np.linalg.inv(found.root)
        root = np.linalg.inv(
            np.linalg.cholesky(whiten.mT @ whiten + np.diag((1e5 * self.steps) ** -2))
        ).mT
        possible = np.flatnonzero(found.ln_likelihood > _HOPELESS)
        each = (c + points.shape[1]) * max(len(_draws(c)[0]), c**2)
        for rows in np.array_split(possible, 1 + len(possible) * each // _NUMBERS):
            better = _block(self.residuals, points[rows], found.common[rows], root[rows])
            found.ln_likelihood[rows], found.common[rows], found.root[rows] = better
        return found


def _block(
    residuals: Callable[[Array], Array], points: Array, center: Array, root: Array
) -> Profile:
    """`center` and `root` are first guesses of the common parameters' peak and of its width."""
    c = center.shape[1]

    def around(rows: Array, t: Array) -> Array:
        common = center[rows, None] + t @ root[rows].mT
        named = np.broadcast_to(points[rows, None], (*common.shape[:2], points.shape[1]))
        with np.errstate(all="ignore"):
            found = residuals(np.concatenate([named, common], axis=-1))
            return np.fmin(np.vecdot(found, found), 1e12) / 2

    rows = np.arange(len(points))
    for _ in range(_ROUNDS):
        fit = quadratic(around(rows, nodes(c)[: needed(c)] / 2), c)
        curvatures, axes = np.linalg.eigh(4 * fit.curvature)
        curvatures = np.abs(curvatures).clip(0.1, 100)
        move = -linalg.times(axes, linalg.times(axes.mT, 2 * fit.slope) / curvatures)
        length = np.linalg.norm(move, axis=1)
        center[rows] += linalg.times(root[rows], move / (length[:, None] / _FARTHEST).clip(1))
        root[rows] = root[rows] @ (axes / np.sqrt(curvatures)[:, None]) @ axes.mT
        change = np.maximum(length, np.abs(np.log(curvatures)).max(axis=1))
        if not len(rows := rows[change > _SETTLED]):
            break

    t, ln_volumes = _draws(c)
    terms = ln_volumes - around(np.arange(len(points)), t)
    ln_total = scipy.special.logsumexp(terms, axis=1)
    weights = np.exp(terms - ln_total[:, None])
    mean = weights @ t
    covariance = (t - mean[:, None]).mT * weights[:, None] @ (t - mean[:, None])
    spread = np.linalg.cholesky(covariance + 1e-4 * np.eye(c))
    return Profile(
        ln_total + np.linalg.slogdet(root)[1], center + linalg.times(root, mean), root @ spread
    )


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
