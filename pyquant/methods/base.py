"""The path that every quantifier follows: rows → scores → features → weighted samples → shares."""

import os
from dataclasses import KW_ONLY, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator

from pyquant._typing import Array, Floats, Matrix, Seed, Table
from pyquant.data.blanks import blank_rows, fill_blanks, filled_rows
from pyquant.data.checks import as_seed, check_choice, check_count, listing
from pyquant.data.inputs import Inputs, refuse_unusable, report_unusable
from pyquant.data.parameters import with_options
from pyquant.data.tables import Columns, as_table, is_chunked, take_rows
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.design.stratified import Design
from pyquant.design.surveys import share_covariance
from pyquant.design.target import Target
from pyquant.errors import IdentificationWarning, PyquantWarning, keep_warnings, mute_warnings, warn
from pyquant.inference import shift
from pyquant.inference.bootstrap import bootstrap, refit
from pyquant.inference.delta import allow_for_bias, delta_method
from pyquant.inference.diagnostics import Diagnostics, confusable_pairs
from pyquant.inference.request import Request, Uncertainty, split_by_group
from pyquant.inference.safeguards import safeguard, warn_of_grouping_features
from pyquant.inference.shift import ShiftCheck
from pyquant.limits import MAX_REPLICATES
from pyquant.matching.representations import dense
from pyquant.methods.hooks import Hooks
from pyquant.methods.traits import FEATURE_SOURCES
from pyquant.methods.traits import Traits as Traits
from pyquant.results.result import Result
from pyquant.scores.identification import unrecognised_classes
from pyquant.scores.precomputed import PrecomputedOutput
from pyquant.scores.scorers import (
    OutputScorer,
    Scorer,
    is_precomputed,
    reading_of,
)
from pyquant.streaming.requests import request_from_chunks
from pyquant.wording import code

VALUES_PER_BATCH = 4_000_000  # bounds memory, and the time until Ctrl-C is noticed


