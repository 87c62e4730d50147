"""Composite: its presets, its representations and its constraints."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestClassifier

import pyquant as pq
from pyquant.design.labelled import Labelled
from pyquant.matching import BSplines, Histogram, RandomFourier, Representation
from pyquant.matching.names import REPRESENTATIONS
from support.data import blobs, posteriors
from support.losses import search

SHARES = [0.2, 0.7, 0.1]
SCORES, TARGET = posteriors(0, 400, [1 / 3] * 3), posteriors(1, 300, SHARES)[0]
FEATURES, NEW_FEATURES = blobs(0, 400, [1 / 3] * 3), blobs(1, 600, SHARES)[0]


@pytest.mark.parametrize(
    ("representation", "loss", "preset"),
    [
        ("labels", "least-squares", pq.ACC),
        ("posteriors", "least-squares", pq.PACC),
        ("above-shares", "least-squares", pq.Friedman),
        ("score-histogram", "hellinger", pq.DMy),
    ],
)
@pytest.mark.parametrize("engine", ["auto", "cvxpy"])
def test_named_methods_are_presets(representation, loss, preset, engine):
    model = pq.Composite(representation, loss, classifier="precomputed", engine=engine)
    expected = preset("precomputed").fit(*SCORES).predict(TARGET)
    assert_allclose(model.fit(*SCORES).predict(TARGET), expected, atol=1e-5)


@pytest.mark.parametrize("name", sorted(set(REPRESENTATIONS) - {"score-ranks"}))
def test_every_representation_recovers_the_shares_with_errors(name):
    result = pq.Composite(name).fit(*FEATURES).quantify(NEW_FEATURES, diagnose=False)
    assert (abs(result.params - SHARES) < 3 * result.bse).all()
    assert result.bse.between(0.01, 0.06).all()


def test_raw_means_are_those_of_standardised_features():
    X, y = FEATURES
    basis, units = np.array([X[y == k].mean(axis=0) for k in range(3)]), [1, 1e3, 1e-3, 1]
    expected = search(lambda p: ((p @ basis - NEW_FEATURES.mean(0)) ** 2 / X.var(0)).sum(), 3)
    found = pq.Composite("raw-means").fit(X * units, y).predict(NEW_FEATURES * units)
    assert_allclose(found, expected, atol=1e-5)


def test_fourier_features_approximate_the_gaussian_kernel():
    X, y = blobs(0, 12, [0.5, 0.5])
    waves = RandomFourier(20_000, bandwidth=2.5).fit(Labelled.build(X, y)).transform(X)
    assert_allclose(waves @ waves.T, np.exp(-cdist(X, X, "sqeuclidean") / 12.5), atol=0.02)


@pytest.mark.parametrize(
    "representation",
    [Histogram([3, 4], on="features", cumulative=True), Histogram(5), BSplines(weighted=True)],
    ids=repr,
)
def test_pull_back_is_the_transpose_of_summarise(representation):
    width = representation.fit(Labelled.build(*SCORES)).transform(TARGET).shape[1]
    forward = representation.summarise(np.eye(width))
    assert_allclose(representation.pull_back(np.eye(forward.shape[1])), forward.T)


def test_out_of_bag_scores():
    forest = RandomForestClassifier(25, oob_score=True, random_state=0).fit(*FEATURES)
    by_hand = pq.PACC("precomputed").fit(forest.oob_decision_function_, FEATURES[1])
    found = pq.Composite(classifier=forest, cv="oob").fit(*FEATURES).predict(NEW_FEATURES)
    assert_allclose(found, by_hand.predict(forest.predict_proba(NEW_FEATURES)), atol=1e-9)


@pytest.mark.parametrize("loss", ["least-squares", "hellinger"])
def test_a_constraint_changes_only_the_samples_that_break_it(loss):
    def estimates(**options):
        model = pq.Composite("score-histogram", loss, classifier="precomputed", **options)
        samples = [np.arange(300), np.flatnonzero(TARGET[:, 1] < 0.9)]
        return model.fit(*SCORES).predict_samples(TARGET, samples)

    free, bound = estimates(), estimates(constraints=[({1: 1, 0: -1}, "<=", 0.3)])
    assert free[0, 1] - free[0, 0] > 0.35
    assert bound[0, 1] - bound[0, 0] == pytest.approx(0.3, abs=1e-6)
    assert_allclose(bound[1], free[1])


def test_intervals_keep_to_the_bounds():
    model = pq.Composite(classifier="precomputed", bounds={0: 0.25, 1: (0.3, 0.68)}).fit(*SCORES)
    result = model.quantify(TARGET, replicates=50)
    assert_allclose(result.conf_int().loc[0], 0.25)
    assert result.bse[0] == pytest.approx(0, abs=1e-9)
    assert 0.5 < result.conf_int().conf_low[1] < result.conf_int().conf_high[1] <= 0.68


class Misspelt(Representation):
    source = "probabilities"


class Unbounded(Representation):
    def transform(self, rows):
        return np.where(rows > 0.9, np.inf, rows)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (pq.Composite(Misspelt()), "source"),
        (pq.Composite(Unbounded()), "infinite"),
        (pq.Composite("raw-means", classifier="precomputed"), "no classifier"),
        (pq.Composite("raw-means", "topsoe"), "negative"),
        (pq.Composite("histogram"), "score-histogram"),
        (pq.Composite(engine="scipy"), "engine"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_parts_that_do_not_fit_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*FEATURES).predict(NEW_FEATURES)
