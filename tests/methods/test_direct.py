"""KLDR, PEDR and LSDD against their objectives, written out and solved by other means."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, minimize_scalar
from scipy.spatial.distance import cdist, pdist

import pyquant as pq
from support.data import blobs, posteriors

pytestmark = pytest.mark.filterwarnings("ignore::pyquant.PyquantWarning")

RAW, Y = blobs(0, 150, [0.3, 0.3, 0.4], noise_columns=0)
X = (RAW - RAW.mean(axis=0)) / RAW.std(axis=0)
MEMBERS = np.eye(3)[Y] / np.bincount(Y)
# Neither is a mixture of the classes, so that different divergences disagree on them.
TARGETS = [
    blobs(1, 200, shares, noise_columns=0)[0] - 0.5 for shares in ([0.6, 0.3, 0.1], [1, 0, 0])
]
DIRECT = [pq.KLDR, pq.PEDR, pq.LSDD]


def gaussians(rows, centres, bandwidth):
    return np.exp(-cdist(rows, centres, "sqeuclidean") / (2 * bandwidth**2))


def least(objective):
    total = {"type": "eq", "fun": lambda p: p.sum() - 1}
    bounds, options = [(1e-9, 1)] * 3, {"ftol": 1e-13, "eps": 1e-7}
    return minimize(objective, np.ones(3) / 3, bounds=bounds, constraints=total, options=options).x


@pytest.mark.parametrize("target", TARGETS, ids=["mixed", "one class"])
@pytest.mark.parametrize(
    ("method", "conjugate", "slope"),
    [
        (pq.PEDR, lambda z: z**2 / 2 + z, lambda z: z + 1),
        (pq.KLDR, lambda z: np.exp(z - 1), lambda z: np.exp(z - 1)),
    ],
    ids=["Pearson", "KL"],
)
def test_ratio_methods_solve_eq_67(method, conjugate, slope, target):
    model = method(bandwidth=1.0, penalty=0.01, n_centres=9).fit(X, Y)
    known, new = (np.insert(gaussians(rows, model.centres_, 1), 0, 1, 1) for rows in (X, target))
    means, ridge = new.mean(axis=0), 0.01 * (np.arange(10) > 0)

    def divergence(p):
        def negated(alpha):
            z, weights = known @ alpha, MEMBERS @ p
            value = weights @ conjugate(z) + ridge @ alpha**2 - alpha @ means
            return value, (weights * slope(z)) @ known + 2 * ridge * alpha - means

        return -minimize(negated, np.zeros(10), jac=True, tol=1e-10).fun

    assert_allclose(model.predict(target), least(divergence), atol=1e-4)


def test_density_difference_minimises_the_integrated_fit():
    x, y = X[Y < 2, :1], Y[Y < 2]
    x, target = (x - x.mean()) / x.std(), np.linspace(-1, 2, 50)[:, None]
    model = pq.LSDD(bandwidth=0.5, penalty=0.3, n_centres=6).fit(x, y)
    on_grid = gaussians(np.linspace(-9, 9, 2000)[:, None], model.centres_, 0.5)
    H = on_grid.T @ on_grid / (on_grid[:, 0] @ on_grid[:, 0])
    first, second, new = (
        gaussians(rows, model.centres_, 0.5).mean(axis=0) for rows in (x[y == 0], x[y == 1], target)
    )

    def distance(p):
        difference = (1 - p) * first + p * second - new
        theta = np.linalg.solve(H + 0.3 * np.eye(6), difference)
        return 2 * difference @ theta - theta @ H @ theta

    assert model.predict(target)[1] == pytest.approx(minimize_scalar(distance).x, abs=1e-6)


@pytest.mark.parametrize("method", DIRECT)
def test_cross_validation_finds_the_scale_of_the_classes(method):
    def stripes(seed, share, count):
        rng = np.random.default_rng(seed)
        y = (rng.random(600) < share).astype(int)
        return (2 * rng.integers(count, size=600) + y + rng.normal(0, 0.3, 600))[:, None], y

    fine, coarse = (method(bandwidth=[1e-3, 0.06, 1.0]).fit(*stripes(0, 0.5, n)) for n in (8, 1))
    assert (fine.bandwidth_, coarse.bandwidth_) == (0.06, 1.0)
    assert fine.predict(stripes(1, 0.2, 8)[0])[1] == pytest.approx(0.2, abs=0.06)


@pytest.mark.parametrize("method", DIRECT)
def test_cross_validation_penalises_an_overfitted_model(method):
    model = method(bandwidth=2.0, penalty=[1e-8, 0.1]).fit(X, Y)
    assert model.penalty_ == 0.1


def test_every_class_gets_centres():
    y = np.where(np.arange(len(X)) < 3, 1, 0)
    model = pq.LSDD(bandwidth=1, penalty=1, n_centres=6).fit(X, y)
    assert (cdist(X[:3], model.centres_).min(axis=1) < 1e-9).all()


@pytest.mark.parametrize("target", TARGETS, ids=["mixed", "one class"])
@pytest.mark.parametrize(
    ("model", "distance"),
    [
        (pq.EDx(), lambda a, b: cdist(a, b, "cityblock")),
        (pq.EDx(distance="euclidean"), cdist),
        (pq.MMD(kernel="energy"), cdist),
        (pq.MMD(), lambda a, b: -gaussians(a, b, np.median(pdist(X)))),
        (
            pq.MMD(kernel="laplacian", bandwidth=2),
            lambda a, b: -np.exp(-cdist(a, b, "cityblock") / 2),
        ),
    ],
    ids=["manhattan", "euclidean", "energy", "gaussian", "laplacian"],
)
def test_least_energy(model, distance, target):
    d, A = (distance(target, X) @ MEMBERS).mean(axis=0), MEMBERS.T @ distance(X, X) @ MEMBERS
    expected = least(lambda p: 2 * p @ d - p @ A @ p)
    assert_allclose(model.fit(X, Y).predict(target), expected, atol=1e-5)


@pytest.mark.parametrize("distance", ["manhattan", "euclidean"])
def test_binary_edy_is_least_squares_between_distribution_functions(distance):
    (known, y), (new, _) = posteriors(0, 100, [0.5, 0.5]), posteriors(1, 100, [0.8, 0.2], 1.0)
    cuts = np.sort(np.concatenate([known[:, 1], new[:, 1]]))
    F0, F1, G = ((s[:, 1:] <= cuts[:-1]).mean(0) for s in (known[y == 0], known[y == 1], new))
    expected = np.diff(cuts) @ ((G - F0) * (F1 - F0)) / (np.diff(cuts) @ (F1 - F0) ** 2)
    model = pq.EDy("precomputed", distance=distance).fit(known, y)
    assert model.predict(new)[1] == pytest.approx(expected)


def test_intervals_undo_the_bias_of_pairing_a_row_with_itself():
    model = pq.MMD(bandwidth=1.25).fit(*blobs(0, 600, [0.5, 0.5], 5.0, noise_columns=10))
    result = model.quantify(blobs(1, 3000, [0.9, 0.1], 5.0, noise_columns=10)[0])
    low, high = result.conf_int().iloc[1]
    assert result.params.iloc[1] > 0.1 + 3 * result.bse.iloc[1]
    assert low < 0.1 < high


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (pq.KLDR(penalty=0), "penalty"),
        (pq.PEDR(bandwidth=[]), "bandwidth is empty"),
        (pq.LSDD(bandwidth=[1, -1]), "bandwidth"),
        (pq.LSDD(n_centres=2), "n_centres"),
        (pq.EDx(distance="cosine"), "distance"),
        (pq.EDy(distance="cosine"), "distance"),
        (pq.MMD(kernel="energy", bandwidth=1), "no bandwidth"),
    ],
    ids=str,
)
def test_bad_options_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)
