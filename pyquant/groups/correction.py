"""Shares corrected by each group's own error rates, with the error of those rates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from pyquant._typing import Floats, Ints
from pyquant.design.covariance import Covariance
from pyquant.groups.matching import SharedGroups
from pyquant.groups.rates import GroupRates, Shrinkage
from pyquant.inference import curves
from pyquant.inference.delta import delta_method, side_by_side, training_covariance
from pyquant.inference.intervals import ScoreIntervals
from pyquant.inference.linearisation import Linearisation
from pyquant.inference.request import Request, TargetSpread, Uncertainty
from pyquant.matching.losses import LeastSquares
from pyquant.matching.problems import Problems
from pyquant.matching.solver import Solver


@dataclass(frozen=True, eq=False)
class Corrected:
    """`centres` are unbiased, and may leave the simplex; both arrays are (groups, classes).

    `own_variance` is the part of the training error that no other group shares.
    `observed` gives the covariance that the target's rows show, with no guard for small groups.
    """

    estimates: Floats
    centres: Floats
    own_variance: Floats
    uncertainty: Uncertainty
    observed: Callable[[], Covariance]


def correct_by_common_rates(request: Request, linear: list[Linearisation]) -> Corrected:
    centres = np.array([group.centre for group in linear])
    estimates = nearest_shares(request, centres)
    uncertainty = delta_method(replace(request, estimates=estimates), linear)
    return Corrected(
        estimates, centres, 0 * centres, uncertainty, partial(_observed, request, linear)
    )


def correct_by_own_rates(
    request: Request, linear: list[Linearisation], groups: SharedGroups, anchored: bool
) -> tuple[Corrected, Shrinkage]:
    """Solve m = pM in each group, for its mean m of z and its own class means M.

    If `anchored`, the method's own estimates move by as much as M moves that solution.
    """
    residuals = [np.asarray(group.training_residuals) for group in linear]
    shrinkage = Shrinkage.learn(request.training, groups, residuals[request.sizes.argmax()])
    rates = list(map(shrinkage.rates, groups.of_target, residuals))
    means = np.array([own.means for own in rates])
    inverses, observed = np.linalg.pinv(means), np.array([group.centre for group in linear])
    metrics = np.array([_whitening(*pair) for pair in zip(rates, request.interior, strict=True)])
    whitened = np.einsum("gk,gkl->gl", observed, metrics)
    estimates = _least_squares(request, means @ metrics, whitened)
    if anchored:
        moved = request.estimates + estimates - _least_squares(request, metrics, whitened)
        estimates = nearest_shares(request, moved)
    rates = list(map(_rescaled_rates, rates, inverses))
    linear = list(map(partial(_rescaled, request.training.labels), linear, rates, inverses))
    spread = None if request.spread is None else partial(_rescaled_spread, request, inverses)
    request = replace(request, estimates=estimates, spread=spread)
    uncertainty, own = _with_error_of_rates(request, linear, rates, shrinkage, groups.of_target)
    centres = np.array([group.centre for group in linear])
    observed_spread = partial(_observed, request, linear)
    return Corrected(estimates, centres, own, uncertainty, observed_spread), shrinkage


def _observed(request: Request, linear: list[Linearisation]) -> Covariance:
    if request.spread is not None:
        return request.spread(request).covariance
    target = request.target
    residuals = side_by_side([group.target_residuals for group in linear], target.members)
    return target.design.mean_covariance(residuals, target.codes, request.training.n_classes)


def nearest_shares(request: Request, points: Floats) -> Floats:
    """On the simplex, and within the user's constraints."""
    return _least_squares(request, np.eye(points.shape[1])[None], points)


def _least_squares(request: Request, bases: Floats, observed: Floats) -> Floats:
    constraints, edges = request.equation.share_constraints(), np.array([0, observed.shape[1]])
    problems = Problems(bases, observed, edges, request.sizes, constraints)
    return Solver(LeastSquares(), constraints).solve(problems)


def _whitening(rates: GroupRates, shares: Floats) -> Floats:
    """By the covariance of a target row's z. It matters only where a share would be negative."""
    covariance = np.diag(shares) + np.tensordot(shares, rates.shared, 1)
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def _rescaled_rates(rates: GroupRates, inverse: Floats) -> GroupRates:
    own, shared = (inverse.T @ covariances @ inverse for covariances in (rates.own, rates.shared))
    return GroupRates(rates.means @ inverse, rates.departures @ inverse, own, shared)


