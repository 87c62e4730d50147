"""The mean and distribution of a numeric outcome in unlabelled rows."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, replace
from functools import partial
from typing import Any, Self, Unpack

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from pyquant._typing import Floats, Seed
from pyquant.data.blanks import filled_rows
from pyquant.data.checks import as_seed, check_choice, check_number
from pyquant.data.parameters import with_options
from pyquant.data.tables import as_table, take_rows
from pyquant.design.base import Design
from pyquant.design.surveys import half_sample
from pyquant.design.target import Target, TargetDesign
from pyquant.design.training import TrainingDesign
from pyquant.engine.estimator import Estimator
from pyquant.engine.fitted import inputs_for
from pyquant.errors import keep_warnings, mute_warnings
from pyquant.inference.functional import Functional, OfWeights, group_df
from pyquant.inference.intervals import SpanningIntervals
from pyquant.inference.resampling import replicate_count
from pyquant.inference.strategies import infer
from pyquant.scores.scorers import reading_of
from pyquant.tasks.base import blank_for
from pyquant.tasks.distributions import Mixtures
from pyquant.tasks.regressors import FittedRegressor, Outcomes, cross_predict, is_fixed
from pyquant.tasks.results import RegressionResult, as_levels, as_points

REPLICATES = {"bootstrap": 200, "refit": 100}
POOLED_VALUES = 1000  # resamples see a larger group through this many runs of its predictions
STRONGEST_TILT = 8.0  # in the logarithm of a weight, for each standard deviation of the outcome
SOURCES = {
    "bootstrap": "the training rows, through the level and slope of the held-out residuals",
    "refit": "the training rows, with everything refitted",
}
LEFT_OUT = (
    "The standard errors leave out the regressor's bias, which pulls toward the training rows if "
    "the target was selected by its outcome. The intervals allow for it, by holding those of the "
    "training outcomes reweighted to match the target's mean prediction."
)


@with_options
class RS(Estimator):
    """Regress and sum, and regress and splice (Bella et al. 2014).

    The mean is that of the predictions. The distribution is that of the predictions plus a normal
    jitter, without which it would be too narrow. Both are sound if P(y|x) is unchanged, and are
    pulled toward the training rows if the target was selected by its outcome.

    Parameters
    ----------
    regressor : estimator, None or "precomputed"
        A scikit-learn regressor, which is cloned; wrap a fitted one in `FrozenEstimator`. None is
        a ridge regression that takes mixed columns and missing values. With "precomputed", `X`
        holds any model's predictions, which must be out of sample in `fit`.
    jitter : "residuals", "predictions", float or None
        Its standard deviation: that of the held-out residuals, that of the target's predictions (as
        published, which is right only if they explain half of the variance), a number, or none.
    cv : int or splitter
        Gives the held-out predictions.
    random_state : int, Generator or None
        Seeds folds, resampling, and a regressor that has no seed of its own.

    Attributes
    ----------
    regressor_ : the fitted regressor
    training_mean_ : float

    References
    ----------
    Bella, Ferri, Hernández-Orallo and Ramírez-Quintana (2014). Aggregative quantification for
    regression. Data Mining and Knowledge Discovery 28(2).

    Examples
    --------
    >>> import pyquant as pq
    >>> wine = pq.datasets.load_wine().drop(columns="label")
    >>> model = pq.tasks.RS().fit(wine[::2], "alcohol")
    >>> model.quantify(wine[1::2], quantiles=[0.5]).params.round(1).to_dict()
    {'mean': 13.1, 'quantile 0.5': 13.0}
    """

    regressor: Any = None
    _: KW_ONLY
    jitter: str | float | None = "residuals"
    cv: Any = 5
    random_state: Seed = 0

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        features: Any = None,
        **design: Unpack[TrainingDesign],
    ) -> Self:
        """Learn from rows with a known outcome.

        Parameters
        ----------
        X : table
            Features, or a model's outputs if they are precomputed.
        y : sequence or column name
            Each row's outcome, a number.
        sample_weight, groups, features
            As in `Quantifier.fit`.
        **design
            `freq_weights`, `strata`, `clusters` or `design`, as in `Quantifier.fit`.

        Returns
        -------
        self
            The fitted model.
        """
        self._forget()
        with keep_warnings() as raised:
            self._fit(
                Outcomes.build(
                    X,
                    y,
                    reading_of(self),
                    features,
                    sample_weight=sample_weight,
                    groups=groups,
                    **design,
                )
            )
        self.warnings_ = tuple(raised)
        return self

    def predict(self, X: Any) -> float:
        """The mean outcome of `X`.

        Parameters
        ----------
        X : table
            The target's rows, with the columns that `fit` had.

        Returns
        -------
        float
            The mean. `quantify` gives its error too.
        """
        self.check_fitted()
        blank = blank_for(self, self._predictor, X := as_table(X))
        predictions = self._predictor(X if blank is None else take_rows(X, filled_rows(blank)))
        return float(self._correct(predictions[None], self._held_out[None], self._weights).mean())

    def quantify(
        self,
        X: Any,
        *,
        quantiles: Any = (0.1, 0.25, 0.5, 0.75, 0.9),
        below: Any = None,
        cov_type: str = "bootstrap",
        replicates: int | None = None,
        **design: Unpack[TargetDesign],
    ) -> RegressionResult:
        """The mean, `quantiles` and shares `below` given values, in the population of `X`.

        Parameters
        ----------
        X : table
            The target's rows, with the columns that `fit` had.
        quantiles : float or sequence
            Levels between 0 and 1.
        below : float, sequence or None
            Outcomes, for each of which the share of rows below it is estimated.
        cov_type : "bootstrap" or "refit"
            "bootstrap" lets the regressor's level and slope vary as its held-out residuals do.
            "refit" fits it again on halves of the training rows.
        replicates : int
            Resamples: by default 200 for "bootstrap" and 100 for "refit".
        **design
            `weights`, `freq_weights`, `strata`, `clusters`, `design` or `by`, as in
            `Quantifier.quantify`.

        Returns
        -------
        RegressionResult
            The estimates, with `params`, `bse`, `conf_int()` and `summary()`.
        """
        self.check_fitted()
        check_choice("cov_type", cov_type, REPLICATES)
        count = replicate_count(replicates, REPLICATES[cov_type])
        levels, points = np.unique(as_levels("quantiles", quantiles)), as_points("below", below)
        points = np.unique(points)
        names = ["mean", *(f"quantile {q:.15g}" for q in levels)]
        names += [f"share below {point:.15g}" for point in points]
        with keep_warnings() as raised:
            X = as_table(X)
            X, target = Target.build(X, **design).without(X, blank_for(self, self._predictor, X))
            target.check_size(len(names))
            predictions = self._predictor(X)
            whole = target.design.weights[None]
            parts = list(self._mixtures(predictions, target, whole, self._weights, pool=False))
            estimates = np.hstack([_describe(part, levels, points)[0] for part in parts])
            shares = np.tile(np.arange(len(names)) > len(levels), target.n_groups)

            def described(model: RS, predicted: Floats, own: Floats, training: Floats) -> Floats:
                parts = model._mixtures(predicted, target, own, training, pool=True)
                return np.hstack([_describe(part, levels, points) for part in parts])

            def fit_half(seed: int) -> tuple[OfWeights, Design]:
                model = self._fit_half(seed)
                return partial(described, model, model._predictor(X)), model._design

            functional = Functional(
                partial(described, self, predictions),
                estimates,
                target.design,
                self._design,
                count,
                self.seed_,
                df=(self._design.degrees_of_freedom, group_df(target, len(names))),
                limits=(np.where(shares, 0, -np.inf), np.where(shares, 1, np.inf)),
                sources=("the sampling of the target rows", SOURCES[cov_type]),
                fit_half=fit_half,
            )
            uncertainty = infer(functional, cov_type)

            def tilted(own: Floats, training: Floats) -> Floats:
                means = (
                    own[:, rows] @ predictions[rows] / own[:, rows].sum(axis=1)
                    for rows in target.members
                )
                return np.hstack(
                    [_describe(self._tilted(mean, training), levels, points) for mean in means]
                )

            with mute_warnings():
                centres = tilted(whole, self._weights)[0]
                selected = replace(functional, function=tilted, estimates=centres)
                other = infer(selected, "bootstrap").intervals
            uncertainty = replace(
                uncertainty, intervals=SpanningIntervals(uncertainty.intervals, other)
            )
        return RegressionResult(
            target.index(names, "statistic"),
            estimates,
            uncertainty,
            type(self).__name__,
            cov_type,
            "population",
            target.design.observed,
            len(self._y),
            (LEFT_OUT, self._jitter_note()),
            (*self.warnings_, *raised),
            quantity="Outcome distribution",
            _values=np.hstack([part.values[0] for part in parts]),
            _masses=np.hstack([part.masses[0] for part in parts]),
            _offsets=np.cumsum([0, *(part.values.size for part in parts)]),
            _jitters=np.hstack([part.jitters for part in parts]),
        )

    # What a method writes.

    def check_options(self) -> None:
        if isinstance(self.jitter, str):
            check_choice("jitter", self.jitter, ("residuals", "predictions"))
        elif self.jitter is not None:
            check_number("jitter", self.jitter, 0, np.finfo(float).max)

    def learn(self) -> None:
        """Fix whatever the resampling of the training rows leaves alone."""

    def _correct(self, predictions: Floats, held_out: Floats, weights: Floats) -> Floats:
        """Final values. Each argument has a row for each weighting of the training rows."""
        return predictions

    # The shared path.

    def _fit(self, data: Outcomes) -> Self:
        self.check_options()
        seed = as_seed(self.random_state)
        predictor, held_out = cross_predict(self.regressor, data, self.cv, seed)
        fitted = FittedRegressor(predictor, held_out, data.y, data.design, inputs_for(self, data.X))
        self.restore({"outcomes": fitted, "seed": seed})
        self._training_rows: Outcomes | None = data
        return self

    def stored_parts(self) -> dict[str, Any]:
        return {"outcomes": self.fitted_, "seed": self.seed_}

    def restore(self, parts: dict[str, Any]) -> None:
        self.check_options()
        fitted: FittedRegressor = parts["outcomes"]
        self._predictor, self._held_out = fitted.predictor, fitted.held_out
        self._y, self._design, self.seed_ = fitted.y, fitted.design, parts["seed"]
        self._weights = fitted.design.weights[None] / fitted.design.weights.sum()
        self._training_rows = None
        self.regressor_ = fitted.predictor.regressor
        self.training_mean_ = float(self._weights[0] @ fitted.y)
        self.learn()
        self.fitted_ = fitted

    def __getstate__(self) -> dict[str, Any]:
        # Training rows can be large or confidential, and only cov_type="refit" reads them.
        return dict(super().__getstate__()) | {"_training_rows": None}

    def _jitter_note(self) -> str:
        if not isinstance(self.jitter, str):
            return f"Jitter: a standard deviation of {self.jitter or 0:g}."
        whose = "held-out" if self.jitter == "residuals" else "target's"
        return f"Jitter: normal, with the standard deviation of the {whose} {self.jitter}."

    def _drift(self, predictions: Floats, weights: Floats) -> Floats:
        """The predictions, moved as the line through the held-out residuals is by new weights."""
        centre = self._weights[0] @ self._held_out
        x, residuals = self._held_out - centre, self._y - self._held_out
        spread = self._weights[0] @ x**2
        residuals = residuals - self._weights[0] @ residuals
        # Predictions that are constant but for rounding have no slope.
        leverage = x / spread if spread > 1e-20 * centre**2 else 0 * x
        residuals = residuals - x * (self._weights[0] @ (leverage * residuals))
        level, slope = weights @ residuals, weights @ (leverage * residuals)
        return predictions + level[:, None] + slope[:, None] * (predictions - centre)

    def _tilted(self, means: Floats, training: Floats) -> Mixtures:
        """The training outcomes, reweighted by exp(λy) until their predictions have these means.

        That is the target's distribution if it was selected by its outcome.
        """
        order = np.argsort(self._y)
        starts = np.unique(np.arange(POOLED_VALUES) * len(order) // POOLED_VALUES)
        masses, values, predicted = (
            np.add.reduceat((training * own)[:, order], starts, axis=1)
            for own in (1, self._y, self._held_out)
        )
        values, predicted = values / masses, predicted / masses
        scores = (values - self.training_mean_) / self._y.std()
        rates = np.zeros(len(means))
        for step in STRONGEST_TILT / 2 ** np.arange(1, 16):
            weights = softmax(np.log(masses) + rates[:, None] * scores, axis=1)
            rates += step * np.sign(means - (weights * predicted).sum(axis=1))
        return Mixtures(values, weights, 0 * rates)

    def _mixtures(
        self, predictions: Floats, target: Target, own: Floats, training: Floats, *, pool: bool
    ) -> Iterator[Mixtures]:
        """Each group's distribution under each row of weights of the target and training rows."""
        training = training / training.sum(axis=1, keepdims=True)
        drift = partial(self._drift, weights=training) if pool else np.atleast_2d
        held_out = drift(self._held_out)
        if self.jitter == "residuals":
            jitters = _deviation(self._y - self._correct(held_out, held_out, training), training)
        elif self.jitter != "predictions":
            jitters = np.full(len(own), float(self.jitter or 0))
        for rows in target.members:
            rows = rows[target.design.weights[rows] > 0]
            values, masses = predictions[rows], own[:, rows]
            if pool and len(rows) > POOLED_VALUES:
                values, masses = _pooled(values, masses, target.design.weights[rows])
            values = self._correct(drift(values), held_out, training)
            masses = masses / masses.sum(axis=1, keepdims=True)
            if self.jitter == "predictions":
                jitters = _deviation(values, masses)
            yield Mixtures(values, masses, jitters)

    def _fit_half(self, seed: int) -> Self:
        if is_fixed(self.regressor) or self._training_rows is None:
            raise ValueError(
                "cov_type='refit' needs a regressor that can be fitted again, and the training "
                "rows, which are not stored with a model. Use 'bootstrap'."
            )
        rows = half_sample(self._design, np.random.default_rng(seed), least=1)
        return clone(self)._fit(self._training_rows.take(rows))


