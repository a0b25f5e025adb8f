"""The views of a mixture of models."""

import math
from functools import lru_cache, partial

import numpy as np
from bokeh.plotting import figure

from fomwidgets.averaging.mixture import MARGINALIZED, Mixture, limit_or_nan
from fomwidgets.plots import style
from fomwidgets.plots.plot import Choice, Frame, Groups, Plot

LEVELS = (0.68, 0.9, 0.95, 0.99)
_NEUTRINO_ORDERINGS = (0.059, 0.1)  # the least Σm_ν in eV: normal, then inverted


class MixtureScene:
    """A mixture at any lower bound. The axis stays still as the bound moves."""

    def __init__(self, mixture: Mixture) -> None:
        self.mixture = mixture
        self.names = [name for name, weight in mixture.model_priors.items() if weight]
        self.rows = [list(mixture.given).index(name) for name in self.names]
        self.colors = [*map(style.color_of, self.rows)]
        self.range = mixture.display_range()
        self.unit = " eV" if mixture.parameter == "mnu" else ""
        self.axis = "Σmν (eV)" if self.unit else style.axis_text(mixture.parameter)
        self.at = lru_cache(maxsize=4)(self._at)
        self.limits = lru_cache(maxsize=4)(self._limits)

    def _at(self, low: float) -> Mixture:
        return self.mixture if low == self.mixture.low else self.mixture.restrict(low=low)

    def _limits(self, low: float, level: float) -> np.ndarray:
        """The limit and its error, in each model and then marginalized."""
        variants = [
            *(partial(self.at(low).only, name) for name in self.names),
            partial(self.at, low),
        ]
        return np.array([limit_or_nan(variant, level) for variant in variants])


def _sentence(scene: MixtureScene, low: float, level: float) -> Frame:
    mixture = scene.at(low)
    limits, probabilities = scene.limits(low, level), mixture.probabilities
    best = max(scene.names, key=probabilities.__getitem__)
    (limit, error), own = limits[-1], limits[scene.names.index(best), 0]
    count, name = len(scene.names), "Σmν" if scene.unit else mixture.parameter
    models = f"{count} models" if count > 1 else "1 model"
    headline, text = (
        "Too few samples for that limit",
        f"Too few samples lie beyond the {level:.1%} limit to give it.",
    )
    if not math.isnan(limit):
        headline = f"{name} < {limit:.3g}{scene.unit} at {100 * level:g}%"
        text = f"Marginalized over {models}, the limit is {style.with_error(limit, error)}{scene.unit}."
    text += f" The most probable model is {best}, at {style.percent(probabilities[best])}"
    text += "." if math.isnan(own) else f"; alone it gives {own:.3g}{scene.unit}."
    question = f"What limit on {name} survives our doubt between {models}?"
    if math.isfinite(low):
        question += f" It is taken to be at least {low:g}{scene.unit}."
    data = mixture.source.about() if mixture.source else []
    return {
        "caption": {"question": " ".join([question, *data]), "headline": headline, "text": text}
    }


def _build_densities() -> figure:
    drawn = style.new_figure("", "Probability density", height=340)
    total = style.source("total", "x y")
    drawn.varea(
        "x", 0, "y", source=total, color=style.SELECTED, alpha=0.22, legend_label=MARGINALIZED
    )
    line = drawn.line(
        "x", "y", source=total, color=style.SELECTED, line_width=2.5, legend_label=MARGINALIZED
    )
    drawn.multi_line(
        "x",
        "y",
        source=style.source("models", "x y color name"),
        color="color",
        line_width=1.6,
        legend_field="name",
    )
    drawn.vspan(
        "x",
        source=style.source("limit", "x"),
        color=style.SELECTED,
        line_dash="dashed",
        line_width=2,
    )
    marks = style.source("orderings", "x y text")
    drawn.vspan("x", source=marks, color=style.NEUTRAL, line_dash="dotted")
    drawn.text("x", "y", "text", x_offset=3, source=marks, **style.TEXT)
    drawn.text("x", "y", "text", x_offset=4, source=style.source("value", "x y text"), **style.TEXT)
    style.hover(drawn, line, ("Value", "@x"), ("Density", "@y"))
    style.legend_above(drawn)
    drawn.legend.update(ncols=3, spacing=6)
    return drawn


def _top(scene: MixtureScene, low: float) -> float:
    x = np.linspace(max(low, scene.range[0]), scene.range[1], 150)
    return 1.05 * scene.at(low).density(x)[scene.rows].max() or 1.0


