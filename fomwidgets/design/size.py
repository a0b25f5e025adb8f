"""The least survey that reaches a target decisiveness.

D need not grow steadily with size: more data can undo a verdict that today's nearly give. So the
whole range is scanned first, and each peak is looked into.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import scipy
import xarray as xr

from fomwidgets.core.checks import positive
from fomwidgets.core.errors import InputError
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.models import Model
from fomwidgets.cosmology.dark_energy import DARK_ENERGY
from fomwidgets.design.space import Bounds, Build, built, checked_bounds, checked_target
from fomwidgets.forecasting.forecast import Answer
from fomwidgets.forecasting.pairs import Truth
from fomwidgets.forecasting.question import Current, Question

MOST_SCALE = 1e8
_STEPS_PER_DECADE, _LEAST_STEPS = 10, 32
_AT_ONCE = 10  # sizes that are sampled together; the scan stops at the first that is enough
_MOST_ERROR = 0.05  # in D: a survey that bends too much to be followed better ends the scan


class OutOfReach(InputError):
    """No size in the range gives the target."""


def required_scale(
    probe: Fisher,
    *,
    current: Current,
    models: Sequence[Model] | str = DARK_ENERGY,
    decisiveness: float | None = None,
    sigma: float | None = None,
    truth: Truth = "best fit",
    prior_width: float = 1,
    threshold: float = 5,
) -> float:
    """The least factor on a probe's information that gives this `decisiveness`, or this median `sigma`.

    `truth` is that of `significance`. It is 0 if today's data are already decisive. If no factor up to
    1e8 will do, the error says what the most is. The other arguments are those of `forecast`.
    """
    if not isinstance(probe, Fisher):
        raise InputError(f"probe must be one Fisher, not {type(probe).__name__}.")
    return required_size(
        lambda scale: scale * probe,
        {"scale": (0, MOST_SCALE)},
        current=current,
        models=models,
        decisiveness=decisiveness,
        sigma=sigma,
        truth=truth,
        prior_width=prior_width,
        threshold=threshold,
    )


def required_size(
    build: Build,
    bounds: Bounds,
    *,
    current: Current,
    models: Sequence[Model] | str = DARK_ENERGY,
    decisiveness: float | None = None,
    sigma: float | None = None,
    truth: Truth = "best fit",
    prior_width: float = 1,
    threshold: float = 5,
) -> float:
    """The least value of one design parameter, such as the area, that gives this `decisiveness`.

    Parameters
    ----------
    build
        Makes the survey from that parameter, which it takes by name.
    bounds
        The parameter and the range to search, as in ``{"area": (100, 41000)}``.
    sigma, truth
        In place of a decisiveness: the median `significance` to reach, and the truth for it.
    """
    if (decisiveness is None) == (sigma is None):
        raise InputError("Give one target: decisiveness= or sigma=.")
    merit, width = (
        "decisiveness" if sigma is None else "sigma",
        positive(prior_width, "prior_width"),
    )
    target = positive(sigma, "sigma") if decisiveness is None else checked_target(decisiveness)
    ranges = checked_bounds(bounds)
    if len(ranges) > 1:
        raise InputError(
            "Give the range of one design parameter, and fix the others in the function."
        )
    [(name, (low, high))] = ranges.items()

    # This is for the errors and cautions, under that name. A chain is fitted here, once.
    first = Answer(
        Question(
            {"the survey": built(build, {name: high})},
            current,
            models,  # type: ignore[arg-type]
            (width,),
            threshold=threshold,
            significance=None if sigma is None else truth,
        )
    )
    first.warn(stacklevel=2)

    @lru_cache(maxsize=1)
    def forecast(sizes: tuple[float, ...]) -> xr.Dataset:
        probes = {f"{name} = {size!r}": built(build, {name: size}) for size in sizes}
        found = first.but(probes=probes).part().isel(prior_width=0)
        return found.max("rival") if "rival" in found[merit].dims else found

    sizes, values = _scan(low, high), list[float]()
    for start in range(0, len(sizes), len(sizes) if first.is_exact else _AT_ONCE):
        found = forecast(tuple(sizes if first.is_exact else sizes[start : start + _AT_ONCE]))
        trusted = np.logical_and.accumulate(
            found.get("decisiveness_error", 0 * found.decisiveness).values < _MOST_ERROR
        )
        values += found[merit].values[trusted | first.is_exact].tolist()
        if len(values) < start + found.sizes["probe"] or max(values) >= target:
            break
    if not values:
        raise InputError(
            f"At {name} = {low:g} the forecast is too uncertain to search. Lower that bound."
        )

    def at(size: float) -> float:
        return forecast((float(size),))[merit].item()

    size, reached = _first_reaching(at, sizes, values, target, 1e-7 if first.is_exact else 0.01)
    if reached < target:
        remedy = (
            "Widen that range, or add a probe that breaks a degeneracy or lifts a systematic floor."
            if len(values) == len(sizes)
            else "Beyond that range the survey bends too much to be followed. Narrow the priors."
        )
        raise OutOfReach(
            f"A {merit} of {target:g} is out of reach for {name} from {low:g} to "
            f"{sizes[len(values) - 1]:g}: the most is {reached:.4f}, at {name} = {size:.4g}. {remedy}"
        )
    return size


def _scan(low: float, high: float) -> list[float]:
    if low < 0:
        return np.linspace(low, high, 4 * _LEAST_STEPS).tolist()
    least = low or min(1e-6, 1e-6 * high)
    steps = max(_LEAST_STEPS, math.ceil(_STEPS_PER_DECADE * math.log10(high / least)))
    return [0.0] * (low == 0) + np.geomspace(least, high, steps).tolist()


def _first_reaching(
    at: Callable[[float], float],
    sizes: list[float],
    values: list[float],
    target: float,
    noise: float,
) -> tuple[float, float]:
    """The least size that reaches the target, and the target; or else the best size, and its D.

    The `values` are D at the first of the `sizes`. A peak that is within their `noise` is none.
    """
    best = sizes[int(np.argmax(values))], max(values)
    for i, (size, value) in enumerate(zip(sizes, values, strict=False)):
        is_peak = 0 < i < len(values) - 1 and value > max(values[i - 1], values[i + 1]) + noise
        if is_peak and value < target:
            ends = sizes[i - 1], sizes[i + 1]
            tolerance = {"xatol": 1e-5 * (ends[1] - ends[0])}
            peak = scipy.optimize.minimize_scalar(lambda x: -at(x), bounds=ends, options=tolerance)
            size, value = float(peak.x), -peak.fun
            best = max(best, (size, value), key=lambda pair: pair[1])
        if value >= target:
            if i:
                size = scipy.optimize.brentq(
                    lambda x: at(x) - target,
                    sizes[i - 1],
                    size,
                    xtol=1e-300,
                    rtol=min(1e-3 * noise, 1e-7),
                )
            return float(size), target
    return best
