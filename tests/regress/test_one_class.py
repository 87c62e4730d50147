"""A comparison on the left of a formula sets one class against the rest."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import pyquant as pq


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    malaria = rng.random(4000) < 1 / (1 + np.exp(0.5 - x))
    truth = pd.Series(np.where(malaria, "malaria", rng.choice(["injury", "stroke"], 4000)))
    return pd.DataFrame(
        {
            "x": x,
            "truth": truth,
            "gold": truth.where(rng.random(4000) < 0.15),
            "tool": truth.mask(rng.random(4000) < 0.2, "stroke"),
        }
    )


@pytest.fixture(scope="module")
def logit(table):
    return smf.logit("y ~ x", table.assign(y=(table.truth == "malaria") * 1)).fit(disp=0)


def test_with_every_label_it_is_the_logit(table, logit):
    with pytest.warns(pq.DataWarning, match="every row"):
        result = pq.regress("truth == 'malaria' ~ x", table, scores="tool")
    assert result.params[True].to_numpy() == pytest.approx(logit.params.to_numpy(), abs=1e-6)


@pytest.mark.parametrize("left", ["gold == 'malaria'", "I(Q('gold') == 'Malaria')"])
def test_rows_with_no_label_do_not_count_as_another_class(table, logit, left):
    result = pq.regress(f"{left} ~ x", table, scores="tool", estimand="sample")
    assert result.n_training == table.gold.count()
    assert (abs(result.estimates - logit.params.to_numpy()) < 3 * result.bse.to_numpy()).all()
    alone = pq.regress(f"{left} ~ x", table.assign(tool="?"), scores="tool", estimand="sample")
    assert (result.bse < 0.8 * alone.bse).all()
    new = {"x": [0, 1]}
    assert pq.Result.from_json(result.to_json()).predict(new).equals(result.predict(new))


def test_a_class_that_is_a_number_is_found_in_a_file(table, tmp_path):
    coded = table.replace({"injury": 1, "malaria": 2, "stroke": 3}).drop(columns="truth")
    coded.to_csv(path := tmp_path / "coded.csv", index=False)
    result = pq.regress("gold == 2 ~ x", path, scores="tool", categorical="tool")
    expected = pq.regress("gold == 'malaria' ~ x", table, scores="tool")
    assert result.estimates == pytest.approx(expected.estimates, abs=1e-6)


@pytest.mark.parametrize(
    ("left", "complaint"),
    [
        ("gold == 'flu'", "no class 'flu'"),
        ("gold != 'stroke'", "just the column"),
        ("gold == malaria", "just the column"),
        ("gold == -1", "in quotes"),
        ("gold == None", "just the column"),
    ],
)
def test_any_other_left_side_is_refused(table, left, complaint):
    with pytest.raises(ValueError, match=complaint):
        pq.regress(f"{left} ~ x", table, scores="tool")
