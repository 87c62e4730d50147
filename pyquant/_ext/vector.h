/* Vectorised inner loops, compiled once per instruction set and chosen at load time. */
#ifndef PYQUANT_VECTOR_H
#define PYQUANT_VECTOR_H

#include <math.h>
#include <stddef.h>

#ifdef _OPENMP
#include <omp.h>
#define available_threads() omp_get_max_threads()
#else
#define available_threads() 1
#endif

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define DISPATCHED
#define CLONED __attribute__((target_clones("default", "arch=x86-64-v3", "arch=x86-64-v4"), unused))
#else
#define CLONED
#endif

#ifdef _MSC_VER
#define SIMD_SUM(...)
#define SIMD_MAX(name)
#define EACH_LANE
#define INLINED static __forceinline
#define APART static __declspec(noinline)
#else
#define PRAGMA(text) _Pragma(#text)
#define SIMD_SUM(...) PRAGMA(omp simd reduction(+ : __VA_ARGS__))
#define SIMD_MAX(name) PRAGMA(omp simd reduction(max : name))
#define EACH_LANE PRAGMA(omp simd)
#define INLINED static inline __attribute__((always_inline))
#define APART static __attribute__((noinline))
#endif

CLONED static double dot(const double *a, const double *b, ptrdiff_t n) {
    /* Four running sums hide the latency of the additions. */
    double s0 = 0, s1 = 0, s2 = 0, s3 = 0;
    ptrdiff_t quarter = n / 16 * 4;
    SIMD_SUM(s0, s1, s2, s3)
    for (ptrdiff_t i = 0; i < quarter; i++) {
        s0 += a[i] * b[i];
        s1 += a[i + quarter] * b[i + quarter];
        s2 += a[i + 2 * quarter] * b[i + 2 * quarter];
        s3 += a[i + 3 * quarter] * b[i + 3 * quarter];
    }
    for (ptrdiff_t i = 4 * quarter; i < n; i++) s0 += a[i] * b[i];
    return (s0 + s1) + (s2 + s3);
}

/* out += scale * a */
CLONED static void add_scaled(double *__restrict out, const double *a, double scale, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) out[i] += scale * a[i];
}

/* out = a * b */
CLONED static void multiply(double *__restrict out, const double *a, const double *b, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) out[i] = a[i] * b[i];
}

/* Adds a b' to the lower triangle of the k x k matrix out; a and b have k rows of length n. */
CLONED static void add_products(double *out, ptrdiff_t k, const double *a, ptrdiff_t a_stride,
                                const double *b, ptrdiff_t b_stride, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < k; i += 3) {
        for (ptrdiff_t j = 0; j <= i; j += 3) {
            /* Past the last row a tile repeats its first one, and that sum is discarded. */
            const double *a0 = a + i * a_stride, *b0 = b + j * b_stride;
            const double *a1 = i + 1 < k ? a0 + a_stride : a0, *a2 = i + 2 < k ? a1 + a_stride : a0;
            const double *b1 = j + 1 < k ? b0 + b_stride : b0, *b2 = j + 2 < k ? b1 + b_stride : b0;
            double s00 = 0, s01 = 0, s02 = 0, s10 = 0, s11 = 0, s12 = 0, s20 = 0, s21 = 0, s22 = 0;
            SIMD_SUM(s00, s01, s02, s10, s11, s12, s20, s21, s22)
            for (ptrdiff_t t = 0; t < n; t++) {
                s00 += a0[t] * b0[t]; s01 += a0[t] * b1[t]; s02 += a0[t] * b2[t];
                s10 += a1[t] * b0[t]; s11 += a1[t] * b1[t]; s12 += a1[t] * b2[t];
                s20 += a2[t] * b0[t]; s21 += a2[t] * b1[t]; s22 += a2[t] * b2[t];
            }
            const double tile[3][3] = {{s00, s01, s02}, {s10, s11, s12}, {s20, s21, s22}};
            for (ptrdiff_t r = i; r < i + 3 && r < k; r++)
                for (ptrdiff_t c = j; c < j + 3 && c <= r; c++) out[r * k + c] += tile[r - i][c - j];
        }
    }
}

#endif
