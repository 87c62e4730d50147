from libc.stdint cimport uint32_t


cdef extern from "ordering.h" nogil:
    uint32_t ordered(double value) noexcept
    float value_of(uint32_t key) noexcept
    ctypedef struct Entry:
        uint32_t key
        uint32_t row
    void sort_entries(Entry* entries, Entry* spare, size_t n) noexcept
