"""Rebuild fomwidgets/cosmology/data/roman.json: two designs of Roman's supernova team, at a few knots.

    python scripts/compress_roman.py FOLDER

The folder holds ``cov_mat_0000.fits`` and ``cov_mat_0239.fits``, from github.com/rubind/roman_fisher_results.
"""

import sys
from pathlib import Path

import numpy as np
from astropy.io import fits

from build_catalogue import write
from fomwidgets.cosmology.releases import distances as releases

KNOTS = 9


def compressed(path):
    z, *covariance = fits.getdata(path).astype(float)
    knots, basis = releases.spline(z, KNOTS)
    covariance = np.linalg.inv(basis.T @ np.linalg.solve(covariance, basis))
    center = np.eye(KNOTS) - 1 / KNOTS  # the offset is free, so its variance is arbitrary
    covariance = center @ covariance @ center + 1e-4
    return {
        "redshifts": knots.tolist(),
        "covariance": ((covariance + covariance.T) / 2).round(11).tolist(),
    }


if __name__ == "__main__":
    write(
        "roman.json",
        {x: compressed(Path(sys.argv[1]) / f"cov_mat_{x}.fits") for x in ("0000", "0239")},
    )
