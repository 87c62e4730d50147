"""Shares of ordered classes, such as ratings."""

from dataclasses import KW_ONLY, fields
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from pyquant._typing import Floats, Matrix, Seed
from pyquant.data.checks import as_column, check_choice, check_number, listing
from pyquant.data.labels import match_labels
from pyquant.data.parameters import with_options
from pyquant.data.tables import as_table, column_or_values
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.equation import Traits
from pyquant.matching import (
    Labels,
    LeastSquares,
    Loss,
    Posteriors,
    Representation,
    Tikhonov,
    WeightedSum,
)
from pyquant.matching.problems import solve_likelihood
from pyquant.methods.base import Quantifier
from pyquant.methods.counting import PlainCount, plain_count_traits
from pyquant.methods.likelihood import EMQ
from pyquant.methods.matching import MatchingQuantifier
from pyquant.results.result import Result
from pyquant.scores.classifiers import classifier_labels, default_classifier, report_unused_weights
from pyquant.scores.scorers import Scorer, fit_output_scorer
from pyquant.streaming.likelihood import Likelihood
from pyquant.tasks.decompositions import DECOMPOSITIONS
from pyquant.tasks.results import OrdinalResult


class OrdinalQuantifier(Quantifier):
    """The base of the ordinal methods, which take the arguments of `Quantifier` and `order`.

    Parameters
    ----------
    order : sequence or None
        The classes from the lowest. Without it, `y` must be an ordered categorical or numbers.

    Attributes
    ----------
    ratings_ : array of shape (classes,)
        What each class counts for in the mean rating: itself if it is a number, otherwise its
        place in the order, from 1.
    """

    order: Any
    decomposition: str | None
    _scale: Any = None

    def stored_parts(self) -> dict[str, Any]:
        return super().stored_parts() | {"ordinal_scale": self._scale}

    def restore(self, parts: dict[str, Any]) -> None:
        self._scale = parts["ordinal_scale"]
        super().restore(parts)

    def fit(self, X: Any, y: Any, *args: Any, **options: Any) -> Self:
        """Learn from rows whose classes have an order.

        Parameters
        ----------
        X : table
            Features, or a model's outputs if they are precomputed.
        y : sequence or column name
            Each row's class: numbers, an ordered categorical, or the labels in `order`.
        *args, **options
            As in `Quantifier.fit`.

        Returns
        -------
        self
            The fitted model.
        """
        X = as_table(X)
        column = as_column("y", column_or_values(X, y, "y"), X.shape[0])
        self._scale = scale = self.find_scale(column)
        ordered = pd.Categorical.from_codes(match_labels(column, scale, "y"), scale, ordered=True)
        if isinstance(y, str):
            return super().fit(X.assign(**{y: ordered}), y, *args, **options)
        return super().fit(X, ordered, *args, **options)

    def quantify(self, X: Any, **options: Any) -> OrdinalResult:
        """The shares of the ordered classes in `X`, with standard errors and intervals.

        Parameters
        ----------
        X : table
            The target's rows, with the columns that `fit` had.
        **options
            As in `Quantifier.quantify`.

        Returns
        -------
        OrdinalResult
            It also has `cumulative_shares()` and `mean_rating()`.
        """
        result = super().quantify(X, **options)
        if len(new := result.index.get_level_values(-1).difference(self.classes_)):
            raise ValueError(f"labels has classes with no place in the order: {listing(new)}.")
        shared = {field.name: getattr(result, field.name) for field in fields(Result)}
        return OrdinalResult(**shared, _ratings=self.ratings_)

    def find_scale(self, y: pd.Series) -> Any:
        if self.order is not None:
            scale = as_column("order", self.order)
            if not scale.is_unique:
                raise ValueError(f"order repeats {listing(scale[scale.duplicated()].unique())}.")
            return np.asarray(scale)
        if isinstance(y.dtype, pd.CategoricalDtype) and y.cat.ordered:
            return np.asarray(y.cat.categories)
        values = pd.Series(np.asarray(y.unique())).infer_objects()
        if values.dtype.kind not in "biuf":
            raise ValueError(
                f"The classes ({listing(values)}) have no order. Pass order=[lowest, ..., "
                "highest], or make y an ordered categorical."
            )
        return np.sort(values)

    def check_options(self) -> None:
        scale = self._scale if self.order is None else np.asarray(as_column("order", self.order))
        scale = self.classes_ if scale is None else scale
        places = match_labels(self.classes_, scale, "y")
        if (np.diff(places) < 0).any():
            raise ValueError(f"The classes ({listing(self.classes_)}) are not in the given order.")
        values = pd.Series(self.classes_).infer_objects()
        self.ratings_ = np.asarray(values if values.dtype.kind in "iuf" else places + 1, float)
        check_choice("decomposition", self.decomposition, (None, *DECOMPOSITIONS))
        super().check_options()

    def fit_scorer(
        self, data: Labelled, held_out: Labelled | None
    ) -> tuple[Scorer, Labelled | None]:
        if self.decomposition is None:
            return super().fit_scorer(data, held_out)
        kind, labels = DECOMPOSITIONS[self.decomposition], classifier_labels(data.classes)
        if self.classifier is None:  # the cuts share one encoding of the features
            default = default_classifier()
            classifier = make_pipeline(default[:-1], kind(default[-1], labels))
        elif hasattr(self.classifier, "predict_proba") and not isinstance(
            self.classifier, FrozenEstimator
        ):
            report_unused_weights(self.classifier, data)
            classifier = kind(self.classifier, labels)
        else:
            raise ValueError(
                "A decomposition fits a classifier with predict_proba for each cut of the order, "
                f"which it cannot do with {self.classifier!r}."
            )
        return fit_output_scorer(
            classifier,
            data,
            self.source(),
            cv=self.cv,
            score_type=getattr(self, "score_type", None),
            held_out=held_out,
            seed=self.seed_,
            n_jobs=self.n_jobs,
        )


