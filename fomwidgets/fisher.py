"""`Fisher`: a Gaussian likelihood with named parameters."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from fomwidgets import linalg
from fomwidgets.checks import distinct_parameters, finite, positive, real_array
from fomwidgets.errors import InputError, quoted, unknown
from fomwidgets.linalg import Array
from fomwidgets.parameters import check_spelling, conversion

Center = ArrayLike | Mapping[str, float] | None

MAX_PARAMETERS = 2000
_ASYMMETRY = 1e-4  # on the unit-diagonal scale: what printing five digits can cause


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Fisher:
    """A Gaussian likelihood in information form: ln L = −½ (θ − center)ᵀ matrix (θ − center).

    Parameters
    ----------
    names
        The n parameter names. Matrices are combined by name, never by position.
    matrix : (n, n)
        Symmetric and positive semi-definite; it may be singular.
    center : (n,) or mapping, optional
        The peak of today's data, or a survey's fiducial point. A survey needs none. Entries that
        are not given are NaN in the attribute.

    Examples
    --------
    >>> survey = Fisher.from_errors(["w0", "wa"], [0.1, 0.5])
    >>> round((4 * survey).fom("w0", "wa"), 6)
    80.0
    """

    names: tuple[str, ...]
    matrix: Array
    center: Array

    __array_ufunc__ = None  # so that a NumPy scalar times a Fisher is a Fisher

    def __init__(self, names: Iterable[str], matrix: ArrayLike, center: Center = None) -> None:
        names = _checked_names(names)
        self._fill(names, _checked_matrix(names, matrix), _checked_center(names, center))

    @classmethod
    def from_covariance(
        cls, names: Iterable[str], covariance: ArrayLike, center: Center = None
    ) -> Fisher:
        """The likelihood with this covariance, shape (n, n), which must be invertible."""
        names = _checked_names(names)
        unit, scale = linalg.unit_diagonal(_checked_matrix(names, covariance))
        values, vectors = np.linalg.eigh(unit)
        if values[0] < 1e-13:
            raise InputError(
                f"The covariance is singular along {_along(names, vectors[:, 0])}. "
                "Leave out parameters that are fixed, or derived from the others."
            )
        return cls(names, (vectors / values) @ vectors.T / linalg.outer(scale), center)

    @classmethod
    def from_errors(cls, names: Iterable[str], errors: ArrayLike, center: Center = None) -> Fisher:
        """The likelihood with these independent 1σ errors, shape (n,). ``inf`` is no information."""
        names = _checked_names(names)
        sigma = _numbers(errors, "errors", (len(names),))
        for name, error in zip(names, sigma, strict=True):
            if not error > 0:
                raise InputError(f"The error on {name!r} must be positive, not {error:g}.")
        return cls(names, np.diag(sigma**-2), center)

    @classmethod
    def from_slopes(cls, names: Iterable[str], slopes: ArrayLike, center: Center = None) -> Fisher:
        """JᵀJ, from the derivatives J, shape (m, n), of m independent data in units of their errors."""
        names = _checked_names(names)
        jacobian = _numbers(slopes, "slopes", (len(np.atleast_2d(slopes)), len(names)))
        for _, j in np.argwhere(~np.isfinite(jacobian))[:1]:
            raise InputError(f"A derivative with respect to {names[j]!r} is NaN or infinite.")
        return cls._derived(names, jacobian.T @ jacobian, _checked_center(names, center))

    @property
    def centers(self) -> dict[str, float]:
        """The known entries of `center`, by name."""
        pairs = zip(self.names, self.center.tolist(), strict=True)
        return {name: value for name, value in pairs if not math.isnan(value)}

    def sigma(self, name: str) -> float:
        """The marginal 1σ error of a parameter; ``inf`` if it is unconstrained."""
        precision = self.fom(name)
        return 1 / precision if precision else math.inf

    def fom(self, *names: str) -> float:
        """1/√det C of these parameters (by default w0 and wa), with the others marginalized.

        It is 0 if some combination of them is unconstrained.
        """
        names = names or ("w0", "wa")
        return float(linalg.figure_of_merit(self._leading(names), len(names)))

    def keep(self, *names: str) -> Fisher:
        """Marginalize over every parameter but these, which come in the order given."""
        matrix = linalg.marginal(self._leading(names), len(names)).matrix
        return self._derived(names, matrix, self.center[self._index(names)])

    def marginalize(self, *names: str) -> Fisher:
        """Marginalize over these parameters, under a flat prior."""
        return self.keep(*self._others(names))

    def fix(self, *names: str) -> Fisher:
        """Hold these parameters at their center."""
        others = self._others(names)
        return self._derived(others, self.over(others), self.center[self._index(others)])

    def fix_at(self, values: Mapping[str, float]) -> Fisher:
        """Hold parameters at these values. The peak of the others moves to follow them."""
        rest = self.fix(*values)
        held = self._index(values)
        step = _checked_center(tuple(values), values) - self.center[held]
        pull = self.matrix[np.ix_(self._index(rest.names), held)] @ np.nan_to_num(step)
        return self._derived(rest.names, rest.matrix, rest.center - linalg.solve(rest.matrix, pull))

    def without_priors(self, sigmas: Mapping[str, float]) -> Fisher:
        """Take out independent Gaussian priors that the matrix includes: F − diag(1/σ²).

        They are taken to peak at the center, which therefore stays.
        """
        prior = np.zeros(len(self.names))
        for i, (name, sigma) in zip(self._index(sigmas), sigmas.items(), strict=True):
            prior[i] = positive(sigma, f"The prior's sigma on {name!r}") ** -2
        matrix = self.matrix - np.diag(prior)
        # Where the prior was all there was, rounding must not be left to pass for information.
        matrix[np.diag(np.abs(matrix.diagonal()) < 1e-12 * prior)] = 0
        values, vectors = np.linalg.eigh(linalg.unit_diagonal(matrix)[0])
        if values[0] < -linalg.ROUNDING:
            raise InputError(
                f"Without these priors the matrix is indefinite along "
                f"{_along(self.names, vectors[:, 0])}, so it cannot have included them. Check that "
                "each is a sigma, in its parameter's units, and has not been taken out already."
            )
        return self._derived(self.names, matrix, self.center)

    def rename(self, mapping: Mapping[str, str] | None = None, /, **names: str) -> Fisher:
        """Give parameters new names: ``rename({"w_0": "w0"})`` or ``rename(w_0="w0")``."""
        new = {**(mapping or {}), **names}
        self._index(new)
        renamed = _checked_names(new.get(name, name) for name in self.names)
        return self._derived(renamed, self.matrix, self.center)

    def in_terms_of(self, *names: str, near: Mapping[str, float] | None = None) -> Fisher:
        """Convert to an equivalent set: (omegam, omegab, h) to (ommh2, ombh2, h), for example.

        Each parameter that follows from `names` and the remaining ones is replaced. The Jacobian is
        taken at the center or, where that is unknown, `near` these values.
        """
        change = conversion(self.names, names, self.centers, near or {})
        if change is None:
            return self
        centers = self.centers
        if all(name in centers for name in self.names if name not in change.names):
            centers = change.values | centers
        matrix = change.jacobian.T @ self.matrix @ change.jacobian
        # Where terms cancel, rounding must not be left to pass for information.
        size = np.abs(change.jacobian).T @ np.sqrt(np.abs(self.matrix.diagonal()))
        matrix *= linalg.outer(matrix.diagonal() > 1e-14 * size**2)
        center = np.array([centers.get(name, math.nan) for name in change.names])
        return self._derived(change.names, (matrix + matrix.T) / 2, center)

    def over(self, names: Sequence[str]) -> Array:
        """The matrix's rows and columns for `names`, with zeros for a name that it lacks."""
        if tuple(names) == self.names:
            return self.matrix
        position = {name: i for i, name in enumerate(self.names)}
        index = np.array([position.get(name, -1) for name in names])
        return self.matrix[index[:, None], index] * linalg.outer(index >= 0)

    def __add__(self, other: Fisher) -> Fisher:
        """Combine independent data, converting equivalent sets of parameters to this one's.

        An unknown center is taken to agree with the other's.
        """
        if not isinstance(other, Fisher):
            return NotImplemented
        check_spelling(other.names, self.names)
        other = other.in_terms_of(*self.names, near=self.centers)
        names = tuple(dict.fromkeys(self.names + other.names))
        matrix = self.over(names) + other.over(names)
        start = _checked_center(names, other.centers | self.centers)
        step = np.nan_to_num(_checked_center(names, other.centers) - start)
        return self._derived(names, matrix, start + linalg.solve(matrix, other.over(names) @ step))

    def __radd__(self, other: int) -> Fisher:
        return self if other == 0 else NotImplemented  # so that sum() works

    def __mul__(self, factor: float) -> Fisher:
        """Scale the information, as by observing `factor` times as much."""
        if not isinstance(factor, Real):
            return NotImplemented
        if finite(factor, "The factor on a Fisher matrix") < 0:
            raise InputError(f"The factor on a Fisher matrix cannot be negative, as {factor} is.")
        return self._derived(self.names, self.matrix * factor, self.center)

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {quoted(self.names)}>"

    def _fill(self, names: tuple[str, ...], matrix: Array, center: Array) -> None:
        matrix.flags.writeable = center.flags.writeable = False
        vars(self).update(names=names, matrix=matrix, center=center)

    @staticmethod
    def _derived(names: tuple[str, ...], matrix: Array, center: Array) -> Fisher:
        """A result of our own algebra, which needs no checking."""
        fisher = object.__new__(Fisher)
        fisher._fill(names, matrix, center)
        return fisher

    def _index(self, names: Iterable[str]) -> list[int]:
        for name in names:
            if name not in self.names:
                raise unknown("parameter", name, self.names)
        return [self.names.index(name) for name in names]

    def _others(self, names: Sequence[str]) -> tuple[str, ...]:
        self._index(names)
        others = tuple(name for name in self.names if name not in names)
        if not others:
            raise InputError(f"Without {quoted(names)} no parameter is left. Keep at least one.")
        return others

    def _leading(self, names: tuple[str, ...]) -> Array:
        """The matrix, reordered so that these come first."""
        self._index(_checked_names(names))
        order = names + tuple(name for name in self.names if name not in names)
        return self.over(order)


