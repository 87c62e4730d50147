"""Methods that train their own classifier with quantification in mind."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from joblib import Parallel, delayed

from pyquant._progress import progress
from pyquant._typing import Floats, Ints, Matrix, Table
from pyquant.data.checks import check_choice
from pyquant.data.tables import take_rows
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.equation import Traits
from pyquant.errors import mute_warnings
from pyquant.methods.base import Quantifier
from pyquant.methods.counting import PACC, PlainCount
from pyquant.scores.crossfit import Split, hold_out, make_splits, with_common_rows_in_sample
from pyquant.scores.scorers import Scorer

Train: TypeAlias = Callable[[Table, Ints, Floats], Scorer]


def learner_traits(family: str, *, multiclass: bool) -> Traits:
    return Traits(
        family,
        "features",
        multiclass=multiclass,
        adjusted=False,
        needs_validation=False,
        resamples_training=False,
    )


def adopted(method: Quantifier, scorer: Scorer, validation: Labelled) -> Quantifier:
    """`method`, fitted to held-out scores that another method is responsible for."""
    with mute_warnings():
        method.begin(validation.classes, validation.shares, 0)
        method.adopt(scorer, validation)
    return method


class Learner(PlainCount):
    """Counts the votes of the classifier that it trains.

    Parameters
    ----------
    adjust : bool
        Correct the count by the held-out error rates, as `ACC` does. Without it, the estimate is
        biased toward the training shares.
    cv : int, splitter, float or None
        How held-out votes are obtained: shuffled stratified folds, a splitter, or a held-out
        fraction. None skips them where the estimate does not need them.
    n_jobs : int or None
        Folds fitted at once.
    """

    adjust: bool

    def _trainer(self, X: Table) -> Train:
        """What to call with the rows, labels and weights of `X`, and of each of its folds.

        Its scorer gives votes of shape (rows, classes), which sum to one in each row. The weights
        have a mean of one. A fold may lack a class.
        """
        raise NotImplementedError

    def source(self) -> str:
        return "probability"

    def needs_validation(self) -> bool:
        return self.adjust

    def check_options(self) -> None:
        check_choice("adjust", self.adjust, (False, True))
        self.traits = replace(type(self).traits, adjusted=self.adjust)  # type: ignore[misc]

    def fit_scorer(
        self, data: Labelled, held_out: Labelled | None
    ) -> tuple[Scorer, Labelled | None]:
        cv: Any = self.cv
        if isinstance(cv, str):
            raise ValueError(f"Here cv must be a fold count, a splitter or a fraction, not {cv!r}.")
        if held_out is None and isinstance(cv, Real) and 0 < float(cv) < 1:
            fitting, scoring = hold_out(data, float(cv), self.seed_)
            data, held_out = data.take(fitting, "training"), data.take(scoring, "held-out")
        splits = [] if held_out is not None or cv is None else make_splits(cv, data, self.seed_)
        train = self._trainer(data.X)
        on_all_rows = partial(train, data.X, data.labels, data.weights)
        if not splits:
            scorer = on_all_rows()
            return scorer, None if held_out is None else held_out.with_rows(scorer(held_out.X))
        finished = Parallel(self.n_jobs, prefer="threads", return_as="generator")(
            delayed(_fit_fold)(train, data, split) for split in splits
        )
        counted = progress(finished, f"{type(self).__name__} folds", len(splits))
        scorers, votes = zip(*counted, strict=True)
        scored = np.concatenate([scoring for _, scoring in splits])
        order = np.argsort(scored)
        if len(scored) < len(data):
            data = data.take(scored[order], "cross-validated")
        scorer, held = self._pool(scorers) or on_all_rows(), np.concatenate(votes)[order]
        with_common_rows_in_sample(held, data.X, scorer)
        return scorer, data.with_rows(held)

    def _pool(self, folds: tuple[Any, ...]) -> Scorer | None:
        """The folds' scorers as one, if that is to take the place of one trained on all rows."""
        return None

    def learn(self, validation: Labelled) -> None:
        super().learn(validation)
        self._correction = adopted(PACC(), self.fitted_.scorer, validation) if self.adjust else None

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        if self._correction is None:
            return samples.means(rows)
        return self._correction.solve(rows, samples, training)

    def notes(self) -> tuple[str, ...]:
        return () if self.adjust else (f"{super().notes()[0]} adjust=True corrects it.",)


def _fit_fold(train: Train, data: Labelled, split: Split) -> tuple[Scorer, Floats]:
    fitting, scoring = split
    weights = data.design.weights[fitting]
    with mute_warnings():  # a category missing from one fold is no fault of the data
        scorer = train(take_rows(data.X, fitting), data.labels[fitting], weights / weights.mean())
        return scorer, scorer(take_rows(data.X, scoring))
