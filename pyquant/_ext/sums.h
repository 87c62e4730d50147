/* Weighted sums of chosen rows of a dense table. */
#include <stdint.h>

#include "lanes.h"

#define ROW_BLOCK 128 /* rows that stay in cache while their columns are swept */

/* out += Σ weights[i] table[rows[i]], for at most ROW_BLOCK rows. */
CLONED static void add_chosen_rows(double *out, const double *table, ptrdiff_t width,
                                   const int32_t *rows, const double *weights, ptrdiff_t n) {
    if (width < DOUBLE_LANES) {
        for (ptrdiff_t j = 0; j < width; j++) {
            double even = 0, odd = 0;
            for (ptrdiff_t i = 0; i + 1 < n; i += 2) {
                even += weights[i] * table[rows[i] * width + j];
                odd += weights[i + 1] * table[rows[i + 1] * width + j];
            }
            out[j] += even + odd + (n % 2 ? weights[n - 1] * table[rows[n - 1] * width + j] : 0);
        }
        return;
    }
    /* Four vectors at a time; those that would pass the end of the row overlap the one before. */
    for (ptrdiff_t first = 0; first < width; first += 4 * DOUBLE_LANES) {
        ptrdiff_t at[4];
        double sums[4][DOUBLE_LANES];
        for (int v = 0; v < 4; v++) {
            at[v] = first + v * DOUBLE_LANES;
            at[v] = at[v] < width - DOUBLE_LANES ? at[v] : width - DOUBLE_LANES;
        }
        doubles s0 = {0}, s1 = s0, s2 = s0, s3 = s0;
        for (ptrdiff_t i = 0; i < n; i++) {
            const double *row = table + rows[i] * width;
            s0 += weights[i] * DOUBLES(row + at[0]), s1 += weights[i] * DOUBLES(row + at[1]);
            s2 += weights[i] * DOUBLES(row + at[2]), s3 += weights[i] * DOUBLES(row + at[3]);
        }
        DOUBLES(sums[0]) = s0, DOUBLES(sums[1]) = s1, DOUBLES(sums[2]) = s2, DOUBLES(sums[3]) = s3;
        for (ptrdiff_t j = first; j < width && j < first + 4 * DOUBLE_LANES; j++) {
            const ptrdiff_t v = (j - first) / DOUBLE_LANES;
            out[j] += sums[v][j - at[v]];
        }
    }
}

/* Both sums of a table of two columns, each chosen row counting once. */
static inline void add_pairs(double *out, const double *table, const int32_t *rows, ptrdiff_t n) {
    double sums[4][2] = {{0}};
    ptrdiff_t i = 0;
    for (; i < n / 4 * 4; i += 4)
        for (int v = 0; v < 4; v++) {
            const double *pair = table + 2 * (ptrdiff_t)rows[i + v];
            sums[v][0] += pair[0], sums[v][1] += pair[1];
        }
    for (; i < n; i++)
        for (int j = 0; j < 2; j++) sums[0][j] += table[2 * (ptrdiff_t)rows[i] + j];
    for (int j = 0; j < 2; j++) out[j] += (sums[0][j] + sums[1][j]) + (sums[2][j] + sums[3][j]);
}

/* A panel holds one cache line of each row of a table, and so stays in cache for many samples. */

#define LINE_VECTORS (8 / DOUBLE_LANES)

/* out = Σ weights[i] panel[rows[i]], where a line is eight doubles. No weights: all ones. */
CLONED static void sum_lines(double *out, const double *panel, const int32_t *rows,
                             const double *weights, size_t n) {
    doubles sums[4][LINE_VECTORS] = {0};
    size_t i = 0;
    for (; !weights && i < n / 4 * 4; i += 4)
        for (int r = 0; r < 4; r++)
            for (int v = 0; v < LINE_VECTORS; v++) sums[r][v] += ((doubles *)(panel + (size_t)8 * rows[i + r]))[v];
    for (; i < n; i++)
        for (int v = 0; v < LINE_VECTORS; v++)
            sums[0][v] += (weights ? weights[i] : 1) * ((doubles *)(panel + (size_t)8 * rows[i]))[v];
    for (int v = 0; v < LINE_VECTORS; v++)
        ((doubles *)out)[v] = (sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v]);
}

/* Likewise without weights, where a line is 64 bytes that are each 0 or 1. */
CLONED static void count_lines(double *out, const uint8_t *panel, const int32_t *rows, size_t n) {
    for (int j = 0; j < 64; j++) out[j] = 0;
    for (size_t first = 0; first < n; first += UINT8_MAX) {
        const size_t last = first + UINT8_MAX < n ? first + UINT8_MAX : n;
        octets sums[64 / sizeof(octets)] = {0};
        uint8_t counts[64];
        for (size_t i = first; i < last; i++)
            for (size_t v = 0; v < 64 / sizeof(octets); v++) sums[v] += ((octets *)(panel + (size_t)64 * rows[i]))[v];
        for (size_t v = 0; v < 64 / sizeof(octets); v++) ((octets *)counts)[v] = sums[v];
        for (int j = 0; j < 64; j++) out[j] += counts[j];
    }
}
