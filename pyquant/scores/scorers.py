"""Scorers turn the user's rows into what a method works on: scores or numeric features."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from pyquant._typing import Array, Floats, Matrix, Table
from pyquant.data.checks import listing
from pyquant.data.features import TableEncoder
from pyquant.data.labels import one_hot
from pyquant.data.tables import Columns
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.design.training import Reading
from pyquant.scores.calibration import Calibration
from pyquant.scores.classifiers import ClassifierOutput, default_classifier, training_columns
from pyquant.scores.crossfit import cross_fit
from pyquant.scores.precomputed import PrecomputedOutput
from pyquant.scores.sharing import shared_output
from pyquant.wording import option

PICK_COLUMNS = (FrozenEstimator, ColumnTransformer, FunctionTransformer)


class Scorer(Protocol):
    def __call__(self, X: Table) -> Matrix: ...


@dataclass(frozen=True, eq=False)
class FeatureScorer:
    encoder: TableEncoder

    def __call__(self, X: Table) -> Matrix:
        return self.encoder.transform(X)


@dataclass(frozen=True, eq=False)
class OutputScorer:
    """A classifier's outputs as the `wanted` kind.

    "label" is a vector of class codes. "probability" and "decision" have a column for each
    class; where there are no decision values, probabilities serve as such.
    """

    output: ClassifierOutput | PrecomputedOutput
    wanted: str
    columns: Columns | None
    prior: Floats  # the class shares to which the probabilities refer
    calibration: Calibration | None = None

    def __call__(self, X: Table) -> Array:
        if isinstance(self.output, PrecomputedOutput):
            return self.convert(self._outputs(X))
        recipe = self.output.kind, self.output.classes, self.columns
        return self.convert(shared_output(self.output.classifier, recipe, X, self._outputs))

    def _outputs(self, X: Table) -> Array:
        return self.output(X if self.columns is None else self.columns.select(X))

    def mean(self, X: Table) -> Floats:
        """The mean of each column of scores. Supplied probabilities are read once, in place."""
        as_given = self.output.kind == self.wanted == "probability" and self.calibration is None
        if as_given and isinstance(self.output, PrecomputedOutput):
            return self.output.mean(X)
        scores = self(X)
        return Samples.whole(len(scores)).means(scores)[0]

    def convert(self, output: Array) -> Array:
        if self.wanted == "label":
            return output if output.ndim == 1 else output.argmax(axis=1)
        scores = one_hot(output, len(self.prior)) if output.ndim == 1 else output
        return scores if self.calibration is None else self.calibration.probabilities(scores)


def is_precomputed(classifier: Any) -> bool:
    return isinstance(classifier, str) and classifier == "precomputed"


def reading_of(*estimators: BaseEstimator, **more: Any) -> Reading:
    """From the options of a method, and of those that it wraps."""
    given = [*more.items(), *(item for own in estimators for item in own.get_params().items())]
    options = [(name.rpartition("__")[2], value) for name, value in given]
    models = [v for name, v in options if name in ("classifier", "regressor") and v is not None]
    scores = any(map(is_precomputed, models))
    picks_columns = any(isinstance(value, PICK_COLUMNS) for _, value in options)
    encoded = not models or any(isinstance(value, TableEncoder) for _, value in options)
    folds = [value for name, value in options if name == "cv" and not isinstance(value, str)]
    return Reading(
        "fixed" if scores or picks_columns else "any" if encoded else "numbers",
        scores,
        any(isinstance(cv, Iterable | PredefinedSplit | TimeSeriesSplit) for cv in folds),
        bool(models) and all(map(_is_linear, models)),
    )


def _is_linear(model: Any) -> bool:
    last = model[-1] if isinstance(model, Pipeline) else model
    return type(last).__module__.startswith("sklearn.linear_model.")


def fit_output_scorer(
    classifier: Any,
    data: Labelled,
    wanted: str,
    *,
    cv: Any,
    score_type: str | None,
    held_out: Labelled | None,
    seed: int,
    n_jobs: int | None,
) -> tuple[OutputScorer, Labelled | None]:
    """A scorer, and labelled scores that are as good as those of new rows (None if `cv` is)."""
    validation: Labelled | None
    if is_precomputed(classifier):
        output = PrecomputedOutput.learn(data.X, data.classes, score_type)
        scored = data if held_out is None else held_out
        output = output.with_abstentions(scored, wanted)
        scorer = OutputScorer(
            output, wanted, None, (data if output.table is None else scored).shares
        )
        validation = scored.with_rows(output(scored.X).copy())  # the user may reuse the array
        refuse_sorted_columns(output, validation)
        if wanted == "label" and score_type is None and output.kind == "decision":
            _refuse_one_sided(validation.X)
    else:
        if score_type is not None:
            raise ValueError("score_type applies only with classifier='precomputed'.")
        columns = training_columns(classifier, data.X)
        if isinstance(classifier, FrozenEstimator):
            data = data.with_rows(columns.select(data.X))
        if held_out is not None:
            held_out = held_out.with_rows(columns.select(held_out.X))
        classifier = default_classifier() if classifier is None else classifier
        fit = cross_fit(
            classifier, data, wanted, cv=cv, held_out=held_out, seed=seed, n_jobs=n_jobs
        )
        scorer, validation = OutputScorer(fit.output, wanted, columns, fit.prior), fit.validation
    if wanted == "probability" and scorer.output.kind != "probability":
        scorer = _calibrated(scorer, validation)
    if validation is None:
        return scorer, None
    return scorer, validation.with_rows(scorer.convert(validation.X))


def refuse_sorted_columns(output: PrecomputedOutput, validation: Labelled) -> None:
    """scikit-learn sorts the columns of its outputs by label, whatever the categories' order."""
    if output.width == 1 or output.names not in (None, tuple(range(output.width))):
        return
    labels, classes, predicted = validation.labels, validation.classes, validation.X.argmax(axis=1)
    by_label = pd.factorize(classes, sort=True)[0].argsort()
    gains = (by_label[predicted] == labels) * 1 - (predicted == labels)
    if gains.sum() > 3 * np.sqrt(gains @ gains):  # McNemar's test
        raise ValueError(
            "The columns of the scores seem to be sorted by label, but unnamed columns are read in "
            f"the order of the classes ({listing(classes)}). Pass a frame whose columns are named "
            "after the classes."
        )


def _refuse_one_sided(scores: Floats) -> None:
    if scores.shape[1] == 2 and (scores[:, 0] == -scores[:, 1]).all():
        low, high = scores[:, 1].min(), scores[:, 1].max()
        if not low < 0 < high:
            raise ValueError(
                f"The scores run from {low:g} to {high:g}, so they are ambiguous: they are no "
                "probabilities, and as decision values all fall on one side of zero. Rescale "
                f"them, subtract your threshold, or pass {option('score_type', 'decision')}."
            )


def _calibrated(scorer: OutputScorer, validation: Labelled | None) -> OutputScorer:
    """Platt scaling, in its multinomial form, of outputs that are not probabilities."""
    if validation is None:
        raise ValueError("The classifier has no probabilities, and calibrating it needs cv.")
    logits = np.asarray(scorer.convert(validation.X), dtype=float)
    form = "bcts" if validation.n_classes == 2 else "vs"
    calibration = Calibration.learn(logits, validation.labels, validation.weights, form)
    return replace(scorer, calibration=calibration, prior=validation.shares)
