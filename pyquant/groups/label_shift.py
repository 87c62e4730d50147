"""From a method's estimates for each group to ones that allow for how the groups differ."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from pyquant._typing import Floats, Ints, Matrix
from pyquant.data.checks import listing
from pyquant.data.labels import one_hot
from pyquant.data.spelling import fold_name, positions_among
from pyquant.design.covariance import Covariance
from pyquant.design.target import Target
from pyquant.engine.fitted import Fitted
from pyquant.equation import FEATURE_SOURCES, Moments, split_by_group
from pyquant.errors import mute_warnings
from pyquant.groups import doubt
from pyquant.groups.correction import (
    Corrected,
    correct_by_common_rates,
    correct_by_own_rates,
    nearest_shares,
)
from pyquant.groups.fit import TestedRows, compare_groups, diagnose_groups
from pyquant.groups.matching import SharedGroups
from pyquant.groups.pooling import Direct, pool_groups
from pyquant.groups.rates import Shrinkage
from pyquant.groups.whole import WholeTarget
from pyquant.inference.diagnostics import Diagnostics
from pyquant.inference.intervals import SpanningIntervals
from pyquant.inference.linearisation import Linearisation, can_linearise, linearise
from pyquant.inference.request import Request, Uncertainty
from pyquant.inference.safeguards import safeguard
from pyquant.inference.shift import Columns
from pyquant.inference.strategies import Allowance, infer
from pyquant.matching.representations import dense
from pyquant.wording import code, option

OWN_VARIANCE_ROWS = 50  # at which a group's own variance counts as much as the groups' average
FEWEST_SPARE = 30  # rows beyond each group's first
ROUGHEST_RATES = 0.25  # the sum over the classes of the standard errors due to training
OUTLYING = 8  # times the median variance


class GroupEstimates(NamedTuple):
    request: Request
    uncertainty: Uncertainty
    cov_type: str


@dataclass(frozen=True, eq=False)
class Groups:
    """One call of `quantify` with `by`. `scores` are all the target's, unless it came in chunks."""

    fitted: Fitted
    request: Request
    scores: Matrix | None
    rows: TestedRows
    common_rates: bool

    def estimate(
        self, cov_type: str, allowances: Iterable[Allowance], pool: bool
    ) -> GroupEstimates:
        if self._lacks_folds:
            return self._with_folds.estimate(cov_type, allowances, pool)
        request = self.request
        if pool:
            self._check_poolable()
        if pool or self._shared is not None:
            request, uncertainty, cov_type = self._corrected(cov_type, list(allowances), pool)
        else:
            uncertainty = infer(request, cov_type, allowances)
        uncertainty = safeguard(request, uncertainty, self.fitted.unrecognised)
        return self._allow_for_unseen_rates(GroupEstimates(request, uncertainty, cov_type))

    def diagnose(self) -> Diagnostics | None:
        if self._lacks_folds:
            return self._with_folds.diagnose()
        return diagnose_groups(self.fitted, self.rows, self._columns, self._keys, self._shared)

    @property
    def _lacks_folds(self) -> bool:
        """Only held-out outputs can show that groups score differently within a class."""
        return not (self.fitted.validated or self.common_rates)

    @cached_property
    def _with_folds(self) -> "Groups":
        twin = with_folds(self.fitted)
        request = replace(self.request, equation=twin.equation, training=twin.validation)
        return replace(self, fitted=twin, request=request)

    @property
    def _keys(self) -> pd.MultiIndex:
        return self.request.target.keys

    @cached_property
    def _columns(self) -> Columns:
        return self.rows.columns(self.fitted, self.fitted.shift_check)

    @cached_property
    def _shared(self) -> SharedGroups | None:
        if self.common_rates or not (self._has_moments or self._has_scores):
            return None
        shared = SharedGroups.find(self.request.training, self._keys, self.rows.X)
        return None if shared is None or self._are_rates_too_rough() else shared

    def _are_rates_too_rough(self) -> bool:
        """Whether inverting even the common rates gives mostly noise, as with many like classes.

        A method's own bounds and priors then do more good than each group's rates could.
        """
        training = self.request.training
        if training.n_classes == 2:
            return False
        spread = np.einsum("jkk->jk", self._noise)
        errors = np.sqrt((training.shares**2 / training.class_sizes) @ spread)
        return bool(errors.sum() > ROUGHEST_RATES)

    @cached_property
    def _noise(self) -> Floats:
        return doubt.noise_covariances(self.request.training, self._evidence)

    @property
    def _has_moments(self) -> bool:
        return can_linearise(self.request)

    @property
    def _has_scores(self) -> bool:
        scored = self.fitted.validated and self.fitted.equation.source() not in FEATURE_SOURCES
        k = self.request.training.n_classes
        return scored and self.scores is not None and self.scores.shape[1:] in ((), (k,))

    @cached_property
    def _evidence(self) -> Floats:
        return dense(self.fitted.evidence(self.request.training))

    def _check_poolable(self) -> None:
        if not (self.request.adjusted and (self._has_moments or self._has_scores)):
            raise ValueError(
                f"{option('pool', True)} needs a method that corrects its count by held-out "
                f"outputs, such as Auto, EMQ or PACC, unlike this "
                f"{type(self.fitted.equation).__name__}."
            )

    def _linearised(self, request: Request) -> list[Linearisation]:
        if self._has_moments:
            return linearise(request)
        assert self.scores is not None
        k = request.training.n_classes
        scores = one_hot(self.scores, k) if self.scores.ndim == 1 else dense(self.scores)
        parts = zip(
            split_by_group(scores, request.target), request.target.group_designs, strict=True
        )
        return [
            Linearisation.of(Moments(self._evidence, own), design, request.training, True)
            for own, design in parts
        ]

    def _corrected(self, cov_type: str, allowances: list[Allowance], pool: bool) -> GroupEstimates:
        request, whole = replace(self.request, adjusted=True), None
        notes: tuple[str, ...] = ()
        if allowances and self.request.adjusted and self._has_moments:
            whole = WholeTarget.of(self._single_rows(), allowances)
        if pool and request.spread is None:
            # A likelihood's z depends on the shares, and a small group's own would bias it.
            overall = np.average(request.estimates, axis=0, weights=request.sizes)
            own = (request.sizes / (request.sizes + OWN_VARIANCE_ROWS))[:, None]
            request = replace(request, estimates=overall + own * (request.estimates - overall))
        linear = self._linearised(request)
        if self._shared is None:
            corrected = correct_by_common_rates(request, linear)
        else:
            anchored = self._has_moments and not (allowances or pool)
            corrected, shrinkage = correct_by_own_rates(request, linear, self._shared, anchored)
            notes = (self._explain(self._shared, shrinkage),)
        if not self.request.adjusted:
            plain = infer(self.request, cov_type)
            intervals = SpanningIntervals(plain.intervals, corrected.uncertainty.intervals)
            plain = replace(plain, intervals=intervals, centres=corrected.estimates.ravel())
            return GroupEstimates(
                self.request, replace(plain, notes=(*plain.notes, *notes)), cov_type
            )
        if whole is not None:
            corrected, notes = whole.applied(request, corrected), (*notes, *whole.notes)
        estimates, uncertainty = corrected.estimates, corrected.uncertainty
        if pool:
            direct, df = _direct(request, corrected), float(np.median(uncertainty.intervals.df))
            estimates, uncertainty = pool_groups(self._keys, direct, uncertainty.sources, df)
            estimates = nearest_shares(request, estimates)
        if not self._has_moments:
            notes += ("This method has no linear form, so the groups' mean scores are corrected.",)
        uncertainty = replace(uncertainty, notes=(*notes, *uncertainty.notes))
        return GroupEstimates(replace(self.request, estimates=estimates), uncertainty, "delta")

    def _single_rows(self) -> Request:
        """Of a target in chunks, the rows that were kept for the test stand in for all."""
        if self.scores is not None:
            return self.request
        rows, target = self.rows, Target(self.rows.design, 0 * self.rows.codes)
        embedded = self.fitted.equation.embed(rows.scores)
        return self.fitted.request(embedded, target, self.request.estimand)

    def _explain(self, shared: SharedGroups, shrinkage: Shrinkage) -> str:
        sizes, weights = shrinkage.sizes[shared.of_target], shrinkage.weights[shared.of_target]
        unseen = int((sizes.sum(axis=1) == 0).sum())
        return (
            f"Error rates are learnt for each value of {listing(shared.names)}. Within a class, "
            f"groups lie about {shrinkage.spread:.2f} SD apart, and their own labelled rows have "
            f"{weights.mean():.0%} of the weight on average."
            + f" {unseen:,} group(s) have none, and get the common rates with that doubt."
            * (unseen > 0)
        )

    def _allow_for_unseen_rates(self, found: GroupEstimates) -> GroupEstimates:
        request, uncertainty, cov_type = found
        shared, count = self._shared, request.target.n_groups
        parents: Ints = np.zeros(count, dtype=np.int64) if shared is None else shared.of_target
        if self.common_rates or not request.adjusted or np.bincount(parents).max() == 1:
            return found
        names = [name for name in self._keys.names if shared is None or name not in shared.names]
        inputs = () if self.fitted.inputs is None else self.fitted.inputs.columns
        places = positions_among(inputs, names, fold_name)
        features = [name for name, at in zip(names, places, strict=True) if at >= 0]
        fraction = doubt.doubt(compare_groups(self._columns, self.rows, parents))
        if fraction == 0:
            note = (
                f"The labelled rows do not show the error rates for each value of "
                f"{listing(names)}. They are taken to be alike, as the target suggests."
            )
            return found._replace(
                uncertainty=replace(uncertainty, notes=(*uncertainty.notes, note))
            )
        centres = request.estimates if uncertainty.centres is None else uncertainty.centres
        shifts = doubt.toward_mean_posteriors(
            request, centres.reshape(count, -1), parents, self._noise
        )
        estimates = request.estimates
        if features and self._is_unseen_feature(features):
            estimates = nearest_shares(request, estimates + fraction * shifts)
        note = (
            f"The labelled rows do not show the error rates for each value of {listing(names)}, "
            "and these may differ. The intervals reach toward each group's mean posterior to allow "
            "for that; the standard errors do not. Enough labelled rows with the column "
            f"({code('by= in fit', 'by in the training data')}) would settle it."
        )
        moves = estimates - request.estimates
        uncertainty = doubt.stretched(request, uncertainty, fraction * shifts, moves, note)
        return GroupEstimates(replace(request, estimates=estimates), uncertainty, cov_type)

    def _is_unseen_feature(self, features: list[object]) -> bool:
        """Whether the classifier read a grouping column that the saved rows no longer have."""
        covariates = self.request.training.covariates
        return covariates is None or all(covariates.column(name) is None for name in features)


