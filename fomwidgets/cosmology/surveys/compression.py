"""A survey whose predictions are linear in a few physical quantities, such as distances and growth.

Those quantities follow from the parameters exactly, so the survey bends as they do, without CAMB.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fomwidgets.core import linalg
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import HELD_BY_DEFAULT
from fomwidgets.core.probes import with_model
from fomwidgets.cosmology.physics import background
from fomwidgets.cosmology.physics.fiducial import Cosmology

Values = Mapping[str, Array]

_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class Compressed:
    """The model μ(x) = Rᵀ (q(x) − q(center)), where R Rᵀ is the `information` on the `quantities` q.

    `names` are the columns of a point. Any other parameter of q stays at the `center`.
    """

    quantities: Callable[[Values], Array]
    information: Array
    center: Mapping[str, float]
    names: tuple[str, ...]

    def __call__(self, points: Array) -> Array:
        values = {name: np.full(len(points), x) for name, x in self.center.items()}
        values |= dict(zip(self.names, points.T, strict=True))
        return (self.quantities(values) - self._at_center) @ self._root

    def fisher(self) -> Fisher:
        """The matrix at the center, with this as its model."""
        center, steps = (
            np.array([self.center[n] for n in self.names]),
            _STEP * np.eye(len(self.names)),
        )
        above, below = np.split(self(np.vstack([center + steps, center - steps])), 2)
        return with_model(
            Fisher.from_slopes(self.names, (above - below).T / (2 * _STEP), center), self
        )

    def including(self, names: tuple[str, ...]) -> Fisher:
        """The survey, with those of these further parameters that it depends on."""
        further = (name for name in names if name in self.center and name not in self.names)
        return replace(self, names=(*self.names, *further)).fisher()

    @cached_property
    def _at_center(self) -> Array:
        return self.quantities({name: np.array([x]) for name, x in self.center.items()})

    @cached_property
    def _root(self) -> Array:
        root = linalg.square_root(self.information)
        return root[:, root.any(axis=0)] if root.any() else root[:, :1]


def point_of(cosmology: Cosmology) -> dict[str, float]:
    """The values of `background.WITH_NEFF` and ns."""
    late = dict(zip(background.PARAMETERS, cosmology.point.tolist(), strict=True))
    return late | {"neff": HELD_BY_DEFAULT["neff"], "ns": cosmology.ns}


def rows_of(values: Values) -> Array:
    """The columns of `background.WITH_NEFF`, shape (N, 8)."""
    return np.column_stack([values[name] for name in background.WITH_NEFF])


def stacked(points: list[dict[str, float]]) -> dict[str, Array]:
    """A column for each parameter of some points."""
    return {name: np.array([point[name] for point in points]) for name in points[0]}
