"""Choosing a method's options by its error as a quantifier, not as a classifier."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import wraps
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, ParameterSampler

from pyquant._typing import Floats, Matrix, Table
from pyquant.data.checks import as_seed, check_count, plain
from pyquant.data.parameters import with_options
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.engine.fitted import inputs_for
from pyquant.equation import Moments, Traits
from pyquant.errors import DataWarning, keep_warnings, warn
from pyquant.evaluation.metrics import as_metric
from pyquant.evaluation.protocols import as_protocol
from pyquant.evaluation.trials import IntervalPlan, Trial, outer_splits, run_trials, split_trials
from pyquant.matching.constraints import Constraints
from pyquant.methods.base import Quantifier
from pyquant.methods.orders import in_stated_order, ordinal_methods
from pyquant.methods.registry import make_method
from pyquant.results.result import Result
from pyquant.scores.classifiers import default_classifier
from pyquant.scores.scorers import Scorer

MAX_CANDIDATES = 100_000


@dataclass(frozen=True, eq=False)
class ChosenScorer:
    """What a search learnt: each candidate's mean metric or failure, and the winner's scorer."""

    scorer: Scorer
    seed: int
    candidates: list[dict[str, Any]]
    best: int
    scores: Floats
    failures: tuple[str, ...]

    def __call__(self, X: Table) -> Matrix:
        return self.scorer(X)


class Search(Quantifier):
    """Tries candidates on samples from held-out rows, and fits the best on all the rows.

    Parameters
    ----------
    n_samples, sample_size : int
        For a protocol given by name.
    cv : float, int, splitter or list of splits
        The fraction of rows from which samples are drawn, or folds; either holds out whole
        `groups`. `fit(..., validation=(X, y))` takes its place, and serves only the choice.
    random_state : int, Generator or None
        Seeds the splits and a protocol given by name.
    n_jobs : int or None
        Tasks at once: on threads, or on the active joblib backend.
    method : Quantifier, str or None
        The method whose options are tried. None is `Auto`.
    metric : str or function
        From `pyquant.evaluation.metrics`, or a loss `f(true, estimate)`.
    protocol : protocol or its name
        How the samples are drawn from the held-out rows.
    """

    method: Any
    metric: Any
    protocol: Any
    n_samples: int | None
    sample_size: int | None

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return self._current().traits

    def _candidates(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    @wraps(Quantifier.fit)
    def fit(self, X: Any, y: Any, *args: Any, **options: Any) -> Self:
        X, y = in_stated_order(X, y, self)
        if y is not None and any(method.order is None for method in ordinal_methods(self)):
            _refuse_skipped_levels(pd.Series(X[y] if isinstance(y, str) else y))
        return super().fit(X, y, *args, **options)

    def _current(self) -> Quantifier:
        return self.best_estimator_ if self.__sklearn_is_fitted__() else make_method(self.method)

    def _build(self, options: dict[str, Any]) -> Quantifier:
        model = make_method(self.method)
        options = {name: clone(value, safe=False) for name, value in options.items()}
        if "method" in options and "method" not in model.get_params():
            model = make_method(options.pop("method"))
        nested = [name for name in options if name.startswith("classifier__")]
        default = options.get("classifier", model.get_params().get("classifier", "")) is None
        if nested and default:  # its last step is what users mean
            own = {name.removeprefix("classifier__"): options.pop(name) for name in nested}
            options["classifier"] = default_classifier()
            options["classifier"][-1].set_params(**own)
        return model.set_params(**options)

    def fit_scorer(
        self, data: Labelled, held_out: Labelled | None
    ) -> tuple[Scorer, Labelled | None]:
        # A committee's held-out rows are for the winner's error rates, so they stay unseen here.
        return self._choose(data, None, held_out)

    def _choose(
        self, data: Labelled, pool: Labelled | None, held_out: Labelled | None
    ) -> tuple[Scorer, Labelled | None]:
        """Try the candidates on `pool`, else as `cv` says, and validate the best on `held_out`."""
        metric, candidates = as_metric(self.metric), self._candidates()
        models = list(map(self._build, candidates))  # a misspelt option stops here
        scores, failures = self._try(models, data, pool)
        failed = [failure for failure in failures if failure]
        if len(failed) == len(models):
            raise ValueError(f"Every candidate failed. The first, {candidates[0]}: {failed[0]}")
        if failed:
            warn(
                f"{len(failed)} of {len(models)} candidates failed, as results_ shows. The first: "
                f"{failed[0]}",
                DataWarning,
            )
        best = int(np.nanargmin(-scores if metric.greater_is_better else scores))
        seed = as_seed(models[best].random_state)
        models[best].begin(data.classes, data.shares, seed)
        scorer, validation = models[best].fit_scorer(data, held_out)
        return ChosenScorer(scorer, seed, candidates, best, scores, tuple(failures)), validation

    def _try(
        self, models: list[Quantifier], data: Labelled, pool: Labelled | None
    ) -> tuple[Floats, list[str]]:
        """Each model's mean metric, which is NaN if it failed, and why it did."""
        metric = as_metric(self.metric)
        protocol = as_protocol(
            self.protocol, self.seed_, n_samples=self.n_samples, sample_size=self.sample_size
        )
        if pool is None:
            splits = outer_splits(self.cv, data, protocol, self.seed_)
            trials, n_trials = split_trials(data, splits, protocol), len(splits)
        else:
            trial = Trial.draw(0, data, pool, protocol)
            trials, n_trials = iter([] if trial is None else [trial]), 1
        totals, counts, failures = np.zeros(len(models)), np.zeros(len(models)), [""] * len(models)
        for trial, position, outcome in run_trials(
            trials,
            n_trials,
            models,
            IntervalPlan(),
            n_jobs=self.n_jobs,
            description="Searching",
            quiet=True,
        ):
            total = np.nan if outcome.failure else trial.measure(metric, outcome.estimates).sum()
            if np.isnan(total):
                failures[position] = failures[position] or outcome.failure or "The metric is NaN."
            totals[position] += total
            counts[position] += len(trial.samples)
        if not counts.all():
            raise ValueError("The protocol found no sample to draw. Is min_size too large?")
        return totals / counts, failures

    def adopt(self, scorer: Scorer, validation: Labelled) -> None:
        assert isinstance(scorer, ChosenScorer)
        candidates, metric = scorer.candidates, as_metric(self.metric)
        self.best_params_, self.best_score_ = (
            candidates[scorer.best],
            float(scorer.scores[scorer.best]),
        )
        best = self.best_estimator_ = self._build(self.best_params_)
        best.begin(self.classes_, self.training_shares_, scorer.seed)
        best.adopt(scorer.scorer, validation)
        table = pd.DataFrame(candidates, dtype=object).infer_objects()
        table = table.assign(**{metric.name: scorer.scores}, failure=scorer.failures)
        self.results_ = table.sort_values(
            metric.name, ascending=not metric.greater_is_better, kind="stable", ignore_index=True
        )
        self._chosen, self.fitted_ = scorer, best.fitted_

    def fit_labelled(self, data: Labelled, held_out: Labelled | None = None) -> Self:
        with keep_warnings() as raised:
            self.begin(data.classes, data.shares, as_seed(self.random_state))
            scorer, validation = self._choose(data, held_out, None)
            self.adopt(scorer, data.with_rows(None) if validation is None else validation)
        self.fitted_.training_rows, self.fitted_.inputs = data, inputs_for(self, data.X)
        self.best_estimator_.warnings_ = tuple(raised)
        return self

    def stored_parts(self) -> dict[str, Any]:
        return super().stored_parts() | {"scorer": self._chosen}

    def restore(self, parts: dict[str, Any]) -> None:
        super().restore(parts)
        self.best_estimator_.warnings_ = tuple(parts["warnings"])

    def quantify(self, X: Any, **options: Any) -> Result:  # type: ignore[override]
        """The class shares of `X` by the best candidate. The errors take the choice as given.

        Parameters
        ----------
        X : table
            The target's rows, with the columns that `fit` had.
        **options
            As in `Quantifier.quantify`.

        Returns
        -------
        Result
            With a note of what was chosen.
        """
        self.check_fitted()
        result = self.best_estimator_.quantify(X, **options)
        chosen = ", ".join(f"{name}={plain(value)!r}" for name, value in self.best_params_.items())
        note = (
            f"Chosen from {len(self.results_):,} candidates by {as_metric(self.metric).name}: "
            f"{chosen or 'the defaults'}. The errors take that choice as given."
        )
        return replace(result, notes=(*result.notes, note))

    # The rest is the best candidate's.

    def predict(self, X: Any) -> Floats:
        """The class shares of `X`, in the order of `classes_`.

        Parameters
        ----------
        X : table
            The target's rows, with the columns that `fit` had.

        Returns
        -------
        array of shape (classes,)
            The best candidate's estimate.
        """
        self.check_fitted()
        return self.best_estimator_.predict(X)

    def embed(self, scores: Matrix) -> Matrix:
        return self.best_estimator_.embed(scores)

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        return self.best_estimator_.solve(rows, samples, training)

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        return self.best_estimator_.moments(rows, design, shares)

    def resamples_training(self) -> bool:
        return self.best_estimator_.resamples_training()

    def evidence(self, validation: Labelled) -> Matrix:
        return self.best_estimator_.evidence(validation)

    def values_per_sample(self, rows: Matrix) -> int:
        return self.best_estimator_.values_per_sample(rows)

    def share_constraints(self) -> Constraints:
        return self.best_estimator_.share_constraints()

    def choose_cov_type(self, cov_type: str | None) -> str:
        return self.best_estimator_.choose_cov_type(cov_type)

    def cov_types(self) -> tuple[str, ...]:
        return self.best_estimator_.cov_types()

    def source(self) -> str:
        return self._current().source()

    def needs_validation(self) -> bool:
        return True  # `cv` is the search's own, and never to be skipped


