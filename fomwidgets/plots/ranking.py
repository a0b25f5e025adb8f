"""The probes from best to worst, as labelled bars."""

from typing import Any

import numpy as np
from bokeh.models import TapTool
from bokeh.plotting import figure

from fomwidgets.plots import style
from fomwidgets.plots.plot import Frame, Plot
from fomwidgets.plots.scene import Scene

LABELS = {
    "decisiveness": "Decisiveness D",
    "expected_evidence": "Expected evidence E",
    "detf_fom": "DETF figure of merit",
}
_MEANINGS = {
    "decisiveness": "D is the chance that the survey gives a decisive verdict.",
    "expected_evidence": "E is the mean ln B that the survey gives in favour of the true model.",
    "detf_fom": "The DETF figure of merit is 1/√det of the tested parameters' "
    "covariance, from the survey alone.",
}
_FORMATS = {"decisiveness": ".3f", "expected_evidence": ".2f", "detf_fom": ".4g"}
_SIGNS = "*†‡§"
MERIT_COLUMNS = "probe decisiveness expected_evidence detf_fom"

_AXIS_PIXELS, _ROW_PIXELS = 32, 25
_MOST_ROWS = 600  # browsers refuse a much taller canvas


def selects_probe(drawn: figure, renderer: Any) -> None:
    """Show a probe's merits on hover, and select it on a click. figure.js watches the source ``probes``."""
    merits = {"D": "@decisiveness{0.000}", "E": "@expected_evidence{0.00}", "DETF FoM": "@detf_fom"}
    style.hover(drawn, renderer, {"Probe": "@probe"} | merits)
    renderer.update(selection_glyph=None, nonselection_glyph=None)
    drawn.add_tools(TapTool(renderers=[renderer]))


def _build() -> figure:
    drawn = style.new_figure("", None)
    drawn.xaxis.visible = False  # a long list scrolls, so a ruler above it takes its place
    band = style.source("selected", "top bottom")
    drawn.hstrip("top", "bottom", source=band, color=style.SELECTED, alpha=0.18, line_color=None)
    style.boxes(drawn, "bars")
    rows = style.source("probes", f"{MERIT_COLUMNS} y label text end")
    raised: dict[str, Any] = {"y_offset": -1, "text_baseline": "alphabetic"}
    style.text(drawn, rows, 0, "label", x_offset=2, **raised)
    style.text(drawn, rows, "end", x_offset=-2, text_align="right", **raised)
    selects_probe(drawn, drawn.hbar("y", 1, "end", source=rows, alpha=0))
    style.key(drawn)
    return drawn


def _rows(scene: Scene, prior_width: float, floor: float, rank_by: str) -> Frame:
    order = scene.ranks(prior_width, floor, rank_by).argsort()[:_MOST_ROWS]
    merits = {name: values[order] for name, values in scene.merits(prior_width, floor).items()}
    value, y = merits[rank_by], np.arange(1.0, len(order) + 1)
    if rank_by == "decisiveness":
        end, parts = 1.0, scene.column(prior_width)["wins"][order]
        key = style.verdict_key(scene.names)
    else:
        end, parts = max(value.max(), 1e-3), value[:, None]
        key = {"color": [style.NEUTRAL], "label": [LABELS[rank_by]]}
    left, right, colors = style.stacked(parts, key["color"])
    each = np.tile(y, parts.shape[1])

    names = [scene.probes[i] for i in order]
    marks = [*map(scene.table("marks").get, names)]
    distinct = enumerate(dict.fromkeys(filter(None, marks)))
    signs = {mark: _SIGNS[i % len(_SIGNS)] * (1 + i // len(_SIGNS)) for i, mark in distinct}
    labels = [
        f"{i}. {style.shortened(name, 56)} {signs.get(mark, '')}".rstrip()
        for i, (name, mark) in enumerate(zip(names, marks, strict=True), 1)
    ]
    caption = " ".join([_MEANINGS[rank_by], *(f"{sign} {mark}." for mark, sign in signs.items())])
    if len(order) < len(scene.probes):
        caption += f" The best {len(order)} of {len(scene.probes)} probes are shown."
    texts = [format(x, _FORMATS[rank_by]) for x in value]
    rows = {"probe": names, "y": y, "label": labels, "text": texts, "end": np.full_like(y, end)}
    sides = {"top": each + 0.17, "bottom": each + 0.4, "left": left, "right": right}
    return {
        "probes": merits | rows,
        "bars": sides | {"color": colors},
        "key": key,
        "x_axis": {"axis_label": LABELS[rank_by]},
        "ruler": {"labels": [f"{x:.3g}" for x in np.linspace(0, end, 5)]},
        "figure": {"height": _AXIS_PIXELS + _ROW_PIXELS * len(y)},
        "caption": {"text": caption},
        **style.ranges((0, end), (len(y) + 0.6, 0.4)),
    }


def _highlight(scene: Scene, probe: str, prior_width: float, floor: float, rank_by: str) -> Frame:
    rank = scene.ranks(prior_width, floor, rank_by)[scene.rows[probe]]
    y = np.array([rank] if rank <= _MOST_ROWS else [], float)
    scroll = {"to": (_AXIS_PIXELS + _ROW_PIXELS * (y - 0.5)).tolist(), "of": f"{rank:g} {probe}"}
    return {"selected": {"top": y - 0.55, "bottom": y + 0.45}, "scroll": scroll}


RANKING = Plot("Ranking", _build, (_rows, _highlight))
