"""How well a galaxy survey locates the acoustic scale: Seo & Eisenstein 2007 (astro-ph/0701079).

For (ln D_M/r_d, ln D_H/r_d), with u = (1 − μ², μ²), a volume V holds the information

    F_ij = V A0² ∫₀¹ dμ u_i u_j ∫ k² dk exp[−2 (k Σ_s)^1.4 − k² (u₁ Σ⊥² + u₂ Σ∥²)] / (P/P₀.₂ + 1/(n P₀.₂ R))²
    R = (1 + β μ²)² exp(−k² μ² Σ_z²)

Lengths are in Mpc/h. The shape of P and of its wiggles is a fixed template. The cosmology sets the
volume, the amplitude and the growth.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fomwidgets.core.jit import kernel
from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics import background
from fomwidgets.cosmology.physics.fiducial import Cosmology

# Of the authors' two templates, the one nearer today's cosmology (Ω_m = 0.27).
_WIGGLE_AMPLITUDE = 0.4529  # A0
_SILK_LENGTH = 7.76  # Σ_s
_POWER = 2875.0  # P₀.₂ = P(k = 0.2), for σ8 = 1
_DISPLACEMENT = 12.4 * 0.758 / 0.9  # Σ⊥ before reconstruction, for σ8 = 1

MAX_REDSHIFT = 10
_REDSHIFTS = np.linspace(0, MAX_REDSHIFT, 1001)


def gauss(nodes: int, start: float, end: float) -> Array:
    """Gauss-Legendre nodes and weights, shape (nodes, 2)."""
    x, weight = np.polynomial.legendre.leggauss(nodes)
    return np.column_stack([start + (end - start) * (1 + x) / 2, (end - start) * weight / 2])


def volumes(edges: Array, transverse: Array, hubble: Array) -> Array:
    """Each bin's volume per deg², by Simpson's rule, from D_M and D_H at the middles and then the edges."""
    middles, ends = np.split(np.radians(transverse) ** 2 * hubble, [len(edges) - 1])
    return np.diff(edges) * (ends[:-1] + 4 * middles + ends[1:]) / 6


# Below k = 0.02 there is no wiggle yet. The formula would still count those modes, and credit them
# to a photometric survey as a radial distance.
_LN_K_RULE = gauss(16, math.log(0.02), math.log(0.5))
_MU_RULE = gauss(14, 0, 1)


def precision(
    area: float, edges: Array, tracer: Sequence[Array], reconstruction: float, cosmology: Cosmology
) -> tuple[Array, Array, Array]:
    """1/σ of ln D_M/r_d and of ln D_H/r_d, and their correlation, in each bin of a `bao_survey`.

    `tracer` is its density, bias and photo_z_error. An empty bin has infinite errors, and so gives 0.
    """
    z, (density, bias, photo_z_error) = (edges[1:] + edges[:-1]) / 2, tracer
    history = np.array([np.interp(np.append(z, edges), _REDSHIFTS, x) for x in _history(cosmology)])
    volume, (hubble, sigma8, growth_rate) = volumes(edges, *history[:2]), history[1:, : len(z)]
    number, blur = density * np.diff(edges) / volume, photo_z_error * (1 + z) * hubble
    bins = np.array([number, sigma8, bias, growth_rate, blur])
    f_across, f_cross, f_along = _integrals(bins, reconstruction, _LN_K_RULE, _MU_RULE)
    correlation = -f_cross / np.sqrt(f_across * f_along)
    scale = _WIGGLE_AMPLITUDE * number * np.sqrt(area * volume * (1 - correlation**2))
    return scale * np.sqrt(f_across), scale * np.sqrt(f_along), correlation


@kernel
def _integrals(bins: Array, reconstruction: float, ln_k_rule: Array, mu_rule: Array) -> Array:
    """F₁₁, F₁₂ and F₂₂ over V A0² n², shape (3, bins). Without n², an empty bin has a correlation."""
    out = np.zeros((3, bins.shape[1]))
    for i in range(bins.shape[1]):
        n, sigma8, b, f, blur = bins[:, i]
        amplitude = _POWER * sigma8**2
        sampling = n * amplitude * _shape(0.14) * _along_sight(0.14, 0.6, b, f, blur)
        across = _DISPLACEMENT * sigma8 * (1 - reconstruction * efficiency(sampling))
        for ln_k, k_weight in ln_k_rule:
            k = math.exp(ln_k)
            shape, modes = _shape(k), k_weight * k**3 * math.exp(-2 * (k * _SILK_LENGTH) ** 1.4)
            reach = 1 / max(1, k * blur / 3.5)  # the μ beyond which redshift errors erase all
            for node, mu_weight in mu_rule:
                mu = reach * node
                u, v = 1 - mu**2, mu**2
                power = amplitude * _along_sight(k, mu, b, f, blur)
                signal = math.exp(-((k * across) ** 2) * (u + v * (1 + f) ** 2)) * power**2
                term = modes * reach * mu_weight * signal / (1 + n * power * shape) ** 2
                out[0, i] += term * u * u
                out[1, i] += term * u * v
                out[2, i] += term * v * v
    return out


@kernel
def _along_sight(k: float, mu: float, bias: float, growth_rate: float, blur: float) -> float:
    """b² R: the galaxies' power in redshift space, over the matter's."""
    return (bias + growth_rate * mu**2) ** 2 * math.exp(-((k * mu * blur) ** 2))


@kernel
def _shape(k: float) -> float:
    """P/P₀.₂ without wiggles: the form of Bardeen et al., with a Γ of 0.15 to follow the template."""
    q = k / 0.15
    cutoff = 1 + 3.89 * q + (16.1 * q) ** 2 + (5.46 * q) ** 3 + (6.71 * q) ** 4
    return math.log1p(2.34 * q) ** 2 / (q * math.sqrt(cutoff)) / 0.017646  # 1 at k = 0.2


@kernel
def efficiency(sampling: float) -> float:
    """How much of the best reconstruction is possible at this nP(k = 0.14, μ = 0.6).

    A smooth curve through the table of Font-Ribera et al. 2014 (arXiv:1308.4164).
    """
    return 1 - 1 / (1 + (sampling / 0.1734 / 0.75) ** 1.7)


@lru_cache(maxsize=16)
def _history(cosmology: Cosmology) -> tuple[Array, Array, Array, Array]:
    """D_M, D_H, σ8 and f = Ω_m(z)^0.55 at `_REDSHIFTS`."""
    z = _REDSHIFTS
    found = background.distances(cosmology.point, background.grid(tuple(z.tolist())))
    rate = (cosmology.omegam * (1 + z) ** 3 * (found.hubble / found.hubble[0]) ** 2) ** 0.55
    steps = np.diff(np.log1p(z)) * (rate[1:] + rate[:-1]) / 2
    sigma8 = cosmology.sigma8 * np.exp(-np.append(0, steps.cumsum()))
    return found.transverse * cosmology.h, found.hubble * cosmology.h, sigma8, rate
