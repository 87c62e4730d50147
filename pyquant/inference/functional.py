"""Any statistic of the weights of the target rows and the training rows, with Wald intervals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyquant._typing import Floats
from pyquant.design.base import Design
from pyquant.design.covariance import Covariance
from pyquant.design.resamples import Resamples
from pyquant.design.signed import positive_part
from pyquant.design.surveys import pooled_df
from pyquant.design.target import Target
from pyquant.errors import IdentificationWarning, warn
from pyquant.inference.intervals import LimitedIntervals, WaldIntervals
from pyquant.inference.request import Uncertainty
from pyquant.inference.resampling import Statistic

MOST_FAILURES = 0.1  # past this share of resamples without an estimate, the rest mislead

# Weights of shape (samples, target rows) and (samples, training rows) give (samples, estimates),
# with NaN where there is none.
OfWeights = Callable[[Floats, Floats], Floats]


def group_df(target: Target, per_group: int) -> Floats:
    """The target's degrees of freedom behind each estimate. Weightless rows give none."""
    used = (design.take(np.flatnonzero(design.weights)) for design in target.group_designs)
    return np.repeat([design.degrees_of_freedom for design in used], per_group)


@dataclass(eq=False)
class Functional:
    """`df` are the training rows' and the target's; `limits` the least and greatest true values.

    `fit_half` gives, for a seed, the function and the training weights of a fit on half the rows.
    """

    function: OfWeights
    estimates: Floats
    target: Design
    training: Design
    replicates: int
    seed: int
    df: tuple[Any, Any]
    limits: tuple[Any, Any]
    sources: tuple[str, ...]
    fit_half: Callable[[int], tuple[OfWeights, Design]] | None = None
    n_jobs: int | None = None
    weights_at_once: int = 500_000

    def statistic(self, target: Resamples, training: Resamples | None) -> Floats:
        own = target.weights.reshape(len(target), -1)
        other = np.tile(self.training.weights, len(own)) if training is None else training.weights
        other = other.reshape(len(own), -1)
        if min(own.min(), other.min()) >= 0:
            return self.function(own, other)
        near = self.function(positive_part(own), positive_part(other))
        return 2 * near - self.function(abs(own), abs(other))

    def refitted(self, seed: int) -> Statistic:
        assert self.fit_half is not None
        function, training = self.fit_half(seed)
        return replace(self, function=function, training=training).statistic

    def summarise(self, both: Floats, target_only: Floats, refitted: bool) -> Uncertainty:
        estimates, sources = self.estimates, self.sources
        failed = np.isnan(both).mean(axis=0)
        covariance = Covariance.of_replicates(both)
        variance = covariance.diagonal()
        paired = _centred(both[: len(target_only)] - target_only)
        parts = np.array([paired.var(axis=0), _centred(target_only).var(axis=0)])
        parts = variance * np.divide(parts, parts.sum(0), out=0 * parts, where=parts.any(axis=0))
        dfs, (lower, upper) = (
            np.array([np.broadcast_to(value, estimates.shape) for value in pair], dtype=float)
            for pair in (self.df, self.limits)
        )
        unknown = (failed > MOST_FAILURES) | (dfs.min(axis=0) < 1)
        unknown |= (variance == 0) & ((estimates == lower) | (estimates == upper))
        if unknown.any():
            warn(
                f"{unknown.sum():,} of the estimates rest on so few rows, or stay so firmly at a "
                "limit, that resampling cannot judge them. Their standard errors are too small, "
                "and their intervals are open.",
                IdentificationWarning,
            )
        pooled = np.maximum(1 / (1 / np.maximum(pooled_df(parts, dfs), 1) + 1 / len(both)), 1)
        intervals = WaldIntervals(estimates, np.sqrt(variance), pooled)
        return Uncertainty(
            covariance, parts[0], LimitedIntervals(intervals, unknown, lower, upper), sources
        )


def _centred(replicates: Floats) -> Floats:
    """Deviations from each column's mean, and zero where there is no estimate."""
    known = ~np.isnan(replicates)
    means = np.nansum(replicates, axis=0) / np.maximum(known.sum(axis=0), 1)
    return np.where(known, replicates - means, 0)
