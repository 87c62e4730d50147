"""An audit whose evidence is the output of a model that was fitted on rows from elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Array, Matrix, Table
from pyquant.audit.build import Setup, build_audit
from pyquant.audit.chunks import audit_chunks
from pyquant.audit.draw import DRAWN, chances_of_sheet
from pyquant.audit.estimator import Audit
from pyquant.audit.labels import partial_labels
from pyquant.audit.result import AuditResult
from pyquant.audit.selection import odd_term
from pyquant.data.fingerprints import fingerprints
from pyquant.data.tables import as_table, column_or_values, is_chunked, take_rows
from pyquant.design.target import Target
from pyquant.engine.fitted import Fitted
from pyquant.equation import FEATURE_SOURCES
from pyquant.errors import IdentificationWarning, PyquantWarning, keep_warnings, warn
from pyquant.results.result import Result
from pyquant.scores.linear import Logistic, choose_penalty
from pyquant.scores.splits import make_splits
from pyquant.streaming.blocks import Piece

MODEL = "model"


@dataclass(frozen=True, eq=False)
class ModelOutputs:
    """A fitted model's view of each row, in which no row has been judged by its own label.

    Attributes
    ----------
    logistic : stands in for the classifier of a method that has none.
    held_out : the outputs for the validation rows.
    seen : for each training row's hash, its place among those, or −1.
    """

    fitted: Fitted
    logistic: Logistic | None
    held_out: Matrix | None
    seen: pd.Series | None

    @classmethod
    def of(cls, fitted: Fitted, seed: int) -> Self:
        validation, logistic, held_out = fitted.validation, None, fitted.validation.X
        if fitted.equation.source() in FEATURE_SOURCES and held_out is not None:
            data = validation.with_rows(_filled(held_out))
            penalty, held_out = choose_penalty(data, make_splits(5, data, seed))
            logistic = Logistic.learn(data, np.arange(len(data)), penalty)
        if fitted.fingerprints is None and fitted.classifier == "trained" and not fitted.supplied:
            raise ValueError(
                "This model was saved without a record of its training rows, so it cannot tell "
                "whether the labelled rows are among them. Fit and save it again to use labels."
            )
        seen = None
        if fitted.fingerprints is not None:
            hashes = fitted.fingerprints[1]
            in_order = not fitted.separate_validation and len(validation) == len(hashes)
            seen = pd.Series(np.arange(len(hashes)) if in_order else -1, hashes)
            seen = seen[~seen.index.duplicated()]
        return cls(fitted, logistic, held_out, seen)

    @property
    def gives_classes(self) -> bool:
        """Whether there is one score for each class, or one predicted class."""
        k, own = self.fitted.validation.n_classes, self.held_out
        return own is None or own.ndim == 1 or own.shape[1] == k

    def __call__(self, X: Table, known: Array) -> Table:
        """Rows in which nothing is filled in get no answer. `known` marks those with a label."""
        fitted, blank = self.fitted, self.fitted.blank(X)
        rows = np.arange(X.shape[0]) if blank is None else np.flatnonzero(~blank)
        if not len(rows):
            raise ValueError("Every row is blank: nothing that the model reads is filled in.")
        X = X if blank is None else take_rows(X, rows)
        scores = fitted.equation.plain_scores(fitted.scorer(X))
        if self.logistic is not None:
            scores = self.logistic.probabilities(_filled(scores))
        scores = scores.toarray() if sparse.issparse(scores) else np.array(scores)
        if self.seen is not None:
            self._forget_training(X, scores, known[rows])
        classes = fitted.validation.classes
        if scores.ndim == 1:
            frame = pd.DataFrame({MODEL: pd.Categorical.from_codes(scores, classes)}, rows)
        else:
            scores = scores.reshape(len(rows), -1)
            names = classes if scores.shape[1] == len(classes) else range(scores.shape[1])
            ending = "" if names is classes else "th"
            frame = pd.DataFrame(scores, rows, [f"{MODEL}={name}{ending}" for name in names])
        return frame if blank is None else frame.reindex(range(len(blank)))

    def _forget_training(self, X: Table, scores: Matrix, known: Array) -> None:
        """A row that the fit has seen gets its held-out output, lest it look too well predicted."""
        assert self.seen is not None
        assert self.fitted.fingerprints is not None
        columns, hashes = self.fitted.fingerprints
        found = self.seen.index.get_indexer(fingerprints(columns.select(X), len(hashes)))
        places, held_out = np.where(found >= 0, self.seen.to_numpy()[found], -1), self.held_out
        alike = isinstance(held_out, np.ndarray) and held_out.shape[1:] == scores.shape[1:]
        mended = (places >= 0) & alike
        if held_out is not None and mended.any():
            scores[mended] = held_out[places[mended]]
        remembered = ((found >= 0) & ~mended)[:, None] * 1.0
        cells, counts = np.zeros(len(known), dtype=np.int64), np.ones(len(known))
        if odd_term(remembered, known, cells, counts) is not None:
            raise ValueError(
                "The rows with labels were also used to fit this model, which has no held-out "
                "output for them. Fit it without those rows, or use a method with folds, such as "
                "the default."
            )


def has_labels(drawn: dict[str, Any]) -> bool:
    """Whether `labels` is given. The arguments that describe their draw need them."""
    given = [role for role, value in drawn.items() if value is not None]
    if given and "labels" not in given:
        raise ValueError(
            f"{given[0]} says how the rows with labels were drawn, so it needs labels."
        )
    return bool(given)


def quantify_with_labels(
    model: Any,
    X: Any,
    columns: dict[str, Any],
    estimand: str,
    report: Callable[[Audit, AuditResult], Result] | None = None,
) -> Result:
    """`Quantifier.quantify`, where `columns` holds its per-row arguments, `labels` among them.

    `report` may revise the result, as pooling does.
    """
    with keep_warnings() as raised:
        audit, name = audit_with_model(model, X, columns), f"audit of {type(model).__name__}"
        result = AuditResult.of(audit, estimand, name, columns["design"] is not None)
        final = result if report is None else report(audit, result)
    # Classes that the model cannot tell apart are no obstacle here.
    earlier: list[PyquantWarning] = [
        warning for warning in model.warnings_ if not isinstance(warning, IdentificationWarning)
    ]
    return replace(final, warnings=(*earlier, *raised))


def audit_with_model(model: Any, X: Any, columns: dict[str, Any]) -> Audit:
    """The audit of `X` by a fitted quantifier. `columns` holds `quantify`'s per-row arguments."""
    model = model if is_chunked(X) else model.suited_to(X := as_table(X))
    outputs = ModelOutputs.of(model.fitted_, model.seed_)
    setup = Setup(outputs.gives_classes, model.classes_, "labels", model.seed_)
    if is_chunked(X):
        return audit_chunks(X, columns, partial(_read, outputs), setup)
    evidence, X, columns = _read(outputs, X, columns)
    drawn = {role: column_or_values(X, columns.pop(role, None), role) for role in DRAWN}
    labels = columns.pop("labels")
    return build_audit(evidence, labels, Target.build(X, **columns), setup, X, **drawn)


def _read(
    outputs: ModelOutputs, X: Any, columns: dict[str, Any]
) -> tuple[Table, Table, dict[str, Any]]:
    if isinstance(X, Piece):
        for warning in X.warnings:
            warn(str(warning), type(warning))
        X, columns = X.rows, X.columns
    X = as_table(X)
    labels = column_or_values(X, columns["labels"], "labels")
    labels = partial_labels(labels, X.shape[0], "labels").set_axis(_index_of(X))
    columns = columns | {"labels": labels}
    if isinstance(X, pd.DataFrame):
        columns |= chances_of_sheet(X, labels, columns)
    return outputs(X, labels.notna().to_numpy()), X, columns


def _index_of(X: Table) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame | pd.Series) else pd.RangeIndex(X.shape[0])


def _filled(features: Matrix) -> Matrix:
    return features if sparse.issparse(features) else np.nan_to_num(features)
