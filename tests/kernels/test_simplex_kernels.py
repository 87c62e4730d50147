"""The solvers on the simplex, on seeded problems from easy to degenerate."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax, xlogy

from pyquant._ext.mixtures import match_histograms, maximise_likelihood
from pyquant.design.samples import Samples
from pyquant.errors import SolverError
from pyquant.matching.constraints import Constraints
from pyquant.matching.problems import solve_likelihood, solve_quadratics

SIZES = [2, 3, 7, 8, 30]


def gap(shares, gradient):
    """Bounds how far a convex objective is above its minimum on the simplex."""
    assert shares.min() >= 0
    assert shares.sum() == pytest.approx(1, abs=1e-9)
    return shares @ gradient - gradient.min()


@pytest.mark.parametrize("k", [*SIZES, 170])
@pytest.mark.parametrize("shared", [True, False])
def test_quadratics_meet_their_optimality_conditions(k, shared):
    rng = np.random.default_rng(k)
    for rank, spread in [(2 * k, 0), (k, 0), (k // 2, 0), (2 * k, 3)]:
        roots = rng.normal(size=(1 if shared else 6, k, rank)) * 10 ** rng.uniform(
            -spread, 0, (k, 1)
        )
        hessians = roots @ roots.transpose(0, 2, 1)
        linear = -(hessians @ rng.normal(1 / k, 1 / k, (6, k, 1)))[..., 0]
        found = solve_quadratics(hessians, linear, Constraints.none(k))
        for shares, slope in zip(
            found, linear + (hessians @ found[..., None])[..., 0], strict=True
        ):
            assert gap(shares, slope) < 1e-9 * hessians.max()


@pytest.mark.parametrize("k", SIZES)
@pytest.mark.parametrize("bounded", [True, False])
def test_quadratics_reach_cvxpys_optimum(k, bounded):
    rng = np.random.default_rng(k)
    basis, observed = rng.random((k, 2 * k)), rng.random(2 * k)
    known = Constraints.build(np.arange(k), {0: (0.1, 0.2), k - 1: (0.3, 0.9)} if bounded else None)
    p = cp.Variable(k, bounds=[known.lower, known.upper])
    cp.Problem(cp.Minimize(cp.sum_squares(p @ basis - observed)), [cp.sum(p) == 1]).solve(
        "CLARABEL"
    )
    found = solve_quadratics((basis @ basis.T)[None], -(basis @ observed)[None], known)
    assert_allclose(found[0], p.value, atol=1e-4)


def random_densities(rng, n_rows, k, sharpness):
    labels = rng.choice(k, n_rows, p=rng.dirichlet(np.full(k, 0.5)))
    return softmax(sharpness * (rng.normal(size=(n_rows, k)) + np.eye(k)[labels]), axis=1)


@pytest.mark.parametrize("k", [*SIZES, 170])
@pytest.mark.parametrize("sharpness", [1e-3, 1, 5, 1000])
def test_likelihoods_meet_their_optimality_conditions(k, sharpness):
    rng = np.random.default_rng(k)
    densities = random_densities(rng, 700, k, sharpness)
    positions = [rng.integers(700, size=size) for size in (1, 2, 9, 50, 530)]
    weights = rng.exponential(size=(2, 700)) ** 4 * (rng.random((2, 700)) < 0.5)
    for samples in (Samples.from_positions(positions, 700), Samples.weighted(weights, 100)):
        found = solve_likelihood(densities, samples, rng.dirichlet(np.full(k, 5)))
        for shares, (rows, w) in zip(found, samples, strict=True):
            own, w = densities[rows][w > 0], w[w > 0] / w.sum()
            assert gap(shares, -(w / (own @ shares)) @ own) < 1e-7


@pytest.mark.parametrize("sharpness", [30, 1000])
@pytest.mark.parametrize(("k", "seeds"), [(30, 300), (170, 40)])
def test_likelihoods_are_optimal_when_most_classes_explain_no_row(k, seeds, sharpness):
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        densities = random_densities(rng, 100, k, sharpness)
        positions = [rng.integers(100, size=size) for size in (1, 2, 9, 50)]
        samples = Samples.from_positions(positions, 100)
        found = solve_likelihood(densities, samples, rng.dirichlet(np.full(k, 5)))
        for shares, rows in zip(found, positions, strict=True):
            assert gap(shares, -(densities[rows].T / (densities[rows] @ shares)).mean(1)) < 1e-7


@pytest.mark.parametrize("k", [2, 5])
@pytest.mark.parametrize("prior", [0, 3])
def test_likelihood_is_the_limit_of_em(k, prior):
    densities, shares = random_densities(np.random.default_rng(k), 200, k, 2), np.full(k, 1 / k)
    start = shares.copy()
    found = solve_likelihood(densities, Samples.whole(200), start, np.full(k, float(prior)))
    assert_array_equal(start, shares)
    for _ in range(5000):
        joint = densities * shares
        shares = ((joint / joint.sum(axis=1, keepdims=True)).sum(axis=0) + prior) / (
            200 + k * prior
        )
    assert_allclose(found[0], shares, atol=1e-7)


@pytest.mark.parametrize("strength", [0.01, 1, 300])
def test_a_penalised_likelihood_is_optimal(strength):
    densities = random_densities(np.random.default_rng(0), 200, 5, 2)
    bends = np.diff(np.eye(5), 2, axis=0)
    penalty, start = strength * bends.T @ bends, np.array([0.1, 0.5, 0.1, 0.2, 0.1])
    shares = solve_likelihood(densities, Samples.whole(200), start, None, penalty)[0]
    assert gap(shares, penalty @ shares - (densities.T / (densities @ shares)).mean(axis=1)) < 1e-8


TERMS = {
    "poisson": lambda m, q: m - xlogy(q, m),
    "squared-hellinger": lambda m, q: (np.sqrt(m) - np.sqrt(q)) ** 2,
    "topsoe": lambda m, q: xlogy(m, 2 * m / (m + q)) + xlogy(q, 2 * q / (m + q)),
    "probsymm": lambda m, q: 2 * (m - q) ** 2 / (m + q),
}


def assert_no_nearby_point_is_better(shares, basis, observed, divergence, slack):
    assert shares.sum() == pytest.approx(1, abs=1e-8)
    others = np.vstack([(1 - step) * shares + step * np.eye(len(shares)) for step in (1e-5, 1e-2)])
    least = TERMS[divergence](shares @ basis, observed).sum()
    assert (TERMS[divergence](others @ basis, observed).sum(axis=1) > least - slack).all()


@pytest.mark.parametrize("divergence", TERMS)
@pytest.mark.parametrize("k", SIZES)
def test_no_nearby_point_has_a_smaller_divergence(divergence, k):
    rng = np.random.default_rng(k)
    basis = rng.dirichlet(np.full(60, 0.3), k) + 1e-9
    observed = rng.multinomial(100, rng.dirichlet(np.ones(k)) @ basis * (1 - 1e-6), 4) / 100
    found, converged = match_histograms(
        basis[None], observed, np.array([0, 60]), divergence, None, 1
    )
    assert converged.all()
    for shares, q in zip(found, observed, strict=True):
        assert_no_nearby_point_is_better(shares, basis, q, divergence, 1e-11)


@pytest.mark.parametrize("divergence", TERMS)
def test_histograms_with_one_full_bin_are_matched_on_the_simplex(divergence):
    for seed in range(300):
        rng = np.random.default_rng(seed)
        blocks = softmax(1000 * rng.normal(size=(8, 3, 8)), axis=-1)
        basis, mixed = blocks.reshape(8, -1), np.tensordot(rng.dirichlet(np.ones(8)), blocks, 1)
        observed = np.array(
            [rng.multinomial(n, mixed * (1 - 1e-12)).ravel() / n for n in (1, 2, 9)]
        )
        found, converged = match_histograms(
            basis[None], observed, np.arange(4) * 8, divergence, None, 1
        )
        assert converged.all()
        for shares, q in zip(found, observed, strict=True):
            assert_no_nearby_point_is_better(shares, basis + 1e-300, q, divergence, 1e-9)


def test_threads_do_not_change_the_answer():
    rng = np.random.default_rng(0)
    densities = random_densities(rng, 500, 6, 2)
    samples = Samples.from_positions(rng.integers(500, size=(40, 100)), 500)
    found = (
        maximise_likelihood(densities, samples, np.full(6, 1 / 6), None, None, t) for t in (1, 3)
    )
    assert_array_equal(*(shares for shares, _ in found))


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite_are_an_error(k, value):
    densities = random_densities(np.random.default_rng(0), 50, k, 1)
    densities[3, 1] = value
    with pytest.raises(SolverError):
        solve_likelihood(densities, Samples.whole(50), np.full(k, 1 / k))
    with np.errstate(invalid="ignore"), pytest.raises(SolverError):
        solve_quadratics(np.eye(k)[None], densities[3:4], Constraints.none(k))
