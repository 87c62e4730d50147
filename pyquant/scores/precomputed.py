"""Outputs that the user computed with any model: labels, probabilities or decision values."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._ext.probabilities import sum_columns, sum_rows
from pyquant._typing import Array, Floats, Ints, Table
from pyquant.data.checks import check_choice, listing, plain, refuse_rows
from pyquant.data.labels import are_own_positions, match_labels
from pyquant.data.spelling import positions_among
from pyquant.data.tables import Columns
from pyquant.design.labelled import Labelled
from pyquant.wording import option

SCORE_TYPES = ("label", "probability", "decision")
ROUNDING = 0.005  # how far each printed probability may be from the one that summed to one
SEPARATORS = "._- :="
EXACT = {np.dtype(np.float64): 1e-9, np.dtype(np.float32): 1e-6}  # a total that is 1 as stored
VALUES_PER_CHUNK = 2**17
FEWEST_ANSWERS = 5  # rarer ones are pooled
RARE_ANSWERS = 0.02  # more could be a class under another name


@dataclass(frozen=True, eq=False)
class PrecomputedOutput:
    """Reads supplied scores as label codes, or as one column for each class.

    A model that predicts labels may also say something else, or nothing. Then `table` has a row for
    each class, for each of its other `answers`, and for all the rest: the probabilities of the
    classes given that answer, or the class that it counts for.
    """

    classes: Array
    kind: str
    names: tuple[Any, ...] | None  # of the training frame's columns, in the order of the classes
    width: int
    first_class: bool  # a single column that is named after the first class, not the second
    answers: tuple[Any, ...] = ()
    table: Array | None = None

    @classmethod
    def learn(cls, X: Table, classes: Array, score_type: str | None) -> Self:
        check_choice("score_type", score_type, (None, *SCORE_TYPES))
        if sparse.issparse(X) or X.ndim > 2:
            raise ValueError("Precomputed scores must be a vector, a dense matrix or a frame.")
        width = 1 if X.ndim == 1 else X.shape[1]
        if width not in (1, len(classes)):
            raise ValueError(
                f"The scores have {width} columns for {len(classes)} classes ({listing(classes)})."
            )
        if width > 1:
            if score_type == "label":
                raise ValueError(f"Predicted labels are one column, not {width}.")
            names = _columns_by_class(X, classes)
            kind = score_type or _kind_of_matrix(_numbers(X))
            return cls(classes, kind, names, width, False)
        column = pd.Series(X) if X.ndim == 1 else pd.DataFrame(X).iloc[:, 0]
        kind = score_type or _kind_of_column(column, classes)
        if kind != "label" and len(classes) > 2:
            raise ValueError(f"One column of scores cannot describe {len(classes)} classes.")
        names = Columns.of(X).names
        named = isinstance(column.name, str) and _class_named(column.name, classes) == 0
        return cls(classes, kind, names, 1, named and kind != "label")

    def with_abstentions(self, data: Labelled, wanted: str) -> Self:
        """Learn what the answers in `data.X` that are no class say about the classes."""
        if self.kind != "label" or (self._answer_codes(data.X) >= 0).all():
            return self
        others = self._said(data.X)[self._answer_codes(data.X) < 0]
        if len(others) > len(data) / 2 and others.notna().mean() > 0.5:
            raise ValueError(
                f"The predicted label has values that are not among the classes "
                f"({listing(self.classes)}) in most rows: {listing(others.dropna().unique())}."
            )
        counts, k = others.value_counts(), len(self.classes)
        answers = tuple(sorted(map(plain, counts.index[counts >= FEWEST_ANSWERS]), key=str))
        codes = replace(self, answers=answers)._answer_codes(data.X)
        # Half a row at the training shares keeps an answer that no row gave from being empty.
        table = np.tile(data.shares / 2, (k + len(answers) + 1, 1))
        np.add.at(table, (codes, data.labels), data.weights)
        if wanted == "label":
            votes = np.concatenate([np.arange(k), table[k:].argmax(axis=1)])
            return replace(self, answers=answers, table=votes)
        table /= table.sum(axis=1, keepdims=True)
        return replace(self, kind="probability", answers=answers, table=table)

    def unanswered(self, X: Table) -> Array | None:
        """The rows with no predicted class, if training has shown nothing of what that means."""
        if self.kind != "label" or self.table is not None or are_own_positions(X, self.classes):
            return None
        unknown = self._answer_codes(X) < 0
        strange = self._said(X)[unknown].dropna()
        if len(strange) > RARE_ANSWERS * len(unknown):
            match_labels(strange, self.classes, "The predicted label")
        return unknown if unknown.any() else None

    def _said(self, X: Table) -> pd.Series:
        if (names := self._locate(X)) is not None:
            X = Columns(names, 1).select(X)
        said = pd.DataFrame(X).iloc[:, 0].astype(object)
        return said.mask(said == "")

    def _answer_codes(self, X: Table) -> Ints:
        if are_own_positions(X, self.classes):
            return X
        codes, said = pd.factorize(self._said(X))
        known = [*self.classes.tolist(), *self.answers]
        return np.array([*positions_among(known, said.tolist()), -1])[codes]

    def __call__(self, X: Table) -> Array:
        if self.table is not None:
            return self.table[self._answer_codes(X)]
        if (names := self._locate(X)) is not None:
            X = Columns(names, self.width).select(X)
        if self.kind == "label":
            return match_labels(X, self.classes, "The predicted label")
        scores = _numbers(X)
        if self.width == 1:
            other = 1 - scores if self.kind == "probability" else -scores
            scores = np.hstack([scores, other] if self.first_class else [other, scores])
        return _normalised(scores) if self.kind == "probability" else _finite(scores)

    def mean(self, X: Table) -> Floats:
        """The mean of `self(X)` for probabilities, with the same checks and no copy of `X`."""
        if self.table is not None:
            return self(X).mean(axis=0)
        sums = _exact_sums(X, self._locate(X), self.width)
        if sums is None:
            step = VALUES_PER_CHUNK // self.width + 1
            rows = X.iloc if isinstance(X, pd.DataFrame | pd.Series) else X
            chunks = (rows[first : first + step] for first in range(0, len(X), step))
            try:
                return np.sum([self(chunk).sum(axis=0) for chunk in chunks], axis=0) / len(X)
            except ValueError:
                return self(X).mean(axis=0)  # fails too, and counts rows from the very first
        if self.width > 1:
            return sums / sums.sum()
        share = sums[0] / len(X)
        return np.array([share, 1 - share] if self.first_class else [1 - share, share])

    def _locate(self, X: Table) -> tuple[Any, ...] | None:
        """A frame's score columns in the order of the classes. None: all, as they stand."""
        names = None
        if isinstance(X, pd.DataFrame) and (self.names is not None or self.width > 1):
            absent = [name for name in self.names or () if name not in X.columns]
            if absent and (self.width == 1 or X.shape[1] != self.width):
                raise ValueError(f"Columns used in training are missing: {listing(absent)}.")
            known = self.names is not None and not absent
            names = self.names if known else _columns_by_class(X, self.classes)
        width = len(names) if names is not None else 1 if X.ndim == 1 else X.shape[1]
        if width != self.width or X.ndim > 2 or sparse.issparse(X):
            raise ValueError(
                f"The model was fitted on {self.width} columns of scores, not shape {X.shape}."
            )
        if names is None and width == 1 and self.kind != "label":
            self._refuse_other_class(
                X.columns[0] if isinstance(X, pd.DataFrame) else getattr(X, "name", None)
            )
        return names

    def _refuse_other_class(self, name: Any) -> None:
        fitted = 0 if self.first_class else 1
        if isinstance(name, str) and _class_named(name, self.classes) == 1 - fitted:
            raise ValueError(
                f"The scores are called {name!r}, but the model was fitted on scores for class "
                f"{plain(self.classes[fitted])!r}. Pass that class's scores, or rename these."
            )


