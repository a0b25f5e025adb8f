"""A survey whose predictions are linear in a few physical quantities, such as distances and growth.

Those quantities follow from the parameters exactly, so the survey's model is nonlinear without CAMB.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fomwidgets.core import linalg
from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.physics.background import Values
from fomwidgets.cosmology.physics.survey_model import SurveyModel


@dataclass(frozen=True, eq=False)
class Compressed(SurveyModel):
    """The model μ(x) = Rᵀ (q(x) − q(center)), where R Rᵀ is the `information` on the `quantities` q."""

    quantities: Callable[[Values], Array]
    information: Array

    def __call__(self, points: Array) -> Array:
        values = {name: np.full(len(points), x) for name, x in self.center.items()}
        values |= dict(zip(self.names, points.T, strict=True))
        return (self.quantities(values) - self._at_center) @ self._root

    @cached_property
    def _at_center(self) -> Array:
        return self.quantities(self.center)

    @cached_property
    def _root(self) -> Array:
        root = linalg.square_root(self.information)
        return root[:, root.any(axis=0)] if root.any() else root[:, :1]
