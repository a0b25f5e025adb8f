"""One call of today's likelihood, against the same through CAMB's background."""

import numpy as np
from timing import best, report

import fomwidgets as fw
import with_camb
from fomwidgets.core.parameters import EV_PER_OMEGA_NU
from fomwidgets.cosmology.releases.today import observed

VALUES = {"ommh2": 0.1424, "ombh2": 0.02225, "h": 0.637, "w0": -0.445, "wa": -1.645}
(BAO, BAO_DATA), (CMB, CMB_DATA) = observed("desi-dr2"), observed("cmb")


def through_camb(point):
    z = np.array(BAO.redshifts)
    d_m, d_h, r_d, theta = with_camb.distances(point, z, massive=1)
    kinds = {"DM/rd": d_m, "DH/rd": d_h, "DV/rd": np.cbrt(z * d_m**2 * d_h)}
    bao = np.array([kinds[kind][i] for i, kind in enumerate(BAO.quantities)]) / r_d
    cmb = np.array([theta, point[1], point[0] - point[6] / EV_PER_OMEGA_NU])
    residuals = np.append(BAO.whitening @ (bao - BAO_DATA), CMB.whitening @ (cmb - CMB_DATA))
    return residuals @ residuals


def main():
    data = fw.today("desi-dr2+cmb")
    point, many = data.point(VALUES), VALUES | {"h": np.linspace(0.6, 0.7, 10_000)}
    assert abs(data.chi2(VALUES) - through_camb(point)) < 0.05
    peer = best(lambda: through_camb(point))
    report("one likelihood call: CAMB", best(lambda: data.chi2(VALUES)), peer, 200)
    report("each of 10⁴ in one call: CAMB", best(lambda: data.chi2(many)) / 1e4, peer, 200)


if __name__ == "__main__":
    main()
