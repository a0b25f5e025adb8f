"""Utilities that come with the package."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from fomwidgets.core.checks import fraction
from fomwidgets.core.errors import InputError, unknown
from fomwidgets.core.linalg import Array
from fomwidgets.core.record import Call, Missing, unwritten
from fomwidgets.forecasting.sampling.outcomes import Outcomes, Utility


@dataclass(frozen=True)
class FutureLimit:
    """What `future_limit` returns: a value, so that a result can write it down."""

    parameter: str
    level: float

    def __call__(self, outcomes: Outcomes) -> Array:
        return outcomes.upper_limit(self.parameter, self.level)

    def record(self) -> Call:
        return Call("future_limit", (self.parameter, self.level))


def future_limit(parameter: str, level: float = 0.95) -> Utility:
    """The upper limit on a parameter that the survey will give, marginalized over the models."""
    return FutureLimit(parameter, fraction(level, "A credible level"))


def _information_gain(outcomes: Outcomes) -> Array:
    return outcomes.information_gain


def _best_model_probability(outcomes: Outcomes) -> Array:
    return outcomes.probabilities.max(axis=0)


NAMED: dict[str, Utility] = {
    "best_model_probability": _best_model_probability,
    "information_gain": _information_gain,
}


def checked_utilities(
    utility: Utility | str | Iterable[str] | Mapping[str, Utility | str] | None,
) -> dict[str, Utility]:
    """A function, a name, a list of names or a mapping of either, as functions by name."""
    if utility is None or callable(utility):
        return {"utility": utility} if utility else {}
    if not isinstance(utility, Mapping):
        utility = {name: name for name in ([utility] if isinstance(utility, str) else utility)}
    found = {}
    for name, function in utility.items():
        if not callable(function) and function not in NAMED:
            raise unknown("utility", function, NAMED)
        if not isinstance(name, str) or not name.isidentifier():
            raise InputError(
                f"Name each utility like a variable, as in {{'limit': f}}; not {name!r}."
            )
        found[name] = function if callable(function) else NAMED[function]
    return found


def record_of(utility: Utility) -> str | FutureLimit | Missing:
    """What a result writes down of a utility."""
    names = (name for name, known in NAMED.items() if known is utility)
    return utility if isinstance(utility, FutureLimit) else next(names, None) or unwritten(utility)


def evaluated(name: str, utility: Utility, outcomes: Outcomes) -> Array:
    """A utility's value for each future."""
    array, count = np.asarray(utility(outcomes)), len(outcomes.weights)
    if array.shape != (count,) or array.dtype.kind not in "biuf":
        raise InputError(
            f"Utility {name!r} must return one number for each future, shape ({count},), but returned "
            f"{array.dtype} of shape {array.shape}."
        )
    if not np.isfinite(array).all():
        raise InputError(
            f"Utility {name!r} returned NaN or infinity. Clip it, as the floor does ln B."
        )
    return array
