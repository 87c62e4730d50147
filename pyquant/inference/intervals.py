"""Intervals at any level, from a few stored numbers."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from pyquant._typing import Array, Floats
from pyquant.inference.curves import value_at


class Intervals(Protocol):
    @property
    def df(self) -> Floats:
        """Degrees of freedom of each variance."""

    def bounds(self, alpha: float) -> tuple[Floats, Floats]: ...


def critical_values(df: Floats, alpha: float) -> Floats:
    """Two-sided t quantiles; with less than one degree of freedom nothing is known."""
    return np.where(df > 0.999, special.stdtrit(np.clip(df, 1, 1e9), 1 - alpha / 2), 1e9)


@dataclass(frozen=True, eq=False)
class ScoreIntervals:
    """The shares θ that a test does not reject: (centre − θ)² ≤ t² V(θ).

    V(θ) = a(1 − θ)² + bθ(1 − θ) + cθ² is the variance that the estimate would have if θ were
    true. This is Wilson's interval when the classifier is perfect, and Fieller's when the
    uncertainty is all in its error rates.

    Attributes
    ----------
    estimates, centres : (n,)
        The method's estimates, and the bias-corrected ones that the test uses. The interval
        always reaches a standard error past the estimate as well.
    curves : (n, 3)
        a, b and c.
    slack : (n,)
        Added on both sides, for what the data cannot determine at any sample size.
    """

    estimates: Floats
    centres: Floats
    curves: Floats
    df: Floats
    slack: Floats

    def variance_at(self, shares: Floats) -> Floats:
        return value_at(self.curves, shares)

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        critical = critical_values(self.df, alpha)
        inside = np.tile(np.clip(self.centres, 0, 1), (2, 1))
        centres, outside = inside[0].copy(), np.zeros_like(inside) + np.array([[0.0], [1.0]])

        def accepted(shares: Floats) -> Array:
            return (centres - shares) ** 2 <= critical**2 * self.variance_at(shares)

        inside = np.where(accepted(outside), outside, inside)
        for _ in range(52):
            middle = (inside + outside) / 2
            keep = accepted(middle)
            inside, outside = np.where(keep, middle, inside), np.where(keep, outside, middle)
        reach = np.minimum(critical / 2, 1) * np.sqrt(self.variance_at(self.estimates))
        low = np.minimum(inside[0], self.estimates - reach) - self.slack
        high = np.maximum(inside[1], self.estimates + reach) + self.slack
        return np.clip(low, 0, 1), np.clip(high, 0, 1)


@dataclass(frozen=True, eq=False)
class PosteriorIntervals:
    """Shortest intervals of posterior `draws`, of shape (draws, n), that may end at 0 or 1."""

    draws: Floats

    @property
    def df(self) -> Floats:
        return np.full(self.draws.shape[1], np.inf)

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        ends = np.sort(self.draws, axis=0)
        count, columns = len(ends), np.arange(ends.shape[1])
        ends[0], ends[-1] = 0, 1  # the extreme draws stand for the boundaries
        span = min(int(np.ceil((1 - alpha) * count)), count - 1)
        widths = ends[span:] - ends[:-span]
        # Widths within the draws' own noise count as equal, and then a boundary is preferred.
        widths[[0, -1]] *= 1 - 0.5 / np.sqrt(count)
        first = widths.argmin(axis=0)
        return ends[first, columns], ends[first + span, columns]


@dataclass(frozen=True, eq=False)
class WaldIntervals:
    """estimate ± t × standard error, for quantities that are not shares."""

    estimates: Floats
    errors: Floats
    df: Floats

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        reach = critical_values(self.df, alpha) * self.errors
        return self.estimates - reach, self.estimates + reach


@dataclass(frozen=True, eq=False)
class AlteredIntervals:
    """Intervals made from `inner`, whose degrees of freedom they keep."""

    inner: Intervals

    @property
    def df(self) -> Floats:
        return self.inner.df


@dataclass(frozen=True, eq=False)
class LimitedIntervals(AlteredIntervals):
    """Other intervals, opened fully where `unknown`, and kept within known limits."""

    unknown: Array
    lower: Floats
    upper: Floats

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        low, high = self.inner.bounds(alpha)
        low, high = (
            np.where(self.unknown, self.lower, low),
            np.where(self.unknown, self.upper, high),
        )
        return np.clip(low, self.lower, self.upper), np.clip(high, self.lower, self.upper)


@dataclass(frozen=True, eq=False)
class SpanningIntervals:
    """The shortest intervals that hold both `own` and `other`."""

    own: Intervals
    other: Intervals

    @property
    def df(self) -> Floats:
        return self.own.df

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        lows, highs = zip(self.own.bounds(alpha), self.other.bounds(alpha), strict=True)
        return np.minimum(*lows), np.maximum(*highs)
