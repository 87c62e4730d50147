"""Cost methods that correct for the classifier's precision."""

from dataclasses import KW_ONLY

import numpy as np

from pyquant._typing import Array, Floats
from pyquant.data.checks import check_choice, check_count, check_number
from pyquant.data.parameters import with_options
from pyquant.design.labelled import Labelled
from pyquant.matching import sweeps
from pyquant.tasks.base import ratio
from pyquant.tasks.cost import SCORE_IGNORES_COST, BiasedCostQuantifier
from pyquant.tasks.cost_base import Cases, NoEstimateError

POLICIES = {"X": sweeps.equal_errors, "T50": sweeps.half_of_positives, "MAX": sweeps.widest_gap}
ROUNDING = 1e-6


class PrecisionCorrected(BiasedCostQuantifier):
    """Corrects the average cost of the rows above a threshold for the negatives among them."""

    _binary = True
    _caveat = SCORE_IGNORES_COST

    def learn(self, validation: Labelled) -> None:
        self._candidates = np.unique(self._margins(validation.X)[:, 1])
        self._passed = self.embed(validation.X)

    def embed(self, scores: Floats) -> Array:
        """How many candidate thresholds each row's score reaches."""
        return np.searchsorted(self._candidates, self._margins(scores)[:, 1], side="right")

    def _rates(self, training: Floats) -> sweeps.Rates:
        labels = self.fitted_.validation.labels
        return sweeps.Rates.of(self._passed, labels, training, len(self._candidates))

    def _above(self, passed: Array, values: Floats | None) -> Floats:
        """The sum of `values` over the rows at or above each threshold."""
        return np.bincount(passed, values, len(self._candidates) + 1)[:0:-1].cumsum()[::-1]

    def _average_above(self, cases: Cases, values: Floats) -> Floats:
        return ratio(*(self._above(cases.rows, w) for w in (cases.weights * values, cases.weights)))

    def _corrected(self, cases: Cases, share: float, rates: sweeps.Rates) -> Floats:
        """p × C⁺ at each threshold: `PCAQ`'s formula times p, which holds at p = 0 and 1 too."""
        predicted = share * rates.tpr + (1 - share) * rates.fpr
        excess = predicted * self._average_above(cases, cases.costs) - rates.fpr * cases.mean
        gap = rates.tpr - rates.fpr
        return ratio(excess, np.where(gap > ROUNDING, gap, 0))

    def _positive_cost(self, cases: Cases, share: float, rates: sweeps.Rates) -> float:
        raise NotImplementedError

    def _cost_per_row(self, cases: Cases, shares: Floats, training: Floats) -> Floats:
        positive = self._positive_cost(cases, shares[1], self._rates(training))
        return np.array([cases.mean - positive, positive])

    def _bounded(self, cost_per_row: Floats, cases: Cases) -> Floats:
        return np.clip(cost_per_row, 0, cases.mean)


@with_options
class PCAQ(PrecisionCorrected):
    """The precision-corrected average quantifier (Forman 2008). Binary.

    With C₀ the average cost of the predicted positives, Pr their precision at the estimated share
    p, and C the average of all rows, C⁺ = ((1 − p)C₀ − (1 − Pr)C)/(Pr − p).

    Parameters
    ----------
    policy : "X", "T50" or "MAX"
        Chooses the threshold, as the quantifier of that name does.

    References
    ----------
    Forman (2008). Quantifying counts and costs via classification. Data Mining and Knowledge
    Discovery 17(2).
    """

    _: KW_ONLY
    policy: str = "X"

    def check_options(self) -> None:
        check_choice("policy", self.policy, POLICIES)

    def _positive_cost(self, cases: Cases, share: float, rates: sweeps.Rates) -> float:
        chosen = POLICIES[self.policy](rates)
        if not (rates.tpr[chosen] - rates.fpr[chosen] > ROUNDING).any():
            raise NoEstimateError(
                "At the chosen threshold the classifier is no better than chance, so its precision "
                "cannot be corrected."
            )
        found = self._corrected(cases, share, rates)[chosen[0]]
        if np.isnan(found):
            raise NoEstimateError(
                "No row with a cost is predicted positive at the chosen threshold, so PCAQ has no "
                "average cost to correct. Use ClassTotals."
            )
        return float(found)


