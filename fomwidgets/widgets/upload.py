"""`Upload`: lets a visitor with no file system, as on Binder, bring a matrix or a chain."""

import html
import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import ipywidgets

from fomwidgets.chains.chain import Chain
from fomwidgets.core.errors import InputError, quoted
from fomwidgets.core.fisher import Fisher
from fomwidgets.io.chains import read_chain
from fomwidgets.io.either import is_matrix
from fomwidgets.io.matrices.reader import read_with_kind
from fomwidgets.widgets.inputs import FILLING, button, label

_KINDS = {
    "kind: auto": "",
    "Fisher matrix": "fisher",
    "covariance": "covariance",
    "chain: today's data": "chain",
}
_BESIDE_A_MATRIX = (".paramnames", ".bestfit", "params.txt")
_COMPANIONS = (*_BESIDE_A_MATRIX, ".ranges", ".yaml", ".inputparams", ".ini", ".param", ".stats")
_REMEDIES = {
    "kind": "Choose which in the menu of its row.",
    "kind.wrong": "Set the menu of its row to 'kind: auto'.",
    "names": "Type its columns' names in its row, or upload its .paramnames file with it.",
    "names.theta": "Rescale it, or type other names for its columns in its row.",
    "names.weights": "Upload the run's other files with it, or type its columns' names in its row.",
    "center.file": "Correct it, or upload the matrix without it.",
    "independent_of": "Upload a matrix in which it is free.",
    "against": "Upload a longer run, or one that reaches the first model.",
    "burn_in": "",
}
_MISNAMED = ("names.wrong", "names.repeated", "names.ambiguous", "rename", "current.rename")
_REMEDIES |= dict.fromkeys(_MISNAMED, "Type every column's name in its row, with commas between.")


class Target(Protocol):
    """What takes the files."""

    def add(self, probes: Mapping[str, Fisher], replacing: str = "") -> list[str]: ...

    def remove(self, name: str) -> None: ...

    def use_as_today(self, data: Chain | None) -> None: ...

    def reporting(self) -> AbstractContextManager[None]: ...


class Upload(ipywidgets.HBox):
    """A button that takes files with their companions, and one of the `rows` for each matrix or run."""

    def __init__(self, target: Target) -> None:
        hint = "A survey's matrix, or a chain of today's data. Choose the files beside it too"
        self.files = ipywidgets.FileUpload(multiple=True, tooltip=hint, layout={"width": "120px"})
        self._list: Any = ipywidgets.VBox([self.files], layout=FILLING)
        super().__init__([label("Your file"), self._list])
        self._target = target
        self.files.observe(self._receive, "value")

    @property
    def rows(self) -> list["Row"]:
        return list(self._list.children[1:])

    def _receive(self, _: Any) -> None:
        files, self.files.value = self.files.value, ()
        if not files:
            return
        folder = tempfile.TemporaryDirectory()  # which lasts as long as a row holds it
        paths = [Path(folder.name) / Path(file.name).name for file in files]
        for path, file in zip(paths, files, strict=True):
            path.write_bytes(file.content)
        with self._target.reporting():
            main = [path for path in paths if not path.name.endswith(_COMPANIONS)]
            if not main:
                raise InputError("That file only describes a matrix or a chain. Choose both.")
            if len(main) > 1 and not any(map(is_matrix, main)):
                main = [Path(folder.name)]  # the chains of one run
        rows = [Row(path, folder, self._target, self._drop) for path in main]
        self._list.children += tuple(rows)
        for row in rows:
            row.read()

    def _drop(self, row: "Row") -> None:
        with self._target.reporting():
            row.withdraw()
        self._list.children = [child for child in self._list.children if child is not row]


class Row(ipywidgets.VBox):
    """One file: how it was read, and the means to correct, rename or remove it."""

    def __init__(self, path: Path, folder: Any, target: Target, drop: Callable[["Row"], None]):
        flexible = FILLING | {"flex": "1 1 130px"}
        box = partial(ipywidgets.Text, continuous_update=False, layout=flexible)
        self.label = box(path.stem, tooltip="Its name in the ranking")
        self.kind = ipywidgets.Dropdown(options=_KINDS, layout=flexible)
        self.names = box(placeholder="columns: w0, wa, …")
        self.discard = button("Remove", partial(drop, self), layout={"width": "76px"})
        self.note, fields = ipywidgets.HTML(), [self.label, self.kind, self.names]
        line = ipywidgets.HBox([*fields, self.discard], layout={"flex_flow": "row wrap"})
        super().__init__([line, self.note])
        self._path, self._folder, self._target = path, folder, target
        self._ranked, self._is_today = "", False
        for control in fields:
            control.observe(lambda _: self.read(), "value")

    def read(self) -> None:
        """Read the file as its controls now say, and hand it over in place of any earlier reading."""
        with self._target.reporting():
            try:
                self._say(self._handed_over())
            except InputError as error:
                self.withdraw()
                self._say("Not used yet.")
                # The visitor knows the files by their names, and never saw this folder.
                folder, remedy = self._folder.name, _REMEDIES.get(error.argument, error.remedy)
                problem = error.problem.replace(folder + os.sep, "").replace(folder, "The run")
                raise InputError(problem, error.argument, remedy) from None

    def _handed_over(self) -> str:
        names = self.names.value.replace(",", " ").split() or None
        if self.kind.value == "chain" or not (self.kind.value or is_matrix(self._path)):
            chain = read_chain(self._path, names)
            self.withdraw()
            self._target.use_as_today(chain)
            self._is_today = True
            notes = "; ".join(chain.notes)
            return f"Used as today's data: a chain of {quoted(chain.names)}. {notes}."
        matrix, kind = read_with_kind(self._path, names, self.kind.value or None)
        if self._is_today:
            self.withdraw()
        title = self.label.value.strip() or self._path.stem
        [self._ranked] = self._target.add({title: matrix}, self._ranked)
        errors = ", ".join(f"σ({name}) = {matrix.sigma(name):.3g}" for name in matrix.names[:7])
        noun = "Fisher matrix" if kind == "fisher" else kind
        return f"Read as a {noun}, and ranked as {self._ranked}: {errors}."

    def withdraw(self) -> None:
        """Take back whatever was handed over."""
        if self._ranked:
            self._target.remove(self._ranked)
        if self._is_today:
            self._target.use_as_today(None)
        self._ranked, self._is_today = "", False

    def _say(self, text: str) -> None:
        self.note.value = f'<div class="fw-note">{html.escape(text)}</div>'
