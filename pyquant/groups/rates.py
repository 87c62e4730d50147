"""Each group's error rates, shrunk toward the common ones.

A row's vector z has the mean e_j in class j (see `Linearisation`). In group g that mean is
e_j + u_gj, a random effect with covariance τ² S_j, where S_j is that of z within the class. So τ
is how far groups lie apart, in within-class standard deviations. The effects are predicted as in
a one-way analysis of variance, averaged over the posterior of τ (Morris 1983, JASA 78:47-55).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from pyquant._typing import Floats, Ints
from pyquant.design.labelled import Labelled
from pyquant.design.lazy import weighted_sums
from pyquant.groups.matching import SharedGroups

SPREADS = np.geomspace(0.005, 1.5, 48)  # the values of τ that are tried
USUAL_SPREAD = 0.3  # the scale of its half-Cauchy prior
STEADYING_ROWS = 5  # imagined in each group and class, with the class's common covariance


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """What each group's own labelled rows count for. Arrays are of shape (groups, classes).

    Attributes
    ----------
    sizes : the effective numbers of labelled rows.
    weights, weight_variances : the posterior mean and variance of the weight of a group's own mean.
    unexplained : the variance, over S_j, of the part of the effect that shrinking leaves out.
    of_common : likewise, of the error that comes from the common mean.
    precisions : what each group's mean counts for in the common mean.
    spread : the posterior median of τ.
    """

    labelled: Labelled
    cells: Ints
    sizes: Floats
    weights: Floats
    weight_variances: Floats
    unexplained: Floats
    of_common: Floats
    precisions: Floats
    spread: float

    @classmethod
    def learn(cls, labelled: Labelled, groups: SharedGroups, residuals: Floats) -> Self:
        """`residuals` are the labelled rows' z, less their classes' means."""
        k = labelled.n_classes
        cells = groups.of_rows * k + labelled.labels
        covariances = class_covariances(labelled, residuals)
        traces = np.einsum("jkk->j", covariances)
        sizes = _effective_sizes(labelled, cells, groups.count * k, residuals, traces)
        sizes = sizes.reshape(-1, k)
        means = _cell_means(labelled, cells, groups.count, residuals)
        precisions = sizes / (1 + sizes * SPREADS[:, None, None] ** 2)
        totals = precisions.sum(axis=1)
        # The restricted likelihood, with z counted as so many independent coordinates.
        common = np.einsum("tgj,gjk->tjk", precisions, means)
        squares = np.einsum("tgj,gj->tj", precisions, (means**2).sum(axis=2))
        squares -= (common**2).sum(axis=2) / totals
        varied = traces > 1e-12
        dimensions = varied * traces**2 / np.maximum((covariances**2).sum(axis=(1, 2)), 1e-300)
        determinants = np.log(totals) - np.log(np.where(sizes > 0, precisions, 1)).sum(axis=1)
        deviance = (determinants + squares / np.where(varied, traces, 1)) @ dimensions
        prior = SPREADS / (1 + (SPREADS / USUAL_SPREAD) ** 2)
        posterior = special.softmax(np.log(prior) - deviance / 2)
        weights = precisions * SPREADS[:, None, None] ** 2

        def expected(values: Floats) -> Floats:
            return np.tensordot(posterior, values, 1)

        return cls(
            labelled,
            cells,
            sizes,
            expected(weights),
            np.maximum(expected(weights**2) - expected(weights) ** 2, 0),
            expected(((1 - weights) * SPREADS[:, None, None]) ** 2),
            expected((1 - weights) ** 2 / totals[:, None]),
            expected(precisions),
            float(SPREADS[np.searchsorted(np.cumsum(posterior), 0.5)]),
        )

    def rates(self, group: int, residuals: Floats) -> "GroupRates":
        """For one group, whose z may be another function of the scores than the others' are."""
        data, k, weights = self.labelled, self.labelled.n_classes, self.weights[group, :, None]
        means = _cell_means(data, self.cells, len(self.sizes), residuals)
        common = np.einsum("gj,gjk->jk", self.precisions / self.precisions.sum(axis=0), means)
        departures = (means[group] - common) * (self.sizes[group, :, None] > 0)
        shared = class_covariances(data, residuals)
        own = shared.copy()
        for j in np.flatnonzero(self.sizes[group] > 1):
            rows, df = self.cells == group * k + j, self.sizes[group, j] - 1
            centred, shares = residuals[rows] - means[group, j], data.design.weights[rows]
            squares = (df + 1) * (centred.T * shares) @ centred / shares.sum()
            own[j] = (squares + STEADYING_ROWS * shared[j]) / (df + STEADYING_ROWS)
        return GroupRates(np.eye(k) + common + weights * departures, departures, own, shared)


@dataclass(frozen=True, eq=False)
class GroupRates:
    """Row j of each is about class j.

    Attributes
    ----------
    means : the group's mean of z, after shrinking.
    departures : its mean before shrinking, less the common one.
    own, shared : covariances of z in the group, and over all groups.
    """

    means: Floats
    departures: Floats
    own: Floats
    shared: Floats


def class_covariances(labelled: Labelled, residuals: Floats) -> Floats:
    """Of shape (classes, columns, columns)."""
    sizes = labelled.class_sizes
    weights = labelled.within_class_weights * (sizes / np.maximum(sizes - 1, 0.5))[labelled.labels]
    members = (labelled.labels == j for j in range(labelled.n_classes))
    return np.array([(residuals[rows].T * weights[rows]) @ residuals[rows] for rows in members])


def _cell_means(labelled: Labelled, cells: Ints, n_groups: int, residuals: Floats) -> Floats:
    count, weights = n_groups * labelled.n_classes, labelled.design.weights
    totals = np.maximum(np.bincount(cells, weights, count), 1e-300)
    means = weighted_sums(residuals, cells, weights, count) / totals[:, None]
    return means.reshape(n_groups, labelled.n_classes, -1)


def _effective_sizes(
    labelled: Labelled, cells: Ints, count: int, residuals: Floats, traces: Floats
) -> Floats:
    """Kish's, for the weights and for the correlation of z within clusters."""
    design = labelled.design
    squares = np.bincount(cells, design.squared_weights, count)
    if design.clusters is not None:
        names, parts = np.unique(design.clusters * count + cells, return_inverse=True)
        pairs = np.bincount(parts, design.weights) ** 2 - np.bincount(parts, design.squared_weights)
        products = (weighted_sums(residuals, parts, design.weights, len(names)) ** 2).sum()
        products -= design.squared_weights @ (residuals**2).sum(axis=1)
        correlation = products / max(pairs @ traces[names % len(traces)], 1e-300)
        squares += np.clip(correlation, 0, 1) * np.bincount(names % count, pairs, count)
    return np.bincount(cells, design.weights, count) ** 2 / np.maximum(squares, 1e-300)
