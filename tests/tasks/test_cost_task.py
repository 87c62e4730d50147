import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import pyquant as pq
from pyquant.tasks import CAQ, CT, GUT, MMAQ, MSPCAQ, PCAQ, ClassTotals
from support.data import blobs, posteriors

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.IdentificationWarning")
EVERY = [CT, GUT, CAQ, PCAQ, MSPCAQ, MMAQ, ClassTotals]


def cases(seed, n_rows, shares, separation=1.5):
    """Class k costs 10 + 30k on average, whatever the scores."""
    scores, y = posteriors(seed, n_rows, shares, separation)
    return scores, y, np.random.default_rng(seed + 1000).gamma(4, (10 + 30 * y) / 4)


def labels_with_rates(tpr, fpr):
    """Predicted and true labels of 100 rows in each class."""
    return np.r_[np.arange(100) < 100 * fpr, np.arange(100) < 100 * tpr] * 1, np.repeat([0, 1], 100)


def test_the_gross_up_of_the_review_is_a_quarter():
    predicted, costs = np.arange(50) < 20, np.arange(50.0)  # 40% predicted, and ACC says 50%
    training = labels_with_rates(0.7, 0.1)
    plain = CT("precomputed").fit(*training).predict(predicted * 1, costs)
    grossed = GUT("precomputed", quantifier="ACC").fit(*training).predict(predicted * 1, costs)
    np.testing.assert_allclose(plain, [costs[20:].sum(), costs[:20].sum()])
    assert grossed[1] == pytest.approx(1.25 * plain[1])


def test_pcaq_is_equations_72_to_75():
    scores, y, _ = cases(0, 500, [0.5, 0.5])
    new, _, costs = cases(1, 400, [0.7, 0.3])
    p = pq.PACC("precomputed").fit(scores, y).predict(new)[1]
    for policy in ("X", "T50", "MAX"):
        rule = getattr(pq, policy)("precomputed").fit(scores, y)
        (threshold,), (tpr,), (fpr,) = rule.thresholds_, rule.tpr_, rule.fpr_
        precision = p * tpr / (p * tpr + (1 - p) * fpr)
        above = costs[new[:, 1] >= threshold].mean()
        average = ((1 - p) * above - (1 - precision) * costs.mean()) / (precision - p)
        model = PCAQ("precomputed", policy=policy).fit(scores, y)
        assert model.predict(new, costs)[1] == pytest.approx(400 * p * average)
        found = model.quantify(new, costs, statistic="average", replicates=20)
        assert found.params[1] == pytest.approx(average)


def test_the_sweeps_equal_loops_over_thresholds():
    scores, y, _ = cases(0, 200, [0.5, 0.5])
    new, _, costs = cases(1, 300, [0.7, 0.3])
    p = pq.PACC("precomputed").fit(scores, y).predict(new)[1]
    sweep, line = [], []
    for threshold in scores[:, 1]:
        passed, above = scores[:, 1] >= threshold, costs[new[:, 1] >= threshold]
        tpr, fpr = passed[y == 1].mean(), passed[y == 0].mean()
        precision = p * tpr / (p * tpr + (1 - p) * fpr)
        if len(above) >= 30:
            line.append(((1 - precision) / precision, above.mean() / precision))
            if passed.sum() >= 70 and tpr > fpr:
                excess = (1 - p) * above.mean() - (1 - precision) * costs.mean()
                sweep.append(excess / (precision - p))
    median = MSPCAQ("precomputed", max_width=None, min_validation=70.0).fit(scores, y)
    assert median.predict(new, costs)[1] == pytest.approx(300 * p * np.median(sweep))
    intercept = np.polyfit(*np.transpose(line), 1)[1]
    mixture = MMAQ("precomputed").fit(scores, y)
    assert mixture.predict(new, costs)[1] == pytest.approx(300 * p * intercept)


