"""The path that the cost methods follow: one classifier, class shares, then costs by class."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self, Unpack

import numpy as np

from pyquant._typing import Array, Floats, Seed, Table
from pyquant.data.checks import as_seed, check_choice, check_number, listing, refuse_rows
from pyquant.data.inputs import Inputs
from pyquant.data.parameters import with_options
from pyquant.data.tables import as_table, column_or_values
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.design.target import Target, TargetDesign
from pyquant.design.training import TrainingDesign
from pyquant.engine.estimator import Estimator
from pyquant.engine.fitted import inputs_for
from pyquant.equation import solve_in_batches
from pyquant.errors import keep_warnings, mute_warnings
from pyquant.inference.functional import Functional
from pyquant.inference.intervals import LimitedIntervals, SpanningIntervals
from pyquant.inference.linearisation import Linearisation
from pyquant.inference.resampling import replicate_count
from pyquant.inference.strategies import infer
from pyquant.methods.base import Quantifier
from pyquant.methods.registry import make_method
from pyquant.results.result import Result
from pyquant.scores.classifiers import best_output
from pyquant.scores.scorers import OutputScorer, fit_output_scorer, is_precomputed, reading_of
from pyquant.tasks.base import as_numbers, blank_for, ratio

REPLICATES = 300
FEWEST_COSTS = 30  # with fewer, a resample too often lacks a class, and intervals cover about 80%


class NoEstimateError(ValueError):
    """These rows give no estimate. In a resample, that is counted rather than raised."""


@dataclass(frozen=True, eq=False)
class Cases:
    """One weighting of a group's rows that have a cost.

    `rows` are the method's own features, `weights` sum to one, and `counts` say how many
    observations each row stands for.
    """

    rows: Array
    costs: Floats
    weights: Floats
    counts: Floats

    @property
    def mean(self) -> float:
        return float(self.weights @ self.costs)


@dataclass(frozen=True, eq=False)
class FittedCosts:
    """What a cost method learns from: held-out scores, and their rows' costs if known."""

    scorer: OutputScorer
    validation: Labelled
    costs: Floats | None
    inputs: Inputs | None


