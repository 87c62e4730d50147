"""The likelihood's maximum, where single-precision diagonal steps find it or hand it on."""

import numpy as np
import pytest
from scipy.special import softmax

from pyquant.design.samples import Samples
from pyquant.matching.problems import solve_likelihood


def densities(rng, kind, k, n):
    labels = rng.choice(k, n, p=rng.dirichlet(np.full(k, 0.5)))
    separation = {"weak": 0.5, "sure": 8}.get(kind, 2.5)
    rows = k * softmax(separation * (rng.normal(size=(n, k)) + separation * np.eye(k)[labels]), 1)
    if kind == "alike":
        rows[:, 1:4] = rows[:, :1] * rng.uniform(0.9, 1.1, (n, 3))
    if kind == "zeros":
        rows *= rows >= np.minimum(rows.max(axis=1, keepdims=True), 1)
    reach = {"scaled": 5, "tiny": 14, "beyond": 45}.get(kind, 0)
    return rows * 10 ** rng.uniform(-reach, 0 if kind == "tiny" else reach, (n, 1))


@pytest.mark.parametrize(
    "kind", ["plain", "weak", "sure", "alike", "zeros", "scaled", "tiny", "beyond"]
)
@pytest.mark.parametrize(("k", "n"), [(8, 1), (9, 127), (11, 129), (28, 500), (34, 2500)])
def test_no_class_has_a_slope_above_the_mean(kind, k, n):
    rng = np.random.default_rng([k, n])
    rows = densities(rng, kind, k, n)
    weights = rng.exponential(size=(6, n)) ** np.arange(6)[:, None] * (rng.random((6, n)) < 0.8)
    weights[:, 0] = 1
    samples = Samples.weighted(weights, 1)
    for prior in (None, rng.dirichlet(np.ones(k), 6) * np.logspace(-5, 2, 6)[:, None]):
        shares = solve_likelihood(rows, samples, np.full(k, 1 / k), prior)
        slopes = (weights / (shares @ rows.T + 1e-300)) @ rows / weights.sum(axis=1, keepdims=True)
        slopes += 0 if prior is None else prior / shares
        assert (slopes.max(axis=1) - (slopes * shares).sum(axis=1)).max() < 1.1e-10
        assert shares.min() >= 0
        np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-11)
