"""`export_html`: a result as one page."""

from os import PathLike

import xarray as xr

from fomwidgets.averaging.mixture import Mixture
from fomwidgets.io.atomic import replacing
from fomwidgets.io.records import as_result
from fomwidgets.plots import mixture, page, views
from fomwidgets.plots.scene import Scene


def export_html(result: xr.Dataset | Mixture, path: str | PathLike[str]) -> None:
    """Write a forecast or a mixture as one page whose sliders work with no kernel and no network."""
    result = as_result(result)
    if isinstance(result, Mixture):
        text = mixture_page(mixture.MixtureScene(result), result.low, 0.95)
    else:
        text = forecast_page(Scene(result))
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def forecast_page(scene: Scene, **selection: object) -> str:
    """The page of a forecast, opening on `selection`."""
    title = f"{' or '.join(scene.names)}: which survey will decide?"
    opening = scene.default_selection() | selection
    return page.render(
        title, scene, views.groups(scene), views.choices(scene), opening, scene.about
    )


def mixture_page(scene: mixture.MixtureScene, low: float, level: float) -> str:
    """The page of a mixture, with sliders for the lower bound and the level."""
    title = f"{scene.mixture.parameter}, marginalized over models"
    choices = mixture.choices(scene, low, level)
    lines = scene.mixture.about(level)[1:]  # the sliders show the level and the bound
    return page.render(title, scene, mixture.GROUPS, choices, {"low": low, "level": level}, lines)
