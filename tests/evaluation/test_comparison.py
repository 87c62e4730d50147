import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pyquant as pq
from pyquant.evaluation import UPP, compare, evaluate, league_table, metrics, paired_tests
from support.counting import CountingClassifier, calls
from support.data import blobs, posteriors, shares_of

X, y = blobs(0, 300, [0.5, 0.3, 0.2])
X_TEST, Y_TEST = blobs(1, 400, [0.3, 0.3, 0.4])
SCORES, LABELS = posteriors(2, 1500, [1 / 3] * 3, separation=1.5)
SITE = np.array(list("cab"))[np.arange(1500) % 3]
QUICK = {"classifier": "precomputed", "intervals": 0}


def test_each_row_equals_predict_and_quantify_on_that_sample():
    protocol, model = UPP(60, n_samples=4), pq.PACC().fit(X, y)
    frame = evaluate(X, y, "pacc", test=(X_TEST, Y_TEST), protocol=protocol, per_class=True)
    for number, rows in enumerate(protocol.samples(Y_TEST)):
        own, true = frame[frame["sample"] == number], shares_of(Y_TEST[rows], 3)
        result = model.quantify(X_TEST[rows], estimand="sample", diagnose=False)
        assert_allclose(own[["true", "estimate"]].T, [true, result.params], atol=1e-9)
        assert_allclose(own[["conf_low", "conf_high"]], result.conf_int(), atol=1e-9)
        assert_allclose(own["rae"], metrics.rae(true, result.params, sample_size=60))
        assert_allclose(own["shift"], abs(true - shares_of(y, 3)).mean())
        assert_allclose(own["coverage"], metrics.coverage(true, *result.conf_int().to_numpy().T))
    fitted = evaluate(X_TEST, Y_TEST, model, cv="prefit", protocol=protocol, per_class=True)
    pd.testing.assert_frame_equal(*(f.drop(columns="test_ratio") for f in (fitted, frame)))


def test_a_classifier_is_fitted_once_and_each_row_scored_once():
    calls.clear()
    methods = ["CC", "PCC", "ACC", "PACC", "EMQ", "DMy", "KDEyML"]
    evaluate(X, y, methods, classifier=CountingClassifier(), test=(X_TEST, Y_TEST), intervals=2)
    assert calls == {"fit": 6, "predict": 700, "predict_proba": 700}


def test_the_league_finds_that_counting_is_biased_and_has_wide_intervals():
    table = compare(SCORES, LABELS, ["CC", "PACC", "EMQ"], classifier="precomputed", intervals=40)
    assert table["method"].tolist()[2:] == ["CC", "training shares"]
    table = table.set_index("method")
    assert table["p_value"].iloc[0] == 1
    assert table.loc["CC", "p_value"] < 0.05
    assert (table.loc[["CC", "PACC"], "coverage"] > 0.88).all()
    assert table.loc["CC", "width"] > table.loc["PACC", "width"]


def test_repeated_rows_do_not_pass_for_independent_ones():
    frame = evaluate(
        SCORES, LABELS, "PACC", classifier="precomputed", sample_size=20_000, n_samples=8
    )
    assert frame["coverage"].mean() > 0.88


def test_threads_change_nothing_and_splits_differ():
    serial, parallel = (
        evaluate(X, y, ["ACC", "DMx"], cv=2.0, n_samples=5.0, intervals=2.0, n_jobs=jobs)
        for jobs in (None, 2.0)
    )
    pd.testing.assert_frame_equal(serial, parallel)
    assert serial["shift"].nunique() == 10


@pytest.mark.parametrize("protocol", [None, "leave-one-group-out"])
def test_groups_are_estimated_by_models_that_did_not_see_them(protocol):
    weights = 1.0 + np.arange(1500) % 7
    options = {"groups": SITE, "sample_weight": weights, "protocol": protocol, "per_class": True}
    frame = evaluate(SCORES, LABELS, "PACC", **options, **QUICK)
    assert sorted(frame["group"].unique()) == ["a", "b", "c"]
    for site, own in frame.groupby("group"):
        here = site == SITE
        model = pq.PACC("precomputed").fit(SCORES[~here], LABELS[~here], weights[~here])
        expected = model.quantify(SCORES[here], weights=weights[here], diagnose=False).params
        assert_allclose(own["estimate"], expected, atol=1e-9)
        assert_allclose(own["true"], np.bincount(LABELS[here], weights[here]) / weights[here].sum())


