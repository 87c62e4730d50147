"""Rows with nothing filled in, which carry no evidence."""

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Array, Table
from pyquant.data.tables import take_rows
from pyquant.errors import DataWarning, warn


def blank_rows(X: Table) -> Array | None:
    """A mark for each row, or None if none is blank."""
    if sparse.issparse(X) or X.ndim > 2:
        return None
    frame = isinstance(X, pd.DataFrame)
    rows = None
    for column in (own for _, own in X.items()) if frame else np.asarray(X).reshape(len(X), -1).T:
        if rows is not None:
            column = column.iloc[rows] if frame else column[rows]
        empty = np.asarray(pd.isna(column))
        if column.dtype.kind in "OU":
            empty = empty | np.array([isinstance(v, str) and not v.strip() for v in column])
        rows = np.flatnonzero(empty) if rows is None else rows[empty]
        if not len(rows):
            return None
    return np.bincount(np.asarray(rows), minlength=len(X)) > 0


def filled_rows(blank: Array) -> Array:
    """Their positions. The others are reported."""
    if blank.all():
        raise ValueError("Every target row is blank: nothing that the model reads is filled in.")
    warn(
        f"{blank.sum():,} of {len(blank):,} target rows have nothing that the model can read. They "
        "carry no evidence, and are left out.",
        DataWarning,
    )
    return np.flatnonzero(~blank)


def fill_blanks(X: Table, blank: Array) -> Table:
    """With another row in the place of each blank one, which must then get no weight."""
    return take_rows(X, np.where(blank, filled_rows(blank)[0], np.arange(len(blank))))
