"""OneVsAll and Ensemble, against their members fitted or combined by hand."""

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import pyquant as pq
from support.data import blobs, posteriors

X, Y = blobs(1, 400, [0.5, 0.5])
TARGET, _ = blobs(2, 500, [0.8, 0.2])
X3, Y3 = blobs(3, 600, [0.3, 0.3, 0.4])
TARGET3, _ = blobs(4, 500, [0.6, 0.3, 0.1])
BAYES = GaussianNB()

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.AssumptionWarning")


def normalised(values):
    return np.array(values) / sum(values)


@pytest.mark.parametrize(
    "method",
    [pq.ACC(BAYES), pq.EMQ(BAYES, cv=None), pq.HDy(BAYES, bins=8), pq.HDx(bins=6), pq.PWK()],
    ids=lambda method: type(method).__name__,
)
def test_one_vs_all_is_equation_4(method):
    by_hand = [method.fit(X3, k == Y3).predict(TARGET3)[1] for k in range(3)]
    model = pq.OneVsAll(method).fit(X3, Y3)
    assert_allclose(model.predict(TARGET3), normalised(by_hand), atol=1e-9)
    assert model.quantify(TARGET3, replicates=20).bse.between(0.01, 0.1).all()


@pytest.mark.parametrize("method", [pq.PACC, pq.EMQ, pq.CC])
@pytest.mark.parametrize("cv", [3, 0.4])
def test_two_classes_have_the_error_of_the_method_alone(method, cv):
    alone = method(BAYES, cv=cv).fit(X, Y).quantify(TARGET)
    wrapped = pq.OneVsAll(method(BAYES, cv=cv)).fit(X, Y).quantify(TARGET)
    assert_allclose(wrapped.params, alone.params, atol=1e-6)
    assert_allclose(wrapped.bse, alone.bse, rtol=0.01)


def test_one_vs_all_shares_the_columns_of_one_multiclass_model():
    (known, y), (new, _) = posteriors(1, 600, [1 / 3] * 3), posteriors(2, 500, [0.6, 0.3, 0.1])
    rates = [(known[y == k, k].mean(), known[y != k, k].mean()) for k in range(3)]
    by_hand = [(new[:, k].mean() - fpr) / (tpr - fpr) for k, (tpr, fpr) in enumerate(rates)]
    model = pq.OneVsAll(pq.PACC("precomputed")).fit(known, y)
    assert_allclose(model.predict(new), normalised(by_hand), atol=1e-8)
    with pytest.raises(ValueError, match="precomputed"):
        model.quantify(new, cov_type="refit")
    counted = pq.OneVsAll(pq.CC("precomputed")).fit(known.argmax(axis=1), y)
    assert_allclose(counted.predict(new.argmax(axis=1)), np.bincount(new.argmax(axis=1)) / 500)
    frozen = FrozenEstimator(LogisticRegression().fit(X3, Y3))
    mean = frozen.predict_proba(TARGET3).mean(axis=0)
    assert_allclose(pq.OneVsAll(pq.PCC(frozen)).fit(X3, Y3).predict(TARGET3), mean)


def test_one_vs_all_intervals_reach_the_truth_past_its_bias():
    def rows(seed, n, shares):  # the first two classes overlap, and the third is far off
        rng = np.random.default_rng(seed)
        y = rng.choice(3, n, p=shares)
        return (rng.normal(size=n) + np.array([0, 1.5, 6])[y])[:, None], y

    truth = np.array([0.8, 0.1, 0.1])
    model = pq.OneVsAll(pq.PACC(BAYES)).fit(*rows(0, 9000, [1 / 3] * 3))
    result = model.quantify(rows(1, 9000, truth)[0])
    assert abs(result.params[1] - truth[1]) > 4 * result.bse[1]
    low, high = result.conf_int().to_numpy().T
    assert ((low < truth) & (truth < high)).all()
    assert "rest of the classes" in " ".join(str(result.summary()).split())


def ensemble(method=None, **options):
    return pq.Ensemble(method or pq.PCC(BAYES, cv=2), **{"size": 8} | options)


def members(model):
    estimates = np.array([member.predict(TARGET) for member in model.members_])
    return estimates, np.array([member.training_shares_ for member in model.members_])


def test_average_of_members_trained_within_the_range():
    model = ensemble(share_range=(0.6, 0.9)).fit(X, Y)
    estimates, trained = members(model)
    assert_allclose(model.predict(TARGET), estimates.mean(axis=0))
    assert 0.59 < trained[:, 1].min() < 0.7 < 0.8 < trained[:, 1].max() < 0.91
    assert_allclose([m.classifier_.class_prior_ for m in model.members_], trained)
    assert "does not correct" in str(model.quantify(TARGET).summary())
    three = ensemble(share_range=(0.2, 0.5)).fit(X3, Y3)
    assert all(0.19 < share < 0.51 for m in three.members_ for share in m.training_shares_)


def test_ptr_keeps_the_members_trained_nearest_the_mean_estimate():
    model = ensemble(policy="ptr", red_size=3).fit(X, Y)
    estimates, trained = members(model)
    nearest = np.argsort(abs(trained[:, 1] - estimates[:, 1].mean()))[:3]
    assert_allclose(model.predict(TARGET), estimates[nearest].mean(axis=0))
    both = model.predict_samples(TARGET, [np.arange(500), np.flatnonzero(TARGET[:, 1] > 1)])
    assert_allclose(both, [model.predict(TARGET), model.predict(TARGET[TARGET[:, 1] > 1])])


