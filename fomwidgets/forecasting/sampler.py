"""The variables of a result, from simulated futures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fomwidgets.chains.chain import Chain
from fomwidgets.core import equation_of_state, linalg
from fomwidgets.core.errors import InputError, about
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.models import Model, prior_probabilities
from fomwidgets.core.prediction import follows_history, has_model
from fomwidgets.core.ties import history_in
from fomwidgets.cosmology.releases.today import arguments_of
from fomwidgets.forecasting import nearest_law, significance
from fomwidgets.forecasting.problem import Problem, truth_of
from fomwidgets.forecasting.question import Current
from fomwidgets.forecasting.sampling import engine
from fomwidgets.forecasting.sampling.futures import Futures, Today
from fomwidgets.forecasting.sampling.simulation import Simulation
from fomwidgets.forecasting.sampling.utilities import checked_utilities
from fomwidgets.forecasting.versions import versions
from fomwidgets.posterior import stored
from fomwidgets.posterior.marginal import Gaussian, Marginal
from fomwidgets.posterior.refinement import Posteriors, posteriors

# The 1σ sampling errors in D and E at which the draws stop doubling.
_LINEAR_TARGETS, _TARGETS = (0.001, 0.01), (0.003, 0.05)
_MOST_MISMATCH = 0.002  # assumed: about the best error of any survey on a distance


class Sampler:
    """Samples the futures of a problem.

    If it is to `remember` them, it also serves any problem that differs from that one only in its
    threshold, floors or models' probabilities, or by having further probes.
    """

    def __init__(self, problem: Problem, remember: bool = False) -> None:
        self._problem, self._cache = problem, engine.Cache() if remember else None
        self._todays: dict[float, Today] = {}

    def variables(
        self, problem: Problem, labels: Sequence[str], widths: Sequence[float], executor: Any
    ) -> dict[str, Array]:
        """Today's odds, and the mean and error of D, E and each utility."""
        question, prior = problem.question, prior_probabilities(problem.models)
        if problem.is_linear:
            probes, todays = _linear(problem, labels, widths)
        else:
            probes = [(label, one) for label in labels for one in _versions(problem, label)]
            todays = [self.today(width) for width in widths]
        utilities = dict(question.utility)
        if len(prior) > 2:
            utilities = checked_utilities("best_model_probability") | utilities
        pair = problem.pair
        job = engine.Job(
            probes,
            todays,
            prior,
            Simulation if question.simulate else Futures,
            np.array(question.floor if len(prior) > 1 else []),
            question.threshold,
            utilities,
            question.seed,
            question.draws or (Simulation.least_draws if question.simulate else None),
            _LINEAR_TARGETS if problem.is_linear else _TARGETS,
            partial(nearest_law.at_null, pair=pair) if pair else None,
            None if problem.is_linear else self._cache,
        )
        values = _merged(engine.run(job, executor), [label for label, _ in probes])
        if len(prior) == 1:  # there is no verdict
            kept = ("draws", *utilities, *(f"{name}_error" for name in utilities))
            return {name: values[name] for name in kept}

        against = np.array([today.ln_evidence[0] - today.ln_evidence[1:] for today in todays])
        errors = np.array([today.ln_b_error for today in todays])
        values["ln_b01_now"], values["ln_b01_now_error"] = (
            x if len(prior) > 2 else x[:, 0] for x in (against, errors)
        )
        values["model_probability"] = np.array([today.shares(prior) for today in todays])
        return nearest_law.with_modes(values, todays, np.array(widths), pair) if pair else values

    def carried(self) -> Current:
        """Today's data as a result can carry them: a chain as its fit, a function as its posteriors."""
        problem, current = self._problem, self._problem.question.current
        if isinstance(current, Fisher) or arguments_of(current):
            return current
        if not problem.likelihood:
            return problem.present
        todays = [self.today(width) for width in problem.question.prior_width]
        sources = [x for today in todays for x in (*today.sources, *today.truths.values())]
        unique = dict.fromkeys(x for x in sources if isinstance(x, Posteriors))
        rivals, now = [model.name for model in problem.models[1:]], significance.today(problem)
        fits = dict(zip(rivals, np.reshape([*now.values()], (2, -1)).T.tolist(), strict=True))
        return replace(problem.present, posteriors=[*map(stored.to_record, unique)], fits=fits)

    def mismatch(self, labels: Sequence[str], widths: Sequence[float]) -> float | None:
        """The rms error in distances from matching a w(a) by w0 and wa, if some data know only those.

        A large one is refused.
        """
        problem = self._problem
        if not any(model.w for model in problem.models):
            return None
        current = problem.question.current
        limited = [
            f"Probe {label!r}" for label in labels if not follows_history(problem.probes[label])
        ]
        limited += [] if arguments_of(current) and problem.likelihood else ["Today's data"]
        worst = 0.0
        for posterior in (x for width in widths for x in self.today(width).posteriors):
            if (history := history_in(posterior.named(posterior.cells.center))) is not None:
                worst = max(
                    worst, float(posterior.shares @ equation_of_state.mismatch(history) ** 2) ** 0.5
                )
        if limited and worst > _MOST_MISMATCH:
            raise InputError(
                f"{limited[0]} knows only w0 and wa, and the best of those miss the distances of your "
                "w(a) by "
                f"{worst:.2%}, where the limit is {_MOST_MISMATCH:.1%}. Use today() and BAO or "
                "supernova surveys, "
                "which follow any w(a)."
            )
        return worst if limited else None

    def today(self, width: float) -> Today:
        """Each model's posterior at one prior width."""
        if width not in self._todays:
            self._todays[width] = _today(self._problem, width, None)
        return self._todays[width]


