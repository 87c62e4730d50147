"""Class shares in a network, from how each node's links divide among the classes."""

from dataclasses import KW_ONLY
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from pyquant._typing import Floats, Ints, Seed
from pyquant.data.checks import check_choice, check_count, generator
from pyquant.data.parameters import with_options
from pyquant.design.stratified import StratifiedDesign
from pyquant.design.target import Target
from pyquant.errors import keep_warnings
from pyquant.inference.functional import Functional, group_df
from pyquant.inference.resampling import replicate_count
from pyquant.inference.strategies import infer
from pyquant.matching.constraints import Constraints
from pyquant.matching.problems import solve_quadratics
from pyquant.results.result import Result
from pyquant.tasks.base import ratio
from pyquant.tasks.graphs import Network
from pyquant.tasks.network import DEPENDENCE, MAX_HOPS, ROUNDING, NetworkQuantifier

MAX_LBQ_TALLIES = 200  # classes, or groups: each keeps its counts around every node
BLOCKS = 20  # LBQ resamples random blocks of nodes, so that it searches the graph only once
LBQ_REPLICATES = 200
LEAST_CURVATURE = 1e-6  # relative to the greatest


class Tally(NamedTuple):
    """A set of nodes, block by block."""

    near: Floats  # (blocks, hops, probes): its members near each probe
    sizes: Floats  # (blocks,)
    holds: Floats  # (probes,): whether each probe is a member


class LinkRegression:
    """Weighted least squares of P(v) on the classes' P(v|k), over all probes and radii.

    Each P(v|k) rests on a few links, and that noise would pull the fit toward equal shares. The
    products in the normal equations are therefore taken between different blocks of labelled
    nodes only, whose noise is independent.
    """

    def __init__(self, classes: list[Tally], unlabelled: Tally) -> None:
        # Over all nodes, so that the weights do not depend on which of them have labels.
        tallies = [*classes, unlabelled]
        others = sum(own.sizes.sum() for own in tallies) - 1
        self.overall = np.sum([own.near.sum(axis=0) for own in tallies], axis=0) / others
        self.scales = np.nan_to_num(ratio(np.ones(1), np.sqrt(self.overall * (1 - self.overall))))
        self.sizes = np.column_stack([own.sizes for own in classes])
        gaps = [own.near - own.sizes[:, None, None] * self.overall for own in classes]
        self.sums = (np.stack(gaps, axis=1) * self.scales).reshape(*self.sizes.shape, -1)
        self.within_blocks = self.sums @ self.sums.transpose(0, 2, 1)

    def shares(self, mixed: Floats, blocks: Floats, resampled: bool) -> Floats:
        """For P(v) in `mixed`, with each block of labelled nodes counted `blocks` times.

        NaN if a class lies in one block, or if a resample leaves the classes alike.
        """
        sums, sizes, k = np.tensordot(blocks, self.sums, 1), blocks @ self.sizes, len(self.sizes.T)
        pairs = np.outer(sizes, sizes) - self.sizes.T * blocks**2 @ self.sizes
        gram = ratio(sums @ sums.T - np.tensordot(blocks**2, self.within_blocks, 1), pairs)
        if np.isnan(gram).any():
            return np.full(k, np.nan)
        contrasts = helmert(k)
        values, vectors = np.linalg.eigh(contrasts @ gram @ contrasts.T)
        if not values.any() or (resampled and values[-1] <= 0):
            return np.full(k, np.nan)
        axes = contrasts.T @ vectors
        hessian = axes * np.maximum(values, LEAST_CURVATURE * abs(values).max()) @ axes.T
        cross = sums @ np.nan_to_num((mixed - self.overall) * self.scales).ravel() / sizes
        # Resamples range over a simplex of twice the size: stopped at zero, they would understate
        # the error of a rare class.
        scale = 1 + resampled
        linear = (gram.mean(axis=1) - cross) / scale
        found = solve_quadratics(hessian[None], linear[None], Constraints.none(k))[0]
        return scale * found - (scale - 1) / k


