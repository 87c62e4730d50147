"""Numbers in a population: shares times the sizes of their groups."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from pyquant._typing import Floats, Matrix
from pyquant.design.covariance import Covariance
from pyquant.design.resamples import Resamples
from pyquant.design.samples import indicator_rows
from pyquant.design.target import Target
from pyquant.inference.bootstrap import ResampledShares
from pyquant.inference.contrasts import transform
from pyquant.inference.delta import side_by_side
from pyquant.inference.intervals import LimitedIntervals, SpanningIntervals, WaldIntervals
from pyquant.inference.linearisation import can_linearise, linearise
from pyquant.inference.request import Request, Uncertainty

SIZE_REPLICATES = 200

# The groups' estimated sizes, and what their error adds to the covariance of size × share.
Sizes = tuple[Floats, Covariance]


def estimated_sizes(request: Request) -> Sizes:
    target, count = request.target, request.estimates.size
    if request.estimand == "sample":
        sizes = np.bincount(target.codes, target.design.weights).astype(float)
        return sizes, Covariance.of_variances(np.zeros(count))
    if not can_linearise(request):
        return _sizes_by_resampling(request)
    residuals = [group.target_residuals for group in linearise(request)]
    return sizes_from_residuals(target, residuals, request.estimates)


def sizes_from_residuals(target: Target, residuals: list[Matrix], shares: Floats) -> Sizes:
    """`residuals` has each group's rows' linearised values less their weighted mean."""
    design, k = target.design, shares.shape[1]
    sizes = np.bincount(target.codes, design.weights).astype(float)
    values = [np.asarray(own) + mean for own, mean in zip(residuals, shares, strict=True)]
    of_totals = design.covariance(side_by_side(values, target.members), k)
    of_shares = design.mean_covariance(side_by_side(residuals, target.members), target.codes, k)
    return sizes, of_totals - of_shares.scaled(np.repeat(sizes, k))


def _sizes_by_resampling(request: Request) -> Sizes:
    """The sizes' own covariance is the design's. Replicates give theirs with the shares."""
    target, design, k = request.target, request.target.design, request.estimates.shape[1]
    groups, resampled = (
        indicator_rows(target.codes, target.n_groups),
        ResampledShares(request, "refit"),
    )
    sizes = design.weights @ groups
    spread = sparse.csr_array(sparse.block_diag(list(request.estimates[:, :, None])))
    seeds = np.random.SeedSequence(resampled.seed).generate_state(SIZE_REPLICATES, np.uint64)
    batches = Resamples(design, seeds, resampled.n_jobs).batches(
        max(2, resampled.weights_at_once // len(design))
    )
    parts = [
        (
            resampled.statistic(own, None) * sizes.repeat(k),
            own.weights.reshape(len(own), -1) @ groups @ spread.T,
        )
        for own in batches
    ]
    by_shares, by_sizes = map(np.concatenate, zip(*parts, strict=True))
    cross = Covariance.of_replicates(by_shares + by_sizes)
    cross -= Covariance.of_replicates(by_shares) + Covariance.of_replicates(by_sizes)
    return sizes, design.covariance(groups, 1).transformed(spread) + cross


def totals(
    shares: Floats, uncertainty: Uncertainty, sizes: Floats, added: Covariance | None
) -> Uncertainty:
    """With estimated sizes, an interval spans the share's, scaled, and the total's Wald one."""
    matrix = sparse.csr_array(sparse.diags_array(sizes))
    scaled = transform(shares, uncertainty, matrix, (0 * sizes, sizes))
    if added is None:
        return scaled
    covariance, from_target = scaled.covariance + added, scaled.target_covariance
    assert scaled.centres is not None
    wald = WaldIntervals(scaled.centres, np.sqrt(covariance.diagonal()), scaled.intervals.df)
    both = SpanningIntervals(scaled.intervals, wald)
    return replace(
        scaled,
        covariance=covariance,
        intervals=LimitedIntervals(both, wald.df < 1, 0 * sizes, sizes + np.inf),
        target_covariance=None if from_target is None else from_target + added,
    )
