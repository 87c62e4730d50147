"""The compiled tree against one that tries every split and counts the errors directly."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pyquant._ext.trees import grow_tree, tree_labels


def score(labels, weights, predicted, k, with_errors, with_noise):
    wrong, row = weights * (labels != predicted), weights @ weights / weights.sum()
    fp, fn = np.bincount(predicted, wrong, k), np.bincount(labels, wrong, k)
    gap = np.where(abs(fp - fn) < row / 2, 0, abs(fp - fn))
    gap = np.maximum(gap, with_noise * np.sqrt((fp + fn) * row))
    return round(np.linalg.norm(gap * (fp + fn) if with_errors else gap), 8), round(wrong.sum(), 8)


def splits(X, y, w, rows, predicted, k, min_leaf, against_majority):
    """Each way to split the leaf that holds `rows`, and to label its sides."""
    own, totals = predicted[rows][0], np.bincount(y[rows], w[rows], k)
    missing = np.bincount(y, w, k) - np.bincount(predicted, w, k)
    missing *= (totals > 0) * (np.arange(k) != own) * against_majority
    wanted = missing.argmax()
    for j in range(X.shape[1]):
        values = np.unique(X[rows, j])
        for threshold in (values[:-1] + values[1:]) / 2:
            left = X[:, j] <= threshold
            sides = [np.bincount(y[side], w[side], k) for side in (rows & left, rows & ~left)]
            a, b = (side.argmax() for side in sides)
            richer = round(sides[0][wanted] / sides[0].sum() - totals[wanted] / totals.sum(), 9)
            if a == b and missing[wanted] > w @ w / w.sum() / 2 and richer:
                a, b = (wanted, own) if richer > 0 else (own, wanted)
            if a != b and min((rows & left).sum(), (rows & ~left).sum()) >= min_leaf:
                yield j, threshold, a, b


def twin(X, y, w, new, k, with_errors, min_leaf, max_depth):
    both, n = np.vstack([X, new]), len(y)
    nodes, depths = np.zeros(len(both), dtype=int), [0]
    predicted = np.full(len(both), np.bincount(y, w).argmax())
    for stage in (0, 1, 2) if with_errors else (0, 2):
        node = idle = 0
        while idle < len(depths):
            rows, idle, cut = nodes == node, idle + 1, None
            best = score(y, w, predicted[:n], k, with_errors, stage == 1)[0], -1
            if rows[:n].any() and depths[node] < max_depth:
                for j, at, a, b in splits(
                    X, y, w, rows[:n], predicted[:n], k, min_leaf, stage == 2
                ):
                    tried = np.where(rows, np.where(both[:, j] <= at, a, b), predicted)
                    if (found := score(y, w, tried[:n], k, with_errors, stage == 1)) < best:
                        best, cut = found, (tried, both[:, j] > at)
            if cut:
                predicted, nodes[rows], idle = cut[0], len(depths) + cut[1][rows], 0
                depths += [depths[node] + 1] * 2
            node = (node + 1) % len(depths)
    return predicted[n:]


@pytest.mark.parametrize("with_errors", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_equals_exhaustive_search(seed, with_errors):
    rng, k = np.random.default_rng(seed), 2 + seed % 3
    y = rng.integers(k, size=70)
    X, new = (rng.normal(size=(70, 3)) + y[:, None] / 2).round(1), rng.normal(0.5, size=(300, 3))
    w = rng.uniform(0.2, 2, 70) if seed % 2 else np.ones(70)
    limits = (1, 70) if seed < 5 else (4, 3)
    tree = grow_tree(X.T.copy(), y, w, k, with_errors, *limits)
    assert len(tree[0]) > (3 if k > 2 else 1)
    assert_array_equal(tree_labels(new, *tree), twin(X, y, w, new, k, with_errors, *limits))


def test_adjacent_floats_are_separated():
    X = np.array([[np.nextafter(1, 0)], [1.0]])
    tree = grow_tree(X.T.copy(), np.array([0, 1]), np.ones(2), 2, True, 1, 5)
    assert_array_equal(tree_labels(X, *tree), [0, 1])


def test_malformed_input_is_refused():
    with pytest.raises(ValueError, match="outside the classes"):
        grow_tree(np.zeros((1, 2)), np.array([0, 2]), np.ones(2), 2, True, 1, 5)
    looping = np.zeros(3, dtype=np.int64)
    with pytest.raises(ValueError, match="Node 0"):
        tree_labels(np.zeros((1, 1)), looping, np.zeros(3), looping, looping)
