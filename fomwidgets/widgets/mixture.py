"""`MixtureExplorer`: the widget for a limit that is marginalized over models."""

from typing import Any

import ipywidgets
import pandas as pd
import traitlets

from fomwidgets.averaging.mixture import Mixture
from fomwidgets.io.script import mixture_script
from fomwidgets.plots import style
from fomwidgets.plots.export import page_of
from fomwidgets.plots.mixture import GROUPS, MixtureScene
from fomwidgets.plots.state import Choice, State, slider
from fomwidgets.widgets import controls
from fomwidgets.widgets.menus import ODDS
from fomwidgets.widgets.report import Report

_WIDTHS = (0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0)


class MixtureExplorer(Report):
    """Linked views of a mixture. Its traits are the selection: set them, or observe them.

    `included`, `model_priors` and `prior_widths` are dicts by model; assign a new dict to change one.
    """

    low = traitlets.CFloat().tag(selection=True)
    level = traitlets.CFloat().tag(selection=True)
    included: Any = traitlets.Dict().tag(selection=True)
    model_priors: Any = traitlets.Dict().tag(selection=True)
    prior_widths: Any = traitlets.Dict().tag(selection=True)

    def __init__(self, mixture: Mixture) -> None:
        self._given, self._base = mixture, MixtureScene(mixture)
        super().__init__(GROUPS, self._resolve({}))
        for name, choice in self._choices().items():
            self._add(name, controls.control(choice))
        sliders = controls.grid(self.controls["low"], self.controls["level"])
        ticks = ipywidgets.HBox([*map(self._tick, mixture.given)], layout={"flex_flow": "row wrap"})
        priors = controls.folded("Each model's priors", *map(self._row, mixture.given))
        self._arrange([sliders, ticks, priors], [self.exports])

    @property
    def selected(self) -> Mixture:
        """The mixture under the present settings."""
        return self._state.scene.at(self.low)

    @property
    def table(self) -> pd.DataFrame:
        """Each model's and the marginalized limit."""
        return self.selected.table(self.level)

    def to_python(self) -> str:
        """A script that reproduces the present view."""
        selection = self.selection
        if self.low == self._given.low:
            del selection["low"]
        return mixture_script(self._given, selection)

    def to_html(self) -> str:
        """A page that opens on the present view, and needs no kernel."""
        return page_of(self._state)

    def __repr__(self) -> str:
        return f"<MixtureExplorer of {self._given.parameter} in {len(self._given.given)} models>"

    def _tick(self, model: str) -> ipywidgets.HBox:
        """A model's switch, beside its colour."""
        box = ipywidgets.Checkbox(description=model, indent=False, layout={"width": "auto"})
        self._add(f"included[{model}]", box)
        color = style.color_of(list(self._given.given).index(model))
        swatch = ipywidgets.HTML(f'<span style="color: {color}; font-size: 18px">■</span>')
        return ipywidgets.HBox([swatch, box], layout={"margin": "0 14px 0 0"})

    def _row(self, model: str) -> ipywidgets.HBox:
        """A model's prior weight and, if it adds parameters, their prior width."""
        weight, width = (self.controls[f"{x}[{model}]"] for x in ("model_priors", "prior_widths"))
        width.slider.continuous_update = False  # each step may need a new run
        if not self._given.given[model].extensions:
            width.layout.visibility = "hidden"
        label = ipywidgets.Label(model, layout={"flex": "0 0 110px"})
        return ipywidgets.HBox([label, weight, width], layout={"overflow": "visible"})

    def _resolve(self, selection: dict[str, Any]) -> State:
        return self._base.resolve(selection)

    def _choices(self) -> dict[str, Choice]:
        choices = self._base.choices(self.low, self.level)
        for name in self._given.given:
            weights, widths = (*ODDS, self.model_priors[name]), (*_WIDTHS, self.prior_widths[name])
            choices[f"model_priors[{name}]"] = slider("Prior weight", weights, "{:.3g}".format)
            choices[f"prior_widths[{name}]"] = slider("Prior width", widths, "× {:.3g}".format)
        return choices
