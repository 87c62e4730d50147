"""Every container and kind of supplied scores gives what the plain array gives."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import pyquant as pq
from support.data import posteriors, shares_of

NAMES = np.array(["ant", "bee", "cow"])
(P, Y), (P_NEW, Y_NEW) = posteriors(0, 600, [1 / 3] * 3), posteriors(1, 900, [0.1, 0.3, 0.6])
(B, YB), (B_NEW, YB_NEW) = posteriors(2, 600, [0.5, 0.5]), posteriors(3, 900, [0.8, 0.2])


def by_hand(train, labels, target):
    rates = np.array([train[labels == k].mean(axis=0) for k in range(train.shape[1])])
    return np.linalg.solve(rates.T, target.mean(axis=0))


def crisp(scores):
    return np.eye(scores.shape[1])[scores.argmax(axis=1)]


MATRICES = {
    "array": lambda p: p,
    "fortran": np.asfortranarray,
    "strided": lambda p: np.repeat(p, 2, axis=0)[::2],
    "float32": lambda p: p.astype(np.float32),
    "big-endian": lambda p: p.astype(">f8"),
    "rounded": lambda p: p.round(3),
    "lists": lambda p: p.tolist(),
    "numbered frame": pd.DataFrame,
    "named frame": lambda p: pd.DataFrame(p, columns=NAMES)[["cow", "ant", "bee"]],
    "prefixed frame": lambda p: pd.DataFrame(p, columns=".pred_" + NAMES).iloc[:, ::-1],
    "nullable frame": lambda p: pd.DataFrame(p, columns=NAMES).astype("Float64"),
    "polars": lambda p: pl.DataFrame(dict(zip(NAMES[::-1], p.T[::-1], strict=True))),
}


@pytest.mark.parametrize("target", MATRICES)
@pytest.mark.parametrize("train", ["array", "numbered frame", "prefixed frame", "polars"])
def test_matrices_of_probabilities(train, target):
    model = pq.PACC("precomputed").fit(MATRICES[train](P), NAMES[Y])
    scores, tolerance = MATRICES[target](P_NEW), 1e-4 if target == "rounded" else 1e-6
    assert model.predict(scores) == pytest.approx(by_hand(P, Y, P_NEW), abs=tolerance)
    mean = model.fitted_.scorer.mean(pq.data.tables.as_table(scores))
    assert mean == pytest.approx(P_NEW.mean(axis=0), abs=tolerance)


COLUMNS = {
    "vector": lambda p: p[:, 1].copy(),
    "view": lambda p: p[:, 1],
    "column": lambda p: p[:, 1:],
    "series": lambda p: pd.Series(p[:, 1], name="score"),
    "frame": lambda p: pd.DataFrame({"p_bee": p[:, 1]}),
    "first class": lambda p: pd.Series(p[:, 0], name="p_ant"),
}


@pytest.mark.parametrize("form", COLUMNS.values(), ids=COLUMNS)
def test_one_column_of_probabilities(form):
    model = pq.PCC("precomputed").fit(form(B), NAMES[YB])
    assert model.predict(form(B_NEW)) == pytest.approx(B_NEW.mean(axis=0))
    assert model.fitted_.scorer.mean(form(B_NEW)) == pytest.approx(B_NEW.mean(axis=0))


@pytest.mark.parametrize(
    "classes", [NAMES[:2], np.array([0, 1]), np.array([-1.0, 1.0]), np.array([False, True])]
)
@pytest.mark.parametrize("form", [np.asarray, list, pd.Series, pd.Categorical, pl.Series])
def test_labels(classes, form):
    model = pq.ACC("precomputed").fit(form(classes[B.argmax(axis=1)]), classes[YB])
    estimate = model.predict(form(classes[B_NEW.argmax(axis=1)]))
    assert estimate == pytest.approx(by_hand(crisp(B), YB, crisp(B_NEW)))


@pytest.mark.parametrize("form", [np.log, lambda p: np.log(p[:, 1] / p[:, 0])])
def test_decision_values_are_cut_at_zero_or_calibrated(form):
    counted = pq.ACC("precomputed").fit(form(B), YB).predict(form(B_NEW))
    assert counted == pytest.approx(by_hand(crisp(B), YB, crisp(B_NEW)))
    estimate = pq.EMQ("precomputed").fit(form(B), YB).predict(form(B_NEW))
    assert estimate == pytest.approx(shares_of(YB_NEW, 2), abs=0.03)


def test_unnamed_columns_follow_the_order_of_the_categories():
    labels = pd.Categorical(NAMES[Y], NAMES[::-1])
    estimate = pq.PACC("precomputed").fit(P[:, ::-1], labels).predict(P_NEW[:, ::-1])
    assert estimate == pytest.approx(by_hand(P, Y, P_NEW)[::-1])


def test_score_type_settles_what_a_column_holds():
    votes = B.argmax(axis=1)
    model = pq.CC("precomputed", score_type="probability").fit(votes, NAMES[YB])
    assert model.predict(np.array([1, 1, 1, 0])) == pytest.approx([0.25, 0.75])


def test_a_target_frame_may_hold_other_columns():
    target = pd.DataFrame(P_NEW, columns=NAMES).assign(region=np.arange(900) % 2)
    result = pq.PCC("precomputed").fit(P, NAMES[Y]).quantify(target, by="region")
    assert result.params[1].to_numpy() == pytest.approx(P_NEW[1::2].mean(axis=0))


@pytest.mark.parametrize(
    ("scores", "labels", "message"),
    [
        (B.argmax(axis=1), NAMES[YB], "ambiguous"),
        (100 * B[:, 1], YB, "ambiguous"),
        (100 * P, Y, "percentages"),
        (P / 2, Y, "not 1"),
        (P[:, :2], Y, "2 columns for 3 classes"),
        (P[:, 0], Y, "not among the classes"),
        (pd.DataFrame(P, columns=list("xyz")), NAMES[Y], "do not name each class"),
        (sparse.csr_array(P), Y, "dense"),
    ],
)
def test_ambiguous_training_scores_are_refused(scores, labels, message):
    with pytest.raises(ValueError, match=message):
        pq.ACC("precomputed").fit(scores, labels)


def test_scores_for_the_other_class_are_refused():
    model = pq.PACC("precomputed").fit(pd.Series(B[:, 1], name="p_bee"), NAMES[YB])
    with pytest.raises(ValueError, match="fitted on scores for class 'bee'"):
        model.predict(pd.Series(B_NEW[:, 0], name="p_ant"))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -0.5, 1.5])
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, lambda p: p[:, 1].copy()])
def test_a_bad_value_deep_in_the_target_is_found(bad, layout):
    scores = np.tile(B_NEW, (200, 1))
    scores[170_001] = 1 - bad, bad
    model = pq.PACC("precomputed").fit(layout(B), YB)
    for read in (model.predict, model.fitted_.scorer.mean):
        with pytest.raises(ValueError, match="position 170001"):
            read(layout(scores))


@pytest.mark.parametrize("form", ["array", "fortran", "float32", "rounded", "named frame"])
def test_the_mean_of_many_rows_makes_no_copy(form):
    scores = MATRICES[form](np.tile(P_NEW, (1500, 1)))
    scorer = pq.PACC("precomputed").fit(P, NAMES[Y]).fitted_.scorer
    tracemalloc.start()
    scorer.mean(scores)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < np.asarray(scores).nbytes / 4


@pytest.mark.parametrize("order", [["well", "ill"], ["low", "middle", "high"], [10, 2, 9]], ids=str)
def test_columns_sorted_by_label_are_not_read_in_category_order(order):
    scores, codes = posteriors(0, 300, np.full(len(order), 1 / len(order)))
    y, by_label = pd.Categorical.from_codes(codes, order), np.argsort(order)
    with pytest.raises(ValueError, match="sorted by label"):
        pq.PCC("precomputed").fit(scores[:, by_label], y)
    named = pd.DataFrame(scores[:, by_label], columns=sorted(order))
    for given in (scores, named):
        assert_allclose(pq.PCC("precomputed").fit(given, y).predict(given), scores.mean(axis=0))


def test_overwriting_the_training_scores_leaves_the_model_alone():
    scores, y = posteriors(0, 300, [0.5, 0.5])
    target, model = scores.copy(), pq.PACC("precomputed").fit(scores, y)
    expected = model.quantify(target).bse
    scores[:] = 0.5
    assert_allclose(model.quantify(target).bse, expected)
