"""The distinct rows of a table."""

import numpy as np
import pandas as pd

from pyquant._typing import Array, Ints


def distinct_rows(columns: list[pd.Series | Array], n_rows: int) -> tuple[Ints, Ints]:
    """Each row's position among the distinct rows, and a row of each kind."""
    codes, count = np.zeros(n_rows, dtype=np.int64), 1
    for column in columns:
        if isinstance(column, pd.Series) and isinstance(column.dtype, pd.CategoricalDtype):
            own, size = column.cat.codes.to_numpy(), len(column.cat.categories) + 1
        else:
            own, distinct = pd.factorize(column)
            size = len(distinct) + 1
        if count * size > 2**62:
            codes, count = pd.factorize(codes)[0], n_rows
        codes *= size
        codes += own  # −1, for a gap, has a place of its own
        count *= size
    codes, distinct = pd.factorize(codes)
    first = np.empty(len(distinct), dtype=np.int64)
    first[codes] = np.arange(n_rows)
    return codes, first
