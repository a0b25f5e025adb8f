"""`plot`: a view of a result or a widget, as a matplotlib figure."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Protocol, runtime_checkable

import xarray as xr
from matplotlib.axes import Axes

from fomwidgets.averaging.mixture import Mixture
from fomwidgets.core.errors import InputError, unknown
from fomwidgets.forecasting.forecaster import Forecaster
from fomwidgets.io.records import as_result
from fomwidgets.plots import mixture, paper, views
from fomwidgets.plots.plot import Frame, Plot
from fomwidgets.plots.scene import Scene
from fomwidgets.plots.selection import Selection, about, opening, resolve
from fomwidgets.plots.state import changed


@runtime_checkable
class HasViews(Protocol):
    """A widget. Each of its views has a ``plot`` and the ``frame`` that it shows."""

    views: dict[str, Any]


def plot(
    result: xr.Dataset | Mixture | HasViews,
    view: str | None = None,
    ax: Axes | None = None,
    **selection: Any,
) -> Axes:
    """Draw a view with matplotlib, one journal column wide. Save it with ``ax.figure.savefig("a.pdf")``.

    Parameters
    ----------
    result
        A forecast, a timeline or a mixture; or any widget, which is drawn as it stands.
    view
        A name from the widget's ``views``, such as ``"distribution"``. By default, its first figure.
    ax
        Your own axes to draw on.
    **selection
        For a result: the widget's controls, such as ``probe="mine"`` or ``prior_width=2``.
    """
    from matplotlib import pyplot  # the command saves figures without it

    if isinstance(result, xr.Dataset) or not isinstance(result, HasViews):
        chosen, frame, _ = _drawn(result, view, selection)
    elif selection:
        raise InputError("A widget is drawn as it stands. Change it first, with its select().")
    else:
        panel = result.views[_name({name: x.plot for name, x in result.views.items()}, view)]
        chosen, frame = panel.plot, panel.frame
    # pyplot's figures show in a notebook, where one column would be too small at the usual dpi.
    return paper.draw(chosen, frame, ax or partial(pyplot.figure, dpi=170))


def figure_file(result: xr.Dataset | Mixture, view: str | None, kind: str) -> bytes:
    """A view as a PDF or PNG file, which states what is behind it."""
    return paper.as_bytes(*_drawn(result, view, {}), kind)


def _drawn(
    result: xr.Dataset | Mixture, view: str | None, changes: Mapping[str, Any]
) -> tuple[Plot, Frame, list[str]]:
    """A view, its frame with these controls changed, and the lines that say what it rests on."""
    result = as_result(result)
    if isinstance(result, Mixture):
        state, groups = mixture.MixtureScene(result).resolve(changes), mixture.GROUPS
        lines = state.scene.at(state.arguments["low"]).about(state.arguments["level"])
    else:
        usual = opening(scene := Scene(result, Forecaster()))
        state = resolve(scene, Selection(**changed(vars(usual), changes)), usual)
        groups, lines = views.groups(state.scene, state.arguments["prior_width"]), about(state)
    plots = {name: plot for group in groups.values() for name, plot in group.items()}
    chosen = plots[_name(plots, view)]
    return chosen, chosen.frame(state.scene, state.arguments), lines


def _name(plots: Mapping[str, Plot], view: str | None) -> str:
    figures = [name for name, plot in plots.items() if plot.build]
    if view is not None and view not in figures:
        raise unknown("figure", view, figures)
    return view or figures[0]
