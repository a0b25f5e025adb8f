"""A small widget: how the best model's probability falls as rivals are added."""

from typing import Any

import ipywidgets
import traitlets

from fomwidgets.plots.rivals import RIVALS
from fomwidgets.widgets import controls
from fomwidgets.widgets.dashboard import Dashboard

_MOST = 30


class Rivals(Dashboard):
    """p0 = 1 / (1 + `rivals` e^(−`ln_b`)), for a model that beats each rival by `ln_b`."""

    ln_b = traitlets.CFloat(min=0, max=10).tag(selection=True)
    rivals = traitlets.Int(1, min=1, max=_MOST).tag(selection=True)

    def __init__(self, ln_b: float, rivals: int) -> None:
        super().__init__({"": {"rivals": RIVALS}}, {"ln_b": ln_b, "rivals": rivals})
        strength = ipywidgets.FloatSlider(min=0, max=10, step=0.25, **controls.look("ln B"))
        number = ipywidgets.IntSlider(min=1, max=_MOST, **controls.look("Rivals"))
        self._add_control("ln_b", strength)
        self._add_control("rivals", number)
        self._arrange([controls.form(strength, number)])

    def _resolve(self) -> tuple[int, dict[str, Any]]:
        return _MOST, self.selection

    def __repr__(self) -> str:
        return "<Rivals>"


def rivals_widget(ln_b: float = 5, rivals: int = 7) -> Rivals:
    """Show how a model that wins every pairwise comparison by `ln_b` fares against them all."""
    return Rivals(ln_b, rivals)
