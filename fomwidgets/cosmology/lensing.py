"""Fisher matrices of cosmic shear, and of 3×2pt: shear, galaxy clustering and their cross spectra.

Each redshift bin of shapes or positions is a field with a window W(z). In Limber's approximation,

    C_ij(ℓ) = ∫ dz (H/c) W_i W_j P((ℓ + ½) / D_M, z) / D_M²
    Cov(C_ij, C_kl) = (Ĉ_ik Ĉ_jl + Ĉ_il Ĉ_jk) / ((2ℓ + 1) f_sky)        Ĉ = C + noise

This follows Blanchard et al. 2020, A&A 642, A191.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from fomwidgets.checks import count, within
from fomwidgets.cosmology import structure
from fomwidgets.cosmology.arguments import FULL_SKY, per_bin, redshift_edges, sky_area
from fomwidgets.cosmology.fiducial import Cosmology
from fomwidgets.cosmology.structure import DZ, LineOfSight, Z, line_of_sight
from fomwidgets.errors import InputError
from fomwidgets.fisher import Fisher
from fomwidgets.linalg import Array

_BAND_WIDTH = 0.08  # in ln ℓ: narrow enough to follow the acoustic wiggles
_OUTLIER_OFFSET = 0.1
_MAX_BINS = 20
_MULTIPOLES = (2, 10_000)
_ARCMIN2_PER_STERADIAN = (60 * np.degrees(1)) ** 2


def lensing_survey(
    *,
    area: float,
    density: float,
    depth: float,
    tail: float = 1.5,
    bins: int | Sequence[float] = 5,
    photo_z_error: float = 0.05,
    outliers: float = 0.0,
    shape_noise: float = 0.26,
    ell_min: float = 20,
    ell_max: float = 1500,
    alignment: float = 1.0,
    alignment_slope: float = 0.0,
    luminosity: Sequence[Sequence[float]] | None = None,
    luminosity_slope: float = 0.0,
    photo_z_calibration: float = 0.0,
    shear_calibration: float = 0.0,
    cosmology: Cosmology | None = None,
) -> Fisher:
    """The Fisher matrix of a tomographic cosmic shear survey.

        W_i = (1 + m_i) [3/2 Ω_m (H0/c)² (c/H) (1 + z) D_M ∫ dz' n_i(z') D_M(z, z') / D_M(z')
                         − 0.0134 A (1 + z)^η L(z)^β Ω_m n_i(z) / growth(z)]

    Parameters
    ----------
    area
        In deg².
    density
        The effective number of galaxies per arcmin², at all redshifts.
    depth, tail
        The median redshift, and γ, of n(z) ∝ z² exp(−(z/z0)^γ), which is cut at z = 5.
    bins
        A number of about equally populated bins, or their edges in photometric redshift.
    photo_z_error, outliers
        σ_z / (1 + z), and the share of galaxies whose photometric redshift is too low by 0.1.
    shape_noise
        The r.m.s. ellipticity per component.
    ell_min, ell_max
        The multipoles used.
    alignment, alignment_slope
        The fiducial A and η of intrinsic alignments. Both are marginalized, with no prior.
    luminosity, luminosity_slope
        Pairs (z, L) to interpolate, where L is the galaxies' mean luminosity over L*; and the
        fiducial β, which is then marginalized too. Without them, L = 1.
    photo_z_calibration, shear_calibration
        The 1σ priors on each bin's photo-z bias Δz / (1 + z), and on its m_i. 0 means known.
    cosmology
        The fiducial point; by default ``Cosmology()``.

    Returns
    -------
    Fisher
        Over omegam, omegab, h, omegak, w0, wa, mnu, ns and sigma8, with no prior on any.
    """
    sources = _galaxies("", density, depth, tail, bins, photo_z_error, outliers)
    aligned = alignment, alignment_slope, luminosity_slope
    shear = _shear(sources, shape_noise, ell_max, aligned, luminosity, shear_calibration)
    return _fisher([shear], area, ell_min, photo_z_calibration, cosmology)


def three_by_two_survey(
    *,
    area: float,
    density: float,
    depth: float,
    tail: float = 1.5,
    bins: int | Sequence[float] = 5,
    photo_z_error: float = 0.05,
    outliers: float = 0.0,
    shape_noise: float = 0.26,
    ell_min: float = 20,
    ell_max: float = 1500,
    alignment: float = 1.0,
    alignment_slope: float = 0.0,
    luminosity: Sequence[Sequence[float]] | None = None,
    luminosity_slope: float = 0.0,
    photo_z_calibration: float = 0.0,
    shear_calibration: float = 0.0,
    lens_density: float | None = None,
    lens_depth: float | None = None,
    lens_tail: float | None = None,
    lens_bins: int | Sequence[float] | None = None,
    lens_photo_z_error: float | None = None,
    lens_bias: float | Sequence[float] | None = None,
    lens_ell_max: float | Sequence[float] = 750,
    lens_cross_spectra: bool = True,
    cosmology: Cosmology | None = None,
) -> Fisher:
    """The Fisher matrix of cosmic shear, galaxy clustering and galaxy-galaxy lensing together.

    Lens galaxies trace the cold matter, not the neutrinos: W_i = b_i n_i(z) √(P_cold / P), with
    linear spectra. The arguments not listed here, and the result, are those of `lensing_survey`;
    `outliers` and `photo_z_calibration` apply to the lenses too.

    Parameters
    ----------
    lens_density, lens_depth, lens_tail, lens_bins, lens_photo_z_error
        The lens sample. Each is that of the sources unless given.
    lens_bias
        The fiducial linear bias, for all bins or for each; by default √(1 + z) at a bin's mean
        redshift. Each bin's is marginalized, with no prior.
    lens_ell_max
        The highest multipole of any spectrum that involves lenses, for all bins or for each.
    lens_cross_spectra
        Whether to use the clustering between different lens bins, or only that within each.
    """
    sources = _galaxies("", density, depth, tail, bins, photo_z_error, outliers)
    lenses = _galaxies(
        "lens_",
        density if lens_density is None else lens_density,
        depth if lens_depth is None else lens_depth,
        tail if lens_tail is None else lens_tail,
        bins if lens_bins is None else lens_bins,
        photo_z_error if lens_photo_z_error is None else lens_photo_z_error,
        outliers,
    )
    aligned = alignment, alignment_slope, luminosity_slope
    shear = _shear(sources, shape_noise, ell_max, aligned, luminosity, shear_calibration)
    clustering = _clustering(lenses, lens_bias, lens_ell_max, lens_cross_spectra)
    return _fisher([shear, clustering], area, ell_min, photo_z_calibration, cosmology)


class _Galaxies(NamedTuple):
    """A sample in bins: the number per steradian, and n_i(z) given each bin's photo-z bias."""

    numbers: Array
    distributions: Callable[[Array], Array]


