"""Many groups share the work on the training rows, and get what each would get alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from pyquant.inference import linearisation, training_error
from support.data import posteriors

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")


@pytest.mark.parametrize("k", [2, 9])
@pytest.mark.parametrize("clustered", [False, True])
def test_two_of_many_groups_have_the_covariance_of_those_two_alone(k, clustered):
    clusters = np.arange(900) // 6 if clustered else None
    model = pq.PACC("precomputed").fit(*posteriors(0, 900, np.full(k, 1 / k)), clusters=clusters)
    scores, by = posteriors(1, 4000, np.full(k, 1 / k))[0], np.arange(4000) % 40
    many = model.quantify(scores, by=by, strata=by, diagnose=False)
    two = model.quantify(scores[by < 2], by=by[by < 2], strata=by[by < 2], diagnose=False)
    assert_allclose(many.cov_params().iloc[: 2 * k, : 2 * k], two.cov_params(), atol=1e-12)


@pytest.mark.parametrize("clustered", [False, True])
def test_groups_taken_a_few_at_a_time_have_the_covariance_of_all_at_once(monkeypatch, clustered):
    rng = np.random.default_rng(0)

    def posteriors(labels):
        odds = np.exp(1.5 * (rng.normal(size=(len(labels), 3)) + 1.5 * np.eye(3)[labels]))
        return odds / odds.sum(axis=1, keepdims=True)

    y, by = np.arange(900) % 3, np.arange(60 * 100) // 100
    classes = np.concatenate([rng.choice(3, 100, p=p) for p in rng.dirichlet([2] * 3, 60)])
    design = {"sample_weight": rng.uniform(1, 3, 900), "clusters": np.arange(900) // 5}
    model = pq.EMQ("precomputed").fit(posteriors(y), y, **(design if clustered else {}))
    target = posteriors(classes)
    whole = model.quantify(target, by=by)
    for module in (linearisation, training_error):
        monkeypatch.setattr(module, "LARGEST_KEPT", 0)
    monkeypatch.setattr(training_error, "DIRECTIONS", 50)
    in_turn = model.quantify(target, by=by)
    np.testing.assert_allclose(in_turn.conf_int(), whole.conf_int(), atol=1e-9)
    exact = whole.cov_params().to_numpy()
    between = exact[by[::100].repeat(3)[:, None] != by[::100].repeat(3)]
    np.testing.assert_allclose(in_turn.cov_params(), exact, atol=1e-3 * abs(between).max())
    assert not np.array_equal(in_turn.cov_params(), exact)
