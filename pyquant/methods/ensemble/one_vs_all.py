"""A binary method for each class against the rest."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import delayed
from sklearn.frozen import FrozenEstimator

from pyquant._typing import Array, Floats, Matrix, Table
from pyquant.data.parameters import with_options
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.equation import Moments, Traits
from pyquant.methods.base import Quantifier
from pyquant.methods.ensemble.committee import Committee
from pyquant.methods.ensemble.members import Member, fit_member, join_scores
from pyquant.methods.likelihood import LikelihoodQuantifier
from pyquant.scores.classifiers import (
    ClassifierOutput,
    best_output,
    refuse_pairwise_decisions,
    training_columns,
)
from pyquant.scores.precomputed import PrecomputedOutput
from pyquant.scores.scorers import OutputScorer, Scorer, is_precomputed, refuse_sorted_columns
from pyquant.scores.splits import hold_out, is_fraction


@dataclass(frozen=True, eq=False)
class OneVsAllScorer:
    """`reader` gives the outputs of a multiclass model that the members share, if there is one."""

    members: tuple[Member, ...]
    reader: OutputScorer | None

    def __call__(self, X: Table) -> Matrix:
        if self.reader is None:
            return join_scores([member.scorer(X) for member in self.members])
        outputs = self.reader(X)
        return join_scores([m.scorer(_outputs_for(outputs, k)) for k, m in enumerate(self.members)])


@with_options
class OneVsAll(Committee):
    """A binary quantifier for each class against the rest.

    The estimates are divided by their sum; if all are zero, the shares are equal. "The rest" is
    a mixture that changes with the shares, so with three classes or more this is biased even
    under label shift. Prefer a multiclass method where there is one.

    Parameters
    ----------
    method : Quantifier, str or None
        It is cloned for each class. None is `PACC()`. With precomputed scores or a frozen
        classifier, each member gets its class's column of the multiclass outputs.

    Attributes
    ----------
    members_ : list of Quantifier
        In the order of `classes_`. Each has the classes False (the rest) and True.

    References
    ----------
    Forman (2008). Quantifying counts and costs via classification. Data Mining and Knowledge
    Discovery 17(2).
    """

    traits = Traits("meta", "features", needs_validation=False, resamples_training=False)

    method: Any = None

    def check_options(self) -> None:
        for name, value in self._template().get_params().items():
            if name.replace("method__", "") in ("bounds", "constraints") and value is not None:
                raise ValueError(
                    f"OneVsAll cannot keep to {name}: each member sees one class against the "
                    "rest, and their estimates are rescaled. Use the method without OneVsAll."
                )

    def fit_scorer(
        self, data: Labelled, held_out: Labelled | None
    ) -> tuple[Scorer, Labelled | None]:
        reader, method = self._reader(data), self._template()
        # A wrapper's cv, such as a search's, serves its own choice and not the error rates.
        cv: Any = None if hasattr(method, "method") else getattr(method, "cv", None)
        if reader is not None:
            data = data.with_rows(reader(data.X))
            held_out = None if held_out is None else held_out.with_rows(reader(held_out.X))
        elif held_out is None and is_fraction(cv):
            fitting, scoring = hold_out(data, float(cv), self.seed_)  # once, for all members
            data, held_out = data.take(fitting, "training"), data.take(scoring, "held-out")

        def binary(rows: Labelled, k: int) -> Labelled:
            rows = _against_the_rest(rows, k)
            return rows if reader is None else rows.with_rows(_outputs_for(rows.X, k))

        template = self._binary_template(reader)
        tasks = [
            delayed(fit_member)(
                template,
                binary(data, k),
                None if held_out is None else binary(held_out, k),
                self.seed_,
            )
            for k in range(data.n_classes)
        ]
        fits = self._fit_members(tasks)
        scorer = OneVsAllScorer(tuple(fit.member for fit in fits), reader)
        if not fits[0].member.validated:
            return scorer, None
        rows = data if held_out is None else held_out
        return scorer, rows.with_rows(join_scores([fit.scores for fit in fits]))

    def _reader(self, data: Labelled) -> OutputScorer | None:
        template = self._template()
        classifier = getattr(template, "classifier", None)
        nested = template.get_params().get("method__classifier")
        if is_precomputed(nested) or isinstance(nested, FrozenEstimator):
            raise ValueError(
                "With precomputed scores or a frozen classifier, put OneVsAll inside: "
                f"{type(template).__name__}(OneVsAll(...), ...)."
            )
        if is_precomputed(classifier):
            given = PrecomputedOutput.learn(data.X, data.classes, template.score_type)
            refuse_sorted_columns(given, data.with_rows(given(data.X)))
            return OutputScorer(given, given.kind, None, data.shares)
        if isinstance(classifier, FrozenEstimator):
            kind = best_output(classifier, template.traits.source)
            if kind == "decision":
                refuse_pairwise_decisions(classifier, data.n_classes)
            output = ClassifierOutput(classifier, data.classes, kind)
            return OutputScorer(output, kind, training_columns(classifier, data.X), data.shares)
        return None

    def _binary_template(self, reader: OutputScorer | None) -> Quantifier:
        if reader is None:
            return self._template()
        return self._template().set_params(classifier="precomputed", score_type=reader.wanted)

    def learn(self, validation: Labelled) -> None:
        assert isinstance(self.fitted_.scorer, OneVsAllScorer)
        template, members = self._binary_template(self.fitted_.scorer.reader), self._members()
        unscored = [np.arange(len(validation))] * len(members)
        scores = unscored if validation.X is None else self._scores(validation.X)
        self._enlist(
            [
                member.rebuild(template, _against_the_rest(validation, k).with_rows(scores[k]))
                for k, member in enumerate(members)
            ]
        )

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        estimates = self._estimates(self._scores(rows), samples)[:, :, 1].T
        estimates[~estimates.any(axis=1)] = 1
        return estimates / estimates.sum(axis=1, keepdims=True)

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        scores = self._scores(rows)
        parts = [
            self._member_moments(k, scores[k], design, np.array([1 - share, share]))
            for k, share in enumerate(shares)
        ]
        estimates = self._estimates(scores, design.as_sample(self.n_jobs))[:, 0, 1]
        total = estimates.sum() or 1.0
        normalised = estimates / total if estimates.any() else estimates + 1 / len(estimates)

        def tangent(columns: list[Floats]) -> Floats:
            """The division by the sum, to first order."""
            values = np.column_stack([column[:, 1] for column in columns])
            return normalised + (values - normalised * values.sum(axis=1, keepdims=True)) / total

        return Moments(tangent([p.training for p in parts]), tangent([p.target for p in parts]))

    def evidence(self, validation: Labelled) -> Matrix:
        return np.column_stack([self._member_evidence(k)[:, 1] for k in range(len(self.members_))])

    def probabilities(self, X: Table) -> Floats:
        assert isinstance(self.fitted_.scorer, OneVsAllScorer)
        reader, columns = self.fitted_.scorer.reader, []
        outputs = None if reader is None else reader(X)
        for k, model in enumerate(self.members_):
            own = model.probabilities(X if outputs is None else _outputs_for(outputs, k))
            if isinstance(model, LikelihoodQuantifier):
                own = own * model.training_shares_
            columns.append(own[:, 1] / own.sum(axis=1))
        return np.maximum(np.column_stack(columns), 1e-100)  # every member may disown a row

    def choose_cov_type(self, cov_type: str | None) -> str:
        if cov_type == "refit":  # the members know whether their classifier is fixed
            self.members_[0].choose_cov_type(cov_type)
        return super().choose_cov_type(cov_type)

    def notes(self) -> tuple[str, ...]:
        if len(self.classes_) == 2 or not self.traits.adjusted:
            return super().notes()
        return (
            *super().notes(),
            "OneVsAll is biased when the shares among the rest of the classes move. The standard "
            "errors leave that out. The intervals widen to cover it, unless cov_type is 'refit'.",
        )


def _against_the_rest(data: Labelled, k: int) -> Labelled:
    labels = (data.labels == k).astype(np.int64)
    return replace(data, labels=labels, classes=np.array([False, True]))


def _outputs_for(outputs: Array, k: int) -> Array:
    return outputs == k if outputs.ndim == 1 else outputs[:, k]
