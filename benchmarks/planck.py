"""Planck's emulator against CAMB with Planck's own files: its speed, and its χ² at new points.

python benchmarks/planck.py FOLDER [--accuracy]

See scripts/planck_direct.py for the folder. With --accuracy it runs CAMB at fifty points from the
posteriors of these models, and rewrites tests/data/planck_points.json.
"""

import json
import sys
from pathlib import Path

import numpy as np
from timing import best, report

import fomwidgets as fw
from fomwidgets.core import cache
from fomwidgets.cosmology.releases import planck
from planck_direct import Planck, run_camb

EXTENDED = fw.neutrino_models(alens=fw.Uniform(0, 2), neff=fw.Uniform(1, 5))
MODELS = [
    *(
        fw.Model(model.name, model.parameters | {"mnu": 0.06}, cuts=model.cuts)
        for model in EXTENDED
    ),
    *(fw.Model(f"{model.name}+Σmν", model.parameters, cuts=model.cuts) for model in EXTENDED),
]
POINTS = Path(__file__).parents[1] / "tests" / "data" / "planck_points.json"


def twelve_evidences():
    cache._shared.cache_clear()
    return fw.evidence_table("desi-dr2+planck+dovekie", MODELS)


def held_out(rng):
    """Fifty points. Planck alone is the widest posterior, for the models that it can judge."""
    for i in range(50):
        model = MODELS[i % len(MODELS)]
        alone = i // len(MODELS) % 2 and "w0" not in model.priors
        chain = fw.sample(fw.today("planck" if alone else "desi-dr2+planck"), model, 1024)
        row = rng.choice(len(chain), p=chain.weights)
        yield chain.fixed | {name: round(float(chain[name][row]), 8) for name in chain.names}


def accuracy(direct):
    points = list(held_out(np.random.default_rng(2018)))
    table = {name: [point[name] for point in points] for name in planck.PARAMETERS}
    chi2 = [round(direct.chi2(point), 3) for point in points]
    sigma8 = [round(run_camb(point).get_sigma8_0(), 5) for point in points[:12]]
    POINTS.write_text(json.dumps({"points": table, "chi2": chi2, "sigma8": sigma8}) + "\n")
    errors = fw.today("planck").chi2(table) - chi2
    print(f"χ²: {np.sqrt(np.mean(errors**2)):.3f} rms, worst {np.abs(errors).max():.2f}")


def main(folder, *options):
    direct, data = Planck(folder), fw.today("planck")
    if "--accuracy" in options:
        accuracy(direct)
    peer = best(lambda: direct.chi2(planck.START))
    many = fw.sample(data, MODELS[6], 2**17).samples
    report("each of 10⁵ in one call: CAMB", best(lambda: data.chi2(many)) / 2**17, peer, 300_000)
    report("one call: CAMB", best(lambda: data.chi2({})), peer, 1000)
    report("twelve evidences: one run of CAMB", best(twelve_evidences), peer, 1)
    print(f"Their largest stated error is {twelve_evidences().ln_b_error.max():.3f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
