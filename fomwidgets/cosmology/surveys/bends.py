"""How the predictions of a lensing or cluster survey bend away from its Fisher matrix, without CAMB.

The survey's data are compressed to the nine parameters x̂ that a linear fit about the fiducial point
x₀ would find. In units of their noise, these are

    μ(x) = Rᵀ (x̂(x) − x₀) ≈ Rᵀ (x − x₀) + B ν(x)        R Rᵀ = the Fisher matrix

The features ν and their slopes vanish at x₀, so the matrix is unchanged whatever B is.
``scripts/fit_bends.py`` fits B to runs of CAMB, and must be run again if the features change.
"""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from fomwidgets.core import calculus
from fomwidgets.core.fisher import Fisher, with_model
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import HELD_BY_DEFAULT
from fomwidgets.cosmology.physics import background, structure
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.physics.survey_model import SurveyModel

NAMES = tuple(structure.STEPS)
"""The columns of a point, which are the fields of a `Cosmology`."""

# From z = 0.15 to 2.5. They are the edges of the background's panels, so they add no panels to it.
_REDSHIFTS = tuple(np.expm1([0.14, 0.28, 0.45, 0.65, 0.9, 1.25]).tolist())
_LENSES, _SOURCES = 2, 3  # which of them are typical of each
_FACTORS = 10  # this many of the `_quantities` come first, and are multiplied in pairs
_WIGGLE_SHIFT = 0.1  # in ln(D_M / r_d): the acoustic wiggles are then well out of phase
_FEW = 20_000  # points whose features are worth remembering


@dataclass(frozen=True, eq=False)
class Bent(SurveyModel):
    """The model μ(x) of the formula above.

    `root` is R, the lower Cholesky factor of the matrix. `coefficients` is B, shape (9, features).
    `per_neff` is ∂μ/∂N_eff. It is used if the points have N_eff as a tenth column.
    """

    root: Array
    coefficients: Array
    per_neff: Array

    def __call__(self, points: Array) -> Array:
        points, neff = np.hsplit(points, [len(NAMES)])
        found = _recent_features(points.tobytes()) if len(points) < _FEW else features(points)
        mu = (points - _tangent()[0]) @ self.root + found @ self.coefficients.T
        return mu + (neff - self.center["neff"]) * self.per_neff if neff.size else mu

    def slopes(self, point: Array) -> Array:
        return np.column_stack([self.root.T, self.per_neff])[:, : len(point)]


def bent(fisher: Fisher, record: Mapping[str, ArrayLike]) -> Fisher:
    """Give a model to a matrix over `NAMES`, whose center is the default `Cosmology`."""
    center = fisher.centers | {"neff": HELD_BY_DEFAULT["neff"]}
    fitted = (np.array(record[key]) for key in ("coefficients", "per_neff"))
    return with_model(fisher, Bent(center, NAMES, np.linalg.cholesky(fisher.matrix), *fitted))


def features(points: Array) -> Array:
    """ν(x), shape (N, features), at points of shape (N, 9). It is NaN where there is no big bang."""
    center, at_center, slopes = _tangent()
    shifts = (points - center).T
    changes = _quantities(points) - at_center
    remainders = changes - slopes @ shifts

    # Galaxy clustering is periodic in the acoustic scale, so its effect must level off.
    phase = np.tanh(changes[-1] / _WIGGLE_SHIFT)
    wiggles = _WIGGLE_SHIFT**2 * phase**2 * np.array([np.ones_like(phase), phase, phase**2])

    # CAMB's numerical noise puts the matrix's slope in omegam off by 1%, which is 1σ at today's
    # posterior for the strongest surveys. This corrects it beyond the step that it was found over.
    step = structure.STEPS["omegam"]
    tilt = shifts[0] - step * np.tanh(shifts[0] / step)

    products = [changes[i] * changes[i:_FACTORS] for i in range(_FACTORS)]
    return np.vstack([remainders, *products, wiggles, tilt]).T


@lru_cache(maxsize=8)
def _recent_features(points: bytes) -> Array:
    """A forecast asks every entry about the same points."""
    return features(np.frombuffer(points).reshape(-1, len(NAMES)))


def _quantities(points: Array) -> Array:
    """What the signals are nearly linear in, shape (quantities, N).

    Dark energy enters only by its effect on the expansion, so nothing is a polynomial in w0 or wa.
    """
    omegam, omegab, h, omegak, w0, wa, mnu, ns, sigma8 = points.T
    ommh2 = omegam * h**2
    rows = np.column_stack([ommh2, omegab * h**2, h, omegak, w0, wa, mnu])
    found = background.distances(rows, background.grid(_REDSHIFTS), early=False)
    across, along = (d.T * h / background.HUBBLE_DISTANCE for d in (found.transverse, found.hubble))
    ln_across, ln_along = _ln(across), _ln(along)

    # (1 + w) Ω_de: halofit depends on it directly.
    a = 1 / (1 + _REDSHIFTS[_LENSES])
    dark_energy = 1 - (omegam / a**3 + omegak / a**2) * along[_LENSES] ** 2
    enthalpy = (1 + w0 + wa * (1 - a)) * dark_energy

    matter = _ln(np.array([omegam, omegab / omegam, h, sigma8]))
    # Divided by 3, the enthalpy varies about as much as the other factors.
    others = [omegak, mnu / ommh2, ns, ln_across[_LENSES], ln_along[_SOURCES], enthalpy / 3]
    acoustic_scale = _ln(found.transverse[:, _LENSES] / found.r_drag)
    return np.vstack([matter, *others, ln_across, ln_along, acoustic_scale])


def _ln(values: Array) -> Array:
    """A logarithm that stays finite where the tail of a Gaussian posterior reaches below zero."""
    return np.log(np.maximum(values, 1e-3))


@cache
def _tangent() -> tuple[Array, Array, Array]:
    """x₀, the `_quantities` there as a column, and their slopes, shape (quantities, 9)."""
    center = np.array(astuple(Cosmology()))
    slopes = calculus.slopes(lambda points: _quantities(points).T, center, 1e-5)
    return center, _quantities(center[None]), slopes.T
