"""`Likelihood`: today's data as residuals, from a release, from a user's function, or as a sum."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fomwidgets.core.checks import checked_names, flag, numbers, within
from fomwidgets.core.errors import InputError, about, quoted, unknown
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.models import Model
from fomwidgets.core.parameters import check_spelling, check_suspects, varies, would_depend
from fomwidgets.core.priors import Uniform, is_within
from fomwidgets.core.record import Call
from fomwidgets.data import emulation, sums
from fomwidgets.data.base import Analysis, Data
from fomwidgets.data.saved import SavedPosteriors, record_of
from fomwidgets.posterior.marginal import LeastSquares, Marginal
from fomwidgets.posterior.refinement import Posteriors
from fomwidgets.posterior.rough import RoughSquares


@dataclass(frozen=True, eq=False, repr=False)
class Likelihood(Data):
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

    # These are not arguments, so that a copy with other residuals does not inherit them.
    origin: Call | None = field(default=None, init=False)
    terms: tuple[Any, ...] = field(default=(), init=False)

    def __post_init__(self) -> None:
        names, given = checked_names(self.names), (self.start, self.steps)
        start, steps = (numbers(x, "start and steps", (len(names),)) for x in given)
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
        cut = {
            n: (*x,) for n, x, y in zip(names, limits.T.tolist(), reached.T, strict=True) if y.any()
        }
        steps = 1e-3 / np.linalg.norm(residuals.whitening, axis=1)
        outside = residuals.outside if np.isfinite(residuals.depth) else None
        rough: dict[str, Any] = {"outside": outside, "is_rough": True, "ln_peak": ln_peak}
        return cls(names, residuals.peak, steps, residuals, bounds=cut, **rough)

    def suited_to(self, *models: Model) -> Likelihood:
        """These data, with all that any of the models frees set free, so that their evidences compare."""
        for name, variant in self.variants.items():
            usual = self.held[name]
            if any(model.parameters.get(name, usual) != usual for model in models):
                return variant
        return self

    def point(self, values: Mapping[str, ArrayLike]) -> Array:
        """Points, shape (..., n), with these values, and the held or starting ones for the rest."""
        points = np.empty((*np.broadcast(0, *values.values()).shape, len(self.names)))
        points[...] = [*self.fiducial.values()]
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
        if not isinstance(other, Likelihood | Fisher):
            return NotImplemented
        return _sum([term for x in (self, other) for term in getattr(x, "terms", ()) or [x]])

    def __radd__(self, other: Fisher | int) -> Likelihood:
        if isinstance(other, Fisher):
            return self + other
        return self if other == 0 else NotImplemented  # so that sum() works

    def __repr__(self) -> str:
        return f"<Likelihood of {' + '.join(self.contains) or ', '.join(self.names)}>"

    def made_by(self, origin: Call | None, **attributes: Any) -> Self:
        """Note the call that makes these data again, so that a result can write that down."""
        vars(self).update(attributes, origin=origin)
        return self

    @cached_property
    def fiducial(self) -> Mapping[str, float]:
        return {
            n: self.held.get(n, x) for n, x in zip(self.names, self.start.tolist(), strict=True)
        }

    @property
    def follows_history(self) -> bool:
        return getattr(self.residuals, "follows_history", False) or super().follows_history

    @property
    def name(self) -> str | None:
        is_named = self.origin and self.origin.function == "today" and not self.origin.keywords
        return self.origin.arguments[0] if self.origin and is_named else None

    @property
    def functions(self) -> list[Any]:
        return [self.residuals]

    def describe(self) -> str:
        settings = self.origin.keywords if self.origin else {}
        free = [f"{name} free" for name in settings.get("free", ())]
        fixed = [f"{name} = {x:g}" for name, x in settings.get("fixed", {}).items()]
        sets = ("+" if self.is_shareable else " + ").join(self.contains)
        return ", ".join([sets or "your likelihood", *free, *fixed])

    def fingerprint(self) -> list[float]:
        return (
            []
            if self.origin
            else np.ravel(self.residuals(self.point({})[None] + self.steps)).tolist()
        )

    def record(self) -> Call | None:
        return self.origin

    def recorded(self, analysis: Analysis, sources: Callable[[], list[Posteriors]]) -> Any:
        if self.origin:
            return self
        fits = dict(
            zip((x.name for x in analysis.models[1:]), self.delta_chi2(analysis), strict=True)
        )
        return SavedPosteriors(
            self.fiducial, self.held, self.contains, [*map(record_of, sources())], fits
        )

    def renamed(self, new: Mapping[str, str]) -> Likelihood:
        if new.keys().isdisjoint(self.names):
            return self
        if self.terms:
            return _sum(self.terms, new)
        keyed: dict[str, Any] = {
            key: {new.get(name, name): x for name, x in getattr(self, key).items()}
            for key in ("held", "bounds", "ranges")
        }
        return replace(self, names=tuple(new.get(name, name) for name in self.names), **keyed)

    def with_flat_priors(self, model: Model) -> Model:
        ranges = {**self.ranges, **self.bounds}
        loose = (name for name in ranges if name not in (*model.names, *self.held))
        return model.updated({name: Uniform(*ranges[name]) for name in loose})

    def settled(self, analysis: Analysis) -> Data:
        # A parameter that the data lack may be tested only if a probe has it, and they truly say nothing.
        elsewhere = analysis.wanted.keys() - {*self.unmodelled}
        if analysis.wanted:
            elsewhere |= {*analysis.named} - {*analysis.tested}
        with about("Today's data"):
            check_suspects(
                self.names, (*analysis.named, *analysis.wanted), "current.rename", self.held
            )
        for model in analysis.at_width(analysis.widest):
            with about(f"Model {model.name!r}"):
                self._check(analysis.as_seen(model), analysis.tested, elsewhere)
        return self.suited_to(*analysis.seen)

    def marginal(self, analysis: Analysis) -> Marginal:
        bounded = self.with_flat_priors(analysis.seen[0]).parameters
        names = tuple(dict.fromkeys([*analysis.named, *bounded]))
        return analysis.cache(RoughSquares if self.is_rough else LeastSquares, self, names)

    def check_simulable(self, analysis: Analysis) -> None:
        if self.is_rough and analysis.marginal.common:
            raise InputError(
                "To simulate on your own function, give every one of its parameters a prior in the models."
            )

    def _check(self, model: Model, tested: Sequence[str], elsewhere: set[str]) -> None:
        """Refuse a model that these data cannot judge. `elsewhere` are parameters that a probe measures."""
        felt = {n: x for n, x in self.assumed.items() if would_depend(self.names, n, tested)}
        held = felt | dict(self.held)
        check_spelling(model.parameters, (*self.names, *held), "models")
        for name in self.loose:
            if name in model.priors or name not in (*held, *model.fixed):
                raise InputError(
                    f"These data alone leave {name!r} too loose. Add BAO or supernovae."
                )
        for name, value in model.parameters.items():
            if name in self.bounds and not is_within(value, *self.bounds[name]):
                low, high = self.bounds[name]
                raise InputError(
                    f"With these data {name!r} must stay from {low:g} to {high:g}, which {value} "
                    "does not. Fix it there, or give it a Uniform prior in that range."
                )
            if name in self.names or value == self.assumed.get(name):
                continue
            if name in held:
                raise InputError(
                    f"These data hold {name!r} at {held[name]:g}, and are not valid for "
                    "any other value. Use a chain or a Fisher matrix in which it is free."
                )
            if varies(name, self.names):
                raise InputError(
                    f"With these data, state {name!r} through {quoted(self.names)}, or "
                    "use best_fit(data, model).gaussian as today's data."
                )
            if name in self.unmodelled and name not in elsewhere:
                raise InputError(
                    f"The observations behind these data measure {name!r}, but their likelihood "
                    "leaves it out, so it cannot judge this model. Use a chain or a Fisher matrix "
                    "in which it is free."
                )
            if name not in elsewhere:
                raise InputError(
                    f"These data have no parameter {name!r}: they have {quoted(self.names)}.",
                    "models",
                    "Check its spelling, or leave it out of the model.",
                )


def _sum(terms: Iterable[Likelihood | Fisher], new: Mapping[str, str] | None = None) -> Likelihood:
    """Independent data, joined. The order of the terms changes nothing."""
    listed = sums.respelt(terms, new or {})
    parts = [Likelihood(**sums.as_residuals(x)) if isinstance(x, Fisher) else x for x in listed]
    total = _joined(sorted(parts, key=lambda x: (not x.ranges, -len(x.names), x.names, [*x.start])))
    is_written = all(x.origin if isinstance(x, Likelihood) else sums.is_written(x) for x in listed)
    return total.made_by(Call("sum", (listed,)) if is_written else None, terms=tuple(listed))


def _joined(parts: Sequence[Likelihood]) -> Likelihood:
    fields = sums.joined(parts)
    freed = {name for part in parts for name in part.variants if name in fields["names"]}
    variants = {name: _joined([x.variants.get(name, x) for x in parts]) for name in freed}
    return Likelihood(**fields, variants=variants)
