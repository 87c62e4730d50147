"""Small groups that borrow from each other."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import pyquant as pq
from pyquant.cli import main
from pyquant.design.covariance import Covariance
from pyquant.groups.fay_herriot import FREE_VARIANCE, FayHerriot
from pyquant.groups.structure import Structure

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

DAYS = np.arange(60)
WAVE = expit(-1 + 1.2 * np.sin(DAYS / 9))


def rows(seed, shares, size):
    """`shares` has a row for each group, or the share of the second of two classes."""
    rng = np.random.default_rng(seed)
    shares = np.column_stack([1 - shares, shares]) if shares.ndim == 1 else shares
    day, k = np.arange(len(shares)).repeat(size), shares.shape[1]
    label = (shares.cumsum(axis=1)[day] < rng.random((len(day), 1))).sum(axis=1)
    scores = softmax(1.5 * (rng.normal(size=(len(day), k)) + 1.5 * np.eye(k)[label]), axis=1)
    return pd.DataFrame(scores).rename(columns=str).assign(day=day, label=label.astype(str))


def model(seed, k=2, method=pq.PACC):
    train = rows(1000 + seed, np.full((1, k), 1 / k), 1000)
    return method("precomputed").fit(train.iloc[:, :k], train.label)


def judged(result, truth):
    """The mean absolute error, and the coverage."""
    truth = np.ravel(np.column_stack([1 - truth, truth]) if truth.ndim == 1 else truth)
    low, high = result.conf_int().to_numpy().T
    return abs(result.estimates - truth).mean(), ((low <= truth) & (truth <= high)).mean()


def test_the_smoother_is_the_best_linear_unbiased_predictor():
    rng, count = np.random.default_rng(0), 80
    structure = Structure.of(pd.MultiIndex.from_product([["a", "b"], range(40)], names=["p", "t"]))
    noise, deviations, finite = rng.uniform(0.01, 0.1, (3, count))
    logs = rng.normal(-1, 0.3, 1 + len(structure.spectra))
    scales, values = np.exp(2 * logs), rng.normal(size=count)
    smoother = FayHerriot(structure, values, noise, deviations, finite).smoother(logs)
    smooth = (structure.terms * (scales[1:] @ structure.spectra)) @ structure.terms.T
    prior = FREE_VARIANCE + np.mean(deviations**2) * smooth
    prior += np.diag(scales[0] * deviations**2 + finite)
    gain = prior @ np.linalg.inv(prior + np.diag(noise))
    assert_allclose(smoother(values), gain @ values, atol=1e-8)
    shared = rng.normal(size=(count, 2)) / 10
    found = smoother.passed(Covariance.of_factor(shared), posterior=True).dense()
    assert_allclose(found, prior - gain @ prior + gain @ shared @ shared.T @ gain.T, atol=1e-8)


@pytest.mark.parametrize("method", [pq.PACC, pq.Auto])
def test_a_trend_halves_the_error_and_its_band_holds(method):
    found = []
    for seed in range(6):
        target, fit = rows(seed, WAVE, 30), model(seed, method=method)
        results = (fit.quantify(target, by="day", pool=on, diagnose=False) for on in (True, False))
        found.append([judged(result, WAVE) for result in results])
    (error, coverage), (alone, _) = np.mean(found, axis=0)
    assert error < 0.5 * alone
    assert coverage > 0.9


def test_names_get_no_trend_and_three_classes_sum_to_one():
    found = []
    for seed in range(20):
        truth = np.random.default_rng(seed).dirichlet([10, 6, 4], 40)
        target = rows(seed + 50, truth, 25)
        by = "place " + target.day.astype(str).str.zfill(2)
        result = model(seed, 3).quantify(
            target, by=by, pool=True, common_rates=True, diagnose=False
        )
        found.append(judged(result, truth))
    assert "trend" not in str(result)
    assert_allclose(result.estimates.reshape(-1, 3).sum(axis=1), 1)
    assert_allclose(result.cov_params().to_numpy().reshape(-1, 3).sum(axis=1), 0, atol=1e-12)
    assert np.mean(found, axis=0)[0] < 0.075
    assert 0.91 < np.mean(found, axis=0)[1] < 0.99


def test_large_groups_keep_their_own_estimates_and_the_training_error():
    target, fit = rows(0, np.array([0.1, 0.7, 0.3, 0.5]), 20_000), model(0)
    pooled, alone = (fit.quantify(target, by="day", pool=on) for on in (True, False))
    assert_allclose(pooled.params, alone.params, atol=0.002)
    assert_allclose(pooled.cov_params(), alone.cov_params(), atol=0.03 * alone.bse.max() ** 2)


def test_dates_and_their_text_in_a_file_give_the_trend_that_numbers_give(tmp_path):
    target, fit = rows(0, WAVE, 10), model(0)
    expected = fit.quantify(target, by="day", pool=True)
    dates = pd.Timestamp("2024-01-20") + pd.to_timedelta(target.day, "D")
    assert_allclose(fit.quantify(target, by=dates, pool=True).params, expected.params, atol=1e-4)
    model_file, table, out = (str(tmp_path / name) for name in ("m", "t.csv", "o.csv"))
    fit.save(model_file)
    target.assign(day=dates.dt.strftime("%d/%m/%Y")).to_csv(table, index=False)
    assert main(["apply", model_file, table, "--by", "day", "--pool", "--output", out]) == 0
    plot = tmp_path / "trend.svg"
    assert main(["apply", model_file, table, "--by", "day", "--pool", "--plot", str(plot)]) == 0
    assert "FillBetween" in plot.read_text()
    assert_allclose(pd.read_csv(out).estimate, expected.params, atol=1e-4)


def test_each_region_has_its_own_trend():
    truth = np.concatenate([WAVE[::3], WAVE[::-3]])
    target = rows(0, truth, 100)
    by = {"region": np.where(target.day < 20, "north", "south"), "week": target.day % 20}
    results = (model(0).quantify(target, by=by, pool=on) for on in (True, False))
    (error, coverage), (alone, _) = (judged(result, truth) for result in results)
    assert error < 0.75 * alone
    assert coverage > 0.85


@pytest.mark.parametrize("estimand", ["sample", "population"])
def test_an_audit_pools_groups_with_two_labels_or_none(estimand):
    found = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        truth, table = (shares := rng.beta(4, 6, 80)), rows(seed + 50, shares, 40)
        if estimand == "sample":
            truth = (table.label == "1").groupby(table.day).mean().to_numpy()
        table["label"] = table.label.where(rng.random(len(table)) < 0.06)
        table["day"] = pd.Categorical(table.day)
        options = {"label": "label", "scores": ["0", "1"], "by": "day", "estimand": estimand}
        found.append(
            [judged(pq.estimate(table, pool=on, **options), truth) for on in (True, False)]
        )
    (error, coverage), (alone, _) = np.mean(found, axis=0)
    assert error < 0.5 * alone
    assert coverage > 0.91


def test_a_fitted_model_with_labels_pools_too():
    table = rows(0, WAVE, 30)
    labels = table.label.where(table.index % 7 == 0)
    result = model(0).quantify(table[["0", "1"]], by=table.day, labels=labels, pool=True)
    assert judged(result, WAVE)[0] < 0.06
    assert "trend along 'day'" in str(pq.Result.from_json(result.to_json()))


def test_chunks_keep_the_allowance_for_a_new_site():
    fit, target = model(0, method=pq.Auto), rows(0, WAVE[::6], 400)
    target["1"] = target["1"] ** 2
    target["0"] = 1 - target["1"]
    whole = fit.quantify(target, by="day", pool=True)
    parts = fit.quantify((target[n::4] for n in range(4)), by="day", pool=True)
    assert_allclose(parts.params, whole.params, atol=0.02)
    assert_allclose(parts.bse, whole.bse, rtol=0.15)


def test_what_cannot_be_pooled_is_refused():
    target = rows(0, WAVE, 5)
    for by in (None, target.day % 2):
        with pytest.raises(ValueError, match="at least 3"):
            model(0).quantify(target, by=by, pool=True)
    with pytest.raises(ValueError, match="corrects its count"):
        model(0, method=pq.CC).quantify(target, by="day", pool=True)
