"""Multinomial recalibration of scores (Guo et al. 2017; Alexandari et al. 2020)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from pyquant._typing import Floats, Ints
from pyquant.errors import SolverError

# name: (a slope for each class rather than one, an intercept for each class)
FORMS = {"ts": (False, False), "bcts": (False, True), "nbvs": (True, False), "vs": (True, True)}
SMALLEST_PROBABILITY = 1e-12
RIDGE = 1e-4  # in rows' worth of log-likelihood; keeps separable classes from diverging


def centred_logs(probabilities: Floats) -> Floats:
    logs = np.log(np.maximum(probabilities, SMALLEST_PROBABILITY))
    logs -= (np.einsum("ij->i", logs) / logs.shape[1])[:, None]
    return logs


def softmax_by_row(logits: Floats) -> Floats:
    """From (classes, rows), along which NumPy's loops are long, to (rows, classes). Spoils them."""
    logits = np.ascontiguousarray(logits)
    logits -= logits.max(axis=0)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=0)
    return np.ascontiguousarray(logits.T)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Probabilities softmax(slopes · z + intercepts) from logits z."""

    slopes: Floats
    intercepts: Floats

    @classmethod
    def learn(cls, logits: Floats, labels: Ints, weights: Floats, form: str) -> Self:
        """Maximise the weighted likelihood of the labels under one of `FORMS`."""
        own_slopes, own_intercepts = FORMS[form]
        n_rows, n_classes = logits.shape
        n_slopes = n_classes if own_slopes else 1
        spread = float(logits.std()) or 1.0
        scaled, rows, weights = logits / spread, np.arange(n_rows), weights / weights.sum()

        def loss(parameters: Floats) -> tuple[float, Floats]:
            logs = log_softmax(scaled * parameters[:n_slopes] + parameters[n_slopes:], axis=1)
            residuals = np.exp(logs)
            residuals[rows, labels] -= 1
            by_slope = weights @ (residuals * scaled)
            by_slope = by_slope if own_slopes else by_slope.sum(keepdims=True)
            gradient = np.concatenate([by_slope, weights @ residuals * own_intercepts])
            ridge = RIDGE / n_rows * parameters
            return ridge @ parameters / 2 - weights @ logs[rows, labels], gradient + ridge

        start = np.concatenate([np.ones(n_slopes), np.zeros(n_classes)])
        options = {"maxiter": 5000, "gtol": 1e-9, "ftol": 1e-15}
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        if not abs(found.jac).max() < 1e-5:
            raise SolverError(f"The {form} calibration did not converge: {found.message}")
        return cls(found.x[:n_slopes] / spread, found.x[n_slopes:])

    def probabilities(self, logits: Floats) -> Floats:
        return softmax_by_row((logits * self.slopes + self.intercepts).T)


@dataclass(frozen=True, eq=False)
class Stack:
    """Probabilities softmax(Σ_j slope_j · z_j + intercepts) from several members' logits z_j.

    Slopes are never negative: a member that knows nothing is dropped, not turned upside down.
    """

    slopes: Floats
    intercepts: Floats

    @classmethod
    def learn(cls, logits: Floats, labels: Ints, weights: Floats) -> Self:
        """Maximise the weighted likelihood; `logits` are (members, rows, classes).

        A standard normal prior keeps the slopes near equal parts of one where rows are few.
        """
        members, n_rows, n_classes = logits.shape
        rows, weights = np.arange(n_rows), weights / weights.sum()
        start = np.concatenate([np.full(members, 1 / members), np.zeros(n_classes)])
        precisions = np.repeat([1, RIDGE], [members, n_classes]) / n_rows
        # In these units the curvatures are alike, which the search needs when classes are rare.
        shares = np.bincount(labels, weights, n_classes) + 1 / n_rows
        units = 1 / np.concatenate([logits.std(axis=(1, 2)) + 1, np.sqrt(shares)])

        def loss(steps: Floats) -> tuple[float, Floats]:
            parameters = steps * units
            combined = np.tensordot(parameters[:members], logits, 1) + parameters[members:]
            logs = log_softmax(combined, axis=1)
            residuals = np.exp(logs)
            residuals[rows, labels] -= 1
            residuals *= weights[:, None]
            gradient = np.concatenate([np.tensordot(logits, residuals), residuals.sum(axis=0)])
            pull = precisions * (parameters - start)
            value = pull @ (parameters - start) / 2 - weights @ logs[rows, labels]
            return value, (gradient + pull) * units

        bounds = [(0, None)] * members + [(None, None)] * n_classes
        options = {"maxiter": 5000, "gtol": 1e-8, "ftol": 1e-15}
        found = minimize(
            loss, start / units, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        blocked = (np.arange(len(start)) < members) & (found.x < 1e-9) & (found.jac > 0)
        # Members that say the same leave a flat ridge, where only the prior pulls.
        if not abs(found.jac[~blocked]).max() < max(1e-5, 0.01 / np.sqrt(n_rows)):
            raise SolverError(f"The stacking of the classifiers did not converge: {found.message}")
        return cls(*np.split(found.x * units, [members]))

    def probabilities(self, logits: Floats) -> Floats:
        return softmax_by_row((np.tensordot(self.slopes, logits, 1) + self.intercepts).T)
