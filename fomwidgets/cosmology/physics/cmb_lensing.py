"""How well maps of the CMB measure its lensing, and how much of that lensing can then be undone.

The noise is that of Hu & Okamoto's quadratic estimators (astro-ph/0111606), on a flat sky:

    1 / N_φφ(L) = Σ over TT, TE, EE, TB and EB of ∫ d²ℓ₁ / (2π)² f(ℓ₁, ℓ₂)² / (Ĉ(ℓ₁) Ĉ(ℓ₂))        ℓ₁ + ℓ₂ = L

with a factor ½ for TT and EE. Their correlations are left out. EB is iterated, since undoing the lensing
lowers the B modes that are its noise.
"""

from functools import lru_cache

import numpy as np
import scipy

from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics.cmb_spectra import EDGES, ELLS, MAX_ELL, spectra
from fomwidgets.cosmology.physics.fiducial import Cosmology

_L = np.geomspace(2, MAX_ELL, 26)
_WIDTH, _ANGLES, _ITERATIONS = 40, 20, 4
_ELL = np.arange(_WIDTH / 2, MAX_ELL, _WIDTH)
# In radians: deflections across this angle smooth the acoustic peaks.
_PEAK_SPACING = 2 * np.pi / 600


def reconstruction_noise(cosmology: Cosmology, inverse_t: Array, inverse_p: Array) -> Array:
    """N_κκ at `ELLS`, from the inverse noise of the maps there, which is 0 where they are not used."""
    c, (first, second, squares) = spectra(cosmology)[0], _responses(cosmology)
    inverse = np.array([inverse_t, inverse_p, inverse_p])
    t, e, b = inverse / (1 + inverse * [c.tt, c.ee, c.bb])

    def integral(estimator: str, one: Array, other: Array) -> Array:
        return np.vecdot(squares[estimator], np.append(other, 0)[second]) @ one[first]

    fixed = sum(integral(*x) for x in (("TT", t, t), ("EE", e, e), ("TE", t, e), ("TB", t, b)))
    source = np.diff(EDGES) * ELLS * c.kk * c.ee  # of the B modes on large scales
    for _ in range(_ITERATIONS):
        precision = (fixed + integral("EB", e, b)).clip(1e-100)
        noise = np.exp(np.interp(np.log(ELLS), np.log(_L), np.log(_L**4 / 4 / precision)))
        left = 1 - source @ (c.ee * e * c.kk / (c.kk + noise)) / source.sum()
        b = inverse_p / (1 + inverse_p * left * c.bb)
    return noise


def remaining_share(kk: Array, inverse_noise: Array) -> float:
    """The share of the peaks' smoothing that is left, once the measured lensing is undone."""
    weights = np.diff(EDGES) * kk / ELLS * (1 - scipy.special.j0(ELLS * _PEAK_SPACING))
    return float(weights @ (1 / (1 + kk * inverse_noise)) / weights.sum())


@lru_cache(maxsize=4)
def _responses(cosmology: Cosmology) -> tuple[Array, Array, dict[str, Array]]:
    """The bands of ℓ₁ and ℓ₂, and each estimator's f² d²ℓ₁ / (2π)², shape (L, ℓ₁, angles)."""
    c = spectra(cosmology)[0]
    big, one, angle = np.ix_(_L, _ELL, np.pi * (np.arange(_ANGLES) + 0.5) / _ANGLES)
    x, y = big - one * np.cos(angle), -one * np.sin(angle)
    two, twice = np.hypot(x, y), 2 * (angle - np.arctan2(y, x))
    tt, ee, te = (np.interp(one, ELLS, s) * big * one * np.cos(angle) for s in (c.tt, c.ee, c.te))
    tt2, ee2, te2 = (np.interp(two, ELLS, s) * big * x for s in (c.tt, c.ee, c.te))
    squares = {
        "TT": (tt + tt2) ** 2 / 2,
        "EE": ((ee + ee2) * np.cos(twice)) ** 2 / 2,
        "TE": (te * np.cos(twice) + te2) ** 2,
        "TB": (te * np.sin(twice)) ** 2,
        "EB": (ee * np.sin(twice)) ** 2,
    }
    area = one * _WIDTH / _ANGLES / (2 * np.pi)
    first, second = (np.searchsorted(EDGES, ell, "right") - 1 for ell in (_ELL, two))
    return first, second, {name: square * area for name, square in squares.items()}
