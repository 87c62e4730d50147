"""One or two tables in, a result out."""

from dataclasses import fields, replace
from typing import Any

import pandas as pd

from pyquant.data.checks import check_choice, listing
from pyquant.data.inputs import ROWS_LOOKED_AT, Inputs, refuse_unusable, report_unusable
from pyquant.data.options import FileOptions
from pyquant.design.survey_design import SurveyDesign
from pyquant.errors import (
    DataWarning,
    IdentificationWarning,
    hold_warnings,
    keep_warnings,
    mute_warnings,
    warn,
)
from pyquant.groups.audits import audit_options
from pyquant.io.sources import Names, Source
from pyquant.methods.base import Quantifier
from pyquant.methods.registry import make_method
from pyquant.results.result import Result
from pyquant.scores.scorers import reading_of
from pyquant.wording import Wording, option, worded
from pyquant.workflow.audit import estimate_audit, refuse_quota
from pyquant.workflow.target import TargetColumns, TargetTable
from pyquant.workflow.training import TrainingColumns, training_rows


class PathWording(Wording):
    """`estimate` takes paths, but none of the options for reading them."""

    def option(self, name: str, value: Any) -> str:
        reads = name in {field.name for field in fields(FileOptions)}
        return super().option(name, value) + " to pyquant.read_table" * reads


