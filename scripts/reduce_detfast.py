"""Compute what each DETFast matrix adds to the 2010 data on (w0, wa).

    python scripts/reduce_detfast.py FOLDER

The folder holds the ``.fisher`` files of DETFast (Dick & Knox 2006), which are not ours to ship.
Writes fomwidgets/cosmology/data/detfast_gains.json.
"""

import json
import sys
from importlib.resources import files
from pathlib import Path

from fomwidgets import paper
from fomwidgets.io.matrices import read_fisher


def main(folder):
    now, gains = paper.today_2010(), {}
    for path in sorted(Path(folder).glob("*.fisher")):
        if path.stem in paper.table().index:
            after = (now + read_fisher(path)).keep("w0", "wa")
            gains[path.stem] = (after.matrix - now.keep("w0", "wa").matrix).round(6).tolist()
    path = files("fomwidgets.cosmology") / "data" / "detfast_gains.json"
    path.write_text(json.dumps(gains) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
