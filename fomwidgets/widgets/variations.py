"""The forecasts that an explorer's controls ask for, beyond the one that it was given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count

import xarray as xr

from fomwidgets.core.checks import positive
from fomwidgets.core.errors import InputError, unknown
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.models import prior_probabilities
from fomwidgets.cosmology.questions import questions
from fomwidgets.cosmology.releases.today import name_of, today
from fomwidgets.forecasting.forecast import Answer
from fomwidgets.forecasting.question import Question
from fomwidgets.forecasting.records import missing_from, question_of
from fomwidgets.plots.further import Further
from fomwidgets.plots.scene import Outline, Scene
from fomwidgets.widgets.lazy_scene import LazyScene

_REMEMBERED, _WIDEST = 8, 6


@dataclass(frozen=True)
class Variation:
    """The settings that need a new forecast. `combined` names probes whose sum is added.

    `widths` and `floors` are added to those of the question.
    """

    threshold: float
    prior_odds: float
    today: str | None
    question: str | None
    combined: tuple[str, ...] = ()
    widths: tuple[float, ...] = ()
    floors: tuple[float, ...] = ()


class Variations:
    """Answers variations of a question, and remembers the last few. `known` is its own answer."""

    def __init__(self, question: Question, known: Scene | None = None) -> None:
        self.question = question
        first, second, *_ = prior_probabilities(question.models)
        odds = float(f"{first / second:.12g}")
        named = next((name for name, x in questions().items() if x.models == question.models), None)
        self.given = Variation(question.threshold, odds, name_of(question.current), named)
        self._missing = missing_from(question)
        self.recomputable = not (self._missing or question.simulate)
        self._known: dict[Variation, Outline] = {self.given: known} if known else {}
        self._recent: dict[Variation, Outline] = {}
        self._latest: Answer | None = None

    @classmethod
    def of(cls, result: xr.Dataset) -> "Variations":
        """Those of the question that a result, or a slice of one, carries."""
        scene = Scene(result)
        question = question_of(scene.result)
        if missing := [name for name in scene.probes if name not in question.probes]:
            raise InputError(
                f"This result does not carry the inputs of {missing[0]!r}: it was renamed or joined "
                "to another. Pass all the probes to one forecast()."
            )
        question = replace(question, probes={n: question.probes[n] for n in scene.probes})
        scene.further = Further(
            result,
            None if missing_from(question) or question.simulate else partial(Answer, question),
        )
        return cls(question, scene)

    def with_probes(self, probes: Mapping[str, Fisher], without: str = "") -> "Variations":
        """The same question with more probes, and perhaps one fewer. A name that is taken gets a number."""
        merged = {name: probe for name, probe in self.question.probes.items() if name != without}
        for name, probe in probes.items():
            numbered = (f"{name} ({number})" for number in count(2))
            merged[next(label for label in chain([name], numbered) if label not in merged)] = probe
        return self.but(probes=merged)

    def but(self, **changes: object) -> "Variations":
        """Those of a question with other values of some arguments."""
        self._check_recomputable()
        other = Variations(self.question.but(**changes))
        other._latest = self._latest
        return other

    def question_for(self, variation: Variation) -> Question:
        """The question with these settings."""
        question = self.question
        changes: dict[str, object] = {"threshold": variation.threshold}
        if variation.today != self.given.today:
            if not variation.today:
                raise InputError(
                    "Today's data cannot be empty. Tick another set before you untick the last."
                )
            changes["current"] = today(variation.today)
        is_other = variation.question != self.given.question
        if is_other:  # flat priors that are much wider would pass their physical limits
            widths = [x for x in question.prior_width if x <= _WIDEST] or [1]
            question = question.but(
                models=variation.question or "", prior_width=widths, truth={}, significance=None
            )
        changes["prior_width"] = (
            sorted({*question.prior_width, *variation.widths})
            if variation.widths
            else question.prior_width
        )
        changes["floor"] = (*question.floor, *variation.floors)
        if variation.prior_odds != (1 if is_other else self.given.prior_odds):
            rivals = prior_probabilities(question.models)[1:]
            odds = positive(variation.prior_odds, "prior_odds"), *(rivals / rivals[0]).tolist()
            pairs = zip(question.models, odds, strict=True)
            changes["models"] = [replace(model, probability=p) for model, p in pairs]
        if variation.combined:
            if strange := [name for name in variation.combined if name not in question.probes]:
                raise unknown("probe", strange[0], question.probes)
            first, *rest = (question.probes[name] for name in variation.combined)
            changes["probes"] = {
                **question.probes,
                self.label(variation.combined): sum(rest, first),
            }
        return question.but(**changes)

    def label(self, combined: tuple[str, ...]) -> str:
        """The name of a sum of probes, which is no other probe's."""
        name = " + ".join(combined)
        while len(combined) > 1 and name in self.question.probes:
            name += " (sum)"
        return name

    def scene(self, variation: Variation, probes: Sequence[str], width: float) -> Outline:
        """The forecast of these probes. If it is sampled, only this `width` is computed yet."""
        scene = self._known.get(variation) or self._recent.get(variation)
        if scene is None:
            self._check_recomputable()
            answer = Answer(self.question_for(variation), remember=True, earlier=self._latest)
            further = Further(None, lambda: answer)
            scene = (
                Scene(answer.result(), further)
                if answer.is_exact
                else LazyScene(answer, probes, width, further)
            )
            self._latest, self._recent[variation] = answer, scene
            if len(self._recent) > _REMEMBERED:
                del self._recent[next(iter(self._recent))]
        return scene.only(probes, width)

    def _check_recomputable(self) -> None:
        if self._missing:
            self._missing()
        if self.question.simulate:
            raise InputError(
                "A full simulation cannot be recomputed here, since it takes minutes. Call "
                "forecast() again."
            )
