"""Default forecasts against full simulations, for random surveys on each built-in data set.

python benchmarks/accuracy.py [SURVEYS] [FUTURES] [DATA...]
"""

import sys

import numpy as np
import timing  # noqa: F401 (it puts the tests' helpers on the path)
import xarray as xr

import fomwidgets as fw
from fomwidgets.cosmology.releases.today import DATA_SETS
from surveys import plain, random_survey

MERITS = ["decisiveness", "decisiveness_error", "expected_evidence"]


def compare(label, found, simulated):
    off = (found.decisiveness - simulated.decisiveness).values
    pulls = off / np.hypot(found.decisiveness_error, simulated.decisiveness_error).values
    ratio = (found.expected_evidence / simulated.expected_evidence).values
    print(
        f"| {label} | {np.abs(off).max():.3f} | {np.sqrt(np.mean(off**2)):.4f} "
        f"| {np.abs(ratio - 1).max():.1%} | {found.decisiveness_error.median():.4f} "
        f"| {np.abs(pulls).max():.1f} |"
    )


def main(count=30, futures=2048, *names):
    print("| Data | Worst in D | rms | Worst in E | Median stated error | Worst over the errors |")
    for name in names or DATA_SETS:
        data, probes, runs = fw.today(name), {}, []
        for seed in range(100, 100 + int(count)):
            probe = {f"{seed}": random_survey(seed)}
            try:
                runs.append(fw.forecast(probe, current=data, simulate=True, draws=int(futures)))
                probes |= probe
            except fw.InputError:
                found = fw.forecast(probe, current=data).squeeze()
                print(
                    f"{seed}: not simulated; D = {found.decisiveness:.3f} ± {found.decisiveness_error:.3f}"
                )
        simulated = xr.concat([run[MERITS] for run in runs], "probe")
        compare(name, fw.forecast(probes, current=data), simulated)
        if isinstance(data, fw.Likelihood):
            matrices = {label: plain(probe) for label, probe in probes.items()}
            compare("… as plain matrices", fw.forecast(matrices, current=data), simulated)


if __name__ == "__main__":
    main(*sys.argv[1:])
