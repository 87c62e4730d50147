"""The options that `estimate`, `fit` and `apply` share."""

import argparse
import ast
import sys
import warnings
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, TypeVar

from pyquant.cli.outputs import (
    add_output_options,
    check_outputs,
    output_format,
    write_table,
)
from pyquant.cli.surveys import add_survey_options, reported, survey_columns, survey_files

if TYPE_CHECKING:
    from pyquant.data.options import FileOptions
    from pyquant.methods.base import Quantifier
    from pyquant.results.result import Result
    from pyquant.workflow.target import TargetTable

Roles = TypeVar("Roles")
WORDS = {"true": True, "false": False, "none": None, "null": None}


class OneColumn(argparse.Action):
    """Repeating --by crosses columns, so a repeated --strata must not just keep the last."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) not in (None, value):
            raise argparse.ArgumentError(self, "it takes one column, but is given two")
        setattr(namespace, self.dest, value)


def add_column(group: Any, flag: str, explanation: str, *, several: bool = False) -> None:
    if several:
        group.add_argument(flag, metavar="COLUMN", nargs="+", action="extend", help=explanation)
    else:
        group.add_argument(flag, metavar="COLUMN", action=OneColumn, help=explanation)


def add_training_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the labelled table")
    group.add_argument("--label", metavar="COLUMN", required=True, help="the classes")
    add_column(
        group, "--features", "use only these; by default all with no other role", several=True
    )
    add_column(group, "--exclude", "leave these out, such as an ID", several=True)
    add_column(group, "--categorical", "features that are codes, not numbers", several=True)
    add_column(group, "--text", "use the words of this column as the features")
    add_column(group, "--scores", "use another model's scores or predicted labels", several=True)
    add_column(group, "--groups", "the site or source of each row")
    add_column(group, "--train-weights", "sampling weights")
    add_column(group, "--train-freq-weights", "how many rows each stands for")
    add_column(group, "--train-strata", "a survey's strata")
    add_column(group, "--train-clusters", "a survey's clusters")
    group = parser.add_argument_group("the method")
    group.add_argument("--method", metavar="NAME", help="one that `pyquant methods` lists")
    group.add_argument(
        "--option",
        metavar="NAME=VALUE",
        type=_option,
        action="append",
        default=[],
        help="an option of the method, such as cv=10; repeat it for more",
    )
    group.add_argument(
        "--score-type",
        choices=("label", "probability", "decision"),
        help="what --scores holds, where its values leave that open",
    )


def add_target_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the unlabelled table")
    group.add_argument(
        "--by",
        metavar="COLUMN",
        action="append",
        help="estimate each group; repeat it to cross columns",
    )
    group.add_argument(
        "--pool",
        action="store_true",
        help="let small groups borrow from the others, with a trend along numbers and dates",
    )
    group.add_argument(
        "--common-rates", action="store_true", help="assume that a class scores alike in all groups"
    )
    add_column(group, "--labels", "true classes of a drawn few of its rows, empty for the rest")
    add_sampling_options(group)
    group.add_argument(
        "--stream",
        action=argparse.BooleanOptionalAction,
        help="read it in pieces; by default, if it is 50 MB or more and the method can",
    )
    add_survey_options(parser)
    group = parser.add_argument_group("errors and intervals")
    add_interval_options(group)
    group.add_argument("--cov-type", metavar="NAME", help="such as delta, bootstrap or refit")
    group.add_argument("--replicates", metavar="N", type=int, help="for bootstrap and refit")
    add_output_options(parser).add_argument(
        "--plot", metavar="FILE", help="draw the estimates in a .png, .pdf or .svg file"
    )


def add_sampling_options(group: Any) -> None:
    add_column(group, "--weights", "sampling weights")
    add_column(group, "--freq-weights", "how many rows each stands for")
    add_column(group, "--strata", "a survey's strata")
    add_column(group, "--clusters", "a survey's clusters")
    add_column(group, "--label-strata", "the labelled rows were drawn at random within these")
    add_column(group, "--label-clusters", "these were labelled whole")
    add_column(group, "--label-probability", "each row's chance of a label")


def add_interval_options(group: Any) -> None:
    group.add_argument(
        "--estimand",
        choices=("population", "sample"),
        default="population",
        help="the shares in the rows' population (the default), or among these very rows",
    )
    add_level(group)


def add_level(group: Any) -> None:
    group.add_argument("--level", type=_level, default=0.95, help="of intervals; 0.95 by default")


def add_drop_missing(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--drop-missing",
        action="store_true",
        help="leave out, with a count, rows that lack a label, weight, group, stratum or cluster",
    )


def _level(text: str) -> float:
    try:
        level = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        level = 0
    if not 0.5 <= level < 1:  # 0.05 would be someone's alpha
        raise argparse.ArgumentTypeError(
            f"give a level from 0.5 to below 1, such as 0.9, not {text}"
        )
    return level


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not {text!r}")
    try:
        return name.replace("-", "_"), ast.literal_eval(value)
    except (ValueError, SyntaxError):  # a bare word
        return name.replace("-", "_"), WORDS.get(value.lower(), value)


def roles(kind: type[Roles], options: argparse.Namespace) -> Roles:
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: getattr(options, name) for name in names if name != "train_design"})


def target_table(options: argparse.Namespace, reading: "FileOptions") -> "TargetTable":
    from pyquant.workflow.target import TargetColumns, TargetTable

    columns = roles(TargetColumns, options)
    if (design := survey_columns(options)) is not None:
        columns = replace(columns, weights=None, strata=None, clusters=None)
    return TargetTable(
        options.target, "TARGET", columns, options.drop_missing, options.stream, reading, (), design
    )


def chosen_method(options: argparse.Namespace) -> "Quantifier":
    from pyquant.workflow import method_for

    settings = dict(options.option)
    if options.score_type is not None:
        if options.scores is None:
            raise ValueError("--score-type describes --scores, which is not given.")
        settings["score_type"] = options.score_type
    return method_for(options.method, settings, precomputed=options.scores is not None)


def inference(options: argparse.Namespace) -> dict[str, Any]:
    names = ("estimand", "cov_type", "replicates", "pool", "common_rates")
    return {name: getattr(options, name) for name in names}


def check_report(options: argparse.Namespace, *inputs: str) -> None:
    output_format(options)
    check_outputs([options.output, options.plot], [*inputs, *survey_files(options)])
    if options.plot is not None and not options.plot.lower().endswith((".png", ".pdf", ".svg")):
        raise ValueError(f"--plot must end in .png, .pdf or .svg, unlike {options.plot}.")


def report(result: "Result", options: argparse.Namespace) -> None:
    from pyquant.storage.results import to_json

    result, alpha = reported(result, options), round(1 - options.level, 15)
    for warning in result.warnings:  # a saved model's were raised when it was fitted
        warnings.warn(warning, stacklevel=1)
    on_screen = options.output is None and sys.stdout.isatty()  # where they follow anyway
    summary = replace(result, warnings=() if on_screen else result.warnings).summary(alpha)
    write_table(
        result.summary_frame(alpha),
        options,
        text=summary.as_text,
        html=lambda: f'<meta charset="utf-8">\n{summary.as_html()}',
        json=lambda: to_json(result, alpha=alpha),
        latex=summary.as_latex,
    )
    if options.plot is not None:
        _plot(result, alpha, options.plot, getattr(options, "pool", False))


def _plot(result: "Result", alpha: float, path: str, pooled: bool) -> None:
    import matplotlib

    matplotlib.use("agg")
    import pyquant
    from pyquant.groups.structure import trend_column
    from pyquant.io.atomic import replacing

    if pooled and (along := trend_column(result.index)) is not None:
        figure = pyquant.plots.trends(result, along=along, alpha=alpha).get_figure(root=True)
    else:
        figure = pyquant.plots.estimates(result, alpha=alpha).get_figure(root=True)
    assert figure is not None
    with replacing(path) as draft:
        figure.savefig(draft, dpi=150, bbox_inches="tight")
