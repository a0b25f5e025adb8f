"""Which parameter names mean the same, and which follow from others.

A `Fisher` asks this module when two matrices meet. With `sigma8`, it is the only cosmology
below ``cosmology/``.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from fomwidgets.core.errors import InputError, quoted
from fomwidgets.core.linalg import Array
from fomwidgets.core.sigma8 import sigma8

HELD_BY_DEFAULT = {"w0": -1.0, "wa": 0.0, "omegak": 0.0, "mnu": 0.06, "neff": 3.044}
"""Data that lack one of these were analysed with it fixed, and at this value unless they say."""

LOWER_BOUNDS = {"mnu": 0.0, "neff": 0.0, "alens": 0.0}
"""No prior is stretched below these."""

EV_PER_OMEGA_NU = 94.07 / (HELD_BY_DEFAULT["neff"] / 3) ** 0.75
"""Σm_ν / (Ω_ν h²), as in CAMB."""

# Each name's other spellings, in lower case and without punctuation. They are those of CAMB, CLASS, Cobaya,
# CosmoMC, CosmoSIS, MontePython, CCL and cosmicfishpie.
_SPELLINGS = {
    "w0": "w wo w0fld wde w0de",
    "wa": "wafld wade",
    "omegam": "om om0 omegam0 omegamatter omegamcamb",
    "omegab": "ob ob0 omegab0",
    "omegak": "ok omk ok0 omegak0",
    "omegade": "ode ol ol0 oml omegaq omegav omegal omegal0 omegalambda omegalambda0 omegade0 omegafld",
    "ommh2": "omegamh2 omh2",
    "ombh2": "omegabh2 obh2",
    "h": "",
    "ns": "",
    "sigma8": "sig8",
    "mnu": "summnu summnunh summnuih mnunh mnuih mnucamb mncdmtot",
    "neff": "nnu neffcamb",
    "omch2": "omegach2 omegacdmh2",
    "omegac": "",
    "omnuh2": "omeganuh2",
    "H0": "hubble",
    "As": "",
    "As1e9": "109as 1e9as as109",
    "logA": "ln1010as log1e10as ln1e10as lnas1e10",
    "S8": "",
    "w0wa": "w0pluswa",
}
_STANDARD = {
    key.lower(): name for name, keys in _SPELLINGS.items() for key in (name, *keys.split())
}


@lru_cache(maxsize=4096)
def _likeness(name: str) -> str:
    """A key that is equal for names which probably mean the same parameter."""
    key = re.sub(r"[\W_]", "", name).lower()
    return _STANDARD.get(key, key)


_DARK_ENERGY = {"w0", "wa"}
_EXPANSION = {"w0", "wa", "omegak"}
_LATE = {*_EXPANSION, "omegam", "omegab", "omegac", "omegade", "sigma8", "S8"}


def standard_name(name: str) -> str:
    """Our spelling of a cosmological parameter; any other name comes back untouched.

    So do the names whose meaning depends on the code, which its reader must translate: ``omega_m``
    and ``omega_b`` (Ω or Ω h²), ``h0`` and ``hubble`` (h or H0), ``s8`` (σ8 or S8).
    """
    ambiguous = re.fullmatch(r"omega_[mbc]|h_?0|hubble|H|s8", name)
    return _likeness(name) if _likeness(name) in _SPELLINGS and not ambiguous else name


def check_spelling(
    names: Collection[str], expected: Collection[str], argument: str = "rename"
) -> None:
    """Refuse a name that looks like an expected one which is missing.

    It would be marginalized as a parameter of its own, and its information silently lost.
    """
    missing = {_likeness(name): name for name in expected if name not in names}
    for name in names:
        if name not in expected and (meant := missing.get(_likeness(name))):
            raise InputError(
                f"{name!r} looks like another spelling of {meant!r}.",
                argument,
                f"If it is the same parameter, call it {meant!r}, as .rename({{{name!r}: {meant!r}}}) "
                "does; if not, give it a name that is less alike.",
            )


def is_cosmological(names: Iterable[str]) -> bool:
    """Whether these names are a cosmologist's. An ``h`` alone could be anyone's."""
    return any(name in _SPELLINGS and name != "h" for name in names)


# Every convertible parameter is a function of these. Their values here serve only as a last resort
# for a matrix with no center: Euclid's fiducial point (Blanchard et al. 2020).
_BASE = {"ommh2": 0.143648, "ombh2": 0.022445, "h": 0.67, "logA": 3.05, "ns": 0.96}
_BASE |= {name: HELD_BY_DEFAULT[name] for name in ("omegak", "w0", "wa", "mnu", "neff")}
_SIGNED = ("omegak", "omegade", "w0", "wa", "w0wa", "mnu", "omnuh2")


_DERIVED: dict[str, Callable[[Any], Any]] = {
    "omegam": lambda p: p.ommh2 / p.h**2,
    "omegab": lambda p: p.ombh2 / p.h**2,
    "omegade": lambda p: 1 - p.omegak - p.ommh2 / p.h**2,
    "omch2": lambda p: p.ommh2 - p.ombh2 - p.mnu / EV_PER_OMEGA_NU,
    "omegac": lambda p: (p.ommh2 - p.ombh2 - p.mnu / EV_PER_OMEGA_NU) / p.h**2,
    "omnuh2": lambda p: p.mnu / EV_PER_OMEGA_NU,
    "w0wa": lambda p: p.w0 + p.wa,
    "H0": lambda p: 100 * p.h,
    "As": lambda p: 1e-10 * np.exp(p.logA),
    "As1e9": lambda p: 0.1 * np.exp(p.logA),
    "sigma8": sigma8,
    "S8": lambda p: sigma8(p) * np.sqrt(p.ommh2 / p.h**2 / 0.3),
}
CONVERTIBLE = (*_BASE, *_DERIVED)
_AMPLITUDES = {"logA", "As", "As1e9", "sigma8", "S8"}


class Conversion(NamedTuple):
    """New `names`, the Jacobian ∂old/∂new, and the `values` of the new ones where it was taken."""

    names: tuple[str, ...]
    jacobian: Array
    values: dict[str, float]


def conversion(
    names: tuple[str, ...], basis: tuple[str, ...], *centers: Mapping[str, float]
) -> Conversion | None:
    """Rewrite those `names` that follow from `basis` and the other names; None if none does.

    The Jacobian is taken where `centers` say, the first taking precedence.
    """
    independent, dependent = _split(names, basis)
    if not dependent:
        return None
    own, *others = (
        [item for item in center.items() if item[0] in CONVERTIBLE] for center in centers
    )
    held = [
        (name, value)
        for name, value in HELD_BY_DEFAULT.items()
        if name in _BASE and name not in names
    ]
    known = (*own, *held, *(item for other in others for item in other), *_BASE.items())
    return _conversion(names, independent, dependent, known)


def expressed(
    values: Mapping[str, Array], names: tuple[str, ...], complete: bool = False
) -> dict[str, Array]:
    """`values`, each of shape (N,), with those of the `names` that follow from them added.

    Unlike a `Conversion`, this is not linearized. To be `complete`, it takes whatever the values
    leave open from the usual cosmology.
    """
    missing = tuple(name for name in names if name not in values and name in CONVERTIBLE)
    given = tuple(name for name in values if name in CONVERTIBLE)
    if not missing or not given:
        return dict(values)
    known, derivable = _derivable(given, missing)
    if not (wanted := missing if complete else derivable):
        return dict(values)
    if len(_AMPLITUDES & {*known}) == 1 < len(known) and _AMPLITUDES.isdisjoint(wanted):
        known = tuple(name for name in known if name not in _AMPLITUDES)  # it sets only logA
    base = SimpleNamespace(**dict(zip(_BASE, _base_points(values, known), strict=True)))
    return {name: _value(name, base) for name in wanted} | dict(values)


def would_depend(names: tuple[str, ...], name: str, tested: Collection[str] = ()) -> bool:
    """Whether data that measure these `names` would feel an extension of ΛCDM that they lack."""
    if name not in HELD_BY_DEFAULT or varies(name, names):
        return False
    measured = {other for other in names if other in CONVERTIBLE}
    if name not in _EXPANSION:  # the neutrinos, which a fit to the CMB or to the growth feels
        return len(measured - {*tested}) > 2 or (
            len(measured) > 1 and bool(measured & {"sigma8", "S8"})
        )
    # Whatever feels dark energy feels all of it, and the curvature too.
    return bool(measured & _DARK_ENERGY) or len(measured) > (1 if measured & _LATE else 2)


def fiducial_values(names: tuple[str, ...], centers: Mapping[str, float]) -> dict[str, float]:
    """A value for each name: its center, or else the usual cosmology's, or else 0."""
    if centers.keys() >= {*names}:
        return dict(centers)
    known = (*(item for item in centers.items() if item[0] in CONVERTIBLE), *_BASE.items())
    base = SimpleNamespace(**dict(zip(_BASE, _solve(known), strict=True)))
    usual = {name: float(_value(name, base)) if name in CONVERTIBLE else 0.0 for name in names}
    return usual | dict(centers)


