"""Two classes: the median, over several histograms of one score, of the least-Hellinger share."""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from .bounds cimport all_within_32, within
from .memory cimport aligned_rows
from .samples cimport SampleView, row_at, view_of


cdef extern from "affinity.h" nogil:
    enum:
        PADDING
    void affinity_sums(const double* a, const double* b, const double* roots, double p,
                       Py_ssize_t n, double* out) noexcept
    void take_square_roots(double* values, Py_ssize_t n) noexcept

cdef enum:
    FEW_CELLS = 64    # up to here, rows often hit the same counter in a row, so there are 4 of each
    MAX_STEPS = 200   # bisection alone ends within 50

cdef double LAST_STEP = 2e-4  # of the distance to 0 or 1; the error that it leaves is its cube


cdef struct Layout:
    Py_ssize_t cells, histograms
    const int32_t* cell_of     # for each row
    const int64_t* edges       # where each histogram starts among the padded bins
    const int32_t* first_cell  # of each bin; `cells` for the padding that ends every histogram


cdef struct Histograms:
    const int64_t* edges
    const double* negative
    const double* positive
    const double* roots


cdef struct Candidate:
    Py_ssize_t histogram
    double guess


cdef inline double step_from(const Histograms* data, Py_ssize_t h, double share) noexcept nogil:
    """Halley's step toward the greatest affinity. Its sign is that of the derivative."""
    cdef double sums[3]
    cdef Py_ssize_t first = data.edges[h]
    affinity_sums(data.negative + first, data.positive + first, data.roots + first, share,
                  data.edges[h + 1] - first, sums)
    if not sums[1] > 0:
        return 0.5 - share  # every share fits equally well
    cdef double inverse = 1 / sums[1], newton = 2 * sums[0] * inverse
    return newton / min(max(1 - 0.75 * newton * sums[2] * inverse, 0.5), 2.0)


cdef double best_share(const Histograms* data, Py_ssize_t h, double guess) noexcept nogil:
    """The affinity is concave, so a bracket on the sign of its derivative cannot miss."""
    cdef double low = 0, high = 1, share = min(max(guess, 1e-3), 1 - 1e-3), step, end
    cdef bint end_tried = False
    cdef Py_ssize_t count
    for count in range(MAX_STEPS):
        step = step_from(data, h, share)
        if fabs(step) <= LAST_STEP * min(share, 1 - share):
            return share + step
        if step > 0:
            low = share
        else:
            high = share
        if high - low < 1e-14:
            break
        share += step
        if count < MAX_STEPS // 4 and low < share < high:
            continue
        end = step > 0
        if not end_tried and (high == 1 if step > 0 else low == 0):
            if step_from(data, h, end) * step >= 0:
                return end
            end_tried = True
        share = (low + high) / 2
    return (low + high) / 2


cdef double ranked_share(
    const Histograms* data, Py_ssize_t n, Py_ssize_t rank, Candidate* left
) noexcept nogil:
    """Quickselect. One derivative tells on which side of a solved share another one lies."""
    cdef Py_ssize_t i, j, h, below, above, chosen = 0
    cdef double share, step
    cdef Candidate* lower = left + n
    cdef Candidate* higher = left + 2 * n
    for i in range(n):
        left[i] = Candidate(i, 0.5)
    while True:
        share = best_share(data, left[chosen].histogram, left[chosen].guess)
        below = above = 0
        for i in range(n):
            if i != chosen:
                h = left[i].histogram
                step = step_from(data, h, share)
                lower[below] = higher[above] = Candidate(h, share + step)
                below += (step < 0) & (share > 0)
                above += (step > 0) & (share < 1)
        if rank < below:
            left, lower, n = lower, left, below
        elif rank >= n - above:
            left, higher, rank, n = higher, left, rank - (n - above), above
        else:
            return share
        chosen = 0
        for i in range(n):  # next, the one whose guess has the wanted rank
            below = 0
            for j in range(n):
                below += left[j].guess < left[i].guess
            chosen = i if below == rank else chosen


