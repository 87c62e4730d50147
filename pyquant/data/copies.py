"""Rows that are alike: copies, which count once, and the real ties of a discrete table."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Array, Floats, Ints, Table
from pyquant.data.checks import generator

FEWEST_PATTERNS = 20  # and five for each class; with fewer, every tie is real
RARE_TIE = 0.3  # expected ties, below which a repeat is suspect
LEAST_COPIES = 0.02  # of a class's rows; fewer do no harm


def row_halves(X: Table) -> tuple[Ints, Ints] | None:
    """Codes for the values in the even columns and in the odd ones. None if no two rows tie."""
    if sparse.issparse(X):
        sums = X @ (generator(0).random((X.shape[1], 1)) * np.eye(2)[np.arange(X.shape[1]) % 2])
        return pd.factorize(sums[:, 0])[0], pd.factorize(sums[:, 1])[0]
    hashes = np.zeros((2, len(X)), dtype=np.uint64)
    if isinstance(X, pd.DataFrame):
        columns: Any = (own for _, own in X.items())
    else:
        values = np.asarray(X)  # pandas hashes only the machine's own byte order
        columns = values.astype(values.dtype.newbyteorder("="), copy=False).reshape(len(X), -1).T
    for j, column in enumerate(columns):
        try:
            codes, distinct = pd.factorize(column)
        except TypeError:  # lists, say, which only the user's classifier can read
            return None
        if len(distinct) == len(X):
            return None
        hashes[j % 2] = pd.util.hash_array(hashes[j % 2] + codes.astype(np.uint64))
    return pd.factorize(hashes[0])[0], pd.factorize(hashes[1])[0]


def _crossed(first: Ints, second: Ints) -> Ints:
    return pd.factorize(first * (second.max() + 1) + second)[0]


def in_common_patterns(X: Table) -> Ints:
    """The rows that so many others equal that a model fitted without one would hardly differ."""
    if (halves := row_halves(X)) is None:
        return np.arange(0)
    patterns = _crossed(*halves)
    return np.flatnonzero(np.bincount(patterns)[patterns] >= max(10, 1.5 * len(patterns) ** 0.5))


def observations(X: Table, positions: Ints, labels: Ints, keys: list[Ints], least: float) -> Ints:
    """For the rows of X at `positions`: codes, in order, that only copies of one row share.

    Copies also agree in each of `keys`. Ties count as copies where a class has far more than
    chance would give, in at `least` that share of its rows, or where all are repeated alike.
    """
    each = np.arange(len(positions))
    halves = row_halves(X) or (np.arange(X.shape[0]),) * 2
    even, odd = (half[positions] for half in halves)
    patterns, n_classes = _crossed(even, odd), labels.max() + 1
    if not max(FEWEST_PATTERNS, 5 * n_classes) < patterns.max() + 1 < len(positions):
        return each
    cells = patterns
    for key in (labels, *keys):
        cells = _crossed(cells, key)
    first, counts = np.unique(cells, return_index=True)[1], np.bincount(cells)
    classes = labels[first]
    expected = _expected_ties(even[first], odd[first], patterns[first], classes)
    rare = expected < RARE_TIE
    repeats, by_chance = (np.bincount(classes, own * rare) for own in (counts > 1, expected))
    allowed = np.maximum(least * np.bincount(classes), 2)
    copied = repeats > np.maximum(3 * by_chance + 3 * np.sqrt(by_chance), allowed)
    factors = np.zeros(n_classes, dtype=np.int64)
    np.gcd.at(factors, classes, counts)
    factors[np.bincount(classes) < FEWEST_PATTERNS] = 1
    sizes = np.where(rare & copied[classes], counts, factors[classes])
    if sizes.max() == 1:
        return each
    return _crossed(cells, pd.Series(cells).groupby(cells).cumcount().to_numpy() // sizes[cells])


def _expected_ties(even: Ints, odd: Ints, patterns: Ints, classes: Ints) -> Floats:
    """For each distinct row, how many more like it chance would give. Copies have no say in it."""

    def others(codes: Array) -> Floats:
        return np.bincount(codes)[codes].astype(float) - 1

    alike, n = others(patterns), len(patterns)
    # If the halves were independent, and as the other classes' rows tie with this one's.
    by_halves = (others(even) - alike) * (others(odd) - alike) / n
    across = alike - others(_crossed(patterns, classes))
    size = others(classes) + 1
    return np.maximum(by_halves, np.maximum(across, across.mean()) * size / np.maximum(n - size, 1))
