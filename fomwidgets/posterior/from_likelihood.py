"""A nonlinear `Likelihood` as today's data.

Given the named parameters, the common ones are measured so well that Laplace's method integrates
them. That removes any thin, curved ridge, such as the CMB's acoustic angle makes.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from fomwidgets.core import linalg
from fomwidgets.core.equation_of_state import HISTORY
from fomwidgets.core.errors import InputError, about, quoted
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.likelihood import OWN, Likelihood
from fomwidgets.core.linalg import Array
from fomwidgets.core.matrix_checks import along
from fomwidgets.core.models import Model
from fomwidgets.core.parameters import check_spelling, varies
from fomwidgets.core.prediction import at_history
from fomwidgets.core.priors import Normal, Uniform, is_within
from fomwidgets.core.probes import Survey
from fomwidgets.core.recipe import Provenance
from fomwidgets.core.ties import outline
from fomwidgets.posterior import rough
from fomwidgets.posterior.marginal import Gaussian, Marginal, Profile
from fomwidgets.posterior.peaks import fitting
from fomwidgets.posterior.refinement import posteriors

_BLOCK = 4096  # points that are fitted together; each needs about 3 kB
_DEGENERATE = 1e-6  # the least eigenvalue of the common parameters' information, on a unit diagonal
_CONVERGED = 0.02  # the χ² that one more step would gain
_MOST_OUTSIDE = 0.002  # the share of a posterior that may lie where the data's model does not hold


class Fit(NamedTuple):
    """The least `chi2`, and the Gaussian likelihood there, whose center is the best fit."""

    chi2: float
    gaussian: Fisher


class LeastSquares(Marginal):
    """A likelihood, as a function of these `names`. What it holds and they lack stays held."""

    def __init__(self, likelihood: Likelihood, names: tuple[str, ...]) -> None:
        self.likelihood, self.names = likelihood, names
        self.may_hide_peaks = not likelihood.contains or OWN in likelihood.contains
        self.has_limits = likelihood.outside is not None
        self.common = tuple(n for n in likelihood.names if n not in (*names, *likelihood.held))
        self.unconstrained = np.empty((len(self.common), 0))
        self._place = linalg.embedding(names + self.common, among=likelihood.names).T
        self._held = likelihood.point({}) * ~self._place.any(axis=0)
        self.steps = (self._place @ likelihood.steps)[len(names) :]
        self._history = (
            slice(len(names) - len(HISTORY), len(names)) if HISTORY[0] in names else None
        )

    @property
    def start(self) -> Array:
        return (self._place @ self.likelihood.start)[len(self.names) :]

    def with_history(self) -> Marginal:
        return least_squares(self.likelihood, self.names + HISTORY)

    def residuals(self, points: Array) -> Array:
        history = points[..., self._history] if self._history else None
        return at_history(self.likelihood.residuals, points @ self._place + self._held, history)

    def profile(self, points: Array, guess: Array) -> Profile:
        if self.likelihood.is_rough and self.common:
            return rough.integrated(
                lambda x: (self.residuals(x) ** 2).sum(axis=-1),
                points,
                guess,
                np.diag(1e3 * self.steps),
            )
        return laplace(lambda x, _: self.residuals(x), points, guess, self.steps)

    def check_inside(self, model: Model, points: Array, weights: Array) -> None:
        _check_inside(self.likelihood, model, points @ self._place + self._held, weights)

    def tangent(self, model: Model) -> Gaussian:
        boxes = {n: (p.low, p.high) for n, p in model.priors.items() if isinstance(p, Uniform)}
        normals = {n: p for n, p in model.priors.items() if isinstance(p, Normal)}
        point, free = _peak(self.likelihood, model, boxes, normals)
        tangent = Gaussian(_gaussian_at(self.likelihood, point, free, self.names), self.names)
        tangent.contact = dict(zip(self.likelihood.names, point.tolist(), strict=True))
        if self.common:
            unit = linalg.unit_diagonal(tangent.fisher.over(self.common))[0]
            values, vectors = np.linalg.eigh(unit)
            if values[0] < _DEGENERATE:
                raise InputError(
                    f"These data do not measure {along(self.common, vectors[:, 0])}, so a flat prior "
                    "on it cannot be integrated. Add data that do, such as the CMB's to distances."
                )
        return tangent


least_squares = lru_cache(maxsize=64)(LeastSquares)
"""The same object for the same arguments, so that its posteriors are found in their cache."""


def laplace(
    residuals: Callable[[Array, Array], Array], points: Array, guess: Array, steps: Array
) -> Profile:
    """Fit the common parameters at each point by Gauss–Newton, and integrate over them.

    `residuals` takes the named and common values, shape (N, trials, n), and the rows that they are
    for. ln L is −∞ where the model is impossible.
    """
    count, size, k = len(points), len(steps), points.shape[1]
    x, shifts = np.hstack([points, guess]), np.zeros((size + 1, k + size))
    shifts[1:, k:] = np.diag(steps)
    chi2, information = np.full(count, np.inf), np.tile(np.eye(size), (count, 1, 1))
    for first in range(0, count, _BLOCK):
        rows = np.arange(first, min(first + _BLOCK, count))
        for _ in range(15):
            trials = residuals(x[rows, None] + shifts, rows)
            possible = np.abs(trials).max(axis=(1, 2), initial=0) < 1e12
            rows, trials = rows[possible], trials[possible]
            here, slopes = trials[:, 0], trials[:, 1:] - trials[:, :1]  # in units of the steps
            fisher, gradient = slopes @ slopes.mT, slopes @ here[..., None]
            # A wild point must not make the whole batch singular.
            fisher = fisher * (1 + 1e-12 * np.eye(size)) + 1e-100 * np.eye(size)
            move = np.linalg.solve(fisher, gradient)
            gain = (move * gradient).sum((1, 2))
            x[rows, k:] -= move[..., 0] * steps
            done = gain < _CONVERGED + 1e-4 * (total := np.vecdot(here, here))
            chi2[rows[done]], information[rows[done]] = (total - gain)[done], fisher[done]
            if not len(rows := rows[~done]):
                break
    root = steps[:, None] * np.linalg.inv(np.linalg.cholesky(information)).mT
    ln_volume = np.log(np.sqrt(2 * np.pi) * root.diagonal(axis1=1, axis2=2)).sum(-1)
    return Profile(
        ln_volume - chi2 / 2, np.where(np.isfinite(chi2)[:, None], x[:, k:], guess), root
    )


def best_fit(likelihood: Likelihood, model: Model) -> Fit:
    """The peak of a likelihood over what a model leaves free, whatever priors it gives."""
    likelihood = checked_likelihood(likelihood, "Its best fit is its center").suited_to(model)
    check_model(likelihood, model)
    if model.functions or model.w:
        return _tied_fit(likelihood, model)
    point, free = _peak(likelihood, model, likelihood.bounds, {})
    if not free:
        raise InputError(
            f"Model {model.name!r} leaves nothing to fit. Use the data's chi2() instead."
        )
    residuals = likelihood.residuals(point)
    gaussian = _gaussian_at(likelihood, point, free, free)
    gaussian = Fisher(gaussian.names, gaussian.matrix, point[[*map(likelihood.names.index, free)]])
    labelled = Survey(gaussian, Provenance(data=likelihood.contains), {})
    return Fit(float(residuals @ residuals) - 2 * likelihood.ln_peak, labelled)


def _tied_fit(likelihood: Likelihood, model: Model) -> Fit:
    """The fit in a tied model's own parameters. Its priors bound it, since its functions may need that."""
    model = with_flat_priors(likelihood, model)
    source = posteriors(
        least_squares(likelihood, tuple(outline(model, likelihood.names).parameters)), model
    )
    found = fitting(source, source.prior.names)
    gaussian = Fisher.from_slopes(found.names, found.best.slopes[0].T, found.best.points[0])
    labelled = Survey(gaussian, Provenance(data=likelihood.contains), {})
    return Fit(float(found.best.chi2[0]) - 2 * likelihood.ln_peak, labelled)


