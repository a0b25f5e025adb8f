"""The likelihood of a chain's named parameters, as the exponential of a polynomial.

The polynomial is fitted to the samples by maximum likelihood, normalized within the run's own prior.
So that prior comes out, and a posterior may be skewed, curved or cut. A quadratic is a Gaussian; a
higher degree is taken only where the samples call for it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from fomwidgets.chains import polynomial
from fomwidgets.chains.draws import Draws
from fomwidgets.chains.own_prior import bounds, check_normalizable
from fomwidgets.chains.polynomial import Domain
from fomwidgets.core import linalg
from fomwidgets.core.deviates import deviates
from fomwidgets.core.linalg import Array

_DEGREES, _MOST_TERMS = (2, 3, 4, 6), 220
_MOST_LOCAL_TERMS = 40
_POINTS = 2**14  # for the normalization
_LEAST_GAIN = 0.001  # in ln L for each sample: a higher degree that gains less changes nothing

Ratio = tuple[float, float] | None  # a known ln(L / Z) at the first anchor, and its error
Terms = tuple[Array, Array]  # a polynomial's terms at some points, and what is added to their sum


class Density(NamedTuple):
    """A polynomial. At each anchor it gives ln(L / Z), with its 1σ error.

    `misfit` is the worst error in a parameter's distribution function, beyond what chance allows.
    """

    degree: int
    coefficients: Array
    ln_ratios: Array
    errors: Array
    misfit: float


class Window(NamedTuple):
    """A Gaussian weight in u, for a fit that need hold only near its `center`."""

    center: Array | float = 0.0
    width: float = math.inf

    def ln_weight(self, u: Array) -> Array:
        offsets = u - self.center
        return -np.einsum("...i,...i", offsets, offsets) / (2 * self.width**2)


class _Fit(NamedTuple):
    coefficients: Array
    cost: float  # −ln of the likelihood of the samples and of any evidence ratio
    weights: Array  # of the points of the normalization
    at_anchors: Array  # ln(L / Z) where each model lies
    variances: Array  # of those
    influence: Array  # their slopes with the means of the terms


def ln_likelihood_at(domain: Domain, degree: int, coefficients: Array, points: Array) -> Array:
    """ln L at points of the named parameters, shape (N, k)."""
    terms, beyond = _terms(domain, degree, points)
    return terms @ coefficients + beyond


def domain_of(chain: Draws, names: Sequence[str], reaching: Array | None = None) -> Domain:
    """Where a chain has samples of these parameters, widened to hold the point that it is `reaching`."""
    values = chain.points(names)
    mean = chain.weights @ values
    whiten = np.linalg.cholesky(np.linalg.inv((values - mean).T * chain.weights @ (values - mean)))
    counted = chain.weights > 0.01 / chain.effective_size_of(*names) / math.sqrt(len(chain))
    radius = np.linalg.norm((values - mean) @ whiten, axis=1)[counted].max()
    if reaching is not None:
        radius = max(radius, np.linalg.norm((reaching - mean) @ whiten) + 0.5)
    box = np.transpose([bounds(chain, name) for name in names])
    return Domain(mean, whiten, box, float(radius))


def fitted_density(
    chain: Draws,
    names: Sequence[str],
    domain: Domain,
    anchors: Array,
    ratio: Ratio = None,
    normalized: bool = False,
    window: Window = Window(),
) -> Density:
    """Fit a chain, with the degree that Schwarz's criterion prefers. The errors allow for a next degree.

    `anchors`, shape (A, k), are where models lie. A `ratio` is a known ln(L / Z) at the first, and its
    error. Unless `normalized`, ln(L / Z) leaves out the densities of flat priors, which may be unknown.
    """
    points, ln_prior = _quadrature(chain, names, domain, normalized, window)
    places, k = domain.coordinates(chain.points(names)), len(names)
    kernel = np.exp(window.ln_weight(places[0]))
    share, size = chain.weights @ kernel, chain.effective_size_of(*names)
    weights, inside = chain.weights * kernel / share, size * share**2 / (chain.weights @ kernel**2)
    most = min(_MOST_TERMS if math.isinf(window.width) else _MOST_LOCAL_TERMS, inside / 5)
    degrees = [2, *(d for d in _DEGREES[1:] if polynomial.count(k, d) < most)]

    fits, scores = list[_Fit](), list[float]()
    least_gain = _LEAST_GAIN * inside if math.isinf(window.width) else 0
    start = np.append(np.zeros(k), -np.eye(k)[np.triu_indices(k)] / 2)  # a unit Gaussian
    for degree in degrees:
        wanted = weights @ _powers(degree, *places)
        terms, beyond = _terms(domain, degree, points)
        grid, anchored = (terms, ln_prior + beyond), _terms(domain, degree, anchors)
        fits.append(fit := _fit(start, wanted, inside, grid, anchored, ratio))
        scores.append(fit.cost + len(wanted) * math.log(inside) / 2 + least_gain * len(scores))
        start, chosen = fit.coefficients, int(np.argmin(scores))
        if chosen < len(fits) - 2:
            break
    higher = range(chosen + 1, len(fits))  # a symmetric shape shows only two degrees up
    neighbour = fits[min(higher, key=scores.__getitem__, default=max(chosen - 1, 0))]
    fit, degree = fits[chosen], degrees[chosen]
    variances = fit.variances
    if math.isfinite(window.width):  # the window's weights and the share in it add to the noise
        terms = _powers(degree, *places)
        pulls = kernel[:, None] / share * (1 + (terms - weights @ terms) @ fit.influence.T) - 1
        variances = chain.weights @ pulls**2 / size
    variances = variances + (neighbour.at_anchors - fit.at_anchors) ** 2
    chance = 1.6 / math.sqrt(size)  # Kolmogorov's 99% point
    misfit = _misfit(chain, names, points, fit.weights) - chance
    ln_ratios = fit.at_anchors + math.log(share)
    return Density(degree, fit.coefficients, ln_ratios, np.sqrt(variances), misfit)


def _terms(domain: Domain, degree: int, points: Array) -> Terms:
    """The polynomial's terms but the constant, and the change in ln L as it falls beyond the domain."""
    u, inside = domain.coordinates(points)
    fall = (np.vecdot(u, u) - np.vecdot(inside, inside)).clip(0) / 2
    return _powers(degree, u, inside), np.zeros(len(u)) if degree == 2 else -fall


