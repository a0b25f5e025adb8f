import numpy as np
import pytest

import fomwidgets as fw
from fomwidgets.cosmology.questions import DARK_ENERGY

LCDM, CPL = DARK_ENERGY
NOW = fw.Fisher.from_errors(["w0", "wa", "h"], [0.1, 0.5, 0.01], [-0.9, -0.3, 0.7])
MANY = fw.Fisher([f"p{i}" for i in range(30)], np.eye(30), np.zeros(30))


def survey(*names):
    return fw.Fisher(names, np.eye(len(names)))


def run(probe=NOW, **options):
    return fw.forecast({"mine": probe}, **{"current": NOW} | options)


CASES = {
    r"NaN at \('a', 'b'\)": lambda: fw.Fisher(["a", "b"], [[1, np.nan], [0, 1]]),
    "must be square": lambda: fw.Fisher(["a", "b"], np.ones((2, 3))),
    "regular array": lambda: fw.Fisher(["a", "b"], [[1, 0], [1]]),
    r"not symmetric: \('a', 'b'\)": lambda: fw.Fisher(["a", "b"], [[1e18, 1e8], [0, 1]]),
    "indefinite along 'a', 'b'": lambda: fw.Fisher(["a", "b"], [[1e-18, 2e-9], [2e-9, 1]]),
    "indefinite along 'b'": lambda: fw.Fisher(["a", "b"], [[1, 0], [0, -1]]),
    "'a' is repeated": lambda: survey("a", "b", "a"),
    "'h' is repeated": lambda: NOW.rename(w0="h"),
    "center of 'a'": lambda: fw.Fisher(["a"], [[1]], [np.nan]),
    "singular along 'a', 'b'": lambda: fw.Fisher.from_covariance(["a", "b"], np.ones((2, 2))),
    "error on 'a' must be positive": lambda: fw.Fisher.from_errors(["a"], [0]),
    "limit is 2000": lambda: fw.Fisher([f"p{i}" for i in range(2001)], None),
    "cannot be negative": lambda: -1 * NOW,
    "no parameter 'H'": lambda: NOW.fix("H"),
    "sigma must be positive": lambda: fw.Normal(0, 0),
    "must be positive.* prior_width": lambda: run(prior_width=[1, 0]),
    "prior_width repeats": lambda: run(prior_width=[1, 1]),
    "floor .* negative": lambda: run(floor=20),
    "floor .* nan": lambda: run(floor=np.nan),
    "threshold must be positive": lambda: run(threshold=-5),
    "limit is 50,000,000": lambda: run(prior_width=range(1, 10**4), floor=range(-(10**4), 0)),
    "would hold 487,500,000 numbers": lambda: fw.forecast(
        {f"{i}": MANY for i in range(500)},
        current=MANY,
        models=[fw.Model(f"{x}", dict.fromkeys(MANY.names, x)) for x in (0, fw.Normal(0, 1))],
        prior_width=range(1, 1001),
    ),
    "real likelihood.*its center": lambda: fw.best_fit(fw.today("2010"), CPL),
    "do not differ": lambda: run(models=[LCDM, fw.Model("same", LCDM.parameters)]),
    "names 'wa', but 'w' does not": lambda: run(
        models=[LCDM, fw.Model("w", {"w0": fw.Normal(-1, 1)})]
    ),
    "leaves none for 'w0waCDM'": lambda: run(models=[fw.Model("Λ", LCDM.parameters, 3), CPL]),
    "'mine'.* shares no parameter": lambda: run(survey("x", "y")),
    "'mine'.* 'w_pivot'": lambda: run(survey("w_pivot", "wa")),
    "Today's data.* 'w_pivot'": lambda: run(current=NOW.rename(w0="w_pivot")),
    "'h0' .* spelling of 'H0'": lambda: survey("H0") + survey("h0"),
    "'Bias_1' .* spelling of 'bias1'": lambda: survey("bias1") + survey("Bias_1"),
    "best fit of 'w0', 'wa'": lambda: run(current=survey("w0", "wa")),
    "'x', which is in neither": lambda: run(
        models=[fw.Model("0", {"x": 0}), fw.Model("1", {"x": fw.Normal(0, 1)})]
    ),
    "'mine' must be a Fisher, not ndarray": lambda: run(np.eye(2)),
    "between 0 and 1": lambda: fw.quantiles(run(), 95),
    "needs both models": lambda: fw.density(run().isel(truth=0), 0),
}


@pytest.mark.parametrize("message", CASES)
def test_the_error_names_the_cause(message):
    with pytest.raises(fw.InputError, match=message):
        CASES[message]()
