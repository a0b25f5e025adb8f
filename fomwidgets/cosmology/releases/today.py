"""Built-in present-day data: the table of data sets, and `today`, which joins them."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy

from fomwidgets.core.checks import positive, repeated
from fomwidgets.core.entries import Built
from fomwidgets.core.errors import InputError, quoted, unknown
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import HELD_BY_DEFAULT, PARAMETERS, Names, standard_name
from fomwidgets.core.record import Call
from fomwidgets.cosmology.physics import background
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.physics.measurements import STEPS, Measurements
from fomwidgets.cosmology.releases import planck
from fomwidgets.cosmology.releases.distances import Observed
from fomwidgets.cosmology.surveys.paper import today_2010
from fomwidgets.data.base import BAO, CMB, OWN, SUPERNOVAE, Items
from fomwidgets.data.likelihood import Likelihood

Settings = tuple[Names, Items]  # what `today` frees, and what it holds at other values

_FOLDER = files("fomwidgets.cosmology") / "data"


class DataSet(NamedTuple):
    """One published data set.

    Attributes
    ----------
    observations
        What it uses. Two sets that use the same cannot be joined; all supernova sets share nearby ones.
    read
        Gives, from its name, what it measured of the background and the values found.
    names, unmodelled, loose
        As for `Likelihood`. Most sets have no `names` of their own, and follow the background's.
    spectra, outside
        For the full CMB: its further residuals, from points and their θ*; and the limits of those.
    """

    observations: str
    citation: str
    read: Callable[[str], Observed]
    names: tuple[str, ...] = ()
    unmodelled: tuple[str, ...] = ()
    loose: tuple[str, ...] = ()
    spectra: Callable[[Array, Array], Array] | None = None
    outside: Callable[[Array], Mapping[str, Array]] | None = None


def _bao(name: str) -> Observed:
    table = tomllib.loads((_FOLDER / "today.toml").read_text("utf-8"))[name]
    rows = [("DV/rd", z, value) for z, value, _ in table["isotropic"]]
    blocks = [[[error**2]] for _, _, error in table["isotropic"]]
    for z, across, error_across, along, error_along, correlation in table["anisotropic"]:
        rows += [("DM/rd", z, across), ("DH/rd", z, along)]
        cross = correlation * error_across * error_along
        blocks.append([[error_across**2, cross], [cross, error_along**2]])
    quantities, redshifts, values = zip(*rows, strict=True)
    covariance = scipy.linalg.block_diag(*blocks)
    return Measurements.from_covariance(quantities, redshifts, covariance), np.array(values)


def _supernovae(name: str) -> Observed:
    table = json.loads((_FOLDER / "supernovae.json").read_text("utf-8"))[name]
    z, covariance = table["z"], np.array(table["covariance"])
    measured = Measurements.from_covariance(["mu"] * len(z), z, covariance, np.ones(len(z)))
    return replace(measured, is_spline=True), np.array(table["mu"])


def _three_numbers(name: str) -> Observed:
    table = tomllib.loads((_FOLDER / "today.toml").read_text("utf-8"))[name]
    values, covariance = np.array(table["values"]), np.array(table["covariance"])
    return Measurements.from_covariance(table["quantities"], [0] * 3, covariance), values


def _angle(name: str) -> Observed:
    """The spectra need θ*, which has no weight of its own."""
    return Measurements(("theta*",), (0.0,), np.empty((0, 1))), np.zeros(1)


_BEYOND_SPECTRA = ("nrun", "r", "yhe")
PUBLISHED = {
    "desi-dr2": DataSet(BAO, "DESI DR2, arXiv:2503.14738", _bao),
    "planck": DataSet(
        CMB,
        "Planck 2018, arXiv:1907.12875 and 1807.06210",
        _angle,
        planck.PARAMETERS,
        _BEYOND_SPECTRA,
        spectra=planck.residuals,
        outside=planck.outside,
    ),
    "cmb": DataSet(
        CMB,
        "Lemos & Lewis, arXiv:2302.12911",
        _three_numbers,
        background.PARAMETERS,  # the three numbers hold only for the standard N_eff
        ("logA", "As", "As1e9", "sigma8", "S8", "ns", "tau", "alens", *_BEYOND_SPECTRA),
        ("w0", "wa", "omegak"),  # the angle alone lets h run from 0 to far beyond 1 along these
    ),
    "union3": DataSet(SUPERNOVAE, "Union3, Rubin et al. 2023", _supernovae),
    "pantheon": DataSet(SUPERNOVAE, "Pantheon, Scolnic et al. 2018", _supernovae),
    "dovekie": DataSet(SUPERNOVAE, "Popovic et al., arXiv:2511.07517", _supernovae),
}
CITATIONS = {name: data_set.citation for name, data_set in PUBLISHED.items()}

DATA_SETS = (
    "desi-dr2+planck+dovekie",
    "desi-dr2+planck",
    "desi-dr2+planck+union3",
    "desi-dr2+cmb",
    *(f"desi-dr2+cmb+{name}" for name in ("union3", "pantheon", "dovekie")),
    "2010",
)
"""The usual combinations, which menus offer. The first is the default."""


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
        return _built_in(_parts(str(name)), checked_settings(free, fixed))
    if tuple(free):
        raise InputError("The 2010 data are a Fisher matrix, so no more can be freed in them.")
    return _of_2010().fix_at(dict(fixed)) if fixed else _of_2010()


def observed(name: str) -> Observed:
    """What one of the `PUBLISHED` sets measured, and the values found."""
    return PUBLISHED[name].read(name)


def is_built_in(word: str) -> bool:
    """Whether a word on the command line is meant for `today`, even if it is misspelt in part."""
    parts = {part.strip() for part in word.lower().split("+")}
    is_path = bool(Path(word).suffix) or Path(word).name != word
    return word == "2010" or (not parts.isdisjoint(PUBLISHED) and not is_path)


def checked_settings(free: Iterable[str], fixed: Mapping[str, float] | None) -> Settings:
    """The `free` and `fixed` of `today`, in a standard order."""
    free = [*map(standard_name, [free] if isinstance(free, str) else free)]
    fixed = {standard_name(name): value for name, value in (fixed or {}).items()}
    for name in (*free, *fixed):
        if name not in planck.HELD:
            raise unknown("parameter that these data can free or hold:", name, planck.HELD)
        if name in free and name in fixed:
            raise InputError(f"{name!r} cannot be both free and fixed. Choose one.")
    for name, value in fixed.items():
        Cosmology(**{name: value}) if name in background.PARAMETERS else positive(value, name)
    return tuple(sorted(set(free))), tuple((name, float(fixed[name])) for name in sorted(fixed))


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
    if twice := repeated(PUBLISHED[part].observations for part in parts):
        same = [part for part in parts if PUBLISHED[part].observations == twice[0]]
        raise InputError(f"{quoted(same)} share observations, which would count twice. Choose one.")
    return tuple(part for part in PUBLISHED if part in parts)


@cache
def _of_2010() -> Fisher:
    probe = Built(today_2010().probe, Call("today", ("2010",)))
    probe.is_shareable = True
    return Fisher.of(probe)


@lru_cache(maxsize=64)  # the same object again, so that its posteriors are found in the cache
def _built_in(contains: Names, settings: Settings) -> Likelihood:
    parts, values = zip(*map(observed, contains), strict=True)
    joined = sum(parts[1:], parts[0]), np.concatenate(values)
    likelihood = likelihood_of(joined, settings, *(PUBLISHED[name] for name in contains))
    keywords = {"free": settings[0], "fixed": dict(settings[1])}
    call = Call("today", ("+".join(contains),), {key: x for key, x in keywords.items() if x})
    published = partial(replace, contains=contains, built_in=True)
    variants = {name: published(x) for name, x in likelihood.variants.items()}
    return published(likelihood, variants=variants, made_by=call)


def likelihood_of(observed: Observed, settings: Settings, *data_sets: DataSet) -> Likelihood:
    """The likelihood of these data sets, whose measurements of the background are `observed`."""
    free, fixed = settings
    lead = max(data_sets, key=lambda data_set: len(data_set.names))
    names = lead.names or background.WITH_NEFF
    if beyond := [name for name in (*free, *dict(fixed)) if name not in names]:
        raise InputError(
            f"These data cannot free {beyond[0]!r}, or hold it at another value. Use 'planck' as the CMB."
        )
    usual = HELD_BY_DEFAULT | {name: x for name, x in planck.HELD.items() if name in names}
    ranges = {name: limits for name in names if (limits := PARAMETERS[name].limits)}
    model = _Residuals(*observed, lead.spectra)
    degenerate = Likelihood(
        names=names,
        start=np.array([planck.START[name] for name in names]),
        steps=np.pad(STEPS, (0, len(names)), "edge")[: len(names)],
        residuals=model,
        held={name: x for name, x in (usual | dict(fixed)).items() if name not in free},
        bounds={"mnu": ranges.pop("mnu")},
        contains=(OWN,),
        ranges=ranges,
        unmodelled=lead.unmodelled,
        observations=tuple(x.observations for x in data_sets if x.observations),
        loose=() if data_sets[1:] else lead.loose,
        outside=lead.outside,
    )
    if lead.spectra or degenerate.held.get("mnu") != HELD_BY_DEFAULT["mnu"]:
        return degenerate
    # The usual convention: one neutrino holds the minimal mass, and three share any other. The
    # choice moves θ* by 0.8σ, and Δχ² by 0.4.
    return replace(degenerate, residuals=replace(model, massive=1), variants={"mnu": degenerate})


@dataclass(frozen=True, eq=False)
class _Residuals:
    """A class, not a closure, so that a likelihood can be sent to a worker."""

    measurements: Measurements
    data: Array
    spectra: Callable[[Array, Array], Array] | None
    massive: int = 3

    takes_history = follows_history = True

    def unresolved(self, points: Array, history: Array) -> Array:
        return self.measurements.unresolved(points[:, : len(background.WITH_NEFF)], history)

    def __call__(self, points: Array, history: Array | None = None) -> Array:
        late = points[..., : len(background.WITH_NEFF)]
        predicted = self.measurements.predict(late, self.massive, history=history)
        residuals = (predicted - self.data) @ self.measurements.whitening.T
        if "theta*" not in self.measurements.quantities:
            return residuals
        if not self.spectra:
            excess = _early_excess(late) if history is None else np.zeros(late.shape[:-1])
            return np.concatenate([residuals, excess[..., None]], axis=-1)
        theta_star = predicted[..., self.measurements.quantities.index("theta*")]
        return np.concatenate([residuals, self.spectra(points, theta_star)], axis=-1)


def _early_excess(points: Array) -> Array:
    """A residual that is zero unless dark energy outweighs matter at recombination.

    The real CMB rules that out, but its three numbers can be matched there a second time, at w ≈ 0.03.
    """
    ommh2, _, h, _, w0, wa = np.moveaxis(points[..., :6], -1, 0)
    today = (h**2 / ommh2 - 1).clip(1e-30)
    return 10 * (np.log(today) - 3 * (w0 + wa) * np.log(background.PIVOT) - 3 * wa).clip(0)
