"""The cells of a small table, whose numbers are finite and may have decimal commas."""

import math
import re
from collections.abc import Iterable

from fomwidgets.core.checks import MAX_PARAMETERS
from fomwidgets.core.errors import InputError
from fomwidgets.io import text

_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def split(line: str, delimiter: str) -> list[str]:
    """A line's cells, if they are few enough for a matrix."""
    if len(cells := text.split(line, delimiter)) > MAX_PARAMETERS + 1:
        problem = f"A line has {len(cells)} cells, and the limit is {MAX_PARAMETERS} parameters."
        raise InputError(f"{problem} Marginalize over the nuisance parameters first.")
    return cells


def value(cell: str) -> float | None:
    """A cell's number, with a point or a comma for decimals; None if it holds anything else."""
    return text.value(cell.replace(",", "."))


def finite_value(cell: str, line: int) -> float:
    """The number in a cell of this line, which must be finite."""
    if (number := value(cell)) is None or not math.isfinite(number):
        found = repr(cell[:40]) if cell else "an empty cell"
        remedy = "Correct it, or begin the line with # if it is a comment."
        raise InputError(f"Line {line} holds {found} where a finite number belongs. {remedy}")
    return number


def check_decimal_commas(rows: Iterable[tuple[int, list[str]]]) -> None:
    """Refuse numbered rows of cells in which a comma might separate thousands, not decimals."""
    cells = [(line, cell) for line, row in rows for cell in row if "," in cell or "." in cell]
    commas = [(line, cell) for line, cell in cells if "," in cell]
    has_points = any("." in cell for _, cell in cells)
    if commas and (has_points or all(_THOUSANDS.fullmatch(cell) for _, cell in commas)):
        line, cell = commas[0]
        problem = f"Line {line} holds {cell[:40]!r}, whose comma may mark decimals or thousands."
        raise InputError(f"{problem} Save the numbers with a decimal point and no other separator.")
