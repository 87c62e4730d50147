"""`regress`, against statsmodels where every label is known and by simulation where few are."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import pyquant as pq
from pyquant.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

TRUTH = [-0.5, 0.8, 0.6]  # Intercept, region[T.south], x


def rows(seed, n, drift=0.0):
    """With `drift`, the score of each class rises with x and in the south."""
    rng = np.random.default_rng(seed)
    x, south = rng.normal(size=n), rng.random(n) < 0.4
    yes = rng.random(n) < expit(-0.5 + 0.8 * south + 0.6 * x)
    signal = rng.normal(size=n) + 2.4 * yes - 1.2 + drift * (x + south - 0.4)
    kinds = softmax(np.column_stack([0 * x, x - south, 0.5 - x]), axis=1)
    return pd.DataFrame(
        {
            "x": x,
            "region": np.where(south, "south", "north"),
            "score": expit(2.4 * signal),
            "label": np.where(yes, "yes", "no"),
            "kind": np.array(["a", "b", "c"])[(kinds.cumsum(axis=1) < rng.random((n, 1))).sum(1)],
            "village": np.arange(n) // 10,
            "w": rng.integers(1, 4, n),
        }
    )


def few(table, n=300):
    return table.assign(label=table.label.where(table.index < n))


def logit(formula, table):
    return smf.logit(formula, table.assign(label=(table.label == "yes") * 1))


TABLE = rows(0, 1500)
AUDIT = pq.regress("label ~ region + x", few(TABLE), scores="score")
MODEL = pq.PACC("precomputed").fit(rows(1, 1500).score, rows(1, 1500).label)
SCALE = np.sqrt(1500 / 1499)


@pytest.mark.parametrize(
    "terms",
    [
        "x * region",
        "1",
        "0 + region + np.log(w)",
        "C(region, Treatment('south')) + I(x ** 2) + center(x)",
        "bs(x, df=4) + C(w, Sum) + scale(village)",
        "Q('x') + I(w > 1)",
    ],
)
def test_with_every_label_it_is_statsmodels_logit(terms):
    result = pq.regress(f"label ~ {terms}", TABLE, scores="score")
    theirs = logit(f"label ~ {terms}", TABLE).fit(disp=0, cov_type="HC0")
    assert list(result.params["yes"].index) == list(theirs.params.index)
    assert_allclose(result.params, theirs.params, atol=1e-7)
    assert_allclose(result.bse, theirs.bse * SCALE, rtol=1e-6)
    stored, new = pq.Result.from_json(result.to_json()), TABLE[5:8]
    assert_allclose(stored.predict(new).yes, theirs.predict(new))
    expected = theirs.get_prediction(new).conf_int()
    assert_allclose(stored.get_prediction(new).conf_int()[1::2], expected, atol=5e-4)


def test_three_classes_are_statsmodels_multinomial_logit():
    result = pq.regress("kind ~ region + x", TABLE, scores="score")
    coded = TABLE.assign(kind=pd.factorize(TABLE.kind, sort=True)[0])
    theirs = smf.mnlogit("kind ~ region + x", coded).fit(disp=0, cov_type="HC0")
    assert_allclose(result.params, theirs.params.T.to_numpy().ravel(), atol=1e-7)
    assert_allclose(result.bse, theirs.bse.T.to_numpy().ravel() * SCALE, rtol=1e-6)
    own, margins = result.get_margeff(), theirs.get_margeff()
    assert_allclose(own.params.xs("x", level=1), margins.margeff[1], rtol=1e-5)
    assert_allclose(own.bse.xs("x", level=1), margins.margeff_se[1] * SCALE, rtol=1e-4)
    other = pq.regress("kind ~ region + x", TABLE, scores="score", reference="c")
    assert other.reference == "c"
    assert_allclose(other.params["b"], result.params["b"] - result.params["c"])
    assert_allclose(other.predict(TABLE[:3])[["a", "b", "c"]], result.predict(TABLE[:3]))


def test_odds_ratios_tests_and_a_categorys_effect():
    result = pq.regress("label ~ region + x", TABLE, scores="score")
    theirs = logit("label ~ region + x", TABLE).fit(disp=0, cov_type="HC0")
    assert_allclose(result.odds_ratios().iloc[:, 1:3], np.exp(theirs.conf_int()), rtol=1e-3)
    assert_allclose(result.wald_test_terms().statistic, (theirs.tvalues / SCALE) ** 2, rtol=1e-5)
    joint = theirs.wald_test(np.eye(3)[1:], scalar=True).statistic
    assert result.wald_test().statistic == pytest.approx(joint / 2, rel=0.01)
    expected = theirs.t_test("x = 0.5").pvalue
    assert result.t_test("yes:x = 0.5").pvalues.item() == pytest.approx(expected, rel=0.02)
    own, margins = result.get_margeff(), theirs.get_margeff(dummy=True)
    assert_allclose(own.params["yes"], margins.margeff, rtol=1e-5)
    assert_allclose(own.bse["yes"], margins.margeff_se * SCALE, rtol=1e-4)


def test_weights_and_clusters_count():
    result = pq.regress("label ~ x", TABLE, scores="score", weights="w", clusters="village")
    X, y = sm.add_constant(TABLE.x).to_numpy(), (TABLE.label == "yes").to_numpy()
    p = expit(X @ result.params.to_numpy())
    totals = pd.DataFrame(X * (TABLE.w * (y - p)).to_numpy()[:, None]).groupby(TABLE.village).sum()
    bread = np.linalg.inv((X.T * (TABLE.w * p * (1 - p)).to_numpy()) @ X)
    assert_allclose(totals.sum(), 0, atol=1e-6)
    assert_allclose(result.cov_params(), bread @ (150 * totals.cov().to_numpy()) @ bread)


def z_values(fits):
    return np.array([(own.params.to_numpy() - TRUTH) / own.bse.to_numpy() for own in fits])


def assert_calibrated(z):
    assert abs(z.mean(axis=0)).max() < 0.45
    assert 0.8 < z.std() < 1.15


def test_an_audit_drawn_by_a_biased_models_class_is_calibrated():
    def fit(seed):
        table = rows(seed, 2000, 0.6).assign(said=lambda own: own.score > 0.9)
        table["label"] = table.label.where(table.groupby("said").cumcount() < 150)
        return pq.regress("label ~ region + x", table, scores="score", label_strata="said")

    assert_calibrated(z_values(map(fit, range(40))))


@pytest.mark.parametrize("drift", [0, 0.4])
def test_under_label_shift_both_samples_count(drift):
    """With drift, only the labelled rows' own covariates can set the error rates right."""

    def fit(seed):
        train = rows(2 * seed, 600, drift)
        by = train[["x", "region"]] if drift else None
        model = pq.PACC("precomputed").fit(train.score, train.label, by=by)
        return pq.regress("~ region + x", rows(2 * seed + 1, 4000, drift), model=model)

    assert_calibrated(z_values(map(fit, range(50))))