def test_weights_do_not_undo_the_protocols_shares():
    plain, weighted = (
        evaluate(SCORES, LABELS, "PCC", sample_weight=w, per_class=True, n_samples=5, **QUICK)
        for w in (None, 1.0 + 9 * LABELS)
    )
    assert_allclose(plain["true"], weighted["true"])


def test_a_class_that_training_lacks_is_estimated_as_zero():
    site = np.where(y == 1, "b", np.array(["a", "b"])[np.arange(300) % 2])
    frame = evaluate(X, y, "PCC", groups=site, per_class=True).set_index(["group", "class"])
    assert frame.loc[("b", 1), "estimate"] == 0 < frame.loc[("b", 1), "true"]
    assert frame.loc[("a", 1), "true"] == 0 < frame.loc[("a", 1), "estimate"]


def test_a_method_that_fails_is_reported_and_ranked_last():
    with pytest.warns(pq.DataWarning, match="MS2 failed"):
        table = compare(SCORES, LABELS, ["MS2", "CC"], n_samples=5, **QUICK)
    assert table["method"].iloc[-1] == "MS2"
    assert "binary" in table["failure"].iloc[-1]
    assert np.isnan(table["ae"].iloc[-1])


def test_scores_rank_downward_and_metrics_may_be_functions():
    def worst(true, estimate):
        return abs(true - estimate).max(axis=1)

    table = compare(SCORES, LABELS, ["CC", "EMQ"], metrics={"s": "nas", "w": worst}, **QUICK)
    assert table["method"].tolist() == ["EMQ", "CC", "training shares"]
    assert table["w"].is_monotonic_increasing
    assert table["p_value"].iloc[1] < 0.05


def results_of(errors, ratio=0.25):
    """From an array of shape (methods, splits, samples)."""
    index = pd.MultiIndex.from_product(
        map(range, errors.shape), names=["method", "split", "sample"]
    )
    return pd.DataFrame(
        {"ae": errors.ravel(), "test_ratio": ratio, "failure": ""}, index
    ).reset_index()


def test_paired_tests_against_scipy_and_by_hand():
    errors = np.random.default_rng(0).random((2, 5, 30))
    one = paired_tests(results_of(errors[:, :1]))
    assert one["p_value"][0] == pytest.approx(stats.ttest_rel(*errors[:, 0]).pvalue)
    gaps = (errors[0] - errors[1]).mean(axis=1)
    t = gaps.mean() / np.sqrt(gaps.var(ddof=1) * (1 / 5 + 0.25))
    assert paired_tests(results_of(errors))["p_value"][0] == pytest.approx(
        2 * stats.t.sf(abs(t), 4)
    )
    assert league_table(results_of(errors))["p_value"][1] == pytest.approx(stats.t.sf(abs(t), 4))
    assert paired_tests(results_of(errors[[0, 0]]))["p_value"][0] == 1


def test_luck_of_the_split_is_not_taken_for_a_difference():
    rng = np.random.default_rng(0)
    tables = [
        league_table(results_of(rng.normal(size=(3, 5, 1)) + 0.1 * rng.normal(size=(3, 5, 20)), 0))
        for _ in range(60)
    ]
    assert sum(table.set_index("method")["p_value"][0] < 0.05 for table in tables) <= 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "nope"}, "Unknown method"),
        ({"methods": ["CC", "cc"]}, "share a name"),
        ({"methods": "MS2"}, "binary"),
        ({"methods": pq.CC()}, "have their own"),
        ({"metrics": "accuracy"}, "Unknown metric"),
        ({"metrics": lambda true, estimate: 0.1}, "one number for each"),
        ({"protocol": "grid"}, "Unknown protocol"),
        ({"protocol": UPP(), "n_samples": 5}, "protocol itself"),
        ({"protocol": "app", "n_samples": 5}, "takes no 'n_samples'"),
        ({"protocol": "groups"}, "needs groups"),
        ({"groups": np.zeros(1500)}, "only one group"),
        ({"cv": "prefit"}, "fitted"),
        ({"test": (SCORES, LABELS + 1)}, "not among the classes"),
        ({"n_samples": 10**7}, "10,000,000 samples"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(SCORES, LABELS, **{"methods": "CC", **QUICK, **options})
