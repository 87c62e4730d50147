"""Designs that are legitimate, but under which the plain formulas would claim too much."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.exceptions import NotFittedError

import pyquant as pq
from pyquant.design.stratified import StratifiedDesign
from pyquant.design.surveys import half_sample
from support.data import blobs

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")
FPR, FNR = 0.02, 0.3


def noisy(truth, seed=0):
    chances = np.where(truth, 1 - FNR, FPR)
    return (np.random.default_rng(seed).random(len(truth)) < chances).astype(int)


@pytest.fixture(scope="module")
def known_rates():
    counts = 50_000 * np.array([1 - FPR, FPR, FNR, 1 - FNR])
    model = pq.ACC("precomputed", score_type="label")
    return model.fit([0, 1, 0, 1], [0, 0, 1, 1], freq_weights=counts.round())


def misclassification_error(truth, weights):
    variances = np.where(truth, FNR * (1 - FNR), FPR * (1 - FPR))
    return np.sqrt(weights**2 @ variances) / weights.sum() / (1 - FNR - FPR)


@pytest.mark.parametrize("cov_type", ["delta", "bootstrap"])
@pytest.mark.parametrize("design", ["strata", "weights"])
def test_the_samples_own_error_under_a_design_that_follows_the_class(known_rates, cov_type, design):
    truth = np.repeat([0, 1], [1500, 500])
    weights = np.where(truth, 6.0, 1) if design == "weights" else np.ones(2000)
    options = {design: weights if design == "weights" else truth}
    result = known_rates.quantify(
        noisy(truth), estimand="sample", cov_type=cov_type, replicates=300, **options
    )
    assert result.bse[1] == pytest.approx(misclassification_error(truth, weights), rel=0.15)


def test_chunks_agree_on_the_samples_own_weighted_error():
    X, y = blobs(0, 900, [0.5, 0.5])
    table = pd.DataFrame(X).add_prefix("x")
    model, table = pq.PACC().fit(table, y), table.assign(w=1.0 + 5 * y, g=np.arange(900) % 2)
    options = {"weights": "w", "by": "g", "estimand": "sample"}
    in_chunks = model.quantify(iter([table[:400], table[400:]]), **options)
    assert_allclose(in_chunks.bse, model.quantify(table, **options).bse)
    with pytest.raises(ValueError, match="need single rows"):
        model.quantify(iter([table]), cov_type="bootstrap", **options)


@pytest.mark.parametrize("cov_type", ["delta", "bootstrap"])
def test_a_group_within_one_cluster_has_no_measurable_error(known_rates, cov_type):
    rows, cluster = noisy(np.arange(1200) % 2), np.arange(1200) // 60
    with pytest.warns(pq.IdentificationWarning, match="group True lie in one cluster"):
        result = known_rates.quantify(
            rows, clusters=cluster, by=cluster == 0, cov_type=cov_type, replicates=20
        )
    assert_allclose(result.bse[True], np.sqrt(1 / 12))
    assert (result.bse[False] < 0.05).all()


def test_weightless_clusters_give_no_degrees_of_freedom(known_rates):
    rows, cluster = noisy(np.arange(1200) % 2), np.arange(1200) // 60
    result = known_rates.quantify(rows, clusters=cluster, weights=1.0 * (cluster == 0))
    assert_allclose(result.conf_int(), [[0, 1], [0, 1]])


def test_matched_pairs_can_be_bootstrapped(known_rates):
    rows, position = noisy(np.arange(800) < 400), np.random.default_rng(0).permutation(800)
    options = {"strata": position // 2, "by": position % 2, "replicates": 200}
    both = [known_rates.quantify(rows, cov_type=c, **options) for c in ("delta", "bootstrap")]
    assert_allclose(both[0].conf_int(), both[1].conf_int(), atol=0.025)


def test_a_class_from_four_clusters_has_about_three_degrees_of_freedom():
    cluster = np.arange(2000) // 20
    truth = (cluster < 4).astype(int)
    predicted = truth * (np.arange(2000) % 20 < 12 + 2 * cluster)
    model = pq.ACC("precomputed").fit(predicted, truth, clusters=cluster)
    df = model.quantify(np.arange(100_000) % 2).uncertainty.intervals.df
    assert_allclose(df, 3, rtol=0.1)


def test_a_held_out_fraction_of_small_strata_keeps_its_error():
    (X, y), cluster = blobs(0, 1200, [0.5, 0.5]), np.arange(1200) // 5
    target = blobs(1, 500, [0.3, 0.7])[0]
    plain, stratified = (
        pq.PACC(cv=0.34).fit(X, y, clusters=cluster, strata=strata).quantify(target)
        for strata in (None, cluster // 3)
    )
    assert_allclose(stratified.variance_parts(), plain.variance_parts(), rtol=0.5)


def test_halves_of_strata_of_three_vary_as_the_whole_does():
    rng = np.random.default_rng(0)
    values, design = (
        rng.normal(size=(300, 3)),
        StratifiedDesign.build(900, strata=np.arange(900) // 3),
    )
    values -= values.mean(axis=1, keepdims=True)
    means = [values.ravel()[half_sample(design, rng, least=1)].mean() for _ in range(600)]
    assert np.var(means) == pytest.approx(values.var(axis=1, ddof=1).mean() / 900, rel=0.25)


def test_a_p_value_is_not_scaled_by_an_interval_that_is_cut_off(known_rates):
    result = known_rates.quantify(np.repeat([0, 1], [977, 23]))
    assert result.conf_int().conf_low[1] == 0
    exact = stats.norm.sf(0.003 / np.sqrt(FPR * (1 - FPR) / 1000)) * 2
    assert result.t_test({1: 1}, 0).pvalues.iloc[0] == pytest.approx(exact, abs=0.07)


def test_no_value_of_an_unrecognised_class_is_doubted():
    rng = np.random.default_rng(0)
    model = pq.PACC("precomputed").fit(rng.random(200), rng.integers(2, size=200))
    tests = model.quantify(rng.random(200)).t_test([[0, 1]] * 3, [0, 0.5, 1])
    assert_allclose(tests.pvalues, 1)


def test_the_training_shares_are_as_uncertain_beside_a_large_validation_set():
    rows = noisy(truth := np.arange(20_000) % 2)
    model = pq.ACC("precomputed").fit(rows[:100], truth[:100], validation=(rows, truth))
    result = pickle.loads(pickle.dumps(model)).quantify(noisy(np.arange(20_000) % 5 < 3, 1))
    z = (result.params[1] - 0.5) / np.sqrt(0.25 / 99 + result.bse[1] ** 2)
    assert result.shift_test().statistic == pytest.approx(z**2, rel=0.02)


def test_new_options_never_meet_an_old_fit():
    X, y = blobs(0, 200, [0.5, 0.5])
    model = pq.PACC().fit(X, y)
    assert model.set_params(n_jobs=1).predict(X).sum() == pytest.approx(1)
    with pytest.raises(NotFittedError, match="options have changed"):
        model.set_params(bounds={0: (0, 0.2)}).predict(X)
    assert model.fit(X, y).predict(X)[0] == pytest.approx(0.2)


def test_comparisons_refuse_what_they_cannot_do(known_rates):
    result = known_rates.quantify(noisy(np.arange(200) % 2), by=np.arange(200) // 100)
    with pytest.raises(ValueError, match="Combine the classes first"):
        result.ratio().combine({"all": [0, 1]})
    with pytest.raises(ValueError, match="Ratios cannot be compared further"):
        result.ratio().t_test([1, -1])
    with pytest.raises(ValueError, match="on the result that"):
        result.difference().wald_test(np.eye(2))


def test_tested_values_are_matched_by_name(known_rates):
    result = known_rates.quantify(noisy(np.arange(500) % 5 == 0))
    values = pd.Series({"ill": result.params[1], "well": result.params[0]})
    assert_allclose(result.t_test({"well": {0: 1}, "ill": {1: 1}}, values).pvalues, 1, atol=1e-6)
    with pytest.raises(ValueError, match="value is labelled"):
        result.t_test(np.eye(2), values)


def test_groups_of_numbers_and_text_can_be_compared(known_rates):
    result = known_rates.quantify(noisy(np.arange(200) < 90), by=pd.Series([1, "rest"] * 100))
    assert_allclose(result.difference().params, result.params["rest"] - result.params[1])


def test_replicates_that_all_end_at_zero_leave_a_standard_error(known_rates):
    result = known_rates.quantify(np.zeros(50, dtype=int), cov_type="bootstrap", replicates=20)
    assert result.params[1] == 0
    assert 0 < result.bse[1] < result.conf_int().conf_high[1]


def test_a_failure_on_half_of_the_rows_says_so():
    X, y = blobs(0, 60, [0.5, 0.5])
    y[:2] = 2
    with pytest.raises(ValueError, match="half of the training rows, which failed"):
        pq.PACC(cv=0.4).fit(X, y).quantify(X, cov_type="refit")


@pytest.mark.parametrize(
    ("known", "least"),
    [({"bounds": {0: (0, 0.49)}}, 0.51), ({"constraints": [({1: 1, 0: -1}, ">=", 0)]}, 0.5)],
)
def test_intervals_keep_to_what_the_constraints_imply(known, least):
    X, y = blobs(0, 300, [0.5, 0.5])
    result = pq.PACC(**known).fit(X, y).quantify(X, replicates=20)
    assert result.conf_int().conf_low[1] == pytest.approx(least)


def test_a_share_that_another_fixes_has_no_error():
    X, y = blobs(0, 300, [0.5, 0.5])
    result = pq.PACC(bounds={0: 0.4}).fit(X, y).quantify(X, replicates=20)
    assert_allclose(result.bse, 0, atol=1e-7)
    assert_allclose(result.conf_int().loc[1], 0.6)
