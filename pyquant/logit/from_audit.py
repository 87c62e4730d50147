"""A logit from a model's outputs on every row, and true labels on a drawn few.

Each row's outcome is its prediction plus its weighted residual, whose mean over the draws is its
true class (Egami, Hinck, Stewart and Wei 2023).
"""

from dataclasses import replace
from typing import Any

import numpy as np

from pyquant._typing import Array, Floats, Ints
from pyquant.audit.estimator import Audit
from pyquant.data.checks import generator, listing
from pyquant.data.labels import one_hot
from pyquant.data.spelling import positions_among
from pyquant.logit.equation import Logit, by_term, multinomial_products, shares_at
from pyquant.logit.fit import Fit, Regressors, dependent_terms

FOLDS = 10
ADJUSTMENT_SPREAD = 0.3  # the prior standard deviation of a covariate's effect on the predictions
IMAGINED = 2.0  # labels for each term that err as the predictions expect


def fit_audit(audit: Audit, event: Any, regressors: Regressors, estimand: str, seed: int) -> Fit:
    """`event` is a class to set against all the rest, or None."""
    if event is not None:
        audit = _against_the_rest(audit, event)
    audit, X = _with_labelled_classes(audit), regressors.X
    rows, weights = audit.draw.rows, audit.target.design.weights
    regressors.check_size(len(audit.classes))
    drawn = rows[(audit.expansions > 1) & regressors.used[rows]]
    unlabelled = (audit.unlabelled_weights > 0) & regressors.used
    _check_labels(regressors, drawn, unlabelled)
    audit = replace(audit, predictions=_adjusted(audit, X, seed))
    logit = Logit(X, weights, audit.corrected())
    coefficients = logit.solve()
    inverse = np.linalg.inv(logit.information(coefficients))
    predicted = by_term(audit.predictions - logit.shares(coefficients), X)
    residuals = by_term(audit.residuals, X[rows])
    unseen = _unseen_errors(audit, X, drawn)
    whole, of_draw = (
        inverse @ (audit.covariance(predicted, residuals, own).dense() + unseen) @ inverse
        for own in (estimand, "sample")
    )
    sources = ["the draw of the rows that have labels", "the sampling of the table's rows"]
    return Fit(
        audit.classes,
        coefficients,
        whole,
        of_draw,
        audit.df(estimand),
        weights,
        "audit",
        float(audit.draw.counts @ regressors.used),
        float(audit.draw.counts[rows] @ regressors.used[rows]),
        tuple(sources[: 1 + (estimand == "population")]),
        (f"The labels were drawn {audit.draw.description}.", *audit.notes),
    )


def _against_the_rest(audit: Audit, event: Any) -> Audit:
    (position,) = positions_among(audit.classes, [event])
    if position < 0:
        raise ValueError(f"There is no class {event!r}, only {listing(audit.classes, 12)}.")
    if position not in audit.codes:
        raise ValueError(f"No label shows {event!r}, so it has no odds to explain.")
    chance = audit.predictions[:, position]
    return replace(
        audit,
        classes=np.array([False, True]),
        codes=(audit.codes == position).astype(np.intp),
        predictions=np.column_stack([1 - chance, chance]),
    )


def _with_labelled_classes(audit: Audit) -> Audit:
    """A class that only a model names has no log odds."""
    shown, codes = np.unique(audit.codes, return_inverse=True)
    if len(shown) < 2:
        raise ValueError(f"Every label is {listing(audit.classes[shown])}: there are no odds.")
    kept = audit.predictions[:, shown] + 1e-12
    predictions = kept / kept.sum(axis=1, keepdims=True)
    return replace(audit, classes=audit.classes[shown], codes=codes, predictions=predictions)


def _check_labels(regressors: Regressors, drawn: Ints, unlabelled: Array) -> None:
    """A term that no drawn label bears on would rest on the model alone, and seem exact."""
    if not unlabelled.any():
        return
    matrix, places = regressors.matrix, np.cumsum(regressors.used) - 1
    unseen = regressors.names
    if len(drawn):
        unseen = dependent_terms(matrix[places[drawn]], regressors.names)
    needless = dependent_terms(
        matrix[places[np.union1d(drawn, np.flatnonzero(unlabelled))]], regressors.names
    )
    if lost := [name for name in unseen if name not in needless]:
        raise ValueError(
            f"The rows with a label say nothing about the term {listing(lost)}. Label some rows of "
            "every category, or merge the rare categories."
        )


def _adjusted(audit: Audit, X: Floats, seed: int) -> Floats:
    """The predictions, moved by what the covariates add to them. No row's own label has a say."""
    rows, units = audit.draw.rows, audit.draw.units
    offsets = np.log(audit.predictions + 1e-3)
    truth = one_hot(audit.codes, len(audit.classes))
    folds = generator(seed).permutation(units.max() + 1)[units] % FOLDS
    held_out, fits = np.empty_like(truth), list[Floats]()
    for fold in np.unique(folds):
        own, counts = folds == fold, audit.draw.counts[rows]
        logit = Logit(X[rows], counts * ~own, truth, offsets[rows], ADJUSTMENT_SPREAD**-2)
        fits.append(logit.solve(fits[-1] if fits else None))
        held_out[own] = logit.shares(fits[-1])[own]
    predictions = shares_at(X, np.mean(fits, axis=0), offsets)
    predictions[rows] = held_out
    return predictions


def _unseen_errors(audit: Audit, X: Floats, drawn: Ints) -> Floats:
    """A category's few labels may all be predicted well, which does not make it certain."""
    draw, design = audit.draw, audit.target.design
    precision = np.linalg.pinv((X[drawn].T * draw.counts[drawn]) @ X[drawn], hermitian=True)
    leverages = np.minimum(((X @ precision) * X).sum(axis=1), 1)
    stakes = IMAGINED * leverages * design.squared_weights * draw.odds
    return multinomial_products(X, stakes, audit.predictions)