def _densities(scene: MixtureScene, low: float) -> Frame:
    mixture = scene.at(low)
    x = np.linspace(max(low, scene.range[0]), scene.range[1], 150)
    density = mixture.density(x)
    top, marks = _top(scene, low), np.array(_NEUTRINO_ORDERINGS if scene.unit else ())
    curves = [
        ([run.extent[0]] * 2, [0, top])
        if (run := mixture.runs[name]).is_point
        else (x.tolist(), density[row].tolist())
        for name, row in zip(scene.names, scene.rows, strict=True)
    ]
    points = any(mixture.runs[name].is_point for name in scene.names)
    return {
        "total": {"x": x, "y": np.array(list(mixture.probabilities.values())) @ density},
        "models": {
            "x": [x for x, _ in curves],
            "y": [y for _, y in curves],
            "color": scene.colors,
            "name": [style.shortened(name, 14) for name in scene.names],
        },
        "orderings": {
            "x": marks,
            "y": top * np.array([0.93, 0.85])[: len(marks)],
            "text": ["normal", "inverted"][: len(marks)],
        },
        "x_range": style.span(*scene.range),
        "y_range": style.span(0, top),
        "x_axis": {"axis_label": scene.axis},
        "caption": {
            "text": "The dashed line is the marginalized limit."
            + (" The dotted ones are the least mass in each ordering." if len(marks) else "")
            + (" An upright line is a fixed value." if points else "")
        },
    }


def _limit_line(scene: MixtureScene, low: float, level: float) -> Frame:
    limit = scene.limits(low, level)[-1:, 0]
    limit = limit[np.isfinite(limit)]
    value = {
        "x": limit,
        "y": 0 * limit + 0.65 * _top(scene, low),
        "text": [f"{x:.3g}{scene.unit}" for x in limit],
    }
    return {"limit": {"x": limit}, "value": value}


def _build_limits() -> figure:
    drawn = style.new_figure("", "")
    drawn.yaxis.visible = False
    rows = style.source(
        "rows", "y bar start limit lower upper end color name label text probability"
    )
    drawn.hbar("bar", 0.22, "limit", "start", source=rows, color="color")
    drawn.segment("lower", "bar", "upper", "bar", source=rows, color=style.INK, line_width=2)
    drawn.text("start", "y", "label", x_offset=2, source=rows, **style.TEXT)
    drawn.text("end", "y", "text", x_offset=-2, text_align="right", source=rows, **style.TEXT)
    target = drawn.hbar("y", 1, "end", "start", source=rows, alpha=0)
    style.hover(
        drawn,
        target,
        ("Model", "@name"),
        ("Probability", "@probability{0.0000}"),
        ("Limit", "@text"),
    )
    return drawn


def _limits(scene: MixtureScene, low: float, level: float) -> Frame:
    start, end = scene.range
    limit, error = scene.limits(low, level).T
    probability = [*(scene.at(low).probabilities[name] for name in scene.names), 1.0]
    labels = [
        f"{style.shortened(n, 22)}: {style.percent(p)}"
        for n, p in zip(scene.names, probability, strict=False)
    ]
    y = np.arange(len(limit), dtype=float)
    drawn, half = np.where(np.isnan(limit), start, limit), np.nan_to_num(error)
    return {
        "rows": {
            "y": y,
            "bar": y + 0.2,
            "start": np.full_like(y, start),
            "end": np.full_like(y, end),
            "limit": drawn,
            "lower": drawn - half,
            "upper": drawn + half,
            "probability": np.array(probability),
            "color": [*scene.colors, style.SELECTED],
            "name": [*scene.names, MARGINALIZED],
            "label": [*labels, MARGINALIZED],
            "text": ["too few samples" if math.isnan(x) else f"< {x:.3g}" for x in limit],
        },
        "x_range": style.span(start, end),
        "y_range": style.span(len(y) - 0.4, -0.6),
        "x_axis": {"axis_label": scene.axis},
        "figure": {"height": 60 + max(24, min(44, 280 // len(y))) * len(y)},
        "caption": {
            "text": f"Each model's probability, and its {100 * level:g}% upper limit with a 1σ error."
        },
    }


GROUPS: Groups = {
    "": {"summary": Plot("", None, (_sentence,))},
    "Limits": {
        "densities": Plot("Posteriors", _build_densities, (_densities, _limit_line)),
        "limits": Plot("Models and their limits", _build_limits, (_limits,)),
    },
}


def choices(scene: MixtureScene, low: float, level: float) -> dict[str, Choice]:
    """The lower bound, in round steps up to the middle of the range, and the credible level."""
    mixture, (start, end) = scene.mixture, scene.range
    size = 10.0 ** math.floor(math.log10((end - start) / 12))
    step = size * math.ceil((end - start) / (30 * size))
    bounds = {
        round(step * i, 12)
        for i in range(math.ceil(start / step), math.ceil((start + end) / 2 / step))
    }
    bounds |= {*_NEUTRINO_ORDERINGS} if scene.unit else set()
    bounds = {x for x in bounds if mixture.low < x < end and mixture.can_restrict}
    bounds |= {mixture.low, low}
    return {
        "low": Choice(
            "Lower bound",
            [("none" if math.isinf(x) else f"{x:g}{scene.unit}", x) for x in sorted(bounds)],
            slider=True,
        ),
        "level": Choice(
            "Level", [(f"{100 * x:g}%", x) for x in sorted({*LEVELS, level})], slider=True
        ),
    }