def checked_likelihood(data: object, if_gaussian: str) -> Likelihood:
    """Refuse anything else."""
    if not isinstance(data, Likelihood):
        raise InputError(
            f"This needs a real likelihood, such as today() gives, not {data!r:.60}."
            + (f" {if_gaussian}." if isinstance(data, Fisher) else "")
        )
    return data


def with_flat_priors(likelihood: Likelihood, model: Model) -> Model:
    """The model, with a flat prior on each free parameter that is too loose for Laplace's method."""
    flat = {
        name: Uniform(*ends)
        for name, ends in {**likelihood.bounds, **likelihood.ranges}.items()
        if name not in model.names and name not in likelihood.held
    }
    return replace(model, parameters={**model.parameters, **flat}) if flat else model


def check_model(likelihood: Likelihood, model: Model, elsewhere: Iterable[str] = ()) -> None:
    """Refuse a model that these data cannot judge. `elsewhere` are parameters that a probe measures."""
    model = outline(model, (*likelihood.names, *elsewhere))
    with about(f"Model {model.name!r}"):
        check_spelling(model.parameters, (*likelihood.names, *likelihood.held), "models")
        for name in likelihood.loose:
            if name in model.priors or name not in (*likelihood.held, *model.fixed):
                raise InputError(
                    f"These data alone leave {name!r} too loose. Add BAO or supernovae."
                )
        for name, value in model.parameters.items():
            if name in likelihood.bounds and not is_within(value, *likelihood.bounds[name]):
                low, high = likelihood.bounds[name]
                raise InputError(
                    f"With these data {name!r} must stay from {low:g} to {high:g}, which {value} "
                    "does not. Fix it there, or give it a Uniform prior in that range."
                )
            if name in likelihood.names or value == likelihood.held.get(name):
                continue
            if name in likelihood.held:
                raise InputError(
                    f"These data hold {name!r} at {likelihood.held[name]:g}, and are not valid for "
                    "any other value. Use a chain or a Fisher matrix in which it is free."
                )
            if varies(name, likelihood.names):
                raise InputError(
                    f"With these data, state {name!r} through {quoted(likelihood.names)}, or "
                    "use best_fit(data, model).gaussian as today's data."
                )
            if name in likelihood.unmodelled and name not in elsewhere:
                raise InputError(
                    f"The observations behind these data measure {name!r}, but their likelihood "
                    "leaves it out, so it cannot judge this model. Use a chain or a Fisher matrix "
                    "in which it is free."
                )
            if name not in elsewhere:
                raise InputError(
                    f"These data have no parameter {name!r}: they have {quoted(likelihood.names)}.",
                    "models",
                    "Check its spelling, or leave it out of the model.",
                )


