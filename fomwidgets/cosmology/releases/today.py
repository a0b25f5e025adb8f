"""Built-in present-day data."""

import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from fomwidgets.core.checks import positive, repeated
from fomwidgets.core.errors import InputError, quoted, unknown
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.likelihood import Likelihood
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import HELD_BY_DEFAULT
from fomwidgets.cosmology.physics import background
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.physics.measurements import STEPS, Measurements
from fomwidgets.cosmology.releases import planck
from fomwidgets.cosmology.surveys.paper import today_2010

PUBLISHED = {
    "desi-dr2": "BAO",
    "planck": "the CMB",
    "cmb": "the CMB",
    "union3": "supernovae",
    "pantheon": "supernovae",
    "dovekie": "supernovae",
}
"""The data sets, and the observations that each uses. All the supernova sets share nearby ones."""

CITATIONS = {
    "desi-dr2": "DESI DR2, arXiv:2503.14738",
    "planck": "Planck 2018, arXiv:1907.12875 and 1807.06210",
    "cmb": "Lemos & Lewis, arXiv:2302.12911",
    "union3": "Union3, Rubin et al. 2023",
    "pantheon": "Pantheon, Scolnic et al. 2018",
    "dovekie": "Popovic et al., arXiv:2511.07517",
}

DATA_SETS = (
    "desi-dr2+planck+dovekie",
    "desi-dr2+planck",
    "desi-dr2+planck+union3",
    "desi-dr2+cmb",
    *(f"desi-dr2+cmb+{name}" for name in ("union3", "pantheon", "dovekie")),
    "2010",
)
"""The usual combinations, which menus offer. The first is the default."""

_MASS_RANGE = (0.0, 5.0)  # eV; far beyond what these data allow
_RANGES = {"w0": (-5.0, 2.0), "wa": (-10.0, 5.0), "omegak": (-0.5, 0.5)}  # likewise
_BEYOND_PLANCK = ("nrun", "r", "yhe")  # what the CMB measures, but our likelihoods leave out
_BEYOND_CMB = ("logA", "As", "As1e9", "sigma8", "S8", "ns", "tau", "alens", *_BEYOND_PLANCK)
# Not a field, so that a copy with other residuals, by dataclasses.replace, does not inherit it.
_ARGUMENTS = "_arguments_of_today"

Settings = tuple[tuple[str, ...], tuple[tuple[str, float], ...]]


def today(
    name: str = DATA_SETS[0], *, free: Iterable[str] = (), fixed: Mapping[str, float] | None = None
) -> Likelihood | Fisher:
    """Present-day data, to pass to `forecast` as ``current``.

    Parameters
    ----------
    name
        Data sets joined by ``+``, in any order: ``"desi-dr2"``; ``"planck"``, or ``"cmb"`` for the
        CMB as three numbers; and one of ``"dovekie"``, ``"union3"`` and ``"pantheon"`` (2018). They
        make a real likelihood, which is flat, with Σm_ν = 0.06 eV and the standard N_eff and A_lens,
        unless a model frees those. Or ``"2010"``: a Gaussian reconstruction of the data of Trotta,
        Kunz & Liddle, with curvature free.
    free
        Parameters to marginalize in every model, such as ``["omegak"]``.
    fixed
        Other values at which to hold them, such as ``{"mnu": 0.1}``.
    """
    if str(name).strip() != "2010":
        return _built_in(_parts(str(name)), *checked_settings(free, fixed))
    if tuple(free):
        raise InputError("The 2010 data are a Fisher matrix, so no more can be freed in them.")
    return today_2010().fix_at(dict(fixed)) if fixed else today_2010()


def is_built_in(word: str) -> bool:
    """Whether a word on the command line is meant for `today`, even if it is misspelt in part."""
    parts = {part.strip() for part in word.lower().split("+")}
    exact = parts <= PUBLISHED.keys() or word == "2010"
    return exact or (
        not parts.isdisjoint(PUBLISHED) and not Path(word).suffix and Path(word).name == word
    )


def checked_settings(free: Iterable[str], fixed: Mapping[str, float] | None) -> Settings:
    """The `free` and `fixed` of `today`, in a standard order."""
    free, fixed = (free,) if isinstance(free, str) else tuple(free), dict(fixed or {})
    for parameter in (*free, *fixed):
        if parameter not in planck.HELD:
            raise unknown("parameter that these data can free or hold:", parameter, planck.HELD)
        if parameter in free and parameter in fixed:
            raise InputError(f"{parameter!r} cannot be both free and fixed. Choose one.")
    Cosmology(**{name: x for name, x in fixed.items() if name in background.PARAMETERS})
    for name in fixed.keys() - background.PARAMETERS:
        positive(fixed[name], name)
    return tuple(sorted(set(free))), tuple((name, float(fixed[name])) for name in sorted(fixed))


def arguments_of(current: object) -> dict[str, Any] | None:
    """The arguments with which `today` gives exactly these data, if there are any."""
    if current is today_2010():
        return {"name": "2010"}
    return vars(current).get(_ARGUMENTS) if isinstance(current, Likelihood) else None


def name_of(current: object) -> str | None:
    """The name under which `today` gives exactly these data, if there is one."""
    arguments = arguments_of(current) or {}
    return arguments["name"] if arguments.keys() == {"name"} else None


