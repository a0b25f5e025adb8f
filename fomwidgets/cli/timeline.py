"""Follow the chance of a verdict year by year, as surveys release their results."""

from argparse import ArgumentParser, Namespace

import fomwidgets as fw
from fomwidgets.cli import arguments, data, forecast, output
from fomwidgets.core.errors import unknown
from fomwidgets.design.timeline import OUTLOOKS, funded, timeline_table


def add_options(parser: ArgumentParser) -> None:
    forecast.add_question(parser)
    add = arguments.group(parser, "the years")
    add("--outlook", "the version of the default surveys (default: pessimistic)", choices=OUTLOOKS)
    add("--year LABEL=YEAR", "when a survey's results come; may be repeated", action="append")
    output.add_options(parser, report)


def report(options: Namespace) -> output.Printout:
    if options.probes:
        arguments.refuse(options, ["outlook"], "the default surveys, and you named your own")
    surveys = data.probes(options, funded(options.outlook or OUTLOOKS[0]))
    for word in options.year or ():
        label, _, year = word.rpartition("=")
        if label not in surveys:
            raise unknown("survey", label or word, surveys)
        surveys[label] = surveys[label].released_in(year)
    result = fw.timeline(surveys, **forecast.question_of(options))
    table = timeline_table(result)
    lines = [*forecast.preamble(result, options), *forecast.tables(result, table, "new")]
    return output.Printout(lines, table, result)
