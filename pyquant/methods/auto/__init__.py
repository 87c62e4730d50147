"""The default method: it corrects as far as the data bear label shift out."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, replace
from typing import Any, Unpack

import numpy as np

from pyquant._typing import Floats, Matrix, Table
from pyquant.data.checks import check_choice, check_count
from pyquant.data.features import TableEncoder
from pyquant.data.parameters import with_options
from pyquant.data.record_columns import without_identifiers
from pyquant.data.tables import as_table
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.design.target import Target, TargetDesign
from pyquant.equation import Traits
from pyquant.errors import mute_warnings
from pyquant.inference.request import Request, Uncertainty
from pyquant.inference.strategies import Allowance
from pyquant.methods.auto.errors import allow_for_shift
from pyquant.methods.auto.groups import GroupValidation
from pyquant.methods.auto.labels import combine_with_labels, read_labels
from pyquant.methods.auto.learners import Learners
from pyquant.methods.auto.notes import explain
from pyquant.methods.auto.rule import Rule
from pyquant.methods.auto.scorer import AutoScorer
from pyquant.methods.base import ClassifierQuantifier
from pyquant.methods.likelihood import LikelihoodQuantifier
from pyquant.results.result import Result
from pyquant.scores.scorers import OutputScorer, Scorer, is_precomputed

MAX_TREES = 10_000


@with_options
class Auto(LikelihoodQuantifier, ClassifierQuantifier):
    """Corrects the count fully where label shift fits the target, and less the worse it fits.

    With calibrated posteriors P(k|x) that refer to training shares π, it maximises

        Σ_i log Σ_k p_k P(k|x_i)/π_k  +  m Σ_k c_k log p_k,    m = K φ (R² − ½).

    The first term is `EMQ`'s. The second is a Dirichlet prior worth m rows, centred on a plain
    count c of the target, which does not rely on label shift. φ is the factor by which the
    training rows' error and repeated rows raise the variance of a mean. R is the further factor
    by which the target's mean features miss every mixture of the training classes, and is 1 if
    they fit. The summary gives R, and how much of the correction was made.

    Where R is 1 the intervals are those of `EMQ`. Elsewhere they allow for a shift that misleads
    the classifier. Given `groups`, `fit` leaves each group out in turn. That scales m, if another
    strength does clearly better, and measures the error at a new group, which the intervals count.

    Parameters
    ----------
    classifier : estimator, None or "precomputed"
        None stacks a logistic regression, its penalty chosen by `cv`, with a random forest. Any
        classifier's outputs are recalibrated on held-out rows.
    n_estimators : int
        The size of that forest.

    The other parameters are those of `Quantifier`.
    """

    traits = Traits("likelihood", "probability", resamples_training=False)

    _: KW_ONLY
    n_estimators: int = 200

    def quantify(
        self,
        X: Any,
        *,
        labels: Any = None,
        estimand: str = "population",
        cov_type: str | None = None,
        replicates: int | None = None,
        diagnose: bool = True,
        **design: Unpack[TargetDesign],
    ) -> Result:
        """The class shares of `X`, with standard errors and intervals.

        Parameters
        ----------
        labels : sequence or column name
            The true class of a random few of the rows, and missing (None or NaN) for the rest.
            They are weighed against the estimate, and overrule it where the two conflict.
            Within each group of `by`, every row must have had the same chance of a label.

        The other parameters are those of `Quantifier.quantify`.
        """
        options: dict[str, Any] = {
            "cov_type": cov_type,
            "replicates": replicates,
            "diagnose": diagnose,
            **design,
        }
        if labels is None:
            return super().quantify(X, estimand=estimand, **options)
        self.check_fitted()
        check_choice("estimand", estimand, ("population", "sample"))
        X = as_table(X)
        codes, target = read_labels(X, labels, self.classes_), Target.build(X, **design)
        unlabelled = super().quantify(X, estimand="sample", **options)
        with mute_warnings():  # they were raised just now
            model = self.suited_to(X)
            X, target = target.without(X, model.fitted_.blank(X))
            densities = self.class_densities(model.fitted_.rows(X))
        return combine_with_labels(unlabelled, densities, target, codes, estimand)

    def check_options(self) -> None:
        check_count("n_estimators", self.n_estimators, 10, MAX_TREES)

    def fit_scorer(self, data: Labelled, held_out: Labelled | None) -> tuple[Scorer, Labelled]:
        fit = self._fit_own_learners if self.classifier is None else self._fit_given_classifier
        scorer, validation, features = fit(data, held_out)
        if data.groups is not None:
            groups = GroupValidation(scorer, data, features, validation, self.seed_, self.n_jobs)
            scorer = replace(scorer, spread=groups.spread())
        # Readings would give the training rows away, and nothing needs theirs.
        return scorer, validation.with_rows(np.pad(validation.X, [(0, 0), (0, scorer.probe.width)]))

    def _fit_own_learners(
        self, data: Labelled, held_out: Labelled | None
    ) -> tuple[AutoScorer, Labelled, Matrix]:
        if self.score_type is not None:
            raise ValueError("score_type applies only with classifier='precomputed'.")
        self._require_held_out(self.cv is not None or held_out is not None)
        encoder = TableEncoder().fit(data.X)
        data = data.with_rows(encoder.transform(data.X))
        held_out = None if held_out is None else held_out.with_rows(encoder.transform(held_out.X))
        learners, validation, outputs = Learners.learn(
            data, held_out, self.cv, int(self.n_estimators), self.seed_, self.n_jobs
        )
        return *AutoScorer.learn(encoder, learners, data, validation, outputs), data.X

    def _fit_given_classifier(
        self, data: Labelled, held_out: Labelled | None
    ) -> tuple[AutoScorer, Labelled, Matrix | None]:
        classifier, validation = super().fit_scorer(data, held_out)
        self._require_held_out(validation is not None)
        assert isinstance(classifier, OutputScorer)
        assert validation is not None
        precomputed = is_precomputed(self.classifier)
        encoder, features = (None, None) if precomputed else _encode_if_possible(data.X)
        profiled = None if features is None else data.with_rows(features)
        return *AutoScorer.learn(encoder, classifier, profiled, validation, validation.X), features

    def _require_held_out(self, available: bool) -> None:
        if not available:
            raise ValueError("Auto needs held-out outputs here, so cv cannot be None.")

    def adopt(self, scorer: Scorer, validation: Labelled) -> None:
        assert isinstance(scorer, AutoScorer)
        self._scorer = scorer
        super().adopt(scorer, validation.with_rows(self.plain_scores(validation.X)))

    def learn(self, validation: Labelled) -> None:
        spread = self._scorer.spread
        strength = 1.0 if spread is None else spread.strength
        self._rule = Rule.learn(validation, self._scorer.probe, strength)
        self.held_out_densities = validation.X / validation.shares
        own = getattr(self._scorer.classifier, "output", None)
        self.classifier_ = getattr(own, "classifier", None)

    def plain_scores(self, scores: Floats) -> Floats:
        return np.ascontiguousarray(scores[:, : len(self.classes_)])

    def embed(self, scores: Matrix) -> Matrix:
        return self._rule.embed(scores)

    def class_densities(self, rows: Matrix) -> Floats:
        return rows[:, : len(self.classes_)]

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        return self._rule.judge(rows, samples).shares

    def allowances(self, X: Table) -> Iterator[Allowance]:
        yield self._allow_for_shift

    def _allow_for_shift(self, request: Request, base: Uncertainty) -> Uncertainty:
        corrections = [
            self._rule.judge(rows, design.as_sample(self.n_jobs))
            for rows, design in zip(request.group_rows, request.target.group_designs, strict=True)
        ]
        uncertainty = allow_for_shift(request, base, corrections, self._scorer.spread)
        notes = explain(corrections, request.target, self._scorer)
        return replace(uncertainty, notes=(*uncertainty.notes, *notes))


def _encode_if_possible(X: Table) -> tuple[TableEncoder | None, Matrix | None]:
    try:
        with mute_warnings():
            encoder = TableEncoder().fit(without_identifiers(X))
            return encoder, encoder.transform(X)
    except (ValueError, TypeError):  # images, say, which only the user's classifier can read
        return None, None