class _Probe(NamedTuple):
    """Shapes or positions in some bins. `windows` takes the line of sight, n_i(z) and `nuisance`."""

    galaxies: _Galaxies
    windows: Callable[[LineOfSight, Array, Array], Array]
    nuisance: Array
    priors: Array
    noise: Array
    ell_max: Array
    cross_spectra: bool


def _galaxies(
    prefix: str, density: float, depth: float, tail: float, bins: Any, error: float, outliers: float
) -> _Galaxies:
    density = within(density, f"{prefix}density (per arcmin²)", 0.001, 1000)
    depth, tail = within(depth, f"{prefix}depth", 0.1, 2), within(tail, f"{prefix}tail", 0.5, 5)
    width = within(error, f"{prefix}photo_z_error", 0.005, 0.5) * (1 + Z)
    outliers = within(outliers, "outliers", 0, 1)

    total = Z**2 * np.exp(-scipy.special.gammaincinv(3 / tail, 0.5) * (Z / depth) ** tail)
    total *= density * _ARCMIN2_PER_STERADIAN / (total @ DZ)
    if np.iterable(bins):
        edges = _redshifts(bins, f"{prefix}bins", _MAX_BINS)
    else:
        shares = np.linspace(0, 1, count(bins, f"{prefix}bins", _MAX_BINS) + 1)
        inner = np.interp(shares[1:-1], np.cumsum(total * DZ) / (total @ DZ), Z + DZ / 2)
        edges = np.r_[-np.inf, inner, np.inf]

    def binned(photo_z_bias: Array) -> Array:
        def chance(offset: float) -> Array:
            z = Z + np.outer(photo_z_bias, 1 + Z) - offset
            above, below = scipy.special.ndtr(
                (np.array([edges[1:], edges[:-1]])[..., None] - z) / width
            )
            return above - below

        return total * ((1 - outliers) * chance(0) + outliers * chance(_OUTLIER_OFFSET))

    def distributions(photo_z_bias: Array) -> Array:
        counts = binned(photo_z_bias)
        return counts / (counts @ DZ)[:, None]

    numbers = binned(np.zeros(len(edges) - 1)) @ DZ
    for i in np.flatnonzero(numbers < 1e-6 * (total @ DZ))[:1]:
        raise InputError(
            f"In {prefix}bins, the bin from {edges[i]:g} to {edges[i + 1]:g} is empty at a depth "
            f"of {depth:g}. Leave it out, or join it to the next."
        )
    return _Galaxies(numbers, distributions)


def _shear(
    sources: _Galaxies, noise: float, ell_max: float, aligned: Any, luminosity: Any, prior: float
) -> _Probe:
    names = "alignment", "alignment_slope", "luminosity_slope"
    aligned = [within(value, name, -6, 6) for name, value in zip(names, aligned, strict=True)]
    if luminosity is None and aligned[2]:
        raise InputError(
            "luminosity_slope has no effect without luminosity. Give both, or neither."
        )
    brightness = 1.0 if luminosity is None else _interpolated(luminosity)

    def windows(sight: LineOfSight, distributions: Array, nuisance: Array) -> Array:
        (amplitude, eta, beta), calibration = nuisance[:3], nuisance[3:, None]
        alignment = amplitude * (1 + Z) ** eta * brightness**beta * sight.alignment
        return (1 + calibration) * (distributions @ sight.lensing + distributions * alignment)

    each = np.ones(len(sources.numbers))
    return _Probe(
        sources,
        windows,
        nuisance=np.r_[aligned, 0 * each],
        priors=np.r_[[np.inf] * 3, within(prior, "shear_calibration", 0, 1) * each],
        noise=within(noise, "shape_noise", 0.01, 1) ** 2 / sources.numbers,
        ell_max=within(ell_max, "ell_max", *_MULTIPOLES) * each,
        cross_spectra=True,
    )


