"""The growth of structure around a fiducial cosmology: what lensing and cluster surveys share.

CAMB supplies the power spectra, and pyccl everything that is computed from them. Neither is
imported until a survey is built.
"""

import atexit
import inspect
from collections.abc import Callable, Iterable
from dataclasses import asdict, astuple
from functools import lru_cache, partial, wraps
from typing import Any, NamedTuple, ParamSpec

import numpy as np
import scipy

from fomwidgets.core import calculus, linalg
from fomwidgets.core.entries import Built
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import HELD_BY_DEFAULT
from fomwidgets.cosmology.physics import camb_runs
from fomwidgets.cosmology.physics.background import HUBBLE_DISTANCE
from fomwidgets.cosmology.physics.fiducial import Cosmology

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

_GRID = np.expm1(np.linspace(0, np.log1p(MAX_REDSHIFT), 401))
Z, DZ = (_GRID[1:] + _GRID[:-1]) / 2, np.diff(_GRID)
"""The middles and widths of the slices of a line of sight."""

_ALIGNMENT_UNIT = 0.0134  # C₁ ρ_crit, by convention
_MATTER = "delta_matter:delta_matter"  # pyccl's name for the spectra that it uses by default
_KNOWN = 1e-12  # a narrower prior holds a parameter fixed
_K_MAX = 10.0  # 1/Mpc; a power law continues the spectra beyond it
_SCALE_FACTORS = np.linspace(0.1, 1, 28)


class DataVector(NamedTuple):
    """What a survey measures about a fiducial `cosmology`, and how well.

    `expected` gives the data in a universe, and `nuisance` lists their `nuisance_derivatives`.
    `priors` has the 1σ prior of each nuisance parameter: 0 if it is known, ``inf`` if it is free.
    `blocks` yields each independent block of the data, as its index in them and its covariance.
    """

    cosmology: Cosmology
    expected: Callable[[Universe], Array]
    nuisance: list[Array]
    priors: Array
    blocks: Callable[[], Iterable[tuple[tuple[Any, ...], Array]]]

    def whitened(self, changes: Iterable[Array]) -> Array:
        """Each of k changes in the data, as m independent numbers of unit variance: shape (k, m)."""
        solve, stack = partial(scipy.linalg.solve_triangular, lower=True), np.array([*changes])
        parts = [solve(np.linalg.cholesky(c), stack[:, *index].T) for index, c in self.blocks()]
        return np.vstack(parts).T

    def linearized(self) -> tuple[Array, Array]:
        """The `whitened` slopes by `STEPS` and the nuisance parameters, and their matrix with priors."""
        slopes = self.whitened([*derivatives(self.expected, self.cosmology), *self.nuisance])
        priors = np.r_[np.zeros(len(STEPS)), self.priors[self.priors > _KNOWN] ** -2]
        return slopes, slopes @ slopes.T + np.diag(priors)


def builder(name: str, design: Callable[Arguments, Any]) -> Callable[Arguments, Fisher]:
    """Make a builder of Fisher matrices from a class whose `data_vector` method gives a `DataVector`.

    The builder has the arguments and the docstring of the class, which is its ``__wrapped__``.
    """

    @wraps(design, updated=())
    def build(*positional: Arguments.args, **keywords: Arguments.kwargs) -> Fisher:
        data = design(*positional, **keywords).data_vector()
        matrix = linalg.marginal(data.linearized()[1], len(STEPS)).matrix
        return Fisher.of(Built(Fisher(STEPS, matrix, asdict(data.cosmology)).probe, None))

    build.__name__ = build.__qualname__ = name
    vars(build)["__signature__"] = inspect.signature(design).replace(return_annotation=Fisher)
    return build


def derivatives(observable: Callable[[Universe], Array], cosmology: Cosmology) -> Array:
    """∂ observable / ∂θ for each of `STEPS`. It costs 18 runs of CAMB, which are then kept on disk."""
    return camb_runs.slopes(lambda x: observable(universe(Cosmology(**x))), vars(cosmology), STEPS)


def nuisance_derivatives(observable: Callable[[Array], Array], priors: Array) -> list[Array]:
    """∂ observable / ∂ν for each nuisance parameter ν whose prior, as in a `DataVector`, is not 0.

    `observable` takes the shifts of all ν from their fiducial values.
    """
    free = np.eye(len(priors))[priors > _KNOWN]
    origin = np.zeros(len(free))
    return [*calculus.slopes(lambda rows: np.array([*map(observable, rows @ free)]), origin, 1e-4)]


