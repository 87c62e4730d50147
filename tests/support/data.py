"""Simulated classes with known shares, and the real tables beside the checkout."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

REAL_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def blobs(seed, n_rows, shares, separation=2.0, noise_columns=1):
    """Unit Gaussians, class k centred `separation` along axis k, with labels drawn at random."""
    rng, k = np.random.default_rng(seed), len(shares)
    y = rng.choice(k, n_rows, p=shares)
    return rng.normal(size=(n_rows, k + noise_columns)) + separation * np.eye(k, k + noise_columns)[
        y
    ], y


def posteriors(seed, n_rows, shares, separation=2.0):
    """The exact posteriors of `blobs` under equal shares, and the labels."""
    X, y = blobs(seed, n_rows, shares, separation, 0)
    return softmax(separation * X, axis=1), y


def shares_of(y, n_classes):
    return np.bincount(y, minlength=n_classes) / len(y)


def real_path(name):
    """A file of real data. The test is skipped in a clone that has none beside it."""
    path = REAL_DATA / name
    if not path.exists():
        if REAL_DATA.exists():
            pytest.fail(f"{path} is missing")
        pytest.skip("the real data sets are not beside the clone")
    return path


def real_table(name):
    return pd.read_csv(real_path(f"{name}.csv.gz"))
