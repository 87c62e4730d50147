"""pyquant compare"""

import argparse
from typing import TYPE_CHECKING, Any

from pyquant.cli import arguments
from pyquant.cli.inputs import add_file_options, file_options
from pyquant.cli.outputs import add_output_options, check_outputs, output_format, write_table

if TYPE_CHECKING:
    import pandas as pd

    from pyquant.results.summary import Summary

ASSUMED = "Label shift holds by design."
PROTOCOLS = {
    "upp": f"The samples' shares are uniform on the simplex. {ASSUMED}",
    "app": f"The samples' shares lie on a grid. {ASSUMED}",
    "npp": "The samples are simple random ones, so their shares barely move.",
    "dirichlet": f"The samples' shares follow a Dirichlet distribution. {ASSUMED}",
    "conditional-shift": "In the samples, both the shares and each class's features shift.",
    "groups": "Each sample is a group that the model was not trained on.",
    "leave-one-group-out": "Each sample is a group, and the model is trained on all the others.",
}


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "compare",
        help="a league table of methods on a labelled table",
        usage="%(prog)s TRAIN --label COLUMN [options]",
        description="Rank methods by their errors on samples from held-out rows of TRAIN.",
        conflict_handler="resolve",  # --method takes several names here
    )
    parser.add_argument("train", metavar="TRAIN", help="the labelled table")
    arguments.add_drop_missing(parser)
    arguments.add_training_options(parser)
    group = parser.add_argument_group("the comparison")
    several = {"nargs": "+", "action": "extend", "metavar": "NAME"}
    group.add_argument("--method", "--methods", **several, help="by default the usual ones")
    group.add_argument("--metric", "--metrics", **several, help="ae and rae; the first one ranks")
    group.add_argument(
        "--protocol",
        choices=list(PROTOCOLS),
        metavar="NAME",
        help=f"{', '.join(PROTOCOLS)}; by default upp, or groups with --groups",
    )
    counts = {"metavar": "N", "type": int}
    group.add_argument("--folds", **counts, default=5, help="5 by default")
    group.add_argument("--samples", **counts, help="in each fold; 200 by default")
    group.add_argument("--sample-size", **counts, help="by default 500, or the rows of a fold")
    group.add_argument(
        "--intervals", **counts, default=100, help="samples that get intervals; 100 by default"
    )
    group.add_argument("--seed", **counts, default=0, help="0 by default")
    group.add_argument("--jobs", **counts, help="folds at once")
    add_output_options(parser)
    add_file_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from pyquant.evaluation.comparison import compare, usual_methods
    from pyquant.io.sources import Source
    from pyquant.workflow import method_for
    from pyquant.workflow.training import TrainingColumns, training_rows

    output_format(options)
    check_outputs([options.output], [options.train])
    if options.score_type is not None and options.scores is None:
        raise ValueError("--score-type describes --scores, which is not given.")
    reading = {} if options.score_type is None else {"score_type": options.score_type}
    precomputed = options.scores is not None
    training = arguments.roles(TrainingColumns, options)
    X, fitting = training_rows(
        Source.of(options.train, "TRAIN", file_options(options), training.names()),
        training,
        options.drop_missing,
        method_for("PACC", reading, precomputed=precomputed),
        [],
    )
    names = _split(options.method) or usual_methods(fitting["y"].nunique())
    methods = [method_for(name, reading, precomputed=precomputed) for name in names]
    for option, value in [("random_state", options.seed), *options.option]:
        having = [method for method in methods if option in method.get_params()]
        if not having:
            raise ValueError(f"None of these methods has the option {option!r}.")
        for method in having:
            method.set_params(**{option: value})
    protocol = options.protocol or ("upp" if options.groups is None else "groups")
    table = compare(
        X,
        methods=methods,
        protocol=protocol,
        n_samples=options.samples,
        sample_size=options.sample_size,
        metrics=_split(options.metric) or ("ae", "rae"),
        cv=options.folds,
        intervals=options.intervals,
        random_state=options.seed,
        n_jobs=options.jobs,
        **fitting,
    )
    summary = _summary(table, protocol)
    write_table(
        table,
        options,
        text=summary.as_text,
        html=lambda: f'<meta charset="utf-8">\n{summary.as_html()}',
        latex=summary.as_latex,
    )


def _split(names: list[str] | None) -> list[str]:
    return [name for text in names or () for name in text.replace(",", " ").split()]


def _summary(table: "pd.DataFrame", protocol: str) -> "Summary":
    from pyquant.results.summary import Summary

    numbers = table.drop(columns=["method", "failure"])
    cells = numbers.map("{:.4f}".format).mask(numbers.isna(), "")
    cells.insert(0, "method", table["method"])
    notes = [PROTOCOLS[protocol], "A p_value above 0.05 means that the method could be the best."]
    if "coverage" in table:
        notes.append("coverage is that of 95% intervals for each sample's own shares.")
    failed = table[table["failure"] != ""]
    notes += [f"{row.method} failed: {row.failure}" for row in failed.itertuples()]
    return Summary(f"Methods by mean {table.columns[1]}, the best first", cells, 1, tuple(notes))
