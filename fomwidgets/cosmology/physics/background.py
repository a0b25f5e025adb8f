"""Distances and sound horizons, with curvature, w0 and wa, radiation and massive neutrinos.

    (H / 100 km/s/Mpc)² a⁴ = ω_γ + ω_ν(a) + ω_bc a + ω_k a² + ω_de a^(1 − 3(w0 + wa)) e^(−3 wa (1 − a))

As in CAMB, N_eff above 3.044 adds massless species, and below it the neutrinos are colder. The
helium fraction follows from ω_b and N_eff by nucleosynthesis.

Everything is an integral of this over nodes that depend only on the redshifts asked for. Only the
redshifts of last scattering and of the drag epoch are fitted, by ``scripts/fit_recombination.py``.
"""

import json
import math
from collections.abc import Mapping
from functools import lru_cache, partial
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from fomwidgets.core import equation_of_state
from fomwidgets.core.jit import kernel, over_rows
from fomwidgets.core.linalg import Array
from fomwidgets.core.parameters import EV_PER_OMEGA_NU, HELD_BY_DEFAULT

PARAMETERS = ("ommh2", "ombh2", "h", "omegak", "w0", "wa", "mnu")
"""The columns of a point."""

WITH_NEFF = (*PARAMETERS, "neff")
"""Those of a point that does not have the standard N_eff."""

Values = Mapping[str, Any]
"""Parameters by name. Either each is one number, or each has shape (N,)."""

HUBBLE_DISTANCE = 2997.92458  # c / (100 km/s/Mpc), in Mpc
PIVOT = 1 / 1076  # a scale factor between last scattering and the drag epoch

_T_CMB = 2.7255  # K, as in CAMB
_CRITICAL = 3 * (1e5 / 3.0856775814913673e22) ** 2 / (8 * math.pi * 6.6743e-11)  # kg/m³ at h = 1
_PHOTONS = 4 * 5.670374419e-8 * _T_CMB**4 / 299792458.0**3 / _CRITICAL
_NEFF = HELD_BY_DEFAULT["neff"]
_MASSLESS = _PHOTONS * 7 / 8 * (4 / 11) ** (4 / 3) * _NEFF

# Panels in −ln a: short where dark energy bends H, long where matter alone does not.
_PANELS = (0, 0.14, 0.28, 0.45, 0.65, 0.9, 1.25, 1.8, 2.6, 3.6, 4.7, 5.8, -math.log(PIVOT))
_PANEL_NODES = 3
_SOUND_NODES = 7
_PANEL_RULE, _SOUND_RULE = map(np.polynomial.legendre.leggauss, (_PANEL_NODES, _SOUND_NODES))

_FIT = json.loads((files("fomwidgets.cosmology") / "data/recombination.json").read_bytes())
_EPOCHS = np.array([_FIT["last scattering"], _FIT["drag"]])  # coefficients of `recombination_terms`


def _fermi_dirac_rule(nodes: int) -> Array:
    """Gauss's momenta q and weights for q² / (e^q + 1), scaled so that Σ weight × q = 1."""
    x, weight = np.polynomial.laguerre.laggauss(60)
    root = np.sqrt(weight * x**2 / (1 + np.exp(-x)))
    basis = np.linalg.qr(root[:, None] * np.vander(x, nodes, increasing=True))[0]
    q, vectors = np.linalg.eigh(basis.T @ (x[:, None] * basis))
    return np.array([q, vectors[0] ** 2 / (vectors[0] ** 2 @ q)])


_MOMENTA = _fermi_dirac_rule(6)
_MASS_OVER_TEMPERATURE = 1 / (EV_PER_OMEGA_NU * _MASSLESS * _MOMENTA[1].sum())  # per eV of mnu


