"""Odd input reaches every kernel by the public API, and gives valid shares or a ValueError.

A read outside an array seldom crashes an ordinary build; `tests/sanitize.sh` makes sure it does.
"""

import re
from functools import cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import softmax

import pyquant as pq
from pyquant.tasks import EgoVote
from support.data import blobs

pytestmark = pytest.mark.filterwarnings(
    "ignore::pyquant.PyquantWarning", "ignore::RuntimeWarning", "ignore::UserWarning"
)

ON_SCORES = {
    name: partial(getattr(pq, name), "precomputed", **options)
    for name, options in {
        **{name: {} for name in ("ACC", "PCC", "PACC", "EMQ", "DMy", "EDy", "KDEyML")},
        **{name: {} for name in ("DyS", "MS", "MixtureModel", "SMM", "SORD")},
        "HDy": {"bins": (2, 7, 8, 9)},
        "BayesianCC": {"draws": 100, "warmup": 10},
    }.items()
}
ON_FEATURES = {
    "HDx": partial(pq.HDx, bins=(2, 8)),
    "EDx": pq.EDx,
    "MMD": pq.MMD,
    "PWK": pq.PWK,
    "KingLu": partial(pq.KingLu, n_subsets=2),
    "RawMeans": partial(pq.Composite, pq.matching.RawMeans()),
    "QuantificationTree": partial(pq.QuantificationTree, cv=2),
    "SVMQ": partial(pq.SVMQ, cv=0.4, tol=0.1),
    "Auto": partial(pq.Auto, n_estimators=10, cv=2),
}
METHODS = ON_SCORES | ON_FEATURES
REFUSALS = {
    "constant": "Every (feature|symptom) is constant",
    "scaled": "is constant|past ±1e",
    "outliers": "infinite|past ±1e|overflow|missing",
}
EDGES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257]


def rows_for(name, values):
    if name in ON_SCORES:
        return softmax(values, axis=1)
    return (values > 0.5) * 1.0 if name == "KingLu" else values


def odd_values(rng, values, kind):
    if kind == "ties":
        return values.round()
    if kind == "constant":
        return np.where(rng.random(values.shape[1]) < 0.6, 1.0, values)
    if kind == "scaled":
        return values * rng.choice([1e-300, 1e-30, 300, 1e30, 1e99])
    if kind == "outliers":
        extremes = rng.choice([5e-324, 1e39, -1e99, 1e308, np.inf, np.nan], 2)
        return np.where(rng.random(values.shape) < 0.02, rng.choice(extremes, values.shape), values)
    return values


def odd_weights(rng, n_rows):
    return [
        None,
        rng.random(n_rows) * rng.choice([1e-320, 1e308]),
        10 ** rng.uniform(-150, 150, n_rows),
        (rng.random(n_rows) < 0.7) * 1.0,
    ][rng.integers(4)]


def assert_shares(shares):
    assert np.min(shares) >= 0
    assert_allclose(np.sum(shares, axis=-1), 1, atol=1e-6)


def try_odd_problem(name, rng, kind):
    """Whether every call gave an answer. The only other outcome is a refusal that is listed."""
    many = name in ON_SCORES and name != "BayesianCC"  # the others would take too long
    k = rng.choice([2, 2, 3, 4, 5, 7, 8, 9, 17] if many else [2, 2, 3, 4])
    k = k if METHODS[name]().traits.multiclass else 2
    width, y = k if name in ON_SCORES else rng.choice(EDGES[:11]), np.arange(8 * k + 9) % k
    n_rows, signal = rng.choice(EDGES), 3 * np.eye(k, width)
    X = rows_for(name, odd_values(rng, signal[y] + rng.normal(size=(len(y), width)), kind))
    target = signal[rng.integers(k, size=n_rows)] + rng.normal(size=(n_rows, width))
    target = rows_for(name, odd_values(rng, target, kind))
    samples = [rng.integers(n_rows, size=size) for size in rng.choice(EDGES, 3)]
    options = {"weights": odd_weights(rng, n_rows), "replicates": 20, "diagnose": False}
    try:
        model = METHODS[name]().fit(X, y, odd_weights(rng, len(y)))
        answers = [model.predict(target), model.predict_samples(target, samples)]
        resampled = "bootstrap" in model.traits.cov_types
        result = model.quantify(target, cov_type="bootstrap" if resampled else None, **options)
    except ValueError as error:
        if kind in REFUSALS and re.search(REFUSALS[kind], str(error)):
            return False
        raise
    for shares in (*answers, result.params.to_numpy()):
        assert_shares(shares)
    return True


