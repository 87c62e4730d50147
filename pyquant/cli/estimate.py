"""pyquant estimate"""

import argparse
from dataclasses import replace
from typing import Any

from pyquant.cli import arguments
from pyquant.cli.inputs import add_file_options, file_options


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "estimate",
        help="class shares in a table, with intervals",
        usage="%(prog)s TRAIN [TARGET] --label COLUMN [options]",
        description="Learn from TRAIN, and estimate the share of each class in TARGET. With one "
        "table, estimate its own shares from a model's outputs and the few labels that it has.",
    )
    parser.add_argument("train", metavar="TRAIN", help="the labelled table")
    parser.add_argument("target", metavar="TARGET", nargs="?", help="the unlabelled table")
    arguments.add_drop_missing(parser)
    arguments.add_training_options(parser)
    arguments.add_target_options(parser)
    add_file_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from pyquant.groups.audits import audit_options
    from pyquant.io.sources import Source
    from pyquant.workflow import estimate_sources
    from pyquant.workflow.audit import estimate_audit
    from pyquant.workflow.training import TrainingColumns

    arguments.check_report(options, *filter(None, (options.train, options.target)))
    training = arguments.roles(TrainingColumns, options)
    if options.target is None:
        table = replace(arguments.target_table(options, file_options(options)), table=options.train)
        settings = {"score_type": options.score_type, **dict(options.option)}
        inference = audit_options(arguments.inference(options))
        arguments.report(
            estimate_audit(table, training, options.method, settings, *inference), options
        )
        return
    result = estimate_sources(
        arguments.chosen_method(options),
        Source.of(options.train, "TRAIN", file_options(options, 0, 2), training.names()),
        training,
        arguments.target_table(options, file_options(options, 1, 2)),
        arguments.inference(options),
    )
    arguments.report(result, options)
