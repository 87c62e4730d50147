"""The allowance for groups whose error rates the labelled rows cannot show.

Label shift in every group puts all of a difference in mean scores down to the shares. The
opposite assumption is that a score means the same in every group, which makes a group's shares
its mean posterior. On real tables the truth lies between the two, and often near the second.
"""

from dataclasses import replace

import numpy as np

from pyquant._typing import Floats, Ints
from pyquant.design.labelled import Labelled
from pyquant.design.lazy import weighted_sums
from pyquant.equation import Moments
from pyquant.groups.rates import class_covariances
from pyquant.inference.linearisation import Linearisation
from pyquant.inference.request import Request, Uncertainty
from pyquant.inference.stretch import StretchedIntervals

# The p-values of the groups' misfit at which the allowance is whole, and at which it is gone.
# They are loose because the test has little power against a shift in the scores alone.
DOUBTED, TRUSTED = 0.1, 0.3


def doubt(pvalue: float) -> float:
    return float(np.interp(pvalue, [DOUBTED, TRUSTED], [1, 0]))


def noise_covariances(labelled: Labelled, evidence: Floats) -> Floats:
    """Within each class, of the z that is linear in the held-out scores `evidence`."""
    linear = Linearisation.of(Moments(evidence, evidence), labelled.design, labelled, True)
    return class_covariances(labelled, np.asarray(linear.training_residuals))


def reliability(noise: Floats, shares: Floats) -> Floats:
    """The slopes of the true class on z, at these shares: the identity for a perfect classifier."""
    shares = 0.99 * shares + 0.01 / len(shares)
    between = np.diag(shares) - np.outer(shares, shares)
    total = between + np.tensordot(shares, noise, 1) + 1 / len(shares)  # z sums to one
    return np.asarray(np.linalg.solve(total, between), dtype=float)


def toward_mean_posteriors(
    request: Request, centres: Floats, parents: Ints, noise: Floats
) -> Floats:
    """How far each estimate is from its group's mean posterior under its parent's shares."""
    weights = np.bincount(request.target.codes, request.target.design.weights)
    shifts, totals = np.zeros_like(centres), np.bincount(parents, weights)
    middles, reported = (
        weighted_sums(own, parents, weights / totals[parents], len(totals))
        for own in (centres, request.estimates)
    )
    for parent in np.flatnonzero(np.bincount(parents) > 1):
        own, slopes = parents == parent, reliability(noise, reported[parent])
        posteriors = reported[parent] + (centres[own] - middles[parent]) @ slopes
        shifts[own] = posteriors - request.estimates[own]
    return shifts


def stretched(
    request: Request, uncertainty: Uncertainty, shifts: Floats, moves: Floats, note: str
) -> Uncertainty:
    lower, upper = np.tile(request.equation.share_constraints().ranges, request.target.n_groups)
    intervals = StretchedIntervals(
        uncertainty.intervals, shifts.ravel(), moves.ravel(), lower, upper
    )
    return replace(uncertainty, intervals=intervals, notes=(*uncertainty.notes, note))
