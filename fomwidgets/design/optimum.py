"""`optimize_design`: the best survey within bounds and a budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy

from fomwidgets.core.checks import finite
from fomwidgets.core.errors import InputError, unknown
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.design.space import Bounds, Build, Cost, built, checked_bounds, cost_of, describe
from fomwidgets.forecasting.forecast import Answer
from fomwidgets.forecasting.question import Current, Question
from fomwidgets.forecasting.ranking import FIGURES_OF_MERIT
from fomwidgets.forecasting.sampling.outcomes import Utility

_SCAN, _STARTS = 128, 3
_DRAWS = 2**13  # where futures are sampled, every design gets the same ones
# For slopes, as a share of each range; a sampled D has noise.
_EXACT_STEP, _SAMPLED_STEP = 1e-4, 0.02


@dataclass(frozen=True)
class Design:
    """The best design's `values`, its `merit`, its `cost` if there is a budget, and its matrix."""

    values: dict[str, float]
    merit: float
    cost: float | None
    probe: Fisher


def optimize_design(
    build: Build,
    bounds: Bounds,
    *,
    current: Current | Sequence[Current],
    maximize: str | Utility = "decisiveness",
    cost: Cost | None = None,
    budget: float | None = None,
    over: Literal["mean", "worst"] = "mean",
    **options: Any,
) -> Design:
    """Find the design with the most expected utility: a scan, then SLSQP from its best points.

    Parameters
    ----------
    build, cost
        Make the survey, and give its cost, from the design parameters, which they take by name.
    bounds
        The range of each, as in ``{"area": (1000, 20000), "density": (100, 10000)}``.
    current
        Today's data, or a list of them.
    maximize
        ``"decisiveness"``, ``"expected_evidence"``, ``"detf_fom"``, ``"sigma"``, or a
        utility as for `forecast`.
    budget
        The most that the design may cost.
    over
        How several data sets, prior widths and floors make one number.
    **options
        Further arguments of `forecast`, such as ``models`` and ``prior_width``.
    """
    ranges = checked_bounds(bounds)
    if (cost is None) != (budget is None):
        raise InputError("Give both cost= and budget=, or neither.")
    if over not in ("mean", "worst"):
        raise unknown("way to combine cases:", over, ("mean", "worst"))
    low, high = np.array(list(ranges.values())).T
    logarithmic = (low > 0) & (high > 10 * low)

    def design(u: Array) -> dict[str, float]:
        ratio = np.divide(high, low, out=np.ones_like(low), where=logarithmic)
        values = np.where(logarithmic, low * ratio**u, low + (high - low) * u).clip(low, high)
        return dict(zip(ranges, values.tolist(), strict=True))

    name = (
        maximize
        if isinstance(maximize, str) and maximize in (*FIGURES_OF_MERIT, "sigma")
        else "utility"
    )
    if name == "sigma":
        options = {"significance": "best fit"} | options
    if name == "utility":
        options = {"utility": {name: maximize}} | options
    executor = options.pop("executor", None)
    first = {"the survey": built(build, design(np.full(len(ranges), 0.5)))}
    answers = [
        Answer(Question(first, data, **options))
        for data in (current if isinstance(current, Sequence) else [current])
    ]
    for answer in answers:
        answer.warn(stacklevel=2)
    smooth = name == "detf_fom" or all(answer.is_exact for answer in answers)

    def cases(points: Array, searching: bool = True) -> Array:
        """Each design's merit in every case, shape (designs, cases); for the mean, in one."""
        probes = {f"design {i}": built(build, design(u)) for i, u in enumerate(points)}
        merits = np.hstack([_merits(one, probes, name, searching, executor) for one in answers])
        return merits.mean(axis=1, keepdims=True) if over == "mean" else merits

    def spare(u: Array) -> float:
        """The share of the budget that is left."""
        if cost is None:
            return 1.0
        limit = finite(budget, "budget")
        return (limit - cost_of(cost, design(u))) / (abs(limit) or 1)

    scan = scipy.stats.qmc.Sobol(len(ranges), rng=0).random(_SCAN)
    cheapest = _cheapest(spare, scan)
    if cost and spare(cheapest) < 0:
        raise InputError(
            f"Nothing within the bounds meets the budget of {budget:g}: the cheapest design found "
            f"({describe(design(cheapest))}) costs {cost_of(cost, design(cheapest)):g}."
        )
    scan = np.array([_affordable(spare, cheapest, u) for u in scan])
    merits = cases(scan).min(axis=1)
    size = float(np.abs(merits).max()) or 1.0
    climbed = [
        _climb(lambda x: cases(x) / size, spare, u, smooth)
        for u in scan[np.argsort(-merits)[:_STARTS]]
    ]
    candidates = np.array(
        [scan[merits.argmax()], *(_affordable(spare, cheapest, u) for u in climbed)]
    )
    best = candidates[cases(candidates).min(axis=1).argmax()]
    values, merit = design(best), float(cases(best[None], searching=False).min())
    return Design(values, merit, cost_of(cost, values) if cost else None, built(build, values))


def _merits(
    answer: Answer, probes: dict[str, Fisher], name: str, searching: bool, executor: Any
) -> Array:
    """Each probe's figure of merit, shape (probes, cases). A search gives all the same draws."""
    same_draws = (
        {"draws": answer.question.draws or _DRAWS} if searching and not answer.is_exact else {}
    )
    answer = answer.but(probes=probes, **same_draws)
    if name == "detf_fom":
        return np.array([*answer.problem.detf_fom.values()])[:, None]
    return answer.part(executor=executor)[name].values.reshape(len(probes), -1)


def _cheapest(spare: Callable[[Array], float], scan: Array) -> Array:
    start = max(scan, key=spare)
    found = scipy.optimize.minimize(lambda u: -spare(u), start, bounds=[(0, 1)] * len(start))
    return max(start, found.x, key=spare)


def _affordable(spare: Callable[[Array], float], cheapest: Array, u: Array) -> Array:
    """Move a design towards the cheapest until it is within the budget."""
    if spare(u) >= 0:
        return u
    inside, outside = cheapest, u
    for _ in range(40):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if spare(middle) >= 0 else (inside, middle)
    return inside


def _climb(
    cases: Callable[[Array], Array], spare: Callable[[Array], float], start: Array, smooth: bool
) -> Array:
    """Maximize t with every case above it, which is smooth even where the worst case changes."""
    step = _EXACT_STEP if smooth else _SAMPLED_STEP

    def slopes(x: Array) -> Array:
        steps = np.diag(np.where(x[:-1] > 0.5, -step, step))
        here, *moved = cases(np.vstack([x[:-1], x[:-1] + steps]))
        return np.column_stack([(np.array(moved) - here).T / steps.diagonal(), -np.ones(len(here))])

    found = scipy.optimize.minimize(
        lambda x: -x[-1],
        np.append(start, cases(start[None]).min()),
        jac=lambda x: -np.eye(len(x))[-1],
        method="SLSQP",
        bounds=[(0, 1)] * len(start) + [(None, None)],
        constraints=[
            {"type": "ineq", "fun": lambda x: cases(x[None, :-1])[0] - x[-1], "jac": slopes},
            {"type": "ineq", "fun": lambda x: spare(x[:-1])},
        ],
        options={"ftol": 1e-9, "maxiter": 40} if smooth else {"ftol": 3e-4, "maxiter": 12},
    )
    return found.x[:-1].clip(0, 1)
