"""An audit of a table that need not fit in memory, in two passes.

The first gathers the labelled rows and an excerpt of the rest. The second predicts every row, and
sums those that are alike into one row with a count. The shares are those that the rows themselves
would give. The variance misses only how predictions differ within such a cell.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from pyquant._typing import Floats, Ints, Table
from pyquant.audit.build import EXCERPT, CrossFit, Predictor, Setup, check_order
from pyquant.audit.cells import Coding, Rows
from pyquant.audit.draw import Draw, read_chances
from pyquant.audit.estimator import Audit
from pyquant.audit.labels import partial_labels, per_row
from pyquant.audit.order import STRETCH, is_run, stretches
from pyquant.data.checks import generator
from pyquant.data.tables import column_or_values, is_chunked
from pyquant.design.lazy import weighted_sums
from pyquant.design.target import Target
from pyquant.errors import hold_warnings, mute_warnings
from pyquant.streaming.blocks import BY, BlockReader, Remarks
from pyquant.streaming.sources import open_blocks

# A chunk and its per-row arguments → a frame of its evidence, the table that they refer to, them.
Reader = Callable[[Any, dict[str, Any]], tuple[Table, Table, dict[str, Any]]]
_ROLES = BlockReader(np.shape, np.asarray, lambda _: None, excerpts=False)  # it scores nothing


@dataclass(frozen=True, eq=False)
class Chunk:
    """Its labelled rows and the `rest`, in which those have no weight.

    The rest with the lowest `lots` are an excerpt by Duffield, Lund and Thorup's priority sampling.
    `places` are the labelled rows' positions. `runs` are stretches of other rows, in their order.
    """

    labelled: Rows
    labels: pd.Series
    rest: Rows
    lots: Floats
    places: Ints
    runs: Rows
    run_lots: Floats
    remarks: Remarks

    @classmethod
    def of(cls, rows: Rows, labels: pd.Series, number: int) -> Self:
        positions, rng = np.flatnonzero(labels.notna()), generator(number)
        positions = positions[rows.counts[positions] > 0]
        counts = rows.counts.copy()
        weights = counts if rows.weights is rows.counts else rows.weights.copy()
        counts[positions] = weights[positions] = 0
        rest = replace(rows, counts=counts, weights=weights).condensed()
        with np.errstate(divide="ignore"):
            lots = rng.random(len(rest.counts)) / rest.counts
        runs = stretches(len(counts), positions, EXCERPT // 4)
        run_lots = rng.random(len(runs) // STRETCH + 1).repeat(STRETCH)[: len(runs)]
        return cls(
            rows.take(positions),
            labels.iloc[positions],
            rest,
            lots,
            positions + (number << 40),
            rows.take(runs),
            run_lots,
            Remarks({}),
        )

    def gathered(self) -> Self:
        many = len(self.lots) > EXCERPT + 1
        highest = np.partition(self.lots, EXCERPT + 1)[EXCERPT + 1] if many else np.inf
        kept = np.flatnonzero(self.lots < highest)
        runs = np.sort(np.argsort(self.run_lots, kind="stable")[:EXCERPT])
        some = replace(self, rest=self.rest.take(kept), lots=self.lots[kept])
        return replace(some, runs=self.runs.take(runs), run_lots=self.run_lots[runs])

    @classmethod
    def merge(cls, parts: list[Self]) -> Self:
        return cls(
            Rows.joined([part.labelled for part in parts]),
            pd.concat([part.labels for part in parts], ignore_index=True),
            Rows.joined([part.rest for part in parts]),
            np.concatenate([part.lots for part in parts]),
            np.concatenate([part.places for part in parts]),
            Rows.joined([part.runs for part in parts]),
            np.concatenate([part.run_lots for part in parts]),
            Remarks.merge([part.remarks for part in parts]),
        ).gathered()

    def cross_fit(self, setup: Setup) -> tuple[CrossFit, Coding]:
        rest, n = self.rest, len(self.labels)
        if len(self.lots) > EXCERPT:
            counts = np.maximum(rest.counts, np.round(1 / self.lots.max()))
            rest = replace(rest, counts=counts, weights=rest.weights * counts / rest.counts)
        rows = Rows.joined([self.labelled, rest])
        # An excerpt can hold one unit of a survey's stratum, and learning needs no survey design.
        rows = replace(rows, keys=rows.keys.drop(columns=["strata", "clusters"], errors="ignore"))
        with mute_warnings():  # the whole table raises them
            target, draw = _design(rows, n, setup.name)
        ends = np.cumsum(draw.counts)
        evenly = np.linspace(0, ends[-1], int(min(ends[-1], EXCERPT)), endpoint=False)
        excerpt = np.searchsorted(ends, evenly + 0.5, side="right")
        labels = self.labels.reset_index(drop=True)
        fit = CrossFit.of(rows.X, labels, excerpt, target, draw, setup)
        groups = None if fit.predictor.learner.stretches is None else target.codes
        return fit, Coding.of(rows.keys, draw.strata, groups)


def audit_chunks(chunks: Any, columns: dict[str, Any], reader: Reader, setup: Setup) -> Audit:
    """`chunks` is an iterator, a Dask collection or a table; `columns` its per-row arguments."""
    if columns.get("design") is not None:
        raise ValueError("A survey design needs the whole table in memory, not in chunks.")
    if is_chunked(chunks):
        source = open_blocks(chunks, columns, partial(_read_one_of_many, reader, setup.name))
        with source.reduce_and_keep(Chunk.gathered, Chunk.merge, _rest_of) as (some, rest):
            some.remarks.warn()
            fit, coding = some.cross_fit(setup)
            predict = partial(Rows.predicted, predictor=fit.predictor, coding=coding)
            cells = rest.reduce(predict, partial(_merge_cells, fit.predictor))
    else:
        rows, labels, table = _read(reader, setup.name, chunks, columns, 0)
        whole = Chunk.of(rows, labels, 0)
        fit, coding = (some := whole.gathered()).cross_fit(setup)
        cells = whole.rest.predicted(fit.predictor, coding)
    labelled, n, k = some.labelled, len(some.labels), len(fit.predictor.classes)
    votes = fit.predictor.votes(labelled.X, np.arange(n), np.ones(n), n)
    if not cells.keys.keys().isin(["strata", "clusters"]).any():
        cells = cells.take(np.flatnonzero(cells.counts))  # only a survey keeps weightless rows
    own = replace(labelled, X=pd.DataFrame(np.hstack([fit.held_out, votes])))
    target, draw = _design(summed := Rows.joined([own, cells]), n, setup.name)
    if is_run(draw, some.places) and is_chunked(chunks):
        check_order(some.runs.X, None, some.places[:0], _cells(some.runs), fit.predictor)
    elif is_run(draw, some.places):
        check_order(rows.X, table, some.places, _cells(rows), fit.predictor)
    values = summed.X.to_numpy(copy=True)
    counts = weighted_sums(values[:, k:], target.codes, target.design.weights, target.n_groups)
    return fit.audit(target, draw, values[:, :k], counts)


def _cells(rows: Rows) -> list[pd.Series]:
    return [own for key, own in rows.keys.items() if key.startswith((BY, "label_strata"))]


def _rest_of(chunk: Chunk) -> Rows:
    return chunk.rest


def _merge_cells(predictor: Predictor, parts: list[Rows]) -> Rows:
    return Rows.joined(parts).merged(len(predictor.classes))


def _read_one_of_many(
    reader: Reader, name: str, chunk: Any, columns: dict[str, Any], number: int
) -> Chunk | None:
    chunk = chunk.to_pandas() if type(chunk).__module__.startswith("pyarrow") else chunk
    if getattr(chunk, "shape", (1,))[0] == 0:
        return None
    try:
        with hold_warnings() as raised:
            found = Chunk.of(*_read(reader, name, chunk, columns, number)[:2], number)
    except ValueError as error:
        raise ValueError(f"In chunk {number + 1:,}: {error}") from error
    return replace(found, remarks=Remarks.of(raised, number))


def _read(
    reader: Reader, name: str, chunk: Any, columns: dict[str, Any], number: int
) -> tuple[Rows, pd.Series, Table]:
    X, table, columns = reader(chunk, columns)
    n = X.shape[0]
    try:
        block = _ROLES(table if table.shape[-1] else np.zeros(n), columns, number)
    except ValueError as error:  # the caller says which chunk, if there are several
        raise error.__cause__ or error from None
    assert block is not None
    block.remarks.warn()
    given = {
        role: column_or_values(table, value, role)
        for role, value in columns.items()
        if role.startswith("label") and value is not None
    }
    keys, weights = block.keys, block.weights.total
    for role in given.keys() & {"label_strata", "label_clusters"}:
        keys[role] = per_row(role, given[role], n)
    labels = partial_labels(given["labels"], n, name)
    counts = (
        weights if columns.get("weights") is None else block.weights.observations * (weights > 0)
    )
    inverses = None
    if "label_probability" in given:
        known = labels.notna().to_numpy() & (counts > 0)
        inverses = 1 / read_chances(given["label_probability"], known, counts)
    return Rows(X, keys, counts, weights, inverses), labels, table


def _design(rows: Rows, n_labelled: int, name: str) -> tuple[Target, Draw]:
    """The labelled rows come first."""
    keys, counts = rows.keys, np.maximum(rows.counts, 1)
    if not rows.counts.any():
        raise ValueError("Every weight is zero, so the table is empty.")
    by = {key.removeprefix(BY): keys[key] for key in keys if key.startswith(BY)}
    survey = keys.get("strata"), keys.get("clusters")
    target = Target.build(np.zeros(len(counts)), rows.weights / counts, counts, *survey, by or None)
    chances = None if rows.inverses is None else 1 / rows.inverses
    known = np.arange(len(counts)) < n_labelled
    drawn = keys.get("label_strata"), keys.get("label_clusters"), chances
    return target, Draw.build(known, target, name, *drawn)
