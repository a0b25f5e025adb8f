"""The built-in surveys.

Specifications are in ``data/surveys``. Most surveys are built from them on loading.
Lensing and cluster surveys need CAMB, so their matrices are stored in ``data/catalogue.json``, by
``scripts/build_catalogue.py``, and their models in ``data/bends.json``, by ``scripts/fit_bends.py``.
"""

import json
import tomllib
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Any, NoReturn, cast

from fomwidgets.core.entries import subsets
from fomwidgets.core.errors import unknown
from fomwidgets.core.fisher import Fisher, Survey
from fomwidgets.core.provenance import Provenance
from fomwidgets.cosmology.releases.today import PUBLISHED
from fomwidgets.cosmology.surveys.bao import bao_from_errors, bao_survey
from fomwidgets.cosmology.surveys.bends import bent
from fomwidgets.cosmology.surveys.cmb import cmb_survey
from fomwidgets.cosmology.surveys.galaxies import beyond_bao, galaxy_survey
from fomwidgets.cosmology.surveys.supernovae import supernova_survey, supernovae_from_covariance

_DATA = files("fomwidgets.cosmology") / "data"
_FILES = ("bao", "galaxies", "supernovae", "cmb", "lensing", "clusters", "combined")

BASIS = ("omegam", "omegab", "h")
"""Every entry is in terms of these."""

_DISTANCES = bao_from_errors, bao_survey, supernova_survey, supernovae_from_covariance
BUILT_ON_LOADING: dict[str, Callable[..., Fisher]] = {
    builder.__name__: builder for builder in (*_DISTANCES, galaxy_survey, cmb_survey)
}
"""The builders that are quick and need no extra."""


class UnknownSurvey(KeyError):
    """A KeyError that prints its message as it is."""

    __str__ = Exception.__str__


class Catalogue(dict[str, Survey]):
    """A dict that answers an unknown name with the nearest one."""

    def __missing__(self, name: str) -> NoReturn:
        raise UnknownSurvey(str(unknown("survey", name, self)))

    def upcoming(self) -> "Catalogue":
        """The surveys that are still to come: those of the default ranking."""
        return Catalogue({name: survey for name, survey in self.items() if is_upcoming(survey)})


def is_upcoming(survey: Fisher) -> bool:
    """Whether a survey's results come after today's data, as any with no year are taken to."""
    return not survey.year or survey.year > now()


def now() -> int:
    """The year of today's data."""
    return _read("schedule.toml")["now"]


def catalogue() -> Catalogue:
    """The built-in surveys, by name.

    Each is a `Fisher` with a ``kind``, ``stage``, ``year``, ``status``, ``source`` and nonlinear model.
    The dict is your own copy: add to it, or remove from it.
    """
    return Catalogue(_surveys())


def specifications() -> dict[str, dict[str, Any]]:
    """What each entry is built from: a builder and its arguments, or the entries that it combines."""
    texts = ((_DATA / "surveys" / f"{name}.toml").read_text("utf-8") for name in _FILES)
    entries = {name: entry for text in texts for name, entry in tomllib.loads(text).items()}
    for entry in entries.values():
        if "roman_design" in entry:
            entry["arguments"] = _read("roman.json")[entry["roman_design"]]
    return entries


@cache
def _surveys() -> dict[str, Survey]:
    surveys: dict[str, Survey] = {}
    for name, entry in specifications().items():
        if "combine" in entry:
            first, *rest = (cast(Fisher, surveys[part]) for part in entry["combine"])
            whole, remainders = sum(rest, first), dict[frozenset[str], Fisher]()
            own: dict[str, Any] = {"kind": "combined", "misses": ""} | entry
            provenance = replace(whole.provenance, **{k: own[k] for k in own.keys() - {"combine"}})
        else:
            (whole, remainders), provenance = _built(name, entry), _provenance(name, entry)
        surveys[name] = Survey(whole, provenance, remainders, name, PUBLISHED)
        surveys[name].probe.is_shareable = True
    return surveys


def _built(name: str, entry: dict[str, Any]) -> tuple[Fisher, dict[frozenset[str], Fisher]]:
    """A survey, and what is left of it without the published data that it overlaps."""
    stored = _read("catalogue.json")[name]
    if builder := BUILT_ON_LOADING.get(entry["builder"]):
        whole = builder(**entry["arguments"]).in_terms_of(*BASIS)
    else:
        whole = bent(Fisher(**stored["fisher"]), _read("bends.json")[name])
    if builder is not galaxy_survey:
        share = stored["overlaps"]  # of its information, that each data set holds
        return whole, {part: (1 - max(share[x] for x in part)) * whole for part in subsets(share)}
    [model] = (part.model for part in whole.probe.models)
    left = {part: beyond_bao(model, share) for part, share in stored["overlaps"].items()}
    return whole, {frozenset([part]): x.in_terms_of(*BASIS) for part, x in left.items()}


def _provenance(name: str, entry: dict[str, Any]) -> Provenance:
    schedule = _read("schedule.toml")
    [release] = (x for x in schedule["releases"] if any(fnmatchcase(name, y) for y in x["entries"]))
    return Provenance(
        **{key: entry[key] for key in ("kind", "stage", "source", "assumed")},
        **{key: release[key] for key in ("year", "dated", "status")},
        data=tuple(entry["data"]),
        sky=tuple(part for label in entry["data"] for part in schedule["sky"].get(label, ())),
        misses=entry.get("misses", ""),
    )


@cache
def _read(file: str) -> dict[str, Any]:
    parse = tomllib.loads if file.endswith(".toml") else json.loads
    return parse((_DATA / file).read_text("utf-8"))
