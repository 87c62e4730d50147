"""The error that the training rows give all groups' estimates, and so makes them correlate."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pyquant._typing import Floats
from pyquant.design.base import Design
from pyquant.design.covariance import RANKS, Covariance
from pyquant.design.labelled import Labelled
from pyquant.design.lazy import LARGEST_KEPT, by_rows
from pyquant.inference.linearisation import Linearisation

MIXED_CLASSES = 20  # with more, an exact factor of k² columns is too wide to keep
DIRECTIONS = RANKS[-1]


def training_covariance(
    training: Labelled, groups: list[Linearisation], shares: Floats
) -> Covariance:
    """Of Σ_j p_j × (class j's mean of z), jointly for all groups, which share these rows."""
    class_totals = np.bincount(training.labels, training.design.weights)
    k, residuals = training.n_classes, groups[0].training_residuals
    shared = all(group.training_residuals is residuals for group in groups)
    # Each group's error is then a mixture of those of k pure samples.
    by_mixing = shared and k < min(len(groups), MIXED_CLASSES)
    solved, at = (groups[:k], np.eye(k)) if by_mixing else (groups, shares)

    def influence(which: slice, rows: slice = slice(None)) -> Floats:
        labels = training.labels[rows, None]
        pairs = zip(solved[which], at[which] / class_totals, strict=True)
        return np.hstack([group.training_residuals[rows] * own[labels] for group, own in pairs])

    design = training.design.stratified_by(training.labels)
    if at.size > 3 * max(DIRECTIONS, k) and len(training) * at.size > LARGEST_KEPT:
        return _by_main_directions(design, influence, len(at), k)
    values = by_rows(partial(influence, slice(None)), (len(training), at.size))
    return design.covariance(values).mixed(shares) if by_mixing else design.covariance(values, k)


def _by_main_directions(
    design: Design, influence: Callable[[slice], Floats], n_groups: int, k: int
) -> Covariance:
    """Holds a few groups' influence at a time. Each group's own covariance is exact.

    Between groups it is that of their projections on the span of random sums of all of them
    (Halko, Martinsson and Tropp 2011, Finding structure with randomness, SIAM Review 53).
    """
    step, rng = DIRECTIONS // k + 1, np.random.default_rng(0)
    batches = [slice(first, first + step) for first in range(0, n_groups, step)]
    sums, exact = np.zeros((len(design), DIRECTIONS)), []
    for values in map(influence, batches):
        sums += values @ rng.standard_normal((values.shape[1], DIRECTIONS))
        for own in np.hsplit(values, values.shape[1] // k):
            exact.append(design.covariance(own).dense())
    basis = np.linalg.qr(sums)[0]
    variances, axes = np.linalg.eigh(design.covariance(basis).dense())
    basis = basis @ (axes * np.sqrt(np.maximum(variances, 0)))
    between = Covariance.of_wide_factor(np.vstack([influence(own).T @ basis for own in batches]), k)
    return between + Covariance.of_blocks(np.array(exact) - between.blocks(k))
