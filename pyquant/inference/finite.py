"""The error that a census would still have, because its classes are not known.

A finite population correction removes the sampling of rows, and with it their misclassification.
That part, Σ w² f Var(z | class) / (Σ w)² for sampling fractions f, is put back here.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from pyquant._typing import Array, Floats, Matrix
from pyquant.data.checks import generator
from pyquant.design.base import Design
from pyquant.design.covariance import Covariance
from pyquant.design.lazy import blocks
from pyquant.design.stratified import random_signs
from pyquant.inference.linearisation import Linearisation
from pyquant.inference.request import Request

ROWS_AS_DRAWS = (
    "Only clusters gain from the finite population correction here: the rows' own variance is "
    "counted in full, because it cannot be told from the model's errors."
)


def misclassification(request: Request, group: Linearisation, shares: Floats) -> Floats:
    """The covariance of one row's z given its class, averaged over classes with these shares."""
    training = request.training
    weights = shares[training.labels] * training.within_class_weights
    parts = (z.T @ (z * weights[rows, None]) for rows, z in blocks(group.training_residuals))
    return sum(parts, np.zeros((training.n_classes, training.n_classes)))


def mean_fractions(request: Request) -> Floats:
    """Each group's sampling fraction, averaged by squared weight."""
    target = request.target
    if (fractions := target.design.fractions) is None:
        return np.zeros(target.n_groups)
    squares = target.design.squared_weights
    return np.bincount(target.codes, squares * fractions) / np.bincount(target.codes, squares)


def census_blocks(request: Request, groups: list[Linearisation]) -> Floats:
    """Of shape (groups, classes, classes)."""
    each = zip(groups, request.estimates, mean_fractions(request) / request.sizes, strict=True)
    return np.array([misclassification(request, own, shares) * part for own, shares, part in each])


def census_draws(request: Request, groups: list[Linearisation], count: int) -> Floats:
    """That error, to be added to replicates: of shape (count, groups × classes)."""
    values, vectors = np.linalg.eigh(census_blocks(request, groups))
    normals = generator(request.equation.seed_, 1).standard_normal((count, *values.shape))
    draws = np.einsum("gij,rgj->rgi", vectors, normals * np.sqrt(np.maximum(values, 0)))
    return draws.reshape(count, -1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Superpopulation(Design):
    """A design with each row's own variance counted in full, as if the population were a draw.

    It is the safe choice for a statistic whose model error is not known apart from the rest.
    """

    finite: Design

    @classmethod
    def of(cls, design: Design) -> Design:
        if design.fractions is None:
            return design
        return cls(design.weights, None, design.strata, design.clusters, finite=design)

    @property
    def _finite(self) -> tuple[Design, Floats]:
        assert self.finite.fractions is not None
        return replace(self.finite, weights=self.weights), self.finite.fractions

    def covariance(self, values: Matrix, block: int | None = None) -> Covariance:
        design, fractions = self._finite
        scales, total = self.weights * np.sqrt(fractions), design.covariance(values, block)
        for rows, own in blocks(values):
            scaled = sparse.diags_array(scales[rows]) @ own
            total += Covariance.of(scaled.T @ scaled)
        return total

    def replicates(self, seeds: Array, n_jobs: int | None = None) -> Floats:
        design, fractions = self._finite
        steps = np.sqrt(fractions / (2 - fractions)) * (1 - 1e-9)  # no weight falls to zero
        return design.replicates(seeds, n_jobs) * (1 + steps * random_signs(seeds, len(self), 99))

    @property
    def degrees_of_freedom(self) -> float:
        return self._finite[0].degrees_of_freedom

    def take(self, positions: Array) -> Design:
        return self._finite[0].take(positions)

    def domain(self, positions: Array) -> "Superpopulation":
        return replace(super().domain(positions), finite=self.finite.domain(positions))
