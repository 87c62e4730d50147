"""Weighted means of row features, for many samples at once and optionally by class."""

import numpy as np

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

from .bounds cimport all_within_32, rises_within, within
from .memory cimport aligned_rows
from .samples cimport SampleView, row_at, view_of, weight_at
from .vector cimport add_scaled, dot


cdef extern from "sums.h" nogil:
    enum:
        ROW_BLOCK
    void add_chosen_rows(double* out, const double* table, Py_ssize_t width, const int32_t* rows,
                         const double* weights, Py_ssize_t n) noexcept
    void add_pairs(double* out, const double* table, const int32_t* rows, Py_ssize_t n) noexcept
    void sum_lines(double* out, const double* panel, const int32_t* rows, const double* weights,
                   Py_ssize_t n) noexcept
    void count_lines(double* out, const uint8_t* panel, const int32_t* rows, Py_ssize_t n) noexcept

cdef enum:
    PANEL_ROWS = 32_768    # a taller panel falls out of cache
    LINES_PER_THREAD = 200_000
    LEAST_REUSE = 8        # reads of a row that repay copying it


cdef struct Features:
    Py_ssize_t height, width
    const double* values
    const int64_t* starts    # NULL for a dense matrix
    const int32_t* columns


cdef void add_dense_rows(
    Features features, const SampleView* view, Py_ssize_t sample, double* out, double* mass
) noexcept nogil:
    cdef int32_t positions[ROW_BLOCK]
    cdef double ones[ROW_BLOCK]
    cdef Py_ssize_t i, n, start = view.offsets[sample], first = start
    cdef Py_ssize_t last = view.offsets[sample + 1]
    cdef const double* table = features.values
    cdef const double* weights = ones
    cdef const int32_t* rows = positions
    if features.width == 2 and view.rows != NULL and view.weights == NULL:
        add_pairs(out, table, view.rows + first, last - first)
        mass[0] = last - first
        return
    for i in range(ROW_BLOCK):
        positions[i], ones[i] = i, 1
    while first < last:
        n = min(<Py_ssize_t> ROW_BLOCK, last - first)
        if view.rows != NULL:
            rows = view.rows + first
        else:
            table = features.values + (first - start) * features.width
        if view.weights != NULL:
            weights = view.weights + first
        add_chosen_rows(out, table, features.width, rows, weights, n)
        mass[0] += dot(weights, ones, n)
        first += n


cdef void add_rows(
    Features features, const SampleView* view, Py_ssize_t sample, const int64_t* labels,
    double* out, double* mass,
) noexcept nogil:
    cdef Py_ssize_t entry, row, j, label = 0, width = features.width
    cdef double weight
    cdef double* sums
    for entry in range(view.offsets[sample], view.offsets[sample + 1]):
        row = row_at(view, sample, entry)
        weight = weight_at(view, entry)
        if labels != NULL:
            label = labels[row]
        mass[label] += weight
        sums = out + label * width
        if features.starts != NULL:
            for j in range(features.starts[row], features.starts[row + 1]):
                sums[features.columns[j]] += weight * features.values[j]
        elif width < 16:
            for j in range(width):
                sums[j] += weight * features.values[row * width + j]
        else:
            add_scaled(sums, features.values + row * width, weight, width)


cdef void add_sparse_rows(
    Features features, const SampleView* view, Py_ssize_t sample, double* out, double* mass
) noexcept nogil:
    """Rows that count once, without classes."""
    cdef Py_ssize_t entry, j, row
    for entry in range(view.offsets[sample], view.offsets[sample + 1]):
        row = view.rows[entry]
        for j in range(features.starts[row], features.starts[row + 1]):
            out[features.columns[j]] += features.values[j]
    mass[0] = view.offsets[sample + 1] - view.offsets[sample]


cdef bint suits_panels(Features features, const SampleView* view) noexcept nogil:
    """Sparse rows do if they are indicators, with at least one for each line."""
    cdef Py_ssize_t row, j, height = features.height
    cdef bint suits = (
        view.rows != NULL and height <= PANEL_ROWS and features.width > 2
        and view.offsets[view.count] >= LEAST_REUSE * height
    )
    if not suits or features.starts == NULL:
        return suits
    if view.weights != NULL or height * features.width > 64 * features.starts[height]:
        return False
    for row in range(height):
        for j in range(features.starts[row], features.starts[row + 1]):
            suits &= features.values[j] == 1
            suits &= j == features.starts[row] or features.columns[j - 1] < features.columns[j]
    return suits