def estimate(
    train: Any,
    target: Any = None,
    *,
    label: str,
    method: str | Quantifier | None = None,
    by: Names = None,
    pool: bool = False,
    common_rates: bool = False,
    weights: str | None = None,
    freq_weights: str | None = None,
    strata: str | None = None,
    clusters: str | None = None,
    design: SurveyDesign | None = None,
    labels: str | None = None,
    label_strata: str | None = None,
    label_clusters: str | None = None,
    label_probability: str | None = None,
    features: Names = None,
    exclude: Names = None,
    categorical: Names = None,
    text: str | None = None,
    scores: Names = None,
    groups: str | None = None,
    train_weights: str | None = None,
    train_freq_weights: str | None = None,
    train_strata: str | None = None,
    train_clusters: str | None = None,
    train_design: SurveyDesign | None = None,
    drop_missing: bool = False,
    stream: bool | None = None,
    estimand: str = "population",
    cov_type: str | None = None,
    replicates: int | None = None,
    **options: Any,
) -> Result:
    """The class shares in `target`, learnt from the column `label` of `train`.

    With no `target`, the shares are those of `train` itself, whose `label` is filled in for a drawn
    few rows. Those correct what `scores`, `text` or the features predict for every row, with no
    assumption about shift, and the result is an `AuditResult`.

    Columns are matched by name, in any order and case. Every column of `train` that has no other
    role is a feature, unless it describes the record (an ID, a name, a date, the label recoded) or
    the target's values of it are empty or unlike those of `train`.

    Parameters
    ----------
    train, target : DataFrame or path
        The labelled rows, and the rows whose shares are wanted. A file is read by `read_table`,
        without options.
    label : column name
        The column of `train` that holds the class.
    method : str or Quantifier
        A name from `list_methods()`, or an unfitted method. By default `Auto`.
    by, weights, freq_weights, strata, clusters : column names
        As in `Quantifier.quantify`; they describe `target`. If `train` has a `by` column too,
        each group's error rates are learnt from it.
    pool, common_rates, estimand, cov_type, replicates
        As in `Quantifier.quantify`.
    design, train_design : SurveyDesign
        The full design of `target` or of `train`, in place of its weights, strata and clusters.
    labels : column name
        The true classes of a drawn few rows of `target`, empty for the rest.
    label_strata, label_clusters, label_probability : column names
        How the labelled rows of `target`, or of the one table, were drawn, unless at random from
        it or from each group: at random within these strata, in these whole clusters, or with
        these chances. A table from `choose_rows` brings its own.
    features, exclude : column names
        Use only these as features, or all but these.
    categorical : column names
        Features that are codes, though they look like numbers or dates. Naming the label of an
        audit declares that all its values, even "unknown", are classes.
    text : column name
        Use the words of this column as the features.
    scores : column names
        Use these outputs of another model, out of sample, in place of a classifier. With one
        table they may be several models' predicted labels or scores.
    groups, train_weights, train_freq_weights, train_strata, train_clusters : column names
        As in `Quantifier.fit`; they describe `train`.
    drop_missing : bool
        Leave out, with a count, rows that lack a label, weight, group, stratum or cluster.
    stream : bool
        Read the file `target` in pieces. By default that is done for a text or Parquet file of 50
        MB or more, if the method can stream. With one table, an uncompressed text file is read
        whole up to 150 MB.
    **options
        Passed to the method.

    Returns
    -------
    Result
        The shares, with `params`, `bse`, `conf_int()` and `summary()`.

    Examples
    --------
    A correction, for a target in which the second class has a share of 0.2:

    >>> import pyquant as pq
    >>> training, target = pq.datasets.make_shifted([0.8, 0.2], n_target=2000)
    >>> target = target.drop(columns="label")
    >>> pq.estimate(training, target, label="label", method="PACC").summary_frame().round(2)
       class  estimate  std_error  conf_low  conf_high
    0      0      0.79       0.02      0.76       0.82
    1      1      0.21       0.02      0.18       0.24

    An audit, of one table in which every tenth row has its true label:

    >>> cancer = pq.datasets.load_breast_cancer()
    >>> cancer["label"] = cancer["label"].where(cancer.index % 10 == 0)
    >>> pq.estimate(cancer, label="label").params.round(1).to_dict()
    {'benign': 0.6, 'malignant': 0.4}
    """
    training = TrainingColumns(
        label=label,
        features=features,
        exclude=exclude,
        categorical=categorical,
        text=text,
        scores=scores,
        groups=groups,
        train_weights=train_weights,
        train_freq_weights=train_freq_weights,
        train_strata=train_strata,
        train_clusters=train_clusters,
        train_design=train_design,
    )
    columns = TargetColumns(
        by=by,
        weights=weights,
        freq_weights=freq_weights,
        strata=strata,
        clusters=clusters,
        labels=labels,
        label_strata=label_strata,
        label_clusters=label_clusters,
        label_probability=label_probability,
    )
    inference: dict[str, Any] = {"estimand": estimand, "cov_type": cov_type}
    inference |= {"replicates": replicates, "pool": pool, "common_rates": common_rates}
    with worded(PathWording(), by_default=True), keep_warnings():
        if target is None:
            table = TargetTable(train, "table", columns, drop_missing, stream, design=design)
            return estimate_audit(table, training, method, options, *audit_options(inference))
        model = method_for(method, options, precomputed=scores is not None)
        labelled = Source.of(train, "train", None, training.names())
        unlabelled = TargetTable(target, "target", columns, drop_missing, stream, design=design)
        return estimate_sources(model, labelled, training, unlabelled, inference)


def method_for(method: Any, options: dict[str, Any], *, precomputed: bool) -> Quantifier:
    options = dict(options)
    wrapped = options.pop("method", None)  # that of OneVsAll or Ensemble
    model = make_method(method)
    if wrapped is not None:
        if "method" not in model.get_params(deep=False):
            raise ValueError(f"{type(model).__name__} wraps no other method.")
        method = model.set_params(method=make_method(wrapped))
    model = make_method(method, **options)
    if not precomputed:
        return model
    classifiers = [name for name in model.get_params() if name.split("__")[-1] == "classifier"]
    if not classifiers:
        wraps = "method" in model.get_params(deep=False)
        advice = "Name the method that it wraps" if wraps else "Choose another method"
        raise ValueError(
            f"{type(model).__name__} has no classifier for scores to replace. {advice}."
        )
    return model.set_params(**dict.fromkeys(classifiers, "precomputed"))