def _powers(degree: int, u: Array, inside: Array) -> Array:
    """A Gaussian holds everywhere, but a higher polynomial only inside the domain."""
    return polynomial.terms(u if degree == 2 else inside, degree)[:, 1:]


def _fit(x: Array, wanted: Array, size: float, grid: Terms, anchors: Terms, ratio: Ratio) -> _Fit:
    """Newton's method from the coefficients x, until the terms have the `wanted` means."""
    (terms, ln_measure), (at_anchors, beyond) = grid, anchors

    def evaluated(x: Array) -> tuple[float, Array, Array, float]:
        exponents = terms @ x + ln_measure
        ln_z = float(scipy.special.logsumexp(exponents))
        ln_ratios = at_anchors @ x + beyond - ln_z
        tension = (ln_ratios[0] - ratio[0]) / ratio[1] if ratio else 0.0
        cost = size * (ln_z - wanted @ x) + tension**2 / 2
        return cost, np.exp(exponents - ln_z), ln_ratios, tension

    x = np.pad(x, (0, len(wanted) - len(x)))
    state = evaluated(x)
    for _ in range(200):
        cost, weights, _, tension = state
        means = weights @ terms
        hessian = size * ((terms - means).T * weights) @ (terms - means)
        gradient, slopes = size * (means - wanted), at_anchors - means
        if ratio:
            hessian += linalg.outer(slopes[0] / ratio[1])
            gradient += tension * slopes[0] / ratio[1]
        step = linalg.solve(hessian, gradient)
        if (promised := step @ gradient) < 1e-3:
            break
        while not (state := evaluated(x - step))[0] < cost and step @ gradient > 1e-12 * promised:
            step /= 2
        x = x - step
    influence = linalg.solve(hessian, slopes)
    return _Fit(x, *state[:3], np.vecdot(influence, slopes), size * influence)


def _quadrature(
    chain: Draws, names: Sequence[str], domain: Domain, normalized: bool, window: Window
) -> tuple[Array, Array]:
    """Points among and well beyond the samples, and the ln of the windowed prior that each stands for."""
    k, shrink = len(names), (1 + window.width**-2) ** -0.5
    widths = shrink * np.array([math.sqrt(1 + 0.6 / k), max(domain.radius / math.sqrt(k + 4), 1.5)])
    normal = deviates(0, k, 0, _POINTS if shrink == 1 else _POINTS // 4, 1).normal.T
    u = np.vstack([width * normal for width in widths])
    narrow, wide = (linalg.ln_normal(u / width) - k * math.log(width) for width in widths)
    u += (1 - shrink**2) * window.center
    points = domain.mean + u @ np.linalg.inv(domain.whiten)
    ln_jacobian = np.linalg.slogdet(domain.whiten)[1]
    ln_prior = window.ln_weight(u) - np.logaddexp(narrow, wide) - np.log(len(normal)) - ln_jacobian
    check_normalizable(chain, names if normalized else ())
    for name, column in zip(names, points.T, strict=True):
        if normalized or name in chain.prior.shapes:
            ln_prior += chain.prior.ln_density(name, column)
    inside = (points == points.clip(*domain.bounds)).all(axis=1)
    return points[inside], ln_prior[inside]


def _misfit(chain: Draws, names: Sequence[str], points: Array, fitted: Array) -> float:
    worst = 0.0
    for name, column in zip(names, points.T, strict=True):
        ends = chain[name].min(), chain[name].max()
        sampled = np.histogram(chain[name], 100, ends, weights=chain.weights)[0]
        modelled = np.histogram(column.clip(*ends), 100, ends, weights=fitted)[0]
        worst = max(worst, np.abs(np.cumsum(sampled - modelled)).max())
    return worst
