"""Controls as plain values, so that a widget, a page and a figure all read them in one way."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from fomwidgets.core.errors import unknown


class State(NamedTuple):
    """All that is shown: a scene, the value of every control, and the arguments of the layers."""

    scene: Any
    selection: Mapping[str, Any]
    arguments: Mapping[str, Any]


class Choice(NamedTuple):
    """A control over labelled values: a slider, or else a menu."""

    label: str
    options: Sequence[tuple[str, Any]]
    slider: bool = False


def slider(label: str, steps: Iterable[float], text: Callable[[float], str]) -> Choice:
    """A slider over these steps in order, each with its `text`."""
    return Choice(label, [(text(step), step) for step in sorted({*steps})], slider=True)


def changed(selection: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A selection with some changes. A control that is a dict keeps the entries that are not named."""
    found = dict(selection)
    for name, value in changes.items():
        if name not in selection:
            raise unknown("control", name, selection)
        found[name] = found[name] | value if isinstance(found[name], dict) else value
    return found
