"""How independent data are joined: in one set of parameters, within all their bounds, and each once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from fomwidgets.core import entries, operations
from fomwidgets.core.equation_of_state import HISTORY
from fomwidgets.core.errors import InputError, quoted
from fomwidgets.core.fisher import Fisher, check_apart
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import (
    CONVERTIBLE,
    HELD_BY_DEFAULT,
    check_spelling,
    expressed,
    fiducial_values,
    independent_names,
    is_cosmological,
    lacking,
    respelling,
    would_depend,
)
from fomwidgets.core.probe import Probe, at_history, with_held
from fomwidgets.data.base import OWN

_LATE = {
    "h",
    "H0",
    "omegam",
    "omegade",
    "w0",
}  # to measure any of these pins what the CMB leaves loose

Term = Any  # a `Likelihood`, which imports this module; or, where that is said, a `Fisher`


def respelt(terms: Iterable[Term], new: Mapping[str, str]) -> list[Term]:
    """Likelihoods and matrices, in our spelling and with any other `new` names."""
    terms = list(terms)
    new = {**respelling(*(getattr(x, "probe", x).fiducial for x in terms)), **new}
    return [
        Fisher.of(operations.respelt(x.probe, new)) if isinstance(x, Fisher) else x.renamed(new)
        for x in terms
    ]


def is_written(matrix: Fisher) -> bool:
    """Whether a matrix can be written down whole, since it has no user's function."""
    return all(part.is_built_in for part in matrix.probe.models)


def as_residuals(matrix: Fisher) -> dict[str, Any]:
    """The arguments of the `Likelihood` that a matrix stands for. A step of 0 marks an empty row."""
    probe, information = matrix.probe, matrix.matrix.diagonal()
    informed = (name for name, x in zip(probe.names, information, strict=True) if x)
    if missing := [name for name in informed if name not in probe.centers]:
        raise InputError(
            f"The matrix has no center for {quoted(missing)}, so it says nothing of what was measured.",
            "center",
            "Give it a center; or, if it is a future survey, pass it to forecast() as a probe.",
        )
    center = fiducial_values(probe.names, probe.centers)
    # Each term of a sum was measured at its own center.
    terms = probe.parts if isinstance(probe, operations.Sum) else [probe]
    own = (
        fiducial_values(x.names, x.centers) if x.centers.keys() >= {*x.names} else center
        for x in terms
    )
    measured = [
        x.predict(with_held({"": np.zeros(1)}, at)) for x, at in zip(terms, own, strict=True)
    ]
    return {
        "names": probe.names,
        "start": [center[name] for name in probe.names],
        "steps": 1e-3 / np.sqrt(np.where(information > 0, information, np.inf)),
        "residuals": _FromCenter(probe, np.hstack(measured)[0]),
        "contains": entries.holdings(probe) + (() if entries.is_labelled(probe) else (OWN,)),
    }


def joined(parts: Sequence[Term]) -> dict[str, Any]:
    """The arguments of the `Likelihood` of a sum. The first part that has a parameter gives its start."""
    every = tuple(dict.fromkeys(name for part in parts for name in part.names))
    holdings = [*map(_held_by, parts)]
    for (one, held), (other, theirs) in permutations(zip(parts, holdings, strict=True), 2):
        published = getattr(other.residuals, "overlaps", ())
        check_apart(
            {*one.contains, *one.observations}
            & {*other.contains, *other.observations, *published} - {OWN}
        )
        check_spelling(other.names, one.names + CONVERTIBLE * is_cosmological(one.names))
        for name, value in held.items():
            # Only a release, which has ranges, was given a free= of its own.
            is_freed = other.ranges and name in other.names and name not in theirs
            if is_freed or theirs.get(name, value) != value:
                raise InputError(
                    f"One of these holds {name!r} at {value:g}, and the other does not. Give both the "
                    "same free= and fixed=; in a matrix, it must be free."
                )
    held = {name: x for one in holdings for name, x in one.items()}
    locked = [
        n for part, one in zip(parts, holdings, strict=True) for n in one if n not in part.names
    ]
    columns = {
        name: column
        for part in parts[::-1]
        for name, *column in zip(part.names, part.start, part.steps, strict=True)
        if column[1]
    }
    fixed = (*locked, *lacking(every))
    names = [
        n
        for n in independent_names((*fixed, *(n for n in every if n in columns)))
        if n not in fixed
    ]
    bounds, ranges = (
        _intersected(getattr(part, key) for part in parts) for key in ("bounds", "ranges")
    )
    residuals = _Joined(
        (*names,), (*parts,), held, {n: x for n, x in bounds.items() if n not in names}
    )
    is_tight = any(not x.loose and not _LATE.isdisjoint(x.names) for x in parts)
    has_limits = residuals.bounds.keys() - held.keys() or any(part.outside for part in parts)
    return {
        "names": names,
        "start": [columns[name][0] for name in names],
        "steps": [columns[name][1] for name in names],
        "residuals": residuals,
        "held": held,
        "bounds": {name: ends for name, ends in bounds.items() if name in names},
        "ranges": ranges,
        "contains": tuple(dict.fromkeys(x for part in parts for x in part.contains or (OWN,))),
        "unmodelled": tuple(name for part in parts for name in part.unmodelled),
        "observations": tuple(name for part in parts for name in part.observations),
        "loose": () if is_tight else tuple(name for part in parts for name in part.loose),
        "outside": residuals.outside if has_limits else None,
        "is_rough": any(part.is_rough for part in parts),
        "ln_peak": sum(part.ln_peak for part in parts),
    }