def test_without_those_covariates_the_intervals_allow_for_them():
    train, target = rows(2, 4000, 0.3), rows(3, 8000, 0.3)
    model = pq.PACC("precomputed").fit(train.score, train.label)
    plain = pq.regress("~ region + x", target, model=model, common_rates=True)
    result = pq.regress("~ region + x", target, model=model)
    assert result.conf_int().conf_low["yes", "x"] < 0.6 < plain.conf_int().conf_low["yes", "x"]
    widths = [np.ptp(own.get_margeff().conf_int(), axis=1) for own in (plain, result)]
    assert (widths[0] < widths[1]).all()


def test_a_saturated_model_gives_the_shares_of_the_groups():
    result = pq.regress("~ region", TABLE, model=MODEL, common_rates=True)
    groups = MODEL.quantify(TABLE.score, by=TABLE.region, common_rates=True)
    predicted = result.get_prediction({"region": ["north", "south"]})
    assert_allclose(predicted.params, groups.params, atol=1e-6)
    assert_allclose(predicted.cov_params(), groups.cov_params(), rtol=0.01)


def test_a_fitted_model_can_be_audited():
    result = pq.regress("label ~ region + x", few(TABLE), model=MODEL)
    assert result.method == "audit of PACC"
    assert_allclose(result.params, AUDIT.params, atol=0.05)


