"""Class shares among the unlabelled nodes of a network (review §12)."""

from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Floats, Ints, Matrix, Seed
from pyquant.data.checks import as_seed, check_choice, check_count, check_number, generator
from pyquant.data.parameters import with_options
from pyquant.design.labelled import Labelled
from pyquant.design.samples import indicator_rows
from pyquant.design.stratified import StratifiedDesign
from pyquant.design.target import Target
from pyquant.engine.estimator import Estimator
from pyquant.errors import keep_warnings
from pyquant.inference.functional import Functional, group_df
from pyquant.inference.resampling import replicate_count
from pyquant.inference.strategies import infer
from pyquant.methods.counting import PACC, PCC
from pyquant.results.result import Result
from pyquant.tasks.base import ratio
from pyquant.tasks.graphs import Network

MAX_HOPS = 3
MAX_LBQ_TALLIES = 200  # classes, or groups: each keeps its counts around every node
BLOCKS = 20  # LBQ resamples random blocks of nodes, so that it searches the graph only once
LBQ_REPLICATES = 200
ROUNDING = 1e-9
DEPENDENCE = (
    "The errors leave out the dependence between linked nodes, and take the labelled nodes for a "
    "random sample of each class."
)


class NetworkQuantifier(Estimator):
    """The base of the network methods, which learn from the very graph that they quantify.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    training_shares_ : array of shape (classes,)
        The shares among the labelled nodes.
    """

    def fit(self, graph: Any, y: Any) -> Self:
        """Take a graph and the labels of some of its nodes.

        Parameters
        ----------
        graph : square sparse matrix, table of two columns, or networkx graph
            Directions, weights, repeated edges and loops are ignored.
        y : table of node and label, Series or dict by node, sequence, or str
            A node that it leaves out, or whose label is missing, is unlabelled. A sequence follows
            the rows of a matrix or the nodes of a networkx graph; a str names a node attribute.
        """
        self._forget()
        self.check_options()
        with keep_warnings() as raised:
            seed = as_seed(getattr(self, "random_state", 0))
            self.restore({"graph": Network.build(graph, y), "seed": seed})
        self.warnings_ = tuple(raised)
        return self

    def stored_parts(self) -> dict[str, Any]:
        return {"graph": self.fitted_, "seed": self.seed_}

    def restore(self, parts: dict[str, Any]) -> None:
        self.check_options()
        self._network = network = parts["graph"]
        self.classes_, self.training_shares_ = network.classes, network.shares
        self.seed_ = parts["seed"]
        self._learn(network, parts)
        self.fitted_: Network = network

    def check_options(self) -> None:
        raise NotImplementedError

    def _learn(self, network: Network, parts: dict[str, Any]) -> None:
        raise NotImplementedError


