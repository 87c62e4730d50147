"""A smooth nonlinear classifier that keeps no training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from pyquant._typing import Floats, Ints, Matrix
from pyquant.data.checks import generator
from pyquant.design.labelled import Labelled
from pyquant.scores.crossfit import Split

N_WAVES = 128
MAX_COLUMNS = 1024  # those of a wider table share their frequencies
PENALTIES = (1.0, 10.0, 100.0, 1000.0)
ROWS_AT_ONCE = 512  # whose waves stay in cache


@dataclass(frozen=True, eq=False)
class KernelRidge:
    """Ridge regression of the class indicators on random Fourier features of a Gaussian kernel.

    Its outputs estimate the classes' probabilities, but may fall outside 0 to 1.

    Attributes
    ----------
    frequencies, phases : (columns, waves) and (waves,)
        A row's features are cos(row @ frequencies + phases).
    coefficients, intercepts : (waves, classes) and (classes,)
    penalty : float

    References
    ----------
    Rahimi and Recht (2007). Random features for large-scale kernel machines. NeurIPS 20.
    """

    frequencies: Floats
    phases: Floats
    coefficients: Floats
    intercepts: Floats
    penalty: float

    @classmethod
    def learn(
        cls, data: Labelled, rows: Ints, folds: list[Split], seed: int
    ) -> tuple[Self, Floats]:
        """Fit on `rows` with the penalty that does best in `folds`, whose outputs come back too."""
        rng, weights, X = generator(seed), data.weights[rows] / data.weights[rows].sum(), data.X
        spread = (weights @ (X[rows] * X[rows]) - (weights @ X[rows]) ** 2).sum()
        frequencies = rng.normal(size=(min(X.shape[1], MAX_COLUMNS), N_WAVES))
        frequencies /= np.sqrt(spread) if spread > 1e-12 else 1
        phases = rng.uniform(0, 2 * np.pi, N_WAVES)
        waves = _waves(X, frequencies, phases)
        outputs = np.zeros((len(PENALTIES), len(data), data.n_classes))
        for fitting, scoring in folds:
            fits = _ridges(waves[fitting], data, fitting, PENALTIES)
            outputs[:, scoring] = [waves[scoring] @ slopes + offset for slopes, offset in fits]
        truths = outputs[:, np.arange(len(data)), data.labels]
        best = int(np.argmin(((outputs**2).sum(axis=2) - 2 * truths) @ data.weights))
        (fit,) = _ridges(waves[rows], data, rows, PENALTIES[best : best + 1])
        return cls(frequencies, phases, *fit, PENALTIES[best]), outputs[best]

    def refitted(self, data: Labelled, rows: Ints) -> Self:
        """With the same waves and penalty."""
        waves = _waves(data.X[rows], self.frequencies, self.phases)
        (fit,) = _ridges(waves, data, rows, (self.penalty,))
        return type(self)(self.frequencies, self.phases, *fit, self.penalty)

    def __call__(self, features: Matrix) -> Floats:
        starts = range(0, features.shape[0], ROWS_AT_ONCE)
        blocks = (features[first : first + ROWS_AT_ONCE] for first in starts)
        parts = [_waves(own, self.frequencies, self.phases) @ self.coefficients for own in blocks]
        return np.concatenate(parts) + self.intercepts


def _waves(features: Matrix, frequencies: Floats, phases: Floats) -> Floats:
    if (width := features.shape[1]) > len(frequencies):
        columns = np.arange(width + 1)
        features = features @ sparse.csr_array(
            (np.ones(width), columns[:-1] % MAX_COLUMNS, columns)
        )
    angles = np.asarray(features @ frequencies)
    angles += phases
    # Cosines are ten times as fast in single precision.
    return np.cos(angles.clip(-1e30, 1e30, out=angles), dtype=np.float32, out=angles)


def _ridges(
    waves: Floats, data: Labelled, rows: Ints, penalties: tuple[float, ...]
) -> list[tuple[Floats, Floats]]:
    """The coefficients and intercepts for each penalty, from the `waves` of those `rows`."""
    weights = data.weights[rows]
    by_class = sparse.csr_array(
        (weights, (data.labels[rows], np.arange(len(rows)))), shape=(data.n_classes, len(rows))
    )
    centre, shares = weights @ waves / weights.sum(), by_class.sum(axis=1) / weights.sum()
    centred = waves - centre
    cross = (by_class @ centred).T
    centred *= np.sqrt(weights)[:, None]
    gram = centred.T @ centred
    slopes = (np.linalg.solve(gram + own * np.eye(len(gram)), cross) for own in penalties)
    return [(own, shares - centre @ own) for own in slopes]
