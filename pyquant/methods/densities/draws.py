"""Kernel density estimates as masses on Monte Carlo points, for integrals with no closed form."""

from functools import cached_property

import numpy as np
from sklearn.utils import gen_batches

from pyquant._typing import Floats, Ints
from pyquant.design.labelled import Labelled
from pyquant.equation import Moments
from pyquant.matching.pairwise import PAIRS_PER_BLOCK, Centres, distance_matrix
from pyquant.methods.densities.classwise import scaled_densities
from pyquant.methods.densities.folds import FOLDS, row_folds, weights_without

SMALLEST_MASS = 1e-30  # changes no distance, and keeps ratios of masses finite


class MonteCarloGrid:
    """Points drawn from r, the equal mixture of the classes' densities.

    A density g becomes the masses g(x)/r(x) at the points, rescaled to sum to one.
    """

    def __init__(
        self, data: Labelled, bandwidth: float, count: int, seed: int, n_jobs: int | None
    ) -> None:
        self.data, self.bandwidth, self.n_jobs = data, float(bandwidth), n_jobs
        rng = np.random.default_rng(seed)
        # Systematic sampling gives each class, and each of its rows, its due number of points.
        order = np.argsort(data.labels, kind="stable")
        ends = np.cumsum(data.within_class_weights[order])
        marks = (np.arange(count) + rng.random()) * (ends[-1] / count)
        self.origins: Ints = order[np.searchsorted(ends[:-1], marks, "right")]
        self.points = data.X[self.origins] + rng.normal(0, bandwidth, (count, data.n_classes))

    def _densities(self, centres: Centres) -> tuple[Floats, Floats]:
        return scaled_densities(centres, self.points, self.bandwidth)

    @cached_property
    def _reference(self) -> tuple[Floats, Floats]:
        """The classes' masses, and log r."""
        scaled, logs = self._densities(Centres.of(self.data, self.n_jobs))
        mixture = scaled.mean(axis=1)
        ratios = np.ascontiguousarray(scaled.T / mixture) + SMALLEST_MASS
        return ratios / ratios.sum(axis=1, keepdims=True), logs + np.log(mixture)

    @property
    def class_masses(self) -> Floats:
        """Of shape (classes, points)."""
        return self._reference[0]

    def masses(self, rows: Floats, weights: Floats) -> Floats:
        """Those of the kernel density estimate of weighted rows."""
        kept = np.flatnonzero(weights)
        centres = Centres(rows[kept], 0 * kept, weights[kept] / weights.sum(), n_jobs=self.n_jobs)
        scaled, logs = self._densities(centres)
        logs -= self._reference[1]
        ratios = scaled[:, 0] * np.exp(logs - logs.max()) + SMALLEST_MASS
        return ratios / ratios.sum()

    @cached_property
    def _densities_without_folds(self) -> list[Floats]:
        data, folds, found = self.data, row_folds(self.data), []
        for fold in range(FOLDS):
            weights = weights_without(data, folds, fold)
            centres = Centres(data.X, data.labels, weights, n_jobs=self.n_jobs)
            found.append(self._densities(centres)[0])
        return found

    def moments(self, rows: Floats, shares: Floats) -> Moments:
        """The mean of f_k/(p'f) − 1 under a row's own kernel, by importance sampling.

        Near a good fit, the gradient of the Hellinger distance is the target's mean of these. A
        training row sees neither densities nor points that come from its own fold.
        """
        folds = row_folds(self.data)
        training, overall = np.empty_like(self.data.X), np.zeros_like(self.points)
        for fold, densities in enumerate(self._densities_without_folds):
            values = densities / (densities @ shares)[:, None] - 1
            values[folds[self.origins] == fold] = 0
            members = np.flatnonzero(folds == fold)
            training[members] = self._smooth(values, self.data.X[members])
            overall += values * (len(members) / len(folds))
        return Moments(training, self._smooth(overall, rows))

    def _smooth(self, values: Floats, rows: Floats) -> Floats:
        smoothed = np.empty_like(rows)
        for part in gen_batches(len(rows), PAIRS_PER_BLOCK // len(values) + 1) if len(rows) else ():
            terms = distance_matrix(rows[part], self.points, "sqeuclidean")
            terms *= -0.5 / self.bandwidth**2
            terms -= self._reference[1]
            np.maximum(terms, -300, out=terms)  # exp is slow where it underflows
            smoothed[part] = np.exp(terms, out=terms) @ values
        return smoothed / len(values)
