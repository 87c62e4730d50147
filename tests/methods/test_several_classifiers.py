"""MCMQ against its members, each fitted alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import pyquant as pq
from pyquant.scores.stored_forest import ForestClassifier
from support.data import blobs

X, Y = blobs(1, 400, [0.4, 0.3, 0.3], 1.5)
TARGET, _ = blobs(2, 300, [0.6, 0.3, 0.1], 1.5)


@pytest.mark.parametrize("merge", ["median", "mean"])
def test_merges_every_method_on_every_classifier(merge):
    classifiers, methods = [None, GaussianNB()], [pq.ACC, pq.EMQ, pq.DMy]
    alone = [method(own).fit(X, Y).predict(TARGET) for own in classifiers for method in methods]
    expected = getattr(np, merge)(alone, axis=0)
    model = pq.MCMQ(classifiers, [method() for method in methods], merge=merge).fit(X, Y)
    assert_allclose(model.predict(TARGET), expected / expected.sum(), atol=1e-7)


def test_the_default_forest_is_scikit_learns():
    own, peer = (
        forest(5, random_state=0).fit(X, Y) for forest in (ForestClassifier, RandomForestClassifier)
    )
    assert_allclose(own.predict_proba(TARGET), peer.predict_proba(TARGET), atol=1e-6)


def test_copies_of_one_member_do_not_shrink_its_error():
    twice = pq.MCMQ([LinearSVC()] * 2, ["PACC"] * 2).fit(X, Y).quantify(TARGET)
    assert_allclose(twice.bse, pq.PACC(LinearSVC()).fit(X, Y).quantify(TARGET).bse, rtol=1e-5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (pq.MCMQ(["precomputed"]), "cross-fits"),
        (pq.MCMQ([]), "number of classifiers"),
        (pq.MCMQ(methods=["KingLu"]), "must read a classifier's outputs"),
        (pq.MCMQ(methods=["MS"]), "binary method"),
        (pq.MCMQ(methods=[pq.PACC(bounds={0: 0.2})]), "bounds"),
    ],
)
def test_bad_options_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)
