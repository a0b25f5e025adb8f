"""Which columns are weights, which are bookkeeping, and what the parameters are called."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import scipy

from fomwidgets.core.errors import InputError, quoted, unknown
from fomwidgets.core.linalg import Array
from fomwidgets.io.chains.rows import check_distinct
from fomwidgets.io.chains.run import Kind, RawRun, are_counts
from fomwidgets.io.names import our_names

Names = Sequence[str] | Mapping[str, str] | None

# These match names in lower case, without spaces or underscores.
_WEIGHT = re.compile(r"(sample|importance|posterior)?(weights?|wt|wgt)|mult(iplicity)?")
_LOG_WEIGHT = re.compile(r"(log|ln)(10)?(weights?|wt?)")
_LIKE_A_WEIGHT = re.compile(r".*(weight|wgt).*")
_CHAIN = re.compile(r"chain|walker")
_BOOKKEEPING = re.compile(
    r"(old|minus|neg|-)?2?(log|ln)?(like(lihood)?|post(erior)?|prior|prob(ability)?)"
    r"|(minus|neg|-)?2?(log|ln)[lp](birth)?|minuslogprior.*|(.*--.*)?chi(2|sq).*|likelihoods--.*"
    r"|old(log)?weight|nlive|step|draw|iteration|index|unnamed:0|lp|component|"
)


def matching(pattern: re.Pattern[str], columns: list[str]) -> dict[str, re.Match[str]]:
    """The columns whose names fit a pattern, once in lower case and without spaces or underscores."""
    found = {name: pattern.fullmatch(re.sub(r"[\s_]", "", name.lower())) for name in columns}
    return {name: match for name, match in found.items() if match}


def weight_column(columns: list[str]) -> tuple[str | None, bool]:
    """The column of weights, if there is one, and whether it holds their logarithms."""
    for pattern in _WEIGHT, _LOG_WEIGHT:
        if len(found := list(matching(pattern, columns))) > 1:
            raise InputError(f"Each of {quoted(found)} could be the weights. Keep only one.")
        if found:
            return found[0], pattern is _LOG_WEIGHT
    return None, False


def find_weights(run: RawRun, names: Names) -> Names:
    """Let the user's `names` point out the weights, and refuse a column that may be them unnoticed.

    Returns the names that are left for the parameters.
    """
    named: set[str] = set()
    if run.headerless and names is not None:  # the names cover every column
        run.columns = list(rename({name: name for name in run.columns}, names).values())
        named, names = {*(names.values() if isinstance(names, Mapping) else run.columns)}, None
    elif isinstance(names, Mapping):
        pairs = ((old, new) for old, new in names.items() if old in run.columns)
        roles = {old: new for old, new in pairs if len(parameter_columns([old, new])) < 2}
        run.columns = [roles.get(name, name) for name in run.columns]
        named, names = {*names, *names.values()}, {k: v for k, v in names.items() if k not in roles}
    elif names is not None:
        named = {*parameter_columns(run.columns)}
    weight, logarithmic = weight_column(run.columns)
    if weight and logarithmic and "10" in weight:
        for values in run.parts(weight):
            values *= np.log(10)
    if weight or run.recorded or run.kind is Kind.NESTED:
        return names
    for i, name in enumerate(run.columns):
        if name in named or not _may_be_weights(name, run.column(name), run.headerless and not i):
            continue
        problem = f"No column has a known name for weights, and {name!r} looks like them."
        remedy = f"Pass names={{{name!r}: 'weight'}}, or 'log_weight'; or map it to itself."
        if run.headerless:
            problem = f"The table has no header, and column {i + 1} looks like weights."
            remedy = "Put the run's other files beside it, or pass names=['weight', ...] for all."
        raise InputError(problem, "names.weights", remedy)
    return names


def _may_be_weights(name: str, values: Array, is_first: bool) -> bool:
    if matching(_LIKE_A_WEIGHT, [name]):
        return True
    if chain_column([name]) or not (most := values.max()) < np.inf:
        return False
    if values.min() >= 0 and most > 0:
        counts = are_counts(values) and (is_first or re.fullmatch(r"(?i)n|counts?|freq\w*", name))
        spread = most > 1e12 * np.quantile(values, 0.1) and np.median(values) < 0.01 * most
        return bool(counts or spread or abs(values.sum() - 1) < 0.01 or (is_first and most == 1))
    return len(values) > 20 and most < 0 and abs(scipy.special.logsumexp(values)) < 1e-3


def chain_column(columns: list[str]) -> str | None:
    """The column that says which chain or walker each row is from, if there is one."""
    return next(iter(matching(_CHAIN, columns)), None)


def parameter_columns(columns: list[str]) -> list[str]:
    """The columns that are not bookkeeping."""
    patterns = _WEIGHT, _LOG_WEIGHT, _CHAIN, _BOOKKEEPING
    others = {name for pattern in patterns for name in matching(pattern, columns)}
    return [name for name in columns if name not in others and not name.endswith("__")]  # Stan's


def translated(names: list[str], run: RawRun | None = None) -> dict[str, str]:
    """Map each name to ours, or to itself where another column has ours already."""
    known = our_names(names, run.spellings, run.labels) if run else our_names(names, {}, {})
    ours: dict[str, str] = {}
    for name, new in zip(names, known, strict=True):
        ours[name] = name if new in names or new in ours.values() else new
    return ours


def rename(ours: dict[str, str], names: Names) -> dict[str, str]:
    """Put the user's `names` in the place of those in a translation."""
    if names is None:
        return ours
    if isinstance(names, Mapping):
        for old in names:
            if old not in ours and old not in ours.values():
                raise unknown("parameter", old, ours.values())
        names = [names.get(new, names.get(own, new)) for own, new in ours.items()]
    if len(names) != len(ours):
        problem = f"There are {len(names)} names for {len(ours)} columns: {quoted(ours.values())}."
        raise InputError(problem, "names.wrong", "Name them all in order, or map old names to new.")
    check_distinct(list(names), "The list of names")
    return dict(zip(ours, translated(list(names)).values(), strict=True))
