"""Parameters that follow from others: by a function, from a w(a), or from their own logarithm."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fomwidgets.core import calls, equation_of_state
from fomwidgets.core.deviates import deviates
from fomwidgets.core.equation_of_state import HISTORY
from fomwidgets.core.linalg import Array
from fomwidgets.core.models import Function, Model
from fomwidgets.core.parameters import CONVERTIBLE
from fomwidgets.core.priors import LogUniform, Normal, Prior, Uniform

Values = dict[str, Array]


@dataclass(frozen=True)
class TiedRange(Uniform):
    """The range that a tied parameter covers. `of` tells two ties apart."""

    of: object


class Ties:
    """A model as its `base`, with only numbers and Normal and Uniform priors, and what follows."""

    def __init__(self, model: Model) -> None:
        logs = {name: x for name, x in model.priors.items() if isinstance(x, LogUniform)}
        kept = {n: x for n, x in model.parameters.items() if n not in (*logs, *model.functions)}
        kept |= {logarithm(n): Uniform(math.log(x.low), math.log(x.high)) for n, x in logs.items()}
        self.model, self.base = model, replace(model, parameters=kept, w=None)

    def own(self, values: Mapping[str, Array]) -> Values:
        """The model's parameters as it names them, from those of the `base`."""
        found, size = dict(values), len(next(iter(values.values())))
        for name, prior in self.model.priors.items():
            if isinstance(prior, LogUniform):
                found[name] = np.exp(found.pop(logarithm(name)))
        for name, function in self.model.functions.items():
            what = f"In model {self.model.name!r}, the function for {name!r}"
            given = {key: found[key] for key in calls.arguments_of(function)}
            call = partial(_on_rows, function, given)
            found[name] = calls.checked(what, call, given, (size,))
        return found

    def __call__(self, values: Mapping[str, Array]) -> Values:
        """The parameters as data see them. A w(a) gives its matched w0 and wa, and its history."""
        found, w, a = self.own(values), self.model.w, equation_of_state.SCALE_FACTORS
        if w is None:
            return found
        given = {key: found[key] for key in calls.arguments_of(w)[1:]}
        call = partial(_on_rows, partial(w, a), {key: x[:, None] for key, x in given.items()})
        what, size = f"The w(a) of model {self.model.name!r}", len(next(iter(values.values())))
        tabulated = calls.checked(what, call, given, (size, len(a)))
        w0, wa, history = equation_of_state.matched(tabulated)
        return found | {"w0": w0, "wa": wa} | dict(zip(HISTORY, history.T, strict=True))

    def fingerprint(self) -> bytes:
        """What the functions give across the priors, by which a change in them is noticed."""
        return np.array([*self(self.spread(128)).values()]).tobytes()

    def spread(self, count: int) -> Values:
        """The base's parameters at evenly spread points of their priors."""
        priors = self.base.priors
        uniform, normal = deviates(0, max(len(priors), 1), 0, count, 1)
        values = {name: np.full(count, x) for name, x in self.base.fixed.items()}
        for (name, prior), u, z in zip(priors.items(), uniform, normal, strict=False):
            away = prior.sigma * z if isinstance(prior, Normal) else prior.half_width * (2 * u - 1)
            values[name] = prior.middle + away
        return values or {"": np.zeros(count)}


def _on_rows(function: Function, columns: Values, rows: slice) -> Array:
    return function(*(x[rows] for x in columns.values()))


def logarithm(name: str) -> str:
    """The name under which a parameter with a `LogUniform` prior is integrated."""
    return f"ln {name}"


def as_seen(model: Model, known: Collection[str]) -> Model:
    """A tied model as data see it, with a `TiedRange` for each tied parameter.

    Parameters that only feed its functions are left out, unless they are `known` to the data.
    """
    ties = Ties(model)
    values = ties(ties.spread(256))
    identity = model.w, tuple(model.parameters.items()), model.cuts
    parameters: dict[str, float | Prior] = {}
    for name in model.names:
        if name in model.inputs and name not in (*known, *CONVERTIBLE):
            continue
        setting = model.parameters.get(name)
        if isinstance(setting, LogUniform):
            parameters[name] = TiedRange(setting.low, setting.high, setting)
        elif isinstance(setting, float | Prior) and not (model.w and name in ("w0", "wa")):
            parameters[name] = setting
        else:
            low, high = values[name].min(), values[name].max()
            parameters[name] = TiedRange(low, high + 1e-9 * (abs(high) + 1e-3), identity)
    plain = {name for name, x in parameters.items() if x is model.parameters.get(name)}
    cuts = [cut for cut in model.cuts if cut.coefficients.keys() <= plain]
    correlations = {pair: x for pair, x in model.correlations.items() if {*pair} <= plain}
    return Model(model.name, parameters, model.probability, cuts, correlations)
