"""Each KDEy variant against its objective, written out and minimised by SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import softmax

import pyquant as pq
from support.data import posteriors, shares_of

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

METHODS = [pq.KDEyML, pq.KDEyCS, pq.KDEyHD]
SCORES, Y = posteriors(0, 200, [0.3, 0.3, 0.4])
WEIGHTS = np.random.default_rng(1).random(len(Y)) + 0.2
MEMBERS = np.eye(3)[Y] * WEIGHTS[:, None] / np.bincount(Y, WEIGHTS)
# The second is no mixture of the classes, so that the three divergences disagree on it.
TARGETS = {
    "shifted": posteriors(2, 300, [0.6, 0.3, 0.1])[0],
    "blurred": posteriors(3, 300, [0.6, 0.3, 0.1], 1.0)[0],
    "one absent": posteriors(4, 300, [0.7, 0.3, 0.0], 3.0)[0],
}


def gaussians(rows, centres, bandwidth):
    return np.exp(-cdist(rows, centres, "sqeuclidean") / (2 * bandwidth**2))


def least(objective):
    total = {"type": "eq", "fun": lambda p: p.sum() - 1}
    bounds, options = [(1e-12, 1)] * 3, {"ftol": 1e-14}
    return minimize(objective, np.ones(3) / 3, bounds=bounds, constraints=total, options=options).x


@pytest.mark.parametrize("bandwidth", [0.015, 0.02, 0.1])
@pytest.mark.parametrize("target", TARGETS)
def test_maximum_likelihood(target, bandwidth):
    densities = gaussians(TARGETS[target], SCORES, bandwidth) @ MEMBERS
    expected = np.ones(3) / 3
    for _ in range(2000):
        expected *= (densities / (densities @ expected)[:, None]).mean(axis=0)
    model = pq.KDEyML("precomputed", bandwidth=bandwidth).fit(SCORES, Y, WEIGHTS)
    assert_allclose(model.predict(TARGETS[target]), expected, atol=1e-6)


@pytest.mark.parametrize("target", TARGETS)
def test_cauchy_schwarz(target):
    a = (gaussians(TARGETS[target], SCORES, 0.1 * np.sqrt(2)) @ MEMBERS).mean(axis=0)
    B = MEMBERS.T @ gaussians(SCORES, SCORES, 0.1 * np.sqrt(2)) @ MEMBERS
    expected = least(lambda p: np.log(p @ B @ p) / 2 - np.log(p @ a))
    model = pq.KDEyCS("precomputed").fit(SCORES, Y, WEIGHTS)
    assert_allclose(model.predict(TARGETS[target]), expected, atol=1e-5)


@pytest.mark.parametrize("target", TARGETS)
def test_hellinger_against_quadrature(target):
    a, b = (axis.ravel() for axis in np.meshgrid(*[np.linspace(-0.5, 1.5, 60)] * 2))
    grid = np.column_stack([a, b, 1 - a - b])
    classes = gaussians(grid, SCORES, 0.1) @ MEMBERS
    sample = gaussians(grid, TARGETS[target], 0.1).mean(axis=1)
    expected = least(lambda p: ((np.sqrt(classes @ p) - np.sqrt(sample)) ** 2).sum() / sample.sum())
    model = pq.KDEyHD("precomputed", draws=100_000).fit(SCORES, Y, WEIGHTS)
    assert_allclose(model.predict(TARGETS[target]), expected, atol=3e-3)


@pytest.mark.parametrize("clusters", [None, np.arange(len(Y)) % 8], ids=["rows", "clusters"])
def test_held_out_densities_leave_the_unit_out(clusters):
    model = pq.KDEyML("precomputed").fit(SCORES, Y, WEIGHTS, clusters=clusters)
    units = np.arange(len(Y)) if clusters is None else clusters
    others = units[:, None] != units
    expected = (gaussians(SCORES, SCORES, 0.1) * others) @ MEMBERS / (others @ MEMBERS)
    found = model.held_out_densities
    assert_allclose(*(d / d.sum(axis=1, keepdims=True) for d in (found, expected)), atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_standard_error_is_the_spread_of_estimates(method):
    options = {"draws": 500} if method is pq.KDEyHD else {}
    estimates, errors = [], []
    for seed in range(150):
        model = method("precomputed", **options).fit(*posteriors(seed, 200, [0.5, 0.5], 1.2))
        target = posteriors(1000 + seed, 400, [0.7, 0.3], 1.2)[0]
        estimates.append(model.predict(target)[1])
        if seed < 10:
            errors.append(model.quantify(target).bse.iloc[1])
    assert np.mean(errors) == pytest.approx(np.std(estimates), rel=0.2)


@pytest.mark.parametrize("method", METHODS)
def test_hundreds_of_classes(method):
    rng, k = np.random.default_rng(0), 200
    y, hidden = np.arange(k).repeat(4), rng.integers(5, size=300)
    known, new = (softmax(rng.normal(size=(len(c), k)) + 9 * np.eye(k)[c], 1) for c in (y, hidden))
    model = method("precomputed").fit(known, y)
    assert_allclose(
        model.predict(new), shares_of(hidden, k), atol=0.06 if method is pq.KDEyHD else 0.02
    )


@pytest.mark.parametrize("method", METHODS)
def test_rows_where_every_density_underflows_go_to_the_nearest_class(method):
    known = np.repeat([[0.99, 0.01], [0.01, 0.99]], 20, axis=0)
    model = method("precomputed", bandwidth=1e-3).fit(known, np.repeat([0, 1], 20))
    assert_allclose(model.predict(np.tile([0.3, 0.7], (9, 1))), [0, 1], atol=1e-6)


@pytest.mark.parametrize("bandwidth", [0, -1, np.nan, np.inf, "scott", None])
def test_bad_bandwidths_are_named(bandwidth):
    with pytest.raises(ValueError, match="bandwidth"):
        pq.KDEyML("precomputed", bandwidth=bandwidth).fit(SCORES, Y)
