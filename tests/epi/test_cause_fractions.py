from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyquant as pq
from pyquant import epi
from pyquant.epi.symptom_tables import shared_symptoms

GOLD, DEATHS = epi.simulate_deaths(800), epi.simulate_deaths(1200, "community")
RULES = {"Maternal": {"sex": "female", "age": (15, 49)}, "Prostate cancer": {"sex": "male"}}


@cache
def model():
    return epi.fit_causes(GOLD, DEATHS, method="EMQ")


def fractions(deaths=DEATHS, **options):
    return epi.cause_fractions(GOLD, deaths, method=model(), **options)


def true_fractions(by, deaths=DEATHS):
    return deaths.groupby(by)["cause"].value_counts(normalize=True)


def test_simulated_deaths_say_that_they_are_and_repeat():
    assert DEATHS["id"].str.startswith("simulated").all()
    assert DEATHS["site"].str.startswith("Simulated").all()
    assert set(DEATHS.query("cause == 'Maternal'")["sex"]) == {"female"}
    assert epi.simulate_deaths(800).equals(GOLD)
    assert not epi.simulate_deaths(800, random_state=1).equals(GOLD)


def test_sites_are_the_methods_own_estimates():
    def features(table):
        return table.select_dtypes("number").assign(sex=(table["sex"] == "female") * 1.0)

    expected = (
        pq.EMQ().fit(features(GOLD), GOLD["cause"]).quantify(features(DEATHS), by=DEATHS.site)
    )
    found = fractions(by="site")
    pd.testing.assert_frame_equal(found.summary_frame(), expected.summary_frame(), atol=1e-6)


@pytest.mark.parametrize("method", [None, "PACC", pq.KingLu(subset_size=6, n_subsets=8)], ids=str)
def test_subgroups_are_near_the_truth_and_add_up_to_the_whole(method):
    options = {"method": epi.fit_causes(GOLD, DEATHS, method=method), "restrict": RULES}
    whole, parts = (epi.cause_fractions(GOLD, DEATHS, by=by, **options) for by in (None, "sex"))
    by_sex = parts.params.unstack()
    assert_allclose(DEATHS["sex"].value_counts(normalize=True) @ by_sex, whole.params, atol=1e-6)
    assert (by_sex - true_fractions("sex").unstack(fill_value=0)).abs().mean(axis=None) < 0.04
    assert parts.conf_int().loc["male", "Maternal"].tolist() == [0, 0]
    assert by_sex.loc["female", "Prostate cancer"] == 0


def test_subgroup_intervals_cover():
    by, held, widths = ["sex", "age_group"], [], []
    truth = true_fractions(by, epi.simulate_deaths(40_000, "community", random_state=99))
    for seed in range(8):
        gold = epi.simulate_deaths(600, random_state=seed)
        deaths = epi.simulate_deaths(600, "community", random_state=seed)
        result = epi.cause_fractions(gold, deaths, method="EMQ", by=by, restrict=RULES)
        low, high = result.conf_int().loc[truth.index].to_numpy().T
        held.append((low <= truth) & (truth <= high))
        widths.append(high - low)
    assert np.mean(held) > 0.92
    assert np.mean(widths) < 0.25


def test_causes_group_into_broader_ones_with_their_covariance():
    result, infections = fractions(by="sex", restrict=RULES), ["Malaria", "Tuberculosis"]
    broad = result.combine({"Infection": infections})
    labels = [("male", cause) for cause in infections]
    assert broad.params["male", "Infection"] == pytest.approx(result.params[labels].sum())
    variance = result.cov_params().loc[labels, labels].sum(axis=None)
    assert broad.bse["male", "Infection"] ** 2 == pytest.approx(variance)
    assert result.difference().pvalues["male - female", "Maternal"] < 0.001


def test_likeliest_causes_obey_the_rules_and_average_to_the_fractions():
    rules = RULES | {"Stroke": {"age": (45, 120)}}
    table = epi.likeliest_causes(GOLD, DEATHS[::-1], method=model(), restrict=rules, top=8)[::-1]
    assert table["id"].tolist() == DEATHS["id"].tolist()
    causes, chances = (table.filter(like=kind).to_numpy() for kind in ("cause", "probability"))
    assert (causes[:, 0] == DEATHS["cause"]).mean() > 0.7
    assert (np.diff(chances) <= 0).all()
    assert "Maternal" not in causes[(DEATHS["sex"] == "male") | (DEATHS["age"] >= 50)]
    assert "Stroke" not in causes[DEATHS["age"] < 45]
    assert "Stroke" in causes[DEATHS["age"] == 45]
    means = pd.Series(chances.ravel()).groupby(causes.ravel()).sum() / len(DEATHS)
    assert_allclose(means, fractions(restrict=rules).params, atol=1e-6)


