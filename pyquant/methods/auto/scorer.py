"""Everything that `Auto` learns at some cost, as plain data."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.frozen import FrozenEstimator

from pyquant._typing import Floats, Matrix, Table
from pyquant.data.features import TableEncoder
from pyquant.design.labelled import Labelled
from pyquant.errors import DataWarning, mute_warnings, warn
from pyquant.methods.auto.errors import GroupSpread
from pyquant.methods.auto.learners import Learners
from pyquant.methods.auto.misfit import MisfitMeasure
from pyquant.scores.calibration import SMALLEST_PROBABILITY, Stack, centred_logs
from pyquant.scores.precomputed import PrecomputedOutput
from pyquant.scores.scorers import OutputScorer

# Added before taking logarithms. A smooth model means its small probabilities; a vote of zero
# means only "rare". A classifier of unknown kind enters the stack both ways.
FLOORS = np.array([1e-6, 3e-3])


@dataclass(frozen=True, eq=False)
class AutoScorer:
    """Gives each row's calibrated posterior, followed by the probe's readings.

    Attributes
    ----------
    encoder : TableEncoder or None
        None if the rows are scores already, or only the user's classifier can read them.
    probes_features : bool
        If not, the probe reads the posteriors, and so tests the shape of their distribution.
    spread : GroupSpread or None
        The error at training groups that were left out.
    """

    encoder: TableEncoder | None
    classifier: Learners | OutputScorer
    stack: Stack
    probe: MisfitMeasure
    probes_features: bool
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
        """From the encoded training rows, and the classifier's `outputs` for `validation`.

        The validation rows come back with their posteriors.
        """
        stack = Stack.learn(_logits(outputs), validation.labels, validation.weights)
        posteriors = _posteriors(stack, outputs)
        validation = validation.with_rows(posteriors)
        probe = None if features is None else MisfitMeasure.learn(features, weigh_by_relevance=True)
        if probe is not None and not probe.is_blind:
            return cls(encoder, classifier, stack, probe, True), validation
        probe = MisfitMeasure.learn(
            validation.with_rows(_shape(posteriors)), weigh_by_relevance=False
        )
        return cls(encoder, classifier, stack, probe, False), validation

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
        if isinstance(self.classifier, OutputScorer):
            return self.scores(self.classifier(X), self._readable(X))
        assert self.encoder is not None
        features = self.encoder.transform(X)
        return self.scores(self.classifier(features), features)

    def scores(self, outputs: Floats, features: Matrix | None) -> Floats:
        posteriors = self.posteriors(outputs)
        probed = self.probed(posteriors, features)
        if probed is None:  # as distinct rows with no residual
            readings = np.arange(len(posteriors))[:, None] * np.eye(1, self.probe.width)
            return np.hstack([posteriors, readings])
        return np.hstack([posteriors, self.probe(probed)])

    def posteriors(self, outputs: Floats) -> Floats:
        return _posteriors(self.stack, outputs)

    def probed(self, posteriors: Floats, features: Matrix | None) -> Matrix | None:
        return features if self.probes_features else _shape(posteriors)

    def _readable(self, X: Table) -> Matrix | None:
        """The features, unless the user's classifier accepts values that the encoder does not."""
        if self.encoder is None or not self.probes_features:
            return None
        try:
            with mute_warnings():
                return self.encoder.transform(X)
        except ValueError as error:
            warn(f"Label shift could not be checked, and is assumed. {error}", DataWarning)
            return None


def _logits(outputs: Floats) -> Floats:
    """From the learners' two sets of probabilities, or from a classifier's one."""
    return np.stack([centred_logs(member) for member in outputs + FLOORS[:, None, None]])


def _posteriors(stack: Stack, outputs: Floats) -> Floats:
    return np.maximum(stack.probabilities(_logits(outputs)), SMALLEST_PROBABILITY)


def _shape(posteriors: Floats) -> Floats:
    return np.hstack([posteriors, np.sqrt(posteriors)])
