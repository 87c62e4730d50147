"""Score intervals for a mean of predictions plus a mean of residuals."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pyquant._typing import Array, Floats
from pyquant.inference.intervals import critical_values


@dataclass(frozen=True, eq=False)
class AuditIntervals:
    """The shares θ that a test does not reject: Δ² ≤ t² V(θ), where Δ = θ − estimate.

    V(θ) is the variance that the estimate would have if θ were true. The residuals would then have
    had another mean square: √(m² + 2msΔ + h²Δ²), if its two tails are tilted as Poisson counts of
    errors in each direction are. This is Wilson's interval when the model is useless, and close to
    Tango's for paired proportions when it is nearly always right. It stays open where no error has
    been seen.

    A count of a few errors is skewed, so that such a test rejects too often on the side where V is
    smaller. That end is moved out by Cornish and Fisher's term, (z² − 1)/6 × |dV/dθ|, as in Gart
    and Nam (1988).

    Attributes
    ----------
    estimates, variances : (n,)
    moments : (4, n)
        Of the residuals: their mean, their mean square m, the slope s of their squares on them,
        and the ratio h of the standard deviations of those two.
    steps : (2, n)
        How far one more error among the labels would move the estimate, down and up.
    table_steps : (n,)
        Likewise for one more row of the table, or 0 where those very rows are of interest.
    possible_ends : (2, n) or None
        Where no label speaks against a share of 0, and of 1, so that no test can reject it.
    """

    estimates: Floats
    variances: Floats
    moments: Floats
    steps: Floats
    table_steps: Floats
    df: Floats
    possible_ends: Array | None = None

    def _variance_at(self, shares: Floats) -> tuple[Floats, Floats]:
        """V and its slope, for shares below and above the estimates, of shape (2, n)."""
        gaps, (mean, square, slope, ratio) = shares - self.estimates, self.moments
        tilted = np.sqrt(np.maximum(square**2 + 2 * square * slope * gaps + (ratio * gaps) ** 2, 0))
        # Errors upward and downward each come and go with their own step.
        step, uneven = self.steps.mean(axis=0), (self.steps[1] - self.steps[0]) / 2
        of_labels = step * (tilted - square - gaps * (2 * mean + gaps)) + uneven * gaps
        of_table = self.table_steps * gaps * (1 - shares - self.estimates)
        rise = (square * slope + ratio**2 * gaps) / np.maximum(tilted, 1e-12) - 2 * (mean + gaps)
        rise = step * rise + uneven + self.table_steps * (1 - 2 * shares)
        return np.maximum(self.variances + of_labels + of_table, 0), rise

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        critical = critical_values(self.df, alpha)
        inside = np.tile(self.estimates, (2, 1))
        outside = np.zeros_like(inside) + np.array([[0.0], [1.0]])
        limits, skew = outside, max(special.ndtri(alpha / 2) ** 2 - 1, 0) / 6 * (1 - 2 * outside)

        def accepted(shares: Floats) -> Array:
            variances, rise = self._variance_at(shares)
            reach = critical * np.sqrt(variances) + np.maximum(skew * rise, 0)
            return (abs(shares - self.estimates) <= reach) | (self.df < 1)

        for _ in range(44):
            middle = (inside + outside) / 2
            keep = accepted(middle)
            inside, outside = np.where(keep, middle, inside), np.where(keep, outside, middle)
        reached = outside == limits
        if self.possible_ends is not None:
            reached |= self.possible_ends
        low, high = np.where(reached, limits, inside)
        return low, high
