"""What one model makes of a real likelihood: its best fit, and samples of its posterior."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from fomwidgets.chains.chain import Chain
from fomwidgets.core import linalg
from fomwidgets.core.cache import Cache
from fomwidgets.core.deviates import Deviates, deviates
from fomwidgets.core.errors import InputError
from fomwidgets.core.fisher import Fisher, Survey
from fomwidgets.core.linalg import Array
from fomwidgets.core.models import Model
from fomwidgets.core.priors import LogUniform, MassSum, Normal, Uniform
from fomwidgets.core.probe import with_held
from fomwidgets.core.provenance import Provenance
from fomwidgets.core.ties import logarithm
from fomwidgets.data.base import Analysis
from fomwidgets.data.likelihood import Likelihood
from fomwidgets.posterior.best_fits import Fitting
from fomwidgets.posterior.marginal import LeastSquares
from fomwidgets.posterior.refinement import Posteriors

_BLOCK = 8192
_NOT_FLAT = Normal, MassSum, LogUniform


class Fit(NamedTuple):
    """The least `chi2`, and the Gaussian likelihood there, whose center is the best fit."""

    chi2: float
    gaussian: Fisher


def best_fit(likelihood: Likelihood, model: Model) -> Fit:
    """The peak of a likelihood over what a model leaves free, whatever priors it gives.

    The priors of a tied model do bound the fit, since its functions may need that.
    """
    analysis, likelihood = _analysed(likelihood, model, "A matrix's best fit is its center")
    [model] = analysis.models
    if model.functions or model.w:
        source = analysis.posteriors(analysis.at_width(1)[0])
        fitting = Fitting(source, source.prior.names)
        names, (point, residuals, slopes) = fitting.names, (x[0] for x in fitting.best[:3])
    else:
        squares = LeastSquares(likelihood, model.names)
        names = squares.names + squares.common
        point, residuals, slopes = squares.peak(model, likelihood.bounds, {})
    if not (free := [name for name in names if name not in model.fixed]):
        raise InputError(f"Model {model.name!r} leaves nothing to fit. Use the data's chi2().")
    rows = [*map(names.index, free)]
    gaussian = Fisher.from_slopes(free, slopes[rows].T, point[rows])
    labelled = Survey(gaussian, Provenance(data=likelihood.contains + likelihood.observations), {})
    return Fit(float(residuals @ residuals) - 2 * likelihood.ln_peak, labelled)


def true_draws(source: Posteriors, draws: Deviates) -> tuple[Array, Array, Array, Array]:
    """Points of the free and common parameters at their best, their scatter, their weights, and their χ².

    That χ² is the one which the scattered point would have, if the common parameters were Gaussian.
    The weights have a mean of the true evidence over the cells', which is close to 1.
    """
    posterior = source.usual
    k, c = len(posterior.prior.names), len(posterior.common)
    cell, z, weights = posterior.draw(*draws)
    points = posterior.place(cell, z)
    ln_likelihood, common, root = source.fitter.profile(points, posterior.common_near(cell, points))
    blocks = np.array_split(points, 1 + len(points) // _BLOCK)
    ln_cells = np.concatenate([scipy.special.logsumexp(posterior.ln_terms(x), 1) for x in blocks])
    ln_ratio = ln_likelihood + posterior.prior.ln_density(points) - ln_cells
    weights = weights * np.exp(np.where(weights > 0, ln_ratio, 0))
    z = draws.normal[1 + k : 1 + k + c].T
    scatter = linalg.times(root, z)
    chi2 = 2 * (np.linalg.slogdet(root)[1] - linalg.ln_normal(z) - ln_likelihood)
    return np.hstack([points, common]), np.hstack([0 * points, scatter]), weights, chi2


def sample(likelihood: Likelihood, model: Model, samples: int = 8192) -> Chain:
    """Today's posterior under a model, as a chain with its evidence. It repeats exactly.

    The evidence is for a flat prior of unit density on the parameters that the model does not name,
    so compare it only with those of other models on the same data.
    """
    analysis, likelihood = _analysed(likelihood, model, "Pass a matrix to forecast() as it is")
    if not 256 <= samples <= 2**22:
        raise InputError(f"samples must be from 256 to {2**22:,}, not {samples}.")
    [model] = analysis.at_width(1)
    source = analysis.posteriors(model)
    if not (free := source.prior.names + source.usual.common):
        raise InputError(f"Model {model.name!r} leaves nothing to sample. Use the data's chi2().")
    draws = deviates(0, 1 + len(free), 0, 2 ** math.ceil(math.log2(samples)), 1)
    best, scatter, marginal, expected = true_draws(source, draws)
    points = best + scatter
    chi2 = (source.fitter.residuals(points) ** 2).sum(axis=-1)
    # The common parameters were drawn from a Gaussian, so weight them by their true likelihood too.
    with np.errstate(invalid="ignore"):
        gain = expected - chi2
        weights = marginal * np.where(np.isfinite(gain), np.exp(gain / 2), 0)
    # For a rough likelihood they have been integrated already, and better than these weights would.
    counted = marginal if likelihood.is_rough else weights
    columns = dict(zip(free, points.T, strict=True))
    ln_prior = source.prior.ln_density(points[:, : len(source.prior.names)])
    if source.ties:
        logs = (name for name, prior in model.priors.items() if isinstance(prior, LogUniform))
        ln_prior -= sum(columns[logarithm(name)] for name in logs)
        own = source.ties.own(with_held(columns, model.fixed))
        columns = {name: x for name, x in own.items() if name not in model.fixed}
    label = " + ".join(likelihood.contains)
    label += "".join(f", with {name} held" for name in likelihood.variants)
    return Chain(
        columns,
        weights,
        source.usual.ln_evidence + math.log(counted.mean()) + likelihood.ln_peak,
        {name: (p.low, p.high) for name, p in model.priors.items() if isinstance(p, Uniform)},
        # The error of independent draws, which evenly spread points beat.
        ln_evidence_error=counted.std() / counted.mean() / math.sqrt(len(weights)),
        priors={name: p for name, p in model.priors.items() if isinstance(p, _NOT_FLAT)},
        fixed=analysis.held,
        sampled=[name for name in columns if name not in model.functions],
        ln_posterior=ln_prior - chi2 / 2 + likelihood.ln_peak,
        ln_prior=ln_prior,
        data=label,
        contains=likelihood.contains,
        joint_prior=any(model.correlations.values()) or bool(model.cuts),
        notes=[f"model {model.name} on {label}"],
    )


def real(data: object, if_gaussian: str) -> Likelihood:
    """Refuse any data but a real likelihood."""
    if not isinstance(data, Likelihood):
        raise InputError(
            f"This needs a real likelihood, such as today() gives, not {data!r:.60}. {if_gaussian}."
        )
    return data


def _analysed(data: Likelihood, model: Model, if_gaussian: str) -> tuple[Analysis, Likelihood]:
    analysis = Analysis(real(data, if_gaussian), [model], Cache())
    return analysis, real(analysis.data, if_gaussian)
