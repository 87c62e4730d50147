"""Quantifiers trained at many class shares, and averaged."""

from dataclasses import KW_ONLY, dataclass
from functools import wraps
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import delayed
from sklearn.frozen import FrozenEstimator

from pyquant._progress import progress
from pyquant._typing import Floats, Matrix, Table
from pyquant.data.checks import check_count, generator
from pyquant.data.features import TableEncoder
from pyquant.data.parameters import with_options
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples, indicator_rows
from pyquant.equation import Moments, Traits, solve_in_batches
from pyquant.errors import mute_warnings
from pyquant.matching.constraints import Constraints
from pyquant.methods.base import Quantifier
from pyquant.methods.counting import PCC
from pyquant.methods.ensemble import resamples
from pyquant.methods.ensemble.committee import Committee
from pyquant.methods.ensemble.members import Member, MemberFit, fit_member, join_scores
from pyquant.methods.orders import in_stated_order
from pyquant.scores.classifiers import weight_argument
from pyquant.scores.scorers import Scorer, is_precomputed

MAX_MEMBERS = 10_000
SIMILARITY_BINS = 8
DYNAMIC_POLICIES = ("ptr", "ds")


@dataclass(frozen=True, eq=False)
class EnsembleScorer:
    """Under policy "ds", the last of the `members` only supplies the posteriors to compare.

    A resample may lack a category, so `categories`, which saw every row, reports new ones.
    """

    members: tuple[Member, ...]
    categories: TableEncoder | None

    @classmethod
    def of(cls, fits: list[MemberFit], encoded: Table | None) -> Self:
        """`encoded` are the training rows, unless the user's own classifier reads them."""
        encoder = TableEncoder().fit(encoded) if isinstance(encoded, pd.DataFrame) else None
        categories = encoder if encoder is not None and encoder.categories_ else None
        return cls(tuple(fit.member for fit in fits), categories)

    def __call__(self, X: Table) -> Matrix:
        if self.categories is not None:
            self.categories.transform(X)
        with mute_warnings():
            return join_scores([member.scorer(X) for member in self.members])


