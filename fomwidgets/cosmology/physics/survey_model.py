"""`SurveyModel`: what the nonlinear models of all the built-in surveys have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fomwidgets.core import calculus
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.probes import with_model


@dataclass(frozen=True, eq=False)
class SurveyModel(ABC):
    """A survey's predictions μ(x), in units of their noise, as a function of the parameters `names`.

    `center` is the fiducial value of every parameter whose effect the model knows. Those that are
    not among the `names` are held there. If `takes_history`, a call also takes the history of a w(a).
    """

    center: Mapping[str, float]
    names: tuple[str, ...]
    takes_history: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, points: Array) -> Array:
        """μ, shape (N, m), at points of shape (N, n)."""

    def slopes(self, point: Array) -> Array:
        """∂μ/∂x, shape (m, n), at the center, which is given as a point."""
        return calculus.slopes(self, point, 1e-6).T

    def fisher(self) -> Fisher:
        """The matrix at the center, with this as its model."""
        point = np.array([self.center[name] for name in self.names])
        return with_model(Fisher.from_slopes(self.names, self.slopes(point), point), self)

    def including(self, names: tuple[str, ...]) -> Fisher:
        """The survey, with those of these further parameters whose effect it knows."""
        further = (name for name in names if name in self.center and name not in self.names)
        return replace(self, names=(*self.names, *further)).fisher()
