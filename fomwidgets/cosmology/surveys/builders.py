"""Lets a survey remember the call that built it, so that a result can write that down."""

import copy
import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from fomwidgets.core.entries import Built
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.record import Call

Arguments = ParamSpec("Arguments")


def remembered(builder: Callable[Arguments, Fisher]) -> Callable[Arguments, Fisher]:
    """Decorate a builder. `forecasting.records` lists those that a saved result may name."""
    names = list(inspect.signature(builder).parameters)

    @wraps(builder)
    def build(*positional: Arguments.args, **keywords: Arguments.kwargs) -> Fisher:
        survey = builder(*positional, **keywords)
        given = dict(zip(names, positional, strict=False)) | keywords
        copies = {name: copy.copy(value) for name, value in given.items()}
        return Fisher.of(Built(survey.probe, Call(builder.__name__, (), copies)))

    return build
