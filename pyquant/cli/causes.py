"""pyquant causes"""

import argparse
import re
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from pyquant.cli import arguments
from pyquant.cli.arguments import add_column
from pyquant.cli.inputs import add_file_options, file_options
from pyquant.cli.outputs import add_output_options

if TYPE_CHECKING:
    import pandas as pd

RULE = re.compile(r"(.+?)(?::(male|female))?(?::([\d.]+)-([\d.]+))?", re.IGNORECASE)
ROLES = ("id", "cause", "site", "sex", "age")
DESIGN = ("weights", "strata", "clusters")
DRAW = ("labels", "label_strata", "label_clusters", "label_probability")
# Flags that only one way of working takes.
OF_SYMPTOMS = ("method", "sites")
OF_TOOLS = ("error_rates", "cause_map", "drift")


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "causes",
        help="cause-of-death fractions from verbal autopsies, with intervals",
        usage="%(prog)s [DEATHS] [options]",
        description="Estimate the fraction of DEATHS due to each cause, from their answers "
        "(--coding) or from other tools' causes (--assigned, --assignments). It rests on the "
        "causes that a drawn few of DEATHS have, or else on --gold, or else on --error-rates.",
    )
    parser.add_argument("deaths", metavar="DEATHS", nargs="?", help="a row for each death")
    parser.add_argument("--gold", metavar="FILE", help="other deaths, of known cause")
    group = parser.add_argument_group("the records")
    group.add_argument(
        "--coding",
        metavar="NAME",
        help="odk, who2012, who2016, who2022, phmrc, phmrc-short or binary",
    )
    group.add_argument("--gold-coding", metavar="NAME", help="that of --gold, if it is another")
    for role in ROLES:
        add_column(group, f"--{role}", f"the {role}, if the column has an unusual name")
    add_column(group, "--exclude", "columns that are no symptoms", several=True)
    group.add_argument(
        "--unknown",
        choices=("error", "missing"),
        default="error",
        help="what an answer outside the coding is",
    )
    group.add_argument("--method", metavar="NAME", help="one that `pyquant methods` lists")
    add_column(group, "--sites", "learn from this column of --gold how much sites differ")
    group = parser.add_argument_group("other tools")
    add_column(group, "--assigned", "the causes that a tool assigned", several=True)
    group.add_argument(
        "--assignments",
        metavar="FILE",
        action="append",
        help="what InterVA, InSilicoVA or SmartVA wrote, matched by ID; repeat it for more",
    )
    group.add_argument(
        "--probabilities", action="store_true", help="use those in --assignments, not top causes"
    )
    group.add_argument("--cause-map", metavar="FILE", help="two columns: a cause, its broad cause")
    group.add_argument(
        "--error-rates", metavar="FILE", help="CCVA_missmat.rda, or true causes by assigned ones"
    )
    group.add_argument("--age-group", metavar="NAME", help="in the .rda: neonate or child")
    group.add_argument("--country", metavar="NAME", help="in the .rda: a country, or other")
    group.add_argument(
        "--drift", metavar="SD", type=float, help="of a rate of one half between populations"
    )
    group = parser.add_argument_group("the deaths")
    group.add_argument(
        "--by",
        metavar="COLUMN",
        action="append",
        help="such as sex or age_group; repeat it to cross",
    )
    group.add_argument(
        "--restrict",
        metavar="RULE",
        type=_rule,
        action="append",
        default=[],
        help="who can have a cause, as in Maternal:female:12-49; repeat it for more",
    )
    add_column(group, "--weights", "sampling weights")
    add_column(group, "--strata", "a survey's strata")
    add_column(group, "--clusters", "a survey's clusters")
    add_column(group, "--labels", "their known causes, if not in the column of --cause")
    add_column(group, "--label-strata", "those of known cause were drawn at random within these")
    add_column(group, "--label-clusters", "these were coded whole")
    add_column(group, "--label-probability", "each death's chance of being coded")
    arguments.add_interval_options(parser.add_argument_group("errors and intervals"))
    add_output_options(parser).add_argument(
        "--plot", metavar="FILE", help="draw the estimates in a .png, .pdf or .svg file"
    )
    add_file_options(parser)
    parser.set_defaults(run=run, calibrate=None, standardise=None, totals=False)


