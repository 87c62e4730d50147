"""Auto: its rule against a direct optimiser, and its behaviour where the truth is simulated."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

import pyquant as pq
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.methods.auto.groups import STRENGTHS, choose_strength
from pyquant.methods.auto.misfit import MisfitMeasure
from support.data import blobs, posteriors, shares_of

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

EVEN = np.full(3, 1 / 3)
SIGNS = np.tile(np.eye(3), 8) * 0.4  # eight weak signs of each class


def site(seed, n_rows, shares, habit=0.0):
    """Each sign is over- or under-reported throughout a site, by about `habit`."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, n_rows, p=shares)
    return SIGNS[y] + rng.normal(size=(n_rows, 24)) + habit * rng.normal(size=24), y


def sites(habit, shares=(EVEN,) * 6):
    parts = [site(10 + number, 250, own, habit) for number, own in enumerate(shares)]
    return *map(np.concatenate, zip(*parts, strict=True)), np.repeat(range(len(parts)), 250)


@cache
def fitted(method=pq.Auto):
    return method(LogisticRegression()).fit(*site(0, 2000, EVEN))


def notes(result):
    return " ".join(result.summary().notes)


def holds(result, truth):
    low, high = result.conf_int().to_numpy().T
    return (low <= truth) & (truth <= high)


@pytest.mark.parametrize("habit", [0, 0.15])
def test_the_estimate_maximises_the_stated_objective(habit):
    model, X = fitted(), site(1, 400, [0.6, 0.3, 0.1], habit)[0]
    scores, reference = model.fitted_.scorer(X)[:, :3], model.training_shares_
    correction = model._rule.judge(model.fitted_.rows(X), Samples.whole(400))
    assert (correction.misfit[0] > 1) == (habit > 0)
    inflation = 1 + 400 * (correction.corrected[0] ** 2 / (2000 * reference)).sum()
    prior = 3 * inflation * (correction.misfit[0] ** 2 - 0.5) * correction.counted[0]

    def loss(logits):
        shares = softmax([0, *logits])
        return -np.log(scores @ (shares / reference)).sum() - prior @ np.log(shares)

    best = minimize(loss, [0, 0], method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-12})
    assert_allclose(model.predict(X), softmax([0, *best.x]), atol=1e-6)


def test_a_gross_misfit_gives_the_count():
    X = site(1, 5000, EVEN)[0] + 50 * (np.arange(24) % 2)
    correction = fitted()._rule.judge(fitted().fitted_.rows(X), Samples.whole(5000))
    assert correction.prior_rows[0] > 1e6
    assert_allclose(correction.shares, correction.counted, atol=1e-3)


def test_the_count_of_the_training_rows_is_their_shares():
    scores, y = posteriors(0, 900, [0.7, 0.2, 0.1], 1.0)
    model = pq.Auto("precomputed").fit(scores, y)
    correction = model._rule.judge(model.fitted_.rows(scores), Samples.whole(900))
    assert_allclose(correction.counted[0], shares_of(y, 3), atol=1e-5)


def errors(method, shares, habit):
    targets = (site(seed, 800, shares, habit) for seed in range(1, 21))
    return np.mean([abs(fitted(method).predict(X) - shares_of(y, 3)) for X, y in targets])


def test_it_corrects_as_em_does_under_label_shift():
    auto, em, pcc = (errors(m, [0.7, 0.2, 0.1], 0) for m in (pq.Auto, pq.EMQ, pq.PCC))
    assert auto < 1.2 * em < pcc / 4


def test_it_holds_back_where_label_shift_fails():
    auto, em, pcc = (errors(m, [0.4, 0.3, 0.3], 0.4) for m in (pq.Auto, pq.EMQ, pq.PCC))
    assert auto < 0.7 * em
    assert auto < 1.3 * pcc


def test_misfit_is_rare_under_label_shift_even_if_rows_repeat():
    rng, alarms = np.random.default_rng(0), []
    for seed in range(20):
        probe = MisfitMeasure.learn(Labelled.build(*site(seed, 600, EVEN)), weigh_by_relevance=True)
        readings, shares = probe(site(seed + 50, 200, [0.8, 0.1, 0.1])[0]), np.r_[0.8, 0.1, 0.1]
        samples = Samples.from_positions([np.arange(200), rng.integers(200, size=3000)], 200)
        noise = probe.row_variance(readings, samples, np.array([shares] * 2)) + 0.66 / 200
        alarms.append(probe.misfit(samples.means(readings), noise) > 1)
    assert (np.sum(alarms, axis=0) <= 2).all()


@pytest.mark.parametrize("seed", range(6))
def test_predicted_labels_cannot_misfit_and_give_the_adjusted_count(seed):
    scores, y = posteriors(seed, 1000, [0.5, 0.5], 1.5)
    known, new = scores.argmax(axis=1), posteriors(9, 5000, [0.9, 0.1], 1.5)[0].argmax(axis=1)
    auto, acc = (m("precomputed", score_type="label").fit(known, y) for m in (pq.Auto, pq.ACC))
    assert_allclose(auto.predict(new), acc.predict(new), atol=0.005)
    assert "cannot contradict label shift" in notes(auto.quantify(new))


def test_the_summary_says_how_much_was_corrected_and_why():
    X = np.vstack([site(1, 600, [0.7, 0.2, 0.1], habit)[0] for habit in (0, 0.5)])
    result = fitted().quantify(X, by=np.repeat(["alike", "odd"], 600))
    alike, odd = (line for line in result.summary().notes if line.startswith("Correction"))
    assert re.search(r"'alike'.*no harmful misfit", alike)
    assert re.search(r"'odd'.*do not fit label shift", odd)
    (made, full), (held, possible) = (map(float, re.findall(r"([\d.]+)%", s)) for s in (alike, odd))
    assert made > 0.9 * full > 10
    assert held < 0.2 * possible
    assert result.bse["odd"].mean() > 2 * result.bse["alike"].mean()


