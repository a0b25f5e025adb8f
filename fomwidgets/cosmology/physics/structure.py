"""The growth of structure around a fiducial cosmology: what lensing and cluster surveys share.

CAMB supplies the power spectra, and pyccl everything that is computed from them. Neither is
imported until a survey is built.
"""

import atexit
import inspect
from collections.abc import Callable, Iterable
from dataclasses import asdict, astuple, replace
from functools import lru_cache, partial, wraps
from typing import Any, NamedTuple, ParamSpec

import numpy as np

from fomwidgets.core import linalg
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import EV_PER_OMEGA_NU, HELD_BY_DEFAULT
from fomwidgets.cosmology.physics import camb_runs
from fomwidgets.cosmology.physics.background import HUBBLE_DISTANCE
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.surveys.arguments import fiducial

Arguments = ParamSpec("Arguments")

Universe = Any
"""A `pyccl.Cosmology`, in Mpc and M☉. Its linear power spectrum is that of the cold matter (baryons
and CDM), of which haloes are made; its non-linear one is that of all matter, which bends light.
The linear spectrum of all matter has the name ``total:total``."""

STEPS = {
    "omegam": 0.006,
    "omegab": 0.002,
    "h": 0.03,  # cluster counts barely depend on h, so a shorter step would measure noise
    "omegak": 0.02,
    "w0": 0.04,
    "wa": 0.15,
    "mnu": 0.03,
    "ns": 0.015,
    "sigma8": 0.015,
}
"""The parameters of every result, each with the half-width of its central difference."""

MAX_REDSHIFT = 5.0
NARROWEST_BIN = 0.02

_GRID = np.expm1(np.linspace(0, np.log1p(MAX_REDSHIFT), 401))
Z, DZ = (_GRID[1:] + _GRID[:-1]) / 2, np.diff(_GRID)
"""The middles and widths of the slices of a line of sight."""

_ALIGNMENT_UNIT = 0.0134  # C₁ ρ_crit, by convention
_NUISANCE_STEP = 1e-4
_KNOWN = 1e-12  # a narrower prior holds a parameter fixed
_K_MAX = 10.0  # 1/Mpc; a power law continues the spectra beyond it
_SCALE_FACTORS = np.linspace(0.1, 1, 28)


class Neighbourhood(NamedTuple):
    """A fiducial universe and, for each of `STEPS`, one below, one above, and the gap between."""

    cosmology: Cosmology
    fiducial: Universe
    pairs: tuple[tuple[Universe, Universe, float], ...]

    def derivatives(self, observable: Callable[[Universe], Array]) -> list[Array]:
        """∂ observable / ∂θ for each of `STEPS`, with the others held."""
        return [(observable(above) - observable(below)) / gap for below, above, gap in self.pairs]


class DataVector(NamedTuple):
    """What a survey measures, and how well.

    Attributes
    ----------
    cosmology
        The fiducial point.
    change
        Gives the data expected in a universe, less those at the fiducial point.
    whitened
        Maps a stack of k such changes to m independent numbers of unit variance, shape (k, m).
    slopes
        The stack of the data's derivatives: by `STEPS`, and then the `nuisance_derivatives`.
    priors
        The 1σ prior of each nuisance parameter: 0 if it is known, ``inf`` if it is free.
    """

    cosmology: Cosmology
    change: Callable[[Universe], Array]
    whitened: Callable[[Array], Array]
    slopes: Array
    priors: Array

    def fisher(self) -> Fisher:
        """The matrix over `STEPS`, with the nuisance parameters marginalized."""
        matrix = self._information(self.whitened(self.slopes))
        names = [*STEPS, *(f"nuisance {i}" for i in range(len(matrix) - len(STEPS)))]
        return Fisher(names, matrix, asdict(self.cosmology)).keep(*STEPS)

    def scores(self, universes: Iterable[Universe]) -> Array:
        """F (x̂ − x₀) over `STEPS` for each universe, shape (N, 9), where F is `fisher`.

        x̂ is what a linear fit about the fiducial point x₀ finds from that universe's data, with the
        nuisance parameters fitted too.
        """
        slopes, n = self.whitened(self.slopes), len(STEPS)
        matrix = self._information(slopes)
        scores = self.whitened(np.array([*map(self.change, universes)])) @ slopes.T
        return scores[:, :n] - linalg.solve(matrix[n:, n:], scores[:, n:]) @ matrix[n:, :n]

    def _information(self, slopes: Array) -> Array:
        priors = np.r_[np.zeros(len(STEPS)), self.priors[self.priors > _KNOWN] ** -2]
        return slopes @ slopes.T + np.diag(priors)


