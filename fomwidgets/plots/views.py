"""Which views and sliders a forecast has, and how they are grouped. A new view is listed here."""

import math

from fomwidgets.plots import against_fom, against_width, evidences, timeline
from fomwidgets.plots.distribution import DISTRIBUTION
from fomwidgets.plots.plane import PLANE
from fomwidgets.plots.plot import Groups
from fomwidgets.plots.ranking import LABELS, RANKING
from fomwidgets.plots.scene import Scene
from fomwidgets.plots.significance import SIGNIFICANCE
from fomwidgets.plots.state import Choice, slider
from fomwidgets.plots.summary import SUMMARY


def groups(scene: Scene, width: float, live: bool = True) -> Groups:
    """The views that apply to a scene which opens at this prior width.

    The first two groups are always in sight. Views that need further forecasts must be `live`.
    """
    ranking, years = {"ranking": RANKING}, {"timeline": timeline.TIMELINE}
    is_timeline = bool(timeline.own_years(scene))
    live = live and scene.is_live and not is_timeline
    listed = [
        ("", {"summary": SUMMARY}, True),
        ("Outcome", (years if is_timeline else ranking) | {"distribution": DISTRIBUTION}, True),
        ("Ranking", ranking, is_timeline),
        ("Prior width", against_width.VIEWS, len(scene.widths) > 1),
        ("Timeline", years, live and timeline.dated(scene)),
        ("Significance", {"significance": SIGNIFICANCE}, live or "sigma" in scene.column(width)),
        ("Today's evidence", {"evidences": evidences.EVIDENCES}, live and evidences.applies(scene)),
        ("Parameter plane", {"plane": PLANE}, len(scene.table("null")) == 2),
        ("DETF figure of merit", against_fom.VIEWS, True),
    ]
    return {title: views for title, views, applies in listed if applies}


def choices(scene: Scene) -> dict[str, Choice]:
    """The controls that only slice a result."""
    return {
        "probe": Choice("Probe", [(name, name) for name in scene.probes]),
        "prior_width": slider("Prior width", scene.widths, "× {:.3g}".format),
        "floor": slider("Floor", scene.floors, _floor_label),
        "rank_by": Choice("Rank by", [(label, name) for name, label in LABELS.items()]),
    }


def _floor_label(floor: float) -> str:
    return "none" if math.isinf(floor) else f"{floor:.4g}".replace("-", "−")
