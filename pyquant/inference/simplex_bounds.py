"""Narrower intervals, from the facts that shares sum to 1 and cannot be negative.

If class j is easily taken for others, its share θ_j is far less certain than their sum. Any w with
w ≥ e_j has θ_j ≤ w·θ, so the upper limit of w·θ is one of θ_j too; and likewise below, with
w ≤ e_j. The w with the best limit is found as for Stark's (1992) strict bounds. It is chosen at the
method's estimate and not at the noisy unconstrained one, so that it does not chase the noise.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from pyquant._typing import Array, Floats
from pyquant.inference import curves
from pyquant.inference.intervals import AlteredIntervals, ScoreIntervals
from pyquant.inference.request import Request, Uncertainty

# w is chosen with the training rows' noise in view, so a sum's error counts for this much more:
# about Scheffé's allowance for a choice among three directions.
SELECTION = 1.5
Z = SELECTION * 1.96  # the level for which w is chosen; it serves at any
MOST_CLASSES = 200


@dataclass(frozen=True, eq=False)
class SimplexIntervals(AlteredIntervals):
    """`inner`, where `wide`, cut to the upper ends of `above` and the lower ends of `below`, and
    to what the other classes of the group leave. `wide` is (groups, classes)."""

    wide: Array
    above: ScoreIntervals
    below: ScoreIntervals

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        given = np.reshape(self.inner.bounds(alpha), (2, *self.wide.shape))
        low = np.maximum(given[0], self.below.bounds(alpha)[0].reshape(self.wide.shape))
        high = np.minimum(given[1], self.above.bounds(alpha)[1].reshape(self.wide.shape))
        # Lower limits add up to a cautious one of their sum. Those of wide intervals are shaky.
        left = 1 - (given[0] * ~self.wide).sum(axis=1, keepdims=True)
        low, high = np.where(self.wide, [low, np.minimum(high, left)], given)
        estimates = self.above.estimates
        return np.minimum(low.ravel(), estimates), np.maximum(high.ravel(), estimates)


def within_simplex(
    request: Request,
    uncertainty: Uncertainty,
    wide: Array,
    linear: tuple[Floats, Array] | None = None,
) -> SimplexIntervals:
    """Sums are formed only with `linear`: the unconstrained estimates, and which of them are too
    doubtful for a sum to rest on. Those, like `wide`, are (groups, classes)."""
    estimates, k = request.estimates, wide.shape[1]
    centres, doubtful = linear or (estimates, np.ones_like(wide))
    ends = np.stack([np.ones_like(estimates), np.zeros_like(estimates)])
    shapes = np.zeros((2, *estimates.shape, 3))
    for g in np.flatnonzero(wide.any(axis=1) & ~doubtful.all(axis=1) & (k <= MOST_CLASSES)):
        known = np.flatnonzero(~doubtful[g])
        covariance = uncertainty.covariance.dense(slice(g * k, (g + 1) * k))[np.ix_(known, known)]
        if not covariance.trace() > 0:
            continue
        root: Floats = linalg.cholesky(_definite(covariance), lower=True)
        shape = _growth(request, int(g))
        for j in np.flatnonzero(wide[g]):
            # The doubtful shares together are 1 less the others.
            own = -np.ones(len(known)) if doubtful[g, j] else (known == j).astype(float)
            for side, sign in enumerate((1,) if doubtful[g, j] else (1, -1)):
                w = sign * _best_sum(sign * own, root, estimates[g, known])
                if np.array_equal(w, own) and not doubtful[g, j]:
                    continue
                sums = doubtful[g, j] + np.array([centres[g, known], estimates[g, known]]) @ w
                ends[side, g, j] = sign * max(sign * sums)
                shapes[side, g, j] = shape[j] * (w @ covariance @ w) * SELECTION**2
    df, slack = uncertainty.intervals.df, np.zeros(estimates.size)
    above, below = (
        ScoreIntervals(estimates.ravel(), end.ravel(), shape.reshape(-1, 3), df, slack)
        for end, shape in zip(ends, shapes, strict=True)
    )
    return SimplexIntervals(uncertainty.intervals, wide, above, below)


def _definite(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    return (vectors * values.clip(1e-9 * values.max())) @ vectors.T


def _growth(request: Request, g: int) -> Floats:
    """Each class's variance curve, scaled to 1 at its estimate: a large share would magnify the
    error of its few training rows."""
    k = request.estimates.shape[1]
    sizes = request.training.class_sizes
    curve = curves.training_curve(np.ones((k, k)), request.interior[g], sizes)
    curve += curves.CONSTANT / request.sizes[g]
    return curve / curves.value_at(curve, request.estimates[g])[:, None]


def _best_sum(least: Floats, root: Floats, shares: Floats) -> Floats:
    """The w ≥ `least` that minimises w·shares + Z |w root|, by majorisation."""
    w, pull = least, linalg.solve_triangular(root, shares, lower=True)
    for _ in range(8):
        error = np.linalg.norm(w @ root)
        w = least + optimize.nnls(root.T, -least @ root - pull * error / Z, maxiter=30 * len(w))[0]
    return w
