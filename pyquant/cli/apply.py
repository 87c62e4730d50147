"""pyquant apply"""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pyquant.cli import arguments
from pyquant.cli.inputs import add_file_options, file_options

if TYPE_CHECKING:
    from pyquant.data.inputs import Inputs


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "apply",
        help="class shares in a table, by a saved model",
        usage="%(prog)s MODEL TARGET [options]",
        description="Estimate the share of each class in TARGET with a saved model.",
    )
    parser.add_argument("model", metavar="MODEL", help="from `pyquant fit` or model.save")
    parser.add_argument("target", metavar="TARGET", help="the unlabelled table")
    arguments.add_drop_missing(parser)
    arguments.add_target_options(parser)
    group = parser.add_argument_group("models that were fitted in Python")
    unnamed = "if the model was fitted without column names"
    arguments.add_column(group, "--features", f"its columns in order, {unnamed}", several=True)
    arguments.add_column(group, "--text", f"its column of text, {unnamed}")
    group.add_argument(
        "--trusted",
        metavar="TYPE",
        action="append",
        default=[],
        help="a type in your own classifier that may be loaded; repeat it for more",
    )
    add_file_options(parser)
    parser.set_defaults(run=run, categorical=None)  # advice may name this flag of `pyquant fit`


def run(options: argparse.Namespace) -> None:
    from pyquant.storage.models import load
    from pyquant.workflow import apply_to_source

    arguments.check_report(options, options.model, options.target)
    model = load(options.model, trusted=options.trusted)
    inputs, reading = _inputs(model.fitted_.inputs, options), file_options(options)
    # A code such as -99 that was no value in training must not be taken for a number now.
    reading = replace(reading, missing=(*inputs.missing, *reading.missing))
    target = arguments.target_table(options, reading)
    arguments.report(apply_to_source(model, inputs, target, arguments.inference(options)), options)


def _inputs(saved: "Inputs | None", options: argparse.Namespace) -> "Inputs":
    from pyquant.data.inputs import Inputs

    if options.text is not None and (saved is None or saved.single):
        column = (options.text,)
        return Inputs(column, column, single=True, missing=saved.missing if saved else ())
    if saved is None and options.features is not None:
        return Inputs(tuple(options.features))
    if saved is None:
        raise ValueError(
            "The model was fitted without column names. Name its columns in order with "
            "--features, or its text with --text."
        )
    if options.features is not None or options.text is not None:
        raise ValueError("The model knows its columns, so --features and --text do not apply.")
    return saved
