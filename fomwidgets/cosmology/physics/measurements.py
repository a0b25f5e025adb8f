"""Gaussian measurements of the background: what today's data and a future survey have in common."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy

from fomwidgets.core.fisher import Fisher
from fomwidgets.core.jit import kernel
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import EV_PER_OMEGA_NU, HELD_BY_DEFAULT
from fomwidgets.core.probes import with_model
from fomwidgets.cosmology.physics import background
from fomwidgets.cosmology.physics.fiducial import Cosmology

QUANTITIES = ("DM/rd", "DH/rd", "DV/rd", "mu", "theta*", "ombh2", "ombch2")
"""``mu`` is 5 log₁₀(H0 D_L / c): the distance modulus, up to a constant. The last three ignore z."""

_EARLY = frozenset(QUANTITIES[4:])

STEPS = np.array([1e-6, 1e-7, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5, 1e-5])
"""Steps in `background.WITH_NEFF` for finite differences."""


@dataclass(frozen=True, eq=False)
class Measurements:
    """n quantities with Gaussian noise: χ² = |whitening (prediction − data)|².

    `whitening` has shape (m, n), and is singular where a nuisance has been projected out.
    """

    quantities: tuple[str, ...]
    redshifts: tuple[float, ...]
    whitening: Array

    @classmethod
    def from_covariance(
        cls,
        quantities: Sequence[str],
        redshifts: Sequence[float] | Array,
        covariance: Array,
        nuisance: Array | None = None,
    ) -> Measurements:
        """From a positive-definite covariance, shape (n, n).

        Any multiple of `nuisance`, shape (n,), may be added to the prediction. It is marginalized
        under a flat prior.
        """
        # Not SciPy's triangular inverse: taking turns with NumPy's BLAS, its threads stall.
        whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        if nuisance is not None:
            direction = whitening @ nuisance
            whitening -= np.outer(direction, direction @ whitening) / (direction @ direction or 1)
        return cls(tuple(quantities), tuple(map(float, redshifts)), whitening)

    def __add__(self, other: Measurements) -> Measurements:
        """Join independent measurements."""
        return Measurements(
            self.quantities + other.quantities,
            self.redshifts + other.redshifts,
            scipy.linalg.block_diag(self.whitening, other.whitening),
        )

    def predict(
        self, points: Array, massive: int = 3, early: bool = True, history: Array | None = None
    ) -> Array:
        """The quantities, shape (..., n), at `points`, (..., 7 or 8): see `background.distances`."""
        at, codes, columns, redshifts = _plan(self.quantities, self.redshifts)
        rows = np.array(points, dtype=float, order="C").reshape(-1, points.shape[-1])
        out = np.empty((len(rows), len(codes)))
        # One layout, so that Numba compiles the kernel once.
        found = map(np.ascontiguousarray, background.distances(rows, at, massive, early, history))
        transverse, hubble, r_drag, theta_star = found
        _predict(rows, transverse, hubble, r_drag, theta_star, codes, columns, redshifts, out)
        return out.reshape(*points.shape[:-1], len(codes))

    def fisher(
        self, cosmology: Cosmology, names: tuple[str, ...] = background.PARAMETERS
    ) -> Fisher:
        """The Fisher matrix in `background.PARAMETERS`, or in `background.WITH_NEFF`."""
        count = len(names)
        above, below = self.predict(_stepped(cosmology, count))
        slopes = self.whitening @ ((above - below).T / (2 * STEPS[:count]))
        if _EARLY.isdisjoint(self.quantities):
            slopes = slopes @ _late_time_projection(cosmology, count)
        fisher = Fisher.from_slopes(names, slopes, _center(cosmology)[:count])
        return with_model(fisher, Predicted(self, cosmology))


@dataclass(frozen=True, eq=False)
class Predicted:
    """The model of a survey that makes these measurements: its predictions over their noise."""

    measurements: Measurements
    cosmology: Cosmology

    takes_history = True

    def __call__(self, points: Array, history: Array | None = None) -> Array:
        # The CMB rules out early dark energy. A late survey must not get the credit for that from a
        # Gaussian posterior whose tail reaches there.
        early = not _EARLY.isdisjoint(self.measurements.quantities)
        return (
            self.measurements.predict(points, early=early, history=history)
            @ self.measurements.whitening.T
        )

    def with_neff(self) -> Fisher:
        """The survey, with N_eff as a further parameter."""
        return self.measurements.fisher(self.cosmology, background.WITH_NEFF)


@lru_cache(maxsize=64)
def _plan(
    quantities: tuple[str, ...], redshifts: tuple[float, ...]
) -> tuple[background.Grid, Array, Array, Array]:
    distinct, columns = np.unique(redshifts, return_inverse=True)
    codes = np.array([QUANTITIES.index(quantity) for quantity in quantities])
    return background.grid(tuple(distinct.tolist())), codes, columns, np.array(redshifts)


def _center(cosmology: Cosmology) -> Array:
    return np.append(cosmology.point, HELD_BY_DEFAULT["neff"])


@lru_cache(maxsize=64)
def _stepped(cosmology: Cosmology, count: int) -> Array:
    """A step up, then down, in each parameter. H depends on mnu², so mnu may step below 0."""
    steps = np.diag(STEPS[:count])
    return _center(cosmology)[:count] + np.array([steps, -steps])


@lru_cache(maxsize=64)
def _late_time_projection(cosmology: Cosmology, count: int) -> Array:
    """Keep of a slope only what acts through Ω_m, h r_d, Ω_k, w0 and wa.

    The rest is radiation and the neutrinos' motion, under 0.1% of it. Left in, it would act as two
    more fluids of any density when a survey is marginalized alone, and cut its FoM tenfold.
    """
    points = _stepped(cosmology, count)
    ommh2, _, h, omegak, w0, wa, *neutrinos = np.moveaxis(points, -1, 0)
    scale = h * background.distances(points, background.grid(())).r_drag
    above, below = np.stack([ommh2 / h**2, scale, omegak, w0, wa, ommh2, *neutrinos], axis=1)
    jacobian = (above - below) / (2 * STEPS[:count])
    projection = np.linalg.inv(jacobian)[:, :5] @ jacobian[:5]
    return np.where(np.abs(projection) > 1e-10, projection, 0)


@kernel
def _predict(
    points: Array,
    transverse: Array,
    hubble: Array,
    r_drag: Array,
    theta_star: Array,
    codes: Array,
    columns: Array,
    redshifts: Array,
    out: Array,
) -> None:
    for row in range(len(points)):
        for i, code in enumerate(codes):
            d_m, d_h, z = transverse[row, columns[i]], hubble[row, columns[i]], redshifts[i]
            if code == 0:
                value = d_m / r_drag[row]
            elif code == 1:
                value = d_h / r_drag[row]
            elif code == 2:
                value = (z * d_m * d_m * d_h) ** (1 / 3) / r_drag[row]
            elif code == 3:
                value = 5 * np.log10((1 + z) * d_m * points[row, 2] / background.HUBBLE_DISTANCE)
            elif code == 4:
                value = theta_star[row]
            elif code == 5:
                value = points[row, 1]
            else:
                value = points[row, 0] - points[row, 6] / EV_PER_OMEGA_NU
            out[row, i] = value
