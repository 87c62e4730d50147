import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from pyquant import epi
from support.data import real_path, real_table

# Of A's deaths the tool gets 70%, and of B's 40%; it gives up on half of B's.
COUNTS = {("A", "A"): 70, ("A", "B"): 20, ("A", None): 10}
COUNTS |= {("B", "A"): 10, ("B", "B"): 40, ("B", None): 50}


def deaths_of(a, b):
    rows = [pair for pair, n in COUNTS.items() for _ in range(n * (a if pair[0] == "A" else b))]
    return pd.DataFrame(rows, columns=["cause", "tool"])


def correct(gold, deaths, **options):
    return epi.correct_causes(gold, deaths, **{"assigned": "tool", "draws": 200} | options)


def said(**counts):
    return pd.DataFrame({"tool": np.repeat(list(counts), list(counts.values()))})


@pytest.mark.parametrize("word", [None, "", "NA", "UNDETERMINED", "Indeterminate"])
def test_undetermined_deaths_count_toward_the_cause_that_the_tool_gives_up_on(word):
    gold, deaths = (
        table.replace({np.nan: word}) for table in (deaths_of(20, 20), deaths_of(5, 15))
    )
    result = correct(gold, deaths)
    assert result.params.to_dict() == pytest.approx({"A": 0.25, "B": 0.75}, abs=0.005)
    assert result.nobs == 2000
    assert "800 undetermined deaths" in result.notes[1]


def test_the_tool_may_give_up_less_often_than_in_the_gold_standard():
    deaths = deaths_of(10, 30)
    deaths = deaths[deaths["tool"].notna() | (deaths.index % 10 == 0)]
    result = correct(deaths_of(20, 20), deaths, drift=0)
    assert result.params["A"] == pytest.approx((deaths["cause"] == "A").mean(), abs=0.005)


def test_a_larger_gold_standard_corrects_further():
    deaths = epi.simulate_deaths(20_000, "community")
    truth = deaths["cause"].value_counts(normalize=True)
    accuracies = [
        epi.csmf_accuracy(
            truth, correct(epi.simulate_deaths(n), deaths, assigned="assigned", drift=0)
        )
        for n in (100, 5000, 50_000)
    ]
    assert accuracies == sorted(accuracies)
    assert accuracies[-1] > 0.98


def test_the_correction_gains_on_a_later_round_of_real_deaths():
    adults = real_table("gold_sierra_leone").query("age_group == 'adult'")
    gold, deaths = adults.query("site == 'round1'")[:300], adults.query("site == 'round2'")
    truth = deaths["label"].value_counts(normalize=True)
    with pytest.warns(pq.DataWarning, match="share is kept"):
        result = correct(gold, deaths, assigned="predicted_interva5", cause="label")
    tool = deaths["predicted_interva5"].value_counts(normalize=True)
    assert epi.csmf_accuracy(truth, result) > epi.csmf_accuracy(truth, tool) + 0.03


def test_groups_weights_and_rules():
    deaths = deaths_of(5, 15).assign(site="x")
    deaths = pd.concat([deaths, deaths_of(15, 5).assign(site="y")]).assign(weight=1)
    deaths.loc[(deaths["site"] == "x") & (deaths["cause"] == "A"), "weight"] = 3
    result = correct(deaths_of(20, 20), deaths, by="site", weights="weight")
    assert_allclose(result.params, [0.5, 0.5, 0.75, 0.25], atol=0.01)
    gold, deaths = epi.simulate_deaths(200), epi.simulate_deaths(500, "community")
    rules = {"Maternal": {"sex": "female"}}
    params = correct(gold, deaths, assigned="assigned", by="sex", restrict=rules).params
    assert params["male", "Maternal"] == 0 < params["female", "Maternal"]


def test_intervals_cover_with_a_small_gold_standard():
    rng, held = np.random.default_rng(0), []
    gold, deaths = deaths_of(1, 1), deaths_of(1, 3)
    for _ in range(40):
        samples = (
            t.sample(n, replace=True, random_state=rng) for t, n in [(gold, 60), (deaths, 500)]
        )
        low, high = correct(*samples, drift=0).conf_int().loc["A"]
        held.append(low <= 0.25 <= high and high - low < 0.7)
    assert np.mean(held) >= 0.88


def test_a_cause_that_the_gold_standard_lacks_keeps_the_tools_share():
    deaths = pd.concat([deaths_of(2, 2).dropna(), said(C=70)]).drop(columns="cause")
    with pytest.warns(pq.DataWarning, match="No gold-standard death had 'C'"):
        result = correct(deaths_of(5, 5), deaths)
    assert result.params["C"] == pytest.approx(0.2)


def test_a_cause_that_the_tool_never_names_is_not_ruled_out():
    gold = pd.concat([deaths_of(1, 1), said(A=100).assign(cause="C")])
    assert correct(gold, gold).conf_int().loc["C", "conf_high"] > 1 / 3


def test_other_cause_lists_are_refused_or_mapped():
    table = deaths_of(1, 1).replace({"tool": {"A": "1", "B": "2"}})
    with pytest.raises(ValueError, match="one list"):
        correct(table, table)
    expected = correct(deaths_of(1, 1), deaths_of(1, 1)).params
    assert_allclose(correct(table, table, cause_map={1: "A", "2": "b"}).params, expected)


