"""Histograms that stall the compiled search still give a minimiser."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import rel_entr

import pyquant as pq
from pyquant.matching import losses
from pyquant.matching.constraints import Constraints
from pyquant.matching.names import LOSSES
from pyquant.matching.problems import Problems
from pyquant.matching.solver import Solver
from support.data import blobs

TERMS = {
    "squared-hellinger": lambda m, q: (np.sqrt(m) - np.sqrt(q)) ** 2,
    "topsoe": lambda m, q: rel_entr(m, (m + q) / 2) + rel_entr(q, (m + q) / 2),
    "probsymm": lambda m, q: 2 * (m - q) ** 2 / np.maximum(m + q, 1e-300),
}


@pytest.mark.parametrize("engine", ["auto", "cvxpy"])
@pytest.mark.parametrize("name", TERMS)
def test_cells_of_any_magnitude_and_classes_that_coincide(name, engine):
    rng = np.random.default_rng(0)
    for number in range(12):
        cells = rng.multinomial(5, [1 / 3] * 3, (6, 3)) * 10 ** rng.uniform(-150, 0, (6, 3, 3))
        cells = (cells / cells.sum(axis=2, keepdims=True)).reshape(6, 9)
        basis, observed, free = cells[:5], cells[5:], Constraints.none(5)
        basis[1] = basis[number % 2]
        problems = Problems(basis[None], observed, np.arange(0, 10, 3), np.ones(1), free)
        found = Solver(LOSSES[name](), free, engine).solve(problems)
        others = np.vstack([np.eye(5), rng.dirichlet(np.full(5, 0.3), 300)])
        tried = np.vstack([found, others, found + 0.01 * (others - found)])
        values = TERMS[name](tried @ basis, observed).sum(axis=1)
        assert values[0] <= values.min() + 1e-5


@pytest.mark.parametrize(
    "model",
    [
        pq.HDy(bins=(4, 6)),
        pq.HDx(bins=4),
        pq.DMy(divergence="topsoe"),
        pq.DMx(divergence="probsymm", cumulative=True),
        pq.DyS(divergence="topsoe"),
        pq.KDEyHD(draws=60),
        pq.Composite("score-histogram", "topsoe", constraints=[({0: 1}, "<=", 0.9)]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_method_goes_on_when_the_kernel_stalls(model, monkeypatch):
    k = 3 if model.traits.multiclass else 2
    model.fit(*blobs(1, 300, np.full(k, 1 / k)))
    target, samples = blobs(2, 200, np.full(k, 1 / k))[0], np.arange(200).reshape(2, -1)
    expected, stalls = model.predict_samples(target, samples), []

    def stall(problems, divergence):
        stalls.append(divergence)
        raise pq.SolverError

    monkeypatch.setattr(losses, "solve_divergence", stall)
    assert_allclose(model.predict_samples(target, samples), expected, atol=1e-3)
    assert stalls
