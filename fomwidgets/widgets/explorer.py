"""`Explorer`: the widget for a forecast."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import traitlets
import xarray as xr

from fomwidgets.core.errors import InputError, unknown
from fomwidgets.core.fisher import Fisher
from fomwidgets.forecasting import design_axes
from fomwidgets.forecasting.question import Current, Question
from fomwidgets.forecasting.ranking import FIGURES_OF_MERIT, ranking
from fomwidgets.io.script import forecast_script
from fomwidgets.plots import views
from fomwidgets.plots.export import forecast_page
from fomwidgets.plots.plot import Choice
from fomwidgets.plots.scene import Outline
from fomwidgets.widgets import controls, menus
from fomwidgets.widgets.inputs import DataSets, Picker
from fomwidgets.widgets.report import Report
from fomwidgets.widgets.upload import Upload
from fomwidgets.widgets.variations import Variation, Variations


class Explorer(Report):
    """Linked views of a forecast. Its traits are the selection: set them, or observe them.

    `probe`, `prior_width` and `floor` slice the result, and `kind`, `stage` and `release` filter it.
    `question`, `today`, `combine_with`, `threshold` and `prior_odds` recompute it.
    """

    probe = traitlets.Unicode().tag(selection=True)
    combine_with: Any = traitlets.List(traitlets.Unicode()).tag(selection=True)
    prior_width = traitlets.CFloat().tag(selection=True)
    floor = traitlets.CFloat().tag(selection=True)
    threshold = traitlets.CFloat().tag(selection=True)
    prior_odds = traitlets.CFloat().tag(selection=True)
    today = traitlets.Unicode(None, allow_none=True).tag(selection=True)
    question = traitlets.Unicode(None, allow_none=True).tag(selection=True)
    release = traitlets.Unicode(None, allow_none=True).tag(selection=True)
    kind = traitlets.Unicode(None, allow_none=True).tag(selection=True)
    stage = traitlets.Int(None, allow_none=True).tag(selection=True)
    rank_by = traitlets.Enum(FIGURES_OF_MERIT).tag(selection=True)

    def __init__(self, source: xr.Dataset | Question, release: str | None = None) -> None:
        """Show a result; or else answer a question, starting with what is in sight."""
        self._variations = (
            Variations(source) if isinstance(source, Question) else Variations.of(source)
        )
        given = self._variations.given
        probes = menus.passing(self._variations.question.probes, release=release)
        scene = self._variations.scene(given, probes, 1.0)
        self._latest, self._first_today = (given, probes), self._variations.question.current
        self._latest_scene = scene
        self._widths: tuple[float, ...] = ()  # typed in, beside those of the result
        self._floors: tuple[float, ...] = ()
        settings = {
            name: getattr(given, name) for name in ("threshold", "prior_odds", "today", "question")
        }
        groups = views.groups(
            scene, self._variations.recomputable and not scene.further.is_timeline
        )
        super().__init__(groups, scene.default_selection() | settings | {"release": release})
        axes = {} if isinstance(source, Question) else design_axes.axes_of(source)
        self._designs = design_axes.designs(axes)
        for panel in self.views.values():
            panel.observe(self._on_click, "clicked")
        self._arrange(self._made_controls(scene, axes), [self.exports])

    @property
    def result(self) -> xr.Dataset:
        """The forecast that is shown: the probes that pass the filter, on all widths and floors."""
        return self._scene.result

    @property
    def selected(self) -> xr.Dataset:
        """`result` at the selected probe, prior width and floor."""
        at = {name: self._drawn[name] for name in ("probe", "prior_width", "floor")}
        return self.result.sel(at)

    @property
    def table(self) -> pd.DataFrame:
        """The ranking that is shown."""
        column = self._scene.part(widths=[self.prior_width]).result
        return ranking(column.sel(prior_width=[self.prior_width], floor=[self.floor]), self.rank_by)

    def add(self, probes: Mapping[str, Fisher], replacing: str = "") -> list[str]:
        """Rank more probes beside the others, perhaps `replacing` one, and select the last.

        Returns their names.
        """
        with self._lock:
            with self._reporting():
                variations = self._variations.with_probes(probes, replacing)
            names = list(variations.question.probes)[-len(probes) :]
            self._switch(variations, probe=names[-1], combine_with=[], kind=None, stage=None)
            return names

    def compare(self, name: str, probe: Fisher, question: Question, prior_width: float) -> None:
        """Rank a probe, in place of any of its name, on the data and models of `question`."""
        with self._lock:
            same = {key: getattr(question, key) for key in ("current", "models", "threshold")}
            variations = self._variations.with_probes({name: probe}, name).but(**same)
            settings = {
                key: getattr(variations.given, key)
                for key in ("today", "question", "threshold", "prior_odds")
            }
            self._switch(
                variations,
                probe=name,
                prior_width=prior_width,
                combine_with=[],
                kind=None,
                stage=None,
                **settings,
            )

    def remove(self, name: str) -> None:
        """Take a probe out of the ranking."""
        with self._lock:
            if name not in self._variations.question.probes:
                raise unknown("probe", name, self._variations.question.probes)
            variations = self._variations.with_probes({}, name)
            rest = menus.passing(variations.question.probes, release=self.release) or list(
                variations.question.probes
            )
            self._switch(
                variations, probe=rest[0] if self.probe == name else self.probe, combine_with=[]
            )

    def use_as_today(self, data: Current | None) -> None:
        """Start from these data, such as a chain; or, given None, from those that it opened with."""
        with self._lock:
            variations = self._variations.but(current=self._first_today if data is None else data)
            self._switch(variations, today=variations.given.today)

    def _switch(self, variations: Variations, **changes: Any) -> None:
        before = self._variations, self._latest, self._latest_scene
        self._variations, self._latest = variations, (variations.given, [])
        try:
            self.select(**changes)
        except BaseException:
            self._variations, self._latest, self._latest_scene = before
            self._update_controls()
            raise

    def _about(self) -> list[str]:
        at = f"a prior width of × {self.prior_width:g} and a floor of {self.floor:g}"
        return [f"Selected: {self._drawn['probe']}, at {at}.", *self._scene.about]

    def to_python(self) -> str:
        """A script that reproduces the present view."""
        question = self._variations.question_for(replace(self._variation(), combined=()))
        names = [*self._passing(), *self.combine_with]
        question = question.but(probes={name: question.probes[name] for name in names})
        rest = ("probe", "combine_with", "prior_width", "floor", "kind", "stage", "rank_by")
        selection = {
            name: value for name in rest if (value := getattr(self, name)) not in (None, [])
        }
        return forecast_script(question, selection)

    def to_html(self) -> str:
        """A page that opens on the present view, and needs no kernel."""
        return forecast_page(self._scene.part(), **self._drawn)

    def __repr__(self) -> str:
        return f"<Explorer of {len(self._variations.question.probes)} probes>"

    def _made_controls(self, scene: Outline, axes: Mapping[str, list[Any]]) -> list[Any]:
        """Make the controls that apply, and return them in the order of their display."""
        recomputable = self._variations.recomputable
        choices = views.choices(scene) | self._choices()
        for name, tooltip in menus.HELP.items():
            # The probe menu stays even for one probe, since more may be added.
            offers_choice = len(choices[name].options) > 1 or name == "probe"
            if offers_choice and (recomputable or name not in menus.RECOMPUTING):
                self._add_control(name, controls.control(choices[name], tooltip))
        for name, values in axes.items():
            if len(values) > 1:
                self._add_design_slider(name, values)
        if recomputable:
            self._add_control(
                "combine_with",
                Picker(**controls.look("Plus", "Surveys to add to the selected one")),
            )
            if self.today:
                self._add_control("today", DataSets("Today's data"))
        first = [
            self.controls[name]
            for name in ("question", "probe", "combine_with")
            if name in self.controls
        ]
        rest = [x for name, x in self.controls.items() if name not in menus.RARE and x not in first]
        rows = [controls.form(*first, *rest)]
        if recomputable:
            self.controls["upload"] = Upload(self, self._reporting)
            rows.append(controls.labelled("Your file", self.controls["upload"]))
        return [
            *rows,
            controls.folded(
                "More controls",
                controls.form(*(self.controls[x] for x in menus.RARE if x in self.controls)),
            ),
        ]

    def _resolve(self) -> tuple[Outline, dict[str, Any]]:
        probes = self._variations.question.probes
        self._widen_axes()
        if self.probe not in probes:
            raise unknown("probe", self.probe, probes)
        if self.probe not in self._passing() and self.probe != self._shown.get("probe"):
            # Asking for a probe by name overrides the filter.
            self.kind = self.stage = self.release = None
        passing = self._passing()
        if not passing:
            raise InputError("No probe is of that kind, stage and release. Widen the filter.")
        if self.probe not in passing:
            column = self._scene_of(passing, ()).part(widths=[self.prior_width])
            merits = column.merits(self.prior_width, self.floor)
            self.probe, self.combine_with = passing[merits[self.rank_by].argmax()], []
        self.combine_with = [
            name for name in dict.fromkeys(self.combine_with) if name != self.probe
        ]

        combined = self._variation().combined
        probe = self._variations.label(combined) if combined else self.probe
        scene = self._scene_of([*passing, probe] if combined else passing, combined)
        return scene, {
            "probe": probe,
            "prior_width": self.prior_width,
            "floor": self.floor,
            "rank_by": self.rank_by,
        }

    def _widen_axes(self) -> None:
        """Let the axes hold the selected width and floor, if the result can be recomputed."""
        known = self._variations.question_for(
            replace(self._variation(), widths=(), floors=(), combined=())
        )
        extra = []
        for name, axis in ("prior_width", known.prior_width), ("floor", known.floor):
            is_new = (
                self._variations.recomputable
                and not np.isclose(axis, getattr(self, name), 1e-9, 0).any()
            )
            extra.append((getattr(self, name),) if is_new else ())
            setattr(self, name, controls.on_axis(name, getattr(self, name), (*axis, *extra[-1])))
        self._widths, self._floors = extra

    def _remaining(
        self, scene: Outline, arguments: Mapping[str, Any]
    ) -> Sequence[Callable[[], object]]:
        return scene.remaining

    def _variation(self) -> Variation:
        combined = (self.probe, *self.combine_with) if self.combine_with else ()
        return Variation(
            self.threshold,
            self.prior_odds,
            self.today,
            self.question,
            combined,
            self._widths,
            self._floors,
        )

    def _scene_of(self, probes: list[str], combined: tuple[str, ...]) -> Outline:
        key = replace(self._variation(), combined=combined), probes
        if key != self._latest:
            self._latest_scene, self._latest = self._variations.scene(*key, self.prior_width), key
        return self._latest_scene

    def _passing(self) -> list[str]:
        return menus.passing(self._variations.question.probes, self.kind, self.stage, self.release)

    def _choices(self) -> dict[str, Choice]:
        return menus.choices(
            self._variations.question.probes,
            self.threshold,
            self.prior_odds,
            models=len(self._latest_scene.names),
            is_named=bool(self._variations.given.question),
        )

    def _options(self) -> dict[str, Any]:
        options = {name: choice.options for name, choice in self._choices().items()}
        sliced = {name: x.options for name, x in views.choices(self._scene).items() if x.slider}
        probes = {
            "probe": [(name, name) for name in self._passing()],
            "combine_with": list(self._variations.question.probes),
        }
        return options | sliced | probes

    def _add_design_slider(self, name: str, values: list[Any]) -> None:
        """A sweep's axis. It selects the probe that differs from the present one in this alone."""

        def move(change: Any) -> None:
            design = self._designs.get(self.probe) or next(iter(self._designs.values()))
            self.select(
                probe=design_axes.label(
                    design | {name: next((x for x in values if x == change.new), change.new)}
                )
            )

        options = [(x if isinstance(x, str) else f"{x:.5g}", x) for x in values]
        self._adopt(
            f"design[{name}]", controls.control(Choice(name, options, slider=True))
        ).observe(move, "value")

    def _values(self) -> dict[str, Any]:
        return self._shown | {
            f"design[{k}]": x for k, x in self._designs.get(self.probe, {}).items()
        }

    def _on_click(self, change: Any) -> None:
        if change.new["probe"] != self._drawn["probe"]:
            self.select(probe=change.new["probe"], combine_with=[])
