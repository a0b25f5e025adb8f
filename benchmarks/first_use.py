"""What a new process waits for: after a fresh install, and once Numba's cache is filled."""

import os
import subprocess
import sys
import tempfile
import time

from timing import duration

IMPORT = "import fomwidgets as fw; "
ONE = "fw.Fisher.from_errors(['w0', 'wa'], [0.1, 0.4], [-1, 0])"
JOBS = {
    "`import fomwidgets`": ["-c", IMPORT],
    "A forecast from matrices": ["-c", f"{IMPORT} fw.forecast({ONE}, current={ONE})"],
    "`fomwidgets forecast`": ["-m", "fomwidgets", "forecast"],
    "`fw.explore()`": ["-c", f"{IMPORT} fw.explore()"],
    "`fw.explore(fw.neutrino_study())`": ["-c", f"{IMPORT} fw.explore(fw.neutrino_study())"],
}


def seconds(arguments, cache):
    start, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    for name, arguments in JOBS.items():
        with tempfile.TemporaryDirectory() as cache:
            first, *later = (seconds(arguments, cache) for _ in range(4))
        print(f"| {name} | {duration(first)} | {duration(min(later))} |")


if __name__ == "__main__":
    main()
