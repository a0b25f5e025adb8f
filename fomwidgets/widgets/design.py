"""`Designer`: sliders for a survey, with its decisiveness live."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any

import ipywidgets
import numpy as np
import pandas as pd
import traitlets
import xarray as xr

from fomwidgets.core.checks import finite, positive
from fomwidgets.core.errors import InputError, unknown
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.models import Model
from fomwidgets.cosmology.dark_energy import DARK_ENERGY
from fomwidgets.cosmology.releases.today import today
from fomwidgets.design import space
from fomwidgets.design.optimum import optimize_design
from fomwidgets.forecasting import wording
from fomwidgets.forecasting.forecast import Answer
from fomwidgets.forecasting.question import Current, Question
from fomwidgets.forecasting.ranking import FIGURES_OF_MERIT
from fomwidgets.forecasting.statement import statement
from fomwidgets.forecasting.wording import which_is_true
from fomwidgets.plots import design as plots
from fomwidgets.plots.plot import Choice
from fomwidgets.widgets import controls
from fomwidgets.widgets.explore import WIDTHS
from fomwidgets.widgets.explorer import Explorer
from fomwidgets.widgets.report import Report

_TARGETS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_AIMS = {"Best for D": "decisiveness", "Best for the FoM": "detf_fom"}


class Designer(Report):
    """A widget for one family of surveys.

    Parameters
    ----------
    build, bounds, cost, budget
        As for `optimize_design`. The first of `bounds` is the survey's size, and must be positive.
    current, models
        As for `forecast`. By default, ``today()`` and the dark-energy pair.
    target
        The decisiveness to aim for.
    ranking
        The explorer that "Add to ranking" adds to, which then turns to this widget's data, models and prior
        width. By default, a new one that appears below.
    units
        The unit of any design parameter, as in ``{"area": "deg²"}``.
    """

    design: Any = traitlets.Dict().tag(selection=True)
    prior_width = traitlets.CFloat(1).tag(selection=True)
    target = traitlets.CFloat().tag(selection=True)

    def __init__(
        self,
        build: space.Build,
        bounds: space.Bounds,
        *,
        current: Current | None = None,
        models: Sequence[Model] | str = DARK_ENERGY,
        cost: space.Cost | None = None,
        budget: float | None = None,
        target: float = 0.8,
        ranking: Explorer | None = None,
        units: Mapping[str, str] | None = None,
    ) -> None:
        self._build, self._bounds, self.ranking = build, space.checked_bounds(bounds), ranking
        self._cost = cost
        self._question: dict[str, Any] = {
            "current": today() if current is None else current,
            "models": models,
        }
        size, (low, high) = next(iter(self._bounds.items()))
        if low <= 0:
            raise InputError(
                f"The first design parameter is the size, so the bounds of {size!r} must be positive."
            )

        @cache
        def optima() -> dict[str, plots.Values]:
            limit: dict[str, Any] = {"cost": cost, "budget": budget, **self._question}
            found = {
                label: optimize_design(build, bounds, maximize=aim, **limit)
                for label, aim in _AIMS.items()
            }
            return {label: tuple(best.values.items()) for label, best in found.items()}

        def costing(values: Mapping[str, float]) -> str:
            if cost is None or budget is None:
                return ""
            spent = space.cost_of(cost, values)
            side = "over" if spent > budget * (1 + 1e-9) else "within"
            return f" It costs {spent:.4g}, {side} the budget of {budget:g}."

        sizes, widths = np.geomspace(low, high, 20), [*map(float, WIDTHS)]
        middle = {name: (low + high) / 2 for name, (low, high) in self._bounds.items()}
        self._answer = Answer(
            Question(
                {"the survey": space.built(build, middle)}, **self._question, prior_width=WIDTHS
            )
        )
        stated = statement(self._answer.question)
        question = f"{which_is_true(stated['models'])} Today's data: {stated['data']}."
        self._drawing = plots.DesignScene(
            lru_cache(64)(self._forecast),
            costing,
            size,
            sizes,
            widths,
            optima,
            units or {},
            question,
        )
        super().__init__(plots.GROUPS, {"design": dict(optima()["Best for D"]), "target": target})

        for name in self._bounds:
            self._add_entry_control(
                "design", name, controls.slider(plots.labelled(name, units or {}))
            )
        steps = [(f"× {width:g}", width) for width in widths]
        self._add_control("prior_width", controls.control(Choice("Prior width", steps, True)))
        self._add_control("target", controls.slider("Target D"))
        buttons = [_button(label, partial(self._go_to, label)) for label in _AIMS]
        buttons.append(_button("Add to ranking", self.add_to_ranking))
        self._arrange(
            [controls.form(*self.controls.values())], [ipywidgets.HBox(buttons), self.exports]
        )

    @property
    def probe(self) -> Fisher:
        """The Fisher matrix of the present design."""
        return space.built(self._build, self.design)

    @property
    def selected(self) -> xr.Dataset:
        """Its forecast, at the present prior width."""
        result = self._drawing.forecast((self._drawn["design"],), (self.prior_width,))
        result = result.isel(probe=0, floor=0, prior_width=0)
        return result.assign_attrs(
            inputs=self._answer.but(probes={"design 0": self.probe}).inputs()
        )

    @property
    def table(self) -> pd.DataFrame:
        """The present design and the two optima, at the present prior width."""
        designs = {"Yours": self._drawn["design"], **self._drawing.optima()}
        values = pd.DataFrame(map(dict, designs.values()), pd.Index(designs, name="design"))
        merits = plots.merits(self._drawing, tuple(designs.values()), self.prior_width)
        table = pd.DataFrame(merits, values.index, FIGURES_OF_MERIT)
        if self._cost:
            table["cost"] = [space.cost_of(self._cost, dict(row)) for row in designs.values()]
        table = pd.concat([values, table], axis=1)
        table.attrs["about"] = [
            f"Prior width: × {self.prior_width:g}.",
            *wording.about(self.selected),
        ]
        return table

    def add_to_ranking(self) -> None:
        """Rank the present design beside other surveys, in `ranking`."""
        with self._lock, self._reporting():
            name, question = space.describe(self.design), self._answer.question
            if self.ranking is None:
                self.ranking = Explorer(question.but(probes={name: self.probe}))
                self.children = [*self.children, self.ranking]
            self.ranking.compare(name, self.probe, question, self.prior_width)

    def __repr__(self) -> str:
        return f"<Designer of {', '.join(self._bounds)}>"

    def _forecast(self, designs: tuple[plots.Values, ...], widths: tuple[float, ...]) -> xr.Dataset:
        probes = {
            f"design {i}": space.built(self._build, dict(values))
            for i, values in enumerate(designs)
        }
        return self._answer.but(probes=probes, prior_width=widths).part()

    def _remaining(
        self, scene: Any, arguments: Mapping[str, Any]
    ) -> Sequence[Callable[[], object]]:
        return () if self._answer.is_exact else [self.views["map"].catch_up]

    def _go_to(self, optimum: str) -> None:
        self.select(design=dict(self._drawing.optima()[optimum]))

    def _resolve(self) -> tuple[plots.DesignScene, dict[str, Any]]:
        values = self._shown.get("design", {}) | self.design
        for name, value in values.items():
            if name not in self._bounds:
                raise unknown("design parameter", name, self._bounds)
            low, high = self._bounds[name]
            if not low <= finite(value, name) <= high:
                raise InputError(f"{name} must be from {low:g} to {high:g}, not {value:g}.")
        self.design = {name: float(values[name]) for name in self._bounds}
        if positive(self.prior_width, "The prior width") not in self._drawing.widths:
            self._drawing = replace(
                self._drawing, widths=sorted({*map(float, WIDTHS), self.prior_width})
            )
        design = tuple(self.design.items())
        arguments = {"design": design, "others": design[1:], "prior_width": self.prior_width}
        return self._drawing, arguments | {"target": space.checked_target(self.target)}

    def _options(self) -> dict[str, Any]:
        options = {"target": controls.steps(_TARGETS, self.target, "{:g}".format)}
        options["prior_width"] = controls.steps(
            self._drawing.widths, self.prior_width, "× {:g}".format
        )
        for name, (low, high) in self._bounds.items():
            spacing = np.geomspace if low > 0 and high > 10 * low else np.linspace
            usual = {min(max(float(f"{x:.3g}"), low), high) for x in spacing(low, high, 41)}
            usual |= {dict(values)[name] for values in self._drawing.optima().values()}
            options[f"design[{name}]"] = controls.steps(usual, self.design[name], "{:.5g}".format)
        return options


def _button(label: str, action: Callable[[], None]) -> ipywidgets.Button:
    button = ipywidgets.Button(description=label)
    button.on_click(lambda _: action())
    return button
