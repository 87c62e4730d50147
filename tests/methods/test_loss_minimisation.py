"""The structural SVM against every labelling, and the stochastic optimisers against a search."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.svm import LinearSVC

import pyquant as pq
from pyquant.data.features import TableEncoder
from pyquant.methods.svm import labellings
from support.data import blobs

Y = np.array([1, 1, 1, 1, 0, 0, 0, 0, 0, 0])
X = np.random.default_rng(0).normal(size=(10, 2)) + 1.5 * Y[:, None]
LABELLINGS = np.array(list(product([0, 1], repeat=10)))


def stated_loss(name, predicted, weights):
    """From the shares, not from the counts of errors."""
    n, p, q = weights.sum(), weights @ Y / weights.sum(), predicted @ weights / weights.sum()
    recall, tnr = (((predicted == c) * (c == Y)) @ weights / weights[c == Y].sum() for c in (1, 0))
    ps, qs = ((share * n + 0.5) / (n + 1) for share in (p, q))
    kld = ps * np.log(ps / qs) + (1 - ps) * np.log((1 - ps) / (1 - qs))
    nas, ba = 1 - abs(p - q) / max(p, 1 - p), (recall + tnr) / 2
    nss = 1 - (1 - nas) ** 2
    return {
        "ae": 100 * abs(p - q),
        "rae": 50 * (abs(ps - qs) / ps + abs(ps - qs) / (1 - ps)),
        "kld": kld,
        "nkld": 100 * (2 * np.exp(kld) / (1 + np.exp(kld)) - 1),
        "q": 100 * (1 - 2 * recall * nas / np.maximum(recall + nas, 1e-12)),
        "q2": 100 * (1 - 5 * ba * nss / (4 * ba + nss)),
        "own": 20 * np.maximum(4 * (1 - recall), 6 * (1 - tnr)),
    }[name]


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("ae", pq.SVMAE()),
        ("rae", pq.SVMRAE()),
        ("kld", pq.SVMKLD()),
        ("nkld", pq.SVMNKLD()),
        ("rae", pq.StructuralSVM("rae")),
        ("q", pq.SVMQ()),
        ("q", pq.StructuralSVM(C=0.003)),
        ("q2", pq.SVMQ(beta=2, classification="balanced-accuracy", quantification="nss")),
        ("own", pq.StructuralSVM(lambda tp, fp, fn, tn: 20 * max(fp, fn))),
    ],
)
@pytest.mark.parametrize("balance", [False, True])
def test_equals_cvxpy_on_all_1024_constraints(name, model, balance):
    import cvxpy as cp

    rows = np.column_stack([(X - X.mean(axis=0)) / X.std(axis=0), np.ones(10)])
    rows *= np.where(Y, 5 / 4, 5 / 6)[:, None] ** balance
    differences = 50 / 10 * 2 * (Y - LABELLINGS) @ rows
    w, slack = cp.Variable(3), cp.Variable()
    margins = [differences @ w >= stated_loss(name, LABELLINGS, np.ones(10)) - slack]
    cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + model.C * slack), margins).solve(cp.CLARABEL)
    model.set_params(cv=None, tol=1e-10, balance=balance).fit(X, Y)
    assert abs(w.value).max() > 1e-3
    assert_allclose(model.coef_, w.value[:2], atol=2e-3 * abs(w.value).max())
    if not balance:
        assert model.intercept_ == pytest.approx(w.value[2], abs=2e-3 * abs(w.value).max())


def rare_class(seed, n, separation):
    y = (np.arange(n) < n // 20) * 1
    return np.random.default_rng(seed).normal(size=(n, 3)) + [separation, 0, 0] * y[:, None], y


@pytest.mark.filterwarnings("ignore::pyquant.IdentificationWarning")
def test_the_published_objective_can_be_least_at_no_rule_at_all():
    assert not pq.SVMQ(balance=False, cv=None, C=100).fit(*rare_class(0, 600, 1.5)).coef_.any()


@pytest.mark.parametrize("separation", [0.3, 2])
@pytest.mark.parametrize(
    "model", [pq.SVMQ(), pq.SVMRAE(), pq.SVMNKLD(), pq.NEMSIS("negkld", steps=300)], ids=repr
)
def test_a_rare_class_is_counted(model, separation):
    rows, y = rare_class(0, 1000, separation)
    model.set_params(cv=None).fit(rows, y)
    assert model.predict(rows)[1] == pytest.approx(0.05)
    assert model.predict(rare_class(1, 4000, separation)[0])[1] == pytest.approx(0.05, abs=0.02)
    gap = rows[y == 1].mean(axis=0) - rows[y == 0].mean(axis=0)
    assert model.coef_ @ gap > 0.8 * np.linalg.norm(model.coef_) * np.linalg.norm(gap)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_rows_tied_at_the_threshold_split_their_votes(container):
    rows, y = blobs(1, 500, [0.5, 0.5])
    rows, weights = container(np.where(rows > 1.5, rows, 0)), 1 + np.arange(500) % 3
    model = pq.SVMQ(cv=None).fit(rows, y, weights)
    assert 0 < model.predict(container(np.zeros((1, 3))))[1] < 1
    count = model.predict_samples(rows, [np.arange(500).repeat(weights)])[0, 1]
    assert count == pytest.approx(np.average(y, weights=weights))


def test_the_threshold_of_ones_own_loss_is_where_that_is_least():
    rows, y = blobs(2, 200, [0.7, 0.3], 1)
    model = pq.StructuralSVM(lambda tp, fp, fn, tn: max(fp, 3 * fn) / 2, cv=None).fit(rows, y)
    scores = TableEncoder().fit_transform(rows) @ model.coef_

    def loss(cut):
        return max((scores[y == 0] > cut).sum(), 3 * (scores[y == 1] <= cut).sum())

    assert loss(-model.intercept_) == min(map(loss, scores))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_with_the_error_rate_it_is_the_ordinary_svm(container, weighted):
    rows, y = blobs(1, 300, [0.7, 0.3])
    weights = np.random.default_rng(0).uniform(0.5, 1.5, 300) if weighted else np.ones(300)
    model = pq.StructuralSVM(lambda tp, fp, fn, tn: (fp + fn) / 3, C=0.6, tol=1e-7, cv=None)
    model.set_params(balance=False).fit(container(rows), y, weights)
    plain = LinearSVC(C=100 * 0.6 / 300, loss="hinge", tol=1e-8, max_iter=10**6, random_state=0)
    encoded = TableEncoder().fit_transform(container(rows))
    plain.fit(encoded, y, weights / weights.mean())
    expected = [*plain.coef_[0], *plain.intercept_]
    assert_allclose([*model.coef_, model.intercept_], expected, atol=0.1 if weighted else 0.01)


def test_a_large_class_is_searched_to_within_the_rounding(monkeypatch):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], [900, 300])
    loss, costs = pq.SVMQ()._loss(), rng.normal(0.1, 0.1, 1200)

    def violation():
        rows, _ = labellings.LossTable.build(loss, labels, np.ones(1200)).worst(costs)
        fp, fn = np.bincount(labels[rows], minlength=2)
        return loss(300 - fn, fp, fn, 900 - fp) - costs[rows].sum()

    exact = violation()
    monkeypatch.setattr(labellings, "EXACT_ROWS", 256)
    assert 0.99 * exact < violation() <= exact


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (pq.StructuralSVM("hinge"), "'q', 'ae'"),
        (pq.StructuralSVM(lambda tp, fp, fn, tn: tp + tn), "Negate a score"),
        (pq.StructuralSVM(lambda tp, fp, fn, tn: 1 - tp / (tp + fp)), "NaN .* tp=0, fp=0, fn=4"),
        (pq.StructuralSVM(lambda tp, fp, fn, tn: max(fp, fn) / tp), "NaN .* tp=0"),
        (pq.SVMQ(max_iter=2), "did not converge"),
        (pq.SVMQ(classification="auc"), "classification"),
        (pq.SVMAE(balance="yes"), "balance"),
        (pq.SVMAE(C=0), "C must be"),
        (pq.NEMSIS("cqreward"), "'bakld'"),
        (pq.SCAN("q"), "'cqreward'"),
    ],
)
def test_bad_options_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.set_params(cv=None).fit(X, Y)


def scores(tpr, tnr, p):
    q = p * tpr + (1 - p) * (1 - tnr)
    ba, nss = (tpr + tnr) / 2, 1 - ((p - q) / max(p, 1 - p)) ** 2
    kld = p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))
    return {
        "negkld": -kld,
        "bakld": 0.7 * ba - 0.3 * kld,
        "q": 5 * ba * nss / (4 * ba + nss),
        "cqreward": ba / (2 - nss),
        "bkreward": ba / (1 + kld),
    }


@pytest.mark.parametrize(
    "model",
    [
        pq.NEMSIS("negkld"),
        pq.NEMSIS("bakld", tradeoff=0.7),
        pq.NEMSIS("q", beta=2),
        pq.SCAN("cqreward"),
        pq.SCAN("bkreward"),
    ],
    ids=lambda model: model.measure,
)
def test_stochastic_optimisers_find_the_best_threshold(model):
    """Balanced accuracy alone would call 31% positive, and plain accuracy 7%."""
    from scipy.stats import norm

    y = np.repeat([0, 1], [3400, 600])
    x = np.concatenate([norm.ppf((np.arange(n) + 0.5) / n) for n in (3400, 600)]) + 1.4 * y
    cuts = np.linspace(-1, 3, 2000)
    tpr, tnr = norm.sf(cuts - 1.4), norm.cdf(cuts)
    best = scores(tpr, tnr, 0.15)[model.measure].argmax()
    called = (
        model.set_params(cv=None, steps=1500, batch_size=256)
        .fit(x[:, None], y)
        .predict(x[:, None])[1]
    )
    assert model.coef_[0] > 0
    assert called == pytest.approx(0.15 * tpr[best] + 0.85 * (1 - tnr[best]), abs=0.012)
