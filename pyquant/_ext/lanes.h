/* Short vectors, for loops that compilers do not vectorise well by themselves. */
#ifndef PYQUANT_LANES_H
#define PYQUANT_LANES_H

#include "vector.h"

#ifdef __GNUC__
typedef double doubles __attribute__((vector_size(32), aligned(8), may_alias));
typedef float floats __attribute__((vector_size(32), aligned(4), may_alias));
typedef unsigned char octets __attribute__((vector_size(32), aligned(1), may_alias));
#define PREFETCH __builtin_prefetch
#define SUM_DOUBLES(v) ((v[0] + v[2]) + (v[1] + v[3]))
#define SUM_FLOATS(v) (((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7])))
#else
typedef double doubles;
typedef float floats;
typedef unsigned char octets;
#define PREFETCH(address)
#define SUM_DOUBLES(v) (v)
#define SUM_FLOATS(v) (v)
#endif

/* For AVX-512. On other processors the compiler would split these, and run out of registers. */
#ifdef DISPATCHED
typedef float wide_floats __attribute__((vector_size(64), aligned(4), may_alias));
#define HAS_WIDE_LANES __builtin_cpu_supports("x86-64-v4")
#define SUM_WIDE_FLOATS(v) ({ \
    const floats eight = __builtin_shufflevector(v, v, 0, 1, 2, 3, 4, 5, 6, 7) + \
                         __builtin_shufflevector(v, v, 8, 9, 10, 11, 12, 13, 14, 15); \
    const __auto_type four = __builtin_shufflevector(eight, eight, 0, 1, 2, 3) + \
                             __builtin_shufflevector(eight, eight, 4, 5, 6, 7); \
    const __auto_type two = four + __builtin_shufflevector(four, four, 2, 3, 0, 1); \
    two[0] + two[1]; \
})
#else
typedef floats wide_floats;
#define HAS_WIDE_LANES 0
#define SUM_WIDE_FLOATS SUM_FLOATS
#endif

#if defined(__clang__) || __GNUC__ >= 12
#define MIXED(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)

/* Of eight vectors `a`, which are spoilt, into `b`. */
INLINED void transpose_eight(floats *a, floats *b) {
    for (int i = 0; i < 8; i += 2) {
        b[i] = MIXED(a[i], a[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
        b[i + 1] = MIXED(a[i], a[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    for (int i = 0; i < 4; i++) {
        const int from = i / 2 * 4 + i % 2;
        a[2 * i] = MIXED(b[from], b[from + 2], 0, 1, 8, 9, 4, 5, 12, 13);
        a[2 * i + 1] = MIXED(b[from], b[from + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
    for (int i = 0; i < 4; i++) {
        b[i] = MIXED(a[i], a[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
        b[i + 4] = MIXED(a[i], a[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    }
}
#endif

#define DOUBLE_LANES ((ptrdiff_t)(sizeof(doubles) / sizeof(double)))
#define DOUBLES(pointer) (*(doubles *)(pointer))

#endif
