"""Super-sample covariance: modes larger than the survey change its mean density, and so its spectra.

Each slab of the line of sight has an unknown mean density contrast δ, of variance σ_B² / Δχ, and

    ∂C_ij/∂δ = ∫ over the slab of w_i w_j (∂ ln P/∂δ − b_i − b_j)

The biases b enter for galaxy counts, whose mean is taken from the survey itself. The response is
pyccl's halo model, with NFW haloes, Duffy's concentrations and the mass function of Tinker et al. 2010.
"""

from typing import Any

import numpy as np
import scipy

from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics.background import HUBBLE_DISTANCE
from fomwidgets.cosmology.physics.structure import DZ, MAX_REDSHIFT, Universe, Z

_SLABS = 80  # much thinner than a bin of lenses
_SCALE_FACTORS = np.linspace(1 / (1 + MAX_REDSHIFT), 1, 12)
_LN_K = np.log(np.geomspace(1e-4, 300, 90))  # 1/Mpc


def super_sample_modes(
    universe: Universe, ells: Array, sky: float, windows: Array, biases: Array
) -> Array:
    """The change in C_ij(ℓ) for one σ of each slab's δ, shape (slabs, ℓ, i, j).

    `windows` w, shape (ℓ, i, z), give C = w wᵀ. `sky` is the survey's share of the sky.
    """
    import pyccl

    a = 1 / (1 + Z)
    ln_k = np.log((ells[:, None] + 0.5) / universe.comoving_angular_distance(a))
    response = _response(universe)((a, ln_k.clip(_LN_K[0], _LN_K[-1])))
    depth = DZ * HUBBLE_DISTANCE / universe["h"] / universe.h_over_h0(a)
    variance = pyccl.sigma2_B_disc(universe, a_arr=a[::-1], fsky=sky)[::-1]

    changes = []
    for slab in np.split(np.arange(len(Z)), _SLABS):
        w = windows[..., slab]
        slope = (w * response[:, None, slab]) @ w.mT - w @ w.mT * (biases[:, None] + biases)
        changes.append(slope * np.sqrt(variance[slab] @ depth[slab]) / depth[slab].sum())
    return np.array(changes)


def halo_model() -> tuple[Any, Any]:
    """pyccl's calculator, and the profile of matter."""
    from pyccl import halos

    calculator = halos.HMCalculator(mass_function="Tinker10", halo_bias="Tinker10", mass_def="200m")
    return calculator, halos.HaloProfileNFW(mass_def="200m", concentration="Duffy08")


def _response(universe: Universe) -> Any:
    """∂ ln P/∂δ as a function of (a, ln k)."""
    from pyccl import halos

    calculator, matter = halo_model()
    change = halos.halomod_Tk3D_SSC_linear_bias(
        universe, calculator, prof=matter, a_arr=_SCALE_FACTORS, lk_arr=_LN_K, extrap_pk=True
    ).get_spline_arrays()[3][0]
    power = halos.halomod_power_spectrum(
        universe, calculator, np.exp(_LN_K), _SCALE_FACTORS, matter, extrap_pk=True
    )
    return scipy.interpolate.RegularGridInterpolator((_SCALE_FACTORS, _LN_K), change / power)
