"""The ``.paramnames`` file beside a chain or a matrix: a line for each parameter."""

from pathlib import Path
from typing import NamedTuple

from fomwidgets.io import text


class Listed(NamedTuple):
    """One parameter's line."""

    name: str
    label: str  # in LaTeX
    is_derived: bool  # as a star after its name says
    last: text.Line  # the line's last word, which in CosmicFish's is the fiducial value


def read_paramnames(path: Path) -> list[Listed]:
    """The parameters in order; none if there is no such file."""
    listed = []
    for number, line in text.entries(path):
        name, *rest = line.split("#")[0].split()
        label = " ".join(rest[:-1] if rest and text.is_number(rest[-1]) else rest)
        last = number, "".join(rest[-1:])
        listed.append(Listed(name.removesuffix("*"), label, name.endswith("*"), last))
    return listed
