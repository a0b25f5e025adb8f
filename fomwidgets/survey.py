"""`Survey`: a Fisher matrix that knows which observations it uses, so that none counts twice."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, combinations
from numbers import Real

from fomwidgets.errors import InputError, quoted, unknown
from fomwidgets.fisher import Fisher

PUBLISHED = ("desi-dr2", "cmb", "union3", "pantheon")
"""The data sets that a survey may overlap."""


@dataclass(frozen=True)
class Provenance:
    """What a survey is, and where its figures come from.

    `data` labels its observations. `assumed` says which figures are not from `source`.
    """

    kind: str = ""
    stage: int = 0
    source: str = ""
    assumed: str = ""
    data: tuple[str, ...] = ()


class Survey(Fisher):
    """An entry of the catalogue. Sums, multiples and marginals of one are Surveys too.

    Attributes
    ----------
    kind, stage, source
        From its `provenance`.
    overlaps
        Today's data sets that already hold part of it. `forecast` adds only the rest.
    """

    provenance: Provenance
    remainders: dict[frozenset[str], Fisher]  # what is left without each subset of `overlaps`

    def __init__(
        self, whole: Fisher, provenance: Provenance, remainders: Mapping[frozenset[str], Fisher]
    ) -> None:
        self._fill(whole.names, whole.matrix, whole.center)
        plain = self._derived(whole.names, whole.matrix, whole.center)
        vars(self).update(provenance=provenance, remainders={**remainders, frozenset(): plain})

    @classmethod
    def from_shares(
        cls, whole: Fisher, provenance: Provenance, shares: Mapping[str, float]
    ) -> Survey:
        """From the share of its information that each of today's data sets holds."""
        left = {part: 1 - max(shares[name] for name in part) for part in _subsets(shares)}
        return cls(whole, provenance, {part: share * whole for part, share in left.items()})

    @property
    def kind(self) -> str:
        return self.provenance.kind

    @property
    def stage(self) -> int:
        return self.provenance.stage

    @property
    def source(self) -> str:
        return self.provenance.source

    @property
    def overlaps(self) -> frozenset[str]:
        return max(self.remainders, key=len)

    def without(self, *data_sets: str) -> Fisher:
        """What it adds to data that hold these sets, such as ``"desi-dr2"``."""
        held = {name for joined in data_sets for name in joined.lower().split("+")}
        for name in sorted(held - self.overlaps - {*PUBLISHED, "none"}):
            raise unknown("data set", name, (*PUBLISHED, "none"))
        return self.beyond(held)

    def beyond(self, data_sets: Iterable[str]) -> Fisher:
        """`without`, for labels that need no checking."""
        return self.remainders[self.overlaps.intersection(data_sets)]

    def keep(self, *names: str) -> Survey:
        return self._each(lambda part: part.keep(*names))

    def fix(self, *names: str) -> Survey:
        return self._each(lambda part: part.fix(*names))

    def fix_at(self, values: Mapping[str, float]) -> Survey:
        return self._each(lambda part: part.fix_at(values))

    def without_priors(self, sigmas: Mapping[str, float]) -> Survey:
        return self._each(lambda part: part.without_priors(sigmas))

    def rename(self, mapping: Mapping[str, str] | None = None, /, **names: str) -> Survey:
        return self._each(lambda part: part.rename(mapping, **names))

    def in_terms_of(self, *names: str, near: Mapping[str, float] | None = None) -> Survey:
        return self._each(lambda part: part.in_terms_of(*names, near=near))

    def __mul__(self, factor: float) -> Survey:
        return (
            self._each(lambda part: part * factor) if isinstance(factor, Real) else NotImplemented
        )

    __rmul__ = __mul__

    def __add__(self, other: Fisher) -> Survey:
        if not isinstance(other, Fisher):
            return NotImplemented
        if not isinstance(other, Survey):
            other = Survey(other, Provenance(), {})
        ours, theirs = self.provenance, other.provenance
        if shared := [label for label in ours.data if label in theirs.data]:
            raise InputError(
                f"Both surveys use the same observations ({quoted(shared)}), which their sum would "
                "count twice. Choose one of them; for a larger survey, multiply it by a number."
            )
        provenance = Provenance(
            kind="combined",
            stage=max(ours.stage, theirs.stage),
            source="; ".join(dict.fromkeys(filter(None, (ours.source, theirs.source)))),
            assumed=" ".join(filter(None, (ours.assumed, theirs.assumed))),
            data=ours.data + theirs.data,
        )
        parts = _subsets(self.overlaps | other.overlaps)
        remainders = {part: self.beyond(part) + other.beyond(part) for part in parts}
        return Survey(self.without() + other.without(), provenance, remainders)

    def __radd__(self, other: Fisher | int) -> Fisher:
        if isinstance(other, Fisher):
            return Survey(other, Provenance(), {}) + self
        return super().__radd__(other)

    def _each(self, change: Callable[[Fisher], Fisher]) -> Survey:
        changed = {part: change(fisher) for part, fisher in self.remainders.items()}
        return Survey(changed[frozenset()], self.provenance, changed)


def _subsets(names: Iterable[str]) -> list[frozenset[str]]:
    """Every subset but the empty one."""
    listed = sorted(names)
    sizes = range(1, len(listed) + 1)
    return [*map(frozenset, chain.from_iterable(combinations(listed, size) for size in sizes))]
