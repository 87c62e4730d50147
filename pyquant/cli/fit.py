"""pyquant fit"""

import argparse
from dataclasses import replace
from typing import Any

from pyquant.cli import arguments
from pyquant.cli.inputs import add_file_options, file_options
from pyquant.cli.outputs import check_outputs


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "fit",
        help="learn from a labelled table, and save the model",
        usage="%(prog)s TRAIN --label COLUMN --output MODEL [options]",
        description="Learn from TRAIN, and save a model for `pyquant apply` or pyquant.load.",
    )
    parser.add_argument("train", metavar="TRAIN", help="the labelled table")
    parser.add_argument("--output", metavar="MODEL", required=True, help="such as deaths.pyquant")
    arguments.add_drop_missing(parser)
    arguments.add_training_options(parser)
    parser.add_argument(
        "--by",
        metavar="COLUMN",
        action="append",
        help="keep this column, so that `apply --by` learns each group's error rates",
    )
    add_file_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from pyquant.data.checks import listing
    from pyquant.io.sources import Source
    from pyquant.workflow import fit_source
    from pyquant.workflow.training import TrainingColumns

    check_outputs([options.output], [options.train])
    reading = file_options(options)
    training = arguments.roles(TrainingColumns, options)
    model = fit_source(
        arguments.chosen_method(options),
        Source.of(options.train, "TRAIN", reading, training.names()),
        training,
        options.drop_missing,
        options.by,
    )
    inputs = model.fitted_.inputs
    assert inputs is not None  # a file's columns have names
    model.fitted_.inputs = replace(inputs, missing=reading.missing)
    model.save(options.output)
    print(
        f"Saved {type(model).__name__} for {len(model.classes_):,} classes in {options.output}. "
        f"It reads {listing(inputs.columns, 12)}."
    )
