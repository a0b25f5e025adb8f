"""`read_distances`: BAO and supernova releases, in the layouts that their collaborations publish."""

import zipfile
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

import numpy as np

from fomwidgets.core import linalg
from fomwidgets.core.errors import InputError, about, quoted, unknown
from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.releases import distances as releases
from fomwidgets.cosmology.releases.today import DataSet, checked_settings, likelihood_of
from fomwidgets.data.base import BAO, SUPERNOVAE
from fomwidgets.data.likelihood import Likelihood
from fomwidgets.io import text
from fomwidgets.io.matrices import cells

Row = tuple[int, list[str]]  # a line's number, and its cells

_MOST_ROWS, _LIMIT_BYTES = 10_000, 500_000_000
_HIGHEST_REDSHIFT = 10
_BAO = {"dm_over_rs": "DM/rd", "dh_over_rs": "DH/rd", "dv_over_rs": "DV/rd"}
# Each layout's redshift, heliocentric redshift and magnitude; and the error that its covariance lacks.
_SUPERNOVAE = {
    "Pantheon+": ("zhd", "zhel", "m_b_corr"),
    "DES 2024": ("zhd", "zhel", "mu", "muerr_final"),
    "DES Dovekie": ("zhd", "zhel", "mu"),
    "Cobaya": ("zcmb", "zhel", "mb", "dmb"),
}
_NEAREST = 0.01  # Pantheon+ lists nearer supernovae, for the distance ladder alone


def read_distances(
    table: str | PathLike[str],
    covariance: str | PathLike[str],
    *,
    independent: bool = False,
    free: Iterable[str] = (),
    fixed: Mapping[str, float] | None = None,
) -> Likelihood:
    """Read a BAO or supernova release, to add to other data: ``today("cmb") + read_distances(...)``.

    Parameters
    ----------
    table
        BAO as Cobaya and DESI publish them: rows of z, a value, and ``DM_over_rs``, ``DH_over_rs`` or
        ``DV_over_rs``. Or the Hubble diagram of Cobaya (Union3, Pantheon), DES or Pantheon+.
    covariance
        The release's own file: a matrix as text, or DES's packed inverse as ``.npz``.
    independent
        Whether it shares no objects or volume with other data of its kind, so that both may be used.
    free, fixed
        As for `today`.
    """
    settings = checked_settings(free, fixed)
    with about(str(table)):
        header, rows = _table(table)
        layout = next((key for key, names in _SUPERNOVAE.items() if {*names} <= {*header}), None)
        if layout:
            z, solar, values, *errors = _columns(rows, header, _SUPERNOVAE[layout])
        else:
            quantities = _quantities(rows)
            z, values = _columns(rows, ["z", "value", "quantity"], ["z", "value"])
        if len(outside := z[(z <= 0) | (z > _HIGHEST_REDSHIFT)]):
            raise InputError(f"The redshift {outside[0]:g} must be from 0 to {_HIGHEST_REDSHIFT}.")
    with about(str(covariance)):
        packed = Path(covariance).suffix.lower() == ".npz"
        if layout == "DES Dovekie" and not packed:
            raise InputError(
                "This table needs DES's .npz file: a matrix might lack the statistical errors."
            )
        matrix = _packed_inverse(covariance, len(z)) if packed else _matrix(covariance, len(z))
        if layout and errors and not packed:
            matrix += np.diag(errors[0] ** 2)
        _check_covariance(matrix)
    with about(str(table)):
        if layout:
            kept = (z > _NEAREST) | (layout != "Pantheon+")
            # The flux is dimmed by the redshift as it is seen from the Sun.
            values = values - 5 * np.log10((1 + solar) / (1 + z))
            observed = releases.supernovae(z[kept], values[kept], matrix[np.ix_(kept, kept)])
        else:
            observed = releases.bao(quantities, z, values, matrix)
    kind = "" if independent else SUPERNOVAE if layout else BAO
    return likelihood_of(observed, settings, DataSet(kind, "", lambda _: observed))