def test_a_method_that_exceeds_what_sex_allows_is_reported_and_overruled():
    men = DEATHS.assign(sex="male")
    with pytest.warns(pq.AssumptionWarning, match="'Malaria' more deaths than"):
        result = fractions(men, restrict={"Malaria": {"sex": "female"}})
    assert result.params["Malaria"] == 0
    assert result.params.sum() == pytest.approx(1)


def test_weights_reach_the_subgroups():
    weights = np.where(DEATHS["cause"] == "Injury", 3, 1)
    weighted = fractions(DEATHS.assign(w=weights.astype(str)), by="sex", weights="w")
    repeated = fractions(DEATHS.drop(columns="id").loc[DEATHS.index.repeat(weights)], by="sex")
    assert_allclose(weighted.params, repeated.params, atol=1e-5)


def test_only_deaths_with_no_answer_count_for_nothing():
    deaths = DEATHS.copy()
    deaths.loc[:9, "belly_pain":] = np.nan
    deaths.loc[10:19, "sex"] = np.nan
    deaths.loc[1, "id"] = deaths.loc[0, "id"]
    with pytest.warns(pq.DataWarning):
        result = fractions(deaths, by="sex", restrict=RULES)
    assert result.nobs == len(DEATHS) - 10
    with pytest.warns(pq.DataWarning):
        top = epi.likeliest_causes(GOLD, deaths, method=model())
    assert top["cause_1"].isna().tolist() == [True] * 10 + [False] * (len(DEATHS) - 10)
    assert result.params["unknown"].sum() == pytest.approx(1)
    for words in ("10 deaths have no sex", "10 deaths have no answer", "more than once"):
        assert any(words in str(warning) for warning in result.warnings)


def test_questions_of_one_side_are_reported():
    deaths = DEATHS.drop(columns="cough").assign(rash=1.0, fever=np.nan)
    with pytest.warns(pq.DataWarning) as raised:
        epi.cause_fractions(GOLD, deaths, method="CC")
    text = " ".join(str(warning.message) for warning in raised)
    assert "only in the gold standard are not used (2): 'cough', 'fever'" in text
    assert "only in the other deaths are not used (1): 'rash'" in text


def test_names_match_in_any_case_and_new_choices_are_reported():
    shouted = DEATHS.rename(columns={"fever": "FEVER"})
    assert_allclose(fractions(shouted).params, fractions().params)
    with pytest.warns(pq.DataWarning, match="the answers 'pain=mlid'"):
        shared_symptoms(GOLD.assign(**{"pain=mild": 1}), DEATHS.assign(**{"pain=mlid": 1}), [])


def test_features_keep_what_the_codings_imply():
    nan = np.nan
    gold = pd.DataFrame(
        {"i022a": [1, 0], "i022c": [0, 1], "rash": [1, nan], "q=a": [1, 0], "q=b": [0, 1]}
    )
    deaths = pd.DataFrame({"i022a": [1, nan], "i022c": nan, "rash": [nan, 1], "q=a": [1, nan]})
    gold, deaths = gold.assign(days=[0, 9], word_hot=[0, 1]), deaths.assign(days=1, word_hot=3)
    assert_array_equal(
        shared_symptoms(gold, deaths, [])[1],
        [[1, 0, 0, 1, 0, *np.log1p([1, 3])], [nan, nan, 1, nan, nan, *np.log1p([1, 3])]],
    )


def test_a_model_of_logarithms_refuses_plain_amounts():
    gold, deaths = (t.assign(days=t["fever"] * 30).drop(columns="sex") for t in (GOLD, DEATHS))
    with pytest.raises(ValueError, match="'log days'"):
        epi.fit_causes(gold, deaths, method="CC").predict(deaths)


def test_numeric_causes_are_no_symptom():
    codes = {name: code for code, name in enumerate(sorted(set(GOLD["cause"])))}
    gold, deaths = (t.assign(name=t["cause"], cause=t["cause"].map(codes)) for t in (GOLD, DEATHS))
    found = epi.cause_fractions(gold, deaths, cause="name", method="EMQ")
    assert_allclose(found.params, fractions().params)


