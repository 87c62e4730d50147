"""What the estimators that are no `Quantifier` share."""

from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Table
from pyquant.data.checks import as_column, from_polars, listing, refuse_rows
from pyquant.data.inputs import refuse_unusable
from pyquant.engine.fitted import unreadable_rows
from pyquant.scores.scorers import reading_of


def blank_for(model: Any, scorer: Any, X: Table) -> Array | None:
    """Marks the blank rows of a target, which must have the features that `model` needs."""
    inputs = model.fitted_.inputs
    if inputs is not None and (unusable := inputs.unusable(X)):
        refuse_unusable(unusable)
    return unreadable_rows(scorer, inputs, reading_of(model).scores, X)


def as_numbers(name: str, values: Any, n_rows: int | None, *, missing: bool = False) -> Floats:
    """A finite number for each row, or NaN where `missing` values are allowed."""
    values = from_polars(values)
    if isinstance(values, pd.Series | pd.DataFrame):
        values = values.to_numpy()
    elif np.ma.is_masked(values):
        values = np.ma.filled(values.astype(float), np.nan)
    values = np.asarray(values)
    if values.dtype.kind in "mM":
        raise ValueError(f"{name} holds dates or durations. Convert them to numbers in your unit.")
    absent = np.asarray(pd.isna(values)) & missing
    column = as_column(name, np.where(absent, 0, values) if absent.any() else values, n_rows)
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if np.isnan(numbers).any():
        raise ValueError(f"{name} must be numbers, not {listing(column[np.isnan(numbers)])}.")
    refuse_rows(name, "infinite", np.isinf(numbers))
    return np.where(absent.ravel(), np.nan, numbers)


def ratio(numerator: Any, denominator: Any) -> Floats:
    """NaN where the denominator is not positive."""
    numerator, denominator = np.broadcast_arrays(numerator, denominator)
    out = np.full(numerator.shape, np.nan)
    return np.divide(numerator, denominator, out=out, where=denominator > 0)
