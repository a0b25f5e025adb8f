"""Checks on the arguments that the survey builders share."""

from functools import cache
from typing import Any

import numpy as np

from fomwidgets.core.checks import all_within, within
from fomwidgets.core.errors import InputError
from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics.acoustic_errors import MAX_REDSHIFT
from fomwidgets.cosmology.physics.fiducial import Cosmology

FULL_SKY = 41253  # deg²
MAX_BINS = 500
FLOOR_WIDTH = 0.1
"""A systematic floor is quoted for this Δz, so that finer bins do not average it away."""

_NEAREST = 0.001  # below this, redshift says nothing about distance
_SPAN = _NEAREST, MAX_REDSHIFT
_WIDEST = 0.5  # a distance is measured at a bin's middle, which must stand for all of it

_default_cosmology = cache(Cosmology)  # checking a new one would be a tenth of a survey's cost


def fiducial(cosmology: Cosmology | None) -> Cosmology:
    """The cosmology given, or the default."""
    if not isinstance(cosmology, Cosmology | None):
        raise InputError(f"cosmology must be a Cosmology(omegam=..., ...), not {cosmology!r:.60}.")
    return cosmology or _default_cosmology()


def sky_area(area: float) -> float:
    """An area in deg²."""
    return within(area, "area (in deg²)", 1, FULL_SKY)


def galaxy_density(density: Any) -> Array:
    """Galaxies per deg² and per unit redshift, in any shape."""
    array = all_within(density, "density (per deg² and unit redshift)", 0, 1e7)
    if (most := array.max(initial=0)) < 0.1:
        raise InputError(
            f"density is at most {most:g}, and must reach 0.1 in some bin. It counts galaxies per "
            "deg² and per unit redshift (typically 1000), not per volume."
        )
    return array


def per_bin(values: Any, what: str, low: float, high: float, bins: int) -> Array:
    """A number from `low` to `high` for each bin, shape (bins,). A single one stands for all."""
    array = all_within(values, what, low, high)
    if array.shape not in ((), (bins,)):
        allowed = f"one number, or one for each of the {bins} bins"
        raise InputError(f"{what} must be {allowed}, not of shape {array.shape}.")
    return np.full(bins, array)


def redshift_list(values: Any, what: str, fewest: int, most: int, span: Any = _SPAN) -> Array:
    """A list of `fewest` to `most` redshifts within the `span`, in any order."""
    z = np.atleast_1d(all_within(values, what, *span))
    if z.ndim > 1 or not fewest <= len(z) <= most:
        allowed = f"a list of {fewest} to {most} redshifts"
        raise InputError(f"{what} must be {allowed}, not of shape {z.shape}.")
    return z


def redshift_edges(values: Any, what: str, most: int, top: float, narrowest: float = 0.02) -> Array:
    """The increasing edges of 1 to `most` intervals of redshift, from 0 to `top`."""
    edges = redshift_list(values, what, 2, most + 1, (0, top))
    if (narrow := np.diff(edges) < narrowest - 1e-9).any():
        found = f"{edges[:-1][narrow][0]:g} is followed by {edges[1:][narrow][0]:g}"
        raise InputError(f"{what} must increase, by at least {narrowest:g}, but {found}.")
    return edges


def distance_bins(values: Any, bins_in_range: int = 1) -> Array:
    """The edges of bins that each measure a distance. Two alone are cut into `bins_in_range`."""
    edges = redshift_edges(values, "edges", MAX_BINS, MAX_REDSHIFT, _NEAREST)
    if len(edges) == 2:
        edges = np.linspace(edges[0], edges[1], bins_in_range + 1)
    if (widths := edges[1:] - edges[:-1]).max() > _WIDEST + 1e-9:
        i = widths.argmax()
        raise InputError(
            f"The bin from z = {edges[i]:g} to {edges[i + 1]:g} is too wide to be measured at its "
            f"middle. Give edges at most {_WIDEST:g} apart."
        )
    return edges
