"""Intervals between the quantiles of draws of shares."""

from dataclasses import dataclass

import numpy as np

from pyquant._typing import Floats

HAIR = 0.02  # of an interval's width


@dataclass(frozen=True, eq=False)
class QuantileIntervals:
    """Equal-tailed, from `draws` of shape (draws, n), and stretched to hold the estimates.

    An end within a hair of 0 or 1 goes there: no draw can show that a class is absent.
    """

    draws: Floats
    estimates: Floats

    @property
    def df(self) -> Floats:
        return np.full(len(self.estimates), np.inf)

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        low, high = np.quantile(self.draws, [alpha / 2, 1 - alpha / 2], axis=0, method="weibull")
        hair = HAIR * (high - low)
        low, high = np.where(low < hair, 0, low), np.where(high > 1 - hair, 1, high)
        return np.minimum(low, self.estimates), np.maximum(high, self.estimates)
