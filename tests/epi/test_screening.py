import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from statsmodels.stats.proportion import proportion_confint

import pyquant as pq
from pyquant import epi
from pyquant.epi.rates import pool_studies
from support.data import real_table

TEST = {"sensitivity": (90, 100), "specificity": (190, 200)}
CONFUSION = pd.DataFrame([[80, 15, 5], [10, 70, 20], [0, 10, 90]], list("abc"), list("abc"))
PREDICTED = {"a": 430, "b": 305, "c": 265}  # from shares 0.5, 0.3 and 0.2


@pytest.mark.parametrize("row", range(6))
def test_published_intervals(row):
    study = real_table("screening_published").iloc[row]
    result = epi.prevalence(
        round(study.apparent_prevalence * study.n),
        study.n,
        sensitivity=(study.sens_correct, study.sens_n),
        specificity=(study.spec_correct, study.spec_n),
        method="bayes" if "posterior" in study.published_method else "rogan-gladen",
    )
    published = [study.published_lower, study.published_upper]
    decimals = 2 if study.study == "lang_reiczigel_4a" else 3
    assert result.conf_int().loc["positive"].round(decimals).tolist() == published


def test_estimate_worked_by_hand():
    result = epi.prevalence(220.0, 1000.0, sensitivity=[90.0, 100.0], specificity=0.95)
    assert result.params.to_dict() == pytest.approx({"negative": 0.8, "positive": 0.2})
    variance = (0.22 * 0.78 / 1000 + 0.2**2 * 0.9 * 0.1 / 100) / 0.85**2
    assert result.bse["positive"] == pytest.approx(np.sqrt(variance), rel=0.01)
    assert (result.nobs, result.n_training) == (1000, 100)


def test_a_perfect_test_gives_the_usual_binomial_answers():
    perfect = {"sensitivity": 1, "specificity": 1}
    interval = epi.prevalence(7, 40, **perfect).conf_int(0.1).loc["positive"]
    assert_allclose(interval, proportion_confint(7, 40, 0.1, "agresti_coull"))
    result = epi.prevalence(7, 40, method="bayes", prior=(2, 8), **perfect)
    assert result.params["positive"] == pytest.approx(9 / 50, abs=0.002)


def test_intervals_cover():
    rng, held = np.random.default_rng(0), []
    for x, a, b in rng.binomial([500, 60, 150], [0.05 * 0.85 + 0.95 * 0.03, 0.85, 0.97], (400, 3)):
        result = epi.prevalence(x, 500, sensitivity=(a, 60), specificity=(b, 150))
        low, high = result.conf_int().loc["positive"]
        held.append(low <= 0.05 <= high)
    assert 0.93 < np.mean(held) < 0.99


@pytest.mark.parametrize("method", ["rogan-gladen", "bayes"])
def test_groups_keep_their_order_and_share_the_errors(method):
    positives = pd.Series({"south": 3000, "north": 3100}).rename_axis("region")
    result = epi.prevalence(positives, {"north": 10_000, "south": 9000}, method=method, **TEST)
    alone = epi.prevalence(3000, 9000, method=method, **TEST)
    assert result.params.index.names == ["region", "class"]
    assert_allclose(result.params.iloc[:2], alone.params)
    error = np.sqrt(2 / 9 / 9000 + 0.31 * 0.69 / 10_000) / 0.85
    assert_allclose(result.difference().bse, error, rtol=0.06)
    assert alone.bse.iloc[0] > 1.5 * error


def test_fewer_positives_than_the_test_makes_up_are_reported():
    with pytest.warns(pq.AssumptionWarning, match="Too few"):
        result = epi.prevalence(5, 2000, sensitivity=0.9, specificity=0.95)
    low, high = result.conf_int().loc["positive"]
    assert low == result.params["positive"] == 0 < high
    assert len(result.warnings) == 1