def _describe(mixtures: Mixtures, levels: Floats, points: Floats) -> Floats:
    return np.column_stack([mixtures.means(), mixtures.quantiles(levels), mixtures.below(points)])


def _deviation(values: Floats, masses: Floats) -> Floats:
    centred = values - (values * masses).sum(axis=1, keepdims=True)
    return np.sqrt((masses * centred**2).sum(axis=1))


def _pooled(values: Floats, masses: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Runs of neighbouring values, each as its mean, with the sum of its masses."""
    order = np.argsort(values)
    starts = np.arange(POOLED_VALUES) * len(values) // POOLED_VALUES
    sums = np.add.reduceat(np.array([values * weights, weights])[:, order], starts, axis=1)
    return sums[0] / sums[1], np.add.reduceat(masses[:, order], starts, axis=1)


@with_options
class ARS(RS):
    """Adjusted regress and sum (Bella et al. 2014).

    Adds α × QE to each prediction, where QE is the mean held-out residual. That removes a constant
    bias, such as that of a regressor of the median or the logarithm; for least squares, QE is near
    zero.

    Parameters
    ----------
    alpha : float
        α, the part of the adjustment that is made.

    References
    ----------
    Bella, Ferri, Hernández-Orallo and Ramírez-Quintana (2014). Aggregative quantification for
    regression. Data Mining and Knowledge Discovery 28(2).
    """

    _: KW_ONLY
    alpha: float = 1.0

    def check_options(self) -> None:
        super().check_options()
        check_number("alpha", self.alpha, 0, 100)

    def _correct(self, predictions: Floats, held_out: Floats, weights: Floats) -> Floats:
        error = (weights * (self._y - held_out)).sum(axis=1, keepdims=True)
        return predictions + self.alpha * error
