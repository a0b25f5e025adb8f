"""`forecast`: the one entry point. It is exact where it can be, and samples where it must."""

import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from fomwidgets.chains.chain import Chain
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.models import Model, prior_probabilities
from fomwidgets.cosmology.dark_energy import DARK_ENERGY
from fomwidgets.forecasting import dataset, exact_result, records
from fomwidgets.forecasting import significance as delta_chi2
from fomwidgets.forecasting.problem import Problem
from fomwidgets.forecasting.question import Current, Question, Truth
from fomwidgets.forecasting.sampler import Sampler
from fomwidgets.forecasting.sampling.futures import LEVELS, Today
from fomwidgets.forecasting.sampling.outcomes import Utility
from fomwidgets.forecasting.statement import statement


def forecast(
    probes: Mapping[str, Fisher] | Fisher,
    *,
    current: Current,
    models: Sequence[Model] | str = DARK_ENERGY,
    prior_width: ArrayLike = 1,
    floor: ArrayLike = -20,
    threshold: float = 5,
    draws: int | None = None,
    seed: int = 0,
    utility: Utility | str | Iterable[str] | Mapping[str, Utility | str] | None = None,
    uncertainty: Sequence[str] = LEVELS,
    truth: Truth | None = None,
    simulate: bool = False,
    significance: str | Mapping[str, float] | None = None,
    executor: Any = None,
) -> xr.Dataset:
    """Forecast the Bayes factor B01 between models, once each probe is added to today's data.

    The decisiveness is D = P(|ln B01| > threshold), and the expected strength of evidence is
    E = ⟨(−1)ⁱ max(ln B01, floor)⟩ with Mᵢ the true model (Trotta, Kunz & Liddle, Eqs. 8 and 9).
    With more than two models, D needs the best to beat every other, and E is the true model's
    against its best rival.

    The forecast follows today's real posterior and each probe's real model, and states its errors.
    Two nested models with Normal priors, on Gaussian data and linear probes, are solved exactly,
    unless one of the arguments from `draws` on asks for sampling.

    Parameters
    ----------
    probes
        Future surveys, by name. A probe that lacks a parameter has no information on it, but a
        cosmological one must have each tested parameter that it would depend on.
    current
        Today's data: from `today`; a likelihood as a `Fisher`, without the models' priors; or a
        `Chain` of the extended model, best with its evidence ratio (`Chain.against`).
        What they hold fixed is fixed in every probe, unless a model frees it.
    models
        The simplest model, then its rivals; or the name of one of the `questions`. By default, ΛCDM
        and w0waCDM. With one model alone, the result holds only each `utility`.
    prior_width
        One or more factors on the width of every prior. They change today's odds too.
    floor
        One or more lower limits on the ln B01 that E counts; ``-inf`` for none.
    threshold
        The |ln B01| beyond which a verdict is decisive.
    draws, seed
        The futures to draw for each true model. By default, enough for a 1σ sampling error in D of
        0.003, or 0.001 on Gaussian data with linear probes; in a full simulation, 1,024.
    utility
        Further things to average, by name: functions that map `Outcomes` to one number for each
        future, ``"information_gain"`` or ``"best_model_probability"``.
    uncertainty
        The levels to keep. Without ``"model"``, the one that `truth` names is true, or else the
        first; without ``"parameters"`` they are at today's mean;
        without ``"noise"`` the data have none.
    truth
        For a model, by name, where its true values come from: other priors, which today's data
        then update, or the rows of a chain.
    simulate
        Integrate each future's evidences with nothing linearized: a slow, independent check.
    significance
        A truth, as for the function `significance`. It adds ``sigma``, ``delta_chi2`` and
        ``sigma_probability``, by which a ranking or a design may then go.
    executor
        Anything with the ``submit`` of `concurrent.futures`, such as a Dask client.

    Returns
    -------
    xarray.Dataset
        With the axes ``probe``, ``prior_width`` and ``floor``, even at length 1.
    """
    arguments: dict[str, Any] = dict(locals())
    del arguments["executor"]
    answer = Answer(Question(**arguments))
    answer.warn(stacklevel=2)
    return answer.result(executor)


