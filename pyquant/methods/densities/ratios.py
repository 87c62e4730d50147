"""The shares that minimise an f-divergence estimated through a density ratio."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyquant._typing import Floats
from pyquant.design.labelled import Labelled
from pyquant.errors import SolverError
from pyquant.matching.constraints import Constraints
from pyquant.matching.problems import solve_quadratics

MAX_STEPS = 300
MAX_HALVINGS = 60
ROUNDING = 1e-12  # of a divergence
TOWARD_BOUNDARY = 0.999  # at a share of zero, nothing bounds the ratio on that class's rows

Conjugate = Callable[[Floats], tuple[Floats, Floats, Floats]]  # f* and two derivatives


def pearson(z: Floats) -> tuple[Floats, Floats, Floats]:
    """Of f(u) = (u − 1)²/2."""
    return z**2 / 2 + z, z + 1, np.ones_like(z)


def kullback_leibler(z: Floats) -> tuple[Floats, Floats, Floats]:
    """Of f(u) = u log u − u + 1. Against u log u, that only moves the unpenalised constant."""
    ratio = np.exp(np.minimum(z, 300))
    return ratio - 1, ratio, ratio


@dataclass(frozen=True, eq=False)
class RatioFit:
    """The best ratio model for some shares, its objective, and the curvature in α there."""

    coefficients: Floats
    divergence: float
    curvature: Floats


class RatioDivergence:
    """D(p) = max_α α'h − Σ_k p_k mean_k f*(α'ψ) − λα'Rα, with h the target's mean of ψ.

    As a maximum of linear functions D is convex. Newton's method finds both α and p.
    `data.X` holds the training rows' Gaussian basis functions; the constant is added here.
    """

    def __init__(self, data: Labelled, conjugate: Conjugate, penalty: float) -> None:
        self.data, self.conjugate = data, conjugate
        self.basis = np.column_stack([np.ones(len(data)), data.X])
        self.ridge = 2 * penalty * (np.arange(self.basis.shape[1]) > 0)

    def minimise(self, target_means: Floats) -> Floats:
        means, k = np.concatenate([[1.0], target_means]), self.data.n_classes
        shares = np.full(k, 1 / k)
        fit = self._fit_ratio(means, shares, np.zeros(len(means)))
        for _ in range(MAX_STEPS):
            gradient, hessian = self._derivatives(fit)
            gradient -= shares @ gradient
            linear = (gradient - hessian @ shares)[None]
            aim = solve_quadratics(hessian[None], linear, Constraints.none(k))[0]
            rate = gradient @ (aim - shares)
            if -rate < 1e-14 and -gradient.min() < 1e-7:
                return aim
            for length in TOWARD_BOUNDARY / 2 ** np.arange(MAX_HALVINGS):
                trial = shares + length * (aim - shares)
                moved = self._fit_ratio(means, trial, fit.coefficients)
                wanted = fit.divergence + 0.1 * length * rate
                if moved.divergence <= wanted + _slack(fit.divergence):
                    break
            shares, fit = trial, moved
        raise SolverError(
            "The search for the least divergence did not converge. Raise the penalty."
        )

    def _derivatives(self, fit: RatioFit) -> tuple[Floats, Floats]:
        """Of D in p."""
        values, slopes, _ = self.conjugate(self.basis @ fit.coefficients)
        pulls = self.data.class_means(self.basis * slopes[:, None])
        hessian = pulls @ np.linalg.solve(fit.curvature, pulls.T)
        return -self.data.class_means(values[:, None])[:, 0], (hessian + hessian.T) / 2

    def _fit_ratio(self, means: Floats, shares: Floats, start: Floats) -> RatioFit:
        weights = shares[self.data.labels] * self.data.within_class_weights

        def objective(alpha: Floats) -> float:
            penalty = alpha @ (self.ridge * alpha) / 2
            return float(alpha @ means - weights @ self.conjugate(self.basis @ alpha)[0] - penalty)

        alpha = start if objective(start) > 0 else 0 * start
        for _ in range(MAX_STEPS):
            _, slopes, bends = self.conjugate(self.basis @ alpha)
            gradient = means - (weights * slopes) @ self.basis - self.ridge * alpha
            rooted = self.basis * np.sqrt(weights * bends)[:, None]
            curvature = rooted.T @ rooted + np.diag(self.ridge)
            step = np.linalg.solve(curvature, gradient)
            rate, value = gradient @ step, objective(alpha)
            if rate < _slack(value):
                return RatioFit(alpha + step, float(value + rate / 2), curvature)
            for length in 0.5 ** np.arange(MAX_HALVINGS):
                if objective(alpha + length * step) >= value + 0.1 * length * rate:
                    break
            alpha = alpha + length * step
        raise SolverError("The fit of the density ratio did not converge. Raise the penalty.")


def _slack(value: float) -> float:
    return ROUNDING * (1 + abs(value))
