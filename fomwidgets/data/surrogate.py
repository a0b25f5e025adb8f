"""A smooth χ² through the points at which a slow one was evaluated."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import scipy

from fomwidgets.core.jit import kernel, over_rows
from fomwidgets.core.linalg import Array

_CORE, _SOFT = 2.0, 6.0  # a warp leaves alone the radii, and the χ², that are well below these
_TRUSTED = 2.5  # how far from a good point, in its neighbours' spacings, the fit is believed


@dataclass(frozen=True, eq=False)
class Surrogate:
    """A polynomial and a polyharmonic spline, Σ weights × |v − knots|⁵, in whitened coordinates u.

    If `warped`, v and χ² both grow only as logarithms, which suits heavy tails. Otherwise v is u, which suits
    curved ridges. Far from every one of the `anchors`, χ² rises whatever the fit says.
    """

    warped: bool
    knots: Array
    weights: Array
    powers: Array
    coefficients: Array
    anchors: Array
    spacings: Array

    @classmethod
    def fitted(cls, u: Array, chi2: Array, depth: float, warped: bool) -> Surrogate:
        """Through these points. Those within `depth` are the anchors."""
        n, v = u.shape[1], _warp(u, warped)
        y = _SOFT * np.log1p(chi2.clip(-3) / _SOFT) if warped else chi2
        degree = max([2, *(d for d in (3, 4) if not warped and 2 * math.comb(n + d, d) < len(u))])
        powers = np.array([*combinations_with_replacement(range(n + 1), degree)])
        terms = np.column_stack([np.ones(len(v)), v])[:, powers].prod(axis=-1)
        spline = -(scipy.spatial.distance.cdist(v, v) ** 5)
        # A little smoothing, since a Boltzmann code's χ² has noise and close points would amplify it.
        spline += np.diag(1e-5 * (1 + chi2.clip(0) / 10) ** 2)
        system = np.block([[spline, terms], [terms.T, -1e-12 * np.eye(len(powers))]])
        solution = np.linalg.solve(system, np.append(y, np.zeros(len(powers))))
        anchors = u[chi2 < depth]
        apart = np.sort(scipy.spatial.distance.cdist(anchors, anchors), axis=1)
        spacings = apart[:, min(n + 2, len(anchors) - 1)].clip(0.5)
        return cls(warped, v, -solution[: len(v)], powers, solution[len(v) :], anchors, spacings)

    def __call__(self, u: Array) -> Array:
        """χ² at points of shape (N, n)."""
        fit, distance = self.parts(u)
        doubt = (distance - _TRUSTED).clip(0)
        return fit + 100 * doubt**2

    def parts(self, u: Array) -> tuple[Array, Array]:
        """The fit, and the distance to the nearest anchor in its spacings."""
        out = np.empty((len(u), 2))
        spline, polynomial = (self.knots.T, self.weights), (self.powers, self.coefficients)
        fit = [
            *map(np.ascontiguousarray, (*spline, *polynomial, self.anchors.T, self.spacings**-2))
        ]
        rows = np.ascontiguousarray(u), np.ascontiguousarray(_warp(u, self.warped)), out
        cost = 1e-3 * self.knots.size
        over_rows(lambda u, v, out: _evaluate(u, v, out, *fit), *rows, microseconds=cost)
        y, distance = out.T
        return _SOFT * np.expm1((y / _SOFT).clip(max=30)) if self.warped else y, distance


def _warp(u: Array, warped: bool) -> Array:
    radius = np.linalg.norm(u, axis=1, keepdims=True).clip(1e-9) / _CORE
    return u * np.arcsinh(radius) / radius if warped else u


@kernel
def _evaluate(
    u: Array,
    v: Array,
    out: Array,
    knots: Array,
    weights: Array,
    powers: Array,
    coefficients: Array,
    anchors: Array,
    closeness: Array,
) -> None:
    squares = np.empty(len(weights))
    for row in range(len(u)):
        total, nearest = 0.0, np.inf
        for term in range(len(powers)):
            product = coefficients[term]
            for axis in powers[term]:
                product *= v[row, axis - 1] if axis else 1.0
            total += product
        _squared_distances(v[row], knots, squares)
        for i in range(len(weights)):
            total += weights[i] * squares[i] ** 2 * math.sqrt(squares[i])
        _squared_distances(u[row], anchors, squares)
        for i in range(len(closeness)):
            nearest = min(nearest, squares[i] * closeness[i])
        out[row, 0], out[row, 1] = total, math.sqrt(nearest)


@kernel
def _squared_distances(point: Array, others: Array, out: Array) -> None:
    for i in range(others.shape[1]):
        out[i] = 0.0
    for axis in range(len(point)):
        for i in range(others.shape[1]):
            out[i] += (point[axis] - others[axis, i]) ** 2
