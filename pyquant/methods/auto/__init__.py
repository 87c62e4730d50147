"""The default method: it corrects as far as the data bear label shift out."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, replace
from functools import partial

import numpy as np

from pyquant._typing import Floats, Matrix, Table
from pyquant.data.checks import check_count
from pyquant.data.features import TableEncoder
from pyquant.data.parameters import with_options
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.equation import Traits
from pyquant.inference.request import Request, Uncertainty
from pyquant.inference.shift import MAX_CLASSES, ShiftCheck
from pyquant.inference.strategies import Allowance
from pyquant.matching.problems import solve_likelihood
from pyquant.methods.auto.errors import Doubts
from pyquant.methods.auto.groups import GroupValidation
from pyquant.methods.auto.learners import Learners
from pyquant.methods.auto.misfit import BUCKETS
from pyquant.methods.auto.notes import explain
from pyquant.methods.auto.rule import Rule
from pyquant.methods.auto.scorer import AutoScorer
from pyquant.methods.base import ClassifierQuantifier
from pyquant.methods.likelihood import LikelihoodQuantifier
from pyquant.scores.scorers import OutputScorer, Scorer, is_precomputed
from pyquant.streaming.likelihood import Likelihood

MAX_TREES = 10_000


@with_options
class Auto(LikelihoodQuantifier, ClassifierQuantifier):
    """Corrects the count fully where label shift fits the target, and less the worse it fits.

    Where the target passes the test of label shift, the estimate and its intervals are those of
    `EMQ` on calibrated posteriors. Where it fails, the target is taken for a new site, with a
    random effect on its scores that is larger the worse the fit, and with shares that are either
    near the training shares or anywhere. Estimate and intervals then come from that model's
    posterior. Given `groups`, `fit` leaves each group out in turn to measure such effects, and
    calibrates the intervals on the groups, both as they are and thinned to other shares.

    Parameters
    ----------
    classifier : estimator, None or "precomputed"
        None stacks a logistic regression, a random forest and a kernel ridge regression. Any
        classifier's outputs are recalibrated on held-out rows.
    cv : int, splitter, float or "oob"
        How held-out outputs are obtained: shuffled stratified folds, a splitter, a held-out
        fraction, or out of bag.
    score_type : "label", "probability", "decision" or None
        What precomputed scores hold, where their values leave it open.
    n_estimators : int
        The size of the forest.
    random_state : int, Generator or None
        Seeds the folds, the learners and resampling.
    n_jobs : int or None
        Threads. None uses all that threadpoolctl allows.

    References
    ----------
    Saerens, Latinne and Decaestecker (2002). Adjusting the outputs of a classifier to new a priori
    probabilities: a simple procedure. Neural Computation 14, 21-41.

    Alexandari, Kundaje and Shrikumar (2020). Maximum likelihood with bias-corrected calibration is
    hard-to-beat at label shift adaptation. ICML 37.

    Examples
    --------
    >>> import pyquant as pq
    >>> cancer = pq.datasets.load_breast_cancer()
    >>> model = pq.Auto(n_estimators=30).fit(cancer[::2], "label")
    >>> model.quantify(cancer[1::2]).params.round(1).tolist()
    [0.6, 0.4]
    """

    traits = Traits("likelihood", "probability", resamples_training=False)
    reduction = "likelihood"

    _: KW_ONLY
    n_estimators: int = 200

    def check_options(self) -> None:
        check_count("n_estimators", self.n_estimators, 10, MAX_TREES)

    def fit_scorer(self, data: Labelled, held_out: Labelled | None) -> tuple[Scorer, Labelled]:
        fit = self._fit_own_learners if self.classifier is None else self._fit_given_classifier
        scorer, validation, read = fit(data, held_out)
        if data.groups is not None:
            groups = GroupValidation(scorer, read, self.seed_, self.n_jobs)
            scorer = replace(scorer, spread=groups.spread(validation, data.X))
        return scorer, validation

    def _fit_own_learners(
        self, data: Labelled, held_out: Labelled | None
    ) -> tuple[AutoScorer, Labelled, Labelled]:
        if self.score_type is not None:
            raise ValueError("score_type applies only with classifier='precomputed'.")
        self._require_held_out(self.cv is not None or held_out is not None)
        encoder = TableEncoder().fit(data.X).sparse_if_wide()
        encoded = data.with_rows(encoder.transform(data.X))
        held_out = None if held_out is None else held_out.with_rows(encoder.transform(held_out.X))
        learners, validation, outputs = Learners.learn(
            encoded, held_out, self.cv, int(self.n_estimators), self.seed_, self.n_jobs
        )
        return *AutoScorer.learn(encoder, learners, _testable(data), validation, outputs), encoded

    def _fit_given_classifier(
        self, data: Labelled, held_out: Labelled | None
    ) -> tuple[AutoScorer, Labelled, Labelled]:
        classifier, validation = super().fit_scorer(data, held_out)
        self._require_held_out(validation is not None)
        assert isinstance(classifier, OutputScorer)
        assert validation is not None
        features = None if is_precomputed(self.classifier) else _testable(data)
        return *AutoScorer.learn(None, classifier, features, validation, validation.X), data

    def _require_held_out(self, available: bool) -> None:
        if not available:
            raise ValueError("Auto needs held-out outputs here, so cv cannot be None.")

    def adopt(self, scorer: Scorer, validation: Labelled) -> None:
        assert isinstance(scorer, AutoScorer)
        self._scorer = scorer
        super().adopt(scorer, validation.with_rows(self.plain_scores(validation.X)))

    def learn(self, validation: Labelled) -> None:
        fitted, scorer = self.fitted_, self._scorer
        check = ShiftCheck.learn(None, _testable(validation), fitted.classifier != "frozen")
        # The summary's test reads the very columns that the rule does.
        fitted.shift_check = replace(check, features=scorer.check) if check.scores else None
        self._rule = Rule.learn(validation, scorer, check.scores)
        self.held_out_densities = validation.X / validation.shares
        own = getattr(scorer.classifier, "output", None)
        self.classifier_ = getattr(own, "classifier", None)

    def plain_scores(self, scores: Floats) -> Floats:
        return np.ascontiguousarray(scores[:, : len(self.classes_)])

    def embed(self, scores: Matrix) -> Matrix:
        return self._rule.embed(scores)

    def class_densities(self, rows: Matrix) -> Floats:
        return rows[:, : len(self.classes_)]

    def sums(self, rows: Matrix, weights: Floats) -> Floats:
        return self._rule.sums(rows, weights)

    def values_per_sample(self, rows: Matrix) -> int:
        return super().values_per_sample(rows) + 2 * BUCKETS

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        densities, start = self.class_densities(rows), self.training_shares_
        maximise = partial(solve_likelihood, densities, samples, start)
        return self._rule.solve(self._rule.means(rows, samples), samples.sizes, maximise)

    def maximise(self, likelihood: Likelihood) -> Floats:
        maximise = partial(likelihood.maximise, self.training_shares_)
        return self._rule.solve(likelihood.means, likelihood.sizes, maximise)

    def allowances(self, X: Table) -> Iterator[Allowance]:
        yield self._allow_for_shift

    def _allow_for_shift(self, request: Request, base: Uncertainty) -> Uncertainty:
        doubts = Doubts.of(self._rule, request)
        uncertainty = doubts.added_to(base, request)
        notes = explain(self._rule, doubts, request, uncertainty)
        return replace(uncertainty, notes=(*uncertainty.notes, *notes))


def _testable(data: Labelled) -> Labelled | None:
    return data if data.n_classes <= MAX_CLASSES else None
