"""A logit under label shift, from a quantifier that was fitted on other rows.

Each row's outcome is its z (see `Linearisation`), whose mean in class j is the j-th unit vector.
Where the labelled rows have a covariate too, that mean is regressed on it in each class.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Table
from pyquant.data.checks import listing
from pyquant.data.inputs import holds_text
from pyquant.design.labelled import Labelled
from pyquant.design.target import Target
from pyquant.engine.fitted import Fitted
from pyquant.groups import doubt
from pyquant.groups.fit import TestedRows, blind_values, chance_of_misfit
from pyquant.groups.rates import class_covariances
from pyquant.groups.whole import WholeTarget
from pyquant.inference.delta import target_source
from pyquant.inference.finite import Superpopulation
from pyquant.inference.linearisation import can_linearise, linearise
from pyquant.inference.request import Request
from pyquant.logit.equation import Logit, by_term
from pyquant.logit.fit import Fit, Regressors
from pyquant.matching.representations import dense
from pyquant.methods.base import Quantifier

# The prior standard deviation, in within-class ones, of the change in a class's mean of z between
# two categories or over a standard deviation of a covariate. It matters only where labels are few.
EFFECT_SPREAD = 0.5


@dataclass(frozen=True, eq=False)
class ClassMeans:
    """Ridge regressions of z, one in each class, on the terms that the labelled rows have.

    Attributes
    ----------
    terms : (target rows, terms), an intercept first.
    slopes : (classes, terms, classes)
    effects : (labelled rows, terms), how far a unit of a row's residual moves its class's slopes.
    residuals : (labelled rows, classes), enlarged for their leverage.
    unlearnt : (classes, terms, terms), the prior variance that the rows leave.
    """

    terms: Floats
    slopes: Floats
    effects: Floats
    residuals: Floats
    unlearnt: Floats

    @classmethod
    def learn(cls, data: Labelled, residuals: Floats, labelled: Floats, target: Floats) -> Self:
        """Rows with a NaN among their `labelled` terms are left out."""
        complete = ~np.isnan(labelled).any(axis=1)
        labelled = np.column_stack([np.ones(len(data)), np.nan_to_num(labelled)])
        counts = data.within_class_weights * data.class_sizes[data.labels] * complete
        penalty = np.diag([1e-9] + [EFFECT_SPREAD**-2] * (labelled.shape[1] - 1))
        effects, left, slopes, unlearnt = np.empty_like(labelled), residuals.copy(), [], []
        for j in range(data.n_classes):
            own, terms = data.labels == j, labelled[data.labels == j]
            inverse = np.linalg.inv((terms.T * counts[own]) @ terms + penalty)
            effects[own] = counts[own, None] * terms @ inverse
            slopes.append(effects[own].T @ residuals[own])
            unlearnt.append(inverse @ penalty @ inverse)
            # The design counts the degree of freedom that the intercept takes.
            leverages = (effects[own] * terms).sum(axis=1) - counts[own] / max(counts[own].sum(), 1)
            left[own] -= terms @ slopes[-1]
            left[own] /= np.sqrt(np.clip(1 - leverages, 0.05, 1))[:, None]
        terms = np.column_stack([np.ones(len(target)), target])
        return cls(terms, np.array(slopes), effects, left, np.array(unlearnt))

    def __call__(self, j: int) -> Floats:
        return np.eye(len(self.slopes))[j] + self.terms @ self.slopes[j]

    def covariance(self, data: Labelled, logit: Logit, shares: Floats, noise: Floats) -> Floats:
        """Of the score, from the error of the slopes. `noise` is z's covariance in each class."""
        loadings = [(logit.X.T * (logit.weights * own)) @ self.terms for own in shares.T]
        moves = np.empty((len(data), logit.X.shape[1]))
        for j, own in enumerate(loadings):
            moves[data.labels == j] = self.effects[data.labels == j] @ own.T
        influence = by_term(self.residuals, moves) / data.design.weights[:, None]
        covariance = data.design.stratified_by(data.labels).covariance(influence).dense()
        for own, unlearnt, within in zip(loadings, self.unlearnt, noise, strict=True):
            covariance += np.kron(within[1:, 1:], own @ unlearnt @ own.T)
        return covariance


