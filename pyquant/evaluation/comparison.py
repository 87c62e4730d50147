"""Which method to trust: errors and coverage on samples drawn from held-out rows."""

import inspect
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Seed
from pyquant.data.checks import as_column, as_seed, check_count, check_number, listing
from pyquant.data.labels import match_labels
from pyquant.data.tables import as_table, column_or_values
from pyquant.design.labelled import Labelled
from pyquant.design.stratified import StratifiedDesign
from pyquant.design.training import Reading
from pyquant.errors import DataWarning, keep_warnings, warn
from pyquant.evaluation import metrics as measures
from pyquant.evaluation.metrics import Metric, as_metric
from pyquant.evaluation.protocols import LeaveOneGroupOut, as_protocol
from pyquant.evaluation.ranking import BASELINE, RESERVED, league_table
from pyquant.evaluation.trials import (
    IntervalPlan,
    Outcome,
    Trial,
    outer_splits,
    run_trials,
    split_trials,
)
from pyquant.methods.base import Quantifier
from pyquant.methods.orders import has_ordinal_metric, in_stated_order, ordinal_methods
from pyquant.methods.registry import make_method, method_classes
from pyquant.scores.scorers import is_precomputed, reading_of

USUAL_METHODS = ("CC", "PCC", "ACC", "PACC", "EMQ", "DMy", "KDEyML", "Auto")
USUAL_BINARY_METHODS = ("HDy", "MS2")


