"""Futures with nothing linearized: the independent check of the default forecast.

The truth comes from today's real posterior, and pseudo-data from the probe's real model. Each model's
evidence is then integrated by importance sampling of the real likelihood of both. The sum of
Gaussians only proposes the points, at all of the posterior's peaks, so it cannot bias the result.
"""

import math

import numpy as np
import scipy

from fomwidgets.core import linalg
from fomwidgets.core.deviates import Deviates
from fomwidgets.core.errors import InputError
from fomwidgets.core.linalg import Array
from fomwidgets.core.probe import Probe, with_held
from fomwidgets.forecasting.sampling.futures import Futures, Memo, Today
from fomwidgets.forecasting.sampling.outcomes import Outcomes
from fomwidgets.forecasting.sampling.predictive import Predictive, ln_sum, with_ones
from fomwidgets.forecasting.sampling.response import impossible
from fomwidgets.posterior import polytope
from fomwidgets.posterior.cells import COMMON_STEP
from fomwidgets.posterior.marginal import laplace

_POINTS = (16, 128, 1024)  # for each evidence, until its error is within the next
_TOLERANCE, _WORST = 0.05, 0.3  # in ln Z
_MOST_FAILURES = 0.02  # the share of futures whose evidences may miss even the worst
_RELEVANT = 25.0  # how far below the best model's ln Z another's must still be accurate
_IMPOSSIBLE = -1e9  # the ln Z of a model that can fit nowhere; far beyond any floor
_CHUNK = 2**20  # of points × cells


