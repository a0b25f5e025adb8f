"""The samplers that keep their results in JSON: bilby, and UltraNest."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from fomwidgets.core.errors import InputError
from fomwidgets.io import text
from fomwidgets.io.chains import table
from fomwidgets.io.chains.run import Files, Kind, RawRun

ULTRANEST = ("weighted_post.txt", "equal_weighted_post.txt")
_LIMIT_BYTES = 10**9


def read_bilby(files: Files) -> RawRun:
    """Read ``*_result.json``."""
    result = _mapping(files.chains[0])
    try:
        run = table.from_frame("bilby", pd.DataFrame(result["posterior"]["content"]))
        run.derived = {*run.columns} - {*(result.get("search_parameter_keys") or run.columns)}
        for name, prior in result.get("priors", {}).items():
            if isinstance(prior, dict) and prior.get("__name__") == "Uniform":
                ends = prior["kwargs"]
                run.prior.bounds[name] = float(ends["minimum"]), float(ends["maximum"])
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(
            "The file is JSON, but not a result of bilby with its posterior."
        ) from None
    _set_evidence(run, result.get("log_evidence"), result.get("log_evidence_err"))
    return run


def read_ultranest(files: Files) -> RawRun:
    """Read ``chains/weighted_post.txt``, with ln Z from ``info/results.json``."""
    run, path = table.read(files), files.chains[0].parent.parent / "info" / "results.json"
    run.format, run.kind = "UltraNest", Kind.NESTED
    results = _mapping(path) if path.is_file() else {}
    _set_evidence(run, results.get("logz"), results.get("logzerr"))
    return run


def _mapping(path: Path) -> dict[str, Any]:
    try:
        content = json.loads("\n".join(text.lines(path, _LIMIT_BYTES)))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid JSON ({error}). Get a whole copy.") from None
    return content if isinstance(content, dict) else {}


def _set_evidence(run: RawRun, ln_z: Any, error: Any) -> None:
    if pd.notna(ln_z):  # bilby's is NaN after MCMC
        run.kind = Kind.NESTED
        run.set_evidence(ln_z, error if pd.notna(error) else 0)
