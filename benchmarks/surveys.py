"""A BAO and a supernova Fisher matrix, against central differences through CAMB's background.

Our time is the whole builder's, checks included. CAMB is handed the covariance ready-made, varies
only the parameters that matter, and skips recombination for supernovae, which do not need it.
"""

import itertools

import camb
import numpy as np
from timing import best, duration, report

import with_camb
from fomwidgets.core.parameters import EV_PER_OMEGA_NU
from fomwidgets.cosmology.physics import acoustic_errors
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.surveys.bao import bao_survey
from fomwidgets.cosmology.surveys.supernovae import supernova_survey

EDGES = np.linspace(0.1, 1.7, 17)
Z, ONES = (EDGES[1:] + EDGES[:-1]) / 2, np.ones(16)
POINT, STEPS = Cosmology().point, np.diag([1e-3, 2e-4, 5e-3, 5e-3, 1e-2, 2e-2, 2e-2])


def by_differences(predict, steps, weight):
    slopes = np.array([(predict(POINT + s) - predict(POINT - s)) / (2 * s.sum()) for s in steps])
    return slopes @ weight @ slopes.T


def bao_logarithms(point):
    d_m, d_h, r_d, _ = with_camb.distances(point, Z)
    return np.log(np.append(d_m, d_h) / r_d)


def moduli(point):
    ommh2, ombh2, h, omegak, w0, wa, mnu = point
    parameters = camb.CAMBparams()
    cold = ommh2 - ombh2 - mnu / EV_PER_OMEGA_NU
    parameters.set_cosmology(
        H0=100 * h, ombh2=ombh2, omch2=cold, omk=omegak, mnu=mnu, num_massive_neutrinos=3, YHe=0.245
    )
    parameters.set_dark_energy(w=w0, wa=wa, dark_energy_model="ppf")
    return 5 * np.log10(camb.get_background(parameters, no_thermo=True).luminosity_distance(Z))


def bao_weight():
    across, along, rho = acoustic_errors.precision(
        14000, EDGES, (1000 * ONES, 1.5 * ONES, 0 * ONES), 0.5, Cosmology()
    )
    cross = np.diag(rho / (across * along))
    return np.linalg.inv(np.block([[np.diag(across**-2), cross], [cross, np.diag(along**-2)]]))


def supernova_weight():
    weight = 100 / (0.12**2 + (0.07 * Z) ** 2)
    return np.diag(weight) - np.outer(weight, weight) / weight.sum()


def compare(what, build, predict, varied, weight):
    def peer():
        return by_differences(predict, STEPS[varied], weight)

    np.testing.assert_allclose(build(EDGES).matrix[4:6, 4:6], block(peer(), varied), rtol=2e-3)
    report(what, best(lambda: build(EDGES)), best(peer), 50)
    shifts = itertools.count(1e-9, 1e-9)
    print(f"  with new bin edges each time: {duration(best(lambda: build(EDGES + next(shifts))))}")


def block(matrix, varied):
    """The rows and columns of w0 and wa."""
    first = varied.index(4)
    return matrix[first : first + 2, first : first + 2]


def main():
    compare(
        "BAO, 16 bins: CAMB",
        lambda edges: bao_survey(area=14000, edges=edges, density=1000, bias=1.5),
        bao_logarithms,
        [0, 1, 2, 3, 4, 5, 6],
        bao_weight(),
    )
    compare(
        "supernovae, 16 bins: CAMB",
        lambda edges: supernova_survey(edges=edges, counts=100 * ONES, velocity=0),
        moduli,
        [0, 2, 3, 4, 5, 6],
        supernova_weight(),
    )


if __name__ == "__main__":
    main()
