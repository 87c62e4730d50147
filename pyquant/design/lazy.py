"""Matrices with a row for each observation, which are computed in blocks when they are large."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyquant._typing import Floats, Ints, Matrix
from pyquant.design.samples import indicator_rows

LARGEST_KEPT = 10_000_000  # values
BLOCK = 2_000_000


@dataclass(frozen=True, eq=False)
class LazyRows:
    """It can be sliced by rows, and `np.asarray` gives all of it."""

    compute: Callable[[slice], Floats]
    shape: tuple[int, int]

    def __getitem__(self, rows: slice) -> Floats:
        return self.compute(rows)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        whole = np.empty(self.shape)
        for rows, values in blocks(self):
            whole[rows] = values
        return whole


def by_rows(compute: Callable[[slice], Floats], shape: tuple[int, ...]) -> Matrix:
    """An array, unless it would be large."""
    n_rows, width = shape
    small = n_rows * width <= LARGEST_KEPT
    return compute(slice(None)) if small else LazyRows(compute, (n_rows, width))


def blocks(values: Matrix) -> Iterator[tuple[slice, Matrix]]:
    if not isinstance(values, LazyRows):
        yield slice(None), values
        return
    step = BLOCK // values.shape[1] + 1
    for first in range(0, values.shape[0], step):
        rows = slice(first, first + step)
        yield rows, values[rows]


def weighted_sums(values: Matrix, codes: Ints, weights: Floats, count: int) -> Matrix:
    """Of the rows that have each code, for dense, CSR or lazy `values`."""
    total = None
    for rows, own in blocks(values):
        summing = indicator_rows(codes[rows], count)
        summing.data = weights[rows]
        sums = summing.T @ own if isinstance(own, np.ndarray) else summing.T.tocsr() @ own
        total = sums if total is None else total + sums
    return total
