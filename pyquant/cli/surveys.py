"""The options for a survey design, for totals and for standardising."""

import argparse
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyquant.results.result import Result
    from pyquant.workflow.surveys import SurveyColumns

DESIGN_OPTIONS = (
    "single_cluster",
    "replicate_type",
    "rho",
    "replicate_scale",
    "multipliers",
    "mse",
    "df",
    "negative_weights",
)
SHARED_OPTIONS = ("encoding", "decimal", "thousands")


def add_survey_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "a survey's full design",
        "With --weights, --strata and --clusters. A FILE of counts has a column for each grouping, "
        "and a last one for the population's count.",
    )

    def several(flag: str, metavar: str, explanation: str, kind: Any = str) -> None:
        group.add_argument(
            flag, metavar=metavar, type=kind, nargs="+", action="extend", help=explanation
        )

    def switch(flag: str, explanation: str) -> None:
        group.add_argument(flag, action="store_true", default=None, help=explanation)

    several("--subclusters", "COLUMN", "the units of each later stage")
    several("--fpc", "COLUMN", "each stage's number of units in the population, or its fraction")
    group.add_argument(
        "--single-cluster",
        metavar="RULE",
        help="for a stratum with one cluster: fail, adjust, average, certainty or remove",
    )
    several("--replicate-weights", "COLUMN", "their names, or a quoted pattern such as 'repwt*'")
    group.add_argument(
        "--replicate-type", metavar="NAME", help="jk1, jk2, jkn, brr, fay, bootstrap or sdr"
    )
    group.add_argument("--rho", metavar="X", type=float, help="Fay's coefficient")
    several("--replicate-scale", "X", "the variance's factor: one, or one for each", float)
    switch("--multipliers", "the replicate columns multiply --weights")
    group.add_argument(
        "--mse",
        action=argparse.BooleanOptionalAction,
        help="centre replicates on the full sample's estimate; by default, for sdr",
    )
    group.add_argument("--df", metavar="N", type=float, help="the replicates' degrees of freedom")
    switch("--negative-weights", "accept weights that a calibration made negative")
    group.add_argument(
        "--calibrate",
        metavar="FILE",
        action="append",
        help="post-stratify to these counts; repeat it to calibrate to several margins",
    )
    group.add_argument("--calibration", choices=("linear", "raking"), help="linear by default")
    group = parser.add_argument_group("what is reported")
    exclusive = group.add_mutually_exclusive_group()
    exclusive.add_argument(
        "--totals", action="store_true", help="numbers in the population that the weights stand for"
    )
    exclusive.add_argument(
        "--standardise", metavar="FILE", help="average the groups of --by by these counts"
    )


def survey_files(options: argparse.Namespace) -> list[str]:
    return [*(options.calibrate or ()), *filter(None, [options.standardise])]


def survey_columns(options: argparse.Namespace) -> "SurveyColumns | None":
    """None if --weights, --strata and --clusters say it all."""
    from pyquant.workflow.surveys import SurveyColumns

    given = {name: value for name in DESIGN_OPTIONS if (value := vars(options)[name]) is not None}
    more = (options.subclusters, options.fpc, options.replicate_weights, options.calibrate)
    for flag, used, needs, present in (
        ("--calibration", options.calibration, "--calibrate", options.calibrate),
        ("--subclusters", options.subclusters, "--clusters", options.clusters),
        ("--standardise", options.standardise, "--by", options.by),
        ("--totals", options.totals, "--weights", options.weights or any(more[1::2])),
    ):
        if used and not present:
            raise ValueError(f"{flag} needs {needs}.")
    if not (given or any(more) or options.totals):
        return None
    margins = [_counts(path, options) for path in options.calibrate or ()]

    def calibrate(design: Any) -> Any:
        return design.calibrate(*margins, method=options.calibration or "linear")

    return SurveyColumns(
        options.weights,
        options.strata,
        [*filter(None, [options.clusters]), *(options.subclusters or ())],
        options.fpc or [],
        options.replicate_weights,
        given,
        calibrate if margins else None,
        {name: own.shape[1] == 1 for own in margins for name in own.columns[:-1].tolist() or own},
    )


def reported(result: "Result", options: argparse.Namespace) -> "Result":
    if options.standardise is not None:
        return result.standardise(_counts(options.standardise, options))
    return result.totals() if options.totals else result


def _counts(path: str, options: argparse.Namespace) -> Any:
    """Levels stay as they were typed, as the table's own do. Numbers are written as its are."""
    import pandas as pd

    from pyquant.data.options import FileOptions
    from pyquant.io.sources import Source

    shared = {name: own[-1] for name in SHARED_OPTIONS if (own := vars(options)[name])}
    source = Source.of(path, path, FileOptions(**shared))
    *groupings, count = (name for name in source.frame if source.text(name).notna().any())
    counts, texts = source.values(count), source.text(count)
    if counts.dtype.kind == "f" and not shared.keys() & {"decimal", "thousands"}:
        fractions = texts[counts % 1 > 0]
        if len(fractions) and fractions.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}").all():
            raise ValueError(
                f"{path}: Column {count!r} has counts such as {fractions.iloc[0]!r}, which can be "
                "read in two ways. Write them without marks between thousands, or pass --decimal ."
            )
    return pd.DataFrame({name: source.names(name) for name in groupings} | {count: counts})
