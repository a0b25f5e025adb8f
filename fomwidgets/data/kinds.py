"""What users may pass as today's data, and the `Data` that each becomes."""

from fomwidgets.chains.chain import Chain
from fomwidgets.core.errors import InputError
from fomwidgets.core.fisher import Fisher
from fomwidgets.data.base import Data
from fomwidgets.data.chain import Samples
from fomwidgets.data.matrix import Matrix

Current = Fisher | Chain | Data


def as_data(current: object) -> Data:
    """The one place that asks which kind of data a user gave."""
    if isinstance(current, Data):
        return current
    if isinstance(current, Fisher):
        return Matrix(current.probe)
    if isinstance(current, Chain):
        return Samples(current)
    raise InputError(
        f"Today's data must be a Fisher, a Chain or a Likelihood, not {type(current).__name__}. "
        "Use today(), read_chain(path), read_fisher(path) or Fisher(names, matrix, center)."
    )
