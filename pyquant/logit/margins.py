"""Average marginal effects: how far the mean share moves with each covariate."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pyquant._typing import Floats
from pyquant.data.checks import generator
from pyquant.logit.equation import share_slopes, shares_at
from pyquant.logit.fit import Regressors

MAX_PATTERNS = 20_000  # distinct rows of covariates; of more, a random part is averaged
MAX_LEVELS = 100
STEP = 1e-5  # of a covariate's range


@dataclass(frozen=True, eq=False)
class MarginalEffects:
    """`values` are of shape (classes, terms), and `slopes` their derivatives by the coefficients.

    `shifts` is how far they move with the coefficients' shifts. No row of the table is kept.
    """

    terms: tuple[str, ...]
    values: Floats
    slopes: Floats
    shifts: Floats

    @classmethod
    def of(
        cls, regressors: Regressors, weights: Floats, coefficients: Floats, shifts: Floats
    ) -> Self:
        formula, k = regressors.formula, len(coefficients) + 1
        terms, values, slopes, moved = [], [], [], []
        if formula.variables:
            table, weights = _patterns(regressors.table, weights[regressors.used])
            for term, upper, lower, widths in _changes(regressors, table):
                high, low, scaled = formula.matrix(upper), formula.matrix(lower), weights / widths
                terms.append(term)
                values.append(
                    scaled @ (shares_at(high, coefficients) - shares_at(low, coefficients))
                )
                other = coefficients + shifts
                moved.append(scaled @ (shares_at(high, other) - shares_at(low, other)) - values[-1])
                ends = [(X, shares_at(X, coefficients)) for X in (high, low)]
                slopes.append(
                    [
                        scaled @ (share_slopes(*ends[0], j) - share_slopes(*ends[1], j))
                        for j in range(k)
                    ]
                )
        return cls(
            tuple(terms),
            np.reshape(values, (-1, k)).T,
            np.reshape(slopes, (-1, k, coefficients.size)).transpose(1, 0, 2),
            np.reshape(moved, (-1, k)).T,
        )


def _patterns(table: pd.DataFrame, weights: Floats) -> tuple[pd.DataFrame, Floats]:
    codes = table.groupby(list(table.columns), observed=True, sort=False).ngroup().to_numpy()
    rows, totals = np.unique(codes, return_index=True)[1], np.bincount(codes, weights)
    if len(rows) > MAX_PATTERNS:
        rows = generator(0).choice(len(table), MAX_PATTERNS, p=abs(weights) / abs(weights).sum())
        totals = np.sign(weights[rows])
    return table.iloc[rows], totals / totals.sum()


def _changes(
    regressors: Regressors, table: pd.DataFrame
) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame, Floats | float]]:
    """The name of each effect, the rows after and before the change, and its size."""
    for name, column in regressors.table.items():
        levels = pd.factorize(column, sort=True)[1]
        if name in regressors.formula.categorical or len(levels) == 2:
            numeric = name not in regressors.formula.categorical
            for level in levels[1:] if len(levels) <= MAX_LEVELS else ():
                upper, lower = (table.assign(**{name: own}) for own in (level, levels[0]))
                if numeric and column.dtype.kind in "iuf":
                    yield name, upper, lower, float(level) - float(levels[0])
                else:
                    yield f"{name}[T.{level}]", upper, lower, 1.0
        elif column.dtype.kind in "iuf" and len(levels) > 1:
            low, high, values = float(levels[0]), float(levels[-1]), table[name].to_numpy(float)
            above, below = ((values + s * STEP * (high - low)).clip(low, high) for s in (1, -1))
            yield name, table.assign(**{name: above}), table.assign(**{name: below}), above - below
