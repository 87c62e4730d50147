"""Class probabilities from decision trees that are stored as flat arrays."""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.stdint cimport UINT32_MAX, int32_t, int64_t, uint32_t

from .bounds cimport all_within_32, rises_within, within


cdef extern from "forests.h" nogil:
    uint32_t ordered(double value) noexcept
    ctypedef struct Nodes:
        const uint32_t* columns
        const uint32_t* thresholds
        const uint32_t* lefts
    void find_leaves(Nodes tree, uint32_t root, const uint32_t* block, size_t n, uint32_t* leaves,
                     uint32_t* walking) noexcept


cdef enum:
    MOST_ROWS = 4080     # of a block; no power of two, or its columns would share cache sets
    MOST_CELLS = 4_000_000


cdef struct Rows:
    Py_ssize_t height, width
    const double* values
    const int64_t* starts    # NULL for a dense matrix
    const int32_t* columns


cdef class Trees:
    """The trees that start at `roots`, checked once so that no step of a row needs a check.

    A node sends a row to `links[node, 0]` if its value in `columns[node]`, in single precision, is
    at most the threshold, and otherwise to `links[node, 1]`; children come after their parents. A
    leaf has column -1, and its links are where its entries in `labels` and `shares` start and end.
    """

    # Here the roots come first, and then each node's two children side by side.
    cdef uint32_t[::1] columns, thresholds, lefts
    cdef int32_t[::1] sole_classes    # of a leaf that has one, or -1
    cdef const int32_t[:, ::1] entries
    cdef const int32_t[::1] labels
    cdef const float[::1] shares
    cdef const int64_t[::1] used    # the columns that a block holds; one more takes all others
    cdef Py_ssize_t classes, trees, block_rows

    def __init__(
        self, const int64_t[::1] roots, const int32_t[::1] columns, const float[::1] thresholds,
        const int32_t[:, ::1] links, const int32_t[::1] labels, const float[::1] shares,
        Py_ssize_t classes,
    ):
        cdef Py_ssize_t i, node, count = columns.shape[0], entries = labels.shape[0]
        cdef bint sound = (
            thresholds.shape[0] == links.shape[0] == count and links.shape[1] == 2
            and roots.shape[0] + 2 * count < UINT32_MAX
            and shares.shape[0] == entries > 0 and roots.shape[0] > 0 and within(roots, 0, count)
            and all_within_32(&labels[0], entries, 0, classes)
        )
        for i in range(count if sound else 0):
            if columns[i] == -1:
                sound &= 0 <= links[i, 0] < links[i, 1] <= entries
            else:
                sound &= columns[i] >= 0 and i < links[i, 0] < count and i < links[i, 1] < count
        if not sound:
            raise ValueError("The forest's arrays are damaged: a link points outside them.")
        self.labels, self.shares = np.array(labels), shares
        self.classes, self.trees = classes, roots.shape[0]
        inner = np.asarray(columns) >= 0
        order = np.concatenate([roots, np.asarray(links)[inner].ravel()])
        self.used, places = np.unique(np.maximum(columns, 0).astype(np.int64), return_inverse=True)
        self.block_rows = min(MOST_CELLS // len(self.used) // 32 * 32 + 16, MOST_ROWS)
        cdef const int64_t[::1] source = order, place = places.astype(np.int64)
        cdef const int64_t[::1] left = self.trees + 2 * (np.cumsum(inner, dtype=np.int64) - 1)
        self.entries = np.asarray(links)[order]
        self.columns, self.thresholds, self.lefts = np.empty((3, len(order)), dtype=np.uint32)
        self.sole_classes = np.full(len(order), -1, dtype=np.int32)
        for i in range(source.shape[0]):
            node = source[i]
            self.columns[i] = place[node] * self.block_rows
            self.thresholds[i] = UINT32_MAX if columns[node] == -1 else ordered(thresholds[node])
            self.lefts[i] = i if columns[node] == -1 else left[node]
            if columns[node] == -1 and links[node, 1] == links[node, 0] + 1:
                self.sole_classes[i] = labels[links[node, 0]] if shares[links[node, 0]] == 1 else -1

    def dense_votes(self, const double[:, ::1] values, int threads):
        """Each row's sum, over the trees, of its leaf's class shares."""
        return self.votes(Rows(values.shape[0], values.shape[1], &values[0, 0], NULL, NULL), threads)

    def sparse_votes(
        self, const double[::1] values, const int32_t[::1] columns, const int64_t[::1] starts,
        Py_ssize_t width, int threads,
    ):
        """As `dense_votes`, from the three arrays of a CSR matrix without repeated entries."""
        if not rises_within(starts, min(values.shape[0], columns.shape[0])):
            raise ValueError("The sparse matrix is malformed: its indptr falls, or passes its entries.")
        cdef Rows rows = Rows(starts.shape[0] - 1, width, NULL, &starts[0], NULL)
        if starts[rows.height]:
            rows.values, rows.columns = &values[0], &columns[0]
        if not all_within_32(rows.columns, starts[rows.height], 0, width):
            raise ValueError(f"The sparse matrix is malformed: an index is not in 0 to {width - 1}.")
        return self.votes(rows, threads)

    cdef object votes(self, Rows rows, int threads):
        cdef Py_ssize_t b, used = self.used.shape[0], size = self.block_rows
        if self.used[used - 1] >= rows.width:
            raise ValueError(f"The forest is damaged, or reads more than {rows.width} columns.")
        places = np.full(rows.width, used * size)
        places[self.used] = np.arange(used) * size
        cdef const int64_t[::1] place = places
        result = np.zeros((rows.height, self.classes))
        cdef double[:, ::1] out = result
        cdef uint32_t[:, ::1] blocks = np.full((threads, (used + 1) * size), ordered(0), np.uint32)
        cdef Py_ssize_t count = ((rows.height - 1) // (size * threads) + 1) * threads
        size = max((rows.height - 1) // count + 1, 1)  # all alike
        for b in prange(
            (rows.height + size - 1) // size, nogil=True, num_threads=threads, schedule="dynamic"
        ):
            self.vote(
                rows, b * size, min(size, rows.height - b * size), &place[0],
                &blocks[threadid(), 0], &out[b * size, 0],
            )
        return result

    cdef void vote(
        self, Rows rows, Py_ssize_t first, Py_ssize_t n, const int64_t* place, uint32_t* block,
        double* out,
    ) noexcept nogil:
        """A block is stored column by column. For sparse rows it is all zeros before and after."""
        cdef Py_ssize_t tree, i, j, classes = self.classes
        cdef const int32_t* sole = &self.sole_classes[0]
        cdef const int32_t* entries = &self.entries[0, 0]
        cdef const int32_t* labels = &self.labels[0]
        cdef const float* shares = &self.shares[0]
        cdef uint32_t leaves[MOST_ROWS]
        cdef uint32_t walking[MOST_ROWS]
        cdef Nodes nodes = Nodes(&self.columns[0], &self.thresholds[0], &self.lefts[0])
        for i in range(n):
            if rows.starts == NULL:
                for j in range(rows.width):
                    block[place[j] + i] = ordered(rows.values[(first + i) * rows.width + j])
            else:
                for j in range(rows.starts[first + i], rows.starts[first + i + 1]):
                    block[place[rows.columns[j]] + i] = ordered(rows.values[j])
        for tree in range(self.trees):
            find_leaves(nodes, tree, block, n, leaves, walking)
            for i in range(n):
                if sole[leaves[i]] >= 0:
                    out[i * classes + sole[leaves[i]]] += 1
                    continue
                for j in range(entries[2 * <size_t> leaves[i]], entries[2 * <size_t> leaves[i] + 1]):
                    out[i * classes + labels[j]] += shares[j]
        for i in range(n if rows.starts != NULL else 0):
            for j in range(rows.starts[first + i], rows.starts[first + i + 1]):
                block[place[rows.columns[j]] + i] = ordered(0)
