"""Leaving out the derived parameters of a covariance, which would make it singular."""

import numpy as np

from fomwidgets.core import linalg
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import HELD_BY_DEFAULT, independent_names
from fomwidgets.io.matrices.theta import angles

_UNEXPLAINED = 1e-3  # the most of a derived parameter's variance that a linear fit leaves


def independent_columns(names: tuple[str, ...], covariance: Array) -> list[int]:
    """The columns of an independent set: h or H0 before θ, and otherwise the earliest."""
    columns = {name: column for column, name in enumerate(names)}
    for angle in angles(names):
        column = columns.pop(angle)
        if "h" not in columns and "H0" not in columns:
            columns["h"] = column  # which it will become
    ordered = tuple(sorted(columns, key=lambda name: name not in ("h", "H0")))
    held = tuple(name for name in HELD_BY_DEFAULT if name not in columns)
    kept = [columns[name] for name in independent_names(held + ordered) if name not in held]

    # Beside omegam, omegade is derived only if omegak was indeed held. The covariance tells.
    unit, _ = linalg.unit_diagonal(covariance)
    for column in (columns[name] for name in independent_names(ordered)):
        if column not in kept:
            cross = unit[kept, column]
            explained = cross @ linalg.solve(unit[np.ix_(kept, kept)], cross) if kept else 0
            if 1 - explained > _UNEXPLAINED:
                kept.append(column)
    return sorted(kept)
