"""D and E against the DETF figure of merit, and rank against rank: Fig. 1 of the paper."""

from functools import partial

import numpy as np
from bokeh.models import BasicTicker
from bokeh.plotting import figure

from fomwidgets.core.linalg import Array
from fomwidgets.plots import style
from fomwidgets.plots.plot import Frame, Plot
from fomwidgets.plots.ranking import LABELS, MERIT_COLUMNS, selects_probe
from fomwidgets.plots.scene import Scene

_DECADES = 5  # probes that are further below the best stand at the left edge
_OTHER = {merit: merit for merit in LABELS} | {"detf_fom": "decisiveness"}  # to set against the FoM


def _build(x_label: str, y_label: str, log: str = "") -> figure:
    drawn = style.new_figure(x_label, y_label, 240, log)
    if not log:
        drawn.line([0, 1e4], [0, 1e4], color=style.NEUTRAL, line_dash="dotted")
        drawn.axis.ticker = BasicTicker(min_interval=1)
    points = style.source("probes", f"{MERIT_COLUMNS} x y")
    dots = drawn.scatter(source=points, size=8, color=style.NEUTRAL, alpha=0.6, line_color=None)
    selects_probe(drawn, dots)
    style.selected_point(drawn)
    return drawn


def _clipped(fom: Array) -> Array:
    return fom.clip((fom.max() or 1) / 10**_DECADES)


def _values(merit: str, scene: Scene, prior_width: float, floor: float) -> Frame:
    merits = scene.merits(prior_width, floor)
    x, y = _clipped(merits["detf_fom"]), merits[merit]
    moved = (x != merits["detf_fom"]).any()
    heights = style.from_zero(np.ones(1) if merit == "decisiveness" else y)
    return {
        "probes": merits | {"probe": scene.probes, "x": x, "y": y},
        "caption": {"text": "Probes with almost no FoM stand at the left." if moved else ""},
        **style.log_ranges((x.min() / 2, x.max() * 2), heights),
    }


def _value_of(merit: str, scene: Scene, probe: str, prior_width: float, floor: float) -> Frame:
    merits, at = scene.merits(prior_width, floor), [scene.rows[probe]]
    return {"selected": {"x": _clipped(merits["detf_fom"])[at], "y": merits[merit][at]}}


def _ranks(scene: Scene, prior_width: float, floor: float, rank_by: str) -> Frame:
    x, y = (scene.ranks(prior_width, floor, by) for by in ("detf_fom", _OTHER[rank_by]))
    best_last = 1.04 * len(x) + 0.5, 0.5 - 0.04 * len(x)
    return {
        "probes": scene.merits(prior_width, floor) | {"probe": scene.probes, "x": x, "y": y},
        "y_axis": {"axis_label": f"Rank by {LABELS[_OTHER[rank_by]][-1]}"},
        "caption": {"text": "Above the line: better at deciding than its FoM suggests."},
        **style.ranges(best_last, best_last),
    }


def _rank_of(scene: Scene, probe: str, prior_width: float, floor: float, rank_by: str) -> Frame:
    x, y = (scene.ranks(prior_width, floor, by) for by in ("detf_fom", _OTHER[rank_by]))
    return {"selected": {"x": x[[scene.rows[probe]]], "y": y[[scene.rows[probe]]]}}


def _against_fom(merit: str) -> Plot:
    build = partial(_build, LABELS["detf_fom"], LABELS[merit], "x")
    layers = partial(_values, merit), partial(_value_of, merit)
    return Plot(f"{LABELS[merit][-1]} against the FoM", build, layers, on_demand=True)


_build_ranks = partial(_build, "Rank by DETF FoM", "")
VIEWS = {
    "decisiveness_by_fom": _against_fom("decisiveness"),
    "evidence_by_fom": _against_fom("expected_evidence"),
    "ranks": Plot("Rank against rank", _build_ranks, (_ranks, _rank_of), on_demand=True),
}