@pytest.mark.parametrize("habit", [0, 0.5])
def test_the_summary_says_when_the_training_part_holds_an_allowance_for_shift(habit):
    result = fitted().quantify(site(1, 600, [0.7, 0.2, 0.1], habit)[0])
    assert ("training rows includes an allowance for shift" in notes(result)) == (habit > 0)


def test_the_forest_finds_what_a_linear_model_cannot():
    def rings(seed, shares):
        y = np.random.default_rng(seed).choice(2, 500, p=shares)
        return np.random.default_rng(seed + 1).normal(size=(500, 3)) * (1 + 3 * y[:, None]), y

    X, y = rings(2, [0.85, 0.15])
    result = pq.Auto(n_estimators=100).fit(*rings(0, [0.5, 0.5])).quantify(X)
    assert_allclose(result.params, shares_of(y, 2), atol=0.04)
    assert result.bse.max() < 0.04


@pytest.mark.parametrize("how", ["fraction", "oob", "splitter", "validation"])
def test_every_way_of_holding_rows_out(how):
    (X, y), (target, hidden) = blobs(0, 500, [0.5, 0.5]), blobs(1, 500, [0.8, 0.2])
    cv = {"fraction": 0.4, "oob": "oob", "splitter": GroupKFold(2), "validation": 5}[how]
    held_out = blobs(2, 300, [0.3, 0.7]) if how == "validation" else None
    model = pq.Auto(cv=cv, n_estimators=20).fit(
        X, y, groups=np.arange(500) % 3, validation=held_out
    )
    assert_allclose(model.predict(target), shares_of(hidden, 2), atol=0.04)


def test_groups_widen_intervals_until_new_sites_are_covered():
    X, y, groups = sites(0.3)
    model = pq.Auto(LogisticRegression()).fit(X, y, groups=groups)
    plain = pq.EMQ(LogisticRegression()).fit(X, y)
    targets = [site(seed, 500, EVEN, 0.3)[0] for seed in range(30, 50)]
    covered, textbook = (
        np.mean([holds(m.quantify(new, diagnose=False), EVEN) for new in targets])
        for m in (model, plain)
    )
    assert textbook < 0.7 < 0.85 < covered
    assert "the 6 training groups" in notes(model.quantify(targets[0]))


@pytest.mark.parametrize("classifier", [None, LogisticRegression()], ids=["own", "given"])
def test_groups_that_differ_only_in_shares_add_little(classifier):
    X, y, groups = sites(0, [[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]] * 2)
    target = site(1, 500, [0.2, 0.6, 0.2])[0]
    grouped, plain = (
        pq.Auto(classifier, n_estimators=30).fit(X, y, groups=g).quantify(target)
        for g in (groups, None)
    )
    assert_allclose(grouped.params, plain.params, atol=1e-9)
    assert (grouped.bse < 1.4 * plain.bse).all()


def test_groups_strengthen_the_prior_against_a_shift_that_cannot_be_seen(tmp_path):
    rng, y = np.random.default_rng(0), np.tile([0, 1], 2000)
    groups = np.arange(4000) // 200
    said = (rng.normal(size=4000) + y + rng.normal(0, 0.4, 20)[groups] > 0.5).astype(int)
    grouped, plain = (
        pq.Auto("precomputed", score_type="label").fit(said, y, groups=g) for g in (groups, None)
    )
    target = (rng.normal(size=400) + y[:400] + 0.4 > 0.5).astype(int)
    assert abs(grouped.predict(target)[0] - 0.5) < abs(plain.predict(target)[0] - 0.5) / 2
    assert re.search(r"times the usual size.*had seen them", notes(grouped.quantify(target)))
    grouped.save(tmp_path / "model.pyquant")
    loaded = pq.load(tmp_path / "model.pyquant")
    assert_allclose(*(m.quantify(target).summary_frame() for m in (loaded, grouped)))


def test_a_strength_must_gain_surely_and_enough():
    def chosen(gains):
        errors = np.ones((4, len(STRENGTHS)))
        errors[:, STRENGTHS.index(16)] -= gains
        return STRENGTHS[choose_strength(errors, np.full(4, 100))]

    assert chosen([0.2, 0.25, 0.2, 0.3]) == 16
    assert chosen([0.9, -0.1, 0.1, 0]) == 1
    assert chosen([0.02] * 4) == 1


def test_groups_may_be_a_column_and_may_lack_a_class():
    X, y, groups = sites(0.2, [EVEN, [0.5, 0.5, 0], [0.5, 0.5, 0]])
    table = pd.DataFrame(X).add_prefix("sign").assign(site=np.array(["a", "b", "c"])[groups])
    frozen = FrozenEstimator(LogisticRegression().fit(table.iloc[:, :24], y))
    for classifier in (LogisticRegression(), frozen):
        result = pq.Auto(classifier).fit(table, y, groups="site").quantify(table.iloc[:250, :24])
        assert holds(result, EVEN).all()


@pytest.mark.parametrize(("same", "message"), [(0, "one value"), (1, "one class")])
def test_groups_that_show_nothing_are_reported(same, message):
    scores, y = posteriors(0, 200, [0.5, 0.5])
    with pytest.warns(pq.DataWarning, match=message):
        pq.Auto("precomputed").fit(scores, y, groups=y * same)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_estimators": 1}, "n_estimators"),
        ({"cv": None}, "cv cannot"),
        ({"score_type": "label"}, "only"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        pq.Auto(**options).fit(*blobs(0, 100, [0.5, 0.5]))
