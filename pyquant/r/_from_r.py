"""Nodes as Python values."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant.data.checks import listing
from pyquant.io.formats.r import SECONDS
from pyquant.r._nodes import (
    DTYPES,
    LARGEST_EXACT,
    Node,
    attribute,
    fields_of,
    read_numbers,
    read_texts,
    text_attribute,
)
from pyquant.results.result import Result

ATOMIC = (*DTYPES, "character")
Readers = Mapping[str, Callable[[Node], Any]]


def from_node(node: Node, readers: Readers | None = None) -> Any:
    """As an R user means it: a vector of one is a scalar, and 5 is an int unless it is I(5).

    `readers` take over for lists of the classes that they name.
    """
    kind, classes = node["type"], text_attribute(node, "class")
    if kind == "NULL":
        return None
    if kind == "python":
        return node["values"]
    if kind == "raw":
        return bytes(node["values"])
    if kind == "list":
        return _list(node, classes, readers or {})
    if kind not in ATOMIC:
        raise ValueError(f"An R value of type {kind!r} has no counterpart in pyquant.")
    shape = attribute(node, "dim")
    if shape is not None:
        return _array(node, read_numbers(shape)[0].tolist())
    values = column(node)
    if names := text_attribute(node, "names"):
        return values.set_axis(names)
    if "pyquant_column" in classes or ("factor" in classes and len(values) != 1):
        return values
    items = _items(values, whole_as_int="AsIs" not in classes)
    return items[0] if len(items) == 1 else items


def _items(values: pd.Series, whole_as_int: bool) -> list[Any]:
    if values.dtype.kind == "f":
        whole = whole_as_int and (values.abs() < LARGEST_EXACT).all() and (values % 1 == 0).all()
        return (values.astype(np.int64) if whole else values).tolist()
    return values.astype(object).where(values.notna(), None).tolist()


def column(node: Node, name: str = "A vector") -> pd.Series:
    """A vector, with its type and its missing values."""
    classes = text_attribute(node, "class")
    if node["type"] not in ATOMIC:
        raise ValueError(f"{name} is of type {node['type']!r}, not one plain value for each row.")
    if "haven_labelled" in classes:
        raise ValueError(
            f"{name} holds labelled codes. Use haven::as_factor() if they are categories, or "
            "haven::zap_labels() if they are numbers."
        )
    if node["type"] == "character":
        return pd.Series(read_texts(node), dtype=object).infer_objects()
    if "integer64" in classes:
        integers = np.frombuffer(node["values"], np.int64).copy()
        return pd.Series(pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min))
    values, missing = read_numbers(node)
    if "factor" in classes:
        return _factor(np.where(missing, 0, values), text_attribute(node, "levels"), classes)
    if {"Date", "POSIXct", "difftime"} & set(classes):
        return _times(np.where(missing, np.nan, values), node, classes)
    if values.dtype.kind == "f" or not missing.any():
        return pd.Series(values)
    masked: Any = pd.arrays.BooleanArray if values.dtype.kind == "b" else pd.arrays.IntegerArray
    return pd.Series(masked(values, missing))


def _factor(codes: Any, levels: list[str | None], classes: list[str]) -> pd.Series:
    """`codes` count from one. A level that is itself NA, as addNA makes, is missing."""
    known = [level for level in levels if level is not None]
    positions = pd.Index(known, dtype=object).get_indexer([None, *levels])
    return pd.Series(pd.Categorical.from_codes(positions[codes], known, "ordered" in classes))


def _times(values: Any, node: Node, classes: list[str]) -> pd.Series:
    if np.isinf(values).any():
        raise ValueError("A date or a duration is infinite.")
    unit = text_attribute(node, "units")[0] if "difftime" in classes else "secs"
    seconds = values * SECONDS["days" if "Date" in classes else unit]
    microseconds = (seconds * 1e6).round().astype("timedelta64[us]")
    if "difftime" in classes:
        return pd.Series(microseconds)
    times = pd.Series(np.datetime64(0, "us") + microseconds)
    if "Date" in classes:
        return times
    zone = (text_attribute(node, "tzone") or [""])[0]
    return times.dt.tz_localize("UTC").dt.tz_convert(zone or "UTC")


def _array(node: Node, shape: list[int]) -> Any:
    values, dimnames = column(node, "A matrix"), attribute(node, "dimnames")
    labels = [None] * len(shape) if dimnames is None else list(map(_labels, dimnames["values"]))
    if len(shape) == 1:
        return values if labels[0] is None else values.set_axis(labels[0])
    if node["type"] == "character":
        array = np.array(read_texts(node), dtype=object)
    else:
        array = values.to_numpy(float, na_value=np.nan) if values.hasnans else values.to_numpy()
    array = np.array(array.reshape(shape, order="F"), order="C")
    if len(shape) == 2 and labels[1] is not None:
        return pd.DataFrame(array, *labels)
    return array


def _labels(node: Node | None) -> Any:
    return read_texts(node) if node and node["type"] == "character" else None


def frame(node: Node) -> pd.DataFrame:
    names, columns = text_attribute(node, "names"), []
    for name, part in zip(names, node["values"], strict=True):
        shape = attribute(part, "dim")
        if shape is not None and read_numbers(shape)[0][1:].prod() != 1:
            raise ValueError(f"Column {name!r} is a matrix, not one value for each row.")
        columns.append(column(part, f"Column {name!r}"))
    table = pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1)
    rows = _labels(attribute(node, "row.names"))
    return table if rows is None else table.set_axis(rows)


def _sparse(node: Node) -> Any:
    parts = {name: read_numbers(part)[0] for name, part in fields_of(node).items()}
    return sparse.csc_array((parts["x"], parts["i"], parts["p"]), tuple(parts["dim"])).tocsr()


def _list(node: Node, classes: list[str], readers: Readers) -> Any:
    if known := [name for name in classes if name in readers]:
        return readers[known[0]](node)
    if "data.frame" in classes:
        return frame(node)
    if "pyquant_sparse" in classes:
        return _sparse(node)
    if "pyquant_result" in classes:
        return Result.from_json(from_node(fields_of(node)["state"]))
    if set(classes) - {"list", "AsIs"}:
        raise ValueError(f"An R object of class {classes[0]!r} cannot be used here.")
    items = [from_node(item, readers) for item in node["values"]]
    names = text_attribute(node, "names")
    if not any(names):
        return items
    if not all(names) or len(set(names)) < len(names):
        raise ValueError(f"Give each item of a list a name of its own, or none: {listing(names)}.")
    return dict(zip(names, items, strict=True))
