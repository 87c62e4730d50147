"""King and Lu's regression on symptom profiles."""

from collections.abc import Iterator
from copy import copy
from dataclasses import KW_ONLY, replace
from functools import partial
from typing import Any, Self, cast

import numpy as np
from scipy import sparse

from pyquant._ext.profiles import profile_equations
from pyquant._typing import Floats, Ints, Matrix, Table
from pyquant.data.checks import check_choice, check_count, listing
from pyquant.data.parameters import with_options
from pyquant.data.symptoms import Binariser
from pyquant.design.labelled import Labelled
from pyquant.design.lazy import weighted_sums
from pyquant.design.samples import Samples
from pyquant.engine.fitted import Fitted
from pyquant.equation import Traits
from pyquant.errors import mute_warnings
from pyquant.inference.delta import delta_method
from pyquant.inference.intervals import SpanningIntervals
from pyquant.inference.request import Request, Uncertainty
from pyquant.inference.safeguards import narrowed
from pyquant.inference.strategies import Allowance
from pyquant.limits import MAX_SUBSETS
from pyquant.matching.constraints import Constraints
from pyquant.matching.losses import LeastSquares
from pyquant.matching.solver import Solver
from pyquant.methods.base import Quantifier
from pyquant.methods.convex import ConvexQuantifier
from pyquant.methods.counting import PACC
from pyquant.methods.profiles import ProfileTable, sum_profiles
from pyquant.scores.identification import discriminant_scores
from pyquant.scores.scorers import FeatureScorer
from pyquant.streaming.tallies import Tabulate

MAX_SUBSET_SIZE = 39  # a profile is a base-3 number in 63 bits
MISSING_RULES = {
    "no": 'Missing answers count as "no".',
    "category": "A missing answer is an answer of its own.",
    "error": "No answer is missing.",
}


def _by_column(answers: Matrix) -> Matrix:
    return answers.tocsc() if sparse.issparse(answers) else np.asfortranarray(answers)


def _yes(answers: Matrix) -> Matrix:
    return (answers == 1).astype(float)


def _tabulate(
    tables: list[ProfileTable],
    data: Labelled,
    unbiased: Fitted,
    answers: Matrix,
    weights: Floats,
    cells: Ints,
    groups: Ints,
) -> tuple[Floats, Floats]:
    """A cell's sums start with those of PACC's features."""
    with mute_warnings():
        features = weighted_sums(unbiased.rows(_yes(answers)), cells, weights, cells.max() + 1)
    order = np.argsort(cells, kind="stable")
    crosses, frequencies = sum_profiles(
        tables, data, _by_column(answers[order]), weights[order], cells[order], groups[order]
    )
    return np.hstack([features, crosses]), frequencies