@with_options
class LBQ(NetworkQuantifier):
    """The link-based quantifier (Tang et al. 2010; review eq. 83-84).

    For each unlabelled node v and each radius up to `hops`, P(v), P(v|+) and P(v|−) are the shares
    of the other unlabelled nodes, of a class's labelled nodes and of the other labelled nodes that
    lie within that radius of v. The estimate is the median of those
    p = (P(v) − P(v|−))/(P(v|+) − P(v|−)) that fall in [0, 1]. With more than two classes, each
    is set against the rest and the medians are scaled to sum to one. A class then uses only the v
    for which its P(v|+) is the highest, as elsewhere the changing mix of the rest would bias p.

    Parameters
    ----------
    hops : 1, 2 or 3
    max_nodes : int
        Past this many unlabelled nodes, the median runs over a random sample of them as v. The
        shares P(v) still count every node.
    random_state : int, Generator or None
    """

    _: KW_ONLY
    hops: int = 3
    max_nodes: int = 5000
    random_state: Seed = 0

    def check_options(self) -> None:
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
        self._estimate([self._everyone])

    def _tally(self, members: Ints) -> tuple[Floats, Floats, Floats]:
        """By block: the members near each probe, (blocks, hops, probes), and their number; and
        whether each probe is a member."""
        blocks = self._blocks[members]
        near = [
            self._network.reach(members[blocks == block], self._hops)[:, self._probes]
            for block in range(BLOCKS)
        ]
        sizes = np.bincount(blocks, minlength=BLOCKS).astype(float)
        return np.array(near, dtype=float), sizes, np.isin(self._probes, members).astype(float)

    def _node_estimates(self, tally: Any, target: Floats, training: Floats) -> Floats:
        """Eq. 84 under weights of the blocks, of shape (classes, hops, probes)."""
        near = np.array([np.tensordot(training, near, 1) for near, _, _ in self._classes])
        sizes = np.array([training @ sizes for _, sizes, _ in self._classes])[:, None, None]
        inside, outside = ratio(near, sizes), ratio(near.sum(0) - near, sizes.sum() - sizes)
        others = target @ tally[1] - tally[2] * target[self._blocks[self._probes]]
        gap = inside - outside
        if len(near) > 2:
            gap = np.where(inside >= np.nanmax(inside, axis=0), gap, 0)
        mixed = ratio(np.tensordot(target, tally[0], 1), others)
        return ratio(np.sign(gap) * (mixed - outside), np.where(abs(gap) > 1e-15, abs(gap), 0))

    def _shares(self, tally: Any, target: Floats, training: Floats) -> Floats:
        target, training = np.rint(target), np.rint(training)  # how often each block was drawn
        draws = target[self._blocks[self._probes]].astype(np.int64)
        values = np.repeat(self._node_estimates(tally, target, training), draws, axis=2)
        valid = [own[abs(own - 0.5) <= 0.5 + ROUNDING] for own in values]
        medians = np.clip([np.median(own) if len(own) else np.nan for own in valid], 0, 1)
        return ratio(medians, medians.sum())

    def _estimate(self, tallies: list[Any]) -> Floats:
        whole = np.ones(BLOCKS)
        shares = np.concatenate([self._shares(tally, whole, whole) for tally in tallies])
        if np.isnan(shares).any():
            raise ValueError(
                "LBQ has no usable node: for some class, no unlabelled node gives a share between "
                "0 and 1, or the median share of every class is zero. Use more hops or more "
                "labelled nodes, or try CommunityVote."
            )
        return shares

    def node_estimates(self) -> pd.DataFrame:
        """Eq. 84 by hops and node, before any is discarded; NaN where the node gives none."""
        self.check_fitted()
        values = self._node_estimates(self._everyone, np.ones(BLOCKS), np.ones(BLOCKS))
        levels = [range(1, self._hops + 1), self._network.nodes[self._probes]]
        index = pd.MultiIndex.from_product(levels, names=["hops", "node"])
        return pd.DataFrame(values.reshape(len(values), -1).T, index, self.classes_)

    def predict(self) -> Floats:
        """The shares among the unlabelled nodes, in the order of `classes_`."""
        self.check_fitted()
        return self._estimate([self._everyone])

    def quantify(self, *, by: Any = None, replicates: int | None = None) -> Result:
        """The shares among the unlabelled nodes, with errors from 200 resamples by default.

        `by` gives each unlabelled node a group, in any form that `y` takes but an attribute name.
        """
        self.check_fitted()
        network, count = self._network, replicate_count(replicates, LBQ_REPLICATES)
        target = Target.build(network.unlabelled, by=network.groups_of_unlabelled(by))
        target.check_size(len(self.classes_))
        check_count("For LBQ, the number of groups", target.n_groups, 1, MAX_LBQ_TALLIES)
        tallies = [self._everyone]
        if by is not None:
            tallies = [self._tally(network.unlabelled[rows]) for rows in target.members]
        estimates = self._estimate(tallies)

        def statistic(own: Floats, training: Floats) -> Floats:
            pairs = list(zip(own, training, strict=True))
            return np.hstack([[self._shares(tally, *pair) for pair in pairs] for tally in tallies])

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
        bias = "They also leave out the bias, often large, of discarding values outside 0 to 1."
        return Result(
            target.index(self.classes_),
            estimates,
            uncertainty,
            "LBQ",
            "bootstrap",
            "population",
            len(network.unlabelled),
            len(network.labelled),
            (network.describe(), f"{DEPENDENCE} {bias}"),
            (*self.warnings_, *raised),
        )


