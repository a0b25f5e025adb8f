"""Converting the CMB's acoustic angle, which samplers vary in place of h, to h.

Left as a parameter of its own, it would be marginalized, and with it what the CMB says of h, w0,
wa and curvature.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from fomwidgets.core.errors import InputError, quoted
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import EV_PER_OMEGA_NU, HELD_BY_DEFAULT, is_cosmological
from fomwidgets.cosmology.physics import background

# CosmoMC's 100 θ_MC, CLASS's 100 θ_s and CAMB's 100 θ* over θ*, near Planck's cosmology.
_OVER_THETA_STAR = {"theta": 99.980, "theta_s": 100.054, "thetastar": 100.0}

# Where the center is unknown: Planck 2018 VI, table 2.
_FIDUCIAL = {"ombh2": 0.02237, "omch2": 0.1200, **HELD_BY_DEFAULT}
_FIDUCIAL_THETA_STAR = 0.0104110

_VARIED = ("ombh2", "omch2", "ommh2", "omegak", "w0", "wa", "mnu", "neff", "h")
# These move θ too, but not in `background`, or not independently of h. In lower case.
_BEYOND = (
    "yhe",
    "meffsterile",
    "m_ncdm",
    "omnuh2",
    "omegam",
    "omegab",
    "omegac",
    "omegade",
)
_STEP = 1e-5
_FINEST = 2e-5  # in 100 θ: no survey measures it so well, and none measures θ so badly


def angles(names: Sequence[str]) -> list[str]:
    """Those of `names` that are an acoustic angle. In another field, theta could be anything."""
    return [name for name in names if name in _OVER_THETA_STAR and is_cosmological(names)]


def with_h_for_theta(fisher: Fisher, h: float | None = None) -> Fisher:
    """Return Jᵀ F J, where J is the identity but for θ's row, ∂θ/∂(h and the other parameters).

    J is taken at the center, with `h` if given, or else the h that gives the center's θ.
    """
    if not angles(fisher.names) or {"h", "H0"}.intersection(fisher.names):
        return fisher
    angle = angles(fisher.names)[0]
    fisher = _in_hundreds(fisher, angle)
    _check(fisher, angle)
    names = tuple("h" if name == angle else name for name in fisher.names)
    varied = [name for name in names if name in _VARIED]
    center, factor = fisher.centers, _OVER_THETA_STAR[angle]
    massive = 3 if "mnu" in names else 1  # as in Planck's runs

    point = _FIDUCIAL | center
    if "ommh2" in names:
        point.setdefault("ommh2", _matter(point))
    target = center[angle] / factor if angle in center else _FIDUCIAL_THETA_STAR
    point["h"] = _h_for(target, point, massive) if h is None else h
    if h is not None or all(name in center for name in (angle, *varied) if name != "h"):
        center["h"] = point["h"]

    row = names.index("h")
    jacobian = np.eye(len(names))
    for name in varied:
        steps = [point | {name: point[name] + step} for step in (-_STEP, _STEP)]
        below, above = _theta_star(steps, massive)
        jacobian[row, names.index(name)] = factor * (above - below) / (2 * _STEP)
    if not np.isfinite(jacobian).all():
        raise _no_cosmology(angle, point)
    center.pop(angle, None)
    return Fisher(names, jacobian.T @ fisher.matrix @ jacobian, center)


def _in_hundreds(fisher: Fisher, angle: str) -> Fisher:
    """The matrix with 100 times the angle, if its center or its error shows that it has the angle itself."""
    center = fisher.centers
    if not (0.009 < center[angle] < 0.012 if angle in center else fisher.sigma(angle) < _FINEST):
        return fisher
    scale = np.where(np.array(fisher.names) == angle, 100, 1)
    return Fisher(
        fisher.names,
        fisher.matrix / np.outer(scale, scale),
        {n: x * (100 if n == angle else 1) for n, x in center.items()},
    )


def _check(fisher: Fisher, angle: str) -> None:
    if beyond := [name for name in fisher.names if name.lower() in _BEYOND]:
        raise InputError(
            f"It has {angle!r} and no h, and {angle!r} cannot be converted to h while "
            f"{quoted(beyond)} varies. Write the matrix with H0, or read the chain."
        )
    if fisher.sigma(angle) < _FINEST or not 0.9 < fisher.centers.get(angle, 1) < 1.2:
        raise InputError(
            f"{angle!r} is taken as 100 times the acoustic angle, about 1.04, which its center or "
            "error rules out.",
            "names.theta",
            "Rescale it, or pass names= with another name for it.",
        )


def _matter(point: Mapping[str, float]) -> float:
    return point.get("ommh2", point["ombh2"] + point["omch2"] + point["mnu"] / EV_PER_OMEGA_NU)


def _theta_star(points: Sequence[Mapping[str, float]], massive: int) -> Array:
    complete = [{**point, "ommh2": _matter(point)} for point in points]
    rows = np.array([[point[name] for name in background.WITH_NEFF] for point in complete])
    return background.distances(rows, background.grid(()), massive).theta_star


def _h_for(theta_star: float, point: Mapping[str, float], massive: int) -> float:
    """Invert θ*(h), which rises, by interpolation. NaN if no h from 0.2 to 1.5 gives it."""
    h = np.linspace(0.2, 1.5, 1301)
    thetas = _theta_star([{**point, "h": value} for value in h], massive)
    valid = np.isfinite(thetas)
    if not valid.any():
        return np.nan
    return float(np.interp(theta_star, thetas[valid], h[valid], left=np.nan, right=np.nan))


def _no_cosmology(angle: str, point: Mapping[str, float]) -> InputError:
    values = quoted(f"{name} = {point[name]:g}" for name in (angle, *_VARIED) if name in point)
    return InputError(
        f"Converting {angle!r} to h needs the center's cosmology, and {values} cannot be one. "
        "Give the true center, or none."
    )
