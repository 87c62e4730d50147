"""Which classes the scores or features say anything about."""

import numpy as np
from scipy import sparse

from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.data.checks import listing
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.design.stratified import TRACE_WEIGHT
from pyquant.errors import IdentificationWarning, warn

# Cross-validated outputs are dependent, which spreads z by about √2 when there is no signal.
LEAST_Z = 3.0


def fold_codes(data: Labelled, count: int) -> Ints:
    """Folds that are balanced by class, or that keep clusters whole."""
    if data.design.clusters is not None:
        return data.design.clusters % count
    codes = np.empty(len(data), dtype=np.int64)
    codes[np.argsort(data.labels, kind="stable")] = np.arange(len(data)) % count
    return codes


def out_of_fold_means(data: Labelled, features: Matrix, folds: Ints, count: int) -> Floats:
    """Class means without each fold, of shape (folds, classes, width)."""
    kept = np.where(folds == np.arange(count)[:, None], TRACE_WEIGHT, 1.0)
    samples = Samples.weighted(kept * data.design.weights, data.design.effective_size)
    return samples.class_means(features, data.labels, data.n_classes)


def discriminant_scores(data: Labelled, features: Matrix) -> Floats:
    """Cross-fitted linear scores for each class, for methods that have no classifier."""
    folds, whole = fold_codes(data, 5), data.design.as_sample()
    squares = features.power(2) if sparse.issparse(features) else features**2
    centre = whole.means(features)[0]
    variance = whole.means(squares)[0] - centre**2
    precision = np.divide(1, variance, out=np.zeros_like(variance), where=variance > 1e-12)
    scores = np.zeros((len(data), data.n_classes))
    for fold, means in enumerate(out_of_fold_means(data, features, folds, 5)):
        rows = np.flatnonzero(folds == fold)
        directions = ((means - data.shares @ means) * precision).T
        scores[rows] = features[rows] @ directions - centre @ directions
    return scores


def unrecognised_classes(data: Labelled, scores: Matrix) -> Array:
    """Whether each class's own score fails to be clearly higher in it than in the other rows."""
    squares = scores.power(2) if sparse.issparse(scores) else scores**2
    means, shares = data.class_means(scores), data.shares
    overall = shares @ means
    variance = np.maximum(shares @ data.class_means(squares) - overall**2, 0)
    gap = (means.diagonal() - overall) / (1 - shares)
    parts = shares**2 / data.class_sizes
    error = np.sqrt(variance * (1 / data.class_sizes + (parts.sum() - parts) / (1 - shares) ** 2))
    return ~(gap > LEAST_Z * error + 1e-12)


def warn_of_unrecognised(classes: Array) -> None:
    if len(classes):
        warn(
            f"On held-out training rows, nothing tells class {listing(classes)} from the rest "
            "better than chance, so the interval is 0 to 1, less what other classes surely hold. "
            "Use better features or more labelled rows.",
            IdentificationWarning,
        )
