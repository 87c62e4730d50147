"""Quick guards. With 200 repeats, true coverage of 95% falls below 90% once in 500 seeds."""

import numpy as np
import pytest
from scipy.special import softmax

import pyquant as pq
from support.data import blobs, posteriors

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

REPEATS, LEAST = 200, 0.9


def assert_covers(trial, repeats=REPEATS, widest=1.4):
    """`trial(seed)` gives a result, and the truth of its last estimate."""
    rows = []
    for seed in range(repeats):
        result, truth = trial(2 * seed)
        rows.append([result.params.iloc[-1], *result.conf_int().iloc[-1]] - np.float64(truth))
    errors, low, high = np.transpose(rows)
    assert np.mean((low <= 0) & (high >= 0)) >= LEAST
    assert np.mean(high - low) < widest * 3.92 * np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("name", ["ACC", "PACC", "EMQ", "DMy", "KDEyML"])
def test_a_large_target_leaves_the_training_error(name):
    def trial(seed):
        model = getattr(pq, name)("precomputed").fit(*posteriors(seed, 300, [0.5, 0.5], 1.2))
        return model.quantify(posteriors(seed + 1, 3000, [0.7, 0.3], 1.2)[0], diagnose=False), 0.3

    assert_covers(trial)


def test_likelihood_counts_the_error_of_the_fitted_classifier():
    def trial(seed):
        model = pq.EMQ(cv=3).fit(*blobs(seed, 200, [0.5, 0.5], 1.2))
        return model.quantify(blobs(seed + 1, 5000, [0.8, 0.2], 1.2)[0], diagnose=False), 0.2

    assert_covers(trial, 100, widest=1.6)


@pytest.mark.parametrize("cov_type", ["delta", "bootstrap"])
def test_a_rare_class(cov_type):
    def trial(seed):
        model = pq.PACC("precomputed").fit(*posteriors(seed, 300, [1 / 3] * 3))
        scores = posteriors(seed + 1, 300, [0.6, 0.39, 0.01])[0]
        return model.quantify(scores, cov_type=cov_type, replicates=100, diagnose=False), 0.01

    assert_covers(trial, widest=2)  # the boundary at 0 narrows the errors more than the intervals


def test_the_share_among_these_very_rows():
    def trial(seed):
        model = pq.PACC("precomputed").fit(*posteriors(seed, 2000, [0.5, 0.5], 2.5))
        scores, hidden = posteriors(seed + 1, 200, [0.6, 0.4], 2.5)
        return model.quantify(scores, estimand="sample", diagnose=False), hidden.mean()

    assert_covers(trial)


def test_clusters_and_weights():
    def trial(seed):
        rng = np.random.default_rng([1, seed])
        village = np.repeat(np.arange(25), 30)
        ill = rng.random(len(village)) < rng.beta(3, 7, 25)[village]
        kept = ill | (rng.random(len(village)) < 0.5)
        scores = softmax(2 * (2 * np.eye(2)[1 * ill] + rng.normal(size=(len(ill), 2))), axis=1)
        model = pq.PACC("precomputed").fit(*posteriors(seed, 500, [0.5, 0.5]))
        design = {"weights": np.where(ill, 1, 2)[kept], "clusters": village[kept]}
        return model.quantify(scores[kept], **design, diagnose=False), 0.3

    assert_covers(trial)


def test_a_difference_between_groups():
    def trial(seed):
        model = pq.PACC("precomputed").fit(*posteriors(seed, 200, [0.5, 0.5], 1.2))
        before, after = (
            posteriors([seed, g], 2000, [0.7 - g / 10, 0.3 + g / 10], 1.2) for g in (1, 2)
        )
        scores, year = np.vstack([before[0], after[0]]), np.repeat([1, 2], 2000)
        return model.quantify(scores, by=year, diagnose=False).difference(1), 0.1

    assert_covers(trial)
