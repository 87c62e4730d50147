"""Uncertainty from posterior draws."""

from dataclasses import dataclass, replace
from typing import Protocol, cast

import numpy as np

from pyquant._typing import Floats, Matrix
from pyquant.design.covariance import Covariance
from pyquant.design.target import Target
from pyquant.inference.chains import Mixing
from pyquant.inference.confusion import ConfusionModel, Posterior
from pyquant.inference.delta import target_source
from pyquant.inference.effective_counts import size_notes
from pyquant.inference.intervals import PosteriorIntervals
from pyquant.inference.request import Request, Uncertainty

BOUNDARY_ALLOWANCE = 0.03


@dataclass(frozen=True, eq=False)
class CredibleIntervals:
    """Shortest posterior intervals, stretched where need be to hold the estimates.

    One that ends at 0 or 1 is preferred if it is about as short, so that a hair's breadth does not
    rule out that a class is absent.
    """

    shortest: PosteriorIntervals
    estimates: Floats

    @property
    def df(self) -> Floats:
        return self.shortest.df

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        low, high = self.shortest.bounds(alpha)
        least, most = np.quantile(self.shortest.draws, [alpha, 1 - alpha], axis=0)
        allowed = (high - low) * (1 + BOUNDARY_ALLOWANCE)
        from_zero = most <= np.minimum(allowed, 1 - least)
        to_one = ~from_zero & (1 - least <= allowed)
        low = np.select([from_zero, to_one], [0, least], low)
        high = np.select([from_zero, to_one], [most, 1], high)
        return np.minimum(low, self.estimates), np.maximum(high, self.estimates)


class CountModel(Protocol):
    """An equation whose error is the posterior of a model of counts."""

    model_: ConfusionModel
    labelled_counts_: Floats

    def counts(self, rows: Matrix, target: Target) -> Floats: ...


def posterior(request: Request) -> Uncertainty:
    method, target = cast(CountModel, request.equation), request.target
    counts = method.counts(request.rows, target)
    sources = (target_source(request), "the training rows, through their error rates")
    found = from_draws(method.model_, counts, request.estimand, request.estimates, sources)
    notes = size_notes(target.design, counts, request.training.design, method.labelled_counts_)
    return replace(found, notes=(*found.notes, *notes))


def from_draws(
    model: ConfusionModel,
    counts: Floats,
    estimand: str,
    estimates: Floats,
    sources: tuple[str, ...],
) -> Uncertainty:
    """For `counts` of shape (groups, outcomes).

    Each group has its own posterior, so that its answer does not depend on the other groups. The
    draws of different groups are therefore not joint: their covariance is the linearised one that
    the shared error rates induce, scaled to each group's posterior spread.
    """
    posteriors = [model.posterior(own, estimand) for own in counts]
    blocks = [np.cov(posterior.shares, rowvar=False) for posterior in posteriors]
    loadings = np.vstack(
        [
            _loadings(model, posterior, block, size, estimand)
            for posterior, block, size in zip(posteriors, blocks, counts.sum(axis=1), strict=True)
        ]
    )
    training = Covariance.of_wide_factor(loadings, len(blocks[0]))
    from_target = Covariance.of_blocks(blocks - training.blocks(len(blocks[0])))
    draws = np.hstack([posterior.shares for posterior in posteriors])
    mixing, sampler = Mixing.joined([p.mixing for p in posteriors]), model.sampler
    return Uncertainty(
        training + from_target,
        training.diagonal(),
        CredibleIntervals(PosteriorIntervals(draws), estimates.ravel()),
        sources,
        (
            "Intervals are the shortest posterior ones. "
            f"{sampler.chains} chains of {sampler.draws:,} draws: {mixing}.",
        ),
        target_covariance=from_target,
    )


def _loadings(
    model: ConfusionModel, posterior: Posterior, covariance: Floats, size: float, estimand: str
) -> Floats:
    """How the shares move with the independent, standardised errors of the labelled counts.

    Row j of M has the error Σ_i z_ji √(M_ji/(a_j + 1)) (e_i − M_j), for its a_j labelled rows.
    """
    rates, shares = model.rates, posterior.shares.mean(axis=0)
    width, chances = rates.shape[1], shares @ rates
    scales = shares[:, None] * np.sqrt(rates / (model.confusion.sum(axis=1, keepdims=True) + 1))
    training = (scales[..., None] * (np.eye(width) - rates[:, None])).reshape(-1, width).T
    known = np.outer(chances, chances) if estimand == "population" else rates.T * shares @ rates
    noise = training @ training.T + (np.diag(chances) - known) / size
    spread, whitener = _power(covariance, 0.5), _power(noise, -0.5)
    left, _, right = np.linalg.svd(spread @ rates @ whitener, full_matrices=False)
    return spread @ left @ right @ whitener @ training


def _power(covariance: Floats, exponent: float) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    kept = values > 1e-12 * values.max()
    return (vectors[:, kept] * values[kept] ** exponent) @ vectors[:, kept].T
