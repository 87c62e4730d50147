"""Rows that resemble no training class, and a lower bound on their share."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from pyquant._typing import Array, Floats
from pyquant.design.labelled import Labelled

TAIL = 0.01  # of the training rows lie beyond the limit
MARGIN = 2.0  # new rows of the same classes may lie beyond it this many times as often
LEVEL = 0.001
RIDGE = 1e-3


@dataclass(frozen=True, eq=False)
class Novelty:
    """Marks the rows whose Mahalanobis distance from the nearest class is past a limit.

    A row is given by K coordinates among the classes' means, and its squared
    distance from the plane that holds those.

    Attributes
    ----------
    whitening, centres : (classes, classes)
        Takes coordinates to within-class standard deviations; the classes' means in those.
    limit : float
        Of the squared distance.
    rates : (classes,)
        The fraction of each class's training rows that is past it.
    """

    whitening: Floats
    centres: Floats
    limit: float
    rates: Floats

    @classmethod
    def learn(cls, coordinates: Labelled, distances: Floats, n_columns: int) -> Self:
        data, count = coordinates, len(coordinates)
        means = data.class_means(data.X)
        residuals = data.X - means[data.labels]
        variances, axes = np.linalg.eigh((residuals.T * data.weights) @ residuals / count)
        whitening = axes / np.sqrt(variances + RIDGE)
        distances = distances + _to_nearest(data.X @ whitening, means @ whitening)
        # These rows set the means and the scales, so they lie nearer than new ones will.
        distances *= (count + n_columns) / max(count - n_columns, 1)
        limit = float(np.quantile(distances, 1 - TAIL)) * (1 + 1e-6)
        rates = data.class_means((distances > limit)[:, None] * 1.0)[:, 0]
        return cls(whitening, means @ whitening, limit, rates)

    def __call__(self, coordinates: Floats, distances: Floats) -> Array:
        return distances + _to_nearest(coordinates @ self.whitening, self.centres) > self.limit

    def lower_bound(self, marked: float, shares: Floats, noise: float) -> float:
        """From the fraction `marked`, whose variance is `noise` times that of one row's mark."""
        expected = MARGIN * max(float(shares @ self.rates), TAIL)
        reach = special.ndtri(1 - LEVEL) * np.sqrt(noise) / 2
        least = np.sin(max(np.arcsin(np.sqrt(min(marked, 1))) - reach, 0)) ** 2
        return float(max(least - expected, 0) / max(1 - expected, TAIL))


def _to_nearest(points: Floats, centres: Floats) -> Floats:
    nearest = ((centres**2).sum(axis=1)[:, None] - 2 * centres @ points.T).min(axis=0)
    return np.einsum("ij,ij->i", points, points) + nearest
