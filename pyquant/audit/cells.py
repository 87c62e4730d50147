"""Rows of a large table, summed with those that are like them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Ints, Table
from pyquant.audit.build import Predictor
from pyquant.audit.patterns import distinct_rows
from pyquant.data.tables import take_rows
from pyquant.design.lazy import weighted_sums
from pyquant.streaming.blocks import group_keys

BLOCK = 131_072  # rows that are predicted at once, and stay in the cache
PROBE = 5000  # rows that show whether scores repeat
STEPS = 20  # cells for the largest probability, and for each factor of e in a weight or chance


@dataclass(frozen=True, eq=False)
class Coding:
    """The codes that the labelled rows' strata and groups had in the fit, by their names."""

    strata: pd.Series | None
    groups: pd.Series | None

    @classmethod
    def of(cls, keys: pd.DataFrame, strata: Ints | None, groups: Ints | None) -> Self:
        def named(columns: list[str], codes: Ints | None) -> pd.Series | None:
            if codes is None:
                return None
            first = distinct_rows([keys[name] for name in columns], len(keys))[1]
            return pd.Series(codes[first], _names(keys[columns].iloc[first]))

        return cls(named(["label_strata"], strata), named(group_keys(keys), groups))

    def __call__(self, keys: pd.DataFrame) -> tuple[Ints | None, Ints]:
        """They are −1 where the fit did not see the name, or does not need it."""

        def coded(known: pd.Series) -> Ints:
            own = keys[list(known.index.names)]
            codes, first = distinct_rows([column for _, column in own.items()], len(own))
            return np.append(known, -1)[known.index.get_indexer(_names(own.iloc[first]))][codes]

        groups = np.full(len(keys), -1) if self.groups is None else coded(self.groups)
        return None if self.strata is None else coded(self.strata), groups


def _names(keys: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(keys.astype(object))


@dataclass(frozen=True, eq=False)
class Rows:
    """Evidence, with each row's groups, strata and clusters in `keys`.

    `weights` are those of a whole row. `inverses` are 1/chance, if there are chances.
    """

    X: Table
    keys: pd.DataFrame
    counts: Floats
    weights: Floats
    inverses: Floats | None

    def take(self, positions: Any) -> Self:
        return type(self)(
            take_rows(self.X, positions),
            self.keys.iloc[positions],
            self.counts[positions],
            self.weights[positions],
            None if self.inverses is None else self.inverses[positions],
        )

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        inverses = [part.inverses for part in parts if part.inverses is not None]
        return cls(
            pd.concat([part.X for part in parts], ignore_index=True),
            _joined([part.keys for part in parts]),
            np.concatenate([part.counts for part in parts]),
            np.concatenate([part.weights for part in parts]),
            np.concatenate(inverses) if inverses else None,
        )

    def _cells(self, columns: list[pd.Series | Array]) -> tuple[Self, Ints]:
        """One row for all that agree in `columns` and keys, and nearly in weight and chance."""
        plain = self.weights is self.counts or (self.weights == self.counts).all()
        each = None if plain else self.weights / self.counts.clip(1)
        varied = [own for own in (each, self.inverses) if own is not None]
        steps = [np.floor(STEPS * np.log(own + 1e-300)) for own in varied]
        codes, first = distinct_rows(
            [*(own for _, own in self.keys.items()), *steps, *columns], len(self.counts)
        )
        counts = np.asarray(np.bincount(codes, self.counts), dtype=float)
        weights = counts if plain else np.asarray(np.bincount(codes, self.weights), dtype=float)
        inverses = None
        if self.inverses is not None:
            sums = np.bincount(codes, self.counts * self.inverses)
            inverses = np.divide(sums, counts, out=np.ones_like(counts), where=counts > 0)
        return replace(self.take(first), counts=counts, weights=weights, inverses=inverses), codes

    def condensed(self) -> Self:
        """Rows with the same answers need one prediction between them."""
        if self.X.ndim == 1:
            return self
        if any(dtype.kind == "f" for dtype in self.X.dtypes):
            some = self.X.iloc[:: len(self.X) // PROBE + 1]
            if len(distinct_rows([own for _, own in some.items()], len(some))[1]) > len(some) / 2:
                return self
        return self._cells([own for _, own in self.X.items()])[0]

    def predicted(self, predictor: Predictor, coding: Coding) -> Self:
        """Cells whose `X` holds their mean predictions, then the means of each model's votes."""
        if (n := len(self.counts)) > BLOCK:
            blocks = (self.take(slice(start, start + BLOCK)) for start in range(0, n, BLOCK))
            parts = [block.predicted(predictor, coding) for block in blocks]
            return self.joined(parts).merged(len(predictor.classes))
        predictions = predictor(self.X, *coding(self.keys))
        k = predictions.shape[1]
        likeliest = predictions.argmax(axis=1) if k > 2 else np.zeros(len(predictions), dtype=int)
        sureness = predictions.ravel()[np.arange(0, predictions.size, k) + likeliest]
        cells, codes = self._cells([likeliest * (STEPS + 1) + (STEPS * sureness).astype(int)])
        count = len(cells.counts)
        sums = [weighted_sums(predictions, codes, self.weights, count)]
        sums.append(predictor.votes(self.X, codes, self.weights, count))
        means = np.hstack(sums) / np.maximum(cells.weights, 1e-300)[:, None]
        return replace(cells, X=pd.DataFrame(means))

    def merged(self, n_classes: int) -> Self:
        """Of cells from `predicted`, with those that several chunks gave summed."""
        means = self.X.to_numpy()
        likeliest = means[:, :n_classes].argmax(axis=1)
        sureness = (STEPS * means[:, :n_classes].max(axis=1)).astype(int)
        cells, codes = self._cells([likeliest, sureness])
        sums = weighted_sums(means, codes, self.weights, len(cells.counts))
        return replace(cells, X=pd.DataFrame(sums / np.maximum(cells.weights, 1e-300)[:, None]))


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Groups that grow from chunk to chunk keep the order of the fullest."""
    whole = pd.concat(frames, ignore_index=True)
    for name in group_keys(whole):
        dtypes = [frame[name].dtype for frame in frames]
        if all(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
            fullest = max(dtypes, key=lambda dtype: len(dtype.categories))
            if whole[name].isin(fullest.categories).all():
                whole[name] = whole[name].astype(object).astype(fullest)
    return whole
