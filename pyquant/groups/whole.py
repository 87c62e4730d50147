"""A method's allowance for a shift of the whole target, handed down to its groups."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyquant._typing import Floats
from pyquant.design.covariance import Covariance
from pyquant.design.target import Target
from pyquant.groups.correction import Corrected, correct_by_common_rates, nearest_shares
from pyquant.inference import curves
from pyquant.inference.intervals import ScoreIntervals
from pyquant.inference.linearisation import linearise
from pyquant.inference.request import Request
from pyquant.inference.strategies import Allowance, infer


@dataclass(frozen=True, eq=False)
class WholeTarget:
    """What a method's own allowances do to all the rows together, which every group inherits.

    Made group by group, they would take a difference in error rates for a further shift.
    """

    pull: Floats
    recentring: Floats
    covariance: Floats
    notes: tuple[str, ...]
    sources: tuple[str, ...]

    @classmethod
    def of(cls, request: Request, allowances: list[Allowance]) -> Self:
        target = Target(request.target.design, 0 * request.target.codes)
        estimates = request.equation.estimate_groups(request.rows, target)
        whole = replace(request, target=target, estimates=estimates)
        (linear,) = linearise(whole)
        plain = correct_by_common_rates(whole, [linear]).uncertainty
        allowed = infer(whole, "delta", allowances)
        before, after = (np.array(own.intervals.bounds(0.05)) for own in (plain, allowed))
        values, axes = np.linalg.eigh((allowed.covariance - plain.covariance).dense())
        covariance = (axes * np.maximum(values, 0)) @ axes.T
        # Intervals with heavy tails are wider than their variance says.
        widening = (np.ptp(after, axis=0) ** 2 - np.ptp(before, axis=0) ** 2) / 3.92**2
        shortfall = max((widening - covariance.diagonal()).mean(), 0)
        covariance += shortfall * (np.eye(len(values)) - 1 / len(values)) / (1 - 1 / len(values))
        pull = estimates[0] - linear.centre
        recentring = (after - before).mean(axis=0) + linear.centre.clip(0, 1) - linear.centre
        added = tuple(source for source in allowed.sources if source not in plain.sources)
        return cls(pull, recentring, covariance, allowed.notes, added)

    def applied(self, request: Request, corrected: Corrected) -> Corrected:
        count, base = request.target.n_groups, corrected.uncertainty
        intervals = base.intervals
        assert isinstance(intervals, ScoreIntervals)
        values, axes = np.linalg.eigh(self.covariance)
        common = Covariance.of_factor(np.tile(axes * np.sqrt(np.maximum(values, 0)), (count, 1)))
        centres = corrected.centres + self.pull
        estimates, variances = nearest_shares(request, centres), common.diagonal()
        intervals = replace(
            intervals,
            estimates=estimates.ravel(),
            centres=(corrected.centres + self.recentring).ravel(),
            curves=intervals.curves + variances[:, None] * curves.CONSTANT,
        )
        uncertainty = replace(
            base,
            covariance=base.covariance + common,
            training_variance=base.training_variance + variances,
            intervals=intervals,
            centres=estimates.ravel(),
            sources=(*base.sources, *self.sources),
        )
        return replace(corrected, estimates=estimates, centres=centres, uncertainty=uncertainty)
