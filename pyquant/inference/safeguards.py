"""Checks that every strategy's intervals go through before they reach a result."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyquant._typing import Array
from pyquant.data.checks import listing
from pyquant.design.base import Design
from pyquant.design.covariance import Covariance
from pyquant.errors import AssumptionWarning, IdentificationWarning, warn
from pyquant.inference.intervals import Intervals, LimitedIntervals, ScoreIntervals, critical_values
from pyquant.inference.request import Request, Uncertainty
from pyquant.inference.simplex_bounds import within_simplex

BIAS_LEVEL = 0.001
WIDE = 0.2


def safeguard(request: Request, uncertainty: Uncertainty, unrecognised: Array) -> Uncertainty:
    """Open the intervals of classes that nothing identifies, apply the user's bounds, and narrow
    wide intervals to what the other shares leave."""
    lower, upper = np.tile(request.equation.share_constraints().ranges, request.target.n_groups)
    in_training, in_target = _too_few_clusters(request, uncertainty)
    untrained = np.tile(unrecognised | in_training, request.target.n_groups)
    unknown = untrained | in_target
    if isinstance(uncertainty.intervals, ScoreIntervals):
        _report_doubts(request, uncertainty.intervals, unknown)
    # An unknown share has at least the variance of one that is uniform within its limits.
    shortfall = unknown * np.maximum(
        (upper - lower) ** 2 / 12 - uncertainty.covariance.diagonal(), 0
    )
    if request.adjusted and isinstance(uncertainty.intervals, ScoreIntervals):
        # Replicates that all end on one boundary do not make the estimate exact.
        flat = (uncertainty.covariance.diagonal() < 1e-12) & (upper > lower + 1e-9) & ~unknown
        shortfall += flat * uncertainty.intervals.variance_at(request.estimates.ravel())
    from_target = Covariance.of_variances(shortfall * ~untrained)
    target = uncertainty.target_covariance
    limited = replace(
        uncertainty,
        covariance=uncertainty.covariance + Covariance.of_variances(shortfall),
        training_variance=uncertainty.training_variance + shortfall * untrained,
        intervals=LimitedIntervals(uncertainty.intervals, unknown, lower, upper),
        target_covariance=None if target is None else target + from_target,
    )
    return replace(limited, intervals=narrowed(request, limited, unknown))


def narrowed(request: Request, uncertainty: Uncertainty, unknown: Any = False) -> Intervals:
    """Within the simplex. Only intervals that confused classes make wide have anything to gain."""
    shape, intervals = request.estimates.shape, uncertainty.intervals
    if shape[1] < 3:
        return intervals
    low, high = intervals.bounds(0.05)
    least = np.maximum(WIDE, 4 / np.sqrt(request.sizes))  # twice a perfect count's
    wide = (high - low > np.repeat(least, shape[1])) | unknown
    if not wide.any():
        return intervals
    scores: Any = intervals
    while hasattr(scores, "inner"):
        scores = scores.inner
    if not (request.adjusted and isinstance(scores, ScoreIntervals)):
        return within_simplex(request, uncertainty, wide.reshape(shape))
    doubtful = (unknown | (scores.slack > 0)).reshape(shape)
    centres = scores.centres.reshape(shape)
    return within_simplex(request, uncertainty, wide.reshape(shape), (centres, doubtful))


def _too_few_clusters(request: Request, uncertainty: Uncertainty) -> tuple[bool, Array]:
    """Whether the training rows, and each estimate's target rows, have no measurable variance."""

    def lacking(design: Design) -> bool:
        clustered = design.clusters is not None and design.observations > 1
        return clustered and design.degrees_of_freedom < 1

    in_training = request.adjusted and lacking(request.training.design)
    in_target = np.repeat(
        list(map(lacking, request.target.group_designs)), request.training.n_classes
    )
    if request.estimand == "sample":  # which only resampling ties to the clusters
        in_target &= uncertainty.intervals.df < 1
    if in_training or in_target.any():
        rows, keys = "The training rows" if in_training else "The target rows", request.target.keys
        if keys is not None and not in_training:
            names = keys[in_target[:: request.training.n_classes]]
            rows = f"The rows of group {listing(key[0] if len(key) == 1 else key for key in names)}"
        warn(
            f"{rows} lie in one cluster, or in one of each stratum, so their error cannot be "
            "measured and the intervals are 0 to 1. To estimate each cluster's own shares, leave "
            "out clusters=.",
            IdentificationWarning,
        )
    return in_training, in_target


def _report_doubts(request: Request, intervals: ScoreIntervals, unknown: Array) -> None:
    def classes(marked: Array) -> Array:
        return request.training.classes[(marked & ~unknown).reshape(request.estimates.shape).any(0)]

    if len(alike := classes(intervals.slack > 0.1)):
        warn(
            f"The held-out outputs cannot separate class {listing(alike)} from a mixture of the "
            "others, so the intervals are widened.",
            IdentificationWarning,
        )
    reach = critical_values(intervals.df, BIAS_LEVEL / len(unknown))
    reach = reach * np.sqrt(intervals.variance_at(intervals.estimates)) + intervals.slack
    if len(outside := classes(abs(np.clip(intervals.centres, 0, 1) - intervals.centres) > reach)):
        warn(
            f"The target's outputs would need a share below 0 or above 1 for {listing(outside)}, "
            "by more than chance explains. The error rates of the training rows do not hold in "
            "the target, so the estimate and its interval may both be wrong.",
            AssumptionWarning,
        )
    if len(biased := classes(abs(np.clip(intervals.centres, 0, 1) - intervals.estimates) > reach)):
        warn(
            f"The held-out outputs point to another share than the estimate for {listing(biased)}: "
            "the probabilities are miscalibrated, or label shift does not hold. The intervals "
            "are widened to cover both.",
            AssumptionWarning,
        )