cdef void fill_panel(Features features, Py_ssize_t first, Py_ssize_t n, double* panel) noexcept nogil:
    cdef Py_ssize_t row, j
    memset(panel, 0, 64 * features.height)
    for row in range(features.height):
        if features.starts == NULL:
            for j in range(n):
                panel[8 * row + j] = features.values[row * features.width + first + j]
            continue
        for j in range(features.starts[row], features.starts[row + 1]):
            if first <= features.columns[j] < first + n:
                (<uint8_t*> panel)[64 * row + features.columns[j] - first] = 1


cdef void add_panel(
    const double* panel, bint dense, const SampleView* view, Py_ssize_t sample, Py_ssize_t n,
    double* out, double* mass,
) noexcept nogil:
    cdef double sums[64]
    cdef Py_ssize_t entry, first = view.offsets[sample], size = view.offsets[sample + 1] - first
    cdef const double* weights = view.weights
    if weights != NULL:
        weights += first
    if dense:
        sum_lines(sums, panel, view.rows + first, weights, size)
    else:
        count_lines(sums, <const uint8_t*> panel, view.rows + first, size)
    memcpy(out, sums, n * sizeof(double))
    if weights == NULL:
        mass[0] = size
    elif mass[0] == 0:
        for entry in range(size):
            mass[0] += weights[entry]


cdef void add_by_panels(
    Features features, const SampleView* view, double* out, double* mass, int threads
):
    cdef double[:, ::1] panel = aligned_rows(features.height, 8)
    cdef bint dense = features.starts == NULL
    cdef Py_ssize_t s, first = 0, n
    threads = max(min(<int64_t> threads, view.offsets[view.count] // LINES_PER_THREAD), 1)
    while first < features.width:
        n = min(8 if dense else 64, features.width - first)
        fill_panel(features, first, n, &panel[0, 0])
        for s in prange(view.count, nogil=True, num_threads=threads, schedule="static"):
            add_panel(&panel[0, 0], dense, view, s, n, out + s * features.width + first, mass + s)
        first += n


cdef object means(Features features, samples, const int64_t[::1] labels, int classes, int threads):
    cdef SampleView view = view_of(samples, features.height)
    if labels is not None and (labels.shape[0] != features.height or not within(labels, 0, classes)):
        raise ValueError(f"Each of the {features.height} rows of features needs a class.")
    result = np.zeros((view.count, classes, features.width))
    masses = np.zeros((view.count, classes, 1))
    cdef double[:, :, ::1] out = result, mass = masses
    cdef const int64_t* label_of = NULL
    if labels is not None:
        label_of = &labels[0]
    cdef bint plain = features.starts == NULL and label_of == NULL
    cdef Py_ssize_t s
    if label_of == NULL and suits_panels(features, &view):
        add_by_panels(features, &view, &out[0, 0, 0], &mass[0, 0, 0], threads)
        return np.divide(result, masses, out=result)
    for s in prange(view.count, nogil=True, num_threads=threads, schedule="static"):
        if plain:
            add_dense_rows(features, &view, s, &out[s, 0, 0], &mass[s, 0, 0])
        elif label_of == NULL and view.rows != NULL and view.weights == NULL:
            add_sparse_rows(features, &view, s, &out[s, 0, 0], &mass[s, 0, 0])
        else:
            add_rows(features, &view, s, label_of, &out[s, 0, 0], &mass[s, 0, 0])
    return np.divide(result, masses, out=result)


def dense_means(const double[:, ::1] values, samples, labels, int classes, int threads):
    """Means of shape (samples, classes, width); with `labels=None`, pass one class."""
    if values.shape[0] == 0 or values.shape[1] == 0:
        raise ValueError("The features have no rows or no columns.")
    cdef Features features = Features(values.shape[0], values.shape[1], &values[0, 0], NULL, NULL)
    return means(features, samples, labels, classes, threads)


def sparse_means(
    const double[::1] values, const int32_t[::1] columns, const int64_t[::1] starts,
    Py_ssize_t width, samples, labels, int classes, int threads,
):
    """As `dense_means`, from the three arrays of a CSR matrix."""
    if starts.shape[0] < 2 or width < 1:
        raise ValueError("The features have no rows or no columns.")
    if not rises_within(starts, min(values.shape[0], columns.shape[0])):
        raise ValueError("The sparse matrix is malformed: its indptr falls, or passes its entries.")
    cdef Features features = Features(starts.shape[0] - 1, width, NULL, &starts[0], NULL)
    cdef Py_ssize_t entries = starts[features.height]
    if entries:
        features.values, features.columns = &values[0], &columns[0]
    if not all_within_32(features.columns, entries, 0, width):
        raise ValueError(f"The sparse matrix is malformed: an index is not in 0 to {width - 1}.")
    return means(features, samples, labels, classes, threads)
