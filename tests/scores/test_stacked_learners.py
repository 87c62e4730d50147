"""The array forms of the logistic regression and the forest, and their stack."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

from pyquant._threads import limited_to
from pyquant.design.labelled import Labelled
from pyquant.design.training import Reading
from pyquant.scores.calibration import Stack
from pyquant.scores.forest import Forest, arrays_of, grow_forest
from pyquant.scores.linear import Logistic, choose_penalty, plain_output
from support.data import blobs

X, Y = blobs(1, 300, [0.4, 0.3, 0.3])
NEW = blobs(2, 200, [0.4, 0.3, 0.3])[0]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_forest_votes_as_its_scikit_learn_trees_do(form):
    trees = [DecisionTreeClassifier(max_depth=d, random_state=0).fit(X, Y) for d in (1, 4, None)]
    on_thresholds = np.tile(trees[2].tree_.threshold[:, None], (1, X.shape[1]))
    rows = np.vstack([NEW, on_thresholds])
    forest = Forest.join([arrays_of(tree) for tree in trees], 3)
    expected = np.mean([tree.predict_proba(rows) for tree in trees], axis=0)
    assert_allclose(forest.probabilities(form(rows)), expected, atol=1e-6)


def test_a_damaged_forest_is_refused():
    forest = Forest.join([arrays_of(DecisionTreeClassifier(max_depth=3).fit(X, Y))], 3)
    for damage in ({"links": forest.links + 99}, {"links": forest.links * 0}, {"n_classes": 2}):
        with pytest.raises(ValueError, match="damaged"):
            replace(forest, **damage)
    with pytest.raises(ValueError, match="more than 1 columns"):
        forest.probabilities(NEW[:, :1])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_deep_trees_on_many_blocks_of_rows_and_threads(form):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(21_001, 30)) * (rng.random((21_001, 30)) < 0.2)
    grower = DecisionTreeClassifier(max_features=3, min_samples_leaf=2)
    trees = [clone(grower).set_params(random_state=s).fit(rows[:300], Y) for s in range(5)]
    forest = pickle.loads(pickle.dumps(Forest.join([arrays_of(tree) for tree in trees], 3)))
    with limited_to(1):
        alone = forest.probabilities(form(rows))
    with limited_to(3):
        assert_array_equal(forest.probabilities(form(rows)), alone)
    assert_allclose(alone, np.mean([t.predict_proba(rows) for t in trees], axis=0), atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("apart", ["clusters", "folds"])
def test_no_tree_scores_a_row_whose_twin_it_saw(apart, form):
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(150, 3)).repeat(2, axis=0), rng.integers(2, size=150).repeat(2)
    clusters = np.arange(300) // 2 if apart == "clusters" else None
    folds = list(KFold(3).split(rows)) if apart == "folds" else None
    data = Labelled.build(form(rows), labels, Reading(by_position=True), clusters=clusters)
    votes = grow_forest(data, 30, folds, 0, None)[1]
    assert (votes.argmax(axis=1) == labels).mean() < 0.65


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_only_the_marked_trees_vote(form, monkeypatch):
    monkeypatch.setattr("pyquant.scores.forest.ROWS_AT_ONCE", 48)
    trees = [DecisionTreeClassifier(max_depth=d, random_state=0).fit(X, Y) for d in (2, 5, None)]
    forest, rows = Forest.join([arrays_of(tree) for tree in trees], 3), NEW[:197]
    marks = np.random.default_rng(0).random((3, 197)) < 0.4
    expected = np.einsum("ti,tik->ik", marks, [tree.predict_proba(rows) for tree in trees])
    voters = np.packbits(marks, axis=1, bitorder="little")
    assert_allclose(forest.votes(form(rows), voters), expected, atol=1e-6)


def test_threads_do_not_change_the_learners(monkeypatch):
    monkeypatch.setattr("pyquant._threads.WORK_PER_THREAD", 100)
    monkeypatch.setattr("pyquant.scores.forest.FEW_ROWS", 0)
    monkeypatch.setattr("pyquant.scores.linear.SMALL_FIT", 0)
    data, found = Labelled.build(X, Y), []
    for threads in (1, 3):
        with limited_to(threads):
            linear = choose_penalty(data, list(KFold(3).split(X)))[1]
            found.append([linear, grow_forest(data, 12, None, 0, None)[1]])
    assert_array_equal(*found)


def test_sparse_rows_reach_the_same_linear_model():
    expected = LogisticRegression(C=0.1, tol=1e-10).fit(X, Y).predict_proba(NEW)
    data = Labelled.build(sparse.csr_array(X), Y)
    assert_allclose(
        Logistic.learn(data, np.arange(300), 0.1).probabilities(NEW), expected, atol=1e-3
    )


@pytest.mark.parametrize("present", [[0, 1, 2], [0, 2]])
def test_the_linear_model_is_scikit_learns(present):
    rows = np.flatnonzero(np.isin(Y, present))
    expected = LogisticRegression(C=0.1).fit(X[rows], Y[rows]).predict_proba(NEW)
    found = Logistic.learn(Labelled.build(X, Y), rows, 0.1).probabilities(NEW)
    assert_allclose(found[:, present], expected, atol=1e-6)


@pytest.mark.parametrize("labels", [Y, Y > 0])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", ["probability", "decision"])
def test_plain_outputs_are_scikit_learns(labels, intercept, kind):
    model = LogisticRegression(fit_intercept=intercept).fit(X, labels)
    rows = np.vstack([NEW, 1e4 * NEW])
    expected = model.predict_proba(rows) if kind == "probability" else model.decision_function(rows)
    assert_allclose(plain_output(model, rows, kind), expected, atol=1e-11)
    for odd in (NEW[:, :2], np.where(NEW > 2, np.nan, NEW), sparse.csr_array(NEW)):
        assert plain_output(model, odd, kind) is None  # scikit-learn then says what is wrong


def test_the_penalty_is_strong_for_noise_and_weak_for_a_faint_column():
    folds, noise = list(KFold(3).split(X)), np.random.default_rng(0).normal(size=(300, 40))
    assert choose_penalty(Labelled.build(noise, Y), folds)[0] == 0.01
    assert choose_penalty(Labelled.build(X / 20, Y), folds)[0] >= 100


def test_the_stack_matches_a_direct_optimiser():
    logits = np.stack([X[:, :3], np.tanh(X[:, :3] - 1)])
    weights = np.random.default_rng(0).uniform(1, 3, 300)

    def logs(t):
        return log_softmax(t[0] * logits[0] + t[1] * logits[1] + [0, *t[2:]], axis=1)

    def loss(t):
        fit = weights @ logs(t)[np.arange(300), Y] / weights.mean()
        return ((t[:2] - 0.5) ** 2).sum() / 2 - fit

    best = minimize(loss, np.zeros(4), bounds=[(0, None)] * 2 + [(None, None)] * 2, tol=1e-13).x
    found = Stack.learn(logits, Y, weights).probabilities(logits)
    assert_allclose(found, np.exp(logs(best)), atol=1e-4)


def test_a_member_that_is_always_wrong_is_dropped():
    stack = Stack.learn(np.stack([NEW[:, :3][np.arange(300) % 200], -X[:, :3]]), Y, np.ones(300))
    assert stack.slopes[1] == 0
