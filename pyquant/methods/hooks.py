"""What a method writes, and what it may replace, so that the shared path can run it."""

from typing import Any, ClassVar

from sklearn.base import BaseEstimator

from pyquant._typing import Array, Floats, Matrix, Seed
from pyquant.data.features import TableEncoder
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples, indicator_rows
from pyquant.design.stratified import Design
from pyquant.inference.request import Moments
from pyquant.matching.constraints import Constraints
from pyquant.methods.traits import FEATURE_SOURCES, Traits
from pyquant.scores.identification import discriminant_scores
from pyquant.scores.scorers import (
    FeatureScorer,
    Scorer,
    fit_output_scorer,
)


class Hooks(BaseEstimator):
    """`_reduction` says what is enough to keep of a target that comes in chunks.

    It is "means" if `_solve` reads only the weighted means of its rows, "counts" if those rows
    are integer codes, "likelihood" for a `LikelihoodQuantifier`, and None if nothing is.
    """

    traits: ClassVar[Traits]
    _reduction: ClassVar[str | None] = None
    classifier: Any
    cv: Any
    score_type: str | None
    random_state: Seed
    n_jobs: int | None
    classes_: Array
    _seed: int

    # What a method writes.

    def _learn(self, validation: Labelled) -> None:
        """Learn from held-out scores (or features), which are in `validation.X`.

        With `cv=None` and a method that does not need them, `validation.X` is None.
        """

    def _embed(self, scores: Matrix) -> Matrix:
        """Whatever can be computed once for each row: an array or CSR matrix, row by row."""
        return scores

    def _solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        """Shares of shape (samples, classes).

        `training` is None, or holds new weights of the validation rows for each sample.
        """
        raise NotImplementedError

    def _moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        """For the delta method: the features whose means are matched, near `shares`."""
        raise NotImplementedError

    def _check_options(self) -> None:
        """Refuse bad options before any classifier is fitted."""

    def _notes(self) -> tuple[str, ...]:
        """Lines for the summary."""
        return ()

    # What a method may replace.

    def _source(self) -> str:
        return self.traits.source

    def _cov_types(self) -> tuple[str, ...]:
        return self.traits.cov_types

    def _needs_validation(self) -> bool:
        return self.traits.needs_validation

    def _constraints(self) -> Constraints:
        return Constraints.none(len(self.classes_))

    def _values_per_sample(self, rows: Matrix) -> int:
        """Roughly how many numbers `_solve` holds for each sample, beyond its rows."""
        return len(self.classes_) * (rows.shape[1] if rows.ndim == 2 else len(self.classes_))

    def _fit_scorer(
        self, data: Labelled, held_out: Labelled | None
    ) -> tuple[Scorer, Labelled | None]:
        """A function from the user's rows to scores, and held-out labelled scores."""
        source = self._source()
        if source in FEATURE_SOURCES:
            if held_out is not None:
                raise ValueError(f"{type(self).__name__} has no classifier to validate.")
            tidy = source == "features"
            encoder = TableEncoder(scale=tidy, impute=tidy).fit(data.X)
            return FeatureScorer(encoder), data.with_rows(encoder.transform(data.X))
        return fit_output_scorer(
            self.classifier,
            data,
            source,
            cv=self.cv,
            score_type=self.score_type,
            held_out=held_out,
            seed=self._seed,
            n_jobs=self.n_jobs,
        )

    def _evidence(self, validation: Labelled) -> Matrix:
        """Held-out scores with a column for each class, to judge whether they tell anything."""
        if self._source() in FEATURE_SOURCES:
            return discriminant_scores(validation, self._embed(validation.X))
        scores = validation.X
        return indicator_rows(scores, validation.n_classes) if scores.ndim == 1 else scores
