"""The ways in which a probe may respond, where we do not know its response exactly."""

from dataclasses import dataclass

import numpy as np

from fomwidgets.core import equation_of_state
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.prediction import follows_history, predict
from fomwidgets.core.probes import with_model
from fomwidgets.cosmology.plain_matrices import bent
from fomwidgets.forecasting import alignment
from fomwidgets.forecasting.problem import Problem


def versions(problem: Problem, label: str) -> list[Fisher]:
    """The probe as it is to be followed; then other ways that its matrix may bend, or meet a w(a)."""
    probe = problem.probes[label]
    found = [
        alignment.aligned(x, *problem.frame)
        for x in ([probe] if problem.is_gaussian else bent(probe))
    ]
    if any(model.w for model in problem.models) and not follows_history(probe):
        found.append(with_model(found[0], _Rematched(found[0], tuple(problem.held.items()))))
    return found


@dataclass(frozen=True, eq=False)
class _Rematched:
    """A probe that sees the w0 and wa which match the expansion rate, in place of the distances."""

    probe: Fisher
    held: tuple[tuple[str, float], ...]
    takes_history = True

    def __call__(self, points: Array, history: Array | None = None) -> Array:
        values = {name: np.full(len(points), x) for name, x in self.held}
        values |= dict(zip(self.probe.names, points.T, strict=True))
        if history is not None and {"w0", "wa"} <= values.keys():
            change, history = equation_of_state.rematched(history)
            values |= {"w0": values["w0"] + change[:, 0], "wa": values["wa"] + change[:, 1]}
            values |= dict(zip(equation_of_state.HISTORY, history.T, strict=True))
        return predict(self.probe, values)
