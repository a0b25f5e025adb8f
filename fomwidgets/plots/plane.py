"""The plane of two tested parameters: today's and the future contours, over the map of verdicts."""

from collections.abc import Sequence
from typing import Any

import contourpy
import numpy as np
from bokeh.models import CustomJSTransform
from bokeh.plotting import figure
from bokeh.transform import transform

from fomwidgets.core.linalg import Array
from fomwidgets.forecasting import regions
from fomwidgets.forecasting.exact import Law
from fomwidgets.plots import style
from fomwidgets.plots.plot import Frame, Plot
from fomwidgets.plots.remembering import remembered
from fomwidgets.plots.scene import Scene

_LEVELS = (0.68, 0.95)
_GRID = np.linspace(-4.5, 4.5, 90)  # in today's σ

# An ellipse travels as three numbers a coordinate. Any more are a loop around it, run the other
# way, which makes it a hole.
_OUTLINE = """
return xs.map(([center, u, v, ...around]) => [
  ...Array.from({length: 241}, (_, i) => i * Math.PI / 120)
    .map((t) => center + u * Math.cos(t) + v * Math.sin(t)),
  ...around,
])"""


def outline_of(ellipse: Sequence[float]) -> Array:
    """What that script makes of one coordinate, for a figure that has no browser."""
    (center, u, v, *around), t = ellipse, np.linspace(0, 2 * np.pi, 241)
    return np.append(center + u * np.cos(t) + v * np.sin(t), around)


def _build() -> figure:
    drawn = style.new_figure("", "", height=340)
    x, y = (transform(name, CustomJSTransform(v_func=_OUTLINE)) for name in "xy")
    verdicts = style.source("verdicts", "x y color legend")
    areas = drawn.patches(x, y, source=verdicts, color="color", alpha=0.3, legend_field="legend")
    areas.glyph.line_color = None
    today = {"color": style.INK, "line_width": 1.6, "legend_label": "today"}
    future = today | {"color": style.SELECTED, "legend_label": "with the probe"}
    drawn.multi_line(x, y, source=style.source("today", "x y"), **today)
    drawn.multi_line(x, y, source=style.source("future", "x y"), **future)
    drawn.multi_line("x", "y", source=style.source("real", "x y"), **today)
    null = style.source("null", "x y")
    drawn.scatter(source=null, marker="cross", size=14, line_width=2, color=style.INK)
    style.hover(drawn, areas, {"": "@legend", "True values": "$x{0.000}, $y{0.000}"})
    style.legend_above(drawn, ncols=2, spacing=6)
    return drawn


@remembered()
def _real_contours(scene: Scene, width: float) -> list[Array]:
    """Lines around today's real posterior, each of shape (points, 2); none if it is Gaussian."""
    if not scene.is_live or scene.forecaster.problem(scene.question).is_gaussian:
        return []
    posterior = scene.forecaster.posteriors(scene.question, width)[1]
    if posterior.prior.names != tuple(scene.table("null")):
        return []
    mean, covariance = posterior.moments
    points = mean + np.dstack(np.meshgrid(_GRID, _GRID)) @ np.linalg.cholesky(covariance).T
    ln_density = np.logaddexp.reduce(posterior.ln_terms(points.reshape(-1, 2)), axis=1)
    descending = np.sort(ln_density)[::-1]
    within = np.cumsum(np.exp(descending - descending[0]))
    x, y = points[..., 0], points[..., 1]
    contours: Any = contourpy.contour_generator(x, y, ln_density.reshape(x.shape))
    heights = np.interp(_LEVELS, within / within[-1], descending)
    return [line.round(4) for height in heights for line in contours.lines(height)]


def _map(scene: Scene, probe: str, prior_width: float) -> Frame:
    cell, tested = scene.cell(probe, prior_width), scene.table("null")
    if len(tested) != 2:  # the question has changed since the views were chosen
        empty: Frame = {name: style.lines([]) for name in ("today", "future", "null", "real")}
        empty["verdicts"] = {"x": [], "y": [], "color": [], "legend": []}
        return empty | {"caption": {"text": "This view needs two parameters with Gaussian priors."}}
    attrs, null = scene.result_at(prior_width).attrs, np.array([*tested.values()])
    ceiling = cell["mode_ceiling" if "mode_ceiling" in cell else "ln_b01_ceiling"]
    law = Law(ceiling, cell["mode_gain"], cell["mode_offset"])
    axes = np.linalg.inv(cell["mode_axis"])
    today, future = ([regions.contour(law, axes, p, x) for p in _LEVELS] for x in (False, True))
    edges = [regions.noiseless_level(law, axes, sign * attrs["threshold"]) for sign in (1, -1)]
    real = _real_contours(scene.unfiltered, prior_width)

    center, reach = today[1][0], np.hypot(*today[1][1:])
    left, bottom = null + np.minimum(center - 1.25 * reach, -0.7 * reach)
    right, top = null + np.maximum(center + 1.25 * reach, 0.7 * reach)
    shift = np.outer([1, 0, 0], null)  # the ellipses' centers are measured from the null
    verdicts = style.lines(edges + shift)
    verdicts["x"][1] += [left, left, right, right, left]
    verdicts["y"][1] += [bottom, top, top, bottom, bottom]
    legend = [f"verdict for {style.shortened(model, 16)}" for model in scene.sides]
    caption = "Colour: the verdict of a survey without noise, if the truth is there; blank is "
    caption += f"neither. Contours hold 68% and 95%. The cross is {scene.names[0]}."
    if attrs["method"] != "exact":
        which = "Today's are the real ones; the rest are" if real else "All are drawn"
        caption += f" {which} for the nearest Gaussian."
    return {
        "verdicts": verdicts | {"color": [style.FIRST, style.SECOND], "legend": legend},
        "today": style.lines([] if real else today + shift),
        "real": style.lines(real),
        "future": style.lines(future + shift),
        "null": {"x": null[:1], "y": null[1:]},
        "caption": {"text": caption},
        **dict(zip(("x_axis", "y_axis"), map(style.axis, tested), strict=True)),
        **style.ranges((left, right), (bottom, top)),
    }


PLANE = Plot("Where the truth must lie for a verdict", _build, (_map,), on_demand=True)
