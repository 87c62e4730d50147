"""The likelihood of a target whose blocks are kept, on disk or on the workers, between passes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from pyquant._typing import Floats, Ints, Matrix
from pyquant.matching.passes import likelihood_sums, maximise_in_passes
from pyquant.streaming.blocks import Block, Remarks, group_keys
from pyquant.streaming.sources import Blocks
from pyquant.streaming.sums import Cells, positions_in
from pyquant.streaming.tallies import Tally

Densities = Callable[[Matrix], Floats]


@dataclass(frozen=True, eq=False)
class GroupedDensities:
    """What is kept of a block: its rows' densities, with each of `groups` between two `bounds`."""

    block: Block
    groups: pd.DataFrame
    bounds: Ints

    @classmethod
    def of(cls, densities: Densities, block: Block) -> Self:
        cells = Cells.of(block.keys[group_keys(block.keys)])
        order = np.argsort(cells.codes, kind="stable")
        rows, keys = densities(block.rows)[order], block.keys.iloc[order].reset_index(drop=True)
        kept = Block(block.number, rows, keys, block.weights.take(order), None, Remarks({}))
        return cls(kept, cells.keys, np.append(0, np.bincount(cells.codes).cumsum()))


@dataclass(frozen=True, eq=False)
class Likelihood:
    """`groups` holds each spelling of a group's keys, and `codes` the group that it is.

    `totals` and `sizes` are the groups' weights and effective sizes, and `means` their
    `Equation.sums` over those weights.
    """

    blocks: Blocks
    groups: pd.DataFrame
    codes: Ints
    totals: Floats
    sizes: Floats
    means: Floats

    def maximise(
        self, start: Floats, prior_rows: Floats | None = None, penalty: Floats | None = None
    ) -> Floats:
        """Each group's shares. The arguments are those of `solve_likelihood`."""
        prior = (0 * start if prior_rows is None else prior_rows) / self.sizes[:, None]
        return maximise_in_passes(self._means_at, start, prior, penalty)

    def mean_posteriors(self, shares: Floats) -> Floats:
        return shares * self._means_at(shares, False)[:, 0, 1:]

    def tally_of_ratios(self, shares: Floats) -> Tally:
        """Of d/(p'd), the features whose means the likelihood matches."""
        summarise = partial(_tally_ratios, self.groups, shares[self.codes])
        return self.blocks.reduce(summarise, Tally.merge)

    def _means_at(self, shares: Floats, curved: bool) -> Floats:
        summarise = partial(_block_sums, self.groups, shares[self.codes], curved)
        parts = self.blocks.reduce(summarise, partial(np.sum, axis=0))
        sums = np.zeros((len(shares), *parts.shape[1:]))
        np.add.at(sums, self.codes, parts)
        return sums / self.totals[:, None, None]


def _block_sums(
    groups: pd.DataFrame, shares: Floats, curved: bool, kept: GroupedDensities
) -> Floats:
    count, k = shares.shape
    sums, rows, weights = np.zeros((count, k + 1, k + 1)), kept.block.rows, kept.block.weights.total
    for g, (a, b) in zip(positions_in(groups, kept.groups), pairwise(kept.bounds), strict=True):
        sums[g] = likelihood_sums(rows[a:b], weights[a:b], shares[g], curved)
    return sums


def _tally_ratios(groups: pd.DataFrame, shares: Floats, kept: GroupedDensities) -> Tally:
    rows = kept.block.rows
    own = shares[positions_in(groups, kept.groups)].repeat(np.diff(kept.bounds), axis=0)
    ratios = rows / np.einsum("ik,ik->i", rows, own)[:, None]
    return Tally.of_features(replace(kept.block, rows=ratios))
