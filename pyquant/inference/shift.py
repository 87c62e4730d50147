"""The columns on which label shift is tested: a classifier's outputs and the features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Floats, Ints, Matrix, Table
from pyquant.data.checks import generator
from pyquant.data.features import TableEncoder
from pyquant.data.labels import one_hot
from pyquant.data.record_columns import without_identifiers
from pyquant.data.tables import take_rows
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.errors import AssumptionWarning, mute_warnings, warn
from pyquant.inference.diagnostics import ClassProfiles, Diagnostics
from pyquant.wording import code

MAX_CLASSES = 150  # with more, hardly a direction is left in which mixtures cannot move
MAX_FEATURES = 200  # the commonest columns of a wider table
MAX_ROWS = 20_000  # a random part of a longer one
SCORE_BINS = 16  # indicators shared among the scores, which show the shape of their distribution
# In standard deviations: the models of the folds saw fewer rows than the final one, and differ.
CROSS_FITTING_MARGIN = 0.2

# For the features and for the scores: their profiles, the rows' values, and the margin of misfit.
Columns = list[tuple[ClassProfiles, Floats, float]]


@dataclass(frozen=True, eq=False)
class FeatureCheck:
    """`chosen` are columns of the encoder's output."""

    encoder: TableEncoder
    chosen: Ints
    profiles: ClassProfiles

    @classmethod
    def learn(cls, data: Labelled) -> Self | None:
        try:
            data = data.with_rows(without_identifiers(data.X))
            encoder = TableEncoder(scale=False).fit(data.X).sparse_if_wide()
        except (ValueError, TypeError):  # images, say, which only the user's classifier can read
            return None
        columns = encoder.transform(data.X)
        used = np.asarray((columns != 0).sum(axis=0)).ravel()
        chosen = np.sort(np.argsort(-used, kind="stable")[:MAX_FEATURES])
        names = tuple(encoder.feature_names_[j] for j in chosen)
        profiles = ClassProfiles.learn(data.with_rows(_dense(columns[:, chosen])), names)
        return cls(encoder, chosen, profiles)

    def values(self, encoded: Matrix) -> Floats:
        return _dense(encoded[:, self.chosen])

    def columns(self, X: Table) -> Columns:
        try:
            columns = self.encoder.transform(X)
        except ValueError:  # the user's classifier accepts values that our encoder does not
            return []
        return [(self.profiles, self.values(columns), 0)]


@dataclass(frozen=True, eq=False)
class ScoreCheck:
    """Each score, and whether it is above each of its `cuts`, of shape (scores, cuts)."""

    cuts: Floats
    margin: float
    profiles: ClassProfiles

    @classmethod
    def learn(cls, data: Labelled, margin: float) -> Self:
        scores = _score_columns(data.X, data.n_classes)
        width = scores.shape[1]
        count = 0 if data.X.ndim == 1 else min(max(SCORE_BINS // width, 1), len(data) // 50)
        levels = 1 - np.arange(1, count + 1) / (count + 1) * min(3 / width, 1)
        cuts = np.array([_between_values(column, levels) for column in scores.T])
        labels = data.classes[-width:] if width <= data.n_classes else range(width)
        names = [f"score[{label}]" for label in labels]
        names += [f"{n}>{cut:.3g}" for n, own in zip(names, cuts, strict=True) for cut in own]
        profiles = ClassProfiles.learn(data.with_rows(_with_bins(scores, cuts)), tuple(names))
        return cls(cuts, margin, profiles)

    def columns(self, scores: Matrix) -> Columns:
        columns = _with_bins(_score_columns(scores, len(self.profiles.means)), self.cuts)
        return [(self.profiles, columns, self.margin)]


@dataclass(frozen=True, eq=False)
class ShiftCheck:
    """Tests new rows against summaries of the training rows' features and held-out scores."""

    features: FeatureCheck | None
    scores: ScoreCheck | None

    @classmethod
    def learn(cls, features: Labelled | None, scores: Labelled | None, cross_fitted: bool) -> Self:
        margin = CROSS_FITTING_MARGIN * cross_fitted
        with mute_warnings():
            return cls(
                None if features is None else FeatureCheck.learn(some_rows(features)),
                None if scores is None else ScoreCheck.learn(some_rows(scores), margin),
            )

    def columns(self, X: Table, scores: Matrix) -> Columns:
        checks = (self.features, X), (self.scores, scores)
        with mute_warnings():
            return [own for check, values in checks if check for own in check.columns(values)]

    def __call__(
        self, X: Table, scores: Matrix, design: Design, confusable: pd.DataFrame
    ) -> Diagnostics | None:
        rows = np.flatnonzero(design.weights)
        if len(rows) > MAX_ROWS:
            rows = np.sort(generator(0).choice(rows, MAX_ROWS, replace=False))
        design, columns = (
            design.take(rows),
            self.columns(*(take_rows(v, rows) for v in (X, scores))),
        )
        fits = [profiles.test(values, design, margin) for profiles, values, margin in columns]
        diagnostics = Diagnostics.of(fits, confusable) if fits else None
        if diagnostics and diagnostics.rejected:
            warn(
                "No mixture of the training classes reproduces the target: its rows differ in "
                "more than their class shares. A correction that assumes label shift can then be "
                "wrong by more than its intervals show. The summary names the columns that fit "
                f"worst, and {code('result.diagnostics', 'diagnostics(result)')} has them all.",
                AssumptionWarning,
            )
        return diagnostics


def _dense(values: Matrix) -> Floats:
    return values.toarray() if sparse.issparse(values) else values


def some_rows(data: Labelled) -> Labelled:
    """At most about `MAX_ROWS`, thinning only the large classes."""
    if len(data) <= MAX_ROWS:
        return data
    chances = max(MAX_ROWS // data.n_classes, 500) / np.bincount(data.labels)[data.labels]
    kept = generator(0).random(len(data)) < chances
    kept[np.unique(data.labels, return_index=True)[1]] = True
    return data.take(np.flatnonzero(kept))


def _score_columns(scores: Matrix, n_classes: int) -> Floats:
    columns = one_hot(scores, n_classes) if scores.ndim == 1 else _dense(scores[:, :MAX_FEATURES])
    return columns[:, 1:] if columns.shape[1] == 2 else columns


def _between_values(scores: Floats, levels: Floats) -> Floats:
    """Quantiles, moved off the scores themselves, where rounding would decide a tie's side."""
    distinct = np.unique(scores.astype(np.float32)).astype(float)
    middles = np.append((distinct[:-1] + distinct[1:]) / 2, distinct[-1] + 1)
    return middles[np.searchsorted(middles, np.quantile(scores, levels))]


def _with_bins(scores: Floats, cuts: Floats) -> Floats:
    return np.hstack([scores, (scores[:, :, None] > cuts).reshape(len(scores), -1)], dtype=float)
