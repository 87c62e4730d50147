"""What is kept of the rows: sums for each cell of the design, which then stands in for them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.data.checks import generator, listing
from pyquant.design.stratified import StratifiedDesign
from pyquant.design.target import Target
from pyquant.matching.representations import dense
from pyquant.streaming.blocks import BY, CLUSTER, STRATUM, Block, Excerpt, Remarks, group_keys
from pyquant.streaming.sums import Cells, KeyedSums, check_size, positions_in

MAX_SQUARED_WIDTH = 500  # wider features are dealt into batches instead
BATCHES, WIDE_BATCHES = 400, 150
WEIGHT_STEPS = 32  # to a doubling: weights within a step are treated as equal, for variances only
BATCH, CODE, STEP = "batch", "code", "step"

# Rows, weights, and each row's cell and group give sums for the cells and others for the groups.
Tabulate = Callable[[Matrix, Floats, Ints, Ints], tuple[Floats, Floats]]


@dataclass(frozen=True, eq=False)
class CellDesign(StratifiedDesign):
    """A design whose rows are cells, each with the exact totals of the rows in it."""

    squares: Floats = field(kw_only=True)
    observed: float = field(kw_only=True, default=0)

    @cached_property
    def squared_weights(self) -> Floats:
        return self.squares

    def take(self, positions: Array) -> Self:
        plain = StratifiedDesign(self.weights, self.counts, self.strata, self.clusters).take(
            positions
        )
        parts = plain.weights, plain.counts, plain.strata, plain.clusters
        return type(self)(*parts, squares=self.squares[positions])


@dataclass(frozen=True, eq=False)
class Tally:
    """
    Attributes
    ----------
    cells
        Σ count, Σ w², Σ w and Σ w x, for the features x of the rows.
    products
        Σ w² (1, x)(1, x)', flattened, for each group and stratum. None if it is not kept.
    group_sums
        `Equation.sums` of each group, if they are kept.
    """

    cells: KeyedSums
    products: KeyedSums | None
    excerpt: Excerpt | None
    remarks: Remarks
    observed: float
    group_sums: KeyedSums | None = None

    @classmethod
    def of_codes(cls, block: Block) -> Self:
        """For rows that are integer codes: equal ones become one row with a count."""
        each = block.weights.total / np.maximum(block.weights.observations, 1)
        steps = np.round(np.log2(np.maximum(each, 1e-300)) * WEIGHT_STEPS)
        keys = block.keys.assign(**{CODE: block.rows, STEP: steps})
        cells = Cells.of(keys)
        return cls._of(block, cells, np.empty((len(cells), 0)))

    @classmethod
    def of_features(
        cls, block: Block, resampled: bool = False, estimand: str = "population"
    ) -> Self:
        squared = not resampled and block.rows.shape[1] <= MAX_SQUARED_WIDTH
        cells = Cells.of(block.keys if squared else _units(block, estimand, BATCHES))
        tally = cls._of(block, cells, cells.add_up(block.rows, block.weights.total))
        return replace(tally, products=_products(block)) if squared else tally

    @classmethod
    def of_tables(cls, tabulate: Tabulate, estimand: str, block: Block) -> Self:
        """For features that are too wide to form for single rows."""
        cells = Cells.of(_units(block, estimand, WIDE_BATCHES))
        groups = Cells.of(block.keys[group_keys(block.keys)])
        by_cell, by_group = tabulate(block.rows, block.weights.total, cells.codes, groups.codes)
        return replace(cls._of(block, cells, by_cell), group_sums=KeyedSums(groups.keys, by_group))

    def with_group_sums(self, block: Block, sums: Callable[[Matrix, Floats], Floats]) -> Self:
        groups = Cells.of(block.keys[group_keys(block.keys)])
        values = [sums(block.rows[own], block.weights.total[own]) for own in groups.members()]
        return replace(self, group_sums=KeyedSums(groups.keys, np.array(values)))

    @classmethod
    def _of(cls, block: Block, cells: Cells, sums: Floats) -> Self:
        weights = block.weights
        columns = weights.observations, weights.squared, weights.total
        totals = [np.bincount(cells.codes, column) for column in columns]
        observed = float(weights.observations @ (weights.total > 0))
        kept = KeyedSums(cells.keys, np.column_stack([*totals, sums]))
        return cls(kept, None, block.excerpt, block.remarks, observed)

    @classmethod
    def merge(cls, parts: list[Self]) -> Self:
        products = [part.products for part in parts if part.products is not None]
        excerpts = [part.excerpt for part in parts if part.excerpt is not None]
        group_sums = [part.group_sums for part in parts if part.group_sums is not None]
        return cls(
            KeyedSums.merge([part.cells for part in parts]),
            KeyedSums.merge(products) if products else None,
            Excerpt.merge(excerpts) if excerpts else None,
            Remarks.merge([part.remarks for part in parts]),
            sum(part.observed for part in parts),
            KeyedSums.merge(group_sums) if group_sums else None,
        )

    @cached_property
    def spellings(self) -> tuple[pd.DataFrame, Ints]:
        """Each way in which a group's keys were spelt, and the group that it is."""
        keys = self.cells.keys[group_keys(self.cells.keys)]
        first = np.unique(Cells.of(keys).codes, return_index=True)[1]
        return keys.iloc[first], self.target.codes[first]

    @cached_property
    def group_means(self) -> Floats:
        assert self.group_sums is not None
        (keys, codes), target = self.spellings, self.target
        sums = np.zeros((target.n_groups, self.group_sums.values.shape[1]))
        np.add.at(sums, codes[positions_in(keys, self.group_sums.keys)], self.group_sums.values)
        return sums / np.bincount(target.codes, target.design.weights)[:, None]

    @cached_property
    def rows(self) -> Array:
        """Each cell's code, or its mean features. A weightless cell borrows another's."""
        if CODE in self.cells.keys:
            return self.cells.keys[CODE].to_numpy(copy=True)
        totals = self.cells.values[:, 2:]
        totals = np.where(totals[:, :1] > 0, totals, totals[totals[:, 0].argmax()])
        return totals[:, 1:] / totals[:, :1]

    @cached_property
    def target(self) -> Target:
        keys, (counts, squares, weights) = self.cells.keys, self.cells.values[:, :3].T
        if not np.isfinite(self.cells.values).all() or (weights.any() and not squares.any()):
            raise ValueError("The weights are too large or too small to be summed. Rescale them.")
        _refuse_changing_types(keys)
        by = keys[group_keys(keys)].rename(columns=lambda key: key.removeprefix(BY))
        each = weights / np.maximum(counts, 1)
        target = Target.build(
            sparse.csr_array((len(keys), 0)),
            each,
            counts,
            keys.get(STRATUM),
            keys.get(CLUSTER),
            None if by.empty else by,
        )
        clusters = target.design.clusters
        if BATCH in keys:
            clusters = Cells.of(keys[keys.columns.intersection([STRATUM, BATCH])]).codes
        design = CellDesign(
            weights, counts, target.design.strata, clusters, squares=squares, observed=self.observed
        )
        return replace(target, design=design)


