"""pyquant regress"""

import argparse
import warnings
from dataclasses import replace
from typing import Any

from pyquant.cli import arguments
from pyquant.cli.inputs import add_file_options, file_options
from pyquant.cli.outputs import add_output_options, write_table
from pyquant.cli.surveys import add_survey_options

EVIDENCE = ("scores", "features", "exclude", "categorical", "text")


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "regress",
        help="a logit of the true class on covariates",
        usage="%(prog)s FORMULA TABLE [options]",
        description="Regress the true class on covariates. 'gold ~ year + region' corrects the "
        "models' outputs by the few labels in the column gold. '~ year + region' needs --model, "
        "and assumes label shift.",
    )
    parser.add_argument("formula", metavar="FORMULA", help="in quotes, as statsmodels takes it")
    parser.add_argument("target", metavar="TABLE", help="with the covariates of every row")
    parser.add_argument("--reference", metavar="CLASS", help="for the odds; the first by default")
    arguments.add_drop_missing(parser)
    group = parser.add_argument_group("what predicts the class")
    for flag, explanation in {
        "--scores": "models' scores or predicted labels",
        "--features": "use only these; by default all with no other role",
        "--exclude": "leave these out, such as an ID",
        "--categorical": "columns that are codes, not numbers",
    }.items():
        arguments.add_column(group, flag, explanation, several=True)
    arguments.add_column(group, "--text", "use the words of this column as the features")
    group.add_argument("--model", metavar="MODEL", help="from `pyquant fit` or model.save")
    group.add_argument(
        "--trusted",
        metavar="TYPE",
        action="append",
        default=[],
        help="a type in that model's classifier that may be loaded; repeat it for more",
    )
    group.add_argument(
        "--common-rates",
        action="store_true",
        help="assume that a class scores alike whatever the covariates",
    )
    arguments.add_sampling_options(parser.add_argument_group("how the rows were drawn"))
    add_survey_options(parser)
    group = add_output_options(parser)
    arguments.add_interval_options(group)
    shown = group.add_mutually_exclusive_group()
    shown.add_argument("--odds-ratios", action="store_true", help="in place of the coefficients")
    shown.add_argument("--margins", action="store_true", help="average marginal effects")
    shown.add_argument("--predict", metavar="FILE", help="the shares at these covariates")
    group.add_argument("--plot", metavar="FILE", help="draw them in a .png, .pdf or .svg file")
    add_file_options(parser)
    parser.set_defaults(run=run, by=None, labels=None, stream=False)


def run(options: argparse.Namespace) -> None:
    from pyquant.io.sources import Source
    from pyquant.logit.tables import regress_table
    from pyquant.storage.models import load
    from pyquant.workflow.training import TrainingColumns

    arguments.check_report(options, *filter(None, (options.target, options.model, options.predict)))
    if options.totals or options.standardise:
        raise ValueError("--totals and --standardise report shares, not a regression.")
    if options.odds_ratios and options.plot:
        raise ValueError("--plot draws the coefficients, so leave out --odds-ratios.")
    model, reading = None, file_options(options)
    if options.model is not None:
        model = load(options.model, trusted=options.trusted)
        if inputs := getattr(model.fitted_, "inputs", None):
            reading = replace(reading, missing=(*inputs.missing, *reading.missing))
    result: Any = regress_table(
        options.formula,
        arguments.target_table(options, reading),
        TrainingColumns(label="", **{name: getattr(options, name) for name in EVIDENCE}),
        model,
        reference=options.reference,
        common_rates=options.common_rates,
        estimand=options.estimand,
    )
    if options.predict is not None:
        result = result.get_prediction(Source.of(options.predict, options.predict, reading))
    elif options.margins:
        result = result.get_margeff()
    if options.odds_ratios:
        _report_odds_ratios(result, options)
    else:
        arguments.report(result, options)


def _report_odds_ratios(result: Any, options: argparse.Namespace) -> None:
    alpha = round(1 - options.level, 15)
    for warning in result.warnings:
        warnings.warn(warning, stacklevel=1)
    write_table(result.odds_ratios(alpha).reset_index(), options)
