"""Everything that `Auto` learns at some cost, as plain data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.frozen import FrozenEstimator

from pyquant._typing import Floats, Matrix, Table
from pyquant.data.features import ALL_ROWS, TableEncoder, sliced
from pyquant.data.tables import as_table
from pyquant.design.labelled import Labelled
from pyquant.errors import DataWarning, mute_warnings, warn
from pyquant.inference.shift import FeatureCheck, ShiftCheck, some_rows
from pyquant.methods.auto.learners import Learners
from pyquant.methods.auto.misfit import centred, with_lengths
from pyquant.methods.auto.novelty import Novelty
from pyquant.methods.auto.spread import GroupSpread
from pyquant.scores.calibration import SMALLEST_PROBABILITY, Stack, centred_logs
from pyquant.scores.precomputed import PrecomputedOutput
from pyquant.scores.scorers import OutputScorer

# Added before taking logarithms. A smooth model means its small probabilities; a vote of zero
# means only "rare". A classifier of unknown kind enters the stack both ways.
FLOORS = (1e-6, 3e-3)
ROWS_AT_ONCE = 8160  # two of the forest's blocks


@dataclass(frozen=True, eq=False)
class AutoScorer:
    """Gives each row's calibrated posterior, a mark if it is novel, and its features' residual.

    Attributes
    ----------
    encoder : TableEncoder or None
        For the `Learners`.
    check, novelty : FeatureCheck and Novelty, or None
        None if the rows are scores already, or only the user's classifier can read them.
    spread : GroupSpread or None
        What training groups showed when they were left out.
    """

    encoder: TableEncoder | None
    classifier: Learners | OutputScorer
    stack: Stack
    check: FeatureCheck | None = None
    novelty: Novelty | None = None
    spread: GroupSpread | None = None

    @classmethod
    def learn(
        cls,
        encoder: TableEncoder | None,
        classifier: Learners | OutputScorer,
        features: Labelled | None,
        validation: Labelled,
        outputs: Floats,
    ) -> tuple[Self, Labelled]:
        """From the user's training rows, and the classifier's `outputs` for `validation`.

        The validation rows come back with their posteriors.
        """
        stack = Stack.learn(_logits(outputs), validation.labels, validation.weights)
        check, novelty = ShiftCheck.learn(features, None, cross_fitted=False).features, None
        if features is not None and check is not None:
            with mute_warnings():
                some, profiles = some_rows(features), check.profiles
                values = centred(profiles, check.values(check.encoder.transform(some.X)))
            coordinates = some.with_rows(values @ profiles.unmixing)
            lengths = with_lengths(profiles, values)[:, -1]
            novelty = Novelty.learn(coordinates, lengths, values.shape[1])
        scorer = cls(encoder, classifier, stack, check, novelty)
        return scorer, validation.with_rows(scorer.posteriors(outputs))

    @property
    def is_fixed(self) -> bool:
        """Whether the classifier is precomputed or frozen, so that it cannot be fitted again."""
        if isinstance(self.classifier, Learners):
            return False
        output = self.classifier.output
        return isinstance(output, PrecomputedOutput) or isinstance(
            output.classifier, FrozenEstimator
        )

    def __call__(self, X: Table) -> Floats:
        model, X = self.classifier, as_table(X)
        if self.encoder is None:
            given = model(X)
            inputs, count = sliced(given), len(given)
        else:
            inputs, count = self.encoder.read(X), X.shape[0]
        checked = self._checked(X)

        def score(rows: slice) -> list[Floats]:
            outputs = inputs(rows) if self.encoder is None else model(inputs(rows))
            own = checked and checked(rows)
            return [self.posteriors(outputs), *self._readings(own, outputs.shape[-2])]

        return in_blocks(score, count)

    def posteriors(self, outputs: Floats) -> Floats:
        return np.maximum(self.stack.probabilities(_logits(outputs)), SMALLEST_PROBABILITY)

    def residuals(self, X: Table) -> Floats:
        """Of the features, `with_lengths`."""
        checked = self._checked(X)
        return self._readings(checked and checked(ALL_ROWS), X.shape[0])[-1]

    def _checked(self, X: Table) -> Callable[[slice], Matrix] | None:
        """The features, unless the user's classifier accepts values that the encoder does not."""
        try:
            with mute_warnings():
                return None if self.check is None else self.check.encoder.read(X)
        except ValueError as error:
            warn(f"The features could not be checked against label shift. {error}", DataWarning)
            return None

    def _readings(self, encoded: Matrix | None, count: int) -> list[Floats]:
        marks = np.zeros((count, 1))
        if self.check is None:
            return [marks]
        profiles = self.check.profiles
        if encoded is None:
            return [marks, np.zeros((count, profiles.blind.shape[1] + 1))]
        values = centred(profiles, self.check.values(encoded))
        residuals = with_lengths(profiles, values)
        if self.novelty is not None:
            marks[:, 0] = self.novelty(values @ profiles.unmixing, residuals[:, -1])
        return [marks, residuals]


def in_blocks(columns: Callable[[slice], list[Floats]], count: int) -> Floats:
    """The `columns` of `count` rows side by side, with no temporary as large as the result."""
    first = np.hstack(columns(slice(ROWS_AT_ONCE)))
    whole = np.empty((count, first.shape[1]))
    whole[:ROWS_AT_ONCE] = first
    for start in range(ROWS_AT_ONCE, count, ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        np.concatenate(columns(rows), axis=1, out=whole[rows])
    return whole


def _logits(outputs: Floats) -> Floats:
    """From the `Learners`' outputs, or a classifier's."""
    members = [outputs] * 2 if outputs.ndim == 2 else list(outputs)
    logs = [centred_logs(own + floor) for own, floor in zip(members, FLOORS, strict=False)]
    # With a kernel, its outputs and the forest's enter as they are too.
    return np.stack(logs if len(members) == 2 else logs + members[1:])
