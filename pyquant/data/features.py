"""Mixed columns, missing values and free text as a matrix of numbers."""

from collections.abc import Callable
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import TfidfVectorizer

from pyquant._typing import Floats, Ints, Matrix, Table
from pyquant.data.cells import report_numbers_as_text
from pyquant.data.checks import listing, plain, refuse_rows
from pyquant.data.inputs import FEW_LEVELS
from pyquant.data.spelling import merge_spellings, positions_among, spell
from pyquant.data.tables import Columns, as_table
from pyquant.errors import DataWarning, warn
from pyquant.limits import MAX_CATEGORIES

DENSE_CELLS = 20_000_000  # a larger table that is mostly indicators stays sparse
WIDE = 200  # columns
ALL_ROWS = slice(None)
FLOAT = np.dtype(float)
FEWEST_ROWS = 5
OTHER = "(other)"
MAX_MAGNITUDE = 1e100  # so that sums of squares stay finite


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn any table into numbers.

    Numeric columns are kept, and dates become days. A text or categorical column becomes one
    indicator for each training category, or a single one if there are two; a category that
    training did not have counts as missing. Of more than 20 categories, those with under 5 rows
    are pooled with any new ones. A sparse matrix stays sparse, and a one-dimensional
    sequence of texts becomes TF-IDF word weights.

    Parameters
    ----------
    scale : bool
        Centre numeric columns, and scale all but 0/1 columns to unit variance (sparse columns to
        at most one).
    impute : bool
        Replace missing values by the training mean. Otherwise they stay NaN.

    Attributes
    ----------
    categories_ : dict
        The training categories of each categorical column.
    feature_names_ : list of str
        What each output column holds.
    """

    def __init__(self, *, scale: bool = True, impute: bool = True) -> None:
        self.scale = scale
        self.impute = impute

    def fit(self, X: Any, y: Any = None) -> Self:
        X = as_table(X)
        self.columns_ = Columns.of(X)
        self.categories_: dict[Any, list[Any]] = {}
        self.words_ = None
        self.sparse_input_ = sparse.issparse(X)
        if X.ndim == 1 and _is_free_text(pd.Series(X)):
            self.words_ = word_weights().fit(_texts(X))
            self.feature_names_ = list(self.words_.get_feature_names_out())
        elif self.sparse_input_:
            self.feature_names_ = [str(j) for j in range(X.shape[1])]
            largest = abs(self._sparse_rows(X)).max(axis=0).toarray().ravel()
            self.scale_ = np.where(largest > 0, largest, 1.0)
        else:
            self._fit_frame(_as_frame(X))
        return self

    def _fit_frame(self, frame: pd.DataFrame) -> None:
        self.numeric_ = [name for name in frame if _is_numeric(frame[name])]
        self.dates_ = [name for name in self.numeric_ if frame[name].dtype.kind == "M"]
        self.feature_names_ = [str(name) for name in self.numeric_]
        for name in frame.columns.difference(self.numeric_, sort=False):
            categories = _categories(frame[name])
            if len(categories) > MAX_CATEGORIES:
                raise ValueError(
                    f"Column {name!r} has {len(categories):,} distinct values (the limit is "
                    f"{MAX_CATEGORIES:,}). Is it an ID or free text?"
                )
            self.categories_[name] = categories
            shown = categories[1:] if len(categories) == 2 else categories
            self.feature_names_ += [f"{name}={category}" for category in shown]
        if not self.feature_names_:
            raise ValueError("Every feature is missing in every training row.")
        numbers = pd.DataFrame(np.ascontiguousarray(self._numbers(frame)))  # or sums round apart
        spread = numbers.std(ddof=0).to_numpy()
        indicator = (numbers.isin([0, 1]) | numbers.isna()).all().to_numpy()
        # The rounded mean of a large constant differs from it, which would leave a residue.
        self.centre_ = numbers.mean().clip(numbers.min(), numbers.max()).fillna(0).to_numpy()
        self.scale_ = np.where(indicator | ~(spread > 1e-12 * abs(self.centre_)), 1.0, spread)
        self.category_shares_ = {}
        for name, categories in self.categories_.items():
            codes = self._codes(frame, name)
            counts = np.bincount(codes[codes >= 0], minlength=len(categories))
            self.category_shares_[name] = counts / max(counts.sum(), 1)
        width = len(self.feature_names_)
        self.sparse_output_ = self.impute and width > max(
            10 * frame.shape[1], DENSE_CELLS / len(frame)
        )

    def sparse_if_wide(self) -> Self:
        """For learners that read either form: many categories give sparse rows at any length."""
        if self.categories_ and self.impute:
            columns = len(self.numeric_) + len(self.categories_)
            self.sparse_output_ |= len(self.feature_names_) > max(10 * columns, WIDE)
        return self

    def transform(self, X: Any) -> Matrix:
        return self.read(X)(ALL_ROWS)

    def read(self, X: Any) -> Callable[[slice], Matrix]:
        """Check all of `X`, and give the function that encodes a slice of its rows.

        A long table's encoding, with an indicator for each category, then need not be held whole.
        """
        X = self.columns_.select(as_table(X))
        if self.words_ is not None:
            return sliced(sparse.csr_array(self.words_.transform(_texts(X))))
        if self.sparse_input_:
            rows = self._sparse_rows(X)
            if self.scale:
                rows.data /= self.scale_[rows.indices]
            return sliced(rows)
        if self._is_plain(X):
            return lambda at: (X[at] - self.centre_) / self.scale_ if self.scale else X[at].copy()
        frame = _as_frame(X.toarray() if sparse.issparse(X) else X)
        if self.columns_.count is None and frame.shape[1] != 1:
            raise ValueError(f"The model was fitted on one column, not {frame.shape[1]}.")
        if self.columns_.names is not None:
            frame.columns = list(self.columns_.names)
        elif self.columns_.count is None:
            frame.columns = [0]
        numbers, codes = self._numbers(frame), {n: self._codes(frame, n) for n in self.categories_}
        return lambda at: self._encode(numbers[at], {name: own[at] for name, own in codes.items()})

    def _encode(self, numbers: Floats, codes: dict[Any, Ints]) -> Matrix:
        numbers = np.array(numbers, order="C")
        if self.impute:
            np.copyto(numbers, self.centre_, where=np.isnan(numbers))
        if self.scale:
            numbers -= self.centre_
            numbers /= self.scale_
        blocks = [numbers, *(self._indicators(own, name) for name, own in codes.items())]
        if self.sparse_output_:
            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        return np.ascontiguousarray(np.hstack(blocks)) if self.categories_ else numbers

    def _is_plain(self, X: Table) -> bool:
        """A matrix of ordinary numbers, which need not go through pandas."""
        expected = not (self.categories_ or self.dates_ or self.sparse_output_)
        matrix = type(X) is np.ndarray and X.dtype == float and X.flags.c_contiguous
        fits = expected and matrix and X.shape[1:] == (len(self.numeric_),)
        return fits and X.min() > -1e50 and X.max() < 1e50

    def _sparse_rows(self, X: Table) -> Matrix:
        rows = sparse.csr_array(X if sparse.issparse(X) else np.asarray(X), dtype=float, copy=True)
        rows.sum_duplicates()
        if not np.isfinite(rows.data).all():
            column = rows.indices[(~np.isfinite(rows.data)).argmax()]
            raise ValueError(f"Column {column} of the sparse matrix has NaN or infinite values.")
        return rows

    def _numbers(self, frame: pd.DataFrame) -> Floats:
        if len(frame) and set(frame.dtypes) == {FLOAT} and self._reads_all_as_numbers(frame):
            numbers = frame.to_numpy()
            if max(np.fmax.reduce(numbers, None), -np.fmin.reduce(numbers, None)) <= MAX_MAGNITUDE:
                return numbers
        numbers = np.empty((len(frame), len(self.numeric_)), order="F")
        for j, name in enumerate(self.numeric_):
            column = frame[name]
            if (column.dtype.kind == "M") != (name in self.dates_) and column.notna().any():
                was = "dates" if name in self.dates_ else "numbers"
                raise ValueError(
                    f"Column {name!r} held {was} in training, but here it has "
                    f"{listing(map(spell, column.dropna().unique()[:3]))}."
                )
            numbers[:, j] = _as_numbers(column, name)
        return numbers

    def _reads_all_as_numbers(self, frame: pd.DataFrame) -> bool:
        return not self.dates_ and list(frame.columns) == list(self.numeric_)

    def _codes(self, frame: pd.DataFrame, name: Any) -> Any:
        """Positions among the training categories; -1 for a missing or new one."""
        codes, distinct = pd.factorize(frame[name])
        positions = np.array([*positions_among(self.categories_[name], distinct.tolist()), -1])
        new, known = distinct[positions[:-1] < 0], self.categories_[name]
        if OTHER in known:
            positions[:-1][positions[:-1] < 0] = known.index(OTHER)
        elif len(new):
            shown = (
                f": {listing(new)}" if len(distinct) <= FEW_LEVELS else ""
            )  # or they may be names
            warn(
                f"Column {name!r} has values that training did not, which count as missing{shown}.",
                DataWarning,
            )
        return positions[codes]

    def _indicators(self, codes: Ints, name: Any) -> Matrix:
        shares = self.category_shares_[name]
        known = np.flatnonzero(codes >= 0)
        block = sparse.csr_array(
            (np.ones(len(known)), (known, codes[known])), shape=(len(codes), len(shares))
        )
        if not self.sparse_output_:
            block = block.toarray()
            block[codes < 0] = shares if self.impute else np.nan
        return block[:, 1:] if len(shares) == 2 else block


def sliced(rows: Matrix) -> Callable[[slice], Matrix]:
    return lambda at: rows if at == ALL_ROWS else rows[at]  # a sparse matrix's slice is a copy


def word_weights(vocabulary: list[str] | None = None) -> TfidfVectorizer:
    """Saved models rest on these settings, so none is left to scikit-learn's defaults."""
    return TfidfVectorizer(
        vocabulary=vocabulary,
        lowercase=True,
        token_pattern=r"(?u)\b\w\w+\b",
        sublinear_tf=True,
        norm="l2",
    )