def _exact_sums(X: Table, names: tuple[Any, ...] | None, width: int) -> Floats | None:
    """Column sums, if `X` holds floats that can be read in place and need no mending."""
    if isinstance(X, pd.DataFrame):
        columns = [X[name].to_numpy() for name in names or X.columns]
    else:
        X = np.asarray(X).reshape(len(X), -1)
        if width > 1 and X.dtype in EXACT and X.flags.c_contiguous and X.flags.aligned:
            return sum_rows(X, 1 - EXACT[X.dtype], 1 + EXACT[X.dtype])
        columns = list(X.T)
    dtype = columns[0].dtype
    if dtype not in EXACT or not all(c.dtype == dtype and c.flags.aligned for c in columns):
        return None
    limits = (0, 1) if width == 1 else (1 - EXACT[dtype], 1 + EXACT[dtype])
    contiguous = all(column.flags.c_contiguous for column in columns)
    return sum_columns(columns[0], tuple(columns[1:]), *limits) if contiguous else None


def _numbers(X: Table) -> Floats:
    try:
        if isinstance(X, pd.DataFrame | pd.Series):
            X = X.to_numpy(dtype=float, na_value=np.nan)
        return np.require(X, float, ["C", "A", "E"]).reshape(len(X), -1)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Scores must be numbers: {error}") from None


