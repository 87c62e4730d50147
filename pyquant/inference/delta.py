"""The delta method: the variance of a linearised estimate under both sampling designs."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from pyquant._typing import Floats, Ints, Matrix
from pyquant.design.base import Design
from pyquant.design.covariance import Covariance
from pyquant.design.labelled import Labelled
from pyquant.design.lazy import blocks
from pyquant.design.surveys import pooled_df
from pyquant.inference import curves
from pyquant.inference.finite import census_blocks, mean_fractions, misclassification
from pyquant.inference.intervals import ScoreIntervals, SpanningIntervals
from pyquant.inference.linearisation import Linearisation, linearise
from pyquant.inference.request import Request, TargetSpread, Uncertainty
from pyquant.inference.safeguards import narrowed
from pyquant.inference.training_error import training_covariance
from pyquant.matching.simplex import project

FEW_ROWS = 30  # below this the target's own spread is too unreliable to use


def delta_method(request: Request, groups: list[Linearisation] | None = None) -> Uncertainty:
    groups = linearise(request) if groups is None else groups
    from_training = training_covariance(request.training, groups, request.estimates)
    from_target, independent, _ = _target_spread(request, groups)
    shape = request.estimates.shape
    training_variance = from_training.diagonal().reshape(shape)
    target_variance = from_target.diagonal().reshape(shape)
    parts, k = [], shape[1]
    joints = (from_training + from_target).blocks(k) if k > 2 else [None] * len(groups)
    for g, (group, joint) in enumerate(zip(groups, joints, strict=True)):
        training = _training_part(request, g, group, training_variance[g], joint)
        target = _target_part(request, g, group, target_variance[g], independent[g], joint)
        variances = np.array(
            [curves.value_at(curve, request.interior[g]) for curve, _ in (training, target)]
        )
        df = pooled_df(variances, np.array([training[1], target[1]]))
        parts.append((group.centre, training[0] + target[0], df, group.slack))
    centres, curve, df, slack = map(np.concatenate, zip(*parts, strict=True))
    intervals = ScoreIntervals(request.estimates.ravel(), centres, curve, df, slack)
    undetermined = Covariance.of_variances(slack**2 / 12)
    from_training += undetermined
    sources = (target_source(request), "the training rows, through held-out outputs")
    return Uncertainty(
        from_training + from_target,
        from_training.diagonal(),
        intervals,
        sources,
        centres=project(centres.reshape(shape)).ravel(),
        target_covariance=from_target,
    )


def allow_for_bias(request: Request, plain: Uncertainty) -> Uncertainty:
    """Stretch a plain count's intervals to hold those of its correction by the held-out outputs."""
    corrected = replace(request, adjusted=True)
    centres = project(np.array([group.centre for group in linearise(corrected)]))
    corrected = replace(corrected, estimates=centres)
    other = narrowed(corrected, delta_method(corrected))
    return replace(
        plain, intervals=SpanningIntervals(plain.intervals, other), centres=centres.ravel()
    )


def target_source(request: Request) -> str:
    if request.estimand == "sample":
        return "misclassification among the target rows, taken as independent given the class"
    return "the sampling of the target rows"


def design_effects(request: Request) -> Floats:
    """Each group's variance under the target's design, over that of independent rows."""
    covariance, independent, _ = _target_spread(request, linearise(request))
    variances = covariance.diagonal().reshape(independent.shape)
    return _ratio(variances.sum(axis=1), independent.sum(axis=1), float(request.sizes.max()))


def _target_spread(request: Request, groups: list[Linearisation]) -> TargetSpread:
    k = request.training.n_classes
    if request.estimand == "sample":
        # A class's errors count by its share of the squared weights.
        uneven = request.target.design.is_uneven
        shifts = _observed_spread(request, groups).shifts if uneven else 0 * request.estimates
        each = (_modelled(request, g, group, shifts[g]) for g, group in enumerate(groups))
        covariance = Covariance.of_blocks(each)
        return TargetSpread(covariance, covariance.diagonal().reshape(-1, k), shifts)
    covariance, independent, shifts = _observed_spread(request, groups)
    if request.target.design.fractions is not None:
        covariance += Covariance.of_blocks(census_blocks(request, groups))
    if len(small := np.flatnonzero(request.sizes < FEW_ROWS)):
        modelled, least = np.zeros((2, len(groups), k, k))
        fractions = mean_fractions(request)
        for g in small.tolist():
            errors = misclassification(request, groups[g], request.interior[g]) / request.sizes[g]
            modelled[g] = (1 - fractions[g]) * _modelled(request, g, groups[g])
            modelled[g] += fractions[g] * errors
            # A survey's own variance stands, unless misclassification alone would exceed it.
            least[g] = (
                errors + 1e-9 * modelled[g] if request.target.design.is_complex else modelled[g]
            )
        larger = np.einsum("gkk->g", least) > covariance.diagonal().reshape(-1, k).sum(axis=1)
        covariance = covariance.scaled(np.repeat(~larger, k))
        covariance += Covariance.of_blocks(modelled * larger[:, None, None])
    return TargetSpread(covariance, independent, shifts)


