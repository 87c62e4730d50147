"""Cause fractions shared out among the deaths, and added up again by sex and age.

A method estimates the fractions p of each population. Each death then gets probabilities that
respect what is impossible for it and that average to p. A subgroup's fractions are the mean of its
deaths' probabilities: f_k = p_k r_k / Σ_l p_l r_l, where r_k is its part of cause k's deaths.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, sparse, special

from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.design.covariance import Covariance
from pyquant.design.samples import indicator_rows
from pyquant.design.target import Target
from pyquant.inference.intervals import Intervals, critical_values
from pyquant.inference.request import Uncertainty

LEAST_PROBABILITY = 1e-9
LARGEST_LOG_FACTOR = 40.0


def share_out(probabilities: Floats, possible: Array, target: Target, fractions: Floats) -> Floats:
    """Rescale each cause's column in each population. `fractions` is (populations, causes)."""
    logs = np.where(possible, np.log(np.maximum(probabilities, LEAST_PROBABILITY)), -np.inf)
    shared = np.empty_like(logs)
    for rows, design, own in zip(target.members, target.group_designs, fractions, strict=True):
        factors = _log_factors(logs[rows], design.weights / design.weights.sum(), own)
        shared[rows] = special.softmax(logs[rows] + factors, axis=1)
    return shared


def _log_factors(logs: Floats, weights: Floats, fractions: Floats) -> Floats:
    """Raking, through its convex dual. The limits on the factors matter only if p is impossible."""
    fractions = (fractions + 1e-12) * (weights @ np.isfinite(logs) > 0)
    fractions /= fractions.sum()
    scales = 1 / np.sqrt(fractions + 1e-4)

    def dual(scaled: Floats) -> tuple[float, Floats]:
        joint = logs + scaled * scales
        totals = special.logsumexp(joint, axis=1)
        means = weights @ np.exp(joint - totals[:, None])
        return weights @ totals - fractions @ (scaled * scales), (means - fractions) * scales

    start = np.log((fractions + 1e-12) / (weights @ special.softmax(logs, axis=1) + 1e-12))
    limits = optimize.Bounds(-LARGEST_LOG_FACTOR / scales, LARGEST_LOG_FACTOR / scales)
    options = {"ftol": 1e-15, "gtol": 1e-9, "maxiter": 1000}
    found = optimize.minimize(
        dual, start / scales, jac=True, method="L-BFGS-B", bounds=limits, options=options
    )
    return found.x * scales


@dataclass(frozen=True, eq=False)
class AllocatedIntervals:
    """The reach of the population's interval, rescaled, in quadrature with the other errors.

    Attributes
    ----------
    inner, inner_estimates
        Of the populations. `source` gives the position there of each estimate here.
    scales, variances
        What the reach is multiplied by, and the variance that it leaves uncounted.
    rarity
        One over the subgroup's size, less one over the population's. As in Wilson's interval, a
        few deaths cannot show that a cause is absent.
    possible
        False where the subgroup's very definition rules the cause out.
    """

    inner: Intervals
    inner_estimates: Floats
    source: Ints
    estimates: Floats
    scales: Floats
    variances: Floats
    rarity: Floats
    possible: Array

    @property
    def df(self) -> Floats:
        return self.inner.df[self.source]

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        ends = np.array(self.inner.bounds(alpha))[:, self.source]
        squared = critical_values(np.array(np.inf), alpha) ** 2
        room = np.array([self.estimates, 1 - self.estimates])
        unseen = room * squared * self.rarity / (1 + squared * self.rarity)
        inherited = self.scales * (ends - self.inner_estimates[self.source])
        reach = np.sqrt(inherited**2 + squared * self.variances + unseen**2)
        unknown = (ends[0] == 0) & (ends[1] == 1) & (self.scales > 0)
        reach = np.where(unknown, room, np.minimum(reach, room)) * self.possible
        return self.estimates - reach[0], self.estimates + reach[1]


def add_up(
    shared: Floats,
    possible: Array,
    populations: Target,
    cells: Target,
    fractions: Floats,
    uncertainty: Uncertainty,
    gold_sizes: Floats,
) -> tuple[Floats, Uncertainty]:
    """The fractions of `cells`, which divide the populations, with delta-method errors.

    Beside the error of p, r_k is taken to vary as a multinomial share does, both among the
    population's deaths of cause k and among the gold standard's. `possible` is (cells, causes).
    """
    weights, k = populations.design.weights, shared.shape[1]
    homes = np.array([populations.codes[rows[0]] for rows in cells.members])
    table = np.array([weights[rows] @ shared[rows] for rows in cells.members])
    table /= np.bincount(populations.codes, weights)[homes, None]
    p = (indicator_rows(homes, populations.n_groups).T @ table)[homes]
    cell_weights = table.sum(axis=1, keepdims=True)
    r = np.divide(table, p, out=np.zeros_like(p), where=p > 0)
    estimates = table / cell_weights
    # How each cell's fractions move with its deaths of each cause, as shares of the population.
    slopes = (np.eye(k) - estimates[:, :, None]) / cell_weights[:, :, None]
    source = (homes[:, None] * k + np.arange(k)).ravel()
    sizes = np.array([design.effective_size for design in populations.group_designs])[homes, None]

    to_source = indicator_rows(source, fractions.size)

    def moved_by(factors: Floats) -> Matrix:
        return sparse.csr_array(sparse.block_diag(list(slopes * factors[:, None]))) @ to_source

    def from_division(variances: Floats) -> Covariance:
        blocks = (slopes * (r * variances)[:, None]) @ slopes.transpose(0, 2, 1)
        return Covariance.of_blocks(blocks) - Covariance.of_factor(moved_by(r * variances**0.5))

    jacobian = moved_by(r)
    inherited = uncertainty.covariance.transformed(jacobian)
    division = from_division(p**2 / np.maximum(gold_sizes, 1))
    training = _training_covariance(uncertainty).transformed(jacobian) + division
    covariance = inherited + division + from_division(p / sizes)
    own = np.maximum(uncertainty.covariance.diagonal()[source], 1e-300)
    scales = np.minimum((r / cell_weights).ravel(), np.sqrt(inherited.diagonal() / own))
    cell_sizes = np.array([design.effective_size for design in cells.group_designs])[:, None]
    intervals = AllocatedIntervals(
        uncertainty.intervals,
        fractions.ravel(),
        source,
        estimates.ravel(),
        scales,
        (covariance.diagonal() - scales**2 * own).clip(0),
        (1 / cell_sizes - (r > 0) / sizes).clip(0).ravel(),
        possible.ravel(),
    )
    return estimates.ravel(), replace(
        uncertainty,
        covariance=covariance,
        training_variance=training.diagonal(),
        intervals=intervals,
        centres=None,
        target_covariance=covariance - training,
    )


def _training_covariance(uncertainty: Uncertainty) -> Covariance:
    if uncertainty.target_covariance is not None:
        return uncertainty.covariance - uncertainty.target_covariance
    parts = uncertainty.training_variance / np.maximum(uncertainty.covariance.diagonal(), 1e-300)
    return uncertainty.covariance.scaled(np.sqrt(parts.clip(0, 1)))
