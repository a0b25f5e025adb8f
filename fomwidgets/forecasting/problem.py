"""`Problem`: a question with the conventions applied, ready for the exact law or for sampling."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from fomwidgets.chains.chain import Chain
from fomwidgets.core import linalg, recipe, sky
from fomwidgets.core.deviates import deviates
from fomwidgets.core.errors import Caution, InputError, about, quoted, unknown
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.likelihood import OWN, Likelihood
from fomwidgets.core.linalg import Array
from fomwidgets.core.models import Model, completed, widened
from fomwidgets.core.parameters import (
    CONVERTIBLE,
    HELD_BY_DEFAULT,
    check_spelling,
    fiducial_values,
    varies,
)
from fomwidgets.core.prediction import has_model, is_straight
from fomwidgets.core.priors import Normal
from fomwidgets.core.ties import outline, ties_of
from fomwidgets.cosmology import conventions
from fomwidgets.cosmology.cmb_matrices import carried
from fomwidgets.cosmology.suspects import check_suspects
from fomwidgets.forecasting import alignment
from fomwidgets.forecasting.present import Present, from_samples
from fomwidgets.forecasting.question import Question
from fomwidgets.forecasting.reduction import Reduced, reduce, with_shared_priors
from fomwidgets.forecasting.roles import nested_pair, roles_of
from fomwidgets.forecasting.sampling.response import with_held
from fomwidgets.posterior import from_likelihood
from fomwidgets.posterior.from_chain import Fitted, Shape
from fomwidgets.posterior.marginal import Gaussian, Marginal
from fomwidgets.posterior.refinement import posteriors

MAX_NUMBERS = 50_000_000
_USUALLY_LEFT_OUT = {"neff": HELD_BY_DEFAULT["neff"], "alens": 1.0}


class Problem:
    """What a question comes to.

    Attributes
    ----------
    models, roles, pair
        The models, each naming what any of them names; their parameters' roles; and the models as a
        nested pair with Normal priors, if they are one.
    present
        Today's data as a Gaussian. For a likelihood, that only names its parameters.
    free, held
        The parameters of the problem: the named and then the common ones; and the rest, with values.
    probes
        What each probe adds to today's data.
    """

    def __init__(self, question: Question) -> None:
        self.question, current = question, question.current
        if isinstance(current, Fisher):
            current = carried(
                current,
                [n for model in question.models for n in model.names if n not in model.fixed],
            )
        self._current = current
        usual = current.held if isinstance(current, Present) else conventions.held_by(current)
        self.models = completed(question.models, usual)
        outlines = [*map(self._outline, self.models)]
        self.roles = roles = roles_of(outlines)
        self.pair = nested_pair(outlines, roles)
        self._check_size()
        self.named = (*roles.origin, *roles.held)
        self.held = {n: x for n, x in usual.items() if n not in roles.origin} | roles.held

        self.likelihood = current.suited_to(*outlines) if isinstance(current, Likelihood) else None
        self.present = self._present(usual)
        with about("Today's data"):
            self.gaussian = self._checked_gaussian()
        self.free = (
            *roles.origin,
            *(n for n in self.gaussian.names if n not in (*self.named, *self.held)),
        )
        self.frame = self.free, tuple(self.held), tuple(self.gaussian.centers.items())

        self.probes, matrices = {}, []
        moved = tuple(
            n for n, x in _USUALLY_LEFT_OUT.items() if n in self.free or self.held.get(n, x) != x
        )
        for label, given in question.probes.items():
            with about(f"Probe {label!r}"):
                probe = sky.counted_once(
                    given, lambda x: self._strength(_extended(x, self.free, moved))
                )
                whole = _extended(probe, self.free, moved)
                matrices.append(alignment.aligned_matrix(whole, *self.frame))
                _check_probe(whole, roles.tested, self.free + self.named)
                remainder = _remainder(probe, self.present.contains, self._is_own)
                self.probes[label] = _extended(remainder, self.free, moved)
        merits = linalg.figure_of_merit(np.array(matrices), len(roles.tested))
        self.detf_fom = dict(zip(self.probes, merits, strict=True))
        self._check_tested_appear()

    @property
    def fixed(self) -> dict[str, float]:
        """What was held in some probe."""
        names = {probe.names for probe in self.probes.values()}
        return {name: x for name, x in self.held.items() if any(varies(name, own) for own in names)}

    @property
    def matched_and_marginalized(self) -> tuple[list[str], list[str]]:
        """The parameters that some probe shares with today's data and the models, and all the others."""
        known = (*self.free, *self.held)
        theirs = dict.fromkeys(name for probe in self.probes.values() for name in probe.names)
        matched = [name for name in self.free if varies(name, (*theirs, *self.held))]
        current = self.question.current
        ours = current.sampled if isinstance(current, Chain) else self.free
        alone = [name for name in ours if not varies(name, (*matched, *self.named, *self.held))]
        return matched, alone + [name for name in theirs if not varies(name, known)]

    @property
    def cautions(self) -> Iterator[Caution]:
        """What was assumed, where the inputs do not say."""
        given = {**self.question.probes, "today's data": self.question.current}
        if cmb := [
            k for k, x in given.items() if isinstance(x, Fisher) and carried(x, self.free) is not x
        ]:
            yield Caution(
                f"{quoted(cmb, most=3)} held w0 and wa fixed, and looks like the CMB alone. It is carried to "
                "them through the acoustic angle, so its lensing is approximate. If it holds other data "
                "too, use a matrix in which they are free."
            )
        if twice := [k for k, x in self.question.probes.items() if sky.counts_twice(x)]:
            yield Caution(
                f"{quoted(twice, most=3)} sums surveys that look at the same sky in the same way. The "
                "strongest counts whole, and each other only for the sky that is left.",
                "on_new_sky",
                "To count one whole, add survey.on_new_sky() in its place.",
            )
        old = {
            label: x
            for label, probe in self.question.probes.items()
            if (x := probe.overlaps - {*self.present.contains})
        }
        if self._is_own and old:
            yield Caution(
                f"Part of {quoted(old, most=3)} is already published, in "
                f"{quoted(sorted(frozenset().union(*old.values())))}. Your data may hold that too, so "
                "only the unpublished part is counted.",
                "current_holds",
                "If they do not, pass entry.without() for all of it, or name what they do hold, as in "
                "entry.without('desi-dr2').",
            )

    @property
    def is_gaussian(self) -> bool:
        """Whether today's data are."""
        return not (self.likelihood or self.present.shape or self.present.posteriors)

    @cached_property
    def is_linear(self) -> bool:
        """Whether the data are Gaussian and no probe bends across the widest of their posteriors."""
        if not self.is_gaussian or self.question.simulate or any(map(ties_of, self.models)):
            return False
        modelled = [probe for probe in self.probes.values() if has_model(probe)]
        if not modelled or self.present.matched:
            return True
        clouds = [self._cloud(model) for model in self.at_width(max(self.question.prior_width))]
        values = {name: np.concatenate([cloud[name] for cloud in clouds]) for name in clouds[0]}
        free = np.column_stack([values[name] for name in self.free if name in values])
        return all(
            is_straight(alignment.aligned(probe, *self.frame), values, free) for probe in modelled
        )

    def reduced(
        self, probes: Sequence[str], widths: Sequence[float], shared: Mapping[str, Normal]
    ) -> Reduced:
        """A linear problem in the named parameters, less those that have these `shared` priors."""
        matrices = [alignment.aligned_matrix(self.probes[label], *self.frame) for label in probes]
        reduced = reduce(self.gaussian, np.array(matrices), self.free, self.roles)
        reduced = with_shared_priors(reduced, shared, np.array(widths))
        if self.present.matched:
            return Reduced(*self.present.matched_at(widths), reduced.gain)
        return reduced

    def at_width(self, width: float) -> list[Model]:
        """The models with their priors this much wider."""
        models = [widened(model, width, self.models[0].fixed) for model in self.models]
        return [self.with_flat_priors(model) for model in models]

    def with_flat_priors(self, model: Model) -> Model:
        """A model with priors on the parameters that a likelihood leaves too loose to do without."""
        return (
            from_likelihood.with_flat_priors(self.likelihood, model) if self.likelihood else model
        )

    @cached_property
    def marginal(self) -> Marginal:
        """Today's data, as a function of the parameters that the models name."""
        if self.likelihood:
            names = tuple(
                dict.fromkeys([*self.named, *self._outline(self.at_width(1)[0]).parameters])
            )
            return from_likelihood.least_squares(self.likelihood, names)
        if self.present.shape:
            return _fitted(self.present, self.named)
        # A center that is not known is taken to be where the probes were computed.
        gaussian, probes = self.gaussian, self.probes.values()
        wanted = {*self.named, *CONVERTIBLE, *self._wanted}
        kept = tuple(name for name in gaussian.names if name in wanted) or gaussian.names[:1]
        centers = {n: x for probe in probes for n, x in probe.centers.items() if n in kept}
        centers = fiducial_values(kept, centers | gaussian.centers)
        frame = self.named, tuple(self.held), tuple((name, centers[name]) for name in kept)
        return _gaussian(self.present.gaussian, *frame, self.present.error)

    def _strength(self, probe: Fisher) -> tuple[float, float]:
        """A probe's figure of merit; and, for those with none, its information on each parameter."""
        matrix = alignment.aligned_matrix(probe, *self.frame)
        merit = linalg.figure_of_merit(matrix, len(self.roles.tested))
        return float(merit), float(np.log1p(matrix.diagonal()).sum())

    def _outline(self, model: Model) -> Model:
        current = self._current
        return outline(
            model,
            (*(current.gaussian if isinstance(current, Present) else current).names, *self._wanted),
        )

    @cached_property
    def _wanted(self) -> dict[str, None]:
        return dict.fromkeys(
            name for probe in self.question.probes.values() for name in probe.names
        )

    @cached_property
    def _is_own(self) -> bool:
        """Whether today's data are the user's, so that we cannot tell which published ones they hold."""
        current, contains = self.question.current, self.present.contains
        unlabelled = isinstance(current, Fisher) and not recipe.is_labelled(current)
        return unlabelled or not contains or OWN in contains

    def _present(self, held: dict[str, float]) -> Present:
        current, widths = self._current, self.question.prior_width
        if isinstance(current, Present):
            return current
        if isinstance(current, Fisher):
            return Present(current, held, recipe.holdings(current))
        if isinstance(current, Chain):
            with about("Today's chain"):
                widest = [*map(self._outline, self.at_width(max(widths)))]
                return from_samples(current, widest, self.roles, self._wanted)

        # A parameter that the data lack may be tested only if a probe has it, and they truly say nothing.
        elsewhere = {*self.named} - {*self.roles.tested} | self._wanted.keys() - {
            *current.unmodelled
        }
        for model in self.at_width(max(widths)):
            from_likelihood.check_model(current, model, elsewhere)
        # Only its names and a point near its peak are used: to match and to convert the probes'.
        names = [n for n in (*self.marginal.names, *self.marginal.common) if n in current.names]
        start = dict(zip(current.names, current.point({}).tolist(), strict=True))
        gaussian = Fisher(names, np.eye(len(names)), {name: start[name] for name in names})
        return Present(gaussian, held, current.contains)

    def _checked_gaussian(self) -> Fisher:
        gaussian = self.present.gaussian
        check_spelling(gaussian.names, (*self.named, *self.held), "current.rename")
        if isinstance(self.question.current, Fisher):
            remedy = "marginalize it first with .marginalize()"
            check_suspects(
                gaussian.names, (), (*self.named, *self._wanted), "current.rename", remedy
            )
            conventions.check_nothing_held(gaussian, self.roles.tested, "current.independent_of")
        gaussian = gaussian.made_by(None).in_terms_of(*self.named, *self.held)
        informed = [
            name for name, x in zip(gaussian.names, gaussian.matrix.diagonal(), strict=True) if x
        ]
        if missing := [n for n in self.named if n in informed and n not in gaussian.centers]:
            raise InputError(
                f"The best fit of {quoted(missing)} is not known, and today's odds depend on it.",
                "center",
                "Give the matrix a center.",
            )
        return gaussian

    def _check_tested_appear(self) -> None:
        names = {self.gaussian.names, *(probe.names for probe in self.probes.values())}
        if absent := [n for n in self.roles.tested if not any(varies(n, own) for own in names)]:
            raise InputError(
                f"The models differ in {absent[0]!r}, which is in neither today's data "
                f"({quoted(self.gaussian.names)}) nor any probe.",
                "models",
                "Check its spelling, or pass models= that differ in these parameters.",
            )

    def _check_size(self) -> None:
        question, k = self.question, len(self.roles.origin)
        # E, the verdicts and the modes.
        each = len(question.floor) + 7 * len(self.models) + k * (k + 2)
        if (size := len(question.probes) * len(question.prior_width) * each) > MAX_NUMBERS:
            raise InputError(
                f"The result would hold {size:,} numbers, and the limit is {MAX_NUMBERS:,}. "
                "Use fewer probes, widths or floors in one call."
            )

    def _cloud(self, model: Model) -> dict[str, Array]:
        """Points of a model's posterior, and well beyond it in the common parameters."""
        source = posteriors(self.marginal, model)
        posterior = source.at(source.levels)
        k, c = len(posterior.prior.names), len(posterior.common)
        draws = deviates(0, 1 + k + c, 0, 32 + 4 * (k + c), 1)
        cell, z, weights = posterior.draw(*draws)
        points = posterior.place(cell, z)
        common = (
            posterior.common_near(cell, points)
            + draws.normal[1 + k :].T @ posterior.cells.common_root[0].T
        )
        return with_held(posterior.named(np.hstack([points, common])[weights > 0]), self.held)


