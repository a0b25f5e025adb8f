"""A question as the JSON that its result carries, and back. This is part of the saved format.

Nothing in it is ever run: a builder is one of a fixed few, and a step is one of `recipe.Step`'s. A
user's function is only named. It comes back as itself in the process that ran the forecast, and
elsewhere as a `Missing`, which refuses to be called.
"""

import json
import uuid
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from fomwidgets.chains.chain import Chain
from fomwidgets.core import recipe
from fomwidgets.core.calls import Missing, name_of
from fomwidgets.core.errors import InputError
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.likelihood import Likelihood
from fomwidgets.core.models import Model
from fomwidgets.core.probes import Survey, subsets, with_model
from fomwidgets.core.recipe import Provenance, Step
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.releases.today import arguments_of, today
from fomwidgets.cosmology.surveys.catalogue import BUILT_ON_LOADING, catalogue
from fomwidgets.forecasting.present import Present
from fomwidgets.forecasting.question import Current, Question
from fomwidgets.forecasting.sampling.outcomes import Utility
from fomwidgets.forecasting.sampling.utilities import NAMED, FutureLimit

Record = dict[str, Any]

_PROCESS, _UNWRITTEN, _MOST_LIVE = uuid.uuid4().hex, "unwritten", 32
_live: OrderedDict[str, Question] = OrderedDict()  # recent questions that hold something unwritten


def to_record(question: Question) -> Record:
    """All but the two axes, which a Dataset has as its coordinates."""
    truth = {
        name: _unwritten("a chain of true values", x)
        if isinstance(x, Chain)
        else Model(name, x).to_record()
        for name, x in question.truth.items()
    }
    return {
        "probes": {label: _probe_record(probe) for label, probe in question.probes.items()},
        "current": _current_record(question.current),
        "models": [model.to_record(_function_record) for model in question.models],
        "sampling": {
            name: getattr(question, name)
            for name in ("draws", "seed", "uncertainty", "simulate", "significance")
        },
        "utility": {name: _utility_record(utility) for name, utility in question.utility.items()},
        "truth": truth,
    }


def to_text(question: Question) -> str:
    """The ``inputs`` attribute of a result."""
    text = json.dumps(to_record(question), ensure_ascii=False)
    if _PROCESS in text:
        _live[text] = question
        while len(_live) > _MOST_LIVE:
            _live.popitem(last=False)
    return text


def question_of(result: xr.Dataset) -> Question:
    """The question that a result answers, at its own prior widths and floors."""
    if not isinstance(result, xr.Dataset) or "inputs" not in result.attrs:
        raise InputError("This is not a result of forecast(), or its attributes were dropped.")
    text = result.attrs["inputs"]
    axes = {"prior_width": result.prior_width.values, "floor": result.floor.values}
    settings = axes | {"threshold": float(result.attrs["threshold"])}
    if text in _live:
        return _live[text].but(**settings)

    record, truth = json.loads(text), {}
    utilities: dict[str, Any] = {}
    for name, utility in record.get("utility", {}).items():
        utilities[name] = (
            utility if isinstance(utility, str) else _missing(utility) or FutureLimit(**utility)
        )
    for name, source in record.get("truth", {}).items():
        if missing := _missing(source):
            utilities["truth_rows"] = missing
        else:
            truth[name] = Model.from_record(source).parameters
    if "truth" not in record and result.attrs["method"] not in ("exact", "sampled"):
        # Format 1 left them out.
        utilities["format_1"] = Missing("a given truth or a simulated model")
    return Question(
        {label: _probe(probe) for label, probe in record["probes"].items()},
        _current(record["current"]),
        tuple(map(Model.from_record, record["models"])),
        utility=utilities,
        truth=truth,
        **record["sampling"] | settings,
    )


def missing_from(question: Question) -> Missing | None:
    """What a question that was read from a file lacks, if it cannot be computed again."""
    steps = [
        part.step for probe in question.probes.values() for part in recipe.walk(probe) if part.step
    ]
    functions = [step.arguments[0] for step in steps if step.operation == "model"]
    functions += [*question.utility.values(), getattr(question.current, "residuals", None)]
    functions += [x for model in question.models for x in (*model.functions.values(), model.w)]
    return next((function for function in functions if isinstance(function, Missing)), None)


def function_name(function: Any) -> str:
    """A user's function, model or likelihood, in words."""
    function = getattr(function, "predict", getattr(function, "residuals", function))
    if isinstance(function, Missing):
        return function.what
    return f"your function {name_of(function)}"


def _unwritten(what: str, thing: object) -> Record:
    return {_UNWRITTEN: what, "id": f"{_PROCESS}:{id(thing)}"}


def _missing(record: Mapping[str, Any]) -> Missing | None:
    return Missing(record[_UNWRITTEN]) if _UNWRITTEN in record else None


