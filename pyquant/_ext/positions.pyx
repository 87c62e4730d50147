"""Row positions as kernels follow them: checked, in 32 bits, and one sample after another."""

import numpy as np

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t


cdef extern from "positions.h" nogil:
    uint64_t narrow(int32_t* out, const int64_t* values, Py_ssize_t step, Py_ssize_t n) noexcept
    uint64_t narrow_eight(int32_t* out, const int64_t* values, Py_ssize_t step, Py_ssize_t n) noexcept


def checked_positions(const int64_t[:, :] samples, int64_t n_rows):
    """Those of all `samples` in one vector, or None if one is outside 0 to `n_rows` − 1."""
    cdef Py_ssize_t s = 0, count = samples.shape[0], size = samples.shape[1]
    cdef Py_ssize_t step = samples.strides[1] // 8
    cdef uint64_t most = 0    # in which negative positions are huge
    positions = np.empty((count, size), np.int32)
    cdef int32_t[:, ::1] out = positions
    with nogil:
        while samples.strides[0] == 8 and size >= 8 and s + 8 <= count:
            most = max(most, narrow_eight(&out[s, 0], &samples[s, 0], step, size))
            s += 8
        for s in range(s, count if size else 0):
            most = max(most, narrow(&out[s, 0], &samples[s, 0], step, size))
    return positions.ravel() if most < <uint64_t> min(n_rows, INT32_MAX) else None
