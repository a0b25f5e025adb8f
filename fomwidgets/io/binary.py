"""Binary files: NumPy's arrays, which we read, and the formats that we can only name."""

import re
from pathlib import Path
from tokenize import TokenError

import numpy as np

from fomwidgets.core.errors import InputError

_UNREAD = {
    rb"\x80[\x02-\x05]": "a Python pickle, which is never loaded since it can run code",
    rb"PK\x03\x04": "a zip archive, such as .npz or .xlsx",
    rb"SIMPLE  =": "in the FITS format",
    rb"PAR1": "in the Parquet format",
    rb"CDF[\x01\x02]": "in the netCDF 3 format",
    rb"MATLAB 5\.0": "in MATLAB's format",
}
HDF5, NPY = b"\x89HDF\r\n\x1a\n", b"\x93NUMPY"


def signature(path: Path) -> bytes:
    """`HDF5` or `NPY` if a file is one, or else nothing. A known format that we do not read is refused."""
    with path.open("rb") as file:
        start = file.read(32)
    if start.startswith(b"version https://git-lfs"):
        raise InputError("The file is only a Git LFS pointer to the real one. Run git lfs pull.")
    for magic, what in _UNREAD.items():
        if re.match(magic, start):
            raise InputError(f"The file is {what}. Load it, and pass arrays to Chain or Fisher.")
    return next((magic for magic in (HDF5, NPY) if start.startswith(magic)), b"")


def mapped(path: Path) -> np.ndarray:
    """A ``.npy`` file's array. Mapping never unpickles, nor allocates what a damaged header asks for."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, TypeError, OverflowError, SyntaxError, TokenError):
        problem = "The file is not a whole .npy array of numbers, and pickles are never loaded."
        raise InputError(f"{problem} Write it with numpy.save(path, array).") from None
