"""Tables as people really have them give the right answer with default settings."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier

import pyquant as pq

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.DataWarning")


def table(seed, n, share):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < share
    features = pd.DataFrame(rng.normal(size=(n, 3)) + 0.8 * y[:, None]).add_prefix("x")
    return features.assign(label=np.where(y, "yes", "no"))


TRAIN, TARGET = table(1, 400, 0.5), table(2, 1500, 0.2).drop(columns="label")
CLEAN = pq.PACC().fit(TRAIN, "label").quantify(TARGET)


def assert_clean(result):
    assert_allclose(result.params, CLEAN.params, atol=1e-9)
    assert_allclose(result.conf_int(), CLEAN.conf_int(), atol=1e-6)


def holds(result, share):
    low, high = result.conf_int().to_numpy()[-1]
    return low <= share <= high


def test_copies_count_once():
    assert_clean(pq.PACC().fit(pd.concat([TRAIN, TRAIN]), "label").quantify(TARGET))
    assert_clean(pq.PACC().fit(TRAIN.assign(n=3), "label", freq_weights="n").quantify(TARGET))


@pytest.mark.parametrize("model", [pq.Auto(n_estimators=40), pq.PACC(RandomForestClassifier(40))])
def test_an_oversampled_class_does_not_leak(model):
    train = table(3, 500, 0.2)
    copies = train[train.label == "yes"].sample(300, replace=True, random_state=0)
    result = model.fit(pd.concat([train, copies]), "label").quantify(table(4, 1500, 0.4))
    assert result.n_training == 500
    assert result.params["yes"] == pytest.approx(0.4, abs=0.1)


def answers(rng, n, share, width):
    y = rng.random(n) < share
    return (rng.random((n, width)) < 0.25 + 0.5 * y[:, None]) * 1.0, y


@pytest.mark.parametrize("width", [1, 3, 6, 10, 14])
def test_the_ties_of_a_discrete_table_are_real(width):
    X, y = answers(np.random.default_rng(width), 800, 0.5, width)
    assert pq.PACC().fit(X, y).quantify(X).n_training == 800


@pytest.mark.parametrize("width", [1, 2, 3])
def test_few_valued_features_fit_label_shift(width):
    rng = np.random.default_rng(width)
    model = pq.Auto(n_estimators=40).fit(*answers(rng, 3000, 0.5, width))
    result = model.quantify(answers(rng, 5000, 0.2, width)[0])
    assert result.params.iloc[1] == pytest.approx(0.2, abs=0.05)
    assert not result.diagnostics.rejected


DAYS = pd.Timestamp("2022-01-01") + pd.to_timedelta(np.arange(1500) % 300, "D")
RECORD_COLUMNS = {
    "serial": (np.argsort(np.argsort(TRAIN.label, kind="stable")), np.arange(1500) + 400),
    "date": (DAYS[:400], DAYS),
    "date as text": (DAYS[:400].strftime("%d/%m/%Y"), DAYS.strftime("%d/%m/%Y")),
    "year": (2020 + (TRAIN.x0 > 0), 2024),
    "recoded": (TRAIN.label.map({"no": "A00", "yes": "B99"}), None),
    "filled for some": (TRAIN.x0.where(TRAIN.label == "yes") + 5, np.nan),
    "another batch": (np.where(TRAIN.x0 > 0, "a", "b"), "c"),
}


@pytest.mark.parametrize("kind", RECORD_COLUMNS)
def test_a_column_about_the_record_moves_nothing(kind):
    pairs = zip((TRAIN, TARGET), RECORD_COLUMNS[kind], strict=True)
    train, target = (frame.assign(extra=column) for frame, column in pairs)
    model = pq.PACC().fit(train, "label")
    for result in (
        model.quantify(target),
        pq.estimate(train, target, label="label", method="PACC"),
    ):
        assert_clean(result)
        assert "'extra'" in str(result.warnings)
    assert_allclose(model.predict(target), CLEAN.params)


def test_a_column_that_is_named_is_used():
    train = TRAIN.assign(day=DAYS[0] + pd.to_timedelta(TRAIN.x0 * 50, "D"))
    model = pq.PACC().fit(train, "label", features=["day"])
    expected = pq.PACC().fit(TRAIN, "label", features="x0").predict(TRAIN[:100])
    assert_allclose(model.predict(train[:100]), expected, atol=1e-6)


def test_a_saved_model_refuses_a_feature_that_the_target_lacks(tmp_path):
    pq.PACC().fit(TRAIN, "label").save(tmp_path / "model")
    with pytest.raises(ValueError, match="'x1' is empty in the target"):
        pq.load(tmp_path / "model").quantify(TARGET.assign(x1=np.nan))


def test_blank_rows_move_nothing():
    model, target = (
        pq.PACC().fit(TRAIN.reindex(range(450)).fillna({"label": "no"}), "label"),
        TARGET.reindex(range(2000)),
    )
    for result in (model.quantify(target), model.quantify(iter([target[:700], target[700:]]))):
        assert_clean(result)
        assert result.nobs == 1500
        assert "500 of" in str(result.summary())
    assert_allclose(model.predict(target), CLEAN.params)
    assert_allclose(model.predict_samples(target, [np.arange(2000)])[0], CLEAN.params)


@pytest.mark.parametrize("classifier", [None, "own"])
def test_names_reach_no_model_or_result(tmp_path, classifier):
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    if classifier:
        numbers = make_column_transformer(("passthrough", ["x0", "x1"]))
        classifier = make_pipeline(numbers, LogisticRegression())
    train, target = (t.assign(who=[f"Quorra{i}" for i in t.index]) for t in (TRAIN, TARGET))
    model = pq.Auto(classifier, n_estimators=10).fit(train, "label")
    model.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert b"Quorra" not in b"".join(map(archive.read, archive.namelist())).replace(b"\0", b"")
    assert "Quorra" not in model.quantify(target).to_json()


@pytest.mark.parametrize("method", ["ACC", "PACC", "EMQ", "Auto"])
def test_abstaining_is_an_answer(method):
    def rows(seed, n, share):
        rng = np.random.default_rng(seed)
        y = np.where(rng.random(n) < share, "pos", "neg")
        said = np.where(rng.random(n) < 0.8, y, rng.choice(["neg", "pos"], n))
        silent = rng.random(n) < np.where(y == "pos", 0.35, 0.05)
        return pd.DataFrame(
            {"y": y, "said": np.where(silent, rng.choice(["unsure", None], n), said)}
        )

    result = pq.estimate(
        rows(0, 4000, 0.5), rows(1, 8000, 0.8), label="y", scores="said", method=method
    )
    assert result.params["pos"] == pytest.approx(0.8, abs=0.03)
    assert result.nobs == 8000


def test_a_last_row_of_sums_is_refused():
    counted = TARGET[:50].assign(n=np.arange(50) % 7 + 1)
    summed = pd.concat([counted, counted.sum().to_frame().T])
    with pytest.raises(ValueError, match=r"row 51\) holds the sums"):
        pq.estimate(TRAIN, summed, label="label", freq_weights="n", method="PACC")


def test_rows_simulated_with_seed_zero():
    rng = np.random.default_rng(0)
    y = rng.random(50_000) < 0.5
    X = rng.normal(size=(50_000, 2)) + y[:, None]
    assert holds(pq.PACC().fit(X, y).quantify(X[:5000]), 0.5)


@pytest.mark.parametrize("method", [pq.CC(), pq.PCC(), pq.CC(cv=None), pq.SVMQ()], ids=repr)
def test_the_interval_of_a_plain_count_holds_the_true_share(method):
    result = method.fit(TRAIN, "label").quantify(TARGET, replicates=20)
    assert result.params["yes"] - 3 * result.bse["yes"] > 0.2
    assert holds(result, 0.2)
    assert np.ptp(result.conf_int().loc["yes"]) < 0.5


def test_small_groups_keep_their_clustering():
    rng, y, village = np.random.default_rng(0), np.tile([0, 1], 5000), np.repeat(np.arange(2800), 4)
    said = (rng.random(len(village)) < rng.beta(0.5, 0.5, 2800)[village]) * 1
    result = pq.ACC("precomputed").fit(y, y).quantify(said, clusters=village, by=village // 7)
    low, high = result.conf_int().to_numpy()[1::2].T
    assert ((low <= 0.5) & (high >= 0.5)).mean() > 0.93


def test_rows_without_a_group_stay_in_the_design():
    village = np.arange(1500) // 50
    target = TARGET.assign(
        village=village, stratum=village // 5, group=np.where(village % 5, "a", None)
    )
    design = {"strata": "stratum", "clusters": "village"}
    dropped = pq.estimate(
        TRAIN, target, label="label", method="PACC", by="group", drop_missing=True, **design
    )
    both = pq.PACC().fit(TRAIN, "label").quantify(target, by=target.group.fillna("b"), **design)
    assert_allclose(dropped.bse["a"], both.bse["a"])
    assert dropped.nobs == 1200


@pytest.mark.parametrize("method", ["PACC", "EMQ"])
def test_many_groups_keep_their_covariance_in_little_space(method):
    model, groups = getattr(pq, method)().fit(TRAIN, "label"), TARGET.index % 50
    result = model.quantify(TARGET, by=groups)
    two = model.quantify(TARGET[groups < 2], by=groups[groups < 2])
    assert_allclose(result.cov_params().iloc[:4, :4], two.cov_params(), rtol=0.02)
    assert_allclose(result.difference(0).bse[:2], two.difference(0).bse, rtol=0.02)
    larger = model.quantify(TARGET, by=TARGET.index % 500)
    assert len(larger.to_json()) < 12 * len(result.to_json())
    assert len(larger.difference(0).to_json()) < 12 * len(result.difference(0).to_json())


def test_too_many_groups_are_refused_before_the_fit():
    target = pd.concat([TARGET] * 4).assign(group=range(6000))
    with pytest.raises(ValueError, match="6,000 groups"):
        pq.estimate(TRAIN, target, label="label", by="group", classifier="unusable")


def test_a_regression_interval_holds_the_mean_of_rows_selected_by_outcome():
    rng = np.random.default_rng(0)
    y, selected = rng.normal(size=1500), rng.normal(0.6, 1, 1500)
    X, target = (own[:, None] + rng.normal(size=(1500, 1)) for own in (y, selected))
    result = pq.tasks.RS().fit(X, y).quantify(target, quantiles=[0.5])
    assert result.mean == pytest.approx(0.3, abs=0.08)
    assert (result.conf_int().conf_high > 0.6).all()


def test_the_interval_of_a_plain_total_holds_the_true_total():
    result = pq.tasks.CT().fit(TRAIN, "label").quantify(TARGET, np.ones(1500), replicates=50)
    assert result.params["yes"] > 450
    assert holds(result, 300)


def test_a_question_seldom_asked_may_be_empty_for_a_saved_model(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1000)
    rows = pd.DataFrame({"x": rng.normal(2 * y), "seldom": rng.normal(size=1000)})
    rows.loc[40:, "seldom"] = np.nan
    pq.PACC().fit(rows, y).save(tmp_path / "model")
    shares = pq.load(tmp_path / "model").predict(rows.assign(seldom=np.nan))
    assert shares[1] == pytest.approx(y.mean(), abs=0.02)


def test_prose_with_as_many_commas_as_a_row_stays_in_its_cell(tmp_path):
    text = "Lovely.\nSoft, warm, light, and cheap\nBuy it."
    table = pd.DataFrame({"age": [30, 40], "stars": [5, 1], "text": [text, "No"], "kept": [1, 0]})
    table.to_csv(tmp_path / "reviews.csv", index=False)
    assert pq.read_table(tmp_path / "reviews.csv")["text"].tolist() == [text, "No"]


def test_a_design_of_weights_alone_notices_a_sorted_table():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    rows = pd.DataFrame({"x": rng.normal(2 * y)})
    model, target = pq.PACC().fit(rows, y), rows.assign(w=rng.uniform(1, 9, 200))
    design = pq.SurveyDesign(target, weights="w")
    assert model.quantify(target, design=design).nobs == 200
    with pytest.raises(ValueError, match="in another order"):
        model.quantify(target.sort_values("x", ignore_index=True), design=design)
