"""The mean and distribution of a numeric outcome in unlabelled rows (review §11)."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from pyquant._typing import Floats, Seed, Table
from pyquant.data.blanks import filled_rows
from pyquant.data.checks import as_seed, check_choice, check_number
from pyquant.data.parameters import with_options
from pyquant.data.tables import as_table, take_rows
from pyquant.design.surveys import half_sample
from pyquant.design.target import Target
from pyquant.errors import keep_warnings, mute_warnings
from pyquant.inference.intervals import SpanningIntervals
from pyquant.scores.scorers import reading_of
from pyquant.tasks import resampling
from pyquant.tasks.base import TaskEstimator, inputs_for
from pyquant.tasks.distributions import Mixtures
from pyquant.tasks.regressors import Outcomes, cross_predict, is_fixed
from pyquant.tasks.results import RegressionResult, as_levels, as_points

REPLICATES = {"bootstrap": 200, "refit": 100}
POOLED_VALUES = 1000  # resamples see a larger group through this many runs of its predictions
STRONGEST_TILT = 8.0  # in the logarithm of a weight, for each standard deviation of the outcome
BOOTSTRAP_SOURCE = "the training rows, through the level and slope of the held-out residuals"
LEFT_OUT = (
    "The standard errors leave out the regressor's bias, which pulls toward the training rows if "
    "the target was selected by its outcome. The intervals allow for it, by holding those of the "
    "training outcomes reweighted to match the target's mean prediction."
)


@with_options
class RS(TaskEstimator):
    """Regress and sum, and regress and splice (Bella et al. 2014; review eq. 77-79).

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
        Its standard deviation: that of the held-out residuals, that of the target's predictions
        (eq. 79, which is right only if they explain half of the variance), a number, or none.
    cv : int or splitter
        Gives the held-out predictions.
    random_state : int, Generator or None
        Seeds folds, resampling, and a regressor that has no seed of its own.

    Attributes
    ----------
    regressor_ : the fitted regressor
    training_mean_ : float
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
        freq_weights: Any = None,
        strata: Any = None,
        clusters: Any = None,
        features: Any = None,
    ) -> Self:
        """Learn from rows with a known outcome. The arguments are those of `Quantifier.fit`."""
        self._fitted = False
        design = {"freq_weights": freq_weights, "strata": strata, "clusters": clusters}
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
        """The mean outcome of `X`."""
        self._check_fitted()
        blank = self._blank(X := as_table(X))
        predictions = self._predictor(X if blank is None else take_rows(X, filled_rows(blank)))
        return float(self._correct(predictions[None], self._held_out[None], self._weights).mean())

    def quantify(
        self,
        X: Any,
        *,
        quantiles: Any = (0.1, 0.25, 0.5, 0.75, 0.9),
        below: Any = None,
        weights: Any = None,
        freq_weights: Any = None,
        strata: Any = None,
        clusters: Any = None,
        by: Any = None,
        cov_type: str = "bootstrap",
        replicates: int | None = None,
    ) -> RegressionResult:
        """The mean, `quantiles` and shares `below` given values, in the population of `X`.

        `cov_type="bootstrap"` (200 replicates) lets the regressor's level and slope vary as its
        held-out residuals do. "refit" (100) fits it again on halves of the training rows. The other
        arguments are those of `Quantifier.quantify`.
        """
        self._check_fitted()
        check_choice("cov_type", cov_type, REPLICATES)
        count = resampling.replicate_count(replicates, REPLICATES[cov_type])
        levels, points = np.unique(as_levels("quantiles", quantiles)), as_points("below", below)
        points = np.unique(points)
        names = ["mean", *(f"quantile {q:.15g}" for q in levels)]
        names += [f"share below {point:.15g}" for point in points]
        with keep_warnings() as raised:
            X = as_table(X)
            X, target = Target.build(X, weights, freq_weights, strata, clusters, by).without(
                X, self._blank(X)
            )
            target.check_size(len(names))
            predictions = self._predictor(X)
            whole = target.design.weights[None]
            parts = list(self._mixtures(predictions, target, whole, self._weights, pool=False))
            estimates = np.hstack([_describe(part, levels, points)[0] for part in parts])
            seeds = resampling.replicate_seeds(self._seed, count)
            replicate = partial(RS._replicate, target=target, levels=levels, points=points)
            if cov_type == "bootstrap":
                both, training_source = replicate(self, predictions, seeds, True), BOOTSTRAP_SOURCE
            else:
                refits = zip(self._refits(X, seeds[1]), seeds.T, strict=True)
                both = np.vstack([replicate(*fit, own[:, None], False) for fit, own in refits])
                training_source = "the training rows, with everything refitted"
            shares = np.tile(np.arange(len(names)) > len(levels), target.n_groups)
            few = seeds[:, : resampling.TARGET_ONLY_REPLICATES]
            summarise = partial(
                resampling.wald_uncertainty,
                df=(self._design.degrees_of_freedom, resampling.group_df(target, len(names))),
                limits=(np.where(shares, 0, -np.inf), np.where(shares, 1, np.inf)),
                sources=("the sampling of the target rows", training_source),
            )
            uncertainty = summarise(estimates, both, replicate(self, predictions, few, False))

            def tilted(own: Floats, training: Floats) -> Floats:
                means = (
                    own[:, rows] @ predictions[rows] / own[:, rows].sum(axis=1)
                    for rows in target.members
                )
                return np.hstack(
                    [_describe(self._tilted(mean, training), levels, points) for mean in means]
                )

            with mute_warnings():
                drawn = resampling.resample(tilted, target.design, self._design, seeds)
                other = summarise(tilted(whole, self._weights)[0], drawn, drawn[:20]).intervals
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

    def _check_options(self) -> None:
        if isinstance(self.jitter, str):
            check_choice("jitter", self.jitter, ("residuals", "predictions"))
        elif self.jitter is not None:
            check_number("jitter", self.jitter, 0, np.finfo(float).max)

    def _learn(self) -> None:
        """Fix whatever the resampling of the training rows leaves alone."""

    def _correct(self, predictions: Floats, held_out: Floats, weights: Floats) -> Floats:
        """Final values. Each argument has a row for each weighting of the training rows."""
        return predictions

    # The shared path.

    def _fit(self, data: Outcomes) -> Self:
        self._check_options()
        self._seed, self._inputs = as_seed(self.random_state), inputs_for(self, data.X)
        self._predictor, self._held_out = cross_predict(self.regressor, data, self.cv, self._seed)
        self._y, self._design, self._training_rows = data.y, data.design, data
        self._weights = data.design.weights[None] / data.design.weights.sum()
        self.regressor_ = self._predictor.regressor
        self.training_mean_ = float(self._weights[0] @ data.y)
        self._learn()
        self._fitted = True
        return self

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

    def _replicate(
        self,
        predictions: Floats,
        seeds: Any,
        both: bool,
        *,
        target: Target,
        levels: Floats,
        points: Floats,
    ) -> Floats:
        def statistic(own: Floats, training: Floats) -> Floats:
            parts = self._mixtures(predictions, target, own, training, pool=True)
            return np.hstack([_describe(part, levels, points) for part in parts])

        return resampling.resample(statistic, target.design, self._design, seeds, both=both)

    def _refits(self, X: Table, seeds: Any) -> Iterator[tuple[Self, Floats]]:
        """Models fitted on random halves of the training rows, and their predictions of `X`."""
        if is_fixed(self.regressor) or self._training_rows is None:
            raise ValueError(
                "cov_type='refit' needs a regressor that can be fitted again, and the training "
                "rows, which are not stored with a model. Use 'bootstrap'."
            )
        for seed in seeds:
            rows = half_sample(self._design, np.random.default_rng(seed), least=1)
            half = self._training_rows.take(rows)
            with mute_warnings():
                model = clone(self)._fit(half)
                predictions = model._predictor(X)
            yield model, predictions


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
    """Adjusted regress and sum (Bella et al. 2014; review eq. 80-81).

    Adds α × QE to each prediction, where QE is the mean held-out residual. That removes a constant
    bias, such as that of a regressor of the median or the logarithm; for least squares, QE is
    near zero. `alpha` is α, and the other parameters are those of `RS`.
    """

    _: KW_ONLY
    alpha: float = 1.0

    def _check_options(self) -> None:
        super()._check_options()
        check_number("alpha", self.alpha, 0, 100)

    def _correct(self, predictions: Floats, held_out: Floats, weights: Floats) -> Floats:
        error = (weights * (self._y - held_out)).sum(axis=1, keepdims=True)
        return predictions + self.alpha * error
