"""What any design gives: the variance of known shares, half-samples, degrees of freedom."""

import numpy as np

from pyquant._typing import Floats, Ints
from pyquant.design.base import Design
from pyquant.design.replicated import ReplicateDesign
from pyquant.design.samples import indicator_rows


def share_covariance(design: Design, labels: Ints, shares: Floats) -> Floats:
    """The covariance of the weighted shares of known labels."""
    totals = design.covariance(indicator_rows(labels, len(shares))).dense()
    totals -= np.outer(shares, totals.sum(axis=0))
    return (totals - np.outer(totals.sum(axis=1), shares)) / design.weights.sum() ** 2


def half_sample(design: Design, rng: np.random.Generator, least: int = 2) -> Ints:
    """The rows of a random half of each stratum's units, which differs from the whole as much as
    the whole does from the population. Unlike a bootstrap it repeats no row across folds.

    An odd stratum's half is rounded up if it would be under `least`, and otherwise at random.
    """
    if isinstance(design, ReplicateDesign):
        raise ValueError(
            "Training rows with replicate weights cannot be halved, so they cannot be fitted "
            "again for an error. Use cov_type='bootstrap', and folds."
        )
    strata = design.unit_strata
    order = np.lexsort((rng.random(len(strata)), strata))
    sizes = np.bincount(strata)
    ranks = np.arange(len(strata)) - (np.cumsum(sizes) - sizes)[strata[order]]
    halves = (sizes + rng.integers(2, size=len(sizes))) // 2
    halves = np.where(sizes < 2 * least, (sizes + 1) // 2, halves)
    chosen = np.zeros(len(strata), dtype=bool)
    chosen[order] = ranks < halves[strata[order]]
    return np.flatnonzero(chosen if design.clusters is None else chosen[design.clusters])


def pooled_df(variances: Floats, df: Floats) -> Floats:
    """Satterthwaite's degrees of freedom for sums of variances along the first axis."""
    spread = (variances**2 / np.maximum(df, 1e-9)).sum(axis=0)
    total = variances.sum(axis=0) ** 2
    return np.divide(total, spread, out=np.full_like(total, np.inf), where=spread > 0)
