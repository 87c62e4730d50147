"""Negative weights, for estimators that take none.

A likelihood with negative weights has no maximum, and a histogram no distance. But the weights w⁺
lie midway between |w| and w, so an estimate is extrapolated from the first two. That is exact for a
weighted mean, and right to first order for any smooth estimator.
"""

from collections.abc import Callable

import numpy as np

from pyquant._typing import Floats
from pyquant.design.resamples import Resamples
from pyquant.design.samples import Samples
from pyquant.design.stratified import TRACE_WEIGHT, StratifiedDesign


def positive_part(weights: Floats) -> Floats:
    return np.maximum(weights, -TRACE_WEIGHT * weights)


def is_signed(samples: Samples | None) -> bool:
    if isinstance(samples, Resamples) and type(samples.design) is StratifiedDesign:
        return bool(samples.design.weights.min() < 0)  # without drawing them
    return samples is not None and samples.weights is not None and bool(samples.weights.min() < 0)


def extrapolated(
    solve: Callable[[Samples, Samples | None], Floats], target: Samples, training: Samples | None
) -> tuple[Floats, Floats]:
    """The estimates under w⁺ and under w, for an estimator that ignores the weights' scale."""
    near, far = (
        solve(_with(change, target), training and _with(change, training))
        for change in (positive_part, np.abs)
    )
    if target.weights is None:
        return near, 2 * near - far
    sums, sizes = (
        np.add.reduceat(own, target.offsets[:-1]) for own in (target.weights, abs(target.weights))
    )
    # A replicate can leave a small group no weight to speak of.
    return near, near + (near - far) * (sizes / np.maximum(sums, sizes / 20))[:, None]


def _with(change: Callable[[Floats], Floats], samples: Samples) -> Samples:
    weights = None if samples.weights is None else change(samples.weights)
    return Samples(samples.offsets, samples.rows, weights, samples.sizes, samples.n_jobs)
