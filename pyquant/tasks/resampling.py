"""Standard errors of any statistic of the weights of the target rows and the training rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyquant._typing import Floats
from pyquant.data.checks import check_count
from pyquant.design.covariance import Covariance
from pyquant.design.stratified import Design
from pyquant.design.surveys import pooled_df, replicate_weights
from pyquant.design.target import Target
from pyquant.errors import IdentificationWarning, warn
from pyquant.inference.intervals import LimitedIntervals, WaldIntervals
from pyquant.inference.request import Uncertainty
from pyquant.limits import MAX_REPLICATES

TARGET_ONLY_REPLICATES = 50  # enough to split the variance into its two parts
WEIGHTS_AT_ONCE = 500_000
MOST_FAILURES = 0.1  # past this share of resamples without an estimate, the rest mislead

# Weights of shape (samples, target rows) and (samples, training rows) give (samples, estimates),
# with NaN where there is none.
Statistic = Callable[[Floats, Floats], Floats]


def replicate_count(replicates: Any, default: int) -> int:
    if replicates is None:
        return default
    return check_count("replicates", replicates, 20, MAX_REPLICATES)


def replicate_seeds(seed: int, count: int) -> Any:
    """A row of seeds for the target and one for the training rows."""
    return np.random.SeedSequence(seed).generate_state(2 * count, np.uint64).reshape(2, count)


def resample(
    statistic: Statistic, target: Design, training: Design, seeds: Any, *, both: bool = True
) -> Floats:
    """The statistic under bootstrap weights of the target rows and, if `both`, the training's."""
    size, parts = max(1, WEIGHTS_AT_ONCE // (len(target) + len(training))), []
    for first in range(0, seeds.shape[1], size):
        own, other = np.ascontiguousarray(seeds[:, first : first + size])
        weights = (
            replicate_weights(training, other) if both else np.tile(training.weights, (len(own), 1))
        )
        parts.append(statistic(replicate_weights(target, own), weights))
    return np.concatenate(parts)


def group_df(target: Target, per_group: int) -> Floats:
    """The target's degrees of freedom behind each estimate. Weightless rows give none."""
    used = (design.take(np.flatnonzero(design.weights)) for design in target.group_designs)
    return np.repeat([design.degrees_of_freedom for design in used], per_group)


def wald_uncertainty(
    estimates: Floats,
    both: Floats,
    target_only: Floats,
    *,
    df: tuple[Any, Any],
    limits: tuple[Any, Any],
    sources: tuple[str, ...],
) -> Uncertainty:
    """From replicates of shape (replicates, estimates), whose first ones pair with `target_only`.

    `df` are the training rows' and the target's; `limits` are the least and greatest true values.
    """
    failed = np.isnan(both).mean(axis=0)
    covariance = Covariance.of_replicates(both)
    variance = covariance.diagonal()
    paired = _centred(both[: len(target_only)] - target_only)
    parts = np.array([paired.var(axis=0), _centred(target_only).var(axis=0)])
    parts = variance * np.divide(parts, parts.sum(0), out=0 * parts, where=parts.any(axis=0))
    dfs, (lower, upper) = (
        np.array([np.broadcast_to(value, estimates.shape) for value in pair], dtype=float)
        for pair in (df, limits)
    )
    unknown = (failed > MOST_FAILURES) | (dfs.min(axis=0) < 1)
    unknown |= (variance == 0) & ((estimates == lower) | (estimates == upper))
    if unknown.any():
        warn(
            f"{unknown.sum():,} of the estimates rest on so few rows, or stay so firmly at a "
            "limit, that resampling cannot judge them. Their standard errors are too small, and "
            "their intervals are open.",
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
