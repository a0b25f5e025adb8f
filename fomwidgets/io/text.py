"""What every reader of text needs: a file's lines, and the cells and numbers in them.

Messages leave the file unnamed, so call these inside `errors.about`.
"""

import csv
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TextIO

from fomwidgets.core.errors import InputError, about

Line = tuple[int, str]  # its number and its text

MAX_SIDE_BYTES = 10**7  # of a file of names, priors or settings

_CONFLICT = re.compile(r"\n *(<{7}|>{7})(?![<>])")  # a row of "=" alone may be an underline
_BLANK = re.compile(r'[\s,;"]*')
_FORTRAN = re.compile(r"([+-]?(?:\d+\.\d*|\.\d+))(?:[dD]|(?=[+-]\d{3}$))([+-]?\d+)")
_WORD = re.compile(r'"[^"]*"|\S+')


@contextmanager
def opened(
    path: str | PathLike[str], limit_bytes: int, opener: Callable[..., Any] = open
) -> Iterator[TextIO]:
    """A regular file of at most this size, as UTF-8. Any failure to read it is an `InputError`."""
    try:
        if Path(path).is_dir():
            raise InputError("The path is a folder. Give the path of a file in it.")
        if not Path(path).is_file():
            raise InputError("There is no such file. Check the path.")
        if (size := Path(path).stat().st_size) > limit_bytes:
            sizes = f"{size / 1e6:,.1f} MB, and the limit is {limit_bytes / 1e6:,g} MB"
            raise InputError(f"The file holds {sizes}. Check the path, or write a smaller one.")
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeError:
        raise InputError("The file is not UTF-8 text. Save it as plain text in UTF-8.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError):
        raise InputError("The compressed file is not whole. Get a clean copy.") from None
    except OSError as error:
        raise InputError(f"The file cannot be read ({error}). Check its permissions.") from None


def check_file(path: str | PathLike[str], limit_bytes: int) -> None:
    """Refuse a path that is not a readable file of at most this size."""
    with opened(path, limit_bytes):
        pass


def lines(path: str | PathLike[str], limit_bytes: int) -> list[str]:
    """The lines of a file, without their endings. Line n is at index n − 1."""
    with opened(path, limit_bytes) as file:
        if "\0" in (text := file.read()):
            raise UnicodeError
    check_conflict(text)
    return text.removesuffix("\n").split("\n") if text else []


def side_lines(path: Path) -> list[str]:
    """The lines of a file of names, priors or settings; none if there is no such file."""
    with about(path.name):
        return lines(path, MAX_SIDE_BYTES) if path.exists() else []


def numbered(lines: Iterable[str], first: int = 1) -> list[Line]:
    """The lines that are not blank, each stripped and after its number."""
    return [(n, line.strip()) for n, line in enumerate(lines, first) if not is_blank(line)]


def entries(path: Path) -> list[Line]:
    """The numbered lines of a file of settings, without its comments."""
    return [(n, line) for n, line in numbered(side_lines(path)) if not is_comment(line)]


def settings(lines: Iterable[Line]) -> dict[str, Line]:
    """The line's number and the value of each comment ``#key=value``, in lower case."""
    pairs = ((n, re.match(r"#(\w+)=(.*)", line.lower().rstrip(",;"))) for n, line in lines)
    return {pair[1]: (n, pair[2].strip()) for n, pair in pairs if pair}


def is_blank(line: str) -> bool:
    """Whether a line is empty, or a spreadsheet's empty row."""
    return bool(_BLANK.fullmatch(line))


def is_comment(line: str) -> bool:
    return line.lstrip(' \t"').startswith("#")


def check_conflict(text: str, first: int = 1) -> None:
    """Refuse text, which starts at the line `first`, with a marker that version control left behind."""
    if marker := _CONFLICT.search("\n" + text):
        place = first + text.count("\n", 0, marker.start())
        raise InputError(f"Line {place} holds the merge-conflict marker {marker[1]!r}. Resolve it.")


def delimiter_of(line: str) -> str:
    """A semicolon, a comma, or a space for any white space."""
    words = line.split() if "," in line else []
    only_decimal = len(words) > 1 and all(re.fullmatch(r"[^,]*(\d,\d[^,]*)?", w) for w in words)
    return ";" if ";" in line else "," if words and not only_decimal else " "


def split(line: str, delimiter: str) -> list[str]:
    """A line's cells, without their quotes. Empty ones are kept."""
    try:
        reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        found = _WORD.findall(line) if delimiter == " " else next(reader)
    except csv.Error as error:
        raise InputError(f"The file is not a table ({error}). Check the path.") from None
    return [cell.strip().strip("\"'") for cell in found]


def cells(line: str) -> list[str]:
    """A line's cells at its own delimiter, without the empty ones at its end."""
    delimiter = delimiter_of(line)
    return split(line.rstrip(delimiter + " \t"), delimiter)


def header_names(line: str) -> list[str]:
    """The names in a header, which may be a comment."""
    return cells(re.sub(r'^\s*("?)[#\s]+', r"\1", line))


def value(cell: str) -> float | None:
    """A cell's number, which may be NaN or infinite; None if it holds anything else.

    Fortran writes 1.0D+03 for 1.0E+03, and drops the letter from an exponent of three digits.
    """
    cell = cell.replace("\N{MINUS SIGN}", "-")
    fortran = _FORTRAN.fullmatch(cell.strip())
    try:  # Python alone takes an underscore to separate digits
        return None if "_" in cell else float(f"{fortran[1]}e{fortran[2]}" if fortran else cell)
    except ValueError:
        return None


def is_number(cell: str) -> bool:
    return value(cell) is not None


def number(cell: str, where: str) -> float:
    """The `value` of a cell or a setting that must have one."""
    if (found := value(cell)) is None:
        problem = f"{where} has {cell[:40]!r} where a number should be."
        raise InputError(f"{problem} Write it with a decimal point; a comment must start with #.")
    return found