def fit_model(
    model: Quantifier,
    X: Table,
    target: Target,
    regressors: Regressors,
    estimand: str,
    common_rates: bool,
) -> Fit:
    fitted, name = model.fitted_, type(model).__name__
    regressors.check_size(len(model.classes_))
    scores = fitted.scores(X)
    request = replace(fitted.request(model.embed(scores), target, estimand), adjusted=True)
    if not can_linearise(request):
        raise ValueError(
            "A regression needs held-out outputs and a method that is smooth, such as Auto, EMQ "
            f"or PACC with its default cv, unlike this {name}."
        )
    (linear,), data, design = linearise(request), request.training, target.design
    if (alike := fitted.unrecognised | (linear.slack > 0)).any():
        raise ValueError(
            f"The model cannot tell class {listing(model.classes_[alike])} from the others, so its "
            "coefficients are not determined. Merge classes, or label some of the table's rows."
        )
    outcomes, whole = linear.centre + np.asarray(linear.target_residuals), None
    if model.traits.adjusted and (allowances := list(model.allowances(X))):
        whole = WholeTarget.of(request, allowances)
        outcomes += whole.pull
    known = pd.DataFrame() if common_rates else _labelled_covariates(data, regressors)
    residuals = np.asarray(linear.training_residuals)
    means = ClassMeans.learn(data, residuals, *_shared_terms(known, data, regressors))
    logit = Logit(regressors.X, design.weights, outcomes)
    start = None
    if means.terms.shape[1] > 1:
        logit = replace(logit, class_means=means)
        start = replace(logit, outcomes=_as_shares(outcomes), class_means=None).solve()
    coefficients = logit.solve(start)
    shares, inverse = logit.shares(coefficients), np.linalg.inv(logit.information(coefficients))
    noise = class_covariances(data, means.residuals)
    training = means.covariance(data, logit, shares, noise)
    if whole is not None:
        totals = design.weights @ logit.X
        training += np.kron(whole.covariance[1:, 1:], np.outer(totals, totals))
    errors = outcomes - logit.expected(shares)
    if estimand == "population":
        sampling = Superpopulation.of(design).covariance(by_term(errors, logit.X)).dense()
    else:
        parts = ((logit.X.T * (design.squared_weights * own)) @ logit.X for own in shares.T)
        sampling = np.sum([np.kron(a[1:, 1:], b) for a, b in zip(noise, parts, strict=True)], 0)
    notes = [*model.notes(), *(whole.notes if whole else ())]
    if len(known.columns):
        notes.append(f"Error rates are learnt as they change with {listing(known.columns)}.")
    shifts = None
    if unknown := [name for name in regressors.formula.variables if name not in known]:
        note = f"Within a class, the scores are taken not to change with {listing(unknown)}."
        rows = TestedRows.of(replace(target, codes=np.arange(len(design))), X, scores, design)
        fraction = 0 if common_rates else _doubt(fitted, rows, regressors, means.terms)
        if fraction > 0:
            moved = _by_posteriors(fitted, request, logit, shares + errors, means.terms)
            shifts = fraction * (moved - coefficients)
            note = (
                f"The labelled rows do not show whether the error rates change with "
                f"{listing(unknown)}, and they may. The intervals reach toward a regression of the "
                "posteriors to allow for that; the standard errors do not."
            )
        notes.append(note)
    df = [data.design.degrees_of_freedom, *[design.degrees_of_freedom] * (estimand == "population")]
    counts = (design.weights != 0) * (1 if design.counts is None else design.counts)
    return Fit(
        model.classes_,
        coefficients,
        inverse @ (training + sampling) @ inverse.T,
        inverse @ training @ inverse.T,
        min(df),
        design.weights,
        name,
        float(counts @ regressors.used.astype(float)),
        len(data),
        (target_source(request), "the training rows, through held-out outputs"),
        tuple(notes),
        shifts=shifts,
        diagnostics=fitted.diagnose(X, fitted.equation.plain_scores(scores), design),
    )


