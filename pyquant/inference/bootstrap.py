"""Intervals for class shares from their replicates."""

from dataclasses import replace

import numpy as np

from pyquant._typing import Floats, Ints, Matrix
from pyquant.design.base import Design
from pyquant.design.covariance import Covariance
from pyquant.design.labelled import Labelled
from pyquant.design.resamples import Resamples
from pyquant.design.samples import Samples
from pyquant.design.stratified import StratifiedDesign
from pyquant.design.surveys import half_sample, pooled_df
from pyquant.equation import Equation, solve_in_batches, split_by_group
from pyquant.inference import curves
from pyquant.inference.delta import target_source, training_df
from pyquant.inference.finite import ROWS_AS_DRAWS, Superpopulation, census_draws
from pyquant.inference.intervals import ScoreIntervals
from pyquant.inference.linearisation import can_linearise, linearise
from pyquant.inference.request import Request, Uncertainty
from pyquant.inference.resampling import Statistic
from pyquant.matching.simplex import project

REPLICATES = {"bootstrap": 500, "refit": 100}


class ResampledShares:
    """Class shares under resampling.

    Where a method cannot be solved again for new training weights at little cost, those weights
    act through its linearisation.
    """

    weights_at_once = 3_000_000

    def __init__(self, request: Request, cov_type: str) -> None:
        self.request = request = _as_resampled(request)
        design = request.target.design
        self.target = design if can_linearise(request) else Superpopulation.of(design)
        self.training = request.training.design.stratified_by(request.training.labels)
        self.replicates = request.replicates or REPLICATES[cov_type]
        self.seed, self.n_jobs = request.equation.seed_, request.equation.n_jobs
        self.linear = cov_type == "bootstrap" and not request.equation.resamples_training()
        self.groups = linearise(request) if self.linear else []
        self.residuals = [np.asarray(group.training_residuals) for group in self.groups]

    def statistic(self, target: Resamples, training: Resamples | None) -> Floats:
        request, given = self.request, None if self.linear else training
        shares = self._solve(request.equation, request.group_rows, target, given)
        if training is not None:
            for g, own in enumerate(self.residuals):
                errors = training.class_means(own, request.training.labels, shares.shape[2])
                shares[:, g] -= request.estimates[g] @ errors
        return shares.reshape(len(shares), -1)

    def refitted(self, seed: int) -> Statistic:
        if self.request.refitting is None:
            raise ValueError(
                "cov_type='refit' needs the training rows, which are not stored with a model. "
                "Fit it again first."
            )
        data, fit = self.request.refitting
        half = data.take(_half_with_every_class(data, seed))
        try:
            equation, rows = fit(half)
        except ValueError as error:
            raise ValueError(
                f"cov_type='refit' fits again on half of the training rows, which failed: {error}"
            ) from error
        groups = split_by_group(rows, self.request.target)
        return lambda target, _: self._solve(equation, groups, target, None).reshape(1, -1)

    def summarise(self, both: Floats, target_only: Floats, refitted: bool) -> Uncertainty:
        centres, slack = self.request.estimates.ravel(), np.zeros(self.request.estimates.size)
        if self.groups:
            centres = np.concatenate([group.centre for group in self.groups])
            slack = np.concatenate([group.slack for group in self.groups])
        how = "everything refitted" if refitted else "the classifier held fixed"
        source = f"the training rows, with {how}"
        if self.target.fractions is not None:
            errors = census_draws(self.request, self.groups or linearise(self.request), len(both))
            both, target_only = both + errors, target_only + errors[: len(target_only)]
        found = _summarise(self.request, both, target_only, centres, slack, source)
        return replace(found, notes=(ROWS_AS_DRAWS,) * isinstance(self.target, Superpopulation))

    def _solve(
        self, equation: Equation, groups: list[Matrix], drawn: Resamples, training: Samples | None
    ) -> Floats:
        """Of shape (resamples, groups, classes). Groups share each draw, as they may clusters."""
        target = self.request.target
        by_group: list[Samples] = [drawn]
        if target.keys is not None:
            weights = drawn.weights.reshape(len(drawn), -1)
            by_group = [
                Samples.weighted(weights[:, rows], size, self.n_jobs)
                for rows, size in zip(target.members, self.request.sizes, strict=True)
            ]
        shares = [
            solve_in_batches(equation, rows, own, training)
            for rows, own in zip(groups, by_group, strict=True)
        ]
        return np.stack(shares, axis=1)