def test_the_width_rule_tracks_the_real_spread_of_each_threshold():
    """Keeping only the narrowest interval beats the threshold of T50, which wastes rows."""
    errors = []
    for seed in range(60):
        scores, y, _ = cases(seed, 300, [0.5, 0.5], 2)
        new, truth, costs = cases(seed + 100, 300, [0.5, 0.5], 2)
        models = MSPCAQ("precomputed", max_width=1), PCAQ("precomputed", policy="T50")
        found = [model.fit(scores, y).predict(new, costs)[1] for model in models]
        errors.append(abs(np.array(found) - costs @ truth))
    narrowest, half = np.mean(errors, axis=0)
    assert narrowest < 0.9 * half


@pytest.mark.parametrize(("top", "average"), [("half", 30), (1, 40), (2.0, 30), (30, 20)])
def test_caq_averages_the_surest_rows(top, average):
    scores, y, _ = cases(0, 200, [0.5, 0.5])
    new, costs = np.array([0.9, 0.8, 0.8, 0.6, 0.2]), [40, 30, 10, 0, 5]
    result = CAQ("precomputed", top=top).fit(scores[:, 1], y)
    result = result.quantify(new, costs, statistic="average", replicates=20)
    assert result.params[1] == pytest.approx(average)


@pytest.mark.parametrize("method", EVERY)
def test_known_totals_are_recovered_with_costs_missing(method):
    biased = method in (CT, GUT, CAQ)  # these need a nearly perfect classifier
    scores, y, _ = cases(0, 4000, [0.5, 0.5], 4 if biased else 1.5)
    new, truth, costs = cases(1, 8000, [0.8, 0.2], 4 if biased else 1.5)
    partly = pd.Series(costs, dtype="Float64").where(np.arange(8000) % 4 > 0)
    result = method("precomputed").fit(scores, y).quantify(new, partly, replicates=20)
    np.testing.assert_allclose(result.params, np.bincount(truth, costs), rtol=0.08)
    assert "2,000 rows have no cost" in " ".join(result.notes)
    assert (result.variance_parts().to_numpy() > 0).all()


def test_training_costs_correct_k_totals_when_cost_follows_the_score():
    (X, y), (X_new, truth) = blobs(0, 6000, [1 / 3] * 3, 1.5), blobs(1, 9000, [0.6, 0.3, 0.1], 1.5)
    train, new = (pd.DataFrame(rows).assign(cost=np.exp(rows[:, 0] / 2)) for rows in (X, X_new))
    totals = np.bincount(truth, new.cost)
    model = ClassTotals(cv=0.5).fit(train, y, costs="cost")
    assert model.classifier_[-1].n_features_in_ == 4
    assert abs(model.predict(new, "cost") - totals).max() < 0.02 * totals.sum()
    blind = ClassTotals().fit(X, y).predict(X_new, new.cost)
    assert abs(blind - totals).max() > 0.05 * totals.sum()
    with pytest.warns(pq.AssumptionWarning, match="correlated"):
        GUT().fit(train, y, costs="cost")


@pytest.mark.parametrize("model", [PCAQ("precomputed"), GUT("precomputed", quantifier="EMQ")])
def test_standard_errors_match_the_spread_over_new_samples(model):
    estimates, errors = [], []
    for seed in range(150):
        scores, y = posteriors(seed, 200, [0.5, 0.5], 1.5)
        new, _, costs = cases(seed + 500, 1000, [0.7, 0.3])
        estimates.append(model.fit(scores, y).predict(new, costs)[1])
        if seed < 5:
            errors.append(model.quantify(new, costs, replicates=100).bse[1])
    assert np.mean(errors) == pytest.approx(np.std(estimates), rel=0.25)


