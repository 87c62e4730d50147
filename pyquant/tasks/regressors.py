"""A fitted regressor, with its predictions of training rows that it had not seen."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from pyquant._typing import Array, Floats, Ints, Table
from pyquant.data.checks import check_count
from pyquant.data.features import TableEncoder
from pyquant.data.inputs import Inputs
from pyquant.data.tables import Columns, take_rows
from pyquant.design.base import Design
from pyquant.design.training import Reading, TrainingRows
from pyquant.errors import DataWarning, mute_warnings, warn
from pyquant.scores.classifiers import seeded_clone, weight_argument
from pyquant.scores.scorers import is_precomputed
from pyquant.tasks.base import as_numbers


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Rows with a numeric outcome and a sampling design in which every weight is positive."""

    X: Table
    y: Floats
    design: Design
    groups: Array | None

    @classmethod
    def build(cls, X: Any, y: Any, reading: Reading, features: Any, **roles: Any) -> Self:
        """Check the arguments of `fit`."""
        rows = TrainingRows.read(X, {"y": y, **roles})
        rows.columns["y"] = pd.Series(as_numbers("y", rows.columns["y"], None))
        rows = rows.with_features(reading, features).observed(reading)
        outcomes = rows.columns["y"].to_numpy()
        if len(outcomes) < 4 or np.ptp(outcomes) == 0:
            raise ValueError("y needs at least four rows, and more than one distinct value.")
        return cls(rows.X, outcomes, rows.design(), rows.groups)

    def take(self, positions: Ints) -> Self:
        groups = None if self.groups is None else self.groups[positions]
        X = take_rows(self.X, positions)
        return type(self)(X, self.y[positions], self.design.take(positions), groups)


@dataclass(frozen=True, eq=False)
class Predictor:
    """Predictions of a fitted regressor; with none, the rows are predictions already."""

    regressor: Any
    columns: Columns

    def __call__(self, X: Table) -> Floats:
        if self.regressor is not None:
            predictions = self.regressor.predict(self.columns.select(X))
        elif self.columns.names is not None and X.ndim == 2:
            predictions = self.columns.select(X)
        else:
            predictions = X
        return as_numbers("The prediction", predictions, X.shape[0])


@dataclass(frozen=True, eq=False)
class FittedRegressor:
    """With its held-out predictions of the training outcomes `y`."""

    predictor: Predictor
    held_out: Floats
    y: Floats
    design: Design
    inputs: Inputs | None


def is_fixed(regressor: Any) -> bool:
    return is_precomputed(regressor) or isinstance(regressor, FrozenEstimator)


def cross_predict(regressor: Any, data: Outcomes, cv: Any, seed: int) -> tuple[Predictor, Floats]:
    """The regressor fitted on all rows, and an out-of-fold prediction of each."""
    if regressor is None:
        regressor = make_pipeline(TableEncoder(), RidgeCV(np.logspace(-3, 3, 7)))
    if not is_precomputed(regressor) and (
        not hasattr(regressor, "predict") or is_classifier(regressor)
    ):
        raise ValueError(
            f"regressor must be a scikit-learn regressor, None or 'precomputed', not {regressor!r}."
        )
    if is_fixed(regressor):
        predictor = Predictor(None if is_precomputed(regressor) else regressor, Columns.of(data.X))
        return predictor, predictor(data.X)
    regressor, splits = seeded_clone(regressor, seed), _splits(cv, data, seed)
    if data.design.is_weighted and weight_argument(regressor) is None:
        warn(
            f"{type(regressor).__name__} takes no sample weights, so it is fitted without them.",
            DataWarning,
        )
    predictor, held_out = _fit(regressor, data), np.empty(len(data.y))
    with mute_warnings():  # a category missing from one fold is no fault of the data
        for fitting, scoring in splits:
            held_out[scoring] = _fit(regressor, data.take(fitting))(take_rows(data.X, scoring))
    return predictor, held_out


def _fit(regressor: Any, data: Outcomes) -> Predictor:
    weights = data.design.weights
    argument = weight_argument(regressor) if data.design.is_weighted else None
    options = {argument: weights / weights.mean()} if argument else {}
    return Predictor(clone(regressor).fit(data.X, data.y, **options), Columns.of(data.X))


def _splits(cv: Any, data: Outcomes, seed: int) -> list[tuple[Ints, Ints]]:
    """A fold count gives shuffled folds that keep each cluster whole."""
    clusters, rows = data.design.clusters, np.arange(len(data.y))
    if isinstance(cv, Real):
        units = rows if clusters is None else clusters
        if units.max() < 1:
            raise ValueError("Cross-validation needs at least two clusters.")
        folds = KFold(
            min(check_count("cv", cv, 2), units.max() + 1), shuffle=True, random_state=seed
        )
        held = (np.isin(units, own) for _, own in folds.split(np.arange(units.max() + 1)))
        return [(rows[~own], rows[own]) for own in held]
    if isinstance(cv, str) or not hasattr(cv, "split"):
        raise ValueError(f"cv must be a fold count or a splitter, not {cv!r}.")
    splits = list(cv.split(data.X, data.y, clusters if data.groups is None else data.groups))
    if not np.array_equal(np.sort(np.concatenate([scoring for _, scoring in splits])), rows):
        raise ValueError("The test folds of cv must hold each training row exactly once.")
    return splits
