/* Random units, and their sum. */
#include <stdint.h>

#include "lanes.h"

#define DRAW_BLOCK 256
#define DRAW_STEP 0x9E3779B97F4A7C15ULL

/* SplitMix64 (Steele, Lea and Flood 2014) at the state z, scaled to a position below `size`. */
INLINED int64_t position_at(uint64_t z, int64_t size) {
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
    const double scale = size / 9007199254740992.0;
    const int64_t position = (int64_t)((double)(int64_t)((z ^ (z >> 31)) >> 11) * scale);
    return position < size ? position : size - 1;
}

INLINED int64_t draw_position(uint64_t *state, int64_t size) {
    return position_at(*state += DRAW_STEP, size);
}

CLONED static void draw_positions(int64_t *out, uint64_t *state, int64_t size, ptrdiff_t n) {
    const uint64_t start = *state;
    for (ptrdiff_t i = 0; i < n; i++) out[i] = position_at(start + (uint64_t)(i + 1) * DRAW_STEP, size);
    *state = start + (uint64_t)n * DRAW_STEP;
}

/* out += Σ table[rows[i]]. The width is a multiple of 4. */
CLONED static void add_drawn_rows(double *out, const double *table, ptrdiff_t width,
                                  const int64_t *rows, ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < width; j += DOUBLE_LANES) {
        const double *column = table + j;
        doubles s0 = {0}, s1 = s0, s2 = s0, s3 = s0;
        ptrdiff_t i = 0;
        for (; i + 4 <= n; i += 4) {
            s0 += DOUBLES(column + rows[i] * width), s1 += DOUBLES(column + rows[i + 1] * width);
            s2 += DOUBLES(column + rows[i + 2] * width), s3 += DOUBLES(column + rows[i + 3] * width);
        }
        for (; i < n; i++) s0 += DOUBLES(column + rows[i] * width);
        DOUBLES(out + j) += (s0 + s1) + (s2 + s3);
    }
}
