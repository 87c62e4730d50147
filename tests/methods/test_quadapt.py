"""QuaDapt on scores of the shape that it assumes."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import pyquant as pq


def simulated(seed, n, share, merging):
    y = (np.arange(n) < share * n) * 1
    power = np.random.default_rng(seed).random(n) ** merging
    return np.where(y, power, 1 - power), y


@pytest.mark.parametrize("base", ["DyS", "ACC", pq.SORD()], ids=str)
@pytest.mark.parametrize("measure", ["topsoe", "hellinger", "probsymm", "sord"])
def test_it_follows_a_classifier_that_has_become_worse(measure, base):
    training, (target, _) = simulated(0, 1000, 0.5, 0.1), simulated(1, 20_000, 0.2, 0.5)
    model = pq.QuaDapt("precomputed", base=base, measure=measure).fit(*training)
    assert model.predict(target)[1] == pytest.approx(0.2, abs=0.02)
    assert pq.PACC("precomputed").fit(*training).predict(target)[1] > 0.33


def test_one_factor_gives_the_mean_scores_of_the_formula():
    # U^m has the mean 1/(1 + m): 0.8 for the second class, and so 0.2 for the first.
    model = pq.QuaDapt("precomputed", base="PACC", merging_factors=[0.25])
    model.fit(*simulated(0, 200, 0.5, 0.1))
    assert model.predict(np.array([0.3, 0.4]))[1] == pytest.approx(0.25, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (pq.QuaDapt(pq.DyS()), "base="),
        (pq.QuaDapt(base="HDx"), "must read a classifier's outputs"),
        (pq.QuaDapt(base=pq.DyS(LogisticRegression())), "no classifier of its own"),
        (pq.QuaDapt(merging_factors=[0.5, 2]), "merging factor"),
        (pq.QuaDapt(merging_factors=[]), "merging_factors"),
    ],
)
def test_bad_options_are_named(model, message):
    scores, y = simulated(0, 50, 0.5, 0.1)
    with pytest.raises(ValueError, match=message):
        model.fit(scores[:, None], y)
