"""The labelling of the training rows that most violates a structural SVM's margin."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyquant._ext.labellings import most_violated
from pyquant._typing import Floats, Ints
from pyquant.methods.svm.measures import Measure, evaluate

EXACT_ROWS = 2048  # of a class; bounds the table of losses to 34 MB
BLOCK = 16


@dataclass(frozen=True, eq=False)
class LossTable:
    """The loss at each count of false negatives (rows) and of false positives (columns).

    A labelling's loss is that of the nearest counts, which are its own unless there are weights
    or more than `EXACT_ROWS` rows in a class.
    """

    members: tuple[Ints, Ints]  # the positive rows, and the negative ones
    counts: tuple[Floats, Floats]
    weights: Floats
    losses: Floats
    block_maxima: Floats

    @classmethod
    def build(cls, loss: Measure, labels: Ints, weights: Floats) -> Self:
        members = np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)
        fn, fp = (_error_counts(weights[rows]) for rows in members)
        losses = _checked_losses(loss, fn[:, None], fp[None, :])
        maxima = np.maximum.reduceat(losses, np.arange(0, len(fn), BLOCK), axis=0)
        maxima = np.maximum.reduceat(maxima, np.arange(0, len(fp), BLOCK), axis=1)
        return cls(members, (fn, fp), weights, losses, np.ascontiguousarray(maxima))

    def worst(self, costs: Floats) -> tuple[Ints, float]:
        """The rows to mislabel, and the loss, that maximise loss − Σ weight × cost over them.

        For any count of errors in a class, the cheapest rows are the ones to mislabel (Joachims
        2005), so only the counts are searched.
        """
        first, second = (
            _Errors.of(rows[np.argsort(costs[rows])], costs, self.weights, counts)
            for rows, counts in zip(self.members, self.counts, strict=True)
        )
        a, b = most_violated(first.peaks, second.peaks, self.losses, self.block_maxima, BLOCK)
        return np.concatenate([first.rows_at(a), second.rows_at(b)]), float(self.losses[a, b])


@dataclass(frozen=True, eq=False)
class _Errors:
    """Mislabelling the first i rows of `order` gains `gains[i]`, at the count `cells[i]`."""

    order: Ints
    gains: Floats
    cells: Ints
    peaks: Floats  # the greatest gain at each count

    @classmethod
    def of(cls, order: Ints, costs: Floats, weights: Floats, counts: Floats) -> Self:
        gains = np.concatenate([[0], -np.cumsum(weights[order] * costs[order])])
        errors = np.concatenate([[0], np.cumsum(weights[order])])
        cells = np.searchsorted((counts[:-1] + counts[1:]) / 2, errors)
        peaks = np.full(len(counts), -np.inf)
        np.maximum.at(peaks, cells, gains)
        return cls(order, gains, cells, peaks)

    def rows_at(self, cell: int) -> Ints:
        return self.order[: np.where(self.cells == cell, self.gains, -np.inf).argmax()]


def _error_counts(weights: Floats) -> Floats:
    """Every count for a small class. For a large one, the steps grow with the count."""
    steps = np.arange(min(len(weights), EXACT_ROWS) + 1.0)
    if len(weights) > EXACT_ROWS:
        half = EXACT_ROWS // 2
        steps[half:] = np.geomspace(half, len(weights), len(steps) - half)
        steps = np.unique(steps.round())
    return steps * weights.mean()


def _checked_losses(loss: Measure, fn: Floats, fp: Floats) -> Floats:
    table = (fn[-1] - fn, fp, fn, fp[:, -1:] - fp)
    losses = evaluate(loss, *table)
    losses = np.array(np.broadcast_to(losses, (fn.size, fp.size)), dtype=float, order="C")

    def at(position: np.intp) -> str:
        cells = (np.broadcast_to(cell, losses.shape).flat[position] for cell in table)
        return "tp={:g}, fp={:g}, fn={:g}, tn={:g}".format(*cells)

    if not (finite := np.isfinite(losses)).all():
        raise ValueError(f"The loss is NaN or infinite at {at(finite.argmin())}.")
    losses -= losses[0, 0]
    if losses.max() <= 0 or losses.min() < -1e-9 * losses.max():
        raise ValueError(
            "The loss must be least when nothing is misclassified, and greater somewhere, but it "
            f"is no greater at {at(losses.size - 1 - losses.ravel()[::-1].argmin())}. Negate a "
            "score to make it a loss."
        )
    return losses
