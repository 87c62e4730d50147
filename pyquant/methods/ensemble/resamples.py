"""Training sets with chosen class shares."""

from typing import Any

import numpy as np

from pyquant._typing import Floats, Ints
from pyquant.data.checks import check_number
from pyquant.design.labelled import Labelled

MAX_SHARE_DRAWS = 200  # batches of candidates, before a range counts as too narrow


def draw_shares(rng: np.random.Generator, count: int, n_classes: int, share_range: Any) -> Floats:
    """Uniform on the part of the simplex where the range holds: for the second of two classes,
    or else for every class."""
    if np.shape(share_range) != (2,):
        raise ValueError(f"share_range must be (low, high), not {share_range!r}.")
    low = check_number("The low end of share_range", share_range[0], 0, 1)
    high = check_number("The high end of share_range", share_range[1], low, 1)
    if n_classes == 2:
        positive = rng.uniform(low, high, count)
        return np.column_stack([1 - positive, positive])
    kept = np.empty((0, n_classes))
    for _ in range(MAX_SHARE_DRAWS if low * n_classes <= 1 else 0):
        shares = low + (1 - low * n_classes) * rng.dirichlet(np.ones(n_classes), max(count, 500))
        kept = np.vstack([kept, shares[shares.max(axis=1) <= high]])
        if len(kept) >= count:
            return kept[:count]
    raise ValueError(
        f"share_range=({low:g}, {high:g}) leaves no room for {n_classes} shares that sum to one."
    )


def draw_with_replacement(
    rng: np.random.Generator, data: Labelled, sizes: Ints, least: int
) -> tuple[Ints, Floats]:
    """Distinct positions, and how often each was drawn. A class's first `least` draws differ."""
    counts = np.zeros(len(data))
    for label, size in enumerate(sizes):
        rows = np.flatnonzero(data.labels == label)
        chances = data.within_class_weights[rows]
        distinct = rng.choice(rows, min(least, len(rows)), replace=False, p=chances)
        counts[rows] = rng.multinomial(size - len(distinct), chances)
        counts[distinct] += 1
    return np.flatnonzero(counts), counts[counts > 0]


def draw_without_replacement(
    rng: np.random.Generator, data: Labelled, sizes: Ints, least: int
) -> tuple[Ints, Floats]:
    """As many rows as there are in the proportions of `sizes`, and their weights."""
    available = np.bincount(data.labels)
    sizes = np.round(sizes * min(1, (available / sizes).min())).astype(int)
    weights = np.zeros(len(data))
    for label, size in enumerate(np.minimum(np.maximum(sizes, least), available)):
        rows = rng.choice(np.flatnonzero(data.labels == label), size, replace=False)
        weights[rows] = data.weights[rows] / data.weights[rows].mean()
    return np.flatnonzero(weights), weights[weights > 0]