@with_options
class KingLu(ConvexQuantifier):
    """King and Lu (2008) for verbal autopsies; Hopkins and King (2010) for word indicators.

    For each of many random subsets of symptoms, regresses the target's frequencies of symptom
    profiles on each cause's, by least squares on the simplex, and averages the
    solutions. It needs no classifier. The model holds the training rows' profiles.

    Subsets are drawn in `fit`, each symptom with probability proportional to p(1 − p) in the
    training rows, so constant symptoms are never drawn. Only profiles that both samples show
    enter. If a target shares fewer profiles than there are causes, that subset uses all its
    training profiles instead of being redrawn.

    Standard errors resample both samples. Where most profiles are rare, the estimates are pulled
    toward equal shares, which resampling cannot see. So each interval is stretched to hold that of
    `PACC` on the same answers, which has no such bias.

    Parameters
    ----------
    n_subsets : int
        How many subsets to average over.
    subset_size : int or None
        Symptoms in each subset. None is 16, or all of them if there are fewer.
    missing : "no", "category" or "error"
        Count a missing answer as "no", as a third answer, or refuse it.
    binarize : "median" or None
        A column that is not 0/1 counts as "yes" above its training median; None refuses it by
        name. A text column gives an indicator for each category. In a sparse matrix or a list of
        texts, every word that is present counts.
    random_state : int, Generator or None
        Seeds the subsets and the resampling.
    n_jobs : int or None
        Threads. None takes all that threadpoolctl allows.

    References
    ----------
    King, G. and Lu, Y. (2008). Verbal autopsy methods with multiple causes of death. Statistical
    Science 23, 78-91.

    Hopkins, D. J. and King, G. (2010). A method of automated nonparametric content analysis for
    social science. American Journal of Political Science 54, 229-247.

    Examples
    --------
    >>> import pyquant as pq
    >>> training, target = pq.datasets.make_shifted([0.8, 0.2], n_target=2000)
    >>> pq.KingLu(n_subsets=30, subset_size=2).fit(training, "label").predict(target).round(1)
    array([0.8, 0.2])
    """

    traits = Traits("profiles", "raw-features", cov_types=("bootstrap", "refit"))
    reduction = "tables"

    _: KW_ONLY
    n_subsets: int = 300
    subset_size: int | None = None
    missing: str = "no"
    binarize: str | None = "median"
    bounds: Any = None
    constraints: Any = None
    engine: str = "auto"

    def check_options(self) -> None:
        check_choice("missing", self.missing, MISSING_RULES)
        check_choice("binarize", self.binarize, ("median", None))
        known = Constraints.build(self.classes_, self.bounds, self.constraints)
        self._solver = Solver(LeastSquares(), known, self.engine)

    def learn(self, validation: Labelled) -> None:
        assert isinstance(self.fitted_.scorer, FeatureScorer)
        self.symptoms_ = self.fitted_.scorer.encoder.feature_names_
        self._binariser = Binariser.learn(
            validation.X, self.symptoms_, self.missing, self.binarize is not None
        )
        answers = self.embed(validation.X)
        self.subsets_ = self._draw_subsets(validation.design.as_sample().means(answers == 1)[0])
        answers = _by_column(answers)
        self._tables = [ProfileTable.tabulate(answers, s, validation.labels) for s in self.subsets_]
        self._pacc: Quantifier | None = None
        self._frequencies: Floats | None = None  # of each group's profiles, for a target in chunks

    def _draw_subsets(self, rates: Floats) -> Ints:
        chances = rates * (1 - rates)
        usable = np.flatnonzero(chances > 1e-12)
        if not len(usable):
            raise ValueError("Every symptom is constant in the training rows.")
        count = check_count("n_subsets", self.n_subsets, 1, MAX_SUBSETS)
        size = min(16, len(usable)) if self.subset_size is None else self.subset_size
        size = check_count("subset_size", size, 1, min(MAX_SUBSET_SIZE, len(usable)))
        rng, chances = np.random.default_rng(self.seed_), chances[usable] / chances[usable].sum()
        count = count if size < len(usable) else 1
        return np.sort([rng.choice(usable, size, replace=False, p=chances) for _ in range(count)])

    def embed(self, scores: Matrix) -> Matrix:
        return self._binariser.answers(scores)

    def evidence(self, validation: Labelled) -> Matrix:
        return discriminant_scores(validation, _yes(self.embed(validation.X)))

    def values_per_sample(self, rows: Matrix) -> int:
        return 4 * len(self.classes_) ** 2

    def _solve_by(
        self, solver: Solver, rows: Matrix, samples: Samples, training: Samples | None
    ) -> Floats:
        data = self.fitted_.validation
        weights = data.within_class_weights[None]
        if training is not None and training.weights is not None:
            weights = training.weights.reshape(len(training), -1)
            totals = np.array([np.bincount(data.labels, row) for row in weights])
            weights = np.ascontiguousarray(weights / totals[:, data.labels])
        threads = samples.threads(10 * (samples.entries + len(samples) * len(data)))
        total = np.zeros((len(samples), data.n_classes))
        for table, (codes, own, errors) in zip(
            self._tables, self._profiles(rows, samples), strict=True
        ):
            grams, crosses = profile_equations(
                table.starts, table.members, data.labels, weights, codes, own, data.n_classes,
                threads,
            )  # fmt: skip
            total += solver.solve_normal_equations(grams, crosses + errors, self.n_jobs)
        return total / len(self._tables)

    def _profiles(self, rows: Matrix, samples: Samples) -> Iterator[tuple[Ints, Samples, Any]]:
        """For each subset: profiles, samples of them, and what to add to each sample's M'q."""
        if self._frequencies is None:
            answers = _by_column(rows)
            yield from ((table.codes(answers), samples, 0) for table in self._tables)
            return
        # A cell holds only M'q, so resampling the target moves nothing else.
        data, k = self.fitted_.validation, len(self.classes_)
        crosses = samples.means(rows)[:, 1 + k :].reshape(len(samples), -1, k)
        ends = np.cumsum([len(table.starts) for table in self._tables])[:-1]
        frequencies = np.split(self._frequencies[int(rows[0, 0])], ends)
        for s, (table, own) in enumerate(zip(self._tables, frequencies, strict=True)):
            seen = np.flatnonzero(own)
            repeated = Samples.weighted(np.tile(own[seen], (len(samples), 1)), 1)
            yield seen - 1, repeated, crosses[:, s] - own @ table.rates(data)

    def tabulator(self) -> Tabulate:
        return partial(_tabulate, self._tables, self.fitted_.validation, self._unbiased().fitted_)

    def with_tables(self, group_means: Floats) -> Self:
        model = copy(self)
        model._frequencies = group_means
        return model

    def reported(self, request: Request) -> tuple[Floats, tuple[str, ...]]:
        return ConvexQuantifier.reported(cast(KingLu, request.equation), request)

    def allowances(self, X: Table) -> Iterator[Allowance]:
        yield self._span_unbiased

    def _unbiased(self) -> Quantifier:
        """Fitted on first use, as `predict` needs none."""
        if self._pacc is None:
            data = self.fitted_.validation
            with mute_warnings():
                model = PACC(random_state=self.seed_, n_jobs=self.n_jobs)
                self._pacc = model.fit_labelled(data.with_rows(_yes(self.embed(data.X))))
        return self._pacc

    def _span_unbiased(self, request: Request, own: Uncertainty) -> Uncertainty:
        fitted = self._unbiased().fitted_
        with mute_warnings():
            if cast(KingLu, request.equation)._frequencies is None:
                rows = fitted.rows(_yes(request.rows))
            else:
                rows = request.rows[:, 1 : 1 + len(self.classes_)]
            unbiased = fitted.request(rows, request.target, request.estimand)
            unbiased = replace(unbiased, spread=request.spread)
            other = narrowed(unbiased, delta_method(unbiased))
        return replace(own, intervals=SpanningIntervals(own.intervals, other))

    def notes(self) -> tuple[str, ...]:
        cut = self._binariser.cut_columns
        return (
            f"{len(self.subsets_)} subsets of {self.subsets_.shape[1]} symptoms. "
            + MISSING_RULES[self.missing]
            + (f' Counted as "yes" above the training median: {listing(cut)}.' if cut else ""),
            "Rare profiles pull the estimates toward equal shares. The standard errors leave out "
            "that bias; the intervals allow for it, by holding those of PACC on the same answers.",
        )
