"""What every registered method must do."""

import inspect
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier

import pyquant as pq
from support.cases import Case, all_cases
from support.data import blobs, posteriors, shares_of

CASES = all_cases()
X, Y = blobs(1, 500, [0.5, 0.5])
TARGET, HIDDEN = blobs(2, 600, [0.75, 0.25])
SCORES, SCORED = posteriors(3, 500, [0.5, 0.5])
NEW_SCORES, NEW_SCORED = posteriors(4, 600, [0.75, 0.25])
QUICK = {"replicates": 40}

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")


@pytest.fixture(params=pq.list_methods().index)
def name(request):
    CASES.get(request.param, Case()).check_applies(request.node.originalname)
    return request.param


def make(name, **options):
    return getattr(pq, name)(**CASES.get(name, Case()).options | options)


@cache
def fitted(name):
    return make(name).fit(X, Y)


def require(name, parameter):
    if parameter not in inspect.signature(getattr(pq, name)).parameters:
        pytest.skip(f"no {parameter}")


def assert_recovers(name, model, target, hidden):
    truth = shares_of(hidden, len(model.classes_))
    if getattr(pq, name).traits.adjusted:
        assert_allclose(model.predict(target), truth, atol=CASES.get(name, Case()).tolerance)
    else:
        error = abs(model.predict(target) - truth).max()
        assert error < abs(model.training_shares_ - truth).max() * 0.6


def test_recovers_two_shares(name):
    assert_recovers(name, fitted(name), TARGET, HIDDEN)


def test_recovers_three_shares_or_points_to_one_vs_all(name):
    data = blobs(5, 900, [0.3, 0.3, 0.4], 2.5)
    if getattr(pq, name).traits.multiclass:
        assert_recovers(name, make(name).fit(*data), *blobs(6, 900, [0.6, 0.3, 0.1], 2.5))
    else:
        with pytest.raises(ValueError, match="OneVsAll"):
            make(name).fit(*data)


def test_result_is_complete_and_agrees_with_predict(name):
    result = fitted(name).quantify(TARGET, **QUICK)
    low, high = result.conf_int().to_numpy().T
    assert_allclose(result.params, fitted(name).predict(TARGET), atol=1e-6)
    assert result.params.sum() == pytest.approx(1)
    assert ((low >= 0) & (low <= result.params) & (result.params <= high) & (high <= 1)).all()
    assert result.bse.between(0.005, 0.1).all()
    assert (high - low).max() < 0.5
    assert name in str(result.summary())


@pytest.mark.parametrize("labels", [[-1, 1], [False, True], ["ill", "well"], [0.5, 1.5]], ids=str)
def test_labels_of_any_type(name, labels):
    model = make(name).fit(X, pd.Series(np.array(labels)[Y]))
    assert model.classes_.tolist() == labels
    assert_allclose(model.predict(TARGET), fitted(name).predict(TARGET), atol=2e-3)


def test_categories_set_the_order_and_label_the_result(name):
    y = pd.Categorical.from_codes(Y, ["well", "ill"])
    params = make(name).fit(X, y).quantify(TARGET, **QUICK).params
    assert params.index.tolist() == ["well", "ill"]
    assert_allclose(params, fitted(name).predict(TARGET), atol=5e-3)


def test_clone_is_unfitted_and_repeats_the_answer(name):
    copy = clone(fitted(name))
    with pytest.raises(NotFittedError):
        copy.predict(TARGET)
    assert_allclose(copy.fit(X, Y).predict(TARGET), fitted(name).predict(TARGET), atol=1e-12)


def test_pickles(name):
    copy = pickle.loads(pickle.dumps(fitted(name)))
    assert_allclose(copy.predict(TARGET), fitted(name).predict(TARGET), atol=1e-12)
    assert_allclose(*(m.quantify(TARGET, **QUICK).bse for m in (copy, fitted(name))), atol=1e-12)


def test_predicting_changes_neither_the_model_nor_the_rows(name):
    model, rows = fitted(name), TARGET.copy()
    before = model.predict(rows)
    model.predict(rows[HIDDEN == 1])
    assert_array_equal(model.predict(rows), before)
    assert_array_equal(rows, TARGET)
    assert_allclose(model.training_shares_, shares_of(Y, 2))


def test_refitting_forgets(name):
    model = make(name).fit(TARGET[:300, ::-1], HIDDEN[:300])
    model.predict(TARGET)
    assert_allclose(model.fit(X, Y).predict(TARGET), fitted(name).predict(TARGET), atol=1e-12)


def test_each_of_many_samples_equals_predict(name):
    rng, model = np.random.default_rng(0), fitted(name)
    samples = [rng.integers(len(TARGET), size=size) for size in (40, 300, 90)]
    one_by_one = [model.predict(TARGET[rows]) for rows in samples]
    assert_allclose(model.predict_samples(TARGET, samples), one_by_one, atol=1e-5)


def test_groups_equal_separate_estimates(name):
    model, late = fitted(name), np.arange(len(TARGET)) % 3 == 0
    params = model.quantify(TARGET, by=late, **QUICK).params
    assert_allclose(
        params, [*model.predict(TARGET[~late]), *model.predict(TARGET[late])], atol=1e-5
    )


