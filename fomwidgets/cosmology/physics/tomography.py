"""A photometric sample of galaxies, in bins of photometric redshift."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy

from fomwidgets.core.checks import count, within
from fomwidgets.core.errors import InputError
from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics.structure import DZ, MAX_REDSHIFT, NARROWEST_BIN, Z
from fomwidgets.cosmology.surveys.arguments import redshift_edges

_OUTLIER_OFFSET = 0.1
_MAX_BINS = 20
_ARCMIN2_PER_STERADIAN = (60 * np.degrees(1)) ** 2


class Galaxies(NamedTuple):
    """The bins' edges, their numbers per steradian, and n_i(z) given each bin's photo-z bias."""

    edges: Array
    numbers: Array
    distributions: Callable[[Array], Array]


def galaxies(
    prefix: str, density: float, depth: float, tail: float, bins: Any, error: float, outliers: float
) -> Galaxies:
    """From the arguments of `lensing_survey`, which have this `prefix` in messages."""
    density = within(density, f"{prefix}density (per arcmin²)", 0.001, 1000)
    depth, tail = within(depth, f"{prefix}depth", 0.1, 2), within(tail, f"{prefix}tail", 0.5, 5)
    width = within(error, f"{prefix}photo_z_error", 0.005, 0.5) * (1 + Z)
    outliers = within(outliers, "outliers", 0, 1)

    total = Z**2 * np.exp(-scipy.special.gammaincinv(3 / tail, 0.5) * (Z / depth) ** tail)
    total *= density * _ARCMIN2_PER_STERADIAN / (total @ DZ)
    if np.iterable(bins):
        edges = redshift_edges(bins, f"{prefix}bins", _MAX_BINS, MAX_REDSHIFT, NARROWEST_BIN)
    else:
        shares = np.linspace(0, 1, count(bins, f"{prefix}bins", _MAX_BINS) + 1)
        inner = np.interp(shares[1:-1], np.cumsum(total * DZ) / (total @ DZ), Z + DZ / 2)
        edges = np.r_[-np.inf, inner, np.inf]

    def binned(photo_z_bias: Array) -> Array:
        def chance(offset: float) -> Array:
            z = Z + np.outer(photo_z_bias, 1 + Z) - offset
            above, below = scipy.special.ndtr(
                (np.array([edges[1:], edges[:-1]])[..., None] - z) / width
            )
            return above - below

        return total * ((1 - outliers) * chance(0) + outliers * chance(_OUTLIER_OFFSET))

    def distributions(photo_z_bias: Array) -> Array:
        counts = binned(photo_z_bias)
        return counts / (counts @ DZ)[:, None]

    numbers = binned(np.zeros(len(edges) - 1)) @ DZ
    if (empty := numbers < 1e-6 * (total @ DZ)).any():
        i = empty.argmax()
        raise InputError(
            f"In {prefix}bins, the bin from {edges[i]:g} to {edges[i + 1]:g} is empty at a depth "
            f"of {depth:g}. Leave it out, or join it to the next."
        )
    return Galaxies(edges, numbers, distributions)
