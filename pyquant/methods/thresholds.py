"""Adjusted counts at thresholds chosen for a stable correction (Forman 2006)."""

from typing import ClassVar

import numpy as np

from pyquant._ext.binning import bin_codes
from pyquant._ext.sweep import median_adjusted_count
from pyquant._typing import Array, Floats, Ints, Matrix, Table
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.design.stratified import TRACE_WEIGHT
from pyquant.equation import Moments, Traits
from pyquant.errors import IdentificationWarning, warn
from pyquant.matching import sweeps
from pyquant.matching.sweeps import Policy, Rates, adjusted_shares
from pyquant.methods.base import ClassifierQuantifier
from pyquant.scores.identification import fold_codes
from pyquant.scores.scorers import OutputScorer

SELECTION_FOLDS = 10


class ThresholdQuantifier(ClassifierQuantifier):
    """The median of (q − fpr)/(tpr − fpr), clipped to [0, 1], over a policy's thresholds.

    Every distinct held-out score is a candidate, except where tpr = fpr. A row is positive if its
    score is at least the threshold. The score is the second class's decision value, or else its
    probability. If no candidate is left, the estimate is the training shares.

    Attributes
    ----------
    thresholds_, tpr_, fpr_ : arrays of shape (chosen thresholds,)
    """

    policy: ClassVar[Policy]
    reduction = "counts"

    def point_estimate(self, X: Table) -> Floats:
        cuts, tpr, fpr = self.thresholds_, self.tpr_, self.fpr_
        if len(cuts) == 1 and (tally := sweeps.tally_supplied(self.fitted_.scorer, X, cuts.item())):
            return adjusted_shares(tally[1], fpr.item(), tpr.item())
        if not len(cuts):
            return super().point_estimate(X)
        # For a single sample, sorting its scores costs less than ranking each among the candidates.
        scores = np.sort(self._score(self.fitted_.scorer(X)))
        counts = 1 - scores.searchsorted(cuts) / len(scores)
        adjusted = np.sort((counts - fpr) / (tpr - fpr)).clip(0, 1)
        second = (adjusted[len(cuts) // 2] + adjusted[(len(cuts) - 1) // 2]) / 2
        return np.array([1 - second, second])

    def _score(self, scores: Floats) -> Floats:
        if (
            isinstance(self.fitted_.scorer, OutputScorer)
            and self.fitted_.scorer.output.kind == "decision"
        ):
            return scores[:, 1] / 2 - scores[:, 0] / 2  # two logits say something only together
        return np.asarray(scores[:, 1], dtype=float)

    def learn(self, validation: Labelled) -> None:
        self._candidates = np.unique(self._score(validation.X))
        self._passed = self.embed(validation.X)
        rates, chosen = self._choose(validation.design.weights)
        self.thresholds_ = self._candidates[chosen]
        self.tpr_, self.fpr_ = rates.tpr[chosen], rates.fpr[chosen]
        self._chosen_below = self._count_below(chosen)

    def embed(self, scores: Matrix) -> Matrix:
        """How many candidates each row's score reaches."""
        column, ends = np.zeros(1, dtype=np.int64), np.array([0, len(self._candidates)])
        values = np.ascontiguousarray(self._score(scores))[:, None]
        return bin_codes(values, column, self._candidates, ends, False)[:, 0]

    def values_per_sample(self, rows: Matrix) -> int:
        """None are held, but a long sweep must return now and then to let Ctrl-C through."""
        return 2 + len(self.tpr_) // 16

    def _choose(self, weights: Floats) -> tuple[Rates, Ints]:
        rates = Rates.of(
            self._passed, self.fitted_.validation.labels, weights, len(self._candidates)
        )
        return rates, type(self).policy(rates)

    def _count_below(self, chosen: Ints) -> Array:
        """Maps the number of candidates that a row reaches to the number of chosen ones."""
        marks = np.zeros(len(self._candidates) + 1, dtype=np.int32)
        marks[chosen + 1] = 1
        return marks.cumsum(dtype=np.int32)

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        if training is None:
            return self._sweep(self._chosen_below.take(rows), samples, self.tpr_, self.fpr_)
        shares = []
        for sample, (_, weights) in zip(samples.batches(1), training, strict=True):
            rates, chosen = self._choose(weights)
            passed = self._count_below(chosen).take(rows)
            shares.append(self._sweep(passed, sample, rates.tpr[chosen], rates.fpr[chosen]))
        return np.concatenate(shares)

    def _sweep(self, passed: Array, samples: Samples, tpr: Floats, fpr: Floats) -> Floats:
        if not len(tpr):
            return np.tile(self.training_shares_, (len(samples), 1))
        threads = samples.threads(samples.entries + 2 * len(samples) * len(tpr))
        second = median_adjusted_count(passed, samples, tpr, fpr, threads)
        return np.column_stack([1 - second, second])

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        """Each row is judged at a threshold chosen without it, as a chosen one flatters itself."""
        data = self.fitted_.validation
        folds, training = fold_codes(data, SELECTION_FOLDS), np.empty(len(data))
        positive = np.zeros(len(self._candidates) + 1)
        for fold in range(SELECTION_FOLDS):
            held = folds == fold
            chosen = self._choose(data.design.weights * np.where(held, TRACE_WEIGHT, 1))[1]
            own = self._count_below(chosen)
            training[held] = own[self._passed[held]]
            positive += own * held.mean()
        return Moments(*(np.column_stack([1 - z, z]) for z in (training, positive[rows])))


def _traits(*cov_types: str) -> Traits:
    return Traits("thresholds", "decision", multiclass=False, cov_types=cov_types)


class T50(ThresholdQuantifier):
    """The adjusted count at the threshold whose tpr is nearest one half (Forman 2006).

    Ties go to the greatest tpr − fpr, then to the lowest threshold. For two classes. `thresholds_`,
    `tpr_` and `fpr_` hold the choice.

    References
    ----------
    Forman (2006). Quantifying trends accurately despite classifier error and class imbalance. ACM
    Conference on Knowledge Discovery and Data Mining.
    """

    traits = _traits("delta", "bootstrap", "refit")
    policy = sweeps.half_of_positives


class MAX(ThresholdQuantifier):
    """The adjusted count at the threshold with the greatest tpr − fpr (Forman 2006).

    Ties go to the lowest threshold. Otherwise as `T50`.

    References
    ----------
    Forman (2006). Quantifying trends accurately despite classifier error and class imbalance. ACM
    Conference on Knowledge Discovery and Data Mining.
    """

    traits = _traits("delta", "bootstrap", "refit")
    policy = sweeps.widest_gap


class X(ThresholdQuantifier):
    """The adjusted count at the threshold where fpr is nearest 1 − tpr (Forman 2006).

    Otherwise as `T50`.

    References
    ----------
    Forman (2006). Quantifying trends accurately despite classifier error and class imbalance. ACM
    Conference on Knowledge Discovery and Data Mining.
    """

    traits = _traits("delta", "bootstrap", "refit")
    policy = sweeps.equal_errors


class MS(ThresholdQuantifier):
    """Median sweep (Forman 2006): the median of the clipped adjusted counts at all thresholds.

    The thresholds are the distinct held-out scores at which tpr and fpr differ. For two classes.

    References
    ----------
    Forman (2006). Quantifying trends accurately despite classifier error and class imbalance. ACM
    Conference on Knowledge Discovery and Data Mining.
    """

    traits = _traits("bootstrap", "refit")
    policy = sweeps.any_gap


class MS2(ThresholdQuantifier):
    """Median sweep over the thresholds at which tpr − fpr exceeds 0.25 (Forman 2006).

    If there is none, it warns and uses the threshold of `MAX`. Otherwise as `MS`.

    References
    ----------
    Forman (2006). Quantifying trends accurately despite classifier error and class imbalance. ACM
    Conference on Knowledge Discovery and Data Mining.
    """

    traits = _traits("bootstrap", "refit")
    policy = sweeps.wide_gaps

    def learn(self, validation: Labelled) -> None:
        super().learn(validation)
        if not (self.tpr_ - self.fpr_ > sweeps.LEAST_GAP + sweeps.SAME_RATE).any():
            warn(
                f"No threshold has tpr − fpr above {sweeps.LEAST_GAP}, so MS2 uses the one where "
                "it is greatest. Use a better classifier.",
                IdentificationWarning,
            )
