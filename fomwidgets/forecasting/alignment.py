"""Bring a probe into the parameters of a problem: convert what is equivalent, marginalize its own."""

from functools import lru_cache

from fomwidgets.core import linalg
from fomwidgets.core.errors import InputError, quoted
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import CONVERTIBLE, check_spelling, is_cosmological

Near = tuple[tuple[str, float], ...]  # where to convert a matrix that has no center


@lru_cache(maxsize=1024)
def aligned_matrix(
    probe: Fisher, free: tuple[str, ...], held: tuple[str, ...], near: Near
) -> Array:
    """The probe's matrix over the `free` parameters."""
    probe = _converted(probe, free, held, near)
    own = tuple(name for name in probe.names if name not in free and name not in held)
    return linalg.marginal(probe.over(free + own), len(free)).matrix if own else probe.over(free)


@lru_cache(maxsize=1024)
def aligned(probe: Fisher, free: tuple[str, ...], held: tuple[str, ...], near: Near) -> Fisher:
    """The probe itself, with its model, needing no values but the `free` and `held` ones."""
    probe = _converted(probe, free, held, near)
    shared = [name for name in probe.names if name in free or name in held]
    return probe if len(shared) == len(probe.names) else probe.keep(*shared)


@lru_cache(maxsize=1024)
def _converted(probe: Fisher, free: tuple[str, ...], held: tuple[str, ...], near: Near) -> Fisher:
    if any(name not in free and name not in held for name in probe.names):
        check_spelling(probe.names, free + held + CONVERTIBLE * is_cosmological(free))
        probe = probe.in_terms_of(*free, *held, near=dict(near))
    if set(probe.names).isdisjoint(free):
        raise InputError(
            f"It shares no parameter with the problem: it has {quoted(probe.names)}, and the "
            f"models and today's data leave {quoted(free)} free.",
            "rename",
            "Use .rename() to match them.",
        )
    return probe
