"""The Fisher matrix of galaxy cluster counts, in bins of redshift and of observed mass.

    N = Ω ∫ dz D_M² (c/H) ∫ d ln M (dn/d ln M) P(bin | M, z)
    Cov(N_a, N_b) = δ_ab N_a + b_a N_a b_b N_b σ²        within one redshift bin

The mass function is that of Tinker et al. 2008, and the bias b that of Tinker et al. 2010, as pyccl
has them. σ² is the variance of the mean density in the volume of the redshift bin.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from fomwidgets.core.checks import count, within
from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics import structure
from fomwidgets.cosmology.physics.background import HUBBLE_DISTANCE
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.physics.structure import NARROWEST_BIN, DataVector, Universe
from fomwidgets.cosmology.surveys.arguments import per_bin, redshift_edges, sky_area

_LN_MASS, _D_LN_MASS = np.linspace(np.log(1e11), np.log(1e16), 400, retstep=True)  # h⁻¹ M☉
_MASS_BIN_WIDTH = 0.2 * np.log(10)
_PIVOT_REDSHIFT = 0.5
_MAX_REDSHIFT = 3
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)


@structure.returns_fisher
def cluster_survey(
    *,
    area: float,
    mass_threshold: float | Sequence[float],
    redshift_bins: Sequence[float] = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0),
    mass_bins: int = 5,
    scatter: float = 0.3,
    mass_calibration: float = 0.05,
    evolution_calibration: float = 0.1,
    slope_calibration: float = 0.05,
    scatter_calibration: float = 0.05,
    cosmology: Cosmology | None = None,
) -> DataVector:
    """The Fisher matrix of cluster counts with an uncertain mass calibration.

    Masses are M_200m, in h⁻¹ M☉. The observed mass is log-normal about the true one:

        ln M_obs = ln M + α + β ln((1 + z) / 1.5) + γ ln(M / threshold) ± scatter

    α, β and γ are 0 at the fiducial point. They and the scatter are marginalized.

    Parameters
    ----------
    area
        In deg².
    mass_threshold
        The least observed mass, such as 2e14, for all redshift bins or for each.
    redshift_bins
        The edges of the bins. Redshifts are taken to be exact.
    mass_bins
        The number of bins above the threshold. Each is 0.2 dex wide, but the last has no end.
    scatter
        The r.m.s. of ln M_obs at a given M.
    mass_calibration, evolution_calibration, slope_calibration, scatter_calibration
        The 1σ priors on α, β, γ and the scatter. 0 means known.
    cosmology
        The fiducial point; by default ``Cosmology()``.

    Returns
    -------
    Fisher
        Over omegam, omegab, h, omegak, w0, wa, mnu, ns and sigma8, with no prior on any.
    """
    edges = redshift_edges(redshift_bins, "redshift_bins", 100, _MAX_REDSHIFT, NARROWEST_BIN)
    threshold = per_bin(mass_threshold, "mass_threshold (in h⁻¹ M☉)", 1e13, 2e15, len(edges) - 1)
    survey = _Survey(
        solid_angle=sky_area(area) * np.radians(1) ** 2,
        edges=edges,
        ln_threshold=np.log(threshold),
        mass_bins=count(mass_bins, "mass_bins", 10),
        scatter=within(scatter, "scatter", 0.05, 0.8),
    )
    priors = np.array(
        [
            within(mass_calibration, "mass_calibration", 0, 10),
            within(evolution_calibration, "evolution_calibration", 0, 10),
            within(slope_calibration, "slope_calibration", 0, 10),
            within(scatter_calibration, "scatter_calibration", 0, 10),
        ]
    )

    near = structure.neighbourhood(cosmology)
    haloes, selection = survey.haloes(near.fiducial), survey.selection(np.zeros(4))
    counts = _counts(haloes, selection)

    # Counts are exponential in the parameters, so the data are their logarithms.
    def change(universe: Universe) -> Array:
        return np.log(_counts(survey.haloes(universe), selection) / counts)

    slopes = np.array(
        near.derivatives(change)
        + structure.nuisance_derivatives(
            lambda relation: np.log(_counts(haloes, survey.selection(relation))), priors
        )
    )

    bias = _counts(haloes * survey.bias(near.fiducial), selection) / counts
    variances = survey.density_variances(near.fiducial)

    def whitened(changes: Array) -> Array:
        bins = []
        for i, variance in enumerate(variances):
            covariance = np.diag(1 / counts[i]) + variance * np.outer(bias[i], bias[i])  # of ln N
            root = np.linalg.cholesky(covariance)
            bins.append(scipy.linalg.solve_triangular(root, changes[:, i].T, lower=True))
        return np.vstack(bins).T

    return DataVector(near.cosmology, change, whitened, slopes, priors)


class _Survey(NamedTuple):
    """Checked arguments. Arrays over haloes have the shape (redshift bin, node in it, true mass)."""

    solid_angle: float
    edges: Array
    ln_threshold: Array
    mass_bins: int
    scatter: float

    @property
    def redshifts(self) -> Array:
        return self.edges[:-1, None] + np.outer(np.diff(self.edges), (1 + _NODES) / 2)

    def haloes(self, universe: Universe) -> Array:
        """The number of haloes in each cell of redshift and true mass."""
        from pyccl.halos import MassFuncTinker08

        a, dz = 1 / (1 + self.redshifts), np.outer(np.diff(self.edges), _WEIGHTS / 2)
        hubble = HUBBLE_DISTANCE / universe["h"] / universe.h_over_h0(a.ravel())
        volume = universe.comoving_angular_distance(a.ravel()) ** 2 * hubble * dz.ravel()
        function = MassFuncTinker08(mass_def="200m")
        per_dex = np.array([function(universe, _masses(universe), node) for node in a.flat])
        numbers = self.solid_angle * volume[:, None] * per_dex * _D_LN_MASS / np.log(10)
        return numbers.reshape(*a.shape, -1)

    def bias(self, universe: Universe) -> Array:
        """The linear bias of the haloes in each cell."""
        from pyccl.halos import HaloBiasTinker10

        function, a = HaloBiasTinker10(mass_def="200m"), 1 / (1 + self.redshifts)
        return np.array(
            [[function(universe, _masses(universe), node) for node in row] for row in a]
        )

    def selection(self, relation: Array) -> Array:
        """P(bin | M, z), with the mass bins as a first axis, given shifts of α, β, γ and scatter."""
        offset, evolution, slope, extra_scatter = relation
        above = _LN_MASS - self.ln_threshold[:, None, None]
        epoch = np.log((1 + self.redshifts) / (1 + _PIVOT_REDSHIFT))[..., None]
        observed = (1 + slope) * above + offset + evolution * epoch
        edges = np.r_[np.arange(self.mass_bins) * _MASS_BIN_WIDTH, np.inf]
        beyond = scipy.special.ndtr(np.add.outer(-edges, observed) / (self.scatter + extra_scatter))
        return beyond[:-1] - beyond[1:]

    def density_variances(self, universe: Universe) -> list[float]:
        """σ² of each redshift bin, taken as a cylinder with the survey's area."""
        lengths = np.diff(universe.comoving_radial_distance(1 / (1 + self.edges)))
        middles = 1 / (1 + (self.edges[1:] + self.edges[:-1]) / 2)
        radii = universe.comoving_angular_distance(middles) * np.sqrt(self.solid_angle / np.pi)
        k = np.geomspace(1e-4, 10, 500)
        return [
            _cylinder_variance(k, universe.linear_matter_power(k, a), radius, length)
            for a, radius, length in zip(middles, radii, lengths, strict=True)
        ]


