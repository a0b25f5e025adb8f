"""The question, and its answer for the selection, in plain words."""

from fomwidgets.forecasting import wording
from fomwidgets.plots.plot import Frame, Plot
from fomwidgets.plots.remembering import remembered
from fomwidgets.plots.scene import Scene
from fomwidgets.plots.style import percent


@remembered()
def _question(scene: Scene, width: float) -> str:
    result = scene.result_at(width)
    return " ".join([*wording.question(result), *wording.evidence_now(result)])


def _answer(scene: Scene, probe: str, prior_width: float) -> Frame:
    cell, result = scene.cell(probe, prior_width), scene.result_at(prior_width)
    chance, error = percent(cell["wins"].sum()), cell.get("decisiveness_error", 0)
    doubt = f" ± {100 * error:.{int(error < 0.01)}f}%" if error >= 0.0005 else ""
    rule = "|ln B₀₁|" if len(scene.names) == 2 else "one model ahead of every other by ln B"
    each = [f"{percent(x)} for {name}" for x, name in zip(cell["wins"], scene.names, strict=True)]
    lines = [
        f"With {probe} added to today's data, the chance of a decisive verdict ({rule} > "
        f"{result.attrs['threshold']:g}) is {chance}{doubt}: {', '.join(each[:-1])} and {each[-1]}.",
        f"The chance of being misled is {percent(float(cell['misled']))}.",
    ]
    if "mode_gain" in cell and cell["mode_gain"].max() < 1e-9:
        lines.append("This survey adds nothing to today's data on this question.")
    if mark := scene.table("marks").get(probe):
        lines.append(f"Note on this survey: {mark}.")
    ends = sorted({scene.widths[0], scene.widths[-1]})
    narrow, wide = scene.row(probe, *ends)["wins"][[0, -1], 0]
    if wide >= narrow + 0.01:
        lines.append(
            f"A wider prior favours {scene.names[0]} by itself: with this survey, its chance of winning "
            f"goes from {percent(narrow)} at × {ends[0]:.3g} to {percent(wide)} at × {ends[-1]:.3g}."
        )
    when = f" by {year}" if (year := scene.table("years").get(probe)) else ""
    caption = {
        "question": _question(scene, prior_width),
        "headline": f"{probe}: {chance} chance of a verdict{when}",
        "text": " ".join([*lines, *wording.cautions(result)]),
    }
    return {"caption": caption}


SUMMARY = Plot("", None, (_answer,))
