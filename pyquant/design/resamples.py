"""Bootstrap replicates as a batch of samples, whose weights are drawn only if they are read."""

from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from pyquant._ext.resampling import drawn_means
from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.design.base import Design
from pyquant.design.samples import Samples


class Resamples(Samples):
    """One sample for each seed, with the `replicates` of the design."""

    design: Design
    seeds: Array

    def __init__(self, design: Design, seeds: Array, n_jobs: int | None) -> None:
        count = len(seeds)
        vars(self).update(
            offsets=np.arange(count + 1) * len(design),
            rows=None,
            sizes=np.full(count, design.effective_size),
            n_jobs=n_jobs,
            design=design,
            seeds=np.ascontiguousarray(seeds),
        )

    @cached_property
    def weights(self) -> Floats:  # type: ignore[override]
        return self.design.replicates(self.seeds, self.n_jobs).ravel()

    def part(self, first: int, last: int) -> Self:
        if first == 0 and last >= len(self):
            return self
        part = type(self)(self.design, self.seeds[first:last], self.n_jobs)
        if "weights" in vars(self):
            vars(part)["weights"] = self.weights[first * len(self.design) :][: part.entries]
        return part

    def _means(self, features: Matrix, labels: Ints | None, n_classes: int) -> Floats:
        """Where rows are drawn one by one within the classes, they are summed as they are drawn."""
        design = self.design
        plain = design.clusters is None and design.counts is None and not design.is_weighted
        fits = labels is design.strata and features.shape[0] == len(design)
        if not (plain and fits) or sparse.issparse(features):
            return super()._means(features, labels, n_classes)
        threads = self.threads(self.entries * features.shape[1])
        return drawn_means(np.asarray(features), self.seeds, *design.units_by_stratum, threads)