@with_options
class LBQ(NetworkQuantifier):
    """The link-based quantifier: the shares that explain who is linked to each node.

    For each unlabelled node v and each radius up to `hops`, P(v) and P(v|k) are the shares of the
    other unlabelled nodes and of class k's labelled nodes that lie within that radius of v. With
    shares p, P(v) = Σ_k p_k P(v|k). By default all these equations are solved together, by least
    squares that is corrected for the noise in the labelled nodes' P(v|k).

    The published form solves each alone, for p = (P(v) − P(v|−))/(P(v|+) − P(v|−)), and takes the
    median of the values that fall in [0, 1]. On a sparse graph that is far too near equal shares.
    With more than two classes, each is set against the rest, on the v for which its P(v|+) is the
    highest, and the medians are scaled to sum to one.

    Parameters
    ----------
    hops : 1, 2 or 3
        The greatest radius.
    count : "adjusted" or "plain"
        The corrected regression, or the published median.
    max_nodes : int
        Past this many unlabelled nodes, a random sample of them serves as v. The shares P(v)
        still count every node.
    random_state : int, Generator or None
        Seeds that sample, the blocks of nodes and their resampling.

    References
    ----------
    Tang, Gao and Liu (2010). Network quantification despite biased labels. Workshop on Mining and
    Learning with Graphs.
    """

    _: KW_ONLY
    hops: int = 3
    count: str = "adjusted"
    max_nodes: int = 5000
    random_state: Seed = 0

    def check_options(self) -> None:
        check_choice("count", self.count, ("adjusted", "plain"))
        self._hops = check_count("hops", self.hops, 1, MAX_HOPS)
        self._max_nodes = check_count("max_nodes", self.max_nodes)

    def _learn(self, network: Network, parts: dict[str, Any]) -> None:
        check_count("For LBQ, the number of classes", len(self.classes_), 2, MAX_LBQ_TALLIES)
        rng = generator(self.seed_)
        labelled, unlabelled = map(rng.permutation, (network.labelled, network.unlabelled))
        labelled = labelled[np.argsort(network.labels[labelled], kind="stable")]
        self._blocks = np.empty(len(network), dtype=np.int64)
        for nodes in (labelled, unlabelled):
            self._blocks[nodes] = np.arange(len(nodes)) % BLOCKS
        self._probes = np.sort(unlabelled[: self._max_nodes])
        self._classes = [
            self._tally(np.flatnonzero(network.labels == code))
            for code in range(len(self.classes_))
        ]
        self._everyone = self._tally(network.unlabelled)
        if self.count == "adjusted":
            self._regression = LinkRegression(self._classes, self._everyone)
        self._estimate([self._everyone])

    def _tally(self, members: Ints) -> Tally:
        blocks = self._blocks[members]
        near = [
            self.fitted_.reach(members[blocks == block], self._hops)[:, self._probes]
            for block in range(BLOCKS)
        ]
        sizes = np.bincount(blocks, minlength=BLOCKS).astype(float)
        return Tally(
            np.array(near, dtype=float), sizes, np.isin(self._probes, members).astype(float)
        )

    def _mixed(self, tally: Tally, target: Floats) -> Floats:
        """P(v) under weights of the blocks, of shape (hops, probes)."""
        others = target @ tally.sizes - tally.holds * target[self._blocks[self._probes]]
        return ratio(np.tensordot(target, tally.near, 1), others)

    def _node_estimates(self, tally: Tally, target: Floats, training: Floats) -> Floats:
        """Each node's p under weights of the blocks, of shape (classes, hops, probes)."""
        near = np.array([np.tensordot(training, near, 1) for near, _, _ in self._classes])
        sizes = np.array([training @ sizes for _, sizes, _ in self._classes])[:, None, None]
        inside, outside = ratio(near, sizes), ratio(near.sum(0) - near, sizes.sum() - sizes)
        gap = inside - outside
        if len(near) > 2:
            gap = np.where(inside >= np.nanmax(inside, axis=0), gap, 0)
        mixed = self._mixed(tally, target)
        return ratio(np.sign(gap) * (mixed - outside), np.where(abs(gap) > 1e-15, abs(gap), 0))

    def _shares(self, tally: Tally, target: Floats, training: Floats, resampled: bool) -> Floats:
        target, training = np.rint(target), np.rint(training)  # how often each block was drawn
        if self.count == "adjusted":
            return self._regression.shares(self._mixed(tally, target), training, resampled)
        draws = target[self._blocks[self._probes]].astype(np.int64)
        values = np.repeat(self._node_estimates(tally, target, training), draws, axis=2)
        valid = [own[abs(own - 0.5) <= 0.5 + ROUNDING] for own in values]
        medians = np.clip([np.median(own) if len(own) else np.nan for own in valid], 0, 1)
        return ratio(medians, medians.sum())

    def _estimate(self, tallies: list[Tally]) -> Floats:
        whole = np.ones(BLOCKS)
        shares = np.concatenate([self._shares(tally, whole, whole, False) for tally in tallies])
        if np.isnan(shares).any():
            cause = (
                "some class has only one labelled node, or the links tell no class from another"
                if self.count == "adjusted"
                else "for some class, no unlabelled node gives a share between 0 and 1, or the "
                "median share of every class is zero"
            )
            raise ValueError(
                f"LBQ has no usable node: {cause}. Use more hops or more labelled nodes, or try "
                "CommunityVote."
            )
        return shares

    def node_estimates(self) -> pd.DataFrame:
        """The published form's estimate from each node, before any is discarded.

        Returns
        -------
        DataFrame
            By hops and node, with a column for each class. NaN where the node gives none.
        """
        self.check_fitted()
        values = self._node_estimates(self._everyone, np.ones(BLOCKS), np.ones(BLOCKS))
        levels = [range(1, self._hops + 1), self.fitted_.nodes[self._probes]]
        index = pd.MultiIndex.from_product(levels, names=["hops", "node"])
        return pd.DataFrame(values.reshape(len(values), -1).T, index, self.classes_)

    def predict(self) -> Floats:
        """The shares among the unlabelled nodes.

        Returns
        -------
        array of shape (classes,)
            In the order of `classes_`.
        """
        self.check_fitted()
        return self._estimate([self._everyone])

    def quantify(self, *, by: Any = None, replicates: int | None = None) -> Result:
        """The shares among the unlabelled nodes, with standard errors and intervals.

        Parameters
        ----------
        by : table of node and group, Series or dict by node, or sequence
            A group for each unlabelled node.
        replicates : int
            Resamples of blocks of nodes; 200 by default.

        Returns
        -------
        Result
        """
        self.check_fitted()
        network, count = self.fitted_, replicate_count(replicates, LBQ_REPLICATES)
        target = Target.build(network.unlabelled, by=network.groups_of_unlabelled(by))
        target.check_size(len(self.classes_))
        check_count("For LBQ, the number of groups", target.n_groups, 1, MAX_LBQ_TALLIES)
        tallies = [self._everyone]
        if by is not None:
            tallies = [self._tally(network.unlabelled[rows]) for rows in target.members]
        estimates = self._estimate(tallies)

        def statistic(own: Floats, training: Floats) -> Floats:
            pairs = list(zip(own, training, strict=True))
            return np.hstack(
                [[self._shares(tally, *pair, True) for pair in pairs] for tally in tallies]
            )

        blocks = StratifiedDesign(np.ones(BLOCKS))
        functional = Functional(
            statistic,
            estimates,
            blocks,
            blocks,
            count,
            self.seed_,
            df=(BLOCKS - 1, np.minimum(group_df(target, len(self.classes_)), BLOCKS - 1)),
            limits=(0, 1),
            sources=("the sampling of the unlabelled nodes", "that of the labelled nodes"),
        )
        with keep_warnings() as raised:
            uncertainty = infer(functional, "bootstrap")
        bias = " They also leave out the bias, often large, of discarding values outside 0 to 1."
        return Result(
            target.index(self.classes_),
            estimates,
            uncertainty,
            "LBQ",
            "bootstrap",
            "population",
            len(network.unlabelled),
            len(network.labelled),
            (network.describe(), DEPENDENCE + bias * (self.count == "plain")),
            (*self.warnings_, *raised),
        )
