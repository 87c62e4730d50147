"""Short hashes by which a model knows its training rows again, without keeping them."""

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Ints, Table
from pyquant.data.checks import generator

SPARE_BITS = 10  # about one other row in a thousand passes for a training row


def fingerprints(X: Table, n_training: int) -> Ints:
    """Equal for equal rows, whether their numbers are stored as integers or not.

    Saved models rest on these values, so they must not change.
    """
    if sparse.issparse(X):
        X = (X.sorted_indices() @ generator(0).random(X.shape[1])).astype(np.float32)
    frame = pd.DataFrame(X if isinstance(X, pd.DataFrame | pd.Series) else X.reshape(len(X), -1))
    columns = {j: _plain(own) for j, (_, own) in enumerate(frame.infer_objects().items())}
    hashes = pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy()
    return (hashes >> np.uint64(64 - SPARE_BITS - n_training.bit_length())).astype(np.int64)


def _plain(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biuf":  # single precision survives a trip through a text file
        with np.errstate(over="ignore"):
            return column.astype(float).astype(np.float32)
    return column.astype(object).map(str, "ignore").astype(object)
