"""Rows in any container, and the columns that a model was fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Array, Table
from pyquant.data.checks import from_polars, listing
from pyquant.data.spelling import fold_name, positions_among


def is_chunked(X: Any) -> bool:
    """Whether X is an iterator of chunks or a Dask collection."""
    return isinstance(X, Iterator) or hasattr(type(X), "__dask_graph__")


def as_table(X: Any, name: str = "X") -> Table:
    """A non-empty array, CSR matrix, pandas frame or series, whose rows can be taken."""
    if type(X) is np.ndarray and X.ndim and X.size:
        return X
    if is_chunked(X):
        raise ValueError(f"{name} must be in memory here: only quantify and predict take chunks.")
    X = from_polars(X)
    if sparse.issparse(X):
        X = well_formed(X, name).tocsr()
    elif isinstance(X, list | tuple):
        # As objects, lest NumPy pad every text to the longest or turn numbers into text.
        X = np.array(X, dtype=object)
        if X.size and all(isinstance(value, int | float | np.number) for value in X.flat):
            X = np.array(X.tolist())
    elif not isinstance(X, pd.DataFrame | pd.Series):
        X = np.asarray(X) if not np.ma.is_masked(X) else np.ma.filled(X.astype(float), np.nan)
    if X.ndim == 0:
        raise ValueError(f"{name} must be a table, an array or a list of rows, not {X.item()!r}.")
    if X.shape[0] == 0:
        raise ValueError(f"{name} is empty: it has no rows.")
    if X.ndim > 1 and X.shape[1] == 0:
        raise ValueError(f"{name} has no columns.")
    if isinstance(X, pd.DataFrame) and not X.columns.is_unique:
        repeated = X.columns[X.columns.duplicated()].unique()
        raise ValueError(f"{name} has several columns named {listing(repeated)}.")
    return X


def well_formed(X: Table, name: str) -> Table:
    """SciPy follows a sparse matrix's indices unchecked, even to convert it."""
    try:
        if hasattr(X, "check_format"):
            X.check_format()
            if not X.nnz and X.indptr.any():
                raise ValueError("indptr must be a non-decreasing sequence")
    except ValueError as error:
        raise ValueError(f"{name} is a malformed sparse matrix: {error}.") from None
    return X


def take_rows(X: Table, positions: Array) -> Table:
    return X.iloc[positions] if isinstance(X, pd.DataFrame | pd.Series) else X[positions]


def column_or_values(X: Table, value: Any, name: str) -> Any:
    """A per-row argument, which may name a column of a frame."""
    if not isinstance(value, str):
        if isinstance(value, pd.Series | pd.DataFrame) and isinstance(X, pd.Series | pd.DataFrame):
            _refuse_reordered(X.index, value.index, name)
        return value
    if not isinstance(X, pd.DataFrame) or value not in X.columns:
        raise ValueError(f"{name}={value!r} names a column that the table does not have.")
    return X[value]


def _refuse_reordered(rows: pd.Index, other: pd.Index, name: str) -> None:
    # pandas users expect alignment by index, and scikit-learn users by position.
    if len(rows) == len(other) and not rows.equals(other) and rows.isin(other).all():
        raise ValueError(
            f"{name} has the table's index in another order, so it is unclear which value belongs "
            f"to which row. Pass {name}.loc[X.index] to align it, or {name}.to_numpy() to keep "
            "its order."
        )


@dataclass(frozen=True)
class Columns:
    """The names, or else the number, of the training columns."""

    names: tuple[Any, ...] | None
    count: int | None

    @classmethod
    def of(cls, X: Table) -> Self:
        names = tuple(X.columns) if isinstance(X, pd.DataFrame) else None
        return cls(names, X.shape[1] if X.ndim == 2 else None)

    def select(self, X: Table) -> Table:
        """The training columns of X: by name between frames, otherwise by position."""
        if self.names is not None and isinstance(X, pd.DataFrame):
            if tuple(X.columns) == self.names:
                return X
            found = positions_among(X.columns, self.names, fold_name)
            if absent := [name for name, at in zip(self.names, found, strict=True) if at < 0]:
                raise ValueError(f"Columns used in training are missing: {listing(absent)}.")
            return X.iloc[:, found].set_axis(pd.Index(self.names, tupleize_cols=False), axis=1)
        if self.count is None:
            return X
        if X.ndim != 2 or X.shape[1] != self.count:
            raise ValueError(
                f"The model was fitted on {self.count} columns, but this table has shape {X.shape}."
            )
        if self.names is not None and not sparse.issparse(X):
            return pd.DataFrame(X, columns=list(self.names)).infer_objects()
        return X.to_numpy() if isinstance(X, pd.DataFrame) else X
