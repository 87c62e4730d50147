/* The vectorised passes of the median sweep. Every length is a multiple of LANES. */
#include <math.h>
#include <stdint.h>

#include "vector.h"

#define LANES 16
#define TOP_KEY 16386

/* Each lane holds a run of consecutive thresholds, so their running sums advance side by side.
   `mass[n]` lies below every threshold. All of `mass` is left zeroed for the next sample.
   Each value gets a short key that keeps the order: 0 only below 0, TOP_KEY only above 1. */
CLONED static void adjust_counts(double *__restrict mass, const double *scale, const double *shift,
                                 double *__restrict values, int16_t *__restrict keys, ptrdiff_t n) {
    double in_lane[LANES] = {0}, running[LANES], total = 0;
    for (ptrdiff_t i = 0; i < n; i += LANES) {
        EACH_LANE
        for (int lane = 0; lane < LANES; lane++) in_lane[lane] += mass[i + lane];
    }
    for (int lane = 0; lane < LANES; lane++) running[lane] = total, total += in_lane[lane];
    const double unit = 1 / (total + mass[n]);
    mass[n] = 0;
    for (ptrdiff_t i = 0; i < n; i += LANES) {
        EACH_LANE
        for (int lane = 0; lane < LANES; lane++) {
            running[lane] += mass[i + lane];
            mass[i + lane] = 0;
            values[i + lane] = running[lane] * unit * scale[i + lane] + shift[i + lane];
        }
    }
    for (ptrdiff_t i = 0; i < n; i++) {
        float key = (float)values[i] * (TOP_KEY - 2) + 1;
        key = key > 0 ? key : 0;
        keys[i] = (int16_t)(int32_t)(key < TOP_KEY ? key : TOP_KEY);
    }
}

CLONED static ptrdiff_t count_up_to(const int16_t *keys, int16_t limit, ptrdiff_t n) {
    ptrdiff_t total = 0;
    for (; n > 0; n -= 1 << 15, keys += n > 0 ? 1 << 15 : 0) { /* so that a short can count */
        uint16_t count = 0;
        for (ptrdiff_t i = 0; i < (n < 1 << 15 ? n : 1 << 15); i++) count += keys[i] <= limit;
        total += count;
    }
    return total;
}

CLONED static void mark_within(const int16_t *keys, int16_t low, int16_t high,
                               unsigned char *__restrict marks, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) marks[i] = (keys[i] > low) & (keys[i] <= high);
}

/* Of n pairs: the sum of the second values, how many reach the threshold, and how many pairs are
   not probabilities. */
CLONED static void tally_pairs(const double *pairs, ptrdiff_t n, double threshold, double slack,
                               double *out) {
    double sum = 0;
    int64_t reached = 0, sound = 0;
#ifndef _MSC_VER
#pragma omp simd reduction(+ : sum, reached, sound)
#endif
    for (ptrdiff_t i = 0; i < n; i++) {
        double first = pairs[2 * i], second = pairs[2 * i + 1];
        sum += second;
        reached += second >= threshold;
        sound += ((first < second ? first : second) >= 0) & (fabs(first + second - 1) <= slack);
    }
    out[0] = sum, out[1] = (double)reached, out[2] = (double)(n - sound);
}
