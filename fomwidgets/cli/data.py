"""The surveys and today's data that the options of ``forecast`` name."""

import argparse
from collections.abc import Callable, Mapping
from pathlib import Path

import fomwidgets as fw
from fomwidgets.cli import arguments
from fomwidgets.cli.messages import about_current
from fomwidgets.core.errors import unknown
from fomwidgets.core.parameters import standard_name
from fomwidgets.cosmology.releases.today import DATA_SETS, PUBLISHED, is_built_in
from fomwidgets.forecasting.question import Current
from fomwidgets.io.either import is_matrix

_ONLY_FOR = {
    "center": ("a matrix",),
    "current_independent_of": ("a matrix",),
    "against": ("a chain",),
    "burn_in": ("a chain",),
    "current_names": ("a matrix", "a chain"),
    "current_holds": ("a matrix", "a chain"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("surveys").add_argument
    add(
        "probes",
        nargs="*",
        metavar="[LABEL=]FILE",
        help="a matrix, or a built-in survey (default: those still to come)",
    )
    add("--kind", choices=["fisher", "covariance"], help="what the files hold, if they do not say")
    add("--names", metavar="A,B,...", help="their parameters, if they do not say")
    add(
        "--without-priors",
        metavar="NAME=SIGMA,...",
        help="take these Gaussian priors out of the first matrix",
    )
    add(
        "--independent-of",
        metavar="NAME,...",
        help="parameters that the files lack because their surveys do not depend on them",
    )

    add = parser.add_argument_group("today's data").add_argument
    add(
        "--current",
        default=DATA_SETS[0],
        metavar="DATA",
        help=f"any of {', '.join(PUBLISHED)}, joined by +; 2010; a chain; or a matrix (default: %(default)s)",
    )
    add(
        "--current-kind",
        choices=["chain", "fisher", "covariance"],
        help="what that holds, if it does not say",
    )
    add("--current-names", metavar="A,B,...", help="its parameters, if it does not say")
    add(
        "--current-holds",
        metavar="SET,...",
        help="published data that it holds, such as desi-dr2, which built-in surveys then leave out",
    )
    add(
        "--current-independent-of",
        metavar="NAME,...",
        help="parameters that a matrix lacks because today's data do not depend on them",
    )
    add("--center", metavar="NAME=VALUE,...", help="the best fit, for a matrix")
    add(
        "--against",
        metavar="CHAIN_OR_LN_B01",
        help="the simpler model's run, or today's ln B01, for a chain",
    )
    arguments.add_burn_in(add)


def probes(
    options: argparse.Namespace, default: Callable[[], Mapping[str, fw.Fisher]]
) -> dict[str, fw.Fisher]:
    """The surveys, by label."""
    words = arguments.labelled(options.probes)
    files = [word for word in words.values() if Path(word).exists()]
    for_files = options.kind, options.names, options.without_priors, options.independent_of
    if not files and any(for_files):
        raise fw.InputError(
            "--kind, --names, --without-priors and --independent-of are for files. Name one."
        )
    found = {
        label: _matrix(word, options, len(files) == 1) if word in files else _built_in(word)
        for label, word in words.items()
    }
    if options.without_priors:
        first = next(label for label, word in words.items() if word in files)
        sigmas = arguments.assignments(options.without_priors, "--without-priors")
        found[first] = found[first].without_priors(sigmas)
    held = arguments.names(options.current_holds)
    return {
        label: probe.without(*held) if held else probe
        for label, probe in (found or default()).items()
    }


def current(options: argparse.Namespace) -> Current:
    """Today's data."""
    word, kind = options.current, options.current_kind
    names = arguments.names(options.current_names)
    if is_built_in(word) and not kind:
        _check_options(options, "built-in data")
        return fw.today(word)
    with about_current():
        if kind != "chain" and (kind or is_matrix(word)):
            _check_options(options, "a matrix")
            center = options.center and arguments.assignments(options.center, "--center")
            matrix = fw.read_fisher(word, names, kind, center)
            return _independent_of(matrix, options.current_independent_of)
        _check_options(options, "a chain")
        chain = fw.read_chain(word, names, options.burn_in)
    if options.against is None:
        return chain
    try:
        simpler: float | fw.Chain = float(options.against)
    except ValueError:
        simpler = fw.read_chain(options.against)
    return chain.against(simpler)


def _check_options(options: argparse.Namespace, given: str) -> None:
    for name, kinds in _ONLY_FOR.items():
        if getattr(options, name) is not None and given not in kinds:
            raise fw.InputError(
                f"--{name.replace('_', '-')} is only for {' or '.join(kinds)}, and --current is "
                f"{given}. Leave it out."
            )


def _built_in(name: str) -> fw.Fisher:
    if name not in fw.catalogue():
        raise unknown("such file, and no built-in survey", name, fw.catalogue())
    return fw.catalogue()[name]


def _independent_of(matrix: fw.Fisher, text: str | None) -> fw.Fisher:
    names = arguments.names(text)
    if names is None:
        return matrix
    # As the readers spell the files' names.
    return matrix.independent_of(*map(standard_name, names))


def _matrix(path: str, options: argparse.Namespace, alone: bool) -> fw.Fisher:
    """Among several files, each gets --names and --kind only if it asks for them."""
    if Path(path).suffix.lower() == ".nc":
        raise fw.InputError(f"{path} is a saved result, not a matrix. Open it with fw.load().")
    offered = {"names": arguments.names(options.names), "kind": options.kind}
    given = dict(offered) if alone else {}
    while True:
        try:
            return _independent_of(fw.read_fisher(path, **given), options.independent_of)
        except fw.InputError as error:
            keyword = error.argument.partition(".")[0]
            if keyword in given or not offered.get(keyword):
                raise
            given[keyword] = offered[keyword]