@pytest.mark.parametrize("method", EVERY)
def test_counts_weights_groups_and_pickles(method):
    X, y = blobs(0, 300, [0.5, 0.5])
    model = pickle.loads(pickle.dumps(clone(method(LinearSVC())).fit(softmax(X, axis=1), y)))
    rows, counts = softmax(blobs(1, 400, [0.6, 0.4])[0], axis=1), np.arange(400) % 3
    costs, side = 1 + rows[:, 2], np.arange(400) % 2
    repeated = np.repeat(np.arange(400), counts)
    expected = [
        model.predict(rows[own], costs[own])
        for own in (repeated[side[repeated] == g] for g in (0, 1))
    ]
    options = {"by": side, "replicates": 20}
    counted = model.quantify(rows, costs, freq_weights=counts, **options)
    np.testing.assert_allclose(counted.params, np.ravel(expected))
    one, other = (
        model.quantify(rows, costs, weights=scale * counts, population_size=798, **options)
        for scale in (1, 50)
    )
    np.testing.assert_allclose(one.summary_frame(), other.summary_frame())
    np.testing.assert_allclose(one.params, 2 * counted.params, rtol=0.1)


SCORES, LABELS, _ = cases(0, 200, [0.5, 0.5])
LOW = np.tile([0.99, 0.01], (40, 1))


@pytest.mark.parametrize(
    ("model", "costs", "options", "message"),
    [
        (GUT("precomputed"), np.ones(40), {}, "No row with a cost is predicted in class 1"),
        (CAQ("precomputed"), np.ones(40), {"by": ["a"] * 40}, "In group 'a'"),
        (PCAQ("precomputed"), np.ones(40), {}, "predicted positive"),
        (MSPCAQ("precomputed", min_predicted=41), np.ones(40), {}, "No threshold"),
        (MMAQ("precomputed", min_predicted=41), np.ones(40), {}, "two thresholds"),
        (ClassTotals("precomputed"), np.ones(40), {"statistic": "average"}, "share of class 1"),
        (CT("precomputed"), [None] * 40, {}, "missing in every row"),
        (CT("precomputed"), -np.ones(40), {}, "negative"),
        (CT("precomputed"), ["$5"] * 40, {}, "must be numbers"),
        (CT("precomputed"), np.ones(39), {}, "39 values for 40 rows"),
        (CT("precomputed"), np.ones(40), {"weights": np.ones(40)}, "population_size"),
        (GUT(quantifier=pq.ACC(LogisticRegression())), None, {}, "left as None"),
        (PCAQ(policy="Y"), None, {}, "policy"),
    ],
)
def test_the_lack_of_an_estimate_is_explained(model, costs, options, message):
    with pytest.raises(ValueError, match=message):
        model.fit(SCORES, LABELS).quantify(LOW, costs, **options)


def test_binary_methods_refuse_more_classes():
    with pytest.raises(ValueError, match="Use ClassTotals"):
        PCAQ().fit(*blobs(0, 60, [1 / 3] * 3))


def test_few_costs_give_open_intervals_however_many_rows_there_are():
    model = ClassTotals("precomputed").fit(*cases(0, 500, [0.5, 0.5])[:2])
    scores, _, costs = cases(1, 300, [0.7, 0.3])
    with pytest.warns(pq.IdentificationWarning, match="so few rows"):
        few = model.quantify(scores, np.where(np.arange(300) < 29, costs, np.nan), replicates=20)
    np.testing.assert_array_equal(few.conf_int(), [[0, np.inf], [0, np.inf]])
    enough = model.quantify(scores, np.where(np.arange(300) < 30, costs, np.nan), replicates=20)
    assert np.isfinite(enough.conf_int().to_numpy()).all()


def test_rows_with_no_predicted_label_are_left_out_of_the_shares():
    model = CT("precomputed").fit(["a"] * 45 + ["b"] * 55, ["a"] * 50 + ["b"] * 50)
    said = np.array(["a"] * 60 + ["b"] * 20 + [None] * 20)
    with pytest.warns(pq.DataWarning, match="20 of 100"):
        assert model.predict(said, np.full(100, 2.0)) == pytest.approx([150, 50])
