"""Stochastic optimisers of quantification measures (Narasimhan et al. 2016)."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from pyquant._typing import Floats, Ints, Matrix
from pyquant.data.checks import check_choice, check_count, check_number
from pyquant.data.parameters import with_options
from pyquant.methods.learners import learner_traits
from pyquant.methods.svm.measures import Measure, balanced_accuracy, kld, nss, q_measure
from pyquant.methods.svm.primal_dual import PrimalDual
from pyquant.methods.svm.rule import LinearLearner

MAX_BATCH_SIZE = 1_000_000
EPOCHS = 6  # of SCAN, each twice as long as the last
LEVEL_ROWS = 5000  # the most draws from each class that measure a level
DENOMINATORS: dict[str, Measure] = {
    "cqreward": lambda *table: 2 - nss(*table),
    "bkreward": lambda *table: 1 + kld(*table),
}


class StochasticLearner(LinearLearner):
    """Parameters
    ----------
    radius : float
        The greatest norm of the coefficients and intercept, on standardised features.
    steps, batch_size : int
        The number of steps, and the rows drawn for each.
    """

    radius: float
    steps: int
    batch_size: int

    def _measure(self) -> Measure:
        raise NotImplementedError

    def _threshold_loss(self) -> Measure:
        measure = self._measure()
        return lambda *table: -measure(*table)

    def _start(self, rows: Matrix, labels: Ints, weights: Floats) -> tuple[PrimalDual, int]:
        radius = check_number("radius", self.radius, 0, np.inf, strict=True)
        batch_size = check_count("batch_size", self.batch_size, 2, MAX_BATCH_SIZE)
        steps = check_count("steps", self.steps)
        return PrimalDual(rows, labels, weights, batch_size, radius, self.seed_), steps


@with_options
class NEMSIS(StochasticLearner):
    """A linear classifier trained by stochastic primal-dual steps for a nested concave measure,
    and the share of rows that it predicts in each class.

    Each primal step ascends the hinge reward min(1, y w·x), with a weight for each class. Each
    dual step sets those weights to the measure's gradient at the running true positive and true
    negative rates. The coefficients are the mean of the iterates. A mean of rules does not have
    their mean count, so the intercept is then set where the measure is best on the training rows.

    These were chosen here: batches drawn half from each class; rates that count correct
    predictions, not rewards; means that weight step t by t; negative class weights set to zero,
    without which NegKLD would learn an intercept only; and a step size of `radius` over the root
    of the summed squared gradients.

    Parameters
    ----------
    measure : "bakld", "negkld" or "q"
        With BA the balanced accuracy: tradeoff × BA − (1 − tradeoff) × KLD; −KLD; or the Q-measure
        of BA and the normalised squared score, as in `SVMQ`. KLD is smoothed as in `SVMKLD`. The
        measures that reward BA overcount a rare class.
    tradeoff : float
        From 0 to 1, for "bakld".
    beta : float
        For "q". Above one, quantification counts for more than classification.

    References
    ----------
    Kar, Li, Narasimhan, Chawla and Sebastiani (2016). Online optimization methods for the
    quantification problem. ACM Conference on Knowledge Discovery and Data Mining.
    """

    traits = learner_traits("loss minimisation", multiclass=False)

    measure: str = "bakld"
    _: KW_ONLY
    tradeoff: float = 0.5
    beta: float = 1.0
    radius: float = 30.0
    steps: int = 2000
    batch_size: int = 64
    adjust: bool = False
    cv: Any = 5

    def _measure(self) -> Measure:
        check_choice("measure", self.measure, ("bakld", "negkld", "q"))
        beta = check_number("beta", self.beta, 0, np.inf, strict=True)
        if self.measure == "q":
            return lambda *table: q_measure(balanced_accuracy(*table), nss(*table), beta)
        c = check_number("tradeoff", self.tradeoff, 0, 1) if self.measure == "bakld" else 0
        return lambda *table: c * balanced_accuracy(*table) - (1 - c) * kld(*table)

    def _optimise(self, rows: Matrix, labels: Ints, weights: Floats) -> Floats:
        ascent, steps = self._start(rows, labels, weights)
        return ascent.ascend(self._measure(), steps)


@with_options
class SCAN(StochasticLearner):
    """A linear classifier trained by stochastic steps for a pseudo-concave measure, and the share
    of rows that it predicts in each class.

    The measure is a ratio BA/D. It reaches a level v where the concave BA − vD reaches zero, so
    epochs of `NEMSIS` on that function alternate with setting v to the ratio reached, measured on
    fresh draws. Chosen here: six epochs that double in length, each going on from the last, and
    then the intercept at which the measure is best on the training rows.

    Parameters
    ----------
    measure : "cqreward" or "bkreward"
        BA/(2 − NSS) or BA/(1 + KLD), in the terms of `NEMSIS`.

    References
    ----------
    Kar, Li, Narasimhan, Chawla and Sebastiani (2016). Online optimization methods for the
    quantification problem. ACM Conference on Knowledge Discovery and Data Mining.
    """

    traits = learner_traits("loss minimisation", multiclass=False)

    measure: str = "cqreward"
    _: KW_ONLY
    radius: float = 30.0
    steps: int = 2000
    batch_size: int = 64
    adjust: bool = False
    cv: Any = 5

    def _measure(self) -> Measure:
        return lambda *table: balanced_accuracy(*table) / DENOMINATORS[self.measure](*table)

    def _optimise(self, rows: Matrix, labels: Ints, weights: Floats) -> Floats:
        check_choice("measure", self.measure, DENOMINATORS)
        denominator, level = DENOMINATORS[self.measure], 0.0
        ascent, steps = self._start(rows, labels, weights)

        def valuation(*table: Any) -> Any:
            return balanced_accuracy(*table) - level * denominator(*table)

        for epoch in range(EPOCHS):
            length = max(1, round(steps * 2**epoch / (2**EPOCHS - 1)))
            w = ascent.ascend(valuation, length)
            rates = ascent.rates_of(w, min(length * ascent.half, LEVEL_ROWS))
            level = float(rates.mean() / ascent.value(denominator, rates))
        return w
