"""PWK against cases worked by hand, and against a plain search."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import pyquant as pq
from support.data import blobs

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

LINE = np.array([0, 1, 2.1, 3.3, 4.6, 6, 7.5, 9.1])[:, None]
CLASSES = np.array([0, 0, 0, 0, 0, 0, 1, 1])


def test_class_weights():
    assert_allclose(pq.PWK(n_neighbors=3).fit(LINE, CLASSES).class_weights_, [1 / 4, 3 / 4])
    assert_allclose(pq.PWK(n_neighbors=3, alpha=2).fit(LINE, CLASSES).class_weights_, [3**-0.5, 1])


def test_alpha_of_one_differs_from_eq_43_with_three_classes():
    y = np.array([0, 0, 0, 0, 1, 1, 2, 2])
    assert_allclose(pq.PWK(n_neighbors=3).fit(LINE, y).class_weights_, [1 / 2, 3 / 4, 3 / 4])
    assert_allclose(pq.PWK(n_neighbors=3, alpha=1).fit(LINE, y).class_weights_, [1 / 2, 1, 1])


@pytest.mark.parametrize("width", [1, 8], ids=["tree", "all pairs"])
def test_leave_one_out_rates_and_the_adjusted_count(width):
    # One neighbour of class 1 (3/4) outweighs two of class 0 (1/4 each). Left out, 4.6 has the
    # neighbours 3.3, 6 and 2.1; 6 has 4.6, 7.5 and 3.3; 7.5 and 9.1 have each other, 6 and 4.6.
    model = pq.PWK(n_neighbors=3).fit(LINE.repeat(width, axis=1), CLASSES)
    assert_allclose(model.basis_, [[5 / 6, 1 / 6], [0, 1]])
    target = np.array([[0.5], [4], [5.7], [8]]).repeat(width, axis=1)  # votes 0, 0, 1, 1
    assert model.predict(target)[1] == pytest.approx((1 / 2 - 1 / 6) / (1 - 1 / 6))


def test_a_row_does_not_vote_on_itself():
    # With α = 2 one neighbour of class 1 loses to two of class 0, as 1 < 2/√3. So every left-out
    # vote is for class 0; with its own vote, 9.1 would go to class 1.
    assert_allclose(pq.PWK(n_neighbors=3, alpha=2).fit(LINE, CLASSES).basis_, [[1, 0], [1, 0]])


@pytest.mark.parametrize("cluster_size", [1, 3, 20])
@pytest.mark.parametrize(
    ("metric", "noise", "form"),
    [
        ("euclidean", 0, np.asarray),
        ("euclidean", 6, np.asarray),
        ("manhattan", 6, np.asarray),
        ("chebyshev", 6, np.asarray),
        ("euclidean", 6, sparse.csr_array),
    ],
)
def test_rates_equal_a_plain_search_without_the_cluster(metric, noise, form, cluster_size):
    X, y = blobs(0, 120, [0.5, 0.3, 0.2], noise_columns=noise)
    clusters, weights = np.arange(120) // cluster_size, np.random.default_rng(0).random(120) + 0.5
    X += np.random.default_rng(1).normal(size=X.shape)[clusters]
    distances = cdist(X, X, metric.replace("manhattan", "cityblock"))
    distances[clusters[:, None] == clusters] = np.inf
    votes = (1 - np.bincount(y, weights) / weights.sum())[y] * weights
    found = [np.bincount(y[row], votes[row]).argmax() for row in distances.argsort(axis=1)[:, :5]]
    rates = np.array([np.bincount(found, weights * (y == k), 3) for k in range(3)])
    model = pq.PWK(n_neighbors=5, metric=metric, standardize=False)
    model.fit(form(X), y, weights, clusters=clusters if cluster_size > 1 else None)
    assert_allclose(model.basis_, rates / rates.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("metric", "form", "clusters"),
    [
        ("euclidean", np.asarray, None),
        ("manhattan", np.asarray, np.arange(2000) // 20),
        ("chebyshev", np.asarray, None),
        ("euclidean", sparse.csr_array, None),
    ],
)
def test_tied_rows_vote_alike_in_the_rates_and_in_the_target(metric, form, clusters):
    # Given its own training rows, PWK differs from their shares only through the few rows that
    # are among their own ten neighbours.
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 2
    X = form((rng.random((2000, 3)) < 0.3 + 0.4 * y[:, None]) * 1.0)
    for seed in range(4):
        model = pq.PWK(metric=metric, random_state=seed).fit(X, y, clusters=clusters)
        assert model.predict(X)[1] == pytest.approx(0.5, abs=0.04)


def test_a_metric_that_cannot_take_sparse_rows_is_named():
    with pytest.raises(ValueError, match="With sparse rows, metric"):
        pq.PWK(n_neighbors=3, metric="chebyshev").fit(sparse.csr_array(LINE), CLASSES)


def test_a_large_offset_changes_nothing():
    X, y = blobs(0, 200, [0.5, 0.5], noise_columns=6)
    plain, moved = (pq.PWK(standardize=False).fit(X + offset, y) for offset in (0, 1e9))
    assert_array_equal(plain.basis_, moved.basis_)


@pytest.mark.parametrize(
    ("metric", "noise"), [("euclidean", 0), ("euclidean", 6), ("chebyshev", 0)]
)
def test_distances_that_overflow_are_refused(metric, noise):
    X, y = blobs(0, 50, [0.5, 0.5], noise_columns=noise)
    with pytest.raises(ValueError, match="overflow"):
        pq.PWK(metric=metric).fit(X, y).predict(X * 1e45)


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "only 7 training rows"), ({"alpha": 0.5}, "alpha"), ({"metric": "far"}, "metric")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        pq.PWK(**options).fit(LINE, CLASSES)
