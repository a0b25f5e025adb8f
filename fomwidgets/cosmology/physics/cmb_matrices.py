"""Carry a CMB matrix to the w0 and wa that its authors held fixed.

The CMB feels dark energy almost only through the acoustic angle θ*. So a matrix in h holds with h
replaced by the one that gives the same θ* at w0 = −1 and wa = 0. What this leaves out is the change in
its lensing.
"""

from collections.abc import Collection
from functools import partial

import numpy as np

from fomwidgets.core import calculus, linalg
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import HELD_BY_DEFAULT, fiducial_values, varies
from fomwidgets.core.probe import Modelled, Probe, with_held
from fomwidgets.cosmology.physics import background

WITH_LATE_DATA = "the CMB and later data"
"""The `kind` of a matrix that is known to hold more than the CMB, and so cannot be carried."""

_EARLY, _DARK_ENERGY = ("ommh2", "ombh2", "h"), ("w0", "wa")
# A CMB matrix measures ln θ* to the first of these, and this much better than ln h.
_WORST_ANGLE, _LEAST_GAIN = 2e-3, 8
_STEP = 1e-5


def with_dark_energy(data: Probe, free: Collection[str]) -> Probe:
    """The data, with w0 and wa added to each CMB matrix among them, if the problem leaves either `free`."""

    def replacement(part: Probe) -> Probe | None:
        if part.provenance.kind == WITH_LATE_DATA or {*_DARK_ENERGY}.isdisjoint(free):
            return part
        return _carried(part) if part.is_plain else None

    return data.rebuilt(replacement)


def _carried(part: Probe) -> Probe:
    held = tuple(name for name in HELD_BY_DEFAULT if name not in part.names)
    is_early = all(varies(name, part.names + held) for name in _EARLY)
    if not is_early or any(varies(name, part.names) for name in _DARK_ENERGY):
        return part
    others = ["logA"] if varies("logA", part.names + held) else []
    others += [name for name in ("mnu", "omegak") if varies(name, part.names)]
    matrix = Fisher.of(part.plain()).in_terms_of(*_EARLY, *others)
    if not {*_EARLY} <= {*matrix.names} or not {"sigma8", "S8"}.isdisjoint(matrix.names):
        return part
    center = HELD_BY_DEFAULT | fiducial_values(matrix.names, matrix.centers)
    names = matrix.names + _DARK_ENERGY
    point, at = np.array([center[name] for name in names]), names.index("h")
    to_angle = np.eye(len(names))
    to_angle[at] = calculus.slopes(partial(_with_angle, names, to_angle), point, _STEP)[:, at]

    # The matrix with ln θ* in the place of h. It then has nothing on w0 and wa.
    own = slice(len(matrix.names))
    root = linalg.square_root(matrix.matrix).T @ np.linalg.inv(to_angle[own, own])
    error = Fisher.from_slopes(matrix.names, root).sigma("h")
    if not error < min(_WORST_ANGLE, matrix.sigma("h") / center["h"] / _LEAST_GAIN):
        return part
    root = np.pad(root, [(0, 0), (0, len(_DARK_ENERGY))])
    centers = matrix.centers | {name: center[name] for name in _DARK_ENERGY}
    tangent = Fisher.from_slopes(names, root @ to_angle, centers)
    return Modelled(tangent.probe, partial(_with_angle, names, root))


def _with_angle(names: tuple[str, ...], root: Array, points: Array) -> Array:
    """Predictions that are linear in these parameters, once ln θ* has taken the place of h."""
    values = with_held(dict(zip(names, points.T, strict=True)), HELD_BY_DEFAULT)
    found = background.distances(background.rows_of(values), background.grid(()))
    values["h"] = np.log(found.theta_star)
    return np.column_stack([values[name] for name in names]) @ root.T
