"""Stochastic ascent on a function of the true positive and true negative rates."""

from collections.abc import Callable

import numpy as np

from pyquant._progress import progress
from pyquant._typing import Floats, Ints, Matrix
from pyquant.data.checks import generator
from pyquant.methods.svm.measures import Measure

STEP = 1e-6  # of the numerical gradient


class PrimalDual:
    """A stream of batches, half from each class, and the state of the ascent on it.

    Rates are (true negative rate, true positive rate), in the order of the classes.
    """

    def __init__(
        self, rows: Matrix, labels: Ints, weights: Floats, batch_size: int, radius: float, seed: int
    ) -> None:
        self.rows, self.radius, self.half = rows, radius, max(batch_size // 2, 1)
        self.rng = generator(seed)
        self.members = [np.flatnonzero(labels == label) for label in (0, 1)]
        self.cumulative = [np.cumsum(weights[own]) for own in self.members]
        self.totals = np.bincount(labels, weights)
        self.w, self.rates = np.zeros(rows.shape[1]), np.full(2, 0.5)
        self.squared_gradients, self.steps = 0.0, 0

    def value(self, measure: Measure, rates: Floats) -> Floats:
        """`rates` is (2,), or (2, points)."""
        (negatives, positives), (tnr, tpr) = self.totals, rates
        return measure(
            positives * tpr, negatives * (1 - tnr), positives * (1 - tpr), negatives * tnr
        )

    def draw(self, count: int) -> Ints:
        """That many rows of each class, in proportion to their weights; of shape (2, count)."""
        pairs = zip(self.members, self.cumulative, strict=True)
        return np.array(
            [own[ends.searchsorted(self.rng.random(count) * ends[-1])] for own, ends in pairs]
        )

    def rates_of(self, w: Floats, count: int) -> Floats:
        return (self.rows[self.draw(count).ravel()] @ w > 0).reshape(2, -1).mean(axis=1)

    def ascend(self, measure: Measure, steps: int) -> Floats:
        """Go on from the present state, and return the mean of the iterates."""
        mean = self.w.copy()
        for step in progress(range(1, steps + 1), "Steps"):
            self.steps += 1
            batch = self.rows[self.draw(self.half).ravel()]
            margins = (batch @ self.w).reshape(2, -1)
            self.rates += _recency(self.steps) * ((margins > 0).mean(axis=1) - self.rates)
            duals = _class_weights(lambda rates: self.value(measure, rates), self.rates)
            gradient = (duals[:, None] * (margins < 1) / self.half).ravel() @ batch
            self.squared_gradients += gradient @ gradient
            if self.squared_gradients > 0:
                self.w += self.radius / np.sqrt(self.squared_gradients) * gradient
            self.w *= self.radius / max(float(np.linalg.norm(self.w)), self.radius)
            mean += _recency(step) * (self.w - mean)
        return mean


def _recency(step: int) -> float:
    """The weight of the newest term in a mean that counts step t in proportion to t."""
    return 2 / (step + 1)


def _class_weights(value: Callable[[Floats], Floats], rates: Floats) -> Floats:
    """The dual variables: the gradient in the rates, without its negative part, summing to one."""
    around = np.clip(rates, STEP, 1 - STEP)[:, None] + STEP * np.hstack([np.eye(2), -np.eye(2)])
    values = value(around)
    slopes = np.maximum(values[:2] - values[2:], 0)
    return slopes / slopes.sum() if slopes.any() else np.full(2, 0.5)