def test_counts_repeat_rows(name):
    counts = np.where(HIDDEN == 1, 3, 1)
    counted = fitted(name).quantify(TARGET, freq_weights=counts, **QUICK)
    assert_allclose(counted.params, fitted(name).predict(TARGET.repeat(counts, axis=0)), atol=2e-3)


def test_weights_count_but_their_scale_does_not(name):
    model, weights = fitted(name), np.where(HIDDEN == 1, 3.0, 1.0)
    small, large = (model.quantify(TARGET, weights=weights * s, **QUICK) for s in (1, 1e4))
    assert small.params.iloc[1] > model.predict(TARGET)[1] + 0.05
    assert_allclose(small.params, large.params, atol=1e-6)
    assert_allclose(small.bse, large.bse, rtol=1e-3)


def test_training_rows_of_no_weight_are_not_learnt_from(name):
    rows, labels = np.vstack([X, TARGET[:200]]), np.concatenate([Y, 1 - HIDDEN[:200]])
    model = make(name).fit(rows, labels, np.repeat([7.0, 0.0], [len(X), 200]))
    assert_allclose(model.predict(TARGET), fitted(name).predict(TARGET), atol=1e-6)


def test_training_weights_discount_rows(name):
    rows, labels = np.vstack([X, X[:250] + 0.01]), np.concatenate([Y, 1 - Y[:250]])
    model = make(name).fit(rows, labels, np.repeat([1.0, 1e-3], [len(X), 250]))
    assert_recovers(name, model, TARGET, HIDDEN)


def test_columns_are_matched_by_name(name):
    known, new = (pd.DataFrame(rows, columns=["a", "b", "c"]) for rows in (X, TARGET))
    model = make(name).fit(known, Y)
    assert_allclose(model.predict(new[["c", "b", "a"]]), fitted(name).predict(TARGET), atol=2e-3)
    with pytest.raises(ValueError, match="'c'"):
        model.predict(new[["a", "b"]])


def test_sparse_rows(name):
    rows, target = (sparse.csr_array(np.where(values > 0.5, values, 0)) for values in (X, TARGET))
    assert_recovers(name, make(name).fit(rows, Y), target, HIDDEN)


def test_mixed_columns_with_missing_values(name):
    def table(rows):
        kinds = np.where(rows[:, 2] > 1, None, np.where(rows[:, 2] > 0, "high", "low"))
        holed = np.where(rows[:, 2] < -1.5, np.nan, rows[:, 0])
        return pd.DataFrame({"a": holed, "b": rows[:, 1], "kind": kinds})

    assert_recovers(name, make(name).fit(table(X), Y), table(TARGET), HIDDEN)


def test_tied_and_extreme_scores(name):
    require(name, "classifier")
    model = make(name, classifier=DecisionTreeClassifier()).fit(X, Y)
    assert_allclose(model.predict(TARGET), [0.75, 0.25], atol=0.15)


def test_precomputed_scores(name):
    require(name, "score_type")
    model = make(name, classifier="precomputed").fit(SCORES, SCORED)
    assert_recovers(name, model, NEW_SCORES, NEW_SCORED)
    with pytest.raises(ValueError, match="NaN"):
        model.predict(np.vstack([NEW_SCORES, [np.nan, np.nan]]))


def test_adjusted_posteriors_average_to_the_estimate(name):
    model = fitted(name)
    if not hasattr(model, "adjusted_posteriors"):
        assert not hasattr(model, "classifier")
        return
    rows = np.vstack([TARGET, np.full(3, np.nan)])
    adjusted = model.adjusted_posteriors(rows).to_numpy()
    coarse = name == "QuantificationForest"  # a few weak trees, whose votes are often unanimous
    assert_allclose(adjusted.mean(axis=0), model.predict(TARGET), atol=0.05 if coarse else 1e-6)
    assert_allclose(adjusted[-1], model.predict(TARGET), atol=1e-6)
    assert np.mean(adjusted[:-1].argmax(axis=1) == HIDDEN) > (0.77 if coarse else 0.85)


def test_bad_input_is_named(name):
    with pytest.raises(ValueError, match="missing"):
        make(name).fit(X, np.where(np.arange(len(Y)) < 5, np.nan, Y))
    with pytest.raises(ValueError, match="empty"):
        fitted(name).quantify(TARGET[:0])
    with pytest.raises(ValueError, match="weights is negative"):
        fitted(name).quantify(TARGET, weights=-np.ones(len(TARGET)))


def test_one_row_is_uncertain(name):
    low, high = fitted(name).quantify(TARGET[:1], **QUICK).conf_int().to_numpy().T
    assert (high - low).min() > 0.5


def test_features_that_know_nothing_are_reported(name):
    noise = np.random.default_rng(1).normal(size=(len(X) + 300, 3))
    with pytest.warns(pq.IdentificationWarning):
        result = make(name).fit(noise[: len(X)], Y).quantify(noise[len(X) :], **QUICK)
    low, high = result.conf_int().to_numpy().T
    assert (high - low).min() > 0.5
    assert any(isinstance(warning, pq.IdentificationWarning) for warning in result.warnings)
