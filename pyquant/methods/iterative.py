"""Estimate the shares, adapt the classifier to them, and estimate again."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from pyquant._typing import Floats, Ints, Matrix, Table
from pyquant.data.checks import check_choice, check_count
from pyquant.data.labels import one_hot
from pyquant.data.parameters import with_options
from pyquant.data.tables import take_rows
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.equation import VALUES_PER_BATCH, Moments, Traits
from pyquant.errors import ConvergenceWarning, mute_warnings, warn
from pyquant.limits import MAX_REPLICATES
from pyquant.matching.constraints import Constraints
from pyquant.matching.problems import Problems, solve_least_squares
from pyquant.methods.base import ClassifierQuantifier
from pyquant.scores.classifiers import default_classifier, weight_argument
from pyquant.scores.crossfit import cross_fit
from pyquant.scores.scorers import OutputScorer, Scorer, is_precomputed

MAX_ITERATIONS = 1_000
LEAST_WEIGHT = 0.02  # of a class, so that one estimate of zero does not erase it for good
LEAST_SHARPNESS = 0.2  # of an adapted classifier, as a part of the first one's


@dataclass(frozen=True, eq=False)
class CountAndRates:
    """The target's share of each prediction, and each class's held-out shares of them in a row."""

    counts: Floats
    rates: Floats


# From the shares that a classifier is adapted to, to what it then predicts.
Classify = Callable[[Floats], CountAndRates]


@dataclass(frozen=True, eq=False)
class RetrainingScorer:
    """Passes rows on unscored, and keeps what new classifiers are trained and validated on."""

    first: OutputScorer
    data: Labelled
    held_out: Labelled | None

    def __call__(self, X: Table) -> Table:
        return X if self.first.columns is None else self.first.columns.select(X)


class IterativeQuantifier(ClassifierQuantifier):
    """A subclass writes `_iterate`.

    Standard errors are those of the adjusted count under the classifier adapted to the estimate,
    or under the first one if that tells the classes apart far better.

    Parameters
    ----------
    retrain : bool
        If False, costs move the threshold on the probabilities, which is the best decision if those
        are calibrated. If True, the classifier is trained again with class weights at each step of
        each estimate, and the model keeps its training rows, even when pickled.
    """

    retrain: bool
    _uses_rates = True

    def _iterate(self, classify: Classify, size: float) -> Floats:
        raise NotImplementedError

    def check_options(self) -> None:
        check_choice("retrain", self.retrain, (True, False))
        given = self.classifier
        fixed = is_precomputed(given) or isinstance(given, FrozenEstimator)
        if self.retrain and given is not None and (fixed or weight_argument(given) is None):
            raise ValueError("retrain=True needs an unfitted classifier that takes sample_weight.")

    def cov_types(self) -> tuple[str, ...]:
        return ("delta",) if self.retrain else self.traits.cov_types

    def fit_scorer(
        self, data: Labelled, held_out: Labelled | None
    ) -> tuple[Scorer, Labelled | None]:
        scorer, validation = super().fit_scorer(data, held_out)
        if not self.retrain:
            return scorer, validation
        assert isinstance(scorer, OutputScorer)
        if held_out is not None and scorer.columns is not None:
            held_out = held_out.with_rows(scorer.columns.select(held_out.X))
        return RetrainingScorer(scorer, data, held_out), validation

    def learn(self, validation: Labelled) -> None:
        if self.retrain != isinstance(self.fitted_.scorer, RetrainingScorer):
            raise ValueError("retrain=True needs the training rows, so scores alone do not fit it.")
        first: Any = getattr(self.fitted_.scorer, "first", self.fitted_.scorer)
        self.classifier_ = getattr(first.output, "classifier", None)
        self._first, self._prior = first, first.prior

    def _class_weights(self, shares: Floats) -> Floats:
        return np.maximum(shares / self._prior, LEAST_WEIGHT)

    def _decide(self, posteriors: Floats, shares: Floats) -> Ints:
        weighted = self._class_weights(shares)
        if len(shares) == 2:
            return (posteriors[:, 1] * weighted[1] > posteriors[:, 0] * weighted[0]).astype(int)
        return (posteriors * weighted).argmax(axis=1)

    def _tally(
        self, predicted: Ints, weights: Floats, validation: Labelled | None
    ) -> CountAndRates:
        k = len(self.classes_)
        if k == 2:  # several times quicker than counting into two bins
            second = min(weights @ predicted / weights.sum(), 1)
            counts = np.array([1 - second, second])
        else:
            counts = np.bincount(predicted, weights, k) / weights.sum()
        if validation is None:
            return CountAndRates(counts, np.eye(k))
        pairs = validation.labels * k + validation.X
        totals = np.bincount(pairs, validation.design.weights, k * k).reshape(k, k)
        return CountAndRates(counts, totals / totals.sum(axis=1, keepdims=True))

    def _move_threshold(self, posteriors: Floats, weights: Floats, shares: Floats) -> CountAndRates:
        known = self.fitted_.validation
        judged = known.with_rows(self._decide(known.X, shares)) if self._uses_rates else None
        return self._tally(self._decide(posteriors, shares), weights, judged)

    def _train_again(self, rows: Table, weights: Floats, shares: Floats) -> CountAndRates:
        assert isinstance(self.fitted_.scorer, RetrainingScorer)
        data = self.fitted_.scorer.data
        costs = data.design.weights * self._class_weights(shares)[data.labels]
        with mute_warnings():  # `fit` has reported what there is to say about these rows
            fit = cross_fit(
                default_classifier() if self.classifier is None else self.classifier,
                replace(data, design=replace(data.design, weights=costs)),
                "label",
                cv=self.cv if self._uses_rates else None,
                held_out=self.fitted_.scorer.held_out if self._uses_rates else None,
                seed=self.seed_,
                n_jobs=self.n_jobs,
            )
        labels = replace(self._first, wanted="label").convert
        known = fit.validation
        judged = None if known is None else known.with_rows(labels(known.X))
        return self._tally(labels(fit.output(rows)), weights, judged)

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        adapt = self._train_again if self.retrain else self._move_threshold
        shares = []
        for (positions, weights), size in zip(samples, samples.sizes, strict=True):
            own = rows if samples.rows is None else take_rows(rows, positions)
            shares.append(self._iterate(partial(adapt, own, weights), size))
        return np.array(shares)

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        if self._sharpness(shares) < LEAST_SHARPNESS * self._sharpness(self._prior):
            shares = self._prior
        both = self.fitted_.validation.X, self._first(rows) if self.retrain else rows
        return Moments(*(one_hot(self._decide(own, shares), len(shares)) for own in both))

    def _sharpness(self, shares: Floats) -> float:
        """Of the classifier adapted to `shares`. It is 0 if its count cannot be adjusted."""
        predicted = one_hot(self._decide(self.fitted_.validation.X, shares), len(shares))
        return np.linalg.svd(self.fitted_.validation.class_means(predicted), compute_uv=False)[-1]

    def plain_scores(self, scores: Matrix) -> Matrix:
        return self._first(scores) if self.retrain else scores


@with_options
class CostIteration(IterativeQuantifier):
    """Xue and Weiss's iteration, in which a subclass decides whether counts are adjusted.

    Parameters
    ----------
    iterations : int
        The number of counts.
    """

    _: KW_ONLY
    iterations: int = 3
    retrain: bool = False

    def check_options(self) -> None:
        super().check_options()
        check_count("iterations", self.iterations, 1, MAX_ITERATIONS)

    def _iterate(self, classify: Classify, size: float) -> Floats:
        shares = self._prior
        for _ in range(int(self.iterations)):
            tally = classify(shares)
            fpr, tpr = tally.rates[:, 1]
            if abs(tpr - fpr) < 1e-12:
                break
            second = min(max((tally.counts[1] - fpr) / (tpr - fpr), 0), 1)
            if second == shares[1]:
                break
            shares = np.array([1 - second, second])
        return shares


def _traits(multiclass: bool) -> Traits:
    return Traits("iterative", "probability", multiclass=multiclass, resamples_training=False)


class CDEIterate(CostIteration):
    """CDE-Iterate (Xue and Weiss 2009): count again under costs set by the last count.

    The first count is `CC`. Each later one makes a false positive cost the ratio of the training
    odds to the estimated odds. No class's weight falls below 0.02. For two classes.

    The estimate is not consistent under label shift (Tasche 2017). The standard error is that of
    the adjusted count at the same costs, and the interval spans that count and the estimate.

    References
    ----------
    Xue and Weiss (2009). Quantification and semi-supervised classification methods for handling
    changes in class distribution. ACM Conference on Knowledge Discovery and Data Mining.

    Tasche (2017). Fisher consistency for prior probability shift. Journal of Machine Learning
    Research 18(95).
    """

    traits = _traits(multiclass=False)
    _uses_rates = False

    def notes(self) -> tuple[str, ...]:
        return (
            "CDEIterate is biased even under label shift. Its standard errors are those of the "
            "adjusted count, and its intervals are widened to cover the bias.",
        )


class CDEAC(CostIteration):
    """CDE-AC (Xue and Weiss 2009): `CDEIterate` with each count adjusted as in `ACC`.

    The rates are the held-out ones under the same costs. Should tpr equal fpr, the last estimate
    stands.

    References
    ----------
    Xue and Weiss (2009). Quantification and semi-supervised classification methods for handling
    changes in class distribution. ACM Conference on Knowledge Discovery and Data Mining.
    """

    traits = _traits(multiclass=False)


@with_options
class VuceticObradovic(IterativeQuantifier):
    """Bootstrap estimates of the shares, with the classifier adapted to each in turn.

    Each step resamples the target's predictions and each class's held-out ones, solves q = Mp as in
    `ACC` for every resample, and averages the solutions that lie in [0, 1].

    Our choices: if no solution is valid, the step takes least squares on the simplex. The steps end
    once no share moves by more than its bootstrap spread. A step that doubles that spread is
    undone and ends them too: adapted to an extreme share, a weak classifier predicts one class
    for every row. Class weights, of at least 0.02, take the place of resampling the training
    rows, which would repeat rows across folds.

    Parameters
    ----------
    draws : int
        Resamples in each step.
    max_iter : int
        Steps, after which it warns.

    References
    ----------
    Vucetic and Obradovic (2001). Classification on data with biased class distribution. European
    Conference on Machine Learning.
    """

    traits = _traits(multiclass=True)

    _: KW_ONLY
    draws: int = 200
    max_iter: int = 20
    retrain: bool = False

    def check_options(self) -> None:
        super().check_options()
        check_count("draws", self.draws, 10, MAX_REPLICATES)
        check_count("max_iter", self.max_iter, 1, MAX_ITERATIONS)

    def _iterate(self, classify: Classify, size: float) -> Floats:
        shares, least_spread = self._prior, np.inf
        for _ in range(int(self.max_iter)):
            last, (shares, spread) = shares, self._average_valid(classify(shares), size)
            if spread.max() > 2 * least_spread:
                return last
            least_spread = min(least_spread, spread.max())
            if (abs(shares - last) <= spread + 1e-9).all():
                return shares
        warn(
            f"The shares still moved by more than their bootstrap spread after {self.max_iter} "
            "steps, so the estimate is that of the last step.",
            ConvergenceWarning,
        )
        return shares

    def _average_valid(self, tally: CountAndRates, size: float) -> tuple[Floats, Floats]:
        """The mean of the valid solutions, and half the central 68% range of all of them."""
        rng, k, draws = np.random.default_rng(self.seed_), len(tally.counts), int(self.draws)
        sizes = np.maximum(np.append(self.fitted_.validation.class_sizes, size).round(), 1).astype(
            int
        )
        # Rounded, so that equal tallies reached by different sums give the same draws.
        chances = np.vstack([tally.rates, tally.counts]).round(10)
        chances /= chances.sum(axis=1, keepdims=True)
        parts, batch = [], max(1, VALUES_PER_BATCH // k**2)
        for first in range(0, draws, batch):
            drawn = rng.multinomial(sizes, chances, (min(batch, draws - first), k + 1))
            drawn = drawn / sizes[:, None]
            drawn = drawn[np.linalg.slogdet(drawn[:, :k]).sign != 0].transpose(0, 2, 1)
            parts.append(np.linalg.solve(drawn[..., :k], drawn[..., k:])[..., 0])
        solved = np.concatenate(parts)
        spread = np.ones(k)
        if len(solved):
            spread = np.ptp(np.quantile(solved, [0.16, 0.84], axis=0), axis=0) / 2
        valid = solved[((solved > -1e-9) & (solved < 1 + 1e-9)).all(axis=1)]
        if len(valid):
            mean = np.maximum(valid.mean(axis=0), 0)
            return mean / mean.sum(), spread
        problem = tally.rates[None], tally.counts[None], np.array([0, k]), np.array([size])
        return solve_least_squares(Problems(*problem, Constraints.none(k)))[0], spread
