"""`export_html`: a result as one page."""

from os import PathLike

import xarray as xr

from fomwidgets.averaging.mixture import Mixture
from fomwidgets.forecasting import wording
from fomwidgets.io.atomic import replacing
from fomwidgets.io.records import as_result
from fomwidgets.plots import mixture, page, views
from fomwidgets.plots.scene import Scene
from fomwidgets.plots.selection import usual_slice
from fomwidgets.plots.state import State


def export_html(result: xr.Dataset | Mixture, path: str | PathLike[str]) -> None:
    """Write a forecast or a mixture as one page whose sliders work with no kernel and no network."""
    result = as_result(result)
    if isinstance(result, Mixture):
        text = mixture_page(mixture.MixtureScene(result).resolve({}))
    else:
        width, floor = usual_slice(scene := Scene(result))
        best = scene.probes[scene.ranks(width, floor, "decisiveness").argmin()]
        opening = {"probe": best, "prior_width": width, "floor": floor, "rank_by": "decisiveness"}
        text = forecast_page(State(scene, opening, opening))
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def forecast_page(state: State) -> str:
    """The page of a forecast, with the controls that slice it."""
    scene, about = state.scene, wording.about(state.scene.result)
    title = f"{' or '.join(scene.names)}: which survey will decide?"
    groups = views.groups(scene, state.arguments["prior_width"], live=False)
    return page.render(title, state, groups, views.choices(scene), about)


def mixture_page(state: State) -> str:
    """The page of a mixture, with sliders for the lower bound and the level."""
    title = f"{state.scene.mixture.parameter}, marginalized over models"
    about = state.scene.at(state.arguments["low"]).about(state.arguments["level"])[
        1:
    ]  # the sliders show the level and the bound
    return page.render(title, state, mixture.GROUPS, state.scene.choices(**state.arguments), about)