def _products(block: Block) -> KeyedSums:
    # With clusters, their own totals give the design's covariance.
    apart = [STRATUM] * (STRATUM in block.keys and CLUSTER not in block.keys)
    cells, squared = Cells.of(block.keys[apart + group_keys(block.keys)]), block.weights.squared
    size = block.rows.shape[1] + 1
    check_size(len(cells), size**2)
    products = np.empty((len(cells), size, size))
    for product, members in zip(products, cells.members(), strict=True):
        x, weights = block.rows[members], squared[members]
        product[0, 0] = weights.sum()
        product[0, 1:] = product[1:, 0] = weights @ x
        weighted = sparse.diags_array(weights) @ x if sparse.issparse(x) else weights[:, None] * x
        product[1:, 1:] = dense(x.T @ weighted)
    return KeyedSums(cells.keys, products.reshape(len(cells), -1))


def _units(block: Block, estimand: str, batches: int) -> pd.DataFrame:
    """The keys of units to resample: the clusters, or else random batches of rows."""
    if CLUSTER in block.keys:
        return block.keys
    keys = block.keys.assign(**{BATCH: _deal(block, batches)})
    # A sample's own rows are resampled across the strata.
    return keys.drop(columns=STRATUM, errors="ignore") if estimand == "sample" else keys


def _deal(block: Block, batches: int) -> Array:
    """Independent batch numbers: an even deal would hide how much sorted chunks differ."""
    if block.weights.observations.max() > 1:
        raise ValueError(
            "This method's errors need single rows when the target is in chunks, so it takes no "
            "freq_weights. Pass the table whole, or use PACC."
        )
    return generator(block.number, 1).integers(batches, size=len(block.keys))


def _refuse_changing_types(keys: pd.DataFrame) -> None:
    for key, values in keys.select_dtypes(object, exclude="string").items():
        texts = values.map(lambda value: isinstance(value, str))
        if texts.any() and not texts.all():
            raise ValueError(
                f"{str(key).removeprefix(BY)} holds text ({listing(values[texts].unique(), 2)}) "
                f"and other values ({listing(values[~texts].unique(), 2)}), so one code may have "
                "been read in two ways. Read it as text in every chunk."
            )
