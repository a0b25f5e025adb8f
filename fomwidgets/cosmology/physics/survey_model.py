"""The built-in surveys' nonlinear models: what all have in common, and the most general kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from fomwidgets.core import calculus, linalg
from fomwidgets.core.fisher import Fisher, with_model
from fomwidgets.core.linalg import Array
from fomwidgets.core.probe import with_held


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


@dataclass(frozen=True, eq=False)
class Compressed(SurveyModel):
    """The model μ(x) = Rᵀ (q(x) − q(center)), where R Rᵀ is the `information` on the `quantities` q.

    Those, such as distances and growth, follow from the parameters exactly and without CAMB.
    """

    quantities: Callable[[Mapping[str, Any]], Array]
    information: Array

    def __call__(self, points: Array) -> Array:
        values = with_held(dict(zip(self.names, points.T, strict=True)), self.center)
        return (self.quantities(values) - self._at_center) @ self._root

    @cached_property
    def _at_center(self) -> Array:
        return self.quantities(self.center)

    @cached_property
    def _root(self) -> Array:
        root = linalg.square_root(self.information)
        return root[:, root.any(axis=0)] if root.any() else root[:, :1]