def _today(problem: Problem, width: float, data: Marginal | None) -> Today:
    question, models = problem.question, problem.at_width(width)
    truths = {
        i: truth_of(problem, model.name)
        for i, model in enumerate(models)
        if model.name in question.truth
    }
    places = [*models, *(x for x in truths.values() if isinstance(x, Model))]

    def source(model: Model) -> Posteriors:
        if problem.present.posteriors:
            return stored.Stored(problem.present.posteriors, model)
        return posteriors(data or problem.marginal, model, [x for x in places if x is not model])

    today = Today(
        [*map(source, models)],
        problem.held,
        question.uncertainty,
        {i: x if isinstance(x, Chain) else source(x) for i, x in truths.items()},
        min(truths, default=0),
        problem.present.error,
    )
    today.ln_b_error  # noqa: B018 (fit the posteriors here, not in every thread at once)
    return today


def _linear(
    problem: Problem, labels: Sequence[str], widths: Sequence[float]
) -> tuple[list[tuple[str, Fisher]], list[Today]]:
    """The probes and today's data, reduced to the named parameters."""
    origin, reduced = problem.roles.origin, problem.reduced(labels, widths, {})
    names, roots = (
        tuple(origin),
        dict(zip(labels, linalg.square_root(reduced.gain[:, 0]), strict=True)),
    )
    probes = [(label, Fisher.from_slopes(names, roots[label].T)) for label in labels]
    centers = np.array([*origin.values()]) + linalg.solve(reduced.information, reduced.pull)
    data = [
        Gaussian(Fisher.from_slopes(names, root.T, center), names)
        for root, center in zip(linalg.square_root(reduced.information), centers, strict=True)
    ]
    return probes, [_today(problem, x, data[i % len(data)]) for i, x in enumerate(widths)]


def _versions(problem: Problem, label: str) -> list[Fisher]:
    with about(f"Probe {label!r}"):
        if problem.question.simulate:
            _check_simulable(problem, problem.probes[label])
        return versions(problem, label)


def _check_simulable(problem: Problem, probe: Fisher) -> None:
    if not (problem.likelihood or isinstance(problem.question.current, Fisher)):
        raise InputError(
            "simulate=True needs today's likelihood: pass today(...) or a Fisher, not a chain."
        )
    if problem.likelihood and problem.likelihood.is_rough and problem.marginal.common:
        raise InputError(
            "To simulate on your own function, give every one of its parameters a prior in the models."
        )
    if not has_model(probe):
        raise InputError(
            "It is only a matrix, and a simulation needs its nonlinear model. Use a catalogue entry, "
            "bao_survey(), supernova_survey() or an Experiment."
        )


def _merged(values: dict[str, Array], labels: list[str]) -> dict[str, Array]:
    """Keep each probe's first version, and add to its errors how far the others are from it."""
    firsts = [i for i, label in enumerate(labels) if i == 0 or label != labels[i - 1]]
    if len(firsts) == len(labels):
        return values
    merged = {name: array[firsts] for name, array in values.items()}
    for name in values:
        if f"{name}_error" in values:
            first = np.repeat(merged[name], np.diff([*firsts, len(labels)]), axis=0)
            spread = np.maximum.reduceat(np.abs(values[name] - first), firsts)
            merged[f"{name}_error"] = np.hypot(merged[f"{name}_error"], spread)
    return merged
