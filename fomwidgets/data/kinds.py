"""What users may pass as today's data, and the `Data` that each becomes."""

from fomwidgets.chains.chain import Chain
from fomwidgets.core.errors import InputError
from fomwidgets.core.fisher import Fisher
from fomwidgets.core.parameters import independent_names, lacking
from fomwidgets.core.probe import Probe
from fomwidgets.data.base import Data
from fomwidgets.data.chain import Samples
from fomwidgets.data.likelihood import summed
from fomwidgets.data.matrix import Matrix

Current = Fisher | Chain | Data


def as_data(current: object) -> Data:
    """The one place that asks which kind of data a user gave."""
    if isinstance(current, Data):
        return current
    if isinstance(current, Fisher):
        return summed([current], {}) if _is_curved(current.probe) else Matrix(current.probe)
    if isinstance(current, Chain):
        return Samples(current)
    raise InputError(
        f"Today's data must be a Fisher, a Chain or a Likelihood, not {type(current).__name__}. "
        "Use today(), read_chain(path), read_fisher(path) or Fisher(names, matrix, center)."
    )


def _is_curved(data: Probe) -> bool:
    """Whether measured matrices are summed in parameters that follow from each other, as Ω_m from ω_m and h.

    Such a sum is not Gaussian, and its tangent would depend on the order of the terms. One that leaves a
    direction free stays a matrix, since only a matrix can be integrated along that.
    """
    if len(data.terms) < 2 or data.models or any(x.centers != x.fiducial for x in data.terms):
        return False
    names = tuple(dict.fromkeys(n.replace("H0", "h") for x in data.terms for n in x.names))
    names = (*lacking(names), *names)
    return independent_names(names) != names and Fisher.of(data).fom(*data.names) > 0
