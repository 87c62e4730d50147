"""Held-out outputs for every form of `cv`, against scikit-learn and against what was fitted."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import pyquant as pq
from support.data import blobs, shares_of

X, y = blobs(0, 300, [0.5, 0.3, 0.2])
X_NEW, Y_NEW = blobs(1, 2000, [0.1, 0.3, 0.6])
GROUPS = np.arange(300) % 6
LR = LogisticRegression()


class LabelsOnly(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[X[:, : len(self.classes_)].argmax(axis=1)]


class SeenBefore(LabelsOnly):
    """Predicts class 1 exactly for rows whose first column it saw in training."""

    def fit(self, X, y):
        self.seen_ = X[:, 0]
        return super().fit(X, y)

    def predict(self, X):
        return np.isin(X[:, 0], self.seen_).astype(int)


FOLDS = list(KFold(3).split(X))


@pytest.mark.parametrize(
    ("cv", "equivalent"),
    [
        (4, StratifiedKFold(4, shuffle=True, random_state=0)),
        (4.0, StratifiedKFold(4, shuffle=True, random_state=0)),
        (KFold(3, shuffle=True), KFold(3, shuffle=True, random_state=0)),
        (GroupKFold(3), GroupKFold(3)),
        (LeaveOneGroupOut(), LeaveOneGroupOut()),
        (FOLDS, FOLDS),
        (KFold(3).split(X), FOLDS),
        ([[a.astype(float), b.astype(float)] for a, b in FOLDS], FOLDS),
        ([[np.isin(range(300), side) for side in fold] for fold in FOLDS], FOLDS),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_folds_equal_cross_val_predict(cv, equivalent):
    model = pq.PACC(LR, cv=cv, n_jobs=2).fit(X, y, groups=GROUPS)
    expected = cross_val_predict(LR, X, y, groups=GROUPS, cv=equivalent, method="predict_proba")
    np.testing.assert_allclose(model.fitted_.validation.X, expected)
    np.testing.assert_allclose(model.classifier_.coef_, LogisticRegression().fit(X, y).coef_)
    assert not hasattr(LR, "coef_")


def test_a_splitter_may_leave_rows_unscored():
    model = pq.PACC(LR, cv=TimeSeriesSplit(2)).fit(X, y)
    first = LogisticRegression().fit(X[:100], y[:100]).predict_proba(X[100:200])
    np.testing.assert_allclose(model.fitted_.validation.X[:100], first)
    np.testing.assert_array_equal(model.fitted_.validation.labels, y[100:])


@pytest.mark.filterwarnings("ignore::pyquant.IdentificationWarning")
@pytest.mark.parametrize("cv", [5, 0.4])
def test_no_row_or_cluster_is_scored_by_a_classifier_that_saw_it(cv):
    model = pq.ACC(SeenBefore(), cv=cv).fit(X, y)
    assert not model.fitted_.validation.X.any()
    assert len(model.fitted_.validation) == (300 if cv == 5 else pytest.approx(120, abs=1))
    clusters = np.arange(300) // 10
    model = pq.ACC(SeenBefore(), cv=cv).fit(clusters[:, None], y, clusters=clusters)
    assert not model.fitted_.validation.X.any()


def test_out_of_bag():
    forest = RandomForestClassifier(25, random_state=0)
    model = pq.PACC(make_pipeline("passthrough", forest), cv="oob").fit(X, y)
    assert not forest.oob_score
    expected = forest.set_params(oob_score=True).fit(X, y).oob_decision_function_
    np.testing.assert_allclose(model.fitted_.validation.X, expected)


def test_a_validation_set_takes_the_place_of_cv():
    frame, held_out = (pd.DataFrame(rows, columns=list("abcd")) for rows in (X, X_NEW))
    model = pq.PACC(LR).fit(frame, y, validation=(held_out.iloc[:, ::-1].assign(k=Y_NEW), "k"))
    expected = LogisticRegression().fit(X, y).predict_proba(X_NEW)
    np.testing.assert_allclose(model.fitted_.validation.X, expected, atol=1e-6)
    assert model.predict(held_out) == pytest.approx(shares_of(Y_NEW, 3))
    with pytest.raises(ValueError, match="none of class 2"):
        pq.PACC(LR).fit(X, y, validation=(X_NEW, Y_NEW % 2))


def test_cv_none_fits_once_where_that_is_enough():
    assert pq.EMQ(LR, cv=None).fit(X, y).predict(X_NEW) == pytest.approx(
        pq.EMQ(LR).fit(X, y).predict(X_NEW)
    )
    with pytest.raises(ValueError, match="cv cannot be None"):
        pq.ACC(LR, cv=None).fit(X, y)


def test_a_frozen_classifier_is_not_refitted_and_gets_its_own_columns():
    frame, names = pd.DataFrame(X, columns=list("abcd")), np.array(["x", "y", "z"])
    fitted = LogisticRegression().fit(pd.DataFrame(X_NEW, columns=frame.columns), names[Y_NEW])
    labels = pd.Categorical(names[y], ["z", "x", "y"])
    model = pq.PCC(FrozenEstimator(fitted)).fit(frame.iloc[:, ::-1].assign(id=1), labels)
    assert model.predict(frame) == pytest.approx(fitted.predict_proba(frame).mean(0)[[2, 0, 1]])
    with pytest.raises(ValueError, match="not among the classes"):
        pq.PCC(FrozenEstimator(fitted)).fit(frame, y)


@pytest.mark.parametrize("method", ["ACC", "PACC", "EMQ"])
@pytest.mark.parametrize("classifier", [RidgeClassifier(), SVC(), LabelsOnly()], ids=repr)
@pytest.mark.parametrize("k", [2, 3])
def test_classifiers_without_probabilities(method, classifier, k):
    train, new = blobs(2, 600, [1 / k] * k), blobs(3, 1500, [0.8, *[0.2 / (k - 1)] * (k - 1)])
    estimate = getattr(pq, method)(classifier).fit(*train).predict(new[0])
    assert estimate == pytest.approx(shares_of(new[1], k), abs=0.06)


def test_a_class_with_one_row_keeps_its_column():
    labels = np.where(np.arange(300) == 7, -1, y)
    with pytest.warns(pq.IdentificationWarning):
        scores = pq.PACC(LR).fit(X, labels).fitted_.validation.X
    assert scores[7, 0] == 0
    assert (scores.argmax(axis=1) - 1 == y).mean() > 0.8


def test_weights_reach_the_last_step_or_are_reported():
    weights = np.where(y == 0, 5.0, 1.0)
    model = pq.PCC(make_pipeline(StandardScaler(), LR)).fit(X, y, 1000 * weights)
    scaled = StandardScaler().fit_transform(X)
    expected = LogisticRegression().fit(scaled, y, weights / weights.mean())
    np.testing.assert_allclose(model.classifier_[-1].coef_, expected.coef_, atol=1e-6)
    with pytest.warns(pq.DataWarning, match="takes no sample weights"):
        pq.PCC(KNeighborsClassifier()).fit(X, y, weights)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *[({"cv": cv}, "cv must be") for cv in (1, 0, -3, 2.5, True, "loo", [], [1, 2], KFold)],
        ({"cv": ShuffleSplit(5, test_size=0.5)}, "overlap"),
        ({"cv": [(np.arange(200), np.arange(150, 300))]}, "also trains on"),
        ({"cv": [(np.arange(1, 201), np.arange(201, 301))]}, "from 0 to 299"),
        ({"cv": GroupKFold(2)}, "groups"),
        ({"cv": "oob"}, "bagging"),
        ({"classifier": "logistic"}, "classifier must be"),
        ({"classifier": LogisticRegression}, r"LogisticRegression\(\)"),
        ({"classifier": LinearRegression()}, "classifier must be"),
        ({"classifier": SVC(decision_function_shape="ovo")}, "pairs of classes"),
        ({"score_type": "label"}, "only with"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        pq.PACC(**options).fit(X, y)
