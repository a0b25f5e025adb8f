"""Bring the runs of several models to evidences that can be compared, or refuse them."""

from __future__ import annotations

import math
import warnings
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from fomwidgets.chains.evidence import Estimate, estimated
from fomwidgets.chains.savage_dickey import savage_dickey
from fomwidgets.core.errors import Caution, InputError, about, quoted
from fomwidgets.core.parameters import HELD_BY_DEFAULT, is_cosmological

if TYPE_CHECKING:
    from fomwidgets.chains.chain import Chain

_MOST_CUT = 0.01  # the share of a posterior that a common prior may leave out
_LEAST_GAP, _SIGMAS = 0.3, 4  # by which the two routes to a Bayes factor may differ
_SUSPECT_GAP = 50  # in ln Z: a Δχ² of 100, or 10σ
_SAME_DATA = "If they do hold the same data, say so with chain.with_data(label) on each."


class Evidences(NamedTuple):
    """Each model's ln Z, up to one constant, and `notes` on how any was estimated or corrected."""

    by_model: dict[str, Estimate]
    notes: tuple[str, ...]


class _Nesting(NamedTuple):
    """The `values` at which one model holds another's parameters, and whether its run `states` them."""

    values: dict[str, float]
    states: bool


def comparable(runs: Mapping[str, Chain], apart_from: Collection[str] = ()) -> Evidences:
    """The runs' evidences, under one prior on the parameters that they share, `apart_from` these.

    A run with no ln Z gets one from its samples, or else from a Savage–Dickey ratio with the simplest.
    """
    check_same_data(runs.values())
    corrections, notes = _prior_corrections(runs, apart_from)
    found: dict[str, Estimate] = {}
    failures: dict[str, InputError] = {}
    for name, run in runs.items():
        try:
            with about(f"Model {name!r}"):
                ln_z, error = (
                    estimated(run)
                    if run.ln_evidence is None
                    else (run.ln_evidence, run.ln_evidence_error)
                )
            found[name] = Estimate(ln_z + corrections[name], error)
        except InputError as failure:
            failures[name] = failure
    own = [name for name in found if runs[name].ln_evidence is None]
    if len({frozenset(runs[name].unnormalized * (name in own)) for name in found}) > 1:
        failures |= dict.fromkeys(own, _unnormalized(runs, own))
        found, own = {name: x for name, x in found.items() if name not in own}, []
    if own:
        notes.append(f"ln Z of {quoted(own)} was estimated from the samples.")
    if own or failures:
        notes += _by_nesting(runs, found, own)
    if missing := [name for name in runs if name not in found]:
        raise failures[missing[0]]
    _check_gap(runs, found)
    return Evidences({name: found[name] for name in runs}, tuple(notes))


def ln_bayes_factor(simpler: Chain, extended: Chain) -> tuple[Estimate, tuple[str, ...]]:
    """ln B01 for the `extended` run's own priors, with notes on how it was found."""
    runs = {"simpler": simpler, "extended": extended}
    check_same_data(runs.values())
    if differing := _differing_priors(runs, ()):
        raise InputError(
            f"The two runs have different priors on {differing[0]!r}, so the ratio of their "
            "evidences is not that of the models. Pass the corrected ln B01 as a number."
        )
    evidences, notes = comparable(runs)
    one, other = evidences.values()
    return Estimate(one.value - other.value, math.hypot(one.error, other.error)), notes


def check_same_data(chains: Iterable[Chain]) -> None:
    """Refuse runs that are known to hold different data, by their labels or by their own settings."""
    for one, other in combinations(chains, 2):
        if one.data != other.data and None not in (one.data, other.data):
            raise InputError(
                f"The runs are on different data ({quoted([one.data, other.data])}), so their evidences "
                "cannot be compared. For built-in data, sample every model on "
                "today(...).suited_to(*models)."
            )
        codes = [{name.partition(":")[0] for name in run.likelihoods} for run in (one, other)]
        if codes[0] == codes[1] and one.likelihoods != other.likelihoods:
            raise InputError(
                f"The runs are on different data: one used {quoted(one.likelihoods)}, and another "
                f"{quoted(other.likelihoods)}. Their evidences cannot be compared.",
                "same_data",
                _SAME_DATA,
            )


def _check_gap(runs: Mapping[str, Chain], found: Mapping[str, Estimate]) -> None:
    """Refuse evidences that lie very far apart, unless something shows that the data are the same."""
    worst, best = min(found, key=found.__getitem__), max(found, key=found.__getitem__)
    one, other, gap = runs[worst], runs[best], found[best].value - found[worst].value
    same = (one.data and one.data == other.data) or (
        one.likelihoods and one.likelihoods == other.likelihoods
    )
    if gap > _SUSPECT_GAP and not same:
        raise InputError(
            f"ln Z is {gap:.0f} higher for {best!r} than for {worst!r}. So wide a gap usually means "
            "that the runs differ in their data, or in how the likelihood is normalized.",
            "same_data",
            _SAME_DATA,
        )


def _differing_priors(runs: Mapping[str, Chain], apart_from: Collection[str]) -> list[str]:
    """The parameters that all the runs have, and for which two of them state different priors."""
    first, *rest = runs.values()
    shared = [n for n in first.names if n not in apart_from and all(n in run.names for run in rest)]
    stated = {
        name: {(run.bounds.get(name), run.priors.get(name)) for run in runs.values()}
        - {(None, None)}
        for name in shared
    }
    return [name for name in shared if len(stated[name]) > 1]