class LineOfSight(NamedTuple):
    """What angular power spectra need of a universe, at the redshifts `Z`."""

    lensing: Array  # (z', z): the window of a source at z', times dz'
    alignment: Array  # (z,): the window of unit A and n(z)
    power: Array  # (ℓ, z): dz (H/c) P / D_M²
    cold: Array  # (ℓ, z): the linear density contrast of cold matter, over that of all matter


def returns_fisher(describe: Callable[Arguments, DataVector]) -> Callable[Arguments, Fisher]:
    """Make a builder of Fisher matrices from a function that gives a survey's `DataVector`."""

    @wraps(describe)
    def build(*positional: Arguments.args, **keywords: Arguments.kwargs) -> Fisher:
        return describe(*positional, **keywords).fisher()

    # Otherwise help() would show the return type of `describe`.
    vars(build)["__signature__"] = inspect.signature(describe).replace(return_annotation=Fisher)
    return build


def data_vector(builder: Callable[..., Fisher], **arguments: Any) -> DataVector:
    """The data behind ``builder(**arguments)``, for a builder made by `returns_fisher`."""
    return inspect.unwrap(builder)(**arguments)


def nuisance_derivatives(observable: Callable[[Array], Array], priors: Array) -> list[Array]:
    """∂ observable / ∂ν for each nuisance parameter ν that is not known exactly.

    `observable` takes the shifts of all ν from their fiducial values. `priors` holds the 1σ prior
    of each: 0 if it is known, ``inf`` if it is free.
    """
    shifts = _NUISANCE_STEP * np.eye(len(priors))[priors > _KNOWN]
    return [(observable(shift) - observable(-shift)) / (2 * _NUISANCE_STEP) for shift in shifts]


def neighbourhood(cosmology: Cosmology | None) -> Neighbourhood:
    """The universes around `cosmology`. They cost 19 runs of CAMB, which are then kept on disk."""
    cosmology = fiducial(cosmology)
    camb_runs.camb()
    camb_runs.required("pyccl")
    return _neighbourhood(cosmology)


@lru_cache(maxsize=4)
def _neighbourhood(cosmology: Cosmology) -> Neighbourhood:
    camb_runs.check_range(cosmology)
    atexit.register(_neighbourhood.cache_clear)  # pyccl's objects complain if they outlive it
    pairs = []
    for name, step in STEPS.items():
        low, high = getattr(cosmology, name) - step, getattr(cosmology, name) + step
        if name == "mnu":
            low = max(low, 0)
        below, above = (universe(replace(cosmology, **{name: value})) for value in (low, high))
        pairs.append((below, above, high - low))
    return Neighbourhood(cosmology, universe(cosmology), tuple(pairs))


def universe(cosmology: Cosmology, neff: float = HELD_BY_DEFAULT["neff"]) -> Universe:
    """Run CAMB, with the halofit of Takahashi et al. 2012, and hand its spectra to pyccl."""
    import pyccl

    key = astuple(cosmology), neff
    spectra = camb_runs.on_disk("matter", key, lambda: _run_camb(cosmology, neff))
    axes = {"a": spectra["a"], "k": spectra["k"]}
    return pyccl.CosmologyCalculator(
        Omega_c=_cold_dark_matter(cosmology),
        Omega_b=cosmology.omegab,
        Omega_k=cosmology.omegak,
        h=cosmology.h,
        w0=cosmology.w0,
        wa=cosmology.wa,
        m_nu=cosmology.mnu,
        mass_split="equal",
        Neff=neff,
        n_s=cosmology.ns,
        sigma8=cosmology.sigma8,
        pk_linear=axes
        | {"delta_matter:delta_matter": spectra["cold"], "total:total": spectra["all"]},
        pk_nonlin=axes | {"delta_matter:delta_matter": spectra["nonlinear"]},
    )


