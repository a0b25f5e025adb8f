"""The futures of one probe at one prior width: true values, data, and every model's evidence."""

from __future__ import annotations

import math

import numpy as np

from fomwidgets.chains.chain import Chain
from fomwidgets.core import linalg
from fomwidgets.core.deviates import Deviates
from fomwidgets.core.linalg import Array
from fomwidgets.core.probe import Probe
from fomwidgets.forecasting.exact import GAIN_AT_NULL, LN_B_AT_NULL
from fomwidgets.forecasting.sampling.outcomes import Outcomes
from fomwidgets.forecasting.sampling.predictive import Compression, Predictive
from fomwidgets.forecasting.sampling.response import response
from fomwidgets.posterior.cells import Posterior, pick
from fomwidgets.posterior.refinement import Posteriors

LEVELS = ("model", "parameters", "noise")
"""The three levels of uncertainty of Trotta, Kunz & Liddle (section 2.1)."""

Memo = dict[Posterior, tuple[Array, ...]]  # the true values that each posterior gives some deviates

# What a unit of each imperfection costs in a future ln B; see benchmarks/accuracy.py.
_PER_MISFIT, _PER_BEND = 0.2, 0.4


class Today:
    """All that the futures at one prior width start from.

    Attributes
    ----------
    sources
        Each model's posterior.
    held
        The values of the parameters that neither the models name nor the data leave free.
    truths
        For some models, by index, another posterior or a chain to take the true values from.
        The first of those models, or else the first of all, is true if `uncertainty` lacks ``"model"``.
    ln_evidence, ln_b_error
        Each model's ln Z; and the 1σ error of ln B01 against each rival, with the data's own `error`.
    """

    def __init__(
        self,
        sources: tuple[Posteriors, ...],
        truths: tuple[tuple[int, Posteriors | Chain], ...],
        held: tuple[tuple[str, float], ...],
        uncertainty: tuple[str, ...],
        error: float,
    ) -> None:
        self.sources, self.truths, self.held = sources, dict(truths), dict(held)
        self.uncertainty, self.posteriors = uncertainty, [source.usual for source in sources]
        self.ln_evidence = np.array([posterior.ln_evidence for posterior in self.posteriors])
        errors = np.array([posterior.ln_evidence_error for posterior in self.posteriors])
        self.ln_b_error = np.sqrt(errors[0] ** 2 + errors[1:] ** 2 + error**2)

    def shares(self, probabilities: Array) -> Array:
        """The chance that each model is the true one, given their `probabilities` before any data."""
        if "model" not in self.uncertainty:
            return np.eye(len(self.sources))[min(self.truths, default=0)]
        weights = probabilities * np.exp(self.ln_evidence - self.ln_evidence.max())
        return weights / weights.sum()


class Futures:
    """Draws futures in which each model is true.

    Attributes
    ----------
    dimensions
        The deviates that one future needs.
    error
        The 1σ error of a future ln B, from the cells' finite size and from today's data.
    """

    least_draws = 2048

    def __init__(self, probe: Probe, today: Today) -> None:
        self.today, count = today, len(today.sources)
        others = {i: x for i, x in today.truths.items() if not isinstance(x, Chain)}
        sources = (*today.sources, *others.values())
        self.responses = [response(probe, source, today.held) for source in sources]
        self.compression = Compression.of(self.responses)
        predictives = [Predictive(one, self.compression) for one in self.responses]
        self.predictives = predictives[:count]
        self._truths = dict(zip([*range(count), *others], predictives, strict=True))

        self._size = self.compression.matrix.shape[1]
        self.dimensions = 1 + self._size + max(len(x.posterior.prior.names) for x in predictives)
        self.microseconds = sum(one.microseconds for one in self.predictives)
        bend = max(math.sqrt(one.bend.sum()) for one in self.responses)
        misfit = max(math.sqrt(one.posterior.misfit.sum()) for one in self.responses)
        self.error = math.hypot(
            _PER_MISFIT * misfit, _PER_BEND * bend + bend**2 / 2, today.ln_b_error.max(initial=0)
        )

    def outcomes(self, model: int, probabilities: Array, draws: Deviates, memo: Memo) -> Outcomes:
        """Futures in which this model is true. Probes that get the same `draws` may share a `memo`."""
        today, true = self.today, self._truths[model]
        posterior, k = true.posterior, len(true.posterior.prior.names)
        if posterior not in memo:
            memo[posterior] = self._true_values(model, posterior, draws)
        cell, z, weights = memo[posterior]
        first = 1 + k if k else 0
        noise = draws.normal[first : first + self._size]
        if "noise" not in today.uncertainty:
            noise = np.zeros_like(noise)
        y = true.data(cell, z, noise)
        ln_evidence = np.array([one.ln_evidence(y) for one in self.predictives])

        def ln_likelihood() -> Array:
            ln_volume = np.log(true.noise.diagonal(axis1=1, axis2=2)).sum(axis=-1)
            ln_today = np.logaddexp.reduce(today.ln_evidence + np.log(probabilities))
            return ln_today - (noise**2).sum(axis=0) / 2 - ln_volume[cell]

        return Outcomes(
            tuple(source.model.name for source in today.sources),
            model,
            ln_evidence,
            weights,
            np.log(probabilities),
            lambda: posterior.named(posterior.place(cell, z)),
            ln_likelihood,
            self.predictives,
            y,
        )

    def at_null(self, values: tuple[float, ...]) -> dict[str, Array]:
        """What the probe adds to the information on the tested parameters, and its noiseless ln B01."""
        simple, extended = self.predictives
        posterior, tested = extended.posterior, len(values)
        null = np.append(values, posterior.moments[0][tested:])
        at, k = posterior.ln_terms(null[None]).argmax(), len(null)
        slopes = np.linalg.solve(extended.noise[at], extended.factors[at, :, :k])
        slopes = np.linalg.solve(posterior.cells.root[at].T, slopes.T)
        gain = slopes @ slopes.T
        if k > tested:
            before = np.linalg.inv(posterior.moments[1])
            gain = np.diff(
                linalg.marginal(np.array([before, before + gain]), tested).matrix, axis=0
            )[0]
        y = (simple.posterior.shares @ simple.mean)[:, None].copy()
        return {
            GAIN_AT_NULL: gain,
            LN_B_AT_NULL: (simple.ln_evidence(y) - extended.ln_evidence(y))[0],
        }

    def _true_values(
        self, model: int, posterior: Posterior, draws: Deviates
    ) -> tuple[Array, Array, Array]:
        """Each future's cell, its z there, and its weight."""
        chain, count = self.today.truths.get(model), draws.uniform.shape[1]
        if isinstance(chain, Chain):
            rows = np.column_stack([chain[name] for name in posterior.prior.names])
            order = np.lexsort(rows.T[::-1])  # so that evenly spread points pick evenly spread rows
            mean = chain.weights @ rows
            points = rows[order[pick(chain.weights[order], draws.uniform[0])]]
        elif "parameters" in self.today.uncertainty:
            return posterior.draw(*draws)
        else:
            mean = posterior.moments[0]
        if "parameters" not in self.today.uncertainty:
            points = np.tile(mean, (count, 1))
        return *posterior.locate(points), np.ones(count)
