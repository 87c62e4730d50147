"""How the variance of an estimated share depends on the true share θ.

A curve is (a, b, c) in V(θ) = a(1 − θ)² + bθ(1 − θ) + cθ², one row for each class. `spread[j, k]`
is the variance, within class j, of a row's contribution to the estimate of class k.

As class k's share moves, the others move as their regression on it says, by the estimates'
`covariance`. So what a class loses goes to those that it is mistaken for. With no covariance, and
with a perfect classifier, the others keep their proportions.
"""

import numpy as np

from pyquant._typing import Floats

UNSEEN_ERRORS = 2.0  # misclassified rows imagined in each class, as in Agresti and Coull's interval
TRACE = 1e-14  # decides only where a class has no covariance with any other
BINOMIAL = np.array([0.0, 1.0, 0.0])
CONSTANT = np.array([1.0, 2.0, 1.0])


def _path(shares: Floats, covariance: Floats | None) -> tuple[Floats, Floats]:
    """Column k holds all the shares at θ = 0, and at θ = 1, on a line through `shares`."""
    own = np.eye(len(shares))
    takers = shares[:, None] * (1 - own)
    if covariance is not None:
        takers = np.maximum(-covariance, 0) * (1 - own) + TRACE * takers
    step = own - takers / takers.sum(axis=0)
    start = shares[:, None] - shares * step
    return start, start + step


def unseen_spread(class_sizes: Floats) -> Floats:
    """Spread from errors too rare to have shown up among so few rows of a class."""
    k = len(class_sizes)
    chances = np.eye(k) + (1 - np.eye(k)) / (k - 1)
    return (UNSEEN_ERRORS / (class_sizes + UNSEEN_ERRORS))[:, None] * chances


def target_curve(
    spread: Floats, shares: Floats, size: float, covariance: Floats | None = None
) -> Floats:
    """From misclassification in the target; drawing its classes adds `BINOMIAL / size`."""
    rest, own = (np.maximum((end * spread).sum(axis=0), 0) for end in _path(shares, covariance))
    return np.column_stack([rest, rest + own, own]) / size


def training_curve(
    spread: Floats, shares: Floats, class_sizes: Floats, covariance: Floats | None = None
) -> Floats:
    """From the error of each class's mean in the validation rows."""
    start, end = _path(shares, covariance)
    terms = np.array([start**2, 2 * start * end, end**2])
    return (terms * spread / class_sizes[:, None]).sum(axis=1).T


def value_at(curves: Floats, shares: Floats) -> Floats:
    a, b, c = curves.T
    return a * (1 - shares) ** 2 + b * shares * (1 - shares) + c * shares**2
