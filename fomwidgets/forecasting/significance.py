"""`significance`: how many σ a survey will report, and how many today's data do."""

import warnings
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from fomwidgets.core import linalg
from fomwidgets.core.checks import all_within
from fomwidgets.core.errors import InputError, about
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.models import Model
from fomwidgets.core.parameters import LOWER_BOUNDS
from fomwidgets.cosmology.dark_energy import DARK_ENERGY
from fomwidgets.forecasting.dataset import SIGMA_LEVELS
from fomwidgets.forecasting.delta_chi2 import Wilks
from fomwidgets.forecasting.pairs import Pair, Truth
from fomwidgets.forecasting.problem import Problem
from fomwidgets.forecasting.question import Current, Question
from fomwidgets.forecasting.versions import versions
from fomwidgets.posterior.marginal import Marginal


def significance(
    probes: Mapping[str, Fisher] | Fisher,
    *,
    current: Current,
    models: Sequence[Model] | str = DARK_ENERGY,
    truth: Truth = "best fit",
    levels: ArrayLike = SIGMA_LEVELS,
    seed: int = 0,
) -> xr.Dataset:
    """Forecast Δχ² against the first model, in σ, once each probe is added to today's data as they are.

    Δχ² is the first model's least χ², less its rival's. Priors only bound those fits. It is exact for
    Gaussian data and linear probes. With one parameter σ = √Δχ², which is 0 if the data pull beyond a
    null on an edge.

    Parameters
    ----------
    probes, current, models, seed
        As for `forecast`. The first model must be one point within each rival.
    truth : {"best fit", "posterior"} or mapping
        The rival's best fit today; its posterior today; or values such as ``{"w0": -0.8, "wa": -0.7}``,
        with the other parameters at their best fit given those.
    levels
        In σ.

    Returns
    -------
    xarray.Dataset
        By ``probe``: the median ``sigma`` and ``delta_chi2``, and the ``probability`` of passing each
        ``level``. Also ``sigma_now`` and ``delta_chi2_now``. With more than two models, all are by
        ``rival`` too.
    """
    wanted = np.atleast_1d(all_within(levels, "levels (in σ)", 0.1, 100)).ravel()
    problem = Problem(Question(probes, current, models, significance=truth, seed=seed))  # type: ignore[arg-type]
    for caution in problem.cautions:
        warnings.warn(caution, stacklevel=2)
    labels, rivals = list(problem.probes), [model.name for model in problem.models[1:]]
    values = future(problem, labels, wanted) | today(problem)
    values["probability"] = values.pop("sigma_probability")
    dims = {
        "probability": ("probe", "rival", "level"),
        "sigma": ("probe", "rival"),
        "delta_chi2": ("probe", "rival"),
    }
    variables = {
        name: ([d for d in dims.get(name, ("rival",)) if d != "rival" or rivals[1:]], x)
        for name, x in values.items()
    }
    axes = {"probe": labels, "level": wanted} | ({"rival": rivals} if rivals[1:] else {})
    attrs = {"truth": str(truth), "cautions": "\n".join(map(str, problem.cautions))}
    return xr.Dataset(variables, axes, attrs)


def today(problem: Problem) -> dict[str, Array]:
    """Today's Δχ² and σ of each rival; nothing if the data are carried in a form that cannot be fitted."""
    present, pair = problem.present, problem.pair
    if present.matched or len(problem.models) < 2:
        return {}
    if present.posteriors:
        found = [present.fits.get(model.name, (np.nan, np.nan)) for model in problem.models[1:]]
    elif pair and problem.is_gaussian and LOWER_BOUNDS.keys().isdisjoint(pair.null):
        information, pull, _ = problem.reduced(list(problem.probes)[:1], [1.0], pair.shared)
        delta = float(pull[0] @ linalg.solve(information[0], pull[0]))
        found = [(delta, float(Wilks(len(pair.null), False).sigma(np.array(delta))))]
    else:
        found = [(x.delta_chi2, x.sigma) for x in _pairs(problem)]
    delta_chi2, sigma = np.transpose(found if found[1:] else found[0])
    return {"delta_chi2_now": np.array(delta_chi2), "sigma_now": np.array(sigma)}


def future(problem: Problem, labels: Sequence[str], levels: Array) -> dict[str, Array]:
    """The median Δχ² and σ, and the chance of each level, for the question's ``significance``."""
    question = problem.question
    if len(problem.models) < 2 or problem.present.posteriors or problem.present.matched:
        raise InputError("A significance needs two or more models, and today's data themselves.")
    assert question.significance is not None
    pairs, rows = _pairs(problem), []
    for label in labels:
        with about(f"Probe {label!r}"):
            probe = versions(problem, label)[0]
            rows.append(
                [
                    x.future(probe, question.significance, levels, problem.is_linear, question.seed)
                    for x in pairs
                ]
            )
    medians = np.array([[median for median, _ in row] for row in rows])
    found = {
        "delta_chi2": medians,
        "sigma": np.transpose(
            [x.wilks.sigma(column) for x, column in zip(pairs, medians.T, strict=True)]
        ),
        "sigma_probability": np.array([[chances for _, chances in row] for row in rows]),
    }
    return found if pairs[1:] else {name: x[:, 0] for name, x in found.items()}


def _pairs(problem: Problem) -> list[Pair]:
    first, *rivals = problem.at_width(1)
    return [_pair(problem.marginal, first, rival, tuple(problem.held.items())) for rival in rivals]


@lru_cache(maxsize=64)
def _pair(data: Marginal, first: Model, rival: Model, held: tuple[tuple[str, float], ...]) -> Pair:
    return Pair(data, first, rival, dict(held))
