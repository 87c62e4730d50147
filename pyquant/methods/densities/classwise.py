"""A Gaussian kernel density estimate of each class's scores."""

from functools import cached_property

import numpy as np

from pyquant._typing import Floats
from pyquant.design.labelled import Labelled
from pyquant.matching.pairwise import Centres

NARROWEST_IN_SINGLE = 0.02  # from here on, single precision moves an estimate by under 1e-6
LEAST_LOG = -600.0


class ClassDensities:
    """The densities lack their common normalising constant, which no estimate depends on.

    What takes all pairs of training rows is computed when first needed.
    """

    def __init__(self, data: Labelled, bandwidth: float, n_jobs: int | None) -> None:
        self.data, self.bandwidth = data, float(bandwidth)
        self.centres = Centres.of(data, n_jobs)

    def scaled(self, rows: Floats | None) -> tuple[Floats, Floats]:
        """Densities (rows, classes) up to a factor for each row, and the logarithms of those."""
        return scaled_densities(self.centres, rows, self.bandwidth)

    @staticmethod
    def absolute(scaled: Floats, logs: Floats) -> Floats:
        """Rows too far from every class to be represented count as equally far."""
        return scaled * np.exp(np.maximum(logs, LEAST_LOG))[:, None]

    @cached_property
    def held_out(self) -> tuple[Floats, Floats]:
        """`scaled` at each training row, without that row and its cluster."""
        scaled, logs = self.scaled(None)
        return np.where(scaled.any(axis=1, keepdims=True), scaled, 1.0), logs

    @cached_property
    def overlaps(self) -> Floats:
        """The mean of each density over each class's rows."""
        means = self.data.class_means(self.absolute(*self.scaled(self.data.X)))
        return (means + means.T) / 2


def scaled_densities(
    centres: Centres, rows: Floats | None, bandwidth: float
) -> tuple[Floats, Floats]:
    return centres.scaled_kernels(rows, "gaussian", bandwidth, bandwidth >= NARROWEST_IN_SINGLE)
