"""The output of CosmoSIS's ``fisher`` sampler: names, ``#key=value`` lines, then the matrix.

The rows are the Fisher matrix, not its inverse, and include any Gaussian priors of the run.
"""

import re
from collections.abc import Sequence

from fomwidgets.core.errors import InputError
from fomwidgets.core.parameters import standard_name
from fomwidgets.io.matrices import cells
from fomwidgets.io.matrices.contents import Contents
from fomwidgets.io.matrices.rows import find_rows, square
from fomwidgets.io.names import COSMOSIS, COSMOSIS_SECTION


def is_cosmosis(lines: Sequence[str]) -> bool:
    """Whether the first line lists names as ``section--name``, above lines of ``#key=value``."""
    names = _names(lines)
    return bool(names) and all("--" in name.strip("-") for name in names) and bool(_settings(lines))


def read_cosmosis(lines: Sequence[str]) -> Contents:
    """Read the matrix, with its center from the ``#mu_0=`` lines."""
    names, settings = _names(lines), _settings(lines)
    if "mu_0" not in settings and settings.get("sampler", (0, ""))[1] != "fisher":
        raise InputError(
            "It is not from CosmoSIS's fisher sampler, which writes '#sampler=fisher'. "
            "If it is a chain, use read_chain."
        )
    matrix = square(find_rows(lines))
    if len(matrix) != len(names):
        raise InputError(
            f"Line 1 names {len(names)} parameters, but the matrix has {len(matrix)} rows. "
            "Check that the run finished."
        )
    center = {}
    for column in range(len(names)):
        if f"mu_{column}" in settings:
            line, value = settings[f"mu_{column}"]
            center[column] = cells.finite_value(value, line)
    short = {name: name.removeprefix(COSMOSIS_SECTION) for name in names}
    spellings = {name: COSMOSIS.get(key, standard_name(key)) for name, key in short.items()}
    return Contents(matrix, names, center, kind="fisher", spellings=spellings)


def _names(lines: Sequence[str]) -> tuple[str, ...]:
    """In lower case, as CosmoSIS ignores case: its ``H0`` is h."""
    return tuple(re.findall(r'[^\s,;#"]+', lines[0].lower())) if lines else ()


def _settings(lines: Sequence[str]) -> dict[str, tuple[int, str]]:
    """The line and value of each ``#key=value``."""
    matches = enumerate((re.match(r"#(\w+)=(\S*)", line.lower()) for line in lines), 1)
    return {match[1]: (number, match[2]) for number, match in matches if match}
