"""A random forest that plain arrays hold."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn import config_context

from pyquant._ext.forests import Trees
from pyquant._ext.growing import Grower
from pyquant._progress import progress
from pyquant._threads import thread_count
from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.data.checks import generator
from pyquant.design.labelled import Labelled
from pyquant.scores.crossfit import Split

MAX_ROWS_PER_TREE = 20_000  # with the depth, this bounds a tree's time and size
MAX_DEPTH = 48
FEW_ROWS = 500  # a tree of fewer spends its time in Python, where threads only take turns
ROWS_AT_ONCE = 16_320  # for each thread, in whole bytes of voters; Ctrl-C is noticed in between
STEP_WORK = 50  # operations that take a row through a tree

Tree = tuple[Array, Array, Array, Array, Array]  # a `Forest`'s arrays, from `columns` to `shares`


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees laid end to end, in the form that `Trees` describes."""

    roots: Ints
    columns: Array
    thresholds: Array
    links: Array
    labels: Array
    shares: Array
    n_classes: int
    _trees: Trees = field(init=False, repr=False)

    @classmethod
    def join(cls, trees: list[Tree], n_classes: int) -> Self:
        columns, thresholds, links, labels, shares = map(np.concatenate, zip(*trees, strict=True))
        sizes = np.array([(len(tree[0]), len(tree[3])) for tree in trees])
        starts = sizes.cumsum(axis=0) - sizes  # of each tree's nodes, and of its leaves' entries
        own = starts.astype(np.int32).repeat(sizes[:, 0], axis=0)
        links += np.where(columns < 0, own[:, 1], own[:, 0])[:, None]
        return cls(starts[:, 0].copy(), columns, thresholds, links, labels, shares, n_classes)

    def __post_init__(self) -> None:
        arrays = (self.roots, self.columns, self.thresholds, self.links, self.labels, self.shares)
        object.__setattr__(self, "_trees", Trees(*arrays, self.n_classes))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, own.name) for own in fields(self) if own.init)

    def probabilities(self, features: Matrix) -> Floats:
        votes = self.votes(features)
        return votes / votes.sum(axis=1, keepdims=True)

    def votes(
        self, features: Matrix, voters: Array | None = None, n_jobs: int | None = None
    ) -> Floats:
        """Summed over the trees, or over those that `voters` has bits for, as `Trees` describes."""
        votes = np.empty((features.shape[0], self.n_classes))
        threads = thread_count(n_jobs, STEP_WORK * len(self.roots) * len(votes))
        for first in range(0, len(votes), step := threads * ROWS_AT_ONCE):
            own = None if voters is None else voters[:, first // 8 : (first + step) // 8].copy()
            votes[first : first + step] = self._votes(features[first : first + step], threads, own)
        return votes

    def _votes(self, rows: Matrix, threads: int, voters: Array | None) -> Floats:
        if not sparse.issparse(rows):
            return self._trees.dense_votes(np.ascontiguousarray(rows, dtype=float), threads, voters)
        rows = sparse.csr_array(rows, dtype=float)
        rows.sum_duplicates()
        columns, starts = rows.indices.astype(np.int32), rows.indptr.astype(np.int64)
        return self._trees.sparse_votes(rows.data, columns, starts, rows.shape[1], threads, voters)


def arrays_of(fitted: Any) -> Tree:
    """From a scikit-learn tree that was fitted on class codes."""
    tree = fitted.tree_
    leaf = tree.children_left < 0
    values = tree.value[leaf, 0]
    leaves, present = np.nonzero(values)
    ends = np.searchsorted(leaves, np.arange(len(values) + 1))
    links = np.column_stack([tree.children_left, tree.children_right])
    links[leaf] = np.column_stack([ends[:-1], ends[1:]])
    # Rows are compared in single precision, so rounding down keeps each on its side.
    nearest = tree.threshold.astype(np.float32)
    below = np.nextafter(nearest, np.float32(-np.inf))
    return (
        np.where(leaf, -1, tree.feature).astype(np.int32),
        np.where(nearest > tree.threshold, below, nearest),
        links.astype(np.int32),
        fitted.classes_[present].astype(np.int32),
        (values[leaves, present] / values.sum(axis=1)[leaves]).astype(np.float32),
    )


def grow_forest(
    data: Labelled, n_trees: int, folds: list[Split] | None, seed: int, n_jobs: int | None
) -> tuple[Forest, Floats]:
    """A forest on the features `data.X`, and each row's probabilities from the trees without it.

    Each tree gets a bootstrap sample of the rows or of their clusters. With `folds`, the trees
    take them in turn, and sample from the first part to score the second.
    """
    features, n_trees = _single_precision(data.X), max(n_trees, len(folds or ()))
    jobs = (delayed(_grow)(features, data, *bag) for bag in _bags(data, n_trees, folds, seed))
    threads = thread_count(n_jobs, STEP_WORK * n_trees * len(data) if len(data) > FEW_ROWS else 0)
    grown = Parallel(threads, prefer="threads", return_as="generator")(jobs)
    trees, bits = zip(*progress(grown, "Trees", n_trees), strict=True)
    forest, voters = Forest.join(list(trees), data.n_classes), np.stack(bits)
    votes = np.tile(1e-9 * data.shares, (len(data), 1))
    if voters.any():
        votes += forest.votes(data.X, voters, n_jobs)
    return forest, votes / votes.sum(axis=1, keepdims=True)


def _bags(
    data: Labelled, n_trees: int, folds: list[Split] | None, seed: int
) -> Iterator[tuple[Ints, Floats, Array, int]]:
    """For each tree: its rows, their weights, a mark on the rows that it scores, and its seed."""
    rng, weights = generator(seed), data.design.weights
    units = np.arange(len(data)) if data.design.clusters is None else data.design.clusters
    sources = [np.unique(rows) for rows, _ in folds] if folds else [np.arange(len(data))]
    parts = [(rows, units[rows], np.unique(units[rows])) for rows in sources]
    for number in range(n_trees):
        rows, own_units, offered = parts[number % len(parts)]
        size = int(np.ceil(len(offered) * min(MAX_ROWS_PER_TREE / len(rows), 1)))
        counts = np.bincount(rng.choice(offered, size), minlength=len(data))
        drawn = rows[counts[own_units] > 0]
        if folds:
            scored = np.zeros(len(data), dtype=bool)
            scored[folds[number % len(folds)][1]] = True
        else:
            scored = counts[units] == 0
        yield drawn, counts[units[drawn]] * weights[drawn], scored, int(rng.integers(2**31))


def _grow(
    features: Matrix, data: Labelled, rows: Ints, weights: Floats, scored: Array, seed: int
) -> tuple[Tree, Array]:
    least = 0.1 / len(rows)  # no leaf for rows that weigh next to nothing
    own, labels, bits = features[rows], data.labels[rows], np.packbits(scored, bitorder="little")
    if sparse.issparse(own):
        own, tried = own.tocsc(), int(np.sqrt(own.shape[1]))
        parts = weights / weights.sum()
        grower = Grower(labels, parts, data.n_classes, tried, MAX_DEPTH, least, seed)
        return grower.grow(own.data, own.indices.astype(np.int32), own.indptr.astype(int)), bits
    from sklearn.tree import DecisionTreeClassifier  # which a saved model does not need

    tree = DecisionTreeClassifier(
        max_features="sqrt", max_depth=MAX_DEPTH, min_weight_fraction_leaf=least, random_state=seed
    )
    with config_context(skip_parameter_validation=True, assume_finite=True):
        return arrays_of(tree.fit(own, labels, weights, check_input=False)), bits


def _single_precision(features: Matrix) -> Matrix:
    limit = np.finfo(np.float32).max
    if not sparse.issparse(features):
        return np.ascontiguousarray(np.clip(features, -limit, limit), dtype=np.float32)
    single = sparse.csr_array(features, dtype=float, copy=True)
    single.sum_duplicates()
    np.clip(single.data, -limit, limit, out=single.data)
    return single.astype(np.float32)
