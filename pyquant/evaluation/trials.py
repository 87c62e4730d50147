"""What comparisons and searches share: splitting, drawing samples, and running many models."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.base import clone

from pyquant._progress import progress
from pyquant._typing import Array, Floats, Ints
from pyquant.data.checks import check_count, generator, listing
from pyquant.data.labels import match_labels
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples, indicator_rows
from pyquant.design.stratified import StratifiedDesign
from pyquant.equation import solve_in_batches
from pyquant.errors import mute_warnings
from pyquant.evaluation.metrics import Metric
from pyquant.evaluation.protocols import LeaveOneGroupOut, Protocol, take
from pyquant.methods.base import Quantifier
from pyquant.scores.sharing import fingerprint, share_scores, shared_rows
from pyquant.scores.splits import Split, hold_out, is_fraction, list_splits


@dataclass(frozen=True, eq=False)
class Trial:
    """One training set, None for fitted models, and the samples drawn from one test pool."""

    number: int
    training: Labelled | None
    pool: Labelled
    samples: Samples
    groups: list[Any]

    @classmethod
    def draw(
        cls, number: int, training: Labelled | None, pool: Labelled, protocol: Protocol
    ) -> "Trial | None":
        """None if the protocol finds no sample in this pool."""
        drawn = list(protocol._draw(pool, number))
        if not drawn:
            return None
        samples = Samples.from_positions([rows for _, rows in drawn], len(pool))
        if pool.design.is_weighted:
            weights = pool.weights
            if protocol._sets_shares:  # or the weights would undo them
                sizes = np.bincount(pool.labels)[pool.labels]
                weights = pool.within_class_weights * sizes
            weights, starts = weights[samples.rows], samples.offsets[:-1]
            sizes = np.add.reduceat(weights, starts) ** 2 / np.add.reduceat(weights**2, starts)
            samples = replace(samples, weights=weights, sizes=sizes)
        return cls(number, training, pool, samples, [group for group, _ in drawn])

    @property
    def sizes(self) -> Ints:
        return np.diff(self.samples.offsets)

    @cached_property
    def true(self) -> Floats:
        """Each sample's realised shares."""
        return self.samples.means(indicator_rows(self.pool.labels, self.pool.n_classes))

    def measure(self, metric: Metric, estimates: Floats) -> Floats:
        metric = metric.for_classes(self.pool.classes)
        values = np.asarray(metric(self.true, estimates, self.sizes), dtype=float)
        if values.shape != (len(self.samples),):
            raise ValueError(
                f"The metric {metric.name} must give one number for each row of its two "
                f"(samples, classes) arrays, but its answer has shape {values.shape}."
            )
        return values


@dataclass(frozen=True)
class IntervalPlan:
    """Intervals at level 1 − alpha for `count` samples of each trial, evenly spread."""

    count: int = 0
    alpha: float = 0.05
    cov_type: str | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """One model in one trial. Arrays are (samples, classes), with NaN for what is missing."""

    estimates: Floats
    low: Floats
    high: Floats
    training_shares: Floats
    failure: str | None = None
    interval_failure: str | None = None


def outer_splits(cv: Any, data: Labelled, protocol: Protocol, seed: int) -> list[Split]:
    """With groups, a fold count or a fraction holds out whole groups."""
    if isinstance(protocol, LeaveOneGroupOut):
        protocol._members(data.groups)
        return list(protocol.splits(data.groups))
    if data.groups is not None and isinstance(cv, Real):
        codes = pd.factorize(data.groups, sort=True)[0]
        if codes.max() == 0:
            raise ValueError("There is only one group, so none can be held out.")
        if not is_fraction(cv):
            return _group_folds(codes, check_count("cv", cv, 2), seed)
        data = replace(data, design=StratifiedDesign(data.design.weights, clusters=codes))
    return [hold_out(data, float(cv), seed)] if is_fraction(cv) else list_splits(cv, data, seed)


def _group_folds(codes: Ints, folds: int, seed: int) -> list[Split]:
    # Not stratified: evening out the classes would hide the shift that groups are there to show.
    fold = (generator(seed).permutation(codes.max() + 1) % folds)[codes]
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def split_trials(data: Labelled, splits: list[Split], protocol: Protocol) -> Iterator[Trial]:
    """Made one by one, as each holds a copy of the rows."""
    for number, (fitting, testing) in enumerate(splits):
        training = _with_present_classes(take(data, fitting))
        if trial := Trial.draw(number, training, take(data, testing), protocol):
            yield trial


def _with_present_classes(data: Labelled) -> Labelled:
    present, labels = np.unique(data.labels, return_inverse=True)
    if len(present) < 2:
        raise ValueError(f"A split leaves only class {listing(data.classes[present])} to train on.")
    return replace(data, labels=labels, classes=data.classes[present])


