"""A chain's posterior as a likelihood: its priors taken out, and its fitness for that checked."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from fomwidgets import linalg
from fomwidgets.chain import Chain
from fomwidgets.errors import InputError, quoted
from fomwidgets.fisher import Fisher
from fomwidgets.inference import gaussianity
from fomwidgets.inference.matching import matched_likelihood
from fomwidgets.linalg import Array
from fomwidgets.models import Normal, Prior
from fomwidgets.parameters import CONVERTIBLE, HELD_BY_DEFAULT, independent_names, is_cosmological

LEAST_SAMPLES = 100
_MOST_CUT = 0.01  # the share of the Gaussian that may lie beyond a prior's edge
_MOST_SKEWNESS, _MOST_KURTOSIS = 1.2, 3.5
_MOST_DENSITY_ERROR = 0.3


class Reweighted(NamedTuple):
    """A chain under other priors: its moments, ln(Z / the run's own Z), and what it is still worth."""

    mean: Array
    covariance: Array
    ln_evidence: float
    effective_size: float


def varying(chain: Chain) -> list[str]:
    """The columns that are not constant."""
    return [name for name, x in chain.samples.items() if np.ptp(x) > 1e-9 * abs(x[0])]


def held_by(chain: Chain) -> dict[str, float]:
    """The extensions of ΛCDM that the run did not sample.

    Nothing else that it fixed counts: a run on distances fixes ns without knowing anything of it.
    """
    free = set(varying(chain))
    if not is_cosmological(free):
        return {}
    if "omnuh2" in free:
        free.add("mnu")
    if {"omegam", "omegade"} <= free and np.ptp(chain["omegam"] + chain["omegade"]) > 0.003:
        free.add("omegak")
    values = (
        HELD_BY_DEFAULT | dict(chain.fixed) | {n: float(x[0]) for n, x in chain.samples.items()}
    )
    return {name: values[name] for name in HELD_BY_DEFAULT if name not in free}


def likelihood(chain: Chain, named: Sequence[str], wanted: Iterable[str]) -> Fisher:
    """The Gaussian in the `named`, the cosmological and the `wanted` parameters.

    The run's priors on the `named` ones come out. Those on the others stay, as part of the data.
    """
    free, held = varying(chain), tuple(held_by(chain))
    candidates = tuple(name for name in (*named, *CONVERTIBLE, *wanted) if name in free)
    names = [name for name in independent_names(held + candidates) if name not in held]
    if not names:
        raise InputError(
            f"It has {quoted(free)}, and neither the models nor the probes name any of them. "
            "Use .rename(), or read_chain(..., names=)."
        )
    mean, covariance = gaussianity.moments(_columns(chain, names), chain.weights)
    posterior = Fisher.from_covariance(names, covariance).matrix
    priors = [chain.priors.get(name) if name in named else None for name in names]
    prior_mean, precision = _gaussian_priors(priors)

    # Sampling noise can leave a little negative information where the prior alone constrains.
    scale = np.sqrt(posterior.diagonal())
    values, vectors = np.linalg.eigh((posterior - np.diag(precision)) / linalg.outer(scale))
    if values[0] < -max(0.05, 5 * math.sqrt(2 / chain.effective_size)):
        raise InputError(
            "Its posterior is wider than its stated priors. Check the chain's priors=."
        )
    matrix = (vectors * values.clip(0)) @ vectors.T * linalg.outer(scale)
    return Fisher(names, matrix, mean + linalg.solve(matrix, precision * (mean - prior_mean)))


def check(chain: Chain, point: Mapping[str, float]) -> None:
    """Refuse a chain that a Gaussian cannot stand for in these parameters, or at this point of them."""
    effective = chain.effective_size
    if effective < LEAST_SAMPLES:
        raise InputError(
            f"It is worth only {effective:.0f} independent samples, and a forecast needs "
            f"{LEAST_SAMPLES}. Run it for longer."
        )
    for name in point:
        low, high = chain.bounds.get(name, (-np.inf, np.inf))
        nearest = min(chain.mean(name) - low, high - chain.mean(name)) / chain.std(name)
        if scipy.special.ndtr(-nearest) > _MOST_CUT:
            raise InputError(
                f"It is cut by its prior: the mean of {name!r} is only {nearest:.1f}σ from an end "
                f"of ({low:g}, {high:g}), so the likelihood beyond is unknown. Run it again with a "
                "wider prior, or with more data."
            )

    values = _columns(chain, list(point))
    mean, covariance = gaussianity.moments(values, chain.weights)
    whiten = np.linalg.cholesky(Fisher.from_covariance(point, covariance).matrix)
    white = (values - mean) @ whiten
    skewness, kurtosis = gaussianity.shape(white, chain.weights, effective)
    if skewness.beyond(_MOST_SKEWNESS) or kurtosis.beyond(_MOST_KURTOSIS):
        raise InputError(
            f"It is too far from Gaussian in {quoted(point)}: strongly skewed, flat-topped, or with "
            "several peaks. Add data that make it one rounded peak, or test other parameters."
        )
    if chain.ln_b01 is None:
        null = (np.array(list(point.values())) - mean) @ whiten
        error = gaussianity.density_error(white, chain.weights, effective, null)
        if error.beyond(_MOST_DENSITY_ERROR):
            raise InputError(
                f"It is not Gaussian enough to give today's odds: the simpler model lies "
                f"{np.linalg.norm(null):.1f}σ out, where the chain's skewness changes the density by "
                f"over {_MOST_DENSITY_ERROR:.0%}. Give the true evidence ratio, with "
                "chain.against(the simpler model's run, or ln B01); on the command line, --against."
            )


def reweighted(chain: Chain, priors: Mapping[str, Prior]) -> Reweighted:
    """The posterior of these parameters, had the run used `priors` on them."""
    ln_weight = np.log(chain.weights)
    for name, prior in priors.items():
        ln_weight += prior.ln_density(chain[name]) - _ln_own_prior(chain, name, chain[name])
    weights = np.exp(ln_weight - ln_weight.max())
    total = weights.sum()
    weights /= total
    effective = chain.effective_size * (chain.weights @ chain.weights) / (weights @ weights)
    mean, covariance = gaussianity.moments(_columns(chain, list(priors)), weights)
    return Reweighted(mean, covariance, ln_weight.max() + math.log(total), effective)


def matched(chain: Chain, null: Mapping[str, float], ln_b01: float) -> tuple[Array, Array]:
    """A and A φ̂ of the evidence-matched Gaussian, matched once, under the run's own priors."""
    point = np.array(list(null.values()))
    mean, covariance = gaussianity.moments(_columns(chain, list(null)) - point, chain.weights)
    prior_mean, precision = _gaussian_priors([chain.priors.get(name) for name in null])
    ln_prior = sum(np.sum(_ln_own_prior(chain, name, np.array(x))) for name, x in null.items())
    return matched_likelihood(mean, covariance, ln_b01 + ln_prior, prior_mean - point, precision)


def _gaussian_priors(priors: Sequence[Normal | None]) -> tuple[Array, Array]:
    """Their means and precisions; zeros for a flat one."""
    mean, precision = np.array([(p.mean, p.sigma**-2) if p else (0, 0) for p in priors], float).T
    return mean, precision


def _ln_own_prior(chain: Chain, name: str, x: Array) -> Array | float:
    low, high = chain.bounds.get(name, (-math.inf, math.inf))
    if prior := chain.priors.get(name):
        kept = np.diff(scipy.special.ndtr((np.array([low, high]) - prior.mean) / prior.sigma))
        return prior.ln_density(x) - np.log(kept)
    if math.isinf(high - low):
        raise InputError(
            f"An evidence ratio depends on the run's prior on {name!r}, which is not known. "
            "Give the chain bounds= or priors= for it."
        )
    return -math.log(high - low)


def _columns(chain: Chain, names: Sequence[str]) -> Array:
    return np.array([chain[name] for name in names]).T