@with_options
class CostQuantifier(Estimator):
    """The base of the cost methods, which estimate each class's total cost.

    Parameters
    ----------
    quantifier : str or Quantifier
        Estimates the class shares from this classifier's outputs, so it is given no classifier of
        its own.
    classifier : estimator, None or "precomputed"
        A scikit-learn classifier, None for a logistic regression, or "precomputed" if `X` holds a
        model's outputs, which must be out of sample in `fit`.
    cv : int, splitter, float or "oob"
        How held-out outputs are obtained: folds, a splitter, a held-out fraction, or out of bag.
    score_type : "label", "probability", "decision" or None
        What precomputed scores hold, where their values leave it open.
    random_state : int, Generator or None
        Seeds folds, resampling, and any classifier that has no seed of its own.
    n_jobs : int or None
        Threads.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    classifier_, quantifier_ : the fitted classifier and quantifier
    """

    _binary: ClassVar[bool] = False
    _caveat: ClassVar[str]

    classifier: Any = None
    _: KW_ONLY
    quantifier: str | Quantifier = "PACC"
    cv: Any = 5
    score_type: str | None = None
    random_state: Seed = 0
    n_jobs: int | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        costs: Any = None,
        features: Any = None,
        **design: Unpack[TrainingDesign],
    ) -> Self:
        """Learn from labelled rows.

        Parameters
        ----------
        X : table
            Features, or a model's outputs if they are precomputed.
        y : sequence or column name
            Each row's class.
        sample_weight, groups, features
            As in `Quantifier.fit`.
        costs : sequence or column name
            `ClassTotals` learns from them; the other methods use them to check their assumption. A
            column that this names is no feature.
        **design
            `freq_weights`, `strata`, `clusters` or `design`, as in `Quantifier.fit`.

        Returns
        -------
        self
            The fitted model.
        """
        self._forget()
        self.check_options()
        self._unfitted_quantifier()
        seed = as_seed(self.random_state)
        with keep_warnings() as raised:
            X = as_table(X)
            known = None if costs is None else _costs(X, costs)
            X = X.drop(columns=costs) if isinstance(costs, str) else X
            roles = {"sample_weight": sample_weight, "groups": groups, **design}
            data = Labelled.build(X, y, reading_of(self), features, **roles)
            if self._binary and data.n_classes > 2:
                raise ValueError(
                    f"{type(self).__name__} is a binary method, but there are {data.n_classes} "
                    "classes. Use ClassTotals."
                )
            # Asking for the kind of output that the classifier has leaves it unconverted.
            own = self.classifier is not None and not is_precomputed(self.classifier)
            kind = best_output(self.classifier, "probability") if own else "probability"
            scorer, validation = fit_output_scorer(
                self.classifier,
                data,
                "decision" if kind == "label" or is_precomputed(self.classifier) else kind,
                cv=self.cv,
                score_type=self.score_type,
                held_out=None,
                seed=seed,
                n_jobs=self.n_jobs,
            )
            if validation is None:
                raise ValueError("The cost methods need held-out outputs, so cv cannot be None.")
            known = None if known is None else known[validation.positions]
            fitted = FittedCosts(scorer, validation, known, inputs_for(self, data.X))
            self.restore({"costs": fitted, "seed": seed})
        self.warnings_ = tuple(raised)
        return self

    def stored_parts(self) -> dict[str, Any]:
        fitted = replace(self.fitted_, validation=self.fitted_.validation.anonymous())
        return {"costs": fitted, "seed": self.seed_}

    def restore(self, parts: dict[str, Any]) -> None:
        self.fitted_: FittedCosts = parts["costs"]
        self.seed_, self.warnings_, validation = parts["seed"], (), self.fitted_.validation
        self.classes_ = validation.classes
        self.classifier_ = getattr(self.fitted_.scorer.output, "classifier", None)
        try:
            validation.check_stored(validation.n_classes)
            self._fit_quantifier(self._unfitted_quantifier())
            self.learn(validation)
            self._unbiased = self._corrected_twin()
        except BaseException:
            self._forget()
            raise

    def predict(self, X: Any, costs: Any) -> Floats:
        """The total cost of each class in `X`, in the order of `classes_`.

        Parameters
        ----------
        X : table
            The target's rows, with the columns that `fit` had.
        costs : sequence or column name
            Each row's cost.

        Returns
        -------
        array of shape (classes,)
            The totals. `quantify` gives their errors too.
        """
        self.check_fitted()
        X = as_table(X)
        costs, (X, target) = (
            _costs(X, costs),
            Target.build(X).without(X, blank_for(self, self.fitted_.scorer, X)),
        )
        group = _Group(self, self.fitted_.scorer(X), costs, target.design)
        return X.shape[0] * group.estimate(average=False)

    def quantify(
        self,
        X: Any,
        costs: Any,
        *,
        statistic: str = "total",
        population_size: float | None = None,
        replicates: int | None = None,
        **design: Unpack[TargetDesign],
    ) -> Result:
        """Each class's cost, with standard errors from 300 bootstrap replicates by default.

        Parameters
        ----------
        X : table
            The target's rows, with the columns that `fit` had.
        costs : sequence or column name
            Zero or more. A row whose cost is missing counts toward the shares but not the averages.
            A group with under 30 costs gets open intervals.
        statistic : "total" or "average"
            The class's total cost, or its cost per case.
        population_size : float
            The number of cases that the totals are for; by default, the rows. `weights` have no
            scale, so with them a total needs it.
        replicates : int
            How many resamples.
        **design
            `weights`, `freq_weights`, `strata`, `clusters`, `design` or `by`, as in
            `Quantifier.quantify`.

        Returns
        -------
        Result
            The costs, with `params`, `bse`, `conf_int()` and `summary()`.
        """
        self.check_fitted()
        check_choice("statistic", statistic, ("total", "average"))
        count, average = replicate_count(replicates, REPLICATES), statistic == "average"
        if population_size is not None:
            check_number("population_size", population_size, 0, strict=True)
        elif design.get("weights") is not None and not average:
            raise ValueError(
                "With weights, a total needs population_size: the number of cases that the rows "
                "stand for, which is the sum of the weights if they are inverse probabilities."
            )
        with keep_warnings() as raised:
            X, k = as_table(X), len(self.classes_)
            given, costs = X, _costs(X, costs)
            target = Target.build(X, **design)
            surveyed = design.get("design") is not None and population_size is None
            size = population_size or target.design.observations
            size = target.design.weights.sum() if surveyed else size
            X, target = target.without(X, blank_for(self, self.fitted_.scorer, X))
            target.check_size(k)
            scores = self.fitted_.scorer(X)
            groups, found = self._estimate_groups(scores, costs, target, average)

            def scales(own: Floats) -> Floats:
                parts = np.column_stack([own[:, rows].sum(axis=1) for rows in target.members])
                # A survey only estimates its population's size, which varies by replicate.
                whole = target.design.weights.sum() if surveyed else parts.sum(1, keepdims=True)
                cases = size * parts / whole
                return np.repeat(np.ones_like(cases) if average else cases, k, axis=1)

            def replicate(own: Floats, training: Floats) -> Floats:
                pairs = zip(groups, target.members, strict=True)
                parts = [group.replicate(own[:, rows], training, average) for group, rows in pairs]
                return scales(own) * np.hstack(parts)

            estimates = scales(target.design.weights[None])[0] * found
            labelled = self.fitted_.validation
            training = labelled.design.stratified_by(labelled.labels)
            training_df = min(training.degrees_of_freedom, labelled.class_sizes.min())
            functional = Functional(
                replicate,
                estimates,
                target.design,
                training,
                count,
                self.seed_,
                df=(training_df, np.repeat([group.df for group in groups], k)),
                limits=(0, np.inf),
                sources=(
                    "the sampling of the target rows",
                    "the training rows, with the classifier held fixed",
                ),
            )
            uncertainty = infer(functional, "bootstrap")
        if self._unbiased is not None:
            try:
                with mute_warnings():
                    other = self._unbiased.quantify(
                        given,
                        costs,
                        statistic=statistic,
                        population_size=population_size,
                        replicates=replicates,
                        **design,
                    ).uncertainty.intervals
            except NoEstimateError:
                other = LimitedIntervals(
                    uncertainty.intervals, estimates >= 0, 0 * estimates, estimates + np.inf
                )
            uncertainty = replace(
                uncertainty, intervals=SpanningIntervals(uncertainty.intervals, other)
            )
        notes = [self._caveat]
        if not average:
            notes.append(f"Totals are for {size:,.0f} cases from the rows' population.")
        if missing := int(np.isnan(costs).sum()):
            notes.append(f"{missing:,} rows have no cost, taken as missing completely at random.")
        return Result(
            target.index(self.classes_),
            estimates,
            uncertainty,
            type(self).__name__,
            "bootstrap",
            "population",
            target.design.observed,
            len(labelled),
            tuple(notes),
            (*self.warnings_, *raised),
            quantity=f"{statistic.capitalize()} costs",
        )

    # What a method writes.

    def check_options(self) -> None:
        """Refuse bad options before any classifier is fitted."""

    def learn(self, validation: Labelled) -> None:
        """Learn from the held-out scores in `validation.X`, which have a column for each class."""

    def embed(self, scores: Floats) -> Array:
        raise NotImplementedError

    def _cost_per_row(self, cases: Cases, shares: Floats, training: Floats) -> Floats:
        """Each class's share times its average cost, under weights of the validation rows."""
        raise NotImplementedError

    def _bounded(self, cost_per_row: Floats, cases: Cases) -> Floats:
        """The estimate within what is possible. Resamples go without, to keep their spread."""
        return cost_per_row

    # The shared path.

    def _unfitted_quantifier(self) -> Quantifier:
        quantifier = make_method(self.quantifier)
        options = quantifier.get_params(deep=False)
        if "score_type" not in options or options.get("classifier", 0) is not None:
            raise ValueError(
                "quantifier must be a method that works on a classifier's outputs, with its "
                f"classifier left as None: {type(self).__name__} shares its own."
            )
        return quantifier

    def _fit_quantifier(self, quantifier: Quantifier) -> None:
        kind = "decision" if self.fitted_.scorer.output.kind == "decision" else "probability"
        quantifier.set_params(
            classifier="precomputed", score_type=kind, random_state=self.seed_, n_jobs=self.n_jobs
        )
        self.quantifier_ = quantifier.fit_labelled(self.fitted_.validation)
        if "bootstrap" not in quantifier.cov_types():
            raise ValueError(f"The quantifier {type(quantifier).__name__} has no bootstrap.")

    def _margins(self, scores: Floats) -> Floats:
        """Scores that can be compared between rows: logits say something only together."""
        centred = self.fitted_.scorer.output.kind == "decision"
        return scores - scores.mean(axis=1, keepdims=True) if centred else scores

    def _corrected_twin(self) -> "CostQuantifier | None":
        """A method on the same scores whose intervals these must hold."""
        return None

    def _estimate_groups(
        self, scores: Floats, costs: Floats, target: Target, average: bool
    ) -> tuple[list["_Group"], Floats]:
        groups, estimates = [], []
        for g, (rows, design) in enumerate(zip(target.members, target.group_designs, strict=True)):
            try:
                groups.append(_Group(self, scores[rows], costs[rows], design))
                estimates.append(groups[-1].estimate(average))
            except NoEstimateError as error:
                where = "" if target.keys is None else f"In group {listing(target.keys[g])}: "
                raise NoEstimateError(f"{where}{error}") from None
        return groups, np.concatenate(estimates)


