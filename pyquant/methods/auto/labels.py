"""A few labelled target rows, weighed against the estimate that was made without them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg, special

from pyquant._typing import Array, Floats, Ints, Table
from pyquant.data.checks import as_column, from_polars, listing
from pyquant.data.labels import match_labels, one_hot
from pyquant.data.tables import column_or_values
from pyquant.design.base import Design
from pyquant.design.covariance import Covariance
from pyquant.design.target import Target
from pyquant.errors import AssumptionWarning, IdentificationWarning, keep_warnings, warn
from pyquant.inference import curves
from pyquant.inference.intervals import ScoreIntervals
from pyquant.inference.request import Uncertainty
from pyquant.matching.simplex import project
from pyquant.methods.auto.errors import multinomial
from pyquant.methods.auto.notes import ASSUMED_SHIFT
from pyquant.results.result import Result

UNKNOWN = -1
SELECTION_LEVEL = 0.001
CONFLICT_LEVEL = 0.25  # lax, since a few labels have little power to expose a wrong estimate


def read_labels(X: Table, labels: Any, classes: Array) -> Ints:
    """Each row's position among the classes, or `UNKNOWN`."""
    values = from_polars(column_or_values(X, labels, "labels"))
    values = np.asarray(values, dtype=object)
    known = ~as_column("labels", pd.isna(values), X.shape[0]).to_numpy()
    if not known.any():
        raise ValueError("labels is missing in every row. Leave it out if no row has a label.")
    codes = np.full(len(known), UNKNOWN)
    name = "labels (None or NaN marks a row without one)"
    codes[known] = match_labels(values.ravel()[known], classes, name)
    return codes


@dataclass(frozen=True, eq=False)
class Audit:
    """One group's shares by the difference estimator, which is unbiased under any shift.

    Attributes
    ----------
    shares, covariance : (classes,) and (classes, classes)
        The mean posterior of all rows plus the mean of (label − posterior) where there is a
        label; and its covariance about the shares among these rows.
    selected : bool
        Whether the labelled rows' posteriors differ from the others' by more than chance.
    """

    shares: Floats
    covariance: Floats
    selected: bool

    @classmethod
    def of(cls, posteriors: Floats, design: Design, codes: Ints) -> Self:
        k, known = posteriors.shape[1], np.flatnonzero(codes != UNKNOWN)
        labelled = design.take(known)
        weights, own = (d.weights / d.weights.sum() for d in (design, labelled))
        mean, residuals = weights @ posteriors, one_hot(codes[known], k) - posteriors[known]
        products = (posteriors.T * weights) @ posteriors
        # A few rows cannot show a class's variance, so theirs counts only if above the model's.
        spread = np.diag(mean) - products
        excess = np.maximum(own @ residuals**2 - spread.diagonal(), 0)
        centring = np.eye(k) - 1 / k
        spread += (centring * (excess + 1 / (k * len(codes)))) @ centring * k / (k - 1)
        unseen = 1 - labelled.observations / design.observations
        scale = unseen / labelled.effective_size
        # Bernstein's bound, since the posteriors of a rare class are far from normal.
        gaps = abs(own @ posteriors[known] - mean)
        variances = (products.diagonal() - mean**2) * scale + gaps * own.max() / 3
        selected = gaps**2 > 2 * np.log(2 * k / SELECTION_LEVEL) * variances + 1e-12
        return cls(mean + own @ residuals, spread * scale, bool(selected.any()))

    def shift_error(self, estimate: Floats, covariance: Floats) -> Floats:
        """What to add to an estimate's covariance if the labels are too far from it.

        It is DerSimonian and Laird's moment estimate, with the shape of a multinomial.
        """
        shape = multinomial((estimate + project(self.shares[None])[0]) / 2)
        precision = linalg.pinvh(covariance + self.covariance, rtol=1e-10)
        gap, df = self.shares - estimate, len(estimate) - 1
        excess = max(gap @ precision @ gap - special.chdtri(df, CONFLICT_LEVEL), 0)
        return shape * excess / max(np.trace(precision @ shape), 1e-300)