def _prior_corrections(
    runs: Mapping[str, Chain], apart_from: Collection[str]
) -> tuple[dict[str, float], list[str]]:
    """What each ln Z gains when the flat priors on a shared parameter are cut to their common range."""
    corrections, notes = dict.fromkeys(runs, 0.0), []
    for name in _differing_priors(runs, apart_from):
        ranges = {model: run.bounds.get(name, (-math.inf, math.inf)) for model, run in runs.items()}
        low, high = max(low for low, _ in ranges.values()), min(high for _, high in ranges.values())
        if low >= high:
            continue  # the models differ in this parameter
        kept = [run.weights @ ((low <= run[name]) & (run[name] <= high)) for run in runs.values()]
        flat = not any(name in run.priors for run in runs.values())
        if (
            flat
            and min(kept) > 1 - _MOST_CUT
            and all(name in run.unnormalized for run in runs.values())
        ):
            continue  # all have a density of 1
        alike = any(
            {*one.names} == {*other.names}
            and one.fixed == other.fixed
            and one.bounds.get(name) != other.bounds.get(name)
            for one, other in combinations(runs.values(), 2)
        )
        widths = [top - bottom for bottom, top in ranges.values()]
        if alike or not (flat and min(kept) > 1 - _MOST_CUT and math.isfinite(max(widths))):
            stated = (
                f"{model}: {run.priors.get(name, 'flat')} on {ranges[model]}"
                for model, run in runs.items()
            )
            raise InputError(
                f"The runs have different priors on {name!r} ({quoted(stated)}), and cannot be corrected "
                "to one. Run the models with one prior. If it is meant to differ, leave that column out "
                "with chain.keep() and give each ln Z with .with_evidence()."
            )
        for model, share, width in zip(runs, kept, widths, strict=True):
            corrections[model] += math.log(share * width / (high - low))
        notes.append(
            f"The priors on {name!r} differ, so each ln Z was corrected to ({low:g}, {high:g})."
        )
    return corrections, notes


def _unnormalized(runs: Mapping[str, Chain], own: Collection[str]) -> InputError:
    everywhere = set.intersection(
        *({*run.unnormalized} if n in own else set() for n, run in runs.items())
    )
    model = next(name for name in own if {*runs[name].unnormalized} - everywhere)
    return InputError(
        f"Model {model!r}: its prior on {quoted(sorted({*runs[model].unnormalized} - everywhere))} has no "
        "known range or normalization, and the Bayes factor depends on that.",
        "with_evidence",
        "State the range in the run's files, or give ln Z with .with_evidence().",
    )


def _by_nesting(
    runs: Mapping[str, Chain], found: dict[str, Estimate], own: Collection[str]
) -> list[str]:
    """Use the Savage–Dickey ratio of each run with the simplest: to check `found`, or to add to it."""
    simplest = min(runs, key=lambda name: len(runs[name].sampled))
    ratios = {}
    for name, run in runs.items():
        settled = name in found and simplest in found and not {name, simplest} & {*own}
        if not settled and (nesting := _nesting(runs[simplest], run)):
            with suppress(InputError):  # then only the other route applies
                ratios[name] = savage_dickey(run, nesting.values), nesting

    notes = []
    for name in sorted(ratios, key=lambda name: name not in found):
        (ln_b, error), nesting = ratios[name]
        where = ", ".join(f"{parameter} = {x:g}" for parameter, x in nesting.values.items())
        route = f"the Savage–Dickey ratio of {name!r} at {where}"
        if name in found and simplest in found:
            notes.append(
                _cross_checked(found, simplest, name, ratios[name][0], route, nesting.states)
            )
            continue
        known, new, sign = (name, simplest, 1) if name in found else (simplest, name, -1)
        if known not in found and found:
            continue
        start = found.setdefault(known, Estimate(0.0, 0.0))
        found[new] = Estimate(start.value + sign * ln_b, math.hypot(start.error, error))
        notes.append(f"ln Z of {new!r} follows from that of {known!r}, by {route}.")
    return notes


def _cross_checked(
    found: dict[str, Estimate],
    simplest: str,
    name: str,
    ratio: Estimate,
    route: str,
    is_nested: bool,
) -> str:
    """Compare the two routes. Unless the model `is_nested` for certain, a gap only widens its error."""
    ln_b = found[simplest].value - found[name].value
    error = math.hypot(found[simplest].error, found[name].error)
    both = (
        f"The evidences give ln B = {ln_b:.2f} ± {error:.2f} for {simplest!r}, and {route} gives "
        f"{ratio.value:.2f} ± {ratio.error:.2f}."
    )
    gap = abs(ln_b - ratio.value)
    if gap > _LEAST_GAP + _SIGMAS * math.hypot(error, ratio.error):
        causes = "the runs differ in their data, or in how a likelihood or a prior is normalized"
        if is_nested:
            raise InputError(f"{both} So {causes}. Check that, or use savage_dickey() alone.")
        found[name] = Estimate(found[name].value, math.hypot(found[name].error, gap))
        either = (
            f"Either {simplest!r} holds other values, or {causes}. The error now includes the gap."
        )
        warnings.warn(Caution(f"{both} {either}"), stacklevel=5)
    return both


def _nesting(simple: Chain, extended: Chain) -> _Nesting | None:
    """How one run's model is nested in another's, as far as the runs show."""
    added = [name for name in extended.sampled if name not in simple.sampled]
    constant = {name: float(simple[name][0]) for name in simple.names if name not in simple.varying}
    stated = {**simple.fixed, **constant}
    usual = HELD_BY_DEFAULT if is_cosmological(extended.names) else {}
    values = {name: x for name, x in usual.items() if name not in simple.names} | stated
    if (
        not added
        or not {*simple.sampled} < {*extended.sampled}
        or not values.keys() >= {*added}
        or any(extended.fixed.get(name, x) != x for name, x in stated.items())
    ):
        return None
    return _Nesting({name: values[name] for name in added}, stated.keys() >= {*added})
