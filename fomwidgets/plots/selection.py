"""What each setting of a forecast's controls shows. The explorer and `plot` both ask here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fomwidgets.core.checks import positive
from fomwidgets.core.errors import InputError, unknown
from fomwidgets.core.models import prior_probabilities
from fomwidgets.cosmology.questions import questions
from fomwidgets.cosmology.releases.today import name_of, today
from fomwidgets.cosmology.surveys.catalogue import is_upcoming
from fomwidgets.forecasting import wording
from fomwidgets.forecasting.question import Question
from fomwidgets.forecasting.ranking import FIGURES_OF_MERIT
from fomwidgets.plots.remembering import remembered
from fomwidgets.plots.scene import Scene, usual_width
from fomwidgets.plots.state import State

UPCOMING = "to come"
_WIDEST = 6  # on another question, flat priors that are wider would pass their physical limits


@dataclass(frozen=True)
class Selection:
    """The value of each control. See `Explorer` for their meanings."""

    prior_width: float
    floor: float
    threshold: float
    prior_odds: float
    today: str | None
    question: str | None
    probe: str = ""
    combine_with: Sequence[str] = ()
    release: str | None = None
    kind: str | None = None
    stage: int | None = None
    rank_by: str = "decisiveness"

    @property
    def filters(self) -> tuple[str | None, int | None, str | None]:
        return self.kind, self.stage, self.release


def usual_slice(scene: Scene) -> tuple[float, float]:
    """The prior width and the floor that are nearest to the paper's."""
    return usual_width(scene), min(scene.floors, key=lambda floor: abs(floor + 20))


def settings_of(question: Question) -> dict[str, Any]:
    """The values that a question gives to the controls that recompute."""
    first, second, *_ = prior_probabilities(question.models)
    named = (name for name, known in questions().items() if known.models == question.models)
    return {
        "threshold": question.threshold,
        "prior_odds": float(f"{first / second:.12g}"),
        "today": name_of(question.current),
        "question": next(named, None),
    }


def opening(scene: Scene, release: str | None = None) -> Selection:
    """The selection that shows a scene as it is. It names no probe, so `resolve` takes the best."""
    return Selection(*usual_slice(scene), **settings_of(scene.question), release=release)


def resolve(base: Scene, new: Selection, old: Selection) -> State:
    """What the `new` selection shows of the `base` scene.

    What was just changed from the `old` one prevails. So a probe that is asked for overrides the
    filter, while one that a new filter or question excludes gives way to the best of the rest.
    """
    if new.rank_by not in FIGURES_OF_MERIT:
        raise unknown("figure of merit", new.rank_by, FIGURES_OF_MERIT)
    scene = _asked(base, new.threshold, new.prior_odds, new.today, new.question)
    scene, width = _holding(scene, "prior_width", scene.widths, new.prior_width)
    scene, floor = _holding(scene, "floor", scene.floors, new.floor)
    others = [new.combine_with] if isinstance(new.combine_with, str) else new.combine_with
    for name in new.probe, *others:
        if name not in (*scene.rows, old.probe, *old.combine_with):
            raise _absent(scene, name, width)

    probes = _passing(scene, *new.filters)
    is_overridden = new.probe != old.probe and new.probe not in probes
    if is_overridden or (not probes and new.filters == old.filters):
        new, probes = replace(new, kind=None, stage=None, release=None), tuple(scene.probes)
    if not probes:
        raise InputError("No probe is of that kind, stage and release. Widen the filter.")
    probe = new.probe
    if probe not in probes:
        probe, others = probes[scene.only(probes).ranks(width, floor, new.rank_by).argmin()], []
    others = [name for name in dict.fromkeys(others) if name != probe and name in scene.rows]
    new = replace(new, probe=probe, combine_with=others, prior_width=width, floor=floor)
    if others:
        scene, probe = _summed(scene, probe, *others)
        probes += (probe,)
    scene = scene.only(probes)
    scene.column(width)  # refuses now whatever cannot be computed
    arguments = {"probe": probe, "prior_width": width, "floor": floor, "rank_by": new.rank_by}
    return State(scene, vars(new), arguments)


def about(state: State) -> list[str]:
    """All that a figure of this state rests on."""
    probe, width, floor = (state.arguments[name] for name in ("probe", "prior_width", "floor"))
    stated = wording.about(state.scene.described(width), width)
    return [f"Selected: {probe}, with a floor of {floor:g}.", *stated]


@remembered(8)
def _asked(base: Scene, threshold: float, odds: float, data: str | None, name: str | None) -> Scene:
    """The scene with this threshold, these prior odds, and the `data` and question of these names."""
    given, scene = settings_of(base.question), base
    if threshold != given["threshold"]:
        scene = scene.but(threshold=threshold)
    if data != given["today"]:
        if not data:
            raise InputError("Today's data cannot be empty. Tick another set first.")
        scene = scene.but(current=today(data))
    if name != given["question"]:
        widths = [width for width in base.widths if width <= _WIDEST] or [1]
        scene = scene.but(models=name or "", prior_width=widths, truth={}, significance=None)
    if odds != settings_of(scene.question)["prior_odds"]:
        rivals = prior_probabilities(scene.question.models)[1:]
        weights = positive(odds, "prior_odds"), *(rivals / rivals[0]).tolist()
        pairs = zip(scene.question.models, weights, strict=True)
        scene = scene.but(models=[replace(model, probability=p) for model, p in pairs])
    return scene


def _holding(scene: Scene, axis: str, values: list[float], value: float) -> tuple[Scene, float]:
    """A scene whose `axis` has this value, up to rounding; and the value as it has it."""
    for entry in values:
        if math.isclose(entry, value, rel_tol=1e-9):
            return scene, entry
    if not scene.is_live:
        listed = ", ".join(f"{x:g}" for x in values)
        raise InputError(
            f"This result has no {axis} {value:g}; it has {listed}. Pass it to forecast({axis}=...)."
        )
    return _on_axis(scene, axis, *sorted([*values, value])), float(value)


@remembered(4)
def _on_axis(scene: Scene, axis: str, *values: float) -> Scene:
    changes: dict[str, Any] = {axis: values}
    return scene.but(**changes)


@remembered(4)
def _summed(scene: Scene, *names: str) -> tuple[Scene, str]:
    """The scene with the sum of these probes added, and that sum's name, which is no other probe's."""
    probes, label = scene.question.probes, " + ".join(names)
    while label in probes:
        label += " (sum)"
    first, *rest = map(scene.survey, names)
    return scene.but({**probes, label: sum(rest, first)}), label


@remembered(4)
def _passing(
    scene: Scene, kind: str | None, stage: int | None, status: str | None
) -> tuple[str, ...]:
    """The probes that pass a filter."""
    if (kind, stage, status) == (None, None, None):
        return tuple(scene.probes)
    return tuple(
        name
        for name, probe in scene.question.probes.items()
        if name in scene.rows and kind in (None, probe.kind) and stage in (None, probe.stage)
        if (is_upcoming(probe) if status == UPCOMING else status in (None, probe.status))
    )


def _absent(scene: Scene, name: str, width: float) -> InputError:
    if not scene.is_live or name not in scene.question.probes:
        return unknown("probe", name, scene.probes)
    reasons = " ".join(wording.cautions(scene.described(width)))
    return InputError(f"This question leaves out {name!r}. Choose another probe. {reasons}")
