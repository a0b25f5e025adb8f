"""`Scene`: a forecast as its views read it, computed as they ask for it."""

import copy
import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from fomwidgets.core.errors import InputError
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.cosmology.surveys.catalogue import Catalogue
from fomwidgets.forecasting.dataset import with_all_axes
from fomwidgets.forecasting.exact import Law
from fomwidgets.forecasting.forecaster import Forecaster
from fomwidgets.forecasting.laws import law_of, verdict_probability
from fomwidgets.forecasting.question import Question
from fomwidgets.forecasting.ranking import FIGURES_OF_MERIT, best_first
from fomwidgets.forecasting.records import missing_from, question_of
from fomwidgets.plots.remembering import remembered

Arrays = dict[str, Array]
"""A result's variables by name. It also has ``wins``, the chance of a decisive verdict for each model;
``misled``, that of one for a false model; and, if it was sampled, its histogram's ``mass`` and ``extent``."""


class _Part:
    """Some probes and widths of a result as plain arrays, since xarray is too slow for a slider."""

    def __init__(self, result: xr.Dataset) -> None:
        self.result = result
        self.rows = {probe: i for i, probe in enumerate(result.probe.values.tolist())}
        self.columns = {width: i for i, width in enumerate(result.prior_width.values.tolist())}
        grid = {"probe": len(self.rows), "prior_width": len(self.columns)}
        variables: dict[str, Any] = {str(name): result.variables[name] for name in result.data_vars}
        self.arrays = {
            name: x.set_dims({**grid, **x.sizes}).values for name, x in variables.items()
        }
        verdicts = verdict_probability(result).variable.transpose(*grid, "truth", "winner")
        won = verdicts.values * self.arrays["model_probability"][..., None]
        self.arrays["wins"] = won.sum(axis=2)
        self.arrays["misled"] = won.sum(axis=(2, 3)) - np.trace(won, axis1=2, axis2=3)
        if not isinstance(law := law_of(result), Law):
            self.arrays |= {"mass": law.mass, "extent": law.extent}

    def holds(self, probes: Sequence[str], widths: Sequence[float]) -> bool:
        return all(x in self.columns for x in widths) and all(x in self.rows for x in probes)


