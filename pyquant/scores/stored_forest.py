"""A random forest as a classifier that a saved model keeps in plain arrays."""

from typing import Any, Self

from sklearn.base import BaseEstimator, ClassifierMixin

from pyquant._typing import Array, Floats, Matrix
from pyquant.data.parameters import with_options
from pyquant.scores.forest import Forest, arrays_of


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
