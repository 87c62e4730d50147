"""Auto: its rule against a direct optimiser, and its behaviour where the truth is simulated."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import norm
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold

import pyquant as pq
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.methods.auto import sites as site_model
from pyquant.scores.kernel_ridge import KernelRidge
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


def judged(model, X, samples=None):
    rows = model.fitted_.rows(X)
    samples = Samples.whole(len(X)) if samples is None else samples
    return model._rule.judge(model._rule.means(rows, samples), samples.sizes)


def test_under_label_shift_it_is_the_mean_posterior_at_the_stated_mode():
    model, X = fitted(), site(1, 400, [0.6, 0.3, 0.1])[0]
    assert judged(model, X).weight[0] == 0
    scores, reference = model.fitted_.scorer(X)[:, :3], model.training_shares_
    count = scores.mean(axis=0)
    prior = 3 * (1 + 400 * (count**2 / (2000 * reference)).sum()) * count

    def loss(logits):
        shares = softmax([0, *logits])
        return -np.log(scores @ (shares / reference)).sum() - prior @ np.log(shares)

    best = minimize(loss, [0, 0], method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-12})
    joint = scores * softmax([0, *best.x]) / reference
    assert_allclose(model.predict(X), (joint.T / joint.sum(axis=1)).mean(axis=1), atol=1e-6)


def test_at_a_new_site_it_is_the_posterior_mean_by_brute_force():
    scores, y = posteriors(0, 2000, [0.7, 0.3], 1.2)
    model = site_model.SiteModel.learn(Labelled.build(scores, y))
    means, variances = (np.array([f(scores[y == c, 1]) for c in (0, 1)]) for f in (np.mean, np.var))
    count, noise, effect, grid = 0.38, 0.002, 0.05, np.linspace(-4, 5, 9001)
    density = np.zeros(len(grid))
    for centre, spread in ((y.mean(), site_model.NEAR), (0.5, site_model.ANYWHERE / 3)):
        binomial = centre * (1 - centre)
        within = variances @ [1 - centre, centre] + site_model.LEAST_DOUBT * binomial
        for node in site_model.NODES:
            t = effect * np.exp(site_model.LOG_SPREAD * node)
            prior = norm.pdf(node) * norm.pdf(grid, centre, np.sqrt((spread + t) * binomial))
            expected = means[0] + grid * (means[1] - means[0])
            density += prior * norm.pdf(count, expected, np.sqrt((noise + t) * within))
    found = model.shares(np.array([[1 - count, count]]), np.array([noise]), np.array([effect]))[0]
    assert found[0, 1] == pytest.approx(grid @ density / density.sum(), abs=1e-6)


def test_the_votes_of_the_training_rows_give_their_shares():
    scores, y = posteriors(0, 900, [0.7, 0.2, 0.1], 1.0)
    found = judged(pq.Auto("precomputed").fit(scores, y), scores)
    assert_allclose(found.votes[0], shares_of(y, 3), atol=1e-5)


def test_the_rule_and_the_summary_test_the_same_misfit():
    model, X = fitted(), site(1, 1000, EVEN, 0.3)[0]
    rows, (test, columns) = model.fitted_.rows(X), model._rule.misfits[0]
    means = rows[:, columns].mean(axis=0, keepdims=True)
    excess = test.test(means, EVEN[None], np.array([0.001]))[0][0] * means[0, -1]
    result = model.quantify(X)
    assert np.sqrt(excess) == pytest.approx(result.diagnostics.effect_size, rel=0.01)
    assert str(result.summary()).count("misfit") == 1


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
    rng, weights = np.random.default_rng(0), []
    for seed in range(30):
        X = site(seed + 50, 200, [0.8, 0.1, 0.1])[0]
        samples = Samples.from_positions([np.arange(200), rng.integers(200, size=3000)], 200)
        weights.append(judged(fitted(), X, samples).weight)
    assert (np.mean(weights, axis=0) < 0.05).all()


def test_new_sites_are_covered_without_groups():
    shares = np.random.default_rng(0).dirichlet([3, 3, 3], 20)
    targets = [(site(seed, 500, own, 0.3)[0], own) for seed, own in enumerate(shares, 30)]
    covered, textbook = (
        np.mean([holds(fitted(m).quantify(X, diagnose=False), own) for X, own in targets])
        for m in (pq.Auto, pq.EMQ)
    )
    assert textbook < 0.7 < 0.9 < covered


@pytest.mark.parametrize("novel", [0, 250])
def test_a_class_that_training_lacks_is_reported_and_allowed_for(novel):
    rng, y = np.random.default_rng(0), np.tile([0, 1], 500)
    known, alike = (rng.normal(size=(1000, 6)) + 2 * np.eye(6)[y] for _ in range(2))
    strange = rng.normal(size=(novel, 6)) + np.array([0, 3, 5, 0, 0, 0])
    result = pq.Auto(n_estimators=30).fit(known, y).quantify(np.vstack([alike, strange]))
    least = re.findall(r"At least (\d+)% of the rows resemble no", notes(result))
    assert [8 <= int(share) <= 20 for share in least] == [True] * (novel > 0)
    assert holds(result, 0.5).all()


def test_the_labels_that_it_asks_for_would_halve_the_intervals():
    result = fitted().quantify(site(1, 5000, EVEN, 0.4)[0])
    (count,) = re.findall(r"about (\d+) target rows would halve it: choose_rows", notes(result))
    width = np.diff(result.conf_int()).mean()
    assert 3.92 * np.sqrt(2 / 9 / int(count)) == pytest.approx(width / 2, rel=0.15)
    assert "choose_rows" not in notes(fitted().quantify(site(1, 400, EVEN)[0]))


@pytest.mark.parametrize("design", [{}, {"weights": "w", "by": "part"}, {"clusters": "village"}])
@pytest.mark.parametrize("form", ["chunks", "dask"])
def test_chunks_give_the_answer_of_the_whole_table(design, form):
    X, y = site(0, 600, EVEN)
    model = pq.Auto(n_estimators=10).fit(pd.DataFrame(X).add_prefix("sign"), y)
    parts = [site(1, 400, [0.6, 0.3, 0.1], habit)[0] for habit in (0, 0.1, 0.5)]
    parts[2][:80] += 6 * (np.arange(24) % 2)
    rows = np.arange(1200)
    table = pd.DataFrame(np.vstack(parts)).add_prefix("sign")
    table = table.assign(w=1 + rows % 3, part=rows // 400, village=rows // 30)
    chunks = (table[first : first + 250] for first in range(0, 1200, 250))
    if form == "dask":
        chunks = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=3)
    whole, streamed = (model.quantify(own, **design) for own in (table, chunks))
    assert_allclose(streamed.summary_frame(), whole.summary_frame(), atol=1e-6)
    assert "as for a new site" in notes(streamed)


def test_clusters_widen_the_intervals_at_a_new_site():
    X, y = site(1, 600, EVEN, 0.15)
    plain, clustered = (
        fitted().quantify(X, clusters=own) for own in (None, 2 * y + y.cumsum() % 2)
    )
    assert (clustered.bse > 1.3 * plain.bse).all()


def test_the_kernel_learner_is_a_weighted_ridge_regression():
    (X, y), weights, rows = blobs(0, 300, EVEN), 1 + np.arange(300) % 3, np.arange(300)
    data = Labelled.build(X, y, sample_weight=weights)
    model, held_out = KernelRidge.learn(data, rows, [(rows[:200], rows[200:])], 0)
    waves, ridge = np.cos(X @ model.frequencies + model.phases), Ridge(model.penalty)
    assert_allclose(
        model(X), ridge.fit(waves, np.eye(3)[y], data.weights).predict(waves), atol=1e-4
    )
    ridge.fit(waves[:200], np.eye(3)[y[:200]], data.weights[:200])
    assert_allclose(held_out[200:], ridge.predict(waves[200:]), atol=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_predicted_labels_cannot_misfit_and_give_the_adjusted_count(seed):
    scores, y = posteriors(seed, 1000, [0.5, 0.5], 1.5)
    known, new = scores.argmax(axis=1), posteriors(9, 5000, [0.9, 0.1], 1.5)[0].argmax(axis=1)
    auto, acc = (m("precomputed", score_type="label").fit(known, y) for m in (pq.Auto, pq.ACC))
    assert_allclose(auto.predict(new), acc.predict(new), atol=0.005)
    assert "these outputs cannot contradict" in notes(auto.quantify(new))


def test_the_summary_says_how_much_was_corrected_and_why():
    X = np.vstack([site(1, 600, [0.7, 0.2, 0.1], habit)[0] for habit in (0, 0.5)])
    result = fitted().quantify(X, by=np.repeat(["alike", "odd"], 600))
    alike, odd = (line for line in result.summary().notes if line.startswith("Correction"))
    assert re.search(r"'alike'.*assuming label shift", alike)
    assert re.search(r"'odd'.*as for a new site", odd)
    counts = fitted().fitted_.scorer(X)[:600, :3].mean(axis=0)
    assert f"moved {abs(result.params['alike'] - counts).sum() / 2:.1%}" in alike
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


def test_groups_guard_against_a_shift_that_cannot_be_seen(tmp_path):
    rng, y = np.random.default_rng(0), np.tile([0, 1], 2000)
    groups = np.arange(4000) // 200
    said = (rng.normal(size=4000) + y + rng.normal(0, 0.4, 20)[groups] > 0.5).astype(int)
    grouped, plain = (
        pq.Auto("precomputed", score_type="label").fit(said, y, groups=g) for g in (groups, None)
    )
    target = (rng.normal(size=400) + y[:400] + 0.4 > 0.5).astype(int)
    assert abs(grouped.predict(target)[0] - 0.5) < abs(plain.predict(target)[0] - 0.5) / 2
    assert re.search(r"which the errors count.*had seen them", notes(grouped.quantify(target)))
    grouped.save(tmp_path / "model.pyquant")
    loaded = pq.load(tmp_path / "model.pyquant")
    assert_allclose(*(m.quantify(target).summary_frame() for m in (loaded, grouped)))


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


def test_a_leaning_angle_has_the_share_as_its_mean():
    shares, errors = np.array([0.02, 0.3, 0.5, 0.9]), np.array([0.06, 0.2, 0.3, 0.1])
    centres = site_model.angles(shares) + site_model.leans(shares, errors**2)
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    means = np.average(np.sin(centres + nodes[:, None] * errors) ** 2, axis=0, weights=weights)
    assert_allclose(means, shares)


def test_at_a_new_site_a_small_shares_interval_leans_down():
    result = fitted().quantify(site(1, 1000, [0.15, 0.25, 0.6], habit=0.25)[0], estimand="sample")
    centres = site_model.angles(result.conf_int().to_numpy()).mean(axis=1)
    assert "as for a new site" in notes(result)
    assert centres[0] < site_model.angles(result.params[0]) - 0.002


def test_groups_with_their_own_rates_say_that_they_allow_for_a_new_site():
    sex = {"sex": np.arange(900) % 2}
    model = pq.Auto(LogisticRegression()).fit(*site(0, 900, EVEN), by=sex)
    assert "how a new site can differ" in notes(model.quantify(site(1, 900, EVEN, 0.3)[0], by=sex))