def _rescaled(
    labels: Ints, linear: Linearisation, rates: GroupRates, inverse: Floats
) -> Linearisation:
    """In the z whose class means are unit vectors in this group, and with this group's spread."""
    own, shared = (np.einsum("jkk->j", covariances) for covariances in (rates.own, rates.shared))
    scales = np.sqrt(np.divide(own, shared, out=np.ones(len(own)), where=shared > 1e-12))
    return Linearisation(
        linear.centre @ inverse,
        np.asarray(linear.target_residuals) @ inverse,
        np.asarray(linear.training_residuals) @ inverse * scales[labels, None],
        np.maximum(np.einsum("jkk->jk", rates.own), 0),
        linear.slack,
    )


def _rescaled_spread(request: Request, inverses: Floats, _: Request) -> TargetSpread:
    """For a target in chunks, which keeps its design effects."""
    assert request.spread is not None
    before = request.spread(request)
    after = before.covariance.transformed(sparse.block_diag(list(inverses.transpose(0, 2, 1))))
    growth = after.diagonal() / np.maximum(before.covariance.diagonal(), 1e-300)
    shifts = np.einsum("gk,gkl->gl", before.shifts, inverses)
    return TargetSpread(after, before.independent * growth.reshape(shifts.shape), shifts)


def _with_error_of_rates(
    request: Request,
    linear: list[Linearisation],
    rates: list[GroupRates],
    shrinkage: Shrinkage,
    codes: Ints,
) -> tuple[Uncertainty, Floats]:
    """The delta method's, in which the posterior of the rates replaces the common rates' error."""
    base, training, shares = delta_method(request, linear), request.training, request.estimates
    sizes, weights = shrinkage.sizes[codes], shrinkage.weights[codes]
    noise = weights**2 / np.maximum(sizes, 1)
    of_common = shrinkage.of_common[codes]
    blocks, added = [], []
    for g, (own, p) in enumerate(zip(rates, shares, strict=True)):
        doubts = own.departures[:, :, None] * own.departures[:, None]
        independent = noise[g, :, None, None] * own.own
        independent += shrinkage.weight_variances[codes[g], :, None, None] * doubts
        # A group's effects may go the same way in every class, so they do not average out.
        aligned = shrinkage.unexplained[codes[g], :, None, None] * own.shared
        blocks.append(np.tensordot(p**2, independent, 1) + np.tensordot(p, aligned, 1))
        spread = np.einsum("jkk->jk", independent)
        spread = spread + noise[g, :, None] * curves.unseen_spread(sizes[g])
        spread += (of_common[g] - 1 / training.class_sizes)[:, None] * linear[g].spread
        added.append(
            curves.training_curve(np.maximum(spread, 0), request.interior[g], np.ones(len(p)))
            + curves.target_curve(np.einsum("jkk->jk", aligned), request.interior[g], 1)
        )
    counted = shrinkage.sizes.sum(axis=0)
    common = training_covariance(training, linear, shares * np.sqrt(of_common * counted))
    intervals, from_target = base.intervals, base.target_covariance
    assert isinstance(intervals, ScoreIntervals)
    assert from_target is not None
    from_training = common + _by_shared_group(np.array(blocks), codes)
    from_training += Covariance.of_variances(intervals.slack**2 / 12)
    alone = np.bincount(codes)[codes, None] == 1
    return replace(
        base,
        covariance=from_training + from_target,
        training_variance=from_training.diagonal(),
        intervals=replace(intervals, curves=intervals.curves + np.concatenate(added)),
        notes=(),
    ), alone * np.einsum("gkk->gk", np.array(blocks))


def _by_shared_group(blocks: Floats, codes: Ints) -> Covariance:
    """Groups of the target that have the same labelled rows have the same error."""
    if np.bincount(codes).max() == 1:
        return Covariance.of_blocks(blocks)
    values, axes = np.linalg.eigh(blocks)
    roots = (axes * np.sqrt(np.maximum(values, 0))[:, None]) @ axes.transpose(0, 2, 1)
    factor = sparse.bsr_array((roots, codes, np.arange(len(codes) + 1)))
    return Covariance.of_factor(sparse.csr_array(factor))