def _observed_spread(request: Request, groups: list[Linearisation]) -> TargetSpread:
    if request.spread is not None:
        return request.spread(request)
    target = request.target
    independent, shifts = np.zeros((2, *request.estimates.shape))
    for g, (group, design) in enumerate(zip(groups, target.group_designs, strict=True)):
        for rows, z in blocks(group.target_residuals):
            independent[g] += np.einsum("i,ik,ik->k", design.squared_weights[rows], z, z)
            shifts[g] += design.squared_weights[rows] @ z
        shifts[g] /= design.squared_weights.sum()
    residuals = side_by_side([group.target_residuals for group in groups], target.members)
    totals = np.repeat(np.bincount(target.codes, target.design.weights), request.training.n_classes)
    covariance = target.design.mean_covariance(residuals, target.codes, shifts.shape[1])
    return TargetSpread(covariance, independent / totals.reshape(independent.shape) ** 2, shifts)


def side_by_side(parts: list[Matrix], members: list[Ints]) -> Matrix:
    """Each group's values in columns of its own, and in the rows that its members have."""
    if len(parts) == 1:
        return parts[0]
    values = sparse.block_diag([np.asarray(part) for part in parts], format="csr")
    return sparse.csr_array(values[np.argsort(np.concatenate(members))])


def _modelled(
    request: Request, g: int, group: Linearisation, shift: Floats | None = None
) -> Floats:
    """The target's covariance if its rows are independent and vary as the training rows do."""
    size = request.sizes[g]
    shares = request.interior[g] if size < FEW_ROWS else request.estimates[g]
    if shift is not None and shift.any():
        shares = project((shares + shift)[None])[0]
    covariance = misclassification(request, group, shares)
    if request.estimand == "population":
        covariance += np.diag(shares) - np.outer(shares, shares)
    return covariance / size


def _ratio(variance: Floats, reference: Floats, size: float) -> Floats:
    """Near one when both variances rest on no more than a few rows."""
    return (variance + 2 / size**2) / (reference + 2 / size**2)


def _training_part(
    request: Request, g: int, group: Linearisation, variance: Floats, joint: Floats | None
) -> tuple[Floats, Floats]:
    """The variance curve and its degrees of freedom."""
    training, interior = request.training, request.interior[g]
    sizes, spread = training.class_sizes, group.spread
    independent = (request.estimates[g] ** 2 / sizes) @ spread
    effect = _ratio(variance, independent, float(sizes.sum()))
    curve = curves.training_curve(spread + curves.unseen_spread(sizes), interior, sizes, joint)
    units = training.class_units
    by_class = (interior**2 / units)[:, None] * spread
    if training.design.clusters is not None:
        # Residuals about a class's own mean are too small when it occurs in few clusters.
        corrected = units / np.maximum(units - 1, 1) @ by_class
        effect *= np.divide(
            corrected, by_class.sum(axis=0), out=np.ones(len(units)), where=corrected > 0
        )
    return curve * effect[:, None], training_df(training, by_class)


def training_df(training: Labelled, variance_by_class: Floats) -> Floats:
    df = pooled_df(variance_by_class, np.maximum(training.class_units - 1, 1)[:, None])
    design = training.design
    return np.minimum(df, design.degrees_of_freedom) if design.is_complex else df


def _target_part(
    request: Request,
    g: int,
    group: Linearisation,
    variance: Floats,
    independent: Floats,
    joint: Floats | None,
) -> tuple[Floats, Floats]:
    design: Design = request.target.group_designs[g]
    size, shares, k = request.sizes[g], request.estimates[g], request.training.n_classes
    df = np.full(k, np.inf)
    if request.estimand == "sample":
        spread = group.spread + curves.unseen_spread(request.training.class_sizes)
        curve = curves.target_curve(spread, request.interior[g], size, joint)
        if size >= FEW_ROWS and design.is_uneven:
            curve *= _ratio(variance, shares @ group.spread / size, size)[:, None]
        return curve, df
    curve = np.tile(curves.BINOMIAL / size, (k, 1))
    if request.adjusted:
        curve += curves.target_curve(group.spread, request.interior[g], size, joint)
    if size >= FEW_ROWS:
        # The rows' own spread overrules the model if it is larger, or if there is no model.
        observed = _ratio(independent, curves.value_at(curve, shares), size)
        curve *= (np.maximum(observed, 1) if request.adjusted else observed)[:, None]
        curve *= _ratio(variance, independent, size)[:, None] if design.is_complex else 1
    elif design.clusters is not None:
        curve *= np.maximum(_ratio(variance, curves.value_at(curve, shares), size), 1)[:, None]
    if design.clusters is not None:
        df[:] = design.degrees_of_freedom
    return curve, df