class Answer:
    """Computes the result of a question, whole or a part at a time.

    If it is to `remember` its futures, an answer that names it as `earlier` counts the same ones
    again. That one may differ in its probes, its threshold and its models' probabilities.
    """

    def __init__(
        self, question: Question, remember: bool = False, earlier: "Answer | None" = None
    ) -> None:
        self.problem = problem = Problem(question)
        self._statement = statement(question)
        # From here on a chain's fit stands in for it, so that `but` need not fit it again.
        is_chain = isinstance(question.current, Chain)
        self.question = replace(question, current=problem.present) if is_chain else question
        self.is_exact = bool(problem.pair and not question.asks_to_sample and problem.is_linear)
        reusable = earlier and not self.is_exact and _has_same_posteriors(earlier.problem, problem)
        self._sampler: Sampler = (
            earlier._sampler if earlier and reusable else Sampler(problem, remember)
        )

    def today(self, width: float) -> Today:
        """Each model's posterior today, at one prior width."""
        return self._sampler.today(width)

    def but(self, **changes: Any) -> "Answer":
        """The answer to a question that differs from this one in these arguments."""
        return Answer(self.question.but(**changes))

    def warn(self, stacklevel: int) -> None:
        """Give the user the problem's cautions."""
        for caution in self.problem.cautions:
            warnings.warn(caution, stacklevel=stacklevel + 1)

    def result(self, executor: Any = None) -> xr.Dataset:
        """The whole Dataset, which carries the question."""
        found = self.part(executor=executor)
        found.attrs["inputs"] = self.inputs()
        return found

    def inputs(self) -> str:
        """The question as text, with today's data in a form that can be written down."""
        return records.to_text(replace(self.question, current=self._sampler.carried()))

    def part(
        self, probes: Sequence[str] = (), widths: Sequence[float] = (), executor: Any = None
    ) -> xr.Dataset:
        """The result for some of the probes and prior widths, or else all, without the question.

        Each probe and width is the same as in the whole.
        """
        problem, question = self.problem, self.question
        probes, widths = probes or list(question.probes), widths or question.prior_width
        mismatch = self._sampler.mismatch(probes, widths)
        if self.is_exact:
            values = _exact_variables(problem, probes, widths)
        else:
            values = self._sampler.variables(problem, probes, widths, executor)
        values |= delta_chi2.today(problem)
        if question.significance:
            values |= delta_chi2.future(problem, probes, np.array(dataset.SIGMA_LEVELS))
        method = "exact" if self.is_exact else "simulated" if question.simulate else "sampled"
        matched, marginalized = problem.matched_and_marginalized
        attrs = {
            "threshold": question.threshold,
            "fixed": ", ".join(f"{name} = {value:g}" for name, value in problem.fixed.items()),
            "matched": ", ".join(matched),
            "marginalized": ", ".join(marginalized),
            "cautions": "\n".join(map(str, problem.cautions)),
            "method": f"{method} from a given truth" if question.truth else method,
        }
        attrs |= self._statement
        if years := {label: year for label, x in question.probes.items() if (year := x.year)}:
            attrs["years"] = json.dumps(years, ensure_ascii=False)
        if mismatch is not None:
            attrs["w_mismatch"] = mismatch
        if marks := {
            label: mark for label, x in question.probes.items() if (mark := x.provenance.mark)
        }:
            attrs["marks"] = json.dumps(marks, ensure_ascii=False)
        if problem.pair and "mode_gain" in values:
            attrs["null"] = json.dumps(problem.pair.null, ensure_ascii=False)
        values["detf_fom"] = np.array([problem.detf_fom[label] for label in probes])
        models = [model.name for model in problem.models]
        return dataset.labelled(
            values, probes, models, np.array(widths), np.array(question.floor), attrs
        )


def _has_same_posteriors(one: Problem, other: Problem) -> bool:
    models = ([replace(model, probability=None) for model in x.models] for x in (one, other))
    return one.marginal is other.marginal and next(models) == next(models)


def _exact_variables(
    problem: Problem, probes: Sequence[str], widths: Sequence[float]
) -> dict[str, Array]:
    question, pair = problem.question, problem.pair
    assert pair is not None
    reduced = problem.reduced(probes, widths, pair.shared)
    now, law, modes = exact_result.solved(reduced, pair, np.array(widths))
    settings = prior_probabilities(problem.models), np.array(question.floor), question.threshold
    return exact_result.exact_variables(now, law, *settings, problem.present.error) | modes
