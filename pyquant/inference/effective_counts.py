"""Counts of outcomes that carry as much information as a weighted or clustered sample does."""

import numpy as np
from scipy import special

from pyquant._typing import Array, Floats, Ints
from pyquant.design.base import Design
from pyquant.design.samples import indicator_rows


def effective_counts(design: Design, subsets: Ints, outcomes: Ints, width: int) -> Floats:
    """Each subset's weighted shares of the outcomes times its effective size: (subsets, width).

    The size is Kish's. With strata or clusters it is lowered by the mean design effect of the
    outcomes (Rao and Scott's first-order correction), and for few degrees of freedom. It is never
    raised: the counts also carry misclassification, which no design removes.
    """
    count = int(subsets.max()) + 1
    totals = np.bincount(subsets * width + outcomes, design.weights, count * width)
    shares = np.maximum(totals.reshape(count, width), 0.0)  # weights can be negative
    shares /= shares.sum(axis=1, keepdims=True)
    sizes = design.effective_sizes(subsets, count)
    if design.is_complex:
        for s in range(count):
            sizes[s] = _design_size(design, subsets == s, outcomes, shares[s], sizes[s])
    return shares * sizes[:, None]


def _design_size(design: Design, own: Array, outcomes: Ints, shares: Floats, size: float) -> float:
    indicators, seen = indicator_rows(outcomes, len(shares)), shares > 0
    indicators.data *= own
    centring = (np.eye(len(shares)) - shares[:, None]) / design.weights[own].sum()
    variances = (centring @ design.covariance(indicators).dense() @ centring.T).diagonal()
    if seen.sum() > 1:
        size /= max(size * (variances[seen] / shares[seen]).sum() / (seen.sum() - 1), 1)
    if design.clusters is None:
        return size
    df = design.take(np.flatnonzero(own)).degrees_of_freedom
    if df < 1:
        return 1.0
    return max(size * (special.ndtri(0.975) / special.stdtrit(df, 0.975)) ** 2, 1.0)


def size_notes(target: Design, counts: Floats, training: Design, labelled: Floats) -> list[str]:
    """What a summary should say when rows do not count one each."""
    sides = {"target": (target, counts.sum()), "labelled": (training, labelled.sum())}
    sizes = [
        f"{design.observations:,.0f} {name} rows count as {size:,.0f}"
        for name, (design, size) in sides.items()
        if design.is_complex or abs(size - design.observations) > 1e-6 * size
    ]
    notes = [f"Weights and designs enter through effective sizes: {', and '.join(sizes)}."]
    if target.clusters is not None and len(counts) > 1:
        notes.append("Covariance from clusters that several groups share is not counted.")
    return notes if sizes else []
