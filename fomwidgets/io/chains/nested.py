"""PolyChord and MultiNest: weighted samples in GetDist's layout, and ln Z in a file of statistics."""

import re

from fomwidgets.io.chains.cosmomc import read_layout
from fomwidgets.io.chains.run import Files, Kind, RawRun
from fomwidgets.io.text import side_lines


def read_polychord(files: Files) -> RawRun:
    """Read the posterior and the global evidence."""
    run = _read("PolyChord", files, ".stats", r"log\(Z\)\s*=")
    if any(re.match(r"\s*nlive:\s*[1-9]", line) for line in side_lines(files.beside(".stats"))):
        run.notes.append("the run still has live points, so its samples and ln Z are not final")
    return run


def read_multinest(files: Files) -> RawRun:
    """The importance-sampling evidence is ignored: with that mode off, it is uninitialized memory."""
    label = r"(?:Nested Sampling )?Global (?:Log-)?Evidence\s*:"
    return _read("MultiNest", files, "stats.dat", label)


def _read(code: str, files: Files, ending: str, label: str) -> RawRun:
    run = read_layout(code, Kind.NESTED, files)
    for line in side_lines(files.beside(ending)):
        if found := re.match(rf"(?i)\s*{label}\s*(\S+)\s+\+/-\s*(\S+)", line):
            run.set_evidence(found[1], found[2])
    if run.ln_evidence is None:
        run.notes.append(f"no ln Z: the {ending} file is missing, or has no global evidence")
    return run
