"""Checks of options and of per-row values, with messages that name the cause."""

from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from pyquant import wording
from pyquant._typing import Floats, Seed

SALT = 0x70797175


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that a user would type."""
    return value.item() if isinstance(value, np.generic) else value


def listing(values: Iterable[Any], most: int = 6) -> str:
    """Values quoted for a message, cut short when there are many."""
    items = list(values)
    text = ", ".join(repr(plain(value)) for value in items[:most])
    return text if len(items) <= most else f"{text} and {len(items) - most} more"


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {listing(choices, 30)}, not {value!r}.")


def check_count(name: str, value: Any, least: int = 1, most: float = np.inf) -> int:
    """A whole number within limits. 5.0 passes for 5, as R sends it."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or not least <= value <= most:
        limits = f"of at least {least:,}" if most == np.inf else f"from {least:,} to {most:,}"
        raise ValueError(f"{name} must be a whole number {limits}, not {value!r}.")
    return int(value)


def check_number(
    name: str, value: Any, least: float = -np.inf, most: float = np.inf, *, strict: bool = False
) -> float:
    """A real number within limits, which `strict` excludes."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else np.nan
    if not (least < number < most if strict else least <= number <= most):
        interval = f"({least:g}, {most:g})" if strict else f"[{least:g}, {most:g}]"
        raise ValueError(f"{name} must be a number in {interval}, not {value!r}.")
    return number


def as_seed(random_state: Seed) -> int:
    """An integer seed. None draws a new one."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return check_count("random_state", random_state, 0, 2**32 - 1)


def generator(seed: int, *stream: int) -> np.random.Generator:
    """For draws on rows. It never repeats `default_rng(seed)`, which may have made those rows."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(SALT, *stream)))


def refuse_rows(name: str, problem: str, bad: Any, advice: str = "") -> None:
    """Raise if any row is marked, naming how many and the first."""
    if bad.any():
        count = int(bad.sum())
        raise ValueError(
            f"{name} is {problem} in {count:,} row{'s' * (count > 1)}, "
            f"first {wording.row(bad.argmax())}. {advice}".strip()
        )


def from_polars(data: Any) -> Any:
    """A Polars frame or series in pandas. Anything else is unchanged."""
    if not type(data).__module__.startswith("polars"):
        return data
    if hasattr(data, "collect"):
        data = data.collect()
    if hasattr(data, "columns"):
        return pd.DataFrame({column.name: from_polars(column) for column in data.get_columns()})
    if type(data.dtype).__name__ == "Enum":
        levels = data.dtype.categories.to_list()
        return pd.Series(pd.Categorical(data.to_list(), levels, ordered=True), name=data.name)
    return pd.Series(data.to_numpy(), name=data.name)


def as_column(name: str, values: Any, n_rows: int | None = None) -> pd.Series:
    """One value for each row, taken by position, with none missing."""
    values = from_polars(values)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    elif np.ndim(values) == 2 and np.shape(values)[1] == 1:
        values = np.asarray(values)[:, 0]
    if np.ndim(values) != 1:
        raise ValueError(
            f"{name} must hold one value for each row; its shape is {np.shape(values)}."
        )
    column = pd.Series(values, copy=False).reset_index(drop=True)
    if n_rows is not None and len(column) != n_rows:
        raise ValueError(f"{name} has {len(column):,} values for {n_rows:,} rows.")
    refuse_rows(
        name,
        f"missing ({wording.code('NaN', 'NA')})",
        column.isna().to_numpy(),
        "Fill it in or drop those rows.",
    )
    return column


def as_weights(
    name: str, values: Any, n_rows: int, *, counts: bool = False, may_be_zero: bool = False
) -> Floats:
    numbers = pd.to_numeric(as_column(name, values, n_rows), errors="coerce")
    weights = numbers.to_numpy(dtype=float, na_value=np.nan)
    refuse_rows(name, "not a finite number", ~np.isfinite(weights))
    refuse_rows(name, "negative", weights < 0, "A weight must be zero or more.")
    if counts:
        advice = "These are counts; pass sampling weights as such."
        refuse_rows(name, "not a whole number", weights != np.round(weights), advice)
    if not (may_be_zero or weights.any()):
        raise ValueError(f"{name} is zero in every row, so the sample is empty.")
    return weights
