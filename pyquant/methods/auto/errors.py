"""`Auto`'s errors where the target may be a new site, or holds rows of no known class."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyquant._typing import Array, Floats
from pyquant.design.covariance import Covariance
from pyquant.inference.delta import design_effects
from pyquant.inference.intervals import Intervals, critical_values
from pyquant.inference.request import Request, Uncertainty
from pyquant.methods.auto.rule import Judgement, Rule
from pyquant.methods.auto.sites import DF, angles, leans, multinomial

IN_TRAINING_PART = (
    "The variance listed as from the training rows includes an allowance for shift, which more "
    "rows from the same sources would not remove."
)


@dataclass(frozen=True, eq=False)
class ShiftIntervals:
    """estimate ± t × `errors` in angles, on top of the part of `inner` that is not `replaced`.

    `errors` has a row for each side, or serves both.
    """

    inner: Intervals
    replaced: Array
    estimates: Floats
    errors: Floats
    own_df: float

    @property
    def df(self) -> Floats:
        return np.where(self.replaced > 0.5, self.own_df, self.inner.df)

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        sides = np.array([[-1.0], [1.0]])
        reach = sides * critical_values(np.array(self.own_df), alpha) * self.errors
        ends = np.sin(np.clip(angles(self.estimates) + reach, 0, np.pi / 2)) ** 2
        inner = (1.0 - self.replaced) * (np.array(self.inner.bounds(alpha)) - self.estimates)
        low, high = np.clip(self.estimates + sides * np.hypot(ends - self.estimates, inner), 0, 1)
        return low, high


@dataclass(frozen=True, eq=False)
class Doubts:
    """What a new site and novel rows add to the errors, with a row for each group of the target.

    Attributes
    ----------
    novel : (groups,)
        A lower bound on the share of rows that resemble no class.
    from_shift, from_target : (groups, classes, classes)
        Covariances; the second is that of which rows were drawn.
    variances, leans : (groups, classes)
        In angles: the variances of the two together, and the `leans` of a new site's errors.
    """

    judgement: Judgement
    novel: Floats
    from_shift: Floats
    from_target: Floats
    variances: Floats
    leans: Floats

    @classmethod
    def of(cls, rule: Rule, request: Request) -> Self:
        means, (count, k) = _means(rule, request), request.estimates.shape
        found, (ambiguities, marked) = rule.judge(means, request.sizes), rule.details(means)
        novel, (variances, leaning) = np.zeros(count), np.zeros((2, count, k))
        from_shift, from_target = np.zeros((2, count, k, k))
        # The errors under label shift keep the part (1 − weight)² of their variance.
        parts = 1 - (1 - found.weight) ** 2
        drawn = parts / request.sizes * (request.estimand == "population")
        design = request.target.design
        if drawn.any() and (design.is_complex or design.fractions is not None):
            drawn *= design_effects(request)
        groups, novelty = rule.scorer.spread, rule.scorer.novelty
        for g, shares in enumerate(request.estimates):
            if parts[g] > 0:
                own, correlation = rule.sites.error(
                    found.counts[g], ambiguities[g], found.noise[g], found.effect[g]
                )
                own *= parts[g] * (1 if groups is None else groups.scale**2)
                from_shift[g] = _in_shares(own, correlation, shares)
                from_target[g] = drawn[g] * multinomial(shares)
                variances[g], leaning[g] = own + drawn[g] / 4, leans(shares, own)
            if novelty is not None and marked[g].any():
                novel[g] = novelty.lower_bound(marked[g].sum(), shares, found.noise[g])
            if novel[g] > 0:
                shift = _without(shares, marked[g] / marked[g].sum(), novel[g]) - shares
                from_shift[g] += np.outer(shift, shift)
                variances[g] += (angles(shares + shift) - angles(shares)) ** 2
        return cls(found, novel, from_shift, from_target, variances, leaning)

    def added_to(self, base: Uncertainty, request: Request) -> Uncertainty:
        """`base` holds under label shift. It is kept as far as each group fits that."""
        if not self.variances.any():
            return base
        estimates = request.estimates.ravel()
        replaced = np.repeat(self.judgement.weight, request.estimates.shape[1])
        from_shift, sampled = map(Covariance.of_blocks, (self.from_shift, self.from_target))
        tilts, kept = self.leans.ravel() / critical_values(np.array(DF), 0.05), 1 - replaced
        errors = np.maximum(np.sqrt(self.variances.ravel()) + np.array([-tilts, tilts]), 0)
        from_target, centres = base.target_covariance, base.centres
        return replace(
            base,
            covariance=base.covariance.scaled(kept) + from_shift + sampled,
            training_variance=base.training_variance * kept**2 + from_shift.diagonal(),
            intervals=ShiftIntervals(base.intervals, replaced, estimates, errors, DF),
            sources=(*base.sources, "how a new site can differ"),
            notes=(IN_TRAINING_PART, *base.notes),
            centres=None if centres is None else kept * centres + replaced * estimates,
            target_covariance=from_target and from_target.scaled(kept) + sampled,
        )


def _means(rule: Rule, request: Request) -> Floats:
    if request.means is not None:
        return request.means
    groups = zip(request.group_rows, request.target.group_designs, strict=True)
    return np.array([rule.sums(rows, own.weights / own.weights.sum()) for rows, own in groups])


def _in_shares(variances: Floats, correlation: Floats, shares: Floats) -> Floats:
    """From variances in angles, to a covariance of shares that still add up to one."""
    errors = np.sqrt(variances * (4 * shares * (1 - shares) + np.minimum(2 * variances, 1)))
    centring = np.eye(len(shares)) - errors[:, None] / errors.sum()
    return centring @ (correlation * np.outer(errors, errors)) @ centring.T


def _without(shares: Floats, counted: Floats, fraction: float) -> Floats:
    """The shares among the other rows, if a `fraction` of the rows was `counted` in this way."""
    rest = np.maximum(shares - min(fraction, 0.5) * counted, 0)
    return rest / rest.sum()
