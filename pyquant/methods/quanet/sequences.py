"""Bags of rows with varied shares, and a weighted bag as a sorted sequence of fixed length."""

import numpy as np

from pyquant._typing import Floats
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples


def draw_bags(
    rng: np.random.Generator, data: Labelled, count: int, size: int
) -> tuple[Samples, Floats]:
    """Bags drawn with replacement at shares uniform on the simplex, and their realised shares."""
    sizes = rng.multinomial(size, rng.dirichlet(np.ones(data.n_classes), count))
    labels = np.repeat(np.tile(np.arange(data.n_classes), count), sizes.ravel())
    positions = np.empty(len(labels), dtype=np.int64)
    for label, total in enumerate(sizes.sum(axis=0)):
        rows = np.flatnonzero(data.labels == label)
        positions[labels == label] = rng.choice(rows, total, p=data.within_class_weights[rows])
    return Samples.from_positions(positions.reshape(count, size), len(data)), sizes / size


def sorted_sequences(rows: Floats, n_classes: int, samples: Samples, length: int) -> Floats:
    """Each sample's rows in order of their posteriors, as the means of `length` slices of equal
    weight; of shape (samples, length, width). The first `n_classes` columns are the posteriors."""
    posteriors = rows[:, :n_classes]
    keys = posteriors[:, 1] if n_classes == 2 else posteriors.argmax(1) + posteriors.max(1)
    sequences = np.empty((len(samples), length, rows.shape[1]))
    for sequence, (positions, weights) in zip(sequences, samples, strict=True):
        order = np.argsort(keys[positions])
        positions, weights = positions[order], weights[order] / weights.sum()
        # Tied rows are pooled, so that the order in which they came does not matter.
        ends = np.flatnonzero(np.diff(keys[positions], append=np.inf))
        totals = np.zeros((len(ends) + 1, rows.shape[1]))
        totals[1:] = np.cumsum(rows[positions] * weights[:, None], axis=0)[ends]
        mass = np.concatenate([[0], np.cumsum(weights)[ends]])
        cuts = np.interp(np.linspace(0, 1, length + 1), mass, np.arange(len(mass)))
        below = np.minimum(cuts.astype(int), len(ends) - 1)
        at_cuts = totals[below] + (cuts - below)[:, None] * (totals[below + 1] - totals[below])
        sequence[:] = np.diff(at_cuts, axis=0) * length
    return sequences
