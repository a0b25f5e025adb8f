"""The library's remedies name its keywords and methods. Here they become options."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import fomwidgets as fw

_OPTIONS = {
    r"Use \.rename\(\), or read_chain\(\.\.\., names=\)": "Name its columns with --current-names",
    r"use \.rename\(.*?\)|Use \.rename\(\)": "use --names",
    r"\b(kind|names|center)=('\w+')": r"--\1 \2",
    r"\b(kind|names|center)=": r"--\1",
    r"Give the matrix a center": "Give it with --center",
    r"Give the chain bounds= or priors= for it": "Put the run's file of priors beside it",
    r"\bmodels=": "--model",
    r"\bburn_in\b=?": "--burn-in",
    r"\bprior_width\b": "--prior-width",
    r"\.against\(\)": "--against",
    r"\.with_evidence\(\)": "--ln-evidence",
    r"\.without\('(.*?)'\)": r"--current-holds \1",
    r"\bsimulate=True": "simulate=True from Python",
}


def with_options(message: str) -> str:
    """A message of the library, for the command line."""
    for pattern, option in _OPTIONS.items():
        message = re.sub(pattern, option, message)
    return message


@contextmanager
def about_current() -> Iterator[None]:
    """Today's data have their own --kind and --names."""
    try:
        yield
    except fw.InputError as error:
        message = re.sub(r"--(kind|names)\b", r"--current-\1", with_options(str(error)))
        raise fw.InputError(message) from None
