"""What the exact forecast's two approximations cost, against full simulations.

They are today's evidence-matched Gaussian, and a Fisher matrix that does not depend on the truth.
"""

import numpy as np

import fomwidgets as fw
from fomwidgets.cosmology.catalogue import specifications

PROBES = ["DESI final", "SKA BAO optimistic", "LSST SN optimistic", "Roman SN optimistic"]


def main():
    entries = {name: specifications()[name] for name in PROBES}
    probes = {name: getattr(fw, x["builder"])(**x["arguments"]) for name, x in entries.items()}
    for data in "desi-dr2+cmb", "desi-dr2+cmb+union3":
        exact = fw.forecast(probes, current=fw.today(data)).squeeze()
        full = fw.forecast(probes, current=fw.today(data), simulate=True, draws=4096).squeeze()
        table = exact[["decisiveness", "expected_evidence"]].to_pandas().iloc[:, :2]
        table["D too high by"] = exact.decisiveness - full.decisiveness
        table["±"] = full.decisiveness_error
        table["E too high by, %"] = 100 * (exact.expected_evidence / full.expected_evidence - 1)
        print(data, np.round(table, 3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