class Simulation(Futures):
    """`Futures`, in which the linearized ones only guide the integrals."""

    least_draws = 1024

    def __init__(self, probe: Probe, today: Today) -> None:
        super().__init__(probe, today)
        self.check, self._size = None, len(self.compression.origin)
        first = today.posteriors[0]
        self._first_noise = self.dimensions + len(first.common)
        self.dimensions = self._first_noise + self._size
        self.microseconds, self.error = 1000 + 10 * self.microseconds, float(today.ln_b_error.max())

    def outcomes(self, model: int, probabilities: Array, draws: Deviates, memo: Memo) -> Outcomes:
        today, posterior = self.today, self.today.posteriors[model]
        if posterior not in memo:
            found = today.sources[model].fitter.weighed(posterior, draws)
            memo[posterior] = found.best, found.scatter, found.weights * np.exp(found.miss)
        points, scatter, weights = memo[posterior]
        if "parameters" not in today.uncertainty:
            mean = posterior.moments[0][None]
            guess = (posterior.shares @ posterior.cells.common[:, 0])[None]
            point = np.hstack([mean, today.sources[model].fitter.profile(mean, guess).common])
            points, weights = np.tile(point, (len(points), 1)), np.ones(len(points))
        noisy = "noise" in today.uncertainty
        truth = posterior.named(points + noisy * scatter)
        data = self._probe.predict(with_held(truth, today.held))
        failed: Array = ~np.isfinite(data.sum(axis=1))
        if (failed & (weights > 0)).any():
            raise impossible(truth, int((failed * weights).argmax()))
        data = np.where(failed[:, None], self.compression.origin, data)
        data += noisy * draws.normal[self._first_noise : self.dimensions].T
        names = tuple(source.model.name for source in today.sources)
        ln_z = self.ln_evidences(data, model)
        return Outcomes(names, model, ln_z, weights, np.log(probabilities), truth.copy)

    def ln_evidences(self, data: Array, truth: int) -> Array:
        """Each model's ln Z, shape (models, n), for today's data with each row of `data`."""
        shape = len(self.predictives), len(data)
        found, error, unsure = np.zeros(shape), np.zeros(shape), np.ones(shape, bool)
        for count in _POINTS:
            for i, guide in enumerate(self.predictives):
                rows, size = np.flatnonzero(unsure[i]), max(1, _CHUNK // (count * len(guide.mean)))
                for part in (rows[first : first + size] for first in range(0, len(rows), size)):
                    found[i, part], error[i, part] = self._integrate(i, data[part], count)
            # A poor integral comes out low. So if the truth wins by far even so, the verdict is safe.
            lead = found[truth] - np.delete(found, truth, axis=0).max(axis=0)
            relevant = (found > found.max(axis=0) - _RELEVANT) & (lead < 2 * _RELEVANT)
            unsure = relevant & (error > _TOLERANCE)
        if (relevant & (error > _WORST)).any(axis=0).mean() > _MOST_FAILURES + 1 / len(data):
            raise InputError(
                "Its future posteriors are too narrow and curved for their evidences to be "
                "integrated. Narrow the priors, or forecast a weaker survey."
            )
        return found

    def _integrate(self, model: int, data: Array, count: int) -> tuple[Array, Array]:
        """ln Z and its error for each row of `data`, from `count` points each."""
        source, guide = self.today.sources[model], self.predictives[model]
        posterior, n = guide.posterior, len(data)
        y = np.ascontiguousarray(((data - self.compression.origin) @ self.compression.matrix).T)
        count = count if posterior.prior.names else 1
        cell, points, ln_weight = _proposed(guide, y, count)

        def residuals(trials: Array, rows: Array) -> Array:
            flat = trials.reshape(trials.shape[0] * trials.shape[1], trials.shape[2])
            with np.errstate(all="ignore"):
                future = self._probe.predict(with_held(posterior.named(flat), self.today.held))
            future = future.reshape(*trials.shape[:2], -1) - data[rows // count, None]
            return np.concatenate([source.fitter.residuals(trials), future], axis=-1)

        root = posterior.cells.common_root[posterior.shares.argmax()]
        roots = np.hstack([root, posterior.unconstrained])
        steps = 0.1 * COMMON_STEP * np.linalg.norm(roots, axis=1)
        ln_likelihood = laplace(residuals, points, posterior.common_near(cell, points), steps)[0]
        terms = (ln_likelihood + posterior.prior.ln_density(points) + ln_weight).clip(_IMPOSSIBLE)
        terms = terms.reshape(n, count)
        ln_z = np.logaddexp.reduce(terms, axis=1)
        variance = np.exp(2 * (terms - ln_z[:, None])).sum(axis=1) - 1 / count
        return ln_z - math.log(count), np.sqrt(variance.clip(0))


def _proposed(guide: Predictive, y: Array, count: int) -> tuple[Array, Array, Array]:
    """Points of each linearized future posterior, their cells, and the ln of the volume each stands for."""
    (slope, root), x, n = guide.future_posterior, with_ones(y), y.shape[1]
    means, cut_terms = slope @ x, guide.ln_cut_terms(y)  # (J, k, n) and (J, n)
    ln_z, k = ln_sum(cut_terms), means.shape[1]
    # Each future gets its own stretch of the points, so that their errors average out.
    uniform = polytope.even_points(n * count, 1 + k)
    quantiles = (np.arange(count) + uniform[::count, :1]) / count
    below = np.cumsum(np.exp(cut_terms - ln_z), axis=0)
    cell = (below[:-1, :, None] < quantiles * below[-1, :, None]).sum(axis=0).ravel()
    future = np.repeat(np.arange(n), count)

    pairs, which = np.unique(np.column_stack([cell, future]), axis=0, return_inverse=True)
    normals, coupling = guide.faces
    distances = linalg.times(coupling[pairs[:, 0]], x.T[pairs[:, 1]])
    terms = guide.ln_terms(y)
    if len(guide.posterior.prior.limits):
        z, ln_weight = polytope.draw(normals[pairs[:, 0]], distances, which.ravel(), uniform[:, 1:])
        ln_weight -= (cut_terms - terms)[cell, future]
    else:
        z, ln_weight = scipy.special.ndtri(uniform[:, 1:]), np.zeros(len(cell))
    points = means[cell, :, future] + linalg.times(root[cell], z)

    away = (points.reshape(n, count, k) - means.mT[:, :, None]).reshape(len(root), n * count, k)
    ln_volumes = np.linalg.slogdet(root)[1][:, None]
    ln_normals = linalg.ln_normal(away @ np.linalg.inv(root).mT) - ln_volumes
    terms[np.isinf(cut_terms)] = -np.inf
    return cell, points, ln_weight - ln_sum(ln_normals + (terms - ln_z)[:, future])
