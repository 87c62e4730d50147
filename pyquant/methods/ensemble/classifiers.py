"""Several methods on each of several classifiers, merged into one estimate."""

from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np
from joblib import delayed
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from pyquant._typing import Floats, Matrix
from pyquant.data.checks import check_choice, check_count
from pyquant.data.features import TableEncoder
from pyquant.data.parameters import with_options
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.equation import Moments, Traits
from pyquant.matching.simplex import clip
from pyquant.methods.base import Quantifier
from pyquant.methods.counting import PCC
from pyquant.methods.ensemble import EnsembleScorer
from pyquant.methods.ensemble.committee import Committee
from pyquant.methods.ensemble.members import (
    Member,
    fit_member,
    join_scores,
    method_on_scores,
    split_scores,
)
from pyquant.scores.scorers import OutputScorer, Scorer, is_precomputed
from pyquant.scores.splits import hold_out, is_fraction
from pyquant.scores.stored_forest import ForestClassifier

MAX_CHOICES = 100


@with_options
class MCMQ(Committee):
    """Multiple classifiers, multiple quantifiers: the median estimate of every method on every
    classifier.

    Each classifier is cross-fitted once, and all the methods read its probabilities. The medians
    of the classes are scaled to sum to one. The standard errors are those of the members' mean,
    and count that the members share their rows.

    Parameters
    ----------
    classifiers : list of estimators, or None
        scikit-learn classifiers, in which None stands for the default logistic regression. By
        default, that and a random forest, both of which take mixed columns.
    methods : list of Quantifier or str
        Methods that read a classifier's outputs, without classifiers of their own.
    merge : "median" or "mean"
        How the members' estimates are joined.
    cv : int, splitter or float
        How held-out probabilities are obtained: folds, a splitter, or a held-out fraction.
    n_jobs : int or None
        Classifiers fitted at once.

    Attributes
    ----------
    members_ : list of Quantifier
        Each method on the first classifier, then each on the second, and so on.

    References
    ----------
    Donyavi, Serapião and Batista (2024). MC-SQ and MC-MQ: ensembles for multi-class
    quantification. IEEE Transactions on Knowledge and Data Engineering 36(8).

    Examples
    --------
    >>> import pyquant as pq
    >>> from sklearn.naive_bayes import GaussianNB
    >>> cancer = pq.datasets.load_breast_cancer()
    >>> model = pq.MCMQ([None, GaussianNB()], ["ACC", "KDEyML"]).fit(cancer[::2], "label")
    >>> model.predict(cancer[1::2]).round(1)
    array([0.6, 0.4])
    """

    traits = Traits("meta", "features", resamples_training=False)

    classifiers: Any = None
    methods: Any = ("PACC", "EMQ", "KDEyML")
    _: KW_ONLY
    merge: str = "median"
    cv: Any = 5

    def _classifiers(self) -> list[Any]:
        if self.classifiers is None:
            return [None, make_pipeline(TableEncoder(scale=False), ForestClassifier())]
        return _listed("classifiers", self.classifiers)

    def _methods(self) -> list[Quantifier]:
        return [method_on_scores("Each method", own) for own in _listed("methods", self.methods)]

    def check_options(self) -> None:
        check_choice("merge", self.merge, ("median", "mean"))
        if self.cv is None or any(
            is_precomputed(own) or isinstance(own, FrozenEstimator) for own in self._classifiers()
        ):
            raise ValueError(
                "MCMQ cross-fits each classifier, so it takes neither cv=None, precomputed scores "
                "nor a frozen classifier."
            )
        for method in self._methods():
            method.begin(self.classes_, self.training_shares_, self.seed_)
            if method.share_constraints().is_active:
                raise ValueError(
                    "MCMQ merges estimates, so it cannot keep to bounds or constraints."
                )

    def fit_scorer(
        self, data: Labelled, held_out: Labelled | None
    ) -> tuple[Scorer, Labelled | None]:
        if held_out is None and is_fraction(self.cv):
            fitting, scoring = hold_out(data, float(self.cv), self.seed_)  # once, for all members
            data, held_out = data.take(fitting, "training"), data.take(scoring, "held-out")
        templates = [PCC(classifier, cv=self.cv) for classifier in self._classifiers()]
        fits = self._fit_members(
            [delayed(fit_member)(template, data, held_out, self.seed_) for template in templates]
        )
        scorer = EnsembleScorer.of(fits, data.X if self.classifiers is None else None)
        rows = data if held_out is None else held_out
        return scorer, rows.with_rows(join_scores([fit.scores for fit in fits]))

    def learn(self, validation: Labelled) -> None:
        methods = self._methods()
        self._sources = [method.source() for method in methods]
        templates = methods * len(super()._members())
        parts = zip(self._members(), templates, self._scores(validation.X), strict=True)
        self._enlist([m.rebuild(method, validation.with_rows(own)) for m, method, own in parts])

    def _members(self) -> tuple[Member, ...]:
        return tuple(_reading(own, kind) for own in super()._members() for kind in self._sources)

    def _scores(self, rows: Matrix) -> list[Matrix]:
        return [
            own.argmax(axis=1) if kind == "label" else own
            for own in split_scores(rows, super()._members())
            for kind in self._sources
        ]

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        estimates = self._estimates(self._scores(rows), samples)
        return clip(np.median(estimates, axis=0)) if self.merge == "median" else estimates.mean(0)

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        return self._mean_moments(range(len(self.members_)), self._scores(rows), design, shares)


def _listed(option: str, given: Any) -> list[Any]:
    values = list(given) if isinstance(given, list | tuple) else [given]
    check_count(f"The number of {option}", len(values), 1, MAX_CHOICES)
    return values


def _reading(member: Member, source: str) -> Member:
    assert isinstance(member.scorer, OutputScorer)
    return replace(member, scorer=replace(member.scorer, wanted=source))
