"""One table with a few labels, against formulas worked by hand and against simulation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from statsmodels.stats.proportion import proportion_confint

import pyquant as pq
from pyquant.audit.intervals import AuditIntervals
from support.audits import coded, hide

TABLE = coded(0, 3000)
OPTIONS = {"label": "gold", "scores": ["first", "second"]}
# Table 8 of Olofsson et al. (2014): a row for each map class, a column for each reference class.
CLASSES = ["deforestation", "gain", "stable forest", "stable non-forest"]
COUNTS = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
PIXELS = np.array([200_000, 150_000, 3_200_000, 6_450_000])


@pytest.fixture(scope="module")
def areas():
    cells = np.column_stack([COUNTS, PIXELS - COUNTS.sum(axis=1)])
    rows = [
        (m, r, cells[i, j]) for i, m in enumerate(CLASSES) for j, r in enumerate([*CLASSES, None])
    ]
    table = pd.DataFrame(rows, columns=["map", "reference", "n"])
    design = {"label_strata": "map", "freq_weights": "n", "estimand": "sample"}
    return pq.estimate(table, label="reference", scores="map", **design)


def test_olofssons_stratified_estimator_by_hand(areas):
    shares, sizes = PIXELS / PIXELS.sum(), COUNTS.sum(axis=1)
    rates = COUNTS / sizes[:, None]
    variances = (shares**2 * (1 - sizes / PIXELS) / (sizes - 1)) @ (rates * (1 - rates))
    assert_allclose(areas.params, shares @ rates, rtol=1e-9)
    assert_allclose(areas.bse, np.sqrt(variances), rtol=1e-9)
    hectares = 900_000 * areas.params
    assert_allclose(hectares, [21_158, 11_686, 285_770, 581_386], atol=1)


def test_olofssons_accuracies(areas):
    found = areas.accuracy().set_index("measure")
    assert found.estimate["accuracy"] == pytest.approx(0.947, abs=5e-4)
    assert_allclose(found.estimate["precision"], [66 / 75, 55 / 75, 153 / 165, 313 / 325])
    assert_allclose(found.estimate["recall"], [0.75, 0.85, 0.93, 0.96], atol=0.005)
    assert_allclose(1.96 * found.std_error["recall"], [0.21, 0.25, 0.03, 0.02], atol=0.006)
    assert_allclose(areas.side_by_side()["count (map)"], PIXELS / PIXELS.sum())


def test_with_no_model_the_interval_is_wilsons_with_an_allowance_for_skew():
    table = pd.DataFrame({"gold": ["yes", "no", None], "n": [6, 44, 10**9]})
    result = pq.estimate(table, label="gold", freq_weights="n")
    assert result.params["yes"] == pytest.approx(6 / 50)
    high = proportion_confint(6, 50, method="wilson")[1]
    low = optimize.brentq(  # Gart and Nam's
        lambda p: 0.12 - p - 1.96 * np.sqrt(p * (1 - p) / 50) - (1.96**2 - 1) * (1 - 2 * p) / 300,
        0,
        0.12,
    )
    assert_allclose(result.conf_int().loc["yes"], [low, high], atol=0.002)


def test_a_model_that_has_not_erred_yet_gets_tangos_interval():
    said = np.arange(100_000) % 2
    table = pd.DataFrame({"model": said, "gold": np.where(np.arange(100_000) < 200, said, np.nan)})
    low, high = (
        pq.estimate(table, label="gold", scores="model", estimand="sample").conf_int().loc[1]
    )
    assert_allclose([0.5 - low, high - 0.5], 1.96**2 / (200 + 1.96**2), rtol=0.1)


def test_rows_without_labels_show_which_answers_go_together():
    rng = np.random.default_rng(0)
    truth = rng.integers(12, size=4000)
    said = np.where(rng.random(4000) < 0.5, truth, rng.integers(12, size=4000))
    # The second model is always right, in words of its own that 40 labels cannot all explain.
    table = pd.DataFrame({"gold": truth, "first": said, "second": [f"topic {n}" for n in truth]})
    result = pq.estimate(hide(table, 40, 0), **OPTIONS, estimand="sample")
    assert_allclose(result.params, np.bincount(truth) / 4000, atol=0.01)


@pytest.mark.parametrize("size", [8000, 3000], ids=["whole", "chunks"])
def test_a_model_that_fails_in_one_group_does_no_harm_there(size):
    table = coded(0, 8000).assign(north=np.arange(8000) % 2 == 0)
    table["first"] = table.gold.where(table.north, table.gold.to_numpy()[::-1])
    table = hide(table, 400, 0)
    chunks = table if size == 8000 else (table[at : at + size] for at in range(0, 8000, size))
    own, alone = (
        pq.estimate(rows, label="gold", by="north", estimand="sample", **options).bse
        for rows, options in ((chunks, {"scores": "first"}), (table[["gold", "north"]], {}))
    )
    assert (own[False] < 1.03 * alone[False]).all()
    assert (own[True] < 0.25 * alone[True]).all()


def test_a_useless_model_does_no_harm():
    shuffled = TABLE.assign(first=TABLE["first"].sample(frac=1, random_state=0).to_numpy())
    truth, errors = TABLE.gold.value_counts(normalize=True).sort_index(), []
    for seed in range(15):
        table = hide(shuffled, 60, seed)
        shares = pq.estimate(table, label="gold", scores="first").params
        errors.append(
            [shares - truth, table.gold.value_counts(normalize=True).sort_index() - truth]
        )
    own, alone = np.sqrt(np.square(errors).mean(axis=(0, 2)))
    assert own < 1.04 * alone


@pytest.mark.parametrize("estimand", ["sample", "population"])
def test_a_weighted_survey_of_clusters_is_covered(estimand):
    scores, whole = [], coded(999, 200_000, clusters=20_000)
    for seed in range(60):
        table = coded(seed, 1200, clusters=30)
        weights = np.where(table["first"] == "a", 1.0, 3.0)

        of = table if estimand == "sample" else whole
        truth = np.average(of.gold == "a", weights=np.where(of["first"] == "a", 1, 3))
        shown = hide(table, 300, seed).assign(w=weights)
        result = pq.estimate(shown, **OPTIONS, weights="w", clusters="village", estimand=estimand)
        scores.append((result.params["a"] - truth) / result.bse["a"])
    assert abs(np.mean(scores)) < 0.4
    assert 0.8 < np.std(scores) < 1.25


def test_a_class_that_no_label_shows_keeps_an_open_interval():
    table = hide(TABLE, 50, 0)
    table.loc[table.gold.isna() & (table.index < 60), "first"] = "rare"
    result = pq.estimate(table, **OPTIONS)
    assert result.params.sum() == pytest.approx(1)
    assert result.params.min() >= 0
    assert result.conf_int().loc["rare", "conf_high"] > 0.05
    assert "No label shows 'rare'" in " ".join(result.notes)


def test_an_abstention_is_no_class_and_still_informs():
    table = hide(TABLE.assign(first=TABLE.gold.replace({"c": "unsure"})), 200, 0)
    result = pq.estimate(table, label="gold", scores="first", estimand="sample")
    assert list(result.params.index) == ["a", "b", "c"]
    assert_allclose(result.params, TABLE.gold.value_counts(normalize=True).sort_index(), atol=0.004)


def test_the_order_of_rows_has_no_say():
    table = hide(TABLE, 150, 0)
    shuffled = table.sample(frac=1, random_state=1)
    assert_allclose(
        pq.estimate(table, **OPTIONS).params, pq.estimate(shuffled, **OPTIONS).params, atol=1e-5
    )


def test_groups_may_be_labelled_at_different_rates():
    table = TABLE.assign(half=TABLE.index < 1500)
    shown = table.assign(gold=table.gold.where(table.index < 1560))
    result = pq.estimate(shown, **OPTIONS, by="half", estimand="sample")
    assert_allclose(
        result.params[True], table.gold[:1500].value_counts(normalize=True).sort_index()
    )
    assert_allclose(result.bse[True], 0, atol=1e-12)
    assert_allclose(result.difference().bse, result.bse[False])
    assert result.wald_test().pvalue > 0.01
    assert (result.ratio().conf_int().conf_low < 1).all()


def test_a_group_with_no_label_says_what_it_rests_on():
    table = TABLE.assign(region=TABLE.index % 12)
    shown = hide(table, 600, 0)
    result = pq.estimate(
        shown.assign(gold=shown.gold.where(table.region > 0)), **OPTIONS, by="region"
    )
    truth = table.gold[table.region == 0].value_counts(normalize=True).sort_index()
    low, high = result.conf_int().loc[0].T.to_numpy()
    assert ((low < truth) & (truth < high) & (high - low < 0.35)).all()
    assert "No label was drawn in 0" in " ".join(result.notes)


def test_texts_alone_narrow_the_interval():
    words = {"a": "apples and pears", "b": "boats and sails", "c": "cats and dogs"}
    table = hide(TABLE.assign(note=TABLE["first"].map(words)), 300, 0)[["gold", "note"]]
    assert pq.estimate(table, label="gold", text="note").effective_labels > 450


def test_a_result_can_be_stored():
    result = pq.estimate(hide(TABLE, 100, 0), **OPTIONS)
    again = pq.Result.from_json(result.to_json())
    assert str(again) == str(result)
    pd.testing.assert_frame_equal(again.accuracy(), result.accuracy())


@pytest.mark.parametrize("estimand", ["sample", "population"])
def test_a_group_whose_labels_never_show_a_class_may_have_none_of_it(estimand):
    rng = np.random.default_rng(0)
    truth = np.r_[rng.random(2000) < 0.5, np.zeros(300, dtype=bool)]
    said = np.r_[truth[:2000] ^ (rng.random(2000) < 0.2), np.arange(300) % 15 == 0]
    drawn = np.r_[rng.permutation(2000) < 300, np.arange(300) % 9 == 1]  # misses the false alarms
    table = pd.DataFrame(
        {"gold": np.where(truth, "yes", "no"), "model": np.where(said, "yes", "no")}
    )
    table = table.assign(
        gold=table.gold.where(drawn), place=np.repeat(["hills", "plain"], [2000, 300])
    )
    result = pq.estimate(table, label="gold", scores="model", by="place", estimand=estimand)
    assert result.params["plain", "yes"] > 0.02
    assert result.conf_int().loc["plain"].to_numpy()[[0, 1], [1, 0]].tolist() == [1, 0]


@pytest.mark.parametrize("upward_step", [0.01, 0.04])
def test_downward_errors_vanish_at_their_own_step(upward_step):
    """Five errors of 0.01 are a Poisson count, whatever an error the other way would weigh."""
    z, moments = 1.959964, np.array([[0.0], [0.05], [-1.0], [1.0]])
    fewest = optimize.brentq(lambda mean: 5 - mean - z * mean**0.5 - (z**2 - 1) / 6, 0, 5)
    steps, df = np.array([[0.01], [upward_step]]), np.array([np.inf])
    intervals = AuditIntervals(np.array([0.5]), np.array([5e-4]), moments, steps, np.zeros(1), df)
    assert intervals.bounds(0.05)[1] == pytest.approx(0.5 + 0.01 * (5 - fewest), abs=1e-3)
