"""Turn the words of a command line into models, probes and data."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import fomwidgets as fw
from fomwidgets.checks import finite, repeated
from fomwidgets.models import Prior, Uniform

_PARAMETER = re.compile(
    r"\s*([^\s=,]+)\s*=\s*(?:(\w+)\s*\(([^,()]*),([^,()]*)\)|([^\s,()]+))\s*(?:,|$|(?<=\s))"
)
_PRIORS: dict[str, Callable[..., Prior]] = {"normal": fw.Normal, "uniform": Uniform}


def model(text: str) -> fw.Model:
    """Read ``NAME: w0=Normal(-1, 1), wa=0``. Nothing in it is evaluated."""
    name, colon, rest = text.partition(":")
    parameters: dict[str, float | Prior] = {}
    while match := _PARAMETER.match(rest):
        parameter, prior, first, second, value = match.groups()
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
    return fw.Model(name.strip(), parameters)


def labels(paths: Sequence[str]) -> list[str]:
    """A short name for each file: its stem, or the whole path where stems clash."""
    if twice := repeated(paths):
        raise fw.InputError(f"{twice[0]} is given twice. List it once.")
    stems = [Path(path).stem if Path(path).is_file() else Path(path).name for path in paths]
    return [
        stem if stem and stems.count(stem) == 1 else path
        for stem, path in zip(stems, paths, strict=True)
    ]


def numbers(words: Sequence[str], what: str) -> list[float]:
    """Numbers that are separate words, or joined by commas."""
    cells = [cell for word in words for cell in word.split(",") if cell.strip()]
    try:
        return [float(cell) for cell in cells]
    except ValueError:
        raise fw.InputError(
            f"{what} takes numbers, not {' '.join(words)!r}. Put files before it."
        ) from None
