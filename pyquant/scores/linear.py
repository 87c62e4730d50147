"""A logistic regression that scikit-learn fits and plain arrays hold."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from pyquant._typing import Floats, Ints, Matrix
from pyquant.design.labelled import Labelled
from pyquant.scores.crossfit import Split

INVERSE_PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
LEAST_GAIN = 1e-3  # in mean log-likelihood, for a weaker penalty to be worth taking
ABSENT = -30.0  # the intercept of a class that a fold lacks


@dataclass(frozen=True, eq=False)
class Logistic:
    """`coefficients` are (features, classes). Half their squares cost 1 / `inverse_penalty`."""

    coefficients: Floats
    intercepts: Floats
    inverse_penalty: float

    @classmethod
    def learn(
        cls,
        data: Labelled,
        rows: Ints,
        inverse_penalty: float,
        solver: LogisticRegression | None = None,
    ) -> Self:
        """Fit on some rows of the features `data.X`. A `solver` starts where it last stopped."""
        solver = _solver() if solver is None else solver
        set_inverse_penalty(solver, inverse_penalty)
        with warnings.catch_warnings():  # held-out rows judge and calibrate it wherever it stops
            warnings.simplefilter("ignore", ConvergenceWarning)
            solver.fit(data.X[rows], data.labels[rows], data.weights[rows])
        coefficients = np.zeros((data.X.shape[1], data.n_classes))
        intercepts = np.full(data.n_classes, ABSENT)
        intercepts[solver.classes_] = 0
        modelled = solver.classes_[-len(solver.coef_) :]  # of two classes, only the second
        coefficients[:, modelled], intercepts[modelled] = solver.coef_.T, solver.intercept_
        return cls(coefficients, intercepts, inverse_penalty)

    def probabilities(self, features: Matrix) -> Floats:
        return softmax(features @ self.coefficients + self.intercepts, axis=1)


def choose_penalty(data: Labelled, folds: list[Split]) -> tuple[float, Floats]:
    """Weaken the penalty while the held-out likelihood rises. Also returns those probabilities."""
    solvers, scored = [_solver() for _ in folds], np.concatenate([rows for _, rows in folds])
    best_fit, best = -np.inf, (INVERSE_PENALTIES[0], np.zeros((0, 0)))
    for inverse_penalty in INVERSE_PENALTIES:
        held_out = np.zeros((len(data), data.n_classes))
        for solver, (fitting, scoring) in zip(solvers, folds, strict=True):
            model = Logistic.learn(data, fitting, inverse_penalty, solver)
            held_out[scoring] = model.probabilities(data.X[scoring])
        logs = np.log(held_out[scored, data.labels[scored]] + 1e-6)
        fit = np.average(logs, weights=data.weights[scored])
        # A penalty can be so strong that a tenth of it still changes next to nothing.
        if fit < best_fit + (LEAST_GAIN if inverse_penalty > 1 else -LEAST_GAIN):
            break
        best_fit, best = fit, (inverse_penalty, held_out)
    return best


def set_inverse_penalty(model: LogisticRegression, value: float) -> None:
    """scikit-learn calls it C until 1.10, and takes its inverse as alpha from then on."""
    if hasattr(model, "alpha"):
        model.alpha = 1 / value
    else:
        model.C = value


def inverse_penalty_of(model: LogisticRegression) -> float:
    if not isinstance(getattr(model, "C", ""), str):
        return model.C
    return 1 / model.alpha if model.alpha else np.inf


def _solver() -> LogisticRegression:
    return LogisticRegression(max_iter=200, warm_start=True)
