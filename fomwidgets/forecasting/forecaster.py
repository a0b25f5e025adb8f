"""`Forecaster`: answers questions, and owns all that is remembered between them."""

from collections.abc import Sequence
from typing import Any

import xarray as xr

from fomwidgets.forecasting.forecast import Answer
from fomwidgets.forecasting.problem import Problem
from fomwidgets.forecasting.question import Question
from fomwidgets.posterior.cells import Posterior


class Forecaster:
    """Answers questions. With `keep_futures`, a new threshold or new odds cost no new draws."""

    def __init__(self, keep_futures: bool = False) -> None:
        self._keep_futures = keep_futures
        self._latest: tuple[Question, Answer] | None = None

    def problem(self, question: Question) -> Problem:
        """The question's inputs in one set of parameters. It raises what a forecast would refuse."""
        return self._answer(question).problem

    def is_exact(self, question: Question) -> bool:
        """Whether the exact law answers the question, so that nothing is sampled."""
        return self._answer(question).is_exact

    def posteriors(self, question: Question, width: float) -> list[Posterior]:
        """Each model's posterior today, at one prior width."""
        return self._answer(question).today(width).posteriors

    def part(
        self,
        question: Question,
        probes: Sequence[str] = (),
        widths: Sequence[float] = (),
        executor: Any = None,
    ) -> xr.Dataset:
        """The result for some of the probes and prior widths, or else all, without its question."""
        return self._answer(question).part(probes, widths, executor)

    def with_question(self, part: xr.Dataset, question: Question) -> xr.Dataset:
        """A part that carries its question, so that it can be saved and computed again."""
        return part.assign_attrs(inputs=self._answer(question).inputs())

    def result(self, question: Question, executor: Any = None) -> xr.Dataset:
        """The whole result, which carries its question."""
        return self._answer(question).result(executor)

    def _answer(self, question: Question) -> Answer:
        latest = self._latest
        if latest is None or latest[0] is not question:
            earlier = latest[1] if latest and self._keep_futures else None
            self._latest = latest = question, Answer(question, self._keep_futures, earlier)
        return latest[1]