class VoteQuantifier(NetworkQuantifier):
    """Gives each node the commonest class around it, then counts (Milli et al. 2015).

    A tie splits the node evenly, and a node with no labelled node around it is split as the
    training shares are. Each labelled node is assigned as if its own label were unknown, which
    gives the error rates for the adjusted count (review eq. 34) and for the standard errors.
    """

    count: str

    def _support(self, network: Network) -> Floats:
        """Of shape (nodes, classes): highest for the class to assign, all zero if there is none."""
        raise NotImplementedError

    def check_options(self) -> None:
        check_choice("count", self.count, ("adjusted", "plain"))

    def _learn(self, network: Network, parts: dict[str, Any]) -> None:
        # Louvain's communities could change with its library, so a saved model keeps the votes.
        self._supports = support = (
            parts["support"] if "support" in parts else self._support(network)
        )
        informed = support.max(axis=1) > 0
        if not informed[network.unlabelled].any():
            raise ValueError(
                f"{type(self).__name__} has no usable node: no unlabelled node has a labelled one "
                "in its neighbourhood or community."
            )
        if self.count == "adjusted" and not informed[network.labelled].any():
            raise ValueError(
                "No labelled node has another in its neighbourhood or community, so there are no "
                "error rates to adjust by. Label more nodes, or pass count='plain'."
            )
        winners = support >= support.max(axis=1, keepdims=True) - ROUNDING
        votes = np.where(informed[:, None], winners / winners.sum(axis=1)[:, None], network.shares)
        self._votes = votes[network.unlabelled]
        self._uninformed = int((~informed[network.unlabelled]).sum())
        labels = network.labels[network.labelled]
        held_out = Labelled(
            votes[network.labelled], labels, network.classes, StratifiedDesign(np.ones(len(labels)))
        )
        counter = PACC if self.count == "adjusted" else PCC
        self._counter = counter("precomputed", score_type="probability").fit_labelled(held_out)

    def stored_parts(self) -> dict[str, Any]:
        return super().stored_parts() | {"support": self._supports}

    def assignments(self) -> pd.DataFrame:
        """The part of each unlabelled node that goes to each class."""
        self.check_fitted()
        nodes = self._network.nodes[self._network.unlabelled].rename("node")
        return pd.DataFrame(self._votes, nodes, self.classes_, copy=True)

    def predict(self) -> Floats:
        """The shares among the unlabelled nodes, in the order of `classes_`."""
        self.check_fitted()
        return self._counter.predict(self._votes)

    def quantify(self, *, by: Any = None, estimand: str = "population") -> Result:
        """The shares among the unlabelled nodes, with standard errors and intervals.

        `by` gives each unlabelled node a group, in any form that `y` takes but an attribute name.
        With `estimand="sample"` the errors are those of the shares among these very nodes.
        """
        self.check_fitted()
        groups = self._network.groups_of_unlabelled(by)
        result = self._counter.quantify(self._votes, by=groups, estimand=estimand)
        notes = [self._network.describe(), DEPENDENCE]
        if self._uninformed:
            notes.append(
                f"{self._uninformed:,} unlabelled nodes have no labelled node around them, and "
                "follow the training shares."
            )
        if self.count == "plain":
            notes.append("The count is not adjusted. Its intervals hold those of the adjusted one.")
        return replace(
            result,
            method=type(self).__name__,
            notes=tuple(notes),
            warnings=(*self.warnings_, *result.warnings),
        )


