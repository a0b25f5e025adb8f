"""Probes that know which observations they use, so that no data and no sky count twice."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any

from fomwidgets.core.checks import repeated
from fomwidgets.core.errors import InputError, quoted, unknown
from fomwidgets.core.operations import Scaled, Sum
from fomwidgets.core.probe import Operation, Probe, beyond_our_models
from fomwidgets.core.provenance import Provenance
from fomwidgets.core.record import Call


class Entry(Operation):
    """A survey with its provenance, as a catalogue lists it. See `Survey` for the arguments."""

    def __init__(
        self,
        whole: Probe,
        provenance: Provenance,
        remainders: Mapping[frozenset[str], Probe] | None = None,
        name: str = "",
        data_sets: tuple[str, ...] = (),
    ) -> None:
        super().__init__(whole, None)
        self.remainders, self.name, self.data_sets = dict(remainders or {}), name, data_sets
        self.provenance, self.overlaps = provenance, whole.overlaps.union(*self.remainders)

    def record(self) -> Call:
        if self.is_shareable:  # the matrices go too, in case a later catalogue differs
            return Call("entry", (self.name, self._matrices))
        remainders = [(sorted(part), left) for part, left in self.remainders.items()]
        arguments = self.of, self.provenance, Call("dict", (remainders,)), self.name, self.data_sets
        return Call("Survey", arguments)

    def made_from(self, *parts: Probe) -> Probe:
        return Entry(parts[0], self.provenance)

    @cached_property
    def _matrices(self) -> Probe:
        remainders = {part: beyond(self, part).plain() for part in subsets(self.overlaps)}
        return Entry(self.plain(), self.provenance, remainders)


class Remainder(Operation):
    """What `Fisher.without` left. Nothing more is taken out of it. The argument is that `Call`."""

    def record(self) -> Call:
        return self.argument


class Built(Operation):
    """A survey from one of our builders. The argument is the `Call` that built it, if that is quick."""

    def record(self) -> Call:
        return self.argument or Call("built", (self.of,))

    def made_from(self, *parts: Probe) -> Probe:
        return Built(parts[0], None)

    def unmodelled(self, names: Collection[str], tested: Collection[str]) -> Iterator[str]:
        return beyond_our_models(self, names)


def relabelled(probe: Probe, **changes: Any) -> Probe:
    """A probe with these changes to its provenance."""
    return Entry(probe, replace(probe.provenance, **changes))


def holdings(data: Probe) -> tuple[str, ...]:
    """What a matrix holds as today's data: its observations, and the entries that it has whole."""
    whole, parts = [], [data]
    for part in parts:
        whole += [part.name] if isinstance(part, Entry) and part.name else []
        parts += part.parts if type(part) in (Sum, Entry) else ()
    return (*data.provenance.data, *whole)


def is_labelled(data: Probe) -> bool:
    """Whether every part of a matrix says which observations it holds."""
    if isinstance(data, Entry) and not _entries(data.of):
        return bool(data.provenance.data)
    return bool(data.parts) and all(map(is_labelled, data.parts))


def beyond(probe: Probe, held: Collection[str]) -> Probe:
    """What a probe adds to data that hold these data sets, observations and entries."""

    def remainder(part: Probe) -> Probe | None:
        if not isinstance(part, Entry):
            return part if isinstance(part, Remainder) else None
        if part.name and part.name in held:
            return Scaled(part.of, 0.0)
        if _entries(part.of):  # a combination, whose parts have their own remainders
            return None
        if shared := [label for label in part.provenance.data if label in held]:
            raise InputError(
                f"Today's data already hold some of its observations ({quoted(shared)}), and how "
                "much is not known.",
                "without",
                "Leave this probe out. If they are in fact independent, pass probe.without().",
            )
        return part.made_from(part.remainders.get(part.overlaps.intersection(held), part.of))

    return probe.rebuilt(remainder)


def without(probe: Probe, data_sets: Iterable[str]) -> Probe:
    """`beyond`, for names that a user typed, which may be joined by "+"."""
    held = {name for joined in data_sets for name in joined.lower().split("+")}
    listed = [name for entry in _entries(probe) for name in entry.data_sets]
    known = list(dict.fromkeys([*listed, *sorted(probe.overlaps), "none"]))
    if listed and (strange := sorted(held - {*known})):
        raise unknown("data set", strange[0], known)
    left = beyond(probe, held & probe.overlaps)
    return Remainder(left, Call(".without", (probe, *sorted(held)))).simplified()


def subsets(names: Iterable[str]) -> list[frozenset[str]]:
    """Every combination of one or more of these."""
    listed = sorted(names)
    return [frozenset(x) for size in range(len(listed)) for x in combinations(listed, size + 1)]


def new_shares(surveys: Iterable[Probe]) -> list[float]:
    """The share of each survey's sky that none before it in the list has seen."""
    shares, seen = [], set[str]()
    for sky in ({*survey.provenance.sky} for survey in surveys):
        shares.append(len(sky - seen) / len(sky) if sky else 1.0)
        seen |= sky
    return shares


def weighted_sum(surveys: Iterable[Probe], shares: Sequence[float]) -> Probe:
    """The sum of these shares of the surveys, which is then taken to count no sky twice."""
    pairs = zip(surveys, shares, strict=True)
    total = Sum(*(x if share == 1 else Scaled(x, float(share)) for x, share in pairs))
    return relabelled(total, sky=tuple(dict.fromkeys(total.provenance.sky)))


def counted_once(probe: Probe, strength: Callable[[Probe], Any]) -> Probe:
    """A probe in whose sums the strongest survey counts whole, and each other for the sky that is left."""

    def replacement(part: Probe) -> Probe | None:
        if not repeated(part.provenance.sky):
            return part
        if not isinstance(part, Sum):
            return None
        terms = sorted(part.terms, key=strength, reverse=True)
        terms = [counted_once(term, strength) for term in terms]
        return weighted_sum(terms, new_shares(terms))

    return probe.rebuilt(replacement)


def _entries(probe: Probe) -> list[Entry]:
    return [part for part in probe.walk() if isinstance(part, Entry)]
