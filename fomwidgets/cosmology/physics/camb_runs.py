"""Runs of CAMB, and the folder that keeps their results from one process to the next."""

import hashlib
import importlib
import os
import re
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from functools import lru_cache, partial, wraps
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from fomwidgets.core import calculus
from fomwidgets.core.checks import within
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import EV_PER_OMEGA_NU
from fomwidgets.cosmology.physics.fiducial import Cosmology

Point = dict[str, float]
Arrays = dict[str, Array]

SHIPPED = Path(__file__).parents[1] / "data"
_INSTALL = 'Run: pip install "camb>=2.0.2" pyccl'
_EDITION = 1  # raise it when a stored function changes, so that its old files are not used


def required(name: str) -> Any:
    """Import "camb" or "pyccl". If it is missing or too old, say how to install it."""
    try:
        module = importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"This survey needs the 'lensing' extra. {_INSTALL}") from error
    if name == "camb" and [*map(int, re.findall(r"\d+", module.__version__))] < [2, 0, 2]:
        # With those, a 3×2pt FoM comes out 15 to 25% too high.
        raise ImportError(f"CAMB {module.__version__} gives unreliable derivatives. {_INSTALL}")
    return module


def in_range(cosmology: Cosmology) -> Cosmology:
    """Refuse a fiducial point about which CAMB cannot take our steps."""
    within(cosmology.omegam, "omegam", 0.1, 0.7)
    within(cosmology.omegab / cosmology.omegam, "omegab / omegam", 0.05, 0.5)
    within(cosmology.omegak, "omegak", -0.2, 0.2)
    within(cosmology.w0, "w0", -2, -0.3)
    within(cosmology.w0 + cosmology.wa, "w0 + wa", -5, -0.3)
    within(cosmology.mnu, "mnu (in eV)", 0, 1)
    within(cosmology.ns, "ns", 0.7, 1.3)
    within(cosmology.sigma8, "sigma8", 0.4, 1.5)
    return cosmology


def settings(point: Point, massive: int = 3, **options: Any) -> Any:
    """CAMB's parameters for `background.WITH_NEFF` and ns; and for logA and tau, if the point has them."""
    found = required("camb").CAMBparams(**options)
    found.set_cosmology(
        H0=100 * point["h"],
        ombh2=point["ombh2"],
        omch2=point["ommh2"] - point["ombh2"] - point["mnu"] / EV_PER_OMEGA_NU,
        omk=point["omegak"],
        mnu=point["mnu"],
        num_massive_neutrinos=massive,
        nnu=point["neff"],
        tau=point.get("tau"),
    )
    found.set_dark_energy(w=point["w0"], wa=point["wa"], dark_energy_model="ppf")
    amplitude = np.exp(point["logA"]) if "logA" in point else 20
    found.InitPower.set_params(ns=point["ns"], As=1e-10 * amplitude)
    return found


def matter_run(point: Point, **sampling: Any) -> Any:
    """CAMB's results for the matter alone, at the redshifts and wavenumbers of `sampling`."""
    given = settings(point, WantCls=False, Want_CMB=False, DoLensing=False)
    return required("camb").get_results(given.set_matter_power(silent=True, **sampling))


def slopes(observable: Callable[[Point], Array], center: Point, steps: Point) -> Array:
    """∂ observable / ∂θ for each θ of `steps`, shape (steps, ...). A step in mnu stops at 0."""
    point, widths = np.array([center[name] for name in steps]), [*steps.values()]
    allowed = partial(np.maximum, [0 if name == "mnu" else -np.inf for name in steps])

    def at(rows: Array) -> Array:
        moved = (dict(zip(steps, row, strict=True)) for row in allowed(rows).tolist())
        return np.array([observable(center | values) for values in moved])

    share_taken = calculus.slopes(allowed, point, widths).diagonal()
    return (calculus.slopes(at, point, widths).T / share_taken).T


def on_disk(name: str, key: object, compute: Callable[[], Arrays]) -> Arrays:
    """What `compute` returns, from a file if this version of CAMB has computed it before."""
    folder = os.environ.get("FOMWIDGETS_CACHE") or platformdirs.user_cache_path("fomwidgets")
    digest = hashlib.sha256(repr((key, required("camb").__version__, _EDITION)).encode())
    path = Path(folder, f"{name}-{digest.hexdigest()[:24]}.npz")
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):  # none yet, or a damaged one
        return _load(path)
    arrays = compute()
    with suppress(OSError):  # a folder that cannot be written only costs time
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            np.savez(Path(scratch) / path.name, allow_pickle=False, **arrays)
            (Path(scratch) / path.name).replace(path)
    return arrays


def template(compute: Callable[[Cosmology], Arrays]) -> Callable[[Cosmology], Arrays]:
    """Keep a function's results on disk. That for the default cosmology ships with the package."""

    @lru_cache(maxsize=4)
    def kept(cosmology: Cosmology) -> Arrays:
        if cosmology == Cosmology():
            return _load(SHIPPED / f"{compute.__name__}.npz")
        return on_disk(compute.__name__, astuple(in_range(cosmology)), lambda: compute(cosmology))

    return wraps(compute)(lambda cosmology: kept(cosmology))


def _load(path: Path) -> Arrays:
    with path.open("rb") as file, np.load(file) as arrays:
        return {name: arrays[name].astype(float) for name in arrays}
