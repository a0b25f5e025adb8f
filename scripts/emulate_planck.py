"""Rebuild Planck's emulator and the fit of σ8 from runs of CAMB, and print their held-out errors.

    python scripts/emulate_planck.py FOLDER

See `planck_direct.py` for the folder. The runs take an hour of one core. Each is kept in build/planck,
so if the script is stopped it goes on from where it was.
"""

import argparse
import json
import os
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from itertools import combinations_with_replacement
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import camb
import numpy as np
from scipy.stats import truncnorm
from tqdm import tqdm

from fomwidgets.core import sigma8
from fomwidgets.core.parameters import EV_PER_OMEGA_NU
from fomwidgets.cosmology.releases import planck
from fomwidgets.cosmology.releases.planck import RANGES
from planck_direct import Planck, camb_parameters, run_camb, spectra

RUNS, RESIDUALS, TERMS, DEGREE = 1200, 28, 220, 3
KEPT = Path(__file__).parents[1] / "build" / "planck"

# Five runs in six come from ranges this much narrower, which reach about 6σ of today's data.
NARROWER = {"ombh2": 2, "omch2": 2, "100 θ*": 5, "logA − 2 tau": 3, "ns": 2}
TAU = 5  # its place among the features
NEAR = 12  # in σ from the best fit; beyond it, errors may grow in proportion


def draw(rng, wide):
    """Values of the first twelve `RANGES`: likelier near the usual ones, and often exactly those."""
    names = list(RANGES)[:12]
    units = truncnorm.rvs(-2.4, 2.4, size=len(names), random_state=rng) / 2.4
    x = {}
    for name, unit in zip(names, units, strict=True):
        x[name] = np.interp(
            unit / (1 if wide else NARROWER.get(name, 1)), [-1, 0, 1], RANGES[name][:3]
        )
    x["mnu"] = RANGES["mnu"].high * abs(units[names.index("mnu")]) ** 1.5
    for extension in ["neff"], ["omegak"], ["w0 + 0.35 wa", "wa"]:
        if rng.random() < 0.3:
            x |= {name: RANGES[name].usual for name in extension}
    return {name: x[name] + RANGES[name].slope * (x["neff"] - planck.HELD["neff"]) for name in x}


def cosmology(rng, wide):
    """A point of the region."""
    while True:
        x = draw(rng, wide)
        x["ommh2"] = x["ombh2"] + x["omch2"] + x["mnu"] / EV_PER_OMEGA_NU
        x["w0"], x["logA"] = x["w0 + 0.35 wa"] - 0.35 * x["wa"], x["logA − 2 tau"] + 2 * x["tau"]
        if x["w0"] + x["wa"] > RANGES["w0 + wa"].high:
            continue
        within = 100 * RANGES["h"].low, 100 * RANGES["h"].high
        try:
            return x | {
                "h": camb_parameters(x, thetastar=x["100 θ*"] / 100, theta_H0_range=within).h
            }
        except (camb.CAMBError, ValueError):  # no h in that range gives the angle
            continue


def run(number):
    """One run of CAMB, lensed with three values of A_lens, which costs little more than one."""
    path = KEPT / f"{number}.npz"
    if not path.exists():
        rng = np.random.default_rng(number)
        point = cosmology(rng, wide=number % 6 == 5)
        results, scalings = run_camb(point), [1.0, point["alens"], draw(rng, False)["alens"]]
        np.savez(
            unfinished := path.with_suffix(".part.npz"),
            points=[as_row(point | {"alens": alens}) for alens in scalings],
            spectra=[spectra(results, alens) for alens in scalings],
            sigma8=results.get_sigma8_0(),
        )
        unfinished.rename(path)
    with np.load(path) as kept:
        return kept["points"], kept["spectra"], kept["sigma8"]


def as_row(point):
    return np.array([point[name] for name in planck.PARAMETERS])


def compressed(direct, usual, found):
    """For each of the spectra `found`, a few residuals with the same χ², and its weight in the fit."""
    # Marginalizing the calibration shrinks the residuals along its mode.
    mode = direct.calibration_mode(usual)
    shrink = np.eye(len(mode)) - np.outer(mode, mode) * (1 - (1 + mode @ mode) ** -0.5) / (
        mode @ mode
    )
    center = direct.residuals(usual) @ shrink
    changes = direct.residuals(found) @ shrink - center
    weights = 1 / np.hypot(1, np.linalg.norm(changes, axis=1) / NEAR)
    directions = np.linalg.svd(changes * weights[:, None], full_matrices=False)[2][: RESIDUALS - 2]
    # The last direction holds the rest of the noise.
    basis = np.linalg.qr(np.vstack([directions, center]).T)[0]
    return (changes + center) @ basis, weights


def stiffened(points, residuals, weights):
    """The residuals, with one more that is linear in τ's feature and leaves χ² as it is.

    A forecast takes the curvature of χ² from the residuals' slopes alone. At low ℓ they bend so much
    that τ's error would come out 12% too wide. The new one supplies the curvature that they leave out.
    """
    emulator = fit_emulator(points, np.pad(residuals, [(0, 0), (0, 1)]), weights)
    start, tau = planck.START, planck.START["tau"] + np.array([0, -0.005, 0.005])
    line = np.array(
        [as_row(start | {"tau": x, "logA": start["logA"] + 2 * (x - tau[0])}) for x in tau]
    )
    here, below, above = emulator(line, planck.theta_star(line))
    middle, low, high = features_of(line)[:, TAU]
    stiffness = np.sqrt(here @ (below + above - 2 * here)) / ((high - low) / 2)
    added = stiffness * (features_of(points)[:, TAU] - middle)
    return np.column_stack([residuals[:, :-1], added, np.sqrt(residuals[:, -1] ** 2 - added**2)])


