"""Variances of totals under a sampling design, by linearisation and by replicate weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from pyquant._ext.resampling import draw_multipliers
from pyquant._threads import thread_count
from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.design.covariance import SMALL, Covariance
from pyquant.design.lazy import blocks, weighted_sums
from pyquant.design.samples import indicator_rows
from pyquant.design.stratified import Design

TRACE_WEIGHT = 1e-9  # keeps a class or group that a replicate misses at its original mean


def total_covariance(design: Design, values: Matrix) -> Floats:
    """The covariance of Σ weight × value, as R's survey package has it for one stage.

    Σ_h n_h/(n_h − 1) Σ_i (t_hi − mean_h)(t_hi − mean_h)', over the totals t_hi of the n_h units
    in stratum h. `values` is dense, CSR or lazy, of shape (rows, quantities).
    """
    squares: Any = 0
    centres: Any = 0
    for totals, centre in _unit_totals(design, values):
        squares, centres = squares + totals.T @ totals, centres + centre
    covariance = squares - centres.T @ centres
    covariance = covariance.toarray() if sparse.issparse(covariance) else covariance
    np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0))
    return covariance


def factored_covariance(design: Design, values: Matrix, block: int) -> Covariance:
    """As `total_covariance`, for values that have `block` columns for each of many groups."""
    if values.shape[1] <= max(SMALL, 3 * block):
        return Covariance.of(total_covariance(design, values))
    ((totals, centres),) = _unit_totals(
        design, values if sparse.issparse(values) else np.asarray(values)
    )
    if not sparse.issparse(totals):
        strata, sizes = design.unit_strata, np.maximum(design.stratum_sizes, 1)
        totals -= np.sqrt(design.unit_counts / sizes[strata])[:, None] * centres[strata]
        return Covariance.of_wide_factor(totals.T, block)

    def products(rows: Matrix) -> Covariance:
        within_groups = np.diff(rows.indptr).max() <= block
        return (
            Covariance.of(rows.T @ rows) if within_groups else Covariance.of_factor(rows.T.tocsr())
        )

    return products(sparse.csr_array(totals)) - products(sparse.csr_array(centres))


def _unit_totals(design: Design, values: Matrix) -> Iterator[tuple[Matrix, Matrix]]:
    """Block by block: the units' scaled totals, and their part of each stratum's scaled mean."""
    strata, sizes, counts = design.unit_strata, design.stratum_sizes, design.unit_counts
    corrections = np.divide(sizes, sizes - 1, out=np.zeros_like(sizes), where=sizes > 1)
    scales = np.sqrt(corrections[strata] / np.maximum(counts, 1))
    per_unit = np.sqrt(counts / np.maximum(sizes, 1)[strata])
    if design.clusters is None:
        scales = scales * design.weights
    else:
        values = weighted_sums(values, design.clusters, design.weights, len(strata))
    for units, own in blocks(values):
        scale = scales[units]
        totals = sparse.diags_array(scale) @ own if sparse.issparse(own) else scale[:, None] * own
        yield totals, weighted_sums(totals, strata[units], per_unit[units], len(sizes))


def share_covariance(design: Design, labels: Ints, shares: Floats) -> Floats:
    """The covariance of the weighted shares of known labels."""
    totals = total_covariance(design, indicator_rows(labels, len(shares)))
    totals -= np.outer(shares, totals.sum(axis=0))
    return (totals - np.outer(totals.sum(axis=1), shares)) / design.weights.sum() ** 2


def replicate_weights(design: Design, seeds: Array, n_jobs: int | None = None) -> Floats:
    """Rao and Wu's bootstrap weights, of shape (seeds, rows): n − 1 units from a stratum of n."""
    order, starts = design.units_by_stratum
    if (design.unit_counts == 1).all():
        threads = min(len(seeds), thread_count(n_jobs, 5 * len(seeds) * len(order)))
        multipliers = draw_multipliers(seeds, order, starts, threads)
    else:
        strata = np.split(order, starts[1:-1])
        multipliers = np.array([_draw_counted(design.unit_counts, strata, s) for s in seeds])
    if design.clusters is not None:
        multipliers = multipliers[:, design.clusters]
    multipliers += TRACE_WEIGHT
    if design.is_weighted:
        multipliers *= design.weights
    return multipliers


def _draw_counted(counts: Floats, strata: list[Ints], seed: int) -> Floats:
    rng, multipliers = np.random.default_rng(seed), np.ones(len(counts))
    for units in strata:
        size = counts[units].sum()
        if size > 1:
            draws = rng.multinomial(int(size) - 1, counts[units] / size)
            multipliers[units] = draws / np.maximum(counts[units], 1) * size / (size - 1)
    return multipliers


def half_sample(design: Design, rng: np.random.Generator, least: int = 2) -> Ints:
    """The rows of a random half of each stratum's units, which differs from the whole as much as
    the whole does from the population. Unlike a bootstrap it repeats no row across folds.

    An odd stratum's half is rounded up if it would be under `least`, and otherwise at random.
    """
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