def combine_with_labels(
    result: Result, densities: Floats, target: Target, codes: Ints, estimand: str
) -> Result:
    """`result` is for the shares among the rows. Each side is weighted by its precision."""
    k, design = densities.shape[1], target.design
    codes = np.where(design.weights > 0, codes, UNKNOWN)
    estimates, covariance = result.params.to_numpy(), result.cov_params().to_numpy(copy=True)
    posteriors = densities * estimates.reshape(-1, k)[target.codes]
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    audits, places = {}, np.arange(len(estimates)).reshape(-1, k)
    for g, (rows, own) in enumerate(zip(target.members, target.group_designs, strict=True)):
        if (codes[rows] != UNKNOWN).any():
            audits[g], block = Audit.of(posteriors[rows], own, codes[rows]), np.ix_(*places[[g, g]])
            covariance[block] += audits[g].shift_error(estimates[places[g]], covariance[block])
    if not audits:
        raise ValueError("Every row with a label has a weight of zero.")
    seen = places[list(audits)].ravel()
    noise = linalg.block_diag(*(audit.covariance for audit in audits.values()))
    gain = covariance[:, seen] @ linalg.pinvh(covariance[np.ix_(seen, seen)] + noise, rtol=1e-10)
    gaps = np.concatenate([audit.shares for audit in audits.values()]) - estimates[seen]
    shares = project((estimates + gain @ gaps).reshape(-1, k))
    kept = np.eye(len(estimates)) - gain @ np.eye(len(estimates))[seen]
    covariance, from_target = kept @ covariance @ kept.T, gain @ noise @ gain.T
    np.fill_diagonal(covariance, covariance.diagonal().clip(0))  # rounding, if all rows are known
    if estimand == "population":
        from_target += _sampling(posteriors, target, codes, shares)
    with keep_warnings() as raised:
        _report_selection([g for g, audit in audits.items() if audit.selected], target)
    count = design.take(np.flatnonzero(codes != UNKNOWN)).observations
    moved = abs(shares.ravel() - estimates).sum() / 2 / len(shares)
    note = f"The labels of {count:,.0f} target rows then moved {moved:.1%} between classes."
    before = result.uncertainty
    uncertainty = Uncertainty(
        Covariance.of(covariance + from_target),
        covariance.diagonal().copy(),
        _intervals(shares, (covariance + from_target).diagonal(), target, estimand),
        (*before.sources, "the sampling of the target rows that have labels"),
        (*(line for line in before.notes if line != ASSUMED_SHIFT), note),
        target_covariance=Covariance.of(from_target),
    )
    warnings = [each for each in result.warnings if not isinstance(each, IdentificationWarning)]
    return replace(
        result,
        estimates=shares.ravel(),
        uncertainty=uncertainty,
        estimand=estimand,
        warnings=(*warnings, *raised),
    )


def _sampling(posteriors: Floats, target: Target, codes: Ints, shares: Floats) -> Floats:
    """Of the rows' shares about the population's, with the design effect that posteriors show."""
    k, design = shares.shape[1], target.design
    sizes = np.array([own.effective_size for own in target.group_designs])
    independent = linalg.block_diag(*map(multinomial, shares)) / np.repeat(sizes, k)
    if not design.is_complex:
        return independent
    values = np.where(codes[:, None] == UNKNOWN, posteriors, one_hot(codes, k))
    influence = np.zeros((len(design), *shares.shape))
    for g, rows in enumerate(target.members):
        weights = design.weights[rows]
        influence[rows, g] = (values[rows] - weights @ values[rows] / weights.sum()) / weights.sum()
    influence = influence.reshape(len(design), -1)
    designed = design.covariance(influence).dense()
    # Unknown classes are taken to cluster as the posteriors do, but to gain nothing from strata.
    shown = design.squared_weights @ influence**2
    hidden = np.maximum(independent.diagonal() - shown, 0)
    effects = np.maximum(designed.diagonal() / np.maximum(shown, 1e-300), 1)
    scales = (hidden * effects).reshape(-1, k).sum(axis=1)
    scales /= np.maximum(independent.diagonal().reshape(-1, k).sum(axis=1), 1e-300)
    return designed + independent * np.repeat(scales, k)


def _intervals(shares: Floats, variances: Floats, target: Target, estimand: str) -> ScoreIntervals:
    """Wilson's, with a variance that stops short of zero at a boundary."""
    estimates, errors = shares.ravel(), np.sqrt(variances)
    curve = curves.BINOMIAL + errors[:, None] * curves.CONSTANT
    curve *= (errors**2 / np.maximum(curves.value_at(curve, estimates), 1e-300))[:, None]
    df = np.full(len(estimates), np.inf)
    if estimand == "population":
        designs, k = target.group_designs, shares.shape[1]
        sizes = np.repeat([design.effective_size for design in designs], k)
        curve[:, 1] = np.maximum(curve[:, 1], 1 / sizes)  # a class that no row happens to have
        if target.design.clusters is not None:
            df = np.repeat([design.degrees_of_freedom for design in designs], k)
    return ScoreIntervals(estimates, estimates, curve, df, np.zeros(len(estimates)))


def _report_selection(groups: list[int], target: Target) -> None:
    if not groups:
        return
    keys = [] if target.keys is None else [key[0] if len(key) == 1 else key for key in target.keys]
    where = f" in {listing(keys[g] for g in groups)}" if keys else ""
    warn(
        f"The rows with labels{where} differ from the others by more than chance. Unless they "
        "were chosen at random, the estimate is biased.",
        AssumptionWarning,
    )