def features_of(points):
    x = np.empty((len(points), planck.FEATURES))
    for point, theta, row in zip(points, planck.theta_star(points), x, strict=True):
        planck.features(point, theta, row)
    return x


def fit_emulator(points, residuals, weights):
    """Add terms one at a time, each the one that explains the most of what is left."""
    x = features_of(points)
    center, scale = (x.max(axis=0) + x.min(axis=0)) / 2, 0.6 * np.ptp(x, axis=0)
    x = (x - center) / scale

    powers = [
        factors
        for degree in range(DEGREE + 1)
        for factors in combinations_with_replacement(range(planck.FEATURES), degree)
    ]
    design = np.column_stack([x[:, list(factors)].prod(axis=1) * weights for factors in powers])
    left, targets = design.copy(), residuals * weights[:, None]
    chosen, parents = [], []
    while len(chosen) < TERMS:
        gains = ((targets.T @ left) ** 2).sum(axis=0) / ((left**2).sum(axis=0) + 1e-9)
        order = [len(chosen)] if len(chosen) <= planck.FEATURES else np.argsort(-gains)
        best, parent = next((i, found) for i in order if (found := parent_of(powers[i], chosen)))
        chosen.append(powers[best])
        parents.append(parent)
        unit = left[:, best] / np.linalg.norm(left[:, best])
        left -= np.outer(unit, unit @ left)
    fit = np.linalg.lstsq(design[:, [*map(powers.index, chosen)]], targets)[0]
    return planck.Emulator(center, scale, np.array(parents), fit.T.copy())


def parent_of(factors, chosen):
    """Two of the `chosen` terms whose product is this one, if there are any."""
    if len(factors) < 2:
        return 0, 0
    for i, factor in enumerate(factors):
        if (rest := factors[:i] + factors[i + 1 :]) in chosen:
            return chosen.index(rest), chosen.index((factor,))
    return None


def fit_sigma8(points, values):
    """The record that `fomwidgets.core.sigma8` reads, and each run's error when it is left out."""
    named = SimpleNamespace(**dict(zip(planck.PARAMETERS, points.T, strict=True)))
    known, paired, single = sigma8.features(named)
    center, scale = (paired.max(axis=0) + paired.min(axis=0)) / 2, np.ptp(paired, axis=0) / 2
    x, upper = (paired - center) / scale, np.triu_indices(len(center))
    design = np.column_stack([np.ones(len(x)), x, single, x[:, upper[0]] * x[:, upper[1]]])
    fit, quadratic = (
        np.linalg.lstsq(design, np.log(values) - known)[0],
        np.zeros((len(center),) * 2),
    )
    linear, quadratic[upper] = np.split(fit[1:], [x.shape[1] + single.shape[1]])
    leverage = (np.linalg.qr(design)[0] ** 2).sum(axis=1)
    errors = (design @ fit + known - np.log(values)) / (1 - leverage)
    record = {"center": center, "scale": scale, "constant": fit[0]}
    record |= {"linear": linear, "quadratic": quadratic}
    return {name: array.round(8).tolist() for name, array in record.items()}, errors


def report(points, residuals, weights):
    """The errors on one run in seven, with the emulator fitted to the rest."""
    held = np.arange(len(points)) // 3 % 7 == 3
    emulator = fit_emulator(points[~held], residuals[~held], weights[~held])
    found = emulator(points[held], planck.theta_star(points[held]))
    errors, near = np.linalg.norm(found - residuals[held], axis=1), weights[held] > 0.5**0.5
    for label, some in (f"within {NEAR}σ", errors[near]), ("beyond", errors[~near]):
        print(f"Residuals {label}: median {np.median(some):.3f}σ, worst {some.max():.2f}σ")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="of Planck's files")
    direct = Planck(parser.parse_args().folder)
    KEPT.mkdir(parents=True, exist_ok=True)
    os.environ["OMP_NUM_THREADS"] = "1"  # for the workers
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        runs = list(tqdm(pool.map(run, range(RUNS)), total=RUNS, disable=None))
    points, found, amplitudes = map(np.array, zip(*runs, strict=True))

    record, errors = fit_sigma8(points[:, 0], amplitudes)
    print(f"σ8: {errors.std():.3%} rms, worst {np.abs(errors).max():.3%}")
    (files("fomwidgets") / "core" / "sigma8.json").write_text(json.dumps(record) + "\n")

    points, found = np.concatenate(points), np.concatenate(found)
    residuals, weights = compressed(direct, spectra(run_camb(planck.START), 1), found)
    residuals = stiffened(points, residuals, weights)
    report(points, residuals, weights)
    emulator = fit_emulator(points, residuals, weights)
    np.savez(files("fomwidgets.cosmology") / "data" / "planck.npz", **emulator._asdict())


if __name__ == "__main__":
    main()
