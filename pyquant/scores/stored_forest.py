"""A random forest as a classifier that a saved model keeps in plain arrays."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from pyquant._typing import Array, Floats, Matrix
from pyquant.data.parameters import with_options
from pyquant.scores.forest import Forest, Tree


@with_options
class ForestClassifier(ClassifierMixin, BaseEstimator):
    """scikit-learn's forest, whose own objects would open only in the version that saved them."""

    n_estimators: int = 100
    random_state: int | None = None

    def fit(self, X: Matrix, y: Array, sample_weight: Any = None) -> Self:
        from sklearn.ensemble import RandomForestClassifier  # storage loads this file for any model

        grown = RandomForestClassifier(**self.get_params()).fit(X, y, sample_weight)
        self.classes_ = grown.classes_
        self.forest_ = Forest.join([arrays_of(tree) for tree in grown], grown.n_classes_)
        return self

    def predict_proba(self, X: Matrix) -> Floats:
        return self.forest_.probabilities(X)

    def predict(self, X: Matrix) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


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
