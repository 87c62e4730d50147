import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

import pyquant as pq
from pyquant.inference.chains import Mixing

BINARY = np.array([[160, 40], [30, 170]])


def fitted(confusion, **options):
    true, predicted = np.indices(np.shape(confusion)).reshape(2, -1)
    model = pq.BayesianCC("precomputed", **options)
    return model.fit(predicted, true, freq_weights=np.ravel(confusion))


def quantify(model, counts, **options):
    groups, labels = np.indices(np.atleast_2d(counts).shape).reshape(2, -1)
    by = groups if np.ndim(counts) == 2 else None
    return model.quantify(labels, freq_weights=np.ravel(counts), by=by, **options)


def weighted_prior_draws(confusion, prior, counts):
    """Importance sampling from the prior: slow, but it shares nothing with the sampler."""
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(prior, 300_000)
    rates = np.stack([rng.dirichlet(row, len(shares)) for row in confusion], axis=1)
    logs = np.log(np.einsum("sj,sji->si", shares, rates)) @ counts
    return shares, rates, np.exp(logs - logs.max())


@pytest.mark.parametrize(
    ("options", "prior", "added"),
    [
        ({}, [1, 1, 1], 1),
        ({"prior": [0.5, 2, 4], "error_prior": (3, 0.3)}, [0.5, 2, 4], 0.3 + 2.7 * np.eye(3)),
    ],
)
def test_posterior_equals_importance_sampling(options, prior, added):
    confusion, counts = np.array([[24, 5, 0], [4, 20, 6], [0, 3, 27]]), np.array([2, 30, 14])
    shares, _, weights = weighted_prior_draws(confusion + added, prior, counts)
    result = quantify(fitted(confusion, draws=4000, **options), counts)
    assert_allclose(result.params, np.average(shares, 0, weights), atol=0.008)  # both are random
    assert_allclose(result.cov_params(), np.cov(shares.T, aweights=weights), atol=0.001)


def test_a_huge_target_leaves_only_the_error_of_the_rates():
    rng = np.random.default_rng(0)
    tpr, fpr = rng.beta(171, 31, 200_000), rng.beta(41, 161, 200_000)
    share = (0.22 - fpr) / (tpr - fpr)
    weights = (share > 0) / (tpr - fpr)
    mean = np.average(share, weights=weights)
    result = quantify(fitted(BINARY), [78_000_000, 22_000_000])
    assert result.params[1] == pytest.approx(mean, abs=0.002)
    assert result.bse[1] == pytest.approx(np.sqrt(np.cov(share, aweights=weights)), rel=0.06)
    assert result.conf_int().loc[1, "conf_low"] == 0
    assert result.variance_parts().loc[1, "training"] > 0.99 * result.bse[1] ** 2


def test_a_perfect_classifier_gives_the_beta_posterior():
    draws = fitted(np.eye(2) * 50, error_prior=(1e9, 0.01)).posterior_draws([0] * 17 + [1] * 3)
    assert stats.kstest(draws[1], stats.beta(4, 18).cdf).statistic < 0.03


@pytest.mark.filterwarnings("error::pyquant.ConvergenceWarning")
def test_mixes_with_34_classes_and_a_million_rows():
    rng = np.random.default_rng(0)
    rates = 0.45 * np.eye(34) + 0.55 * rng.dirichlet(np.full(34, 0.2), 34)
    confusion, truth = rng.multinomial(rng.integers(60, 600, 34), rates), rng.dirichlet([1] * 34)
    result = quantify(fitted(confusion), rng.multinomial(1_000_000, truth @ rates))
    low, high = result.conf_int().to_numpy().T
    assert ((low <= truth) & (truth <= high)).mean() > 0.8
    assert "4 chains of 1,000 draws" in str(result.summary())


