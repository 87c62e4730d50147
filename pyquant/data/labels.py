"""Labels as codes 0 to K - 1, in the order of the classes."""

from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Ints
from pyquant.data.checks import as_column, listing
from pyquant.data.spelling import merge_spellings, positions_among
from pyquant.errors import DataWarning, warn
from pyquant.limits import MAX_CLASSES

MAX_MEASURED_CLASSES = 500  # numbers with fractions, or with a tail of rare values


def encode_labels(y: Any, n_rows: int | None = None, name: str = "y") -> tuple[Array, Ints]:
    """The classes, sorted or in category order, and each row's position among them."""
    column = merge_spellings(as_column(name, y, n_rows), name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        used = column.cat.remove_unused_categories()
        unused = column.cat.categories.difference(used.cat.categories, sort=False)
        if len(unused):
            warn(f"Classes with no training rows are left out: {listing(unused)}.", DataWarning)
        codes, classes = used.cat.codes, used.cat.categories
    else:
        codes, classes = pd.factorize(column.infer_objects(), sort=True)
    if classes.dtype == object and len({isinstance(label, str) for label in classes}) > 1:
        raise ValueError(f"{name} mixes text and numbers: {listing(classes)}. Use one type.")
    if len(classes) < 2:
        raise ValueError(f"{name} needs at least two classes, but has only {listing(classes)}.")
    # Classes that mostly have one row each cannot be learnt, and their square would fill memory.
    if len(classes) > MAX_CLASSES or (len(classes) > 20 and 2 * len(classes) > len(column)):
        raise ValueError(
            f"{name} has {len(classes):,} distinct values in {len(column):,} rows (the limit is "
            f"{MAX_CLASSES:,} classes, of two rows or more on average). Is it a measurement "
            "or an ID rather than a class?"
        )
    if len(classes) > MAX_MEASURED_CLASSES and _are_measurements(classes, np.bincount(codes)):
        raise ValueError(
            f"{name} has {len(classes):,} distinct numbers (the limit for such labels is "
            f"{MAX_MEASURED_CLASSES:,}). Is it a measurement rather than a class?"
        )
    return np.asarray(classes.to_numpy()), np.asarray(codes, dtype=np.int64)


def _are_measurements(classes: pd.Index, counts: Ints) -> bool:
    sizes = pd.to_numeric(pd.Series(classes, dtype=object), errors="coerce")
    return bool(sizes.notna().all() and ((sizes % 1 > 0).any() or (counts == 1).mean() > 0.02))


def match_labels(values: Any, classes: Array, name: str, n_rows: int | None = None) -> Ints:
    """Each value's position among known classes. 1 matches "1", as files hold either."""
    if n_rows is None and are_own_positions(values, classes):
        return values
    codes, distinct = pd.factorize(as_column(name, values, n_rows))
    positions = np.array(positions_among(classes.tolist(), distinct.tolist()), dtype=np.int64)
    if (positions < 0).any():
        raise ValueError(
            f"{name} has values that are not among the classes ({listing(classes)}): "
            f"{listing(distinct[positions < 0])}."
        )
    return positions[codes]


def are_own_positions(values: Any, classes: Array) -> bool:
    """As a classifier's labels usually are, which need then not go through pandas."""
    plain = type(values) is np.ndarray and values.ndim == 1 and values.dtype == np.int64
    if not (plain and len(values) and values.flags.c_contiguous):
        return False
    counting_up = classes.tolist() == list(range(len(classes)))
    return counting_up and values.view(np.uint64).max() < len(classes)  # negative ones wrap


def one_hot(codes: Ints, n_classes: int) -> Floats:
    indicators = np.zeros((len(codes), n_classes))
    indicators[np.arange(len(codes)), codes] = 1
    return indicators


def class_vector(name: str, values: Any, classes: Array, default: float = np.nan) -> Floats:
    """One number for each class, from a mapping by class or a sequence in class order."""
    if isinstance(values, dict | pd.Series):
        named, vector = dict(values), np.full(len(classes), default)
        vector[match_labels(list(named), classes, name)] = list(named.values())
    else:
        vector = np.asarray(values, dtype=float)
    if vector.shape != classes.shape or not np.isfinite(vector).all():
        raise ValueError(f"{name} must have a finite number for each class: {listing(classes)}.")
    return vector
