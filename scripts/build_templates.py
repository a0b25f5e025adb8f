"""Rebuild the galaxy and CMB templates of the default cosmology. It needs CAMB, and takes a few minutes."""

import numpy as np

import fomwidgets as fw
from fomwidgets.cosmology.physics import camb_runs, cmb_spectra, linear_power

for template in (
    linear_power.galaxy_template,
    cmb_spectra.cmb_template,
):  # the second needs the first
    arrays = template.__wrapped__(fw.Cosmology())
    compact = {name: array.astype(np.float32) for name, array in arrays.items()}
    np.savez_compressed(camb_runs.SHIPPED / f"{template.__name__}.npz", **compact)
