"""`app`: the three widgets on one page, for a visitor who writes no Python."""

from collections.abc import Callable
from typing import Any

import ipywidgets

from fomwidgets.core.fisher import Fisher
from fomwidgets.cosmology.neutrinos import neutrino_study
from fomwidgets.cosmology.surveys.bao import bao_survey
from fomwidgets.widgets.design import Designer
from fomwidgets.widgets.explore import explore

_INTRODUCTION = """<div class="fw-panel"><h1>Will this survey decide?</h1>
<p><b>Forecast</b> gives each survey's chance of settling a question, starting from today's data.
<b>Limits</b> shows the bound on the neutrinos' mass that survives our doubt about the model.
<b>Design</b> spends a telescope's time where it decides the most.</p></div>"""


def _galaxies(area: float, depth: float) -> Fisher:
    return bao_survey(area=area, edges=[0.1, depth], density=4000, bias=2)


def _nights(area: float, depth: float) -> float:
    """Assumed: the time on each patch of sky grows as the square of its depth."""
    return area * depth**2 / 30


def _designer() -> Designer:
    bounds, units = {"area": (1000, 30000), "depth": (0.6, 4)}, {"area": "deg²", "depth": "z"}
    return Designer(_galaxies, bounds, cost=_nights, budget=2000, target=0.3, units=units)


def app() -> ipywidgets.VBox:
    """A page with tabs for the forecast, the limits and a design. Each is made when it is first opened."""
    makers: dict[str, Callable[[], Any]] = {
        "Forecast": explore,
        "Limits": lambda: explore(neutrino_study()),
        "Design": _designer,
    }
    pages = [ipywidgets.VBox([ipywidgets.Label("Computing…")]) for _ in makers]
    tabs = ipywidgets.Tab(pages, titles=list(makers))

    def fill(_: Any = None) -> None:
        page = tabs.children[tabs.selected_index]
        if isinstance(page.children[0], ipywidgets.Label):
            page.children = [makers[tabs.titles[tabs.selected_index]]()]

    tabs.observe(fill, "selected_index")
    fill()
    centered = {"max_width": "1200px", "margin": "0 auto"}
    return ipywidgets.VBox([ipywidgets.HTML(_INTRODUCTION), tabs], layout=centered)