def _categories(column: pd.Series) -> list[Any]:
    """Among many, the rare ones are pooled: they teach little, and could identify a person."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        report_numbers_as_text(column)
    counts = merge_spellings(column, f"Column {column.name!r}").value_counts()
    counts = counts[counts > 0]
    common = counts[counts >= FEWEST_ROWS] if len(counts) > FEW_LEVELS else counts
    return sorted(map(plain, common.index), key=str) + [OTHER] * (len(common) < len(counts))


def _as_frame(X: Table) -> pd.DataFrame:
    if X.ndim > 2:
        raise ValueError(f"X must have one or two dimensions, but its shape is {X.shape}.")
    return pd.DataFrame(X.to_frame(0) if isinstance(X, pd.Series) else X, copy=False)


def _is_numeric(column: pd.Series) -> bool:
    if column.dtype == object:
        return all(isinstance(value, Real | np.bool_) for value in column.dropna().unique())
    return column.dtype.kind in "biufmM"


def _is_free_text(column: pd.Series) -> bool:
    return not (isinstance(column.dtype, pd.CategoricalDtype) or _is_numeric(column))


def _texts(X: Table) -> pd.Series:
    if X.ndim != 1:
        raise ValueError(f"The model was fitted on one text for each row, not shape {X.shape}.")
    return pd.Series(X).fillna("").astype(str)


def _as_numbers(column: pd.Series, name: Any) -> Floats:
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    if column.dtype.kind not in "biuf":
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        text = column[numbers.isna() & column.notna()].unique()
        if len(text):
            raise ValueError(
                f"Column {name!r} was numeric in training, but here it has {listing(text)}."
            )
        column = numbers
    values = column.to_numpy(dtype=float, na_value=np.nan)
    refuse_rows(f"Column {name!r}", "infinite", np.isinf(values))
    advice = "If that is a code for no value, make it missing."
    refuse_rows(f"Column {name!r}", f"past ±{MAX_MAGNITUDE:g}", abs(values) > MAX_MAGNITUDE, advice)
    return values