def _finite(scores: Floats) -> Floats:
    refuse_rows("A score", "missing (NaN) or infinite", ~np.isfinite(scores).all(axis=1))
    return scores


def _sums_are_off(scores: Floats, sums: Floats) -> Array:
    return abs(sums - 1) > min(ROUNDING * scores.shape[1], 0.05) + 1e-9


def _normalised(scores: Floats) -> Floats:
    exact = EXACT[scores.dtype]
    if sum_rows(scores, 1 - exact, 1 + exact) is not None:
        return scores
    sums = _finite(scores) @ np.ones(scores.shape[1])
    advice = f"If these are decision values, pass {option('score_type', 'decision')}."
    refuse_rows("A probability", "outside 0 to 1", (scores < -1e-6).any(axis=1), advice)
    refuse_rows("The sum of the probabilities", "not 1", _sums_are_off(scores, sums), advice)
    scores = np.maximum(scores, 0)
    return scores / scores.sum(axis=1, keepdims=True)


def _kind_of_matrix(scores: Floats) -> str:
    if _finite(scores).min() >= 0 and not _sums_are_off(scores, scores.sum(axis=1) / 100).any():
        raise ValueError(
            "The scores sum to 100 in each row, so they are ambiguous. Divide percentages by 100, "
            f"or pass {option('score_type', 'decision')}."
        )
    if scores.min() < -1e-6 or scores.max() > 1 + 1e-6:
        return "decision"
    return "probability"


def _kind_of_column(column: pd.Series, classes: Array) -> str:
    values = column.dropna().infer_objects()
    known = set(map(plain, classes))
    if values.dtype.kind not in "iuf" or len(classes) > 2 or set(values.unique()) <= known:
        return "label"
    if (values == values.round()).all():
        if (
            len(set(values.unique()) - known) == 1
            and known < set(values.unique())
            and values.isin(known).mean() > 0.5
        ):
            return "label"  # with a code for no answer
        raise ValueError(
            f"The scores are whole numbers ({listing(np.sort(values.unique()))}) but not the "
            f"classes ({listing(classes)}), so they are ambiguous. Recode them as labels, or pass "
            f"{option('score_type', 'probability')} or 'decision'."
        )
    return "probability" if values.between(-1e-6, 1 + 1e-6).all() else "decision"


def _class_named(name: Any, classes: Array) -> int | None:
    """The class that a column name spells, alone or after a prefix such as '.pred_'."""
    text, found, longest = str(name), None, 0
    for code, label in enumerate(map(plain, classes)):
        if name == label:
            return code
        whole = isinstance(label, float) and label.is_integer()
        for spelling in {str(label), str(int(label)) if whole else str(label)}:
            if isinstance(label, bool):
                spelling = spelling.upper() if text.endswith(("TRUE", "FALSE")) else spelling
            prefix = text.removesuffix(spelling)
            fits = prefix != text and (not prefix or prefix[-1] in SEPARATORS)
            if fits and len(spelling) > longest:
                found, longest = code, len(spelling)
    return found


def _columns_by_class(X: Table, classes: Array) -> tuple[Any, ...] | None:
    """A frame's column names in the order of the classes; None for an array."""
    if not isinstance(X, pd.DataFrame):
        return None
    if isinstance(X.columns, pd.RangeIndex) and set(X.columns) != set(map(plain, classes)):
        return tuple(X.columns)  # pandas' default numbering is no set of names
    codes = [_class_named(name, classes) for name in X.columns]
    if sorted(code for code in codes if code is not None) != list(range(len(classes))):
        raise ValueError(
            f"The score columns ({listing(X.columns)}) do not name each class once "
            f"({listing(classes)}). Rename them, or pass an array in the order of the classes."
        )
    return tuple(X.columns[codes.index(code)] for code in range(len(classes)))
