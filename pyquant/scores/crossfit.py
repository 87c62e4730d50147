"""A fitted classifier, with its outputs on labelled rows that it had not seen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.frozen import FrozenEstimator

from pyquant._typing import Array, Floats, Ints, Table
from pyquant.data.copies import in_common_patterns
from pyquant.data.tables import take_rows
from pyquant.design.labelled import Labelled
from pyquant.errors import mute_warnings
from pyquant.scores.classifiers import (
    ClassifierOutput,
    best_output,
    fit_classifier,
    last_step,
    refuse_pairwise_decisions,
    report_unused_weights,
    seeded_clone,
    weight_argument,
)
from pyquant.scores.sharing import is_shared, shared_fit, shared_output
from pyquant.scores.splits import Split, hold_out, is_fraction, make_splits


@dataclass(frozen=True, eq=False)
class CrossFit:
    """`validation.X` holds the outputs; `prior` is the class shares that the classifier saw."""

    output: ClassifierOutput
    validation: Labelled | None
    prior: Floats


def cross_fit(
    classifier: Any,
    data: Labelled,
    wanted: str,
    *,
    cv: Any,
    held_out: Labelled | None,
    seed: int,
    n_jobs: int | None,
) -> CrossFit:
    """Fit as `cv` says, unless rows are `held_out` already or the classifier is frozen."""
    kind = best_output(classifier, wanted)
    if kind == "decision":
        refuse_pairwise_decisions(classifier, data.n_classes)
    if isinstance(classifier, FrozenEstimator):
        output = ClassifierOutput(classifier, data.classes, kind)
        return CrossFit(
            output, _scored(output, data if held_out is None else held_out), data.shares
        )
    classifier = seeded_clone(classifier, seed)
    report_unused_weights(classifier, data)
    if held_out is not None or cv is None:
        output = ClassifierOutput(_fitted(classifier, data), data.classes, kind)
        return CrossFit(
            output,
            None if held_out is None else _scored(output, held_out),
            _seen_shares(classifier, data),
        )
    if is_fraction(cv):
        return _held_out_fraction(classifier, data, kind, hold_out(data, float(cv), seed))
    if isinstance(cv, str):
        if cv != "oob":
            raise ValueError(
                f"cv must be a fold count, a splitter, a fraction or 'oob', not {cv!r}."
            )
        return _out_of_bag(classifier, data)
    splits = make_splits(cv, data, seed)
    output = ClassifierOutput(_fitted(classifier, data), data.classes, kind)
    validation = _out_of_fold(classifier, data, kind, splits, n_jobs)
    if len(validation) == len(data):
        with_common_rows_in_sample(validation.X, data.X, output)
    return CrossFit(output, validation, _seen_shares(classifier, data))


def with_common_rows_in_sample(held_out: Array, X: Table, score: Callable[[Table], Array]) -> None:
    """Give rows that many others equal the final model's outputs, in place.

    The folds' models would give one such row several outputs, on both sides of a cut point that
    the target's rows all meet on one side.
    """
    if len(rows := in_common_patterns(X)):
        held_out[rows] = score(take_rows(X, rows))


def _seen_shares(classifier: Any, data: Labelled) -> Floats:
    return data.shares if weight_argument(classifier) else np.bincount(data.labels) / len(data)


def _fitted(classifier: Any, data: Labelled, positions: Ints | None = None) -> Any:
    recipe = "fit", classifier, positions
    return shared_fit(data, recipe, lambda: fit_classifier(classifier, data, positions))


def _scored(output: ClassifierOutput, rows: Labelled) -> Labelled:
    recipe = output.kind, output.classes
    return rows.with_rows(shared_output(output.classifier, recipe, rows.X, output))


def _held_out_fraction(classifier: Any, data: Labelled, kind: str, split: Split) -> CrossFit:
    prior = _seen_shares(classifier, data.with_rows(data.labels).take(split[0], "training"))
    held_out = data.take(split[1], "held-out")
    output = ClassifierOutput(_fitted(classifier, data, split[0]), data.classes, kind)
    scores = shared_fit(data, ("held out", classifier, split, kind), lambda: output(held_out.X))
    return CrossFit(output, held_out.with_rows(scores.copy()), prior)


def _score_fold(
    classifier: Any, fitted: Any, data: Labelled, kind: str, split: Split, keep: bool
) -> tuple[Any, Array]:
    with mute_warnings():  # a category missing from one fold is no fault of the data
        if fitted is None:
            fitted = fit_classifier(classifier, data, split[0])
        scores = ClassifierOutput(fitted, data.classes, kind)(take_rows(data.X, split[1]))
    return fitted if keep else None, scores


def _out_of_fold(
    classifier: Any, data: Labelled, kind: str, splits: list[Split], n_jobs: int | None
) -> Labelled:
    def score_folds() -> Array:
        # The folds' classifiers are kept only where another method may want another output.
        fits: list[Any] = shared_fit(
            data, ("folds", classifier, splits), lambda: [None] * len(splits)
        )
        keep = is_shared(data.X)
        answers = Parallel(n_jobs, prefer="threads")(
            delayed(_score_fold)(classifier, fitted, data, kind, split, keep)
            for fitted, split in zip(fits, splits, strict=True)
        )
        fits[:] = [fitted for fitted, _ in answers]
        return np.concatenate([scores for _, scores in answers])

    scores = shared_fit(data, ("out of fold", classifier, splits, kind), score_folds)
    scored = np.concatenate([scoring for _, scoring in splits])
    order = np.argsort(scored, kind="stable")
    if len(scored) < len(data):
        return data.take(scored[order], "cross-validated").with_rows(scores[order])
    return data.with_rows(scores[order])


def _out_of_bag(classifier: Any, data: Labelled) -> CrossFit:
    if "oob_score" not in last_step(classifier).get_params():
        raise ValueError("cv='oob' needs a bagging classifier, such as a random forest.")
    if data.design.clusters is not None:
        raise ValueError("cv='oob' cannot keep clusters whole; use a fold count.")
    last_step(classifier).set_params(oob_score=True)
    fitted = _fitted(classifier, data)
    votes = last_step(fitted).oob_decision_function_
    scored = np.nansum(votes, axis=1) > 0
    if not scored.all():
        raise ValueError(
            f"{(~scored).sum():,} training rows were never out of bag; use more estimators."
        )
    output = ClassifierOutput(fitted, data.classes, "probability")
    return CrossFit(output, data.with_rows(output.arrange(votes)), data.shares)
