"""What the selection means, in plain words."""

import numpy as np

from fomwidgets.forecasting.exact import Law
from fomwidgets.plots.plot import Frame, Plot
from fomwidgets.plots.scene import Scene
from fomwidgets.plots.style import percent


def _sentence(scene: Scene, probe: str, prior_width: float) -> Frame:
    first, second = scene.models
    row, column = scene.rows[probe], scene.widths.index(prior_width)
    by_width, chance = scene.decisive[row], scene.decisive[row, column]
    law = scene.law(probe, prior_width)
    for_first, for_second = chance.sum(axis=0)
    text = (
        f"With {probe} added to today's data, the chance of a decisive verdict "
        f"(|ln B₀₁| > {scene.threshold:g}) is {percent(chance.sum())}: {percent(for_first)} for "
        f"{first} and {percent(for_second)} for {second}; the chance of being misled is "
        f"{percent(scene.misled[row, column])}."
    )
    if isinstance(law, Law) and law.gain.max() < 1e-9:
        text += " It adds nothing to today's data on this question."

    ends = [np.argmin(scene.widths), np.argmax(scene.widths)]
    narrow, wide = by_width[ends, :, 0].sum(axis=-1)
    if wide > narrow + 0.01:
        text += (
            f" A wide prior buys verdicts for {first} with no more data: their chance goes from "
            f"{percent(narrow)} at × {min(scene.widths):.3g} to {percent(wide)} at "
            f"× {max(scene.widths):.3g}."
        )
    return {"caption": {"text": " Caution: ".join([text, *scene.cautions])}}


SUMMARY = Plot("", None, (_sentence,))