def truth_of(problem: Problem, name: str) -> Model | Chain:
    """Where the true values of a model come from, if the question's ``truth`` names it."""
    model, source = next(m for m in problem.models if m.name == name), problem.question.truth[name]
    with about(f"The truth of model {name!r}"):
        if isinstance(source, Chain):
            if not model.priors:
                raise InputError(
                    "That model fixes every parameter. Give their values, not a chain."
                )
            return source.keep(*model.priors)
        if strange := source.keys() - {*problem.roles.origin, *model.parameters}:
            raise unknown("parameter that some model frees:", min(strange), problem.roles.origin)
        return problem.with_flat_priors(replace(model, parameters={**model.parameters, **source}))


@lru_cache(maxsize=64)  # the same object again, so that its posteriors are found in their cache
def _fitted(present: Present, named: tuple[str, ...]) -> Marginal:
    return Fitted(Shape.from_record(present.shape or {}), present.gaussian, named, present.error)


@lru_cache(maxsize=64)
def _gaussian(
    data: Fisher,
    named: tuple[str, ...],
    held: tuple[str, ...],
    centers: alignment.Near,
    error: float,
) -> Marginal:
    kept = data.made_by(None).in_terms_of(*named, *held).keep(*dict(centers))
    return Gaussian(Fisher(kept.names, kept.matrix, dict(centers)), named, error)


@lru_cache(maxsize=1024)
def _remainder(probe: Fisher, contains: tuple[str, ...], own: bool) -> Fisher:
    return recipe.beyond(probe, {*contains, *probe.overlaps} if own else contains)


@lru_cache(maxsize=1024)
def _extended(probe: Fisher, free: tuple[str, ...], moved: tuple[str, ...]) -> Fisher:
    """The probe, with the `free` parameters that it lacks but that we know its dependence on."""
    return carried(conventions.following(probe, moved), free)


@lru_cache(maxsize=1024)
def _check_probe(probe: Fisher, tested: tuple[str, ...], used: tuple[str, ...]) -> None:
    check_suspects(probe.names, (), used, "rename", "marginalize it first with .marginalize()")
    conventions.check_nothing_held(probe, tested, "independent_of")
