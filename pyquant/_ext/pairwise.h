/* Distances from a tile of rows to a run of centres, and what is made of them.
 *
 * Each row has a vector lane to itself, so its result does not depend on the rows beside it.
 */
#ifndef PYQUANT_PAIRWISE_H
#define PYQUANT_PAIRWISE_H

#include <stdint.h>
#include <string.h>

#include "vector.h"

#define TILE 64  /* rows */
#define RUN 32   /* centres, a multiple of 4; their distances to a tile stay in the first cache */

/* 2^x for x <= 0, never so small that sums of it meet denormal numbers, which are slow.
 * Adding `magic` rounds x to a whole number, and leaves that in the lowest bits. */
INLINED float exp2_single(float x) {
    static const float terms[] = {  /* minimax on [-1/2, 1/2]: relative error 1e-7 */
        0.00132647269f, 0.00967151266f, 0.0555073374f, 0.240222421f, 0.693146978f, 1,
    };
    const float magic = 12582912.0f;  /* 1.5 * 2^23 */
    x = x > -100 ? x : -100;
    float shifted = x + magic, rest = x - (shifted - magic), value = terms[0];
    for (int i = 1; i < 6; i++) value = value * rest + terms[i];
    uint32_t whole, bits;
    memcpy(&whole, &shifted, 4);
    memcpy(&bits, &value, 4);
    bits += whole << 23;
    memcpy(&value, &bits, 4);
    return value;
}

INLINED double exp2_double(double x) {
    static const double terms[] = {  /* Taylor's series: relative error 1e-14 */
        4.44553827187081e-10, 7.054911620801121e-09, 1.0178086009239696e-07,
        1.3215486790144305e-06, 1.5252733804059838e-05, 0.00015403530393381606,
        0.0013333558146428441, 0.009618129107628477, 0.055504108664821576, 0.2402265069591007,
        0.6931471805599453, 1,
    };
    const double magic = 6755399441055744.0;  /* 1.5 * 2^52 */
    x = x > -900 ? x : -900;
    double shifted = x + magic, rest = x - (shifted - magic), value = terms[0];
    for (int i = 1; i < 12; i++) value = value * rest + terms[i];
    uint64_t whole, bits;
    memcpy(&whole, &shifted, 8);
    memcpy(&bits, &value, 8);
    bits += whole << 52;
    memcpy(&value, &bits, 8);
    return value;
}

/* Up to TILE rows, and the centres that they are compared with. */
typedef struct {
    const double *rows;
    ptrdiff_t count, width;
    double scale;  /* of the rows; the centres have it already */
    int squared;   /* squared Euclidean distances, or else Manhattan */
    const void *centres;
    const int64_t *starts;  /* of each group of centres, and the end of the last */
    ptrdiff_t groups;
    const int64_t *row_units, *centre_units;  /* pairs from one unit are left out; or NULL */
} Pairs;

#define REAL float
#define NAME(name) name##_single
#define ABSOLUTE_VALUE fabsf
#define FARTHEST 1e30f
#include "pairwise_tiles.h"

#define REAL double
#define NAME(name) name##_double
#define ABSOLUTE_VALUE fabs
#define FARTHEST 1e300
#include "pairwise_tiles.h"

/* Weighted sums of Euclidean or Manhattan distances, in out[row][group]. */
CLONED static void sum_distances(const Pairs *pairs, const double *weights, double *tile,
                                 double *out) {
    double distances[RUN * TILE], sums[TILE];
    load_tile_double(pairs, tile);
    for (ptrdiff_t group = 0; group < pairs->groups; group++) {
        const ptrdiff_t end = pairs->starts[group + 1];
        for (int t = 0; t < TILE; t++) sums[t] = 0;
        for (ptrdiff_t first = pairs->starts[group]; first < end; first += RUN) {
            const ptrdiff_t count = end - first < RUN ? end - first : RUN;
            measure_double(pairs, tile, first, count, NULL, 0, distances);
            if (pairs->squared)
                for (ptrdiff_t i = 0; i < count * TILE; i++) distances[i] = sqrt(distances[i]);
            for (ptrdiff_t c = 0; c < count; c++) {
                EACH_LANE
                for (int t = 0; t < TILE; t++) sums[t] += weights[first + c] * distances[c * TILE + t];
            }
        }
        for (ptrdiff_t t = 0; t < pairs->count; t++) out[t * pairs->groups + group] = sums[t];
    }
}

/* The k nearest centres of each row in out[row][k], nearest first, and of equals the earlier.
 * `best` has room for TILE * k distances. A place that no centre fills holds -1. */
CLONED static void find_nearest(const Pairs *pairs, ptrdiff_t k, float *tile, float *best,
                                int64_t *out) {
    float distances[RUN * TILE], limit[TILE], least[TILE];
    const ptrdiff_t end = pairs->starts[pairs->groups];
    load_tile_single(pairs, tile);
    for (int t = 0; t < TILE; t++) limit[t] = INFINITY;
    for (ptrdiff_t i = 0; i < pairs->count * k; i++) best[i] = INFINITY, out[i] = -1;
    for (ptrdiff_t first = 0; first < end; first += RUN) {
        const ptrdiff_t count = end - first < RUN ? end - first : RUN;
        measure_single(pairs, tile, first, count, NULL, INFINITY, distances);
        lower_single(limit, distances, count, least);
        for (ptrdiff_t t = 0; t < pairs->count; t++) {
            if (!(least[t] < limit[t])) continue;
            float *own = best + t * k;
            int64_t *found = out + t * k;
            for (ptrdiff_t c = 0; c < count; c++) {
                const float distance = distances[c * TILE + t];
                if (!(distance < own[k - 1])) continue;
                ptrdiff_t place = k - 1;
                for (; place > 0 && own[place - 1] > distance; place--)
                    own[place] = own[place - 1], found[place] = found[place - 1];
                own[place] = distance, found[place] = first + c;
            }
            limit[t] = own[k - 1];
        }
    }
}

#endif