def run_trials(
    trials: Iterator[Trial],
    n_trials: int,
    models: Sequence[Quantifier],
    intervals: IntervalPlan,
    *,
    n_jobs: int | None,
    description: str,
    quiet: bool,
) -> Iterator[tuple[Trial, int, Outcome]]:
    """Every model, by position, in every trial. One task has all the models of one classifier."""
    batches: dict[Hashable, dict[int, Quantifier]] = {}
    for position, model in enumerate(models):
        batches.setdefault(_classifier_key(model), {})[position] = model
    started: dict[int, Trial] = {}

    def tasks() -> Iterator[tuple[Trial, dict[int, Quantifier], IntervalPlan, bool]]:
        for trial in trials:
            # The features stay with the task, so that memory does not grow with the splits.
            training = trial.training and trial.training.with_rows(None)
            started[trial.number] = replace(
                trial, training=training, pool=trial.pool.with_rows(None)
            )
            for batch in batches.values():
                yield trial, batch, intervals, quiet or trial.number > 0

    if n_jobs is not None:
        n_jobs = check_count("n_jobs", n_jobs, -1024)
    if effective_n_jobs(n_jobs) == 1:  # as joblib would, but reporting after each model
        finished: Any = (_run_batch(*task) for task in tasks())
    else:
        parallel = Parallel(n_jobs, prefer="threads", return_as="generator")
        finished = parallel(delayed(_finish_batch)(*task) for task in tasks())
    answers = (answer for batch in finished for answer in batch)
    for number, position, outcome in progress(answers, description, n_trials * len(models)):
        yield started[number], position, outcome


def _classifier_key(model: Quantifier) -> Hashable:
    parameters = model.get_params()
    classifiers = [v for name, v in parameters.items() if name.rpartition("__")[2] == "classifier"]
    return fingerprint(classifiers) if classifiers else object()


def _finish_batch(*task: Any) -> list[tuple[int, int, Outcome]]:
    return list(_run_batch(*task))


def _run_batch(
    trial: Trial, models: dict[int, Quantifier], intervals: IntervalPlan, quiet: bool
) -> Iterator[tuple[int, int, Outcome]]:
    def open_block() -> ExitStack:
        block = ExitStack()
        block.enter_context(share_scores(trial.pool.X, trial.training and trial.training.X))
        if quiet:
            block.enter_context(mute_warnings())
        return block

    # In a context of its own, so that nothing leaks to the caller between two answers.
    context = copy_context()
    block = context.run(open_block)
    try:
        for position, model in models.items():
            yield trial.number, position, context.run(_run_model, trial, model, intervals)
    finally:
        context.run(block.close)


def _run_model(trial: Trial, model: Quantifier, intervals: IntervalPlan) -> Outcome:
    shape = len(trial.samples), trial.pool.n_classes
    estimates, low, high = np.full((3, *shape), np.nan)
    training_shares = np.zeros(shape[1])
    try:
        if trial.training is not None:
            model = _unfitted(model, intervals.count > 0).fit_labelled(trial.training)
        columns = match_labels(model.classes_, trial.pool.classes, "The model's classes_")
        with mute_warnings():
            found = _estimate(model, trial)
        if not np.isfinite(found).all():
            raise ValueError("An estimate is NaN or infinite.")
    except Exception as error:  # one model's failure is reported, and the others go on
        return Outcome(estimates, low, high, training_shares + np.nan, _describe(error))
    estimates[:] = 0  # for a class that the training rows lack
    estimates[:, columns], training_shares[columns] = found, model.training_shares_
    try:
        for number, bounds in _intervals(model, trial, intervals):
            low[number] = high[number] = 0
            low[number, columns], high[number, columns] = bounds.T
    except Exception as error:
        low[:] = high[:] = np.nan
        return Outcome(estimates, low, high, training_shares, None, _describe(error))
    return Outcome(estimates, low, high, training_shares)


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"


def _unfitted(model: Quantifier, needs_errors: bool) -> Quantifier:
    model = clone(model)
    classifier, cv = getattr(model, "classifier", None), getattr(model, "cv", None)
    has_probabilities = classifier is None or hasattr(classifier, "predict_proba")
    folds = isinstance(cv, Real) and float(cv) >= 2 and float(cv).is_integer()
    if folds and has_probabilities and not (needs_errors or model.needs_validation()):
        model.cv = None  # the folds would serve only standard errors
    return model


def _estimate(model: Quantifier, trial: Trial) -> Floats:
    samples = replace(trial.samples, n_jobs=model.n_jobs)
    return solve_in_batches(model, model.fitted_.rows(trial.pool.X), samples)


def _intervals(model: Quantifier, trial: Trial, plan: IntervalPlan) -> Iterator[tuple[int, Array]]:
    if plan.count == 0:
        return
    if model.choose_cov_type(plan.cov_type) == "refit" and plan.cov_type is None:
        raise ValueError("They come from refitting, which is slow. Pass cov_type='refit' for them.")
    total, clusters = len(trial.samples), trial.pool.design.clusters
    count = min(plan.count, total)
    for number in ((np.arange(count) + 0.5) * total / count).astype(int):
        ((rows, weights),) = trial.samples.part(number, number + 1)
        # A repeated row is one observation with more weight, not several independent ones.
        distinct, inverse = np.unique(rows, return_inverse=True)
        with shared_rows(trial.pool.X, distinct) as X, mute_warnings():
            result = model.quantify(
                X,
                weights=np.bincount(inverse, weights),
                clusters=None if clusters is None else clusters[distinct],
                estimand="sample",
                cov_type=plan.cov_type,
                diagnose=False,
            )
        yield number, result.conf_int(plan.alpha).to_numpy()
