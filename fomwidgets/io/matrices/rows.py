"""The rows of numbers in a text file: a square, one triangle, or a list of (i, j, value)."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fomwidgets.core.checks import MAX_PARAMETERS
from fomwidgets.core.errors import InputError
from fomwidgets.core.linalg import Array
from fomwidgets.io import text
from fomwidgets.io.matrices import cells

_START_OF_NUMBER = re.compile(r"""(?<![^\s,;"'])[+−-]?\.?\d""")


class MatrixRow(NamedTuple):
    """A line's number, its label or "", the cells of its numbers, and the column of the first."""

    line: int
    label: str
    entries: list[str]
    column: int


def find_rows(lines: Sequence[str], skip: int = 0) -> list[MatrixRow]:
    """The matrix's rows: all lines but blanks, comments, the first `skip`, and a title or header."""
    body = [(n, line) for n, line in text.numbered(lines) if n > skip and not text.is_comment(line)]
    if len(body) > MAX_PARAMETERS + 100:  # which leaves room for a title
        problem = f"The file has {len(body)} rows, and the limit is {MAX_PARAMETERS} parameters."
        raise InputError(f"{problem} If it is a chain, use read_chain.")
    # A header may be delimited differently from the numbers, so ask the line that has most of them.
    counted = ((len(_START_OF_NUMBER.findall(line)), number, line) for number, line in body)
    delimiter = text.delimiter_of(max(counted)[2] if body else "")
    rows = [_row(number, cells.split(line, delimiter)) for number, line in body]
    for first, row in enumerate(rows):
        # A title such as "Run 3" looks like a labelled row, but a header follows it.
        if all(map(_is_numeric, rows[first : first + 2] if row.label else [row])):
            # In a small matrix, one bad cell is enough to make the first row look like a title.
            damaged = first and _is_row_like(rows[first - 1], row)
            return rows[first - 1 if damaged else first :]
    raise InputError("The file holds no rows of numbers. Check that it is the right file.")


def square(rows: Sequence[MatrixRow]) -> Array:
    """The matrix, shape (n, n), of n rows. A single triangle is mirrored."""
    cells.check_decimal_commas((row.line, row.entries) for row in rows)
    values = [cells.finite_value(cell, row.line) for row in rows for cell in row.entries]
    size, lengths = len(rows), [len(row.entries) for row in rows]
    if lengths == [size] * size:
        return np.reshape(values, (size, size))

    indents = [row.column - rows[0].column for row in rows]
    if lengths == list(range(1, size + 1)) and not any(indents):
        i, j = np.tril_indices(size)
    elif lengths == list(range(size, 0, -1)) and indents in ([0] * size, list(range(size))):
        i, j = np.triu_indices(size)
    else:
        odd = next(row for row in rows if len(row.entries) != size)
        raise InputError(
            f"The matrix has {size} rows, but line {odd.line} holds {len(odd.entries)} numbers. It "
            "must be square, or one triangle with its diagonal. Check that the file is complete."
        )
    matrix = np.empty((size, size))
    matrix[i, j] = matrix[j, i] = values
    return matrix


def triplets(rows: Sequence[MatrixRow]) -> Array | None:
    """The matrix, if the rows are (i, j, value), counted from 0 or 1, and no symmetric 3 × 3 matrix.

    An entry that is listed on one side of the diagonal alone is mirrored, and unlisted ones are 0.
    """
    if any(row.label or len(row.entries) != 3 for row in rows):
        return None
    values = np.array([[cells.finite_value(x, row.line) for x in row.entries] for row in rows])
    is_square = len(rows) == 3 and np.allclose(values, values.T)
    if is_square or not np.isin(values[:, :2], range(MAX_PARAMETERS + 1)).all():
        return None
    i, j = (values[:, :2] - min(values[:, :2].min(), 1)).astype(int).T
    if len(set(zip(i, j, strict=True))) < len(rows) or {*i[i == j]} != {*i, *j}:
        raise InputError(
            "The rows look like (i, j, value), but an entry is listed twice or one on the diagonal is "
            "missing. Check that the file is whole, and holds one matrix."
        )
    matrix = np.zeros((i.max() + 1, i.max() + 1))
    matrix[j, i] = values[:, 2]
    matrix[i, j] = values[:, 2]
    return matrix


def _row(line: int, row: list[str]) -> MatrixRow:
    filled = [column for column, cell in enumerate(row) if cell]
    label = row[filled.pop(0)] if filled and cells.value(row[filled[0]]) is None else ""
    first, last = (filled[0], filled[-1]) if filled else (0, -1)
    return MatrixRow(line, label, row[first : last + 1], first)


def _is_numeric(row: MatrixRow) -> bool:
    """Whether a row is mostly numbers, so that one bad cell does not make it a title."""
    return 2 * sum(cells.value(cell) is not None for cell in row.entries) > len(row.entries)


def _is_row_like(row: MatrixRow, other: MatrixRow) -> bool:
    alike = bool(row.label) == bool(other.label) and len(row.entries) == len(other.entries)
    return alike and any(cells.value(cell) is not None for cell in row.entries)