@lru_cache(maxsize=80)  # the universes around four fiducial points
def universe(cosmology: Cosmology, neff: float = HELD_BY_DEFAULT["neff"]) -> Universe:
    """Run CAMB, with the halofit of Takahashi et al. 2012, and hand its spectra to pyccl."""
    pyccl, key = camb_runs.required("pyccl"), (astuple(cosmology), neff)
    spectra = camb_runs.on_disk("matter", key, lambda: _run_camb(cosmology, neff))
    axes = {"a": spectra["a"], "k": spectra["k"]}
    return pyccl.CosmologyCalculator(
        Omega_c=cosmology.omegam - cosmology.omegab - cosmology.omeganu,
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
        pk_linear=axes | {_MATTER: spectra["cold"], "total:total": spectra["all"]},
        pk_nonlin=axes | {_MATTER: spectra["nonlinear"]},
    )


atexit.register(universe.cache_clear)  # pyccl's objects complain if they outlive it


def hubble_distance(universe: Universe, a: Array) -> Array:
    """c/H at these scale factors, in Mpc."""
    return HUBBLE_DISTANCE / universe["h"] / universe.h_over_h0(a)


class LineOfSight:
    """What the angular power spectra at the multipoles `ells` need of a universe, at the redshifts `Z`.

    `lensing` (z', z) is the window of a source at z', times dz'. `alignment` (z,) is the window of unit
    A and n(z). `power` (ℓ, z) is dz (H/c) P / D_M². `cold` (ℓ, z) is √(P_cold / P) in linear theory.
    """

    def __init__(self, universe: Universe, ells: Array) -> None:
        a, horizon, omegam = 1 / (1 + Z), HUBBLE_DISTANCE / universe["h"], universe["Omega_m"]
        radial, hubble = universe.comoving_radial_distance(a), hubble_distance(universe, a)

        def transverse(chi: Array) -> Array:  # sinc of an imaginary number is sinh x / x
            return chi * np.sinc(np.emath.sqrt(-universe["Omega_k"]) * chi / horizon / np.pi).real

        distance, between = transverse(radial), transverse((radial[:, None] - radial).clip(0))
        k, efficiency = (ells + 0.5) / distance[:, None], between * (DZ / distance)[:, None]
        spectra = map(universe.get_linear_power, (_MATTER, "total:total"))
        cold, total = (np.transpose([*map(partial(x, cosmo=universe), k, a)]) for x in spectra)
        nonlinear = np.transpose([*map(universe.nonlin_matter_power, k, a)])
        self.lensing = 1.5 * omegam / horizon**2 * hubble * distance / a * efficiency
        self.alignment = -_ALIGNMENT_UNIT * omegam / universe.growth_factor(a)
        self.power, self.cold = nonlinear * DZ / hubble / distance**2, np.sqrt(cold / total)


def feedback_slope(universe: Universe, ells: Array) -> Array:
    """∂ ln P / ∂ log₁₀ M_c in pyccl's model of Schneider & Teyssier 2015, shape (ℓ, z)."""
    feedback, a = camb_runs.required("pyccl").BaryonsSchneider15, 1 / (1 + Z)
    k = (ells + 0.5) / universe.comoving_angular_distance(a)[:, None]

    def ln_boosts(masses: Array) -> Array:
        boosts = (partial(feedback(log10Mc=mass).boost_factor, universe) for [mass] in masses)
        return np.log([[*map(boost, k, a)] for boost in boosts])

    return calculus.slopes(ln_boosts, np.array([feedback().log10Mc]), 0.05)[0].T


def _run_camb(cosmology: Cosmology, neff: float) -> camb_runs.Arrays:
    point = cosmology.values | {"ns": cosmology.ns, "neff": neff}
    spectra = camb_runs.matter_run(point, redshifts=1 / _SCALE_FACTORS - 1, kmax=_K_MAX)

    # Halofit depends on the amplitude, so it runs only once sigma8 is right.
    spectra.Params.InitPower.As *= (cosmology.sigma8 / spectra.get_sigma8_0()) ** 2
    spectra.Params.NonLinear = camb_runs.required("camb").model.NonLinear_pk
    spectra.Params.NonLinearModel.set_params(halofit_version="takahashi")
    spectra.calc_power_spectra()
    get = partial(spectra.get_linear_matter_power_spectrum, hubble_units=False, k_hunit=False)
    k, z, cold = get("delta_nonu", "delta_nonu")
    total, halofit = (get("delta_tot", "delta_tot", nonlinear=x)[2] for x in (False, True))
    by_redshift = {"a": 1 / (1 + z), "cold": cold, "all": total, "nonlinear": halofit}
    return {name: array[::-1] for name, array in by_redshift.items()} | {"k": k}
