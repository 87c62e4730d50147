"""Classify, count and correct."""

from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np

from pyquant._typing import Floats, Matrix, Table
from pyquant.data.checks import check_choice
from pyquant.data.parameters import with_options
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples, indicator_rows
from pyquant.equation import Moments, Traits
from pyquant.errors import IdentificationWarning, SolverError, warn
from pyquant.matching.losses import LeastSquares
from pyquant.matching.objective import Loss
from pyquant.matching.problems import Problems
from pyquant.matching.representations import Labels, Posteriors, Representation, dense
from pyquant.matching.simplex import NORMS
from pyquant.matching.solver import Solver
from pyquant.methods.base import ClassifierQuantifier, Quantifier
from pyquant.methods.matching import MatchingQuantifier
from pyquant.scores.scorers import OutputScorer

SINGULAR_CONDITION = 1e12


class MeanPosterior(Quantifier):
    """A method that sees only the mean posterior, so that `predict` need not copy the scores."""

    def point_estimate(self, X: Table) -> Floats:
        if not isinstance(self.fitted_.scorer, OutputScorer):
            return super().point_estimate(X)
        mean = self.fitted_.scorer.mean(X)
        if not self.traits.adjusted:
            return mean
        return self.solve(mean[None], Samples.whole(1, self.n_jobs), None)[0]


class PlainCount(Quantifier):
    """The mean of a classifier's outputs, with no correction."""

    reduction = "means"

    def learn(self, validation: Labelled) -> None:
        self._features = None if validation.X is None else self.embed(validation.X)

    def embed(self, scores: Matrix) -> Matrix:
        return indicator_rows(scores, len(self.classes_)) if scores.ndim == 1 else scores

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        return samples.means(rows)

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        return Moments(dense(self._features), dense(rows))

    def notes(self) -> tuple[str, ...]:
        return (
            f"{type(self).__name__} does not correct for misclassification. Its standard errors "
            "leave out that bias; its intervals allow for it, by holding the corrected count's.",
        )


def plain_count_traits(family: str, source: str) -> Traits:
    return Traits(family, source, adjusted=False, needs_validation=False, resamples_training=False)


class CC(PlainCount, ClassifierQuantifier):
    """Classify and count (Forman 2008): the share of rows predicted in each class.

    It is biased whenever the shares have moved. `cv` serves only the standard errors.

    References
    ----------
    Forman (2008). Quantifying counts and costs via classification. Data Mining and Knowledge
    Discovery 17(2).
    """

    traits = plain_count_traits("counting", "label")

    def point_estimate(self, X: Table) -> Floats:
        predicted = self.fitted_.scorer(X)
        return np.bincount(predicted, minlength=len(self.classes_)) / len(predicted)


class PCC(MeanPosterior, PlainCount, ClassifierQuantifier):
    """Probabilistic classify and count (Bella et al. 2010): the mean posterior.

    It is unbiased if P(y|x) is unchanged, and biased toward the training shares under label shift.
    `cv` serves only the standard errors.

    References
    ----------
    Bella, Ferri, Hernández-Orallo and Ramírez-Quintana (2010). Quantification via probability
    estimators. IEEE International Conference on Data Mining.
    """

    traits = plain_count_traits("counting", "probability")