@with_options
class Ensemble(Committee):
    """The mean of quantifiers trained at varied shares.

    Each member's training set is drawn with replacement within each class, in proportion to the
    sampling weights. A row drawn several times enters once, with that count as its weight, so it
    can never be on both sides of a fold. If the classifier takes no weights, the set is instead
    the largest with those shares that repeats no row.

    Parameters
    ----------
    method : Quantifier, str or None
        It is cloned for each member, and must train its own classifier. None is `PACC()`.
    size : int
        The number of members.
    policy : "ave", "ptr", "ds", or a metric's name or function
        Which members are averaged. "ave": all. "ptr": those whose training shares are closest,
        in squared distance, to the mean of all the estimates. "ds": those whose training rows
        have the posteriors most like the target's, by the mean over classes of the Hellinger
        distance between 8-bin histograms; the posteriors come from one more cross-fitted copy of
        the classifier. A metric of `pyquant.evaluation.metrics`: those that do best on the other
        members' training sets, scored out of fold where a member was trained on the same row.
    red_size : int or None
        How many members a policy other than "ave" keeps. None is half.
    share_range : (low, high)
        Training shares are uniform within it: the second class's if there are two, otherwise
        every class's.
    min_pos : int
        The fewest rows of each class in a training set, whatever its share.
    max_sample_size : int or None
        Caps the draws for a training set, which are otherwise as many as there are rows.

    Attributes
    ----------
    members_ : list of Quantifier
        Under a metric policy, only those that were kept.

    References
    ----------
    Pérez-Gállego, Quevedo and del Coz (2017). Using ensembles for problems with characterizable
    changes in data distribution: a case study on quantification. Information Fusion 34.
    """

    traits = Traits("meta", "features", needs_validation=False, resamples_training=False)

    method: Any = None
    _: KW_ONLY
    size: int = 50
    policy: Any = "ave"
    red_size: int | None = None
    share_range: tuple[float, float] = (0.0, 1.0)
    min_pos: int = 5
    max_sample_size: int | None = None

    @wraps(Quantifier.fit)
    def fit(self, X: Any, y: Any, *args: Any, **options: Any) -> Self:
        return super().fit(*in_stated_order(X, y, self), *args, **options)

    def check_options(self) -> None:
        size = check_count("size", self.size, 1 if self._metric() is None else 2, MAX_MEMBERS)
        kept = (size + 1) // 2 if self.red_size is None else self.red_size
        self._kept = size if self.policy == "ave" else check_count("red_size", kept, 1, size)
        if any(is_precomputed(c) or isinstance(c, FrozenEstimator) for c in self._classifiers()):
            raise ValueError(
                "Ensemble trains a classifier at each member's shares, so it cannot take "
                "precomputed scores or a frozen classifier."
            )

    def _classifiers(self) -> list[Any]:
        """The classifier that the user gave the method, however deeply it is nested."""
        options = self._template().get_params().items()
        wrapped = ((name.replace("method__", ""), value) for name, value in options)
        return [value for name, value in wrapped if name == "classifier" and value is not None]

    def _metric(self) -> Any:
        if self.policy in ("ave", *DYNAMIC_POLICIES):
            return None
        from pyquant.evaluation.metrics import as_metric

        try:
            return as_metric(self.policy)
        except ValueError as error:
            raise ValueError(f"policy must be 'ave', 'ptr', 'ds' or a metric. {error}") from None

    def fit_scorer(
        self, data: Labelled, held_out: Labelled | None
    ) -> tuple[Scorer, Labelled | None]:
        rng = generator(self.seed_)
        template, classifiers = self._template(), self._classifiers()
        template.begin(data.classes, data.shares, self.seed_)  # refuses bad options at once
        least, total = check_count("min_pos", self.min_pos, 2), len(data)
        if self.max_sample_size is not None:
            total = min(total, check_count("max_sample_size", self.max_sample_size, 2))
        shares = resamples.draw_shares(rng, int(self.size), data.n_classes, self.share_range)
        sizes = np.maximum(np.round(shares * total), least).astype(int)
        weighs = all(map(weight_argument, classifiers))
        draw = resamples.draw_with_replacement if weighs else resamples.draw_without_replacement
        tasks = [
            delayed(fit_member)(template, data, held_out, int(seed), draw(rng, data, own, least))
            for seed, own in zip(rng.integers(2**31, size=len(sizes)), sizes, strict=True)
        ]
        if self.policy == "ds":
            tasks.append(delayed(fit_member)(PCC(*classifiers), data, held_out, self.seed_))
        fits, rows = self._fit_members(tasks), data if held_out is None else held_out
        if self._metric() is not None:
            fits = self._best(fits, template, rows)
        scorer = EnsembleScorer.of(fits, None if classifiers else data.X)
        return scorer, rows.with_rows(join_scores([fit.scores for fit in fits]))

    def _best(self, fits: list[MemberFit], template: Quantifier, rows: Labelled) -> list[MemberFit]:
        metric, weights = self._metric(), np.array([_training_set(f.member, rows) for f in fits])
        truth = np.array([fit.member.training_shares for fit in fits])
        metric = metric.for_classes(rows.classes)
        samples, losses = Samples.weighted(weights, len(rows), self.n_jobs), []
        for number, fit in enumerate(progress(fits, "Ranking members")):
            model = fit.member.rebuild(template, rows.with_rows(fit.scores))
            estimates = solve_in_batches(model, model.embed(fit.scores), samples)
            others = np.arange(len(fits)) != number
            losses.append(np.mean(metric.loss(truth[others], estimates[others], len(rows))))
        if np.isnan(losses).any():
            raise ValueError(f"The policy {metric.name!r} gave NaN, which cannot rank members.")
        return [fits[number] for number in np.sort(np.argsort(losses, kind="stable")[: self._kept])]

    def learn(self, validation: Labelled) -> None:
        template, members, scores = self._template(), self._members(), self._scores(validation.X)
        if self.policy == "ds":
            members, bins = members[:-1], _bins(scores.pop())
            sets = np.array([_training_set(member, validation) for member in members])
            self._histograms = Samples.weighted(sets, len(validation)).means(bins)
        pairs = zip(members, scores, strict=True)
        self._enlist([m.rebuild(template, validation.with_rows(own)) for m, own in pairs])
        self.fitted_.validated = members[0].validated

    def _chosen(self, estimates: Floats, scores: list[Matrix], samples: Samples) -> Any:
        """The members to average, of shape (kept, samples)."""
        if self.policy == "ptr":
            trained = np.array([model.training_shares_ for model in self.members_])
            distances = ((trained[:, None] - estimates.mean(axis=0)) ** 2).sum(axis=2)
        elif self.policy == "ds":
            observed = np.sqrt(samples.means(_bins(scores[-1])))
            gaps = (((observed - own) ** 2) for own in np.sqrt(self._histograms))
            shape = (len(samples), -1, SIMILARITY_BINS)
            distances = np.array([np.sqrt(g.reshape(shape).sum(axis=2)).mean(axis=1) for g in gaps])
        else:
            distances = np.zeros(estimates.shape[:2])
        return np.argsort(distances, axis=0, kind="stable")[: self._kept]

    def solve(self, rows: Matrix, samples: Samples, training: Samples | None) -> Floats:
        scores = self._scores(rows)
        estimates = self._estimates(scores, samples)
        return estimates[self._chosen(estimates, scores, samples), range(len(samples))].mean(axis=0)

    def moments(self, rows: Matrix, design: Design, shares: Floats) -> Moments:
        scores, sample = self._scores(rows), design.as_sample(self.n_jobs)
        chosen = self._chosen(self._estimates(scores, sample), scores, sample)[:, 0]
        return self._mean_moments(chosen, scores, design, shares)

    def share_constraints(self) -> Constraints:
        return self.members_[0].share_constraints()

    def cov_types(self) -> tuple[str, ...]:
        supported = super().cov_types()
        if self.policy in DYNAMIC_POLICIES:  # the choice of members moves with the target
            return tuple(name for name in supported if name != "delta")
        return supported

    def notes(self) -> tuple[str, ...]:
        if self.policy == "ave":
            return super().notes()
        return (
            *super().notes(),
            "Unless cov_type is 'refit', the errors leave out that other training rows would "
            "have selected other members.",
        )


def _training_set(member: Member, rows: Labelled) -> Floats:
    """Weights over the validation rows that stand for a member's training set."""
    labels, weights = rows.labels[member.positions], np.zeros(len(rows))
    scales = member.training_shares / np.bincount(labels, member.weights)
    weights[member.positions] = member.weights * scales[labels]
    return weights


def _bins(posteriors: Floats) -> Matrix:
    codes = np.minimum(posteriors * SIMILARITY_BINS, SIMILARITY_BINS - 1).astype(np.int32)
    width = posteriors.shape[1] * SIMILARITY_BINS
    return indicator_rows(codes + np.arange(0, width, SIMILARITY_BINS, dtype=np.int32), width)
