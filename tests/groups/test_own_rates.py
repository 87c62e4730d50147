"""Groups whose rows score differently within a class."""

import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import pyquant as pq
from pyquant.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

TRUTH = np.array([0.3, 0.6])


def rows(seed, n, shift=0.5, shares=TRUTH):
    """In the south both classes lie `shift` higher, and in the north as much lower."""
    rng = np.random.default_rng(seed)
    south = rng.random(n) < 0.5
    yes = rng.random(n) < shares[south * 1]
    x = rng.normal(size=n) + 2 * yes - 1 + shift * (2 * south - 1)
    return pd.DataFrame(
        {
            "x": x,
            "score": expit(2 * x),
            "region": np.where(south, "south", "north"),
            "label": np.where(yes, "yes", "no"),
        }
    )


def fitted(train, method=pq.PACC, **options):
    return method("precomputed").fit(train.score, train.label, **options)


def yes(values):
    return values.xs("yes", level=-1).to_numpy()


TRAIN, TARGET = rows(0, 4000), rows(1, 4000)


def test_with_many_labels_each_group_is_corrected_as_if_it_stood_alone():
    train = rows(0, 40_000)
    result = fitted(train, by=train.region).quantify(TARGET.score, by=TARGET.region)
    for name, own in train.groupby("region"):
        alone = fitted(own).quantify(TARGET.score[TARGET.region == name])
        assert_allclose(result.params[name], alone.params, atol=0.001)
        assert_allclose(result.bse[name], alone.bse, rtol=0.02)


@pytest.mark.parametrize("shift", [0.1, 0.5])
def test_intervals_of_shares_and_of_their_gap_hold(shift):
    held, errors = [], []
    for seed in range(60):
        train, target = rows(2 * seed, 600, shift), rows(2 * seed + 1, 3000, shift)
        model = fitted(train, by=train.region)
        result = model.quantify(target.score, by=target.region, diagnose=False)
        low, high = np.vstack([yes(result.conf_int()), yes(result.difference().conf_int())]).T
        held.append((low <= [*TRUTH, 0.3]) & (high >= [*TRUTH, 0.3]))
        errors.append((yes(result.params) - TRUTH) / yes(result.bse))
    assert np.mean(held, axis=0).min() >= 0.88
    assert 0.7 < np.sqrt(np.mean(np.square(errors))) < 1.2


@pytest.mark.parametrize("name", ["Auto", "EMQ", "ACC", "DMy", "MS", "BayesianCC", "KDEyML"])
def test_methods_of_every_kind_use_the_column(name):
    options = {"label": "label", "scores": "score", "by": "region", "method": name}
    result = pq.estimate(TRAIN[:2000], TARGET.drop(columns="label"), **options)
    assert_allclose(yes(result.params), TRUTH, atol=0.06)
    assert "Error rates are learnt for each value of 'region'" in " ".join(str(result).split())


def test_common_rates_are_far_off_here():
    model = fitted(TRAIN, by=TRAIN.region)
    result = model.quantify(TARGET.score, by=TARGET.region, common_rates=True)
    assert (abs(yes(result.params) - TRUTH) > 0.15).all()


def test_a_plain_count_keeps_its_estimate_and_its_intervals_hold_the_truth():
    result = fitted(TRAIN, pq.PCC, by=TRAIN.region).quantify(TARGET.score, by=TARGET.region)
    assert_allclose(yes(result.params), TARGET.groupby("region").score.mean())
    low, high = yes(result.conf_int()).T
    assert ((low < TRUTH) & (high > TRUTH)).all()


def test_a_column_that_is_a_feature_gives_right_answers_before_and_after_saving(tmp_path):
    table = TRAIN[["x", "region", "label"]]
    model = pq.EMQ().fit(table, "label")
    assert_allclose(yes(model.quantify(TARGET, by="region").params), TRUTH, atol=0.04)
    model.save(tmp_path / "model")
    for again in pq.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        kept = again.fitted_.validation.covariates
        assert kept is None or kept.table.size == 0
        assert_allclose(yes(again.quantify(TARGET, by="region").params), TRUTH, atol=0.04)


