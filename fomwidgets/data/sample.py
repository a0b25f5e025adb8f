"""What one model makes of a real likelihood: its best fit, and samples of its posterior."""

import math
from typing import NamedTuple

import numpy as np

from fomwidgets.chains.chain import Chain
from fomwidgets.core.cache import Cache
from fomwidgets.core.deviates import deviates
from fomwidgets.core.errors import InputError
from fomwidgets.core.fisher import Fisher, Survey
from fomwidgets.core.models import Model
from fomwidgets.core.priors import LogUniform, MassSum, Normal, Uniform
from fomwidgets.core.probe import with_held
from fomwidgets.core.provenance import Provenance
from fomwidgets.core.ties import logarithm
from fomwidgets.data.base import Analysis
from fomwidgets.data.likelihood import Likelihood
from fomwidgets.posterior.best_fits import Fitting
from fomwidgets.posterior.marginal import LeastSquares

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
    found = source.fitter.weighed(source.usual, draws)
    points, weights = found.best + found.scatter, found.weights * np.exp(found.miss + found.skew)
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
        source.accuracy.ln_evidence + likelihood.ln_peak,
        {name: (p.low, p.high) for name, p in model.priors.items() if isinstance(p, Uniform)},
        ln_evidence_error=math.hypot(source.accuracy.error, likelihood.error),
        priors={name: p for name, p in model.priors.items() if isinstance(p, _NOT_FLAT)},
        fixed=analysis.held,
        sampled=[name for name in columns if name not in model.functions],
        ln_posterior=ln_prior - found.chi2 / 2 + likelihood.ln_peak,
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