@pytest.mark.parametrize(
    ("gold", "deaths", "options", "message"),
    [
        (GOLD, DEATHS, {"by": "region"}, "no column 'region'"),
        (GOLD, DEATHS, {"exclude": "fevr"}, "neither table"),
        (GOLD, DEATHS, {"restrict": {"Maternl": {"sex": "f"}}}, "'Maternl'"),
        (GOLD, DEATHS, {"restrict": {"Maternal": {"age": 49}}}, r"\(first, last\)"),
        (GOLD, DEATHS.drop(columns="sex"), {"restrict": RULES}, "known for no death"),
        (GOLD, DEATHS.assign(fever="Y"), {}, "still text"),
        (GOLD, DEATHS.assign(fever=9), {}, "only 0 and 1 in 'fever'"),
        (GOLD.assign(cause=GOLD["cause"].shift()), DEATHS, {"method": "CC"}, "have no cause"),
        (GOLD.replace("Stroke", "Other"), DEATHS, {}, "other causes than gold"),
    ],
)
def test_bad_input_is_named(gold, deaths, options, message):
    with pytest.raises(ValueError, match=message):
        epi.cause_fractions(gold, deaths, **{"method": model()} | options)


def test_each_deaths_causes_keep_its_index():
    shuffled = DEATHS.sample(frac=1, random_state=0)
    top = epi.likeliest_causes(GOLD, shuffled, method=model())
    assert top["id"].sort_index().tolist() == DEATHS["id"].tolist()
    with pytest.raises(ValueError, match="another order"):
        epi.concordance(DEATHS["cause"], top["cause_1"])


@pytest.mark.parametrize(
    ("in_gold", "in_deaths", "message"),
    [
        (2010 + np.arange(800) % 2, 2020, "'extra' has values in the target that lie outside"),
        (np.arange(800), np.arange(1200), "'extra' .* is left out"),
        (pd.factorize(GOLD["cause"])[0], 0, "'extra' gives away the label"),
    ],
)
def test_numbers_that_are_no_symptoms_are_named(in_gold, in_deaths, message):
    with pytest.warns(pq.DataWarning, match=message):
        epi.fit_causes(GOLD.assign(extra=in_gold), DEATHS.assign(extra=in_deaths), method="CC")


def test_a_number_that_does_not_overlap_changes_nothing():
    gold, deaths = GOLD.assign(year=2010 + np.arange(800) % 2), DEATHS.assign(year=2020)
    with pytest.warns(pq.DataWarning, match="Column 'year'"):
        found = epi.cause_fractions(gold, deaths, method="EMQ", by="sex")
    assert_allclose(found.params, fractions(by="sex").params, atol=1e-6)


def test_a_design_stands_for_its_columns():
    deaths = DEATHS.assign(w=1.0 + DEATHS.index % 3, village=(DEATHS.index % 40).astype(str))
    deaths = deaths.sample(frac=1, random_state=0)
    roles = {"weights": "w", "clusters": "village"}
    design = pq.SurveyDesign(deaths, **roles)
    for estimate in (
        lambda **own: fractions(deaths, by="sex", **own),
        lambda **own: epi.correct_causes(GOLD, deaths, assigned="assigned", draws=50, **own),
    ):
        expected = estimate(**roles).summary_frame()
        pd.testing.assert_frame_equal(estimate(design=design).summary_frame(), expected, atol=2e-3)


def test_many_subgroups_share_their_error_through_factors():
    deaths = DEATHS.assign(district=(DEATHS.index % 30).astype(str))
    result = fractions(deaths, by=["district", "sex"])
    assert result.uncertainty.covariance.local.nnz <= 30 * 16**2
    covariance = result.cov_params().to_numpy()
    assert np.linalg.eigvalsh(covariance).min() > -1e-9
    assert_allclose(covariance.reshape(-1, 60, 8).sum(axis=2), 0, atol=1e-9)


def test_a_model_is_fitted_again_for_a_shorter_form():
    shorter = DEATHS.drop(columns=["fever", "cough"])
    with pytest.warns(pq.DataWarning, match="only in the gold standard") as raised:
        reused, fresh = fractions(shorter), epi.cause_fractions(GOLD, shorter, method="EMQ")
    assert_allclose(reused.params, fresh.params, atol=1e-6)
    assert_allclose(fractions(exclude=["fever", "cough"]).params, fresh.params, atol=1e-6)
    assert not any("is empty" in str(warning.message) for warning in raised)


@pytest.mark.filterwarnings("ignore:Questions with answers only")
def test_deaths_of_another_module_are_left_out():
    neonates = pd.DataFrame({"id": [f"n{n}" for n in range(300)], "age": 0.01, "suckled": 1.0})
    with pytest.warns(pq.DataWarning, match="300 deaths have no answer to the gold standard's"):
        mixed = fractions(pd.concat([DEATHS.drop(columns="cause"), neonates]))
    assert_allclose(mixed.params, fractions().params)