def _peak(
    likelihood: Likelihood,
    model: Model,
    boxes: Mapping[str, tuple[float, float]],
    normals: Mapping[str, Normal],
) -> tuple[Array, tuple[str, ...]]:
    """The point of least χ² within these boxes and with these priors, and the names that were free."""
    names = likelihood.names
    free = tuple(n for n in names if n in model.priors or n not in (*model.fixed, *likelihood.held))
    start = likelihood.point({name: x for name, x in model.fixed.items() if name in names})
    columns = [*map(names.index, free)]
    low, high = np.reshape([boxes.get(name, (-np.inf, np.inf)) for name in free], (-1, 2)).T
    mean = np.array([normals[name].mean if name in normals else 0 for name in free])
    weight = np.array([1 / normals[name].sigma if name in normals else 0 for name in free])

    def placed(values: Array) -> Array:
        point = start.copy()
        point[columns] = values
        return point

    def residuals(values: Array) -> Array:
        return np.append(likelihood.residuals(placed(values)), weight * (values - mean))

    def slopes(values: Array) -> Array:
        return np.vstack([_slopes(likelihood, placed(values), columns), np.diag(weight)])

    margin = 1e-3 * np.minimum(high - low, 1e3 * likelihood.steps[columns])
    values = start[columns].clip(low + margin, high - margin)
    if not np.isfinite(residuals(values)).all():
        raise InputError(
            f"Model {model.name!r} is impossible where its priors put it. Check its values."
        )
    if free:
        values = scipy.optimize.least_squares(
            residuals, values, slopes, (low, high), x_scale="jac"
        ).x
    _check_inside(likelihood, model, placed(values)[None], np.ones(1))
    return placed(values), free


def _check_inside(likelihood: Likelihood, model: Model, points: Array, weights: Array) -> None:
    limits = likelihood.outside(points) if likelihood.outside else {}
    shares = {limit: weights @ beyond / weights.sum() for limit, beyond in limits.items()}
    if sum(shares.values()) > _MOST_OUTSIDE:
        raise InputError(
            f"The posterior of model {model.name!r} leaves the region in which these data can be "
            f"computed: {max(shares, key=shares.__getitem__)}. Add data that measure that better, "
            "narrow the model's priors, or pass a chain of the full likelihood."
        )


def _slopes(likelihood: Likelihood, point: Array, columns: list[int]) -> Array:
    """The derivatives of the residuals, shape (m, columns)."""
    steps = likelihood.steps[columns]
    shifts = steps[:, None] * np.eye(len(point))[columns]
    here, *moved = likelihood.residuals(np.vstack([point, point + shifts]))
    return np.nan_to_num((np.reshape(moved, (-1, len(here))) - here).T / steps)


def _gaussian_at(
    likelihood: Likelihood, point: Array, free: tuple[str, ...], named: tuple[str, ...]
) -> Fisher:
    """The likelihood, linearized at a point in the `free` parameters; flat in other `named` ones."""
    columns = [*map(likelihood.names.index, free)]
    slopes = _slopes(likelihood, point, columns)
    matrix = slopes.T @ slopes
    center = point[columns] - linalg.solve(matrix, likelihood.residuals(point) @ slopes)
    names = tuple(dict.fromkeys(free + named))
    widen = linalg.embedding(free, among=names)
    return Fisher.from_slopes(names, slopes @ widen.T, widen @ center)
