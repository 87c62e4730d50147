"""Folds for cross-fitting functions that are learnt from the training rows."""

import numpy as np

from pyquant._typing import Floats, Ints
from pyquant.design.labelled import Labelled
from pyquant.scores.identification import fold_codes

FOLDS = 5
TRACE = 1e-100  # of a row's weight; it counts only if its whole class is in the fold


def row_folds(data: Labelled) -> Ints:
    return fold_codes(data, FOLDS)


def weights_without(data: Labelled, folds: Ints, fold: int) -> Floats:
    """Positive weights that sum to one in each class, and are as good as zero in the fold."""
    weights = data.within_class_weights * np.where(folds == fold, TRACE, 1.0)
    return weights / np.bincount(data.labels, weights)[data.labels]
