"""A classifier's posteriors, with its own description of each row."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.extmath import randomized_svd

from pyquant._typing import Floats, Table
from pyquant.data.features import TableEncoder
from pyquant.errors import mute_warnings
from pyquant.matching.representations import dense
from pyquant.scores.scorers import OutputScorer

MAX_WIDTH = 100


@dataclass(frozen=True, eq=False)
class Embedder:
    """Posteriors, and then the standardised embedding if there is an `encoder` for one."""

    posteriors: OutputScorer
    encoder: TableEncoder | None = None
    projection: Floats | None = None

    @classmethod
    def learn(cls, posteriors: OutputScorer, X: Table, seed: int) -> Self:
        raw = _raw_embeddings(posteriors, X)
        if raw is None:
            return cls(posteriors)
        encoder = TableEncoder().fit(raw)
        rows = encoder.transform(raw)
        if rows.shape[1] <= MAX_WIDTH:
            return cls(posteriors, encoder)
        _, values, directions = randomized_svd(rows, MAX_WIDTH, random_state=seed)
        spread = np.sqrt(np.mean(values**2) / rows.shape[0]) or 1.0
        return cls(posteriors, encoder, directions.T / spread)

    def __call__(self, X: Table) -> Floats:
        posteriors = self.posteriors(X)
        if self.encoder is None:
            return posteriors
        rows = self.encoder.transform(_raw_embeddings(self.posteriors, X))
        return np.hstack(
            [posteriors, dense(rows) if self.projection is None else rows @ self.projection]
        )


def _raw_embeddings(posteriors: OutputScorer, X: Table) -> Any:
    classifier: Any = getattr(posteriors.output, "classifier", None)
    if isinstance(classifier, FrozenEstimator):
        classifier = classifier.estimator
    if isinstance(classifier, Pipeline) and not hasattr(classifier, "transform"):
        classifier = classifier[:-1] if len(classifier) > 1 else None
    if not hasattr(classifier, "transform") or posteriors.columns is None:
        return None
    with mute_warnings():  # the posteriors have already reported on these rows
        return classifier.transform(posteriors.columns.select(X))
