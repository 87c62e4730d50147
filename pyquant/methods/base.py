"""The path that every quantifier follows: rows → scores → features → weighted samples → shares."""

import os
from collections.abc import Iterator
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metaestimators import available_if

from pyquant._threads import limited_to
from pyquant._typing import Array, Floats, Matrix, Seed, Table
from pyquant.audit.trained import has_labels, quantify_with_labels
from pyquant.data.blanks import fill_blanks, filled_rows
from pyquant.data.checks import as_seed, check_choice, check_count
from pyquant.data.features import TableEncoder
from pyquant.data.inputs import refuse_unusable, report_unusable
from pyquant.data.parameters import with_options
from pyquant.data.tables import as_table, is_chunked, take_rows
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples, indicator_rows
from pyquant.design.target import Target
from pyquant.engine.estimator import Estimator
from pyquant.engine.fitted import Fitted, inputs_for
from pyquant.equation import FEATURE_SOURCES, Equation, solve_in_batches
from pyquant.errors import keep_warnings, mute_warnings, warn
from pyquant.groups.audits import audit_options
from pyquant.groups.label_shift import with_folds
from pyquant.inference.delta import allow_for_bias
from pyquant.inference.request import Request, Uncertainty
from pyquant.inference.strategies import Allowance
from pyquant.limits import MAX_REPLICATES
from pyquant.methods.label_shift import Options, quantify_under_shift
from pyquant.methods.posteriors import adjust_rows, probability_scorer
from pyquant.results.result import Result
from pyquant.scores.identification import (
    discriminant_scores,
    unrecognised_classes,
    warn_of_unrecognised,
)
from pyquant.scores.scorers import (
    FeatureScorer,
    OutputScorer,
    Scorer,
    fit_output_scorer,
    is_precomputed,
    reading_of,
)
from pyquant.storage import StorageWarning
from pyquant.streaming.requests import request_from_chunks
from pyquant.wording import code


