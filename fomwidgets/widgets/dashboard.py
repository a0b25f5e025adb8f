"""`Dashboard`: keeps a selection, its controls and its panels in step."""

import html
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any

import ipywidgets

from fomwidgets.plots.plot import Groups
from fomwidgets.plots.state import Choice, State, Steps, changed
from fomwidgets.widgets.controls import NONE, grid
from fomwidgets.widgets.inputs import Stepper
from fomwidgets.widgets.panel import Panel


class Dashboard(ipywidgets.VBox):
    """Panels that follow a selection, which is the traits tagged ``selection``.

    All that is shown is drawn from one `State`, and a subclass says in `_resolve` which state a
    selection leads to. A change takes effect whole or not at all: after an error the traits and the
    controls go back to what the panels show.

    Attributes
    ----------
    controls, views
        The components, by name. They stay linked in any layout, as does `status`. The control for
        one entry of a trait that is a dict has a name such as ``"design[area]"``.
    """

    def __init__(self, groups: Groups, state: State) -> None:
        super().__init__(**state.selection)
        self.add_class("fw-control")
        self._groups, self._state = groups, state
        plots = (pair for group in groups.values() for pair in group.items())
        self.views = {name: Panel(plot, lambda: self._state.about) for name, plot in plots}
        self.controls: dict[str, Any] = {}
        self.status = ipywidgets.HTML()
        self._lock = threading.RLock()  # JupyterLab runs callbacks beside a running cell
        self._worker = ThreadPoolExecutor(1)  # its thread starts at its first task
        self._steps: Steps = ()
        self._busy = True  # until it is arranged
        self.observe(lambda _: self.select(), list(self.selection))
        for panel in self.views.values():
            panel.observe(lambda _: self._catch_up(), "sighted")

    @property
    def selection(self) -> dict[str, Any]:
        """The value of every control."""
        return {name: getattr(self, name) for name in self.trait_names(selection=True)}

    def select(self, **changes: Any) -> None:
        """Set several traits at once, and redraw once."""
        with self._lock:
            if self._busy:
                return
            self._busy = True
            try:
                with self.reporting():
                    for name, value in changed(self.selection, changes).items():
                        setattr(self, name, value)  # which checks its type
                    selection = changed(self._state.selection, self.selection)
                    self._draw(self._resolve(selection), self._state)
            finally:
                self._show_selection()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show any error in `status`, since Jupyter shows an exception from a callback nowhere."""
        try:
            yield
        except BaseException as error:
            self._report(error)
            raise
        self.status.value = ""

    def close(self) -> None:
        """Close the components too, and end any work in the background."""
        self._steps = ()
        super().close()
        views, controls = (getattr(self, name, {}) for name in ("views", "controls"))
        _close_inside(self, *views.values(), *controls.values())

    def _resolve(self, selection: dict[str, Any]) -> State:
        """The state that a selection leads to from the present one."""
        raise NotImplementedError

    def _choices(self) -> Mapping[str, Choice]:
        """The options that the controls should offer in the present state."""
        return {}

    def _values(self) -> dict[str, Any]:
        """The value that each control should show."""
        selection = self._state.selection
        tables = {trait: value for trait, value in selection.items() if isinstance(value, dict)}
        entries = {f"{trait}[{key}]": x for trait in tables for key, x in tables[trait].items()}
        return {**selection, **entries}

    def _add(self, name: str, control: Any) -> Any:
        """Link a control to the selection."""
        self.controls[name] = control.add_class("fw-control")
        control.observe(lambda x: self._follow(name, None if x.new is NONE else x.new), "value")
        if isinstance(control, Stepper):
            control.on_error = self._report
        return control

    def _follow(self, name: str, value: Any) -> None:
        trait, is_entry, key = name.removesuffix("]").partition("[")
        self.select(**{trait: {key: value} if is_entry else value})

    def _arrange(self, above: Sequence[Any], below: Sequence[Any] = ()) -> None:
        """Lay out the first group of views, the rows `above`, the second, the rest as tabs, and `below`."""
        rows = [
            grid(*(self.views[name] for name in plots), column=200 if len(plots) > 2 else 320)
            for plots in self._groups.values()
        ]
        tabs = [ipywidgets.Tab(rows[2:], titles=list(self._groups)[2:])] if rows[2:] else []
        self.children = [rows[0], *above, self.status, *rows[1:2], *tabs, *below]
        self._show_selection()
        self._draw(self._state, State(None, {}, {}))

    def _draw(self, new: State, old: State) -> None:
        """Go from one state to another. Every frame is computed before any is shown."""
        moved = {name for name, value in new.arguments.items() if old.arguments.get(name) != value}
        is_new = new.scene is not old.scene
        stale = [panel for panel in self.views.values() if is_new or moved & panel.plot.controls]
        later = [x for x in stale if x.plot.on_demand or (x.plot.slow and new.remaining)]
        frames = {x: x.plot.frame(new.scene, new.arguments) for x in stale if x not in later}
        for panel, frame in frames.items():
            panel.show(frame)
        for panel in later:
            panel.expect(partial(panel.plot.frame, new.scene, new.arguments))
        self._state = new
        self._catch_up()

    def _show_selection(self) -> None:
        """Set the traits and the controls to the present state, and then listen to them again."""
        try:
            for name, value in self._state.selection.items():
                setattr(self, name, copy(value))
            choices, values = self._choices(), self._values()
            for name in values.keys() & self.controls.keys():
                control, value = self.controls[name], values[name]
                with control.hold_sync():
                    if name in choices and list(control.options) != choices[name].options:
                        control.options = choices[name].options
                    is_menu = isinstance(control, ipywidgets.Dropdown)
                    control.value = NONE if value is None and is_menu else value
        finally:
            self._busy = False

    def _catch_up(self) -> None:
        """In the background, draw the views that are wanted, and then compute what remains."""
        with self._lock:
            wanted = [panel.catch_up for panel in self.views.values() if panel.is_wanted]
            self._steps = [*wanted, *self._state.remaining]
            if self._steps:
                self._worker.submit(self._in_background, self._steps)

    def _in_background(self, steps: Steps) -> None:
        """Take these steps, until others take their place."""
        for step in steps:
            with self._lock:  # a change that is under way goes first
                if steps is not self._steps:
                    return
            try:
                step()
            except Exception as error:
                self._report(error)
                return

    def _report(self, error: BaseException) -> None:
        message = html.escape(str(error) or type(error).__name__)
        self.status.value = f'<div class="fw-status" role="alert">{message}</div>'


def _close_inside(widget: Any, *others: Any) -> None:
    """A box that stayed open around a closed widget would stop a page from loading any widget."""
    own = (getattr(widget, name, None) for name in ("layout", "style"))
    for part in (*getattr(widget, "children", ()), *filter(None, own), *others):
        part.close()
        _close_inside(part)
