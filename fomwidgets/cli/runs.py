"""The runs of several models, as ``average`` and ``compare`` take them."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Sequence

import fomwidgets as fw
from fomwidgets.cli import arguments


def add_options(parser: ArgumentParser) -> None:
    add = arguments.group(parser, "the runs")
    add("chains [LABEL=]CHAIN", "each model's MCMC or nested run, the simplest first", nargs="+")
    add("--model-priors X", "each model's weight before any data (default: equal)", nargs="+")
    add("--ln-evidence X", "each run's ln Z, in place of its own", nargs="+")
    add("--same-data", "the runs hold the same data, whatever their settings", action="store_true")
    add("--flat-priors NAME=LOW:HIGH,...", "flat priors that a log-probability left out, or 'none'")
    add(*arguments.BURN_IN, type=float)


def read(options: Namespace) -> dict[str, fw.Chain]:
    """Each run, by its label."""
    paths = arguments.labelled(options.chains)
    ln_z = one_each(options.ln_evidence, "--ln-evidence", paths)
    chains = {label: fw.read_chain(path, burn_in=options.burn_in) for label, path in paths.items()}
    if options.flat_priors:
        chains = _with_flat_priors(chains, options.flat_priors)
    chains |= {label: chains[label].with_evidence(value) for label, value in ln_z.items()}
    return {label: x.with_data("same") if options.same_data else x for label, x in chains.items()}


def one_each(words: Sequence[str] | None, option: str, models: Collection[str]) -> dict[str, float]:
    """An option's numbers by model, if it was given."""
    values = arguments.numbers(words or (), option)
    if words and len(values) != len(models):
        raise fw.InputError(f"{option} needs one number for each of the {len(models)} models.")
    return dict(zip(models, values, strict=False))


def _with_flat_priors(chains: dict[str, fw.Chain], text: str) -> dict[str, fw.Chain]:
    """Give each run those of the ranges that it samples and lacks."""
    ranges = {} if text == "none" else arguments.ranges(text, "--flat-priors")
    found, unused = {}, {*ranges}
    for label, run in chains.items():
        lacking = run.sampled if run.prior_is_assumed else run.unnormalized
        found[label] = run.with_flat_priors({n: x for n, x in ranges.items() if n in lacking})
        unused -= {*lacking}
    if unused:
        raise fw.InputError(f"No run lacks a prior on {min(unused)!r}. Check it in --flat-priors.")
    return found
