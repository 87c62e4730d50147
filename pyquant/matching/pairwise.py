"""Each class's mean kernel or mean distance to a row, in blocks: no matrix of all pairs exists."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances
from sklearn.utils import gen_batches

from pyquant._ext.pairwise import distance_sums, exponential_sums
from pyquant._threads import thread_count
from pyquant._typing import Array, Floats, Ints, Matrix
from pyquant.data.checks import check_number
from pyquant.design.labelled import Labelled

DISTANCES = ("euclidean", "manhattan")
KERNELS = {"gaussian": "sqeuclidean", "laplacian": "manhattan"}  # and the distance in each
WORK_PER_CALL = 2_000_000_000  # arithmetic operations until Ctrl-C is noticed
PAIRS_PER_BLOCK = 1_000_000
ROWS_FOR_MEDIAN = 500


class Centres:
    """Labelled rows, sorted by class, with which other rows are compared.

    Parameters
    ----------
    rows : (centres, width), dense or CSR
    labels : (centres,)
    weights : (centres,)
        Positive, and summing to one in each class.
    units : (centres,) or None
        The sampling unit of each row. The methods' `rows=None` stands for the centres themselves,
        in their original order, each compared only with those of other units.
    """

    def __init__(
        self,
        rows: Matrix,
        labels: Ints,
        weights: Floats,
        units: Ints | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.order = np.argsort(labels, kind="stable")
        self.rows = _as_floats(rows[self.order])
        self.labels, self.weights = labels[self.order], weights[self.order]
        self.units = self.order if units is None else units[self.order].astype(np.int64)
        self.starts = np.concatenate([[0], np.cumsum(np.bincount(labels))])
        self.n_jobs = n_jobs

    @classmethod
    def of(cls, data: Labelled, n_jobs: int | None = None) -> Self:
        return cls(data.X, data.labels, data.within_class_weights, data.design.clusters, n_jobs)

    def mean_distances(self, rows: Matrix | None, distance: str) -> Floats:
        """Of shape (rows, classes)."""
        parts = []
        for block, units, threads in self._blocks(rows):
            if sparse.issparse(block):
                terms = self._sparse_distances(block, distance, units, 0) * self.weights
                parts.append(np.add.reduceat(terms, self.starts[:-1], axis=1))
                continue
            centres = self.rows, self.weights, self.starts
            parts.append(
                distance_sums(block, *centres, distance == "euclidean", units, self.units, threads)
            )
        return np.concatenate(parts) if rows is not None else self._held_out(np.concatenate(parts))

    def mean_kernels(
        self, rows: Matrix | None, kernel: str, bandwidth: float, single: bool = False
    ) -> Floats:
        """Means of exp(−‖x − c‖²/2h²), "gaussian", or exp(−‖x − c‖₁/h), "laplacian"."""
        relative, logs = self.scaled_kernels(rows, kernel, bandwidth, single)
        return relative * np.exp(logs)[:, None]

    def scaled_kernels(
        self, rows: Matrix | None, kernel: str, bandwidth: float, single: bool = False
    ) -> tuple[Floats, Floats]:
        """`mean_kernels` as (rows, classes) times the exp of (rows,), which cannot underflow.

        `single` rounds the coordinates and the terms to single precision, for twice the speed.
        """
        squared, precision = kernel == "gaussian", np.float32 if single else np.float64
        scale = (np.sqrt(0.5 / np.log(2)) if squared else 1 / np.log(2)) / bandwidth
        heaviest = self.weights.max()
        offsets = np.log2(heaviest / self.weights).astype(precision)
        centres = (self.rows * scale).astype(precision, copy=False)
        parts = []
        for block, units, threads in self._blocks(rows):
            if sparse.issparse(block):
                distances = self._sparse_distances(block, KERNELS[kernel], units, np.inf)
                parts.append(self._sum_powers(distances * scale ** (1 + squared) + offsets))
                continue
            parts.append(
                exponential_sums(
                    block, scale, centres, offsets, self.starts, squared, units, self.units, threads
                )
            )
        sums, exponents = (
            parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        )
        logs = np.log(heaviest) - np.log(2) * exponents
        return (sums, logs) if rows is not None else (self._held_out(sums), logs[self._positions])

    def held_out_means(self, values: Floats) -> Floats:
        """Class means of one value for each centre, as each centre sees them."""
        weighted = self.weights * values[self.order]
        return self._held_out(np.bincount(self.labels, weighted) - self._in_own_unit(weighted))

    def _blocks(self, rows: Matrix | None) -> Iterator[tuple[Matrix, Ints | None, int]]:
        """Some rows, their units if they are centres, and the threads that they are worth."""
        whole = self.rows if rows is None else _as_floats(rows)
        count, width = self.rows.shape
        work = count * (width + 10)
        size = PAIRS_PER_BLOCK // count + 1 if sparse.issparse(whole) else rows_per_call(work)
        for part in gen_batches(whole.shape[0], size):
            threads = thread_count(self.n_jobs, (part.stop - part.start) * work / 8)
            yield whole[part], self.units[part] if rows is None else None, threads

    def _sparse_distances(
        self, rows: Matrix, distance: str, units: Ints | None, left_out: float
    ) -> Floats:
        distances = distance_matrix(rows, self.rows, distance)
        if units is not None:
            distances[units[:, None] == self.units] = left_out
        return distances

    def _sum_powers(self, exponents: Floats) -> tuple[Floats, Floats]:
        least = exponents.min(axis=1, initial=1e300)
        return np.add.reduceat(np.exp2(least[:, None] - exponents), self.starts[:-1], axis=1), least

    @cached_property
    def _positions(self) -> Array:
        return np.argsort(self.order)

    def _in_own_unit(self, values: Floats) -> Floats:
        """Totals by class, of shape (centres, classes)."""
        return sparse.csr_array((values, (self.units, self.labels)))[self.units].toarray()

    def _held_out(self, sums: Floats) -> Floats:
        """Means over what is left of each class. A class with nothing left gets the row's mean."""
        left_out = self._in_own_unit(self.weights)
        known = left_out < 1 - 1e-9
        means = np.divide(sums, 1 - left_out, out=np.zeros_like(sums), where=known)
        neutral = means.sum(axis=1) / np.maximum(known.sum(axis=1), 1)
        return np.where(known, means, neutral[:, None])[self._positions]


