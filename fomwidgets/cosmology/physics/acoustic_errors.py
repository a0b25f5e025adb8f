"""How well a galaxy survey locates the acoustic scale: Seo & Eisenstein 2007 (astro-ph/0701079).

For (ln D_M/r_d, ln D_H/r_d), with u = (1 − μ², μ²), a volume V holds the information

    F_ij = V A0² ∫₀¹ dμ u_i u_j ∫ k² dk exp[−2 (k Σ_s)^1.4 − k² (u₁ Σ⊥² + u₂ Σ∥²)] / (P/P₀.₂ + 1/(n P₀.₂ R))²
    R = (1 + β μ²)² exp(−k² μ² Σ_z²)

Lengths are in Mpc/h. The shape of P and of its wiggles is a fixed template. The cosmology sets the
volume, the amplitude and the growth.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fomwidgets.core.jit import kernel
from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics import background
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.surveys.arguments import MAX_REDSHIFT

# Of the authors' two templates, the one nearer today's cosmology (Ω_m = 0.27).
_WIGGLE_AMPLITUDE = 0.4529  # A0
_SILK_LENGTH = 7.76  # Σ_s
_POWER = 2875.0  # P₀.₂ = P(k = 0.2), for σ8 = 1
_DISPLACEMENT = 12.4 * 0.758 / 0.9  # Σ⊥ before reconstruction, for σ8 = 1

_TABLE_REDSHIFTS = np.linspace(0, MAX_REDSHIFT, 1001)


def gauss(nodes: int, start: float, end: float) -> Array:
    """Gauss-Legendre nodes and weights, shape (nodes, 2)."""
    x, weight = np.polynomial.legendre.leggauss(nodes)
    return np.column_stack([start + (end - start) * (1 + x) / 2, (end - start) * weight / 2])


# Below k = 0.02 there is no wiggle yet. The formula would still count those modes, and credit them
# to a photometric survey as a radial distance.
_LN_K_RULE = gauss(16, math.log(0.02), math.log(0.5))
_MU_RULE = gauss(14, 0, 1)


class Precision(NamedTuple):
    """1/σ of ln D_M/r_d and of ln D_H/r_d, and their correlation, shape (bins,).

    An empty bin has precision 0, where its errors would be infinite.
    """

    transverse: Array
    radial: Array
    correlation: Array

    def with_floor(self, floor: Array) -> "Precision":
        """Add an independent fractional error to each distance."""
        across, along = (1 / np.hypot(1, floor * p) for p in (self.transverse, self.radial))
        return Precision(
            self.transverse * across, self.radial * along, self.correlation * across * along
        )


def precision(
    area: float,
    edges: Array,
    density: Array,
    bias: Array,
    photo_z_error: Array,
    reconstruction: float,
    cosmology: Cosmology,
) -> Precision:
    """The statistical precision in each bin. The arguments are those of `bao_survey`."""
    z, width = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    volume_rate, hubble, sigma8, growth_rate = _history(z, cosmology)
    at_edges = _history(edges, cosmology)[0]
    volume = width * (at_edges[:-1] + 4 * volume_rate + at_edges[1:]) / 6  # per deg², by Simpson

    number, blur = density * width / volume, photo_z_error * (1 + z) * hubble
    f_across, f_cross, f_along = _integrals(
        number, sigma8, bias, growth_rate, blur, reconstruction, _LN_K_RULE, _MU_RULE
    )
    correlation = -f_cross / np.sqrt(f_across * f_along)
    scale = _WIGGLE_AMPLITUDE * number * np.sqrt(area * volume * (1 - correlation**2))
    return Precision(scale * np.sqrt(f_across), scale * np.sqrt(f_along), correlation)


@kernel
def _integrals(
    number: Array,
    sigma8: Array,
    bias: Array,
    growth_rate: Array,
    blur: Array,
    reconstruction: float,
    ln_k_rule: Array,
    mu_rule: Array,
) -> Array:
    """F₁₁, F₁₂ and F₂₂ over V A0² n², shape (3, bins). Without n², an empty bin has a correlation."""
    out = np.zeros((3, len(number)))
    for i, n in enumerate(number):
        amplitude, b, f = _POWER * sigma8[i] ** 2, bias[i], growth_rate[i]
        sampling = n * amplitude * _shape(0.14) * _along_sight(0.14, 0.6, b, f, blur[i])
        across = _DISPLACEMENT * sigma8[i] * (1 - reconstruction * efficiency(sampling))
        for ln_k, k_weight in ln_k_rule:
            k = math.exp(ln_k)
            shape, modes = _shape(k), k_weight * k**3 * math.exp(-2 * (k * _SILK_LENGTH) ** 1.4)
            reach = 1 / max(1, k * blur[i] / 3.5)  # the μ beyond which redshift errors erase all
            for node, mu_weight in mu_rule:
                mu = reach * node
                u, v = 1 - mu**2, mu**2
                power = amplitude * _along_sight(k, mu, b, f, blur[i])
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


def _history(z: Array, cosmology: Cosmology) -> list[Array]:
    """dV/dz per deg², D_H, σ8 and the growth rate f at these redshifts."""
    transverse, *rest = (np.interp(z, _TABLE_REDSHIFTS, row) for row in _table(cosmology))
    return [np.radians(transverse) ** 2 * rest[0], *rest]


@lru_cache(maxsize=16)
def _table(cosmology: Cosmology) -> tuple[Array, Array, Array, Array]:
    """D_M, D_H, σ8 and f = Ω_m(z)^0.55."""
    z = _TABLE_REDSHIFTS
    found = background.distances(cosmology.point, background.grid(tuple(z.tolist())))
    rate = (cosmology.omegam * (1 + z) ** 3 * (found.hubble / found.hubble[0]) ** 2) ** 0.55
    steps = np.diff(np.log1p(z)) * (rate[1:] + rate[:-1]) / 2
    sigma8 = cosmology.sigma8 * np.exp(-np.append(0, steps.cumsum()))
    return found.transverse * cosmology.h, found.hubble * cosmology.h, sigma8, rate
