"""`Auto`'s errors where label shift fails, or where training groups show that it can."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyquant._typing import Array, Floats
from pyquant.design.base import Design
from pyquant.design.covariance import Covariance
from pyquant.inference.intervals import Intervals, critical_values
from pyquant.inference.request import Request, Uncertainty
from pyquant.methods.auto.rule import Correction

LEAST_DOUBT = 0.05  # a shift can mislead even a classifier that is sure of every row
IN_TRAINING_PART = (
    "The variance listed as from the training rows includes an allowance for shift, which more "
    "rows from the same sources would not remove."
)


def angles(shares: Floats) -> Floats:
    """The scale on which a share's error hardly depends on the share."""
    return np.arcsin(np.sqrt(np.clip(shares, 0, 1)))


def multinomial(shares: Floats) -> Floats:
    return np.diag(shares) - np.outer(shares, shares)


@dataclass(frozen=True, eq=False)
class ShiftError:
    """How much a sample's rows leave open about its shares.

    Along each column of `axes`, the fraction `missing` of what labels would tell is lost.
    """

    posteriors: Floats
    mean: Floats
    axes: Floats
    missing: Floats

    @classmethod
    def of(cls, rows: Floats, design: Design, shares: Floats) -> Self:
        joint = rows[:, : len(shares)] * shares
        posteriors = joint / joint.sum(axis=1, keepdims=True)
        weights = design.weights / design.weights.sum()
        mean = weights @ posteriors
        scaled = posteriors / np.sqrt(mean)
        kept, axes = np.linalg.eigh((scaled.T * weights) @ scaled)
        return cls(posteriors, mean, axes * np.sqrt(mean)[:, None], np.clip(1 - kept, 0, 1))

    def covariance(self, rows: float, prior_rows: float) -> Floats:
        """The posterior's, if the sample and the prior are worth so many rows."""
        variances = self.missing / ((1 - self.missing) * rows + prior_rows)
        return (self.axes * variances) @ self.axes.T

    def under_label_shift(self, size: float, correction: Correction) -> Floats:
        inflation = correction.inflation[0]
        return self.covariance(size / inflation, correction.prior_rows[0] / inflation + 1)

    def shift_shape(self) -> Floats:
        """How a shift's error falls on the classes: most on those that the rows leave open.

        Its mean variance is one, in angles.
        """
        shape = self.covariance(0, 1) + LEAST_DOUBT * multinomial(self.mean)
        return shape / max(self.in_angles(shape).mean(), 1e-300)

    def in_angles(self, covariance: Floats) -> Floats:
        return covariance.diagonal() / (4 * np.maximum(self.mean * (1 - self.mean), 1e-300))


@dataclass(frozen=True)
class GroupSpread:
    """What training groups showed when each was left out.

    Attributes
    ----------
    variance, df : float
        Of the error at a new group, in angles, beyond what label shift gives.
    mean_error : float
        The mean absolute error of a share.
    strength : float
        The multiple of the usual prior that they chose.
    """

    variance: float
    df: float
    n_groups: int
    mean_error: float
    strength: float


@dataclass(frozen=True, eq=False)
class ShiftIntervals:
    """estimate ± t × `errors` in angles: alone where `replaced`, else on top of `inner`."""

    inner: Intervals
    replaced: Array
    estimates: Floats
    errors: Floats
    own_df: float

    @property
    def df(self) -> Floats:
        return np.where(self.replaced, self.own_df, self.inner.df)

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        sides = np.array([[-1.0], [1.0]])
        reach = sides * critical_values(np.array(self.own_df), alpha) * self.errors
        ends = np.sin(np.clip(angles(self.estimates) + reach, 0, np.pi / 2)) ** 2
        inner = np.where(self.replaced, 0, np.array(self.inner.bounds(alpha)) - self.estimates)
        low, high = np.clip(self.estimates + sides * np.hypot(ends - self.estimates, inner), 0, 1)
        return low, high


def allow_for_shift(
    request: Request, base: Uncertainty, corrections: list[Correction], spread: GroupSpread | None
) -> Uncertainty:
    """`base` holds under label shift. It is kept for the groups of the target that fit that."""
    k = request.estimates.shape[1]
    replaced = np.repeat([correction.misfit[0] > 1 for correction in corrections], k)
    between = 0.0 if spread is None else spread.variance
    if not replaced.any() and between == 0:
        return base
    shifts, samplings = np.zeros((2, len(corrections), k, k))
    variances = np.zeros(len(replaced))
    for g, correction in enumerate(corrections):
        own, shares = slice(g * k, (g + 1) * k), request.estimates[g]
        shift_error = ShiftError.of(request.group_rows[g], request.target.group_designs[g], shares)
        shifted = between * shift_error.shift_shape()
        variances[own] = shift_error.in_angles(shifted)
        if correction.misfit[0] > 1:
            size = request.sizes[g]
            if between > 0:
                model = shift_error.under_label_shift(size, correction)
            else:
                model = shift_error.covariance(
                    size / (correction.inflation * correction.misfit)[0], k
                )
            model += multinomial(shift_error.mean) / request.training.design.effective_size
            sampling = _sampling(request, g, shift_error)
            variances[own] += shift_error.in_angles(model + sampling)
            shifted += model
            samplings[g] = sampling
        shifts[g] = shifted
    from_shift, sampled = Covariance.of_blocks(shifts), Covariance.of_blocks(samplings)
    from_target = base.target_covariance
    estimates = request.estimates.ravel()
    df = spread.df if spread is not None and between > 0 else np.inf
    source = "the misfit of label shift" if between == 0 else "how much the training groups differ"
    return replace(
        base,
        covariance=base.covariance.scaled(~replaced) + from_shift + sampled,
        training_variance=base.training_variance * ~replaced + from_shift.diagonal(),
        intervals=ShiftIntervals(base.intervals, replaced, estimates, np.sqrt(variances), df),
        sources=(*base.sources, source),
        notes=(IN_TRAINING_PART, *base.notes),
        centres=None if base.centres is None else np.where(replaced, estimates, base.centres),
        target_covariance=from_target and from_target.scaled(~replaced) + sampled,
    )


def _sampling(request: Request, g: int, shift_error: ShiftError) -> Floats:
    """Of the rows' unknown classes and, for a population, of which rows were drawn."""
    covariance = shift_error.covariance(0, request.sizes[g])
    if request.estimand == "sample":
        return covariance
    design, members = request.target.design, request.target.members[g]
    influence = np.zeros((len(design), len(shift_error.mean)))
    influence[members] = (shift_error.posteriors - shift_error.mean) / design.weights[members].sum()
    return covariance + design.covariance(influence).dense()