def _checked_names(names: Iterable[str]) -> tuple[str, ...]:
    listed = (names,) if isinstance(names, str) else tuple(names)
    if not listed or not all(isinstance(name, str) and name.strip() for name in listed):
        raise InputError(f"Parameter names must be a list of non-empty strings, not {listed!r}.")
    if len(listed) > MAX_PARAMETERS:
        raise InputError(
            f"There are {len(listed)} parameters, and the limit is {MAX_PARAMETERS}. "
            "Marginalize over the nuisance parameters first."
        )
    distinct_parameters(listed)
    return tuple(map(str, listed))


def _numbers(values: object, what: str, shape: tuple[int, ...]) -> Array:
    array = real_array(values, f"The {what}")
    if array.shape != shape:
        form = "square, of shape" if what == "matrix" else "of shape"
        raise InputError(
            f"For {shape[-1]} names the {what} must be {form} {shape}, not {array.shape}."
        )
    return array


def _checked_matrix(names: tuple[str, ...], values: ArrayLike) -> Array:
    matrix = _numbers(values, "matrix", (len(names), len(names)))
    for i, j in np.argwhere(~np.isfinite(matrix))[:1]:
        raise InputError(
            f"The matrix holds {'NaN' if np.isnan(matrix[i, j]) else 'infinity'} at "
            f"({names[i]!r}, {names[j]!r}). Every entry must be finite: recompute it, or leave "
            "that parameter out."
        )
    unit, _ = linalg.unit_diagonal(matrix)
    for i, j in np.argwhere(np.abs(unit - unit.T) > _ASYMMETRY)[:1]:
        raise InputError(
            f"The matrix is not symmetric: ({names[i]!r}, {names[j]!r}) is {matrix[i, j]:g}, but "
            f"({names[j]!r}, {names[i]!r}) is {matrix[j, i]:g}. Check the order of rows and columns."
        )
    values, vectors = np.linalg.eigh((unit + unit.T) / 2)
    if values[0] < -linalg.ROUNDING:
        raise InputError(
            f"The matrix is indefinite along {_along(names, vectors[:, 0])}: scaled to a unit "
            f"diagonal it has the eigenvalue {values[0]:.2g}, and rounding explains no less than "
            f"{-linalg.ROUNDING:g}. Check its derivatives, or write it with more digits."
        )
    return (matrix + matrix.T) / 2


def _checked_center(names: tuple[str, ...], center: Center) -> Array:
    if center is None:
        center = {}
    elif not isinstance(center, Mapping):
        center = dict(zip(names, _numbers(center, "center", (len(names),)).tolist(), strict=True))
    known = dict.fromkeys(names, math.nan)
    for name, value in center.items():
        if name not in known:
            raise unknown("parameter", name, names)
        known[name] = finite(value, f"The center of {name!r}")
    return np.array(list(known.values()))


def _along(names: tuple[str, ...], direction: Array) -> str:
    """Name the parameters that make up most of a direction."""
    size = np.abs(direction)
    return quoted(np.array(names)[size > 0.3 * size.max()])