class Scene:
    """A result, or a question whose result is computed a part at a time.

    With no `forecaster`, the views show only what the result holds.

    Attributes
    ----------
    names, widths, floors
        The models' names, the prior widths from the least, and the floors.
    counted
        If the probes are the years of a timeline, its attribute of that name; or else empty.
    unfiltered
        The scene of which this shows `only` some probes; or else this one.
    """

    def __init__(self, source: xr.Dataset | Question, forecaster: Forecaster | None = None) -> None:
        self._source, self._forecaster, self.unfiltered = source, forecaster, self
        if isinstance(source, Question):
            self._parts, self.counted = [], ""
            self.names = [model.name for model in source.models]
            self.widths, self.floors = sorted(source.prior_width), list(source.floor)
        else:
            given = _Part(with_all_axes(source))
            self._parts, self.counted = [given], source.attrs.get("counted", "")
            self.names = given.result.truth.values.tolist()
            self.widths, self.floors = sorted(given.columns), given.result.floor.values.tolist()

    @cached_property
    def probes(self) -> list[str]:
        """The probes that are shown. A question may leave out some that it was given."""
        if isinstance(self._source, Question):
            return list(self.forecaster.problem(self._source).detf_fom)
        return list(self._parts[0].rows)

    @cached_property
    def rows(self) -> dict[str, int]:
        """Each probe's place in a `column`."""
        return {probe: row for row, probe in enumerate(self.probes)}

    @property
    def sides(self) -> tuple[str, str]:
        """The names of the first model and of all its rivals together."""
        return self.names[0], self.names[1] if len(self.names) == 2 else "a rival"

    @cached_property
    def question(self) -> Question:
        """The question. That of a slice of a result lacks the probes that were sliced away."""
        if isinstance(self._source, Question):
            return self._source
        question, kept = question_of(self._parts[0].result), self.unfiltered.probes
        if not {*kept} <= question.probes.keys():  # they were renamed
            return question
        if (
            self._forecaster
            and isinstance(question.probes, Catalogue)
            and not missing_from(question)
        ):
            ranked = self._forecaster.problem(question).detf_fom
            kept = [*kept, *(name for name in question.probes if name not in ranked)]
        return _with_probes(question, {name: question.probes[name] for name in kept})

    def survey(self, name: str) -> Fisher:
        """The survey behind one of the `probes`."""
        if name not in self.question.probes:
            raise InputError(
                f"This result does not carry the inputs of {name!r}, which was renamed or joined to "
                "it afterwards. Pass all the probes, under these names, to one forecast()."
            )
        return self.question.probes[name]

    @cached_property
    def forecaster(self) -> Forecaster:
        """What answers other questions. This raises the reason if they cannot be answered."""
        if self._forecaster is None:
            raise InputError("This scene shows only what its result holds. Give it a Forecaster.")
        if isinstance(self._source, Question):
            return self._forecaster
        for name in self.unfiltered.probes:
            self.survey(name)
        if missing := missing_from(self.question):
            missing()
        if self.question.simulate:
            raise InputError(
                "A full simulation cannot be recomputed here, since it takes minutes. Call "
                "forecast() again."
            )
        return self._forecaster

    @cached_property
    def is_live(self) -> bool:
        """Whether other questions can be answered."""
        try:
            return self.forecaster is not None
        except InputError:
            return False

    def but(self, probes: Mapping[str, Fisher] | None = None, **changes: Any) -> "Scene":
        """The scene of a question with other values of some arguments, on the same forecaster."""
        forecaster, question = self.forecaster, self.question.but(**changes)
        scene = Scene(question if probes is None else _with_probes(question, probes), forecaster)
        scene.counted = self.counted
        return scene

    @remembered(4)
    def only(self, probes: tuple[str, ...]) -> "Scene":
        """The scene of these probes alone. It shares all that is computed with this one."""
        scene = copy.copy(self)
        for cached in "rows", "result", "_caches":
            vars(scene).pop(cached, None)
        scene.probes, scene.unfiltered = list(probes), self
        return scene

    @cached_property
    def result(self) -> xr.Dataset:
        """The whole Dataset, which carries its question."""
        if not isinstance(self._source, Question):
            return self._parts[0].result.sel(probe=self.probes)
        if not self._find(self.probes, self.widths):
            columns = [self.result_at(width) for width in self._source.prior_width]
            joined = xr.concat(
                columns, "prior_width", "minimal", "minimal", "override", join="exact"
            )
            self._parts.insert(0, _Part(joined))
        whole = self._part(self.probes, self.widths).result.sel(probe=self.probes)
        return self.forecaster.with_question(whole, self._source)

    def result_at(self, width: float) -> xr.Dataset:
        """The Dataset at one prior width, for which no other need be computed."""
        return self._part(self.probes, [width]).result.sel(probe=self.probes, prior_width=[width])

    def remaining(self, near: float) -> list[Callable[[], object]]:
        """The steps that would compute the rest, starting from the width `near`."""
        if self._find(self.probes, self.widths):
            return []
        widths = sorted(self.widths, key=lambda width: abs(math.log(width / near)))
        return [*(partial(self.column, width) for width in widths), lambda: self.result]

    @remembered()
    def described(self, width: float) -> xr.Dataset:
        """A Dataset that has the attributes and today's evidence at this width."""
        return self._part(self.probes, [width]).result

    @remembered()
    def table(self, name: str) -> dict[str, Any]:
        """An attribute that is a table in JSON: ``marks`` or ``years`` by probe, or ``null``."""
        part = self._parts[0] if self._parts else self._part(self.probes, [usual_width(self)])
        return json.loads(part.result.attrs.get(name, "{}"))

    @remembered()
    def column(self, width: float) -> Arrays:
        """The variables of every probe at one prior width."""
        part = self._part(self.probes, [width])
        at = np.array([part.rows[probe] for probe in self.probes]), part.columns[width]
        return {name: array[at] for name, array in part.arrays.items()}

    @remembered(4)
    def row(self, probe: str, *widths: float) -> Arrays:
        """The variables of one probe at these prior widths, or else at all."""
        part = self._part([probe], widths or self.widths)
        at = part.rows[probe], np.array([part.columns[width] for width in widths or self.widths])
        return {name: array[at] for name, array in part.arrays.items()}

    def cell(self, probe: str, width: float) -> Arrays:
        """The variables of one probe at one prior width."""
        return {name: array[self.rows[probe], ...] for name, array in self.column(width).items()}

    def merits(self, width: float, floor: float) -> Arrays:
        """Each figure of merit of every probe."""
        merits = {name: self.column(width)[name] for name in FIGURES_OF_MERIT}
        evidence = merits["expected_evidence"][:, self.floors.index(floor)]
        return merits | {"expected_evidence": evidence}

    @remembered()
    def ranks(self, width: float, floor: float, rank_by: str) -> Array:
        """Each probe's place by a figure of merit, from 1."""
        merits = self.merits(width, floor)
        return 1.0 + best_first(merits[rank_by], merits["expected_evidence"]).argsort()

    def _find(self, probes: Sequence[str], widths: Sequence[float]) -> _Part | None:
        return next((part for part in self._parts if part.holds(probes, widths)), None)

    def _part(self, probes: Sequence[str], widths: Sequence[float]) -> _Part:
        """A part that has at least these probes and widths. The exact law gives all at once."""
        if found := self._find(probes, widths):
            return found
        if self.forecaster.is_exact(self.question):
            probes, widths = (), ()
        result = self.forecaster.part(self.question, probes, widths)
        if self.counted:
            result = result.assign_attrs(counted=self.counted, years="{}")
        self._parts.append(part := _Part(result))
        return part


def usual_width(scene: Scene) -> float:
    """The prior width that is nearest to the models' own."""
    return min(scene.widths, key=lambda width: abs(math.log(width)))


def _with_probes(question: Question, probes: Mapping[str, Fisher]) -> Question:
    """The default surveys stay a `Catalogue`, so that a question may leave some of them out."""
    kind: Any = Catalogue if isinstance(question.probes, Catalogue) else dict
    return question.but(probes=kind(probes))
