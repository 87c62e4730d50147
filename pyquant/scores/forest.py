"""A random forest that scikit-learn grows and plain arrays hold."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

from pyquant._ext.forests import forest_votes
from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.data.checks import generator
from pyquant.design.labelled import Labelled
from pyquant.scores.crossfit import Split

MAX_ROWS_PER_TREE = 20_000  # with the depth, this bounds a tree's time and size
MAX_DEPTH = 48
ROWS_AT_ONCE = 4096
CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees laid end to end, in the form that `forest_votes` describes."""

    roots: Ints
    columns: Array
    thresholds: Array
    links: Array
    labels: Array
    shares: Array
    n_classes: int

    @classmethod
    def of_tree(cls, fitted: DecisionTreeClassifier, n_classes: int) -> Self:
        """From a tree that was fitted on class codes."""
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

    def probabilities(self, features: Matrix) -> Floats:
        columns = self.columns
        if sparse.issparse(features):  # only the columns that a node reads are made dense
            used = np.unique(np.maximum(columns, 0))
            features = features[:, used]
            columns = np.where(columns < 0, -1, np.searchsorted(used, columns)).astype(np.int32)
        step = int(np.clip(CELLS_AT_ONCE // features.shape[1], 1, ROWS_AT_ONCE))
        nodes = (self.roots, columns, self.thresholds, self.links, self.labels, self.shares)
        parts = []
        for first in range(0, features.shape[0], step):
            rows = _single_precision(features[first : first + step])
            rows = rows.toarray(order="C") if sparse.issparse(rows) else rows
            parts.append(forest_votes(rows, *nodes, self.n_classes))
        votes = np.concatenate(parts)
        return votes / votes.sum(axis=1, keepdims=True)


def grow_forest(
    data: Labelled, n_trees: int, folds: list[Split] | None, seed: int, n_jobs: int | None
) -> tuple[Forest, Floats]:
    """A forest on the features `data.X`, and each row's probabilities from the trees without it.

    Each tree gets a bootstrap sample of the rows or of their clusters. With `folds`, the trees
    take them in turn, and sample from the first part to score the second.
    """
    features = _single_precision(data.X)
    jobs = (delayed(_grow)(features, data, *bag) for bag in _bags(data, n_trees, folds, seed))
    trees, votes = [], np.tile(1e-9 * data.shares, (len(data), 1))
    for tree, scored, own in Parallel(n_jobs, prefer="threads", return_as="generator")(jobs):
        trees.append(tree)
        votes[scored] += own
    return Forest.join(trees), votes / votes.sum(axis=1, keepdims=True)


def _bags(
    data: Labelled, n_trees: int, folds: list[Split] | None, seed: int
) -> Iterator[tuple[Ints, Ints, int]]:
    """For each tree: how often each row is drawn, the rows that it scores, and its seed."""
    rng = generator(seed)
    units = np.arange(len(data)) if data.design.clusters is None else data.design.clusters
    for number in range(max(n_trees, len(folds or ()))):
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
    own = tree.probabilities(features[scored]) if len(scored) else np.zeros((0, data.n_classes))
    return tree, scored, own


def _single_precision(features: Matrix) -> Any:
    limit = np.finfo(np.float32).max
    if not sparse.issparse(features):
        return np.ascontiguousarray(np.clip(features, -limit, limit), dtype=np.float32)
    values = np.clip(features.data, -limit, limit).astype(np.float32)
    indices, starts = features.indices.astype(np.int32), features.indptr.astype(np.int32)
    return sparse.csr_array((values, indices, starts), shape=features.shape)
