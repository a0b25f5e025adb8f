"""The default forecast on today's data, against the paper's recipe in NumPy; and the explorer's waits."""

import time

from timing import best, duration, report

import fomwidgets as fw
from fomwidgets.core import cache
from fomwidgets.widgets.explore import WIDTHS
from problems import merits, papers_recipe, random_problem

CHANGES = {
    "prior_width": 2,
    "probe": "DESI final",
    "threshold": 3,
    "prior_odds": 2,
    "combine_with": ["LSST SN optimistic"],
    "today": "desi-dr2+cmb+union3",
}


def main():
    surveys, results = fw.catalogue(), []

    def sweep():
        cache._shared.cache_clear()  # so that today's posteriors are in the time
        results.append(fw.forecast(surveys, current=fw.today(), prior_width=WIDTHS))

    each, problem = best(sweep) / (len(surveys) * len(WIDTHS)), random_problem(0, 2, 5, strength=3)
    recipe = best(lambda: merits(papers_recipe(problem, 10**6)))
    report("the catalogue, per probe and width: NumPy, 10⁶ draws", each, recipe, 130)
    error = results[-1].decisiveness_error
    print(f"stated error of D: median {error.median():.4f}, at most {error.max():.4f}")

    explorer = fw.explore()
    for name, value in CHANGES.items():
        explorer.result  # noqa: B018 (as a user who has looked at the view for two seconds)
        start = time.perf_counter()
        setattr(explorer, name, value)
        print(f"the explorer, a new {name}: {duration(time.perf_counter() - start)}")
    explorer.close()


if __name__ == "__main__":
    main()
