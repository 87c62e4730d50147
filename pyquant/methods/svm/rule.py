"""A linear rule between two classes, whatever optimiser found it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pyquant._typing import Floats, Ints, Matrix, Table
from pyquant.data.features import TableEncoder
from pyquant.methods.learners import Learner, Train
from pyquant.methods.svm.measures import Measure, evaluate
from pyquant.scores.scorers import Scorer

ROUNDING = 1e-10  # of a score, relative to the size of the coefficients


@dataclass(frozen=True, eq=False)
class LinearVotes:
    """`on_boundary` is the part of its vote that a row with a score of zero gives as positive."""

    encoder: TableEncoder
    coefficients: Floats
    intercept: float
    on_boundary: float = 0.0

    def __call__(self, X: Table) -> Floats:
        scores = self.encoder.transform(X) @ self.coefficients + self.intercept
        tied = abs(scores) <= _resolution(self.coefficients)
        positive = np.where(tied, self.on_boundary, scores > 0)
        return np.column_stack([1 - positive, positive])


def _resolution(coefficients: Floats) -> float:
    return ROUNDING * float(np.linalg.norm(coefficients))


def best_threshold(
    scores: Floats, labels: Ints, weights: Floats, loss: Measure | None, resolution: float
) -> tuple[float, float]:
    """The threshold with the least loss, and the part of the rows right at it that is positive.

    Without a loss, it is the one at which false positives equal false negatives. That one may
    fall among rows with equal scores, such as empty texts, which no cut could divide.
    """
    order = np.argsort(-scores)
    ranked = scores[order]
    starts = np.flatnonzero(np.r_[True, -np.diff(ranked) > 2 * resolution])
    counts, hits = (
        np.r_[0, np.add.reduceat(values[order], starts).cumsum()]
        for values in (weights, weights * labels)
    )
    count = positives = hits[-1]
    if loss is not None:
        tried = np.r_[positives, counts]
        tp = np.interp(tried, counts, hits)
        table = (tp, tried - tp, positives - tp, counts[-1] - positives - (tried - tp))
        count = tried[np.nanargmin(evaluate(loss, *np.maximum(table, 0)))]
    levels = ranked[starts]
    cuts = np.r_[levels[0] + 1, (levels[:-1] + levels[1:]) / 2, levels[-1] - 1]
    if abs(counts - count).min() < 0.5:  # weights have a mean of one
        return float(cuts[abs(counts - count).argmin()]), 0.0
    tied = counts.searchsorted(count) - 1
    return float(levels[tied]), float((count - counts[tied]) / (counts[tied + 1] - counts[tied]))


class LinearLearner(Learner):
    """Features are standardised, and the intercept is the coefficient of a column of ones."""

    def _optimise(self, rows: Matrix, labels: Ints, weights: Floats) -> Floats:
        """Coefficients w. `rows` are multiplied by their class's sign, so margins are rows @ w."""
        raise NotImplementedError

    def _places_threshold(self) -> bool:
        """A hinge surrogate ranks the rows well, but its own intercept can miss a whole class."""
        return True

    def _threshold_loss(self) -> Measure | None:
        """What the threshold is to minimise on the training rows. None is |FP − FN|."""
        return None

    def has_probabilities(self) -> bool:
        return False

    def _trainer(self, X: Table) -> Train:
        return self._train

    def _train(self, X: Table, labels: Ints, weights: Floats) -> Scorer:
        encoder = TableEncoder().fit(X)
        rows, signs = encoder.transform(X), 2.0 * labels[:, None] - 1
        if sparse.issparse(rows):
            signed = sparse.hstack([rows.multiply(signs), sparse.csr_array(signs)], format="csr")
        else:
            signed = np.hstack([rows * signs, signs])
        found = self._optimise(signed, labels, weights)
        slopes = found[:-1]
        if not self._places_threshold():
            return LinearVotes(encoder, slopes, float(found[-1]))
        loss, resolution = self._threshold_loss(), _resolution(slopes)
        threshold, on_boundary = best_threshold(rows @ slopes, labels, weights, loss, resolution)
        return LinearVotes(encoder, slopes, -threshold, on_boundary)

    @property
    def coef_(self) -> Floats:
        """Of the standardised features."""
        return self._rule().coefficients

    @property
    def intercept_(self) -> float:
        return self._rule().intercept

    def _rule(self) -> LinearVotes:
        self.check_fitted()
        assert isinstance(self.fitted_.scorer, LinearVotes)
        return self.fitted_.scorer
