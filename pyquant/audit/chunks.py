"""An audit of a table that need not fit in memory, in two passes.

The first gathers the labelled rows and an excerpt of the rest. The second predicts every row, and
sums those that are alike into one row with a count. Shares are as they would be in memory. The
variance misses only how predictions differ within such a cell.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Floats, Ints, Table
from pyquant.audit.build import EXCERPT, CrossFit, Predictor, Setup
from pyquant.audit.draw import DRAWN, Draw
from pyquant.audit.estimator import Audit
from pyquant.audit.labels import partial_labels, per_row
from pyquant.data.checks import generator
from pyquant.data.tables import column_or_values, is_chunked, take_rows
from pyquant.design.lazy import weighted_sums
from pyquant.design.target import Target
from pyquant.errors import hold_warnings, mute_warnings
from pyquant.streaming.blocks import BY, BlockReader, Remarks
from pyquant.streaming.sources import open_blocks

STEPS = 20  # cells for the largest probability, and for each factor of e in a weight or chance
WEIGHT, COUNT, LABEL, LOT, CHANCE = "weights", "freq_weights", "labels", "lot", "label_probability"
# A chunk and the per-row arguments → a frame of its evidence, the table that those refer to, them.
Reader = Callable[[Any, dict[str, Any]], tuple[Table, Table, dict[str, Any]]]
_ROLES = BlockReader(np.shape, np.asarray, lambda _: None, excerpts=False)  # it scores nothing


@dataclass(frozen=True, eq=False)
class Rows:
    """Evidence, and a column for each per-row argument. `WEIGHT` is that of one observation."""

    X: Table
    roles: pd.DataFrame
    remarks: Remarks

    def take(self, positions: Ints) -> Self:
        return type(self)(take_rows(self.X, positions), self.roles.iloc[positions], self.remarks)


@dataclass(frozen=True, eq=False)
class _InMemory:
    rows: Rows

    def reduce(self, summarise: Callable[[Rows], Any], merge: Any) -> Any:
        return summarise(self.rows)

    def gathered(self) -> Any:
        return nullcontext((_gather(self.rows), self))


def audit_chunks(chunks: Any, columns: dict[str, Any], reader: Reader, setup: Setup) -> Audit:
    """`chunks` is an iterator, a Dask collection or a table; `columns` its per-row arguments."""
    if columns.get("design") is not None:
        raise ValueError("A survey design needs the whole table in memory, not in chunks.")
    read = partial(_read, reader, setup.name)
    source = open_blocks(chunks, columns, read) if is_chunked(chunks) else None
    opened: Any = (
        _InMemory(read(chunks, columns, 0)).gathered()
        if source is None
        else source.reduce_and_keep(_gather, _merge_gathered, lambda rows: rows)
    )
    with opened as ((some, total), blocks):
        some.remarks.warn()
        known, roles = some.roles[LABEL].notna().to_numpy(), some.roles.copy()
        rest = roles[COUNT].to_numpy()[~known]
        scale = (total - roles[COUNT][known].sum()) / max(rest.sum(), 1)
        roles.loc[~known, COUNT] = np.round(rest * scale)
        with mute_warnings():  # the whole table raises them
            target, draw = _design(roles, known, setup.name)
        ends = np.cumsum(draw.counts)
        evenly = np.linspace(0, ends[-1], int(min(ends[-1], EXCERPT)), endpoint=False)
        excerpt = np.searchsorted(ends, evenly + 0.5, side="right")
        fit = CrossFit.of(some.X, roles[LABEL], excerpt, target, draw, setup)
        strata = None
        if draw.strata is not None:
            strata = pd.Index(pd.unique(roles["label_strata"].to_numpy(dtype=object)))
        keys, sums = blocks.reduce(partial(_tally, fit.predictor, strata), _merge_tallies)
    counts, weights, chances, values = sums[:, 0], sums[:, 1], sums[:, 2], sums[:, 3:]
    cells = keys.assign(**{COUNT: counts, WEIGHT: weights / np.maximum(counts, 1)})
    if CHANCE in roles:
        cells[CHANCE] = np.divide(counts, chances, out=np.ones_like(counts), where=counts > 0)
    labelled, k = roles.iloc[draw.rows], len(fit.predictor.classes)
    whole = _joined([labelled.drop(columns=[LABEL, LOT]), cells[roles.columns.drop([LABEL, LOT])]])
    target, final = _design(whole, np.arange(len(whole)) < len(labelled), setup.name)
    values = values / np.maximum(weights, 1e-300)[:, None]
    votes = fit.predictor.votes(take_rows(some.X, draw.rows)).toarray()
    predictions = np.vstack([fit.held_out, values[:, :k]])
    return fit.audit(target, final, predictions, np.vstack([votes, values[:, k:]]))


def _read(reader: Reader, name: str, chunk: Any, columns: dict[str, Any], number: int) -> Any:
    chunk = chunk.to_pandas() if type(chunk).__module__.startswith("pyarrow") else chunk
    if getattr(chunk, "shape", (1,))[0] == 0:
        return None
    try:
        with hold_warnings() as raised:
            X, table, columns = reader(chunk, columns)
            n = X.shape[0]
            block = _ROLES(table if table.shape[-1] else np.zeros(n), columns, number)
            assert block is not None
            roles, weights = block.keys, block.weights
            roles[COUNT] = weights.observations * (weights.total > 0)
            roles[WEIGHT] = weights.total / np.maximum(weights.observations, 1)
            roles[LABEL] = partial_labels(column_or_values(table, columns[LABEL], LABEL), n, name)
            for role in (role for role in DRAWN if columns.get(role) is not None):
                roles[role] = per_row(role, column_or_values(table, columns[role], role), n)
    except ValueError as error:
        raise ValueError(f"In chunk {number + 1:,}: {error}") from error
    roles[LOT] = generator(number).random(n)
    return Rows(X, roles, Remarks.of(raised, number))


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Categories that grow from chunk to chunk keep the order of the fullest."""
    whole = pd.concat(frames, ignore_index=True)
    for name in (name for name in whole if name.startswith(BY)):
        dtypes = [frame[name].dtype for frame in frames]
        if all(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
            fullest = max(dtypes, key=lambda dtype: len(dtype.categories))
            if whole[name].isin(fullest.categories).all():
                whole[name] = whole[name].astype(object).astype(fullest)
    return whole


def _kept(rows: Rows) -> Rows:
    """The labelled rows, and the others that drew the lowest lots."""
    known, counted = rows.roles[LABEL].notna().to_numpy(), rows.roles[COUNT].to_numpy() > 0
    lots = np.where(known | ~counted, np.inf, rows.roles[LOT])
    highest = np.partition(lots, EXCERPT)[EXCERPT] if len(lots) > EXCERPT else np.inf
    return rows.take(np.flatnonzero((known & counted) | (lots < highest)))


def _gather(rows: Rows) -> tuple[Rows, float]:
    return _kept(rows), rows.roles[COUNT].sum()


def _merge_gathered(parts: list[tuple[Rows, float]]) -> tuple[Rows, float]:
    X = pd.concat([rows.X for rows, _ in parts], ignore_index=True)
    roles = _joined([rows.roles for rows, _ in parts])
    remarks = Remarks.merge([rows.remarks for rows, _ in parts])
    return _kept(Rows(X, roles, remarks)), sum(total for _, total in parts)


def _design(roles: pd.DataFrame, known: Any, name: str) -> tuple[Target, Draw]:
    by = {key.removeprefix(BY): roles[key] for key in roles if key.startswith(BY)}
    counts = roles[COUNT].to_numpy()
    # An excerpt can hold one unit of a survey's stratum, and learning needs no survey design.
    survey = {
        key: roles[key] for key in ("strata", "clusters") if key in roles and LOT not in roles
    }
    weights = roles[WEIGHT] * (counts > 0)
    target = Target.build(
        np.zeros(len(roles)), weights, np.maximum(counts, 1), by=by or None, **survey
    )
    return target, Draw.build(known, target, name, **{key: roles.get(key) for key in DRAWN})


def _cells(keys: pd.DataFrame) -> tuple[pd.DataFrame, Ints]:
    """The distinct rows, and each row's position among them."""
    codes, count = np.zeros(len(keys), dtype=np.int64), 1
    for _, column in keys.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            own, size = column.cat.codes.to_numpy(np.int64) + 1, len(column.cat.categories) + 1
        else:
            own, distinct = pd.factorize(column, use_na_sentinel=False)
            size = len(distinct)
        if count * size > 2**62:
            codes, count = pd.factorize(codes)[0], len(codes)
        codes, count = codes * size + own, count * size
    codes, distinct = pd.factorize(codes)
    first = np.empty(len(distinct), dtype=np.int64)
    first[codes] = np.arange(len(codes))
    return keys.iloc[first].reset_index(drop=True), codes


def _tally(predictor: Predictor, strata: pd.Index | None, rows: Rows) -> tuple[Any, Floats]:
    """For each cell: its count, weight and Σ 1/chance, and its weighted predictions and votes."""
    roles = rows.roles
    counts = roles[COUNT].to_numpy()
    rest = np.flatnonzero(roles[LABEL].isna() | (counts == 0))
    if not len(rest):  # one row of no weight keeps the sums' shape
        rest, counts = np.arange(1), 0 * counts
    X, roles, counts = take_rows(rows.X, rest), roles.iloc[rest], counts[rest]
    keys = roles.drop(columns=[LABEL, LOT, COUNT, WEIGHT, CHANCE], errors="ignore")
    weights, inverses = roles[WEIGHT].to_numpy(), np.ones(len(rest))
    if CHANCE in roles:
        chances = pd.to_numeric(roles[CHANCE], errors="coerce").to_numpy(float, na_value=np.nan)
        if not ((chances > 0) & (chances <= 1 + 1e-9) | roles[CHANCE].isna() | (counts == 0)).all():
            raise ValueError(f"{CHANCE} must be above 0 and at most 1 in every row.")
        inverses = 1 / np.where(counts > 0, chances, 1)
        keys["chance step"] = np.floor(STEPS * np.log(inverses))
    keys["weight step"] = np.floor(STEPS * np.log(weights + 1e-300))
    sums = np.column_stack([counts, counts * weights, counts * inverses])
    if isinstance(X, pd.DataFrame) and all(dtype.kind != "f" for dtype in X.dtypes):
        # Rows with the same answers need one prediction between them.
        both = [keys.reset_index(drop=True), X.reset_index(drop=True).add_prefix("x:")]
        distinct, codes = _cells(pd.concat(both, axis=1))
        keys, X = (
            distinct[keys.columns],
            distinct.iloc[:, keys.shape[1] :].set_axis(X.columns, axis=1),
        )
        sums = weighted_sums(sums, codes, np.ones(len(codes)), len(keys))
    places = None if strata is None else strata.get_indexer(keys["label_strata"].astype(object))
    predictions = predictor(X, places)
    likeliest = predictions.argmax(axis=1)
    sureness = (STEPS * np.take_along_axis(predictions, likeliest[:, None], 1)[:, 0]).astype(int)
    keys, codes = _cells(keys.assign(**{"prediction step": likeliest * (STEPS + 1) + sureness}))
    parts = [
        weighted_sums(sums, codes, np.ones(len(codes)), len(keys)),
        weighted_sums(predictions, codes, sums[:, 1], len(keys)),
        sparse.csr_array(weighted_sums(predictor.votes(X), codes, sums[:, 1], len(keys))).toarray(),
    ]
    return keys, np.hstack(parts)


def _merge_tallies(parts: list[tuple[pd.DataFrame, Floats]]) -> tuple[pd.DataFrame, Floats]:
    keys, codes = _cells(_joined([keys for keys, _ in parts]))
    sums = np.vstack([sums for _, sums in parts])
    return keys, weighted_sums(sums, codes, np.ones(len(codes)), len(keys))
