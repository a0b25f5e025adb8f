"""A sum of Gaussians that follows a posterior's samples, and the ln posterior that is known at each."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from fomwidgets.chains import polynomial
from fomwidgets.core import linalg
from fomwidgets.core.deviates import Deviates
from fomwidgets.core.linalg import Array

_MOST_COMPONENTS, _ROUNDS = 16, 12
_WIDEST = 0.3  # a correction may lower a component's precision to this share, and no further
_FARTHEST = 2.5  # or move it this many σ


class Gaussians(NamedTuple):
    """K components in n dimensions: each is z = mean + root @ (a standard normal), with its share."""

    shares: Array
    means: Array
    roots: Array

    def ln_parts(self, z: Array, coverage: float = 1.0) -> Array:
        """The ln of each component's part of `ln_density` at each point, shape (K, N)."""
        squares = np.empty((len(self.shares), len(z)))
        for row, mean, inverse in zip(squares, self.means, np.linalg.inv(self.roots), strict=True):
            standard = (z - mean) @ inverse.T
            np.einsum("ij,ij->i", standard, standard, out=row)
        ln_volumes = np.linalg.slogdet(self.roots * math.sqrt(2 * math.pi))[1]
        ln_heights = np.log(self.shares / coverage) - ln_volumes
        return np.where(squares < self._edge(coverage), ln_heights[:, None] - squares / 2, -np.inf)

    def ln_density(self, z: Array, coverage: float = 1.0) -> Array:
        """The normalized density, with each component cut at the ellipsoid that holds this `coverage`."""
        return np.logaddexp.reduce(self.ln_parts(z, coverage))

    def draws(self, deviates: Deviates, coverage: float) -> tuple[Array, Array]:
        """Points of that density from deviates of shape (1 + n, N), and which deviates gave them."""
        kept = np.flatnonzero((deviates.normal[1:] ** 2).sum(axis=0) < self._edge(coverage))
        which = np.searchsorted(np.cumsum(self.shares[:-1]), deviates.uniform[0, kept])
        points = deviates.normal[1:, kept].T
        for k, (mean, root) in enumerate(zip(self.means, self.roots, strict=True)):
            points[which == k] = mean + points[which == k] @ root.T
        return points, kept

    def _edge(self, coverage: float) -> float:
        return float(scipy.special.chdtri(self.means.shape[1], 1 - coverage))


def fits(z: Array, weights: Array, ln_posterior: Array, size: float) -> Iterator[list[Gaussians]]:
    """Fits with 1, 2, 4, ... components, to whitened rows that are worth `size` independent ones.

    Each comes as fitted to the rows' density, and then as corrected by a quadratic that is fitted to
    their ln posterior. That one needs few rows, however correlated.
    """
    n, members = z.shape[1], weights[None]
    has_room = len(z) > 3 * polynomial.count(n, 2)
    terms = polynomial.terms(z, 2) if has_room else np.ones((len(z), 1))
    scaled = terms * np.sqrt(weights)[:, None]
    normal_matrix = scaled.T @ scaled + 1e-9 * np.eye(terms.shape[1])
    while True:
        fit = _from_members(z, members, size)
        for _ in range(_ROUNDS if len(members) > 1 else 0):
            members = scipy.special.softmax(fit.ln_parts(z), axis=0) * weights
            fit = _from_members(z, members, size)
        misses = weights * (ln_posterior - fit.ln_density(z))
        quadratic = np.linalg.solve(normal_matrix, misses @ terms)
        yield [fit, *(_corrected(fit, quadratic) if has_room else [])]
        if len(members) >= min(_MOST_COMPONENTS, size / (4 * n + 20)):
            return
        members = np.vstack([_halves(z, own) for own in members])


def _from_members(z: Array, members: Array, size: float) -> Gaussians:
    """The moments of each component's rows. One with few rows borrows its shape from the others."""
    shares, n = members.sum(axis=1) + 1e-300, z.shape[1]
    means = members @ z / shares[:, None]
    scatter = np.array([(z - mean).T * members[k] @ (z - mean) for k, mean in enumerate(means)])
    borrowed = (n * n / 4 + 1) / size
    covariances = (scatter + borrowed * scatter.sum(axis=0)) / (shares + borrowed)[:, None, None]
    return Gaussians(shares / shares.sum(), means, np.linalg.cholesky(covariances))


def _halves(z: Array, members: Array) -> Array:
    """Cut a component across the axis along which it is least Gaussian."""
    weights = members / (members.sum() + 1e-300)
    centered = z - weights @ z
    along = np.hstack([centered, centered @ np.linalg.eigh(centered.T * weights @ centered)[1]])
    along /= np.sqrt(weights @ along**2) + 1e-300
    squares = along**2
    skewness, kurtosis = weights @ (squares * along), weights @ squares**2 - 3
    # Two peaks give a negative kurtosis. A positive one is noisy, and a cut does little for it.
    side = along[:, np.argmax(skewness**2 / 2 + kurtosis.clip(max=0) ** 2)] > 0
    return np.array([members * side, members * ~side])


def _corrected(fit: Gaussians, quadratic: Array) -> list[Gaussians]:
    """The fit times the exponential of a quadratic, unless that takes it far from the samples."""
    n = fit.means.shape[1]
    upper = np.zeros((n, n))
    upper[np.triu_indices(n)] = quadratic[1 + n :]
    slope, curvature = quadratic[1 : 1 + n], upper + upper.T
    precisions, axes = np.linalg.eigh(np.eye(n) - fit.roots.mT @ curvature @ fit.roots)
    precisions = precisions.clip(_WIDEST)
    roots = fit.roots @ axes / np.sqrt(precisions)[:, None]
    pulls = linalg.times(roots.mT, slope + fit.means @ curvature)
    if (pulls**2).sum(axis=1).max() > _FARTHEST**2:
        return []
    at_means = fit.means @ slope + np.vecdot(fit.means @ curvature, fit.means) / 2
    ln_shares = np.log(fit.shares) + at_means + (pulls**2 - np.log(precisions)).sum(axis=1) / 2
    shares = scipy.special.softmax(ln_shares).clip(1e-300)
    return [Gaussians(shares, fit.means + linalg.times(roots, pulls), roots)]