def _as_shares(outcomes: Floats) -> Floats:
    """Rough ones, for which a logit exists."""
    positive = outcomes.clip(0.05)
    return positive / positive.sum(axis=1, keepdims=True)


def _labelled_covariates(data: Labelled, regressors: Regressors) -> pd.DataFrame:
    """Those that vary among the labelled rows, as numbers where the target's are numbers."""
    columns: dict[str, Any] = {}
    for name, example in regressors.table.items():
        own = None if data.covariates is None else data.covariates.column(name)
        if own is None:
            continue
        if example.dtype.kind in "iuf":
            own = pd.to_numeric(own.astype(object), errors="coerce") if holds_text(own) else own
            own = own.astype(float)
        if own.nunique() > 1:
            columns[name] = own
    # A covariate is of use only if it has the target's values in rows of every class.
    for name in list(columns):
        terms = regressors.formula.partial_matrix(
            pd.DataFrame({name: columns[name]}), regressors.table
        )
        usable = ~np.isnan(terms[:, _informative(terms)]).any(axis=1)
        if np.bincount(data.labels, usable).min() < 2:
            del columns[name]
    return pd.DataFrame(columns)


def _informative(terms: Floats) -> Array:
    return np.asarray(~np.isnan(terms).all(axis=0))


def _shared_terms(
    known: pd.DataFrame, data: Labelled, regressors: Regressors
) -> tuple[Floats, Floats]:
    """The terms that both tables have, in the labelled rows and in the target, on one scale."""
    if not len(known.columns):
        return np.empty((len(data), 0)), np.empty((len(regressors.X), 0))
    labelled, matrix = regressors.formula.partial_matrix(known, regressors.table), regressors.matrix
    kept = _informative(labelled) & (np.ptp(matrix, axis=0) > 0)
    labelled, matrix = labelled[:, kept], matrix[:, kept]
    scales = np.where(np.isin(matrix, (0, 1)).all(axis=0), 1, matrix.std(axis=0))
    target = np.zeros((len(regressors.X), kept.sum()))
    target[regressors.used] = (matrix - matrix.mean(axis=0)) / scales
    return (labelled - matrix.mean(axis=0)) / scales, target


def _fitted_values(terms: Floats, values: Floats, weights: Floats) -> Floats:
    weighted = terms.T * abs(weights)
    return terms @ np.linalg.lstsq(weighted @ terms, weighted @ values, rcond=1e-10)[0]


def _doubt(fitted: Fitted, rows: TestedRows, regressors: Regressors, known: Floats) -> float:
    """By whether the other terms explain what no change in the shares can. Codes are positions."""
    rows = rows.take(np.flatnonzero(regressors.used[rows.codes]))
    known, weights, parts = known[rows.codes], rows.design.weights, []
    terms = np.hstack([known, regressors.X[rows.codes]])
    for values in blind_values(rows.columns(fitted, fitted.shift_check)):
        left = values - _fitted_values(known, values, weights)
        parts.append((left, _fitted_values(terms, left, weights)))
    count = np.linalg.matrix_rank(terms, rtol=1e-8) - np.linalg.matrix_rank(known, rtol=1e-8)
    return doubt.doubt(chance_of_misfit(parts, int(count), rows.design))


def _by_posteriors(
    fitted: Fitted, request: Request, logit: Logit, outcomes: Floats, known: Floats
) -> Floats:
    """The coefficients if a score means the same whatever the covariates that are not `known`."""
    noise = doubt.noise_covariances(request.training, dense(fitted.evidence(request.training)))
    middles = _fitted_values(known, outcomes, logit.weights * logit.X.any(axis=1))
    posteriors = middles + (outcomes - middles) @ doubt.reliability(noise, request.estimates[0])
    return Logit(logit.X, logit.weights, posteriors).solve()
