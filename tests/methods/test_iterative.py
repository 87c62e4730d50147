"""The iterative methods, by hand and against plain loops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import pyquant as pq
from support.data import blobs, posteriors

SCORES = np.tile([0.1, 0.15, 0.25, 0.35, 0.6, 0.22, 0.45, 0.7, 0.8, 0.9], 10)
LABELS = np.tile(np.repeat([0, 1], 5), 10)


@pytest.mark.parametrize(("iterations", "share"), [(1, 0.6), (2, 0.7), (3, 0.8), (9, 0.8)])
def test_cde_iterate_by_hand(iterations, share):
    # With balanced training rows, an estimate p moves the threshold to 1 − p: 0.5, 0.4, 0.3, 0.2.
    target = np.array([0.05, 0.12, 0.35, 0.45, 0.55, 0.6, 0.7, 0.8, 0.9, 0.95])
    model = pq.CDEIterate("precomputed", iterations=iterations).fit(SCORES, LABELS)
    assert model.predict(target)[1] == pytest.approx(share)


@pytest.mark.parametrize(("iterations", "share"), [(1, 0.75), (2, 0.5), (3, 0.75)])
def test_cde_ac_by_hand(iterations, share):
    # At 0.5: (0.5 − 0.2)/(0.6 − 0.2). At 0.25, with the held-out rates there: (0.6 − 0.4)/0.4.
    target = np.array([0.05, 0.1, 0.12, 0.2, 0.3, 0.6, 0.7, 0.8, 0.9, 0.95])
    scores = np.where(SCORES == 0.25, 0.24, SCORES)
    model = pq.CDEAC("precomputed", iterations=iterations).fit(scores, LABELS)
    assert model.predict(target)[1] == pytest.approx(share)


@pytest.mark.parametrize("method", [pq.CDEIterate, pq.CDEAC])
def test_retraining_is_cost_sensitive_learning(method):
    (X, y), (target, _) = blobs(0, 300, [0.6, 0.4], 1), blobs(1, 300, [0.3, 0.7], 1)
    held, truth = blobs(2, 300, [0.5, 0.5], 1)
    classifier, prior = LogisticRegression(C=1e9, tol=1e-9), y.mean()
    share, path = prior, []
    for _ in range(3):
        mismatch = prior / (1 - prior) / (share / (1 - share))
        predict = classifier.fit(X, y, np.where(y, 1, mismatch)).predict
        share = predict(target).mean()
        if method is pq.CDEAC:
            fpr, tpr = (predict(held[truth == k]).mean() for k in (0, 1))
            share = (share - fpr) / (tpr - fpr)
        path.append(share)
    assert abs(path[0] - share) > 0.005
    model = method(classifier, retrain=True).fit(X, y, validation=(held, truth))
    assert model.predict(target)[1] == pytest.approx(share)


@pytest.mark.parametrize("classifier", ["precomputed", KNeighborsClassifier()], ids=str)
def test_retraining_needs_a_classifier_that_takes_weights(classifier):
    with pytest.raises(ValueError, match="takes sample_weight"):
        pq.CDEAC(classifier, retrain=True).fit(SCORES[:, None], LABELS)


def test_vucetic_obradovic_averages_only_the_valid_solutions():
    # No cost moves these scores across the threshold, so the bootstrap can be enumerated.
    scores = np.repeat([0.0, 1.0, 0.0, 1.0], [31, 9, 7, 33])
    target, y = np.repeat([0.0, 1.0], [23, 6]), np.repeat([0, 1], 40)
    false, true, count = np.ogrid[:41, :41, :30]
    pmf = stats.binom.pmf
    chances = pmf(false, 40, 9 / 40) * pmf(true, 40, 33 / 40) * pmf(count, 29, 6 / 29)
    solved = (count / 29 - false / 40) / np.where(true == false, np.nan, (true - false) / 40)
    valid = (solved >= 0) & (solved <= 1)
    model = pq.VuceticObradovic("precomputed", draws=20_000, score_type="probability")
    found = model.fit(scores, y).predict(target)[1]
    assert found == pytest.approx(np.average(solved[valid], weights=chances[valid]), abs=0.004)


def test_vucetic_obradovic_adapts_the_classifier_to_its_estimate():
    scores, y = posteriors(0, 900, [1 / 3] * 3, 1)
    target, _ = posteriors(1, 900, [0.7, 0.15, 0.15], 1)
    with pytest.warns(pq.ConvergenceWarning, match="after 1 steps"):
        first = pq.VuceticObradovic("precomputed", max_iter=1).fit(scores, y).predict(target)
    assert_allclose(first, pq.ACC("precomputed").fit(scores, y).predict(target), atol=0.02)
    weights = first / np.bincount(y)
    adapted = pq.ACC("precomputed").fit((scores * weights).argmax(axis=1), y)
    with pytest.warns(pq.ConvergenceWarning):
        found = pq.VuceticObradovic("precomputed", max_iter=2).fit(scores, y).predict(target)
    assert_allclose(found, adapted.predict((target * weights).argmax(axis=1)), atol=0.02)
    assert abs(found - first).max() > 0.04


@pytest.mark.parametrize("name", ["VuceticObradovic", "CDEAC"])
@pytest.mark.parametrize("share", [0.0, 0.05, 0.97])
def test_timid_probabilities_do_not_derail_an_extreme_share(name, share):
    def timid(seed, shares):
        scores, y = posteriors(seed, 1000, shares, 1.5)
        return 0.25 + scores / 2, y

    model = getattr(pq, name)("precomputed").fit(*timid(0, [0.5, 0.5]))
    result = model.quantify(timid(1, [1 - share, share])[0])
    assert result.params[1] == pytest.approx(share, abs=0.05)
    assert np.ptp(result.conf_int().iloc[1]) < 0.2
