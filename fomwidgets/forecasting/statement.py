"""A question in words, which its result carries so that every view and export can state it."""

from fomwidgets.core.fisher import Fisher
from fomwidgets.core.likelihood import Likelihood
from fomwidgets.core.models import prior_probabilities
from fomwidgets.cosmology.releases.today import CITATIONS, arguments_of
from fomwidgets.forecasting.question import Current, Question
from fomwidgets.forecasting.wording import model_text


def statement(question: Question) -> dict[str, str]:
    """The attributes ``data``, ``models``, ``odds`` and ``cite``."""
    probabilities = prior_probabilities(question.models)
    return {
        "data": data_text(question.current),
        "models": "\n".join(map(model_text, question.models)),
        "odds": " : ".join(f"{x:.3g}" for x in probabilities / probabilities.min()),
        "cite": "; ".join(
            ['Trotta, Kunz & Liddle, "Designing Decisive Detections"', *citations(question.current)]
        ),
    }


def data_text(current: Current) -> str:
    """Today's data, in a few words."""
    if arguments := arguments_of(current):
        free = [f"{name} free" for name in arguments.get("free", ())]
        fixed = [f"{name} = {x:g}" for name, x in arguments.get("fixed", {}).items()]
        return ", ".join([arguments["name"], *free, *fixed])
    if isinstance(current, Fisher):
        return "your matrix"
    if isinstance(current, Likelihood):
        return " + ".join(current.contains) or "your likelihood"
    return "your likelihood" if getattr(current, "posteriors", None) else "your chain"


def citations(current: Current) -> list[str]:
    """The papers behind the built-in data sets among today's."""
    return [CITATIONS[name] for name in getattr(current, "contains", ()) if name in CITATIONS]
