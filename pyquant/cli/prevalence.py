"""pyquant prevalence"""

import argparse
from typing import Any

from pyquant.cli import arguments
from pyquant.cli.outputs import add_output_options

RATES = {"sensitivity": "ill people that the test found", "specificity": "healthy ones it cleared"}


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "prevalence",
        help="a true prevalence, from the counts of an imperfect test",
        usage="%(prog)s POSITIVES TESTED --sensitivity RATE --specificity RATE [options]",
        description="Correct the share who tested positive by the test's published error rates. "
        "Give each RATE as its validation study's counts, such as 85/100. The counts of several "
        "studies are pooled. A number, such as 0.85, is taken as known exactly.",
    )
    parser.add_argument("positives", metavar="POSITIVES", type=int, help="how many were positive")
    parser.add_argument("tested", metavar="TESTED", type=int, help="how many were tested")
    for name, meaning in RATES.items():
        parser.add_argument(
            f"--{name}",
            metavar="RATE",
            type=_rate,
            nargs="+",
            action="extend",
            required=True,
            help=f"the share of {meaning}",
        )
    parser.add_argument(
        "--method",
        choices=("rogan-gladen", "bayes"),
        default="rogan-gladen",
        help="rogan-gladen by default; prefer bayes with several studies",
    )
    group = add_output_options(parser)
    arguments.add_level(group)
    parser.set_defaults(run=run, plot=None, calibrate=None, standardise=None, totals=False)


def _rate(text: str) -> float | tuple[int, int]:
    correct, slash, tested = text.partition("/")
    try:
        return (int(correct), int(tested)) if slash else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"must be counts such as 85/100 or a number such as 0.85, not {text!r}"
        ) from None


def _studies(name: str, rates: list[Any]) -> Any:
    if len(rates) == 1:
        return rates[0]
    if not all(isinstance(rate, tuple) for rate in rates):
        raise ValueError(f"To pool studies, --{name} needs the counts of each, such as 85/100.")
    return rates


def run(options: argparse.Namespace) -> None:
    from pyquant.epi import prevalence

    arguments.check_report(options)
    rates = {name: _studies(name, getattr(options, name)) for name in RATES}
    result = prevalence(options.positives, options.tested, method=options.method, **rates)
    arguments.report(result, options)
