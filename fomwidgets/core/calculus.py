"""The package's one derivative."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from fomwidgets.core.linalg import Array


def slopes(function: Callable[[Array], Array], point: Array, steps: ArrayLike) -> Array:
    """The derivatives of a function at a point, shape (n, ...), by central differences.

    `function` maps points, shape (N, n), to values, (N, ...), and is called once. `steps` is one
    number, or one for each of the n parameters.
    """
    shifts = np.eye(len(point)) * steps
    above, below = np.split(function(np.vstack([point + shifts, point - shifts])), 2)
    return ((above - below).T / (2 * shifts.diagonal())).T
