"""A random forest that scikit-learn grows and plain arrays hold."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn import config_context

from pyquant._ext.forests import Trees
from pyquant._progress import progress
from pyquant._threads import limited_to, thread_count
from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.data.checks import generator
from pyquant.design.labelled import Labelled
from pyquant.scores.crossfit import Split

MAX_ROWS_PER_TREE = 20_000  # with the depth, this bounds a tree's time and size
MAX_DEPTH = 48
FEW_ROWS = 500  # a tree of fewer spends its time in Python, where threads only take turns
ROWS_AT_ONCE = 16_320  # for each thread; Ctrl-C is noticed in between
STEP_WORK = 50  # operations that take a row through a tree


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
    def of_tree(cls, fitted: Any, n_classes: int) -> Self:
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
        return cls(
            np.zeros(1, dtype=np.int64),
            np.where(leaf, -1, tree.feature).astype(np.int32),
            np.where(nearest > tree.threshold, below, nearest),
            links.astype(np.int32),
            fitted.classes_[present].astype(np.int32),
            (values[leaves, present] / values.sum(axis=1)[leaves]).astype(np.float32),
            n_classes,
        )

    @classmethod
    def join(cls, trees: list[Self]) -> Self:
        nodes = np.cumsum([0, *(len(tree.columns) for tree in trees[:-1])])
        entries = np.cumsum([0, *(len(tree.labels) for tree in trees[:-1])])
        links = [
            tree.links + np.where(tree.columns < 0, entry, node).astype(np.int32)[:, None]
            for tree, node, entry in zip(trees, nodes, entries, strict=True)
        ]
        columns, thresholds, labels, shares = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("columns", "thresholds", "labels", "shares")
        )
        return cls(
            nodes, columns, thresholds, np.concatenate(links), labels, shares, trees[0].n_classes
        )

    def __post_init__(self) -> None:
        arrays = (self.roots, self.columns, self.thresholds, self.links, self.labels, self.shares)
        object.__setattr__(self, "_trees", Trees(*arrays, self.n_classes))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, own.name) for own in fields(self) if own.init)

    def probabilities(self, features: Matrix) -> Floats:
        votes = np.empty((features.shape[0], self.n_classes))
        threads = thread_count(None, STEP_WORK * len(self.roots) * len(votes))
        for first in range(0, len(votes), step := threads * ROWS_AT_ONCE):
            votes[first : first + step] = self._votes(features[first : first + step], threads)
        return votes / votes.sum(axis=1, keepdims=True)

    def _votes(self, rows: Matrix, threads: int) -> Floats:
        if not sparse.issparse(rows):
            return self._trees.dense_votes(np.ascontiguousarray(rows, dtype=float), threads)
        rows = sparse.csr_array(rows, dtype=float)
        rows.sum_duplicates()
        columns, starts = rows.indices.astype(np.int32), rows.indptr.astype(np.int64)
        return self._trees.sparse_votes(rows.data, columns, starts, rows.shape[1], threads)


def grow_forest(
    data: Labelled, n_trees: int, folds: list[Split] | None, seed: int, n_jobs: int | None
) -> tuple[Forest, Floats]:
    """A forest on the features `data.X`, and each row's probabilities from the trees without it.

    Each tree gets a bootstrap sample of the rows or of their clusters. With `folds`, the trees
    take them in turn, and sample from the first part to score the second.
    """
    features, n_trees = _single_precision(data.X), max(n_trees, len(folds or ()))
    jobs = (delayed(_grow)(features, data, *bag) for bag in _bags(data, n_trees, folds, seed))
    trees, votes = [], np.tile(1e-9 * data.shares, (len(data), 1))
    threads = thread_count(n_jobs, STEP_WORK * n_trees * len(data) if len(data) > FEW_ROWS else 0)
    grown = Parallel(threads, prefer="threads", return_as="generator")(jobs)
    for tree, scored, own in progress(grown, "Trees", n_trees):
        trees.append(tree)
        votes[scored] += own
    return Forest.join(trees), votes / votes.sum(axis=1, keepdims=True)


def _bags(
    data: Labelled, n_trees: int, folds: list[Split] | None, seed: int
) -> Iterator[tuple[Ints, Ints, int]]:
    """For each tree: how often each row is drawn, the rows that it scores, and its seed."""
    rng = generator(seed)
    units = np.arange(len(data)) if data.design.clusters is None else data.design.clusters
    for number in range(n_trees):
        rows, scored = folds[number % len(folds)] if folds else (np.arange(len(data)), None)
        offered = np.flatnonzero(np.bincount(units[rows]))
        size = int(np.ceil(len(offered) * min(MAX_ROWS_PER_TREE / len(rows), 1)))
        counts = np.zeros(len(data), dtype=np.int64)
        counts[rows] = np.bincount(rng.choice(offered, size), minlength=len(data))[units[rows]]
        scored = np.flatnonzero(counts == 0) if scored is None else scored
        yield counts, scored, int(rng.integers(2**31))


def _grow(
    features: Matrix, data: Labelled, counts: Ints, scored: Ints, seed: int
) -> tuple[Forest, Ints, Floats]:
    from sklearn.tree import DecisionTreeClassifier  # which a saved model does not need

    rows = np.flatnonzero(counts)
    grower = DecisionTreeClassifier(
        max_features="sqrt",
        max_depth=MAX_DEPTH,
        min_weight_fraction_leaf=0.1 / len(rows),  # no leaf for rows that weigh next to nothing
        random_state=seed,
    )
    with config_context(skip_parameter_validation=True, assume_finite=True):
        weights = counts[rows] * data.design.weights[rows]
        grower.fit(features[rows], data.labels[rows], weights, sparse.issparse(features))
    tree = Forest.of_tree(grower, data.n_classes)
    with limited_to(1):
        return tree, scored, tree.probabilities(data.X[scored])


def _single_precision(features: Matrix) -> Any:
    limit = np.finfo(np.float32).max
    if not sparse.issparse(features):
        return np.ascontiguousarray(np.clip(features, -limit, limit), dtype=np.float32)
    values = np.clip(features.data, -limit, limit).astype(np.float32)
    indices, starts = features.indices.astype(np.int32), features.indptr.astype(np.int32)
    return sparse.csr_array((values, indices, starts), shape=features.shape)