def estimate_sources(
    model: Quantifier,
    train: Source,
    training: TrainingColumns,
    target: TargetTable,
    inference: dict[str, Any],
) -> Result:
    """Both tables are checked before the fit, which may be long."""
    check_choice("estimand", inference["estimand"], ("population", "sample"))
    with keep_warnings() as raised:
        target = replace(target, expected=tuple(train.frame.columns))
        head, roles = target.head, target.role_names()
        X, fitting = training_rows(
            train, training, target.drop_missing, model, roles, target.columns.by
        )
        if head.present(training.label) and training.label not in roles:
            warn(
                f"{head.name} has a column {training.label!r}, which is not used. If it is filled "
                f"in for a random few rows, pass {option('labels', training.label)}.",
                DataWarning,
            )
        if target.columns.labels is None:
            refuse_quota(X, fitting, training, head)
        if isinstance(X, pd.DataFrame) and training.scores is None:
            _refuse_absent_features(X.columns, train, head)
        target.check_size(fitting["y"].nunique())
        inputs = _inputs(X)
        if "features" in fitting and reading_of(model).columns != "fixed":
            X = _without_unusable(X, inputs, head)
            inputs, fitting["features"] = _inputs(X), list(X.columns)
        prepared = target.prepare(model, inputs, inference["cov_type"])
        with hold_warnings() as of_fit:
            model.fit(X, **fitting)
        for warning in of_fit:  # classes that the model cannot tell apart do not hinder an audit
            if target.columns.labels is None or not isinstance(warning, IdentificationWarning):
                warn(str(warning), type(warning))
        result = target.quantify(model, inputs, prepared, inference)
    return _with_warnings(result, raised)


def fit_source(
    model: Quantifier,
    train: Source,
    training: TrainingColumns,
    drop_missing: bool,
    by: Names = None,
) -> Quantifier:
    with keep_warnings() as raised:
        X, fitting = training_rows(train, training, drop_missing, model, train.find(by), by)
        refuse_quota(X, fitting, training, None)
        model.fit(X, **fitting)
    model.warnings_ = tuple(raised)
    return model


def apply_to_source(
    model: Quantifier, inputs: Inputs, target: TargetTable, inference: dict[str, Any]
) -> Result:
    with keep_warnings() as raised:
        target = replace(target, expected=inputs.columns)
        used = set(target.head.present(inputs.columns))
        used -= set(target.head.find(target.columns.by))
        if both := [name for name in target.head.present(target.role_names()) if name in used]:
            warn(
                f"The model uses {listing(both)} as a feature. If that was not meant, fit it again "
                f"with --exclude {both[0]}.",
                DataWarning,
            )
        prepared = target.prepare(model, inputs, inference["cov_type"])
        result = target.quantify(model, inputs, prepared, inference)
    return _with_warnings(result, [*model.warnings_, *raised])


def _with_warnings(result: Result, raised: list[Any]) -> Result:
    distinct = {str(warning): warning for warning in (*raised, *result.warnings)}
    return replace(result, warnings=tuple(distinct.values()))


def _refuse_absent_features(features: pd.Index, train: Source, target: Source) -> None:
    if absent := [name for name in features if not target.present([name])]:
        raise ValueError(
            f"{target.name} has no column {listing(absent)}, which {train.name} has. It has "
            f"{listing(target.frame.columns, 12)}. To leave a feature out, name it, as in "
            f"{option('exclude', absent[0])}."
        )


def _without_unusable(X: pd.DataFrame, inputs: Inputs, target: Source) -> pd.DataFrame:
    with mute_warnings():
        some = replace(target, frame=target.frame.iloc[:: len(target.frame) // ROWS_LOOKED_AT + 1])
        unusable = inputs.with_ranges(X).unusable(some.select(inputs))
    if len(unusable) == X.shape[1]:
        refuse_unusable(unusable)
    report_unusable(unusable)
    return X.drop(columns=list(unusable))


def _inputs(X: pd.DataFrame | pd.Series) -> Inputs:
    inputs = Inputs.of(X)
    assert inputs is not None  # every column here has a name
    return inputs
