"""A last row that holds the sums of the others."""

import re

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Table
from pyquant.data.spelling import fold

TOTAL = re.compile(r"(grand )?(totals?|sum):?")


def refuse_row_of_sums(X: Table, counts: pd.Series | None = None) -> None:
    """`counts` are the rows' weights or counts, if they have any."""
    if X.shape[0] < 3 or (counts is None and not isinstance(X, pd.DataFrame)):
        return
    columns = [] if counts is None else [pd.to_numeric(counts, errors="coerce")]
    if columns and not _is_sum(columns[0]):
        return
    if isinstance(X, pd.DataFrame):
        columns += [column for name, column in X.items() if name != getattr(counts, "name", None)]
    elif isinstance(X, pd.Series | np.ndarray) and X.ndim <= 2:
        columns += [column for _, column in pd.DataFrame(X).items()]
    elif counts is None or sparse.issparse(X):
        return
    sums = marks = 0
    for column in columns:
        last = column.iloc[-1]
        if pd.isna(last) or (isinstance(last, str) and TOTAL.fullmatch(fold(last))):
            marks += 1
        elif column.dtype.kind in "iuf" and _is_sum(column):
            sums += int(np.count_nonzero(column.iloc[:-1].fillna(0)) > 1)
        elif not (isinstance(last, str) and last.startswith("".join(map(str, column.iloc[:2])))):
            return  # pandas' sum joins texts
        else:
            marks += 1
    if sums > 1 or (sums and (marks or (counts is not None and len(columns) > 1))):
        raise ValueError(
            f"The last row (row {X.shape[0]:,}) holds the sums of the rows above it. Remove it, "
            "or if it is data, move it up."
        )


def _is_sum(column: pd.Series) -> bool:
    values = column.to_numpy(dtype=float, na_value=np.nan)
    return bool(np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-4, atol=0))
