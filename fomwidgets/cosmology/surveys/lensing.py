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

from fomwidgets.core import linalg
from fomwidgets.core.checks import flag, within
from fomwidgets.core.errors import InputError
from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics import structure
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.physics.structure import (
    DZ,
    DataVector,
    LineOfSight,
    Universe,
    Z,
    line_of_sight,
)
from fomwidgets.cosmology.physics.super_sample import super_sample_modes
from fomwidgets.cosmology.physics.tomography import Galaxies, galaxies
from fomwidgets.cosmology.surveys.arguments import FULL_SKY, per_bin, redshift_edges, sky_area

_BAND_WIDTH = 0.08  # in ln ℓ: narrow enough to follow the acoustic wiggles
_MULTIPOLES = (2, 10_000)


@structure.returns_fisher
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
    super_sample: bool = False,
    baryons: float = 0.0,
    cosmology: Cosmology | None = None,
) -> DataVector:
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
    super_sample
        Whether to add the super-sample covariance to the Gaussian one.
    baryons
        The 1σ prior, in dex, on the mass below which feedback has emptied haloes of their gas (M_c of
        Schneider & Teyssier 2015). 0 means known.
    cosmology
        The fiducial point; by default ``Cosmology()``.

    Returns
    -------
    Fisher
        Over omegam, omegab, h, omegak, w0, wa, mnu, ns and sigma8, with no prior on any.
    """
    sources = galaxies("", density, depth, tail, bins, photo_z_error, outliers)
    aligned = alignment, alignment_slope, luminosity_slope
    shear = _shear(sources, shape_noise, ell_max, aligned, luminosity, shear_calibration)
    pairs = np.tri(len(sources.numbers), dtype=bool).T
    return _data(
        [shear], pairs, area, ell_min, photo_z_calibration, super_sample, baryons, cosmology
    )


@structure.returns_fisher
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
    super_sample: bool = False,
    baryons: float = 0.0,
    lens_density: float | None = None,
    lens_depth: float | None = None,
    lens_tail: float | None = None,
    lens_bins: int | Sequence[float] | None = None,
    lens_photo_z_error: float | None = None,
    lens_bias: float | Sequence[float] | None = None,
    lens_ell_max: float | Sequence[float] = 750,
    lens_cross_spectra: bool = True,
    only_sources_behind: bool = False,
    cosmology: Cosmology | None = None,
) -> DataVector:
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
    only_sources_behind
        Whether galaxy-galaxy lensing uses only the bins of sources that start behind a bin of lenses.
    """
    sources = galaxies("", density, depth, tail, bins, photo_z_error, outliers)
    lenses = galaxies(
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
    clustering = _clustering(lenses, lens_bias, lens_ell_max)
    pairs = _pairs(sources, lenses, lens_cross_spectra, only_sources_behind)
    probes = [shear, clustering]
    return _data(
        probes, pairs, area, ell_min, photo_z_calibration, super_sample, baryons, cosmology
    )


class _Probe(NamedTuple):
    """Shapes or positions in some bins. `windows` takes the line of sight, n_i(z) and `nuisance`."""

    galaxies: Galaxies
    windows: Callable[[LineOfSight, Array, Array], Array]
    nuisance: Array
    priors: Array
    noise: Array
    ell_max: Array
    bias: Array  # of counts against the matter; zeros for shapes


def _shear(
    sources: Galaxies, noise: float, ell_max: float, aligned: Any, luminosity: Any, prior: float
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
        bias=0 * each,
    )


def _interpolated(luminosity: Any) -> Array:
    try:
        redshifts, values = zip(*luminosity, strict=True)
    except (TypeError, ValueError):
        raise InputError(f"luminosity must be pairs (z, L / L*), not {luminosity!r}.") from None
    nodes = redshift_edges(
        redshifts, "luminosity", 250, structure.MAX_REDSHIFT, structure.NARROWEST_BIN
    )
    return np.interp(Z, nodes, per_bin(values, "L / L* in luminosity", 0.001, 100, len(values)))


def _clustering(lenses: Galaxies, bias: Any, ell_max: Any) -> _Probe:
    bins = len(lenses.numbers)
    if bias is None:
        bias = np.sqrt(1 + lenses.distributions(np.zeros(bins)) @ (Z * DZ))
    bias = per_bin(bias, "lens_bias", 0.1, 10, bins)
    return _Probe(
        lenses,
        lambda sight, distributions, bias: bias[:, None] * distributions * sight.cold[:, None],
        nuisance=bias,
        priors=np.full(bins, np.inf),
        noise=1 / lenses.numbers,
        ell_max=per_bin(ell_max, "lens_ell_max", *_MULTIPOLES, bins),
        bias=bias,
    )


def _pairs(sources: Galaxies, lenses: Galaxies, cross_spectra: bool, only_behind: bool) -> Array:
    """Which spectra are used, over the bins of sources and then of lenses."""
    shapes, counts = len(sources.numbers), len(lenses.numbers)
    used = np.ones((shapes + counts,) * 2, bool)
    if not flag(cross_spectra, "lens_cross_spectra"):
        used[shapes:, shapes:] = np.eye(counts)
    if flag(only_behind, "only_sources_behind"):
        used[:shapes, shapes:] = sources.edges[:-1, None] >= lenses.edges[1:]
    return np.triu(used)


def _windows(probes: list[_Probe], sight: LineOfSight, shifts: Array) -> Array:
    """w, shape (ℓ, i, z), with C = w wᵀ. `shifts` move each probe's photo-z biases and nuisance."""
    windows = []
    for probe in probes:
        bins, others = len(probe.noise), len(probe.nuisance)
        photo_z_bias, shift, shifts = np.split(shifts, [bins, bins + others])
        distributions = probe.galaxies.distributions(photo_z_bias)
        window = probe.windows(sight, distributions, probe.nuisance + shift)
        windows.append(window * np.sqrt(sight.power[:, None]))
    return np.concatenate(windows, axis=1)


def _spectra(probes: list[_Probe], sight: LineOfSight, shifts: Array) -> Array:
    """C_ij(ℓ), shape (ℓ, i, j)."""
    windows = _windows(probes, sight, shifts)
    return windows @ windows.mT


def _data(
    probes: list[_Probe],
    pairs: Array,
    area: float,
    ell_min: float,
    photo_z: float,
    with_super_sample: bool,
    baryons: float,
    cosmology: Cosmology | None,
) -> DataVector:
    flag(with_super_sample, "super_sample")
    baryons = within(baryons, "baryons (in dex)", 0, 10)
    sky = sky_area(area) / FULL_SKY
    photo_z = within(photo_z, "photo_z_calibration", 0, 1)
    priors = np.concatenate([np.r_[[photo_z] * len(p.noise), p.priors] for p in probes])
    ell_max = np.concatenate([probe.ell_max for probe in probes])
    edges = _bands(within(ell_min, "ell_min", *_MULTIPOLES), ell_max)
    ells, modes = np.sqrt(edges[:-1] * edges[1:]), sky * np.diff(edges * (edges + 1))

    near = structure.neighbourhood(cosmology)
    sight, unmoved = line_of_sight(near.fiducial, ells), np.zeros(len(priors))
    signal = _spectra(probes, sight, unmoved)

    def spectra(universe: Universe) -> Array:
        return _spectra(probes, line_of_sight(universe, ells), unmoved)

    observed = signal + np.diag(np.concatenate([p.noise for p in probes]))
    slopes = np.array(
        near.derivatives(spectra)
        + structure.nuisance_derivatives(lambda shifts: _spectra(probes, sight, shifts), priors)
    )
    windows = _windows(probes, sight, unmoved)
    if baryons:
        feedback = (windows * structure.feedback_slope(near.fiducial, ells)[:, None]) @ windows.mT
        slopes, priors = np.concatenate([slopes, [feedback]]), np.append(priors, baryons)
    if with_super_sample:  # as nuisance parameters of unit variance
        biases = np.concatenate([probe.bias for probe in probes])
        slabs = super_sample_modes(near.fiducial, ells, sky, windows, biases)
        slopes, priors = np.concatenate([slopes, slabs]), np.append(priors, np.ones(len(slabs)))

    def whitened(changes: Array) -> Array:
        bands = []
        for band, c in enumerate(observed):
            i, j = np.nonzero(pairs & (ells[band] < np.minimum.outer(ell_max, ell_max)))
            covariance = c[np.ix_(i, i)] * c[np.ix_(j, j)] + c[np.ix_(i, j)] * c[np.ix_(j, i)]
            root = np.linalg.cholesky(covariance / modes[band])
            bands.append(scipy.linalg.solve_triangular(root, changes[:, band, i, j].T, lower=True))
        return np.vstack(bands).T

    def change(universe: Universe) -> Array:
        return _logarithmic_change(spectra(universe), signal)

    return DataVector(near.cosmology, change, whitened, slopes, priors)


def _logarithmic_change(spectra: Array, fiducial: Array) -> Array:
    """C − C⁰ to first order, but C⁰ ln A where C = A C⁰. All have the shape (ℓ, i, j).

    Sample variance grows with the signal, so it is ratios that a survey measures. A cross spectrum
    may change sign and has no logarithm, so the amplitude is taken from the two auto spectra:

        change_ij = C⁰_ij ln A_ij + (C_ij / A_ij − C⁰_ij)        A_ij² = C_ii C_jj / (C⁰_ii C⁰_jj)
    """
    ratios = spectra.diagonal(axis1=1, axis2=2) / fiducial.diagonal(axis1=1, axis2=2)
    amplitude = linalg.outer(np.sqrt(ratios))
    return fiducial * np.log(amplitude) + spectra / amplitude - fiducial


def _bands(ell_min: float, ell_max: Array) -> Array:
    """The edges of narrow bands of ℓ, none of which straddles a cut."""
    if ell_max.min() <= ell_min:
        raise InputError(
            f"ell_min = {ell_min:g} must be below every highest multipole, and one is {ell_max.min():g}."
        )
    return np.union1d(
        np.exp(np.arange(np.log(ell_min), np.log(ell_max.max()), _BAND_WIDTH)), ell_max
    )
