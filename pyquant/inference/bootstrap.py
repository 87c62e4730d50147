"""Resampling: both sets of rows with the classifier held fixed, or with it refitted."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed

from pyquant._progress import progress
from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.design.covariance import Covariance
from pyquant.design.labelled import Labelled
from pyquant.design.resamples import Resamples
from pyquant.design.samples import Samples
from pyquant.design.stratified import Design
from pyquant.design.surveys import half_sample, pooled_df
from pyquant.errors import mute_warnings
from pyquant.inference import curves
from pyquant.inference.delta import target_source, training_df
from pyquant.inference.intervals import ScoreIntervals
from pyquant.inference.linearisation import linearise
from pyquant.inference.request import Method, Request, Uncertainty, split_by_group
from pyquant.matching.simplex import project

BOOTSTRAP_REPLICATES = 500
REFIT_REPLICATES = 100
TARGET_ONLY_REPLICATES = 100  # enough to split the variance into its two parts
WEIGHTS_AT_ONCE = 3_000_000

Refit = Callable[[Labelled], tuple[Method, Matrix]]


@dataclass(frozen=True, eq=False)
class Replicates:
    """Arrays of shape (replicates, groups × classes), and where the intervals are centred."""

    both: Floats
    target_only: Floats
    centres: Floats
    slack: Floats


def bootstrap(request: Request) -> Uncertainty:
    """Resample the target rows and the validation outputs.

    Where a method cannot be solved again for new training weights at little cost, those weights
    act through its linearisation.
    """
    request = _as_resampled(request)
    count, training = request.replicates or BOOTSTRAP_REPLICATES, request.training
    design = training.design.stratified_by(training.labels)
    groups = [] if request.resamples_training else linearise(request)
    residuals = [np.asarray(group.training_residuals) for group in groups]
    both, seeds = [], _seeds(request.seed, count)
    for batch in _batches(request, count):
        resampled = Resamples(design, seeds[1, batch], request.n_jobs)
        given = resampled if request.resamples_training else None
        shares = _solve_replicates(
            request, request.method, request.group_rows, seeds[0, batch], given
        )
        for g, own in enumerate(residuals):
            errors = resampled.class_means(own, training.labels, shares.shape[2])
            shares[:, g] -= request.estimates[g] @ errors
        both.append(shares.reshape(len(shares), -1))
    centres, slack = request.estimates.ravel(), np.zeros(request.estimates.size)
    if groups:
        centres = np.concatenate([group.centre for group in groups])
        slack = np.concatenate([group.slack for group in groups])
    replicates = Replicates(np.concatenate(both), _target_only(request, seeds[0]), centres, slack)
    return _summarise(request, replicates, "the training rows, with the classifier held fixed")


def refit(request: Request, data: Labelled, fit_again: Refit) -> Uncertainty:
    """Fit the whole method on random halves of the training rows, and resample the target."""
    request = _as_resampled(request)
    seeds = _seeds(request.seed, request.replicates or REFIT_REPLICATES)
    fits = Parallel(request.n_jobs, prefer="threads", return_as="generator")(
        delayed(_refit_once)(request, data, fit_again, pair) for pair in seeds.T
    )
    both = list(progress(fits, "Refitting", seeds.shape[1]))
    estimates = request.estimates.ravel()
    replicates = Replicates(
        np.array(both), _target_only(request, seeds[0]), estimates, 0 * estimates
    )
    return _summarise(request, replicates, "the training rows, with everything refitted")


def _as_resampled(request: Request) -> Request:
    """For the sample's own shares, the variance of drawing its classes is subtracted afterwards.

    Strata would have removed an unknown part of that already, so the rows are drawn without them.
    """
    target = request.target
    if request.estimand == "population" or target.design.strata is None:
        return request
    return replace(request, target=replace(target, design=replace(target.design, strata=None)))


def _refit_once(request: Request, data: Labelled, fit_again: Refit, seeds: Array) -> Floats:
    with mute_warnings():
        half = data.take(_half_with_every_class(data, seeds[1]))
        try:
            method, rows = fit_again(half)
        except ValueError as error:
            raise ValueError(
                f"cov_type='refit' fits again on half of the training rows, which failed: {error}"
            ) from error
        return _solve_replicates(
            request, method, split_by_group(rows, request.target), seeds[:1]
        ).ravel()


def _half_with_every_class(data: Labelled, seed: int) -> Ints:
    rng, design = np.random.default_rng(seed), data.design.stratified_by(data.labels)
    for _ in range(100):
        rows = half_sample(design, rng, least=1 if data.design.is_complex else 2)
        if len(np.unique(data.labels[rows])) == data.n_classes:
            return rows
    raise ValueError("Half of the training clusters never hold every class; use another cov_type.")


def _seeds(seed: int, count: int) -> Array:
    """A seed for the target and one for the training rows, in each replicate."""
    return np.random.SeedSequence(seed).generate_state(2 * count, np.uint64).reshape(2, count)


def _batches(request: Request, count: int) -> list[slice]:
    size = max(2, WEIGHTS_AT_ONCE // (len(request.target.design) + len(request.training)))
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def _solve_replicates(
    request: Request,
    method: Method,
    group_rows: list[Matrix],
    seeds: Array,
    training: Samples | None = None,
) -> Floats:
    """Of shape (seeds, groups, classes). Groups share each draw, as they may share clusters."""
    target = request.target
    drawn = Resamples(target.design, seeds, request.n_jobs)
    by_group: list[Samples] = [drawn]
    if target.keys is not None:
        weights = drawn.weights.reshape(len(seeds), -1)
        by_group = [
            Samples.weighted(weights[:, rows], size, request.n_jobs)
            for rows, size in zip(target.members, request.sizes, strict=True)
        ]
    shares = [
        method._solve_in_batches(rows, own, training)
        for rows, own in zip(group_rows, by_group, strict=True)
    ]
    return np.stack(shares, axis=1)


def _target_only(request: Request, seeds: Array) -> Floats:
    count = min(len(seeds), TARGET_ONLY_REPLICATES)
    shares = [
        _solve_replicates(request, request.method, request.group_rows, seeds[batch])
        for batch in _batches(request, count)
    ]
    return np.concatenate(shares).reshape(count, -1)


def _variance_of_true_shares(request: Request) -> Floats:
    """What resampling the target would give if its classes were known: Σ w²(y − p)² / (Σ w)²."""
    shares, heavy = request.estimates, request.estimates.copy()
    for own, (rows, design, _) in zip(heavy, request.groups(), strict=True):
        if request.estimand == "sample" and design.is_uneven:
            squared = Samples.weighted(design.squared_weights, design.effective_size)
            own[:] = request.method._solve_in_batches(rows, squared)[0]
    return (heavy * (1 - shares) ** 2 + (1 - heavy) * shares**2) / request.sizes[:, None]


def _target_df(request: Request, group: Design) -> float:
    """Without clusters, a group with one row in each stratum still has a measurable variance."""
    if group.clusters is not None:
        return group.degrees_of_freedom
    return min(
        replace(group, strata=None).degrees_of_freedom, request.target.design.degrees_of_freedom
    )


def _summarise(request: Request, replicates: Replicates, training_source: str) -> Uncertainty:
    estimates, k = request.estimates.ravel(), request.training.n_classes
    training, sizes = request.training, np.repeat(request.sizes, k)
    covariance = Covariance.of_replicates(replicates.both)
    variance = covariance.diagonal()
    paired = replicates.both[: len(replicates.target_only)] - replicates.target_only
    parts = np.array([paired.var(axis=0, ddof=1), replicates.target_only.var(axis=0, ddof=1)])
    from_training = variance * np.divide(
        parts[0], parts.sum(axis=0), out=np.zeros_like(variance), where=parts.any(axis=0)
    )
    # A boundary squashes one side of the replicates, so the wider side sets the interval.
    deviations = replicates.both - estimates
    sides = [(np.maximum(sign * deviations, 0) ** 2).mean(axis=0) for sign in (1, -1)]
    binomial = _variance_of_true_shares(request).ravel()
    beyond_binomial = np.maximum(2 * np.maximum(*sides) - binomial, from_training)
    unseen = curves.unseen_spread(training.class_sizes)
    curve = beyond_binomial[:, None] * curves.CONSTANT + np.concatenate(
        [curves.training_curve(unseen, shares, training.class_sizes) for shares in request.interior]
    )
    if request.estimand == "population":
        curve += curves.BINOMIAL / sizes[:, None]
        wanted = np.maximum(variance, np.where(sizes < 2, 1 / 4, 0))
    else:
        noise = variance * np.sqrt(2 / len(replicates.both))
        curve += noise[:, None] * curves.CONSTANT
        wanted = np.maximum(variance - binomial, np.maximum(from_training, noise))
    scale = np.sqrt(np.divide(wanted, variance, out=np.zeros_like(wanted), where=variance > 0))
    covariance = covariance.scaled(scale) + Covariance.of_variances(wanted * (variance == 0))
    by_class = (request.interior**2 / training.class_units).T
    target_df = [_target_df(request, design) for design in request.target.group_designs]
    df = np.repeat([training_df(training, by_class), target_df], k, axis=1)
    pooled = pooled_df(np.array([from_training, np.maximum(variance - from_training, 0)]), df)
    pooled = np.where(df[1] < 1, 0, 1 / (1 / pooled + 1 / len(replicates.both)))
    intervals = ScoreIntervals(estimates, replicates.centres, curve, pooled, replicates.slack)
    from_target = Covariance.of_replicates(replicates.target_only)
    scale = np.sqrt(np.maximum(wanted - from_training, 0) / np.maximum(parts[1], 1e-300))
    return Uncertainty(
        covariance,
        from_training,
        intervals,
        (target_source(request), training_source),
        centres=project(replicates.centres.reshape(-1, k)).ravel(),
        target_covariance=from_target.scaled(scale),
    )