@with_options
class Quantifier(Hooks):
    """The base of all methods. A subclass declares `traits` and writes `_learn` and `_solve`.

    Parameters shared by the methods
    --------------------------------
    classifier : estimator, None or "precomputed"
        A scikit-learn classifier, which is cloned; wrap a fitted one in `FrozenEstimator`. None
        is a logistic regression that takes mixed columns, missing values or texts. With
        "precomputed", `X` holds any model's outputs, which must be out of sample in `fit`.
    cv : int, splitter, float, "oob" or None
        How held-out outputs are obtained: shuffled stratified folds, a splitter, a held-out
        fraction, or out of bag. None skips them where the estimate does not need them; standard
        errors then come from refitting.
    score_type : "label", "probability", "decision" or None
        What precomputed scores hold, where their values leave it open.
    random_state : int, Generator or None
        Seeds folds, resampling, and any classifier that has no seed of its own.
    n_jobs : int or None
        Threads. None runs folds one by one and lets kernels use what threadpoolctl allows.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    training_shares_ : array of shape (classes,)
    classifier_ : the fitted classifier, for methods that have one
    warnings_ : the warnings raised by `fit`
    """

    _: KW_ONLY
    random_state: Seed = 0
    n_jobs: int | None = None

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
        validation: Any = None,
        features: Any = None,
    ) -> Self:
        """Learn from labelled rows.

        Each per-row argument is a sequence, or the name of a column of the frame `X`, which is
        then no feature. `sample_weight` holds sampling weights, `freq_weights` counts. `groups`
        goes to a group-aware splitter. `strata` and `clusters` describe a training survey.
        `validation=(X, y)` or `(X, y, sample_weight)` is a held-out set that takes the place of
        `cv`. If it has a column that is named above, that column has the same role there.

        `features` names the columns of a frame to learn from. By default they are all but those
        that describe the record: IDs, names, dates, and the label in another coding.
        """
        with keep_warnings() as raised:
            roles = {"sample_weight": sample_weight, "freq_weights": freq_weights}
            roles |= {"strata": strata, "clusters": clusters}
            reading = reading_of(self)
            data = Labelled.build(X, y, reading, features, groups=groups, **roles)
            if validation is not None:
                validation = Labelled.held_out(validation, data.classes, reading, **roles)
            self._fit_labelled(data, validation)
        self.warnings_: tuple[PyquantWarning, ...] = tuple(raised)
        return self

    def predict(self, X: Any) -> Floats:
        """The class shares of `X`, in the order of `classes_`."""
        if is_chunked(X):
            self._check_fitted()
            return request_from_chunks(self, X, {}, "population", None, None, False)[0].estimates[0]
        model, X = self._filled(X)
        return model._predict(X)

    def _predict(self, X: Table) -> Floats:
        rows = self._rows(X)
        return self._solve(rows, Samples.whole(rows.shape[0], self.n_jobs), None)[0]

    def predict_samples(self, X: Any, samples: Any) -> Floats:
        """One row of shares for each array of row positions in `samples`. `X` is scored once."""
        X = as_table(X)
        model, batch = self._suited_to(X), Samples.from_positions(samples, X.shape[0], self.n_jobs)
        if (blank := model._blank(X)) is not None:
            X, batch = fill_blanks(X, blank), batch.without(blank)
        return model._solve_in_batches(model._rows(X), batch)

    def quantify(
        self,
        X: Any,
        *,
        weights: Any = None,
        freq_weights: Any = None,
        strata: Any = None,
        clusters: Any = None,
        by: Any = None,
        estimand: str = "population",
        cov_type: str | None = None,
        replicates: int | None = None,
        diagnose: bool = True,
    ) -> Result:
        """The class shares of `X`, with standard errors and intervals.

        Parameters
        ----------
        X : table, iterator of tables, or Dask frame or array
            The last two are read in chunks, by the methods that `list_methods()` says can stream.
        weights, freq_weights, strata, clusters : sequence or column name
            Sampling weights, counts of identical rows, and the survey design.
        by : sequence, column name, a list of either, or a frame
            Estimate each group, with the joint covariance.
        estimand : "population" or "sample"
            The shares in the population that the rows came from, or among these very rows.
        cov_type : "delta", "bootstrap", "refit" or "posterior"
            By default, the first of the method's `cov_types` in `list_methods()`.
        replicates : int
            Resamples for "bootstrap" (default 500) and "refit" (default 100).
        diagnose : bool
            Test whether label shift fits, over all groups together, and warn if it does not.
        """
        self._check_fitted()
        check_choice("estimand", estimand, ("population", "sample"))
        cov_type = self._choose_cov_type(cov_type)
        if replicates is not None:
            replicates = check_count("replicates", replicates, 20, MAX_REPLICATES)
        columns = {"weights": weights, "freq_weights": freq_weights, "by": by}
        columns |= {"strata": strata, "clusters": clusters}
        with keep_warnings() as raised:
            model = self if is_chunked(X) else self._suited_to(X := as_table(X))
        if model is not self:
            options = {"cov_type": cov_type, "replicates": replicates, "diagnose": diagnose}
            result = Quantifier.quantify(model, X, estimand=estimand, **columns, **options)
            return replace(result, warnings=(*self.warnings_, *raised, *result.warnings))
        with keep_warnings() as raised:
            if is_chunked(X):
                request, tested = request_from_chunks(
                    self, X, columns, estimand, cov_type, replicates, diagnose
                )
            else:
                X, target = Target.build(X, **columns).without(X, self._blank(X))
                target.check_size(len(self.classes_))
                scores = self._scorer(X)
                request = self._request(self._embed(scores), target, estimand, replicates)
                tested = (X, scores, target.design) if diagnose else None
            index = request.target.index(self.classes_)
            if self.traits.adjusted and request.target.n_groups > 1:
                inputs = self._inputs
                warn_of_grouping_features(request.target, () if inputs is None else inputs.columns)
            uncertainty = self._infer(request, cov_type, X)
            if self._validated and not self.traits.adjusted:
                uncertainty = allow_for_bias(request, uncertainty)
            elif not self.traits.adjusted:
                folds = {name: 5 for name in self.get_params() if name.split("__")[-1] == "cv"}
                with mute_warnings():
                    twin = clone(self).set_params(**folds)._fit_labelled(self._training_rows)
                    other = twin._request(twin._rows(X), request.target, estimand, None)
                uncertainty = allow_for_bias(other, uncertainty)
            uncertainty = safeguard(request, uncertainty, self._unrecognised, self._constraints())
            diagnostics = None if tested is None else self._diagnose(*tested)
        return Result(
            index,
            request.estimates.ravel(),
            uncertainty,
            type(self).__name__,
            cov_type,
            estimand,
            request.target.design.observed,
            len(request.training),
            self._notes(),
            (*self.warnings_, *raised),
            diagnostics=diagnostics,
            _training_shares=self._uncertain_training_shares if self.traits.adjusted else None,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `pyquant.load` opens in every later release."""
        from pyquant.storage.models import save

        save(self, path)

    def set_params(self, **params: Any) -> Self:
        """Change options. A fitted model must then be fitted again, unless only `n_jobs` is set."""
        super().set_params(**params)
        if self.__sklearn_is_fitted__() and set(params) - {"n_jobs"}:
            self._fitted = False
        return self

    def _suited_to(self, X: Table) -> "Quantifier":
        """Itself, or a fit without the features that cannot inform about this target."""
        self._check_fitted()
        if self._inputs is None or not (unusable := self._inputs.unusable(X)):
            return self
        data, names = self._training_rows, tuple(unusable)
        if data is None or len(names) == len(self._inputs.columns) or not self._can_refit():
            refuse_unusable(unusable)
        report_unusable(unusable)
        if names not in self._refits:
            with mute_warnings():
                self._refits[names] = clone(self)._fit_labelled(
                    data.with_rows(data.X.drop(columns=list(names)))
                )
        return self._refits[names]

    def _blank(self, X: Table) -> Array | None:
        scorer = getattr(self._scorer, "classifier", self._scorer)
        if isinstance(output := getattr(scorer, "output", None), PrecomputedOutput):
            return output.unanswered(X)
        if self._inputs is not None and not self._inputs.single and isinstance(X, pd.DataFrame):
            X = Columns(self._inputs.columns, None).select(X)
        return None if self._supplied else blank_rows(X)

    def _filled(self, X: Any) -> tuple["Quantifier", Table]:
        model = self._suited_to(X := as_table(X))
        blank = model._blank(X)
        return model, X if blank is None else take_rows(X, filled_rows(blank))

    def _infer(self, request: Request, cov_type: str, X: Table) -> Uncertainty:
        if cov_type != "refit":
            return delta_method(request) if cov_type == "delta" else bootstrap(request)
        if self._training_rows is None:
            raise ValueError(
                "cov_type='refit' needs the training rows, which are not stored with a model. "
                "Fit it again first."
            )
        return refit(request, self._training_rows, partial(_fit_again, clone(self), X))

    def _fit_labelled(self, data: Labelled, held_out: Labelled | None = None) -> Self:
        self._begin(data.classes, data.shares, as_seed(self.random_state))
        scorer, validation = self._fit_scorer(data, held_out)
        self._adopt(scorer, data.with_rows(None) if validation is None else validation)
        self._training_rows, self._refittable = data, held_out is None
        self._inputs = Inputs.of(data.X)
        if self._inputs is not None and reading_of(self).columns != "fixed":
            self._inputs = self._inputs.with_ranges(data.X)
        return self

    def _begin(self, classes: Array, training_shares: Floats, seed: int) -> None:
        self._fitted = False
        if len(classes) > 2 and not self.traits.multiclass:
            raise ValueError(
                f"{type(self).__name__} is a binary method, but there are {len(classes)} "
                "classes. Wrap it in OneVsAll: "
                + code(
                    f"OneVsAll({type(self).__name__}()).",
                    f'component("OneVsAll", "{type(self).__name__}").',
                )
            )
        self.classes_, self.training_shares_, self._seed = classes, training_shares, seed
        self.warnings_ = ()
        self._inputs: Inputs | None = None
        self._refits: dict[tuple[Any, ...], Quantifier] = {}
        self._supplied = reading_of(self).scores
        self._check_options()

    def _adopt(self, scorer: Scorer, validation: Labelled) -> None:
        """Finish the fit. Everything from here on follows from these two and from `_begin`.

        That lets methods share one classifier's outputs, and a saved model hold plain arrays.
        """
        self._scorer, self._validation = scorer, validation
        self._validated = validation.X is not None
        if not self._validated and self._needs_validation():
            raise ValueError(
                f"{type(self).__name__} needs held-out outputs here, so cv cannot be None."
            )
        if isinstance(scorer, OutputScorer):
            self.classifier_ = getattr(scorer.output, "classifier", None)
        self._learn(validation)
        self._unrecognised = self._find_unrecognised(validation if self._validated else None)
        self._training_rows = None
        for derived in ("_shift_check", "_confusable", "_uncertain_training_shares"):
            self.__dict__.pop(derived, None)
        self._refittable = self._fitted = True

    def _find_unrecognised(self, validation: Labelled | None) -> Array:
        if validation is None:
            return np.zeros(len(self.classes_), dtype=bool)
        unrecognised = unrecognised_classes(validation, self._evidence(validation))
        if unrecognised.any():
            warn(
                "On held-out training rows, nothing tells class "
                f"{listing(self.classes_[unrecognised])} from the rest better than chance, so the "
                "interval is 0 to 1. Use better features or more labelled rows.",
                IdentificationWarning,
            )
        return unrecognised

    @cached_property
    def _shift_check(self) -> ShiftCheck | None:
        """Learnt on first use, so that `fit` does not pay for it. It is saved with the model."""
        if len(self.classes_) > shift.MAX_CLASSES:
            return None
        precomputed = is_precomputed(getattr(self, "classifier", None))
        scored = self._validated and self._source() not in FEATURE_SOURCES
        return ShiftCheck.learn(
            None if precomputed else self._training_rows,
            self._validation if scored else None,
            cross_fitted=self._can_refit() or precomputed,  # which may be out of fold too
        )

    @cached_property
    def _confusable(self) -> pd.DataFrame:
        if not self._validated:
            return pd.DataFrame({"separation": [], "z": []})
        return confusable_pairs(self._validation, dense(self._evidence(self._validation)))

    def _diagnose(self, X: Table, scores: Matrix, design: Design) -> Diagnostics | None:
        check = self._shift_check
        return None if check is None else check(X, scores, design, self._confusable)

    @cached_property
    def _uncertain_training_shares(self) -> tuple[Floats, Floats] | None:
        """A separate validation set says nothing of the error of the training shares."""
        data = self._validation if self._refittable else self._training_rows
        if data is None:
            return None
        return self.training_shares_, share_covariance(data.design, data.labels, data.shares)

    def _can_refit(self) -> bool:
        classifier = getattr(self, "classifier", None)
        fixed = is_precomputed(classifier) or isinstance(classifier, FrozenEstimator)
        return self._refittable and not fixed

    def __sklearn_is_fitted__(self) -> bool:
        return getattr(self, "_fitted", False)

    def __getstate__(self) -> dict[str, Any]:
        # Training rows can be large or confidential, and only cov_type="refit" reads them.
        if not self.__sklearn_is_fitted__():
            return super().__getstate__()
        derived: dict[str, Any] = {
            "_shift_check": self._shift_check,
            "_refits": {},
        }
        if not self._refittable:
            derived["_uncertain_training_shares"] = self._uncertain_training_shares
        return {**super().__getstate__(), **derived, "_training_rows": None}

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet, or its options have changed "
                "since: call fit first."
            )

    def _rows(self, X: Table) -> Matrix:
        self._check_fitted()
        rows = self._embed(self._scorer(X))
        if rows.shape[0] != X.shape[0]:  # kernels follow positions in X
            raise ValueError(
                f"The classifier or representation gave {rows.shape[0]:,} rows for {X.shape[0]:,}."
            )
        return rows

    def _solve_in_batches(
        self, rows: Matrix, samples: Samples, training: Samples | None = None
    ) -> Floats:
        values = self._values_per_sample(rows) + samples.entries // len(samples)
        size = max(2, VALUES_PER_BATCH // values)
        return np.concatenate(
            [
                self._solve(
                    rows,
                    samples.part(first, first + size),
                    None if training is None else training.part(first, first + size),
                )
                for first in range(0, len(samples), size)
            ]
        )

    def _choose_cov_type(self, cov_type: str | None) -> str:
        supported = self._cov_types() if self._validated else ("refit",)
        if cov_type == "refit" and not self._can_refit():
            raise ValueError(
                "cov_type='refit' does not apply to precomputed scores, a frozen classifier or "
                "a separate validation set. Use 'bootstrap'."
            )
        if cov_type is None:
            return supported[0]
        check_choice(f"For this {type(self).__name__}, cov_type", cov_type, supported)
        return cov_type

    def _estimate_groups(self, rows: Matrix, target: Target) -> Floats:
        groups = zip(split_by_group(rows, target), target.group_designs, strict=True)
        return np.concatenate(
            [self._solve(own, d.as_sample(self.n_jobs), None) for own, d in groups]
        )

    def _request(
        self, rows: Matrix, target: Target, estimand: str, replicates: int | None
    ) -> Request:
        return Request(
            method=self,
            rows=rows,
            target=target,
            estimates=self._estimate_groups(rows, target),
            training=self._validation,
            estimand=estimand,
            adjusted=self.traits.adjusted,
            resamples_training=self.traits.resamples_training,
            replicates=replicates,
            seed=self._seed,
            n_jobs=self.n_jobs,
        )


@with_options
class ClassifierQuantifier(Quantifier):
    """A method whose only options are those that every classifier-based method has."""

    classifier: Any = None
    _: KW_ONLY
    cv: Any = 5
    score_type: str | None = None


def _fit_again(template: Quantifier, X: Table, data: Labelled) -> tuple[Quantifier, Matrix]:
    model = clone(template)
    classifier = getattr(model, "classifier", None)
    calibrated = classifier is None or hasattr(classifier, "predict_proba")
    if calibrated and isinstance(getattr(model, "cv", None), int) and not model._needs_validation():
        model.cv = None  # the folds would serve only a standard error that nobody asks for
    return model._fit_labelled(data), model._rows(X)
