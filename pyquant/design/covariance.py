"""A covariance matrix in factored form, whose size grows with the groups and not their square."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from pyquant._typing import Floats, Matrix

SMALL = 64  # estimates, up to which a matrix is simply kept
RANKS = (24, 96, 384)


@dataclass(frozen=True, eq=False)
class Covariance:
    """`local` + Σ sign × F F', over `signs` and `factors`.

    `local` is sparse, and mostly has a block for each group. What groups share, such as the
    training rows, is in the factors, each dense or sparse with a row for each estimate.
    """

    local: Matrix
    factors: tuple[Matrix, ...] = ()
    signs: tuple[float, ...] = ()

    @classmethod
    def of(cls, matrix: Any) -> Self:
        return matrix if isinstance(matrix, cls) else cls(sparse.csr_array(matrix))

    @classmethod
    def of_variances(cls, variances: Floats) -> Self:
        return cls.of(sparse.diags_array(np.asarray(variances, dtype=float)))

    @classmethod
    def of_blocks(cls, blocks: Iterable[Floats]) -> Self:
        return cls.of(sparse.block_diag(list(blocks)))

    @classmethod
    def of_factor(cls, factor: Matrix) -> Self:
        n, rank = factor.shape
        if n <= SMALL or n * n <= (factor.nnz if sparse.issparse(factor) else n * rank):
            return cls.of(factor @ factor.T)
        return cls(sparse.csr_array((n, n)), (factor,), (1.0,))

    @classmethod
    def of_replicates(cls, replicates: Floats) -> Self:
        """From rows of estimates. One that is NaN is left out."""
        known = ~np.isnan(replicates)
        counts = known.sum(axis=0)
        means = np.nansum(replicates, axis=0) / np.maximum(counts, 1)
        deviations = np.where(known, replicates - means, 0) / np.sqrt(np.maximum(counts - 1, 1))
        return cls.of_factor(deviations.T)

    @classmethod
    def of_wide_factor(cls, factor: Floats, block: int) -> Self:
        """By its main directions. The diagonal blocks, of that size, stay exact."""
        if len(factor) <= max(SMALL, 3 * block):
            return cls.of(factor @ factor.T)
        total = np.einsum("ij,ij->", factor, factor)
        for rank in RANKS:
            left, values, _ = randomized_svd(factor, rank, n_iter=1, random_state=0)
            if values @ values >= (1 - 1e-9) * total:
                break
        main = (left * values)[:, values**2 > 1e-12 * total]
        whole, kept = (own.reshape(len(own) // block, block, -1) for own in (factor, main))
        rest = whole @ whole.transpose(0, 2, 1) - kept @ kept.transpose(0, 2, 1)
        return cls.of_blocks(rest) + cls.of_factor(main)

    def __add__(self, other: Self) -> Self:
        factors, signs = (*self.factors, *other.factors), (*self.signs, *other.signs)
        return type(self)(self.local + other.local, factors, signs)

    def __sub__(self, other: Self) -> Self:
        return self + type(self)(-other.local, other.factors, tuple(-s for s in other.signs))

    def diagonal(self) -> Floats:
        variances = self.local.diagonal()
        for sign, factor in zip(self.signs, self.factors, strict=True):
            variances += sign * (factor * factor).sum(axis=1)
        return np.maximum(variances, 0)

    def blocks(self, size: int) -> Floats:
        """Those on the diagonal, of shape (groups, size, size)."""
        local, places = self.local.tocoo(), np.arange(size)
        found = np.zeros((local.shape[0] // size, size, size))
        own = local.row // size == local.col // size
        rows, columns = local.row[own], local.col[own]
        np.add.at(found, (rows // size, rows % size, columns % size), local.data[own])
        for sign, factor in zip(self.signs, self.factors, strict=True):
            for number, block in enumerate(found):
                part = factor[number * size : (number + 1) * size]
                product = part @ part.T
                block += sign * (product.toarray() if sparse.issparse(product) else product)
        found[:, places, places] = np.maximum(found[:, places, places], 0)
        return found

    def dense(self, rows: slice = slice(None)) -> Floats:
        matrix = self.local[rows, rows].toarray()
        for sign, factor in zip(self.signs, self.factors, strict=True):
            matrix += sign * (factor[rows] @ factor[rows].T)
        np.fill_diagonal(matrix, np.maximum(matrix.diagonal(), 0))
        return np.asarray(matrix)

    def transformed(self, matrix: Matrix) -> Self:
        """That of `matrix` times the estimates."""
        matrix = sparse.csr_array(matrix)
        if matrix.shape[0] > SMALL and np.bincount(matrix.indices).max(initial=0) > SMALL:
            # Comparisons with one reference all share its error, which a factor holds once.
            positive, negative = (
                self.of_factor(matrix @ root) for root in _block_roots(self.local)
            )
            result = positive - negative
        else:
            result = type(self).of(matrix @ self.local @ matrix.T)
        for sign, factor in zip(self.signs, self.factors, strict=True):
            part = type(self).of_factor(matrix @ factor)
            result = result + part if sign > 0 else result - part
        return result

    def mixed(self, shares: Floats) -> Self:
        """That of each row of `shares` times the groups' estimates."""
        values, vectors = np.linalg.eigh(self.dense())
        kept = values > 1e-14 * values.max()
        root = (vectors[:, kept] * np.sqrt(values[kept])).reshape(shares.shape[1], -1)
        rows = len(shares) * len(values) // shares.shape[1]
        return self.of_factor((shares @ root).reshape(rows, kept.sum()))

    def scaled(self, scales: Floats) -> Self:
        return self.transformed(sparse.diags_array(np.asarray(scales, dtype=float)))


def _block_roots(local: Matrix) -> tuple[Matrix, Matrix]:
    """P and N with P P' − N N' equal to a matrix that has blocks along its diagonal."""
    rows, columns = local.nonzero()
    reach = np.arange(local.shape[0])
    np.maximum.at(reach, rows, columns)
    ends = np.flatnonzero(np.maximum.accumulate(reach) == np.arange(len(reach))) + 1
    parts = [
        np.linalg.eigh(local[a:b, a:b].toarray()) for a, b in zip([0, *ends], ends, strict=False)
    ]
    positive, negative = (
        sparse.csr_array(sparse.block_diag([v * np.sqrt(np.maximum(s * w, 0)) for w, v in parts]))
        for s in (1, -1)
    )
    return positive, negative
