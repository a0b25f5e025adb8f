"""Rebuild a mixture from the JSON that its Dataset carries."""

import json
from typing import Any

import xarray as xr

from fomwidgets.averaging.mixture import Mixture
from fomwidgets.averaging.run import Run
from fomwidgets.chains.chain import Chain
from fomwidgets.core.likelihood import Likelihood
from fomwidgets.core.models import Model
from fomwidgets.core.priors import prior_from_record
from fomwidgets.cosmology.neutrinos import Study
from fomwidgets.cosmology.releases.today import today


def mixture_of(view: xr.Dataset) -> Mixture:
    """The mixture that `Mixture.to_dataset` made this from."""
    record, parameter, runs = json.loads(view.attrs["mixture"]), view.attrs["parameter"], {}
    for i, (name, run) in enumerate(record.pop("runs").items()):
        weights, *columns = view[f"samples_{i}"].values
        chain = Chain(
            dict(zip(run["columns"][1:], columns, strict=True)),
            weights,
            run["ln_evidence"][0],
            run["bounds"],
            ln_evidence_error=run["ln_evidence"][1],
            priors={key: _prior(prior) for key, prior in run["priors"].items()},
        )
        runs[name] = Run(parameter, chain, run["extensions"], run["redundancy"])
    source = record.pop("source")
    if source and source["today"]:  # format 1 left a user's likelihood empty
        likelihood = today(**source["today"])
        assert isinstance(likelihood, Likelihood)
        record["source"] = Study(likelihood, tuple(map(Model.from_record, source["models"])))
    return Mixture(parameter, runs, **record)


def as_result(result: xr.Dataset | Mixture) -> xr.Dataset | Mixture:
    """A mixture's Dataset as the mixture again; anything else as it is."""
    if isinstance(result, xr.Dataset) and "mixture" in result.attrs:
        return mixture_of(result)
    return result


def _prior(record: dict[str, Any]) -> Any:
    return prior_from_record({"Normal": record} if "sigma" in record else record)  # as in format 1
