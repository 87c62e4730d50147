"""A stratified sample of clusters, drawn with replacement."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._ext.resampling import draw_multipliers
from pyquant._threads import thread_count
from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.data.checks import as_column, as_weights, generator, listing
from pyquant.design.base import Design
from pyquant.design.covariance import SMALL, Covariance
from pyquant.design.lazy import blocks, weighted_sums

TRACE_WEIGHT = 1e-9  # keeps a class or group that a replicate misses at its original mean


@dataclass(frozen=True, eq=False)
class StratifiedDesign(Design):
    """Variances by linearisation, and replicates by the bootstrap."""

    @classmethod
    def build(
        cls,
        n_rows: int,
        weights: Any = None,
        freq_weights: Any = None,
        strata: Any = None,
        clusters: Any = None,
        weights_name: str = "weights",
    ) -> Self:
        """Check and encode a user's arguments."""
        total = np.ones(n_rows) if weights is None else as_weights(weights_name, weights, n_rows)
        total = total / total.max()
        counts = stratum_codes = cluster_codes = None
        if freq_weights is not None:
            counts = as_weights("freq_weights", freq_weights, n_rows, counts=True)
            total = as_weights(f"{weights_name} times freq_weights", total * counts, n_rows)
        if clusters is not None:
            cluster_codes = pd.factorize(as_column("clusters", clusters, n_rows))[0]
        if strata is None:
            return cls(total, counts, None, cluster_codes)
        stratum_codes, names = pd.factorize(as_column("strata", strata, n_rows))
        if cluster_codes is not None:
            cluster_codes = pd.factorize(stratum_codes * n_rows + cluster_codes)[0]
        design = cls(total, counts, stratum_codes, cluster_codes)
        lonely = names[design.stratum_sizes == 1]
        if len(lonely) and len(names) > 1:
            raise ValueError(
                f"Strata with a single {'row' if clusters is None else 'cluster'} give no "
                f"variance: {listing(lonely)}. Merge each with a similar stratum, or choose a "
                "rule with single_cluster in a survey design."
            )
        return design

    def covariance(self, values: Matrix, block: int | None = None) -> Covariance:
        if block is None or values.shape[1] <= max(SMALL, 3 * block):
            return Covariance.of(_dense_covariance(self, values))
        ((totals, centres),) = _unit_totals(
            self, values if sparse.issparse(values) else np.asarray(values)
        )
        if not sparse.issparse(totals):
            strata, sizes = self.unit_strata, np.maximum(self.stratum_sizes, 1)
            totals -= np.sqrt(self.unit_counts / sizes[strata])[:, None] * centres[strata]
            if self.empty is not None:
                totals = np.vstack([totals, np.sqrt(self.empty / sizes)[:, None] * centres])
            return Covariance.of_wide_factor(totals.T, block)

        def products(rows: Matrix) -> Covariance:
            within_groups = np.diff(rows.indptr).max() <= block
            return (
                Covariance.of(rows.T @ rows)
                if within_groups
                else Covariance.of_factor(rows.T.tocsr())
            )

        return products(sparse.csr_array(totals)) - products(sparse.csr_array(centres))

    def replicates(self, seeds: Array, n_jobs: int | None = None) -> Floats:
        """Rao and Wu's bootstrap: n − 1 units from a stratum of n."""
        units = len(self.unit_strata)
        multipliers = _draw_units(self._with_empty_units(), seeds, n_jobs)[:, :units]
        if self.clusters is not None:
            multipliers = multipliers[:, self.clusters]
        multipliers += TRACE_WEIGHT
        if self.is_weighted or self.weights[0] != 1:
            multipliers *= self.weights
        return np.ascontiguousarray(multipliers)

    def _with_empty_units(self) -> Design:
        """A design whose first units are this one's."""
        if self.empty is None:
            return self
        more = np.repeat(np.arange(len(self.empty)), self.empty.astype(np.int64))
        counts = np.concatenate([self.unit_counts, np.ones(len(more))])
        return StratifiedDesign(counts, counts, np.concatenate([self.unit_strata, more]))


def _draw_units(design: Design, seeds: Array, n_jobs: int | None) -> Floats:
    order, starts = design.units_by_stratum
    if (design.unit_counts == 1).all():
        threads = min(len(seeds), thread_count(n_jobs, 5 * len(seeds) * len(order)))
        return draw_multipliers(seeds, order, starts, threads)
    strata = np.split(order, starts[1:-1])
    return np.array([_draw_counted(design.unit_counts, strata, seed) for seed in seeds])


def random_signs(seeds: Array, count: int, stream: int = 0) -> Floats:
    """Of shape (seeds, count), each −1 or 1."""
    draws = (generator(int(seed), stream).integers(2, size=count) for seed in seeds)
    return 2.0 * np.array(list(draws)) - 1


def _dense_covariance(design: Design, values: Matrix) -> Floats:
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


def _draw_counted(counts: Floats, strata: list[Ints], seed: int) -> Floats:
    rng, multipliers = np.random.default_rng(seed), np.ones(len(counts))
    for units in strata:
        size = counts[units].sum()
        if size > 1:
            draws = rng.multinomial(int(size) - 1, counts[units] / size)
            multipliers[units] = draws / np.maximum(counts[units], 1) * size / (size - 1)
    return multipliers
