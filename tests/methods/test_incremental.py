"""LEIP against a loop that takes one row at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from support.data import posteriors

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")


def one_by_one(rows, prior, tau, smoothing):
    rows, counts = sorted(rows, key=max, reverse=True), np.full(len(prior), float(smoothing))
    for row in rows:
        counts[np.argmax(row if max(row) >= tau else row * counts / prior)] += 1
    return np.bincount(np.argmax(rows * counts / prior, axis=1), minlength=len(prior)) / len(rows)


@pytest.mark.parametrize(
    "options", [{}, {"threshold_mode": "precision"}, {"tau": 0.95, "count_smoothing": 20}], ids=str
)
def test_equals_the_loop(options):
    scores, y = posteriors(1, 400, [0.5, 0.3, 0.2], 1.2)
    new, _ = posteriors(2, 1500, [0.2, 0.3, 0.5], 1.2)
    predicted = scores.argmax(axis=1)
    among = predicted if "threshold_mode" in options else y
    part = min(np.mean((predicted == y)[among == k]) for k in range(3))
    tau = options.get("tau", np.quantile(new.max(axis=1), 1 - part))
    expected = one_by_one(new, np.bincount(y) / 400, tau, options.get("count_smoothing", 0))
    assert_allclose(pq.LEIP("precomputed", **options).fit(scores, y).predict(new), expected)


def test_the_interval_allows_for_the_bias_of_counting_labels():
    model = pq.LEIP("precomputed").fit(*posteriors(3, 4000, [0.5, 0.5], 1))
    result = model.quantify(posteriors(4, 4000, [0.8, 0.2], 1)[0], replicates=30)
    low, high = result.conf_int().iloc[1]
    assert result.params[1] + 3 * result.bse[1] < 0.2
    assert low < 0.2 < high < 0.3
