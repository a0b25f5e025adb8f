"""The background through CAMB, as a careful user would compute it."""

import camb
import numpy as np

from fomwidgets.core.parameters import EV_PER_OMEGA_NU


def distances(point, redshifts, massive=3):
    """D_M, D_H, r_d and θ*, for a point in background.PARAMETERS or WITH_NEFF."""
    ommh2, ombh2, h, omegak, w0, wa, mnu, *neff = point
    parameters = camb.CAMBparams()
    parameters.set_cosmology(
        H0=100 * h,
        ombh2=ombh2,
        omch2=ommh2 - ombh2 - mnu / EV_PER_OMEGA_NU,
        omk=omegak,
        mnu=mnu,
        nnu=neff[0] if neff else 3.044,
        num_massive_neutrinos=massive,
    )
    parameters.set_dark_energy(w=w0, wa=wa, dark_energy_model="ppf")
    results = camb.get_background(parameters)
    derived, z = results.get_derived_params(), np.asarray(redshifts, float)
    transverse = (1 + z) * results.angular_diameter_distance(z)
    return transverse, 1 / results.h_of_z(z), derived["rdrag"], derived["thetastar"] / 100