@with_options
class Quantifier(Estimator, Equation):
    """The base of all methods. A subclass declares `traits` and writes its `Equation`.

    Parameters
    ----------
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
        Threads. None runs a classifier's folds one by one, and the rest on all that
        threadpoolctl allows.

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
        design: Any = None,
        validation: Any = None,
        features: Any = None,
        by: Any = None,
    ) -> Self:
        """Learn from labelled rows.

        Each per-row argument is a sequence, or the name of a column of the frame `X`, which is
        then no feature.

        Parameters
        ----------
        X : table
            Features, texts or, with `classifier="precomputed"`, a model's outputs.
        y : sequence or column name
            Each row's class.
        sample_weight, freq_weights : sequence or column name
            Sampling weights, and counts of identical rows.
        groups : sequence or column name
            Goes to a group-aware splitter. `Auto` takes them for sites.
        strata, clusters : sequence or column name
            The design of a training survey.
        design : SurveyDesign
            Its full design, in place of the weights, strata and clusters.
        validation : (X, y) or (X, y, sample_weight)
            A held-out set that takes the place of `cv`. If it has a column that another argument
            names, that column has the same role there.
        features : column names
            The columns to learn from. By default they are all but those that describe the record:
            IDs, names, dates, and the label in another coding.
        by : sequence, column name, a list of either, or a frame
            As in `quantify`, which learns each group's error rates from it. In memory, any column
            of the frame `X` can serve; only those given here are saved with the model.

        Returns
        -------
        self
            The fitted model.
        """
        with keep_warnings() as raised:
            roles = {"sample_weight": sample_weight, "freq_weights": freq_weights}
            roles |= {"strata": strata, "clusters": clusters, "design": design, "by": by}
            reading = reading_of(self)
            data = Labelled.build(X, y, reading, features, groups=groups, **roles)
            if validation is not None:
                validation = Labelled.held_out(validation, data.classes, reading, **roles)
            self.fit_labelled(data, validation)
        self.warnings_ = tuple(raised)
        return self

    def predict(self, X: Any) -> Floats:
        """The class shares of `X`, in the order of `classes_`.

        Parameters
        ----------
        X : table
            The target's rows, with the columns that `fit` had.

        Returns
        -------
        array of shape (classes,)
            The shares. `quantify` gives their errors too.
        """
        if is_chunked(X):
            self.check_fitted()
            return request_from_chunks(self.fitted_, X, {}, "population", None, None, False)[
                0
            ].estimates[0]
        model, X = self.filled(X)
        return model.point_estimate(X)

    def predict_samples(self, X: Any, samples: Any) -> Floats:
        """One row of shares for each array of row positions in `samples`. `X` is scored once.

        Parameters
        ----------
        X : table
            The target's rows, with the columns that `fit` had.
        samples : sequence of arrays
            Row positions, from 0.

        Returns
        -------
        array of shape (samples, classes)
            The shares in each sample.
        """
        X = as_table(X)
        model, batch = self.suited_to(X), Samples.from_positions(samples, X.shape[0], self.n_jobs)
        if (blank := model.fitted_.blank(X)) is not None:
            X, batch = fill_blanks(X, blank), batch.without(blank)
        return solve_in_batches(model, model.fitted_.rows(X), batch)

    def quantify(
        self,
        X: Any,
        *,
        weights: Any = None,
        freq_weights: Any = None,
        strata: Any = None,
        clusters: Any = None,
        design: Any = None,
        by: Any = None,
        pool: bool = False,
        common_rates: bool = False,
        labels: Any = None,
        label_strata: Any = None,
        label_clusters: Any = None,
        label_probability: Any = None,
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
        design : SurveyDesign
            In their place: a design with stages, finite populations, calibration or replicates.
        by : sequence, column name, a list of either, or a frame
            Estimate each group, with the joint covariance. Where the labelled rows have a column
            of the same name, each group's error rates are learnt from them. Elsewhere the
            intervals allow for rates that differ.
        pool : bool
            Shrink each group toward a model of all of them, with a trend along numbers and dates.
        common_rates : bool
            Assume that a class scores alike in every group.
        labels : sequence or column name
            The true class of a drawn few of the rows, and None or NaN for the rest. They correct
            the model under any shift, and the errors come from their draw, whatever `cov_type`.
        label_strata, label_clusters, label_probability : sequence or column name
            How those rows were drawn, unless at random from `X` or from each group: at random
            within these strata, in these whole clusters, or with these chances.
        estimand : "population" or "sample"
            The shares in the population that the rows came from, or among these very rows.
        cov_type : "delta", "bootstrap", "refit" or "posterior"
            By default, the first of the method's `cov_types` in `list_methods()`.
        replicates : int
            Resamples for "bootstrap" (default 500) and "refit" (default 100).
        diagnose : bool
            Test whether label shift fits, in each group, and warn if it does not.

        Returns
        -------
        Result
            The shares, with `params`, `bse`, `conf_int()` and `summary()`.
        """
        self.check_fitted()
        check_choice("estimand", estimand, ("population", "sample"))
        check_choice("pool", pool, (False, True))
        check_choice("common_rates", common_rates, (False, True))
        cov_type = self.choose_cov_type(cov_type)
        if design is not None and is_chunked(X):
            raise ValueError("design needs the table whole. Chunks take weights, strata, clusters.")
        if replicates is not None:
            replicates = check_count("replicates", replicates, 20, MAX_REPLICATES)
        columns = {"weights": weights, "freq_weights": freq_weights, "by": by}
        columns |= {"strata": strata, "clusters": clusters, "design": design}
        drawn = {"labels": labels, "label_strata": label_strata}
        drawn |= {"label_clusters": label_clusters, "label_probability": label_probability}
        if has_labels(drawn):
            _, report = audit_options({"pool": pool, "common_rates": common_rates})
            return quantify_with_labels(self, X, columns | drawn, estimand, report)
        options = Options(estimand, cov_type, replicates, pool, common_rates, diagnose)
        return quantify_under_shift(self, X, columns, options)

    @available_if(lambda self: not self.__sklearn_is_fitted__() or self.has_probabilities())
    def adjusted_posteriors(
        self, X: Any, *, weights: Any = None, freq_weights: Any = None, by: Any = None
    ) -> pd.DataFrame:
        """Each row's class probabilities under the shares estimated from `X`.

        The classes are reweighted until the rows' mean is the estimate, as far as probabilities
        of 0 and 1 allow. For `EMQ` that is Bayes' rule with the new shares (Saerens et al. 2002).
        Only a model with probabilities has this method.

        Parameters
        ----------
        X : table
            The target's rows. A blank one gets the estimate itself.
        weights, freq_weights, by : sequence or column name
            As in `quantify`. With `by`, each row is adjusted to its own group's shares.

        Returns
        -------
        DataFrame
            A row for each of `X`, and a column for each class.
        """
        model = self.suited_to(X := as_table(X))
        target = Target.build(X, weights, freq_weights, by=by)
        return adjust_rows(model.fitted_, model.probabilities, X, target)

    # The steps of a fit, which searches, ensembles and storage take one at a time.

    def fit_labelled(self, data: Labelled, held_out: Labelled | None = None) -> Self:
        """Fit on rows that are already checked."""
        self.begin(data.classes, data.shares, as_seed(self.random_state))
        with limited_to(self.n_jobs):
            scorer, validation = self.fit_scorer(data, held_out)
        self.adopt(scorer, data.with_rows(None) if validation is None else validation)
        fitted = self.fitted_
        fitted.training_rows, fitted.separate_validation = data, held_out is not None
        fitted.inputs = inputs_for(self, data.X)
        return self

    def begin(self, classes: Array, training_shares: Floats, seed: int) -> None:
        self._forget()
        if len(classes) > 2 and not self.traits.multiclass:
            raise ValueError(
                f"{type(self).__name__} is a binary method, but there are {len(classes)} "
                "classes. Wrap it in OneVsAll: "
                + code(
                    f"OneVsAll({type(self).__name__}()).",
                    f'component("OneVsAll", "{type(self).__name__}").',
                )
            )
        self.classes_, self.training_shares_, self.seed_ = classes, training_shares, seed
        self.warnings_ = ()
        self.check_options()

    def fit_scorer(
        self, data: Labelled, held_out: Labelled | None
    ) -> tuple[Scorer, Labelled | None]:
        """A function from the user's rows to scores, and held-out labelled scores."""
        source = self.source()
        if source in FEATURE_SOURCES:
            if held_out is not None:
                raise ValueError(f"{type(self).__name__} has no classifier to validate.")
            tidy = source == "features"
            encoder = TableEncoder(scale=tidy, impute=tidy).fit(data.X)
            return FeatureScorer(encoder), data.with_rows(encoder.transform(data.X))
        options = vars(self)
        return fit_output_scorer(
            options["classifier"],
            data,
            source,
            cv=options["cv"],
            score_type=options.get("score_type"),
            held_out=held_out,
            seed=self.seed_,
            n_jobs=self.n_jobs,
        )

    def evidence(self, validation: Labelled) -> Matrix:
        """Held-out scores with a column for each class, to judge whether they tell anything."""
        if self.source() in FEATURE_SOURCES:
            return discriminant_scores(validation, self.embed(validation.X))
        scores = validation.X
        return indicator_rows(scores, validation.n_classes) if scores.ndim == 1 else scores

    def adopt(self, scorer: Scorer, validation: Labelled) -> None:
        """Finish the fit that `begin` began, with scores that are already there."""
        if validation.X is None and self.needs_validation():
            raise ValueError(
                f"{type(self).__name__} needs held-out outputs here, so cv cannot be None."
            )
        if isinstance(scorer, OutputScorer):
            self.classifier_ = getattr(scorer.output, "classifier", None)
        classifier = getattr(self, "classifier", None)
        kind = "frozen" if isinstance(classifier, FrozenEstimator) else "trained"
        self.fitted_: Fitted = Fitted(
            self,
            scorer,
            validation,
            "precomputed" if is_precomputed(classifier) else kind,
            reading_of(self).scores,
            self.evidence,
            np.zeros(len(self.classes_), dtype=bool),
        )
        fitted = self.fitted_
        try:
            self.learn(validation)
            if fitted.validated:
                fitted.unrecognised = unrecognised_classes(validation, self.evidence(validation))
                warn_of_unrecognised(self.classes_[fitted.unrecognised])
        except BaseException:
            self._forget()
            raise

    def stored_parts(self) -> dict[str, Any]:
        fitted = self.fitted_
        return {
            "classes": self.classes_,
            "training_shares": self.training_shares_,
            "seed": self.seed_,
            "inputs": fitted.inputs,
            "scorer": fitted.scorer,
            "validation": fitted.validation.anonymous(),
            "separate_validation": fitted.separate_validation,
            "shift_check": fitted.shift_check,
            "fingerprints": fitted.fingerprints,
        }

    def restore(self, parts: dict[str, Any]) -> None:
        parts["validation"].check_stored(len(parts["classes"]))
        self.begin(parts["classes"], parts["training_shares"], parts["seed"])
        self.adopt(parts["scorer"], parts["validation"])
        fitted = self.fitted_
        fitted.separate_validation = parts["separate_validation"]
        fitted.shift_check, fitted.inputs = parts["shift_check"], parts["inputs"]
        fitted.fingerprints = parts.get("fingerprints")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `pyquant.load` opens in every later release.

        Parameters
        ----------
        path : path
            The file to write.
        """
        super().save(path)
        if self.choose_cov_type(None) == "refit":
            warn(
                f"This {type(self).__name__} gets its standard errors by fitting again, which a "
                "saved model cannot do: once loaded it can only predict. Fit it with folds, as in "
                "cv=5.",
                StorageWarning,
            )

    # The steps of an estimate.

    def suited_to(self, X: Table) -> Self:
        """Itself, or a fit without the features that cannot inform about this target."""
        self.check_fitted()
        fitted = self.fitted_
        if fitted.inputs is None or not (unusable := fitted.inputs.unusable(X)):
            return self
        data, names = fitted.training_rows, tuple(unusable)
        if data is None or len(names) == len(fitted.inputs.columns) or not fitted.can_refit:
            refuse_unusable(unusable)
        report_unusable(unusable)
        if names not in fitted.refits:
            with mute_warnings():
                rest = data.with_rows(data.X.drop(columns=list(names)))
                fitted.refits[names] = clone(self).fit_labelled(rest)
        return fitted.refits[names]

    def filled(self, X: Any) -> tuple[Self, Table]:
        """The fit that suits `X`, and the rows of `X` that are not blank."""
        model = self.suited_to(X := as_table(X))
        blank = model.fitted_.blank(X)
        return model, X if blank is None else take_rows(X, filled_rows(blank))

    def embedded(self, X: Any, weights: Any, freq_weights: Any) -> tuple[Self, Matrix, Target]:
        """The fit that suits `X`, its features of the rows, and their weights: none if blank."""
        model = self.suited_to(X := as_table(X))
        X, target = Target.build(X, weights, freq_weights).without(X, model.fitted_.blank(X))
        return model, model.fitted_.rows(X), target

    def has_probabilities(self) -> bool:
        return self.source() == "probability" or probability_scorer(self.fitted_.scorer) is not None

    def probabilities(self, X: Table) -> Floats:
        """Of shape (rows, classes), up to a factor for each row and one for each class."""
        if (scorer := probability_scorer(self.fitted_.scorer)) is not None:
            return scorer(X)
        return self.plain_scores(self.fitted_.scores(X))[:, : len(self.classes_)]

    def point_estimate(self, X: Table) -> Floats:
        """What `predict` returns. A method may know a shorter way."""
        rows = self.fitted_.rows(X)
        return self.solve(rows, Samples.whole(rows.shape[0], self.n_jobs), None)[0]

    def reported(self, request: Request) -> tuple[Floats, tuple[str, ...]]:
        """The estimates for a result, and lines on how they were solved for."""
        return request.estimates, ()

    def choose_cov_type(self, cov_type: str | None) -> str:
        supported = self.cov_types() if self.fitted_.validated else ("refit",)
        if cov_type == "refit" and not self.fitted_.can_refit:
            raise ValueError(
                "cov_type='refit' does not apply to precomputed scores, a frozen classifier or "
                "a separate validation set. Use 'bootstrap'."
            )
        if cov_type is None:
            return supported[0]
        check_choice(f"For this {type(self).__name__}, cov_type", cov_type, supported)
        return cov_type

    def allowances(self, X: Table) -> Iterator[Allowance]:
        """What widens the intervals beyond sampling error: by default, a plain count's bias."""
        if not self.traits.adjusted:
            yield allow_for_bias if self.fitted_.validated else partial(_bias_by_folds, self, X)


@with_options
class ClassifierQuantifier(Quantifier):
    """A method whose only options are those that every classifier-based method has."""

    classifier: Any = None
    _: KW_ONLY
    cv: Any = 5
    score_type: str | None = None


def _bias_by_folds(
    model: Quantifier, X: Table, request: Request, plain: Uncertainty
) -> Uncertainty:
    """With `cv=None` there are no held-out scores to show the bias, so a twin makes them."""
    twin = with_folds(model.fitted_)
    with mute_warnings():
        other = twin.request(twin.rows(X), request.target, request.estimand)
    return allow_for_bias(other, plain)
