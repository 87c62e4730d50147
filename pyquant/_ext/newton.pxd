from libc.stdint cimport int64_t


cdef extern from "divergences.h" nogil:
    enum:
        LIKELIHOOD, POISSON, HELLINGER, ROOT_HELLINGER, TOPSOE, PROB_SYMMETRIC
    void differentiate(int divergence, const double* observed, double* slope, double* curvature,
                       double* terms, Py_ssize_t n) noexcept


cdef struct Mixture:
    int divergence
    Py_ssize_t k, n
    const double* basis       # k rows of n values
    const double* observed    # n values
    const double* penalty     # P of an added p'Pp/2, or NULL
    Py_ssize_t blocks         # the root Hellinger distance is summed over blocks of values
    const int64_t* edges
    bint near                 # whether the start needs no warming up


cdef Py_ssize_t newton_workspace(Py_ssize_t k, Py_ssize_t n) noexcept nogil

cdef bint minimise_divergence(const Mixture* mixture, double* shares, double* workspace) noexcept nogil
