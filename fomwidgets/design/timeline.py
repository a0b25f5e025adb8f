"""`timeline`: a forecast for all that has been released by each year, with nothing counted twice."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fomwidgets.core import sky
from fomwidgets.core.checks import all_within
from fomwidgets.core.errors import InputError, quoted, unknown
from fomwidgets.core.fisher import Fisher
from fomwidgets.cosmology.surveys.catalogue import catalogue, now
from fomwidgets.forecasting import design_axes, wording
from fomwidgets.forecasting.dataset import require_variables
from fomwidgets.forecasting.forecast import Answer, forecast
from fomwidgets.forecasting.laws import win_probability
from fomwidgets.forecasting.question import Current, Question
from fomwidgets.forecasting.sampling.utilities import checked_utilities

OUTLOOKS = ("pessimistic", "optimistic")


def timeline(
    surveys: Mapping[str, Fisher] | None = None,
    *,
    current: Current,
    years: Iterable[int] | None = None,
    outlook: str | None = None,
    **options: Any,
) -> xr.Dataset:
    """Forecast the Bayes factor year by year, as surveys release their results.

    Of surveys with the same observations, the latest counts, or else the strongest. Of those that look
    at the same sky in the same way, the strongest counts whole, and each other only for its remaining sky.

    Parameters
    ----------
    surveys
        By name, each with a ``year``: give your own one with ``survey.released_in(2030)``. By default,
        the funded surveys of the catalogue that are still to come.
    current
        Today's data.
    years
        By default, each from that of today's data to that of the last survey.
    outlook : {"pessimistic", "optimistic"}
        Which version of the default surveys to use. By default, the pessimistic one.
    **options
        The other arguments of `forecast`.

    Returns
    -------
    xarray.Dataset
        That of `forecast`, with ``year`` in place of ``probe``. ``win_probability`` is the chance of a
        decisive verdict for each model. The attribute ``counted`` is JSON that lists each year's
        surveys and their shares.
    """
    probes, shares = by_year(
        Question(_surveys(surveys, outlook), current, **_of_question(options)), years
    )
    return on_years(forecast(probes, current=current, **options), shares)


def on_years(result: xr.Dataset, shares: dict[int, dict[str, float]]) -> xr.Dataset:
    """Give the forecast of what `by_year` returns its axis of years."""
    if "decisiveness" in result:
        result["win_probability"] = win_probability(result)
    result.attrs["counted"] = json.dumps(shares, ensure_ascii=False)
    result.attrs.pop("years", None)
    return design_axes.unfolded(result, {"year": np.array([*shares])})


def timeline_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each year, prior width and floor: D, each model's chance of winning, and what is new."""
    require_variables(result, "year", "win_probability")
    shares = {int(year): x for year, x in json.loads(result.attrs["counted"]).items()}
    new = {
        year: ", ".join(name for name in x if name not in shares.get(year - 1, ()))
        for year, x in shares.items()
    }
    columns = result[
        [
            name
            for name in ("decisiveness", "decisiveness_error", "expected_evidence", "sigma")
            if name in result and "rival" not in result[name].dims
        ]
    ]
    wins = {
        f"for {name}": result.win_probability.sel(winner=name, drop=True)
        for name in result.winner.values
    }
    table = (
        columns.assign(wins)
        .to_dataframe(["prior_width", "floor", "year"])
        .reset_index()
        .set_index("year")
    )
    table.attrs["about"] = wording.about(result)
    return table.assign(new=table.index.map(new))


def by_year(
    question: Question, years: Iterable[int] | None = None
) -> tuple[dict[str, Fisher], dict[int, dict[str, float]]]:
    """The sum of a question's probes for each year, under its label; and the share of each probe in it."""
    surveys = question.probes
    if undated := [name for name, survey in surveys.items() if not survey.year]:
        raise InputError(
            f"{quoted(undated)} has no year.", "year", "Give it one with .released_in(2030)."
        )
    dates = [survey.year for survey in surveys.values()]
    listed = all_within(
        [*(range(min(now(), *dates), max(dates) + 1) if years is None else years)],
        "years",
        1900,
        2200,
    )
    if not listed.size or (listed % 1).any():
        raise InputError("years must list one or more whole numbers, as range(2027, 2040) does.")

    strength = _strengths(question)
    shares = {
        year: _counted(surveys, strength, year) for year in sorted(set(listed.astype(int).tolist()))
    }
    sums = {tuple(x.items()): _sum(surveys, x or {next(iter(surveys)): 0}) for x in shares.values()}
    return {
        design_axes.label({"year": year}): sums[tuple(x.items())] for year, x in shares.items()
    }, shares


def funded(
    outlook: str = OUTLOOKS[0], among: Mapping[str, Fisher] | None = None
) -> dict[str, Fisher]:
    """The funded surveys that are still to come, by default of the catalogue; of two versions, this one."""
    if outlook not in OUTLOOKS:
        raise unknown("outlook", outlook, OUTLOOKS)
    other = OUTLOOKS[outlook == OUTLOOKS[0]]
    surveys = {name: x for name, x in (among or catalogue()).items() if x.year > now()}
    return {
        name: survey
        for name, survey in surveys.items()
        if survey.status in ("funded", "")
        and survey.kind != "combined"
        # A survey that has only the other version stays.
        and not (name.endswith(other) and name.replace(other, outlook) in surveys)
    }


def _surveys(surveys: Mapping[str, Fisher] | None, outlook: str | None) -> Mapping[str, Fisher]:
    if surveys is not None and outlook is not None:
        raise InputError(
            "outlook chooses among the default surveys. Leave it out when you give your own."
        )
    return funded(outlook or OUTLOOKS[0]) if surveys is None else surveys


def _of_question(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in ("models", "utility") if name in options}


def _strengths(question: Question) -> dict[str, float]:
    """How much each survey alone adds to today's data: its E or, with one model, its information gain."""
    merit = "expected_evidence" if len(question.models) > 1 else "information_gain"
    utility = {} if len(question.models) > 1 else checked_utilities(merit)
    alone = Question(question.probes, question.current, question.models, utility=utility)
    return dict(zip(question.probes, Answer(alone).part()[merit].values.ravel(), strict=True))


def _counted(
    surveys: Mapping[str, Fisher], strength: Mapping[str, float], year: int
) -> dict[str, float]:
    released = [name for name, survey in surveys.items() if survey.year <= year]
    kept, used = [], set[str]()
    for name in sorted(released, key=lambda name: (-surveys[name].year, -strength[name])):
        if used.isdisjoint(surveys[name].provenance.data):
            kept.append(name)
            used.update(surveys[name].provenance.data)

    kept.sort(key=lambda name: -strength[name])
    shares = sky.new_shares([surveys[name] for name in kept])
    return {name: share for name, share in zip(kept, shares, strict=True) if share}


def _sum(surveys: Mapping[str, Fisher], shares: Mapping[str, float]) -> Fisher:
    return sky.weighted_sum([surveys[name] for name in shares], [*shares.values()])
