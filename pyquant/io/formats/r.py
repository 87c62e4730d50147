"""Data frames in R's .rds and .RData files."""

import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyquant.data.checks import listing
from pyquant.data.options import FileOptions
from pyquant.io.formats.grids import LayoutError, choose
from pyquant.io.formats.statistical import with_value_labels
from pyquant.wording import option

Attributes = Mapping[str, Any]
SECONDS = {"secs": 1, "mins": 60, "hours": 3_600, "days": 86_400, "weeks": 604_800}


def read_r(path: Path, options: FileOptions) -> pd.DataFrame:
    import rdata

    constructors: dict[Any, Any] = {
        "data.frame": _frame,
        "factor": _factor,
        "Date": lambda days, _: pd.to_datetime(_floats(days), unit="D"),
        "POSIXct": _local_times,
        "difftime": lambda n, about: pd.to_timedelta(_floats(n) * SECONDS[about["units"][0]], "s"),
        "integer64": _integer64,
        "haven_labelled": partial(_labelled, options),
    }
    read = rdata.read_rds if path.suffix.lower() == ".rds" else rdata.read_rda
    with warnings.catch_warnings():  # such as "tbl_df", for which "data.frame" then serves
        warnings.filterwarnings("ignore", "Missing constructor for R class")
        content = read(path, constructor_dict=constructors, default_encoding=options.encoding)
    objects = content if isinstance(content, dict) else {path.stem: content}
    frames = [str(name) for name, value in objects.items() if isinstance(value, _Columns)]
    if not frames:
        raise LayoutError("It holds no data frame.")
    if len(frames) == 1 and not isinstance(content, dict):
        return content.as_frame()
    if options.sheet is None and len(frames) > 1:
        raise LayoutError(
            f"Choose one of {listing(frames, 20)}, as in {option('sheet', frames[0])}."
        )
    return objects[choose(frames, options.sheet or frames[0], "data frame")].as_frame()


class _Columns:
    """A data frame, converted only if chosen: a workspace may hold others that cannot be."""

    def __init__(self, columns: Mapping[str, Any], names: list[str]) -> None:
        self.columns, self.names = columns, names

    def as_frame(self) -> pd.DataFrame:
        columns = [_column(name, self.columns[name]) for name in self.names]
        return pd.DataFrame(dict(enumerate(columns))).set_axis(self.names, axis=1)


def _frame(columns: Mapping[str, Any], attributes: Attributes) -> _Columns:
    return _Columns(columns, [str(name) for name in attributes.get("names", [])])


def _column(name: str, values: Any) -> Any:
    if isinstance(values, pd.Categorical | pd.Index | pd.api.extensions.ExtensionArray):
        return values
    values = getattr(values, "values", values)  # a named vector
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):  # as scale() returns
        values = values[:, 0]
    if not isinstance(values, np.ndarray) or values.ndim != 1:
        raise LayoutError(f"Column {name!r} is a list or a matrix, not one value for each row.")
    if values.dtype.kind in "OU":
        if any(isinstance(value, bytes) for value in values):
            raise LayoutError(
                f"Name the encoding of column {name!r}, as in {option('encoding', 'utf-8')}."
            )
        return pd.Series(values.tolist())
    if values.dtype.kind == "f":
        return _floats(values)
    if not np.ma.is_masked(values):
        return np.asarray(values)
    kind = pd.arrays.BooleanArray if values.dtype.kind == "b" else pd.arrays.IntegerArray
    return kind(np.ma.getdata(values), np.ma.getmaskarray(values))


def _floats(values: Any) -> Any:
    """With R's NA, which is a signalling NaN, as a quiet one."""
    numbers = np.ma.filled(np.ma.asarray(getattr(values, "values", values)).astype(float), np.nan)
    return np.where(np.isnan(numbers), np.nan, numbers)


def _factor(codes: Any, attributes: Attributes) -> pd.Categorical:
    levels = attributes["levels"].tolist()
    positions = np.nan_to_num(_floats(codes)).astype(int) - 1
    factor = pd.Categorical.from_codes(positions, range(len(levels)))
    named = {position: level for position, level in enumerate(levels) if level is not None}
    factor = factor.set_categories(list(named), ordered="ordered" in attributes["class"])
    return factor.rename_categories(named)


def _integer64(bits: Any, attributes: Attributes) -> Any:
    integers = np.ascontiguousarray(bits, dtype=float).view(np.int64)
    return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)


def _local_times(seconds: Any, attributes: Attributes) -> pd.DatetimeIndex:
    """As the clock showed them. Without a zone, R itself would use the reader's."""
    zone = str(next(iter(attributes.get("tzone", ())), "")) or "UTC"
    return pd.to_datetime(_floats(seconds), unit="s", utc=True).tz_convert(zone).tz_localize(None)


def _labelled(options: FileOptions, values: Any, attributes: Attributes) -> Any:
    column = pd.Series(_column("labelled", values), name="(labelled)")

    def declared(codes: pd.Series) -> pd.Series:
        missing = codes.isin(_column("na_values", attributes.get("na_values", np.empty(0))))
        limits = attributes.get("na_range")
        return missing if limits is None else missing | codes.between(*_floats(limits))

    column = column.mask(declared(column).fillna(False))
    if "labels" in attributes:
        named = attributes["labels"]
        codes = pd.Series(np.asarray(named.values).tolist(), named["dim_0"].values.tolist())
        labels = {code: label for label, code in codes[~declared(codes)].items()}
        column = pd.Series(with_value_labels(column, labels, options))
    return column.array
