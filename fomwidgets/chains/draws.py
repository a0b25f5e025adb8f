"""`Draws`: the weighted rows of a run, with their moments and their convergence."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from fomwidgets.chains import convergence
from fomwidgets.chains.stated_prior import StatedPrior
from fomwidgets.core.errors import InputError, unknown
from fomwidgets.core.linalg import Array

_MOST_R_HAT, _GOOD_R_HAT = 1.1, 1.03
_EDGE, _EMPTY = 0.05, 0.005  # the end of a prior's range, and the most weight that leaves it empty


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Draws:
    """What evidences and densities are computed from. `Chain` builds one, and describes its fields."""

    samples: Mapping[str, Array]
    weights: Array
    ln_evidence: float | None
    ln_evidence_error: float
    prior: StatedPrior
    fixed: Mapping[str, float]
    ln_posterior: Array | None
    ln_prior: Array | None
    sampled: tuple[str, ...]
    chain_index: Array | None
    markov: bool
    data: str | None
    likelihoods: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.samples)

    @property
    def varying(self) -> list[str]:
        """The columns that are not constant."""
        return [name for name, column in self.samples.items() if _varies(column)]

    @property
    def ln_likelihood(self) -> Array | None:
        """Each row's ln L, if its ln posterior and ln prior are both known."""
        if self.ln_posterior is None or self.ln_prior is None:
            return None
        return self.ln_posterior - self.ln_prior

    @cached_property
    def by_chain(self) -> Array | slice:
        """The rows in an order that puts each chain's together."""
        if self.chain_index is None or (np.diff(self.chain_index) >= 0).all():
            return slice(None)
        return np.argsort(self.chain_index, kind="stable")

    @cached_property
    def lengths(self) -> Array:
        """The number of rows in each chain, in that order."""
        steps = 0 if self.chain_index is None else np.diff(self.chain_index[self.by_chain])
        return np.diff(np.flatnonzero(steps) + 1, prepend=0, append=len(self))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, name: str) -> Array:
        if name not in self.samples:
            raise unknown("parameter", name, self.names)
        return self.samples[name]

    def points(self, names: Iterable[str]) -> Array:
        """The samples of these k parameters, shape (N, k)."""
        return np.column_stack([self[name] for name in names])

    def mean(self, name: str) -> float:
        """The posterior mean."""
        return float(self.weights @ self[name])

    def std(self, name: str) -> float:
        """The posterior standard deviation."""
        return math.sqrt(self.weights @ (self[name] - self.mean(name)) ** 2)

    @property
    def effective_size(self) -> float:
        """How many independent samples it is worth, for the sampled parameter that mixes slowest."""
        return self.effective_size_of(*(name for name in self.sampled if name in self.samples))

    def effective_size_of(self, *names: str) -> float:
        """How many independent samples it is worth, for the slowest of these parameters.

        That is 1/Σw² for weights w, or less if a Markov chain's rows are correlated.
        """
        sizes = [self._mixing(name)[0] for name in names if self.markov]
        return min([1 / float(self.weights @ self.weights), *sizes])

    def r_hat(self, name: str) -> float:
        """A parameter's split R-hat, which is 1 if the halves of all the chains agree."""
        return self._mixing(name)[1] if self.markov else 1.0

    def check_converged(self, names: Sequence[str], least: float, purpose: str) -> None:
        """Refuse a run whose chains disagree on a parameter, or hold under the `least` samples of it."""
        slowest = min(names, key=self.effective_size_of, default=None)
        size, worst = self.effective_size_of(*names), max(names, key=self.r_hat, default=None)
        longer = 1.5 * least / size
        if worst and (r_hat := self.r_hat(worst)) > _MOST_R_HAT:
            problem = f"has not converged in {worst!r}: it has a split R-hat of {r_hat:.2f}"
            need = f"under {_MOST_R_HAT}"
            if math.isfinite(r_hat):  # it is not, if no chain has moved
                longer = max(longer, (r_hat**2 - 1) / (_GOOD_R_HAT**2 - 1))
        elif size < least:
            of = f" of {slowest!r}" if self.markov and slowest else ""
            problem, need = f"is worth only {size:.0f} independent samples{of}", f"{least:.0f}"
        else:
            return
        advice = f"Run it for longer: about {math.ceil(min(longer, 1e6)):,} times as long."
        problem = f"The run {problem}, and {purpose} needs {need}. {advice}"
        remedy = "If its start is at fault, change burn_in=." if self.markov else ""
        raise InputError(problem, "burn_in", remedy)

    def reaches_bounds(self, name: str) -> list[bool]:
        """Whether the posterior has weight near the lower and the upper end of a flat prior."""
        low, high = self.prior.range_of(name)
        edge = _EDGE * (high - low if math.isfinite(high - low) else np.ptp(self[name]))
        near = self[name] < low + edge, self[name] > high - edge
        return [bool(self.weights @ rows > _EMPTY) for rows in near]

    def as_markov(self) -> Self:
        """This run, with neighbouring rows taken to be correlated."""
        return self if self.markov else self._but(markov=True)

    def _mixing(self, name: str) -> tuple[float, float]:
        """The effective size and the split R-hat of a Markov chain's parameter."""
        found = vars(self).setdefault("_mixing_by_name", {})
        if name not in found:
            rows = self.by_chain
            deviations, weights = (self[name] - self.mean(name))[rows], self.weights[rows]
            variance = convergence.variance_of_sum(weights * deviations, self.lengths)
            size = float(weights @ deviations**2) / variance if variance else math.inf
            r_hat = convergence.split_r_hat(deviations, weights, self.lengths)
            found[name] = (size, r_hat) if np.ptp(deviations) else (math.inf, 1.0)
        return found[name]

    def _but(self, **changes: Any) -> Self:
        """A copy with the same rows, and with other values of some fields, which are not checked."""
        changed = copy.copy(self)
        vars(changed).update(changes, _mixing_by_name={})
        return changed


def _varies(x: Array) -> bool:
    least = 1e-9 * abs(x[0])
    return abs(x[-1] - x[0]) > least or np.ptp(x) > least  # the quick test comes first