def _parts(name: str) -> tuple[str, ...]:
    text = "".join(name.lower().split())
    if re.search(r"pantheon(\+(\+|$)|[-_]?plus)", text):
        raise InputError(
            "Pantheon+ is not built in, and 'pantheon' is the sample of 2018, which can reverse a "
            "conclusion. Read the Pantheon+ release with read_distances(), and add it to today()."
        )
    parts = text.split("+")
    if strange := [part for part in parts if part not in PUBLISHED]:
        raise unknown("data set", strange[0], PUBLISHED)
    if twice := repeated(PUBLISHED[part] for part in parts):
        same = [part for part in parts if PUBLISHED[part] == twice[0]]
        raise InputError(f"{quoted(same)} share observations, which would count twice. Choose one.")
    return tuple(part for part in PUBLISHED if part in parts)


@lru_cache(maxsize=64)  # the same object again, so that its evidences are found in the cache
def _built_in(
    contains: tuple[str, ...], free: tuple[str, ...], fixed: tuple[tuple[str, float], ...]
) -> Likelihood:
    parts, values = zip(*map(observed, contains), strict=True)
    labels = contains, tuple(PUBLISHED[name] for name in contains)
    likelihood = likelihood_of(
        sum(parts[1:], parts[0]), np.concatenate(values), (free, fixed), *labels
    )
    arguments = {"name": "+".join(contains), "free": list(free), "fixed": dict(fixed)}
    vars(likelihood)[_ARGUMENTS] = {key: value for key, value in arguments.items() if value}
    return likelihood


def likelihood_of(
    measurements: Measurements,
    data: Array,
    settings: Settings,
    contains: tuple[str, ...],
    observations: tuple[str, ...],
) -> Likelihood:
    """The likelihood of measurements that found these values."""
    free, fixed = settings
    model = _Residuals(measurements, data, "planck" in contains)
    names: tuple[str, ...] = background.WITH_NEFF
    unmodelled: tuple[str, ...] = ()
    start = np.append(Cosmology().point, HELD_BY_DEFAULT["neff"])
    if model.with_planck:
        names, unmodelled = planck.PARAMETERS, _BEYOND_PLANCK
        start = np.array([planck.START[name] for name in names])
    elif "cmb" in contains:  # the three numbers hold only for the standard N_eff
        names, unmodelled = background.PARAMETERS, _BEYOND_CMB
    if beyond := [name for name in (*free, *dict(fixed)) if name not in names]:
        raise InputError(
            f"These data cannot free {beyond[0]!r}, or hold it at another value. Use 'planck' as the CMB."
        )
    usual = planck.HELD if model.with_planck else HELD_BY_DEFAULT
    held = {name: x for name, x in (usual | dict(fixed)).items() if name not in free}
    degenerate = Likelihood(
        names=names,
        start=start[: len(names)],
        steps=np.pad(STEPS, (0, len(names)), "edge")[: len(names)],
        residuals=model,
        held=held,
        bounds={"mnu": _MASS_RANGE},
        contains=contains,
        ranges=_RANGES,
        unmodelled=unmodelled,
        observations=observations,
        # The acoustic angle alone lets h run from 0 to far beyond 1 along these.
        loose=("w0", "wa", "omegak") if contains == ("cmb",) else (),
        outside=planck.outside if model.with_planck else None,
    )
    if model.with_planck or held.get("mnu") != HELD_BY_DEFAULT["mnu"]:
        return degenerate
    # The usual convention: one neutrino holds the minimal mass, and three share any other. The
    # choice moves θ* by 0.8σ, and Δχ² by 0.4.
    minimal = replace(model, massive=1)
    return replace(degenerate, residuals=minimal, variants={"mnu": degenerate})


@dataclass(frozen=True, eq=False)
class _Residuals:
    """A class, not a closure, so that a likelihood can be sent to a worker."""

    measurements: Measurements
    data: Array
    with_planck: bool  # if so, θ* is among the measurements, with no weight of its own
    massive: int = 3

    takes_history = True

    def __call__(self, points: Array, history: Array | None = None) -> Array:
        late = points[..., : len(background.WITH_NEFF)]
        predicted = self.measurements.predict(late, self.massive, history=history)
        residuals = (predicted - self.data) @ self.measurements.whitening.T
        if not self.with_planck:
            return residuals
        theta_star = predicted[..., self.measurements.quantities.index("theta*")]
        cmb = planck.emulator()(points, theta_star)
        return np.concatenate([residuals, cmb], axis=-1)


@cache
def observed(data_set: str) -> tuple[Measurements, Array]:
    """What one of the `PUBLISHED` sets measured, and the values found."""
    folder = files("fomwidgets.cosmology") / "data"
    if data_set == "planck":
        return Measurements(("theta*",), (0.0,), np.empty((0, 1))), np.zeros(1)
    if PUBLISHED[data_set] == "supernovae":
        table = json.loads((folder / "supernovae.json").read_text("utf-8"))[data_set]
        count, covariance = len(table["z"]), np.array(table["covariance"])
        offset = np.ones(count)
        measured = Measurements.from_covariance(["mu"] * count, table["z"], covariance, offset)
        return measured, np.array(table["mu"])

    table = tomllib.loads((folder / "today.toml").read_text("utf-8"))[data_set]
    if data_set == "cmb":
        covariance = np.array(table["covariance"])
        measured = Measurements.from_covariance(table["quantities"], [0] * 3, covariance)
        return measured, np.array(table["values"])

    rows = [("DV/rd", z, value) for z, value, _ in table["isotropic"]]
    blocks = [[[error**2]] for _, _, error in table["isotropic"]]
    for z, across, error_across, along, error_along, correlation in table["anisotropic"]:
        rows += [("DM/rd", z, across), ("DH/rd", z, along)]
        cross = correlation * error_across * error_along
        blocks.append([[error_across**2, cross], [cross, error_along**2]])
    quantities, redshifts, values = zip(*rows, strict=True)
    covariance = scipy.linalg.block_diag(*blocks)
    return Measurements.from_covariance(quantities, redshifts, covariance), np.array(values)
