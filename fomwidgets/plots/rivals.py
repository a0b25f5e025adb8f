"""How the best model's probability falls as rivals are added."""

import numpy as np
from bokeh.plotting import figure

from fomwidgets.averaging.comparison import gaussian_sigma, ln_odds_of_best
from fomwidgets.plots import style
from fomwidgets.plots.plot import Frame, Plot


def _build_rivals() -> figure:
    drawn = style.new_figure("Number of rivals", "Probability of the best model", height=260)
    curve = style.source("curve", "rivals probability sigma")
    drawn.line("rivals", "probability", source=curve, color=style.FIRST, line_width=2)
    dots = drawn.scatter("rivals", "probability", source=curve, color=style.FIRST, size=6)
    odds = {"Probability": "@probability{0.000}", "Gaussian σ": "@sigma{0.00}"}
    style.hover(drawn, dots, {"Rivals": "@rivals"} | odds)
    style.selected_line(drawn)
    return drawn


def _rivals(most: int, ln_b: float, rivals: int) -> Frame:
    count = np.arange(1.0, most + 1)
    ln_odds = ln_odds_of_best(ln_b, count)
    probability, sigma = 1 / (1 + np.exp(-ln_odds)), gaussian_sigma(ln_odds)
    one, many = (f"{style.percent(probability[i])} ({sigma[i]:.1f}σ)" for i in (0, rivals - 1))
    caption = f"A model that beats a rival by ln B = {ln_b:g} has a probability of {one}."
    return {
        "curve": {"rivals": count, "probability": probability, "sigma": sigma},
        "marker": {"x": count[rivals - 1 : rivals]},
        "caption": {"text": f"{caption} Against {rivals} such rivals it has {many}."},
        **style.ranges((0, most + 1), (0, 1.03)),
    }


RIVALS = Plot("Winning every duel is not winning", _build_rivals, (_rivals,))
