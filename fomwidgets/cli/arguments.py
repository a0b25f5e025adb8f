"""Turn the words of a command line into models, labels and numbers. Nothing in them is evaluated."""

import glob
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import fomwidgets as fw
from fomwidgets.core.checks import finite, repeated
from fomwidgets.core.parameters import standard_name
from fomwidgets.core.priors import Prior

_END = r"\s*(?:,|$|(?<=\s))"
_PARAMETER = re.compile(
    rf"\s*([^\s=,<>]+)\s*=\s*(?:(\w+)\s*\(([^,()]*),([^,()]*)\)|([^\s,()]+)){_END}"
)
_TERM = r"\s*([+-]?)\s*(?:([\d.]+)\s*\*)?\s*([^\W\d]\w*)"
_CUT = re.compile(
    rf"(?P<sum>{_TERM}(?:(?=\s*[+-]){_TERM})*)\s*(?P<side>[<>])=?\s*(?P<limit>[^\s,]+){_END}"
)
_PRIORS: dict[str, Callable[..., Prior]] = {
    "normal": fw.Normal,
    "uniform": fw.Uniform,
    "loguniform": fw.LogUniform,
    "masssum": lambda ordering, lightest: fw.MassSum(ordering.strip(" '\""), lightest),
}


def add_burn_in(add: Callable[..., Any]) -> None:
    add(
        "--burn-in",
        type=float,
        metavar="X",
        help="the fraction, or the rows, to cut from a chain (default: 0.3 of raw MCMC)",
    )


def model(text: str) -> fw.Model:
    """Read ``NAME: w0=Normal(-1, 1), wa=Uniform(-3, 2), w0+wa<0``."""
    name, colon, rest = text.partition(":")
    parameters: dict[str, float | Prior] = {}
    cuts = []
    while match := _CUT.match(rest) or _PARAMETER.match(rest):
        if match.re is _CUT:
            cuts.append(_cut(match))
        else:
            spelling, prior, first, second, value = match.groups()
            parameter = standard_name(spelling)  # as the readers spell the files' names
            if parameter in parameters or (prior and prior.lower() not in _PRIORS):
                break
            parameters[parameter] = (
                _PRIORS[prior.lower()](first, second) if prior else finite(value, parameter)
            )
        rest = rest[match.end() :]
    if not colon or rest.strip():
        raise fw.InputError(
            f"Cannot read the model {text!r} at {rest.strip() or text!r}. Write it like "
            '"wCDM: w0=Normal(-1, 1), wa=0", with each parameter once.'
        )
    return fw.Model(name.strip(), parameters, cuts=cuts)


def assignments(text: str, what: str) -> dict[str, float]:
    """Read ``w0=-0.8,wa=-0.6``."""
    pairs = [part.partition("=") for part in text.split(",")]
    if not all(equals for _, equals, _ in pairs) or repeated(name.strip() for name, _, _ in pairs):
        raise fw.InputError(f"Cannot read {what} {text!r}. Write it like w0=0.3,wa=0.8.")
    return {name.strip(): finite(value, f"In {what}, {name}") for name, _, value in pairs}


def ranges(text: str, what: str) -> dict[str, tuple[float, float]]:
    """Read ``w0=-3:1,wa=-3:2``."""
    found = {}
    for part in text.split(","):
        match = re.fullmatch(r"\s*([^=]+?)\s*=([^:]+):([^:]+)", part)
        if not match or (name := standard_name(match[1])) in found:
            raise fw.InputError(f"Cannot read {what} {text!r}. Write it like w0=-3:1,wa=-3:2.")
        low, high = (finite(x, f"In {what}, an end of {name}") for x in match.groups()[1:])
        found[name] = low, high
    return found


def labelled(words: Sequence[str]) -> dict[str, str]:
    """Each word by its label: that of ``LABEL=WORD``, its stem, or all of it where stems clash."""
    if twice := repeated(words):
        raise fw.InputError(f"{twice[0]} is given twice. List it once.")
    stems = [Path(word).stem if Path(word).is_file() else Path(word).name for word in words]
    pairs = []
    for word, stem in zip(words, stems, strict=True):
        label, equals, rest = word.partition("=")
        if equals and not _names_a_file(word):
            pairs.append((label, rest))
        else:
            pairs.append((stem if stem and stems.count(stem) == 1 else word, word))
    if twice := repeated(label for label, _ in pairs):
        raise fw.InputError(f"Two have the label {twice[0]!r}. Write LABEL=FILE to change one.")
    return dict(pairs)


def names(text: str | None) -> list[str] | None:
    """Names that are joined by commas."""
    return None if text is None else [name.strip() for name in text.split(",")]


def numbers(words: Sequence[str], what: str) -> list[float]:
    """Numbers that are separate words, or joined by commas."""
    cells = [cell for word in words for cell in word.split(",") if cell.strip()]
    try:
        return [float(cell) for cell in cells]
    except ValueError:
        raise fw.InputError(
            f"{what} takes numbers, not {' '.join(words)!r}. Put files before it."
        ) from None


def _names_a_file(word: str) -> bool:
    """Whether a word is a file, or the root of a chain's files."""
    return bool(glob.glob(f"{glob.escape(word)}*"))  # noqa: PTH207 (the word may be any path)


def _cut(match: re.Match[str]) -> fw.Cut:
    side = 1 if match["side"] == "<" else -1
    coefficients: dict[str, float] = {}
    for sign, factor, spelling in re.findall(_TERM, match["sum"]):
        name = standard_name(spelling)
        term = finite(sign + (factor or "1"), f"The factor on {name}")
        coefficients[name] = coefficients.get(name, 0) + side * term
    return fw.Cut(coefficients, side * finite(match["limit"], "A cut's limit") + 0)
