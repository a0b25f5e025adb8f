"""What cosmologists leave unsaid about a matrix or a chain, and what a forecast may assume of it."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from fomwidgets.chains.chain import Chain
from fomwidgets.core import recipe
from fomwidgets.core.errors import InputError, quoted
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.likelihood import Likelihood
from fomwidgets.core.parameters import (
    CONVERTIBLE,
    HELD_BY_DEFAULT,
    independent_names,
    is_cosmological,
    varies,
    would_depend,
)
from fomwidgets.cosmology.physics.survey_model import SurveyModel

_NEED_H = {"h", "H0", "omegam", "omegab", "omegac", "omegade"}


def held_by(data: Fisher | Chain | Likelihood) -> dict[str, float]:
    """What today's data hold fixed. Every probe holds it too, unless a model frees it.

    For a matrix or a chain, those are the extensions of ΛCDM that it lacks. Nothing else that a run
    fixed counts: a run on distances fixes ns without knowing anything of it.
    """
    if isinstance(data, Likelihood):
        return dict(data.held)
    if isinstance(data, Fisher):
        lacking = {n: x for n, x in HELD_BY_DEFAULT.items() if not varies(n, data.names)}
        return lacking if is_cosmological(data.names) else {}
    free = set(data.varying)
    if not is_cosmological(free):
        return {}
    if "omnuh2" in free:
        free.add("mnu")
    if {"omegam", "omegade"} <= free and np.ptp(data["omegam"] + data["omegade"]) > 0.003:
        free.add("omegak")
    values = HELD_BY_DEFAULT | dict(data.fixed) | {n: float(x[0]) for n, x in data.samples.items()}
    return {name: values[name] for name in HELD_BY_DEFAULT if name not in free}


def following(probe: Fisher, names: tuple[str, ...]) -> Fisher:
    """A probe with these `names`, of neff and alens, added to each part whose model knows their effect.

    Our surveys lack them otherwise, since a user's sum with a CMB matrix would then marginalize them.
    """

    def widened(part: Fisher) -> Fisher | None:
        model = recipe.model_of(part)
        return model.including(names) if isinstance(model, SurveyModel) else None

    return recipe.rebuilt(probe, widened) if names else probe


def check_nothing_held(matrix: Fisher, tested: Collection[str], argument: str) -> None:
    """Refuse a matrix that lacks a tested parameter on which its data would depend.

    Its authors held that fixed, so taking its row as zero would credit it with precision that it
    does not have. Each part of a sum is checked, unless it is a prior on one parameter.
    """
    parts = [matrix]
    while parts:
        part = parts.pop()
        step = part.step
        if step and step.operation == "model":  # the user's own function says what it depends on
            continue
        if lacking := [name for name in tested if would_depend(part.names, name, tested)]:
            raise InputError(
                f"{'It' if part is matrix else 'A part of it'} has {quoted(part.names)} but not "
                f"{quoted(lacking)}, which the models test. A matrix that was made with that held "
                "fixed would give a wrong answer.",
                argument,
                "Use one in which it is free. If the data truly do not depend on it, say so with "
                f".independent_of({quoted(lacking)}).",
            )
        if step and step.operation in ("sum", "scale"):
            parts += [operand for operand in step.operands if len(operand.names) > 1]


def common_columns(chain: Chain, named: Sequence[str], wanted: Collection[str]) -> list[str]:
    """The columns to keep beside the `named`: cosmological or `wanted` ones, and none that is derived."""
    free, held = chain.varying, tuple(held_by(chain))
    candidates = tuple(name for name in (*named, *CONVERTIBLE, *wanted) if name in free)
    names = tuple(name for name in independent_names(held + candidates) if name not in held)
    if not names:
        raise InputError(
            f"It has {quoted(free)}, and neither the models nor the probes name any of them.",
            "current.rename",
            "Use .rename(), or read_chain(..., names=).",
        )
    angles = [name for name in free if "theta" in name.lower()]
    if angles and is_cosmological(names) and not varies("h", names) and _NEED_H & {*wanted}:
        raise InputError(
            f"It has {angles[0]!r} but no H0, so what it says of the probes' h and densities would "
            "be lost. Add H0 to the chain as a derived column."
        )
    return [name for name in names if name not in named]


def check_simpler(chain: Chain, simpler: Chain, null: Mapping[str, float]) -> None:
    """Refuse a run that is not the `chain`'s model with these parameters at their `null` values."""

    def wrong(problem: str) -> InputError:
        remedy = "Pass the first model's run on the same data, or ln B01 as a number."
        return InputError(problem, "against.wrong", remedy)

    free = {*simpler.varying}
    if is_cosmological(free):
        free |= HELD_BY_DEFAULT.keys() - held_by(simpler).keys()
    constant = {name: float(x[0]) for name, x in simpler.samples.items()}
    fixed = held_by(simpler) | dict(simpler.fixed) | constant
    for name, value in (held_by(chain) | dict(null)).items():
        if name in free:
            raise wrong(f"The simpler run samples {name!r}, which should be fixed.")
        if math.isclose(fixed.get(name, value), value, rel_tol=1e-3, abs_tol=1e-9):
            continue
        if name in (*simpler.fixed, *simpler.names):
            raise wrong(f"The simpler run has {name} = {fixed[name]:g}, not {value:g}.")
        raise wrong(
            f"The simpler run does not list {name} as fixed, so it is taken to have the usual "
            f"{fixed[name]:g}, not {value:g}."
        )
    for one, other in (chain, simpler), (simpler, chain):
        sampled = one.bounds.keys() | one.priors.keys()
        known = other.bounds or other.priors  # or else it may be only some of its run's columns
        if known and (alone := sorted(sampled - {*other.names, *null})):
            raise wrong(f"Only one of the two runs samples {quoted(alone)}.")