def _redshifts(values: Any, what: str, most: int) -> Array:
    return redshift_edges(values, what, most, structure.MAX_REDSHIFT, structure.NARROWEST_BIN)


def _interpolated(luminosity: Any) -> Array:
    try:
        redshifts, values = zip(*luminosity, strict=True)
    except (TypeError, ValueError):
        raise InputError(f"luminosity must be pairs (z, L / L*), not {luminosity!r}.") from None
    nodes = _redshifts(redshifts, "luminosity", most=250)
    return np.interp(Z, nodes, per_bin(values, "L / L* in luminosity", 0.001, 100, len(values)))


def _clustering(lenses: _Galaxies, bias: Any, ell_max: Any, cross_spectra: bool) -> _Probe:
    bins = len(lenses.numbers)
    if bias is None:
        bias = np.sqrt(1 + lenses.distributions(np.zeros(bins)) @ (Z * DZ))
    if cross_spectra not in (True, False):
        raise InputError(f"lens_cross_spectra must be True or False, not {cross_spectra!r}.")
    return _Probe(
        lenses,
        lambda sight, distributions, bias: bias[:, None] * distributions * sight.cold[:, None],
        nuisance=per_bin(bias, "lens_bias", 0.1, 10, bins),
        priors=np.full(bins, np.inf),
        noise=1 / lenses.numbers,
        ell_max=per_bin(ell_max, "lens_ell_max", *_MULTIPOLES, bins),
        cross_spectra=cross_spectra,
    )


def _spectra(probes: list[_Probe], sight: LineOfSight, shifts: Array) -> Array:
    """C_ij(ℓ), shape (ℓ, i, j), with each probe's photo-z biases and nuisance moved by `shifts`."""
    windows = []
    for probe in probes:
        bins, others = len(probe.noise), len(probe.nuisance)
        photo_z_bias, shift, shifts = np.split(shifts, [bins, bins + others])
        distributions = probe.galaxies.distributions(photo_z_bias)
        window = probe.windows(sight, distributions, probe.nuisance + shift)
        windows.append(window * np.sqrt(sight.power[:, None]))
    weighted = np.concatenate(windows, axis=1)
    return weighted @ weighted.mT


def _fisher(
    probes: list[_Probe], area: float, ell_min: float, photo_z: float, cosmology: Cosmology | None
) -> Fisher:
    sky = sky_area(area) / FULL_SKY
    photo_z = within(photo_z, "photo_z_calibration", 0, 1)
    priors = np.concatenate([np.r_[[photo_z] * len(p.noise), p.priors] for p in probes])
    ell_max = np.concatenate([probe.ell_max for probe in probes])
    edges = _bands(within(ell_min, "ell_min", *_MULTIPOLES), ell_max)
    ells, modes = np.sqrt(edges[:-1] * edges[1:]), sky * np.diff(edges * (edges + 1))

    near = structure.neighbourhood(cosmology)
    sight, unmoved = line_of_sight(near.fiducial, ells), np.zeros(len(priors))
    observed = _spectra(probes, sight, unmoved) + np.diag(np.concatenate([p.noise for p in probes]))
    slopes = np.array(
        near.derivatives(lambda universe: _spectra(probes, line_of_sight(universe, ells), unmoved))
        + structure.nuisance_derivatives(lambda shifts: _spectra(probes, sight, shifts), priors)
    )

    crossed = np.concatenate([[probe.cross_spectra] * len(probe.noise) for probe in probes])
    measured = np.triu(np.logical_or.outer(crossed, crossed) | np.eye(len(crossed), dtype=bool))
    matrix = np.zeros((len(slopes), len(slopes)))
    for band, c in enumerate(observed):
        i, j = np.nonzero(measured & (ells[band] < np.minimum.outer(ell_max, ell_max)))
        covariance = c[np.ix_(i, i)] * c[np.ix_(j, j)] + c[np.ix_(i, j)] * c[np.ix_(j, i)]
        whitened = scipy.linalg.solve_triangular(
            np.linalg.cholesky(covariance), slopes[:, band, i, j].T, lower=True
        )
        matrix += modes[band] * whitened.T @ whitened
    return near.marginalized(matrix, priors)


def _bands(ell_min: float, ell_max: Array) -> Array:
    """The edges of narrow bands of ℓ, none of which straddles a cut."""
    if ell_max.min() <= ell_min:
        raise InputError(
            f"ell_min = {ell_min:g} must be below every highest multipole, and one is {ell_max.min():g}."
        )
    return np.union1d(
        np.exp(np.arange(np.log(ell_min), np.log(ell_max.max()), _BAND_WIDTH)), ell_max
    )
