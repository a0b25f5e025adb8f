"""The checks on what a `Chain` is made from."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fomwidgets.chains.stated_prior import UNBOUNDED, Bounds
from fomwidgets.core.checks import distinct_parameters, real_array
from fomwidgets.core.errors import InputError, unknown
from fomwidgets.core.linalg import Array


def check_names(names: Sequence[Any]) -> None:
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError("samples must map one or more names, as strings, to arrays.")
    distinct_parameters(names)


def _column(values: Any, what: str, length: int | None) -> Array:
    column = real_array(values, what)
    if column.ndim != 1 or not len(column) or length not in (None, len(column)):
        wanted = length or "one or more"
        raise InputError(f"{what} must be a list of {wanted} numbers, not of shape {column.shape}.")
    return column


class KeptRows:
    """The rows that have weight. Their `weights` sum to 1."""

    def __init__(self, samples: Any, weights: ArrayLike | None) -> None:
        names = list(samples) if hasattr(samples, "keys") else []
        check_names(names)
        self._length = len(_column(samples[names[0]], f"The samples of {names[0]!r}", None))
        given = np.ones(self._length) if weights is None else weights
        share = _column(given, "The weights", self._length)
        least, most = share.min(), share.max()
        if not (least >= 0 and most < np.inf):
            row = int(np.argmin((share >= 0) & (share < np.inf)))
            raise InputError(
                f"Weights must be finite and not negative, but that of row {row} is {share[row]:g}. "
                "If these are log weights, pass np.exp(weights - weights.max())."
            )
        if not most:
            raise InputError("Every weight is zero, so the chain holds no posterior.")
        share = share / most
        share /= share.sum()
        self._rows = None if least > 1e-290 * most else np.flatnonzero(share)
        self.weights = share if self._rows is None else share[self._rows]
        self.weights.flags.writeable = False

    def of(self, values: ArrayLike, name: str) -> Array:
        """These rows of a column, as a copy that cannot be changed."""
        column = _column(values, f"The samples of {name!r}", self._length)
        column = column.copy() if self._rows is None else column[self._rows]
        if not np.isfinite(column).all():
            row = int(np.argmin(np.isfinite(column)))
            row = row if self._rows is None else self._rows[row]
            raise InputError(f"{name!r} is NaN or infinite in row {row}. Remove that row.")
        column.flags.writeable = False
        return column


def checked_bounds(bounds: Mapping[str, Any], columns: Mapping[str, Array]) -> dict[str, Bounds]:
    """Each column's (low, high) as floats, which must hold its samples. None stands for no limit."""
    checked = {}
    for name, ends in bounds.items():
        if name not in columns:
            raise unknown("parameter to bound:", name, columns)
        try:
            pairs = zip(ends, UNBOUNDED, strict=True)
            low, high = (float(limit if end is None else end) for end, limit in pairs)
        except (TypeError, ValueError):
            low = high = np.nan
        if not low < high:
            raise InputError(f"The bounds of {name!r} must be (low, high) in order, not {ends!r}.")
        least, most = columns[name].min(), columns[name].max()
        slack = 1e-5 * max(abs(least), abs(most))  # files round their samples
        if least < low - slack or most > high + slack:
            raise InputError(
                f"The samples of {name!r} run from {least:g} to {most:g}, outside its bounds "
                f"({low:g}, {high:g}). Check the bounds and their units."
            )
        checked[name] = low, high
    return checked
