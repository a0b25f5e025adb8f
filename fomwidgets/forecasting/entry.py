"""`forecast`: the one entry point. It is exact where it can be, and samples where it must."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy
import xarray as xr
from numpy.typing import ArrayLike

from fomwidgets import jeffreys
from fomwidgets.chain import Chain
from fomwidgets.errors import InputError, about, unknown
from fomwidgets.fisher import Fisher
from fomwidgets.forecasting import dataset, exact
from fomwidgets.forecasting.inputs import Inputs, checked_axes
from fomwidgets.forecasting.present import Current, Present, completed, held_by
from fomwidgets.forecasting.reduction import Reduced, reduce
from fomwidgets.forecasting.sampling import engine
from fomwidgets.forecasting.sampling.futures import LEVELS, Utility, World
from fomwidgets.forecasting.sampling.gaussian import GaussianWorld
from fomwidgets.forecasting.sampling.simulation import SimulatedWorld
from fomwidgets.forecasting.sampling.utilities import checked_utilities
from fomwidgets.forecasting.scope import Nested, Scope, nested_pair, scope_of
from fomwidgets.forecasting.summaries import summarize, summarize_nested
from fomwidgets.linalg import Array
from fomwidgets.models import DARK_ENERGY, Model, Prior, prior_probabilities, widened

Truth = Mapping[str, Chain | Mapping[str, float | Prior]]


def forecast(
    probes: Mapping[str, Fisher] | Fisher,
    *,
    current: Current,
    models: Sequence[Model] = DARK_ENERGY,
    prior_width: ArrayLike = 1,
    floor: ArrayLike = -20,
    threshold: float = 5,
    draws: int | None = None,
    seed: int = 0,
    utility: Utility | str | Iterable[str] | Mapping[str, Utility | str] | None = None,
    uncertainty: Sequence[str] = LEVELS,
    truth: Truth | None = None,
    simulate: bool = False,
    executor: Any = None,
) -> xr.Dataset:
    """Forecast the Bayes factor B01 between models, once each probe is added to today's data.

    The decisiveness is D = P(|ln B01| > threshold), and the expected strength of evidence is
    E = ⟨(−1)ⁱ max(ln B01, floor)⟩ with Mᵢ the true model (Trotta, Kunz & Liddle, Eqs. 8 and 9).
    With more than two models, D needs the best to beat every other, and E is the true model's
    against its best rival. Two nested models with Gaussian priors are solved exactly, unless one of
    the arguments from `draws` on asks for sampling.

    Parameters
    ----------
    probes
        Future surveys, by name. A probe that lacks a parameter has no information on it.
    current
        Today's data: from `today`; a likelihood as a `Fisher`, without the models' priors; or a
        `Chain` of the extended model, best with its evidence ratio (`Chain.against`).
        What they hold fixed is fixed in every probe, unless a model frees it.
    models
        The simplest model, then its rivals. By default, ΛCDM and w0waCDM.
    prior_width
        One or more factors on the width of every prior. They change today's odds too.
    floor
        One or more lower limits on the ln B01 that E counts; ``-inf`` for none.
    threshold
        The |ln B01| beyond which a verdict is decisive.
    draws, seed
        The futures to draw for each true model. By default, enough for 1σ errors of 0.001 in D and
        0.01 in E; in a full simulation, 1,024.
    utility
        Further things to average, by name: functions that map `Outcomes` to one number for each
        future, ``"information_gain"`` or ``"best_model_probability"``.
    uncertainty
        The levels to keep. Without ``"model"`` the first is true; without ``"parameters"`` they are
        at today's mean; without ``"noise"`` the data have none.
    truth
        For a model, by name, where its true values come from: other priors, which today's data
        then update, or the rows of a chain.
    simulate
        Make pseudo-data from each probe's nonlinear model, in place of its fixed Fisher matrix.
    executor
        Anything with the ``submit`` of `concurrent.futures`, such as a Dask client.

    Returns
    -------
    xarray.Dataset
        With the axes ``probe``, ``prior_width`` and ``floor``, even at length 1.
    """
    inputs = Inputs.checked(probes, current, models, threshold, draws, seed, uncertainty)
    widths, floors = checked_axes(len(inputs.probes), prior_width, floor)
    utilities = dataset.with_free_names(checked_utilities(utility))
    models = completed(inputs.models, held_by(inputs.current))
    scope = scope_of(models)
    pair = nested_pair(models, scope)
    asks_to_sample = draws or utilities or truth or simulate or inputs.uncertainty != LEVELS
    is_exact = pair and not asks_to_sample

    wanted = [name for probe in inputs.probes.values() for name in probe.names]
    if pair and (is_exact or not pair.shared):
        present = summarize_nested(inputs.current, models, scope, pair, widths, wanted)
    else:
        present = summarize(inputs.current, models, scope, widths, wanted)
    reduced = reduce(
        inputs.probes, present, scope, widths, pair.shared if pair and is_exact else {}
    )

    attrs: dict[str, Any] = {"threshold": inputs.threshold}
    attrs["fixed"] = ", ".join(f"{name} = {value:g}" for name, value in reduced.fixed.items())
    if pair and is_exact:
        values = _exactly(inputs, reduced, pair, widths, floors)
        attrs |= {"method": "exact", "null": json.dumps(pair.null, ensure_ascii=False)}
    else:
        world = _world(inputs, models, scope, present, reduced, widths, truth or {}, simulate)
        values = _by_sampling(inputs, world, floors, utilities, executor)
        attrs["method"] = (
            "simulated" if simulate else "sampled from a given truth" if truth else "sampled"
        )

    attrs["inputs"] = (
        replace(inputs, current=present) if isinstance(current, Chain) else inputs
    ).to_json()
    names = list(inputs.probes), [model.name for model in models]
    return dataset.labelled(values | {"detf_fom": reduced.detf_fom}, *names, widths, floors, attrs)


def _exactly(
    inputs: Inputs, reduced: Reduced, pair: Nested, widths: Array, floors: Array
) -> dict[str, Array]:
    ln_b01_now, law, axes = exact.solve(
        reduced.information,
        reduced.pull,
        reduced.gain,
        prior_mean=np.array([pair.tested[name].mean - null for name, null in pair.null.items()]),
        prior_sigma=widths[:, None] * [prior.sigma for prior in pair.tested.values()],
    )
    prior = prior_probabilities(inputs.models)
    ln_odds = ln_b01_now + np.log(prior[0] / prior[1])
    model_probability = np.exp(-np.logaddexp(0, ln_odds[:, None] * [-1, 1]))

    # The usual threshold is one of Jeffreys' edges: evaluate each point once.
    threshold, edges = inputs.threshold, len(jeffreys.EDGES)
    points = list(dict.fromkeys([*jeffreys.EDGES, -threshold, threshold, *floors.tolist()]))
    column = {point: i for i, point in enumerate(points)}
    _, above, floored_mean = law.at(np.array(points))

    decisive = 1 - above[..., column[-threshold]] + above[..., column[threshold]]
    signed = (model_probability * [1, -1])[:, None, :]
    bands = np.ones((*above.shape[:-1], edges + 1))
    bands[..., 1:] = above[..., :edges]
    bands[..., :-1] -= above[..., :edges]
    return {
        "decisiveness": (model_probability * decisive).sum(-1).clip(0, 1),
        "expected_evidence": (signed @ floored_mean)[..., 0, [column[x] for x in floors.tolist()]],
        "outcome_probability": bands.clip(0, 1),
        "ln_b01_now": ln_b01_now,
        "model_probability": model_probability,
        "ln_b01_ceiling": law.ceiling,
        "mode_gain": law.gain,
        "mode_offset": law.offset,
        "mode_axis": axes,
    }


def _world(
    inputs: Inputs,
    models: Sequence[Model],
    scope: Scope,
    present: Present,
    reduced: Reduced,
    widths: Array,
    truth: Truth,
    simulate: bool,
) -> World:
    by_width = [
        [widened(model, width, models[0].fixed) for model in models] for width in widths.tolist()
    ]
    if simulate:
        if truth:
            raise InputError(
                "A full simulation draws the truth from today's posterior. Leave truth= out."
            )
        return SimulatedWorld(inputs.probes, inputs.current, by_width, inputs.uncertainty)

    names, sources = [model.name for model in models], dict[int, Model | Chain]()
    for name, source in truth.items():
        if name not in names:
            raise unknown("model", name, names)
        model = models[names.index(name)]
        with about(f"The truth of model {name!r}"):
            if isinstance(source, Chain):
                source.keep(*model.priors)
            elif strange := source.keys() - scope.origin.keys():
                raise unknown("parameter that some model frees:", min(strange), scope.origin)
        sources[names.index(name)] = (
            source
            if isinstance(source, Chain)
            else replace(model, parameters={**model.parameters, **source})
        )
    now = (
        None
        if present.ln_evidences is None
        else np.array([present.ln_evidences[w] for w in widths.tolist()])
    )
    return GaussianWorld(reduced, scope.origin, by_width, now, sources, inputs.uncertainty)


def _by_sampling(
    inputs: Inputs, world: World, floors: Array, utilities: dict[str, Utility], executor: Any
) -> dict[str, Array]:
    now, count = world.ln_evidence_now, len(inputs.models)
    shares = scipy.special.softmax(now + np.log(prior_probabilities(inputs.models)), axis=1)
    if "model" not in inputs.uncertainty:
        shares = np.tile(np.eye(count)[0], (len(now), 1))
    if count > 2:
        utilities = checked_utilities("best_model_probability") | utilities
    points = engine.points_per_batch(world, inputs.draws)
    job = engine.Job(world, shares, floors, inputs.threshold, utilities, inputs.seed, points)
    against = now[:, :1] - now[:, 1:]
    values = {"ln_b01_now": against if count > 2 else against[:, 0], "model_probability": shares}
    return engine.run(job, len(inputs.probes), inputs.draws, executor) | values
