"""Simulated tables in which two models have labelled every row."""

import numpy as np
import pandas as pd

NAMES = np.array(["a", "b", "c"])


def coded(seed, size, clusters=1):
    """The models are right 80% and 60% of the time. Villages differ in their classes."""
    rng, village = np.random.default_rng(seed), np.arange(size) % clusters
    shares = rng.dirichlet([6, 3, 1], clusters) if clusters > 1 else np.array([[0.6, 0.3, 0.1]])
    truth = (rng.random((size, 1)) > shares.cumsum(axis=1)[village, :2]).sum(axis=1)
    first, second = (
        NAMES[np.where(rng.random(size) < right, truth, (truth + rng.integers(1, 3, size)) % 3)]
        for right in (0.8, 0.6)
    )
    return pd.DataFrame(
        {"gold": NAMES[truth], "first": first, "second": second, "village": village}
    )


def hide(table, count, seed):
    """All but a random few of the true labels."""
    drawn = np.random.default_rng([seed, 1]).permutation(len(table)) < count
    return table.assign(gold=table.gold.where(drawn))
