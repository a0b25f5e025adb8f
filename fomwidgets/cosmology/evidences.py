"""How each extension of ΛCDM fares on each combination of data."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import pandas as pd

from fomwidgets.core.checks import repeated
from fomwidgets.core.errors import InputError, about
from fomwidgets.core.likelihood import Likelihood
from fomwidgets.core.models import Cut, Model, completed
from fomwidgets.core.priors import Uniform
from fomwidgets.core.ties import outline
from fomwidgets.cosmology.neutrinos import early_priors
from fomwidgets.cosmology.questions import models_named
from fomwidgets.cosmology.releases.today import CITATIONS, DATA_SETS, today
from fomwidgets.forecasting.pairs import Pair
from fomwidgets.forecasting.wording import model_text
from fomwidgets.posterior.from_likelihood import checked_likelihood, least_squares, with_flat_priors
from fomwidgets.posterior.sample import sample

EXTENSIONS = (
    Model("ΛCDM", {"w0": -1, "wa": 0}),
    Model("wCDM", {"w0": Uniform(-3, 1)}),
    Model("w0waCDM", {"w0": Uniform(-3, 1), "wa": Uniform(-3, 2)}, cuts=[Cut({"w0": 1, "wa": 1})]),
    Model("Ωk", {"omegak": Uniform(-0.3, 0.3)}),
    Model("Σmν", {"mnu": Uniform(0, 0.55)}),
)
"""The default models. Their priors are our assumption."""

_LABELS = {"alens": "Alens", "neff": "Neff"}
_SAMPLES = 1024
_LAPLACE = 0.01  # assumed: the error of Laplace's method over the common parameters


def evidence_table(
    data: str | Sequence[str] | Mapping[str, Likelihood] = DATA_SETS[:-1],
    models: Sequence[Model] | str | None = None,
) -> pd.DataFrame:
    """Today's ln B of each model against the first, for each combination of data.

    A positive ``ln_b`` favours the extension. There is a row for each of the data and each
    ``model``, with the 1σ ``ln_b_error`` of the integration, and the ``delta_chi2`` and ``sigma``
    of `significance`. ``attrs["models"]`` lists the models.

    Parameters
    ----------
    data
        Names for `today`, or a dict of likelihoods by label.
    models
        The simplest first. By default ΛCDM, and its extensions by w, w0 and wa, Ω_k, and Σm_ν;
        and, on data that hold ``"planck"``, by N_eff and A_lens.
    """
    models = models_named(models) if isinstance(models, str) else models
    if not isinstance(data, Mapping):
        names = [data] if isinstance(data, str) else data
        data = {name: checked_likelihood(today(name), "Leave it out") for name in names}
    if not data or (models is not None and (len(models) < 2 or repeated(m.name for m in models))):
        raise InputError("Give some data, and two or more models that differ in name.")
    rows = []
    used: dict[Model, None] = {}
    for label, likelihood in data.items():
        with about(f"Data {label!r}"):
            checked_likelihood(likelihood, "Add it to today(), or use forecast()")
            first, *rivals = _extensions(likelihood) if models is None else models
            used |= dict.fromkeys([first, *rivals])
            for rival in rivals:
                rows.append(
                    (
                        label,
                        rival.name,
                        *_ln_b(likelihood, rival, first),
                        *_frequentist(likelihood, first, rival),
                    )
                )
    table = pd.DataFrame(
        rows, columns=["data", "model", "ln_b", "ln_b_error", "delta_chi2", "sigma"]
    ).set_index("data")
    table.attrs["models"] = list(used)
    papers = dict.fromkeys(
        CITATIONS[x] for one in data.values() for x in one.contains if x in CITATIONS
    )
    table.attrs["about"] = [
        *(f"Model {model_text(model)}." for model in used),
        "ln B is against the first model; a positive one favours the extension.",
        f"Cite {'; '.join(['fomwidgets', *papers])}.",
    ]
    return table


def _extensions(likelihood: Likelihood) -> list[Model]:
    early = [Model(_LABELS[name], {name: x}) for name, x in early_priors(likelihood).items()]
    return [*EXTENSIONS, *early]


@lru_cache(maxsize=64)  # every pair has the first model
def _ln_evidence(likelihood: Likelihood, model: Model) -> tuple[float, float]:
    run = sample(likelihood, model, _SAMPLES)
    assert run.ln_evidence is not None
    return run.ln_evidence, run.ln_evidence_error


def _ln_b(likelihood: Likelihood, *pair: Model) -> tuple[float, float]:
    for one, other in pair, pair[::-1]:
        if open_ := [
            n
            for n in outline(one, likelihood.names).parameters
            if n not in (*other.names, *likelihood.held)
        ]:
            raise InputError(
                f"Model {one.name!r} names {open_[0]!r}, but {other.name!r} does not. Give it a value "
                "or a prior in both."
            )
    ln_z, errors = zip(*(_ln_evidence(likelihood.suited_to(*pair), m) for m in pair), strict=True)
    return ln_z[0] - ln_z[1], math.hypot(*errors, _LAPLACE)


def _frequentist(likelihood: Likelihood, *pair: Model) -> tuple[float, float]:
    likelihood = likelihood.suited_to(*pair)
    first, rival = (with_flat_priors(likelihood, x) for x in completed(pair, likelihood.held))
    fits = Pair(
        least_squares(likelihood, tuple(outline(rival, likelihood.names).parameters)),
        first,
        rival,
        {},
    )
    return fits.delta_chi2, fits.sigma
