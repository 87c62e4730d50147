"""Quantification trees and their forest (Milli et al. 2013)."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from pyquant._ext.trees import grow_tree, tree_labels
from pyquant._progress import progress
from pyquant._typing import Floats, Ints, Matrix, Table
from pyquant.data.checks import check_choice, check_count, generator
from pyquant.data.features import TableEncoder
from pyquant.data.parameters import with_options
from pyquant.limits import MAX_DENSE_CELLS
from pyquant.methods.learners import Learner, Train, learner_traits
from pyquant.scores.scorers import Scorer

CRITERIA = ("error-balancing", "classification-quantification")
MAX_TREES = 100_000
CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class Tree:
    """The arrays of `grow_tree`, in which `features` are positions among `columns`.

    `transfers` is for a tree that could not balance its errors. A positive entry is the part of a
    class's votes that it gives up, and a negative one the part of all those that a class receives.
    """

    columns: Ints
    features: Ints
    thresholds: Floats
    children: Ints
    labels: Ints
    transfers: Floats | None = None

    def __call__(self, rows: Matrix) -> Ints:
        own = _dense_columns(rows, self.columns)
        return tree_labels(own, self.features, self.thresholds, self.children, self.labels)

    def balanced(self, rows: Matrix, labels: Ints, weights: Floats, n_classes: int) -> Self:
        """With `transfers`, if FP and FN on these rows differ by over two standard errors."""
        predicted = self(rows)
        wrong = weights * (predicted != labels)
        fp, fn = (np.bincount(codes, wrong, n_classes) for codes in (predicted, labels))
        variance = sum(np.bincount(codes, wrong**2, n_classes) for codes in (predicted, labels))
        if ((fp - fn) ** 2 <= 4 * variance).all():
            return self
        counted = np.bincount(predicted, weights, n_classes)
        return replace(
            self, transfers=(fp - fn) / np.where(fp > fn, counted, abs(fp - fn).sum() / 2)
        )


@dataclass(frozen=True, eq=False)
class TreeVotes:
    """The fraction of the trees that vote for each class."""

    encoder: TableEncoder
    trees: tuple[Tree, ...]
    n_classes: int

    def __call__(self, X: Table) -> Floats:
        rows = self.encoder.transform(X)
        votes = np.zeros((rows.shape[0], self.n_classes))
        size = max(1, CELLS_AT_ONCE // max(1, *(len(tree.columns) for tree in self.trees)))
        for first in range(0, len(votes), size):
            part = _by_column(rows[first : first + size])
            positions = first + np.arange(part.shape[0])
            for tree in self.trees:
                predicted = tree(part)
                votes[positions, predicted] += 1
                if tree.transfers is not None:
                    given = np.maximum(tree.transfers, 0)[predicted]
                    votes[positions, predicted] -= given
                    votes[positions] += np.outer(given, np.maximum(-tree.transfers, 0))
        return votes / len(self.trees)


@with_options
class QuantificationTree(Learner):
    """A decision tree whose splits balance false positives against false negatives, and the share
    of rows that it predicts in each class.

    Each leaf in turn takes the split that most lowers ‖QE‖₂, which is counted over the whole tree,
    until none lowers it. Each side predicts its majority, and equally good splits go to the one
    with the fewest errors. Missing values take the training mean. Three things were added here:

    - |FP − FN| × (FP + FN) is zero at any balance, however many the errors. So under that
      criterion the tree then grows on, with |FP − FN| counted as at least its standard error.
    - If majorities leave a class undercounted, the side of a split that is richer in it takes it.
    - If the features are too coarse even for that, as rare words are, the overcounted classes
      pass a fixed part of their votes to the others, which restores the training shares.

    Parameters
    ----------
    criterion : "classification-quantification" or "error-balancing"
        A class's entry in QE is |FP − FN| × (FP + FN), or |FP − FN|.
    max_depth : int or None
        The most splits between the root and a leaf.
    min_samples_leaf : int
        The fewest rows in a leaf.
    adjust : bool
        Correct the count by the held-out error rates, as `ACC` does. Without it, the estimate is
        biased toward the training shares. A few more rows can grow a quite different tree, so
        with it the count is the mean of the folds' own trees, whose rates were the ones measured.

    References
    ----------
    Milli, Monreale, Rossetti, Giannotti, Pedreschi and Sebastiani (2013). Quantification trees.
    IEEE International Conference on Data Mining.

    Examples
    --------
    >>> import pyquant as pq
    >>> cancer = pq.datasets.load_breast_cancer()
    >>> shares = pq.QuantificationTree().fit(cancer, "label").predict(cancer)
    >>> bool(abs(shares.max() - 357 / 569) < 0.002)
    True
    """

    traits = learner_traits("trees", multiclass=True)

    _: KW_ONLY
    criterion: str = "classification-quantification"
    max_depth: int | None = None
    min_samples_leaf: int = 1
    adjust: bool = False
    cv: Any = 5

    def check_options(self) -> None:
        super().check_options()
        check_choice("criterion", self.criterion, CRITERIA)
        check_count("min_samples_leaf", self.min_samples_leaf)
        if self.max_depth is not None:
            check_count("max_depth", self.max_depth)

    def has_probabilities(self) -> bool:
        return False

    def _column_sets(self, width: int) -> list[Ints]:
        return [np.arange(width)]

    def _trainer(self, X: Table) -> Train:
        # One encoder, so that a fold that lacks a category or a word draws the same features.
        return partial(self._train, TableEncoder(scale=False).fit(X))

    def _train(self, encoder: TableEncoder, X: Table, labels: Ints, weights: Floats) -> Scorer:
        rows = _by_column(encoder.transform(X))
        column_sets = progress(self._column_sets(rows.shape[1]), "Trees")
        trees = (self._grow(rows, own, labels, weights) for own in column_sets)
        return TreeVotes(encoder, tuple(trees), len(self.classes_))

    def _pool(self, folds: tuple[TreeVotes, ...]) -> Scorer | None:
        trees = tuple(tree for fold in folds for tree in fold.trees)
        return replace(folds[0], trees=trees) if self.adjust else None

    def _grow(self, rows: Matrix, columns: Ints, labels: Ints, weights: Floats) -> Tree:
        n_rows = len(labels)
        if sparse.issparse(rows) and n_rows * len(columns) > MAX_DENSE_CELLS:
            raise ValueError(
                f"A tree on {n_rows:,} rows × {len(columns):,} sparse columns is past the limit of "
                f"{MAX_DENSE_CELLS:,} cells. Use QuantificationForest with fewer max_features."
            )
        features, thresholds, children, predicted = grow_tree(
            np.ascontiguousarray(_dense_columns(rows, columns).T),
            labels,
            weights,
            len(self.classes_),
            self.criterion == "classification-quantification",
            int(min(self.min_samples_leaf, n_rows)),
            int(min(self.max_depth or n_rows, n_rows)),
        )
        used = np.unique(features[features >= 0])
        features = np.where(features < 0, -1, np.searchsorted(used, features))
        tree = Tree(columns[used], features, thresholds, children, predicted)
        return tree.balanced(rows, labels, weights, len(self.classes_))


@with_options
class QuantificationForest(QuantificationTree):
    """The mean estimate of quantification trees on random sets of features.

    Every tree sees every row. A categorical column counts as one feature for each indicator.

    Parameters
    ----------
    n_estimators : int
        The number of trees, each grown as a `QuantificationTree`.
    max_features : int or None
        Features for each tree. None is log₂(d + 1) of the d, rounded up. Words and other sparse
        features need many more.
    adjust : bool
        Correct the mean vote by its held-out mean in each class, as `PACC` does. Trees on so few
        features are weak, so the uncorrected mean stays close to the training shares.

    References
    ----------
    Milli, Monreale, Rossetti, Giannotti, Pedreschi and Sebastiani (2013). Quantification trees.
    IEEE International Conference on Data Mining.
    """

    traits = learner_traits("trees", multiclass=True)

    _: KW_ONLY
    n_estimators: int = 100
    max_features: int | None = None

    def has_probabilities(self) -> bool:
        return True

    def _column_sets(self, width: int) -> list[Ints]:
        count = check_count("n_estimators", self.n_estimators, 1, MAX_TREES)
        size = int(np.ceil(np.log2(width + 1)))
        if self.max_features is not None:
            size = min(check_count("max_features", self.max_features), width)
        rng = generator(self.seed_)
        return [rng.choice(width, size, replace=False) for _ in range(count)]


def _by_column(rows: Matrix) -> Matrix:
    return rows.tocsc() if sparse.issparse(rows) else rows


def _dense_columns(rows: Matrix, columns: Ints) -> Floats:
    own = rows[:, columns]
    return np.ascontiguousarray(own.toarray() if sparse.issparse(own) else own, dtype=float)
