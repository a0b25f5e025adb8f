"""Marginalize a parameter's limit over models, weighting each run by its evidence."""

import argparse

import fomwidgets as fw
from fomwidgets.cli import arguments, output, runs
from fomwidgets.core.checks import repeated
from fomwidgets.cosmology.releases.today import is_built_in

_EXAMPLES = """examples:
  fomwidgets average flat.txt curved.txt --parameter mnu
  fomwidgets average base=chains/base +w=chains/w --parameter mnu --ln-evidence 0 -2.1 -o limits.tex
  fomwidgets average chains/w0wa --parameter mnu --nested "ΛCDM: w0=-1, wa=0" --nested "wCDM: wa=0"
  fomwidgets average desi-dr2+planck --parameter mnu --low 0.059 -o limits.html
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add(
        "chains",
        nargs="+",
        metavar="[LABEL=]CHAIN",
        help="each model's run, the simplest first; or built-in data, for the neutrino study",
    )
    add("--parameter", required=True, help="the parameter to limit, such as mnu")
    add("--level", type=float, default=0.95, help="the credible level (default: 0.95)")
    add("--low", type=float, help="raise the parameter's lower bound to this")
    add("--high", type=float, help="lower its upper bound to this")
    add(
        "--nested",
        action="append",
        metavar='"NAME: a=0, b=1"',
        help="with one run: a model that fixes these of its parameters; may be repeated",
    )
    runs.add_arguments(parser)
    output.add_arguments(parser)


def run(options: argparse.Namespace) -> None:
    output.check(options)
    built_in = len(options.chains) == 1 and is_built_in(options.chains[0])
    mixture = _study(options) if built_in else _from_chains(options)
    mixture = mixture.with_model_priors(runs.model_priors(options, mixture.given))
    if options.low is not None or options.high is not None:
        mixture = mixture.restrict(options.low, options.high)

    table = mixture.table(options.level)
    report = (
        f"{100 * options.level:g}% upper limits on {options.parameter}, with its prior from "
        f"{mixture.low:g} to {mixture.high:g}. ln_b is against the most probable model.\n\n"
        + table.rename_axis(None).to_string(float_format="{:.3g}".format, na_rep="")
    )
    if mixture.notes:
        report += "\n\n" + "\n".join(mixture.notes)
    if built_in and "cmb" in options.chains[0].lower():
        report += "\n\n'cmb' has no lensing, so these limits are weaker than those with 'planck'."
    output.write(options, mixture, table, report)


def _study(options: argparse.Namespace) -> fw.Mixture:
    if (
        options.parameter != "mnu"
        or options.ln_evidence
        or options.nested
        or options.burn_in is not None
    ):
        raise fw.InputError(
            "The built-in study is of --parameter mnu, and takes no --ln-evidence, --nested or --burn-in."
        )
    return fw.neutrino_study(options.chains[0])


def _from_chains(options: argparse.Namespace) -> fw.Mixture:
    chains = runs.read(options)
    if not options.nested:
        return fw.average_models(chains, options.parameter)
    models = [*map(arguments.model, options.nested)]
    labels = [*(model.name for model in models), *chains]
    if len(chains) > 1 or repeated(labels) or any(model.priors or model.cuts for model in models):
        raise fw.InputError(
            '--nested takes one run, and models with new names that only fix values: "flat: omegak=0".'
        )
    nested = dict(zip(labels, [*(model.fixed for model in models), {}], strict=True))
    return fw.average_nested(chains[labels[-1]], options.parameter, nested)
