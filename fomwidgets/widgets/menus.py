"""What the explorer's controls offer, and which probes its filters let through."""

from collections.abc import Mapping
from typing import Any

from fomwidgets.core.fisher import Fisher
from fomwidgets.cosmology.questions import questions
from fomwidgets.cosmology.surveys.catalogue import is_upcoming
from fomwidgets.plots.plot import Choice
from fomwidgets.widgets import controls

_THRESHOLDS = (1.0, 2.5, 3.0, 4.0, 5.0, 7.5, 10.0)
_ODDS = (0.01, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 10.0, 100.0)
UPCOMING = "to come"
_STAGES = {2: "II", 3: "III", 4: "IV", 5: "V"}
HELP = {
    "question": "The models to compare",
    "probe": "The survey to add to today's data",
    "prior_width": "Multiplies the width of the extended model's prior",
    "threshold": "The |ln B₀₁| beyond which a verdict is decisive",
    "rank_by": "The figure of merit that orders the ranking",
    "release": "Rank only these surveys",
    "kind": "Rank only surveys of this kind",
    "stage": "Rank only surveys of this stage",
    "prior_odds": "The odds on the first model against the second, before any data",
    "floor": "The least ln B₀₁ that the expected evidence counts",
}
RECOMPUTING = ("question", "threshold", "prior_odds")
RARE = ("rank_by", "kind", "stage", "release", "prior_odds", "floor")


def choices(
    probes: Mapping[str, Fisher], threshold: float, prior_odds: float, models: int, is_named: bool
) -> dict[str, Choice]:
    """The options of the controls that filter or recompute.

    `models` is their number. Other questions are offered only if this one `is_named` too.
    """
    listed = [probe.provenance for probe in probes.values()]
    kinds, stages = ([getattr(x, name) for x in listed] for name in ("kind", "stage"))
    releases = [UPCOMING, *(x.status for x in listed if x.status)]

    def menu(labels: dict[Any, str]) -> list[tuple[str, Any]]:
        named = [(label, value) for value, label in labels.items() if value]
        return [("all", controls.NONE), *named] if len(labels) > 1 else []

    def odds(ratio: float) -> str:
        more = " : …" if models > 2 else ""
        return (f"{ratio:.3g} : 1" if ratio >= 1 else f"1 : {1 / ratio:.3g}") + more

    named = [(x.title, name) for name, x in questions().items()] if is_named else []
    return {
        "threshold": Choice(
            "Threshold", controls.steps(_THRESHOLDS, threshold, "{:g}".format), slider=True
        ),
        "prior_odds": Choice("Prior odds", controls.steps(_ODDS, prior_odds, odds), slider=True),
        "question": Choice("Question", named),
        "release": Choice("Release", menu({x: x for x in releases})),
        "kind": Choice("Kind", menu({kind: kind for kind in kinds})),
        "stage": Choice("Stage", menu({stage: _STAGES.get(stage, "") for stage in sorted(stages)})),
    }


def passing(
    probes: Mapping[str, Fisher],
    kind: str | None = None,
    stage: int | None = None,
    release: str | None = None,
) -> list[str]:
    """The probes that pass a filter."""
    return [
        name
        for name, probe in probes.items()
        if kind in (None, probe.kind)
        and stage in (None, probe.stage)
        and (is_upcoming(probe) if release == UPCOMING else release in (None, probe.status))
    ]
