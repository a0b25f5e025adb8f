"""Results of formats 1 and 2, brought to today's. Only `load` uses this.

Those formats had a JSON shape of their own for each kind of input, where today's has calls.
"""

import json
from typing import Any

import numpy as np
import xarray as xr

from fomwidgets.core.record import Call, Missing, to_json
from fomwidgets.forecasting.sampling.tally import EDGES
from fomwidgets.posterior.cells import Cells

Record = dict[str, Any]


def migrated(stored: xr.Dataset) -> xr.Dataset:
    """The same numbers, with the records that today's format has."""
    if "mixture" in stored.attrs:
        return stored.assign_attrs(mixture=to_json(_mixture(json.loads(stored.attrs["mixture"]))))
    if "ln_b01_histogram" in stored and "ln_b01_extent" not in stored:
        filled = stored.ln_b01_histogram.transpose(..., "bin") > 0
        ends = filled.values.argmax(-1), len(EDGES) - 1 - filled.values[..., ::-1].argmax(-1)
        stored["ln_b01_extent"] = (*filled.dims[:-1], "end"), EDGES[np.stack(ends, axis=-1)]
        if "swept" in stored.attrs:
            stored.attrs["swept"] += " ln_b01_extent"
    if "inputs" in stored.attrs:
        question = _question(json.loads(stored.inputs), stored.attrs["method"])
        stored.attrs["inputs"] = to_json(question)
    return stored


def _question(old: Record, method: str) -> Call:
    is_matched = bool(old["current"].get("matched"))
    probes = {label: _probe(x, look_up=not is_matched) for label, x in old["probes"].items()}
    models = [*map(_model, old["models"])]
    utility = {name: _utility(x) for name, x in old.get("utility", {}).items()}
    truth = {name: _truth(x) for name, x in old.get("truth", {}).items()}
    if "truth" not in old and method not in ("exact", "sampled"):  # format 1 left these out
        truth = {old["models"][0]["name"]: Missing("a given truth or a simulated model")}
    given = {"current": _current(old["current"]), "models": models, "utility": utility}
    return Call("forecast", (probes,), given | {"truth": truth} | old["sampling"])


def _truth(old: Record) -> Any:
    return _setting(old) if "unwritten" in old else _model(old).arguments[1]


def _mixture(old: Record) -> Record:
    for run in old["runs"].values():
        for name, prior in run["priors"].items():
            run["priors"][name] = _setting({"Normal": prior} if "sigma" in prior else prior)
    source = old["source"] and old["source"]["today"] and old["source"]
    study = source and Call("Study", (_current(source), [*map(_model, source["models"])]))
    return old | {"source": study or None}


def _utility(old: str | Record) -> Any:
    if isinstance(old, str):
        return old
    return _setting(old) if "unwritten" in old else Call("future_limit", (), old)


def _setting(old: Any) -> Any:
    if not isinstance(old, dict):
        return old
    if "unwritten" in old:
        return Missing(old["unwritten"], old.get("arguments", ()))
    [(kind, keywords)] = old.items()
    return Call(kind, (), keywords)


def _model(old: Record) -> Call:
    parameters = {name: _setting(x) for name, x in old["parameters"].items()}
    pairs = [[pair, value] for *pair, value in old["correlations"]]
    more = {"probability": old["probability"], "cuts": [Call("Cut", (), x) for x in old["cuts"]]}
    more |= {"correlations": pairs and Call("dict", (pairs,)), "w": _setting(old.get("w"))}
    return Call("Model", (old["name"], parameters), {key: x for key, x in more.items() if x})


def _current(old: Record) -> Call:
    if settings := dict(old.get("today") or {}):
        return Call("today", (settings.pop("name"),), settings)
    if "today" in old or ("unwritten" in old and "names" not in old):
        return Call("Likelihood", (["unknown"], [0], [1], Missing("your own likelihood")))
    if "gaussian" not in old:
        return _probe(old)
    matrix, held, contains = _probe(old["gaussian"]), old["held"], old.get("contains", ())
    if old.get("matched"):
        return Call("MatchedChain", (matrix, held, old["matched"]))
    if records := [_posteriors(x) for x in old.get("posteriors", ())]:
        center, fits = old["gaussian"]["center"], old.get("fits", {})
        return Call("SavedPosteriors", (center, held, contains, records, fits))
    if shape := old.get("shape"):
        domain = {key: shape.pop(key) for key in ("mean", "whiten", "bounds", "radius")}
        shape = Call("Shape", (), shape | {"domain": Call("Domain", (), domain)})
    return Call("ChainFit", (matrix, contains, held, old.get("error", 0), shape))


def _posteriors(old: Record) -> Record:
    """Their accuracy was not measured, so the misfit at the cells' nodes stands in for it."""
    cells = Cells(*(np.reshape(values, shape) for shape, values in old["levels"][0][1]))
    ln_evidence = np.logaddexp.reduce(cells.ln_mass)
    miss = (np.exp(cells.ln_mass - ln_evidence) @ cells.misfit.sum(axis=1)) ** 0.5
    return old | {"model": _model(old["model"]), "accuracy": (ln_evidence, miss, miss, 0)}


def _probe(old: Record, look_up: bool = True) -> Call:
    if "builder" in old:
        given = old["arguments"].get("cosmology")
        cosmology = given and Call("Cosmology", (), given)
        return Call(old["builder"], (), old["arguments"] | {"cosmology": cosmology})
    if "leaving_out" in old:
        return Call(".without", (_probe(old["of"]), *old["leaving_out"]))
    if "operation" in old:
        return _operation(old["operation"], [*map(_probe, old["operands"])], old["arguments"])
    if "whole" in old:
        whole, look_up = _probe(old["whole"]), False
    else:
        whole = Call("Fisher", (old["names"], old["matrix"], old["center"]))
    if "provenance" not in old:
        return Call("with_model", (whole, _setting(old))) if "unwritten" in old else whole
    remainders = Call("dict", ([(key.split("+"), _probe(x)) for key, x in old["without"].items()],))
    survey = Call("Survey", (whole, Call("Provenance", (), old["provenance"]), remainders))
    return Call("entry", (old.get("catalogue", ""), survey)) if look_up else survey


def _operation(name: str, operands: list[Call], arguments: list[Any]) -> Call:
    if name == "sum":
        return Call("sum", (operands,))
    if name == "in_terms_of":
        return Call(".in_terms_of", (*operands, *arguments[0]), {"near": arguments[1]})
    return Call(".__mul__" if name == "scale" else f".{name}", (*operands, *arguments))