def with_folds(fitted: Fitted) -> Fitted:
    """The twin of a fit with `cv=None`, which has held-out outputs. It is fitted once."""
    if fitted.training_rows is None:
        raise ValueError(
            "This model was fitted with cv=None and saved without its training rows, so nothing "
            "shows its errors. Fit it with folds, as in cv=5."
        )
    if () not in fitted.refits:  # the fit that leaves out no column
        model = clone(fitted.equation)
        folds = {name: 5 for name in model.get_params() if name.split("__")[-1] == "cv"}
        with mute_warnings():
            fitted.refits[()] = model.set_params(**folds).fit_labelled(fitted.training_rows)
    return fitted.refits[()].fitted_


def _direct(request: Request, corrected: Corrected) -> Direct:
    """A small group's own variance is too rough to weigh it by, so the groups' are smoothed.

    They must not be too large either, or the groups would seem more alike than they are.
    """
    uncertainty, sizes, centres = corrected.uncertainty, request.sizes[:, None], corrected.centres
    assert uncertainty.target_covariance is not None
    target, spare = uncertainty.target_covariance, np.maximum(sizes - 1, 1e-9)
    errors = sizes * target.diagonal().reshape(centres.shape)
    if drawn := request.estimand == "population":
        unbiased = np.repeat(np.sqrt(sizes / spare) * (spare > 0.1), centres.shape[1])
        target = corrected.observed().scaled(unbiased)
        errors = spare * target.diagonal().reshape(centres.shape) - centres * (1 - centres)
        if spare.sum() < FEWEST_SPARE:  # groups of single rows show no variance of their own
            errors = sizes * uncertainty.target_covariance.diagonal().reshape(centres.shape)
    trust = spare / (spare + OWN_VARIANCE_ROWS)
    # Where a group's own error rates leave its classes nearly alike, its variance has no bound.
    typical = np.maximum(np.median(errors, axis=0), 0.25)
    usual = np.minimum(errors, OUTLYING * typical)
    average = np.average(usual, axis=0, weights=spare[:, 0])
    errors = trust * usual + (1 - trust) * average + (errors - usual)
    own = Covariance.of_variances(corrected.own_variance.ravel())
    training = uncertainty.covariance - uncertainty.target_covariance
    return Direct(
        shares=centres,
        predicted=np.average(corrected.estimates, axis=0, weights=request.sizes),
        covariance=target + own,
        trust=trust,
        noise=np.maximum(errors, 0) / sizes + corrected.own_variance,
        sampling=drawn / sizes,
        finite=(not drawn) / sizes,
        shared=training - own,
        training=training,
    )
