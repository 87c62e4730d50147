"""Quantification trees: the search for splits, and the walk down a grown tree."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t

cdef double ROUNDING = 1e-10
cdef Py_ssize_t WORK_BETWEEN_SIGNALS = 20_000_000


cdef struct Leaf:
    Py_ssize_t classes
    Py_ssize_t label
    Py_ssize_t wanted  # the class that a side may take against its majority, or -1
    double* totals  # the weight of each class
    double* fp  # of each class, in the tree's other leaves
    double* fn
    double row  # the weight of a typical row
    bint with_errors
    bint with_noise  # whether |FP − FN| counts as at least its standard error


cdef struct Cut:
    double error  # the squared norm of the whole tree's QE
    double correct  # the weight of the leaf's rows that are labelled correctly
    Py_ssize_t feature
    Py_ssize_t last_left
    Py_ssize_t left_label
    Py_ssize_t right_label


cdef inline double tree_error(
    const Leaf* leaf, const double* left, double on_left, double total, Py_ssize_t a, Py_ssize_t b
) noexcept nogil:
    """If the `left` rows of the leaf are labelled a, and the others b."""
    cdef double fp, fn, square, error = 0
    cdef Py_ssize_t k
    for k in range(leaf.classes):
        fp, fn = leaf.fp[k], leaf.fn[k] + leaf.totals[k]
        if k == a:
            fp += on_left - left[k]
            fn -= left[k]
        if k == b:
            fp += total - on_left - (leaf.totals[k] - left[k])
            fn -= leaf.totals[k] - left[k]
        square = 0 if fabs(fp - fn) < leaf.row / 2 else (fp - fn) * (fp - fn)
        if leaf.with_noise and fp + fn > ROUNDING * leaf.row:
            square = max(square, (fp + fn) * leaf.row)
        error += square * (fp + fn) * (fp + fn) if leaf.with_errors else square
    return error


cdef void search_feature(
    const Leaf* leaf, Cut* best, Py_ssize_t feature, const double* values, const int64_t* order,
    Py_ssize_t start, Py_ssize_t stop, const int64_t* labels, const double* weights,
    double total, Py_ssize_t min_leaf, double* left,
) noexcept nogil:
    cdef Py_ssize_t i, k, top = 0, a, b, row, wanted = leaf.wanted
    cdef double on_left = 0, error, correct, excess
    for k in range(leaf.classes):
        left[k] = 0
    for i in range(start, stop - min_leaf):
        row = order[i]
        k = labels[row]
        left[k] += weights[row]
        on_left += weights[row]
        if left[k] > left[top] or (left[k] == left[top] and k < top):
            top = k
        if i + 1 - start < min_leaf or not values[row] < values[order[i + 1]]:
            continue
        a, b = top, 0
        for k in range(1, leaf.classes):
            if leaf.totals[k] - left[k] > leaf.totals[b] - left[b]:
                b = k
        if a == b:
            if wanted < 0:
                continue
            excess = left[wanted] - on_left / total * leaf.totals[wanted]
            if fabs(excess) <= ROUNDING * total:
                continue
            a = wanted if excess > 0 else leaf.label
            b = leaf.label if excess > 0 else wanted
        error = tree_error(leaf, left, on_left, total, a, b)
        correct = left[a] + leaf.totals[b] - left[b]
        if error < best.error * (1 - ROUNDING) or (
            error <= best.error * (1 + ROUNDING) and correct > best.correct * (1 + ROUNDING)
        ):
            best[0] = Cut(error, correct, feature, i, a, b)


cdef void count_errors(Leaf* leaf, double sign) noexcept nogil:
    """Add the leaf's errors to the tree's, or take them away."""
    cdef Py_ssize_t k
    for k in range(leaf.classes):
        if k != leaf.label:
            leaf.fp[leaf.label] += sign * leaf.totals[k]
            leaf.fn[k] += sign * leaf.totals[k]


cdef double weigh(
    Leaf* leaf, const int64_t* order, const int64_t* span, const int64_t* labels,
    const double* weights, Py_ssize_t label,
) noexcept nogil:
    """Make `leaf` that of the rows in `span`, and return their weight."""
    cdef Py_ssize_t i
    cdef double total = 0
    leaf.label = label
    for i in range(leaf.classes):
        leaf.totals[i] = 0
    for i in range(span[0], span[1]):
        leaf.totals[labels[order[i]]] += weights[order[i]]
        total += weights[order[i]]
    return total


cdef Py_ssize_t most_undercounted(const Leaf* leaf) noexcept nogil:
    """Of the classes that the leaf mislabels, or -1 if the tree counts none of them too low."""
    cdef Py_ssize_t k, found = -1
    cdef double most = leaf.row / 2
    for k in range(leaf.classes):
        if k != leaf.label and leaf.totals[k] > 0 and leaf.fn[k] - leaf.fp[k] > most:
            found, most = k, leaf.fn[k] - leaf.fp[k]
    return found


def grow_tree(
    const double[:, ::1] columns, const int64_t[::1] labels, const double[::1] weights,
    Py_ssize_t classes, bint with_errors, Py_ssize_t min_leaf, Py_ssize_t max_depth,
):
    """Each node's feature (-1 in a leaf), threshold, left child and label.

    `columns` is (features, rows). Rows at or below a threshold go left, and the right child
    follows the left one. The leaves are visited in turn, and each takes the split that most lowers
    the whole tree's norm of |FP − FN| over the classes, times FP + FN if `with_errors`. Ties go to
    the fewest errors. That goes on until no leaf can lower it, in each of these stages:

    0. Each side of a split predicts its majority.
    1. If `with_errors`: the same, but |FP − FN| counts as at least √(FP + FN).
    2. Where both sides have the same majority, the one richer in an undercounted class takes that.
    """
    cdef Py_ssize_t width = columns.shape[0], n = columns.shape[1]
    if width == 0 or n == 0 or labels.shape[0] != n or weights.shape[0] != n or min_leaf < 1:
        raise ValueError("A tree needs features, and rows that each have a label and a weight.")
    if np.min(labels) < 0 or np.max(labels) >= classes:
        raise ValueError("A label is outside the classes.")
    cdef int64_t[:, ::1] order = np.argsort(columns, axis=1).astype(np.int64, copy=False)
    feature_array, threshold_array = np.full(2 * n, -1, dtype=np.int64), np.zeros(2 * n)
    child_array, label_array = np.zeros(2 * n, dtype=np.int64), np.zeros(2 * n, dtype=np.int64)
    cdef int64_t[::1] features = feature_array, children = child_array, predicted = label_array
    cdef double[::1] thresholds = threshold_array
    cdef double[:, ::1] sums = np.zeros((4, classes))  # totals, FP, FN, and the left side's
    cdef int64_t[:, ::1] spans = np.zeros((2 * n, 3), dtype=np.int64)  # start, stop and depth
    cdef int64_t[::1] spare = np.empty(n, dtype=np.int64)
    cdef unsigned char[::1] goes_left = np.zeros(n, dtype=np.uint8)
    cdef Leaf leaf = Leaf(
        classes, 0, -1, &sums[0, 0], &sums[1, 0], &sums[2, 0],
        np.square(weights).sum() / np.sum(weights), with_errors, False,
    )
    cdef Cut best
    cdef Py_ssize_t current, last_split, count = 1, work = 0, start, stop, i, j, k, row, kept
    cdef double total, below, above, middle
    cdef bint against_majority
    spans[0, 1], predicted[0] = n, np.bincount(labels, weights).argmax()
    weigh(&leaf, &order[0, 0], &spans[0, 0], &labels[0], &weights[0], predicted[0])
    count_errors(&leaf, 1)
    for stage in range(0, 3, 1 if with_errors else 2):
        leaf.with_noise, against_majority = stage == 1, stage == 2
        current, last_split = -1, count - 1
        with nogil:
            while current != last_split:  # until a whole round of the leaves has split none
                current = (current + 1) % count
                if features[current] >= 0 or spans[current, 2] >= max_depth:
                    continue
                start, stop = spans[current, 0], spans[current, 1]
                total = weigh(
                    &leaf, &order[0, 0], &spans[current, 0], &labels[0], &weights[0],
                    predicted[current],
                )
                if leaf.totals[leaf.label] == total:
                    continue
                leaf.wanted = most_undercounted(&leaf) if against_majority else -1
                count_errors(&leaf, -1)
                best = Cut(0, INFINITY, -1, 0, 0, 0)  # nothing ties with the leaf as it is
                best.error = tree_error(&leaf, leaf.totals, total, total, leaf.label, -1)
                for j in range(width if best.error > 0 else 0):
                    search_feature(
                        &leaf, &best, j, &columns[j, 0], &order[j, 0], start, stop, &labels[0],
                        &weights[0], total, min_leaf, &sums[3, 0],
                    )
                    work += (stop - start) * classes
                    if work > WORK_BETWEEN_SIGNALS:
                        work = 0
                        with gil:
                            PyErr_CheckSignals()
                if best.feature < 0:
                    count_errors(&leaf, 1)
                    continue
                below = columns[best.feature, order[best.feature, best.last_left]]
                above = columns[best.feature, order[best.feature, best.last_left + 1]]
                middle = below / 2 + above / 2
                features[current], children[current] = best.feature, count
                thresholds[current] = middle if below <= middle < above else below
                for i in range(start, stop):
                    goes_left[order[best.feature, i]] = i <= best.last_left
                for j in range(width):  # a stable partition keeps each side sorted
                    kept, k = start, 0
                    for i in range(start, stop):
                        row = order[j, i]
                        order[j, kept], spare[k] = row, row
                        kept += goes_left[row]
                        k += 1 - goes_left[row]
                    for i in range(k):
                        order[j, kept + i] = spare[i]
                spans[count, 0], spans[count, 1] = start, best.last_left + 1
                spans[count + 1, 0], spans[count + 1, 1] = best.last_left + 1, stop
                predicted[count], predicted[count + 1] = best.left_label, best.right_label
                for k in range(count, count + 2):
                    spans[k, 2] = spans[current, 2] + 1
                    weigh(&leaf, &order[0, 0], &spans[k, 0], &labels[0], &weights[0], predicted[k])
                    count_errors(&leaf, 1)
                count += 2
                last_split = (current + count - 1) % count
    arrays = (feature_array, threshold_array, child_array, label_array)
    return tuple([array[:count].copy() for array in arrays])


def tree_labels(
    const double[:, ::1] rows, const int64_t[::1] features, const double[::1] thresholds,
    const int64_t[::1] children, const int64_t[::1] labels,
):
    """The label of the leaf that each row reaches, in a tree as `grow_tree` returns it."""
    cdef Py_ssize_t count = features.shape[0], i, node
    if not 0 < count == thresholds.shape[0] == children.shape[0] == labels.shape[0]:
        raise ValueError("The tree's arrays differ in length.")
    for node in range(count):
        if features[node] >= rows.shape[1] or (
            features[node] >= 0 and not node < children[node] < count - 1
        ):
            raise ValueError(f"Node {node} of the tree points outside the tree or the rows.")
    found = np.empty(rows.shape[0], dtype=np.int64)
    cdef int64_t[::1] out = found
    with nogil:
        for i in range(rows.shape[0]):
            node = 0
            while features[node] >= 0:
                node = children[node] + (rows[i, features[node]] > thresholds[node])
            out[i] = labels[node]
    return found