@pytest.mark.parametrize("name", METHODS)
def test_odd_sizes_values_and_weights(name):
    rng = np.random.default_rng(list(name.encode()))
    kinds = ("plain", "ties", "constant", "scaled", "outliers") * (2 if name in ON_SCORES else 1)
    answered = [try_odd_problem(name, rng, kind) for kind in kinds]
    assert np.mean(answered) >= 0.6


@cache
def fitted(name):
    X, y = blobs(0, 70, [0.5, 0.5], noise_columns=0 if name in ON_SCORES else 4)
    X = rows_for(name, X * (abs(X) > 0.5))
    if name in ON_FEATURES:
        X[[0, 5, -1]] = 0
    return METHODS[name]().fit(X, y), X, y


def unaligned(values):
    memory = np.frombuffer(bytearray(values.nbytes + 1), values.dtype, offset=1)
    memory[:] = values.ravel()
    return memory.reshape(values.shape)


LAYOUTS = [
    unaligned,
    np.asfortranarray,
    lambda values: np.broadcast_to(values, values.shape),  # read-only
    lambda values: np.repeat(values, 2, axis=-1)[..., ::2],
    lambda values: values[::-1].copy()[::-1],
    lambda values: values.astype(values.dtype.newbyteorder()),
]
POSITIONS = np.random.default_rng(0).integers(70, size=(3, 33))


@pytest.mark.parametrize("name", METHODS)
def test_the_layout_in_memory_does_not_matter(name):
    model, X, y = fitted(name)
    whole, parts = model.predict(X), model.predict_samples(X, POSITIONS)
    for layout in LAYOUTS:
        again = METHODS[name]().fit(layout(X), y, layout(np.ones(len(y))))
        assert_allclose(again.predict(layout(X)), whole, atol=1e-7)
        assert_allclose(again.predict_samples(layout(X), layout(POSITIONS)), parts, atol=1e-7)


def untidy(matrix):
    """The same matrix with every entry split in two, in reverse order, and with wide indices."""
    order = np.repeat(np.lexsort((-matrix.indices, matrix.tocoo().row)), 2)
    arrays = matrix.data[order] / 2, matrix.indices[order], 2 * matrix.indptr
    messy = sparse.csr_array(arrays, shape=matrix.shape)
    messy.indices, messy.indptr = messy.indices.astype(np.int64), messy.indptr.astype(np.int64)
    return messy


@pytest.mark.parametrize("name", ON_FEATURES)
def test_untidy_sparse_matrices_give_the_tidy_answer(name):
    _, X, y = fitted(name)
    tidy = sparse.csr_array(X)
    model = METHODS[name]().fit(tidy, y)
    expected = model.predict_samples(tidy, POSITIONS)
    for form in (untidy, sparse.csc_array):
        again = METHODS[name]().fit(form(tidy), y)
        assert_allclose(again.predict_samples(form(tidy), POSITIONS), expected, atol=1e-7)
    assert_shares(model.predict(sparse.csr_array((1, X.shape[1]))))


@pytest.mark.parametrize("n_nodes", [5, 63, 64, 65, 130, 258])
def test_untidy_graphs_give_the_tidy_answer(n_nodes):
    rng, nodes = np.random.default_rng(n_nodes), np.arange(n_nodes)
    links = (rng.random((n_nodes, n_nodes)) < 1 / n_nodes) | np.eye(n_nodes, k=2, dtype=bool)
    graph, y = sparse.csr_array(links * 1.0), np.where(nodes < n_nodes - 1, nodes % 2, np.nan)
    tidy, messy = (EgoVote(hops=3).fit(form, y).predict() for form in (graph, untidy(graph)))
    assert_shares(tidy)
    assert_allclose(messy, tidy)
