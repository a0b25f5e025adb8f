"""A family of surveys: a function from design parameters to a Fisher matrix, and their ranges."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from fomwidgets.core.checks import finite, fraction
from fomwidgets.core.errors import Caution, InputError
from fomwidgets.core.fisher import Fisher
from fomwidgets.forecasting.design_axes import label

Build = Callable[..., Fisher]
Cost = Callable[..., float]
Bounds = Mapping[str, tuple[float, float]]


def describe(values: Mapping[str, Any]) -> str:
    """A design as short text: "area = 14000, density = 2000"."""
    return label(values, digits=5)


def built(build: Build, values: Mapping[str, Any]) -> Fisher:
    """The survey with these design parameters."""
    survey = _called(build, "survey", values)
    if not isinstance(survey, Fisher):
        raise InputError(f"The survey function must return a Fisher, not {type(survey).__name__}.")
    return survey


def cost_of(cost: Cost, values: Mapping[str, float]) -> float:
    """What this design costs."""
    return finite(_called(cost, "cost", values), f"At {describe(values)}, the cost")


def checked_bounds(bounds: Bounds) -> dict[str, tuple[float, float]]:
    """Each design parameter's range, as floats."""
    if not isinstance(bounds, Mapping) or not bounds:
        raise InputError('bounds must give each design parameter a range: {"area": (1000, 20000)}.')
    return {name: _range(name, ends) for name, ends in bounds.items()}


def checked_target(decisiveness: float) -> float:
    """A decisiveness to aim for."""
    return fraction(decisiveness, "The target decisiveness")


def warn(cautions: Iterable[Caution]) -> None:
    """Give these cautions to the user, from the public function that the user called."""
    for caution in cautions:
        warnings.warn(caution, stacklevel=3)


def _range(name: str, ends: Any) -> tuple[float, float]:
    if isinstance(ends, tuple | list) and len(ends) == 2:
        low, high = (finite(end, f"A bound of {name!r}") for end in ends)
        if low < high:
            return low, high
    raise InputError(f"The bounds of {name!r} must be (low, high) with low < high, not {ends!r}.")


def _called(function: Callable[..., Any], what: str, values: Mapping[str, Any]) -> Any:
    try:
        return function(**values)
    except Exception as error:
        raise InputError(
            f"The {what} function failed at {describe(values)}, with {type(error).__name__}: {error} "
            "(it is called with the design parameters by name). Mend it, or narrow the ranges."
        ) from error
