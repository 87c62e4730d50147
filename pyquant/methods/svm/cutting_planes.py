"""The structural SVM for a loss of the contingency table (Joachims 2005)."""

import numpy as np

from pyquant._progress import progress
from pyquant._typing import Floats, Matrix
from pyquant.errors import SolverError
from pyquant.matching.constraints import Constraints
from pyquant.matching.problems import solve_quadratics
from pyquant.methods.svm.labellings import LossTable

IDLE_ROUNDS = 15  # a plane that has had no weight for this long is dropped
NEXT_CUT = 0.1  # where the next plane is cut, from the best point toward the planes' optimum


def fit_structural_svm(
    rows: Matrix, table: LossTable, C: float, tol: float, max_iter: int
) -> Floats:
    """Minimise ½‖w‖² + C max_S [loss(S) − (100/n) Σ_{i in S} weight_i rows_i·w].

    S runs over all sets of rows to mislabel, and each is a plane under the second term. Planes
    are added until the duality gap is at most `tol` times the possible gain over w = 0.
    """
    scale, width = 100 / rows.shape[0], rows.shape[1]
    # The first plane is the true labelling, whose multiplier takes up whatever of C is unused.
    slopes, losses, gram, idle = np.zeros((1, width)), np.zeros(1), np.zeros((1, 1)), np.zeros(1)
    w, best, least, at_zero = np.zeros(width), np.zeros(width), np.inf, C * table.losses.max()
    for _ in progress(iter(range(max_iter)), "Cutting planes"):  # of no known length
        mislabelled, loss = table.worst(scale * (rows @ w))
        chosen = np.zeros(rows.shape[0])
        chosen[mislabelled] = scale * table.weights[mislabelled]
        slope = chosen @ rows
        slopes, losses = np.vstack([slopes, slope]), np.append(losses, loss)
        # With weights the search can miss a labelling that it finds at another point.
        primal, again = (v @ v / 2 + C * (losses - slopes @ v).max() for v in (w, best))
        least = max(least, again)
        if primal < least:
            best, least = w, primal
        gram = np.pad(gram, (0, 1))
        gram[-1] = gram[:, -1] = slopes @ slope
        mixture = solve_quadratics(C * gram[None], -losses[None], Constraints.none(len(losses)))[0]
        optimum = C * mixture @ slopes
        dual = C * mixture @ losses - optimum @ optimum / 2
        if least - dual <= tol * (at_zero - dual) + 1e-12 * at_zero:
            return best
        w = best + NEXT_CUT * (optimum - best)
        idle = np.where(mixture > 0, 0, np.append(idle, 0) + 1)
        kept = (idle < IDLE_ROUNDS) | (np.arange(len(idle)) == 0)
        slopes, losses, idle, gram = slopes[kept], losses[kept], idle[kept], gram[kept][:, kept]
    raise SolverError(
        f"The structural SVM did not converge in {max_iter:,} cutting planes. Lower C, or raise "
        "tol or max_iter."
    )