def test_a_saved_model_keeps_the_columns_given_as_by(tmp_path, capsys):
    for name, table in {"train": TRAIN, "target": TARGET}.items():
        table[["x", "region", "label"]].to_csv(tmp_path / f"{name}.csv", index=False)
    train, target, model, out = (
        str(tmp_path / n) for n in ("train.csv", "target.csv", "m", "o.csv")
    )
    fitting = ["--label", "label", "--method", "PACC", "--by", "region", "--output", model]
    assert main(["fit", train, *fitting]) == 0
    assert main(["apply", model, target, "--by", "region", "--output", out]) == 0
    direct = pq.PACC().fit(TRAIN[["x", "region", "label"]], "label", by="region")
    expected = direct.quantify(TARGET, by="region").params
    assert_allclose(pd.read_csv(out).estimate, expected)
    assert_allclose(yes(expected), TRUTH, atol=0.04)


@pytest.mark.parametrize(
    "model",
    [
        pq.PACC(),
        pq.CDEIterate(retrain=True, iterations=1),
        pq.OneVsAll(pq.PACC()),
        pq.Ensemble(size=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_file_says_that_it_holds_the_by_columns_and_holds_no_others(model, tmp_path):
    table = TRAIN[:200].assign(remark="confidential")
    model.fit(table, "label", features="x", by="region")
    with pytest.warns(pq.StorageWarning, match="values of 'region'"):
        model.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert json.loads(archive.read("model.json"))["holds_training_rows"]
        assert not any(b"confidential" in archive.read(name) for name in archive.namelist())
    assert b"confidential" not in pickle.dumps(model)


def test_groups_match_in_any_spelling_and_labelled_rows_may_lack_one():
    spelt = TRAIN.region.str.upper().where(TRAIN.index % 10 > 0).rename("Region")
    result = fitted(TRAIN, by=spelt).quantify(TARGET.score, by=TARGET.region)
    assert_allclose(yes(result.params), TRUTH, atol=0.04)


def test_a_group_without_labelled_rows_has_the_doubt_that_the_others_show():
    region = TARGET.region.where(TARGET.index % 2 == 0, "west")
    errors = yes(fitted(TRAIN, by=TRAIN.region).quantify(TARGET.score, by=region).bse)
    assert errors[2] > 4 * errors[:2].max()


def test_periods_within_a_region_share_its_error():
    model, by = fitted(TRAIN[:400], by=TRAIN.region[:400]), [TARGET.region, TARGET.index % 2]
    result = model.quantify(TARGET.score, by=by)
    assert_allclose(yes(result.params), np.repeat(TRUTH, 2), atol=0.12)
    within, across = (
        result.difference(along=name).variance_parts() for name in ("group_2", "region")
    )
    assert within.training.max() < 0.05 * across.training.min()


def test_a_recoded_column_is_not_matched_with_the_original():
    table = TRAIN[["x", "label"]].assign(age=TRAIN.index % 50)
    target = TARGET.assign(age=TARGET.index % 50)
    result = pq.PACC().fit(table, "label").quantify(target, by=target.age // 10 * 10)
    assert "Error rates are learnt" not in str(result)


def test_copies_within_clusters_add_no_information():
    train = TRAIN[:500]
    copies = train.loc[train.index.repeat(4)]
    jittered = copies.assign(score=copies.score * (1 - 1e-6 * np.arange(len(copies)) / 2000))
    once = fitted(train, by=train.region)
    clustered = fitted(jittered, by=jittered.region, clusters=jittered.index.to_numpy())
    errors = [model.quantify(TARGET.score, by=TARGET.region).bse for model in (once, clustered)]
    assert_allclose(*errors, rtol=0.08)


def test_chunks_give_what_the_whole_table_gives():
    model = pq.PACC().fit(TRAIN[["x", "region", "label"]], "label", by="region")
    whole = model.quantify(TARGET, by="region")
    parts = model.quantify((TARGET[n : n + 1000] for n in range(0, 4000, 1000)), by="region")
    assert_allclose(parts.summary_frame().iloc[:, 2:], whole.summary_frame().iloc[:, 2:], atol=1e-6)


def test_without_the_column_the_intervals_allow_for_the_doubt():
    train, target = rows(0, 4000, 0.25), rows(1, 8000, 0.25)
    model = fitted(train)
    result = model.quantify(target.score, by=target.region)
    assumed = model.quantify(target.score, by=target.region, common_rates=True)
    assert_allclose(result.params, assumed.params)
    for own, holds in (result, True), (assumed, False):
        gap = own.difference()
        low, high = yes(gap.conf_int())[0]
        assert (low < 0.3 < high) == holds
        assert (own.t_test("south:yes - north:yes = 0.3").pvalues.item() > 0.05) == holds
    again = pq.Result.from_json(result.difference().to_json())
    assert_allclose(again.conf_int(), result.difference().conf_int())


def test_under_label_shift_the_allowance_is_mostly_left_out():
    model, widened = fitted(rows(0, 1000, 0)), []
    for seed in range(1, 31):
        target = rows(seed, 1000, 0)
        result = model.quantify(target.score, by=target.region, diagnose=False)
        widened.append("reach toward" in " ".join(result.uncertainty.notes))
    assert np.mean(widened) < 0.45


def test_the_fit_is_tested_in_each_group():
    """The two regions' misfits cancel, so that all the rows together pass."""
    train = TRAIN.assign(other=np.random.default_rng(2).normal(size=4000))
    target = rows(1, 4000, 0).assign(other=np.random.default_rng(3).normal(size=4000))
    target["other"] += np.where(target.region == "south", 0.3, -0.3)
    model = pq.PACC().fit(train.assign(x=rows(0, 4000, 0).x)[["x", "other", "label"]], "label")
    assert not model.quantify(target).diagnostics.rejected
    with pytest.warns(pq.AssumptionWarning, match="reproduces group '"):
        found = model.quantify(target, by="region").diagnostics
    assert (found.groups.pvalue[["north", "south"]] < 1e-4).all()
    assert found.features.index[0] == "other"


def test_a_group_is_tested_against_its_own_labelled_rows():
    model = fitted(TRAIN, by=TRAIN.region)
    assert model.quantify(TARGET.score, by=TARGET.region).diagnostics.groups.pvalue.min() > 0.01
    swapped = TARGET.region.map({"north": "south", "south": "north"})
    assert model.quantify(TARGET.score, by=swapped).diagnostics.rejected


def test_rates_of_many_like_classes_are_too_rough_to_learn_for_each_group():
    rng, y = np.random.default_rng(0), np.arange(1200) % 20
    scores = softmax(rng.normal(size=(1200, 20)) + 1.2 * np.eye(20)[y], axis=1)
    by = {"sex": rng.random(600) < 0.5}
    model = pq.EMQ("precomputed").fit(scores[:600], y[:600], by=by)
    own, common = (model.quantify(scores[600:], by=by, common_rates=on) for on in (False, True))
    assert_allclose(own.params, common.params)


@pytest.mark.parametrize("method", [pq.EMQ, pq.PCC])
def test_without_folds_each_group_still_gets_its_own_rates(method):
    def estimated(cv, **options):
        model = method(cv=cv).fit(TRAIN[["x"]], TRAIN.label, by=TRAIN.region)
        return model.quantify(TARGET[["x"]], by=TARGET.region, replicates=20, **options)

    result = estimated(None)
    low, high = yes(result.conf_int()).T
    assert (low < TRUTH).all()
    assert (high > TRUTH).all()
    assert_allclose(result.params, estimated(5).params)
    if method is pq.EMQ:
        assert_allclose(yes(result.params), TRUTH, atol=0.04)
        assert abs(yes(estimated(None, common_rates=True).params) - TRUTH).min() > 0.1