@lru_cache(maxsize=1024)
def _derivable(
    given: tuple[str, ...], wanted: tuple[str, ...]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """An independent set of the `given` names, and the `wanted` ones that follow from it."""
    known = independent_names(tuple(sorted(given, key=CONVERTIBLE.index)))
    held = tuple(n for n in HELD_BY_DEFAULT if n not in wanted and not varies(n, known))
    return known, tuple(name for name in wanted if varies(name, known + held))


def _base_points(values: Mapping[str, Array], known: tuple[str, ...]) -> Array:
    """The base parameters, shape (base, N), at which the `known` ones have these values."""
    zero = np.zeros(len(values[known[0]]))
    points = np.array([zero + values.get(name, usual) for name, usual in _BASE.items()])
    derived = [name for name in known if name not in _BASE]
    if not derived:
        return points
    # Newton's method, in the base parameters that the derived ones stand in for.
    completion = independent_names((*known, *HELD_BY_DEFAULT, *_BASE))
    unknowns = [i for i, name in enumerate(_BASE) if name not in completion]
    steps = 1e-30j * np.eye(len(_BASE))[:, unknowns, None]
    target = np.array([values[name] for name in derived]).reshape(len(derived), -1)
    growing = [
        name in _AMPLITUDES for name in derived
    ]  # exponentially, so solve for their logarithms
    with np.errstate(all="ignore"):  # an impossible point comes out as NaN
        for _ in range(12):
            base = SimpleNamespace(**dict(zip(_BASE, points[:, None] + steps, strict=True)))
            found = np.array([_value(name, base) for name in derived])
            slopes, misses = np.moveaxis(found.imag, -1, 0) / 1e-30, target - found[:, 0].real
            misses[growing] = (found[:, 0].real * np.log(target / found[:, 0].real))[growing]
            slopes[np.linalg.det(slopes) == 0] = np.nan
            step = np.linalg.solve(slopes, misses.T[..., None])[..., 0].T
            points[unknowns] += step
            if not (np.abs(step) > 1e-7).any():
                break
    return np.where((np.abs(step) > 1e-3).any(axis=0), np.nan, points)


def _value(name: str, base: Any) -> Any:
    return _DERIVED[name](base) if name in _DERIVED else getattr(base, name)


@lru_cache(maxsize=1024)
def varies(name: str, names: tuple[str, ...]) -> bool:
    """Whether `names` leave a parameter free: as omegam with omegade does omegak."""
    return name in names or (name in CONVERTIBLE and name not in independent_names((*names, name)))


@lru_cache(maxsize=1024)
def independent_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """The names, without any that is a function of earlier ones."""
    kept: list[str] = []
    span = np.zeros((0, len(_BASE)))
    for name in dict.fromkeys(names):
        if name in CONVERTIBLE:
            gradient = _evaluate((name,), np.array(list(_BASE.values())))[1]
            wider = np.vstack([span, gradient / np.linalg.norm(gradient)])
            if np.linalg.matrix_rank(wider, tol=1e-9) == len(span):
                continue
            span = wider
        kept.append(name)
    return tuple(kept)


@lru_cache(maxsize=1024)
def _split(
    names: tuple[str, ...], basis: tuple[str, ...]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The independent convertible parameters, `basis` first, and the names that follow from them."""
    held = tuple(n for n in HELD_BY_DEFAULT if not varies(n, names) and not varies(n, basis))
    candidates = independent_names(held + basis + names)
    independent = tuple(n for n in candidates if n in CONVERTIBLE and n not in held)
    return independent, tuple(name for name in names if name not in candidates)


@lru_cache(maxsize=1024)
def _conversion(
    names: tuple[str, ...],
    independent: tuple[str, ...],
    dependent: tuple[str, ...],
    known: tuple[tuple[str, float], ...],
) -> Conversion:
    point = _solve(known)
    complete = independent_names((*independent, *HELD_BY_DEFAULT, *_BASE))
    values, gradients = _evaluate(complete, point)
    slopes = np.linalg.solve(gradients.T, _evaluate(dependent, point)[1].T).T
    size = np.abs(slopes) * np.linalg.norm(gradients, axis=1)
    slopes[size < 1e-12 * size.max(axis=1, keepdims=True)] = 0

    rows = {name: {name: 1.0} for name in names}
    for name, row in zip(dependent, slopes, strict=True):
        rows[name] = {new: slope for new, slope in zip(independent, row, strict=False) if slope}
    new_names = tuple(dict.fromkeys(new for row in rows.values() for new in row))
    jacobian = np.array([[row.get(new, 0.0) for new in new_names] for row in rows.values()])
    return Conversion(new_names, jacobian, dict(zip(complete, values.tolist(), strict=True)))


def _solve(known: tuple[tuple[str, float], ...]) -> Array:
    """The base point at which the first independent set in `known` has its values."""
    names = independent_names(tuple(name for name, _ in known))
    given = dict(reversed(known))
    target = np.array([given[name] for name in names])
    point = np.array(list(_BASE.values()))
    plausible = all(given[n] > 0 for n in names if n not in _SIGNED)
    for _ in range(50 * plausible):
        values, gradients = _evaluate(names, point)
        step = np.linalg.solve(gradients, target - values)
        if np.abs(step).max() < 1e-13 and 0.2 < point[2] < 1.5:
            return point
        point += step / max(1, 2 * np.abs(step[:5] / point[:5]).max())  # keeps them positive
    raise InputError(
        f"Converting between sets of parameters needs the fiducial cosmology, and "
        f"{quoted(f'{name} = {given[name]:g}' for name in names)} cannot be one. Give the true "
        "center, or none. (h is H0 / 100.)"
    )


def _evaluate(names: tuple[str, ...], point: Array) -> tuple[Array, Array]:
    """The values of `names` at a base point, and their gradients by the complex step."""
    base = SimpleNamespace(
        **dict(zip(_BASE, point[:, None] + 1e-30j * np.eye(len(point)), strict=True))
    )
    values = np.array([_value(name, base) for name in names])
    return values[:, 0].real, values.imag / 1e-30
