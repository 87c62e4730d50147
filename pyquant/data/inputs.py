"""What a model reads from a table, so that a later table can be read the same way."""

from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self

import pandas as pd

from pyquant._typing import Table
from pyquant.data.spelling import fold_name, positions_among
from pyquant.errors import DataWarning, warn

ROWS_LOOKED_AT = 5000
FEWEST_VALUES = 10  # fewer could all be missing, or all extreme, by chance
LEAST_USABLE = 0.1
SELDOM_ASKED = 0.05  # such a column is empty in nearly all the training rows too
FEW_LEVELS = 20  # more could be names


@dataclass(frozen=True)
class Inputs:
    """Column names, those of them that hold text, and whether the model takes one bare column.

    `missing` are the cells that were declared to mean "no value" in the training file. `ranges`
    has, for a column: the share of it that was filled in, and its least and greatest number or,
    if it has few, its categories.
    """

    columns: tuple[Any, ...]
    text: tuple[Any, ...] = ()
    single: bool = False
    missing: tuple[str, ...] = ()
    ranges: dict[Any, tuple[float, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, X: Table) -> Self | None:
        """None if the columns have no names."""
        if isinstance(X, pd.Series) and X.name is not None:
            return cls((X.name,), (X.name,) if holds_text(X) else (), True)
        if not isinstance(X, pd.DataFrame):
            return None
        worded = (name for name, dtype in X.dtypes.items() if dtype.kind in "OU")
        return cls(tuple(X.columns), tuple(name for name in worded if holds_text(X[name])))

    def with_ranges(self, X: Table) -> Self:
        if self.single:
            return self
        return replace(self, ranges={name: _range(column) for name, column in X.items()})

    def unusable(self, X: Table) -> dict[Any, str]:
        """The columns of a target that have next to no value that training has seen the like of."""
        if not (self.ranges and isinstance(X, pd.DataFrame)):
            return {}
        X, found = X.iloc[:: len(X) // ROWS_LOOKED_AT + 1], {}
        columns = [column for _, column in X.items()]
        places = positions_among(X.columns, self.ranges, fold_name)
        for (name, (filled, known)), place in zip(self.ranges.items(), places, strict=True):
            if place < 0 or filled * len(X) < FEWEST_VALUES:
                continue
            values = columns[place].dropna() if columns[place].hasnans else columns[place]
            if len(values) <= LEAST_USABLE * filled * len(X):
                if filled > SELDOM_ASKED:
                    found[name] = "is empty in the target, or nearly"
            elif _familiar(values, known) <= LEAST_USABLE * len(values):
                found[name] = "has values in the target that lie outside those of the training rows"
        return found


def report_unusable(reasons: dict[Any, str]) -> None:
    for name, why in reasons.items():
        warn(f"Column {name!r} {why}. It cannot inform, and is left out.", DataWarning)


def refuse_unusable(reasons: dict[Any, str]) -> NoReturn:
    name, why = next(iter(reasons.items()))
    raise ValueError(f"Column {name!r} {why}, so it would mislead the model. Fit without it.")


def _as_numbers(values: pd.Series) -> pd.Series | None:
    if values.dtype.kind == "M":
        return (values - pd.Timestamp(0, tz=values.dt.tz)) / pd.Timedelta(days=1)
    return values if values.dtype.kind in "iuf" else None


def _range(column: pd.Series) -> tuple[float, Any]:
    values = column.dropna()
    numbers = _as_numbers(values)
    known: Any = None
    if numbers is not None:
        known = (float(numbers.min()), float(numbers.max())) if len(values) else None
    elif holds_text(values):
        counts = values.astype(str).value_counts()
        known = sorted(counts.index) if len(counts) <= FEW_LEVELS and counts.median() > 1 else None
    return len(values) / len(column), known


def _familiar(values: pd.Series, known: Any) -> int:
    if isinstance(known, list):
        counts = values.value_counts()
        return counts[[at >= 0 for at in positions_among(known, counts.index)]].sum()
    numbers = _as_numbers(values)
    if known is None or numbers is None:
        return len(values)
    plain = numbers.to_numpy(dtype=float)
    return int(((plain >= known[0]) & (plain <= known[1])).sum())


def holds_text(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return holds_text(pd.Series(column.cat.categories))
    if column.dtype == object:
        return any(isinstance(value, str) for value in column)
    return pd.api.types.is_string_dtype(column.dtype)
