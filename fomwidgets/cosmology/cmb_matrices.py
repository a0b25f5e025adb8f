"""Carry a CMB matrix to the w0 and wa that its authors held fixed.

The CMB feels dark energy almost only through the acoustic angle θ*. So a matrix in h holds with h
replaced by the one that gives the same θ* at w0 = −1 and wa = 0. What this leaves out is the change in
its lensing.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from fomwidgets.core import linalg, recipe
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import HELD_BY_DEFAULT, fiducial_values, varies
from fomwidgets.core.prediction import is_plain
from fomwidgets.core.probes import with_model
from fomwidgets.cosmology.physics import background

WITH_LATE_DATA = "the CMB and later data"
"""The `kind` of a matrix that is known to hold more than the CMB, and so cannot be carried."""

_EARLY, _DARK_ENERGY = ("ommh2", "ombh2", "h"), ("w0", "wa")
# A CMB matrix measures ln θ* to the first of these, and this much better than ln h.
_WORST_ANGLE, _LEAST_GAIN = 2e-3, 8
_STEP = 1e-5


def carried(data: Fisher, free: Collection[str]) -> Fisher:
    """The data, with w0 and wa added to each CMB matrix among them, if the problem leaves either `free`."""
    return _carried(data) if not {*_DARK_ENERGY}.isdisjoint(free) else data


@lru_cache(maxsize=1024)
def _carried(data: Fisher) -> Fisher:
    def replacement(part: Fisher) -> Fisher | None:
        entry = recipe.entry_of(part)
        if entry and entry.provenance.kind == WITH_LATE_DATA:
            return part
        return _with_dark_energy(part) if is_plain(part) else None

    return recipe.rebuilt(data, replacement)


def _with_dark_energy(part: Fisher) -> Fisher:
    held = tuple(name for name in HELD_BY_DEFAULT if name not in part.names)
    if any(varies(name, part.names) for name in _DARK_ENERGY) or not all(
        varies(n, part.names + held) for n in _EARLY
    ):
        return part
    others = ["logA"] if varies("logA", part.names + held) else []
    others += [name for name in ("mnu", "omegak") if varies(name, part.names)]
    matrix = part.made_by(None).in_terms_of(*_EARLY, *others)
    if not {*_EARLY} <= {*matrix.names} or not {"sigma8", "S8"}.isdisjoint(matrix.names):
        return part
    center = HELD_BY_DEFAULT | fiducial_values(matrix.names, matrix.centers)
    names = matrix.names + _DARK_ENERGY
    point, at = np.array([center[name] for name in names]), names.index("h")
    angle, steps = _Angle(names, np.eye(len(names))), _STEP * np.eye(len(names))
    to_angle = np.eye(len(names))
    to_angle[at] = (angle(point + steps) - angle(point - steps))[:, at] / (2 * _STEP)

    # The matrix with ln θ* in the place of h. It then has nothing on w0 and wa.
    own = slice(len(matrix.names))
    root = linalg.square_root(matrix.matrix).T @ np.linalg.inv(to_angle[own, own])
    error = Fisher.from_slopes(matrix.names, root).sigma("h")
    if not error < min(_WORST_ANGLE, matrix.sigma("h") / center["h"] / _LEAST_GAIN):
        return part
    root = np.pad(root, [(0, 0), (0, len(_DARK_ENERGY))])
    centers = matrix.centers | {name: center[name] for name in _DARK_ENERGY}
    return with_model(Fisher.from_slopes(names, root @ to_angle, centers), _Angle(names, root))


@dataclass(frozen=True, eq=False)
class _Angle:
    """Predictions that are linear in these parameters, once ln θ* has taken the place of h."""

    names: tuple[str, ...]
    root: Array

    def __call__(self, points: Array) -> Array:
        values: dict[str, Any] = HELD_BY_DEFAULT | dict(zip(self.names, points.T, strict=True))
        rows = np.column_stack(
            np.broadcast_arrays(*(values[name] for name in background.WITH_NEFF))
        )
        values["h"] = np.log(background.distances(rows, background.grid(())).theta_star)
        return np.column_stack([values[name] for name in self.names]) @ self.root.T
