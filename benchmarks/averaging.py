"""Marginalized limits against GetDist, and evidences against a nested sampler.

python benchmarks/averaging.py [LIVE_POINTS]
"""

import sys
import time

import getdist
import numpy as np
from timing import best, report

import fomwidgets as fw
from fomwidgets.core import cache
from nested import nested_evidence

getdist.chains.print_load_details = False
RNG = np.random.default_rng(0)
RUNS = {
    name: (np.abs(RNG.normal(0, s, 250_000)), RNG.random(250_000))
    for name, s in zip("abcd", [0.05, 0.08, 0.1, 0.15], strict=True)
}
LN_Z = dict(zip(RUNS, [0, -1, -1.5, -2], strict=True))


def ours():
    chains = {
        name: fw.Chain({"m": x}, w, LN_Z[name], {"m": (0, 1)}) for name, (x, w) in RUNS.items()
    }
    mixture = fw.average_models(chains, "m")
    return mixture, mixture.upper_limit(0.95)


def with_getdist():
    values = np.concatenate([x for x, _ in RUNS.values()])
    weights = np.concatenate([np.exp(LN_Z[name]) * w / w.sum() for name, (_, w) in RUNS.items()])
    samples = getdist.MCSamples(
        samples=values[:, None], weights=weights, names=["m"], ranges={"m": (0, 1)}
    )
    return samples, samples.confidence(0, 0.05, upper=True)


def main(live=4000):
    (mixture, limit), (samples, theirs) = ours(), with_getdist()
    assert abs(limit - theirs) < 1e-4
    report("first limit, 10⁶ samples: GetDist", best(ours), best(with_getdist), 3)
    again = best(lambda: samples.confidence(0, 0.1, upper=True))
    further = {
        "level": lambda: mixture.upper_limit(0.9),
        "weights": lambda: mixture.with_model_priors({"b": 3}).upper_limit(),
        "bound": lambda: mixture.restrict(low=0.059).upper_limit(),
    }
    for what, function in further.items():
        report(f"a new {what}: GetDist", best(function, 0.5), again, 20)

    for model in fw.neutrino_models():
        start = time.perf_counter()
        ln_z, error = nested_evidence(fw.today("desi-dr2+cmb"), model, int(live))
        peer = time.perf_counter() - start
        seconds = best(
            lambda model=model: (
                cache._shared.cache_clear(),
                fw.sample(fw.today("desi-dr2+cmb"), model, 2048),
            ),
            0.5,
        )
        difference = fw.sample(fw.today("desi-dr2+cmb"), model, 2048).ln_evidence - ln_z
        report(
            f"{model.name}, ln Z off by {difference:+.3f} ± {error:.3f}: dynesty", seconds, peer, 20
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
