"""Histograms, distributions and splines: each estimate minimises its stated objective."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline
from scipy.optimize import minimize_scalar
from scipy.stats import wasserstein_distance

import pyquant as pq
from support.data import blobs, posteriors
from support.losses import FORMULAS, search

pytestmark = pytest.mark.filterwarnings("ignore:Values in x were outside bounds")

TWO = *posteriors(0, 400, [0.6, 0.4], 1.2), posteriors(1, 300, [0.25, 0.75], 1.2)[0]
THREE = *posteriors(0, 500, [0.3, 0.3, 0.4], 1.2), posteriors(1, 300, [0.2, 0.7, 0.1], 1.2)[0]
FEATURES = *blobs(0, 500, [0.3, 0.3, 0.4]), 1.2 * blobs(1, 300, [0.2, 0.7, 0.1])[0]
DIVERGENCES = ["hellinger", "topsoe", "l1", "least-squares", "probsymm"]


def distance(X, y, target, bins, name, ranges=None, cumulative=False):
    """The mean divergence between the columns' histograms, as a function of the shares."""

    def histograms(rows):
        spans = [(0, 1)] * X.shape[1] if ranges is None else ranges
        pairs = zip(rows.T, spans, strict=True)
        masses = np.array([np.histogram(v.clip(*r), bins, r)[0] for v, r in pairs]) / len(rows)
        return (masses.cumsum(axis=1) if cumulative else masses).ravel()

    basis = np.array([histograms(X[y == k]) for k in np.unique(y)])
    observed, edges = histograms(target), np.arange(X.shape[1] + 1) * bins
    return lambda p: FORMULAS[name](np.maximum(p, 0) @ basis, observed, edges)


def along_line(value):
    return minimize_scalar(lambda p: value([1 - p, p]), bounds=(0, 1), options={"xatol": 1e-9}).x


def estimate(method, data, **options):
    return method("precomputed", **options).fit(*data[:2]).predict(data[2])


def test_hdy_is_the_median_of_exact_minimisers():
    X, y, target = TWO
    each = [
        along_line(distance(X[:, 1:], y, target[:, 1:], bins, "hellinger"))
        for bins in range(10, 111, 10)
    ]
    assert estimate(pq.HDy, TWO)[1] == pytest.approx(np.median(each), abs=1e-6)


@pytest.mark.parametrize("name", DIVERGENCES)
@pytest.mark.parametrize("bins", [[8], [4, 6, 9, 20]])
def test_dys(name, bins):
    X, y, target = TWO
    each = [along_line(distance(X[:, 1:], y, target[:, 1:], n, name)) for n in bins]
    found = estimate(pq.DyS, TWO, divergence=name, bins=bins)
    assert found[1] == pytest.approx(np.median(each), abs=1e-6)


@pytest.mark.parametrize("name", DIVERGENCES)
@pytest.mark.parametrize("cumulative", [False, True])
def test_dmy(name, cumulative):
    value = distance(*THREE, 8, name, cumulative=cumulative)
    found = estimate(pq.DMy, THREE, divergence=name, cumulative=cumulative)
    assert value(found) <= value(search(value, 3)) + 1e-8


@pytest.mark.parametrize("cumulative", [False, True])
def test_dmx_keeps_values_beyond_the_training_range(cumulative):
    X, y, target = FEATURES
    assert (target > X.max(axis=0)).any()
    ranges = list(zip(X.min(axis=0), X.max(axis=0), strict=True))
    value = distance(X, y, target, 8, "hellinger", ranges, cumulative)
    found = pq.DMx(cumulative=cumulative).fit(X, y).predict(target)
    assert_allclose(found, search(value, 3), atol=2e-5)


def test_hdx_is_the_median_over_bin_counts():
    X, y, target = FEATURES
    ranges = list(zip(X.min(axis=0), X.max(axis=0), strict=True))
    each = [search(distance(X, y, target, n, "hellinger", ranges), 3) for n in (10, 20, 30)]
    median = np.median(each, axis=0)
    found = pq.HDx(bins=[10, 20, 30]).fit(X, y).predict(target)
    assert_allclose(found, median / median.sum(), atol=2e-5)


@pytest.mark.filterwarnings("error::pyquant.IdentificationWarning")
@pytest.mark.parametrize("seed", range(4))
def test_hdx_recognises_distinct_classes_from_few_rows(seed):
    model = pq.HDx().fit(*blobs(seed, 100, [0.5, 0.5], 1.5))
    ends = model.quantify(blobs(9, 1000, [0.3, 0.7], 1.5)[0], diagnose=False).conf_int().loc[1]
    assert 0.2 < ends.conf_low < 0.7 < ends.conf_high


@pytest.mark.parametrize("method", [pq.DMx, pq.HoferKrempl])
def test_being_missing_is_evidence(method):
    values, y = np.tile([0.0, 1.0, np.nan, np.nan], 50)[:, None], np.tile([0, 0, 1, 1], 50)
    target = np.array([0, 1, *[np.nan] * 6])[:, None]
    values, target = (
        np.insert(own, 1, np.arange(len(own)) % 2, axis=1) for own in (values, target)
    )
    assert_allclose(method().fit(values, y).predict(target), [0.25, 0.75], atol=1e-6)


