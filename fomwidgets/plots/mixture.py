"""The views of a mixture of models."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from bokeh.plotting import figure

from fomwidgets.averaging.mixture import MARGINALIZED, Mixture, limit_or_nan
from fomwidgets.core.errors import InputError
from fomwidgets.core.linalg import Array
from fomwidgets.plots import bars, style
from fomwidgets.plots.plot import Frame, Groups, Plot
from fomwidgets.plots.remembering import remembered
from fomwidgets.plots.state import Choice, State, changed, slider

LEVELS = (0.68, 0.9, 0.95, 0.99)
_ORDERINGS = {"normal": 0.059, "inverted": 0.1}  # the least Σm_ν of each, in eV


class MixtureScene:
    """A mixture at any lower bound. The axis stays still as the bound moves."""

    def __init__(self, mixture: Mixture) -> None:
        self.mixture, self.range = mixture, mixture.display_range()
        self.names = [name for name, weight in mixture.model_priors.items() if weight]
        self.rows = [list(mixture.given).index(name) for name in self.names]
        self.colors = [*map(style.color_of, self.rows)]
        is_mass = mixture.parameter == "mnu"
        self.symbol, self.unit = ("Σmν", " eV") if is_mass else (mixture.parameter, "")
        self.axis = style.axis("Σmν (eV)" if is_mass else mixture.parameter)
        self.orderings = _ORDERINGS if is_mass else {}
        self._by_model: dict[str, dict[str, Any]] = {
            "included": {name: weight > 0 for name, weight in mixture.model_priors.items()},
            "model_priors": {name: weight or 1.0 for name, weight in mixture.model_priors.items()},
            "prior_widths": {name: mixture.prior_widths.get(name, 1.0) for name in mixture.given},
        }

    def resolve(self, changes: Mapping[str, Any]) -> State:
        """What is shown when the controls of a `MixtureExplorer` differ in this way from their start."""
        chosen = changed({"low": self.mixture.low, "level": 0.95, **self._by_model}, changes)
        included, priors, widths = settings = [chosen[control] for control in self._by_model]
        if not any(included.values()):
            raise InputError("At least one model must stay ticked. Tick another first.")
        scene, low, level = self, chosen["low"], chosen["level"]
        if settings != [*self._by_model.values()]:
            weights = ((name, weight * bool(included[name])) for name, weight in priors.items())
            scene = self._reweighted(tuple(weights), tuple(widths.items()))
        scene.at(low).limit_error(level)  # refuses a bad bound or level
        return State(scene, chosen, {"low": low, "level": level}, scene.at(low).about(level))

    def choices(self, low: float, level: float) -> dict[str, Choice]:
        """The lower bound, in round steps up to the middle of the range, and the credible level."""
        mixture, (start, end) = self.mixture, self.range
        size = 10.0 ** math.floor(math.log10((end - start) / 12))
        step = size * math.ceil((end - start) / (30 * size))
        steps = range(math.ceil(start / step), math.ceil((start + end) / 2 / step))
        usual = *(round(step * i, 12) for i in steps), *self.orderings.values()
        inside = [x for x in usual if mixture.low < x < end and mixture.can_restrict]
        return {
            "low": slider(
                "Lower bound", (mixture.low, low, *inside), lambda x: f"{x:g}{self.unit}"
            ),
            "level": slider("Level", (*LEVELS, level), lambda x: f"{100 * x:g}%"),
        }

    @remembered(4)
    def at(self, low: float) -> Mixture:
        """The mixture above a lower bound."""
        return self.mixture if low == self.mixture.low else self.mixture.restrict(low=low)

    @remembered(4)
    def limits(self, low: float, level: float) -> Array:
        """The limit and its error, in each model and then marginalized."""
        alone = [partial(self.at(low).only, name) for name in self.names]
        return np.array([limit_or_nan(x, level) for x in (*alone, partial(self.at, low))])

    @remembered(4)
    def densities(self, low: float) -> tuple[Array, Array, float]:
        """Points along the axis, each model's density at them, and the height of the figure."""
        x = np.linspace(max(low, self.range[0]), self.range[1], 150)
        density = self.at(low).density(x)
        return x, density, 1.05 * density[self.rows].max() or 1.0

    @remembered(1)
    def _reweighted(self, weights: Any, widths: Any) -> "MixtureScene":
        mixture = self.mixture.with_model_priors(dict(weights))
        return MixtureScene(mixture.with_prior_widths(dict(widths)))


