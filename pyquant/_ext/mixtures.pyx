"""Mixture shares of many samples: by a divergence of histograms, or by the likelihood of rows."""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from .bounds cimport rises_within
from .memory cimport aligned_rows
from .newton cimport (
    HELLINGER, LIKELIHOOD, POISSON, PROB_SYMMETRIC, ROOT_HELLINGER, TOPSOE, Mixture,
    minimise_divergence, newton_workspace,
)
from .samples cimport SampleView, row_at, view_of, weight_at


cdef extern from "products.h" nogil:
    void gather_columns(double* out, Py_ssize_t stride, const double* values, const int32_t* rows,
                        Py_ssize_t n, Py_ssize_t k) noexcept


cdef extern from "diagonal.h" nogil:
    enum:
        DIAGONAL_CLASSES
    const double EXACT_GAP
    ctypedef struct Sample:
        const double* table
        const int32_t* rows
        const double* weights
        const double* prior
        Py_ssize_t k, n
    Py_ssize_t diagonal_workspace(Py_ssize_t k, Py_ssize_t n) noexcept
    double climb_diagonally(const Sample* sample, double* best, double* workspace) noexcept


DIVERGENCES = {
    "likelihood": LIKELIHOOD,
    "poisson": POISSON,
    "squared-hellinger": HELLINGER,
    "hellinger": ROOT_HELLINGER,
    "topsoe": TOPSOE,
    "probsymm": PROB_SYMMETRIC,
}


cdef const double* penalty_of(const double[:, ::1] penalty, Py_ssize_t k) except? NULL:
    if penalty is None:
        return NULL
    if not penalty.shape[0] == penalty.shape[1] == k:
        raise ValueError(f"The penalty must have a row and a column for each of {k} classes.")
    return &penalty[0, 0]


cdef inline bint match_one(
    Mixture mixture, const double* basis, const double* observed, double* shares, double* workspace
) noexcept nogil:
    mixture.basis, mixture.observed = basis, observed
    return minimise_divergence(&mixture, shares, workspace)


def match_histograms(
    const double[:, :, ::1] bases, const double[:, ::1] observed, const int64_t[::1] edges,
    str divergence, const double[:, ::1] penalty, int threads,
):
    """Shares p that minimise the divergence of p'basis from each row of `observed`.

    `bases` is (1 or samples, classes, width). The divergence is summed over the blocks between
    `edges`, and p'Pp/2 is added for a `penalty` P. Also returns whether each search converged.
    """
    cdef Py_ssize_t s, count = observed.shape[0], k = bases.shape[1], n = bases.shape[2]
    cdef Py_ssize_t blocks = edges.shape[0] - 1
    if min(bases.shape[0], k, n) < 1 or observed.shape[1] != n:
        raise ValueError("The bases must be as wide as the observed values.")
    if blocks < 1 or not rises_within(edges, n) or edges[blocks - 1] == n:
        raise ValueError(f"The edges of the blocks must rise within the {n} values.")
    shares, converged = np.full((count, k), 1.0 / k), np.empty(count, dtype=np.uint8)
    cdef double[:, ::1] out = shares, workspace = aligned_rows(threads, newton_workspace(k, n))
    cdef unsigned char[::1] status = converged
    cdef Mixture mixture = Mixture(
        DIVERGENCES[divergence], k, n, NULL, NULL, penalty_of(penalty, k), blocks, &edges[0], False
    )
    for s in prange(count, nogil=True, num_threads=threads, schedule="dynamic", chunksize=8):
        status[s] = match_one(
            mixture, &bases[s % bases.shape[0], 0, 0], &observed[s, 0], &out[s, 0],
            &workspace[threadid(), 0],
        )
    return shares, converged.view(bool)


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    """An odd number of cache lines, so that the classes' rows fall in different cache sets."""
    return ((n + 7) // 8 | 1) * 8


cdef bint maximise_one(
    Mixture mixture, const double* densities, const SampleView* view, Py_ssize_t sample,
    const double* prior, double* shares, double* workspace,
) noexcept nogil:
    cdef Py_ssize_t entry, i, j, n = 0, k = mixture.k
    cdef Py_ssize_t first = view.offsets[sample], last = view.offsets[sample + 1]
    cdef double gap, total = 0
    cdef double* weights = workspace
    cdef int32_t* kept = <int32_t*> (workspace + padded(last - first + k))
    cdef const int32_t* rows = kept
    if view.weights == NULL and view.rows != NULL:
        rows, n = view.rows + first, last - first
        total = 1.0 / n
        for i in range(n):
            weights[i] = total
    else:
        for entry in range(first, last):
            weights[n], kept[n] = weight_at(view, entry), row_at(view, sample, entry)
            total += weights[n]
            n += weights[n] > 0
        total = 1 / total
        for i in range(n):
            weights[i] *= total
    mixture.n = padded(n + (k if prior != NULL else 0))
    cdef double* basis = <double*> kept + padded(last - first + k)
    cdef Sample own = Sample(densities, rows, weights, prior, k, n)
    if k >= DIAGONAL_CLASSES and mixture.penalty == NULL:
        gap = climb_diagonally(&own, shares, basis)
        if gap <= EXACT_GAP:
            return True
        mixture.near = gap < 0.1
        for j in range(k if gap < INFINITY else 0):  # back inside the simplex
            shares[j] += 0.01 * min(gap, 1) * (1.0 / k - shares[j])
    gather_columns(basis, mixture.n, densities, rows, n, k)
    for i in range(n, mixture.n):  # a Dirichlet prior is one row of known class for each class
        weights[i] = prior[i - n] if prior != NULL and i - n < k else 0
        for j in range(k):
            basis[j * mixture.n + i] = j == i - n or weights[i] == 0
    return match_one(mixture, basis, weights, shares, basis + k * mixture.n)


def maximise_likelihood(
    const double[:, ::1] densities, samples, const double[::1] start, const double[:, ::1] prior,
    const double[:, ::1] penalty, int threads,
):
    """Shares p that maximise each sample's weighted mean of log(densities p), and convergence.

    `start` lies inside the simplex. A `prior` (samples, classes) adds prior'log(p) to that mean,
    and a `penalty` P subtracts p'Pp/2.
    """
    cdef SampleView view = view_of(samples, densities.shape[0])
    cdef Py_ssize_t s, k = densities.shape[1]
    if not 0 < k == start.shape[0] or (
        prior is not None and (prior.shape[0] != view.count or prior.shape[1] != k)
    ):
        raise ValueError("The start and each sample's prior need a value for each class.")
    cdef Py_ssize_t longest = padded(np.diff(samples.offsets).max() + k)
    shares, converged = np.empty((view.count, k)), np.empty(view.count, dtype=np.uint8)
    shares[:] = start
    cdef double[:, ::1] out = shares
    cdef double[:, ::1] workspace = aligned_rows(
        threads,
        2 * longest + max(k * longest + newton_workspace(k, longest), diagonal_workspace(k, longest)),
    )
    cdef unsigned char[::1] status = converged
    cdef const double* priors = NULL
    if prior is not None:
        priors = &prior[0, 0]
    cdef Mixture mixture = Mixture(
        LIKELIHOOD, k, 0, NULL, NULL, penalty_of(penalty, k), 1, NULL, False
    )
    for s in prange(view.count, nogil=True, num_threads=threads, schedule="dynamic", chunksize=4):
        status[s] = maximise_one(
            mixture, &densities[0, 0], &view, s, priors if priors == NULL else priors + s * k,
            &out[s, 0], &workspace[threadid(), 0],
        )
    return shares, converged.view(bool)
