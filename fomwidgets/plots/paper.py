"""Any view, drawn with matplotlib for a journal.

It follows the Bokeh figure glyph by glyph, so the two agree.
"""

import io
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from bokeh import models
from bokeh.core.property.vectorization import Field, Value
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, MaxNLocator, NullLocator

from fomwidgets.plots.plane import outline_of
from fomwidgets.plots.plot import Frame, Plot

COLUMN = 3.4  # inches
_POINTS = 0.55  # for each of a screen's pixels
_SIZE, _SMALL = 7, 5
_DASHES = {(): "-", (6,): "--", (2, 4): ":"}
_MARKERS = {"circle": "o", "cross": "+"}
_STYLE: Any = {
    "text.parse_math": False,  # names stay text
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "legend.fontsize": _SIZE,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.handlelength": 1.2,
    "legend.columnspacing": 1,
}

NewFigure = Callable[..., Figure]
Column = Callable[[str], Any]
"""Gives a property of a glyph, with a value for each of its rows."""


def draw(
    plot: Plot, frame: Frame, on: Axes | NewFigure = Figure, about: Sequence[str] = ()
) -> Axes:
    """Draw a frame `on` given axes, or on a new figure one column wide with the lines `about` it below."""
    drawn: Any = plot.figure(frame)
    labels = {x: item.label for box in drawn.legend for item in box.items for x in item.renderers}
    # The figure is made first: leaving rc_context would undo the start of a notebook's backend.
    canvas = on if isinstance(on, Axes) else _new_figure(on, drawn.height, about)
    with rc_context(_STYLE):
        ax = canvas if isinstance(canvas, Axes) else canvas.add_subplot()
        handles: dict[str, Any] = {}
        for renderer in drawn.renderers:
            artists = _draw_glyph(ax, renderer)
            if renderer in labels:
                handles |= zip(_values(renderer, labels[renderer]), artists, strict=False)
        _draw_axes(ax, drawn)
        if handles:
            columns = max(1, 48 // (max(map(len, handles)) + 4))
            ax.legend(handles.values(), handles, loc=(0, 1.01), ncols=columns)
    return ax


def as_bytes(plot: Plot, frame: Frame, about: Sequence[str], kind: str) -> bytes:
    """A PDF or PNG file, which states what is behind it."""
    figure: Any = draw(plot, frame, about=[frame.get("caption", {}).get("text", ""), *about]).figure
    with rc_context(_STYLE):
        figure.savefig(buffer := io.BytesIO(), format=kind, dpi=300)
    return buffer.getvalue()


def _new_figure(make: NewFigure, pixels: int, about: Sequence[str]) -> Figure:
    lines = [part for line in about for part in textwrap.wrap(line, 88)]
    footer, height = len(lines) * 1.25 * _SMALL / 72, min(0.45 + pixels * _POINTS / 72, 40)
    figure: Any = make(figsize=(COLUMN, height + footer), layout="constrained")
    share = footer / (height + footer)
    figure.get_layout_engine().set(rect=(0, share, 1, 1 - share))
    figure.text(0.01, 0.005, "\n".join(lines), size=_SMALL, c="#555", va="bottom", parse_math=False)
    return figure


def _values(renderer: Any, setting: Any) -> Any:
    """The value in each row of a Bokeh setting, which is a column's name or else a constant."""
    data = renderer.data_source.data
    if isinstance(setting, Field):
        is_ellipse = isinstance(setting.transform, models.CustomJSTransform)
        return [*map(outline_of, data[setting.field])] if is_ellipse else data[setting.field]
    if isinstance(setting, str) and setting in data:
        return data[setting]
    rows = len(next(iter(data.values()), [0]))
    return [setting.value if isinstance(setting, Value) else setting] * rows


def _draw_glyph(ax: Axes, renderer: Any) -> list[Any]:
    """Draw a glyph, and return the artists that stand for its rows in a legend."""
    glyph = renderer.glyph

    def get(name: str) -> Any:
        return _values(renderer, getattr(glyph, name))

    if not _values(renderer, None):
        return []
    if isinstance(glyph, models.Text):
        return _texts(ax, get)
    if isinstance(glyph, models.Scatter):
        marker, area = _MARKERS[get("marker")[0]], (_POINTS * get("size")[0]) ** 2
        look = {"alpha": get("fill_alpha")[0], "linewidths": 0.8 * (marker != "o"), "zorder": 3}
        return [ax.scatter(get("x"), get("y"), area, get("fill_color"), marker=marker, **look)]
    return _areas(ax, glyph, get) if hasattr(glyph, "fill_color") else _lines(ax, glyph, get)


def _texts(ax: Axes, get: Column) -> list[Any]:
    write = partial(ax.annotate, textcoords="offset points", va="bottom", annotation_clip=False)
    names = "text", "x", "y", "x_offset", "y_offset", "text_align", "text_color"
    return [
        write(text, (x, y), (dx * _POINTS, -dy * _POINTS), ha=align, color=color, size=_SIZE - 1)
        for text, x, y, dx, dy, align, color in zip(*map(get, names), strict=True)
    ]


def _areas(ax: Axes, glyph: Any, get: Column) -> list[Any]:
    looks = [
        {"facecolor": color, "alpha": float(alpha) * to_rgba(color)[3], "linewidth": 0}
        for color, alpha in zip(get("fill_color"), get("fill_alpha"), strict=True)
    ]
    if not any(look["alpha"] for look in looks):  # it is only there to be hovered over
        return []
    if isinstance(glyph, models.VArea):
        return [ax.fill_between(get("x"), get("y1"), get("y2"), **looks[0])]
    if isinstance(glyph, models.Patches):
        shapes = [*zip(get("xs"), get("ys"), strict=True)]
    else:
        sides = zip(*_sides(glyph, get, len(looks)), strict=True)
        shapes = [([a, b, b, a], [c, c, d, d]) for a, b, c, d in sides]
    return [ax.fill(*shape, **look)[0] for shape, look in zip(shapes, looks, strict=True)]


def _sides(glyph: Any, get: Column, rows: int) -> tuple[Any, Any, Any, Any]:
    """The left, right, bottom and top of each rectangle. A strip runs far beyond the axes."""
    low, high = [-1e4] * rows, [1e4] * rows
    if isinstance(glyph, models.HStrip):
        return low, high, get("y0"), get("y1")
    if isinstance(glyph, models.VStrip):
        return get("x0"), get("x1"), low, high
    if isinstance(glyph, models.HBar):
        middle, half = np.array(get("y")), np.array(get("height")) / 2
        return get("left"), get("right"), middle - half, middle + half
    return get("left"), get("right"), get("bottom"), get("top")


def _lines(ax: Axes, glyph: Any, get: Column) -> list[Any]:
    dashes, colors = get("line_dash")[0], get("line_color")
    style = dashes if isinstance(dashes, str) else _DASHES[tuple(dashes)]
    look = {"linewidth": _POINTS * get("line_width")[0], "linestyle": style}
    if isinstance(glyph, models.VSpan):
        return [ax.axvline(x, color=colors[0], **look) for x in get("x")]
    if isinstance(glyph, models.HSpan):
        return [ax.axhline(y, color=colors[0], **look) for y in get("y")]
    if isinstance(glyph, models.Line):
        return ax.plot(get("x"), get("y"), color=colors[0], **look)
    if isinstance(glyph, models.Segment):
        return ax.plot([get("x0"), get("x1")], [get("y0"), get("y1")], color=colors[0], **look)
    curves = zip(get("xs"), get("ys"), colors, strict=True)
    return [ax.plot(x, y, color=color, **look)[0] for x, y, color in curves]


def _draw_axes(ax: Axes, drawn: Any) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=_SIZE, length=2.5)
    for name, theirs, ours in ("x", drawn.xaxis[0], ax.xaxis), ("y", drawn.yaxis[0], ax.yaxis):
        if isinstance(getattr(drawn, f"{name}_scale"), models.LogScale):
            ax.set(**{f"{name}scale": "log"})
            ours.set(major_formatter=FormatStrFormatter("%g"), minor_locator=NullLocator())
        if isinstance(theirs.ticker, models.FixedTicker):
            ours.set_ticks(theirs.ticker.ticks)
        elif getattr(theirs.ticker, "min_interval", 0) == 1:
            ours.set_major_locator(MaxNLocator(6, integer=True))
        ends, label = getattr(drawn, f"{name}_range"), theirs.axis_label or ""
        ax.set(**{f"{name}lim": (ends.start, ends.end)})
        ours.set_label_text(label.strip("\N{ZERO WIDTH SPACE}"), fontsize=_SIZE + 1)
    if not drawn.yaxis[0].visible:
        ax.yaxis.set_visible(False)
        ax.spines["left"].set_visible(False)
