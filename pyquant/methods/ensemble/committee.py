"""A quantifier made of fitted copies of another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import Parallel

from pyquant._progress import progress
from pyquant._typing import Floats, Matrix, Table
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.samples import Samples, indicator_rows
from pyquant.equation import Moments, solve_in_batches
from pyquant.errors import mute_warnings, warn
from pyquant.matching.representations import dense
from pyquant.methods.base import FEATURE_SOURCES, Quantifier
from pyquant.methods.counting import PACC
from pyquant.methods.ensemble.members import Member, MemberFit, split_scores
from pyquant.methods.likelihood import LikelihoodQuantifier
from pyquant.methods.registry import make_method

UNIFORM_VARIANCE = 1 / 12


class Committee(Quantifier):
    """Its rows are the members' scores side by side, and its scorer holds the `members`.

    The members share their training rows, so their errors are correlated. Each is linearised on
    those rows, and the linearisations are combined row by row.

    Parameters
    ----------
    random_state : int, Generator or None
        Seeds the members too, in place of their own.
    n_jobs : int or None
        Members fitted at once: on threads, or on the active joblib backend.
    """

    method: Any
    members_: list[Quantifier]

    def _template(self) -> Quantifier:
        return PACC() if self.method is None else make_method(self.method)

    def _members(self) -> tuple[Member, ...]:
        scorer: Any = self.fitted_.scorer
        return scorer.members

    def _fit_members(self, tasks: list[Any]) -> list[MemberFit]:
        finished = Parallel(self.n_jobs, prefer="threads", return_as="generator")(tasks)
        fits = list(progress(finished, f"{type(self).__name__} members", len(tasks)))
        # Warnings raised on another thread or machine have not been kept for this model.
        for message, category in {str(w): type(w) for fit in fits for w in fit.warnings}.items():
            warn(message, category)
        return fits

    def _enlist(self, models: list[Quantifier]) -> None:
        self.members_ = models
        adjusted = any(model.traits.adjusted for model in models)
        self.traits = replace(type(self).traits, adjusted=adjusted)  # type: ignore[misc]

    def _scores(self, rows: Matrix) -> list[Matrix]:
        return split_scores(rows, self._members())

    def _estimates(self, scores: list[Matrix], samples: Samples) -> Floats:
        """Of shape (members, samples, the members' classes)."""
        pairs = zip(self.members_, scores, strict=False)  # scores may end with a non-member's
        return np.array([solve_in_batches(m, m.embed(own), samples) for m, own in pairs])

    def values_per_sample(self, rows: Matrix) -> int:
        return len(self.members_) * len(self.classes_)

    def cov_types(self) -> tuple[str, ...]:
        if all("delta" in model.cov_types() for model in self.members_):
            return ("delta", "bootstrap", "refit")
        if all(_has_moments(m) or m.source() not in FEATURE_SOURCES for m in self.members_):
            return ("bootstrap", "refit")
        return ("refit",)

    def has_probabilities(self) -> bool:
        return all(model.has_probabilities() for model in self.members_)

    def probabilities(self, X: Table) -> Floats:
        """The members' mean, each taken at equal shares."""
        total = np.zeros((X.shape[0], len(self.classes_)))
        for model in self.members_:
            with mute_warnings():  # the committee's own scorer has reported on these rows
                own = model.probabilities(X)
            if not isinstance(model, LikelihoodQuantifier):
                own = own / model.training_shares_
            total += own / own.sum(axis=1, keepdims=True)
        return total

    def evidence(self, validation: Labelled) -> Matrix:
        return np.mean([self._member_evidence(m) for m in range(len(self.members_))], axis=0)

    def _mean_moments(
        self, chosen: Sequence[int], scores: list[Matrix], design: Design, shares: Floats
    ) -> Moments:
        training, target = (
            np.zeros((n, len(shares))) for n in (len(self.fitted_.validation), len(design))
        )
        for number in chosen:
            moments = self._member_moments(number, scores[number], design, shares)
            training += moments.training / len(chosen)
            target += moments.target / len(chosen)
        return Moments(training, target)

    def _member_evidence(self, number: int) -> Floats:
        model = self.members_[number]
        return self._on_all_rows(number, dense(model.evidence(model.fitted_.validation)))

    def _member_moments(
        self, number: int, scores: Matrix, design: Design, shares: Floats
    ) -> Moments:
        """Row values whose mean is, to first order, the member's estimate."""
        model = self.members_[number]
        own = model.fitted_.validation
        if _has_moments(model):
            moments = model.moments(model.embed(scores), design, shares)
        else:
            pair = (indicator_rows(s, own.n_classes) if s.ndim == 1 else s for s in (own.X, scores))
            moments = Moments(*map(dense, pair))
        if model.traits.adjusted:
            moments = _as_shares(moments, own, shares, design.effective_size)
        return Moments(self._on_all_rows(number, moments.training), moments.target)

    def _on_all_rows(self, number: int, values: Floats) -> Floats:
        """Spread values of a member's validation rows over the committee's.

        Each row moves its class's mean as much as it moves the member's, which is not at all if
        the member does not use it.
        """
        member, rows = self._members()[number], self.fitted_.validation
        own = member.own_rows(rows.with_rows(np.arange(len(rows))))
        means = own.class_means(values)
        leverage = own.within_class_weights / rows.within_class_weights[member.positions]
        spread = means[rows.labels]
        spread[member.positions] += leverage[:, None] * (values - means[own.labels])
        return spread

    def notes(self) -> tuple[str, ...]:
        notes = [note for model in self.members_ for note in model.notes()]
        notes += [
            f"{type(model).__name__} has no linear form. Unless cov_type is 'refit', the training "
            "rows' part of the error is that of matching the members' mean scores."
            for model in self.members_
            if not _has_moments(model) and self.cov_types() != ("refit",)
        ]
        return tuple(dict.fromkeys(notes))


def _has_moments(model: Quantifier) -> bool:
    supported = model.cov_types()
    return "delta" in supported or (
        "bootstrap" in supported and not model.traits.resamples_training
    )


def _as_shares(moments: Moments, own: Labelled, shares: Floats, size: float) -> Moments:
    """Rescale moments so that their mean in class j is the j-th unit vector."""
    means = own.class_means(moments.training)
    origin = means.mean(axis=0)
    inverse = np.linalg.pinv(means - origin, rcond=1e-8)
    if np.ptp(means, axis=0).max() <= 1e-10 * abs(means).max():
        inverse[:] = 0  # the classes differ by rounding alone
    spread = own.class_means(((moments.training - means[own.labels]) @ inverse) ** 2)
    variance = ((shares**2 / own.class_sizes + shares / size) @ spread).max()
    # A nearly blind member has a huge linear variance, though its estimate stays within 0 to 1.
    inverse *= np.sqrt(UNIFORM_VARIANCE / max(variance, UNIFORM_VARIANCE))
    sides = (moments.training, moments.target)
    return Moments(*(1 / own.n_classes + (side - origin) @ inverse for side in sides))