def test_counts_equal_repeated_rows():
    repeated = pq.regress("~ x", TABLE.loc[TABLE.index.repeat(TABLE.w)], model=MODEL)
    counted = pq.regress("~ x", TABLE, model=MODEL, freq_weights="w")
    assert_allclose(counted.params, repeated.params)
    assert_allclose(counted.bse, repeated.bse)


def test_rows_without_a_covariate_are_refused_or_left_out():
    table = TABLE.assign(x=TABLE.x.mask(TABLE.index % 7 == 0))
    with pytest.raises(ValueError, match="215 of 1,500 rows have no value in 'x'"):
        pq.regress("label ~ x", table, scores="score")
    result = pq.regress("label ~ x", table, scores="score", drop_missing=True)
    assert_allclose(result.params, logit("label ~ x", table).fit(disp=0).params)
    assert result.nobs == 1285


def test_a_year_and_its_square_do_not_defeat_the_solver():
    table = few(TABLE).assign(year=2000 + TABLE.village % 20)
    raw, centred = (
        pq.regress(f"label ~ {x} + I({x} ** 2)", table, scores="score").get_prediction(table[:2])
        for x in ("year", "center(year)")
    )
    assert_allclose(raw.summary_frame().iloc[:, 2:], centred.summary_frame().iloc[:, 2:], rtol=1e-3)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("label", "formula must be text"),
        ("~ x", "pass a fitted quantifier"),
        ("label ~ x +", "cannot be read"),
        ("label ~ height", "no column 'height'"),
        ("label ~ x + I(2 * x)", r"'I\(2 \* x\)' is constant, or follows"),
        ("label ~ log(x)", "missing, infinite"),
        ("label ~ label", "cannot also be a covariate"),
        ("label + kind ~ x", "just the column"),
        ("label ~ x.abs()", "cannot use"),
        ("label ~ print(x)", "cannot use"),
        ("label ~ I(x + 9**9**9)", "missing, infinite"),
        ("label ~ log(region)", "cannot be used"),
        ("label ~ I(village > 100)", "say nothing about the term"),
        ("label ~ I(score > 2)", "has 1 value"),
    ],
)
def test_bad_formulas_are_refused(formula, message):
    with pytest.raises(ValueError, match=message):
        pq.regress(formula, few(TABLE), scores="score", label_strata="w")


def test_separation_is_named():
    with pytest.raises(pq.SolverError, match="no finite estimate"):
        pq.regress("label ~ same", TABLE.assign(same=TABLE.label), scores="score")


def test_new_rows_must_be_like_the_tables():
    with pytest.raises(ValueError, match="'region' has 'west'"):
        AUDIT.predict({"x": 0, "region": "west"})
    with pytest.raises(ValueError, match="no column 'x'"):
        AUDIT.predict({"region": "north"})


def test_a_stored_formula_cannot_name_other_code():
    text = AUDIT.to_json().replace("region + x", "region + open(x)")
    assert "open(x)" in json.dumps(json.loads(text)["result"])
    with pytest.raises(ValueError, match="cannot use"):
        pq.Result.from_json(text).predict(TABLE)


def test_a_result_can_be_pickled_and_copied():
    for again in (pickle.loads(pickle.dumps(AUDIT)), copy.deepcopy(AUDIT)):
        assert_allclose(again.predict(TABLE[:3]), AUDIT.predict(TABLE[:3]))


def test_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    few(TABLE).to_csv("table.csv", index=False)
    TABLE[:2].to_csv("new.csv", index=False)
    MODEL.save("model")

    def table(formula, *flags):
        assert main(["regress", formula, "table.csv", "--output", "out.csv", *flags]) == 0
        return pd.read_csv("out.csv").iloc[:, 2:]

    audit = ("label ~ region + x", "--scores", "score")
    for flags, expected in {
        (): AUDIT.summary_frame().iloc[:, 2:],
        ("--odds-ratios",): AUDIT.odds_ratios(),
        ("--margins",): AUDIT.get_margeff().summary_frame().iloc[:, 2:],
        ("--predict", "new.csv"): AUDIT.get_prediction(TABLE[:2]).summary_frame().iloc[:, 2:],
    }.items():
        assert_allclose(table(*audit, *flags), expected, atol=1e-6)
    shifted = pq.regress("~ x", TABLE, model=MODEL, weights="w")
    assert_allclose(table("~ x", "--model", "model", "--weights", "w").estimate, shifted.params)
