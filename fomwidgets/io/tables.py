"""Tables as CSV and LaTeX, in which a user's text stays text."""

import math

import pandas as pd

_HEADINGS = {
    "probe": "Probe",
    "prior_width": "Prior width",
    "floor": "Floor",
    "decisiveness": r"$\mathcal{D}$",
    "expected_evidence": r"$\mathcal{E}$",
    "detf_fom": "DETF FoM",
    "design": "Design",
    "cost": "Cost",
    "model": "Model",
    "ln_b": r"$\ln B$",
    "ln_b_error": r"$\sigma(\ln B)$",
    "probability": "$p$",
    "upper_limit": "Upper limit",
    "limit_error": "Error",
    "limit_without": "Without it",
    "misleading": r"$P(\mathrm{misled})$",
}
_DECIMALS = {
    "decisiveness": 3,
    "expected_evidence": 2,
    "misleading": 4,
    "ln_b": 2,
    "ln_b_error": 2,
    "probability": 3,
}
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    | {"Λ": r"$\Lambda$", "Ω": r"$\Omega$", "Σ": r"$\Sigma$", "ν": r"$\nu$", "σ": r"$\sigma$"}
    | {"×": r"$\times$", "−": "$-$"}
)


def to_csv(table: pd.DataFrame) -> str:
    """Full precision. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: object) -> object:
        runs = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if runs else cell

    return (
        table.reset_index()
        .map(inert)
        .rename(columns=inert)
        .to_csv(index=False, lineterminator="\n")
    )


def to_latex(table: pd.DataFrame) -> str:
    """A ``tabular`` that needs no package."""
    table = table.reset_index()
    headings = [_HEADINGS.get(column) or _cell(column, "") for column in table]
    rows = [map(_cell, row, table.columns) for row in table.itertuples(index=False)]
    head, *body = (" & ".join(cells) + r" \\" for cells in (headings, *rows))
    alignment = "l" + "r" * (len(headings) - 1)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", head, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _cell(value: str | float, column: str) -> str:
    if isinstance(value, str):
        return " ".join(value.split()).translate(_LATEX)
    if not math.isfinite(value):
        return "--"
    text = f"{value:.{_DECIMALS[column]}f}" if column in _DECIMALS else f"{value:.4g}"
    mantissa, _, exponent = text.partition("e")
    return rf"${mantissa} \times 10^{{{int(exponent)}}}$" if exponent else f"${text}$"
