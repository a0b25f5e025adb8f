"""The files beside a matrix that give its names and center."""

from dataclasses import replace
from pathlib import Path

from fomwidgets.core.errors import InputError, about
from fomwidgets.core.parameters import standard_name
from fomwidgets.io import text
from fomwidgets.io.matrices import cells
from fomwidgets.io.matrices.contents import Contents
from fomwidgets.io.names import check_order, is_ours, our_name
from fomwidgets.io.paramnames import read_paramnames


def with_companions(contents: Contents, path: Path) -> Contents:
    """Add what the ``.paramnames``, ``.bestfit`` and ``params.txt`` beside `path` say."""
    for companion, read in (
        (path.with_suffix(".paramnames"), _with_paramnames),
        (path.with_suffix(".bestfit"), _with_bestfit),
        (path.with_name("params.txt"), _with_pyfisher_params),
    ):
        if companion != path and companion.is_file() and not contents.center:
            text.side_lines(companion)  # whose errors name the file already
            with about(companion.name):
                contents = read(contents, companion)
    return contents


def _with_paramnames(contents: Contents, path: Path) -> Contents:
    """A line for each column: name, LaTeX label and, from CosmicFish, the fiducial value."""
    listed = read_paramnames(path)
    by_name = {one.name: one for one in listed}
    if (
        contents.names
        and len(listed) > len(contents.matrix)
        and by_name.keys() >= {*contents.names}
    ):
        listed = [
            by_name[name] for name in contents.names
        ]  # a chain's has its derived parameters too
    names = tuple(one.name for one in listed)
    if len(names) != len(contents.matrix):
        raise InputError(
            f"It names {len(names)} parameters, but the matrix has {len(contents.matrix)} rows. "
            "Correct it, or move it away if it belongs to another file."
        )
    check_order(names, contents.names)
    for pair in zip(names, contents.names, strict=False):
        ours, theirs = map(standard_name, pair)
        if ours != theirs and is_ours(ours) and is_ours(theirs):
            raise InputError(f"It has {pair[0]!r} where the header has {pair[1]!r}. Correct one.")

    center = {}
    if all(cells.value(one.last) is not None for one in listed):
        center = dict(enumerate(cells.finite_value(one.last, one.line) for one in listed))
    names = contents.names or names
    labels = {
        name: our_name(one.name, {}, one.label) for name, one in zip(names, listed, strict=True)
    }
    return _as_fisher(replace(contents, names=names, center=center, labels=labels))


def _with_bestfit(contents: Contents, path: Path) -> Contents:
    """Cobaya's has a line of index, value and name for each. MontePython's has the names, then the values."""
    lines = enumerate(text.side_lines(path), 1)
    rows = [
        (n, line.lstrip("# ").replace(",", " ").split())
        for n, line in lines
        if not text.is_blank(line)
    ]
    if rows and rows[0][1][:1] == ["-log(Like)"]:
        listed = [
            (words[2], words[1], n) for n, words in rows if len(words) > 2 and words[0].isdigit()
        ]
    elif len(rows) == 2 and len(rows[0][1]) == len(rows[1][1]):
        listed = [
            (name, value, rows[1][0]) for name, value in zip(rows[0][1], rows[1][1], strict=True)
        ]
    else:
        raise InputError(
            "It must hold a line of names and a line of as many values.",
            "center.file",
            "Correct it, or move it away and pass center=.",
        )
    best = {name: cells.finite_value(value, line) for name, value, line in listed}
    center = {column: best[name] for column, name in enumerate(contents.names) if name in best}
    return replace(contents, center=center)


def _with_pyfisher_params(contents: Contents, path: Path) -> Contents:
    """Lines of ``name,value,step``. A file that lacks one of the columns is about something else."""
    rows = {n: line.split(",") for n, line in text.entries(path)}
    listed = {row[0].strip(): (row[1], n) for n, row in rows.items() if len(row) == 3}
    if not contents.names or not all(name in listed for name in contents.names):
        return contents
    center = dict(enumerate(cells.finite_value(*listed[name]) for name in contents.names))
    return _as_fisher(replace(contents, center=center))


def _as_fisher(contents: Contents) -> Contents:
    """Record that the codes which write this companion write Fisher matrices."""
    return replace(contents, remarks=f"{contents.remarks}\nFisher")