class _Group:
    """One group of target rows, ready to be estimated under any weights."""

    def __init__(self, model: CostQuantifier, scores: Floats, costs: Floats, design: Design):
        self.model, self.design = model, design
        self.known = np.flatnonzero(~np.isnan(costs) & (design.weights > 0))
        if not len(self.known):
            raise NoEstimateError("The cost is missing in every row.")
        self.costs, self.rows = costs[self.known], model.embed(scores[self.known])
        self.outputs = model.quantifier_.fitted_.rows(scores)
        self.shares = model.quantifier_.solve(self.outputs, design.as_sample(), None)[0]

    @property
    def df(self) -> float:
        """Of the rows with a cost; zero, which opens the intervals, if they are too few."""
        costed = self.design.take(self.known)
        return costed.degrees_of_freedom if costed.observations >= FEWEST_COSTS else 0

    def cases(self, weights: Floats) -> Cases:
        own = weights[self.known]
        counts = own / self.design.weights[self.known]
        if self.design.counts is not None:
            counts *= self.design.counts[self.known]
        return Cases(self.rows, self.costs, own / own.sum(), counts)

    def estimate(self, average: bool) -> Floats:
        model, cases = self.model, self.cases(self.design.weights)
        found = model._cost_per_row(cases, self.shares, model.fitted_.validation.design.weights)
        if average and (absent := self.shares < 1e-9).any():
            raise NoEstimateError(
                f"The estimated share of class {listing(model.classes_[absent])} is zero, so it "
                "has no average cost. Ask for totals."
            )
        return model._bounded(found, cases) / (self.shares if average else 1)

    def replicate(self, own: Floats, training: Floats, average: bool) -> Floats:
        shares = self._replicate_shares(own, training)
        found = np.full(shares.shape, np.nan)
        for r, weights in enumerate(own):
            try:
                found[r] = self.model._cost_per_row(self.cases(weights), shares[r], training[r])
            except NoEstimateError:
                continue
        return ratio(found, np.where(shares < 1e-9, 0, shares)) if average else found

    def _replicate_shares(self, own: Floats, training: Floats) -> Floats:
        quantifier, data = self.model.quantifier_, self.model.fitted_.validation
        samples = Samples.weighted(own, self.design.effective_size, self.model.n_jobs)
        resampled = Samples.weighted(training, data.design.effective_size, self.model.n_jobs)
        if quantifier.traits.resamples_training:
            return solve_in_batches(quantifier, self.outputs, samples, resampled)
        # New training weights act through the linearised estimate.
        interior = 0.97 * self.shares + 0.03 / len(self.shares)
        moments = quantifier.moments(self.outputs, self.design, interior)
        linear = Linearisation.of(moments, self.design, data, quantifier.traits.adjusted)
        errors = resampled.class_means(linear.training_residuals, data.labels, data.n_classes)
        shares = solve_in_batches(quantifier, self.outputs, samples) - self.shares @ errors
        shares = np.maximum(shares, 0)
        return shares / shares.sum(axis=1, keepdims=True)


def _costs(X: Table, costs: Any) -> Floats:
    if costs is None:
        raise ValueError("costs is missing: give each row's cost, or the name of its column.")
    values = as_numbers("costs", column_or_values(X, costs, "costs"), X.shape[0], missing=True)
    refuse_rows("costs", "negative", values < 0, "Estimate charges and refunds apart.")
    return values
