"""Intervals that also hold what another assumption would give."""

from dataclasses import dataclass

import numpy as np

from pyquant._typing import Floats
from pyquant.inference.intervals import AlteredIntervals


@dataclass(frozen=True, eq=False)
class StretchedIntervals(AlteredIntervals):
    """Those that hold `inner` when it is moved by any one fraction of `shifts`.

    The shifts are signed, so a difference of estimates has the difference of their shifts.
    `moves` is how far the reported estimates lie from those that `inner` belongs to.
    """

    shifts: Floats
    moves: Floats
    lower: Floats
    upper: Floats

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        low, high = self.inner.bounds(alpha)
        ends = low + np.minimum(self.shifts, 0), high + np.maximum(self.shifts, 0)
        low, high = np.clip(ends, self.lower, self.upper)
        return low, high

    def nearest(self, values: Floats, centres: Floats) -> Floats:
        """The `values` to test against `inner`, after the shift that favours them most."""
        reach = np.minimum(self.shifts, 0), np.maximum(self.shifts, 0)
        return values - np.clip(values - centres, *reach)