@with_options
class EgoVote(VoteQuantifier):
    """Ego networks (Milli et al. 2015; review §12): the commonest label within `hops` of a node.

    Parameters
    ----------
    hops : 1, 2 or 3
    count : "adjusted" or "plain"
        Whether the count of the assigned classes is corrected for their error rates.
    """

    _: KW_ONLY
    hops: int = 1
    count: str = "adjusted"

    def check_options(self) -> None:
        super().check_options()
        self._hops = check_count("hops", self.hops, 1, MAX_HOPS)

    def _support(self, network: Network) -> Floats:
        members = (np.flatnonzero(network.labels == code) for code in range(len(network.classes)))
        return np.column_stack([network.reach(own, self._hops)[-1] for own in members]) * 1.0


@with_options
class CommunityVote(VoteQuantifier):
    """Communities (Milli et al. 2015; review §12): the commonest label in a node's community.

    Parameters
    ----------
    communities : "louvain", list of collections of nodes, or table of node and community
        Louvain's method, from scikit-network, or your own communities, which may overlap.
    resolution : float
        Of Louvain's method. Higher values give smaller communities.
    overlap : float in (0, 1] or None
        A node also joins each community that holds at least this part of its neighbours.
    assignment : "frequency" or "density"
        For a node in several communities: the class with the highest relative frequency in any
        of them, or the commonest class in the one with the most edges for each pair of nodes.
    count : "adjusted" or "plain"
        Whether the count of the assigned classes is corrected for their error rates.
    random_state : int, Generator or None
    """

    communities: Any = "louvain"
    _: KW_ONLY
    resolution: float = 1.0
    overlap: float | None = None
    assignment: str = "frequency"
    count: str = "adjusted"
    random_state: Seed = 0

    def check_options(self) -> None:
        super().check_options()
        check_choice("assignment", self.assignment, ("frequency", "density"))
        check_number("resolution", self.resolution, 0, strict=True)
        if self.overlap is not None:
            check_number("overlap", self.overlap, ROUNDING, 1)
        if isinstance(self.communities, str) or self.communities is None:
            check_choice("communities", self.communities, ("louvain",))

    def _louvain(self, network: Network) -> Matrix:
        try:
            from sknetwork.clustering import Louvain
        except ImportError as error:
            raise ImportError(
                "Finding communities needs scikit-network: pip install 'pyquant-stats[network]'."
            ) from error
        search = Louvain(
            self.resolution,
            "newman",
            shuffle_nodes=True,
            return_probs=False,
            return_aggregate=False,
            random_state=self.seed_,
        )
        codes = search.fit_predict(sparse.csr_matrix(network.adjacency))
        return indicator_rows(codes, codes.max() + 1)

    def _memberships(self, network: Network) -> Matrix:
        found = isinstance(self.communities, str)
        members = self._louvain(network) if found else network.memberships(self.communities)
        if self.overlap is None:
            return members
        links = network.adjacency @ members
        degrees = np.repeat(network.degrees, np.diff(links.indptr))
        links.data = (links.data >= self.overlap * degrees - ROUNDING) * 1.0
        return ((members + links) > 0).astype(float)

    def _support(self, network: Network) -> Floats:
        members, labelled = self._memberships(network), network.labelled
        known = indicator_rows(network.labels[labelled], len(network.classes))
        nodes, communities = members.nonzero()
        counts = (members[labelled].T @ known).toarray()[communities]
        own = np.flatnonzero(network.labels[nodes] >= 0)
        counts[own, network.labels[nodes[own]]] -= 1
        totals = counts.sum(axis=1)
        used = totals > 0
        if self.assignment == "density":
            sizes = members.sum(axis=0)
            ends = (network.adjacency @ members).multiply(members).sum(axis=0)
            density = (ends / np.maximum(sizes * (sizes - 1), 1))[communities]
            densest = np.zeros(len(network))
            np.maximum.at(densest, nodes[used], density[used])
            used &= density >= densest[nodes]
        support = np.zeros((len(network), len(network.classes)))
        np.maximum.at(support, nodes[used], counts[used] / totals[used, None])
        return support
