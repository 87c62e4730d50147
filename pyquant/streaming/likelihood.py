"""The likelihood of a target whose blocks are kept, on disk or on the workers, between passes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from pyquant._typing import Floats, Ints, Matrix
from pyquant.matching.passes import likelihood_sums, maximise_in_passes
from pyquant.streaming.blocks import Block
from pyquant.streaming.sources import Blocks
from pyquant.streaming.sums import Cells, positions_in
from pyquant.streaming.tallies import Tally

Densities = Callable[[Matrix], Floats]


@dataclass(frozen=True, eq=False)
class Likelihood:
    """`groups` holds each spelling of a group's keys, and `codes` the group that it is.

    `totals` and `sizes` are the groups' weights and effective sizes.
    """

    blocks: Blocks
    densities: Densities
    groups: pd.DataFrame
    codes: Ints
    totals: Floats
    sizes: Floats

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
        summarise = partial(_tally_ratios, self.densities, self.groups, shares[self.codes])
        return self.blocks.reduce(summarise, Tally.merge)

    def _means_at(self, shares: Floats, curved: bool) -> Floats:
        summarise = partial(_block_sums, self.densities, self.groups, shares[self.codes], curved)
        parts = self.blocks.reduce(summarise, partial(np.sum, axis=0))
        sums = np.zeros((len(shares), *parts.shape[1:]))
        np.add.at(sums, self.codes, parts)
        return sums / self.totals[:, None, None]


def _block_sums(
    densities: Densities, groups: pd.DataFrame, shares: Floats, curved: bool, block: Block
) -> Floats:
    count, k = shares.shape
    sums, cells = np.zeros((count, k + 1, k + 1)), Cells.of(block.keys[groups.columns])
    values, weights = densities(block.rows), block.weights.total
    for g, members in zip(positions_in(groups, cells.keys), cells.members(), strict=True):
        sums[g] = likelihood_sums(values[members], weights[members], shares[g], curved)
    return sums


def _tally_ratios(
    densities: Densities, groups: pd.DataFrame, shares: Floats, block: Block
) -> Tally:
    values, cells = densities(block.rows), Cells.of(block.keys[groups.columns])
    own = shares[positions_in(groups, cells.keys)][cells.codes]
    ratios = values / np.einsum("ik,ik->i", values, own)[:, None]
    return Tally.of_features(replace(block, rows=ratios, excerpt=None))
