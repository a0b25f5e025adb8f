"""What some views need beyond a forecast's own variables. Each is computed when it is first asked for."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import contourpy
import numpy as np
import pandas as pd
import xarray as xr

from fomwidgets.core.errors import InputError
from fomwidgets.core.likelihood import Likelihood
from fomwidgets.cosmology.evidences import evidence_table
from fomwidgets.cosmology.questions import questions
from fomwidgets.design import timeline
from fomwidgets.forecasting.forecast import Answer
from fomwidgets.forecasting.ranking import ranking

_GRID = 90


class Further:
    """From a `result` that holds it already; or else from the `answer`, if there is one to be had."""

    def __init__(
        self, result: xr.Dataset | None, answer: Callable[[], Answer] | None = None
    ) -> None:
        self._result, self._make = result, answer
        self.is_timeline = (
            result is not None and "counted" in result.attrs and "year" in result.dims
        )
        self.has_sigmas = result is not None and "sigma" in result
        self.by_year, self.sigmas = cache(self._by_year), cache(self._sigmas)
        self.evidences, self.contours = cache(self._evidences), cache(self._contours)

    @cached_property
    def _answer(self) -> Answer:
        assert self._make is not None
        return self._make()

    @property
    def has_years(self) -> bool:
        return bool(timeline.funded(among=self._answer.question.probes))

    @property
    def has_evidences(self) -> bool:
        current = self._answer.question.current
        return isinstance(current, Likelihood) and not current.is_rough and "w0" in current.names

    def _by_year(self, prior_width: float) -> pd.DataFrame:
        result = self._result
        if result is None or not self.is_timeline:
            question = self._answer.question
            probes, shares = timeline.by_year(
                question.but(probes=timeline.funded(among=question.probes))
            )
            answer = self._answer.but(probes=probes, prior_width=prior_width, significance=None)
            result = timeline.on_years(answer.part(), shares)
        result = result.expand_dims(
            [axis for axis in ("prior_width", "floor") if axis not in result.dims]
        )
        return timeline.timeline_table(result.sel(prior_width=[prior_width]).isel(floor=[0]))

    def _sigmas(self, probes: tuple[str, ...]) -> pd.DataFrame | str:
        result, truth = self._result, "as the forecast was told"
        try:
            if result is None or not self.has_sigmas:
                question, truth = self._answer.question, "today's best fit"
                kept = {name: question.probes[name] for name in probes}
                result = self._answer.but(
                    probes=kept, prior_width=1, significance="best fit"
                ).part()
        except InputError as error:
            return error.problem
        table = ranking(result, "sigma")
        table = table[~table.index.duplicated() & table.index.isin(probes)]
        table.attrs["truth"] = truth
        return table

    def _evidences(self) -> pd.DataFrame:
        current, rows = self._answer.question.current, {}
        for question in questions().values() if isinstance(current, Likelihood) else ():
            try:
                found = evidence_table({"today": current}, question.models)  # type: ignore[dict-item]
            except InputError:  # these data cannot judge that question
                continue
            rows[" or ".join(model.name for model in question.models)] = found.iloc[0][
                ["ln_b", "sigma"]
            ]
        return pd.DataFrame.from_dict(rows, "index", float, ["ln_b", "sigma"])

    def _contours(
        self, prior_width: float, names: tuple[str, ...], levels: Sequence[float]
    ) -> list[list[list[float]]]:
        """Lines around today's real posterior, each as its x and y; none if it is Gaussian."""
        if self._make is None or self._answer.problem.is_gaussian:
            return []
        posterior = self._answer.today(prior_width).posteriors[1]
        if posterior.prior.names != names:
            return []
        (mean, covariance), axis = posterior.moments, np.linspace(-4.5, 4.5, _GRID)
        points = mean + np.dstack(np.meshgrid(axis, axis)) @ np.linalg.cholesky(covariance).T
        ln_density = np.logaddexp.reduce(posterior.ln_terms(points.reshape(-1, 2)), axis=1)
        descending = np.sort(ln_density)[::-1]
        within = np.cumsum(np.exp(descending - descending[0]))
        contours: Any = contourpy.contour_generator(
            points[..., 0], points[..., 1], ln_density.reshape(_GRID, _GRID)
        )
        heights = np.interp(levels, within / within[-1], descending)
        return [
            np.round(np.transpose(line), 4).tolist()
            for height in heights
            for line in contours.lines(height)
        ]
