"""The results of nested samplers, which keep ln Z apart from their rows.

PolyChord and MultiNest write GetDist's layout and a file of statistics. UltraNest and bilby write JSON.
"""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from fomwidgets.core.errors import InputError
from fomwidgets.io import text
from fomwidgets.io.chains import cosmomc, table
from fomwidgets.io.chains.run import Files, Kind, RawRun

ULTRANEST = ("weighted_post.txt", "equal_weighted_post.txt")
_LIMIT_BYTES = 10**9


def read_polychord(files: Files) -> RawRun:
    """Read the posterior and the global evidence."""
    run = _read("PolyChord", files, ".stats", r"log\(Z\)\s*=")
    if re.search(r"(?m)^\s*nlive: *[1-9]", "\n".join(text.side_lines(files.beside(".stats")))):
        run.notes.append("the run still has live points, so its samples and ln Z are not final")
    return run


def read_multinest(files: Files) -> RawRun:
    """The importance-sampling evidence is ignored: with that mode off, it is uninitialized memory."""
    label = r"(?:Nested Sampling )?Global (?:Log-)?Evidence\s*:"
    return _read("MultiNest", files, "stats.dat", label)


def _read(code: str, files: Files, ending: str, label: str) -> RawRun:
    run = cosmomc.read_layout(code, Kind.NESTED, files)
    for line in text.side_lines(files.beside(ending)):
        if found := re.match(rf"(?i)\s*{label}\s*(\S+)\s+\+/-\s*(\S+)", line):
            run.set_evidence(found[1], found[2])
    if run.ln_evidence is None:
        run.notes.append(f"no ln Z: the {ending} file is missing, or has no global evidence")
    return run


def read_bilby(files: Files) -> RawRun:
    """Read ``*_result.json``, which may also be from MCMC."""
    result = _mapping(files.chains[0])
    try:
        run = table.from_frame("bilby", pd.DataFrame(result["posterior"]["content"]))
        run.derived = {*run.columns} - {*(result.get("search_parameter_keys") or run.columns)}
        for name, prior in result.get("priors", {}).items():
            if isinstance(prior, dict) and prior.get("__name__") == "Uniform":
                ends = prior["kwargs"]
                run.prior.bounds[name] = float(ends["minimum"]), float(ends["maximum"])
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError("The JSON is not a result of bilby with its posterior.") from None
    return _with_evidence(run, result.get("log_evidence"), result.get("log_evidence_err"))


def read_ultranest(files: Files) -> RawRun:
    """Read ``chains/weighted_post.txt``, with ln Z from ``info/results.json``."""
    run, path = table.read(files), files.chains[0].parent.parent / "info" / "results.json"
    run.format, run.kind = "UltraNest", Kind.NESTED
    results = _mapping(path) if path.is_file() else {}
    return _with_evidence(run, results.get("logz"), results.get("logzerr"))


def _mapping(path: Path) -> dict[str, Any]:
    try:
        content = json.loads("\n".join(text.lines(path, _LIMIT_BYTES)))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid JSON ({error}). Get a whole copy.") from None
    return content if isinstance(content, dict) else {}


def _with_evidence(run: RawRun, ln_z: Any, error: Any) -> RawRun:
    if pd.notna(ln_z):  # bilby's is NaN after MCMC
        run.set_evidence(ln_z, error if pd.notna(error) else 0)
    return run