def _rule(text: str) -> tuple[str, dict[str, Any]]:
    found = RULE.fullmatch(text.strip())
    if found is None or not (found[2] or found[3]):
        raise argparse.ArgumentTypeError(f"write CAUSE:SEX, CAUSE:FIRST-LAST or both, not {text!r}")
    rule = {"sex": found[2], "age": found[3] and (float(found[3]), float(found[4]))}
    return found[1], {name: value for name, value in rule.items() if value}


def run(options: argparse.Namespace) -> None:
    from pyquant import epi

    tables = [path for path in (options.deaths, options.gold) if path is not None]
    others = [options.cause_map, options.error_rates, *(options.assignments or ())]
    arguments.check_report(options, *tables, *filter(None, others))
    has_tools = _check_flags(options)
    read = iter(_read(tables, options))
    deaths, gold = (None if path is None else next(read) for path in (options.deaths, options.gold))
    shared = {name: getattr(options, name) for name in (*DESIGN, *DRAW, "by", "estimand")}
    shared["restrict"] = dict(options.restrict) or None
    if has_tools:
        rates = options.error_rates and epi.read_error_rates(
            options.error_rates, age_group=options.age_group, country=options.country
        )
        own = {"error_rates": rates, "cause_map": options.cause_map, "drift": options.drift}
        result = epi.correct_causes(gold, deaths, assigned=_tools(options), **own, **shared)
    else:
        own = {"method": options.method, "sites": options.sites}
        result = epi.cause_fractions(gold, deaths, **own, **shared)
    arguments.report(result, options)


def _check_flags(options: argparse.Namespace) -> bool:
    """Whether other tools' causes are used, and not the symptoms."""
    has_tools = bool(options.assigned or options.assignments)
    if options.deaths is None and (options.assigned or not options.assignments):
        raise ValueError("Give DEATHS, which only --assignments can stand in for.")
    if not has_tools and options.coding is None:
        raise ValueError(
            "Give --coding for the answers, or --assigned or --assignments for a tool."
        )
    needs = {
        **dict.fromkeys(OF_TOOLS, (has_tools, "needs --assigned or --assignments")),
        **dict.fromkeys(OF_SYMPTOMS, (not has_tools, "is for symptoms, not a tool's causes")),
        **dict.fromkeys(["age_group", "country"], (options.error_rates, "needs --error-rates")),
        "gold_coding": (options.gold and options.coding, "needs --gold and --coding"),
        "probabilities": (options.assignments, "needs --assignments"),
    }
    for name, (is_met, problem) in needs.items():
        if getattr(options, name) and not is_met:
            raise ValueError(f"--{name.replace('_', '-')} {problem}.")
    if len(dict(options.restrict)) < len(options.restrict):
        raise ValueError("--restrict names a cause twice. Write CAUSE:SEX:FIRST-LAST.")
    return has_tools


def _tools(options: argparse.Namespace) -> list[Any]:
    import pandas as pd

    from pyquant import epi

    by_tool: dict[str, list[pd.DataFrame]] = {}
    for path in options.assignments or ():
        table = epi.read_assignments(path, probabilities=options.probabilities)
        by_tool.setdefault(table.columns[-1].partition("=")[0], []).append(table)
    # One tool may have written a file for the gold standard, and another for the deaths.
    return [*(options.assigned or ()), *map(pd.concat, by_tool.values())]


def _read(paths: list[str], options: argparse.Namespace) -> "list[pd.DataFrame]":
    from pyquant.epi.files import read_study

    given = vars(options)
    kept = [
        *(options.assigned or ()),
        *(options.by or ()),
        *(given[name] for name in DESIGN + DRAW),
    ]
    codings = [options.coding] * len(paths)
    if options.gold_coding:
        codings[-1] = options.gold_coding
    return read_study(
        [
            (path, codings[at], asdict(file_options(options, at, len(paths))))
            for at, path in enumerate(paths)
        ],
        {role: given[role] for role in ROLES},
        [name for name in (*kept, options.sites, *(options.exclude or ())) if name],
        options.unknown,
    )
