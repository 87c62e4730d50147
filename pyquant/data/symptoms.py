"""Features as yes/no answers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from pyquant import wording
from pyquant._typing import Array, Floats, Matrix
from pyquant.data.checks import listing

MISSING_ANSWER = 2


@dataclass(frozen=True, eq=False)
class Binariser:
    """A value counts as "yes" when it is above its column's cut.

    A 0/1 column is cut at 0, and so is every column of a sparse matrix. Any other is cut at its
    training median, or just below if the median is its largest value.
    """

    names: list[str]
    cuts: Floats
    is_binary: Array
    missing: str
    cut_columns: list[str]

    @classmethod
    def learn(cls, X: Matrix, names: list[str], missing: str, allow_cuts: bool) -> Self:
        cuts = np.zeros(X.shape[1])
        if sparse.issparse(X):
            return cls(names, cuts, np.zeros(X.shape[1], dtype=bool), missing, [])
        is_binary = ~_other_than_binary(X).any(axis=0)
        others = [names[j] for j in np.flatnonzero(~is_binary)]
        if others and not allow_cuts:
            raise ValueError(f"Columns with values other than 0 and 1: {listing(others)}.")
        for j in np.flatnonzero(~is_binary):
            values = X[~np.isnan(X[:, j]), j]
            below_top = values[values < values.max()]
            cuts[j] = min(np.median(values), below_top.max(initial=-np.inf))
        # A column of zeros may be a count or a duration that no training row had.
        return cls(names, cuts, is_binary & (X == 1).any(axis=0), missing, others)

    def answers(self, X: Matrix) -> Matrix:
        """1 for yes and 0 for no, and `MISSING_ANSWER` where missing is an answer of its own."""
        if sparse.issparse(X):
            return sparse.csr_array(X != 0, dtype=np.int8)
        self._refuse(
            _other_than_binary(X) & self.is_binary, "were 0 or 1 in training, but not here"
        )
        answers = (self.cuts < X).astype(np.int8)
        if self.missing == "error":
            self._refuse(np.isnan(X), "have missing answers")
        elif self.missing == "category":
            answers[np.isnan(X)] = MISSING_ANSWER
        return answers

    def _refuse(self, cells: Array, problem: str) -> None:
        if cells.any():
            columns = np.array(self.names, dtype=object)[cells.any(axis=0)]
            raise ValueError(
                f"Columns {listing(columns)} {problem}, "
                f"first {wording.row(cells.any(axis=1).argmax())}."
            )


def _other_than_binary(X: Floats) -> Any:
    return (X != 0) & (X != 1) & ~np.isnan(X)
