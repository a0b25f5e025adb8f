"""`Present`: today's data in a form that a result can carry."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fomwidgets.chains.chain import Chain
from fomwidgets.core.errors import InputError, quoted
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.models import Model
from fomwidgets.core.parameters import CONVERTIBLE, check_spelling
from fomwidgets.cosmology import conventions
from fomwidgets.cosmology.suspects import check_suspects
from fomwidgets.forecasting.roles import Roles
from fomwidgets.posterior import chain_checks, from_chain


@dataclass(frozen=True, eq=False)
class Present:
    """What a forecast computed from a chain or from your own likelihood, neither of which it can save.

    It stands in for them as ``current``, in an exported script and in a widget.

    Attributes
    ----------
    gaussian
        The likelihood, if it is Gaussian; or else a first guess of it.
    held, contains
        What the data hold fixed, and the published data sets that are among them.
    matched
        Results of format 1 have this: at each prior width, the information A and the pull A φ̂ on
        the named parameters, which replace those of the `gaussian`.
    error
        The 1σ error of today's ln B, from a chain's finite samples.
    shape
        The polynomials that were fitted to a chain which is not Gaussian.
    posteriors
        The cells of each model's posterior at each prior width, from a likelihood.
    fits
        With those, each rival's Δχ² and σ today.
    """

    gaussian: Fisher
    held: dict[str, float]
    contains: tuple[str, ...] = ()
    matched: dict[float, tuple[ArrayLike, ArrayLike]] | None = None
    error: float = 0.0
    shape: Mapping[str, Any] | None = None
    posteriors: Sequence[Mapping[str, Any]] | None = None
    fits: Mapping[str, Sequence[float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        vars(self)["contains"] = tuple(self.contains)

    def matched_at(self, widths: Sequence[float]) -> tuple[Array, Array]:
        """A and A φ̂ at each width, shapes (widths, k, k) and (widths, k)."""
        assert self.matched is not None
        if missing := [width for width in widths if width not in self.matched]:
            raise InputError(
                f"Today's data were not matched at width {missing[0]:g}. Pass the chain itself."
            )
        information, pull = zip(*(self.matched[width] for width in widths), strict=True)
        return np.array(information), np.array(pull)


def from_samples(
    chain: Chain, widest: Sequence[Model], roles: Roles, wanted: Collection[str]
) -> Present:
    """Fit a chain, for these models at their `widest`. `wanted` are the probes' parameters."""
    held, free, point = conventions.held_by(chain), chain.varying, roles.origin | roles.held
    check_spelling(free, point, "current.rename")
    varied = [name for name in free if name in chain.sampled or name in CONVERTIBLE]
    # A chain's acoustic angle has its own check, in `common_columns`.
    shown = (*chain.fixed, *(name for name in chain.names if name not in free), "h")
    check_suspects(varied, shown, (*point, *wanted), "current.rename", "leave it out with .keep()")
    known = (*held, *chain.fixed, *chain.names)
    if frozen := [name for name in roles.origin if name not in free and name in known]:
        raise InputError(
            f"It holds {quoted(frozen)} fixed, so it cannot say what today's data allow for the "
            "extended model. Pass a run of that model."
        )
    seen = {name: value for name, value in point.items() if name in free}
    common = conventions.common_columns(chain, list(seen), wanted)
    chain_checks.check_usable(chain, list(seen), common, widest)
    if chain.ln_b01 is not None:
        _check_ratio(chain, seen, roles, widest[0])
    gaussian, shape, error = from_chain.summary(chain, list(seen), common, widest)
    return Present(
        gaussian, held, chain.contains, error=error, shape=shape.to_record() if shape else None
    )


def _check_ratio(chain: Chain, seen: dict[str, float], roles: Roles, first: Model) -> None:
    if not seen:
        raise InputError("It samples no tested parameter, so it can have no evidence ratio.")
    if others := [name for name in seen if name not in roles.tested]:
        raise InputError(
            f"Its evidence ratio is for a run that samples {quoted(others)}, in which the models do "
            "not differ. Leave that out of the models."
        )
    if not seen.keys() <= first.fixed.keys():
        raise InputError("Its evidence ratio needs a first model that fixes the tested parameters.")
    if chain.simpler is not None:
        conventions.check_simpler(chain, chain.simpler, seen)
