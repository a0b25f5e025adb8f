"""Inputs as the calls that make them again. A result carries these as JSON."""

import json
from dataclasses import dataclass, field, fields
from typing import Any, NoReturn

import numpy as np

from fomwidgets.core.calls import name_of
from fomwidgets.core.errors import InputError

CALL = "$call"
"""The key that marks a `Call` in JSON."""


@dataclass(frozen=True)
class Call:
    """A call of one of the functions that `forecasting.records` lists. A method's name starts with a dot."""

    function: str
    arguments: tuple[Any, ...] = ()
    keywords: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Missing:
    """Stands for a user's function, or anything else that cannot be written down."""

    what: str
    arguments: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        vars(self)["arguments"] = tuple(self.arguments)

    def __call__(self, *_: object) -> NoReturn:
        raise InputError(
            f"This result cannot be recomputed here: it came from {self.what}, which is not in a "
            "saved file, or has changed since. Call forecast() again."
        )


def unwritten(function: Any, arguments: tuple[str, ...] = ()) -> Missing:
    """What is recorded in place of a user's function."""
    if isinstance(function, Missing):
        return function
    return Missing(f"your function {name_of(function)}", arguments)


def to_json(value: Any) -> str:
    """Write numbers, text and containers as they are, and our own types as calls."""
    return json.dumps(value, default=_plain, ensure_ascii=False)


def _plain(value: Any) -> Any:
    if isinstance(value, Call):
        return {CALL: value.function, "arguments": value.arguments, "keywords": value.keywords}
    if hasattr(value, "record"):
        return value.record()
    if not hasattr(value, "__dataclass_fields__"):
        return np.asarray([*value] if isinstance(value, range) else value).tolist()
    given = {f.name: getattr(value, f.name) for f in fields(value) if f.init}
    return Call(type(value).__name__, (), given)
