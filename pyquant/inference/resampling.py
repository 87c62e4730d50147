"""Replicates of any estimate: with the model held fixed, or fitted again."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from joblib import Parallel, delayed

from pyquant._progress import progress
from pyquant._typing import Array, Floats
from pyquant.data.checks import check_count
from pyquant.design.base import Design
from pyquant.design.resamples import Resamples
from pyquant.errors import mute_warnings
from pyquant.inference.request import Uncertainty
from pyquant.limits import MAX_REPLICATES

TARGET_ONLY_REPLICATES = 100  # enough to split the variance into its two parts

# Resamples of the target rows, and of the training rows or None, give (resamples, estimates).
Statistic = Callable[[Resamples, Resamples | None], Floats]


class Resampled(Protocol):
    """An estimate as a function of the weights of the target rows and the training rows."""

    target: Design
    training: Design
    replicates: int
    seed: int
    n_jobs: int | None
    weights_at_once: int

    def statistic(self, target: Resamples, training: Resamples | None) -> Floats: ...

    def refitted(self, seed: int) -> Statistic:
        """The statistic after a fit on a random half of the training rows."""

    def summarise(self, both: Floats, target_only: Floats, refitted: bool) -> Uncertainty:
        """From replicates, whose first ones pair with `target_only`."""


def replicate_count(replicates: Any, default: int) -> int:
    if replicates is None:
        return default
    return check_count("replicates", replicates, 20, MAX_REPLICATES)


def bootstrap(estimate: Resampled) -> Uncertainty:
    """Resample the target rows and the held-out outputs."""
    seeds = _seeds(estimate)
    both, target_only = _replicates(estimate, seeds), _target_only(estimate, seeds)
    return estimate.summarise(both, target_only, False)


def refit(estimate: Resampled) -> Uncertainty:
    """Fit everything on random halves of the training rows, and resample the target."""

    def replicate(pair: Array) -> Floats:
        with mute_warnings():
            drawn = Resamples(estimate.target, pair[:1], estimate.n_jobs)
            return estimate.refitted(pair[1])(drawn, None)

    seeds = _seeds(estimate)
    fits = Parallel(estimate.n_jobs, prefer="threads", return_as="generator")(
        delayed(replicate)(pair) for pair in seeds.T
    )
    both = np.concatenate(list(progress(fits, "Refitting", estimate.replicates)))
    return estimate.summarise(both, _target_only(estimate, seeds), True)


def _seeds(estimate: Resampled) -> Array:
    """A row of seeds for the target and one for the training rows."""
    seeds = np.random.SeedSequence(estimate.seed).generate_state(2 * estimate.replicates, np.uint64)
    return seeds.reshape(2, -1)


def _target_only(estimate: Resampled, seeds: Array) -> Floats:
    return _replicates(estimate, seeds[:1, :TARGET_ONLY_REPLICATES])


def _replicates(estimate: Resampled, seeds: Array) -> Floats:
    target, training, parts = estimate.target, estimate.training, []
    size = max(2, estimate.weights_at_once // (len(target) + len(training)))
    for first in range(0, seeds.shape[1], size):
        own, *other = np.ascontiguousarray(seeds[:, first : first + size])
        drawn = Resamples(training, other[0], estimate.n_jobs) if other else None
        parts.append(estimate.statistic(Resamples(target, own, estimate.n_jobs), drawn))
    return np.concatenate(parts)
