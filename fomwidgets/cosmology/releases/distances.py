"""A release of distances, as a likelihood: BAO as they are, and supernovae compressed to a few knots."""

from collections.abc import Sequence

import numpy as np
import scipy

from fomwidgets.core.errors import InputError
from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.physics.measurements import Measurements

Observed = tuple[Measurements, Array]

_KNOTS = 14
_FARTHEST = 0.3  # as a share of a distance: any release is nearer than this to the usual cosmology


def bao(quantities: Sequence[str], z: Array, values: Array, covariance: Array) -> Observed:
    """Ratios of distances to the sound horizon, named as in `measurements.QUANTITIES`."""
    measured = Measurements.from_covariance(quantities, z, covariance)
    usual = measured.predict(Cosmology().point)
    if (off := np.abs(values / usual - 1)).max() > _FARTHEST:
        i = int(off.argmax())
        raise InputError(
            f"At z = {z[i]:g}, {quantities[i]} is {values[i]:g}, where it should be near {usual[i]:.3g}. "
            "Check its label. If it is in Mpc, divide by the release's fiducial sound horizon."
        )
    _check_fit(measured.whitening @ (values - usual), (covariance.diagonal() ** 0.5 / usual).max())
    return measured, values


def supernovae(z: Array, magnitudes: Array, covariance: Array) -> Observed:
    """Standardized magnitudes, with any offset. χ² keeps its differences, and loses a constant."""
    whole = Measurements.from_covariance(["mu"] * len(z), z, covariance, np.ones(len(z)))
    departure = magnitudes - usual_moduli(z)
    # The median, since a likely impostor is listed with a huge error.
    typical = np.median(covariance.diagonal()) ** 0.5
    _check_fit(whole.whitening @ departure, typical * np.log(10) / 5)
    if len(z) <= 2 * _KNOTS:
        return whole, magnitudes
    knots, basis = spline(z, _KNOTS)
    rotation, whitening = np.linalg.qr(whole.whitening @ basis)
    heights = np.linalg.lstsq(whitening, rotation.T @ (whole.whitening @ departure), rcond=1e-9)[0]
    compressed = Measurements(("mu",) * _KNOTS, tuple(knots.tolist()), whitening, is_spline=True)
    return compressed, usual_moduli(knots) + heights


def spline(z: Array, count: int) -> tuple[Array, Array]:
    """Knots evenly spaced in the scale factor, and what a unit height at each adds at `z`: (n, count).

    Any smooth cosmology differs from the usual one by what such a cubic spline can follow.
    """
    knots = (1 / np.linspace(1 / (1 + z.min()), 1 / (1 + z.max()), count) - 1).round(3)
    if len(set(knots)) < count or not knots[0]:
        raise InputError("The redshifts must span more than 0.02, and start above 0.001.")
    return knots, scipy.interpolate.CubicSpline(knots / (1 + knots), np.eye(count))(z / (1 + z))


def usual_moduli(z: Array) -> Array:
    """The distance moduli of ``Cosmology()``, up to a constant."""
    return Measurements(("mu",) * len(z), tuple(z.tolist()), np.empty(0)).predict(Cosmology().point)


def _check_fit(residuals: Array, fractional_error: float) -> None:
    """Refuse a covariance that cannot be that of these values."""
    if fractional_error > 0.5:
        raise InputError(
            "By this covariance, the distances are uncertain by over 50%. Give the covariance that "
            "belongs to the table, in its units, and not the inverse."
        )
    if (mean := np.mean(residuals**2)) > 100:
        raise InputError(
            f"The usual cosmology misses the values by {mean**0.5:.3g}σ on average. Check that the "
            "covariance has the table's order and units, and holds the statistical errors."
        )