def _table(path: str | PathLike[str]) -> tuple[list[str], list[Row]]:
    """The last line before the first that holds a number, in lower case; and the rows."""
    header, rows = "", list[Row]()
    for place, line in enumerate(text.lines(path, _LIMIT_BYTES), 1):
        if text.is_blank(line):
            continue
        row = [] if text.is_comment(line) else cells.split(line, text.delimiter_of(line))
        if rows or any(cells.value(cell) is not None for cell in row):
            rows += [(place, row)] if row else []
        else:
            header = line
    if not 2 <= len(rows) <= _MOST_ROWS:
        raise InputError(
            f"The table has {len(rows):,} rows of data, and needs 2 to {_MOST_ROWS:,}."
        )
    cells.check_decimal_commas(rows)
    names = header.lower().replace("#", "")
    return cells.split(names, text.delimiter_of(names)), rows


def _columns(rows: list[Row], header: list[str], names: Iterable[str]) -> Array:
    width = len(rows[0][1])
    columns = [header.index(name) for name in names]
    for place, row in rows:
        if len(row) != width or max(columns) >= len(row):
            raise InputError(f"Line {place} has {len(row)} cells, unlike those above. Correct it.")
    return np.array([[cells.finite_value(row[i], place) for place, row in rows] for i in columns])


def _quantities(rows: list[Row]) -> list[str]:
    if len(rows[0][1]) != 3:
        layouts = "; or ".join(map(quoted, _SUPERNOVAE.values()))
        raise InputError(
            "The table is neither BAO, as rows of z, value and quantity, nor supernovae, with the "
            f"columns {layouts}."
        )
    labels = [row[-1].lower() for _, row in rows]
    if strange := [label for label in labels if label not in _BAO]:
        raise unknown("BAO quantity", strange[0], _BAO)
    return [_BAO[label] for label in labels]


def _matrix(path: str | PathLike[str], size: int) -> Array:
    """All its numbers, row by row, which may follow their number of rows."""
    values: list[float] = []
    for place, line in enumerate(text.lines(path, _LIMIT_BYTES), 1):
        try:
            values.append(float(line))  # most releases have millions of lines, of one number each
        except ValueError:
            if not (text.is_blank(line) or text.is_comment(line)):
                row = cells.split(line, text.delimiter_of(line))
                values += [cells.finite_value(cell, place) for cell in row]
    if len(values) == size**2 + 1 and values[0] == size:
        del values[0]
    if len(values) != size**2:
        raise InputError(
            f"The file holds {len(values):,} numbers, but the table's {size:,} rows need {size**2:,}. "
            "Check that the two files belong together, and are whole."
        )
    return np.reshape(values, (size, size))


def _packed_inverse(path: str | PathLike[str], size: int) -> Array:
    text.check_file(path, _LIMIT_BYTES)
    try:
        with np.load(path, allow_pickle=False) as archive:
            triangle = archive["cov"].astype(float)
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        raise InputError("The file is no whole .npz with DES's 'cov'. Get a clean copy.") from None
    if triangle.shape != (size * (size + 1) // 2,):
        raise InputError(
            f"The matrix is not for the table's {size:,} rows. Check that the two files belong together."
        )
    inverse = np.zeros((size, size))
    inverse[np.triu_indices(size)] = triangle
    inverse += np.triu(inverse, 1).T
    _check_covariance(inverse)
    return np.linalg.inv(inverse)


def _check_covariance(matrix: Array) -> None:
    if not np.isfinite(matrix).all():
        raise InputError("The matrix holds NaN or infinity. Get a clean copy.")
    unit = linalg.unit_diagonal(matrix)[0]
    if np.abs(unit - unit.T).max() > 1e-3:
        raise InputError("The matrix is not symmetric. Check that it is the release's covariance.")
    try:
        np.linalg.cholesky(unit)
    except np.linalg.LinAlgError:
        raise InputError(
            "The matrix is not positive definite. Use the file that has the statistical errors too."
        ) from None
