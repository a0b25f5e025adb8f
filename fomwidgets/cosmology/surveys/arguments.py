"""Checks on the arguments that the survey builders share."""

from functools import cache
from typing import Any

import numpy as np

from fomwidgets.core.checks import all_within, within
from fomwidgets.core.errors import InputError
from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics.fiducial import Cosmology

FULL_SKY = 41253  # deg²
MAX_REDSHIFT = 10
MAX_BINS = 500
FLOOR_WIDTH = 0.1
"""A systematic floor is quoted for this Δz, so that finer bins do not average it away."""

_NEAREST = 0.001  # below this, redshift says nothing about distance
_WIDEST = 0.5  # a distance is measured at a bin's middle, which must stand for all of it

_default_cosmology = cache(Cosmology)  # checking a new one would be a tenth of a survey's cost


def fiducial(cosmology: Cosmology | None) -> Cosmology:
    """The cosmology given, or the default."""
    if not isinstance(cosmology, Cosmology | None):
        raise InputError(
            f"cosmology must be a Cosmology, such as Cosmology(omegam=0.3), not {cosmology!r:.60}."
        )
    return cosmology or _default_cosmology()


def sky_area(area: float) -> float:
    """An area in deg²."""
    return within(area, "area (in deg²)", 1, FULL_SKY)


def per_bin(values: Any, what: str, low: float, high: float, bins: int) -> Array:
    """A number from `low` to `high` for each bin, shape (bins,). A single one stands for all."""
    array = all_within(values, what, low, high)
    if array.shape not in ((), (bins,)):
        raise InputError(
            f"{what} must be one number, or one for each of the {bins} bins, "
            f"not of shape {array.shape}."
        )
    return np.full(bins, array)


def redshift_list(values: Any, fewest: int, most: int = MAX_BINS) -> Array:
    """The redshifts of measurements, in any order."""
    redshifts = all_within(values, "redshifts", _NEAREST, MAX_REDSHIFT)
    return _listed(redshifts, "redshifts", fewest, most)


def redshift_edges(values: Any, what: str, most: int, highest: float, narrowest: float) -> Array:
    """The increasing edges of 1 to `most` intervals of redshift."""
    edges = _listed(all_within(values, f"{what} (redshifts)", 0, highest), what, 2, most + 1)
    widths = np.diff(edges)
    if widths.min() < narrowest - 1e-9:
        i = widths.argmin()
        raise InputError(
            f"{what} must increase, by at least {narrowest:g}, but {edges[i]:g} is followed by "
            f"{edges[i + 1]:g}."
        )
    return edges


def distance_bins(values: Any, bins_in_range: int = 1) -> Array:
    """The edges of bins that each measure a distance. Two alone are cut into `bins_in_range`."""
    edges = redshift_edges(values, "edges", MAX_BINS, MAX_REDSHIFT, _NEAREST)
    if len(edges) == 2:
        edges = np.linspace(edges[0], edges[1], bins_in_range + 1)
    widths = edges[1:] - edges[:-1]
    if widths.max() > _WIDEST + 1e-9:
        i = widths.argmax()
        raise InputError(
            f"The bin from z = {edges[i]:g} to {edges[i + 1]:g} is too wide to be measured at its "
            f"middle. Give edges at most {_WIDEST:g} apart."
        )
    return edges


def _listed(array: Array, what: str, fewest: int, most: int) -> Array:
    array = np.atleast_1d(array)
    if array.ndim > 1 or not fewest <= len(array) <= most:
        raise InputError(
            f"{what} must be a list of {fewest} to {most} numbers, not of shape {array.shape}."
        )
    return array
