"""Matching the classifier's scores without bins: their mean, exceedances or whole distribution."""

import numpy as np

from pyquant._typing import Floats, Matrix, Table
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.equation import Traits
from pyquant.matching.losses import LeastSquares
from pyquant.matching.objective import Loss
from pyquant.matching.representations import AboveShares, Posteriors, Representation
from pyquant.matching.sweeps import SAME_RATE, adjusted_shares, tally_supplied
from pyquant.methods.base import ClassifierQuantifier
from pyquant.methods.matching import MatchingQuantifier


class SMM(MatchingQuantifier, ClassifierQuantifier):
    """Sample mean matching: the share of two classes that reproduces the mean score.

    p = (m − m₀)/(m₁ − m₀), clipped to [0, 1], where m, m₀ and m₁ are the mean probabilities in the
    target and in each class (Hassan et al. 2020). It equals binary `PACC`.

    References
    ----------
    Hassan, Maletzke and Batista (2020). Accurately quantifying a billion instances per second. IEEE
    International Conference on Data Science and Advanced Analytics.
    """

    traits = Traits("matching", "probability", multiclass=False)

    def point_estimate(self, X: Table) -> Floats:
        low, high = self.basis_[:, 1].tolist()
        if abs(high - low) > SAME_RATE and (tally := tally_supplied(self.fitted_.scorer, X, 0)):
            return adjusted_shares(tally[0], low, high)
        return super().point_estimate(X)

    def _representation(self) -> Representation:
        return Posteriors()

    def _loss(self) -> Loss:
        return LeastSquares()


class Friedman(MatchingQuantifier, ClassifierQuantifier):
    """Friedman's method: least squares on how often each probability exceeds its training share.

    With two classes this is the adjusted count at the threshold where the classes' densities cross,
    however unbalanced the training rows are.

    References
    ----------
    Friedman (2014). Class counts in future unlabeled samples. Presentation at the MIT CSAIL Big
    Data Event.
    """

    traits = Traits("matching", "probability")

    def _representation(self) -> Representation:
        return AboveShares()

    def _loss(self) -> Loss:
        return LeastSquares()


class SORD(ClassifierQuantifier):
    """Sample ordinal distance: the two-class mixture at the least earth mover's distance.

    Minimises ∫ |(1 − p)F₀ + pF₁ − F| over the second class's probability, with F₀, F₁ and F the
    empirical distributions of the classes and the target. The minimiser is the median of (F −
    F₀)/(F₁ − F₀), weighted by |F₁ − F₀|, so neither bins nor a search are needed. A flat minimum
    gives its midpoint.

    References
    ----------
    Maletzke, dos Reis, Cherman and Batista (2019). DyS: a framework for mixture models in
    quantification. AAAI Conference on Artificial Intelligence.
    """

    traits = Traits("matching", "probability", multiclass=False, cov_types=("bootstrap", "refit"))

    def learn(self, validation: Labelled) -> None:
        self._known, self._cells = np.unique(validation.X[:, 1], return_inverse=True)
        self._distributions = self._class_distributions(validation.design.weights)

    def embed(self, scores: Matrix) -> Matrix:
        return np.ascontiguousarray(scores[:, 1])

    def _class_distributions(self, weights: Floats) -> Floats:
        """F₀ and F₁ at each distinct held-out score."""
        codes = self.fitted_.validation.labels * len(self._known) + self._cells
        sums = np.bincount(codes, weights, 2 * len(self._known)).reshape(2, -1).cumsum(axis=1)
        return sums / sums[:, -1:]

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        resampled = None if training is None else iter(training)
        second = np.empty(len(samples))
        for number, (positions, weights) in enumerate(samples):
            if number == 0 or samples.rows is not None:
                # Below and above the held-out scores F₀ = F₁, so those stretches have no say.
                scores = np.clip(rows[positions], self._known[0], self._known[-1])
                points, cells = np.unique(np.append(scores, self._known), return_inverse=True)
                known = np.bincount(cells[len(scores) :]).cumsum()[:-1] - 1
            classes = self._distributions
            if resampled is not None:
                classes = self._class_distributions(next(resampled)[1])
            target = np.bincount(cells[: len(scores)], weights, len(points)).cumsum()
            second[number] = _least_area(
                classes.take(known, axis=1), target[:-1] / target[-1], np.diff(points)
            )
        return np.column_stack([1 - second, second])


def _least_area(classes: Floats, target: Floats, widths: Floats) -> float:
    gaps = classes[1] - classes[0]
    used = abs(gaps) > 1e-12
    if not used.any():
        return 0.5
    ratios = np.clip((target - classes[0])[used] / gaps[used], 0, 1)
    order = np.argsort(ratios)
    weights = (widths * abs(gaps))[used][order].cumsum()
    ends = np.searchsorted(weights, weights[-1] * np.array([0.5 - 1e-12, 0.5 + 1e-12]))
    return float(ratios[order[ends]].mean())
