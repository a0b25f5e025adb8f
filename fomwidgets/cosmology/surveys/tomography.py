"""A photometric sample of galaxies, in bins of photometric redshift."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy

from fomwidgets.core.checks import count, within
from fomwidgets.core.errors import InputError
from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics.structure import DZ, MAX_REDSHIFT, Z
from fomwidgets.cosmology.surveys.arguments import redshift_edges

_OUTLIER_OFFSET = 0.1
_MAX_BINS = 20
_ARCMIN2_PER_STERADIAN = (60 * np.degrees(1)) ** 2


class Galaxies:
    """The bins' `edges`, their `numbers` per steradian, and their n_i(z).

    The sample is `given` by the arguments of `lensing_survey`. Those with the `prefix` take precedence.
    """

    def __init__(self, given: Mapping[str, Any], prefix: str = "") -> None:
        own = {k.removeprefix(prefix): x for k, x in given.items() if k.startswith(prefix)}
        given = {**given} | {name: x for name, x in own.items() if x is not None}
        density = within(given["density"], f"{prefix}density (per arcmin²)", 0.001, 1000)
        depth = within(given["depth"], f"{prefix}depth", 0.1, 2)
        tail = within(given["tail"], f"{prefix}tail", 0.5, 5)
        self._width = within(given["photo_z_error"], f"{prefix}photo_z_error", 0.005, 0.5) * (1 + Z)
        self._outliers = within(given["outliers"], "outliers", 0, 1)

        shape = Z**2 * np.exp(-scipy.special.gammaincinv(3 / tail, 0.5) * (Z / depth) ** tail)
        self._total = shape * density * _ARCMIN2_PER_STERADIAN / (shape @ DZ)
        if np.iterable(bins := given["bins"]):
            self.edges = redshift_edges(bins, f"{prefix}bins", _MAX_BINS, MAX_REDSHIFT)
        else:
            shares = np.linspace(0, 1, count(bins, f"{prefix}bins", _MAX_BINS) + 1)
            inner = np.interp(shares[1:-1], np.cumsum(shape * DZ) / (shape @ DZ), Z + DZ / 2)
            self.edges = np.r_[-np.inf, inner, np.inf]

        self.numbers = self._counts(np.zeros(1)) @ DZ
        if (empty := self.numbers < 1e-6 * (self._total @ DZ)).any():
            i = empty.argmax()
            raise InputError(
                f"In {prefix}bins, the bin from {self.edges[i]:g} to {self.edges[i + 1]:g} is empty "
                f"at a depth of {depth:g}. Leave it out, or join it to the next."
            )

    def distributions(self, photo_z_bias: Array) -> Array:
        """n_i(z), shape (bins, z), given each bin's photo-z bias. Each integrates to 1."""
        counts = self._counts(photo_z_bias)
        return counts / (counts @ DZ)[:, None]

    def _counts(self, photo_z_bias: Array) -> Array:
        z, ends = Z + np.outer(photo_z_bias, 1 + Z), np.array([self.edges[:-1], self.edges[1:]])
        offsets = np.array([0, _OUTLIER_OFFSET])[:, None, None, None]
        usual, outlying = scipy.special.ndtr((ends[..., None] - z + offsets) / self._width)
        lower, upper = (1 - self._outliers) * usual + self._outliers * outlying
        return self._total * (upper - lower)