def test_a_barely_validated_test_says_nothing():
    with pytest.warns(pq.IdentificationWarning):
        result = epi.prevalence(40, 100, sensitivity=(2, 3), specificity=(2, 3))
    assert result.conf_int().loc["positive"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"positives": 0.2}, "positives must be a whole number"),
        ({"positives": 101}, "positives must be a whole number from 0 to 100"),
        ({"positives": [1, 2]}, "2 values"),
        ({"sensitivity": 90}, r"sensitivity must be a number in \[0, 1\]"),
        ({"sensitivity": (100, 90)}, "correct for sensitivity"),
        ({"specificity": 0.05}, "no better than chance"),
        ({"prior": (1, 9)}, "only with method='bayes'"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        epi.prevalence(**{"positives": 20, "tested": 100} | TEST | changes)


@pytest.mark.parametrize("method", ["ACC", "BayesianCC"])
def test_tables_give_what_their_rows_would(method):
    cells = CONFUSION.stack()
    true, assigned = (cells.index.get_level_values(level).repeat(cells) for level in (0, 1))
    model = getattr(pq, method)("precomputed").fit(assigned, true)
    expected = model.quantify(np.repeat(list(PREDICTED), list(PREDICTED.values())))
    backwards = dict(reversed(PREDICTED.items()))
    found = epi.correct_counts(CONFUSION.T.iloc[::-1], backwards, truth="columns", method=method)
    pd.testing.assert_frame_equal(found.summary_frame(), expected.summary_frame(), atol=1e-6)
    assert found.n_training == 300


def test_known_rates_add_no_error():
    rates, q = CONFUSION.to_numpy() / 100, np.array([0.43, 0.305, 0.265])
    result = epi.correct_counts(rates, [430, 305, 265], truth="rows", known=True)
    inverse = np.linalg.inv(rates)
    assert_allclose(result.params, [0.5, 0.3, 0.2], atol=1e-8)
    covariance = inverse.T @ (np.diag(q) - np.outer(q, q)) @ inverse / 999
    assert_allclose(result.cov_params(), covariance, rtol=1e-4)


def test_a_frame_of_counts_gives_groups():
    counts = pd.DataFrame([PREDICTED, {"a": 100, "b": 700, "c": 200}], index=["y", "x"])
    params = epi.correct_counts(CONFUSION, counts, truth="rows").params
    assert_allclose(params, [0.5, 0.3, 0.2, 0, 1, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("confusion", "predicted", "options", "message"),
    [
        (CONFUSION / 100, PREDICTED, {}, "known=True"),
        (CONFUSION.T / 100, PREDICTED, {"known": True}, "truth='rows' right"),
        (CONFUSION, {"a": 0.5, "b": 0.5}, {}, "predicted must hold counts"),
        (CONFUSION, {"d": 3}, {}, "'d'"),
        (CONFUSION, [1, 2], {}, "2 counts for 3 classes"),
        (CONFUSION.iloc[:2], PREDICTED, {}, "no true class: 'c'"),
    ],
)
def test_bad_tables_are_named(confusion, predicted, options, message):
    with pytest.raises(ValueError, match=message):
        epi.correct_counts(confusion, predicted, truth="rows", **options)


def test_counts_never_go_under_another_groups_name():
    table = pd.DataFrame({"found": [50, 200], "tested": 500, "area": [1, 0]})
    result = epi.prevalence(table["found"], table["tested"], by=table["area"], **TEST)
    assert result.params[1, "positive"] == pytest.approx(0.05 / 0.85)
    with pytest.raises(ValueError, match="another order"):
        epi.prevalence(table["found"], table["tested"], by=table["area"].sort_values(), **TEST)
    with pytest.raises(ValueError, match="another order"):
        epi.prevalence({"a": 50, "b": 200}, [500, 500], by=["b", "a"], **TEST)


def test_a_confusion_matrix_with_totals_is_refused():
    table = CONFUSION.assign(All=CONFUSION.sum(axis=1))
    table.loc["All"] = table.sum()
    with pytest.raises(ValueError, match="'All' is the sum of the others"):
        epi.correct_counts(table, PREDICTED, truth="rows")


def test_unnamed_counts_need_one_order_of_the_classes():
    table = CONFUSION[["c", "a", "b"]]
    assert_allclose(epi.correct_counts(table, PREDICTED, truth="rows").params, [0.5, 0.3, 0.2])
    with pytest.raises(ValueError, match="different orders"):
        epi.correct_counts(table, [265, 430, 305], truth="rows")


def test_each_group_may_have_its_own_rates():
    found, tested = {"a": 40, "b": 70}, {"a": 200, "b": 150}
    own = {
        "sensitivity": {"b": (75, 100), "a": 0.6},
        "specificity": {"a": (92, 100), "b": (48, 50)},
    }
    for method in ("rogan-gladen", "bayes"):
        result = epi.prevalence(found, tested, method=method, **own)
        for group in found:
            rates = {name: rate[group] for name, rate in own.items()}
            alone = epi.prevalence(found[group], tested[group], method=method, **rates)
            assert_allclose(result.conf_int().loc[group], alone.conf_int())
        assert_allclose(result.difference().bse, np.hypot(*result.bse[::2]))


def test_two_rates_of_one_are_no_study_of_one_person():
    counts = {"positives": [20, 30], "tested": [500, 400], "sensitivity": 0.9}
    expected = epi.prevalence(**counts, specificity=1).conf_int()
    assert_allclose(epi.prevalence(**counts, specificity=[1, 1]).conf_int(), expected)
    with pytest.raises(ValueError, match="as many pairs as there are groups"):
        epi.prevalence(**counts, specificity=[(99, 100), (48, 50)])


def test_pooled_studies_agree_with_importance_sampling_of_their_model():
    correct, tested = np.array([78, 27, 25]), np.array([85, 37, 35])
    rng, n = np.random.default_rng(0), 400_000
    mean, sigma = rng.normal(4, 2, n), abs(rng.normal(0, 0.5, n))
    logits = mean + sigma * rng.normal(size=(4, n))
    weights = stats.binom.pmf(correct, tested, special.expit(logits[:3].T)).prod(axis=1)
    centre = np.average(logits[3], weights=weights)
    right, wrong, between = pool_studies(correct, tested, 0.5)
    drawn = special.logit(rng.beta(right, wrong, n))
    assert drawn.mean() == pytest.approx(centre, abs=0.04)
    assert drawn.var() == pytest.approx(
        np.average((logits[3] - centre) ** 2, weights=weights), rel=0.1
    )
    assert between == pytest.approx(np.average(sigma, weights=weights), abs=0.03)


def test_studies_that_differ_widen_santa_claras_interval():
    studies = dict(list(real_table("santa_clara_validation").groupby("kind")))
    summed = {kind: (own["correct"].sum(), own["n"].sum()) for kind, own in studies.items()}
    assert (
        epi.prevalence(50, 3330, method="bayes", **summed).conf_int().loc["positive"].min() > 0.005
    )
    low, high = epi.prevalence(50, 3330, method="bayes", **studies).conf_int().loc["positive"]
    assert low < 0.002
    assert high == pytest.approx(0.021, abs=0.002)  # Gelman and Carpenter's


def test_post_stratification_worked_by_hand():
    counts = {"positives": {"old": 50, "young": 3000}, "tested": {"old": 1000, "young": 10_000}}
    rates = {"sensitivity": [0.8, 0.9], "specificity": (9400, 10_000)}
    result = epi.prevalence(**counts, **rates, population={"young": 300, "old": 100})
    # The old group's estimate is below 0, and is not cut before the mean is taken.
    assert result.params["positive"] == pytest.approx(0.25 * -0.01 / 0.74 + 0.75 * 0.24 / 0.84)
    sampling = (0.25 / 0.74) ** 2 * 0.05 * 0.95 / 1000 + (0.75 / 0.84) ** 2 * 0.21 / 10_000
    validation = (0.25 / 0.74 + 0.75 * (1 - 0.24 / 0.84) / 0.84) ** 2 * 0.94 * 0.06 / 10_000
    assert 1 <= result.bse["positive"] / np.sqrt(sampling + validation) < 1.3
    with pytest.raises(ValueError, match="'child'"):
        epi.prevalence(**counts, **rates, population={"young": 3, "old": 1, "child": 2})


@pytest.mark.filterwarnings("ignore::pyquant.AssumptionWarning")
def test_post_stratified_intervals_cover():
    rng, held = np.random.default_rng(0), []
    tested, true, shares = np.array([60, 300, 900]), np.array([0.2, 0.05, 0.01]), [0.3, 0.3, 0.4]
    for _ in range(300):
        result = epi.prevalence(
            rng.binomial(tested, true * 0.85 + (1 - true) * 0.03),
            tested,
            sensitivity=(rng.binomial(60, 0.85), 60),
            specificity={group: (rng.binomial(200, 0.97), 200) for group in range(3)},
            population=shares,
        )
        low, high = result.conf_int().loc["positive"]
        held.append(low <= true @ shares <= high)
    assert 0.93 < np.mean(held) < 0.99
