"""Tabulate today's evidence for each extension of ΛCDM."""

import argparse

import fomwidgets as fw
from fomwidgets.cli import arguments, output
from fomwidgets.cosmology.releases.today import DATA_SETS, PUBLISHED
from fomwidgets.forecasting.wording import model_text

_EXAMPLES = """examples:
  fomwidgets evidence -o evidences.tex
  fomwidgets evidence cmb+dovekie --model "flat: omegak=0" --model "curved: omegak=Normal(0, 0.05)"
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    parser.add_argument(
        "data",
        nargs="*",
        default=DATA_SETS[:-1],
        metavar="DATA",
        help=f"any of {', '.join(PUBLISHED)}, joined by + (default: the usual combinations)",
    )
    parser.add_argument(
        "--model",
        action="append",
        metavar='"NAME: a=Uniform(-1, 1), b=0"',
        help="give two or more, the simplest first (default: ΛCDM and its usual extensions)",
    )
    output.add_arguments(parser, output.TABLES)


def run(options: argparse.Namespace) -> None:
    output.check(options, output.TABLES)
    given = options.model and [*map(arguments.model, options.model)]
    table = fw.evidence_table(options.data, given)
    models = table.attrs["models"]
    ln_b, sigma = (
        table.pivot_table(x, "data", "model", sort=False)
        .rename_axis(None)
        .rename_axis(None, axis=1)
        for x in ("ln_b", "sigma")
    )
    lines = [
        *map(model_text, models),
        f"\nln B against {models[0].name}, to {table.ln_b_error.max():.1g} or better. "
        "A positive one favours the extension.",
        ln_b.to_string(float_format="{:.2f}".format, col_space=8, na_rep=""),
    ]
    if table.sigma.notna().any():
        lines += [
            "\nThe significance of Δχ², in σ.",
            sigma.to_string(float_format="{:.1f}".format, col_space=8, na_rep=""),
        ]
    output.write(options, None, table, "\n".join(lines))