def counts_unlike_any_mixture(k, labelled, size):
    rng = np.random.default_rng(0)
    rates = 0.3 * np.eye(k) + 0.7 * rng.dirichlet(np.full(k, 0.2), k)
    confusion = rng.multinomial(np.full(k, labelled), rates) + np.eye(k, dtype=int)
    return confusion, rng.multinomial(size, rng.dirichlet(np.full(k, 0.3)))


@pytest.mark.filterwarnings("error::pyquant.ConvergenceWarning")
def test_slow_chains_go_on_until_they_mix():
    confusion, counts = counts_unlike_any_mixture(10, 100, 6000)
    short, long = (quantify(fitted(confusion, draws=draws), counts) for draws in (150, 1000))
    assert (abs(short.params - long.params) < 0.3 * long.bse).all()


def test_chains_in_different_modes_give_no_estimate():
    confusion, counts = counts_unlike_any_mixture(8, 10, 100_000)
    with pytest.raises(pq.SolverError, match="different modes"):
        quantify(fitted(confusion, draws=150), counts)


def test_short_chains_are_reported():
    with pytest.warns(pq.ConvergenceWarning, match="R-hat"):
        quantify(fitted(BINARY, draws=20, chains=2), [60, 40])


def test_mixing_measures_match_an_autoregression():
    noise = np.random.default_rng(0).normal(size=(4, 20_000, 1))
    chains = signal.lfilter([1], [1, -0.8], noise, axis=1)
    assert Mixing.of(chains).effective_draws == pytest.approx(80_000 * 0.2 / 1.8, rel=0.1)
    assert Mixing.of(chains).is_good
    chains[0] += 3
    assert Mixing.of(chains).r_hat > 1.2


def test_groups_share_the_error_rates_as_the_delta_method_has_it():
    confusion = 10 * np.array([[80, 15, 5], [10, 70, 20], [5, 10, 85]])
    counts = np.array([[3000, 4000, 3000], [5000, 3000, 2000]])
    true, predicted = np.indices((3, 3)).reshape(2, -1)
    acc = pq.ACC("precomputed").fit(predicted, true, freq_weights=confusion.ravel())
    found, expected = (quantify(m, counts).cov_params() for m in (fitted(confusion), acc))
    assert expected.iloc[1, 4] > 0.5 * expected.iloc[1, 1]
    assert_allclose(found, expected, atol=0.07 * expected.max(axis=None))
    assert np.linalg.eigvalsh(found).min() > -1e-12


def test_equal_groups_still_differ_by_their_own_sampling():
    covariance = quantify(fitted(BINARY), [[600, 400], [600, 400]]).cov_params().to_numpy()
    variance = 2 * (covariance[1, 1] - covariance[1, 3])
    assert variance == pytest.approx(2 * 0.24 / 1000 / 0.65**2, rel=0.2)


def test_sample_estimand_leaves_out_the_draw_of_the_classes():
    model = fitted(50 * BINARY)
    whole, own = (quantify(model, [120, 80], estimand=e) for e in ("population", "sample"))
    share = whole.params[1]
    binomial = share * (1 - share) / 200
    assert own.bse[1] ** 2 == pytest.approx(whole.bse[1] ** 2 - binomial, rel=0.15)


def test_weights_and_clusters_enter_through_effective_sizes():
    model, labels = fitted(500 * BINARY), np.repeat([0, 1], [120, 80])
    plain = model.quantify(labels)
    copied = model.quantify(labels.repeat(5), clusters=np.arange(200).repeat(5))
    assert copied.bse[1] == pytest.approx(plain.bse[1], rel=0.08)
    weighted = model.quantify(labels, weights=np.tile([1, 3], 100))
    assert "200 target rows count as 160" in " ".join(str(weighted.summary()).split())
    assert "effective sizes" not in str(plain.summary())


@pytest.mark.parametrize(
    "options", [{"prior": 0}, {"prior": [1, 2, 3]}, {"error_prior": (1, 2, 3)}, {"chains": 1}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fitted(BINARY, **options)
