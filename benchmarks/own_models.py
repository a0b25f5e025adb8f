"""A user's likelihood against a nested sampler, and a user's w(a) against the built-in one."""

import itertools

import dynesty
import numpy as np
from timing import best, report

import fomwidgets as fw
from test_from_function import BOX, counted, curved, heavy

for function in heavy, curved:
    mine = fw.Likelihood.from_function(
        ["a", "b"], ours := counted(function), start=[0, 1], emulate=True
    )
    ln_z = fw.sample(mine, fw.Model("free", BOX)).ln_evidence
    sampler = dynesty.NestedSampler(
        theirs := counted(function), lambda u: 16 * u - 8, 2, rstate=np.random.default_rng(0)
    )
    sampler.run_nested(print_progress=False)
    found = sampler.results
    print(
        f"{function.__name__}: ln Z = {ln_z:.2f} from {ours.calls} calls; dynesty {found.logz[-1]:.2f} ± "
        f"{found.logzerr[-1]:.2f} from {theirs.calls:,}: {theirs.calls / ours.calls:.0f}× (target 20×)"
    )

lcdm, cpl = fw.questions()["w0wa"].models
own = fw.Model("own", cpl.parameters, w=lambda a, w0, wa: w0 + wa * (1 - a))
probes = {
    name: x for name, x in fw.catalogue().upcoming().items() if x.kind in ("BAO", "supernovae")
}
widths = itertools.count(1.001, 0.001)  # so that no posterior comes from a cache


def timed(model):
    return best(
        lambda: fw.forecast(
            probes, current=fw.today(), models=[lcdm, model], prior_width=next(widths)
        )
    )


report("Your own w(a): the built-in w0wa", timed(own), timed(cpl), 1 / 3)
