"""Representations: features of a row whose mean describes a sample."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY
from itertools import islice
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from pyquant._ext.binning import bin_codes
from pyquant._typing import Floats, Ints, Matrix
from pyquant.data.checks import check_choice, check_count
from pyquant.data.parameters import with_options
from pyquant.design.labelled import Labelled
from pyquant.design.samples import indicator_rows
from pyquant.limits import MAX_BINS, MAX_DENSE_CELLS

MAX_CLASS_MEANS = 50_000_000  # classes × the width of a representation


class Representation(BaseEstimator):
    """A subclass needs `source` and `transform`, and `fit` if it learns anything.

    Attributes
    ----------
    source : str
        What `transform` takes: a classifier's "label" codes, "probability" or "decision" columns,
        the "features" standardised, or the "raw-features" with NaN where missing.
    """

    @property
    def source(self) -> str:
        return "probability"

    def check(self) -> None:
        """Refuse bad options, before any classifier is fitted."""

    def fit(self, data: Labelled) -> Self:
        """Learn from labelled rows; `data.X` is of the kind that `source` names."""
        return self

    def transform(self, rows: Matrix) -> Matrix:
        """A dense or CSR matrix with a row for each row."""
        raise NotImplementedError

    def held_out(self, data: Labelled) -> Matrix:
        """The features of the rows given to `fit`, as those of new rows would be."""
        return self.transform(data.X)

    def edges(self, width: int) -> Ints:
        """Where blocks of features, such as histograms, start and end."""
        return np.array([0, width])

    def summarise(self, means: Floats) -> Floats:
        """A linear map of the last axis that is cheaper on the means than on every row."""
        return means

    def pull_back(self, coefficients: Floats) -> Floats:
        """The transpose of `summarise`."""
        return coefficients


class Labels(Representation):
    """Indicators of the predicted class. With least squares this is ACC."""

    @property
    def source(self) -> str:
        return "label"

    def fit(self, data: Labelled) -> Self:
        self.n_classes_ = data.n_classes
        return self

    def transform(self, rows: Matrix) -> Matrix:
        return indicator_rows(rows, self.n_classes_)


class Posteriors(Representation):
    """The classifier's probabilities. With least squares this is PACC."""

    def transform(self, rows: Matrix) -> Matrix:
        return rows


class AboveShares(Representation):
    """Whether each probability exceeds its class's training share, as in Friedman's method.

    References
    ----------
    Friedman (2014). Class counts in future unlabeled samples. Presentation at the MIT CSAIL Big
    Data Event.
    """

    def fit(self, data: Labelled) -> Self:
        self.shares_ = data.shares
        return self

    def transform(self, rows: Matrix) -> Matrix:
        return (rows > self.shares_).astype(float)


class RawMeans(Representation):
    """The features themselves, standardised, so that their means are matched."""

    @property
    def source(self) -> str:
        return "features"

    def transform(self, rows: Matrix) -> Matrix:
        return rows


