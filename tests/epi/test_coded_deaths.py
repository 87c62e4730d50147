import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from pyquant import epi

DEATHS = epi.simulate_deaths(1500, "community")
TRUTH = DEATHS["cause"].value_counts(normalize=True).sort_index()
CODED = DEATHS.assign(cause=DEATHS["cause"].where(DEATHS.index % 6 == 0))
# A gold standard from which nothing carries over: its causes are in another order.
WRONG = epi.simulate_deaths(400).replace(
    {"cause": dict(zip(TRUTH.index, TRUTH.index[::-1], strict=True))}
)


def test_a_tools_causes_give_the_audit_of_one_table():
    found = epi.correct_causes(None, CODED, assigned="assigned", by="site")
    table = CODED.replace({"assigned": {"Undetermined": None}})
    expected = pq.estimate(table, label="cause", scores="assigned", by="site")
    pd.testing.assert_frame_equal(found.summary_frame(), expected.summary_frame())


@pytest.mark.parametrize(
    "estimate",
    [
        lambda **own: epi.correct_causes(WRONG, CODED, assigned="assigned", **own),
        lambda **own: epi.cause_fractions(WRONG, CODED, method="PCC", **own),
        lambda **own: epi.cause_fractions(None, CODED, **own),
    ],
)
def test_known_causes_overrule_a_wrong_gold_standard_and_rules_hold(estimate):
    result = estimate(by="sex", restrict={"Maternal": {"sex": "female"}})
    assert (result.cov_type, result.n_training) == ("design", 250)
    overall = DEATHS["sex"].value_counts(normalize=True) @ result.params.unstack()
    assert_allclose(overall, TRUTH, atol=0.05)
    assert result.params["male", "Maternal"] == 0


def test_probabilities_and_broad_causes():
    broad = {
        name: "Infection" if name in ("Malaria", "Pneumonia") else "Other" for name in TRUTH.index
    }
    chances = (pd.get_dummies(DEATHS["cause"]) * 0.9 + 0.01).add_prefix("tool=")
    result = epi.correct_causes(None, CODED.join(chances), assigned="tool", cause_map=broad)
    assert result.params["Infection"] == pytest.approx(
        TRUTH[["Malaria", "Pneumonia"]].sum(), abs=0.01
    )


def test_a_full_column_of_causes_is_not_looked_at():
    gold, options = epi.simulate_deaths(300), {"assigned": "assigned", "draws": 20}
    expected = epi.correct_causes(gold, DEATHS.drop(columns="cause"), **options).params
    assert_allclose(epi.correct_causes(gold, DEATHS, **options).params, expected)


def test_deaths_that_were_coded_for_the_tools_answer_need_that_said():
    rng = np.random.default_rng(0)
    chosen = DEATHS.groupby("assigned").sample(25, random_state=rng).index
    deaths = DEATHS.assign(cause=DEATHS["cause"][chosen])
    with pytest.raises(ValueError, match="label_strata"):
        epi.correct_causes(None, deaths, assigned="assigned")
    result = epi.correct_causes(None, deaths, assigned="assigned", label_strata="assigned")
    assert_allclose(result.params, TRUTH, atol=0.07)
