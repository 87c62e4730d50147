"""Pooling in an audit: the model's errors in each group are shrunk toward those in the others."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from pyquant._typing import Floats
from pyquant.audit.errors import ShareErrors, by_group
from pyquant.audit.estimator import Audit
from pyquant.audit.result import AuditResult
from pyquant.data.checks import check_choice
from pyquant.design.covariance import Covariance
from pyquant.design.lazy import weighted_sums
from pyquant.groups.pooling import FEWEST_GROUPS, Direct, check_poolable, pool_groups
from pyquant.wording import option

OWN_VARIANCE_LABELS = 40  # at which a group's own variance counts as much as the model's
LEAST_EXPLAINED = 0.25

Report = Callable[[Audit, AuditResult], AuditResult]


def pool_audit(audit: Audit, result: AuditResult) -> AuditResult:
    """Each group's mean prediction, plus the mean residual that all the groups' labels suggest."""
    target, errors = audit.target, ShareErrors(audit)
    keys, design, k = check_poolable(target.keys), target.design, len(audit.classes)
    if (~errors.unlabelled).sum() < FEWEST_GROUPS:
        raise ValueError(
            f"{option('pool', True)} needs labels in at least {FEWEST_GROUPS} groups, to learn how "
            "much groups differ."
        )

    def means(values: Floats) -> Floats:
        return (
            weighted_sums(values, target.codes, design.weights, len(keys)) / audit.totals[:, None]
        )

    def squares(values: Floats) -> Floats:
        return audit.label_sums(values, audit.draw_design.squared_weights) / totals**2

    totals, drawn = audit.totals[:, None], result.estimand == "population"
    predicted = means(audit.predictions)
    expected = audit.predictions * (1 - audit.predictions)
    # One imagined error keeps a class that the labels never got wrong from seeming certain.
    weights = audit.label_weights * audit.expansions
    weights = weights / weights.mean()
    calibration = (weights @ audit.residuals**2 + 1) / (weights @ expected[audit.draw.rows] + 1)
    variances = calibration * means(expected) + 1 / (audit.draw.size + 1) * predicted.clip(0.05)
    unexplained = variances / np.maximum(predicted * (1 - predicted), variances)
    of_table = np.bincount(target.codes, design.squared_weights)[:, None] / totals**2
    of_draw = squares(np.ones((audit.draw.rows.size, 1)))

    groups, units = audit.label_groups, errors.units[:, None]
    centred = (audit.residuals - audit.corrections[groups]) * np.sqrt(
        units / np.maximum(units - 1, 1)
    )[groups]
    residuals = by_group(centred / totals[groups], groups, len(keys))
    nothing = sparse.csr_array((len(design), len(keys) * k))
    covariance = audit.covariance(nothing, residuals, result.estimand, k)
    sampling = of_draw + drawn * of_table
    if audit.draw.clusters is not None or (drawn and design.clusters is not None):
        found = covariance.diagonal().reshape(-1, k).sum(axis=1, keepdims=True)
        independent = squares((centred**2).sum(axis=1, keepdims=True))
        independent = independent * sampling / np.maximum(of_draw, 1e-300)
        say = np.maximum(units - 1, 0) / np.maximum(sampling, 1e-300)
        sampling = sampling * max((say * found).sum() / max((say * independent).sum(), 1e-300), 1)
    # A row's neighbours tell of its class too: a doubtful plot among forests is a forest.
    covariates, added = np.concatenate([predicted[:, None], audit.counts], axis=1), None
    shares = audit.shares
    if drawn:
        pooled, added = _pooled_predictions(audit, predicted, of_table)
        shares, predicted, covariates = shares + pooled - predicted, pooled, pooled[:, None]
        # A share moves as far as its mean prediction does if scores mean the same in all groups,
        # and 1/R² times as far if classes score the same. The prediction's error grows with it.
        explained = max(1 - float(unexplained.mean()), LEAST_EXPLAINED)
        added = added.scaled(np.full(predicted.size, (1 + 1 / explained) / 2))
    direct = Direct(
        shares=shares,
        predicted=predicted,
        covariance=covariance,
        trust=np.maximum(units - 1, 0) / (units + OWN_VARIANCE_LABELS),
        noise=np.where(errors.unlabelled[:, None], np.inf, 0),
        sampling=sampling,
        finite=(not drawn) * of_table,
        unexplained=unexplained,
        covariates=covariates,
    )
    estimates, uncertainty = pool_groups(
        keys, direct, result.uncertainty.sources, audit.df(result.estimand), added
    )
    notes = tuple(note for note in result.notes if not note.startswith("No label was drawn"))
    return replace(result, estimates=estimates.ravel(), uncertainty=uncertainty, notes=notes)


def _pooled_predictions(audit: Audit, means: Floats, steps: Floats) -> tuple[Floats, Covariance]:
    """The mean prediction in each group's population, of which its rows are only a sample.

    `steps` are one over the groups' effective sizes.
    """
    target, (count, k) = audit.target, means.shape
    spare = np.maximum(1 / steps - 1, 1e-9)
    scales = np.sqrt(1 + 1 / spare) / audit.totals[:, None]
    deviations = (audit.predictions - means[target.codes]) * scales[target.codes]
    covariance = audit.table_design.covariance(by_group(deviations, target.codes, count), k)
    per_row, trust = (
        covariance.diagonal().reshape(-1, k) / steps,
        spare / (spare + OWN_VARIANCE_LABELS),
    )
    average = np.average(per_row, axis=0, weights=spare[:, 0])
    direct = Direct(
        shares=means,
        predicted=np.average(means, axis=0, weights=audit.totals),
        covariance=covariance,
        trust=trust,
        noise=(trust * per_row + (1 - trust) * average) * steps,
        sampling=0 * steps,
    )
    pooled, uncertainty = pool_groups(check_poolable(target.keys), direct, (), np.inf)
    return pooled, uncertainty.covariance


def audit_options(inference: dict[str, Any]) -> tuple[dict[str, Any], Report | None]:
    """The options that an audit itself reads, and the step that pools its result if asked."""
    others = dict(inference)
    pool = others.pop("pool", False)
    check_choice("pool", pool, (False, True))
    if others.pop("common_rates", False):
        raise ValueError(
            f"{option('common_rates', True)} does not apply where the table has labels of its own. "
            f"For groups that have few, pass {option('pool', True)}."
        )
    return others, pool_audit if pool else None