def _function_record(function: Any) -> Record:
    return _unwritten(function_name(function), function)


def _utility_record(utility: Utility) -> str | Record:
    if isinstance(utility, FutureLimit):
        return asdict(utility)
    return next(
        (name for name, known in NAMED.items() if known is utility), None
    ) or _function_record(utility)


def _current_record(current: Current) -> Record:
    if arguments := arguments_of(current):
        return {"today": arguments}
    if isinstance(current, Fisher):
        return _probe_record(current)
    if isinstance(current, Likelihood):
        return _function_record(current)
    assert isinstance(current, Present), "a chain is carried as its fit"
    record = {name: value for name, value in vars(current).items() if value or name == "held"}
    if current.matched:
        record["matched"] = [
            [width, *(np.asarray(x).tolist() for x in pair)]
            for width, pair in current.matched.items()
        ]
    return record | {"gaussian": _matrix_record(current.gaussian)}


def _current(record: Record) -> Current:
    if "gaussian" in record:
        matched = {
            width: (information, pull) for width, information, pull in record.get("matched", [])
        }
        parts: Record = {"gaussian": _probe(record["gaussian"]), "matched": matched or None}
        return Present(**record | parts)
    if record.get("today"):
        return today(**record["today"])
    if (
        "today" in record or _UNWRITTEN in record
    ):  # format 1 wrote no arguments for a user's likelihood
        return Likelihood(("unknown",), np.zeros(1), np.ones(1), Missing("your own likelihood"))
    return _probe(record)


def _matrix_record(probe: Fisher) -> Record:
    return {"names": probe.names, "matrix": probe.matrix.tolist(), "center": probe.centers}


@lru_cache(maxsize=1024)
def _probe_record(probe: Fisher) -> Record:
    step = probe.step
    if step is None:
        return _matrix_record(probe)
    if step.operation == "model":
        return _matrix_record(probe) | _function_record(step.arguments[0])
    if step.operation == "without":
        return {"leaving_out": step.arguments[1], "of": _probe_record(step.arguments[0])}
    if step.operation == "builder":
        name, keywords = step.arguments
        plain = {
            key: asdict(x) if isinstance(x, Cosmology) else np.asarray(x).tolist()
            for key, x in keywords.items()
        }
        return {"builder": name, "arguments": plain}
    if (entry := recipe.entry_of(probe)) is None:
        operands = [*map(_probe_record, step.operands)]
        return {"operation": step.operation, "operands": operands, "arguments": step.arguments}

    record = {"provenance": vars(entry.provenance)}
    if catalogue().get(entry.name) is not probe:
        remainders = {
            "+".join(sorted(part)): _probe_record(x) for part, x in entry.remainders.items()
        }
        return record | {"whole": _probe_record(step.operands[0]), "without": remainders}
    # The matrices go too, in case a later catalogue differs.
    parts = subsets(probe.overlaps)
    remainders = {"+".join(sorted(part)): _matrix_record(probe.without(*part)) for part in parts}
    return record | _matrix_record(probe) | {"catalogue": entry.name, "without": remainders}


def _probe(record: Record) -> Fisher:
    if "builder" in record:
        cosmology = record["arguments"].get("cosmology")
        return BUILT_ON_LOADING[record["builder"]](
            **record["arguments"] | {"cosmology": cosmology and Cosmology(**cosmology)}
        )
    if "leaving_out" in record:
        return _probe(record["of"]).without(*record["leaving_out"])
    if "operation" in record:
        operands = tuple(map(_probe, record["operands"]))
        return Step(record["operation"], operands, tuple(record["arguments"])).applied_to(operands)

    whole = (
        _probe(record["whole"])
        if "whole" in record
        else Fisher(record["names"], record["matrix"], record["center"])
    )
    if missing := _missing(record):
        return with_model(whole, missing)
    if "provenance" not in record:
        return whole
    if "whole" not in record and (listed := _entry_with(whole, record["provenance"]["data"])):
        return listed
    labels = {key: tuple(record["provenance"].get(key, ())) for key in ("data", "sky")}
    provenance = Provenance(**record["provenance"] | labels)
    remainders = {frozenset(part.split("+")): _probe(x) for part, x in record["without"].items()}
    return Survey(whole, provenance, remainders)


def _entry_with(matrix: Fisher, data: list[str]) -> Fisher | None:
    """The catalogue's entry that has this matrix, whatever it is called now."""
    alike = (
        x
        for x in catalogue().values()
        if x.names == matrix.names and {*data} & {*x.provenance.data}
    )
    tolerances = 1e-6, 1e-9 * matrix.matrix.max()
    return next((x for x in alike if np.allclose(x.matrix, matrix.matrix, *tolerances)), None)
