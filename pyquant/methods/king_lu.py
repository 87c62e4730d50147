"""King and Lu's regression on symptom profiles (review §8.5)."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from pyquant._ext.profiles import profile_equations
from pyquant._typing import Floats, Ints, Matrix, Table
from pyquant.data.checks import check_choice, check_count, listing
from pyquant.data.parameters import with_options
from pyquant.data.symptoms import Binariser
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples
from pyquant.equation import Traits
from pyquant.errors import mute_warnings
from pyquant.inference.delta import delta_method
from pyquant.inference.intervals import SpanningIntervals
from pyquant.inference.request import Request, Uncertainty
from pyquant.inference.strategies import Allowance
from pyquant.limits import MAX_SUBSETS
from pyquant.matching.constraints import Constraints
from pyquant.matching.losses import LeastSquares
from pyquant.matching.solver import Solver
from pyquant.methods.base import Quantifier
from pyquant.methods.convex import ConvexQuantifier
from pyquant.methods.counting import PACC
from pyquant.scores.identification import discriminant_scores
from pyquant.scores.scorers import FeatureScorer

MAX_SUBSET_SIZE = 39  # a profile is a base-3 number in 63 bits
MISSING_RULES = {
    "no": 'Missing answers count as "no".',
    "category": "A missing answer is an answer of its own.",
    "error": "No answer is missing.",
}


@dataclass(frozen=True, eq=False)
class ProfileTable:
    """The profiles that training rows show on one subset of symptoms, and the rows of each."""

    symptoms: Ints
    keys: Ints
    starts: Ints
    members: Ints

    @classmethod
    def tabulate(cls, answers: Matrix, symptoms: Ints, labels: Ints) -> Self:
        keys = _profile_keys(answers, symptoms)
        members = np.lexsort((labels, keys))
        distinct, starts = np.unique(keys[members], return_index=True)
        return cls(symptoms, distinct, np.append(starts, len(keys)), members)

    def codes(self, answers: Matrix) -> Ints:
        """Each row's profile, or -1 if no training row has it."""
        keys = _profile_keys(answers, self.symptoms)
        nearest = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[nearest] == keys, nearest, -1)


def _profile_keys(answers: Matrix, symptoms: Ints) -> Ints:
    return answers[:, symptoms] @ 3 ** np.arange(len(symptoms), dtype=np.int64)


def _by_column(answers: Matrix) -> Matrix:
    return answers.tocsc() if sparse.issparse(answers) else np.asfortranarray(answers)


def _yes(answers: Matrix) -> Matrix:
    return (answers == 1).astype(float)


@with_options
class KingLu(ConvexQuantifier):
    """King and Lu (2008) for verbal autopsies; Hopkins and King (2010) for word indicators.

    For each of many random subsets of symptoms, regresses the target's frequencies of symptom
    profiles on each cause's, by least squares on the simplex (review eq. 60), and averages the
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
    subset_size : int or None
        Symptoms in each subset. None is 16, or all of them if there are fewer.
    missing : "no", "category" or "error"
        Count a missing answer as "no", as a third answer, or refuse it.
    binarize : "median" or None
        A column that is not 0/1 counts as "yes" above its training median; None refuses it by
        name. A text column gives an indicator for each category. In a sparse matrix or a list of
        texts, every word that is present counts.
    bounds, constraints, engine
        As in `Composite`: `bounds={"Malaria": 0}` fixes a cause, `(0.1, 0.3)` limits it.

    The other parameters are those of `Quantifier`.
    """

    traits = Traits("profiles", "raw-features", cov_types=("bootstrap", "refit"))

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
        self._unbiased: Quantifier | None = None  # fitted on first use, as `predict` needs none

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
        data, answers = self.fitted_.validation, _by_column(rows)
        weights = data.within_class_weights[None]
        if training is not None and training.weights is not None:
            weights = training.weights.reshape(len(training), -1)
            totals = np.array([np.bincount(data.labels, row) for row in weights])
            weights = np.ascontiguousarray(weights / totals[:, data.labels])
        threads = samples.threads(10 * (samples.entries + len(samples) * len(data)))
        total = np.zeros((len(samples), data.n_classes))
        for table in self._tables:
            grams, crosses = profile_equations(
                table.starts, table.members, data.labels, weights, table.codes(answers), samples,
                data.n_classes, threads,
            )  # fmt: skip
            total += solver.solve_normal_equations(grams, crosses, self.n_jobs)
        return total / len(self._tables)

    def allowances(self, X: Table) -> Iterator[Allowance]:
        yield self._span_unbiased

    def _span_unbiased(self, request: Request, own: Uncertainty) -> Uncertainty:
        with mute_warnings():
            if self._unbiased is None:
                data = self.fitted_.validation.with_rows(
                    _yes(self.embed(self.fitted_.validation.X))
                )
                model = PACC(random_state=self.seed_, n_jobs=self.n_jobs)
                self._unbiased = model.fit_labelled(data)
            rows = self._unbiased.fitted_.rows(_yes(request.rows))
            other = delta_method(
                self._unbiased.fitted_.request(rows, request.target, request.estimand)
            )
        return replace(own, intervals=SpanningIntervals(own.intervals, other.intervals))

    def notes(self) -> tuple[str, ...]:
        cut = self._binariser.cut_columns
        return (
            f"{len(self.subsets_)} subsets of {self.subsets_.shape[1]} symptoms. "
            + MISSING_RULES[self.missing]
            + (f' Counted as "yes" above the training median: {listing(cut)}.' if cut else ""),
            "Rare profiles pull the estimates toward equal shares. The standard errors leave out "
            "that bias; the intervals allow for it, by holding those of PACC on the same answers.",
        )
