"""Trees on sparse columns, against scikit-learn's and a search of every split."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from pyquant._ext.growing import Grower
from pyquant.scores.forest import Forest

CLASSES = 4


def grown(X, y, weights=None, *, tried=None, depth=48, least=1e-9, seed=0):
    weights = np.ones(len(y)) if weights is None else weights
    grower = Grower(y, weights, CLASSES, tried or X.shape[1], depth, least, seed)
    X = sparse.csc_array(X.astype(np.float32))
    return grower.grow(X.data, X.indices.astype(np.int32), X.indptr.astype(np.int64))


def predictions(tree, X):
    return Forest.join([tree], CLASSES).probabilities(X)


def mixed_columns(seed, n):
    """Continuous, widely spread, counted, binary, mostly zero on both sides, and constant."""
    rng = np.random.default_rng(seed)
    normal = rng.normal(size=(6, n))
    X = np.column_stack([
        normal[0], np.exp(3 * normal[1]), (2 * normal[2]).round(), normal[3] > 1,
        normal[4] * (rng.random(n) < 0.2), np.full(n, 7.0),
    ])  # fmt: skip
    y = np.digitize(rng.dirichlet(np.ones(6)) @ normal, [-0.3, 0, 0.3])
    return X.astype(np.float32).astype(float), y, rng.uniform(0.2, 3, n)


def impurity(y, weights):
    totals = np.bincount(y, weights)
    return totals.sum() - totals @ totals / totals.sum()


@pytest.mark.parametrize("seed", range(5))
def test_with_every_column_tried_it_is_scikit_learns_tree(seed):
    X, y, weights = mixed_columns(seed, 3000)
    expected = DecisionTreeClassifier(max_depth=4).fit(X, y, weights).predict_proba(X)
    assert_allclose(predictions(grown(X, y, weights, depth=4), X), expected, atol=1e-6)


@pytest.mark.parametrize("n", [5, 24, 25, 127, 400])
@pytest.mark.parametrize("seed", range(4))
def test_the_root_takes_the_best_split_that_leaves_enough_weight(n, seed):
    X, y, weights = mixed_columns(seed, n)
    least = 0.3 * weights.sum()

    def after(left):
        if min(weights[left].sum(), weights[~left].sum()) < least:
            return np.inf
        return impurity(y[left], weights[left]) + impurity(y[~left], weights[~left])

    columns, thresholds, *_ = grown(X, y, weights, depth=1, least=least)
    best = min(after(column <= value) for column in X.T for value in column)
    assert after(X[:, columns[0]] <= thresholds[0]) == pytest.approx(best)


@pytest.mark.parametrize("seed", range(5))
def test_a_whole_tree_gives_back_its_labels(seed):
    X, y, _ = mixed_columns(seed, 2000)
    assert_array_equal(predictions(grown(X, y, tried=2, seed=seed), X), np.eye(CLASSES)[y])


def test_each_column_that_varies_is_as_likely_to_be_tried():
    X = np.zeros((2, 12))
    X[1, [0, 5, 11]] = 1
    roots = [grown(X, np.arange(2), tried=1, seed=seed)[0][0] for seed in range(900)]
    assert_allclose(np.bincount(roots), 300 * X[1], atol=45)


def test_neighbouring_and_extreme_values_are_parted():
    one, most = np.float32(1), np.finfo(np.float32).max
    close = [np.nextafter(one, 2 * one), np.nextafter(np.nextafter(one, 2 * one), 2 * one)]
    X = np.array([-most, -1e-45, 0, 1e-45, one, *close, most / 2, most], np.float32)[:, None]
    y = np.arange(len(X)) % 2
    assert_array_equal(predictions(grown(X, y), X).argmax(axis=1), y)


def test_rows_that_cannot_be_told_apart_share_a_leaf():
    X = np.array([[0.0], [-0.0], [0.0]])
    tree = grown(X, np.array([0, 2, 2]), np.array([2.0, 1, 5]))
    assert_allclose(predictions(tree, X[:1]), [[0.25, 0, 0.75, 0]])


def test_arrays_that_do_not_fit_together_are_refused():
    with pytest.raises(ValueError, match="one of 4 classes"):
        grown(np.ones((2, 1)), np.array([0, 4]))
    with pytest.raises(ValueError, match="malformed"):
        grown(np.ones((3, 1)), np.arange(2))
