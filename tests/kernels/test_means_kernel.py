import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from pyquant.design.samples import Samples, indicator_rows


def random_batches(rng, n_rows):
    positions = [rng.integers(n_rows, size=size) for size in (1, 7, 131, 400)]
    chosen = Samples.from_positions(positions, n_rows)
    weights = rng.random(chosen.entries) + 0.01
    yield chosen
    yield Samples(chosen.offsets, chosen.rows, weights, chosen.sizes)
    yield Samples.whole(n_rows)
    yield Samples.weighted(rng.random((3, n_rows)), n_rows)


@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 10, 16, 17, 35])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_means_equal_numpys(width, container):
    rng = np.random.default_rng(width)
    values = rng.normal(size=(301, width)) * (rng.random((301, width)) < 0.6)
    for samples in random_batches(rng, len(values)):
        expected = [np.average(values[rows], axis=0, weights=w) for rows, w in samples]
        assert_allclose(samples.means(container(values)), expected, atol=1e-13)


@pytest.mark.parametrize("width", [2, 9, 20])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_class_means_equal_numpys(width, container):
    rng = np.random.default_rng(width)
    values, labels, weights = rng.normal(size=(90, width)), np.arange(90) % 4, rng.random((3, 90))
    expected = [
        [np.average(values[labels == k], axis=0, weights=w[labels == k]) for k in range(4)]
        for w in weights
    ]
    found = Samples.weighted(weights, 90).class_means(container(values), labels, 4)
    assert_allclose(found, expected, atol=1e-13)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([[0, 5]], "position 5"),
        ([[0], [-1]], "Sample 1"),
        ([[0], []], "empty"),
        ([[0.0]], "integer"),
    ],
)
def test_positions_that_would_leave_the_table_are_refused(samples, message):
    with pytest.raises(ValueError, match=message):
        Samples.from_positions(samples, 5)


@pytest.mark.parametrize("width", [3, 8, 9, 28])
def test_many_samples_of_one_small_table_equal_numpys(width):
    rng = np.random.default_rng(width)
    values = rng.normal(size=(23, width))
    for samples in random_batches(rng, len(values)):
        expected = [np.average(values[rows], axis=0, weights=w) for rows, w in samples]
        assert_allclose(samples.means(values), expected, atol=1e-13)


@pytest.mark.parametrize("width", [5, 64, 65, 130])
@pytest.mark.parametrize("repeated", [False, True])
def test_indicators_are_counted_past_what_a_byte_holds(width, repeated):
    rng = np.random.default_rng(width)
    codes = np.column_stack([np.zeros(23, int), rng.integers(1, width - 1, 23), [width - 1] * 23])
    codes[:, 1] *= not repeated  # the first column is then named twice
    rows = indicator_rows(codes, width)
    for samples in random_batches(rng, 23):
        expected = [np.average(rows.toarray()[own], axis=0, weights=w) for own, w in samples]
        assert_allclose(samples.means(rows), expected, atol=1e-13)
