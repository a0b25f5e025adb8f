"""`StatedPrior`: what is known of the prior that a run was sampled under."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fomwidgets.core.errors import InputError
from fomwidgets.core.linalg import Array
from fomwidgets.core.priors import Distribution, Normal, RunPrior

Bounds = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)


@dataclass
class StatedPrior:
    """A reader fills this in from a run's settings, and a `Chain` keeps its own copy."""

    bounds: dict[str, Bounds] = field(default_factory=dict)
    shapes: dict[str, RunPrior] = field(default_factory=dict)  # any other is flat within its bounds
    unknown: tuple[str, ...] = ()  # the parameters whose prior has a shape that is not known
    hidden_cuts: tuple[str, ...] = ()  # those that it may cut somewhere within their bounds
    unnormalized: tuple[str, ...] = ()  # parameters, or named priors, not normalized in ln P
    is_assumed: bool = False  # nothing shows that ln P includes a normalized prior at all
    is_joint: bool = False  # it has cuts or correlations, which the other fields cannot state

    def range_of(self, name: str) -> Bounds:
        """A parameter's bounds, which are infinite where none is stated."""
        return self.bounds.get(name, UNBOUNDED)

    def ln_density(self, name: str, x: Array) -> Array | float:
        """The ln of a parameter's prior density within its bounds; −∞ if it is flat and unbounded."""
        low, high = self.range_of(name)
        if shape := self.shapes.get(name):
            return shape.ln_density(x) - np.log(np.diff(shape.cdf(np.array([low, high]))))
        return -np.log(high - low)

    def describe(self, name: str) -> str:
        """A parameter's prior, for a message."""
        return f"{self.shapes.get(name, 'flat')} on {self.range_of(name)}"

    def renamed(self, names: Mapping[str, str]) -> StatedPrior:
        """The prior on these parameters alone, each under the name that it is mapped to."""
        return replace(
            self,
            bounds={names[old]: ends for old, ends in self.bounds.items() if old in names},
            shapes={names[old]: shape for old, shape in self.shapes.items() if old in names},
            unknown=tuple(new for old, new in names.items() if old in self.unknown),
            hidden_cuts=tuple(new for old, new in names.items() if old in self.hidden_cuts),
            unnormalized=tuple(names.get(name, name) for name in self.unnormalized),
        )

    def narrow(self, name: str, low: float, high: float) -> None:
        """Cut a parameter's bounds to this range."""
        old_low, old_high = self.range_of(name)
        self.bounds[name] = max(old_low, low), min(old_high, high)

    def set_family(self, name: str, family: str, arguments: Mapping[str, float]) -> None:
        """Give a parameter a distribution of scipy.stats, within any bounds that it has."""
        try:
            shape = Distribution(family, tuple(arguments.items()))
        except InputError:
            self.unknown += (name,)
            return
        self.narrow(name, *shape.support)
        if family in ("norm", "truncnorm", "halfnorm"):
            self.shapes[name] = Normal(arguments.get("loc", 0), arguments.get("scale", 1))
        elif family != "uniform":
            self.shapes[name] = shape

    def convert(self, name: str, scale: float, shift: float) -> None:
        """Replace the prior on a parameter x by that on scale·x + shift."""
        if name in self.bounds:
            low, high = (scale * end + shift for end in self.bounds[name])
            self.bounds[name] = (low, high) if scale > 0 else (high, low)
        if isinstance(shape := self.shapes.get(name), Normal):
            self.shapes[name] = Normal(scale * shape.mean + shift, abs(scale) * shape.sigma)
        elif isinstance(shape, Distribution):
            self.shapes[name] = shape.stretched(scale, shift)
