"""Intervals and joint tests for functions of several estimates.

The covariance alone is too small at a boundary or for a class that nothing identifies. So each
estimate also brings the *excess* by which its own interval reaches past centre ± t × error.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, special

from pyquant._typing import Floats, Matrix
from pyquant.design.covariance import Covariance
from pyquant.inference.intervals import Intervals, critical_values
from pyquant.inference.request import Uncertainty
from pyquant.inference.stretch import StretchedIntervals

LARGEST_RATIO = 1e12
LOOSER_LEVELS = (0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)


@dataclass(frozen=True, eq=False)
class Margins:
    """What each of the original estimates says on its own."""

    intervals: Intervals
    estimates: Floats
    centres: Floats
    errors: Floats

    @classmethod
    def of(cls, estimates: Floats, uncertainty: Uncertainty) -> "Margins":
        centres = estimates if uncertainty.centres is None else uncertainty.centres
        errors = np.sqrt(uncertainty.covariance.diagonal())
        return cls(uncertainty.intervals, estimates, centres, errors)

    def excess(self, alpha: float) -> tuple[Floats, Floats]:
        """Below and above, of shape (2, n); and the whole reach of shares that are unknown."""
        low, high = self.intervals.bounds(alpha)
        reach = np.array([self.centres - low, high - self.centres])
        beyond = np.maximum(reach - critical_values(self.intervals.df, alpha) * self.errors, 0)
        return beyond, np.where((low == 0) & (high == 1), reach, 0)


def _least_df(df: Floats, matrix: Matrix) -> Floats:
    rows, columns = matrix.nonzero()
    least = np.full(matrix.shape[0], np.inf)
    np.minimum.at(least, rows, df[columns])
    return least


def _linear_bounds(
    margins: Margins, excess: tuple[Floats, Floats], matrix: Matrix, errors: Floats, alpha: float
) -> tuple[Floats, Floats]:
    up, down = matrix.maximum(0), (-matrix).maximum(0)
    beyond, unknown = excess
    critical = critical_values(_least_df(margins.intervals.df, matrix), alpha)
    reach = np.sqrt((critical * errors) ** 2 + beyond**2 @ up.T**2 + beyond[::-1] ** 2 @ down.T**2)
    reach += unknown @ up.T + unknown[::-1] @ down.T
    centres, estimates = matrix @ margins.centres, matrix @ margins.estimates
    least = np.minimum(critical / 2, 1) * errors
    return (
        np.minimum(centres - reach[0], estimates - least),
        np.maximum(centres + reach[1], estimates + least),
    )


@dataclass(frozen=True, eq=False)
class ContrastIntervals:
    """For the rows of `matrix` times the estimates, which lie from `lower` to `upper`."""

    margins: Margins
    matrix: Matrix
    errors: Floats
    lower: Floats
    upper: Floats

    @property
    def df(self) -> Floats:
        return _least_df(self.margins.intervals.df, self.matrix)

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        excess = self.margins.excess(alpha)
        ends = np.array(_linear_bounds(self.margins, excess, self.matrix, self.errors, alpha))
        alone = (self.matrix != 0).sum(axis=1) == 1
        if alone.any():  # a multiple of one estimate keeps that estimate's interval
            own = np.array(self.margins.intervals.bounds(alpha))
            rows = self.matrix[np.flatnonzero(alone)]
            ends[:, alone] = np.sort(own[:, rows.nonzero()[1]] * rows.sum(axis=1), axis=0)
        low, high = np.clip(ends, self.lower, self.upper)
        return low, high


@dataclass(frozen=True, eq=False)
class RatioIntervals:
    """Fieller's: the ratios r ≥ 0 for which the interval of top − r × bottom holds zero.

    `top` and `bottom` select estimates; `cross` is the covariance of each pair.
    """

    margins: Margins
    top: Matrix
    bottom: Matrix
    cross: Floats

    @property
    def df(self) -> Floats:
        return _least_df(self.margins.intervals.df, self.top + self.bottom)

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        excess, variances = self.margins.excess(alpha), self.margins.errors**2
        above, below = self.top @ variances, self.bottom @ variances
        own_low = self.margins.intervals.bounds(alpha)[0]

        def search(side: int) -> Floats:
            logs = np.log(LARGEST_RATIO) * np.array([[-1.0], [1.0]]) + np.zeros(len(self.cross))
            for _ in range(50):
                middle = logs.mean(axis=0)
                r = np.exp(middle)
                errors = np.sqrt(np.maximum(above - 2 * r * self.cross + r**2 * below, 0))
                matrix = self.top - sparse.diags_array(r) @ self.bottom
                positive = _linear_bounds(self.margins, excess, matrix, errors, alpha)[side] > 0
                logs = np.where(positive, [middle, logs[1]], [logs[0], middle])
            return np.exp(logs.mean(axis=0))

        low, high = search(0), search(1)
        return (
            np.where((self.top @ own_low > 0) & (low > 2 / LARGEST_RATIO), low, 0),
            np.where((self.bottom @ own_low > 0) & (high < LARGEST_RATIO / 2), high, np.inf),
        )


def transform(
    estimates: Floats, uncertainty: Uncertainty, matrix: Matrix, limits: tuple[Floats, Floats]
) -> Uncertainty:
    """The uncertainty of `matrix @ estimates`."""
    if isinstance(own := uncertainty.intervals, StretchedIntervals):
        inner = replace(uncertainty, intervals=own.inner)
        inner = transform(estimates - own.moves, inner, matrix, limits)
        own = StretchedIntervals(inner.intervals, matrix @ own.shifts, matrix @ own.moves, *limits)
        return replace(inner, intervals=own)
    margins = Margins.of(estimates, uncertainty)
    covariance = uncertainty.covariance.transformed(matrix)
    errors = np.sqrt(covariance.diagonal())
    target, training = uncertainty.target_covariance, np.full(len(errors), np.nan)
    if target is not None:
        target = target.transformed(matrix)
        training = np.maximum(errors**2 - target.diagonal(), 0)
    return replace(
        uncertainty,
        covariance=covariance,
        training_variance=training,
        intervals=ContrastIntervals(margins, matrix, errors, *limits),
        centres=matrix @ margins.centres,
        target_covariance=target,
    )


def ratios(
    estimates: Floats, uncertainty: Uncertainty, top: Matrix, bottom: Matrix
) -> tuple[Floats, Uncertainty]:
    """Ratios of selected estimates. Where the divisor is zero, they have no standard error."""
    above, below = top @ estimates, bottom @ estimates
    with np.errstate(divide="ignore", invalid="ignore"):
        values = above / below
    defined = below > 0
    gradient = top - sparse.diags_array(np.where(defined, values, 0)) @ bottom
    gradient = sparse.diags_array(1 / np.where(defined, below, 1)) @ gradient
    linearised = transform(estimates, uncertainty, gradient, (values, values))
    variances = (top + bottom) @ uncertainty.covariance.diagonal()
    cross = (variances - uncertainty.covariance.transformed(top - bottom).diagonal()) / 2
    return values, replace(
        linearised,
        covariance=linearised.covariance + Covariance.of_variances(np.where(defined, 0, np.nan)),
        intervals=RatioIntervals(Margins.of(estimates, uncertainty), top, bottom, cross),
        centres=None,
    )


def pvalues(uncertainty: Uncertainty, values: Floats) -> Floats:
    """From t tests whose scale is the 95% interval's reach on the side of each tested value."""
    intervals, centres = uncertainty.intervals, uncertainty.centres
    assert centres is not None
    if isinstance(intervals, StretchedIntervals):
        values, intervals = intervals.nearest(values, centres), intervals.inner
    assert isinstance(intervals, ContrastIntervals)
    unlimited = replace(intervals, lower=values - np.inf, upper=values + np.inf)

    def reach_at(alpha: float) -> Floats:
        low, high = unlimited.bounds(alpha)
        return np.where(values < centres, centres - low, high - centres)

    # An interval that is cut off at a limit gives no scale: take the widest one that is not.
    reach, critical = reach_at(0.05), critical_values(intervals.df, 0.05)
    cut_off = (reach == reach_at(0.04)) & (intervals.errors > 0)
    for alpha in LOOSER_LEVELS:
        if not cut_off.any():
            break
        shorter = reach_at(alpha)
        freed = cut_off & (shorter < reach)
        scaled = shorter * critical / critical_values(intervals.df, alpha)
        reach, cut_off = np.where(freed, np.maximum(scaled, reach), reach), cut_off & ~freed
    # What is still cut off holds the values up to the limit at every level.
    reach = np.where(cut_off & (abs(centres - values) <= reach + 1e-12), np.inf, reach)
    distance = np.maximum(abs(centres - values) - 1e-12, 0) / np.maximum(reach, 1e-100)
    statistics = critical * distance
    tails = 2 * special.stdtr(np.clip(intervals.df, 1, 1e9), -statistics)
    return np.where(intervals.df < 1, 1.0, tails)


def guarded_covariance(estimates: Floats, uncertainty: Uncertainty, moves: Floats) -> Floats:
    """The covariance with the excess added. `moves` projects on the ways the estimates can vary."""
    beyond, unknown = Margins.of(estimates, uncertainty).excess(0.05)
    extra = (np.maximum(beyond, unknown).max(axis=0) / 1.96) ** 2 / moves.diagonal().clip(0.5)
    return uncertainty.covariance.dense() + (moves * extra) @ moves
