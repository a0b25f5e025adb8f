"""From a file's parameter names to ours."""

import re
from collections.abc import Mapping, Sequence

from fomwidgets.core.errors import InputError
from fomwidgets.core.parameters import is_cosmological, standard_name

CLASS = {
    "omega_b": "ombh2",
    "omega_cdm": "omch2",
    "omega_m": "ommh2",
    "omega_ncdm": "omnuh2",
    "Omega_cdm": "omegac",
}

COSMOSIS_SECTION = "cosmological_parameters--"
COSMOSIS = {
    "omega_m": "omegam",
    "omega_b": "omegab",
    "omega_c": "omegac",
    "h0": "h",
    "hubble": "H0",
    "s8": "S8",
    "s_8_input": "S8",
    "sigma8_input": "sigma8",
    "sigma_8_input": "sigma8",
    "a_s_1e9": "As1e9",
    "cosmomc_theta": "theta",
}
"""Those of its cosmological section, in lower case: CosmoSIS ignores case."""

# Names that only CLASS and its samplers use. Beside one of these, a small omega is Ω h².
_CLASS_MARKS = {
    "omega_cdm",
    "100*theta_s",
    "theta_s_100",
    "theta_s_1e2",
    "ln10^{10}A_s",
    "ln_A_s_1e10",
    "N_ur",
}

# In lower case. These are translated only among a cosmologist's names.
_SYNONYMS = dict.fromkeys(["m_tot", "m_tot_nh", "m_tot_ih"], "mnu")
_SYNONYMS |= {"tau_reio": "tau", "alens": "alens", "a_lens": "alens", "a_l": "alens"}
# And these only in a matrix, whose angle is converted and whose center may be left out.
_IN_A_MATRIX = dict.fromkeys(["theta", "theta_mc", "theta_mc_100", "cosmomc_theta"], "theta")
_IN_A_MATRIX |= dict.fromkeys(["100*theta_s", "theta_s_100", "theta_s_1e2"], "theta_s")
_IN_A_MATRIX |= {"thetastar": "thetastar", "n_ur": "neff"}
SHIFTED = {"n_ur"}
"""These differ from our parameter by a constant that the file does not give."""

# The meanings of each ambiguous name, with the range of centers that points to each.
_COLD = {"omch2": (0.08, 0.15), "omegac": (0.18, 0.45)}
_HUBBLE = {"h": (0.2, 1.5), "H0": (20, 150)}
_MEANINGS: dict[str, Mapping[str, tuple[float, float]]] = {
    "omega_m": {"ommh2": (0.1, 0.18), "omegam": (0.22, 0.5)},
    "omega_b": {"ombh2": (0.015, 0.03), "omegab": (0.035, 0.07)},
    "omega_c": _COLD,
    "omega_cdm": _COLD,
    "h0": _HUBBLE,
    "h_0": _HUBBLE,
    "hubble": _HUBBLE,
    "h": _HUBBLE,
    "s8": {"sigma8": (0, 0), "S8": (0, 0)},  # alike in size
}
_UNAMBIGUOUS = re.compile(r"Omega_.*|h|H_?0|S8")
_PLAIN = str.maketrans({"Ω": "Omega", "ω": "omega", "σ": "sigma"})


def our_name(name: str, spellings: Mapping[str, str], label: str = "") -> str:
    """By a code's `spellings`, else by the name, else by its LaTeX `label`. Any other is kept."""
    if name in spellings:
        return spellings[name]
    ours = _standard(name)
    # CLASS's m_ncdm is labelled as a neutrino's mass, but is that of one species.
    if (
        not (ours and is_ours(ours))
        and label
        and "ncdm" not in name
        and is_ours(labelled := _standard(label) or "")
    ):
        return labelled
    return ours or name


def for_chain(
    names: Sequence[str], spellings: Mapping[str, str], labels: Mapping[str, str]
) -> dict[str, str]:
    """Map each name to ours, or to itself where it is ambiguous or another column has ours already."""
    by_name, by_label = (_translated(names, spellings, x, _SYNONYMS) for x in ({}, labels))
    taken, ours = set(names), {}
    for name, plain, labelled in zip(names, by_name, by_label, strict=True):
        new = plain if labelled in by_name else labelled
        ours[name] = name if new in taken else new
        taken.add(new)
    return ours


def for_matrix(
    names: Sequence[str],
    spellings: Mapping[str, str],
    labels: Mapping[str, str],
    center: Mapping[int, float],
) -> tuple[str, ...]:
    """Our name for each column. One that is ambiguous is settled by its `center`, or refused."""
    by_name, by_label = (
        _translated(names, spellings, x, _SYNONYMS | _IN_A_MATRIX) for x in ({}, labels)
    )
    known = [plain if new in by_name else new for plain, new in zip(by_name, by_label, strict=True)]
    if not is_cosmological(known):
        return tuple(known)
    return tuple(
        ours if _standard(ours) else _by_center(ours, center.get(column))
        for column, ours in enumerate(known)
    )


def _translated(
    names: Sequence[str],
    spellings: Mapping[str, str],
    labels: Mapping[str, str],
    synonyms: Mapping[str, str],
) -> list[str]:
    if _CLASS_MARKS.intersection(names):
        spellings = {**CLASS, **spellings}
    known = [our_name(name, spellings, labels.get(name, "")) for name in names]
    cosmological = is_cosmological(known) or CLASS.items() <= spellings.items()
    return [synonyms.get(name.lower(), name) for name in known] if cosmological else known


def check_order(names: Sequence[str], header: Sequence[str]) -> None:
    """Refuse `names` that put a parameter in another column than the `header` does."""
    columns = {standard_name(name): column for column, name in enumerate(header, 1)}
    for column, name in enumerate(names, 1):
        if (theirs := columns.get(standard_name(name), column)) != column:
            raise InputError(
                f"{name!r} is given as column {column}, but the matrix's own names have it as "
                f"column {theirs}. List the names in the order of the matrix."
            )


def is_ours(name: str) -> bool:
    """Whether this is our spelling of a cosmological parameter."""
    return name == "h" or is_cosmological([name])


def _plain(name: str) -> str:
    """A name without LaTeX's markup or Greek letters."""
    return re.sub(r"\\(math)?rm|[\\${}\s]", "", name).translate(_PLAIN)


def _standard(name: str) -> str | None:
    """Our spelling, any other name as it is, or None for an ambiguous one."""
    plain = _plain(name)
    if plain.lower() in _MEANINGS and not _UNAMBIGUOUS.fullmatch(plain):
        return None
    ours = "omegac" if plain == "Omega_cdm" else standard_name(plain)
    return ours if is_ours(ours) else name


def _by_center(name: str, center: float | None) -> str:
    meanings = _MEANINGS[_plain(name).lower()]
    for ours, (low, high) in meanings.items():
        if center is not None and low < center < high:
            return ours
    first, second = meanings
    raise InputError(
        f"{name!r} is {first!r} in some codes and {second!r} in others, and neither the format "
        "nor a center settles which.",
        "names.ambiguous",
        "Pass names= for all the columns, with the one that it is.",
    )
