"""Classifiers of K ordered classes from the K − 1 questions "is it above class j?" for each j."""

from typing import Any, Self

import numpy as np
from scipy.special import rel_entr
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from pyquant._typing import Array, Floats, Ints, Table
from pyquant.data.checks import as_seed, generator
from pyquant.data.labels import match_labels
from pyquant.data.parameters import with_options
from pyquant.data.tables import take_rows
from pyquant.scores.classifiers import weight_argument

HELD_OUT_EVERY = 3  # of the rows, to rank the splits of a tree


@with_options
class Decomposition(ClassifierMixin, BaseEstimator):
    """Fits a copy of `classifier` for each cut of `order`, the labels from the lowest."""

    classifier: Any
    order: Array
    random_state: int | None = None

    def fit(self, X: Table, y: Any, sample_weight: Floats | None = None) -> Self:
        self.classes_ = np.asarray(self.order)
        codes = match_labels(y, self.classes_, "y")
        self._arrange(X, codes, sample_weight)
        self.cuts_ = self._fit_cuts(X, codes, sample_weight)
        return self

    def _arrange(self, X: Table, codes: Ints, weights: Floats | None) -> None:
        """Decide how the cuts will be combined."""

    def _fit_cuts(self, X: Table, codes: Ints, weights: Floats | None) -> list[Any]:
        """A classifier for each cut, or the one answer where a fold has only one side of it."""
        argument = None if weights is None else weight_argument(self.classifier)
        options = {argument: weights} if argument else {}
        sides = ((codes > cut).astype(int) for cut in range(len(self.classes_) - 1))
        return [
            clone(self.classifier).fit(X, side, **options) if np.ptp(side) else int(side[0])
            for side in sides
        ]

    @staticmethod
    def _above(cuts: list[Any], X: Table) -> Floats:
        """P(y > class j), of shape (rows, cuts)."""
        return np.column_stack(
            [
                np.full(X.shape[0], float(cut))
                if isinstance(cut, int)
                else cut.predict_proba(X)[:, 1]
                for cut in cuts
            ]
        )

    def predict_proba(self, X: Table) -> Floats:
        raise NotImplementedError

    def predict(self, X: Table) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class FrankHallClassifier(Decomposition):
    """P(k) = P(y > k − 1) − P(y > k). Where the cuts cross, sorting them keeps P(k) ≥ 0."""

    def predict_proba(self, X: Table) -> Floats:
        return np.diff(np.sort(1 - self._above(self.cuts_, X)), prepend=0, append=1)


class TreeClassifier(Decomposition):
    """P(k) is the product of the cuts' answers along the path from the root to class k.

    `ranking_` lists the cuts from the least Kullback-Leibler divergence of their mean posterior,
    on a held-out third of the rows. Each node is the first of them that splits its classes.
    """

    def _arrange(self, X: Table, codes: Ints, weights: Floats | None) -> None:
        shuffled = generator(as_seed(self.random_state)).permutation(len(codes))
        by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
        held = np.sort(by_class[1::HELD_OUT_EVERY])
        rest = np.setdiff1d(by_class, held)
        rest_weights, own = (None, None) if weights is None else (weights[rest], weights[held])
        cuts = self._fit_cuts(take_rows(X, rest), codes[rest], rest_weights)
        # Smoothed by half a row, as a side may have no held-out row.
        found, true = (
            (np.average(above, axis=0, weights=own) * len(held) + 0.5) / (len(held) + 1)
            for above in (
                self._above(cuts, take_rows(X, held)),
                codes[held, None] > np.arange(len(cuts)),
            )
        )
        divergences = rel_entr(true, found) + rel_entr(1 - true, 1 - found)
        self.ranking_ = np.argsort(divergences, kind="stable")

    def predict_proba(self, X: Table) -> Floats:
        above = self._above(self.cuts_, X)
        posteriors, bounds = np.ones((len(above), len(self.classes_))), [0, len(self.classes_)]
        for cut in self.ranking_:
            low = max(bound for bound in bounds if bound <= cut)
            high = min(bound for bound in bounds if bound > cut)
            posteriors[:, low : cut + 1] *= 1 - above[:, [cut]]
            posteriors[:, cut + 1 : high] *= above[:, [cut]]
            bounds.append(cut + 1)
        return posteriors


DECOMPOSITIONS = {"frank-hall": FrankHallClassifier, "tree": TreeClassifier}
