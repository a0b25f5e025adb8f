"""A sampled forecast whose probes and prior widths are computed as the views ask for them."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import xarray as xr

from fomwidgets.forecasting.forecast import Answer
from fomwidgets.plots.further import Further
from fomwidgets.plots.scene import Outline, Scene


class LazyScene(Outline):
    """Some `probes` of an answer. Each part has the numbers that the whole result has."""

    def __init__(
        self, answer: Answer, probes: Sequence[str], near: float, further: Further
    ) -> None:
        self.further = further
        self._answer, widths = answer, answer.question.prior_width
        self._parts: dict[tuple[tuple[str, ...], tuple[float, ...]], Scene] = {}
        self.probes, self.widths = list(probes), list(widths)
        self._nearest_first = sorted(widths, key=lambda width: abs(math.log(width / near)))
        self._describe(self.part(widths=self._nearest_first[:1]).result)

    @property
    def is_ready(self) -> bool:
        return "_whole" in vars(self)

    @property
    def result(self) -> xr.Dataset:
        return self._whole.result

    @property
    def remaining(self) -> list[Callable[[], object]]:
        columns: list[Callable[[], object]] = [
            partial(self.part, widths=[width]) for width in self._nearest_first
        ]
        return [] if self.is_ready else [*columns, lambda: self._whole]

    def part(self, probes: Sequence[str] = (), widths: Sequence[float] = ()) -> Scene:
        if self.is_ready or not (probes or widths):
            return self._whole
        key = tuple(probes or self.probes), tuple(widths or self.widths)
        if key not in self._parts:
            self._parts[key] = Scene(self._answer.part(*key), self.further)
        return self._parts[key]

    def only(self, probes: Sequence[str], near: float) -> Outline:
        if self.is_ready and {*probes} <= {*self.probes}:
            return self._whole.only(probes, near)
        return (
            self
            if list(probes) == self.probes
            else LazyScene(self._answer, probes, near, self.further)
        )

    @cached_property
    def _whole(self) -> Scene:
        columns = [self.part(widths=[width]).result for width in self.widths]
        result = xr.concat(columns, "prior_width", "minimal", "minimal", "override", join="exact")
        return Scene(result.assign_attrs(inputs=self._answer.inputs()), self.further)