@with_options
class MSPCAQ(PrecisionCorrected):
    """Median sweep of PCAQ (Forman 2008): its median over thresholds. Binary.

    Every distinct held-out score with tpr > fpr is a threshold, unless one of three rules drops it.

    Parameters
    ----------
    min_predicted : int
        The fewest target rows with a cost that must be predicted positive.
    max_width : float or None
        How many times wider than the narrowest one a threshold's interval for C⁺ may be.
    min_validation : int
        The fewest held-out rows predicted positive, from which the precision comes.

    References
    ----------
    Forman (2008). Quantifying counts and costs via classification. Data Mining and Knowledge
    Discovery 17(2).
    """

    _: KW_ONLY
    min_predicted: int = 30
    max_width: float | None = 2.0
    min_validation: int = 30

    def check_options(self) -> None:
        check_count("min_predicted", self.min_predicted)
        check_count("min_validation", self.min_validation)
        if self.max_width is not None:
            check_number("max_width", self.max_width, 1)

    def _positive_cost(self, cases: Cases, share: float, rates: sweeps.Rates) -> float:
        found = self._corrected(cases, share, rates)
        kept = ~np.isnan(found) & (self._above(self._passed, None) >= self.min_validation)
        kept &= self._above(cases.rows, cases.counts) > self.min_predicted - ROUNDING
        if not kept.any():
            raise NoEstimateError(
                f"No threshold with tpr > fpr predicts {self.min_predicted:g} target rows with a "
                f"cost and {self.min_validation:g} held-out rows positive. Lower min_predicted or "
                "min_validation, or use ClassTotals."
            )
        if self.max_width is not None:
            errors = self._errors(cases, share, rates, np.median(found[kept]))
            kept &= errors <= self.max_width * errors[kept].min() + ROUNDING * cases.mean
        return float(np.median(found[kept]))

    def _errors(self, cases: Cases, share: float, rates: sweeps.Rates, total: float) -> Floats:
        """Delta-method errors of p × C⁺ at each threshold, for a given p, if `total` is true."""
        tpr, fpr, costs = rates.tpr, rates.fpr, cases.costs - cases.mean
        predicted, above = share * tpr + (1 - share) * fpr, self._average_above(cases, costs)
        spread = self._average_above(cases, costs**2) - above**2
        target = predicted * (ratio(predicted, self._above(cases.rows, cases.weights)) - 2 * fpr)
        variance = (target * spread + fpr**2 * (cases.weights @ costs**2)) / cases.counts.sum()
        negatives, positives = self.fitted_.validation.class_sizes
        above += cases.mean
        variance += (share * above - total) ** 2 * tpr * (1 - tpr) / positives
        variance += ((1 - share) * above - cases.mean + total) ** 2 * fpr * (1 - fpr) / negatives
        return ratio(np.sqrt(np.maximum(variance, 0)), tpr - fpr)


@with_options
class MMAQ(PrecisionCorrected):
    """The mixture model average quantifier (Forman 2008). Binary.

    C⁺ is the intercept of the least-squares line C_t/Pr_t = C⁺ + C⁻(1 − Pr_t)/Pr_t over the
    thresholds t, where C_t is the average cost above t and Pr_t the precision there.

    Parameters
    ----------
    min_predicted : int
        A threshold needs this many target rows with a cost above it.

    References
    ----------
    Forman (2008). Quantifying counts and costs via classification. Data Mining and Knowledge
    Discovery 17(2).
    """

    _: KW_ONLY
    min_predicted: int = 30

    def check_options(self) -> None:
        check_count("min_predicted", self.min_predicted)

    def _positive_cost(self, cases: Cases, share: float, rates: sweeps.Rates) -> float:
        enough = self._above(cases.rows, cases.counts) > self.min_predicted - ROUNDING
        kept = enough & (rates.tpr > ROUNDING)
        odds = rates.fpr[kept] / rates.tpr[kept]
        if not kept.any() or np.ptp(odds) < ROUNDING:
            raise NoEstimateError(
                f"MMAQ needs two thresholds of different precision that predict "
                f"{self.min_predicted:g} rows with a cost positive. Lower min_predicted, or use "
                "ClassTotals."
            )
        # The formula times p: the same line, with the intercept p × C⁺.
        heights = self._average_above(cases, cases.costs)[kept] * (share + (1 - share) * odds)
        return float(np.polynomial.polynomial.polyfit(odds, heights, 1)[0])
