"""The multinomial logit's estimating equation, for outcomes that are right only on average.

    Σ_i w_i x_i ⊗ (y_i − π_i M_i) = 0,    π_i = softmax(x_i β).

Row j of M_i is the mean of y_i if the row is of class j: usually the j-th unit vector. The first
class is the reference. Coefficients are of shape (other classes, terms).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from pyquant._typing import Floats
from pyquant.errors import SolverError

MAX_STEPS = 60
LONGEST_STEP = 4.0  # in any row's log odds
FARTHEST = 15.0  # the root mean square of the log odds, past which they are running away


def shares_at(X: Floats, coefficients: Floats, offsets: Floats | float = 0) -> Floats:
    logits = np.pad(X @ coefficients.T, [(0, 0), (1, 0)])
    return np.asarray(special.softmax(logits + offsets, axis=1))


def by_term(values: Floats, X: Floats) -> Floats:
    """Each row's values ⊗ x, without the reference class: of shape (rows, coefficients)."""
    return (values[:, 1:, None] * X[:, None]).reshape(len(X), -1)


def share_slopes(X: Floats, shares: Floats, j: int) -> Floats:
    """The derivatives of each row's share of class j."""
    return by_term(shares[:, [j]] * (np.eye(shares.shape[1])[j] - shares), X)


def multinomial_products(X: Floats, weights: Floats, shares: Floats) -> Floats:
    """Σ weight × (diag(π) − ππ') ⊗ xx'."""
    return np.vstack(
        [(X.T * weights) @ share_slopes(X, shares, j) for j in range(1, shares.shape[1])]
    )


@dataclass(frozen=True, eq=False)
class Logit:
    """`class_means(j)` gives row j of every M_i. `penalty` is a normal prior's precision."""

    X: Floats
    weights: Floats
    outcomes: Floats
    offsets: Floats | float = 0
    penalty: float = 0
    class_means: Callable[[int], Floats] | None = None

    def shares(self, coefficients: Floats) -> Floats:
        return shares_at(self.X, coefficients, self.offsets)

    def expected(self, shares: Floats) -> Floats:
        if self.class_means is None:
            return shares
        parts = (own[:, None] * self.class_means(j) for j, own in enumerate(shares.T))
        return sum(parts, np.zeros_like(shares))

    def score(self, coefficients: Floats) -> Floats:
        residuals = self.outcomes - self.expected(self.shares(coefficients))
        return ((residuals[:, 1:].T * self.weights) @ self.X - self.penalty * coefficients).ravel()

    def information(self, coefficients: Floats) -> Floats:
        """Minus the derivative of the score."""
        shares = self.shares(coefficients)
        if self.class_means is None:
            products = multinomial_products(self.X, self.weights, shares)
            return products + self.penalty * np.eye(len(products))
        expected, columns = self.expected(shares), []
        for j in range(1, shares.shape[1]):
            slopes = shares[:, [j]] * (self.class_means(j) - expected)
            columns.append(by_term(slopes, self.X).T @ (self.weights[:, None] * self.X))
        return np.hstack(columns)

    def solve(self, start: Floats | None = None) -> Floats:
        """By Newton's method, with steps halved until they bring the next one closer."""
        found = np.zeros((self.outcomes.shape[1] - 1, self.X.shape[1])) if start is None else start
        for _ in range(MAX_STEPS):
            try:
                inverse = np.linalg.inv(self.information(found))
            except np.linalg.LinAlgError:
                break
            step = (inverse @ self.score(found)).reshape(found.shape)
            if (length := abs(self.X @ step.T).max()) < 1e-8:
                return np.asarray(found + step)
            size = min(1, LONGEST_STEP / length)
            while size > 1e-4:
                later = (inverse @ self.score(found + size * step)).reshape(found.shape)
                if np.linalg.norm(self.X @ later.T) < np.linalg.norm(self.X @ step.T):
                    break
                size /= 2
            found = found + size * step
            if not np.sqrt(np.mean((self.X @ found.T) ** 2)) < FARTHEST:
                break
        raise SolverError(
            "The coefficients have no finite estimate: for some values of the covariates, a "
            "class's corrected share is 0 or less. Merge rare classes or categories, use fewer "
            "terms, or label more rows."
        )
