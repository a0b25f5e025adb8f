"""`Likelihood`: data with Gaussian noise and a nonlinear model, such as today's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fomwidgets.core import emulation, recipe
from fomwidgets.core.checks import flag, within
from fomwidgets.core.equation_of_state import HISTORY
from fomwidgets.core.errors import InputError, quoted, unknown
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.matrix_checks import checked_names, numbers
from fomwidgets.core.models import Model
from fomwidgets.core.parameters import (
    HELD_BY_DEFAULT,
    check_spelling,
    independent_names,
    is_cosmological,
    varies,
    would_depend,
)
from fomwidgets.core.prediction import at_history, predict

OWN = "your data"
"""In `Likelihood.contains`: a part that may hold published data without saying so."""


@dataclass(frozen=True, eq=False, repr=False)
class Likelihood:
    """χ² = |residuals(θ)|². `today` makes these, and `forecast` takes one as ``current``.

    Add another, or a `Fisher` with a center, to join independent data.

    Attributes
    ----------
    names, start, steps
        The columns of θ, a point that fits fairly well, and steps for finite differences.
    residuals
        Maps points, shape (..., n), to residuals in units of the noise, shape (..., m).
    held
        What is fixed unless a model frees it. A name that is not in `names` cannot be freed.
    bounds
        Physical limits, which a flat prior respects.
    contains
        The data sets inside it, which a probe may overlap.
    variants
        The likelihood that takes over once a model moves one of these from its held value.
    ranges
        The flat prior of each parameter that, if it is free, is too loose to count as Gaussian.
    unmodelled
        Parameters that the observations measure, but that `residuals` leaves out.
    observations
        The kinds of observation that it uses. It cannot be added to other data that use one of them.
    loose
        Parameters that these data leave too loose to be freed, until another likelihood is added.
    outside
        For a model that holds only in some region. It maps points to the limits that they break: for
        each limit in words, whether each point is beyond it. There `residuals` only leads a fit back.
    is_rough, ln_peak
        Whether it may be far from Gaussian in any parameter; and ln L where the residuals are zero.
    """

    names: tuple[str, ...]
    start: Array
    steps: Array
    residuals: Callable[[Array], Array]
    held: Mapping[str, float] = field(default_factory=dict)
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    contains: tuple[str, ...] = ()
    variants: Mapping[str, Likelihood] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    unmodelled: tuple[str, ...] = ()
    observations: tuple[str, ...] = ()
    loose: tuple[str, ...] = ()
    outside: Callable[[Array], Mapping[str, Array]] | None = None
    is_rough: bool = False
    ln_peak: float = 0.0

    def __post_init__(self) -> None:
        names = checked_names(self.names)
        start, steps = (
            numbers(x, "start and steps", (len(names),)) for x in (self.start, self.steps)
        )
        vars(self).update(names=names, start=start, steps=steps)

    @classmethod
    def from_function(
        cls,
        names: Iterable[str],
        ln_likelihood: Callable[[Array], Any],
        start: ArrayLike,
        *,
        bounds: Mapping[str, tuple[float, float]] | None = None,
        executor: Any = None,
        reach: float = 7,
        emulate: bool = True,
    ) -> Likelihood:
        """Today's data, from your own ln L. It is called here, to build an emulator, and never again.

        Parameters
        ----------
        names, start
            Up to 40 parameters, and a point that fits fairly well. A separate peak, far from it, is not
            found.
        ln_likelihood
            Maps points, shape (N, n), to shape (N,); or one point to a number. It holds no priors.
        bounds
            The range of any parameter outside which the function must not be called.
        executor
            Anything with the ``submit`` of `concurrent.futures`, to make the calls in parallel.
        reach
            How many σ from the peak the emulator must hold. A model that lies further out is refused.
        emulate
            If False, every forecast calls the function itself, perhaps a million times. So does one with a
            function of many points at once that cannot be emulated.
        """
        names, ends = checked_names(names), dict(bounds or {})
        within(len(names), "The number of parameters", 1, emulation.MAX_PARAMETERS)
        if strange := [name for name in ends if name not in names]:
            raise unknown("parameter", strange[0], names)
        box = numbers(
            [ends.get(name, (-np.inf, np.inf)) for name in names], "bounds", (len(names), 2)
        ).T
        point = numbers(start, "start", (len(names),))
        if (
            not callable(ln_likelihood)
            or not ((box[0] <= point) & (point <= box[1]) & (box[0] < box[1])).all()
        ):
            raise InputError(
                "Give a function, and a start that is a number within the bounds for each name."
            )
        function = emulation.Function(ln_likelihood, names, point, executor)
        residuals, ln_peak, reached = emulation.learnt(
            function, point, box, within(reach, "reach", 3, 30), flag(emulate, "emulate")
        )
        errors = np.linalg.norm(np.linalg.inv(residuals.whitening), axis=0)
        limits = np.where(np.isfinite(box), box, residuals.peak + np.outer([-50, 50], errors))
        lacking = {
            n: x
            for n, x in HELD_BY_DEFAULT.items()
            if is_cosmological(names) and not varies(n, names)
        }
        return cls(
            names,
            residuals.peak,
            1e-3 / np.linalg.norm(residuals.whitening, axis=1),
            residuals,
            lacking,
            {
                n: (*x,)
                for n, x, is_cut in zip(
                    names, limits.T.tolist(), reached[0] | reached[1], strict=True
                )
                if is_cut
            },
            outside=residuals.outside if np.isfinite(residuals.depth) else None,
            is_rough=True,
            ln_peak=ln_peak,
        )

    def suited_to(self, *models: Model) -> Likelihood:
        """These data, with all that any of the models frees set free, so that their evidences compare."""
        for name, variant in self.variants.items():
            if any(
                model.parameters.get(name, self.held[name]) != self.held[name] for model in models
            ):
                return variant
        return self

    def point(self, values: Mapping[str, ArrayLike]) -> Array:
        """Points, shape (..., n), with these values, and the held or starting ones for the rest."""
        points = np.empty((*np.broadcast(0, *values.values()).shape, len(self.names)))
        points[...] = self._default
        for name, value in values.items():
            if name not in self.names:
                raise unknown("parameter", name, self.names)
            points[..., self.names.index(name)] = value
        return points

    def chi2(self, values: Mapping[str, ArrayLike]) -> Array:
        """χ² at these values, which may be arrays. It is ``inf`` where the model does not hold."""
        points = self.point(values)
        residuals = self.residuals(points)
        chi2 = np.fmin(np.vecdot(residuals, residuals), np.inf) - 2 * self.ln_peak
        if self.outside:
            return np.where(np.any([*self.outside(points).values()], axis=0), np.inf, chi2)[()]
        return chi2

    def __add__(self, other: Likelihood | Fisher) -> Likelihood:
        if isinstance(other, Fisher):
            other = _of_matrix(other, self)
        return _joined(self, other) if isinstance(other, Likelihood) else NotImplemented

    def __radd__(self, other: Fisher | int) -> Likelihood:
        if isinstance(other, Fisher):
            return self + other
        return self if other == 0 else NotImplemented  # so that sum() works

    @cached_property
    def _default(self) -> Array:
        return np.array([self.held.get(*pair) for pair in zip(self.names, self.start, strict=True)])

    def __repr__(self) -> str:
        return f"<Likelihood of {' + '.join(self.contains) or ', '.join(self.names)}>"


def _joined(one: Likelihood, other: Likelihood) -> Likelihood:
    parts = one, other
    mine, theirs = ({*part.contains, *part.observations} - {OWN} for part in parts)
    if shared := sorted(mine & theirs):
        raise InputError(
            f"Both use the same observations ({quoted(shared)}), which their sum would count twice. "
            "Choose one of them."
        )
    check_spelling(other.names, one.names)
    for part, rest in parts, parts[::-1]:
        for name, value in part.held.items():
            # A user's function has no free= of its own.
            yields = rest.is_rough and name not in rest.held
            if name in (*rest.names, *rest.held) and not yields and rest.held.get(name) != value:
                raise InputError(
                    f"One of these holds {name!r} at {value:g}, and the other does not. Give both the "
                    "same free= and fixed=; in a matrix, it must be free."
                )
    locked = {name for part in parts for name in part.held if name not in part.names}
    columns = {
        name: (start, step)
        for part in parts[::-1]
        for name, start, step in zip(part.names, part.start, part.steps, strict=True)
    }
    names = tuple(name for name in dict.fromkeys(one.names + other.names) if name not in locked)
    start, steps = np.transpose([columns[name] for name in names])
    joined = _Joined(names, parts)
    return Likelihood(
        names,
        start,
        steps,
        joined,
        held={**other.held, **one.held},
        bounds={**other.bounds, **one.bounds},
        contains=tuple(dict.fromkeys((one.contains or (OWN,)) + (other.contains or (OWN,)))),
        variants={
            name: _joined(*(part.variants.get(name, part) for part in parts))
            for name in {**one.variants, **other.variants}
            if name not in locked
        },
        ranges={**other.ranges, **one.ranges},
        unmodelled=one.unmodelled + other.unmodelled,
        observations=one.observations + other.observations,
        loose=tuple(name for name in one.loose if name in other.loose),
        outside=joined.outside if one.outside or other.outside else None,
        is_rough=one.is_rough or other.is_rough,
        ln_peak=one.ln_peak + other.ln_peak,
    )


def _of_matrix(matrix: Fisher, beside: Likelihood) -> Likelihood:
    """A matrix as data, in the parameters of the likelihood `beside` it and any that it alone has."""
    informed = (name for name, x in zip(matrix.names, matrix.matrix.diagonal(), strict=True) if x)
    if missing := [name for name in informed if name not in matrix.centers]:
        raise InputError(
            f"The matrix has no center for {quoted(missing)}, so it says nothing of what was measured.",
            "center",
            "Give it a center; or, if it is a future survey, pass it to forecast() as a probe.",
        )
    known = (*beside.names, *(name for name in beside.held if name not in beside.names))
    check_spelling(matrix.names, known)
    # What it would feel but lacks was held when it was made, so no model may free that.
    locked = {n: x for n, x in HELD_BY_DEFAULT.items() if would_depend(matrix.names, n)}
    held = {**beside.held, **locked}
    new = [name for name in independent_names((*known, *matrix.centers)) if name not in known]
    columns = dict(zip(beside.names, zip(beside.start, beside.steps, strict=True), strict=True))
    columns |= {
        name: (matrix.centers[name], 1e-3 * (matrix.over([name]).item() or 1) ** -0.5)
        for name in new
    }
    names = tuple(name for name in columns if name not in locked)
    start, steps = np.transpose([columns[name] for name in names])
    contains = recipe.holdings(matrix) + (() if recipe.is_labelled(matrix) else (OWN,))
    residuals = _FromCenter(matrix, names, held)
    return Likelihood(names, start, steps, residuals, held, contains=contains, loose=beside.loose)


# These are classes, not closures, so that a likelihood can be sent to a worker.


@dataclass(frozen=True, eq=False)
class _Joined:
    names: tuple[str, ...]
    parts: tuple[Likelihood, ...]

    takes_history = True

    def __call__(self, points: Array, history: Array | None = None) -> Array:
        residuals = [
            at_history(part.residuals, self._own(part, points), history) for part in self.parts
        ]
        return np.concatenate(residuals, axis=-1)

    def outside(self, points: Array) -> dict[str, Array]:
        found = (part.outside(self._own(part, points)) for part in self.parts if part.outside)
        return {limit: beyond for limits in found for limit, beyond in limits.items()}

    def _own(self, part: Likelihood, points: Array) -> Array:
        values = dict(zip(self.names, np.moveaxis(points, -1, 0), strict=True))
        return part.point({name: values[name] for name in part.names if name in values})


@dataclass(frozen=True, eq=False)
class _FromCenter:
    matrix: Fisher
    names: tuple[str, ...]
    held: Mapping[str, float]

    takes_history = True

    def __call__(self, points: Array, history: Array | None = None) -> Array:
        rows = points.reshape(-1, len(self.names))
        values = {name: np.full(len(rows), x) for name, x in self.held.items()}
        values |= dict(zip(self.names, rows.T, strict=True))
        if history is not None:
            values |= dict(zip(HISTORY, history.reshape(len(rows), -1).T, strict=True))
        measured = predict(self.matrix, {n: np.array([x]) for n, x in self.matrix.centers.items()})
        residuals = predict(self.matrix, values) - measured
        return residuals.reshape(*points.shape[:-1], measured.shape[1])
