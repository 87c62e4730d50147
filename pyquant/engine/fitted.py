"""What a fit leaves: an equation, the scores that it reads, and its validation rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator

from pyquant._threads import limited_to
from pyquant._typing import Array, Floats, Ints, Matrix, Table
from pyquant.data.blanks import blank_rows
from pyquant.data.fingerprints import fingerprints
from pyquant.data.inputs import Inputs
from pyquant.data.tables import Columns
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.surveys import share_covariance
from pyquant.design.target import Target
from pyquant.equation import FEATURE_SOURCES, Equation
from pyquant.inference import shift
from pyquant.inference.diagnostics import Diagnostics, confusable_pairs
from pyquant.inference.request import Request
from pyquant.inference.shift import ShiftCheck
from pyquant.matching.representations import dense
from pyquant.scores.precomputed import PrecomputedOutput
from pyquant.scores.scorers import Scorer, reading_of


@dataclass(eq=False)
class Fitted:
    """Everything that a method learns follows from `scorer` and `validation`.

    That lets methods share one classifier's outputs, and a saved model hold plain arrays.

    Attributes
    ----------
    validation : held-out scores and their labels. With `cv=None` there are only labels.
    classifier : "trained" here, "frozen", or "precomputed".
    supplied : whether the user's rows are scores.
    evidence : held-out scores with a column for each class, on demand.
    unrecognised : marks the classes that the scores do not tell from the rest.
    training_rows : kept for refits. They can be confidential, and are never stored.
    """

    equation: Equation
    scorer: Scorer
    validation: Labelled
    classifier: str
    supplied: bool
    evidence: Callable[[Labelled], Matrix]
    unrecognised: Array
    inputs: Inputs | None = None
    training_rows: Labelled | None = None
    separate_validation: bool = False
    refits: dict[tuple[Any, ...], Any] = field(default_factory=dict)

    @cached_property
    def validated(self) -> bool:
        return self.validation.X is not None

    @property
    def can_refit(self) -> bool:
        return self.classifier == "trained" and not self.separate_validation

    def scores(self, X: Table) -> Matrix:
        with limited_to(self.equation.n_jobs):
            return self.scorer(X)

    def rows(self, X: Table) -> Matrix:
        """The equation's features of the user's rows."""
        rows = self.equation.embed(self.scores(X))
        if rows.shape[0] != X.shape[0]:  # kernels follow positions in X
            raise ValueError(
                f"The classifier or representation gave {rows.shape[0]:,} rows for {X.shape[0]:,}."
            )
        return rows

    def blank(self, X: Table) -> Array | None:
        """Marks the rows with nothing filled in, if there are any."""
        return unreadable_rows(self.scorer, self.inputs, self.supplied, X)

    def request(
        self,
        rows: Matrix,
        target: Target,
        estimand: str = "population",
        replicates: int | None = None,
    ) -> Request:
        estimates = self.equation.estimate_groups(rows, target)
        adjusted = self.equation.traits.adjusted
        return Request(
            self.equation, rows, target, estimates, self.validation, estimand, adjusted, replicates
        )

    def diagnose(self, X: Table, scores: Matrix, design: Design) -> Diagnostics | None:
        """From the equation's `plain_scores`."""
        if self.shift_check is None:
            return None
        return self.shift_check(X, scores, design, self.confusable)

    @cached_property
    def shift_check(self) -> ShiftCheck | None:
        """Learnt on first use, so that `fit` does not pay for it. It is saved with the model."""
        return self.learn_shift_check(self.training_rows, self.validation)

    def learn_shift_check(self, rows: Labelled | None, validation: Labelled) -> ShiftCheck | None:
        if validation.n_classes > shift.MAX_CLASSES:
            return None
        precomputed = self.classifier == "precomputed"
        scored = self.validated and self.equation.source() not in FEATURE_SOURCES
        return ShiftCheck.learn(
            None if precomputed else rows,
            validation if scored else None,
            cross_fitted=self.can_refit or precomputed,  # which may be out of fold too
        )

    @cached_property
    def confusable(self) -> pd.DataFrame:
        if not self.validated:
            return pd.DataFrame({"separation": [], "z": []})
        return confusable_pairs(self.validation, dense(self.evidence(self.validation)))

    @cached_property
    def training_shares(self) -> tuple[Floats, Floats] | None:
        """With their covariance, of which a separate validation set says nothing."""
        data = self.training_rows if self.separate_validation else self.validation
        if data is None:
            return None
        covariance = share_covariance(data.design, data.labels, data.shares)
        return self.equation.training_shares_, covariance

    @cached_property
    def fingerprints(self) -> tuple[Columns, Ints] | None:
        """By which an audit knows the rows that the classifier has seen. They are saved with it."""
        data = self.training_rows
        if data is None or self.classifier != "trained" or self.supplied:
            return None
        return Columns.of(data.X), fingerprints(data.X, len(data))

    def __getstate__(self) -> dict[str, Any]:
        state = {**self.__dict__, "shift_check": self.shift_check}
        state["fingerprints"] = self.fingerprints
        if self.separate_validation:
            state["training_shares"] = self.training_shares
        return state | {"training_rows": None, "refits": {}}


def inputs_for(model: BaseEstimator, X: Table) -> Inputs | None:
    """The names of the training columns and, unless each has a set meaning, their ranges."""
    inputs = Inputs.of(X)
    return inputs.with_ranges(X) if inputs and reading_of(model).columns != "fixed" else inputs


def unreadable_rows(scorer: Any, inputs: Inputs | None, supplied: bool, X: Table) -> Array | None:
    """Marks the rows with nothing that `scorer` reads. `supplied` says that `X` holds scores."""
    scorer = getattr(scorer, "classifier", scorer)
    if isinstance(output := getattr(scorer, "output", None), PrecomputedOutput):
        return output.unanswered(X)
    if inputs is not None and not inputs.single and isinstance(X, pd.DataFrame):
        # A frozen classifier may read fewer columns than the training table had.
        own = getattr(scorer, "columns", None)
        X = (own if isinstance(own, Columns) else Columns(inputs.columns, None)).select(X)
    return None if supplied else blank_rows(X)
