"""Label shift estimation with an incremental update of the prior."""

from collections.abc import Iterator
from dataclasses import KW_ONLY

import numpy as np

from pyquant._typing import Floats, Matrix, Table
from pyquant.data.checks import check_choice, check_number
from pyquant.data.labels import one_hot
from pyquant.data.parameters import with_options
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.equation import Traits
from pyquant.inference.delta import allow_for_bias
from pyquant.inference.strategies import Allowance
from pyquant.methods.base import ClassifierQuantifier
from pyquant.methods.likelihood import LikelihoodQuantifier
from pyquant.scores.scorers import OutputScorer

ROWS_AT_ONCE = 512
LEAST_COUNT = 1e-12  # for a row that only a class not yet counted can explain


@with_options
class LEIP(LikelihoodQuantifier, ClassifierQuantifier):
    """Label shift estimation with incremental prior update: a count under a prior that is built
    up from the surest rows.

    The rows of highest confidence, max_k P(k|x), are counted by their likeliest class. The others
    follow one by one, the surest first: each joins the class with the greatest c_k P(k|x)/π_k, for
    the counts c so far and the training shares π. Then all rows are classified again under the
    final counts, and the estimate is the share of each class among them.

    It counts hard labels, so it is biased toward the commonest class where the classes overlap.
    Its intervals allow for that, by holding those of the likelihood.

    Parameters
    ----------
    tau : float or None
        The confidence from which a row is counted at once. None takes a part of each sample, as
        large as the least held-out recall or precision of any class.
    threshold_mode : "recall" or "precision"
        Which of those two.
    count_smoothing : float
        Rows that each class's count starts from.

    References
    ----------
    Zhang, Batista and Kanhere (2025). Label shift estimation with incremental prior update. SIAM
    International Conference on Data Mining.

    Examples
    --------
    >>> import pyquant as pq
    >>> cancer = pq.datasets.load_breast_cancer()
    >>> pq.LEIP().fit(cancer[::2], "label").predict(cancer[1::2]).round(1)
    array([0.6, 0.4])
    """

    traits = Traits(
        "likelihood", "probability", resamples_training=False, cov_types=("bootstrap", "refit")
    )

    _: KW_ONLY
    tau: float | None = None
    threshold_mode: str = "recall"
    count_smoothing: float = 0.0

    def check_options(self) -> None:
        check_choice("threshold_mode", self.threshold_mode, ("recall", "precision"))
        check_number("count_smoothing", self.count_smoothing, 0, 1e12)
        if self.tau is not None:
            check_number("tau", self.tau, 0, 1)

    def learn(self, validation: Labelled) -> None:
        assert isinstance(self.fitted_.scorer, OutputScorer)
        self._prior = self.fitted_.scorer.prior
        self.held_out_densities = self.class_densities(validation.X)
        predicted, weights = validation.X.argmax(axis=1), validation.weights
        classes = validation.labels if self.threshold_mode == "recall" else predicted
        totals = np.bincount(classes, weights)
        right = np.bincount(classes, weights * (predicted == validation.labels))
        self._sure_part = (right[totals > 0] / totals[totals > 0]).min()

    def class_densities(self, rows: Matrix) -> Floats:
        return rows / self._prior

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        if samples.weights is not None and samples.weights.min() < 0:
            raise ValueError("LEIP cannot take negative weights. Calibrate by raking.")
        return np.array(
            [
                self._count(rows[positions[weights > 0]], weights[weights > 0], size)
                for (positions, weights), size in zip(samples, samples.sizes, strict=True)
            ]
        )

    def _count(self, posteriors: Floats, weights: Floats, size: float) -> Floats:
        confidence, k = posteriors.max(axis=1), len(self.classes_)
        order = np.argsort(-confidence, kind="stable")
        posteriors, confidence = posteriors[order], confidence[order]
        weights = weights[order] / weights.sum() * size
        tau = self.tau
        if tau is None:
            last = weights.cumsum().searchsorted(self._sure_part * (size - 1) + 1e-9, "right")
            tau = confidence[min(last, len(weights) - 1)]
        sure = max(1, int((confidence >= tau).sum()))
        counts = np.full(k, max(self.count_smoothing, LEAST_COUNT), dtype=float)
        counts += np.bincount(posteriors[:sure].argmax(axis=1), weights[:sure], k)
        densities = self.class_densities(posteriors)
        for first in range(sure, len(weights), ROWS_AT_ONCE):
            part = slice(first, first + ROWS_AT_ONCE)
            counts = _count_in_turn(densities[part], weights[part], counts)
        return np.bincount((densities * counts).argmax(axis=1), weights, k) / weights.sum()

    def allowances(self, X: Table) -> Iterator[Allowance]:
        yield allow_for_bias

    def notes(self) -> tuple[str, ...]:
        return (
            "LEIP counts predicted labels. Its standard errors leave out that bias; its intervals "
            "allow for it, by holding those of the likelihood.",
        )


def _count_in_turn(densities: Floats, weights: Floats, counts: Floats) -> Floats:
    """The counts after each row has joined its best class under the counts before it.

    All rows are labelled at once until nothing changes. A label depends only on those before it,
    so each round settles at least one more, and in practice a few rounds settle all.
    """
    labels = (densities * counts).argmax(axis=1)
    while True:
        running = np.vstack([counts, one_hot(labels, len(counts)) * weights[:, None]]).cumsum(0)
        labels, before = (densities * running[:-1]).argmax(axis=1), labels
        if np.array_equal(labels, before):
            return running[-1]