def line_of_sight(universe: Universe, ells: Array) -> LineOfSight:
    """Tabulate a universe for these multipoles."""
    a, horizon = 1 / (1 + Z), HUBBLE_DISTANCE / universe["h"]
    radial, hubble = universe.comoving_radial_distance(a), horizon / universe.h_over_h0(a)

    def transverse(chi: Array) -> Array:  # sinc of an imaginary number is sinh x / x
        return chi * np.sinc(np.emath.sqrt(-universe["Omega_k"]) * chi / horizon / np.pi).real

    distance = transverse(radial)
    efficiency = transverse(np.subtract.outer(radial, radial).clip(0)) * (DZ / distance)[:, None]

    def along(spectrum: Callable[[Array, float], Array]) -> Array:
        return np.transpose([spectrum((ells + 0.5) / distance[i], a[i]) for i in range(len(a))])

    all_matter = partial(universe.get_linear_power("total:total"), cosmo=universe)
    return LineOfSight(
        lensing=1.5 * universe["Omega_m"] / horizon**2 * hubble * distance / a * efficiency,
        alignment=-_ALIGNMENT_UNIT * universe["Omega_m"] / universe.growth_factor(a),
        power=along(universe.nonlin_matter_power) * DZ / hubble / distance**2,
        cold=np.sqrt(along(universe.linear_matter_power) / along(all_matter)),
    )


def feedback_slope(universe: Universe, ells: Array) -> Array:
    """∂ ln P / ∂ log₁₀ M_c in pyccl's model of Schneider & Teyssier 2015, shape (ℓ, z)."""
    import pyccl

    a, usual = 1 / (1 + Z), pyccl.BaryonsSchneider15().log10Mc
    k = (ells + 0.5) / universe.comoving_angular_distance(a)[:, None]
    below, above = (pyccl.BaryonsSchneider15(log10Mc=usual + step) for step in (-0.05, 0.05))
    ratios = [
        above.boost_factor(universe, *x) / below.boost_factor(universe, *x)
        for x in zip(k, a, strict=True)
    ]
    return np.log(ratios).T / 0.1


def _run_camb(cosmology: Cosmology, neff: float) -> camb_runs.Arrays:
    camb, point = camb_runs.camb(), cosmology.values | {"ns": cosmology.ns, "neff": neff}
    settings = camb_runs.settings(point, WantCls=False, Want_CMB=False, DoLensing=False)
    settings.set_matter_power(redshifts=1 / _SCALE_FACTORS - 1, kmax=_K_MAX, silent=True)
    spectra = camb.get_results(settings)

    # Halofit depends on the amplitude, so it runs only once sigma8 is right.
    spectra.Params.InitPower.As *= (cosmology.sigma8 / spectra.get_sigma8_0()) ** 2
    spectra.Params.NonLinear = camb.model.NonLinear_pk
    spectra.Params.NonLinearModel.set_params(halofit_version="takahashi")
    spectra.calc_power_spectra()
    found = {}
    for name, matter in {
        "cold": "delta_nonu",
        "all": "delta_tot",
        "nonlinear": "delta_tot",
    }.items():
        k, z, power = spectra.get_linear_matter_power_spectrum(
            matter, matter, hubble_units=False, k_hunit=False, nonlinear=name == "nonlinear"
        )
        found[name] = power[::-1]
    return found | {"a": 1 / (1 + z[::-1]), "k": k}


def _cold_dark_matter(cosmology: Cosmology) -> float:
    return cosmology.omegam - cosmology.omegab - cosmology.mnu / EV_PER_OMEGA_NU / cosmology.h**2