def rows_per_call(work_per_row: int) -> int:
    return max(256, WORK_PER_CALL // work_per_row)


def distance_matrix(rows: Matrix, centres: Matrix, distance: str) -> Floats:
    """For few rows or few centres, dense or sparse."""
    if distance == "sqeuclidean":  # under that name scikit-learn takes no sparse rows
        return pairwise_distances(rows, centres, "euclidean", squared=True)
    return pairwise_distances(rows, centres, distance)


def median_distance(rows: Matrix, distance: str = "euclidean") -> float:
    """The median distance between unequal rows, among up to 500 that are evenly spaced."""
    some = _as_floats(rows[:: -(-rows.shape[0] // ROWS_FOR_MEDIAN)])
    if not sparse.issparse(some):
        some = some - some.mean(axis=0)  # inner products round less about the mean
    distances = distance_matrix(some, some, distance)
    apart = distances[distances > 1e-6 * distances.max()]
    return float(np.median(apart)) if len(apart) else 1.0


def check_bandwidth(bandwidth: float) -> float:
    """Within these limits, squared distances in bandwidths do not overflow."""
    return check_number("bandwidth", bandwidth, 1e-12, 1e30)


def _as_floats(rows: Matrix) -> Matrix:
    if not sparse.issparse(rows):
        return np.ascontiguousarray(rows, dtype=float)
    # scikit-learn's Manhattan distance takes only 32-bit indices.
    indices, starts = sparse.safely_cast_index_arrays(rows, np.int32)
    return sparse.csr_array((rows.data, indices, starts), shape=rows.shape, dtype=float)
