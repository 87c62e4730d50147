"""`quantify(labels=...)`: training rows from elsewhere, and a few labelled rows of the target."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.tree import DecisionTreeClassifier

import pyquant as pq
from pyquant.data.fingerprints import fingerprints
from support import saved
from support.data import blobs, posteriors, shares_of

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

HASHES = [938079, 664233]
SHARES = np.array([0.7, 0.2, 0.1])
NEW, HIDDEN = posteriors(1, 600, SHARES, 1.5)


@pytest.fixture(scope="module")
def model():
    return pq.EMQ("precomputed").fit(*posteriors(0, 400, [1 / 3] * 3, 1.5))


def first(count, labels=HIDDEN):
    return np.where(np.arange(len(labels)) < count, labels, np.nan)


def test_labels_for_every_row_give_the_plain_shares(model):
    truth = shares_of(HIDDEN, 3)
    sample, population = (
        model.quantify(NEW, labels=HIDDEN, estimand=name) for name in ("sample", "population")
    )
    assert_allclose(sample.params, truth, atol=1e-9)
    assert_allclose(sample.conf_int(), np.c_[truth, truth], atol=1e-6)
    assert_allclose(population.bse, np.sqrt(truth * (1 - truth) / 599), rtol=1e-6)
    assert population.estimand == "population"


def test_labels_for_every_row_of_a_survey_give_its_design_errors(model):
    rng, clusters = np.random.default_rng(0), np.argsort(np.argsort(HIDDEN)) // 20
    weights = rng.uniform(1, 3, 600)
    result = model.quantify(NEW, labels=HIDDEN, weights=weights, clusters=clusters)
    share = np.average(HIDDEN == 0, weights=weights)
    totals = np.bincount(clusters, weights * ((HIDDEN == 0) - share)) / weights.sum()
    assert result.params[0] == pytest.approx(share)
    assert result.bse[0] == pytest.approx(np.sqrt(30 * totals.var(ddof=1)))


def test_more_labels_give_smaller_errors(model):
    errors = [model.quantify(NEW, labels=first(count)).bse for count in (100, 400, 600)]
    assert (np.diff(errors, axis=0) < 0).all()


def test_labels_repair_a_shift_that_the_scores_hide():
    model, found = pq.EMQ("precomputed").fit(*posteriors(0, 500, [0.5, 0.5], 1.5)), []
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
    assert "300 have a label" in " ".join(result.summary().notes)
    assert result.difference().bse.min() > 0.01


def test_counts_repeat_labelled_rows(model):
    counts = np.arange(600) % 3
    counted = model.quantify(NEW, labels=first(90), freq_weights=counts)
    rows = np.random.default_rng(0).permutation(np.arange(600).repeat(counts))
    repeated = model.quantify(NEW[rows], labels=first(90)[rows])
    assert_allclose(counted.summary_frame(), repeated.summary_frame(), atol=1e-6)


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_labels_as_a_column_of_text(dtype):
    names, columns = np.array(["a", "b", "c"]), ["u", "v", "w", "x"]
    (X, y), (new, hidden) = blobs(0, 300, [1 / 3] * 3), blobs(1, 200, SHARES)
    model = pq.PACC().fit(pd.DataFrame(X, columns=columns), names[y])
    known = pd.Series(names[hidden]).where(np.arange(200) < 199).astype(dtype)
    result = model.quantify(pd.DataFrame(new, columns=columns).assign(cause=known), labels="cause")
    assert_allclose(result.params, shares_of(hidden, 3), atol=0.006)


def test_labels_speak_where_the_scores_know_nothing():
    noise = np.random.default_rng(0).dirichlet([5] * 3, 600)
    model = pq.EMQ("precomputed").fit(noise, np.arange(600) % 3)
    low, high = model.quantify(noise[::-1], labels=first(200)).conf_int().to_numpy().T
    assert ((low < SHARES) & (high > SHARES) & (high - low < 0.2)).all()


@pytest.mark.parametrize("kept", ["in memory", "saved", "pickled"])
def test_rows_that_were_also_fitted_count_once(kept, tmp_path):
    X, y = blobs(0, 2000, [0.6, 0.4], 0.3)
    model = pq.ACC(DecisionTreeClassifier()).fit(X[:200], y[:200])  # it knows those by heart
    if kept == "saved":
        model = pq.Auto(n_estimators=10).fit(X[:200], y[:200])
        expected = model.quantify(X, labels=first(200, y)).summary_frame()
        model.save(tmp_path / "model.pyquant")
        model = pq.load(tmp_path / "model.pyquant")
        assert_allclose(model.quantify(X, labels=first(200, y)).summary_frame(), expected)
    elif kept == "pickled":
        model = pickle.loads(pickle.dumps(model))
    result = model.quantify(X, labels=first(200, y))
    assert result.bse[0] > 0.9 * np.sqrt(0.24 / 200)
    assert result.accuracy().estimate[0] < 0.7


def test_fitted_rows_with_no_held_out_output_are_refused():
    X, y = blobs(0, 2000, [0.6, 0.4], 0.3)
    model = pq.CC(DecisionTreeClassifier(), cv=None).fit(X[:200], y[:200])
    with pytest.raises(ValueError, match="also used to fit"):
        model.quantify(X, labels=first(200, y))


def test_a_model_with_no_record_of_its_training_rows_is_refused():
    known = np.where(np.arange(len(saved.target("PACC"))) < 30, "Malaria", None)
    with pytest.raises(ValueError, match="Fit and save it again"):
        pq.load(saved.KEPT / "PACC.pyquant").quantify(saved.target("PACC"), labels=known)


def test_the_hashes_in_saved_models_do_not_change():
    rows = pd.DataFrame({"age": [30, 41], "sex": ["f", None]})
    assert fingerprints(rows, 1000).tolist() == HASHES
    assert fingerprints(rows.astype({"age": float, "sex": "category"}), 1000).tolist() == HASHES


def test_a_class_that_training_lacks_is_added(model):
    truth = np.where(np.arange(600) % 10 == 0, 7, HIDDEN)
    result = model.quantify(NEW, labels=first(300, truth))
    assert list(result.params.index) == [0, 1, 2, 7]
    assert result.params[7] == pytest.approx(0.1, abs=0.01)


def test_chunks_give_what_the_whole_table_does(model):
    table = pd.DataFrame(NEW).assign(known=first(200))
    frames = pq.EMQ("precomputed").fit(pd.DataFrame(NEW[::-1]), HIDDEN[::-1])
    chunks = (table[start : start + 170] for start in range(0, 600, 170))
    whole, streamed = (frames.quantify(X, labels="known") for X in (table, chunks))
    assert_allclose(streamed.params, whole.params, atol=1e-6)
    assert_allclose(streamed.bse, whole.bse, rtol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": first(0)}, "missing in every row"),
        ({"labels": HIDDEN[:50]}, "50 values for 600 rows"),
        ({"labels": np.nan_to_num(first(50), nan=-1)}, "None or NaN.*-1"),
        ({"labels": "cause"}, "names a column"),
        ({"labels": first(50), "weights": np.arange(600) >= 50}, "weight of zero"),
        ({"labels": first(50), "estimand": "all"}, "estimand"),
        ({"labels": np.where(HIDDEN == 2, HIDDEN, np.nan)}, "no random draw.*label_strata"),
        ({"label_strata": HIDDEN}, "needs labels"),
    ],
)
def test_bad_labels_are_named(model, options, message):
    with pytest.raises(ValueError, match=message):
        model.quantify(NEW, **options)
