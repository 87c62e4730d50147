"""Posteriors of a mixture's shares, against conjugate cases and quadrature."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pyquant as pq
from support.data import posteriors

SCORES, Y = posteriors(1, 600, [0.4, 0.3, 0.3], 1.2)
NEW, _ = posteriors(2, 40, [0.7, 0.3, 0], 1.2)
SURE = np.arange(300) % 3


def assert_moments(draws, mean, deviation):
    assert_allclose((draws.mean() - mean) / deviation, 0, atol=0.12)
    assert_allclose(draws.std() / deviation, 1, atol=0.1)


@pytest.mark.parametrize("counts", [[9, 2, 0], [50_000, 30_000, 20_000]], ids=str)
def test_a_perfect_classifier_gives_the_dirichlet_posterior(counts):
    model = pq.BayesianEMQ("precomputed", prior=[1, 3, 1], temperature=2).fit(np.eye(3)[SURE], SURE)
    exact = stats.dirichlet(np.array(counts) / 2 + [1, 3, 1])
    draws = model.posterior_draws(np.eye(3), freq_weights=counts)
    assert_moments(draws, exact.mean(), np.sqrt(exact.var()))


@pytest.mark.parametrize("name", ["BayesianEMQ", "BayesianKDEy"])
def test_equals_quadrature(name):
    densities = NEW / np.bincount(Y)
    if name == "BayesianKDEy":
        kernels = np.exp(-((NEW[:, None] - SCORES) ** 2).sum(axis=2) / (2 * 0.1**2))
        densities = np.column_stack([kernels[:, k == Y].mean(axis=1) for k in range(3)])
    grid = np.array([(a, b, 199 - a - b) for a in range(200) for b in range(200 - a)]) + 1 / 3
    grid /= 200
    logs = np.log(grid @ densities.T).sum(axis=1)
    mass = np.exp(logs - logs.max()) / np.exp(logs - logs.max()).sum()
    model = getattr(pq, name)("precomputed").fit(SCORES, Y)
    draws = model.posterior_draws(NEW)
    assert_moments(draws, mass @ grid, np.sqrt(mass @ (grid - mass @ grid) ** 2))
    assert_allclose(model.predict(NEW), draws.mean())


@pytest.mark.filterwarnings("ignore::pyquant.AssumptionWarning")
def test_credible_intervals_count_the_training_rows_too():
    target = posteriors(3, 3000, [0.5, 0.3, 0.2], 1.2)[0]
    model = pq.BayesianEMQ("precomputed").fit(SCORES, Y)
    credible, delta = (model.quantify(target, cov_type=name) for name in ("posterior", "delta"))
    assert_allclose(credible.bse, delta.bse, rtol=0.15)
    assert (credible.bse > 1.5 * model.posterior_draws(target).std()).all()
    assert_allclose(np.diff(credible.conf_int())[:, 0], 3.92 * credible.bse, rtol=0.1)
    with pytest.raises(ValueError, match="independent rows"):
        model.quantify(target, clusters=np.arange(3000) // 10, cov_type="posterior")


def test_short_chains_and_a_prior_below_one_are_reported():
    with pytest.warns(pq.ConvergenceWarning):
        pq.BayesianEMQ("precomputed", draws=20, chains=2).fit(SCORES, Y).predict(NEW)
    with pytest.raises(ValueError, match="prior"):
        pq.BayesianKDEy("precomputed", prior=0.5).fit(SCORES, Y)
