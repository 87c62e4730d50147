"""`Auto.quantify(labels=...)`: a few labelled rows of the target."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import pyquant as pq
from pyquant.design.stratified import StratifiedDesign
from pyquant.methods.auto.labels import Audit
from support.data import blobs, posteriors, shares_of

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

SHARES = np.array([0.7, 0.2, 0.1])
NEW, HIDDEN = posteriors(1, 600, SHARES, 1.5)


@pytest.fixture(scope="module")
def model():
    return pq.Auto("precomputed").fit(*posteriors(0, 400, [1 / 3] * 3, 1.5))


def first(count, labels=HIDDEN):
    return np.where(np.arange(len(labels)) < count, labels, np.nan)


def test_the_difference_estimator_by_hand():
    ill = np.array([0.2, 0.8, 0.2, 0.8])
    audit = Audit.of(
        np.c_[1 - ill, ill], StratifiedDesign(np.array([1.0, 3, 1, 3])), np.r_[0, 1, -1, -1]
    )
    assert audit.shares[1] == pytest.approx(0.65 + (-0.2 + 3 * 0.2) / 4)
    # 0.2 × 0.8 and a floor of 1/8; half of the rows unseen; an effective size of 16/10.
    assert audit.covariance[1, 1] == pytest.approx((0.16 + 1 / 8) * 0.5 / 1.6)


def test_labels_for_every_row_give_the_plain_shares(model):
    truth = shares_of(HIDDEN, 3)
    sample, population = (
        model.quantify(NEW, labels=HIDDEN, estimand=name) for name in ("sample", "population")
    )
    assert_allclose(sample.params, truth, atol=1e-9)
    assert_allclose(sample.conf_int(), np.c_[truth, truth], atol=1e-6)
    assert_allclose(population.bse, np.sqrt(truth * (1 - truth) / 600), rtol=1e-6)
    assert population.estimand == "population"


def test_labels_for_every_row_of_a_survey_give_its_design_errors(model):
    rng, clusters = np.random.default_rng(0), np.argsort(np.argsort(HIDDEN)) // 20
    weights = rng.uniform(1, 3, 600)
    result = model.quantify(NEW, labels=HIDDEN, weights=weights, clusters=clusters)
    share = np.average(HIDDEN == 0, weights=weights)
    totals = np.bincount(clusters, weights * ((HIDDEN == 0) - share)) / weights.sum()
    assert result.params[0] == pytest.approx(share)
    assert result.bse[0] == pytest.approx(np.sqrt(30 * totals.var(ddof=1)), rel=0.03)


def test_more_labels_give_smaller_errors(model):
    errors = [model.quantify(NEW, labels=labels).bse for labels in (None, first(100), first(400))]
    assert (np.diff(errors, axis=0) < 0).all()


def test_labels_repair_a_shift_that_the_scores_hide():
    model, found = pq.Auto("precomputed").fit(*posteriors(0, 500, [0.5, 0.5], 1.5)), []
    for seed in range(1, 41):
        X, y = blobs(seed, 600, [0.8, 0.2], 1.5, 0)
        scores = softmax(1.5 * (X + np.array([0, 0.6])), axis=1)
        results = [model.quantify(scores, labels=v, diagnose=False) for v in (None, first(150, y))]
        found.append([[*r.conf_int().iloc[1], r.params[1]] for r in results])
    low, high, estimates = np.transpose(found)
    without, with_labels = ((low < 0.2) & (high > 0.2)).mean(axis=1)
    assert without < 0.5 < 0.85 <= with_labels
    assert abs(estimates[1] - 0.2).mean() < abs(estimates[0] - 0.2).mean() / 3


def test_labels_in_one_group_leave_the_other_uncertain(model):
    result = model.quantify(NEW, labels=first(300), by=np.arange(600) >= 300, estimand="sample")
    assert_allclose(result.params[False], shares_of(HIDDEN[:300], 3), atol=1e-9)
    assert result.bse[True].min() > 0.01
    assert "labels of 300 target rows" in " ".join(result.summary().notes)
    assert result.difference().bse.min() > 0.01


def test_the_result_can_be_stored(model):
    result = model.quantify(NEW, labels=first(50))
    assert_allclose(pq.Result.from_json(result.to_json()).summary_frame(), result.summary_frame())


def test_counts_repeat_labelled_rows(model):
    counts = np.arange(600) % 3
    counted = model.quantify(NEW, labels=first(90), freq_weights=counts)
    repeated = model.quantify(NEW.repeat(counts, axis=0), labels=first(90).repeat(counts))
    assert_allclose(counted.summary_frame(), repeated.summary_frame(), atol=1e-6)


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_labels_as_a_column_of_text(dtype):
    names, columns = np.array(["a", "b", "c"]), ["u", "v", "w", "x"]
    (X, y), (new, hidden) = blobs(0, 300, [1 / 3] * 3), blobs(1, 200, SHARES)
    model = pq.Auto(n_estimators=10).fit(pd.DataFrame(X, columns=columns), names[y])
    known = pd.Series(names[hidden]).where(np.arange(200) < 199).astype(dtype)
    result = model.quantify(pd.DataFrame(new, columns=columns).assign(cause=known), labels="cause")
    assert_allclose(result.params, shares_of(hidden, 3), atol=0.006)


def test_labels_speak_where_the_scores_know_nothing():
    noise = np.random.default_rng(0).dirichlet([5] * 3, 600)
    model = pq.Auto("precomputed").fit(noise, np.arange(600) % 3)
    low, high = model.quantify(noise[::-1], labels=first(200)).conf_int().to_numpy().T
    assert ((low < SHARES) & (high > SHARES) & (high - low < 0.2)).all()


def test_labels_that_were_not_drawn_at_random_are_reported(model):
    with pytest.warns(pq.AssumptionWarning, match="chosen at random"):
        result = model.quantify(NEW, labels=np.where(HIDDEN == 2, HIDDEN, np.nan))
    assert "chosen at random" in str(result.warnings)
    assert "chosen at random" not in str(model.quantify(NEW, labels=first(60)).warnings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": first(0)}, "missing in every row"),
        ({"labels": HIDDEN[:50]}, "50 values for 600 rows"),
        ({"labels": np.nan_to_num(first(50), nan=-1)}, "None or NaN.*-1"),
        ({"labels": "cause"}, "names a column"),
        ({"labels": first(50), "weights": np.arange(600) >= 50}, "weight of zero"),
        ({"labels": first(50), "estimand": "all"}, "estimand"),
    ],
)
def test_bad_labels_are_named(model, options, message):
    with pytest.raises(ValueError, match=message):
        model.quantify(NEW, **options)
