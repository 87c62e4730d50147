"""The order of the classes, for a wrapper or a comparison with a part that relies on it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from pyquant.data.checks import as_column, listing
from pyquant.data.labels import match_labels
from pyquant.data.tables import as_table, column_or_values

ORDINAL_METRICS = ("emd", "nemd", "nmd")


def parts_of(value: Any) -> Iterator[Any]:
    """`value`, and whatever is nested in its options, lists and dicts."""
    yield value
    inner = value.get_params(deep=False) if isinstance(value, BaseEstimator) else value
    inner = list(inner.values()) if isinstance(inner, Mapping) else inner
    for part in inner if isinstance(inner, list | tuple) else ():
        yield from parts_of(part)


def ordinal_methods(options: Any) -> list[Any]:
    parts = (part for part in parts_of(options) if isinstance(part, BaseEstimator))
    return [part for part in parts if hasattr(part, "find_scale")]


def has_ordinal_metric(options: Any) -> bool:
    names = (getattr(getattr(part, "func", part), "__name__", part) for part in parts_of(options))
    return any(isinstance(name, str) and name.casefold() in ORDINAL_METRICS for name in names)


def in_stated_order(X: Any, y: Any, options: Any) -> tuple[Any, Any]:
    """`X` and `y`, with the labels in the order of any ordinal method in `options`.

    Nested methods get classes that are already encoded, and would take the alphabet for an order.
    """
    methods = ordinal_methods(options)
    if y is None or not (methods or has_ordinal_metric(options)):
        return X, y
    X = as_table(X)
    column = as_column("y", column_or_values(X, y, "y"), X.shape[0])
    if not methods:
        _require_order(column)
        return X, y
    scale = next((m for m in methods if m.order is not None), methods[0]).find_scale(column)
    ordered = pd.Categorical.from_codes(match_labels(column, scale, "y"), scale, ordered=True)
    return (X.assign(**{y: ordered}), y) if isinstance(y, str) else (X, ordered)


def _require_order(column: pd.Series) -> None:
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return
    values = pd.Series(np.asarray(column.unique())).infer_objects()
    if len(values) > 2 and values.dtype.kind not in "biuf":
        raise ValueError(
            f"The earth mover's distance needs an order, and the classes ({listing(values)}) have "
            "none. Make y an ordered categorical."
        )
