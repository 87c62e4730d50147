"""Class shares among the unlabelled nodes of a network, from the labels around each."""

from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Floats, Matrix, Seed
from pyquant.data.checks import as_seed, check_choice, check_count, check_number
from pyquant.data.parameters import with_options
from pyquant.design.labelled import Labelled
from pyquant.design.samples import indicator_rows
from pyquant.design.stratified import StratifiedDesign
from pyquant.engine.estimator import Estimator
from pyquant.errors import keep_warnings
from pyquant.methods.counting import PACC, PCC
from pyquant.results.result import Result
from pyquant.tasks.graphs import Network

MAX_HOPS = 3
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

        Returns
        -------
        self
            The fitted model.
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
        self.fitted_: Network = parts["graph"]
        self.classes_, self.training_shares_ = self.fitted_.classes, self.fitted_.shares
        self.seed_ = parts["seed"]
        try:
            self._learn(self.fitted_, parts)
        except BaseException:
            self._forget()
            raise

    def check_options(self) -> None:
        raise NotImplementedError

    def _learn(self, network: Network, parts: dict[str, Any]) -> None:
        raise NotImplementedError


class VoteQuantifier(NetworkQuantifier):
    """Gives each node the commonest class around it, then counts (Milli et al. 2015).

    A tie splits the node evenly, and a node with no labelled node around it is split as the
    training shares are. Each labelled node is assigned as if its own label were unknown, which
    gives the error rates for the adjusted count and for the standard errors.

    A rare class is hardly ever the commonest, so that count may have nothing to adjust. The soft
    one instead splits each node by the part of each class's labelled nodes that is around it.
    """

    count: str

    def _support(self, network: Network) -> Floats:
        """Of shape (nodes, classes): highest for the class to assign, all zero if there is none."""
        raise NotImplementedError

    def check_options(self) -> None:
        check_choice("count", self.count, ("soft", "adjusted", "plain"))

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
        if self.count != "plain" and not informed[network.labelled].any():
            raise ValueError(
                "No labelled node has another in its neighbourhood or community, so there are no "
                "error rates to adjust by. Label more nodes, or pass count='plain'."
            )
        winners = support >= support.max(axis=1, keepdims=True) - ROUNDING
        votes = np.where(informed[:, None], winners / winners.sum(axis=1)[:, None], network.shares)
        self._assignments = votes[network.unlabelled]
        if self.count == "soft":
            votes = np.where(informed[:, None], support / network.shares, 1)
            votes /= votes.sum(axis=1, keepdims=True)
        self._votes = votes[network.unlabelled]
        self._uninformed = int((~informed[network.unlabelled]).sum())
        labels = network.labels[network.labelled]
        held_out = Labelled(
            votes[network.labelled], labels, network.classes, StratifiedDesign(np.ones(len(labels)))
        )
        counter = PCC if self.count == "plain" else PACC
        self._counter = counter("precomputed", score_type="probability").fit_labelled(held_out)

    def stored_parts(self) -> dict[str, Any]:
        return super().stored_parts() | {"support": self._supports}

    def assignments(self) -> pd.DataFrame:
        """The commonest class around each unlabelled node.

        Returns
        -------
        DataFrame
            By node, the part of it that goes to each class.
        """
        self.check_fitted()
        nodes = self.fitted_.nodes[self.fitted_.unlabelled].rename("node")
        return pd.DataFrame(self._assignments, nodes, self.classes_, copy=True)

    def predict(self) -> Floats:
        """The shares among the unlabelled nodes.

        Returns
        -------
        array of shape (classes,)
            In the order of `classes_`.
        """
        self.check_fitted()
        return self._counter.predict(self._votes)

    def quantify(self, *, by: Any = None, estimand: str = "population") -> Result:
        """The shares among the unlabelled nodes, with standard errors and intervals.

        Parameters
        ----------
        by : table of node and group, Series or dict by node, or sequence
            A group for each unlabelled node.
        estimand : "population" or "sample"
            With "sample", the errors are those of the shares among these very nodes.

        Returns
        -------
        Result
        """
        self.check_fitted()
        groups = self.fitted_.groups_of_unlabelled(by)
        result = self._counter.quantify(self._votes, by=groups, estimand=estimand)
        notes = [self.fitted_.describe(), DEPENDENCE]
        if self._uninformed:
            notes.append(
                f"{self._uninformed:,} unlabelled nodes have no labelled node around them, and "
                "all get the same vote."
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
    """Class shares in a network, from the labels within `hops` of each node.

    Parameters
    ----------
    hops : 1, 2 or 3
        The radius of a node's neighbourhood.
    count : "soft", "adjusted" or "plain"
        "plain" counts the commonest labels, and "adjusted" corrects that count by its error rates
        among the labelled nodes, both as published. "soft" corrects in the same way the labels'
        frequencies, each divided by its training share, which also works for a rare class.

    References
    ----------
    Milli, Monreale, Rossetti, Pedreschi, Giannotti and Sebastiani (2015). Quantification in social
    networks. IEEE International Conference on Data Science and Advanced Analytics.

    Examples
    --------
    >>> import pandas as pd
    >>> import pyquant as pq
    >>> ring = pd.DataFrame({"from": range(60), "to": [*range(1, 60), 0]})
    >>> known = {node: "a" if node < 45 else "b" for node in range(60) if node % 3}
    >>> pq.tasks.EgoVote().fit(ring, known).predict().round(2)
    array([0.72, 0.28])
    """

    _: KW_ONLY
    hops: int = 1
    count: str = "soft"

    def check_options(self) -> None:
        super().check_options()
        self._hops = check_count("hops", self.hops, 1, MAX_HOPS)

    def _support(self, network: Network) -> Floats:
        members = (np.flatnonzero(network.labels == code) for code in range(len(network.classes)))
        return np.column_stack([network.reach(own, self._hops)[-1] for own in members]) * 1.0


@with_options
class CommunityVote(VoteQuantifier):
    """Class shares in a network, from the labels in each node's community.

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
    count : "soft", "adjusted" or "plain"
        "plain" counts the commonest labels, and "adjusted" corrects that count by its error rates
        among the labelled nodes, both as published. "soft" corrects in the same way the labels'
        frequencies, each divided by its training share, which also works for a rare class.
    random_state : int, Generator or None
        Seeds Louvain's method.

    References
    ----------
    Milli, Monreale, Rossetti, Pedreschi, Giannotti and Sebastiani (2015). Quantification in social
    networks. IEEE International Conference on Data Science and Advanced Analytics.
    """

    communities: Any = "louvain"
    _: KW_ONLY
    resolution: float = 1.0
    overlap: float | None = None
    assignment: str = "frequency"
    count: str = "soft"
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
