"""Draws from the posterior of a mixture's shares, by Hamiltonian Monte Carlo on the simplex.

The density is Π_i (Σ_k p_k d_ik)^w_i Π_k p_k^(α_k − 1). For α ≥ 1 it is log-concave in the shares
themselves, so the chains move in those, and bounce off the faces where a share is zero.
"""

import numpy as np
from scipy.linalg import helmert

from pyquant._typing import Array, Floats
from pyquant.design.samples import Samples
from pyquant.inference.chains import Mixing
from pyquant.inference.confusion import THINNINGS, Sampler
from pyquant.matching.problems import solve_likelihood

ROWS_AT_ONCE = 8192
NORMAL_FROM = 30  # standard deviations from zero, past which skewness is below the draws' noise
TRAJECTORY = 2.0  # in standard deviations: about a third of a turn
LONGEST_STEP = 0.8
MOST_LEAPS = 30
ACCEPTANCE = 0.8


def draw_shares(densities: Floats, weights: Floats, prior: Floats, sampler: Sampler) -> Floats:
    """Of shape (chains, draws, classes). `weights` say how many rows each one counts for."""
    posterior = _Posterior(densities[weights > 0], weights[weights > 0], prior)
    rng, shape = np.random.default_rng(sampler.seed), (sampler.chains, sampler.draws)
    if (posterior.centre > NORMAL_FROM * np.sqrt(posterior.covariance.diagonal())).all():
        noise = posterior.noise(rng, *shape)
        return posterior.centre + noise - noise.mean(axis=(0, 1))
    shares, step = np.tile(posterior.centre, (sampler.chains, 1)), len(prior) ** -0.5

    def advance() -> float:
        leaps = min(round(TRAJECTORY / step), MOST_LEAPS)
        steps = step * rng.uniform(0.7, 1.3, (sampler.chains, 1))
        proposed, chances = posterior.propose(shares, posterior.noise(rng, shape[0]), steps, leaps)
        np.copyto(shares, proposed, where=(rng.random(sampler.chains) < chances)[:, None])
        return float(chances.mean())

    for _ in range(sampler.warmup):
        if (accepted := advance()) < ACCEPTANCE - 0.1:
            step *= 0.85
        elif accepted > ACCEPTANCE + 0.1:
            step = min(step * 1.1, LONGEST_STEP)
    draws = np.empty((*shape, len(prior)))
    for thin in THINNINGS:
        for number in range(sampler.draws * thin):
            advance()
            draws[:, number // thin] = shares / shares.sum(axis=1, keepdims=True)
        if sampler.may_stop(Mixing.of(draws), thin):
            break
    return draws


class _Posterior:
    """`covariance` is that of the normal approximation at `centre`, and sets the chains' scale."""

    def __init__(self, densities: Floats, weights: Floats, prior: Floats) -> None:
        cuts, self.prior = range(ROWS_AT_ONCE, len(weights), ROWS_AT_ONCE), prior
        self.blocks = list(zip(np.split(densities, cuts), np.split(weights, cuts), strict=True))
        sample = Samples.weighted(weights, weights.sum(), 1)
        self.centre = solve_likelihood(densities, sample, prior / prior.sum(), prior)[0]
        contrasts = helmert(len(prior))
        slopes = densities @ contrasts.T * (np.sqrt(weights) / (densities @ self.centre))[:, None]
        curvature = slopes.T @ slopes + contrasts * (prior / self.centre**2) @ contrasts.T
        root = np.linalg.cholesky(curvature)
        self.spread, self.whitener = np.linalg.solve(root, contrasts), contrasts.T @ root
        self.covariance = self.spread.T @ self.spread

    def noise(self, rng: np.random.Generator, *shape: int) -> Floats:
        return rng.normal(size=(*shape, len(self.spread))) @ self.spread

    def propose(
        self, shares: Floats, velocity: Floats, steps: Floats, leaps: int
    ) -> tuple[Floats, Floats]:
        """Where each chain's leapfrog steps end, and the chance with which to accept that."""
        start, lost = self._energy(shares, velocity), np.zeros(len(shares), dtype=bool)
        with np.errstate(all="ignore"):  # a trajectory that overflows is rejected
            for leap in range(leaps + 1):
                if leap:
                    shares, velocity, stuck = self._drift(shares, velocity, steps[:, 0])
                    lost |= stuck
                push = self._gradient(shares) @ self.covariance
                velocity = velocity + steps * push / (2 if leap in (0, leaps) else 1)
            chances = np.exp(np.minimum(start - self._energy(shares, velocity), 0))
        return shares, np.where(lost | np.isnan(chances), 0, chances)

    def _energy(self, shares: Floats, velocity: Floats) -> Floats:
        total = ((velocity @ self.whitener) ** 2).sum(axis=1) / 2
        for densities, weights in self.blocks:
            total -= np.log(shares @ densities.T) @ weights
        return total - np.log(shares) @ (self.prior - 1)

    def _gradient(self, shares: Floats) -> Floats:
        total = (self.prior - 1) / shares
        for densities, weights in self.blocks:
            total += weights / (shares @ densities.T) @ densities
        return total

    def _drift(
        self, shares: Floats, velocity: Floats, time: Floats
    ) -> tuple[Floats, Floats, Array]:
        """Straight on, with reflections. Also marks the chains that bounced too often to finish."""
        for _ in range(10 + 2 * shares.shape[1]):
            arrivals = np.where(velocity < 0, shares / -velocity, np.inf)
            face, first = arrivals.argmin(axis=1), arrivals.min(axis=1)
            bounced = first < time
            spent = np.where(bounced, first, time)
            shares, time = np.maximum(shares + spent[:, None] * velocity, 1e-300), time - spent
            if not bounced.any():
                break
            into = bounced * velocity[np.arange(len(face)), face] / self.covariance[face, face]
            velocity = velocity - 2 * into[:, None] * self.covariance[face]
        return shares, velocity, bounced
