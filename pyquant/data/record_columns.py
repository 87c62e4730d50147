"""Columns that describe the record and not the case: IDs, names, dates, and the label recoded."""

import datetime
import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Array, Ints, Table
from pyquant.data.inputs import holds_text
from pyquant.data.notation import DATE_LIKE, ISO_DATE
from pyquant.errors import DataWarning, warn
from pyquant.wording import code, option

ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|uuid|serial|unnamed)($|[^a-z]))|[a-z](ID|Id)$")
NUMBER_NAME = re.compile(r"(?i)(^|[^a-z])(index|key|row|no|nr|number|record|case)($|[^a-z])")
PERSON_NAME = re.compile(r"(?i)name|patient|person|mail|phone|address|respondent|subject")
TIME = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)?")
ENOUGH_ROWS = 20  # fewer may all differ, or match the label, by chance
MANY_LEVELS = 20
MOST_ROWS = 50_000  # that are looked at
DATES, IDENTIFIES, NUMBERS = (
    "holds dates or times",
    "is an ID, a name or free text",
    "numbers the rows",
)
GIVES_AWAY = "gives away the label"


def without_record_columns(
    X: pd.DataFrame, y: pd.Series, text: bool, named: Collection[Any] = ()
) -> pd.DataFrame:
    """Those `named` stay. So do words unless `text`: a user's estimator may have a use for them."""
    rows = np.arange(0, len(X), len(X) // MOST_ROWS + 1)
    labels, part = pd.factorize(y.iloc[rows])[0], X.iloc[rows]
    reasons = {
        name: why for name in X if name not in named and (why := _reason(part, name, labels, text))
    }
    if len(reasons) == X.shape[1]:  # a lone perfect predictor is a test, not a slip
        reasons = {name: why for name, why in reasons.items() if why != GIVES_AWAY}
    if len(reasons) == X.shape[1]:
        name, why = next(iter(reasons.items()))
        raise ValueError(f"No feature is left: column {name!r} {why}. {_advice(name, why)}")
    report_left_out(reasons)
    return X.drop(columns=list(reasons)) if reasons else X


def report_left_out(reasons: dict[Any, str]) -> None:
    for name, why in reasons.items():
        warn(f"Column {name!r} {why}, and is left out. {_advice(name, why)}", DataWarning)


def _advice(name: Any, why: str) -> str:
    listed = code(f"as in {option('features', name)}", "in the formula")
    words = code(option("text", name), f"~ words(`{name}`)")
    return f"To use it, name it among the features, {listed}" + (
        f"; or for its words, pass {words}." if why == IDENTIFIES else "."
    )


def without_identifiers(X: Table) -> Table:
    """For summaries of the features, which a model or a result may carry anywhere."""
    if not isinstance(X, pd.DataFrame):
        return X
    worded = (name for name, dtype in X.dtypes.items() if dtype.kind in "OU")
    return X.drop(columns=[name for name in worded if _identifies(name, X[name].dropna())])


def holds_dates(column: pd.Series) -> bool:
    """Whatever the order of day and month, so that a column nobody needs raises no question."""
    if column.dtype.kind not in "OU":
        return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)
    values = column.iloc[:1000].dropna().iloc[:100]
    dated = [_is_date(value) for value in values if not isinstance(value, str) or value.strip()]
    return bool(dated) and sum(dated) >= 0.9 * len(dated)


def _is_date(value: Any) -> bool:
    if isinstance(value, str):
        return any(form.fullmatch(value.strip()) for form in (ISO_DATE, DATE_LIKE, TIME))
    return isinstance(value, datetime.date | datetime.time | pd.Period)


def _reason(X: pd.DataFrame, name: Any, labels: Ints, text: bool) -> str | None:
    column = X[name]
    is_number = column.dtype.kind in "biuf"
    if not (is_number or text or column.dtype.kind == "M"):
        return None
    if holds_dates(column):
        return DATES
    if len(column) < ENOUGH_ROWS or not (
        is_number or holds_text(column) or column.dtype == "category"
    ):
        return None
    values, distinct = pd.factorize(column, use_na_sentinel=False)
    if len(distinct) > MANY_LEVELS:
        if is_number and _numbers_rows(name, column.dropna().to_numpy(dtype=float), X):
            return NUMBERS
        if not is_number and _identifies(name, column.dropna()):
            return IDENTIFIES
    n_classes = labels.max() + 1
    if 1 < n_classes <= len(distinct) <= min(n_classes + 1 if is_number else np.inf, len(X) / 5):
        label_of_value = np.empty(len(distinct), dtype=labels.dtype)
        label_of_value[values] = labels
        return GIVES_AWAY if (label_of_value[values] == labels).all() else None
    return None


def _identifies(name: Any, column: pd.Series) -> bool:
    count = column.astype(str).nunique()
    personal = ID_NAME.search(str(name)) or PERSON_NAME.search(str(name))
    return count > min(MANY_LEVELS, max(len(column) / 2, 8)) and bool(
        personal or count > len(column) / 3
    )


def _numbers_rows(name: Any, values: Array, X: pd.DataFrame) -> bool:
    if not np.isfinite(values).all() or (values % 1).any():
        return False
    if ID_NAME.search(str(name)):
        return True
    first = pd.unique(values)
    n = len(first)
    if n < 0.98 * len(values):  # which only rows that were copied whole can excuse
        if n < len(values) / 8 or X.shape[1] == 1:
            return False
        whole, rest = (len(own.astype(str).drop_duplicates()) for own in (X, X.drop(columns=name)))
        if n < 0.98 * whole or rest < n / 2:
            return False
    expected_ties = n**2 / (2 * np.ptp(first))
    in_order = min((np.diff(first) < 0).mean(), (np.diff(first) > 0).mean()) < 0.1
    long_codes = first.min() >= 1e7 and len(str(int(first.min()))) == len(str(int(first.max())))
    return bool(
        expected_ties > 8 + n / 10 or in_order or long_codes or NUMBER_NAME.search(str(name))
    )
