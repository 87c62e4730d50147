"""pyquant choose"""

import argparse
import sys
from pathlib import Path
from typing import Any

from pyquant.cli import arguments
from pyquant.cli.inputs import add_file_options, file_options
from pyquant.cli.outputs import check_outputs, write_table


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "choose",
        help="draw the rows to label, and write a sheet to fill in",
        usage="%(prog)s TABLE (N | --width WIDTH) [options]",
        description="Write TABLE with the rows to label at the top, each row's chance, and a "
        "column for the labels. Fill that in, keep every row, and give it to `pyquant estimate`.",
    )
    parser.add_argument("table", metavar="TABLE", help="with the models' outputs for every row")
    parser.add_argument("n", metavar="N", type=int, nargs="?", help="how many rows to choose")
    parser.add_argument("--width", type=float, help="of the widest interval, such as 0.1")
    arguments.add_column(parser, "--scores", "models' predicted labels or scores", several=True)
    parser.add_argument("--by", metavar="COLUMN", action="append", help="groups to be estimated")
    arguments.add_column(parser, "--weights", "sampling weights")
    parser.add_argument(
        "--label",
        metavar="COLUMN",
        default="label",
        help="the column to fill in, 'label' by default; labels in it guide the draw",
    )
    arguments.add_interval_options(parser)
    parser.add_argument("--seed", type=int, default=0, help="of the draw; 0 by default")
    parser.add_argument("--output", metavar="FILE", help="a .csv or .xlsx file; or CSV is printed")
    add_file_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    import pandas as pd

    from pyquant.audit.draw import CHOSEN
    from pyquant.data.checks import generator
    from pyquant.workflow.choose import choose_in
    from pyquant.workflow.target import TargetColumns, TargetTable

    options.format = (options.output or ".csv").lower().rpartition(".")[2]
    if options.format not in ("csv", "xlsx"):
        raise ValueError(f"--output must end in .csv or .xlsx, unlike {options.output}.")
    check_outputs([options.output], [options.table])
    if options.output is not None and Path(options.output).expanduser().is_file():
        raise ValueError(f"{options.output} exists, and may hold labels. Name a new file.")
    columns = TargetColumns(by=options.by, weights=options.weights)
    sheet = choose_in(
        TargetTable(options.table, "TABLE", columns, False, False, file_options(options)),
        options.n,
        options.scores,
        options.label,
        width=options.width,
        estimand=options.estimand,
        alpha=1 - options.level,
        random_state=options.seed,
    )
    # In random order, so that whoever stops early has still labelled a random draw.
    chosen = sheet[sheet[CHOSEN]].sample(frac=1, random_state=generator(options.seed))
    write_table(pd.concat([chosen, sheet[~sheet[CHOSEN]]]), options)
    print(
        f"pyquant: fill in {options.label!r} for the first {sheet[CHOSEN].sum():,} of "
        f"{len(sheet):,} rows."
        + " Hide the models' columns from the labellers."
        * bool(options.scores),
        file=sys.stderr,
    )