class Grid(NamedTuple):
    """Where H is needed for some redshifts, and how to sum it.

    The nodes are those of the distance panels, then of the sound horizon, then the redshifts
    themselves, then `PIVOT` and today.
    """

    nodes: Array  # (3, n): a, ln a, and the weight of da
    ends: Array  # the number of panels below each redshift
    redshifts: tuple[float, ...]


class Distances(NamedTuple):
    """D_M and D_H = c/H, shape (..., redshifts), and r_d, in Mpc; θ* in radians, shape (...).

    All are NaN for a cosmology with no big bang.
    """

    transverse: Array
    hubble: Array
    r_drag: Array
    theta_star: Array


@lru_cache(maxsize=64)
def grid(redshifts: tuple[float, ...], steps: int = 0) -> Grid:
    """Prepare for `distances` at these redshifts, which lie from 0 to 1000 in any order.

    If a history has been cut into more `steps` than the fewest, no panel spans more than two of them.
    """
    wanted = np.log1p(redshifts)
    edges = np.union1d(_PANELS, wanted)
    if steps > equation_of_state.FEWEST_STEPS:
        edges = np.union1d(edges, np.minimum(-equation_of_state.grid(steps)[::2], _PANELS[-1]))
    x, weight = _PANEL_RULE
    half = np.diff(edges)[:, None] / 2
    late = np.exp(-(edges[:-1, None] + half * (1 + x)))
    x, sound_weight = _SOUND_RULE
    a = np.concatenate([late.ravel(), PIVOT * (1 + x) / 2, np.exp(-wanted), [PIVOT, 1]])
    weights = [(late * half * weight).ravel(), PIVOT * sound_weight / 2, np.zeros(len(wanted) + 2)]
    nodes = np.array([a, np.log(a), np.concatenate(weights)])
    return Grid(nodes, np.searchsorted(edges, wanted), redshifts)


def rows_of(values: Values) -> Array:
    """The points, shape (N, 8), whose columns are the values of `WITH_NEFF`."""
    return np.column_stack([values[name] for name in WITH_NEFF])


def distances(
    points: Array, at: Grid, massive: int = 3, early: bool = True, history: Array | None = None
) -> Distances:
    """Evaluate `points`, shape (..., 7 or 8), with `massive` of the three neutrinos sharing the mass.

    Unless `early`, the sound horizon leaves out dark energy, which matters only as w0 + wa nears 0.
    `history` is that of a w(a) for each point: see `equation_of_state`.
    """
    rows = np.array(points, dtype=float, order="C").reshape(-1, points.shape[-1])
    count = len(at.ends)
    out, extra = np.empty((len(rows), 2 * count + 2)), np.empty((len(rows), 0))
    if history is not None:
        steps = history.shape[-1]
        at = grid(at.redshifts, steps)
        extra = history.reshape(len(rows), steps) @ _to_nodes(at.redshifts, steps)
    fill = partial(_distances, at[:2], _EPOCHS, massive / 3, early)
    over_rows(fill, rows, extra, out, microseconds=0.015 * at.nodes.shape[1])
    out = out.reshape(*points.shape[:-1], out.shape[1])
    return Distances(out[..., :count], out[..., count:-2], out[..., -2], out[..., -1])


@lru_cache(maxsize=64)
def _to_nodes(redshifts: tuple[float, ...], steps: int) -> Array:
    return equation_of_state.interpolated(np.eye(steps), grid(redshifts, steps).nodes[1])


@kernel
def recombination_terms(ombh2: float, hubble_distance: float, neff: float) -> tuple[float, ...]:
    """The terms that ln(1 + z) is fitted with. Recombination feels the baryons, H and the helium.

    `hubble_distance` is c/H at `PIVOT`, in Mpc.
    """
    b, h, n = math.log(ombh2 / 0.0223), math.log(hubble_distance / 0.196), neff - _NEFF
    return 1.0, b, h, b * b, b * h, h * h, b * b * b, n, n * n, n * b, n * h