def _held_by(part: Term) -> dict[str, float]:
    """A parameter that affects these data but is missing from them was fixed by their authors."""
    return {n: x for n, x in HELD_BY_DEFAULT.items() if would_depend(part.names, n)} | dict(
        part.held
    )


def _intersected(
    ranges: Iterable[Mapping[str, tuple[float, float]]],
) -> dict[str, tuple[float, float]]:
    found: dict[str, tuple[float, float]] = {}
    for name, (low, high) in (item for one in ranges for item in one.items()):
        lows, highs = zip((low, high), found.get(name, (low, high)), strict=True)
        found[name] = max(lows), min(highs)
        if max(lows) >= min(highs):
            raise InputError(f"These data have bounds on {name!r} that no value meets. Widen one.")
    return found


# These are classes, not closures, so that a likelihood can be sent to a worker.


@dataclass(frozen=True, eq=False)
class _Joined:
    """The residuals of all the `parts`. The `bounds` are on parameters that follow from the `names`."""

    names: tuple[str, ...]
    parts: tuple[Term, ...]
    held: Mapping[str, float]
    bounds: Mapping[str, tuple[float, float]]

    takes_history = True

    @property
    def follows_history(self) -> bool:
        return all(part.follows_history for part in self.parts)

    def __call__(self, points: Array, history: Array | None = None) -> Array:
        found = self._each(points, lambda part, own: at_history(part.residuals, own, history))
        return np.concatenate(found, axis=-1)

    def outside(self, points: Array) -> dict[str, Array]:
        found = self._each(points, lambda part, own: part.outside(own) if part.outside else {})
        values = expressed(self._values(points), tuple(self.bounds))
        for name, (low, high) in self.bounds.items():
            beyond = ((values[name] < low) | (values[name] > high)).reshape(points.shape[:-1])
            found.append({f"{name} must stay from {low:g} to {high:g}": beyond})
        return {limit: beyond for limits in found for limit, beyond in limits.items()}

    def _values(self, points: Array) -> dict[str, Array]:
        columns = points.reshape(-1, len(self.names)).T
        return with_held(dict(zip(self.names, columns, strict=True)), self.held)

    def _each(self, points: Array, function: Callable[[Term, Array], Any]) -> list[Any]:
        """`function` of each part, and of the points in that part's own parameters."""
        wanted = tuple(name for part in self.parts for name in part.names)
        with np.errstate(all="ignore"):  # an impossible point comes out as NaN
            values = expressed(self._values(points), wanted)
        shaped = {name: x.reshape(points.shape[:-1]) for name, x in values.items()}
        own = ({name: shaped[name] for name in part.names if name in shaped} for part in self.parts)
        return [function(part, part.point(x)) for part, x in zip(self.parts, own, strict=True)]


class _FromCenter:
    """A probe's predictions, less those that were `measured`."""

    takes_history = True

    def __init__(self, probe: Probe, measured: Array) -> None:
        self.probe, self.measured = probe, measured
        self.overlaps, self.follows_history = probe.overlaps, probe.follows_history

    def __call__(self, points: Array, history: Array | None = None) -> Array:
        rows = points.reshape(-1, points.shape[-1])
        values = dict(zip(self.probe.names, rows.T, strict=True))
        if history is not None:
            values |= dict(zip(HISTORY, history.reshape(len(rows), -1).T, strict=True))
        return (self.probe.predict(values) - self.measured).reshape(
            *points.shape[:-1], len(self.measured)
        )
