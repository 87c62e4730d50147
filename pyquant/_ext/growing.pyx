"""One tree of a random forest on sparse columns, split by Gini impurity (Breiman 2001).

Only the rows that differ from a column's common value, as a rule zero, are sorted and swept; the
others are known by subtraction. On words this is several times as fast as scikit-learn's search.
"""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from .bounds cimport all_within_32, rises_within, within
from .ordering cimport Entry, ordered, sort_entries, value_of


cdef extern from "draws.h" nogil:
    int64_t draw_position(uint64_t* state, int64_t size) noexcept


cdef enum:
    SEARCH_COST = 8    # of finding a row in a sparse column, in entries scanned


cdef struct Node:
    Py_ssize_t number, start, end, depth    # it holds rows[start:end]
    double weight, squares                  # the sum of its classes' weights, and of their squares


cdef struct Split:
    double purity       # both sides' squares over weight, which rises as Gini impurity falls
    Py_ssize_t column
    uint32_t low, high  # the keys that it passes between


@cython.final
cdef class Grower:
    """Grows a tree on rows with class codes `labels` and positive `weights`.

    Each node takes the best split of `tried` random columns, or of as many more as it needs to find
    one that varies. No leaf weighs less than `least_weight`, or lies deeper than `max_depth`.
    A tree is the arrays that `forests.Trees` describes, from `columns` to `shares`.
    """

    cdef const int64_t[::1] labels
    cdef const double[::1] weights
    cdef Py_ssize_t height, classes, tried, max_depth
    cdef double least_weight
    cdef uint64_t state
    # The features, column by column.
    cdef const float* values
    cdef const int32_t* value_rows
    cdef const int64_t* starts
    cdef Py_ssize_t width
    # Scratch. A node's rows rise, and each row's owner is where its node starts.
    cdef uint32_t[::1] rows, owners, keys
    cdef int64_t[::1] offered
    cdef double[::1] totals, side
    cdef uint64_t[:, ::1] room
    cdef Entry* entries
    cdef Entry* spare

    def __init__(
        self, const int64_t[::1] labels, const double[::1] weights, Py_ssize_t classes,
        Py_ssize_t tried, Py_ssize_t max_depth, double least_weight, uint64_t seed,
    ):
        self.height = labels.shape[0]
        if not (0 < self.height == weights.shape[0] < INT32_MAX // 2 and within(labels, 0, classes)):
            raise ValueError(f"A tree needs rows, each with a weight and one of {classes} classes.")
        self.labels, self.weights, self.classes = labels, weights, classes
        self.tried, self.max_depth, self.least_weight = tried, max(max_depth, 0), least_weight
        self.state = seed
        self.totals, self.side = np.zeros((2, classes))
        self.room = np.empty((2, self.height + 1), np.uint64)
        self.entries, self.spare = <Entry*> &self.room[0, 0], <Entry*> &self.room[1, 0]

    def grow(self, const float[::1] values, const int32_t[::1] rows, const int64_t[::1] starts):
        """From the three arrays of a CSC matrix, with each column's rows rising."""
        if not rises_within(starts, min(values.shape[0], rows.shape[0])):
            raise ValueError("The sparse matrix is malformed: its indptr falls, or passes its entries.")
        self.width, self.starts = starts.shape[0] - 1, &starts[0]
        if starts[self.width]:
            self.values, self.value_rows = &values[0], &rows[0]
        if not all_within_32(self.value_rows, starts[self.width], 0, self.height):
            raise ValueError(f"The sparse matrix is malformed: a row is not in 0 to {self.height - 1}.")
        return self.tree()

    cdef tuple tree(self):
        cdef Py_ssize_t k, middle, nodes = 1, listed = 0, waiting = 1, most = 2 * self.height
        cdef int32_t[::1] columns = np.full(most, -1, np.int32), labels = np.empty(most, np.int32)
        cdef float[::1] thresholds = np.zeros(most, np.float32), shares = np.empty(most, np.float32)
        cdef int32_t[:, ::1] links = np.empty((most, 2), np.int32)
        cdef unsigned char[::1] memory = np.empty(self.height * sizeof(Node), np.uint8)
        cdef Node* stack = <Node*> &memory[0]
        cdef Node node
        cdef Split split
        self.rows, self.offered = np.arange(self.height, dtype=np.uint32), np.arange(self.width)
        self.owners, self.keys = np.zeros((2, self.height), np.uint32)
        stack[0] = Node(0, 0, self.height, 0, 0, 0)
        with nogil:
            while waiting:
                waiting -= 1
                node, split.column = stack[waiting], -1
                if self.weigh(&node) > 1 and node.depth < self.max_depth:
                    split = self.best_split(&node)
                middle = node.start if split.column < 0 else self.divide(&node, split)
                if node.start < middle < node.end:
                    columns[node.number], thresholds[node.number] = split.column, between(split)
                    links[node.number, 0], links[node.number, 1] = nodes, nodes + 1
                    stack[waiting] = Node(nodes + 1, middle, node.end, node.depth + 1, 0, 0)
                    stack[waiting + 1] = Node(nodes, node.start, middle, node.depth + 1, 0, 0)
                    nodes, waiting = nodes + 2, waiting + 2
                    continue
                links[node.number, 0] = listed
                for k in range(self.classes):
                    if self.totals[k] > 0:
                        labels[listed], shares[listed] = k, self.totals[k] / node.weight
                        listed += 1
                links[node.number, 1] = listed
        return (
            np.array(columns[:nodes]), np.array(thresholds[:nodes]), np.array(links[:nodes]),
            np.array(labels[:listed]), np.array(shares[:listed]),
        )

    cdef Py_ssize_t weigh(self, Node* node) noexcept nogil:
        """Sets `totals` to the classes' weights in the node, and counts those that it has."""
        cdef Py_ssize_t i, present = 0
        memset(&self.totals[0], 0, self.classes * sizeof(double))
        for i in range(node.start, node.end):
            self.totals[self.labels[self.rows[i]]] += self.weights[self.rows[i]]
        for i in range(self.classes):
            node.weight += self.totals[i]
            node.squares += self.totals[i] * self.totals[i]
            present += self.totals[i] > 0
        return present

    cdef Split best_split(self, const Node* node) noexcept nogil:
        cdef Split best = Split(0, -1, 0, 0)
        cdef Py_ssize_t drawn, pick, column, n, lower
        cdef uint32_t common = 0
        for drawn in range(self.width):
            if drawn >= self.tried and best.column >= 0:
                break
            pick = drawn + draw_position(&self.state, self.width - drawn)
            column = self.offered[pick]
            self.offered[pick], self.offered[drawn] = self.offered[drawn], column
            n = self.collect(node, column, &common)
            if n == 0:
                continue
            sort_entries(self.entries, self.spare, n)
            lower = 0
            while lower < n and self.entries[lower].key < common:
                lower += 1
            self.sweep(node, column, self.entries, lower, 1, common, &best)
            self.sweep(node, column, self.entries + n - 1, n - lower, -1, common, &best)
        return best

    cdef Py_ssize_t collect(self, const Node* node, Py_ssize_t column, uint32_t* common) noexcept nogil:
        """Lists in `entries` the node's rows whose key in the column is not `common`, and counts them.

        That is zero's key, or the first row's if the column stores them all.
        """
        cdef Py_ssize_t i, n = 0, size = node.end - node.start
        cdef Entry* entries = self.entries
        cdef Py_ssize_t stored = self.stored_entries(node, column)
        common[0] = entries[0].key if stored == size else ordered(0)
        for i in range(stored):
            entries[n] = entries[i]
            n += entries[i].key != common[0]
        return n

    cdef Py_ssize_t stored_entries(self, const Node* node, Py_ssize_t column) noexcept nogil:
        """Lists in `entries` the node's rows that the column stores, and counts them."""
        cdef Py_ssize_t i, at, half, left, n = 0, size = node.end - node.start
        cdef Py_ssize_t count = min(self.starts[column + 1] - self.starts[column], self.height)
        cdef const int32_t* rows = self.value_rows + self.starts[column]
        cdef Entry* entries = self.entries
        if count <= SEARCH_COST * size:
            for i in range(count):
                entries[n].row = i
                n += self.owners[rows[i]] == node.start
        else:
            for i in range(node.start, node.end):
                at, left = 0, count
                while left > 1:
                    half = left // 2
                    at += half if <uint32_t> rows[at + half] <= self.rows[i] else 0
                    left -= half
                entries[n].row = at
                n += <uint32_t> rows[at] == self.rows[i]
        for i in range(n):
            at = entries[i].row
            entries[i] = Entry(ordered(self.values[self.starts[column] + at]), rows[at])
        return n

    cdef void sweep(
        self, const Node* node, Py_ssize_t column, const Entry* entry, Py_ssize_t n, Py_ssize_t step,
        uint32_t common, Split* best,
    ) noexcept nogil:
        """Tries each split that parts the first of n entries, from an end inwards, from the rest."""
        cdef double* side = &self.side[0]
        cdef const double* totals = &self.totals[0]
        cdef double own, held, rest, purity, weight = 0, squares = 0, shared = 0
        cdef Py_ssize_t i, label
        cdef uint32_t key, following
        for i in range(n):
            key, following = entry[i * step].key, entry[(i + 1) * step].key if i + 1 < n else common
            label, own = self.labels[entry[i * step].row], self.weights[entry[i * step].row]
            held = side[label]
            side[label] = held + own
            weight += own
            squares += own * (2 * held + own)
            shared += own * totals[label]
            if key == following:
                continue
            rest = node.weight - weight
            purity = squares / weight + (node.squares - 2 * shared + squares) / rest
            if purity > best.purity and min(weight, rest) >= self.least_weight:
                best[0] = Split(purity, column, min(key, following), max(key, following))
        if n > self.classes:
            memset(side, 0, self.classes * sizeof(double))
        else:
            for i in range(n):
                side[self.labels[entry[i * step].row]] = 0

    cdef Py_ssize_t divide(self, const Node* node, Split split) noexcept nogil:
        """Puts the rows of the left side first, and returns where the right starts."""
        cdef uint32_t row, common = 0
        cdef Py_ssize_t i, middle = node.start, rights = 0
        cdef Py_ssize_t n = self.collect(node, split.column, &common)
        cdef uint32_t* right = <uint32_t*> self.spare
        for i in range(node.start, node.end):
            self.keys[self.rows[i]] = common
        for i in range(n):
            self.keys[self.entries[i].row] = self.entries[i].key
        for i in range(node.start, node.end):
            row = self.rows[middle] = right[rights] = self.rows[i]
            rights += self.keys[row] > split.low
            middle += self.keys[row] <= split.low
        for i in range(rights):
            self.rows[middle + i], self.owners[right[i]] = right[i], middle
        return middle


cdef inline float between(Split split) noexcept nogil:
    """The middle, unless it rounds up to the value on the right."""
    cdef float middle = (<double> value_of(split.low) + value_of(split.high)) / 2
    return middle if ordered(middle) < split.high else value_of(split.low)