@with_options
class AdjustedCount(MatchingQuantifier, ClassifierQuantifier):
    """Solves q = Mp, where q is the target's mean output and column j of M is class j's.

    Parameters
    ----------
    adjustment : "inversion" or "invariant-ratio"
        The latter (Vaz et al. 2019) replaces the last equation by Σp = 1.
    solver : "minimize", "exact-raise" or "exact-cc"
        Least squares on the simplex, or the exact solution. If M is singular, "exact-raise" raises
        `SolverError`, and "exact-cc" warns and returns q.
    norm : "clip", "mapsimplex" or "condsoftmax"
        Brings an exact solution onto the simplex: clamp and rescale, Euclidean projection, or a
        softmax applied only outside the simplex, which makes the estimate discontinuous.
    """

    _: KW_ONLY
    adjustment: str = "inversion"
    solver: str = "minimize"
    norm: str = "clip"
    bounds: Any = None
    constraints: Any = None
    engine: str = "auto"

    def _loss(self) -> Loss:
        return LeastSquares()

    def check_options(self) -> None:
        check_choice("adjustment", self.adjustment, ("inversion", "invariant-ratio"))
        check_choice("solver", self.solver, ("minimize", "exact-raise", "exact-cc"))
        check_choice("norm", self.norm, NORMS)
        super().check_options()
        if self.solver != "minimize" and self.share_constraints().is_active:
            raise ValueError("bounds and constraints need solver='minimize'.")

    def _reports_by_cvxpy(self) -> bool:
        return self.solver == "minimize"

    def _solve_by(
        self, solver: Solver, rows: Matrix, samples: Samples, training: Samples | None
    ) -> Floats:
        problems = self._problems(rows, samples, training)
        counts = problems.observed
        if self.adjustment == "invariant-ratio":
            problems = replace(
                problems, bases=_last_as_ones(problems.bases), observed=_last_as_ones(counts)
            )
        if self.solver == "minimize":
            return solver.solve(problems)
        return NORMS[self.norm](self._invert(problems, counts, resampled=training is not None))

    def _invert(self, problems: Problems, counts: Floats, resampled: bool) -> Floats:
        singular = ~(np.linalg.cond(problems.bases) < SINGULAR_CONDITION)
        if singular.any() and not resampled:
            problem = "The matrix of misclassification rates is singular"
            if self.solver == "exact-raise":
                raise SolverError(f"{problem}. Use solver='minimize' or a better classifier.")
            warn(f"{problem}, so the count is returned unadjusted.", IdentificationWarning)
        singular = singular[:, None, None]
        inverses = np.linalg.inv(np.where(singular, np.eye(counts.shape[1]), problems.bases))
        return np.where(singular[:, 0], counts, (problems.observed[:, None] @ inverses)[:, 0])

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        return Moments(dense(self._features), dense(rows))


def _last_as_ones(values: Floats) -> Floats:
    return np.concatenate([values[..., :-1], np.ones_like(values[..., -1:])], axis=-1)


class ACC(AdjustedCount):
    """Adjusted classify and count (Forman 2008).

    Solves q = Mp, where q holds the shares of the predicted classes and M[i, j] is the held-out
    rate at which class j is predicted as i. With two classes, p = (q − fpr)/(tpr − fpr).

    References
    ----------
    Gart and Buck (1966). Comparison of a screening test and a reference test in epidemiologic
    studies II. American Journal of Epidemiology 83(3).

    Forman (2008). Quantifying counts and costs via classification. Data Mining and Knowledge
    Discovery 17(2).

    Vaz, Izbicki and Stern (2019). Quantification under prior probability shift: the ratio estimator
    and its extensions. Journal of Machine Learning Research 20(79).

    Examples
    --------
    >>> import pyquant as pq
    >>> training, target = pq.datasets.make_shifted([0.8, 0.2], n_target=2000)
    >>> result = pq.ACC().fit(training, "label").quantify(target)
    >>> result.summary_frame().round(2)
       class  estimate  std_error  conf_low  conf_high
    0      0      0.79       0.02      0.76       0.83
    1      1      0.21       0.02      0.17       0.24
    """

    traits = Traits("counting", "label")

    def _representation(self) -> Representation:
        return Labels()


class PACC(MeanPosterior, AdjustedCount):
    """Probabilistic adjusted classify and count (Bella et al. 2010).

    Solves q = Mp for the shares p, where q is the target's mean of the classifier's probabilities
    and column j of M is their mean in the held-out rows of class j. It assumes label shift: that a
    class's rows look the same in both samples. The probabilities need not be calibrated.

    References
    ----------
    Bella, Ferri, Hernández-Orallo and Ramírez-Quintana (2010). Quantification via probability
    estimators. IEEE International Conference on Data Mining.

    Vaz, Izbicki and Stern (2019). Quantification under prior probability shift: the ratio estimator
    and its extensions. Journal of Machine Learning Research 20(79).

    Examples
    --------
    >>> import pyquant as pq
    >>> training, target = pq.datasets.make_shifted([0.8, 0.2], n_target=2000)
    >>> result = pq.PACC().fit(training, "label").quantify(target)
    >>> result.summary_frame().round(2)
       class  estimate  std_error  conf_low  conf_high
    0      0      0.79       0.02      0.76       0.82
    1      1      0.21       0.02      0.18       0.24
    """

    traits = Traits("counting", "probability")

    def _representation(self) -> Representation:
        return Posteriors()
