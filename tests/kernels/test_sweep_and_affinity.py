"""The two-class kernels against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq

from pyquant._ext.affinity import median_hellinger_share
from pyquant._ext.sweep import median_adjusted_count, tally_probabilities
from pyquant.design.samples import Samples


def batches(rng, n_rows):
    positions = [rng.integers(n_rows, size=size) for size in (1, 2, 7, 50, 403)]
    weights = rng.exponential(size=(3, n_rows)) * (rng.random((3, n_rows)) < 0.7)
    return (
        Samples.from_positions(positions, n_rows),
        Samples.weighted(weights, 9),
        Samples.whole(n_rows),
    )


def swept(passed, weights, tpr, fpr):
    counts = np.bincount(passed, weights, len(tpr) + 1)[::-1].cumsum()[::-1] / weights.sum()
    return np.median(np.clip((counts[1:] - fpr) / (tpr - fpr), 0, 1))


@pytest.mark.parametrize("count", [1, 2, 15, 16, 17, 32, 100, 1001, 5000, 70_000])
@pytest.mark.parametrize("kind", ["smooth", "wild", "tied"])
def test_median_adjusted_count(count, kind):
    rng, place = np.random.default_rng(count), (np.arange(count) + 0.5) / count
    tpr, fpr = {
        "smooth": (1 - place**2, (1 - place) ** 2),
        "wild": rng.random((2, count)),
        "tied": (np.ones(count), np.zeros(count)),
    }[kind]
    for lean in (0.2, 0.9, 1.3, 5):
        spots = rng.random(200) ** lean
        passed = ((spots.round() if kind == "tied" else spots) * count).round().astype(np.int32)
        for samples in batches(rng, 200):
            found = median_adjusted_count(passed, samples, tpr, fpr, 1)
            expected = [swept(passed[rows], weights, tpr, fpr) for rows, weights in samples]
            assert_allclose(found, expected, atol=1e-10)
            assert_array_equal(found, median_adjusted_count(passed, samples, tpr, fpr, 2))


def least_hellinger(negative, positive, observed):
    used = (observed > 0) & (negative != positive)
    if not used.any():
        return 0.5
    a, b, q = negative[used], positive[used], observed[used]

    def slope(p):
        return (b - a) @ np.sqrt(q / ((1 - p) * a + p * b))

    low, high = 1e-14, 1 - 1e-14
    return 0 if slope(low) <= 0 else 1 if slope(high) >= 0 else brentq(slope, low, high)


@pytest.mark.parametrize("seed", range(30))
def test_median_hellinger_share(seed):
    rng = np.random.default_rng(seed)
    cells, n_histograms = rng.choice([2, 8, 64, 65, 200]), rng.integers(1, 9)
    firsts = [
        np.unique([0, *rng.integers(1, cells, size=rng.integers(1, 40))])
        for _ in range(n_histograms)
    ]
    masses = rng.gamma(0.3, size=(2, cells)) * (rng.random((2, cells)) < 0.7)
    masses[[0, 1], [0, -1]] += 0.1
    masses /= masses.sum(axis=1, keepdims=True)
    share = rng.choice([0, 0.002, 0.4, 0.99, 1])
    cell_of = rng.choice(cells, 300, p=[1 - share, share] @ masses).astype(np.int32)
    cell_of[:3] = rng.integers(cells, size=3)
    bases = [np.add.reduceat(masses, first, axis=1) for first in firsts]
    layout = np.hstack(bases)[None], np.cumsum([0, *map(len, firsts)]), np.concatenate(firsts)

    def expected(rows, weights):
        observed = np.bincount(cell_of[rows], weights, cells)
        pairs = zip(bases, firsts, strict=True)
        return np.median([least_hellinger(*b, np.add.reduceat(observed, f)) for b, f in pairs])

    for samples in batches(rng, 300):
        found = median_hellinger_share(cell_of, samples, *layout, cells, 1)
        assert_allclose(found, [expected(*sample) for sample in samples], atol=1e-9)
        assert_array_equal(found, median_hellinger_share(cell_of, samples, *layout, cells, 2))


def test_each_sample_may_have_its_own_classes():
    bases = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], dtype=float)
    samples = Samples.weighted(np.array([[3.0, 1.0], [3.0, 1.0]]), 2)
    cells = np.arange(2, dtype=np.int32)
    found = median_hellinger_share(cells, samples, bases, np.array([0, 2]), np.arange(2), 2, 1)
    assert_allclose(found, [0.25, 0.75])


def test_arrays_that_do_not_agree_are_refused():
    one, cells = Samples.whole(1), np.array([2], dtype=np.int32)
    with pytest.raises(ValueError, match="out of range"):
        median_hellinger_share(cells, one, np.eye(2)[None], np.array([0, 2]), np.arange(2), 2, 1)
    with pytest.raises(ValueError, match="at least one threshold"):
        median_adjusted_count(cells, one, np.empty(0), np.empty(0), 1)


@pytest.mark.parametrize("n_rows", [1, 7, 100])
def test_tally_probabilities(n_rows):
    pairs = np.random.default_rng(0).dirichlet([1, 1], n_rows)
    expected = pairs[:, 1].mean(), (pairs[:, 1] >= pairs[0, 1]).mean()
    assert_allclose(tally_probabilities(pairs, pairs[0, 1], 1e-9), expected)
    for last in ([-0.1, 1.1], [1.1, -0.1], [0.5, 0.51], [np.nan, 1], [0, np.nan], [0, np.inf]):
        pairs[-1] = last
        assert tally_probabilities(pairs, 0.5, 1e-9) is None
