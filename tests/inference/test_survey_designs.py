"""Against R's survey package, whose values `survey/designs.R` stored, and against formulas."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from pyquant.design.target import Target
from support.data import posteriors
from support.tables import run

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

FOLDER = Path(__file__).parent / "survey"
ROWS = pd.read_csv(FOLDER / "stages.csv")
REFERENCE = pd.read_csv(FOLDER / "designs.csv", index_col=["design", "quantity"])
SEXES = {"sex": {"f": 1000, "m": 1200}}
MARGINS = SEXES | {"age": 2200 * 50}
STAGES = {"strata": "zone", "clusters": ["village", "home"], "fpc": ["villages", "homes"]}
PERFECT = pq.CC("precomputed").fit([0, 1] * 50, [0, 1] * 50)
NOISY = pq.ACC("precomputed").fit(  # a sensitivity of 0.8, and a specificity of 0.9
    np.repeat([0, 1, 0, 1], [900, 100, 200, 800]), np.repeat([0, 1], 1000)
)


def staged(rule="adjust", rows=ROWS):
    return pq.SurveyDesign(rows, weights="w", single_cluster=rule, **STAGES)


def plain(rows=ROWS):
    return pq.SurveyDesign(rows, weights="w", strata="merged", clusters="village")


def with_replicates(name):
    factors = pd.read_csv(FOLDER / f"{name}.csv").iloc[ROWS.village - 1].set_axis(ROWS.index)
    return ROWS.join(factors.mul(ROWS.w, axis=0))


def replicated(name, kind=None, **options):
    if (kind := kind or name) == "jkn":
        options["replicate_scale"] = np.repeat([1 / 2, 5 / 6, 7 / 8], [2, 6, 8])
    rows = with_replicates(name)
    return pq.SurveyDesign(
        rows, weights="w", replicate_weights="V[0-9]*", replicate_type=kind, **options
    )


DESIGNS = {
    "adjust": staged,
    "average": lambda: staged("average"),
    "remove": lambda: staged("remove"),
    "post_stratified": lambda: plain().post_stratify(SEXES),
    "linear": lambda: plain().calibrate(MARGINS),
    "negative": lambda: plain().calibrate(SEXES, {"age": 2200 * 63}),
    "raking": lambda: plain().calibrate(MARGINS, method="raking"),
    "logit": lambda: plain().calibrate(MARGINS, method="logit", bounds=(0.5, 1.7)),
    "domain": lambda: plain().post_stratify(SEXES).subset((ROWS.age > 30) & (ROWS.village != 4)),
    "jk1": lambda: replicated("jk1"),
    "jkn": lambda: replicated("jkn"),
    "fay": lambda: replicated("fay", rho=0.3),
    "sdr": lambda: replicated("fay", "sdr"),
    "bootstrap": lambda: replicated("fay", "bootstrap"),
    "jk2": lambda: replicated("jkn", "jk2"),
    "calibrated_replicates": lambda: replicated("jkn").calibrate(MARGINS),
}


def by_region(design, model=PERFECT, **options):
    rows = design.data
    return model.quantify(rows.ill, design=design, by=rows.region, diagnose=False, **options)


def assert_as_in_r(result, name, quantity):
    row = REFERENCE.loc[name, quantity]
    assert_allclose(result.params.iloc[1::2], [row.north, row.south], rtol=1e-7)
    expected = [[row.var_north, row.covariance], [row.covariance, row.var_south]]
    assert_allclose(result.cov_params().iloc[1::2, 1::2], expected, rtol=1e-6)


@pytest.mark.parametrize("name", DESIGNS)
def test_shares_and_totals_equal_r(name):
    design = DESIGNS[name]()
    result = by_region(design)
    assert_as_in_r(result, name, "share")
    assert_as_in_r(result.totals(), name, "total")
    if name not in ("adjust", "average", "remove"):  # whose certainty clusters are strata here
        assert design.degrees_of_freedom == REFERENCE.df[name, "share"]


@pytest.mark.parametrize("name", ["adjust", "average", "negative", "domain", "jkn", "fay", "sdr"])
def test_replicates_vary_as_the_covariance_says(name):
    rows = (survey := DESIGNS[name]()).data
    design = Target.build(rows, design=survey).design
    values = rows[["ill", "age"]].to_numpy(float)
    values = values - np.average(values, axis=0, weights=design.weights)
    totals = design.replicates(np.arange(4000, dtype=np.uint64)) @ values
    assert_allclose(totals.var(axis=0), design.covariance(values).diagonal(), rtol=0.1, atol=1e-6)


def test_many_groups_have_the_errors_that_each_has_as_a_subset():
    rows = pd.concat([ROWS] * 8, ignore_index=True)
    rows["group"] = np.random.default_rng(0).integers(40, size=len(rows))
    for design in (staged(rows=rows), staged(rows=rows).calibrate(MARGINS)):
        together = NOISY.quantify(rows.ill, design=design, by=rows.group)
        for group in (0, 39):
            own = design.subset(rows.group == group)
            alone = NOISY.quantify(own.data.ill, design=own)
            assert_allclose(together.bse[group], alone.bse, rtol=1e-6)
            assert_allclose(together.totals().bse[group], alone.totals().bse, rtol=1e-6)


def test_a_certainty_cluster_is_a_stratum_of_its_next_stage():
    rows = ROWS[ROWS.zone.isin([1, 4])]
    stratified = pq.SurveyDesign(rows, weights="w", strata="village", clusters="home", fpc="homes")
    ours, theirs = (by_region(design) for design in (staged("certainty", rows), stratified))
    assert_allclose(ours.cov_params(), theirs.cov_params())
    assert_allclose(ours.conf_int(), theirs.conf_int())
    assert stratified.degrees_of_freedom == 3 * (6 - 1)


def test_two_calibrations_in_turn_have_the_error_of_a_jackknife_that_repeats_them():
    rows = ROWS.join(pd.DataFrame(1 - np.eye(len(ROWS))).add_prefix("jk") * 192 / 191)
    jackknife = {"replicate_weights": "jk*", "replicate_type": "jk1", "multipliers": True}
    errors = [
        by_region(design.calibrate({"age": 2200 * 50}).post_stratify(SEXES)).totals().bse
        for design in (pq.SurveyDesign(rows, weights="w", **own) for own in ({}, jackknife))
    ]
    assert_allclose(*errors, rtol=0.03)


@pytest.mark.parametrize(("cov_type", "tolerance"), [("delta", 2e-3), ("bootstrap", 0.15)])
@pytest.mark.parametrize("fraction", [1, 0.4])
def test_a_finite_population_keeps_its_misclassification(fraction, cov_type, tolerance):
    rows = pd.DataFrame({"answer": np.repeat([0, 1], [690, 310]), "fraction": fraction})
    design = pq.SurveyDesign(rows, fpc="fraction")
    result = NOISY.quantify(rows.answer, design=design, cov_type=cov_type, replicates=2000)
    sampling = (1 - fraction) * 0.31 * 0.69 / 999
    census = fraction * (0.3 * 0.8 * 0.2 + 0.7 * 0.9 * 0.1) / 1000
    expected = (sampling + census) / 0.7**2
    assert result.variance_parts().target[1] == pytest.approx(expected, rel=tolerance)


def test_a_method_with_no_linearisation_counts_the_rows_in_full():
    model, scores = pq.MS("precomputed"), posteriors(1, 300, [0.7, 0.3], 2)[0]
    model.fit(*posteriors(0, 2000, [0.5, 0.5], 2))
    census = pq.SurveyDesign(pd.DataFrame({"all": np.ones(300)}), fpc="all")
    result = model.quantify(scores, design=census)
    assert_allclose(result.bse, model.quantify(scores).bse, rtol=0.15)
    assert "counted in full" in str(result)


def test_totals_of_a_method_with_no_linearisation_count_the_sizes():
    scores = pd.Series(np.where(ROWS.ill, 0.99, 0.01))
    model = pq.MS("precomputed").fit(np.linspace(0.1, 0.9, 2000), np.repeat([0, 1], 1000))
    design, row = DESIGNS["post_stratified"](), REFERENCE.loc["post_stratified", "total"]
    totals = model.quantify(scores, design=design, by=ROWS.region).totals()
    assert_allclose(totals.params.iloc[1::2], [row.north, row.south])
    assert_allclose(totals.bse.iloc[1::2], np.sqrt([row.var_north, row.var_south]), rtol=0.12)


def test_error_rates_from_certainty_rows_are_not_exact():
    X, y = posteriors(0, 600, [0.5, 0.5])
    factors = 1 - np.eye(600, 11, 1)  # only the first ten rows are ever left out
    factors[10:], factors[:10, 1:] = 1, factors[:10, 1:] * 10 / 9
    design = pq.SurveyDesign(
        pd.DataFrame(factors), weights=0, replicate_weights=range(1, 11), replicate_type="jk1"
    )
    errors = [
        pq.PACC("precomputed").fit(X, y, design=own).quantify(X).variance_parts().training
        for own in (design, None)
    ]
    assert_allclose(*errors, rtol=0.3)


@pytest.mark.parametrize("method", ["EMQ", "HDy", "PACC"])
def test_negative_weights_count_against_their_rows(method):
    """Rows that are there twice, once with a negative weight, cancel."""
    model = getattr(pq, method)("precomputed").fit(*posteriors(0, 1000, [0.5, 0.5], 2))
    scores, extra = posteriors(1, 1000, [0.7, 0.3], 2)[0], posteriors(2, 60, [0.1, 0.9], 2)[0]
    weights = pd.DataFrame({"w": np.repeat([1, -1], [1060, 60])})
    design = pq.SurveyDesign(weights, weights="w", negative_weights=True)
    result = model.quantify(np.concatenate([scores, extra, extra]), design=design)
    assert_allclose(result.params, model.predict(scores), atol=0.005)  # 0.03 if they were ignored


def test_negative_weights_respect_bounds():
    model = pq.Composite(
        pq.matching.Histogram(4),
        pq.matching.LeastSquares(),
        classifier="precomputed",
        bounds={1: (0.29, 1)},
    )
    model.fit(*posteriors(0, 1000, [0.5, 0.5], 3))
    scores = np.concatenate(
        [posteriors(1, n, p, 3)[0] for n, p in ((900, [0.68, 0.32]), (100, [0, 1]))]
    )
    weights = pd.DataFrame({"w": np.repeat([1, -1], [900, 100])})
    design = pq.SurveyDesign(weights, weights="w", negative_weights=True)
    assert model.quantify(scores, design=design).params[1] == pytest.approx(0.29)


@pytest.mark.parametrize("name", ["post_stratified", "jkn"])
def test_cost_totals_are_survey_totals(name):
    design = DESIGNS[name]()
    model = pq.tasks.CT("precomputed").fit([0, 1] * 500, [0, 1] * 500)
    result = model.quantify(
        ROWS.ill, np.ones(len(ROWS)), design=design, by=ROWS.region, replicates=1000
    )
    row = REFERENCE.loc[name, "total"]
    assert_allclose(result.params.iloc[1::2], [row.north, row.south])
    assert_allclose(result.bse.iloc[1::2], np.sqrt([row.var_north, row.var_south]), rtol=0.1)


def test_totals_of_known_sizes_scale_the_shares():
    result = by_region(plain(), NOISY)
    sizes = np.repeat([300, 50], 2)
    for given in (
        {"south": 50, "north": 300},
        pd.DataFrame({"Region": ["south", "North"], "n": [50, 300]}),
    ):
        totals = result.totals(given)
        assert_allclose(totals.params, sizes * result.params)
        assert_allclose(totals.conf_int(), sizes[:, None] * result.conf_int())
    both = result.combine({"all": [0, 1]}).totals()
    assert_allclose(both.params, ROWS.groupby("region").w.sum())
    assert_allclose(both.bse, result.totals().combine({"all": [0, 1]}).bse)


def test_standardising_averages_by_the_population():
    result = NOISY.quantify(ROWS.ill, design=plain(), by=ROWS[["sex", "region"]])
    matrix = np.kron([[10 / 22, 12 / 22]], np.eye(4))
    standard = pq.Result.from_json(result.standardise(SEXES).to_json())
    assert standard.params.index.tolist() == [
        ("north", 0),
        ("north", 1),
        ("south", 0),
        ("south", 1),
    ]
    assert_allclose(standard.params, matrix @ result.params)
    assert_allclose(standard.cov_params(), matrix @ result.cov_params() @ matrix.T, atol=1e-12)
    crude = result.standardise(ROWS.groupby(["region", "sex"]).w.sum())
    assert_allclose(crude.params, NOISY.quantify(ROWS.ill, design=plain()).params, atol=1e-6)
    with pytest.raises(ValueError, match="no estimate for sex 'x' in region 'north'"):
        result.standardise({"sex": {"f": 1, "m": 1, "x": 1}})


KNOWN = pd.DataFrame({"truth": [0, 1] * 50, "ill": [0, 1] * 50})
COUNTED = {"label": "truth", "scores": "ill", "method": "CC"}


def test_incomplete_target_rows_leave_a_domain():
    rows = ROWS.assign(region=ROWS.region.where((ROWS.age > 30) & (ROWS.village != 4)))
    design = plain(rows).post_stratify(SEXES)
    result = pq.estimate(KNOWN, rows, **COUNTED, design=design, by="region", drop_missing=True)
    assert_as_in_r(result, "domain", "share")


def test_a_designs_columns_are_no_features():
    rows = with_replicates("jk1").drop(columns=["sex", "region"])
    design = pq.SurveyDesign(rows, weights="w", replicate_weights="V[0-9]*", replicate_type="jk1")
    columns = pq.PACC().fit(rows, "ill", design=design).fitted_.inputs.columns
    assert "age" in columns
    assert not {"w", "V1"} & set(columns)


@pytest.mark.parametrize("route", ["drop_missing", "zero weights", "design", "replicates"])
def test_training_clusters_that_lose_their_rows_still_count(route):
    """The error of a plain mean of scores is that of the class means, which are domains' means."""
    rng = np.random.default_rng(0)
    rows = with_replicates("jkn").assign(score=(0.2 + 0.5 * ROWS.ill + 0.3 * rng.random(192)))
    kept = ~ROWS.village.isin([2, 4, 5])
    gaps, new = rows.assign(ill=rows.ill.where(kept)), pd.DataFrame({"score": [0.5] * 40})
    survey = {"train_strata": "merged", "train_clusters": "village", "train_weights": "w"}
    design = replicated("jkn") if route == "replicates" else plain()
    train, options = {
        "drop_missing": (gaps, survey),
        "zero weights": (rows.assign(w=rows.w * kept), survey),
    }.get(route, (gaps, {"train_design": design}))
    result = pq.estimate(
        train, new, label="ill", scores="score", method="PACC", drop_missing=True, **options
    )
    by_class = [rows[kept & (rows.ill == own)] for own in (0, 1)]
    means = np.array([np.average(own.score, weights=own.w) for own in by_class])
    scales = result.params.to_numpy() / [own.w.sum() for own in by_class] / (means[1] - means[0])
    influence = kept * rows.w * (rows.score - means[rows.ill]) * scales[rows.ill]
    villages = influence.groupby([rows.merged, rows.village]).sum().groupby(level=0)
    expected = (villages.var() * villages.size()).sum()
    assert result.variance_parts().training.iloc[1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        (
            "adjust",
            "--strata zone --clusters village --subclusters home "
            "--fpc villages homes --single-cluster adjust",
        ),
        ("linear", "--strata merged --clusters village --calibrate sexes.csv --calibrate age.csv"),
        ("fay", "--replicate-weights v[0-9]* --replicate-type Fay --rho 0.3"),
    ],
)
def test_the_command_line_equals_r(name, flags, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    KNOWN.to_csv("known.csv", index=False)
    with_replicates("fay").to_csv("rows.csv", index=False)
    Path("sexes.csv").write_text('Sex,people\nF,"1,000.0"\nm,1200\n')
    Path("age.csv").write_text("age\n110000\n")
    Path("regions.csv").write_text("region,n\nsouth,3\nnorth,1\n")
    command = "estimate known.csv rows.csv --label truth --scores ill --method CC --by region"
    command = f"{command} --weights w {flags} --format json".split()
    totals, standard = (
        run(capsys, *command, *own) for own in (["--totals"], ["--standardise", "regions.csv"])
    )
    assert (totals.status, standard.status) == (0, 0), totals.err + standard.err
    assert_as_in_r(pq.Result.from_json(totals.out), name, "total")
    expected = REFERENCE.loc[(name, "share"), ["north", "south"]] @ [0.25, 0.75]
    assert pq.Result.from_json(standard.out).params.iloc[1] == pytest.approx(expected)


def test_a_wrong_type_of_replicates_is_noticed():
    with pytest.warns(pq.DataWarning, match="0.49 times the usual variance"):
        replicated("fay", "brr")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: staged("fail"), r"single cluster.*: 4\..*single_cluster='adjust'"),
        (lambda: pq.SurveyDesign(ROWS, strata="zone", fpc="homes"), "varies in"),
        (lambda: pq.SurveyDesign(ROWS, strata="zone", fpc="villages"), "fpc is smaller"),
        (lambda: pq.SurveyDesign(ROWS, strata=["zone", "sex"]), "To cross columns"),
        (lambda: plain(ROWS.assign(w=ROWS.w.mask(ROWS.age > 70, -9))), "negative_weights=True"),
        (lambda: replicated("fay"), "rho=0.5"),
        (lambda: replicated("jk1", multipliers=True), "are whole weights"),
        (lambda: plain().post_stratify({"sex": {"f": 5}}), "no count for sex 'm'"),
        (lambda: plain().post_stratify({"sex": {"f": 5, "m": 5, "x": 1}}), "'x', with no rows"),
        (lambda: plain().calibrate(SEXES, {"region": {"north": 9, "south": 9}}), "add up to 18"),
        (lambda: plain().calibrate(SEXES, {"age": 2200 * 90}, method="raking"), "No raking"),
        (lambda: PERFECT.quantify(ROWS.ill[:9], design=plain()), r"design\.subset"),
        (lambda: PERFECT.quantify(ROWS.ill[::-1], design=plain()), "another order"),
        (lambda: PERFECT.quantify(ROWS.ill, design=plain(), weights=ROWS.w), "give no weights"),
        (lambda: PERFECT.quantify(iter([ROWS.ill]), design=plain()), "table whole"),
        (lambda: PERFECT.quantify(ROWS.ill, weights=ROWS.w).totals(), "population's size"),
        (
            lambda: pq.estimate(KNOWN, ROWS[::-1].reset_index(), **COUNTED, design=plain()),
            "another order",
        ),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()


def test_counts_with_points_between_thousands_are_not_guessed(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    KNOWN.to_csv("known.csv", index=False)
    ROWS.to_csv("rows.csv", index=False)
    Path("sexes.csv").write_text("sex;people\nf;950\nm;1.200\n")
    command = "estimate known.csv rows.csv --label truth --scores ill --method CC --weights w"
    assert "read in two ways" in run(capsys, *command.split(), "--calibrate", "sexes.csv").err