def _refuse_skipped_levels(y: pd.Series) -> None:
    """The winner sees only the classes that have rows, and would rate them 1, 2, 3, ..."""
    numbers = y.cat.categories.dtype.kind in "iuf"
    if not numbers and y.cat.codes.max() >= y.nunique():
        raise ValueError(
            "Some levels of y have no rows. Give the ordinal method order=[lowest, ..., highest], "
            "so that the others keep their ratings."
        )


def _checked_spaces(name: str, spaces: Any) -> list[dict[str, Any]]:
    """A single value stands for a list of one, as R sends it."""
    spaces = [spaces] if isinstance(spaces, Mapping) else spaces
    listed = isinstance(spaces, list | tuple) and len(spaces) > 0
    if not listed or not all(isinstance(space, Mapping) for space in spaces):
        raise ValueError(f"{name} must be a dict of values by option, or a list of such dicts.")

    def values(given: Any) -> Any:
        if isinstance(given, list | tuple | range | np.ndarray | pd.Series | pd.Index):
            return list(map(plain, given))
        return given if hasattr(given, "rvs") else [given]

    return [{option: values(given) for option, given in space.items()} for space in spaces]


@with_options
class GridSearch(Search):
    """Chooses among all combinations of options by their quantification error.

    Candidates with equal classifiers share its fits and its scores. The best is then fitted on
    all the rows, and answers `predict`, `predict_samples` and `quantify`.

    Parameters
    ----------
    grid : dict, or list of dicts
        The values of each option, such as `{"bandwidth": [0.05, 0.1], "classifier__C": [1, 10]}`.
        The option "method" tries other methods.

    Attributes
    ----------
    best_estimator_, best_params_, best_score_
    results_ : frame
        Each candidate's options, mean metric and `failure`, the best first.

    Examples
    --------
    >>> import pyquant as pq
    >>> training, target = pq.datasets.make_shifted([0.8, 0.2], n_target=2000)
    >>> search = pq.evaluation.GridSearch("KDEyML", {"bandwidth": [0.1, 5.0]}, n_samples=20)
    >>> search.fit(training, "label").predict(target).round(1)
    array([0.8, 0.2])
    >>> len(search.results_)
    2
    """

    method: Any = None
    grid: Any = None
    _: KW_ONLY
    metric: Any = "ae"
    protocol: Any = "upp"
    n_samples: int | None = None
    sample_size: int | None = None
    cv: Any = 0.4

    def _candidates(self) -> list[dict[str, Any]]:
        spaces = _checked_spaces("grid", self.grid)
        if any(hasattr(values, "rvs") for space in spaces for values in space.values()):
            raise ValueError("A grid lists its values. For distributions, use RandomSearch.")
        count = sum(math.prod(map(len, space.values())) for space in spaces)
        if count > MAX_CANDIDATES:
            raise ValueError(
                f"The grid has {count:,} candidates; the limit is {MAX_CANDIDATES:,}. Use "
                "RandomSearch."
            )
        return list(ParameterGrid(spaces))


@with_options
class RandomSearch(Search):
    """As `GridSearch`, for `n_candidates` random combinations of options.

    Parameters
    ----------
    distributions : dict
        For each option, a list of values or a SciPy distribution.
    n_candidates : int
        How many combinations are drawn.
    """

    method: Any = None
    distributions: Any = None
    _: KW_ONLY
    n_candidates: int = 20
    metric: Any = "ae"
    protocol: Any = "upp"
    n_samples: int | None = None
    sample_size: int | None = None
    cv: Any = 0.4

    def _candidates(self) -> list[dict[str, Any]]:
        spaces = _checked_spaces("distributions", self.distributions)
        count = check_count("n_candidates", self.n_candidates, 1, MAX_CANDIDATES)
        count = len(ParameterSampler(spaces, count))  # which is less if the lists allow no more
        drawn = ParameterSampler(spaces, count, random_state=self.seed_)
        return [{name: plain(value) for name, value in options.items()} for options in drawn]
