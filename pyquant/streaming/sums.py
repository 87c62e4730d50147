"""Sums by key, which add up across chunks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pyquant._typing import Floats, Ints, Matrix
from pyquant.design.samples import indicator_rows
from pyquant.limits import MAX_STREAMED_SUMS
from pyquant.matching.representations import dense


@dataclass(frozen=True, eq=False)
class Cells:
    """The distinct rows of a frame of keys, in order of first appearance, and each row's own."""

    keys: pd.DataFrame
    codes: Ints

    @classmethod
    def of(cls, keys: pd.DataFrame) -> Self:
        if keys.columns.empty:
            return cls(keys.iloc[:1].reset_index(drop=True), np.zeros(len(keys), dtype=np.int64))
        codes = keys.groupby(list(keys.columns), sort=False, observed=True).ngroup().to_numpy()
        first = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        return cls(keys.iloc[first].reset_index(drop=True), codes)

    def __len__(self) -> int:
        return len(self.keys)

    def members(self) -> list[Ints | slice]:
        if len(self) == 1:
            return [slice(None)]
        order = np.argsort(self.codes, kind="stable")
        return list(np.split(order, np.cumsum(np.bincount(self.codes))[:-1]))

    def add_up(self, values: Matrix, weights: Floats) -> Floats:
        """The weighted sum of each cell's rows of `values`."""
        check_size(len(self), values.shape[1])
        if len(self) == 1:
            return (weights @ values)[None]
        summing = indicator_rows(self.codes, len(self))
        summing.data = weights
        return dense(summing.T @ values)


@dataclass(frozen=True, eq=False)
class KeyedSums:
    """`values` has a row for each distinct row of `keys`."""

    keys: pd.DataFrame
    values: Floats

    @classmethod
    def merge(cls, parts: list[Self]) -> Self:
        cells = Cells.of(_stack_keys([part.keys for part in parts]))
        values = np.vstack([part.values for part in parts])
        return cls(cells.keys, cells.add_up(values, np.ones(len(values))))


def _stack_keys(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Categories keep their order, as long as one chunk has them all."""
    keys = pd.concat(frames, ignore_index=True)
    for name in keys.columns:
        types = [frame[name].dtype for frame in frames]
        if all(isinstance(own, pd.CategoricalDtype) for own in types):
            fullest = max(types, key=lambda own: len(own.categories))
            if keys[name].isin(fullest.categories).all():
                keys[name] = keys[name].astype(fullest)
    return keys


def positions_in(known: pd.DataFrame, keys: pd.DataFrame) -> Ints:
    """Where each row of `keys` stands among the distinct rows `known`, which hold them all."""
    if known.columns.empty:
        return np.zeros(len(keys), dtype=np.int64)
    both = pd.concat([known, keys[known.columns]], ignore_index=True)
    return Cells.of(both).codes[len(known) :]


def check_size(cells: int, width: int) -> None:
    if cells * width > MAX_STREAMED_SUMS:
        raise ValueError(
            f"{cells:,} combinations of group, stratum and cluster × {width:,} sums is past the "
            f"limit of {MAX_STREAMED_SUMS:,} for a target in chunks. Use fewer groups or bins."
        )
