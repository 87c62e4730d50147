"""A linear rule between two classes, whatever optimiser found it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pyquant._typing import Floats, Ints, Matrix, Table
from pyquant.data.features import TableEncoder
from pyquant.methods.learners import Learner, Train
from pyquant.scores.scorers import Scorer


@dataclass(frozen=True, eq=False)
class LinearVotes:
    encoder: TableEncoder
    coefficients: Floats
    intercept: float

    def __call__(self, X: Table) -> Floats:
        positive = self.encoder.transform(X) @ self.coefficients + self.intercept > 0
        return np.column_stack([~positive, positive]).astype(float)


class LinearLearner(Learner):
    """Features are standardised, and the intercept is the coefficient of a column of ones."""

    def _optimise(self, rows: Matrix, labels: Ints, weights: Floats) -> Floats:
        """Coefficients w. `rows` are multiplied by their class's sign, so margins are rows @ w."""
        raise NotImplementedError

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
        return LinearVotes(encoder, found[:-1], float(found[-1]))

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
