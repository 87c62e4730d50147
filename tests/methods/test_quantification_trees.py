"""Quantification trees on worked examples, and what every learner does with held-out rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import StratifiedKFold

import pyquant as pq
from pyquant.data.features import TableEncoder
from support.data import blobs

X, Y = blobs(1, 300, [0.5, 0.5], 1.5)
TARGET, _ = blobs(2, 400, [0.8, 0.2], 1.5)

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.AssumptionWarning")


def stump(columns, labels, **options):
    model = pq.QuantificationTree(max_depth=1, cv=None, **options)
    return model.fit(np.column_stack(columns), labels)


def erring(false_positives, false_negatives):
    """A 0/1 feature for 20 negative rows and then 20 positive ones."""
    return np.r_[np.arange(20) < false_positives, np.arange(20) >= false_negatives].astype(float)


def test_the_criteria_choose_as_equations_39_and_40_say():
    # |FP − FN| is 2 and 1, and times FP + FN it is 4 and 11. Gini would take the first.
    columns, labels = [erring(2, 0), erring(6, 5)], np.repeat([0, 1], 20)
    assert_allclose(stump(columns, labels, criterion="error-balancing").predict([[0, 1]]), [0, 1])
    assert_allclose(stump(columns, labels).predict([[0, 1]]), [1, 0])
    assert_allclose(stump([erring(2, 0), erring(6, 6)], labels).predict([[0, 1]]), [0, 1])


def test_a_split_that_does_not_gain_is_not_made():
    # The node misses its 6 positives. The first split makes 2 + 2 errors, which balance. The
    # second would count 8 too many, so Δ < 0.
    labels = np.repeat([0, 1, 0, 1], [12, 2, 2, 4])
    assert_allclose(stump([np.arange(20) >= 14], labels).predict([[1]]), [0, 1])
    assert len(stump([np.arange(20) >= 6], labels).fitted_.scorer.trees[0].features) == 1


@pytest.mark.parametrize("shares", [[0.7, 0.3], [0.95, 0.05], [0.6, 0.3, 0.1]], ids=str)
@pytest.mark.parametrize("criterion", ["error-balancing", "classification-quantification"])
def test_the_errors_on_the_training_rows_cancel(criterion, shares):
    rows, y = blobs(7, 600, shares, 0.7, noise_columns=6)
    for model in (pq.QuantificationTree(), pq.QuantificationForest(n_estimators=10)):
        model.set_params(criterion=criterion, cv=None).fit(rows, y)
        assert_allclose(model.predict(rows), np.bincount(y) / 600, atol=0.005)


def test_the_criterion_that_counts_errors_makes_fewer():
    rows, y = blobs(8, 600, [0.5, 0.5], 2)
    new, hidden = blobs(9, 2000, [0.5, 0.5], 2)
    plain, mindful = (
        pq.QuantificationTree(criterion=criterion, cv=None).fit(rows, y).predict(new[hidden == 0])
        for criterion in ("error-balancing", "classification-quantification")
    )
    assert mindful[1] < plain[1] - 0.03


def test_a_tree_on_a_rare_word_passes_on_votes_to_keep_the_training_shares():
    # The word marks 10 of the 80 positives, so 70 of the other 190 rows are positive too.
    word, labels = (np.arange(200) < 10)[:, None] * 1.0, (np.arange(200) < 80) * 1
    model = pq.QuantificationTree(cv=None).fit(word, labels)
    assert_allclose(model.predict_samples(word, [[0], [199]])[:, 1], [1, 70 / 190])


def test_the_forest_is_the_mean_of_trees_on_their_own_features():
    rows, y = blobs(3, 200, [0.3, 0.3, 0.4], noise_columns=4)
    new, _ = blobs(4, 200, [0.6, 0.3, 0.1], noise_columns=4)
    forest = pq.QuantificationForest(n_estimators=5, cv=None).fit(rows, y)
    sets = forest._column_sets(7)
    assert {len(own) for own in sets} == {3}
    assert len({frozenset(own) for own in sets}) > 2
    alone = [pq.QuantificationTree(cv=None).fit(rows[:, s], y).predict(new[:, s]) for s in sets]
    assert_allclose(forest.predict(new), np.mean(alone, axis=0))


def test_sparse_rows_grow_the_same_forest():
    rows, new = np.maximum(X, 0), np.maximum(TARGET, 0)
    forest = pq.QuantificationForest(n_estimators=5, cv=None)
    dense = forest.fit(rows, Y).predict(new)
    assert_allclose(forest.fit(sparse.csr_array(rows), Y).predict(sparse.csr_array(new)), dense)


def test_adjust_corrects_the_folds_own_trees_by_their_held_out_rates():
    predicted, counts = np.empty(len(Y)), []
    for fitting, scoring in StratifiedKFold(5, shuffle=True, random_state=0).split(X, Y):
        tree = pq.QuantificationTree(cv=None).fit(X[fitting], Y[fitting])
        predicted[scoring] = tree.predict_samples(X, scoring[:, None])[:, 1]
        counts.append(tree.predict(TARGET)[1])
    tpr, fpr = predicted[Y == 1].mean(), predicted[Y == 0].mean()
    plain = pq.QuantificationTree().fit(X, Y).quantify(TARGET)
    adjusted = pq.QuantificationTree(adjust=True).fit(X, Y).quantify(TARGET)
    assert_allclose(plain.params, pq.QuantificationTree(cv=None).fit(X, Y).predict(TARGET))
    assert adjusted.params[1] == pytest.approx((np.mean(counts) - fpr) / (tpr - fpr))
    assert adjusted.bse[1] == pytest.approx(plain.bse[1] / (tpr - fpr), rel=0.2)
    assert "does not correct" in str(plain.summary())
    assert "does not correct" not in str(adjusted.summary())


def test_folds_that_lack_a_category_draw_the_same_features():
    table = pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "kind": [*"abcdefghij", *"yz" * 145]})
    encoded = TableEncoder(scale=False).fit_transform(table)
    forest = pq.QuantificationForest(n_estimators=6, max_features=5, adjust=True)
    expected = forest.fit(encoded, Y).predict(encoded[:100])
    assert_allclose(forest.fit(table, Y).predict(table[:100]), expected)


def test_refitting_and_a_validation_set_give_errors_too():
    tree = pq.QuantificationTree(cv=None)
    assert tree.fit(X, Y).quantify(TARGET, replicates=20).bse.between(0.02, 0.1).all()
    held_out = blobs(5, 300, [0.5, 0.5], 1.5)
    assert tree.fit(X, Y, validation=held_out).quantify(TARGET).bse.between(0.02, 0.1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "gini"}, "criterion"),
        ({"max_features": 0.5}, "max_features"),
        ({"cv": "oob"}, "fold count"),
        ({"cv": None, "adjust": True}, "cv cannot be None"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        pq.QuantificationForest(n_estimators=2, **options).fit(X, Y)
