"""The distinct values of a column, and the distinct rows of a table."""

from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Array, Ints

TABULATED = 1_000_000  # combinations; up to so many, a table of them is quicker than hashing


def distinct_values(column: pd.Series | Array) -> tuple[Array, Any]:
    """Each row's position among the values, or −1 for a gap. They need not all occur."""
    if isinstance(column, pd.Series) and isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.dtype.categories
    whole = isinstance(column, np.ndarray) and column.dtype == np.int64 and len(column)
    if whole and column.min() >= 0 and (highest := column.max()) < len(column):
        return column, np.arange(highest + 1)
    return pd.factorize(column)


def as_codes(column: pd.Series) -> pd.Series:
    """Texts as categories, so that they are compared only once."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    codes, values = pd.factorize(column)
    categories = pd.Categorical.from_codes(codes, values, validate=False)
    return pd.Series(categories, column.index, name=column.name, copy=False)


def distinct_rows(columns: list[pd.Series | Array], n_rows: int) -> tuple[Ints, Ints]:
    """Each row's position among the distinct rows, and a row of each kind."""
    codes, count = np.zeros(n_rows, dtype=np.int64), 1
    for column in columns:
        own, values = distinct_values(column)
        size = len(values) + 1
        if count * size > 2**62:
            codes, count = pd.factorize(codes)[0], n_rows
        codes *= size
        codes += own  # −1, for a gap, has a place of its own
        count *= size
    if count > min(TABULATED, 10 * n_rows):
        codes, values = pd.factorize(codes)
        count = len(values)
    rows = np.full(count, -1)
    rows[codes] = np.arange(n_rows)
    return (np.cumsum(rows >= 0) - 1)[codes], rows[rows >= 0]