def _sentence(scene: MixtureScene, low: float, level: float) -> Frame:
    limits, probabilities, unit = scene.limits(low, level), scene.at(low).probabilities, scene.unit
    best = max(scene.names, key=probabilities.__getitem__)
    (limit, error), own = limits[-1], limits[scene.names.index(best), 0]
    models = f"{len(scene.names)} models" if len(scene.names) > 1 else "1 model"
    headline = "Too few samples for that limit"
    text = f"Too few samples lie beyond the {level:.1%} limit to give it."
    if not math.isnan(limit):
        headline = f"{scene.symbol} < {limit:.3g}{unit} at {100 * level:g}%"
        text = f"Marginalized over {models}, the limit is {style.with_error(limit, error)}{unit}."
    text += f" The most probable model is {best}, at {style.percent(probabilities[best])}"
    text += "." if math.isnan(own) else f"; alone it gives {own:.3g}{unit}."
    question = [f"What limit on {scene.symbol} survives our doubt between {models}?"]
    question += [f"It is taken to be at least {low:g}{unit}."] if math.isfinite(low) else []
    question += scene.mixture.source.about() if scene.mixture.source else []
    return {"caption": {"question": " ".join(question), "headline": headline, "text": text}}


def _build_densities() -> figure:
    drawn = style.new_figure("", "Probability density", height=340)
    points = style.source("total", "x y")
    total = {"source": points, "color": style.SELECTED, "legend_label": MARGINALIZED}
    drawn.varea("x", 0, "y", alpha=0.22, **total)
    style.hover(drawn, drawn.line(line_width=2.5, **total), {"Value": "@x", "Density": "@y"})
    curves = style.source("models", "x y color name")
    drawn.multi_line("x", "y", source=curves, color="color", line_width=1.6, legend_field="name")
    style.selected_line(drawn, line_dash="dashed")
    marks = style.source("orderings", "x y text")
    drawn.vspan("x", source=marks, color=style.NEUTRAL, line_dash="dotted")
    style.text(drawn, marks, x_offset=3)
    style.text(drawn, style.source("value", "x y text"), x_offset=4)
    style.legend_above(drawn, ncols=3, spacing=6)
    return drawn


def _densities(scene: MixtureScene, low: float) -> Frame:
    mixture, (x, density, top) = scene.at(low), scene.densities(low)
    runs = [mixture.runs[name] for name in scene.names]
    curves = [
        np.transpose([[run.extent[0]] * 2, [0, top]] if run.is_point else [x, density[row]])
        for run, row in zip(runs, scene.rows, strict=True)
    ]
    names = [style.shortened(name, 14) for name in scene.names]
    marks = np.array([*scene.orderings.values()])
    heights = top * np.array([0.93, 0.85])[: len(marks)]
    caption = "The dashed line is the marginalized limit."
    caption += " The dotted ones are the least mass in each ordering." if len(marks) else ""
    caption += " An upright line is a fixed value." if any(run.is_point for run in runs) else ""
    return {
        "total": {"x": x, "y": np.array([*mixture.probabilities.values()]) @ density},
        "models": style.lines(curves) | {"color": scene.colors, "name": names},
        "orderings": {"x": marks, "y": heights, "text": [*scene.orderings]},
        "x_axis": scene.axis,
        "caption": {"text": caption},
        **style.ranges(scene.range, (0, top)),
    }


def _limit_line(scene: MixtureScene, low: float, level: float) -> Frame:
    limit = scene.limits(low, level)[-1:, 0]
    x = limit[np.isfinite(limit)]
    y, text = np.full_like(x, 0.65 * scene.densities(low)[2]), [f"{at:.3g}{scene.unit}" for at in x]
    return {"marker": {"x": x}, "value": {"x": x, "y": y, "text": text}}


def _build_limits() -> figure:
    tooltips = {"Model": "@name", "Probability": "@probability{0.0000}", "Limit": "@text"}
    drawn = bars.build("", (), "lower upper name probability", **tooltips)
    rows = drawn.select_one({"name": "rows"})
    drawn.segment("lower", "bar", "upper", "bar", source=rows, color=style.INK, line_width=2)
    return drawn


def _limits(scene: MixtureScene, low: float, level: float) -> Frame:
    (limit, error), start = scene.limits(low, level).T, scene.range[0]
    chances = {name: scene.at(low).probabilities[name] for name in scene.names}
    labels = [f"{style.shortened(name, 22)}: {style.percent(p)}" for name, p in chances.items()]
    drawn, half = np.nan_to_num(limit, nan=start), np.nan_to_num(error)
    caption = f"Each model's probability, and its {100 * level:g}% upper limit with a 1σ error."
    frame = bars.frame(drawn, scene.range, caption, lower=drawn - half, upper=drawn + half)
    frame["rows"] |= {
        "base": np.full_like(drawn, start),
        "value": drawn,
        "probability": np.array([*chances.values(), 1]),
        "color": [*scene.colors, style.SELECTED],
        "name": [*scene.names, MARGINALIZED],
        "label": [*labels, MARGINALIZED],
        "text": ["too few samples" if math.isnan(x) else f"< {x:.3g}" for x in limit],
    }
    height = 60 + max(24, min(44, 280 // len(limit))) * len(limit)
    return frame | {"x_axis": scene.axis, "figure": {"height": height}}


GROUPS: Groups = {
    "": {"summary": Plot("", None, (_sentence,))},
    "Limits": {
        "densities": Plot("Posteriors", _build_densities, (_densities, _limit_line)),
        "limits": Plot("Models and their limits", _build_limits, (_limits,)),
    },
}
