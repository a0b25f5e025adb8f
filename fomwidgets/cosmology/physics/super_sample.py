"""Super-sample covariance: modes larger than the survey change its mean density, and so its spectra.

Each slab of the line of sight has an unknown mean density contrast δ, of variance σ_B² / Δχ, and

    ∂C_ij/∂δ = ∫ over the slab of w_i w_j (∂ ln P/∂δ − b_i − b_j)

The biases b enter for galaxy counts, whose mean is taken from the survey itself. The response is
pyccl's halo model, with NFW haloes, Duffy's concentrations and the mass function of Tinker et al. 2010.
"""

import numpy as np
import scipy

from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics.structure import DZ, MAX_REDSHIFT, Universe, Z, hubble_distance

_SLABS = 80  # much thinner than a bin of lenses
_SCALE_FACTORS = np.linspace(1 / (1 + MAX_REDSHIFT), 1, 12)
_LN_K = np.log(np.geomspace(1e-4, 300, 90))  # 1/Mpc


def super_sample_modes(
    universe: Universe, ells: Array, sky: float, windows: Array, biases: Array
) -> Array:
    """The change in C_ij(ℓ) for one σ of each slab's δ, shape (slabs, ℓ, i, j).

    `windows` w, shape (ℓ, i, z), give C = w wᵀ. `sky` is the survey's share of the sky.
    """
    from pyccl import halos

    calculator = halos.HMCalculator(mass_function="Tinker10", halo_bias="Tinker10", mass_def="200m")
    matter = halos.HaloProfileNFW(mass_def="200m", concentration="Duffy08")
    model = {"cosmo": universe, "hmc": calculator, "prof": matter, "extrap_pk": True}
    change = halos.halomod_Tk3D_SSC_linear_bias(**model, a_arr=_SCALE_FACTORS, lk_arr=_LN_K)
    power = halos.halomod_power_spectrum(**model, k=np.exp(_LN_K), a=_SCALE_FACTORS)
    table = change.get_spline_arrays()[3][0] / power  # ∂ ln P/∂δ

    a = 1 / (1 + Z)
    ln_k = np.log((ells[:, None] + 0.5) / universe.comoving_angular_distance(a))
    wanted = a, ln_k.clip(_LN_K[0], _LN_K[-1])
    response = scipy.interpolate.interpn((_SCALE_FACTORS, _LN_K), table, wanted)
    depth = DZ * hubble_distance(universe, a)
    variance = universe.sigma2_B_disc(a_arr=a[::-1], fsky=sky)[::-1]

    changes = []
    for slab in np.split(np.arange(len(Z)), _SLABS):
        w = windows[..., slab]
        slope = (w * response[:, None, slab]) @ w.mT - w @ w.mT * (biases[:, None] + biases)
        changes.append(slope * np.sqrt(variance[slab] @ depth[slab]) / depth[slab].sum())
    return np.array(changes)