@with_options
class DecomposedCount(OrdinalQuantifier, PlainCount):
    """The mean posterior of a decomposition, with no correction."""

    traits = plain_count_traits("ordinal", "probability")

    classifier: Any = None
    _: KW_ONLY
    order: Any = None
    cv: Any = 5


class OQT(DecomposedCount):
    """Ordinal quantification trees (Da San Martino et al. 2016).

    K − 1 binary classifiers, one for each cut of the order, form a tree with the best quantifier
    at the root. A row's posterior is the product along each path, and the estimate is their mean.
    Like PCC, it is unbiased only while P(y|x) is unchanged; `cv` serves only the standard errors.

    References
    ----------
    Da San Martino, Gao and Sebastiani (2016). Ordinal text quantification. ACM SIGIR Conference on
    Research and Development in Information Retrieval.
    """

    decomposition = "tree"


class FrankHall(DecomposedCount):
    """The decomposition of Frank and Hall (2001).

    K − 1 binary classifiers give P(y > k), whose differences are a row's posterior. The estimate
    is their mean. Like PCC, it is unbiased only while P(y|x) is unchanged.

    References
    ----------
    Frank and Hall (2001). A simple approach to ordinal classification. European Conference on
    Machine Learning.
    """

    decomposition = "frank-hall"


class Smoothed(OrdinalQuantifier):
    """Adds `smoothing` × ½ Σ (2p_k − p_(k−1) − p_(k+1))² to a method's loss.

    Parameters
    ----------
    decomposition : None, "frank-hall" or "tree"
        Take the outputs of the classifiers of `FrankHall` or `OQT`, not of a multiclass one.
    smoothing : float
        τ, the weight of the penalty τ/2 Σ (2p_k − p_(k−1) − p_(k+1))². Zero leaves it out.
    """

    smoothing: float

    def check_options(self) -> None:
        check_number("smoothing", self.smoothing, 0, 1e6)
        super().check_options()

    def notes(self) -> tuple[str, ...]:
        if not self.smoothing:
            return super().notes()
        return (
            *super().notes(),
            f"Smoothing: {self.smoothing:g}. The delta method's errors are those of the unsmoothed "
            "estimate, so its intervals allow for the bias of smoothing. Resampling leaves it out.",
        )


@with_options
class SmoothedCount(Smoothed, MatchingQuantifier):
    """Least squares on the simplex, with the smoothness penalty."""

    classifier: Any = None
    _: KW_ONLY
    order: Any = None
    smoothing: float = 0.001
    decomposition: str | None = None
    cv: Any = 5
    score_type: str | None = None

    def _loss(self) -> Loss:
        return WeightedSum([LeastSquares(), Tikhonov()], [1.0, self.smoothing])


class OrdinalACC(SmoothedCount):
    """ACC that favours smooth shares: minimises |Mp − q|² + τ/2 Σ (2p_k − p_(k−1) − p_(k+1))².

    References
    ----------
    Bunse et al. (2022). Ordinal quantification through regularization. ECML PKDD.
    """

    traits = Traits("ordinal", "label")

    def _representation(self) -> Representation:
        return Labels()


class OrdinalPACC(SmoothedCount):
    """PACC that favours smooth shares: as `OrdinalACC`, but q and M hold mean posteriors.

    References
    ----------
    Bunse et al. (2022). Ordinal quantification through regularization. ECML PKDD.

    Examples
    --------
    >>> import pyquant as pq
    >>> training, target = pq.datasets.make_shifted({1: 0.5, 2: 0.3, 3: 0.2}, n_target=2000)
    >>> result = pq.tasks.OrdinalPACC().fit(training, "label").quantify(target)
    >>> result.mean_rating().params.round(1).tolist()
    [1.7]
    """

    traits = Traits("ordinal", "probability")

    def _representation(self) -> Representation:
        return Posteriors()


class OrdinalEMQ(Smoothed, EMQ):
    """EMQ that favours smooth shares: the mean log-likelihood less the penalty of `OrdinalACC`.

    References
    ----------
    Saerens, Latinne and Decaestecker (2002). Adjusting the outputs of a classifier to new a priori
    probabilities: a simple procedure. Neural Computation 14(1).

    Bunse et al. (2022). Ordinal quantification through regularization. ECML PKDD.
    """

    traits = Traits("ordinal", "probability", needs_validation=False, resamples_training=False)

    def __init__(
        self,
        classifier: Any = None,
        *,
        order: Any = None,
        smoothing: float = 0.01,
        decomposition: str | None = None,
        cv: Any = 5,
        exact_train_prev: bool = True,
        calibration: str | None = None,
        train_shares: Any = None,
        score_type: str | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            classifier,
            cv=cv,
            exact_train_prev=exact_train_prev,
            calibration=calibration,
            train_shares=train_shares,
            score_type=score_type,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        self.order = order
        self.smoothing = smoothing
        self.decomposition = decomposition

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        return solve_likelihood(rows, samples, self.training_shares_, penalty=self._penalty())

    def maximise(self, likelihood: Likelihood) -> Floats:
        return likelihood.maximise(self.training_shares_, penalty=self._penalty())

    def _penalty(self) -> Floats:
        return self.smoothing * Tikhonov().matrix(len(self.classes_))