def _masses(universe: Universe) -> Array:
    """The masses to give pyccl, in M☉.

    Haloes hold no neutrinos, but pyccl relates mass to volume by the density of all matter. It finds
    the right σ(M) and dn/d ln M for a mass that is larger in that proportion.
    """
    cold = universe["Omega_c"] + universe["Omega_b"]
    return np.exp(_LN_MASS) / universe["h"] * universe["Omega_m"] / cold


def _counts(haloes: Array, selection: Array) -> Array:
    """N, shape (redshift bin, mass bin). An empty bin keeps a trace, for its logarithm's sake."""
    return np.einsum("znm,bznm->zb", haloes, selection) + 1e-30


def _cylinder_variance(k: Array, power: Array, radius: float, length: float) -> float:
    """∫ d³k / (2π)³ P(k) [2 J₁(k⊥ R) / (k⊥ R)]² sinc²(k∥ L / 2), with P tabulated at `k`."""
    x = np.geomspace(1e-3, 1e3, 600)  # k⊥ R, and k∥ L / 2
    d_ln_x = np.log(x[1] / x[0])
    across = (2 * scipy.special.j1(x) / radius) ** 2 / (2 * np.pi) * d_ln_x
    along = np.sin(x) ** 2 / x * 2 / (np.pi * length) * d_ln_x
    wavenumbers = np.hypot.outer(x / radius, 2 * x / length)
    return float(across @ np.interp(wavenumbers, k, power) @ along)