def test_the_mixture_model_minimises_the_pp_area():
    X, y, target = TWO
    places = np.sort(target[:, 1])
    negative, positive = ((X[y == k, 1] <= places[:, None]).mean(axis=1) for k in (0, 1))
    heights = (np.arange(300 * 50) + 0.5) / (300 * 50)

    def area(p):
        return abs((p[0] * negative + p[1] * positive).repeat(50) - heights).mean()

    assert estimate(pq.MixtureModel, TWO)[1] == pytest.approx(along_line(area), abs=1e-4)


def test_sord_minimises_the_earth_movers_distance():
    X, y, target = TWO

    def work(p):
        return wasserstein_distance(X[:, 1], target[:, 1], (np.array(p) / np.bincount(y))[y])

    assert estimate(pq.SORD, TWO)[1] == pytest.approx(along_line(work), abs=1e-6)


def test_smm_is_the_adjusted_mean_and_equals_pacc():
    X, y, target = TWO
    low, high = (X[y == k, 1].mean() for k in (0, 1))
    model = pq.SMM("precomputed").fit(X, y)
    assert model.predict(target)[1] == pytest.approx((target[:, 1].mean() - low) / (high - low))
    for rows in (target, np.array([[1.0, 0.0]]), np.array([[0.0, 1.0]])):
        assert_allclose(model.predict(rows), estimate(pq.PACC, (X, y, rows)), atol=1e-9)


def test_friedman_cuts_at_the_training_shares():
    # A quarter of the rows are positive. Above 0.25 are 1 in 6 negatives and all positives.
    scores, y = np.tile([0.1, 0.1, 0.2, 0.2, 0.2, 0.3, 0.4, 0.45], 9), np.tile([0] * 6 + [1] * 2, 9)
    found = estimate(pq.Friedman, (scores, y, np.array([0.2, 0.26, 0.3, 0.24])))
    assert found[1] == pytest.approx((1 / 2 - 1 / 6) / (1 - 1 / 6))


@pytest.mark.parametrize("weighted", [False, True])
def test_hofer_krempl_is_a_regression_on_spline_means(weighted):
    X, y, target = FEATURES
    splines = BSpline([0, 0, 0, 1 / 3, 2 / 3, 1, 1, 1], np.eye(5), 2)
    known, new = (
        splines(((rows - X.min(axis=0)) / np.ptp(X, axis=0)).clip(0, 1)).reshape(len(rows), -1)
        for rows in (X, target)
    )
    basis = np.array([known[y == k].mean(axis=0) for k in range(3)])
    variance = np.mean([known[y == k].var(axis=0) for k in range(3)], axis=0) + 1 / len(y)
    weights = 1 / variance if weighted else np.ones(len(variance))
    expected = search(lambda p: weights @ (p @ basis - new.mean(axis=0)) ** 2, 3)
    model = pq.HoferKrempl(n_splines=5, degree=2, weighted=weighted).fit(X, y)
    assert_allclose(model.predict(target), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (pq.HDy(bins=1), "bins"),
        (pq.HDy(bins="ten"), "bins"),
        (pq.HDy(bins=[]), "empty"),
        (pq.DMy(bins=10**9), "10,?000"),
        (pq.HDx(bins=range(2, 10**12)), "10,?000"),
        (pq.DMx(bins=[6000, 6000]), "add up"),
        (pq.DMy(cumulative="no"), "cumulative"),
        (pq.DMy(divergence="cosine"), "divergence"),
        (pq.HoferKrempl(n_splines=3), "n_splines"),
        (pq.Composite("score-ranks"), "two classes"),
        (pq.DyS(), "OneVsAll"),
    ],
    ids=str,
)
def test_bad_options_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*FEATURES[:2])


def test_too_many_bins_over_all_columns_are_refused():
    X = np.random.default_rng(0).random((20, 3000))
    with pytest.raises(ValueError, match="3,000 columns × 10,000 bins"):
        pq.DMx(bins=10_000).fit(X, np.arange(20) % 2)


@pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")
@pytest.mark.parametrize(
    "name", ["HDy", "DyS", "SMM", "MixtureModel", "Friedman", "MAX", "MS", "BBSE", "RLLS"]
)
def test_chunks_give_the_whole_targets_result(name):
    model, target = getattr(pq, name)("precomputed").fit(*TWO[:2]), TWO[2]
    whole, chunked = (
        model.quantify(rows, diagnose=False, replicates=200)
        for rows in (target, iter(np.array_split(target, 4)))
    )
    assert_allclose(chunked.params, whole.params, atol=1e-7)
    assert_allclose(chunked.bse, whole.bse, rtol=1e-5 if whole.cov_type == "delta" else 0.25)
    assert_allclose(model.predict(iter([target[:9], target[9:]])), whole.params, atol=1e-7)
