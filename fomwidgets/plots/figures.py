"""`plot`: a view of a result or a widget, as a matplotlib figure."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import xarray as xr
from matplotlib.axes import Axes

from fomwidgets.averaging.mixture import Mixture
from fomwidgets.core.errors import InputError, unknown
from fomwidgets.plots import paper, views
from fomwidgets.plots.plot import Frame, Plot
from fomwidgets.plots.state import State

Widget = Any
"""One of this package's widgets. Its class is not named, so that ipywidgets need not be imported."""


def plot(
    result: xr.Dataset | Mixture | Widget,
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

    if isinstance(result, xr.Dataset | Mixture) or not hasattr(result, "views"):
        chosen, frame = _drawn(views.opened(result, selection), view)
    elif selection:
        raise InputError("A widget is drawn as it stands. Change it first, with its select().")
    else:
        panel = result.views[_name({name: x.plot for name, x in result.views.items()}, view)]
        chosen, frame = panel.plot, panel.frame
    # pyplot's figures show in a notebook, where one column would be too small at the usual dpi.
    return paper.draw(chosen, frame, ax or partial(pyplot.figure, dpi=170))


def figure_file(result: xr.Dataset | Mixture, view: str | None, kind: str) -> bytes:
    """A view as a PDF or PNG file, which states what is behind it."""
    state = views.opened(result, {})
    return paper.as_bytes(*_drawn(state, view), state.about, kind)


def _drawn(state: State, view: str | None) -> tuple[Plot, Frame]:
    plots = {name: x for group in views.groups(state).values() for name, x in group.items()}
    chosen = plots[_name(plots, view)]
    return chosen, chosen.frame(state.scene, state.arguments)


def _name(plots: Mapping[str, Plot], view: str | None) -> str:
    figures = [name for name, plot in plots.items() if plot.build]
    if view is not None and view not in figures:
        raise unknown("figure", view, figures)
    return view or figures[0]
