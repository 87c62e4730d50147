"""A logistic regression that scikit-learn fits and plain arrays hold."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat, starmap
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from pyquant._progress import progress
from pyquant._threads import one_blas_thread, thread_count
from pyquant._typing import Floats, Ints, Matrix
from pyquant.design.labelled import Labelled
from pyquant.scores.calibration import softmax_by_row
from pyquant.scores.splits import Split

INVERSE_PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
LEAST_GAIN = 1e-3  # in mean log-likelihood, for a weaker penalty to be worth taking
SMALL_FIT = 500_000  # cells × classes; the time of a smaller fit goes to Python
MODEST = 1e3  # features that single precision can fit
ABSENT = -30.0  # the intercept of a class that a fold lacks


@dataclass(frozen=True, eq=False)
class Logistic:
    """`coefficients` are (features, classes). Half their squares cost 1 / `inverse_penalty`."""

    coefficients: Floats
    intercepts: Floats
    inverse_penalty: float

    @classmethod
    def learn(cls, data: Labelled, rows: Ints, inverse_penalty: float) -> Self:
        """Fit on some rows of the features `data.X`."""
        with _fitting():
            return cls._learn(data, rows, inverse_penalty, _solver(data.X))

    @classmethod
    def _learn(
        cls, data: Labelled, rows: Ints, inverse_penalty: float, solver: LogisticRegression
    ) -> Self:
        """The `solver` starts where it last stopped."""
        set_inverse_penalty(solver, inverse_penalty)
        solver.fit(data.X[rows], data.labels[rows], data.weights[rows])
        coefficients = np.zeros((data.X.shape[1], data.n_classes))
        intercepts = np.full(data.n_classes, ABSENT)
        intercepts[solver.classes_] = 0
        modelled = solver.classes_[-len(solver.coef_) :]  # of two classes, only the second
        coefficients[:, modelled], intercepts[modelled] = solver.coef_.T, solver.intercept_
        return cls(coefficients, intercepts, inverse_penalty)

    def probabilities(self, features: Matrix) -> Floats:
        return softmax_by_row(self.coefficients.T @ features.T + self.intercepts[:, None])


def plain_output(classifier: Any, X: Any, kind: str) -> Floats | None:
    """Its "probability" or "decision", if it is a plain logistic regression and X a plain matrix.

    scikit-learn's checks and its softmax take several times as long as the product.
    """
    if not (
        kind != "label"
        and type(classifier) is LogisticRegression
        and classifier.solver != "liblinear"  # which fits each class against the rest
        and getattr(classifier, "multi_class", "auto") in ("auto", "deprecated")
        and not hasattr(classifier, "feature_names_in_")
        and type(X) is type(getattr(classifier, "coef_", None)) is np.ndarray
        and X.dtype == float
        and X.shape[1:] == classifier.coef_.shape[1:]
    ):
        return None
    with np.errstate(all="ignore"):
        logits = classifier.coef_ @ X.T + np.reshape(classifier.intercept_, (-1, 1))
    if not np.isfinite(logits).all():
        return None
    if kind == "decision":
        return logits[0] if len(logits) == 1 else np.ascontiguousarray(logits.T)
    return softmax_by_row(logits if len(logits) > 1 else np.vstack([0 * logits, logits]))


def choose_penalty(data: Labelled, folds: list[Split]) -> tuple[float, Floats]:
    """Weaken the penalty while the held-out likelihood rises. Also returns those probabilities."""
    solvers, scored = [_solver(data.X) for _ in folds], np.concatenate([rows for _, rows in folds])
    work = data.X.size * data.n_classes if data.X.size * data.n_classes > SMALL_FIT else 0
    threads = min(len(folds), thread_count(None, len(folds) * work))
    fitting = data
    if sparse.issparse(data.X) and abs(data.X.data).max(initial=0) < MODEST:
        # A coefficient for each word and class then fits in cache, and the folds score alike.
        fitting = data.with_rows(data.X.astype(np.float32))

    def score(fold: Split, inverse_penalty: float, solver: LogisticRegression) -> Floats:
        model = Logistic._learn(fitting, fold[0], inverse_penalty, solver)
        return model.probabilities(data.X[fold[1]])

    best_fit, best = -np.inf, (INVERSE_PENALTIES[0], np.zeros((0, 0)))
    with _fitting(), Parallel(threads, require="sharedmem") as parallel:
        for inverse_penalty in progress(INVERSE_PENALTIES, "Penalties"):
            jobs = zip(folds, repeat(inverse_penalty), solvers)
            held_out = np.zeros((len(data), data.n_classes))
            held_out[scored] = np.concatenate(parallel(starmap(delayed(score), jobs)))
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


def _solver(features: Matrix) -> LogisticRegression:
    """With a column for each word, L-BFGS spends more on its own history than on the rows."""
    solver = "newton-cg" if sparse.issparse(features) else "lbfgs"
    return LogisticRegression(solver=solver, max_iter=200, warm_start=True)


@contextmanager
def _fitting() -> Iterator[None]:
    """The folds are what threads share out. BLAS's own would change the rounding."""
    with one_blas_thread(), warnings.catch_warnings():
        # Held-out rows judge and calibrate a fit wherever it stops.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "(?i).*line search")
        yield
