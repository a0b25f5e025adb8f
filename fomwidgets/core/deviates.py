"""Evenly spread random points, any stretch of which costs the same to make.

They are Sobol's points, in several replicates that each have their own random digital shift. After
one block of points the shifts are drawn afresh, so a long run never has to count its way forward.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from fomwidgets.core.linalg import Array

_BITS, _BLOCK = 30, 2**14
_BAND = 16  # dimensions come in bands, so that the first few do not depend on how many are needed


class Deviates(NamedTuple):
    """The same points as `uniform` and as `normal` deviates, shape (dimensions, replicates × points)."""

    uniform: Array
    normal: Array


def deviates(seed: int, dimensions: int, start: int, stop: int, replicates: int) -> Deviates:
    """The points from `start` to `stop` of each replicate."""
    width, pieces = _BAND * math.ceil(dimensions / _BAND), []
    for block in range(start // _BLOCK, math.ceil(stop / _BLOCK)):
        generator = np.random.default_rng([seed, block])
        shifts = generator.integers(2**_BITS, size=(width, replicates, 1))
        span = slice(max(start - block * _BLOCK, 0), stop - block * _BLOCK)
        pieces.append(_digits(seed, width)[:dimensions, None, span] ^ shifts[:dimensions])
    uniform = (np.concatenate(pieces, axis=-1).reshape(dimensions, -1) + 0.5) / 2**_BITS
    return Deviates(uniform, scipy.special.ndtri(uniform))


@lru_cache(maxsize=8)
def _digits(seed: int, dimensions: int) -> Array:
    sobol = scipy.stats.qmc.Sobol(dimensions, bits=_BITS, rng=seed)
    return np.ascontiguousarray(sobol.random(_BLOCK).T * 2**_BITS, dtype=np.int32)
