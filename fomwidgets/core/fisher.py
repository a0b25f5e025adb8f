"""`Fisher`: a Gaussian likelihood with named parameters, and the one kind of probe."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fomwidgets.core import linalg, recipe
from fomwidgets.core.checks import finite, positive, within
from fomwidgets.core.errors import InputError, quoted, unknown
from fomwidgets.core.linalg import Array
from fomwidgets.core.matrix_checks import (
    Center,
    along,
    checked_center,
    checked_matrix,
    checked_names,
    numbers,
)
from fomwidgets.core.parameters import check_spelling, conversion, is_cosmological
from fomwidgets.core.recipe import Provenance, Step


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

    Attributes
    ----------
    step
        How it was made, unless it is only a matrix. Through this, the sums, multiples and marginals
        of a survey keep its nonlinear model and its `provenance`.

    Examples
    --------
    >>> survey = Fisher.from_errors(["w0", "wa"], [0.1, 0.5])
    >>> round((4 * survey).fom("w0", "wa"), 6)
    80.0
    """

    names: tuple[str, ...]
    matrix: Array
    center: Array
    step: Step | None = None

    __array_ufunc__ = None  # so that a NumPy scalar times a Fisher is a Fisher

    def __init__(self, names: Iterable[str], matrix: ArrayLike, center: Center = None) -> None:
        names = checked_names(names)
        self._fill(names, checked_matrix(names, matrix), checked_center(names, center))

    @classmethod
    def from_covariance(
        cls, names: Iterable[str], covariance: ArrayLike, center: Center = None
    ) -> Fisher:
        """The likelihood with this covariance, shape (n, n), which must be invertible."""
        names = checked_names(names)
        unit, scale = linalg.unit_diagonal(checked_matrix(names, covariance))
        values, vectors = np.linalg.eigh(unit)
        if values[0] < 1e-13:
            raise InputError(
                f"The covariance is singular along {along(names, vectors[:, 0])}. "
                "Leave out parameters that are fixed, or derived from the others."
            )
        return cls(names, (vectors / values) @ vectors.T / linalg.outer(scale), center)

    @classmethod
    def from_errors(cls, names: Iterable[str], errors: ArrayLike, center: Center = None) -> Fisher:
        """The likelihood with these independent 1σ errors, shape (n,). ``inf`` is no information."""
        names = checked_names(names)
        sigma = numbers(errors, "errors", (len(names),))
        for name, error in zip(names, sigma, strict=True):
            if not error > 0:
                raise InputError(f"The error on {name!r} must be positive, not {error:g}.")
        return cls(names, np.diag(sigma**-2), center)

    @classmethod
    def from_slopes(cls, names: Iterable[str], slopes: ArrayLike, center: Center = None) -> Fisher:
        """JᵀJ, from the derivatives J, shape (m, n), of m independent data in units of their errors."""
        names = checked_names(names)
        jacobian = numbers(slopes, "slopes", (len(np.atleast_2d(slopes)), len(names)))
        if not np.isfinite(jacobian).all():
            name = names[np.isfinite(jacobian).all(axis=0).argmin()]
            raise InputError(f"A derivative with respect to {name!r} is NaN or infinite.")
        return cls._derived(names, jacobian.T @ jacobian, checked_center(names, center))

    @property
    def centers(self) -> dict[str, float]:
        """The known entries of `center`, by name."""
        pairs = zip(self.names, self.center.tolist(), strict=True)
        return {name: value for name, value in pairs if not math.isnan(value)}

    @property
    def provenance(self) -> Provenance:
        """What the survey is, and where its figures come from; empty for a plain matrix."""
        return recipe.provenance(self)

    @property
    def kind(self) -> str:
        return self.provenance.kind

    @property
    def stage(self) -> int:
        return self.provenance.stage

    @property
    def year(self) -> int:
        return self.provenance.year

    @property
    def status(self) -> str:
        return self.provenance.status

    @property
    def source(self) -> str:
        return self.provenance.source

    @property
    def overlaps(self) -> frozenset[str]:
        """The published data sets that already hold part of it. `forecast` adds only the rest."""
        return frozenset().union(*(entry.overlaps for entry in recipe.entries(self)))

    def without(self, *data_sets: str) -> Fisher:
        """The part of this survey that is not already in these published data sets, named as for `today`.

        `forecast` then takes nothing more out of it. So with no names, all of the survey counts.
        """
        return recipe.without(self, data_sets)

    def released_in(self, year: int) -> Fisher:
        """The same survey, with the year of its results, for a `timeline`."""
        return recipe.relabelled(
            self, year=int(within(year, "The year", 1900, 2200)), dated="As given."
        )

    def on_new_sky(self) -> Fisher:
        """The same survey, on sky that no other has seen. In a sum or a timeline it then counts whole."""
        return recipe.relabelled(self, sky=())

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
        return self._made(names, matrix, self.center[self._index(names)], "keep", *names)

    def marginalize(self, *names: str) -> Fisher:
        """Marginalize over these parameters, under a flat prior."""
        return self.keep(*self._others(names))

    def fix(self, *names: str) -> Fisher:
        """Hold these parameters at their center."""
        others = self._others(names)
        center = self.center[self._index(others)]
        return self._made(others, self.over(others), center, "fix", *names)

    def fix_at(self, values: Mapping[str, float]) -> Fisher:
        """Hold parameters at these values. The peak of the others moves to follow them."""
        rest = self.fix(*values)
        held = self._index(values)
        step = checked_center(tuple(values), values) - self.center[held]
        pull = self.matrix[np.ix_(self._index(rest.names), held)] @ np.nan_to_num(step)
        center = rest.center - linalg.solve(rest.matrix, pull)
        held_at = {name: float(value) for name, value in values.items()}
        return self._made(rest.names, rest.matrix, center, "fix_at", held_at)

    def independent_of(self, *names: str) -> Fisher:
        """State that these data do not depend on some parameters, which get rows of zeros.

        `forecast` refuses a cosmological matrix that lacks a tested parameter, such as one with w0
        and no wa, because its authors probably held that fixed. This call says that they did not.
        """
        wider = tuple(dict.fromkeys(self.names + checked_names(names)))
        center = checked_center(wider, self.centers)
        return self._made(wider, self.over(wider), center, "independent_of", *names)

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
                f"{along(self.names, vectors[:, 0])}, so it cannot have included them. Check that "
                "each is a sigma, in its parameter's units, and has not been taken out already."
            )
        taken = {name: float(sigma) for name, sigma in sigmas.items()}
        return self._made(self.names, matrix, self.center, "without_priors", taken)

    def rename(self, mapping: Mapping[str, str] | None = None, /, **names: str) -> Fisher:
        """Give parameters new names: ``rename({"w_0": "w0"})`` or ``rename(w_0="w0")``."""
        new = {**(mapping or {}), **names}
        self._index(new)
        renamed = checked_names(new.get(name, name) for name in self.names)
        return self._made(renamed, self.matrix, self.center, "rename", new)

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
        matrix = (matrix + matrix.T) / 2
        return self._made(change.names, matrix, center, "in_terms_of", names, dict(near or {}))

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
        step = recipe.summed(self, other)
        other = other.in_terms_of(*self.names, near=self.centers)
        names = tuple(dict.fromkeys(self.names + other.names))
        matrix = self.over(names) + other.over(names)
        start = checked_center(names, other.centers | self.centers)
        apart = np.nan_to_num(checked_center(names, other.centers) - start)
        center = start + linalg.solve(matrix, other.over(names) @ apart)
        # The parts of a cosmological sum are kept, since each is checked and followed on its own.
        recorded = self.step or other.step or is_cosmological(names)
        return self._derived(names, matrix, center, step if recorded else None)

    def __radd__(self, other: int) -> Fisher:
        return self if other == 0 else NotImplemented  # so that sum() works

    def __mul__(self, factor: float) -> Fisher:
        """Scale the information, as by observing `factor` times as much."""
        if not isinstance(factor, Real):
            return NotImplemented
        if finite(factor, "The factor on a Fisher matrix") < 0:
            raise InputError(f"The factor on a Fisher matrix cannot be negative, as {factor} is.")
        return self._made(self.names, self.matrix * factor, self.center, "scale", float(factor))

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {quoted(self.names)}>"

    def made_by(self, step: Step | None) -> Fisher:
        """The same matrix, with `step` as the record of how it was made, for scripts and saved files."""
        return self._derived(self.names, self.matrix, self.center, step)

    def _fill(
        self, names: tuple[str, ...], matrix: Array, center: Array, step: Step | None = None
    ) -> None:
        matrix.flags.writeable = center.flags.writeable = False
        vars(self).update(names=names, matrix=matrix, center=center, step=step)

    def _made(
        self, names: tuple[str, ...], matrix: Array, center: Array, method: str, *arguments: Any
    ) -> Fisher:
        """What a `method` of this one returns. That of a plain matrix is plain too."""
        step = Step(method, (self,), arguments) if self.step else None
        return self._derived(names, matrix, center, step)

    @staticmethod
    def _derived(
        names: tuple[str, ...], matrix: Array, center: Array, step: Step | None = None
    ) -> Fisher:
        """A result of our own algebra, which needs no checking."""
        fisher = object.__new__(Fisher)
        fisher._fill(names, matrix, center, step)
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
        self._index(checked_names(names))
        order = names + tuple(name for name in self.names if name not in names)
        return self.over(order)
