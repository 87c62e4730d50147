"""Class probabilities from decision trees that are stored as flat arrays."""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.stdint cimport INT32_MAX, UINT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from .bounds cimport all_within_32, rises_within, within
from .ordering cimport ordered


cdef extern from "forests.h" nogil:
    enum: DETAIL
    uint64_t step_to(uint32_t left, uint32_t threshold) noexcept
    void find_leaves(const uint64_t* words, size_t root, size_t ahead, size_t end,
                     const uint32_t* block, size_t n, uint32_t* leaves, uint32_t* walking) noexcept


cdef enum:
    MOST_ROWS = 4080     # of a block; no power of two, or its columns would share cache sets
    MOST_CELLS = 4_000_000


cdef struct Rows:
    Py_ssize_t height, width
    const double* values
    const int64_t* starts    # NULL for a dense matrix
    const int32_t* columns
    const uint8_t* voters    # NULL where every tree votes


cdef class Trees:
    """The trees that start at `roots`, checked once so that no step of a row needs a check.

    A node sends a row to `links[node, 0]` if its value in `columns[node]`, in single precision, is
    at most the threshold, and otherwise to `links[node, 1]`; children come after their parents. A
    leaf has column -1, and its links are where its entries in `labels` and `shares` start and end.
    """

    # A pair for each root comes first. The upper half of a leaf's detail is its class if it has just
    # one, or else `classes` more than its row of `entries`.
    cdef uint64_t[::1] words
    cdef const int64_t[::1] extents    # where each tree's words start, and the last's end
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
            and 4 * (roots.shape[0] + count) < UINT32_MAX and classes < INT32_MAX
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
        read = np.maximum(columns, 0)
        self.used = np.unique(read).astype(np.int64)
        self.block_rows = min(MOST_CELLS // len(self.used) // 20 * 20 + 10, MOST_ROWS)
        firsts = 4 * (self.trees + np.cumsum(np.append(0, inner), dtype=np.int64))
        self.extents = np.append(np.maximum.accumulate(firsts[roots]), [firsts[count]] * 2)
        cdef const int64_t[::1] left = firsts, place = np.searchsorted(self.used, read).astype(np.int64)
        cdef const int64_t[::1] source = np.append(np.repeat(roots, 2), np.asarray(links)[inner])
        cdef int32_t[:, ::1] mixed = np.empty((source.shape[0], 2), np.int32)
        cdef Py_ssize_t at, listed = 0
        self.words = np.empty(2 * source.shape[0], np.uint64)
        for i in range(source.shape[0]):
            node, at = source[i], i // 2 * 4 + i % 2
            if columns[node] >= 0:
                self.words[at] = step_to(left[node], ordered(thresholds[node]))
                self.words[at + DETAIL] = place[node] * self.block_rows
                continue
            self.words[at] = step_to(at, UINT32_MAX)
            if links[node, 1] == links[node, 0] + 1 and shares[links[node, 0]] == 1:
                self.words[at + DETAIL] = <uint64_t> labels[links[node, 0]] << 32
            else:
                self.words[at + DETAIL] = <uint64_t> (classes + listed) << 32
                mixed[listed, 0], mixed[listed, 1] = links[node, 0], links[node, 1]
                listed += 1
        self.entries = np.array(mixed[: max(listed, 1)])

    def dense_votes(self, const double[:, ::1] values, int threads, const uint8_t[:, ::1] voters=None):
        """Each row's sum, over the trees, of its leaf's class shares.

        `voters` has a row of bits for each tree, lowest first, which mark the rows that it scores.
        """
        cdef Rows rows = Rows(values.shape[0], values.shape[1], &values[0, 0], NULL, NULL, NULL)
        return self.votes(rows, threads, voters)

    def sparse_votes(
        self, const double[::1] values, const int32_t[::1] columns, const int64_t[::1] starts,
        Py_ssize_t width, int threads, const uint8_t[:, ::1] voters=None,
    ):
        """As `dense_votes`, from the three arrays of a CSR matrix without repeated entries."""
        if not rises_within(starts, min(values.shape[0], columns.shape[0])):
            raise ValueError("The sparse matrix is malformed: its indptr falls, or passes its entries.")
        cdef Rows rows = Rows(starts.shape[0] - 1, width, NULL, &starts[0], NULL, NULL)
        if starts[rows.height]:
            rows.values, rows.columns = &values[0], &columns[0]
        if not all_within_32(rows.columns, starts[rows.height], 0, width):
            raise ValueError(f"The sparse matrix is malformed: an index is not in 0 to {width - 1}.")
        return self.votes(rows, threads, voters)

    cdef object votes(self, Rows rows, int threads, const uint8_t[:, ::1] voters):
        cdef Py_ssize_t b, used = self.used.shape[0], size = self.block_rows
        if self.used[used - 1] >= rows.width:
            raise ValueError(f"The forest is damaged, or reads more than {rows.width} columns.")
        if voters is not None and rows.height:
            if (voters.shape[0], voters.shape[1]) != (self.trees, (rows.height + 7) // 8):
                raise ValueError("voters needs a bit for each tree and row.")
            rows.voters = &voters[0, 0]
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
        cdef Py_ssize_t tree, i, j, at, count, outcome, classes = self.classes
        cdef const uint8_t* bits
        cdef const uint64_t* words = &self.words[0]
        cdef const int32_t* entries = &self.entries[0, 0]
        cdef const int32_t* labels = &self.labels[0]
        cdef const float* shares = &self.shares[0]
        cdef uint32_t leaves[MOST_ROWS]
        cdef uint32_t walking[MOST_ROWS]
        for i in range(n):
            if rows.starts == NULL:
                for j in range(rows.width):
                    block[place[j] + i] = ordered(rows.values[(first + i) * rows.width + j])
            else:
                for j in range(rows.starts[first + i], rows.starts[first + i + 1]):
                    block[place[rows.columns[j]] + i] = ordered(rows.values[j])
        for tree in range(self.trees):
            find_leaves(
                words, 4 * tree, self.extents[tree + 1], self.extents[tree + 2], block, n, leaves,
                walking,
            )
            count = n
            if rows.voters != NULL:
                bits, count = rows.voters + tree * ((rows.height + 7) // 8), 0
                for i in range(first, first + n):
                    walking[count] = i - first
                    count += bits[i // 8] >> i % 8 & 1
            for at in range(count):
                i = at if rows.voters == NULL else walking[at]
                outcome = words[leaves[i] + DETAIL] >> 32
                if outcome < classes:
                    out[i * classes + outcome] += 1
                    continue
                for j in range(entries[2 * (outcome - classes)], entries[2 * (outcome - classes) + 1]):
                    out[i * classes + labels[j]] += shares[j]
        for i in range(n if rows.starts != NULL else 0):
            for j in range(rows.starts[first + i], rows.starts[first + i + 1]):
                block[place[rows.columns[j]] + i] = ordered(0)
