"""The labelled table's own columns, by which a target may later be grouped."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pyquant._typing import Array, Ints, Table
from pyquant.data.checks import from_polars
from pyquant.data.spelling import find_columns, fold_name, positions_among
from pyquant.data.tables import column_or_values


@dataclass(frozen=True, eq=False)
class Covariates:
    """`rows` are positions in `table`. Only the `declared` columns are ever saved or pickled."""

    table: pd.DataFrame
    rows: Ints
    declared: tuple[Any, ...] = ()

    @classmethod
    def of(cls, X: Table, rows: Ints, by: Any = None) -> Self | None:
        """The columns of the user's `X`, and those that `by` names or holds."""
        table = X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else None
        if by is None:
            return None if table is None else cls(table, rows)
        if names := named_columns(X, by):
            return cls(table, rows, tuple(names))
        by = column_or_values(X, from_polars(by), "by")
        if not isinstance(by, pd.DataFrame | dict):
            parts = by if isinstance(by, list | tuple) and len(by) and np.ndim(by[0]) else [by]
            unnamed = (
                ["group"] if len(parts) == 1 else [f"group_{n + 1}" for n in range(len(parts))]
            )
            by = {getattr(p, "name", None) or n: p for p, n in zip(parts, unnamed, strict=True)}
        columns = {name: pd.Series(by[name]).reset_index(drop=True) for name in by}
        for name, column in columns.items():
            if len(column) != X.shape[0]:
                raise ValueError(f"by ({name}) has {len(column):,} values for {X.shape[0]:,} rows.")
        others = {} if table is None else dict(table.items())
        return cls(pd.DataFrame(others | columns), rows, tuple(columns))

    def column(self, name: Any) -> pd.Series | None:
        """In any spelling of its name."""
        (at,) = positions_among(self.table.columns, [name], fold_name)
        return None if at < 0 else self.table.iloc[self.rows, at].reset_index(drop=True)

    def take(self, positions: Array) -> Self:
        return replace(self, rows=self.rows[positions])

    def anonymous(self) -> Self:
        """The other columns may be confidential."""
        table = self.table[list(self.declared)].iloc[self.rows].reset_index(drop=True)
        return type(self)(table, np.arange(len(table)), self.declared)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self.anonymous())


def named_columns(X: Table, by: Any) -> list[Any]:
    """The columns of `X` that `by` names; none if it holds the groups themselves."""
    names = [by] if isinstance(by, str) else by
    listed = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    if not listed or (len(names) == X.shape[0] and not isinstance(by, str)):
        return []
    if not isinstance(X, pd.DataFrame):
        raise ValueError("by names columns, so X must be a data frame.")
    return find_columns(X.columns, names, "X")
