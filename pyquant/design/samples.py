"""Samples as weight vectors over rows: the one form in which every estimate is asked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from pyquant._ext.means import dense_means, sparse_means
from pyquant._ext.positions import checked_positions
from pyquant._threads import thread_count
from pyquant._typing import Array, Floats, Ints, Matrix


@dataclass(frozen=True, eq=False)
class Samples:
    """A batch of weight vectors, stored like the rows of a CSR matrix.

    Attributes
    ----------
    offsets : (samples + 1,)
        Sample s owns the entries from `offsets[s]` to `offsets[s + 1]`.
    rows : (entries,) or None
        Row positions in 32 bits, which may repeat. None: each sample runs over all rows in order.
    weights : (entries,) or None
        None: all ones. Their scale means nothing.
    sizes : (samples,)
        Effective sample sizes, for methods with a prior.
    n_jobs : int or None
        The threads that kernels may spend on this batch.
    """

    offsets: Ints
    rows: Array | None
    weights: Floats | None
    sizes: Floats
    n_jobs: int | None = None

    @classmethod
    def whole(cls, n_rows: int, n_jobs: int | None = None) -> Self:
        """One sample that holds every row once."""
        return cls(np.array([0, n_rows]), None, None, np.array([float(n_rows)]), n_jobs)

    @classmethod
    def weighted(cls, weights: Floats, size: float, n_jobs: int | None = None) -> Self:
        """One sample for each row of `weights`, or one for a vector; all of effective `size`."""
        weights = np.ascontiguousarray(np.atleast_2d(weights), dtype=float)
        count, n_rows = weights.shape
        offsets = np.arange(count + 1) * n_rows
        return cls(offsets, None, weights.ravel(), np.full(count, float(size)), n_jobs)

    @classmethod
    def from_positions(cls, samples: Any, n_rows: int, n_jobs: int | None = None) -> Self:
        """From a matrix of row positions, or any iterable of arrays of them."""
        is_matrix = isinstance(samples, np.ndarray) and samples.ndim == 2 and samples.size > 0
        parts = [np.asarray(samples)[0]] if is_matrix else [np.asarray(own) for own in samples]
        for number, part in enumerate(parts):
            if part.size == 0:
                raise ValueError(f"Sample {number} is empty: it has no rows.")
            if part.ndim != 1 or part.dtype.kind not in "iu":
                raise ValueError(
                    f"Each sample must be an array of integer row positions, but sample {number} "
                    f"has shape {part.shape} and type {part.dtype}."
                )
        if not parts:
            raise ValueError("samples is empty.")
        if is_matrix:
            given, lengths = samples, np.full(len(samples), samples.shape[1])
        else:
            given = np.concatenate(parts, dtype=np.int64)[None]
            lengths = np.array([part.size for part in parts])
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        given = np.require(given, np.int64, ["A", "E"])
        if (rows := checked_positions(given, n_rows)) is None:
            entry = int(((given < 0) | (given >= n_rows)).argmax())
            raise ValueError(
                f"Sample {np.searchsorted(offsets, entry, 'right') - 1} has row position "
                f"{given.flat[entry]}, outside 0 to {n_rows - 1}."
            )
        return cls(offsets, rows, None, lengths.astype(float), n_jobs)

    def without(self, marked: Any) -> Self:
        """With no weight on the marked rows, for samples made `from_positions`."""
        weights = (~marked)[self.rows].astype(float)
        sizes = np.add.reduceat(weights, self.offsets[:-1])
        if not sizes.all():
            raise ValueError(f"Sample {sizes.argmin()} has only blank rows.")
        return type(self)(self.offsets, self.rows, weights, sizes, self.n_jobs)

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def entries(self) -> int:
        return int(self.offsets[-1])

    def threads(self, work: float) -> int:
        """Threads worth using for `work` operations spread over the samples."""
        return min(len(self), thread_count(self.n_jobs, work))

    def part(self, first: int, last: int) -> Self:
        """The samples from `first` up to `last`, without a copy of their entries."""
        offsets = self.offsets[first : last + 1]
        entries = slice(offsets[0], offsets[-1])
        return type(self)(
            offsets - offsets[0],
            None if self.rows is None else self.rows[entries],
            None if self.weights is None else self.weights[entries],
            self.sizes[first:last],
            self.n_jobs,
        )

    def batches(self, size: int) -> Iterator[Self]:
        return (self.part(first, first + size) for first in range(0, len(self), size))

    def __iter__(self) -> Iterator[tuple[Ints, Floats]]:
        """Each sample's row positions and weights, for methods that have no batched form."""
        for one in self.batches(1):
            rows = np.arange(one.entries) if one.rows is None else one.rows
            yield rows, np.ones(one.entries) if one.weights is None else one.weights

    def means(self, features: Matrix) -> Floats:
        """Weighted means of dense or CSR row features, of shape (samples, width)."""
        return self._means(features, None, 1)[:, 0]

    def class_means(self, features: Matrix, labels: Ints, n_classes: int) -> Floats:
        """Weighted means within each class, of shape (samples, classes, width)."""
        return self._means(features, labels, n_classes)

    def _means(self, features: Matrix, labels: Ints | None, n_classes: int) -> Floats:
        n_rows, width = features.shape
        if self.rows is None and self.offsets[1] != n_rows:
            raise ValueError(f"The features have {n_rows} rows, the sample {self.offsets[1]}.")
        if not sparse.issparse(features):
            values = np.ascontiguousarray(features, dtype=float)
            return dense_means(values, self, labels, n_classes, self.threads(self.entries * width))
        return sparse_means(
            np.ascontiguousarray(features.data, dtype=float),
            features.indices.astype(np.int32, copy=False),
            features.indptr.astype(np.int64, copy=False),
            width,
            self,
            labels,
            n_classes,
            self.threads(self.entries * features.nnz / n_rows),
        )


def indicator_rows(codes: Any, width: int) -> Matrix:
    """CSR rows with a one in each column that `codes`, of shape (rows,) or (rows, c), names."""
    per_row = codes.size // len(codes)
    starts = np.arange(0, codes.size + 1, per_row, dtype=np.int32 if codes.size < 2**31 else None)
    return sparse.csr_array((np.ones(codes.size), codes.ravel(), starts), shape=(len(codes), width))
