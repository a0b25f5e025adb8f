"""A view as the Python that makes it. Text goes through ``repr``, so it stays text."""

import base64
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from fomwidgets.averaging.mixture import Mixture
from fomwidgets.chains.chain import Chain
from fomwidgets.core import recipe
from fomwidgets.core.errors import InputError
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.models import Cut, Line, Model
from fomwidgets.core.priors import Normal, Uniform
from fomwidgets.core.recipe import Provenance
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.releases.today import arguments_of
from fomwidgets.cosmology.surveys.catalogue import catalogue
from fomwidgets.forecasting.present import Present
from fomwidgets.forecasting.question import Question
from fomwidgets.forecasting.records import function_name
from fomwidgets.forecasting.sampling.utilities import NAMED, FutureLimit
from fomwidgets.io.netcdf import saved

_OPTIONAL = ("draws", "seed", "utility", "uncertainty", "truth", "simulate", "significance")


def forecast_script(question: Question, selection: Mapping[str, Any]) -> str:
    """A script that needs nothing else, and ends on an explorer with `selection`."""
    usual = Question(question.probes, question.current)
    given = [name for name in _OPTIONAL if getattr(question, name) != getattr(usual, name)]
    lines = [
        "import fomwidgets as fw",
        "",
        "surveys = fw.catalogue()",
        "result = fw.forecast(",
        "    {",
        *(f"        {name!r}: {_python(probe)}," for name, probe in question.probes.items()),
        "    },",
        f"    current={_python(question.current)},",
        "    models=[",
        *(f"        {_python(model)}," for model in question.models),
        "    ],",
        *(
            f"    {name}={_python(getattr(question, name))},"
            for name in ("prior_width", "floor", "threshold", *given)
        ),
        ")",
        *_explorer_lines("result", selection),
    ]
    return "\n".join(lines) + "\n"


def mixture_script(mixture: Mixture, selection: Mapping[str, Any]) -> str:
    """A script that ends on an explorer with `selection`. A user's own runs are packed inside it."""
    lines = ["import fomwidgets as fw", ""]
    if source := mixture.source and mixture.source.to_record():
        lines += [
            "mixture = fw.neutrino_study(",
            f"    {_today(source['today'])},",
            "    [",
            *(f"        {_python(Model.from_record(model))}," for model in source["models"]),
            "    ],",
            ")",
        ]
    else:
        packed = base64.b64encode(zlib.compress(saved(mixture), 1)).decode()
        lines[:0] = ["import base64, pathlib, tempfile, zlib", ""]
        lines += [
            "# Your runs, as fw.save() writes them.",
            f"packed = {packed!r}",
            "with tempfile.TemporaryDirectory() as folder:",
            '    path = pathlib.Path(folder) / "mixture.nc"',
            "    path.write_bytes(zlib.decompress(base64.b64decode(packed)))",
            "    mixture = fw.load(path)",
        ]
    bounds = {"low": mixture.low, "high": mixture.high}
    ends = ", ".join(f"{end}={x!r}" for end, x in bounds.items() if math.isfinite(x))
    if ends and source and mixture.can_restrict:
        lines.append(f"mixture = mixture.restrict({ends})")
    return "\n".join([*lines, *_explorer_lines("mixture", selection), ""])


def _explorer_lines(variable: str, selection: Mapping[str, Any]) -> list[str]:
    """The lines that open a widget on a selection."""
    return [
        f"explorer = fw.explore({variable})",
        _call("explorer.select", **selection),
        "print(explorer.table.to_string())",
        "explorer",
    ]


def _python(value: Any) -> str:
    """The expression that makes a value."""
    if arguments := arguments_of(value):
        return _today(arguments)
    match value:
        case Fisher():
            return _probe(value)
        case Model():
            extras = {name: getattr(value, name) for name in ("probability", "cuts", "w")}
            text = _call(
                "fw.Model", value.name, value.parameters, **{k: x for k, x in extras.items() if x}
            )
            return (
                f"{text[:-1]}, correlations={dict(value.correlations)!r})"
                if value.correlations
                else text
            )
        case Line():
            return f"lambda {value.name}: {value}"
        case Normal() | Uniform() | Cut() | Provenance() | Cosmology():
            return f"fw.{value!r}"
        case Present():
            given = {
                f.name: x
                for f in fields(value)
                if (x := getattr(value, f.name)) or f.name == "held"
            }
            return _call("fw.Present", **given)
        case FutureLimit():
            return _call("fw.future_limit", value.parameter, value.level)
        case Mapping():
            return "{" + ", ".join(f"{key!r}: {_python(x)}" for key, x in value.items()) + "}"
        case np.ndarray() | np.generic():
            return _python(value.tolist())
        case str():
            return repr(value)
        case Sequence():
            return f"[{', '.join(map(_python, value))}]"
        case float() if not math.isfinite(value):
            return f'float("{value}")'
        case None | int() | float():
            return repr(value)
    if name := next((name for name, utility in NAMED.items() if utility is value), None):
        return repr(name)
    what = "a chain of true values" if isinstance(value, Chain) else function_name(value)
    raise InputError(
        f"This forecast uses {what}, which cannot be written into a script. Keep the code that "
        "made it, and save the result with fw.save()."
    )


def _call(function: str, *arguments: Any, **keywords: Any) -> str:
    given = [*map(_python, arguments), *(f"{name}={_python(x)}" for name, x in keywords.items())]
    return f"{function}({', '.join(given)})"


def _today(arguments: Mapping[str, Any]) -> str:
    options = {name: value for name, value in arguments.items() if name != "name"}
    return _call("fw.today", arguments["name"], **options)


def _probe(probe: Fisher) -> str:
    """The calls that made a probe."""
    step = probe.step
    if step is None:
        return _call("fw.Fisher", probe.names, probe.matrix, probe.centers)
    if entry := recipe.entry_of(probe):
        if catalogue().get(entry.name) is probe:
            return f"surveys[{entry.name!r}]"
        return _call("fw.Survey", step.operands[0], entry.provenance, entry.remainders)
    match step.operation:
        case "model":
            return _python(step.arguments[0])
        case "builder":
            return _call(f"fw.{step.arguments[0]}", **step.arguments[1])
        case "without":
            return _call(f"{_probe(step.arguments[0])}.without", *step.arguments[1])
        case "sum":
            return f"({' + '.join(map(_probe, step.operands))})"
        case "scale":
            return f"({step.arguments[0]!r} * {_probe(step.operands[0])})"
        case "in_terms_of":
            names, near = step.arguments
            return _call(f"{_probe(step.operands[0])}.in_terms_of", *names, near=near)
    return _call(f"{_probe(step.operands[0])}.{step.operation}", *step.arguments)