cdef void accumulate(
    const Layout* layout, const SampleView* view, Py_ssize_t sample, int64_t* counts, double* sums
) noexcept nogil:
    """Sets `sums[c]` to the sample's weight in the cells before c."""
    cdef Py_ssize_t c, entry, n = layout.cells
    cdef Py_ssize_t first = view.offsets[sample], last = view.offsets[sample + 1]
    cdef Py_ssize_t apart = n if n <= FEW_CELLS else 0
    cdef const int32_t* cell_of = layout.cell_of
    cdef const int32_t* rows = view.rows
    cdef int64_t total = 0
    if view.weights != NULL:
        memset(sums, 0, (n + 1) * sizeof(double))
        for entry in range(first, last):
            sums[cell_of[row_at(view, sample, entry)] + 1] += view.weights[entry]
        for c in range(n):
            sums[c + 1] += sums[c]
        return
    memset(counts, 0, (n + 3 * apart) * sizeof(int64_t))
    entry = first
    while rows != NULL and entry + 4 <= last:
        counts[cell_of[rows[entry]]] += 1
        counts[cell_of[rows[entry + 1]] + apart] += 1
        counts[cell_of[rows[entry + 2]] + 2 * apart] += 1
        counts[cell_of[rows[entry + 3]] + 3 * apart] += 1
        entry += 4
    for entry in range(entry, last):
        counts[cell_of[row_at(view, sample, entry)]] += 1
    for c in range(apart):
        counts[c] += counts[c + n] + counts[c + 2 * n] + counts[c + 3 * n]
    sums[0] = 0
    for c in range(n):
        total += counts[c]
        sums[c + 1] = total


cdef double match_one(
    const Layout* layout, const SampleView* view, Py_ssize_t sample, const double* basis,
    double* roots, int64_t* counts, Candidate* candidates,
) noexcept nogil:
    cdef Py_ssize_t i, n = layout.histograms, width = layout.edges[n]
    cdef double* sums = roots + width + 1
    accumulate(layout, view, sample, counts, sums)
    for i in range(width + 1):  # the scale of the counts does not move the optimum
        roots[i] = sums[layout.first_cell[i]]
    take_square_roots(roots, width)
    cdef Histograms data = Histograms(layout.edges, basis, basis + width, roots)
    cdef double share = ranked_share(&data, n, n // 2, candidates)
    return share if n % 2 else (share + ranked_share(&data, n, n // 2 - 1, candidates)) / 2


def median_hellinger_share(
    const int32_t[::1] cell_of, samples, const double[:, :, ::1] bases, const int64_t[::1] edges,
    const int64_t[::1] first_cells, Py_ssize_t cells, int threads,
):
    """The second class's share in each sample.

    Each row lies in one of `cells` ordered cells. Histogram h has the bins from `edges[h]` to
    `edges[h + 1]`, and each bin runs from its entry in `first_cells` up to the next bin's.
    `bases`, of shape (1 or samples, 2, bins), holds the classes' histograms, each summing to one.
    """
    cdef Py_ssize_t h, i, s, k, slot, n = edges.shape[0] - 1, bins = first_cells.shape[0]
    if min(n, bases.shape[0], cells) < 1 or edges[0] != 0 or edges[n] != bins or (
        bases.shape[1] != 2 or bases.shape[2] != bins
    ):
        raise ValueError("The bases, edges and bins do not agree.")
    cdef bint outside = not (
        all_within_32(&cell_of[0], cell_of.shape[0], 0, cells) and within(first_cells, 0, cells)
    )
    cdef int64_t[::1] starts = np.zeros(n + 1, dtype=np.int64)
    for h in range(n):
        outside |= edges[h + 1] <= edges[h]
        starts[h + 1] = starts[h] + (edges[h + 1] - edges[h] + PADDING) // PADDING * PADDING
    if outside:
        raise ValueError("A cell or an edge is out of range.")
    cdef Py_ssize_t width = starts[n]
    cdef int32_t[::1] first_cell = np.full(width + 1, cells, dtype=np.int32)
    cdef double[:, ::1] padded = aligned_rows(bases.shape[0], 2 * width)
    memset(&padded[0, 0], 0, padded.shape[0] * padded.shape[1] * sizeof(double))
    for h in range(n):
        for i in range(edges[h], edges[h + 1]):
            slot = starts[h] + i - edges[h]
            first_cell[slot] = first_cells[i]
            for s in range(bases.shape[0]):
                for k in range(2):
                    padded[s, k * width + slot] = bases[s, k, i]
    cdef Layout layout = Layout(cells, n, &cell_of[0], &starts[0], &first_cell[0])
    cdef SampleView view = view_of(samples, cell_of.shape[0])
    shares = np.empty(view.count)
    cdef double[::1] out = shares
    cdef double[:, ::1] values = aligned_rows(threads, width + cells + 2)
    # The spare values keep threads off each other's cache lines.
    cdef int64_t[:, ::1] counts = np.empty((threads, cells + 4 * FEW_CELLS), dtype=np.int64)
    cdef double[:, ::1] candidates = np.empty((threads, 6 * n + 16))
    for s in prange(view.count, nogil=True, num_threads=threads, schedule="static"):
        out[s] = match_one(
            &layout, &view, s, &padded[s % padded.shape[0], 0], &values[threadid(), 0],
            &counts[threadid(), 0], <Candidate*> &candidates[threadid(), 0],
        )
    return shares