def evaluate(
    X: Any,
    y: Any,
    methods: Any = None,
    *,
    classifier: Any = None,
    protocol: Any = None,
    n_samples: int | None = None,
    sample_size: int | None = None,
    metrics: Any = ("ae", "rae"),
    cv: Any = 5,
    test: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    freq_weights: Any = None,
    strata: Any = None,
    clusters: Any = None,
    features: Any = None,
    intervals: int = 100,
    alpha: float = 0.05,
    cov_type: str | None = None,
    baseline: bool = False,
    per_class: bool = False,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Each method's errors on each sample drawn from rows that it was not trained on.

    All methods get the same samples. In each split, methods with equal classifiers share one
    cross-fitting, and each test row is scored once.

    Parameters
    ----------
    X, y, groups, sample_weight, freq_weights, strata, clusters, features
        Labelled rows, as in `Quantifier.fit`.
    methods : name or quantifier, a list of them, or a dict of them by label
        By default, the usual methods that apply.
    classifier : estimator, None or "precomputed"
        For the methods that are given by name.
    protocol : protocol or its name
        By default "upp", or "groups" if there are groups.
    n_samples, sample_size : int
        For a protocol given by name. `n_samples` are drawn in each split.
    metrics : name or function, a list of them, or a dict of them by label
        They smooth by each sample's size.
    cv : int, float, splitter, list of splits, or "prefit"
        Folds, or a held-out fraction; either holds out whole `groups`. With "prefit" the methods
        are fitted models, and all of `X` is for testing.
    test : (X, y) or (X, y, groups)
        A test set that takes the place of `cv`. Weights, strata and clusters that were given as
        column names apply to it too, if it has those columns.
    intervals : int
        For about how many samples, over all splits, intervals are computed. 0 skips them.
    alpha, cov_type
        Of those intervals, which are for the sample's own shares.
    baseline : bool
        Add a method, "training shares", that ignores the sample.
    per_class : bool
        Give a row for each class of each sample, with `class`, `training`, `true`, `estimate`,
        `conf_low` and `conf_high` added.
    random_state : int, Generator or None
        Seeds the splits, and protocols and methods given by name.
    n_jobs : int or None
        Tasks at once: on threads, or on the active joblib backend.

    Returns
    -------
    DataFrame
        A row for each method and sample: `method`, `split`, `sample`, any `group`, `size`, `shift`
        (the AE of the training shares), the metrics, `coverage`, `width`, `interval_score`,
        `test_ratio` (test rows per training row) and `failure`.
    """
    seed, chosen = as_seed(random_state), _named_metrics(metrics)
    prefit = isinstance(cv, str) and cv == "prefit"
    grouped = groups is not None or (isinstance(test, tuple | list) and len(test) == 3)
    if protocol is None:
        protocol = "groups" if grouped else "upp"
    protocol = as_protocol(protocol, seed, n_samples=n_samples, sample_size=sample_size)
    if prefit + (test is not None) + isinstance(protocol, LeaveOneGroupOut) > 1:
        raise ValueError("Give only one of cv='prefit', test and LeaveOneGroupOut.")
    with keep_warnings():  # which also says each only once
        functions = [metric.function for metric in chosen.values()]
        if not (prefit and ordinal_methods(methods)):
            X, y = in_stated_order(X, y, [None if prefit else methods, functions])
        design = {"sample_weight": sample_weight, "freq_weights": freq_weights}
        design |= {"strata": strata, "clusters": clusters}
        given = _named_models(methods, classifier, 2, seed, prefit).values()
        reading = reading_of(*given, cv=cv)
        reading = replace(reading, columns="fixed") if prefit else reading
        data = Labelled.build(X, y, reading, features, groups=groups, **design)
        models = _named_models(methods, classifier, data.n_classes, seed, prefit)
        if prefit or test is not None:
            pool = _for_fitted(data, models) if prefit else _test_pool(test, data, design)
            if prefit and has_ordinal_metric(functions):
                stated = next(filter(ordinal_methods, models.values()), None)
                _require_same_order(
                    data.classes if stated is None else stated.classes_, pool.classes
                )
            trial = Trial.draw(0, None if prefit else data, pool, protocol)
            trials, n_trials = iter([] if trial is None else [trial]), 1
        else:
            splits = outer_splits(cv, data, protocol, seed)
            trials, n_trials = split_trials(data, splits, protocol), len(splits)
        plan = IntervalPlan(
            math.ceil(check_count("intervals", intervals, 0) / max(n_trials, 1)),
            check_number("alpha", alpha, 0, 1, strict=True),
            cov_type,
        )
        answers = run_trials(
            trials,
            n_trials,
            list(models.values()),
            plan,
            n_jobs=n_jobs,
            description="Evaluating",
            quiet=False,
        )
        outcomes = _by_method(answers, list(models), baseline)
    frames = [
        _frame(name, trial, outcome, chosen, plan, per_class)
        for name, own in outcomes.items()
        for trial, outcome in own
    ]
    return pd.concat(frames, ignore_index=True)


def compare(X: Any, y: Any, methods: Any = None, **options: Any) -> pd.DataFrame:
    """The league table of `evaluate`, whose arguments it takes, with the baseline included.

    `league_table` describes the columns.

    Parameters
    ----------
    X, y
        Labelled rows, as `fit` takes them.
    methods : names or Quantifiers
        The methods to compare.
    **options
        Passed to `evaluate`.

    Returns
    -------
    DataFrame
        A row for each method, the best first.

    Examples
    --------
    >>> import pyquant as pq
    >>> training, _ = pq.datasets.make_shifted([0.8, 0.2])
    >>> table = pq.evaluation.compare(training, "label", ["CC", "PACC"], n_samples=20, intervals=0)
    >>> table["method"].tolist()
    ['PACC', 'CC', 'training shares']
    """
    metrics = _named_metrics(options.get("metrics", ("ae", "rae")))
    results = evaluate(X, y, methods, **{"baseline": True, **options})
    name, first = next(iter(metrics.items()))
    return league_table(results, name, greater_is_better=first.greater_is_better)


def _named_metrics(metrics: Any) -> dict[str, Metric]:
    if isinstance(metrics, Mapping):
        named = {str(name): as_metric(metric) for name, metric in metrics.items()}
    else:
        listed = list(map(as_metric, _as_list(metrics)))
        named = {metric.name: metric for metric in listed}
        if len(named) < len(listed):
            raise ValueError("Two metrics have one name. Pass a dict of them by label.")
    if not named:
        raise ValueError("metrics is empty.")
    if taken := [name for name in named if name in RESERVED]:
        raise ValueError(f"A metric cannot be called {listing(taken)}, as another column is.")
    return named


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | np.ndarray | pd.Index) else [value]


def usual_methods(n_classes: int) -> list[str]:
    usual = (*USUAL_METHODS, *USUAL_BINARY_METHODS * (n_classes == 2))
    return [name for name in usual if name in method_classes()]


def _named_models(
    methods: Any, classifier: Any, n_classes: int, seed: int, prefit: bool
) -> dict[str, Quantifier]:
    if methods is None:
        methods = usual_methods(n_classes)
    given = list(methods.values()) if isinstance(methods, Mapping) else _as_list(methods)
    if not given:
        raise ValueError("methods is empty.")
    if classifier is not None and all(isinstance(method, Quantifier) for method in given):
        raise ValueError("classifier applies to methods given by name. These have their own.")
    models = [_fitted(m) if prefit else _unfitted(m, classifier, seed) for m in given]
    if isinstance(methods, Mapping):
        names = list(map(str, methods))
    else:
        kinds = [type(model).__name__ for model in models]
        names = [
            kind if kinds.count(kind) == 1 else " ".join(repr(model).split())
            for kind, model in zip(kinds, models, strict=True)
        ]
    if len({*names, BASELINE}) <= len(names):
        raise ValueError(f"Methods share a name: {listing(names)}. Pass a dict of them by label.")
    return dict(zip(names, models, strict=True))


def _fitted(model: Any) -> Quantifier:
    if not isinstance(model, Quantifier):
        raise ValueError(f"cv='prefit' needs fitted quantifiers, not {model!r}.")
    model.check_fitted()
    return model


def _unfitted(method: Any, classifier: Any, seed: int) -> Quantifier:
    if isinstance(method, Quantifier):
        return method
    model = make_method(method.__name__ if inspect.isclass(method) else method)
    parameters = model.get_params(deep=False)
    if classifier is not None and "classifier" not in parameters and is_precomputed(classifier):
        raise ValueError(f"{type(model).__name__} takes no precomputed scores when given by name.")
    options = {"classifier": classifier, "random_state": seed}
    return model.set_params(**{k: v for k, v in options.items() if k in parameters})


def _for_fitted(data: Labelled, models: dict[str, Quantifier]) -> Labelled:
    """The rows under the classes of the first model, of which they may lack some."""
    classes = next(iter(models.values())).classes_
    labels = match_labels(data.classes, classes, "y")[data.labels]
    return Labelled(data.X, labels, classes, data.design, data.groups)


def _require_same_order(stated: Array, fitted: Array) -> None:
    if len(fitted) > 2 and (np.diff(match_labels(stated, fitted, "y")) < 0).any():
        raise ValueError(
            f"The model has the classes in the order {listing(fitted)}, not the stated one. "
            "Fit it on an ordered categorical."
        )


def _test_pool(test: Any, data: Labelled, design: dict[str, Any]) -> Labelled:
    if not isinstance(test, tuple | list) or len(test) not in (2, 3):
        raise ValueError("test must be (X, y) or (X, y, groups).")
    X = as_table(test[0], "The test X")
    y, *groups = (
        as_column(name, column_or_values(X, values, name), X.shape[0])
        for name, values in zip(("The test y", "The test groups"), test[1:], strict=False)
    )
    if named := [value for value in test[1:] if isinstance(value, str)]:
        X = as_table(X.drop(columns=named))
    labels = match_labels(y, data.classes, "The test y")
    own_groups = groups[0].to_numpy() if groups else None
    columns = getattr(X, "columns", ())
    if shared := {k: v for k, v in design.items() if isinstance(v, str) and v in columns}:
        own = Labelled.build(
            X, y.to_numpy(), Reading("fixed", by_position=True), groups=own_groups, **shared
        )
        labels = match_labels(own.classes, data.classes, "The test y")[own.labels]
        return Labelled(own.X, labels, data.classes, own.design, own.groups)
    return Labelled(X, labels, data.classes, StratifiedDesign.build(len(labels)), own_groups)


def _by_method(
    answers: Iterator[tuple[Trial, int, Outcome]], names: list[str], baseline: bool
) -> dict[str, list[tuple[Trial, Outcome]]]:
    outcomes: dict[str, list[tuple[Trial, Outcome]]] = {name: [] for name in names}
    working: dict[int, tuple[Trial, Outcome]] = {}
    failures: dict[str, str] = {}
    for trial, position, outcome in answers:
        outcomes[names[position]].append((trial, outcome))
        if outcome.failure is None:
            working.setdefault(trial.number, (trial, outcome))
        else:
            failures.setdefault(names[position], outcome.failure)
    if not working:
        if not failures:
            raise ValueError("The protocol found no sample to draw. Is min_size too large?")
        name, failure = next(iter(failures.items()))
        raise ValueError(failure if len(names) == 1 else f"Every method failed. {name}: {failure}")
    for name, own in outcomes.items():
        if name in failures:
            warn(f"{name} failed: {failures[name]}", DataWarning)
        elif reason := next(filter(None, (o.interval_failure for _, o in own)), None):
            warn(f"{name} lacks intervals. {reason}", DataWarning)
    if baseline:
        outcomes[BASELINE] = [(t, _ignoring_the_sample(o)) for t, o in working.values()]
    return outcomes


def _ignoring_the_sample(outcome: Outcome) -> Outcome:
    nothing = np.full_like(outcome.estimates, np.nan)
    estimates = np.broadcast_to(outcome.training_shares, nothing.shape)
    return Outcome(estimates, nothing, nothing, outcome.training_shares)


def _frame(
    name: str,
    trial: Trial,
    outcome: Outcome,
    metrics: dict[str, Metric],
    plan: IntervalPlan,
    per_class: bool,
) -> pd.DataFrame:
    true, (n_samples, n_classes) = trial.true, trial.true.shape
    columns: dict[str, Any] = {"method": name, "split": trial.number}
    columns["sample"] = np.arange(n_samples)
    if trial.groups[0] is not None:
        columns["group"] = trial.groups
    columns |= {"size": trial.sizes, "shift": abs(true - outcome.training_shares).mean(axis=1)}
    for label, metric in metrics.items():
        columns[label] = np.nan if outcome.failure else trial.measure(metric, outcome.estimates)
    if plan.count:
        columns |= _interval_columns(true, outcome.low, outcome.high, plan.alpha)
    training = trial.training
    columns["test_ratio"] = np.nan if training is None else len(trial.pool) / len(training)
    frame = pd.DataFrame(columns | {"failure": outcome.failure or ""})
    if not per_class:
        return frame
    by_class = {
        "class": np.tile(trial.pool.classes, n_samples),
        "training": np.tile(outcome.training_shares, n_samples),
        "true": true.ravel(),
        "estimate": outcome.estimates.ravel(),
        "conf_low": outcome.low.ravel(),
        "conf_high": outcome.high.ravel(),
    }
    return frame.loc[frame.index.repeat(n_classes)].assign(**by_class)


def _interval_columns(true: Floats, low: Floats, high: Floats, alpha: float) -> dict[str, Floats]:
    coverage, width, score = np.full((3, len(true)), np.nan)
    if (done := ~np.isnan(low[:, 0])).any():
        true, low, high = true[done], low[done], high[done]
        coverage[done] = measures.coverage(true, low, high)
        width[done] = measures.interval_width(low, high)
        score[done] = measures.interval_score(true, low, high, alpha=alpha)
    return {"coverage": coverage, "width": width, "interval_score": score}