def test_ds_keeps_the_members_with_the_nearest_histograms():
    def root_histogram(scores, weights=None):
        return np.sqrt(normalised(np.histogram(scores, 8, (0, 1), weights=weights)[0]))

    model = ensemble(policy="ds", red_size=3).fit(X, Y)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores = cross_val_predict(BAYES, X, Y, cv=folds, method="predict_proba")[:, 1]
    target = root_histogram(GaussianNB().fit(X, Y).predict_proba(TARGET)[:, 1])
    own = [
        root_histogram(scores[m.positions], m.weights) for m in model.fitted_.scorer.members[:-1]
    ]
    nearest = np.argsort(np.linalg.norm(own - target, axis=1))[:3]
    assert_allclose(model.predict(TARGET), members(model)[0][nearest].mean(axis=0))
    assert model.quantify(TARGET, replicates=30).bse.between(0.01, 0.1).all()


@pytest.mark.filterwarnings("ignore::pyquant.IdentificationWarning")  # the worst members
def test_a_metric_keeps_the_members_that_do_best_on_the_others():
    def trained(**options):
        return members(ensemble(red_size=2, size=12, **options).fit(X, Y))[1][:, 1]

    # PCC is pulled toward its training shares, so central members err least.
    everyone, best = trained(), trained(policy="mse")
    worst = trained(policy=lambda true, estimate: -abs(true - estimate).mean(axis=-1))
    assert len(best) == 2
    assert abs(best - everyone.mean()).max() < 0.2 < abs(worst - everyone.mean()).min()
    assert_allclose(trained(policy="nss"), best, atol=0.2)


@pytest.mark.parametrize("memoriser", [DecisionTreeClassifier(), KNeighborsClassifier(1)], ids=str)
@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True, random_state=0), 0.5], ids=str)
def test_repeated_rows_do_not_leak_across_folds(memoriser, cv):
    noise = np.random.default_rng(0).normal(size=X.shape)
    with pytest.warns(pq.IdentificationWarning):
        model = ensemble(pq.ACC(memoriser, cv=cv), share_range=(0.3, 0.7)).fit(noise, Y)
    assert np.mean([m.basis_.trace() / 2 for m in model.members_]) < 0.56  # leaks give 0.75


def test_a_classifier_without_weights_still_sees_the_shares():
    model = ensemble(pq.EMQ(LinearDiscriminantAnalysis(), cv=2)).fit(X, Y)
    assert_allclose([m.classifier_.priors_ for m in model.members_], members(model)[1])
    assert np.ptp(members(model)[1][:, 1]) > 0.5


def test_members_errors_are_correlated_through_their_rows():
    large, _ = blobs(5, 20_000, [0.8, 0.2])
    alone = pq.PACC(BAYES).fit(X, Y).quantify(large).bse
    together = ensemble(pq.PACC(BAYES), size=20, share_range=(0.3, 0.7)).fit(X, Y).quantify(large)
    assert_allclose(together.bse, alone, rtol=0.2)  # independent members would have a third


@pytest.mark.parametrize("make", [pq.OneVsAll, ensemble])
def test_threads_and_dask_change_nothing(make):
    distributed = pytest.importorskip("distributed")
    serial = make(pq.PACC(BAYES, cv=2)).fit(X, Y).predict(TARGET)
    assert_allclose(make(pq.PACC(BAYES, cv=2), n_jobs=2).fit(X, Y).predict(TARGET), serial)
    client = distributed.Client(processes=False, n_workers=1, dashboard_address=None)
    with client, joblib.parallel_config("dask"), distributed.get_task_stream() as stream:
        assert_allclose(make(pq.PACC(BAYES, cv=2), n_jobs=2).fit(X, Y).predict(TARGET), serial)
    assert any("fit_member" in str(task["key"]) for task in stream.data)


def test_only_categories_new_to_all_the_rows_are_reported():
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": ["rare", *["x", "y", "z"] * 133]})
    model = ensemble(pq.PACC(cv=2), size=4, max_sample_size=100).fit(table, Y)
    assert not model.quantify(table).warnings
    with pytest.warns(pq.DataWarning, match="'new'"):
        model.predict(table.replace({"kind": {"x": "new"}}))


def test_nested_and_with_a_validation_set():
    model = pq.OneVsAll(ensemble(pq.PACC(BAYES), size=4, share_range=(0.2, 0.6)))
    result = model.fit(X3, Y3, validation=blobs(7, 500, [0.3, 0.3, 0.4])).quantify(TARGET3)
    assert_allclose(result.params, [0.6, 0.3, 0.1], atol=0.06)
    assert result.bse.between(0.01, 0.06).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": "best"}, "'ave', 'ptr', 'ds' or a metric"),
        ({"policy": "ptr", "red_size": 9}, "red_size"),
        ({"share_range": (0.5, 0.9)}, "no room for 3 shares"),
        ({"share_range": 0.5}, r"\(low, high\)"),
        ({"method": pq.EMQ("precomputed")}, "precomputed"),
        ({"method": "nothing"}, "Unknown method"),
    ],
)
def test_bad_ensembles_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ensemble(**options).fit(X3, Y3)
