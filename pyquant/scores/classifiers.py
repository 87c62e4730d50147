"""Fitting a scikit-learn classifier, and reading its outputs in the order of the classes."""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import has_fit_parameter

from pyquant import wording
from pyquant._threads import blas_threads_for
from pyquant._typing import Array, Floats, Ints, Table
from pyquant.data.checks import listing
from pyquant.data.features import TableEncoder
from pyquant.data.labels import match_labels
from pyquant.data.tables import Columns, take_rows
from pyquant.design.labelled import Labelled
from pyquant.errors import DataWarning, warn
from pyquant.scores.linear import plain_output

OUTPUTS = {"label": "predict", "probability": "predict_proba", "decision": "decision_function"}
PREFERENCES = {
    "label": ("label", "probability", "decision"),
    "probability": ("probability", "decision", "label"),
    "decision": ("decision", "probability", "label"),
}


def default_classifier() -> Pipeline:
    """Logistic regression on standardised columns of any type."""
    return make_pipeline(TableEncoder(), LogisticRegression(max_iter=3000))


def best_output(classifier: Any, wanted: str) -> str:
    """The kind of output that the classifier offers which is closest to the wanted one."""
    if isinstance(classifier, type):
        raise ValueError(f"classifier must be an instance: write {classifier.__name__}().")
    regressor = isinstance(classifier, BaseEstimator) and is_regressor(classifier)
    for kind in () if regressor else PREFERENCES[wanted]:
        if hasattr(classifier, OUTPUTS[kind]):
            return kind
    raise ValueError(
        f"classifier must be a scikit-learn classifier, None or 'precomputed', not {classifier!r}."
    )


def last_step(classifier: Any) -> Any:
    if isinstance(classifier, FrozenEstimator):
        return last_step(classifier.estimator)
    return last_step(classifier[-1]) if isinstance(classifier, Pipeline) else classifier


def refuse_pairwise_decisions(classifier: Any, n_classes: int) -> None:
    # Three classes have three pairs, so the number of columns would not give it away.
    if n_classes > 2 and getattr(last_step(classifier), "decision_function_shape", "") == "ovo":
        raise ValueError(
            "The classifier scores pairs of classes. Set decision_function_shape='ovr'."
        )


def training_columns(classifier: Any, X: Table) -> Columns:
    """The columns that the classifier reads. A frozen one knows its own, and their order."""
    frozen = isinstance(classifier, FrozenEstimator)
    names = tuple(getattr(classifier, "feature_names_in_", ())) if frozen else ()
    if isinstance(X, pd.DataFrame):
        names = tuple(name for name in names if name in X.columns)  # a pipeline may need no more
    elif X.shape[1:] != (len(names),):
        names = ()
    return Columns(names, len(names)) if names else Columns.of(X)


def seeded_clone(classifier: Any, seed: int) -> Any:
    """An unfitted copy in which every `random_state` that was left open is set."""
    copy = clone(classifier)
    open_seeds = [
        name
        for name, value in copy.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return copy.set_params(**dict.fromkeys(open_seeds, seed))


def classifier_labels(classes: Array) -> Array:
    """The classes as scikit-learn accepts them: it takes 1.5 for a regression target."""
    labels = np.array(classes.tolist())
    whole = labels.dtype.kind == "f" and (labels == labels.round()).all()
    return labels if whole or labels.dtype.kind in "biuU" else np.array([str(c) for c in classes])


def weight_argument(classifier: Any) -> str | None:
    """The name under which `fit` takes row weights, if it does."""
    if isinstance(classifier, Pipeline):
        step, last = classifier.steps[-1]
        inner = weight_argument(last)
        return inner and f"{step}__{inner}"
    return "sample_weight" if has_fit_parameter(classifier, "sample_weight") else None


def report_unused_weights(classifier: Any, data: Labelled) -> None:
    if data.design.is_weighted and weight_argument(classifier) is None:
        warn(
            f"{type(classifier).__name__} takes no sample weights, so it is fitted without them. "
            "They still weight its error rates.",
            DataWarning,
        )


def _blas_threads(classifier: Any, X: Table, n_classes: int) -> AbstractContextManager[None]:
    """Only of a logistic regression is it known how large the products are."""
    linear = isinstance(last_step(classifier), LogisticRegression)
    return blas_threads_for(math.prod(X.shape) * n_classes) if linear else nullcontext()


def fit_classifier(classifier: Any, data: Labelled, positions: Ints | None = None) -> Any:
    """A copy fitted on some of the rows, or on all."""
    X, labels, weights = data.X, data.labels, data.weights
    if positions is not None:
        X, labels, weights = take_rows(X, positions), labels[positions], weights[positions]
        weights = weights / weights.mean()
    argument = weight_argument(classifier) if data.design.is_weighted else None
    options = {argument: weights} if argument else {}
    fitted = clone(classifier)
    with _blas_threads(classifier, X, data.n_classes):
        fitted.fit(X, classifier_labels(data.classes)[labels], **options)
    return fitted


@dataclass(frozen=True, eq=False)
class ClassifierOutput:
    """One kind of output of a fitted classifier: label codes, or a column for each class."""

    classifier: Any
    classes: Array
    kind: str

    def __call__(self, X: Table) -> Array:
        with _blas_threads(self.classifier, X, len(self.classes)):
            if (plain := plain_output(self.classifier, X, self.kind)) is not None:
                return self.arrange(plain)
            return self.arrange(getattr(self.classifier, OUTPUTS[self.kind])(X))

    def arrange(self, output: Any) -> Array:
        labels = classifier_labels(self.classes)
        if self.kind == "label":
            return match_labels(output, labels, "The classifier's prediction")
        scores: Floats = np.asarray(output, dtype=float)
        if not np.isfinite(scores).all():
            row = np.argwhere(~np.isfinite(scores))[0, 0]
            raise ValueError(f"The classifier's score is NaN or infinite {wording.row(row)}.")
        if scores.ndim == 1:
            scores = np.column_stack([-scores if self.kind == "decision" else 1 - scores, scores])
        known = np.asarray(getattr(self.classifier, "classes_", np.sort(labels)))
        if scores.shape[1] != len(known):
            raise ValueError(
                f"The classifier gives {scores.shape[1]} scores for the classes {listing(known)}."
            )
        if np.array_equal(known, labels):
            return scores
        # A fold may lack a rare class, whose column then holds the lowest score.
        lowest = scores.min() if self.kind == "decision" else 0.0
        arranged = np.full((len(scores), len(labels)), lowest)
        arranged[:, match_labels(known, labels, "The classifier's classes_")] = scores
        return arranged
