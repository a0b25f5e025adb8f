"""A new probe with seven nonlinear parameters: the default forecast against a full simulation.

A star has one known planet, and perhaps a second whose period is known from transits. Will more radial
velocities tell? Today's data and the probe come from the same function. The weaker the known planet's
amplitude, the further today's posterior is from Gaussian.

python benchmarks/radial_velocity.py [FUTURES] [AMPLITUDE...]
"""

import sys
import time

import numpy as np
from timing import report

import fomwidgets as fw

# Beside its amplitude K (m/s), the known planet's period (days), mean anomaly at day 0, √e cos ω and
# √e sin ω; the star's own velocity; and the second planet's amplitude.
TRUTH = {"P": 17.3, "M0": 1.0, "ec": 0.4, "es": 0.3, "v0": 0, "K2": 1.0}
MODELS = [fw.Model("one planet", {"K2": 0}), fw.Model("two planets", {"K2": fw.Uniform(0, 5)})]
NOISE, SECOND_PERIOD = 2.0, 5.1


def observations(times, truth):
    def velocities(points):
        amplitude, period, start, ec, es, offset, second = points.T[..., None]
        e, omega = (ec**2 + es**2).clip(max=0.9), np.arctan2(es, ec)
        anomaly = mean = start + 2 * np.pi * times / period
        for _ in range(5):  # Kepler's equation
            anomaly = anomaly - (anomaly - e * np.sin(anomaly) - mean) / (1 - e * np.cos(anomaly))
        true = np.arctan2(np.sqrt(1 - e**2) * np.sin(anomaly), np.cos(anomaly) - e)
        first = amplitude * (np.cos(true + omega) + e * np.cos(omega))
        return first + offset + second * np.sin(2 * np.pi * times / SECOND_PERIOD)

    center = np.array([*truth.values()], float)
    experiment = fw.Experiment(truth, velocities, NOISE**2 * np.eye(len(times)), center)
    return experiment, velocities(center[None])[0]


def compare(amplitude, futures):
    rng, truth = np.random.default_rng(0), {"K": amplitude} | TRUTH
    past, expected = observations(rng.uniform(-60, 60, 40), truth)
    today = past.observed(expected + NOISE * rng.normal(size=len(expected)))

    def timed(probe, **options):
        start = time.process_time()
        result = fw.forecast(
            probe, current=today, models=MODELS, threshold=2.5, **options
        ).squeeze()
        return time.process_time() - start, result

    fw.forecast(past, current=past, models=MODELS, draws=100)  # this loads the compiled kernels
    probe = observations(rng.uniform(60, 180, 40), truth)[0]
    ours, found = timed(probe)
    theirs, simulated = timed(probe, simulate=True, draws=futures)
    for label, result in ("Default", found), ("Simulated", simulated):
        print(f"{label}: D = {result.decisiveness:.3f} ± {result.decisiveness_error:.3f}")
    # Both prepare the same cells. The rest of a simulation's time goes as 1 / error², or a little
    # better, so more futures give a fairer ratio.
    more = float(simulated.decisiveness_error / found.decisiveness_error) ** 2
    report(
        f"K = {amplitude} m/s: simulate=True at the same error",
        ours,
        ours + (theirs - ours) * more,
        20,
    )


if __name__ == "__main__":
    futures, *amplitudes = map(int, sys.argv[1:] or [512])
    for amplitude in amplitudes or (60, 12):
        compare(amplitude, futures)