@kernel
def _distances(
    at: Any, fit: Array, share: float, early: bool, points: Array, extra: Array, out: Array
) -> None:
    """Fill `out` with D_M, D_H, r_d and θ*. `extra` is added to ln ρ_de at each node, unless empty."""
    nodes, ends = at  # of a `Grid`, as a plain tuple since Numba takes that in faster
    a, ln_a, weight, count = nodes[0], nodes[1], nodes[2], len(ends)
    first_redshift = len(a) - count - 2
    first_sound = first_redshift - _SOUND_NODES
    rate = np.empty(len(a))  # dχ/da, in Mpc
    comoving = np.zeros(first_sound + 1)

    for row in range(len(points)):
        ommh2, ombh2, h, omegak = points[row, 0], points[row, 1], points[row, 2], points[row, 3]
        w0, wa, mnu = points[row, 4], points[row, 5], points[row, 6]
        cold, curvature = ommh2 - mnu / EV_PER_OMEGA_NU, omegak * h * h
        neff = points[row, 7] if points.shape[1] > 7 else _NEFF
        massive = min(share, neff / _NEFF)  # their energy when they were fast, over the standard
        mass_today = _MASS_OVER_TEMPERATURE * mnu / share * (share / massive) ** 0.25
        for n in range(len(a)):
            mass = mass_today * a[n]
            neutrinos = neff / _NEFF - massive
            for j in range(_MOMENTA.shape[1]):
                neutrinos += massive * _MOMENTA[1, j] * math.sqrt(_MOMENTA[0, j] ** 2 + mass * mass)
            rate[n] = _PHOTONS + _MASSLESS * neutrinos + a[n] * (cold + curvature * a[n])
        dark_energy = h * h - rate[-1]
        for n in range(len(a)):
            if early or not (first_sound <= n < first_redshift or n == len(a) - 2):
                ln_density = (1 - 3 * (w0 + wa)) * ln_a[n] - 3 * wa * (1 - a[n])
                ln_density += extra[row, n] if extra.shape[1] else 0.0
                rate[n] += dark_energy * math.exp(ln_density)
        for n in range(len(a)):
            rate[n] = HUBBLE_DISTANCE / math.sqrt(rate[n])

        for n in range(first_sound):
            comoving[n + 1] = comoving[n] + weight[n] * rate[n]
        loading = 0.75 * ombh2 / _PHOTONS  # R / a
        sound = 0.0
        for n in range(first_sound, first_redshift):
            sound += weight[n] * rate[n] / math.sqrt(3 + 3 * loading * a[n])

        # From the pivot to each epoch, by the midpoint rule with only matter changing H a².
        terms = recombination_terms(ombh2, rate[-2] * PIVOT**2, neff)
        for epoch in range(2):
            ln_redshift = 0.0
            for j in range(len(terms)):
                ln_redshift += fit[epoch, j] * terms[j]
            step = math.exp(-ln_redshift) - PIVOT
            light = step / math.sqrt(1 / rate[-2] ** 2 + ommh2 * step / 2 / HUBBLE_DISTANCE**2)
            horizon = sound + light / math.sqrt(3 + 3 * loading * (PIVOT + step / 2))
            if epoch == 0:
                out[row, -1] = horizon / _transverse(comoving[-1] - light, curvature)
            else:
                out[row, -2] = horizon

        for i in range(count):
            out[row, i] = _transverse(comoving[_PANEL_NODES * ends[i]], curvature)
            out[row, count + i] = rate[first_redshift + i] * a[first_redshift + i] ** 2
        if not math.isfinite(out[row, -1]):
            out[row] = math.nan


@kernel
def _transverse(comoving: float, curvature: float) -> float:
    if curvature == 0:
        return comoving
    radius = HUBBLE_DISTANCE / math.sqrt(abs(curvature))
    return radius * (math.sinh(comoving / radius) if curvature > 0 else math.sin(comoving / radius))
