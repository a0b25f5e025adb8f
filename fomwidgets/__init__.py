"""Will this survey decide between models? Bayes-factor forecasts, as Jupyter widgets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fomwidgets.averaging.average import average_models
from fomwidgets.averaging.comparison import compare_models
from fomwidgets.averaging.mixture import Mixture
from fomwidgets.averaging.nested import average_nested
from fomwidgets.chains.chain import Chain
from fomwidgets.chains.evidence import evidence
from fomwidgets.chains.savage_dickey import savage_dickey
from fomwidgets.core.errors import Caution, InputError
from fomwidgets.core.experiment import Experiment
from fomwidgets.core.fisher import Fisher, Survey
from fomwidgets.core.jeffreys import describe_evidence
from fomwidgets.core.models import Cut, Model
from fomwidgets.core.priors import LogUniform, MassSum, Normal, Uniform
from fomwidgets.core.provenance import Provenance
from fomwidgets.cosmology.evidences import evidence_table
from fomwidgets.cosmology.neutrinos import neutrino_models, neutrino_orderings, neutrino_study
from fomwidgets.cosmology.physics.fiducial import Cosmology
from fomwidgets.cosmology.questions import questions
from fomwidgets.cosmology.releases.today import today
from fomwidgets.cosmology.surveys import paper
from fomwidgets.cosmology.surveys.bao import bao_from_errors, bao_survey
from fomwidgets.cosmology.surveys.catalogue import catalogue
from fomwidgets.cosmology.surveys.clusters import cluster_survey
from fomwidgets.cosmology.surveys.cmb import cmb_survey
from fomwidgets.cosmology.surveys.galaxies import galaxy_survey
from fomwidgets.cosmology.surveys.lensing import lensing_survey, three_by_two_survey
from fomwidgets.cosmology.surveys.supernovae import supernova_survey, supernovae_from_covariance
from fomwidgets.data.likelihood import Likelihood
from fomwidgets.data.sample import best_fit, sample
from fomwidgets.design.optimum import optimize_design
from fomwidgets.design.size import required_scale, required_size
from fomwidgets.design.sweep import sweep
from fomwidgets.design.timeline import timeline
from fomwidgets.forecasting.forecaster import forecast
from fomwidgets.forecasting.laws import (
    density,
    expected_absolute_evidence,
    probability_above,
    quantiles,
    verdicts,
    win_probability,
)
from fomwidgets.forecasting.ranking import ranking
from fomwidgets.forecasting.sampling.outcomes import Outcomes
from fomwidgets.forecasting.sampling.utilities import future_limit
from fomwidgets.forecasting.sensitivity import prior_sensitivity
from fomwidgets.forecasting.significance import significance
from fomwidgets.forecasting.special_cases import special_cases
from fomwidgets.io.chains import read_chain
from fomwidgets.io.distances import read_distances
from fomwidgets.io.matrices import read_fisher
from fomwidgets.io.netcdf import load, save
from fomwidgets.io.tables import to_csv, to_latex

if TYPE_CHECKING:
    from fomwidgets.plots.export import export_html
    from fomwidgets.plots.figures import plot
    from fomwidgets.widgets.app import app
    from fomwidgets.widgets.design import Designer
    from fomwidgets.widgets.explore import explore
    from fomwidgets.widgets.panel import show
    from fomwidgets.widgets.rivals import rivals_widget

__all__ = [
    "Caution",
    "Chain",
    "Cosmology",
    "Cut",
    "Designer",
    "Experiment",
    "Fisher",
    "InputError",
    "Likelihood",
    "LogUniform",
    "MassSum",
    "Mixture",
    "Model",
    "Normal",
    "Outcomes",
    "Provenance",
    "Survey",
    "Uniform",
    "app",
    "average_models",
    "average_nested",
    "bao_from_errors",
    "bao_survey",
    "best_fit",
    "catalogue",
    "cluster_survey",
    "cmb_survey",
    "compare_models",
    "density",
    "describe_evidence",
    "evidence",
    "evidence_table",
    "expected_absolute_evidence",
    "explore",
    "export_html",
    "forecast",
    "future_limit",
    "galaxy_survey",
    "lensing_survey",
    "load",
    "neutrino_models",
    "neutrino_orderings",
    "neutrino_study",
    "optimize_design",
    "paper",
    "plot",
    "prior_sensitivity",
    "probability_above",
    "quantiles",
    "questions",
    "ranking",
    "read_chain",
    "read_distances",
    "read_fisher",
    "required_scale",
    "required_size",
    "rivals_widget",
    "sample",
    "savage_dickey",
    "save",
    "show",
    "significance",
    "special_cases",
    "supernova_survey",
    "supernovae_from_covariance",
    "sweep",
    "three_by_two_survey",
    "timeline",
    "to_csv",
    "to_latex",
    "today",
    "verdicts",
    "win_probability",
]

# These load Bokeh and ipywidgets, which a script that only computes should not wait for.
_ON_FIRST_USE = {
    "Designer": "fomwidgets.widgets.design",
    "explore": "fomwidgets.widgets.explore",
    "app": "fomwidgets.widgets.app",
    "plot": "fomwidgets.plots.figures",
    "export_html": "fomwidgets.plots.export",
    "rivals_widget": "fomwidgets.widgets.rivals",
    "show": "fomwidgets.widgets.panel",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_ON_FIRST_USE[name]), name)


def __dir__() -> list[str]:
    return __all__
