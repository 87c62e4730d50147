"""A binary classifier's error rates at every threshold, and the policies that choose among them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pyquant._ext.sweep import tally_probabilities
from pyquant._typing import Floats, Ints
from pyquant.scores.precomputed import EXACT, PrecomputedOutput
from pyquant.scores.scorers import Scorer

# Rates that differ by less are equal. This also absorbs rounding, and the trace of weight that a
# resample leaves on the rows that it misses.
SAME_RATE = 1e-8
LEAST_GAP = 0.25  # of tpr − fpr, in MS2


@dataclass(frozen=True, eq=False)
class Rates:
    """The true and false positive rates at ascending thresholds."""

    tpr: Floats
    fpr: Floats

    @classmethod
    def of(cls, passed: Ints, labels: Ints, weights: Floats, count: int) -> Self:
        """From labelled rows, each positive at the first `passed` of `count` thresholds."""
        masses = np.bincount(2 * passed + labels, weights, 2 * count + 2).reshape(-1, 2)
        at_least = masses[::-1].cumsum(axis=0)[::-1]
        return cls(at_least[1:, 1] / at_least[0, 1], at_least[1:, 0] / at_least[0, 0])

    @property
    def gap(self) -> Floats:
        return self.tpr - self.fpr


def adjusted_shares(count: float, fpr: float, tpr: float) -> Floats:
    """Both classes' shares by the adjusted count, clipped."""
    second = min(max((count - fpr) / (tpr - fpr), 0.0), 1.0)
    return np.array([1 - second, second])


def tally_supplied(scorer: Scorer, X: Any, threshold: float) -> tuple[float, float] | None:
    """The second probability's mean, and how often it reaches `threshold`, in one reading.

    None unless `X` is a plain array of precomputed probabilities that need no mending.
    """
    output = getattr(scorer, "output", None)
    if not isinstance(output, PrecomputedOutput) or output.kind != "probability":
        return None
    plain = type(X) is np.ndarray and X.ndim == output.width == 2 and X.dtype == float
    if not (plain and X.flags.c_contiguous and X.flags.aligned):
        return None
    return tally_probabilities(X, threshold, EXACT[X.dtype])


def _best(rates: Rates, cost: Floats) -> Ints:
    """The least cost. Ties go to the greatest tpr − fpr, and then to the lowest threshold."""
    gap = rates.gap
    usable = np.flatnonzero(abs(gap) > SAME_RATE)
    for values in (cost, -gap):
        usable = usable[values[usable] <= values[usable].min(initial=np.inf) + SAME_RATE]
    return usable[:1]


def half_of_positives(rates: Rates) -> Ints:
    return _best(rates, abs(rates.tpr - 0.5))


def widest_gap(rates: Rates) -> Ints:
    return _best(rates, -rates.gap)


def equal_errors(rates: Rates) -> Ints:
    return _best(rates, abs(1 - rates.tpr - rates.fpr))


def any_gap(rates: Rates) -> Ints:
    return np.flatnonzero(abs(rates.gap) > SAME_RATE)


def wide_gaps(rates: Rates) -> Ints:
    wide = np.flatnonzero(rates.gap > LEAST_GAP + SAME_RATE)
    return wide if len(wide) else widest_gap(rates)


# A policy gives the ascending positions of its thresholds; none if tpr = fpr everywhere.
Policy = Callable[[Rates], Ints]
