"""Fit the redshifts of last scattering and of the drag epoch to CAMB.

Writes fomwidgets/cosmology/data/recombination.json. The box spans more than 20σ of today's data, and
8σ in N_eff. The terms in N_eff are fitted second, so that they cost the standard case no accuracy.
"""

import json
from importlib.resources import files

import camb
import numpy as np
from scipy.stats import qmc

from fomwidgets.cosmology.physics.background import PIVOT, recombination_terms

STANDARD = {"ombh2": (0.018, 0.027), "omch2": (0.08, 0.17), "mnu": (0.0, 0.8)}


def runs(box):
    """The terms, and ln(1 + z) of both epochs, at points that fill a box."""
    terms, targets = [], []
    for point in qmc.scale(qmc.Sobol(len(box), seed=0).random(128), *np.transpose([*box.values()])):
        parameters = camb.set_params(
            H0=67, num_massive_neutrinos=3, **dict(zip(box, point, strict=True))
        )
        results = camb.get_background(parameters)
        derived, hubble_distance = results.get_derived_params(), 1 / results.h_of_z(1 / PIVOT - 1)
        terms.append(recombination_terms(parameters.ombh2, hubble_distance, parameters.N_eff))
        targets.append(np.log1p([derived["zstar"], derived["zdrag"]]))
    return np.array(terms), np.array(targets)


def main():
    terms, targets = runs(STANDARD)
    standard = np.abs(terms).max(axis=0) > 1e-9
    fit = np.zeros((len(standard), 2))
    fit[standard] = np.linalg.lstsq(terms[:, standard], targets)[0]
    terms, targets = runs(STANDARD | {"nnu": (1.5, 5.0)})
    fit[~standard] = np.linalg.lstsq(terms[:, ~standard], targets - terms @ fit)[0]
    print("Largest error in ln(1 + z):", np.abs(terms @ fit - targets).max(axis=0))
    record = {"camb": camb.__version__, "last scattering": [*fit[:, 0]], "drag": [*fit[:, 1]]}
    path = files("fomwidgets.cosmology") / "data" / "recombination.json"
    path.write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    main()
