"""Proportion-weighted nearest neighbours."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.neighbors import VALID_METRICS, VALID_METRICS_SPARSE
from sklearn.utils import gen_batches

from pyquant._ext.pairwise import nearest_centres
from pyquant._ext.voting import weighted_votes
from pyquant._threads import thread_count
from pyquant._typing import Array, Floats, Ints, Matrix, Table
from pyquant.data.checks import check_choice, check_count, check_number, generator
from pyquant.data.features import TableEncoder
from pyquant.data.parameters import with_options
from pyquant.design.labelled import Labelled
from pyquant.equation import Traits
from pyquant.matching.losses import LeastSquares
from pyquant.matching.objective import Loss
from pyquant.matching.pairwise import DISTANCES, distance_matrix, rows_per_call
from pyquant.matching.representations import Labels, Representation
from pyquant.methods.matching import MatchingQuantifier
from pyquant.scores.scorers import Scorer

TREE_WIDTH = 4  # up to this many features, a k-d tree beats comparing all pairs
DISTANCES_AT_ONCE = 4_000_000
NEAR_TIE = 1e-5  # distances this close may be equal in single precision
NEEDS_PARAMETERS = {"mahalanobis", "precomputed", "pyfunc", "seuclidean", "wminkowski"}
METRICS = sorted(set(VALID_METRICS["brute"]) - NEEDS_PARAMETERS)
SPARSE_METRICS = sorted(set(VALID_METRICS_SPARSE["brute"]) - NEEDS_PARAMETERS)


@dataclass(frozen=True, eq=False)
class NeighborVote:
    """Predicts class codes from the training rows, each of which votes with its own weight.

    Every search takes the earlier of equally distant rows. Otherwise, with discrete features, the
    held-out rates would be those of another classifier than the one that sees the target.
    """

    encoder: TableEncoder
    rows: Matrix
    labels: Ints
    weights: Floats
    count: int
    metric: str
    n_jobs: int | None

    def __call__(self, X: Table) -> Ints:
        return self._votes(self.encoder.transform(X), None)

    def held_out(self, units: Ints) -> Ints:
        """The vote on each training row, among the rows of other sampling units."""
        return self._votes(self.rows, units)

    def _votes(self, rows: Matrix, units: Ints | None) -> Ints:
        n_rows, width = self.rows.shape
        spare = 0 if units is None else int(np.bincount(units).max())
        if self.metric not in DISTANCES or sparse.issparse(rows):
            search, size = self._search_matrix, DISTANCES_AT_ONCE // n_rows + 1
        else:
            tree_is_faster = width <= TREE_WIDTH and spare <= self.count < n_rows // 4
            search = self._search_tree if tree_is_faster else self._search_all_pairs
            size = rows_per_call(n_rows * width)
        votes, classes = [], int(self.labels.max()) + 1
        for part in gen_batches(rows.shape[0], min(size, DISTANCES_AT_ONCE // self.count + 1)):
            neighbors = search(rows[part], None if units is None else units[part], units)
            if neighbors.min() < 0:
                raise ValueError(
                    f"Some {self.metric} distances overflow or are undefined. Check the features' "
                    "values."
                )
            votes.append(weighted_votes(neighbors, self.labels, self.weights, classes))
        return np.concatenate(votes)

    def _search_all_pairs(self, rows: Floats, own: Ints | None, units: Ints | None) -> Ints:
        threads = thread_count(self.n_jobs, len(rows) * self.rows.size / 8)
        middle, centres = self._centred
        rows = np.ascontiguousarray(rows - middle)
        euclidean = self.metric == "euclidean"
        return nearest_centres(rows, centres, self.count, euclidean, own, units, threads)

    def _search_tree(self, rows: Floats, own: Ints | None, units: Ints | None) -> Ints:
        spare = 0 if units is None else int(np.bincount(units).max())
        distances, neighbors = self._tree.query(
            rows,
            self.count + spare + 1,
            p=2 if self.metric == "euclidean" else 1,
            workers=thread_count(self.n_jobs, 1000 * len(rows)),
        )
        # A tree's order of equally distant rows depends on how many it is asked for.
        tied = ~(distances[:, :-1] < distances[:, 1:] * (1 - NEAR_TIE)).all(axis=1)
        tied |= np.isinf(distances[:, -1])
        if own is not None and units is not None:
            left_out = units.take(neighbors, mode="clip") == own[:, None]
            neighbors = np.take_along_axis(neighbors, left_out.argsort(kind="stable"), axis=1)
        neighbors = np.ascontiguousarray(neighbors[:, : self.count], dtype=np.int64)
        if tied.any():
            tied_units = None if own is None else own[tied]
            neighbors[tied] = self._search_all_pairs(rows[tied], tied_units, units)
        return neighbors

    def _search_matrix(self, rows: Matrix, own: Ints | None, units: Ints | None) -> Ints:
        with np.errstate(over="ignore"):
            distances = abs(distance_matrix(rows, self.rows, self.metric).astype(np.float32))
        if own is not None and units is not None:
            distances[own[:, None] == units] = np.inf
        # The bits of a positive float sort as it does, and leave room for the row's position.
        keys = distances.view(np.int32).astype(np.int64) << 32 | np.arange(distances.shape[1])
        keys.partition(self.count - 1)
        neighbors = np.sort(keys[:, : self.count]) & 0xFFFFFFFF
        return np.where(np.isfinite(np.take_along_axis(distances, neighbors, 1)), neighbors, -1)

    @cached_property
    def _centred(self) -> tuple[Floats, Array]:
        """About their medians, columns with large offsets keep their digits in single precision."""
        middle = np.median(self.rows, axis=0)
        with np.errstate(over="ignore"):
            return middle, np.ascontiguousarray(self.rows - middle, dtype=np.float32)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.rows)


@with_options
class PWK(MatchingQuantifier):
    """Weighted k nearest neighbours with the adjusted count (Barranquero et al. 2013).

    A neighbour of class j votes with weight 1 − m_j/m, or, given `alpha`, with (m_j/min m)^(−1/α)
    (PWKα), times its sampling weight. Here m counts the training rows, and m_j those of class j.
    Tied votes go to the nearer neighbour, and equally distant rows are taken in one random order,
    fixed at `fit`. The error rates are leave-one-out, from a single neighbour search; with training
    clusters, a row's whole cluster is left out. The model holds the training rows.

    Parameters
    ----------
    alpha : float or None
        At least 1. Large values approach the plain vote.
    metric : str
        A distance that scikit-learn's `NearestNeighbors` knows, and that has no parameters.
    standardize : bool
        Scale numeric features to unit variance first.
    n_neighbors : int
        How many neighbours vote.

    References
    ----------
    Barranquero, González, Díez and del Coz (2013). On the study of nearest neighbour algorithms for
    prevalence estimation in binary problems. Pattern Recognition 46(2).
    """

    traits = Traits("neighbors", "features")

    _: KW_ONLY
    n_neighbors: int = 10
    alpha: float | None = None
    metric: str = "euclidean"
    standardize: bool = True

    def _representation(self) -> Representation:
        return Labels()

    def _loss(self) -> Loss:
        return LeastSquares()

    def check_options(self) -> None:
        check_choice("metric", self.metric, METRICS)
        check_choice("standardize", self.standardize, (True, False))
        shares = self.training_shares_
        if self.alpha is None:
            self.class_weights_ = 1 - shares
        else:
            alpha = check_number("alpha", self.alpha, 1)
            self.class_weights_ = (shares / shares.min()) ** (-1 / alpha)
        super().check_options()

    def fit_scorer(self, data: Labelled, held_out: Labelled | None) -> tuple[Scorer, Labelled]:
        units = np.arange(len(data)) if data.design.clusters is None else data.design.clusters
        left_out = int(np.bincount(units).max()) if held_out is None else 0
        count = check_count("n_neighbors", self.n_neighbors)
        if count > len(data) - left_out:
            raise ValueError(
                f"n_neighbors is {count:,}, but only {len(data) - left_out:,} training rows can "
                "vote, as none does on itself or on its own cluster."
            )
        encoder = TableEncoder(scale=self.standardize).fit(data.X)
        # Shuffled, since equally distant rows are taken in order and files are often sorted.
        order = generator(self.seed_).permutation(len(data))
        rows, labels = encoder.transform(data.X)[order], data.labels[order]
        if sparse.issparse(rows):
            check_choice("With sparse rows, metric", self.metric, SPARSE_METRICS)
        weights = self.class_weights_[labels] * data.weights[order]
        scorer = NeighborVote(encoder, rows, labels, weights, count, self.metric, self.n_jobs)
        if held_out is not None:
            return scorer, held_out.with_rows(scorer(held_out.X))
        return scorer, data.with_rows(scorer.held_out(units[order])[np.argsort(order)])