@pytest.mark.parametrize("prefix", ["", "p_", "tool="])
def test_probabilities_count_as_parts_of_a_death_and_what_they_lack_is_undetermined(prefix):
    rates = pd.DataFrame([[0.7, 0.2], [0.1, 0.4]], ["A", "B"], [f"{prefix}A", f"{prefix}B"])
    hard = deaths_of(2, 2), deaths_of(1, 3)
    soft = [table[["cause"]].join(rates, on="cause") for table in hard]
    assigned = "tool" if prefix == "tool=" else list(rates)
    assert_allclose(correct(*soft, assigned=assigned).params, correct(*hard).params, atol=1e-6)
    stated = [table.assign(Undetermined=1 - table[list(rates)].sum(axis=1)) for table in soft]
    if not prefix:
        found = correct(*stated, assigned={"x": ["A", "B", "Undetermined"]})
        assert_allclose(found.params, correct(*hard).params, atol=1e-6)
    with pytest.raises(ValueError, match="sum to 90 in row 1"):
        correct(soft[0], soft[1][list(rates)] * 100, assigned={"x": list(rates)})


def test_of_several_tools_the_better_weighs_more():
    rng = np.random.default_rng(0)
    gold, deaths = (
        table.assign(exact=table["cause"], noise=rng.choice(["A", "B"], len(table)))
        for table in (deaths_of(2, 2), deaths_of(2, 6))
    )
    result = correct(gold, deaths, assigned=["noise", "tool", "exact"])
    assert result.params["A"] == pytest.approx(0.25, abs=0.005)
    assert (
        "exact was right for 400 of 400 gold-standard deaths, and has the weight 1.00"
        in result.notes[2]
    )


RATES = pd.DataFrame([[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0, 0.1, 0.9]], [*"ABC"], [*"ABC"])


def test_fixed_rates_give_the_inverse_and_its_multinomial_error():
    deaths, q = said(A=8600, B=6100, C=5300), np.array([0.43, 0.305, 0.265])
    result = correct(None, deaths, error_rates=RATES.iloc[:, ::-1], draws=1000)
    assert_allclose(result.params, [0.5, 0.3, 0.2], atol=1e-3)
    inverse = np.linalg.inv(RATES)
    variances = inverse.T @ (np.diag(q) - np.outer(q, q)) @ inverse / 20_000
    assert_allclose(result.bse, np.sqrt(variances.diagonal()), rtol=0.1)
    among = correct(None, deaths, error_rates=RATES, estimand="sample", draws=1000)
    expected = variances.diagonal() - result.params * (1 - result.params) / 20_000
    assert_allclose(among.bse, np.sqrt(expected), rtol=0.1)


def test_dirichlet_rates_give_the_errors_of_as_many_labelled_rows():
    counts, deaths = (RATES * 2000).round(), {"A": 8600, "B": 6100, "C": 5300}
    expected = epi.correct_counts(counts, deaths, truth="rows")
    assert_allclose(
        correct(None, said(**deaths), error_rates=counts, draws=1000).bse, expected.bse, rtol=0.1
    )


def test_several_tools_take_their_own_rates():
    deaths = said(A=8600, B=6100, C=5300).assign(exact=said(A=10_000, B=6000, C=4000))
    rates = {"exact": RATES * 0 + np.eye(3), "unused": RATES.T, "tool": RATES}
    result = correct(None, deaths, assigned=["tool", "exact"], error_rates=rates)
    assert_allclose(result.params, [0.5, 0.3, 0.2], atol=1e-3)


@pytest.mark.parametrize(
    ("rates", "message"),
    [
        (None, "one source"),
        (RATES.T, "true causes belong in the rows"),
        (RATES.to_numpy(), "a named column"),
        (RATES.reset_index(drop=True), "named by their true causes"),
        (-RATES, "rates or counts"),
        (RATES.iloc[:2, :2] * 10, "no cause 'C'. Give each one of 'A', 'B' in cause_map"),
        ({"other": RATES}, "the tool is called 'tool'"),
    ],
)
def test_bad_rates_are_named(rates, message):
    with pytest.raises(ValueError, match=message):
        correct(None, said(A=5, B=5, C=5), error_rates=rates)


def test_vacalibrations_file_holds_the_published_parameters():
    path, published = real_path("files/CCVA_missmat.rda"), real_table("champs_error_rates")
    found = epi.read_error_rates(path, age_group="child", country="sierra leone")
    for tool, own in published.query("age_group == 'child' and country == 'Sierra Leone'").groupby(
        "tool"
    ):
        expected = own.set_index(["true", "assigned"])["alpha"]
        assert_allclose(found[tool].stack()[expected.index], expected, rtol=1e-5)
    with pytest.raises(ValueError, match=r"no country 'Peru'.*country='other'"):
        epi.read_error_rates(path, age_group="child", country="Peru")


def test_a_tools_column_called_cause_is_no_known_cause():
    deaths = pd.concat([said(A=86, B=61, C=53), pd.DataFrame({"tool": [None] * 9})])
    expected = correct(None, deaths, error_rates=RATES).params
    found = correct(
        None, deaths.rename(columns={"tool": "cause"}), assigned="cause", error_rates=RATES
    )
    assert_allclose(found.params, expected)
