"""A result without target labels: the estimate, its errors, and the test of label shift."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sklearn.base import clone

from pyquant._typing import Matrix, Table
from pyquant.data.tables import as_table, is_chunked
from pyquant.design.labelled import Labelled
from pyquant.design.target import Target
from pyquant.engine.fitted import Fitted
from pyquant.errors import keep_warnings
from pyquant.groups.fit import TestedRows
from pyquant.groups.label_shift import Groups
from pyquant.groups.pooling import check_poolable
from pyquant.inference.request import Refitting, Request
from pyquant.inference.safeguards import safeguard
from pyquant.inference.strategies import infer
from pyquant.inference.totals import estimated_sizes
from pyquant.results.result import Result
from pyquant.streaming.requests import request_from_chunks


@dataclass(frozen=True)
class Options:
    """Those of `Quantifier.quantify`, checked."""

    estimand: str
    cov_type: str
    replicates: int | None
    pool: bool
    common_rates: bool
    diagnose: bool


def quantify_under_shift(given: Any, X: Any, columns: dict[str, Any], options: Options) -> Result:
    """`Quantifier.quantify` of the model `given`, where `columns` holds its per-row arguments."""
    cov_type = options.cov_type
    with keep_warnings() as raised:
        model = given if is_chunked(X) else given.suited_to(X := as_table(X))
        fitted = model.fitted_
        request, X, scores, tested = _request(fitted, X, columns, options)
        estimates, solved_by = model.reported(request)
        request = replace(request, estimates=estimates)
        index = request.target.index(given.classes_)
        if cov_type == "refit" and fitted.training_rows is not None:
            again = partial(_fit_again, clone(model), X)
            request = replace(request, refitting=Refitting(fitted.training_rows, again))
        if options.pool:
            check_poolable(request.target.keys)
        if request.target.keys is None:
            uncertainty = infer(request, cov_type, model.allowances(X))
            uncertainty = safeguard(request, uncertainty, fitted.unrecognised)
            diagnostics = fitted.diagnose(*tested[:3]) if options.diagnose else None
        else:
            rows = TestedRows.of(request.target, *tested)
            groups = Groups(fitted, request, scores, rows, options.common_rates)
            request, uncertainty, cov_type = groups.estimate(
                cov_type, model.allowances(X), options.pool
            )
            diagnostics = groups.diagnose() if options.diagnose else None
        sizes = None if columns["design"] is None else estimated_sizes(request)
    return Result(
        index,
        request.estimates.ravel(),
        uncertainty,
        type(given).__name__,
        cov_type,
        options.estimand,
        request.target.design.observed,
        len(request.training),
        (*model.notes(), *solved_by),
        (*given.warnings_, *raised),
        diagnostics=diagnostics,
        training_shares=fitted.training_shares if given.traits.adjusted else None,
        sizes=sizes,
    )


def _request(
    fitted: Fitted, X: Any, columns: dict[str, Any], options: Options
) -> tuple[Request, Any, Matrix | None, tuple[Any, ...]]:
    """Also the rows with blanks filled, their scores unless in chunks, and what is to be tested.

    Without groups only the plain scores are kept, which are far fewer than `Auto`'s.
    """
    if is_chunked(X):
        request, tested = request_from_chunks(
            fitted, X, columns, options.estimand, options.cov_type, options.replicates, True
        )
        assert tested is not None
        if request.target.keys is None:
            tested = (tested[0], fitted.equation.plain_scores(tested[1]), *tested[2:])
        return request, X, None, tested
    X, target = Target.build(X, **columns).without(X, fitted.blank(X))
    target.check_size(fitted.validation.n_classes)
    scores = fitted.scores(X)
    rows = fitted.equation.embed(scores)
    if target.keys is None:
        scores = fitted.equation.plain_scores(scores)
    request = fitted.request(rows, target, options.estimand, options.replicates)
    return request, X, scores, (X, scores, target.design)


def _fit_again(template: Any, X: Table, data: Labelled) -> tuple[Any, Matrix]:
    model = clone(template)
    classifier = getattr(model, "classifier", None)
    calibrated = classifier is None or hasattr(classifier, "predict_proba")
    if calibrated and isinstance(getattr(model, "cv", None), int) and not model.needs_validation():
        model.cv = None  # the folds would serve only a standard error that nobody asks for
    return model.fit_labelled(data), model.fitted_.rows(X)