@with_options
class Histogram(Representation):
    """Equal-width histograms of each probability or of each feature.

    Probabilities are binned on [0, 1]; of two classes' only the second's is needed. Features are
    binned over their training range, with open-ended outer bins and one more for missing values.
    Features that are constant in training are left out.

    Parameters
    ----------
    bins : int or sequence of int
        With several counts, each column gets a histogram for each. At most 10,000 in all.
    cumulative : bool
        Compare cumulative histograms.
    on : "scores" or "features"
        The classifier's probabilities, or the features.
    """

    bins: Any = 8
    _: KW_ONLY
    on: str = "scores"
    cumulative: bool = False

    @property
    def source(self) -> str:
        check_choice("on", self.on, ("scores", "features"))
        return "probability" if self.on == "scores" else "raw-features"

    def check(self) -> None:
        bin_counts(self.bins)
        check_choice("cumulative", self.cumulative, (True, False))

    def fit(self, data: Labelled) -> Self:
        self.bin_counts_ = bin_counts(self.bins)
        self.columns_, low, high = self._ranges(data)
        check_width(data.n_classes, len(self.columns_), sum(self.bin_counts_))
        # Rows go once into the cells between the cuts of all counts. A bin is a run of cells.
        fractions = [np.arange(count) / count for count in self.bin_counts_]
        cuts, missing = np.unique(np.concatenate(fractions)), self.on == "features"
        self.cuts_ = (low[:, None] + (high - low)[:, None] * cuts[1:]).ravel()
        self.starts_ = np.arange(len(self.columns_) + 1) * (len(cuts) - 1)
        self.n_cells_ = len(self.columns_) * (len(cuts) + missing)
        offsets = np.arange(0, self.n_cells_, len(cuts) + missing)[:, None]
        self.first_cells_ = [
            (offsets + np.searchsorted(cuts, [*own, 1.0] if missing else own)).ravel()
            for own in fractions
        ]
        widths = np.repeat(self.bin_counts_, len(self.columns_)) + missing
        self.edges_ = np.concatenate([[0], np.cumsum(widths)])
        return self

    def _ranges(self, data: Labelled) -> tuple[Ints, Floats, Floats]:
        if self.on == "features":
            return varying_columns(dense(data.X))
        columns = np.arange(data.n_classes == 2, data.n_classes)
        return columns, np.zeros(len(columns)), np.ones(len(columns))

    def transform(self, rows: Matrix) -> Matrix:
        codes = bin_codes(dense(rows), self.columns_, self.cuts_, self.starts_, self.on != "scores")
        return indicator_rows(codes, self.n_cells_)

    def edges(self, width: int) -> Ints:
        return self.edges_

    def summarise(self, means: Floats) -> Floats:
        if len(self.bin_counts_) > 1:
            merged = [np.add.reduceat(means, first, axis=-1) for first in self.first_cells_]
            means = np.concatenate(merged, axis=-1)
        if not self.cumulative:
            return means
        blocks = np.split(means, self.edges_[1:-1], axis=-1)
        return np.concatenate([block.cumsum(axis=-1) for block in blocks], axis=-1)

    def pull_back(self, coefficients: Floats) -> Floats:
        if self.cumulative:
            blocks = np.split(coefficients, self.edges_[1:-1], axis=-1)
            sums = [block[..., ::-1].cumsum(axis=-1)[..., ::-1] for block in blocks]
            coefficients = np.concatenate(sums, axis=-1)
        parts = np.split(coefficients, self.edges_[:: len(self.columns_)][1:-1], axis=-1)
        spread = [
            part.repeat(np.diff(first, append=self.n_cells_), axis=-1)
            for part, first in zip(parts, self.first_cells_, strict=True)
        ]
        return np.sum(spread, axis=0)


class ScoreRanks(Representation):
    """The empirical distribution of the second class's margin over the first, without bins.

    Each distinct training score is a cell, and so is each gap beside one.
    """

    @property
    def source(self) -> str:
        return "decision"

    def fit(self, data: Labelled) -> Self:
        if data.n_classes != 2:
            raise ValueError(f"ScoreRanks is for two classes, but there are {data.n_classes}.")
        distinct = np.unique(data.X[:, 1] - data.X[:, 0])
        self.cuts_ = np.column_stack([distinct, np.nextafter(distinct, np.inf)]).ravel()
        return self

    def transform(self, rows: Matrix) -> Matrix:
        margins, starts = dense(rows[:, 1:] - rows[:, :1]), np.array([0, len(self.cuts_)])
        codes = bin_codes(margins, np.array([0]), self.cuts_, starts, False)
        return indicator_rows(codes, len(self.cuts_) + 1)


def bin_counts(bins: Any) -> list[int]:
    several = isinstance(bins, Iterable) and not isinstance(bins, str)
    if isinstance(bins, Iterator):
        raise ValueError("bins must be a count or a list of counts, not an iterator.")
    given = islice(bins, MAX_BINS) if several else [bins]
    counts = [check_count("bins", count, 2, MAX_BINS) for count in given]
    if not counts:
        raise ValueError("bins is empty.")
    if sum(counts) > MAX_BINS:
        raise ValueError(f"The counts in bins add up to more than the limit of {MAX_BINS:,}.")
    return counts


def check_width(n_classes: int, n_columns: int, per_column: int) -> None:
    if n_classes * n_columns * per_column > MAX_CLASS_MEANS:
        raise ValueError(
            f"{n_classes:,} classes × {n_columns:,} columns × {per_column:,} bins or splines is "
            f"past the limit of {MAX_CLASS_MEANS:,}. Use fewer bins, or PACC."
        )


def varying_columns(values: Floats) -> tuple[Ints, Floats, Floats]:
    """The positions of the columns that are not constant, and their least and greatest values."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    columns = np.flatnonzero(low < high)
    if not len(columns):
        raise ValueError("Every feature is constant in the training rows.")
    return columns, low[columns], high[columns]


def dense(rows: Matrix) -> Floats:
    """A C-ordered array of floats, unless a sparse matrix is too large to become one."""
    if not sparse.issparse(rows):
        return np.ascontiguousarray(rows, dtype=float)
    if rows.shape[0] * rows.shape[1] > MAX_DENSE_CELLS:
        raise ValueError(
            f"This method needs dense features, and {rows.shape[0]:,} × {rows.shape[1]:,} is past "
            f"the limit of {MAX_DENSE_CELLS:,} cells. Use a method that takes a classifier."
        )
    return rows.toarray().astype(float, copy=False)
