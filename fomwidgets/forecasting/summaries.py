"""Summarize today's data, of whatever kind, as a `Present`."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from fomwidgets import linalg
from fomwidgets.chain import Chain
from fomwidgets.errors import InputError, about, quoted
from fomwidgets.fisher import Fisher
from fomwidgets.forecasting.present import Current, Present, held_by
from fomwidgets.forecasting.scope import Nested, Scope
from fomwidgets.inference import from_chain, truncated
from fomwidgets.inference.evidence import Posterior, posterior
from fomwidgets.inference.fitting import gaussian_at
from fomwidgets.inference.matching import matched_likelihood
from fomwidgets.inference.quadratic import fit_quadratic
from fomwidgets.likelihood import Likelihood
from fomwidgets.linalg import Array
from fomwidgets.models import Model, Normal, widened
from fomwidgets.parameters import check_spelling
from fomwidgets.survey import Survey

_SAMPLES = 4096


def summarize(
    current: Current, models: Sequence[Model], scope: Scope, widths: Array, wanted: Collection[str]
) -> Present:
    """Reduce today's data to a Gaussian with, where they are known, the models' true evidences.

    `wanted` are the probes' parameters, which a chain with many columns should keep.
    """
    if isinstance(current, Present):
        return current
    if isinstance(current, Fisher):
        contains = current.provenance.data if isinstance(current, Survey) else ()
        return Present(current, held_by(current), contains)
    if isinstance(current, Likelihood):
        return _from_likelihood(current.suited_to(*models), models, scope, widths)
    with about("Today's chain"):
        return _from_chain(current, models, scope, widths, wanted)


def _from_likelihood(
    likelihood: Likelihood, models: Sequence[Model], scope: Scope, widths: Array
) -> Present:
    def runs(width: float) -> list[Posterior]:
        return [posterior(likelihood, widened(m, width, models[0].fixed), _SAMPLES) for m in models]

    usual = runs(1)
    if unnamed := [name for name in usual[0].space.priors if name not in scope.origin]:
        raise InputError(
            f"With these models, give {quoted(unnamed)} a prior in each, in place of free=."
        )
    columns = sorted({column for run in usual for column in run.space.outer + run.space.inner})
    richest = max(usual, key=lambda run: len(run.space.outer))
    by_width = {width: runs(width) for width in widths.tolist()}
    return Present(
        gaussian_at(likelihood, richest.weights @ richest.points, columns),
        held_by(likelihood),
        likelihood.contains,
        {width: fit_quadratic(found, scope.origin) for width, found in by_width.items()},
        {width: [run.ln_evidence for run in found] for width, found in by_width.items()},
    )


def summarize_nested(
    current: Current,
    models: Sequence[Model],
    scope: Scope,
    pair: Nested,
    widths: Array,
    wanted: Collection[str],
) -> Present:
    """`summarize` for a nested pair: the evidence-matched Gaussian, in the tested parameters."""
    if isinstance(current, Chain) and current.ln_b01 is not None:
        with about("Today's chain"):
            plain, null = _plain_gaussian(current, models, scope, widths, wanted)
            from_chain.check_shape(current, list(null), null)
            return _matched_at_each_width(current, current.ln_b01, plain, null, pair, widths)
    if not isinstance(current, Likelihood):
        return summarize(current, models, scope, widths, wanted)

    likelihood = current.suited_to(*models)
    seen = [name for name in pair.tested if name in likelihood.names]

    def matched(width: float) -> tuple[ArrayLike, ArrayLike]:
        simple, extended = (_at_width(likelihood, model, width, pair) for model in models)
        mean, covariance = extended.moments()
        block = [extended.space.free.index(name) for name in seen]
        ln_b01 = simple.ln_evidence - extended.ln_evidence
        return _matched(seen, mean[block], covariance[np.ix_(block, block)], ln_b01, pair, width)

    extended = posterior(likelihood, models[1])
    gaussian = _without_shared_priors(extended.space.free, *extended.moments(), pair)
    by_width = {width: matched(width) for width in widths.tolist()} if seen else None
    return Present(gaussian, held_by(current), likelihood.contains, by_width)


def _from_chain(
    chain: Chain, models: Sequence[Model], scope: Scope, widths: Array, wanted: Collection[str]
) -> Present:
    """One likelihood for every prior width, fitted or matched under the run's own priors."""
    plain, seen = _plain_gaussian(chain, models, scope, widths, wanted)
    if not seen:
        return plain
    null = {name: value for name, value in seen.items() if name in models[0].fixed}
    if truncated.is_cut(chain, seen):
        found = truncated.likelihood(chain, seen, list(null))
        for model in _widest(models, widths):
            from_chain.check_noise(chain, list(seen), found[0], model)
    else:
        from_chain.check_shape(chain, list(seen), null)
        if chain.ln_b01 is None:
            return plain
        found = from_chain.matched(chain, seen, chain.ln_b01)
    return replace(
        plain, matched=dict.fromkeys(widths.tolist(), _embedded(*found, seen, scope.origin))
    )