def _as_resampled(request: Request) -> Request:
    """For the sample's own shares, the variance of drawing its classes is subtracted afterwards.

    Strata would have removed an unknown part of that already, so the rows are drawn without them.
    """
    target = request.target
    if request.estimand == "population" or not target.design.is_complex:
        return request
    return replace(request, target=replace(target, design=_unstratified(target.design)))


def _unstratified(design: Design) -> Design:
    return StratifiedDesign(design.weights, design.counts, None, design.clusters)


def _half_with_every_class(data: Labelled, seed: int) -> Ints:
    rng, design = np.random.default_rng(seed), data.design.stratified_by(data.labels)
    for _ in range(100):
        rows = half_sample(design, rng, least=1 if data.design.is_complex else 2)
        if len(np.unique(data.labels[rows])) == data.n_classes:
            return rows
    raise ValueError("Half of the training clusters never hold every class; use another cov_type.")


def _variance_of_true_shares(request: Request) -> Floats:
    """What resampling the target would give if its classes were known: Σ w²(y − p)² / (Σ w)²."""
    shares, heavy = request.estimates, request.estimates.copy()
    for own, (rows, design, _) in zip(heavy, request.groups(), strict=True):
        if request.estimand == "sample" and design.is_uneven:
            squared = Samples.weighted(design.squared_weights, design.effective_size)
            own[:] = solve_in_batches(request.equation, rows, squared)[0]
    return (heavy * (1 - shares) ** 2 + (1 - heavy) * shares**2) / request.sizes[:, None]


def _target_df(request: Request, group: Design) -> float:
    """Without clusters, a group with one row in each stratum still has a measurable variance."""
    if group.clusters is not None:
        return group.degrees_of_freedom
    return min(_unstratified(group).degrees_of_freedom, request.target.design.degrees_of_freedom)


def _summarise(
    request: Request,
    both: Floats,
    target_only: Floats,
    centres: Floats,
    slack: Floats,
    training_source: str,
) -> Uncertainty:
    estimates, k = request.estimates.ravel(), request.training.n_classes
    training, sizes = request.training, np.repeat(request.sizes, k)
    covariance = Covariance.of_replicates(both)
    variance = covariance.diagonal()
    paired = both[: len(target_only)] - target_only
    parts = np.array([paired.var(axis=0, ddof=1), target_only.var(axis=0, ddof=1)])
    from_training = variance * np.divide(
        parts[0], parts.sum(axis=0), out=np.zeros_like(variance), where=parts.any(axis=0)
    )
    # A boundary squashes one side of the replicates, so the wider side sets the interval.
    deviations = both - estimates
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
        noise = variance * np.sqrt(2 / len(both))
        curve += noise[:, None] * curves.CONSTANT
        wanted = np.maximum(variance - binomial, np.maximum(from_training, noise))
    scale = np.sqrt(np.divide(wanted, variance, out=np.zeros_like(wanted), where=variance > 0))
    covariance = covariance.scaled(scale) + Covariance.of_variances(wanted * (variance == 0))
    by_class = (request.interior**2 / training.class_units).T
    target_df = [_target_df(request, design) for design in request.target.group_designs]
    df = np.repeat([training_df(training, by_class), target_df], k, axis=1)
    pooled = pooled_df(np.array([from_training, np.maximum(variance - from_training, 0)]), df)
    pooled = np.where(df[1] < 1, 0, 1 / (1 / pooled + 1 / len(both)))
    intervals = ScoreIntervals(estimates, centres, curve, pooled, slack)
    from_target = Covariance.of_replicates(target_only)
    scale = np.sqrt(np.maximum(wanted - from_training, 0) / np.maximum(parts[1], 1e-300))
    return Uncertainty(
        covariance,
        from_training,
        intervals,
        (target_source(request), training_source),
        centres=project(centres.reshape(-1, k)).ravel(),
        target_covariance=from_target.scaled(scale),
    )
