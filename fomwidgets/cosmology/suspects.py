"""Names that we do not know, but that may be a cosmological parameter which we did not find.

Such a column would be marginalized as a nuisance, and the parameter itself taken as held. Either can
change an answer tenfold, so it is refused.
"""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache

from fomwidgets.core.errors import InputError
from fomwidgets.core.parameters import CONVERTIBLE, HELD_BY_DEFAULT, is_cosmological, varies

_START, _END, _OMEGA = r"(^|[^a-z])", r"($|[^a-z])", r"^(om(ega)?|o)_?"
# For each quantity: our names for it, and what others' are like, in lower case.
_QUANTITIES = {
    ("w0",): rf"^w_?(0|o|p|z|de|q|eff|piv|const)|{_START}eos{_END}|^w.*fld",
    ("wa",): rf"^w_?(a|1){_END}|w_?prime|^w0_?wa|^dw",
    ("omegak",): rf"curv|{_OMEGA}(k|l|lambda|de|v|q|x|tot|fld){_END}",
    ("mnu",): rf"{_START}(log\d*|ln|sum)?_?(m|om(ega)?|f)_?(nu|ncdm)|m_?tot|neutrino|m_?light",
    ("neff",): rf"{_START}(d|delta)?_?n_?(eff|ur|rel|nu){_END}",
    ("h", "H0"): r"hubble|^h_?0|^(100)?[*_]?theta|cosmomc_theta",
    ("omegam", "ommh2", "omch2", "omegac", "omegade"): rf"{_OMEGA}(m|c|c?dm|cb|bc)(h\^?\d)?{_END}",
    ("omegab", "ombh2"): rf"{_OMEGA}b|baryon_?frac",
    (
        "logA",
        "As",
        "As1e9",
        "sigma8",
        "S8",
    ): rf"({_START}|ln|log)a_?s{_END}|^sig(ma)?_?(8|12)|^s_?8|^clamp",
    ("ns",): rf"^n_?s{_END}|tilt",
}


def check_suspects(
    names: Collection[str],
    shown: Collection[str],
    elsewhere: Collection[str],
    argument: str,
    remedy: str,
) -> None:
    """Refuse data with these `names`, if one may be a quantity that they lack and that matters.

    The data have `shown` which parameters they hold. `elsewhere` are the names in the rest of the problem.
    """
    if not is_cosmological([*names, *elsewhere]):
        return
    for name, ours in _suspects(tuple(names)):
        matters = ours[0] in HELD_BY_DEFAULT or not {*ours}.isdisjoint(elsewhere)
        if matters and name not in elsewhere and {*ours}.isdisjoint(shown):
            raise InputError(
                f"It has no {ours[0]!r}, but it has {name!r}, which we do not know and which may be that "
                "or a function of it.",
                argument,
                f"If it is one of our parameters, give it our name with .rename(). If not, {remedy}.",
            )


@lru_cache(maxsize=256)
def _suspects(names: tuple[str, ...]) -> list[tuple[str, tuple[str, ...]]]:
    return [
        (name, ours) for name in names if name not in CONVERTIBLE for ours in _like(name, names)
    ]


def _like(name: str, names: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """The quantities that a name suggests, and that the `names` lack."""
    plain = re.sub(r"[\\{}$]", "", name.lower().rpartition("--")[2])
    for ours, pattern in _QUANTITIES.items():
        if re.search(pattern, plain) and {*ours}.isdisjoint(names) and not varies(ours[0], names):
            yield ours