def _plain_gaussian(
    chain: Chain, models: Sequence[Model], scope: Scope, widths: Array, wanted: Collection[str]
) -> tuple[Present, dict[str, float]]:
    """The Gaussian with a chain's moments, and the origin in the named parameters that it samples."""
    held, free, point = held_by(chain), from_chain.varying(chain), scope.origin | scope.held
    check_spelling(free, point)
    if frozen := [
        n for n in scope.origin if n not in free and n in (*held, *chain.fixed, *chain.names)
    ]:
        raise InputError(
            f"It holds {quoted(frozen)} fixed, so it cannot say what today's data allow for the "
            "extended model. Pass a run of that model."
        )
    seen = {name: value for name, value in point.items() if name in free}
    gaussian = from_chain.likelihood(chain, list(seen), wanted)
    from_chain.check_usable(chain)
    truncated.check_priors(chain, seen, _widest(models, widths))
    if chain.priors.keys() & seen.keys() and seen.keys() <= {*gaussian.names}:
        for model in _widest(models, widths):
            from_chain.check_noise(chain, list(seen), gaussian.keep(*seen).matrix, model)
    if chain.ln_b01 is not None:
        _check_ratio(chain, seen, scope, models[0])
    return Present(gaussian, held), seen


def _widest(models: Sequence[Model], widths: Array) -> list[Model]:
    return [widened(model, widths.max(), models[0].fixed) for model in models]


def _check_ratio(chain: Chain, seen: dict[str, float], scope: Scope, first: Model) -> None:
    if not seen:
        raise InputError("It samples no tested parameter, so it can have no evidence ratio.")
    if others := [name for name in seen if name not in scope.tested]:
        raise InputError(
            f"Its evidence ratio is for a run that samples {quoted(others)}, in which the models do "
            "not differ. Leave that out of the models."
        )
    if not seen.keys() <= first.fixed.keys():
        raise InputError("Its evidence ratio needs a first model that fixes the tested parameters.")
    if chain.simpler is not None:
        from_chain.check_simpler(chain, chain.simpler, seen)


def _matched_at_each_width(
    chain: Chain,
    own_ln_b01: float,
    plain: Present,
    seen: Iterable[str],
    pair: Nested,
    widths: Array,
) -> Present:
    def matched(width: float) -> tuple[ArrayLike, ArrayLike]:
        # A prior too narrow to hold enough samples borrows the likelihood matched at a wider one.
        needed = min(4 * from_chain.LEAST_SAMPLES, chain.effective_size / 2)
        while True:
            priors = {
                n: Normal(p.mean, width * p.sigma) for n, p in pair.tested.items() if n in seen
            }
            found = from_chain.reweighted(chain, priors)
            if found.effective_size >= needed or width > 1e9:
                ln_b01 = own_ln_b01 - found.ln_evidence
                return _matched(list(priors), found.mean, found.covariance, ln_b01, pair, width)
            width *= 1.3

    return replace(plain, matched={width: matched(width) for width in widths.tolist()})


def _at_width(likelihood: Likelihood, model: Model, width: float, pair: Nested) -> Posterior:
    """Sample at the next power of two, so that many widths share a run and none affects another."""
    anchor = 2.0 ** math.ceil(math.log2(width))
    run = posterior(likelihood, widened(model, anchor, pair.null))
    return run.under(widened(model, width, pair.null)) if model.priors else run


def _matched(
    names: list[str],
    mean: Array,
    covariance: Array,
    ln_b01: float,
    pair: Nested,
    width: float,
) -> tuple[Array, Array]:
    """A and A φ̂ of the evidence-matched Gaussian, with the prior taken out.

    `names` are the tested parameters that the data depend on; the others get no information.
    """
    null = np.array([pair.null[name] for name in names])
    shift = np.array([pair.tested[name].mean for name in names]) - null
    precision = np.array([width * pair.tested[name].sigma for name in names]) ** -2
    ln_prior = (np.log(precision / (2 * math.pi)) - precision * shift**2).sum() / 2
    found = matched_likelihood(mean - null, covariance, ln_b01 + ln_prior, shift, precision)
    return _embedded(*found, names, pair.tested)


def _embedded(
    information: Array, pull: Array, names: Iterable[str], among: Iterable[str]
) -> tuple[Array, Array]:
    embed = linalg.embedding(names, among)
    return embed @ information @ embed.T, embed @ pull


def _without_shared_priors(
    names: Sequence[str], mean: Array, covariance: Array, pair: Nested
) -> Fisher:
    """The priors on tested parameters stay in: they cancel from a probe's gain."""
    shared = [pair.shared[name].sigma ** -2 if name in pair.shared else 0 for name in names]
    root = linalg.square_root(Fisher.from_covariance(names, covariance).matrix - np.diag(shared))
    return Fisher(names, root @ root.T, mean)
