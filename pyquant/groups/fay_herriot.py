"""The area-level model of Fay and Herriot (1979), for one class's share in many groups.

    direct − predicted = a + s̄ terms β + s u + finite + noise

s is the standard deviation of a row's class, and s̄ its average over the groups, so that β and the
groups' own effects u are in like units for a rare class and a common one. The intercept a is free:
an error that all the direct estimates share passes into the pooled ones whole.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, special

from pyquant._typing import Floats
from pyquant.design.covariance import Covariance
from pyquant.groups.structure import Structure

USUAL_SCALE = 0.3  # of the half-Cauchy priors on the standard deviations of β and u
LOG_SCALES = np.log([1e-3, 2.0])
STEPS = np.linspace(-3, 1.5, 19)  # around the likeliest log standard deviation of u
FREE_VARIANCE = 100.0


@dataclass(frozen=True, eq=False)
class Smoother:
    """The posterior at given variances. Its mean is L values, with L = diag(own) + left right'."""

    own: Floats
    left: Floats
    right: Floats
    variances: Floats
    deviance: float

    def __call__(self, values: Floats) -> Floats:
        return self.own * values + self.left @ (self.right.T @ values)

    @property
    def diagonal(self) -> Floats:
        """Of the posterior covariance, diag(variances) + left left'."""
        return self.variances + (self.left**2).sum(axis=1)

    def passed(self, errors: Covariance, *, posterior: bool = False) -> Covariance:
        """L × errors × L', to which the `posterior` covariance can be added."""
        product = errors.local @ self.right
        for sign, factor in zip(errors.signs, errors.factors, strict=True):
            product += sign * (factor @ (factor.T @ self.right))
        inner = self.right.T @ product + posterior * np.eye(self.left.shape[1])
        cross = self.own[:, None] * product + self.left @ inner / 2
        plus, minus = (Covariance.of_factor((cross + s * self.left) / 2**0.5) for s in (1, -1))
        local = Covariance.of_variances(posterior * self.variances)
        return errors.scaled(self.own) + local + plus - minus


@dataclass(frozen=True, eq=False)
class FayHerriot:
    """Arrays with a value for each group.

    Attributes
    ----------
    values : the direct estimates less what was predicted.
    noise : their variances, infinite where there is no estimate.
    deviations : s.
    finite : the variance by which a group's own rows differ from their population.
    """

    structure: Structure
    values: Floats
    noise: Floats
    deviations: Floats
    finite: Floats

    def smoother(self, logs: Floats) -> Smoother:
        """`logs` are the log standard deviations: of u, then those of the structure."""
        squares, weights, design, root, deviance = self._solve(logs)
        scaled = linalg.solve_triangular(root, design.T, lower=True, check_finite=False).T
        own = squares * weights
        left, right = (1 - own)[:, None] * scaled, weights[:, None] * scaled
        return Smoother(own, left, right, squares * (1 - own), deviance)

    def _solve(self, logs: Floats) -> tuple[Floats, Floats, Floats, Floats, float]:
        scales = np.exp(2 * logs)
        squares = scales[0] * self.deviations**2 + self.finite
        weights = 1 / (squares + self.noise)
        terms = self.structure.terms * np.sqrt(scales[1:] @ self.structure.spectra)
        free = np.full(len(weights), FREE_VARIANCE**0.5)
        design = np.column_stack([free, np.sqrt(np.mean(self.deviations**2)) * terms])
        root = np.linalg.cholesky((design.T * weights) @ design + np.eye(design.shape[1]))
        explained = linalg.solve_triangular(
            root, design.T @ (weights * self.values), lower=True, check_finite=False
        )
        deviance = weights @ self.values**2 - explained @ explained
        deviance += 2 * np.log(root.diagonal()).sum() - np.log(weights[weights > 0]).sum()
        # As a density of the logarithms the prior vanishes at zero, where the likelihood often
        # peaks and would make pooled estimates look exact.
        deviance += 2 * (np.log1p(scales / USUAL_SCALE**2) - logs).sum()
        return squares, weights, design, root, float(deviance)

    def likeliest(self, start: Floats) -> Floats:
        return optimize.minimize(
            lambda logs: self._solve(logs)[-1],
            start,
            method="L-BFGS-B",
            bounds=[tuple(LOG_SCALES)] * len(start),
            options={"ftol": 1e-7, "gtol": 1e-2, "eps": 1e-5},
        ).x

    def doubt_of_scale(self, logs: Floats) -> tuple[Floats, Floats]:
        """What doubt of how much groups differ adds to each variance, and how unsure that is."""
        best, first = self.smoother(logs), np.eye(len(logs))[0]
        estimates, deviances, errors = best(self.values), [], []
        for step in STEPS:
            other = self.smoother(logs + step * first)
            deviances.append(other.deviance)
            errors.append(other.diagonal + (other(self.values) - estimates) ** 2)
        posterior = special.softmax(-np.array(deviances) / 2)
        mean = posterior @ np.array(errors)
        return np.maximum(mean - best.diagonal, 0), posterior @ (np.array(errors) - mean) ** 2
