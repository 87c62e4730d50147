"""Fitting each classifier once, and scoring each row once, for several methods.

    with share_scores(training_rows, target_rows):
        for method in methods:
            method.fit(training_rows, y).predict(target_rows)

Tables are known by identity, so they must not change inside the block. A block belongs to the
thread that opened it: parallel work opens one in each task.
"""

import hashlib
import io
import pickle
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, TypeVar

from sklearn.frozen import FrozenEstimator

from pyquant._typing import Array, Ints, Table
from pyquant.data.tables import take_rows
from pyquant.design.labelled import Labelled

Value = TypeVar("Value")


@dataclass
class _Store:
    tables: dict[int, Table]
    values: dict[Hashable, tuple[Any, Any]] = field(default_factory=dict)
    parts: dict[int, tuple[Table, Ints]] = field(default_factory=dict)

    def recall(self, key: Hashable, compute: Callable[[], Value], subject: Any) -> Value:
        if key not in self.values:
            self.values[key] = compute(), subject  # kept alive, as the key holds its identity
        return self.values[key][0]


_store: ContextVar[_Store | None] = ContextVar("store", default=None)


@contextmanager
def share_scores(*tables: Table) -> Iterator[None]:
    """In this block, equal classifiers share their fits on, and their outputs for, `tables`."""
    token = _store.set(_Store({id(table): table for table in tables}))
    try:
        yield
    finally:
        _store.reset(token)


@contextmanager
def shared_rows(table: Table, positions: Ints) -> Iterator[Table]:
    """Some rows of a table. If it is shared, their outputs are taken from the whole table's."""
    rows, store = take_rows(table, positions), _store.get()
    parts = store.parts if store is not None and id(table) in store.tables else {}
    parts[id(rows)] = table, positions
    try:
        yield rows
    finally:
        del parts[id(rows)]


class _Describer(pickle.Pickler):
    def persistent_id(self, value: Any) -> int | None:
        if isinstance(value, FrozenEstimator):
            return id(value.estimator)
        return id(value) if isinstance(value, FunctionType | type) else None


def fingerprint(value: Any) -> Hashable:
    """Equal only for equal contents, with functions and frozen classifiers known by identity."""
    buffer = io.BytesIO()
    describer = _Describer(buffer)
    describer.fast = True  # or equal strings would be written differently from identical ones
    try:
        describer.dump(value)
    except (pickle.PicklingError, TypeError, ValueError, AttributeError, RecursionError):
        return object()  # what cannot be described is never shared
    return hashlib.sha256(buffer.getbuffer()).digest()


def is_shared(table: Table) -> bool:
    store = _store.get()
    return store is not None and id(table) in store.tables


def shared_fit(data: Labelled, recipe: Any, compute: Callable[[], Value]) -> Value:
    """`compute()`, which must depend only on `data` and on what `recipe` holds."""
    store = _store.get()
    if store is None or id(data.X) not in store.tables:
        return compute()
    key = id(data.X), fingerprint((recipe, data.labels, data.classes, data.design.weights))
    return store.recall(key, compute, recipe)


def shared_output(classifier: Any, recipe: Any, X: Table, score: Callable[[Table], Array]) -> Array:
    """`score(X)`, which must depend only on a fitted classifier and on what `recipe` holds."""
    store = _store.get()
    if store is None or not (id(X) in store.tables or id(X) in store.parts):
        return score(X)
    whole, positions = store.parts.get(id(X), (X, None))
    fitted = classifier.estimator if isinstance(classifier, FrozenEstimator) else classifier
    key = id(whole), id(fitted), fingerprint(recipe)
    output = store.recall(key, lambda: score(whole), fitted)
    return output.copy() if positions is None else output[positions]
