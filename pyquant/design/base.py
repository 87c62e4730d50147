"""How a set of rows was sampled: weights, counts, strata and clusters."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.design.covariance import Covariance
from pyquant.design.samples import Samples


@dataclass(frozen=True, eq=False)
class Design(ABC):
    """Rows with weights. A subclass says how their totals vary: `covariance` and `replicates`.

    Attributes
    ----------
    weights : (rows,)
        Sampling weight times count. Calibration can make some negative.
    counts : (rows,) or None
        How many identical observations each row stands for.
    strata, clusters : (rows,) or None
        Codes from 0, with none unused. Rows are the default clusters.
        Clusters are nested in strata.
    empty : (strata,) or None
        How many more sampling units were drawn, whose rows have been left out.
    """

    weights: Floats
    counts: Floats | None = None
    strata: Ints | None = None
    clusters: Ints | None = None
    empty: Floats | None = field(default=None, kw_only=True)

    @abstractmethod
    def covariance(self, values: Matrix, block: int | None = None) -> Covariance:
        """Of Σ weight × value, for values of shape (rows, quantities): dense, CSR or lazy.

        `block` is the number of columns for each group, where there are groups.
        """

    @abstractmethod
    def replicates(self, seeds: Array, n_jobs: int | None = None) -> Floats:
        """Weights of shape (seeds, rows), under which a statistic varies as it does by sampling."""

    def mean_covariance(self, residuals: Matrix, codes: Ints, block: int) -> Covariance:
        """Of each group's weighted means, from residuals about them in `block` columns a group."""
        totals = np.bincount(codes, self.weights, residuals.shape[1] // block)
        return self.covariance(residuals, block).scaled(np.repeat(1 / totals, block))

    @property
    def fractions(self) -> Floats | None:
        """Each row's sampling fraction, where the population is finite.

        `covariance` and `replicates` leave out that part of a row's own variance. An error that a
        census would have too, such as misclassification, must be added back.
        """
        return None

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def is_complex(self) -> bool:
        return self.strata is not None or self.clusters is not None

    @cached_property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.weights) > 0)

    @property
    def observations(self) -> float:
        return float(len(self) if self.counts is None else self.counts.sum())

    @property
    def observed(self) -> float:
        """The observations that have any weight."""
        return float(((self.weights != 0) * (1 if self.counts is None else self.counts)).sum())

    @cached_property
    def squared_weights(self) -> Floats:
        """Each row's sum of squared weights over the observations that it stands for."""
        return self.weights**2 / (1 if self.counts is None else np.maximum(self.counts, 1))

    @cached_property
    def effective_size(self) -> float:
        """Kish's effective sample size, which counts the weights but not the clusters."""
        return float(self.weights.sum() ** 2 / self.squared_weights.sum())

    def effective_sizes(self, codes: Ints, count: int) -> Floats:
        """The effective size of each subset of rows."""
        totals = np.bincount(codes, self.weights, count)
        return totals**2 / np.bincount(codes, self.squared_weights, count)

    @cached_property
    def unit_strata(self) -> Ints:
        """The stratum of each sampling unit: of each cluster, or else of each row."""
        strata = np.zeros(len(self), dtype=np.int64) if self.strata is None else self.strata
        if self.clusters is None:
            return strata
        return strata[np.unique(self.clusters, return_index=True)[1]]

    @cached_property
    def units_by_stratum(self) -> tuple[Ints, Ints]:
        """The units in order of their strata, and where each stratum starts and the last ends."""
        starts = np.concatenate([[0], np.cumsum(np.bincount(self.unit_strata))])
        return np.argsort(self.unit_strata, kind="stable"), starts

    @cached_property
    def unit_counts(self) -> Floats:
        """How many identical sampling units each stands for."""
        if self.counts is None:
            return np.ones(len(self.unit_strata))
        if self.clusters is None:
            return self.counts
        return (np.bincount(self.clusters, self.counts) > 0).astype(float)

    @cached_property
    def stratum_sizes(self) -> Floats:
        """The sampling units that were drawn in each."""
        sizes = np.bincount(self.unit_strata, self.unit_counts).astype(float)
        return sizes if self.empty is None else sizes + self.empty

    @property
    def degrees_of_freedom(self) -> float:
        """Sampling units less strata, among those that have any weight."""
        weights = abs(self.weights)
        totals = weights if self.clusters is None else np.bincount(self.clusters, weights)
        sizes = np.bincount(self.unit_strata, self.unit_counts * (totals > 0))
        return float(np.maximum(sizes - 1, 0).sum())

    @cached_property
    def is_uneven(self) -> bool:
        """Whether observations differ in weight, beyond what their counts explain."""
        return self.effective_size < (1 - 1e-9) * self.observations

    def take(self, positions: Array) -> "Design":
        """The design of some of the rows, as if the others had not been sampled.

        What holds only for the whole sample, such as a finite population correction, is dropped.
        """
        return type(self)(**self._of_rows(positions))

    def domain(self, positions: Array) -> Self:
        """The design of some of the rows, with the variances that zeros in the others give."""
        part = replace(self, **self._of_rows(positions))
        drawn = self.stratum_sizes[self._strata_of(positions)]
        empty = np.maximum(drawn - replace(part, empty=None).stratum_sizes, 0)
        return replace(part, empty=empty if empty.any() else None)

    def _strata_of(self, positions: Array) -> Ints:
        return np.zeros(1, np.int64) if self.strata is None else pd.unique(self.strata[positions])

    def _of_rows(self, positions: Array) -> dict[str, Any]:
        def recoded(codes: Ints | None) -> Ints | None:
            return None if codes is None else pd.factorize(codes[positions])[0]

        return {
            "weights": self.weights[positions],
            "counts": None if self.counts is None else self.counts[positions],
            "strata": recoded(self.strata),
            "clusters": recoded(self.clusters),
            "empty": None if self.empty is None else self.empty[self._strata_of(positions)],
        }

    def collapsed(self) -> Self:
        """With the strata of a single unit, which would give no variance, merged into one.

        A stratum that is alone in this joins the smallest other.
        """
        lonely = self.stratum_sizes == 1
        if self.strata is None or not lonely.any():
            return self
        lonely[np.argsort(self.stratum_sizes, kind="stable")[:2]] |= lonely.sum() == 1
        strata = pd.factorize(np.where(lonely[self.strata], -1, self.strata))[0]
        if self.empty is None:
            return replace(self, strata=strata)
        merged = strata[np.unique(self.strata, return_index=True)[1]]
        return replace(self, strata=strata, empty=np.bincount(merged, self.empty).astype(float))

    def stratified_by(self, labels: Ints) -> Self:
        """Without a design of their own, training rows are a sample from each class."""
        return self if self.is_complex else replace(self, strata=labels)

    def as_sample(self, n_jobs: int | None = None) -> Samples:
        return Samples.weighted(self.weights, self.effective_size, n_jobs)
