"""Explicit loss minimisation with a structural SVM."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from pyquant._typing import Floats, Ints, Matrix
from pyquant.data.checks import check_choice, check_count, check_number
from pyquant.data.parameters import with_options
from pyquant.methods.learners import learner_traits
from pyquant.methods.svm import measures
from pyquant.methods.svm.cutting_planes import fit_structural_svm
from pyquant.methods.svm.labellings import LossTable
from pyquant.methods.svm.measures import Measure
from pyquant.methods.svm.rule import LinearLearner

LOSSES: dict[str, Measure] = {
    "ae": lambda *table: 100 * measures.ae(*table),
    "rae": lambda *table: 100 * measures.rae(*table),
    "kld": measures.kld,
    "nkld": lambda *table: 100 * measures.nkld(*table),
}


@with_options
class CuttingPlaneLearner(LinearLearner):
    """The options of every structural SVM. A subclass names its loss, or writes `_loss`.

    Parameters
    ----------
    C : float
        Larger values fit the training rows more closely.
    tol : float
        The duality gap at which to stop, as a fraction of the possible gain over w = 0.
    max_iter : int
        The most cutting planes; past it, `SolverError` is raised.
    balance : bool
        Weigh both classes equally, and set the threshold so that the errors on the training rows
        cancel. False is the published form, which can predict one class for every row.
    """

    _loss_name: ClassVar[str]

    _: KW_ONLY
    C: float = 1.0
    tol: float = 1e-3
    max_iter: int = 5000
    balance: bool = True
    adjust: bool = False
    cv: Any = 5

    def _loss(self) -> Measure:
        return LOSSES[self._loss_name]

    def _optimise(self, rows: Matrix, labels: Ints, weights: Floats) -> Floats:
        C = check_number("C", self.C, 0, np.inf, strict=True)
        tol = check_number("tol", self.tol, 0, 1, strict=True)
        max_iter = check_count("max_iter", self.max_iter)
        table = LossTable.build(self._loss(), labels, weights)
        if not self._places_threshold():
            return fit_structural_svm(rows, table, C, tol, max_iter)
        scales = weights.sum() / 2 / np.bincount(labels, weights)[labels]
        rows = sparse.diags_array(scales) @ rows
        found = fit_structural_svm(rows, table, C, tol, max_iter)
        # With very weak features the optimum is still w = 0, which ranks nothing.
        return found if found[:-1].any() else weights @ rows / len(labels)

    def _places_threshold(self) -> bool:
        check_choice("balance", self.balance, (True, False))
        return self.balance


@with_options
class StructuralSVM(CuttingPlaneLearner):
    """A linear classifier trained for any loss of the contingency table, and the share of rows
    that it predicts in each class.

    With y = ±1 and Ψ(y) = (50/n) Σ_i y_i x_i, it minimises ½‖w‖² + Cξ subject to
    w·(Ψ(y) − Ψ(y')) ≥ loss(y') − ξ for every labelling y' of the training rows, by cutting
    planes. That scale suits a loss from 0 to 100: with the percentage of errors, this is the
    ordinary SVM with a penalty of 100 C/n on each row. Features are standardised, sparse ones stay
    sparse, and the intercept is penalised like any coefficient.

    That objective only bounds the loss. If one class is much the smaller, its optimum can be w = 0
    or a rule that never predicts that class, whatever C is. So by default each class has half the
    weight in Ψ, and the intercept is then set on the training rows: where false positives equal
    false negatives, or where a loss of your own is least. Rows tied at that threshold split their
    votes. If w is still zero, the rule runs from one class's mean to the other's.

    The search for the most violated labelling is exact for up to 2,048 unweighted rows in each
    class. Beyond that, counts of errors above 1,024 are rounded, by 0.3% with a million rows. With
    weights, they are rounded to the class's mean weight, and rows are mislabelled in the order of
    their margins.

    Parameters
    ----------
    loss : "q", "kld", "nkld", "ae", "rae" or a function
        As in `SVMQ`, `SVMKLD`, `SVMNKLD`, `SVMAE` and `SVMRAE`, or `loss(tp, fp, fn, tn)`, which
        is much faster if it takes arrays. The second class is the positive one.

    Attributes
    ----------
    coef_, intercept_
        The rule, on the standardised features.

    References
    ----------
    Joachims (2005). A support vector method for multivariate performance measures. International
    Conference on Machine Learning.
    """

    traits = learner_traits("loss minimisation", multiclass=False)

    loss: str | Measure = "q"

    def _loss(self) -> Measure:
        if callable(self.loss):
            return self.loss
        check_choice("Unless it is a function, loss", self.loss, ("q", *LOSSES))
        return SVMQ()._loss() if self.loss == "q" else LOSSES[self.loss]

    def _threshold_loss(self) -> Measure | None:
        return self.loss if callable(self.loss) else None


@with_options
class SVMQ(CuttingPlaneLearner):
    """A `StructuralSVM` for the Q-measure, which joins a classification score to a
    quantification score.

    The loss is 100 (1 − Q), where Q = (1 + β²) c q/(β² c + q). The default c, recall, ignores
    false positives, so with `balance=False` the count tends to be too high even at the training
    shares.

    Parameters
    ----------
    beta : float
        Above one, the quantification score q counts for more than the classification score c.
    classification : "recall", "precision", "f1", "accuracy", "balanced-accuracy" or a function
        A function takes (tp, fp, fn, tn), and gives 0 to 1, with 1 the best.
    quantification : "nas", "nss" or a function
        With d = |FP − FN| over the size of the larger class, 1 − d or 1 − d².

    References
    ----------
    Barranquero, Díez and del Coz (2015). Quantification-oriented learning based on reliable
    classifiers. Pattern Recognition 48(2).
    """

    traits = learner_traits("loss minimisation", multiclass=False)

    _: KW_ONLY
    beta: float = 1.0
    classification: str | Measure = "recall"
    quantification: str | Measure = "nas"

    def _loss(self) -> Measure:
        beta = check_number("beta", self.beta, 0, np.inf, strict=True)
        c = _score("classification", self.classification, measures.CLASSIFICATION)
        q = _score("quantification", self.quantification, measures.QUANTIFICATION)
        return lambda *table: 100 * (1 - measures.q_measure(c(*table), q(*table), beta))


class SVMKLD(CuttingPlaneLearner):
    """A `StructuralSVM` for the Kullback-Leibler divergence of the predicted shares.

    Half a row is added to each count. Unlike the other losses, this one is not multiplied by 100.

    References
    ----------
    Esuli and Sebastiani (2015). Optimizing text quantifiers for multivariate loss functions. ACM
    Transactions on Knowledge Discovery from Data 9(4).
    """

    traits = learner_traits("loss minimisation", multiclass=False)
    _loss_name = "kld"


class SVMNKLD(CuttingPlaneLearner):
    """A `StructuralSVM` for the normalised Kullback-Leibler divergence.

    The loss is 100 (2e^KLD/(1 + e^KLD) − 1).

    References
    ----------
    Esuli and Sebastiani (2015). Optimizing text quantifiers for multivariate loss functions. ACM
    Transactions on Knowledge Discovery from Data 9(4).
    """

    traits = learner_traits("loss minimisation", multiclass=False)
    _loss_name = "nkld"


class SVMAE(CuttingPlaneLearner):
    """A `StructuralSVM` for the absolute error of the predicted shares.

    The loss is 100 |FP − FN|/n.

    References
    ----------
    Joachims (2005). A support vector method for multivariate performance measures. International
    Conference on Machine Learning.
    """

    traits = learner_traits("loss minimisation", multiclass=False)
    _loss_name = "ae"


class SVMRAE(CuttingPlaneLearner):
    """A `StructuralSVM` for the relative absolute error of the predicted shares.

    With P positive and N negative rows, the loss is 50 |FP − FN| (1/(P + ½) + 1/(N + ½)).

    References
    ----------
    Joachims (2005). A support vector method for multivariate performance measures. International
    Conference on Machine Learning.
    """

    traits = learner_traits("loss minimisation", multiclass=False)
    _loss_name = "rae"


def _score(option: str, value: str | Measure, known: dict[str, Measure]) -> Measure:
    if callable(value):
        return value
    check_choice(f"Unless it is a function, {option}", value, known)
    return known[value]
