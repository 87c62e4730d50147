"""The total cost of each class among unlabelled cases whose costs are known."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Seed
from pyquant.data.checks import check_choice, check_count, listing
from pyquant.data.parameters import with_options
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.errors import AssumptionWarning, mute_warnings, warn
from pyquant.tasks.base import ratio
from pyquant.tasks.cost_base import Cases, CostQuantifier, NoEstimateError

LEAST_Z = 3.0  # of a correlation between cost and score that is worth a warning
SCORE_IGNORES_COST = (
    "Within each class, cost is taken to be unrelated to the classifier's score. The intervals "
    "leave out the bias if it is not."
)


class WithOwnQuantifier(CostQuantifier):
    """A method whose class names its quantifier."""

    def __init__(
        self,
        classifier: Any = None,
        *,
        cv: Any = 5,
        score_type: str | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.classifier = classifier
        self.cv = cv
        self.score_type = score_type
        self.random_state = random_state
        self.n_jobs = n_jobs


class ClassTotals(WithOwnQuantifier):
    """The cost of each of any number of classes, corrected for misclassification.

    The classes' shares of the whole cost are those that PACC finds when each row is weighted by its
    cost, which extends Forman's precision correction to K classes. If `fit` is given `costs`, they
    weight the training rows too, and then cost may be related to the features in any way that stays
    the same within each class.

    References
    ----------
    Forman (2008). Quantifying counts and costs via classification. Data Mining and Knowledge
    Discovery 17(2).

    Bella, Ferri, Hernández-Orallo and Ramírez-Quintana (2010). Quantification via probability
    estimators. IEEE International Conference on Data Mining.

    Examples
    --------
    >>> import pyquant as pq
    >>> training, target = pq.datasets.make_shifted([0.8, 0.2], n_target=2000)
    >>> costs = [10.0] * len(target)
    >>> model = pq.tasks.ClassTotals().fit(training, "label")
    >>> model.quantify(target, costs).params.round(-3).to_dict()
    {0: 16000.0, 1: 4000.0}
    """

    quantifier = "PACC"

    @property
    def _caveat(self) -> str:  # type: ignore[override]
        if self.fitted_.costs is None:
            return f"{SCORE_IGNORES_COST} Give fit the training costs to allow for it."
        return "Within each class, cost is taken to be related to the features as in training."

    def learn(self, validation: Labelled) -> None:
        costs = np.ones(len(validation)) if self.fitted_.costs is None else self.fitted_.costs
        self._cost_weights = np.nan_to_num(costs)
        if (free := np.bincount(validation.labels, self._cost_weights) == 0).any():
            raise ValueError(
                f"No training row of class {listing(self.classes_[free])} has a cost above zero. "
                "Leave costs out of fit."
            )

    def embed(self, scores: Floats) -> Array:
        return self.quantifier_.fitted_.rows(scores)

    def _cost_per_row(self, cases: Cases, shares: Floats, training: Floats) -> Floats:
        if cases.mean == 0:
            return np.zeros(len(shares))
        target = Samples.weighted(cases.weights * cases.costs, cases.counts.sum())
        labelled = Samples.weighted(training * self._cost_weights, len(training))
        return cases.mean * self.quantifier_.solve(cases.rows, target, labelled)[0]


class BiasedCostQuantifier(CostQuantifier):
    """A method that is plain, or that takes cost to be unrelated to the score within a class."""

    _is_plain: ClassVar[bool] = False

    def _corrected_twin(self) -> CostQuantifier | None:
        costs = self.fitted_.costs
        if not (costs is not None and self._report_dependence(costs)) and not self._is_plain:
            return None
        twin = ClassTotals(n_jobs=self.n_jobs)
        with mute_warnings():
            twin.restore({"costs": self.fitted_, "seed": self.seed_})
        return twin

    def _report_dependence(self, costs: Any) -> bool:
        scores, doubtful = self._margins(self.fitted_.validation.X), []
        for code, label in enumerate(self.classes_):
            rows = (self.fitted_.validation.labels == code) & ~np.isnan(costs)
            ranks = pd.DataFrame({"cost": costs[rows], "score": scores[rows, code]}).rank()
            if abs(ranks.corr().iloc[0, 1]) * np.sqrt(rows.sum()) > LEAST_Z:
                doubtful.append(label)
        if doubtful:
            warn(
                f"In training class {listing(doubtful)}, cost is correlated with the classifier's "
                f"score, which biases {type(self).__name__}. ClassTotals allows for that.",
                AssumptionWarning,
            )
        return bool(doubtful)


class GUT(BiasedCostQuantifier):
    """Grossed-up total (Forman 2008).

    The cost of the rows predicted in a class, times the ratio of the quantifier's share to the
    share predicted.

    References
    ----------
    Forman (2008). Quantifying counts and costs via classification. Data Mining and Knowledge
    Discovery 17(2).
    """

    _caveat = (
        "The average cost of a class includes the rows wrongly predicted in it. The intervals "
        "allow for that bias, by holding those of ClassTotals."
    )
    _is_plain = True

    def embed(self, scores: Floats) -> Array:
        return scores.argmax(axis=1)

    def _cost_per_row(self, cases: Cases, shares: Floats, training: Floats) -> Floats:
        return shares * self._averages(cases.rows, cases.costs, cases.weights)

    def _averages(self, predicted: Array, costs: Floats, weights: Floats) -> Floats:
        k = len(self.classes_)
        averages = ratio(*(np.bincount(predicted, w, k) for w in (weights * costs, weights)))
        if np.isnan(averages).any():
            raise NoEstimateError(
                "No row with a cost is predicted in class "
                f"{listing(self.classes_[np.isnan(averages)])}, so {type(self).__name__} has no "
                "average cost for it. Use ClassTotals."
            )
        return averages


class CT(WithOwnQuantifier, GUT):
    """Classify and total (Forman 2008): the cost of the rows predicted in a class.

    References
    ----------
    Forman (2008). Quantifying counts and costs via classification. Data Mining and Knowledge
    Discovery 17(2).
    """

    _caveat = "CT does not correct for misclassification. Its intervals hold those of ClassTotals."
    quantifier = "CC"


@with_options
class CAQ(GUT):
    """The conservative average quantifier (Forman 2008).

    The quantifier's share times the average cost of the rows most surely in the class.

    Parameters
    ----------
    top : "half" or int
        How many of the rows predicted in the class to average: half of their weight, or a number
        such as 30 (all, if there are fewer). Rows tied at the cut count in part.

    References
    ----------
    Forman (2008). Quantifying counts and costs via classification. Data Mining and Knowledge
    Discovery 17(2).
    """

    _: KW_ONLY
    top: str | int = "half"

    def check_options(self) -> None:
        if isinstance(self.top, str):
            check_choice("top", self.top, ("half",))
        else:
            check_count("top", self.top)

    def embed(self, scores: Floats) -> Array:
        """The predicted class, and the rank of the distinct score from the highest."""
        ranks = np.unique(-self._margins(scores).max(axis=1), return_inverse=True)[1]
        return np.column_stack([scores.argmax(axis=1), ranks])

    def _cost_per_row(self, cases: Cases, shares: Floats, training: Floats) -> Floats:
        (predicted, ranks), weights = cases.rows.T, cases.weights.copy()
        amounts = cases.weights if self.top == "half" else cases.counts
        for code in np.unique(predicted):
            own = predicted == code
            tied = np.bincount(ranks[own], amounts[own])
            room = (tied.sum() / 2 if self.top == "half" else self.top) - (tied.cumsum() - tied)
            weights[own] *= np.clip(ratio(room, tied), 0, 1)[ranks[own]]
        return shares * self._averages(predicted, cases.costs, weights)
