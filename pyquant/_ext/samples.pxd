"""The C view of pyquant.design.samples.Samples."""

from libc.stdint cimport INT32_MAX, int32_t, int64_t


cdef struct SampleView:
    Py_ssize_t count
    const int64_t* offsets
    const int32_t* rows      # NULL: every sample runs over all rows in order
    const double* weights    # NULL: all ones


cdef inline SampleView view_of(object samples, Py_ssize_t n_rows) except *:
    """For a table of `n_rows`. The pointers stay valid for as long as `samples` lives.

    Row positions are not read here: `Samples.from_positions` has checked them once for all kernels.
    """
    cdef const int64_t[::1] offsets = samples.offsets
    cdef const int32_t[::1] rows = samples.rows
    cdef const double[::1] weights = samples.weights
    cdef SampleView view
    cdef Py_ssize_t s
    if n_rows > INT32_MAX:
        raise ValueError(f"At most {INT32_MAX:,} rows can be solved for in memory. Pass them in chunks.")
    view.count = offsets.shape[0] - 1
    for s in range(view.count if rows is None else 0):
        if offsets[s + 1] - offsets[s] != n_rows:
            raise ValueError(
                f"The features have {n_rows} rows, the sample {offsets[s + 1] - offsets[s]}."
            )
    view.offsets = &offsets[0]
    view.rows, view.weights = NULL, NULL
    if rows is not None:
        view.rows = &rows[0]
    if weights is not None:
        view.weights = &weights[0]
    return view


cdef inline Py_ssize_t row_at(
    const SampleView* view, Py_ssize_t sample, Py_ssize_t entry
) noexcept nogil:
    return view.rows[entry] if view.rows != NULL else entry - view.offsets[sample]


cdef inline double weight_at(const SampleView* view, Py_ssize_t entry) noexcept nogil:
    return view.weights[entry] if view.weights != NULL else 1.0
