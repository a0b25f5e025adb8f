"""The case study of Gariazzo & Mena on today's data, and the ordering of the neutrinos' masses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fomwidgets.averaging.average import mixture_of_runs, run_of, runs_of
from fomwidgets.averaging.comparison import checked_names
from fomwidgets.averaging.mixture import Mixture
from fomwidgets.averaging.run import Run
from fomwidgets.core.checks import repeated
from fomwidgets.core.errors import InputError
from fomwidgets.core.likelihood import Likelihood
from fomwidgets.core.models import Cut, Model, prior_probabilities, widened
from fomwidgets.core.priors import MassSum, Prior, Uniform
from fomwidgets.cosmology.releases.today import CITATIONS, DATA_SETS, arguments_of, today
from fomwidgets.posterior.sample import sample

_EARLY_PRIORS = {"alens": Uniform(0, 2), "neff": Uniform(1, 5)}  # assumed
_SAMPLES = 8192


def neutrino_models(
    mnu: Prior = Uniform(0, 0.55),
    w0: Prior = Uniform(-3, 1),
    wa: Prior = Uniform(-3, 2),
    omegak: Prior = Uniform(-0.3, 0.3),
    alens: Prior | None = None,
    neff: Prior | None = None,
) -> list[Model]:
    """ΛCDM + Σm_ν, and its extensions by w, by w0 and wa (with w0 + wa < 0), and by Ω_k.

    Give `alens` or `neff` a prior to add that extension, which needs ``"planck"`` among the data.
    The default priors are our assumption.
    """
    early = {"+Alens": ("alens", alens), "+Neff": ("neff", neff)}
    return [
        Model("ΛCDM", {"mnu": mnu}),
        *(Model(label, {"mnu": mnu, name: x}) for label, (name, x) in early.items() if x),
        Model("+w", {"mnu": mnu, "w0": w0}),
        Model("+w0,wa", {"mnu": mnu, "w0": w0, "wa": wa}, cuts=[Cut({"w0": 1, "wa": 1}, below=0)]),
        Model("+Ωk", {"mnu": mnu, "omegak": omegak}),
    ]


def early_priors(likelihood: Likelihood) -> dict[str, Prior]:
    """The default priors on A_lens and N_eff, if these data hold the full CMB, which can judge them."""
    full = "planck" in likelihood.contains
    return {name: x for name, x in _EARLY_PRIORS.items() if full and name in likelihood.names}


def neutrino_orderings(lightest: float = 0.2) -> list[Model]:
    """The normal and the inverted ordering, with a flat prior on the lightest mass up to `lightest` eV.

    Pass them as ``models`` to `evidence_table` for today's odds, or to `forecast`. The odds are
    cosmology's alone: they leave out what oscillations say of the ordering.
    """
    return [Model(name, {"mnu": MassSum(name, lightest)}) for name in ("normal", "inverted")]


def neutrino_study(
    data: str | Likelihood = DATA_SETS[0], models: Sequence[Model] | None = None
) -> Mixture:
    """Sample each model on today's data, and mix their posteriors of Σm_ν, in eV.

    Parameters
    ----------
    data
        A name for `today`, or what it returns.
    models
        By default `neutrino_models`, with A_lens on [0, 2] and N_eff on [1, 5] if the data hold
        ``"planck"``. The first four are then the paper's models, though the priors are ours.
    """
    likelihood = today(data) if isinstance(data, str) else data
    if not isinstance(likelihood, Likelihood):
        raise InputError(f"The neutrino study needs a real likelihood, such as {DATA_SETS[0]!r}.")
    models = neutrino_models(**early_priors(likelihood)) if models is None else list(models)
    if twice := repeated(model.name for model in models):
        raise InputError(f"Two models have the same name, {twice[0]!r}. Rename one.")
    checked_names({model.name: model for model in models})
    suited = likelihood.suited_to(*models)
    chains = {model.name: sample(suited, model, _SAMPLES) for model in models}
    priors = dict(zip(chains, (len(models) * prior_probabilities(models)).round(12), strict=True))
    # These priors are the models' own, so they are not corrected to a common one as runs' priors are.
    mixture = mixture_of_runs(runs_of(chains, "mnu"), "mnu", priors, ())
    return replace(mixture, source=Study(likelihood, tuple(models)))


@dataclass(frozen=True)
class Study:
    """The data and models behind a mixture, from which it can run a model at another prior width."""

    likelihood: Likelihood
    models: tuple[Model, ...]

    def rerun(self, name: str, width: float) -> Run:
        """Sample afresh, so the prior may be wider or much narrower than the first."""
        suited = self.likelihood.suited_to(*self.models)
        model = next(model for model in self.models if model.name == name)
        first = sample(suited, self.models[0], 256)
        shared = {key: prior for key, prior in model.priors.items() if key in (*first.names, "mnu")}
        wider = widened(model, width, first.fixed)
        wider = replace(wider, parameters={**wider.parameters, **shared})
        return run_of(sample(suited, wider, _SAMPLES // 2), "mnu", first)

    def about(self) -> list[str]:
        """Its data, in words."""
        held = self.likelihood.contains
        lines = [
            f"Data: {' + '.join(f'{x} ({CITATIONS[x]})' if x in CITATIONS else x for x in held)}."
        ]
        return lines + ["'cmb' has no lensing, so these limits are weaker than with 'planck'."] * (
            "cmb" in held
        )

    def to_record(self) -> dict[str, Any] | None:
        """The study as plain data; None if its likelihood is the user's own."""
        arguments = arguments_of(self.likelihood)
        return arguments and {"today": arguments, "models": [m.to_record() for m in self.models]}
