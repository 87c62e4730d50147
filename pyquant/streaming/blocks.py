"""A chunk after scoring: the method's features of each row, with its weight and its keys."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Array, Floats, Matrix, Table
from pyquant.data.blanks import fill_blanks
from pyquant.data.checks import as_column, as_weights, generator
from pyquant.data.tables import as_table, column_or_values, take_rows
from pyquant.design.base import Design
from pyquant.design.stratified import StratifiedDesign
from pyquant.design.target import grouping_columns
from pyquant.errors import PyquantWarning, hold_warnings, warn
from pyquant.inference import shift

STRATUM, CLUSTER, BY = "strata", "clusters", "by:"  # names of keys; the last is a prefix


@dataclass(frozen=True, eq=False)
class Piece:
    """A chunk that brings its own per-row arguments, and the warnings from reading it."""

    rows: Table
    columns: dict[str, Any]
    warnings: list[PyquantWarning]


@dataclass(frozen=True, eq=False)
class Weights:
    """`total` is the sampling weight times the count, on the user's own scale."""

    total: Floats
    counts: Floats | None

    @property
    def observations(self) -> Floats:
        return np.ones(len(self.total)) if self.counts is None else self.counts

    @property
    def squared(self) -> Floats:
        return self.total**2 if self.counts is None else self.total**2 / np.maximum(self.counts, 1)

    def take(self, positions: Any) -> Self:
        counts = None if self.counts is None else self.counts[positions]
        return type(self)(self.total[positions], counts)


@dataclass(frozen=True, eq=False)
class Excerpt:
    """The rows that drew the lowest `lots`: a random sample on which label shift is tested."""

    lots: Floats
    X: Table
    scores: Matrix
    keys: pd.DataFrame
    weights: Weights

    def lowest(self) -> Self:
        rows = np.flatnonzero(self.weights.total)
        if len(rows) > shift.MAX_ROWS:
            rows = np.sort(rows[np.argpartition(self.lots[rows], shift.MAX_ROWS)[: shift.MAX_ROWS]])
        tables = (take_rows(table, rows) for table in (self.lots, self.X, self.scores, self.keys))
        lots, X, scores, keys = tables
        return type(self)(lots, X, scores, keys, self.weights.take(rows))

    @classmethod
    def merge(cls, parts: list[Self]) -> Self:
        names = ("lots", "X", "scores", "keys")
        lots, X, scores, keys = (_stack([getattr(part, name) for part in parts]) for name in names)
        counted = any(part.weights.counts is not None for part in parts)
        weights = Weights(
            _stack([part.weights.total for part in parts]),
            _stack([part.weights.observations for part in parts]) if counted else None,
        )
        return cls(lots, X, scores, keys, weights).lowest()

    def design(self) -> Design:
        strata = pd.factorize(self.keys[STRATUM])[0] if STRATUM in self.keys else None
        clusters = None
        if CLUSTER in self.keys:
            nested = [key for key in (STRATUM, CLUSTER) if key in self.keys]
            clusters = self.keys.groupby(nested, sort=False, observed=True).ngroup().to_numpy()
        total = self.weights.total
        return StratifiedDesign(total / total.max(), self.weights.counts, strata, clusters)


def _stack(tables: list[Any]) -> Any:
    if isinstance(tables[0], pd.DataFrame | pd.Series):
        return pd.concat(tables, ignore_index=True)
    return sparse.vstack(tables, "csr") if sparse.issparse(tables[0]) else np.concatenate(tables)


@dataclass(frozen=True, eq=False)
class Remarks:
    """For each kind of warning: the first one, its chunk, and how many chunks raised one."""

    kinds: dict[str, tuple[PyquantWarning, int, int]]

    @classmethod
    def of(cls, raised: list[PyquantWarning], number: int) -> Self:
        return cls({re.sub(r"\d[\d,.]*", "0", str(one)): (one, number, 1) for one in raised})

    @classmethod
    def merge(cls, parts: list[Self]) -> Self:
        kinds: dict[str, tuple[PyquantWarning, int, int]] = {}
        for part in parts:
            for kind, (warning, number, chunks) in part.kinds.items():
                first = kinds.get(kind, (warning, number, 0))
                kinds[kind] = (first[0], first[1], first[2] + chunks)
        return cls(kinds)

    def warn(self) -> None:
        for warning, number, chunks in self.kinds.values():
            more = f" and {chunks - 1:,} more" * (chunks > 1)
            warn(f"In chunk {number + 1:,}{more}: {warning}", type(warning))


@dataclass(frozen=True, eq=False)
class Block:
    number: int
    rows: Matrix
    keys: pd.DataFrame
    weights: Weights
    excerpt: Excerpt | None
    remarks: Remarks


def group_keys(keys: pd.DataFrame) -> list[str]:
    return [key for key in keys.columns if key.startswith(BY)]


@dataclass(frozen=True, eq=False)
class BlockReader:
    """`score` and `embed` are a fitted quantifier's. It is sent to wherever the chunks are."""

    score: Callable[[Table], Matrix]
    embed: Callable[[Matrix], Matrix]
    blank: Callable[[Table], Array | None]
    excerpts: bool

    def __call__(self, chunk: Any, columns: dict[str, Any], number: int) -> Block | None:
        earlier = []
        if isinstance(chunk, Piece):
            chunk, columns, earlier = chunk.rows, chunk.columns, chunk.warnings
        chunk = chunk.to_pandas() if type(chunk).__module__.startswith("pyarrow") else chunk
        if (chunk.shape[:1] == (0,)) if hasattr(chunk, "shape") else chunk == []:
            return None
        try:
            with hold_warnings() as raised:
                X = as_table(chunk)
                keys, weights = _keys(X, columns), _weights(X, columns)
                if (blank := self.blank(X)) is not None:
                    if blank.all():
                        return None
                    X, counts = fill_blanks(X, blank), weights.observations * ~blank
                    surveyed = STRATUM in keys or CLUSTER in keys
                    weights = Weights(
                        weights.total * ~blank, weights.observations if surveyed else counts
                    )
                scores = self.score(X)
                rows = self.embed(scores)
        except ValueError as error:
            raise ValueError(f"In chunk {number + 1:,}: {error}") from error
        excerpt = None
        if self.excerpts:
            lots = generator(number).random(X.shape[0])
            excerpt = Excerpt(lots, X, scores, keys, weights).lowest()
        return Block(number, rows, keys, weights, excerpt, Remarks.of([*earlier, *raised], number))


def _keys(X: Table, columns: dict[str, Any]) -> pd.DataFrame:
    keys = {
        name: as_column(name, column_or_values(X, columns[name], name), X.shape[0])
        for name in (STRATUM, CLUSTER)
        if columns.get(name) is not None
    }
    if columns.get("by") is not None:
        keys |= {f"{BY}{name}": own for name, own in grouping_columns(X, columns["by"]).items()}
    return pd.DataFrame(keys, index=pd.RangeIndex(X.shape[0]))


def _weights(X: Table, columns: dict[str, Any]) -> Weights:
    def read(name: str) -> Floats | None:
        if columns.get(name) is None:
            return None
        values = column_or_values(X, columns[name], name)
        return as_weights(name, values, X.shape[0], counts=name != "weights", may_be_zero=True)

    weights, counts = read("weights"), read("freq_weights")
    total = np.ones(X.shape[0]) if weights is None else weights
    return Weights(total if counts is None else total * counts, counts)
