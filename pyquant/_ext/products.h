/* Products with a matrix of k long rows of n values, several rows at a time. */
#ifndef PYQUANT_PRODUCTS_H
#define PYQUANT_PRODUCTS_H

#include <stdint.h>

#include "lanes.h"

/* Makes that matrix, with rows `stride` apart, from the chosen rows of a table of k columns. */
CLONED static void gather_columns(double *__restrict out, ptrdiff_t stride, const double *values,
                                  const int32_t *rows, ptrdiff_t n, ptrdiff_t k) {
    ptrdiff_t i = 0;
#ifdef MIXED
    typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));
    for (; k == 2 && i + 2 <= n; i += 2) {
        const pair a = *(pair *)(values + 2 * (ptrdiff_t)rows[i]);
        const pair b = *(pair *)(values + 2 * (ptrdiff_t)rows[i + 1]);
        *(pair *)(out + i) = MIXED(a, b, 0, 2);
        *(pair *)(out + stride + i) = MIXED(a, b, 1, 3);
    }
#endif
    for (; i + 4 <= n; i += 4) {
        const double *a = values + rows[i] * k, *b = values + rows[i + 1] * k;
        const double *c = values + rows[i + 2] * k, *d = values + rows[i + 3] * k;
        for (ptrdiff_t ahead = i + 8; ahead < i + 12 && ahead < n && k >= 8; ahead++)
            for (ptrdiff_t j = 0; j < k; j += 8) PREFETCH(values + rows[ahead] * k + j);
        for (ptrdiff_t j = 0; j < k; j++) {
            double *to = out + j * stride + i;
            to[0] = a[j], to[1] = b[j], to[2] = c[j], to[3] = d[j];
        }
    }
    for (; i < n; i++)
        for (ptrdiff_t j = 0; j < k; j++) out[j * stride + i] = values[rows[i] * k + j];
}

#define MIX_TILE 1024 /* sums that stay in the first cache */

/* out = floor + shares' rows. Rows without a share are not read. */
CLONED static void mix_rows(double *__restrict out, const double *rows, const double *shares,
                            double floor, ptrdiff_t k, ptrdiff_t n) {
    for (ptrdiff_t first = 0; first < n; first += MIX_TILE) {
        const ptrdiff_t last = first + MIX_TILE < n ? first + MIX_TILE : n;
        for (ptrdiff_t i = first; i < last; i++) out[i] = floor;
        for (ptrdiff_t j = 0; j < k;) {
            const double *row[5];
            double share[5] = {0};
            int found = 0;
            for (; j < k && found < 5; j++)
                if (shares[j] != 0) row[found] = rows + j * n, share[found++] = shares[j];
            if (!found) break;
            for (; found < 5; found++) row[found] = row[0];
            const double *a = row[0], *b = row[1], *c = row[2], *d = row[3], *e = row[4];
            for (ptrdiff_t i = first; i < last; i++)
                out[i] = out[i] + share[0] * a[i] + share[1] * b[i] + share[2] * c[i] +
                         share[3] * d[i] + share[4] * e[i];
        }
    }
}

/* out = rows values */
CLONED static void dot_rows(double *out, const double *rows, const double *values, ptrdiff_t k,
                            ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < k; j += 5) {
        /* Past the last row a group repeats its first one, and that sum is discarded. */
        const double *a = rows + j * n, *b = j + 1 < k ? a + n : a, *c = j + 2 < k ? b + n : a;
        const double *d = j + 3 < k ? c + n : a, *e = j + 4 < k ? d + n : a;
        double s0 = 0, s1 = 0, s2 = 0, s3 = 0, s4 = 0;
        SIMD_SUM(s0, s1, s2, s3, s4)
        for (ptrdiff_t i = 0; i < n; i++) {
            s0 += a[i] * values[i]; s1 += b[i] * values[i]; s2 += c[i] * values[i];
            s3 += d[i] * values[i]; s4 += e[i] * values[i];
        }
        const double sums[5] = {s0, s1, s2, s3, s4};
        for (ptrdiff_t r = j; r < j + 5 && r < k; r++) out[r] = sums[r - j];
    }
}

#define ROUGH_TILE 512

/* Sets `sums` to the dot products of a0, a1 and a2 with b0, b1 and b2, of `padded` floats each. */
#define NINE_PRODUCTS(lanes, SUM) { \
    lanes s[9] = {0}; \
    for (ptrdiff_t t = 0; t < padded; t += sizeof(lanes) / sizeof(float)) { \
        const lanes u = *(lanes *)(a0 + t), v = *(lanes *)(a1 + t), w = *(lanes *)(a2 + t); \
        const lanes x = *(lanes *)(b0 + t), y = *(lanes *)(b1 + t), z = *(lanes *)(b2 + t); \
        s[0] += u * x, s[1] += u * y, s[2] += u * z; \
        s[3] += v * x, s[4] += v * y, s[5] += v * z; \
        s[6] += w * x, s[7] += w * y, s[8] += w * z; \
    } \
    sums[0] = SUM(s[0]), sums[1] = SUM(s[1]), sums[2] = SUM(s[2]); \
    sums[3] = SUM(s[3]), sums[4] = SUM(s[4]), sums[5] = SUM(s[5]); \
    sums[6] = SUM(s[6]), sums[7] = SUM(s[7]), sums[8] = SUM(s[8]); \
}

/* Adds rows diag(weights) rows' to the lower triangle of out, in single precision, which is enough
 * to steer a Newton step. `tile` has room for k * (ROUGH_TILE + 16) floats. */
CLONED static void add_rough_products(double *out, const double *rows, const double *weights,
                                      ptrdiff_t k, ptrdiff_t n, float *__restrict tile) {
    for (ptrdiff_t first = 0; first < n; first += ROUGH_TILE) {
        const ptrdiff_t length = n - first < ROUGH_TILE ? n - first : ROUGH_TILE;
        const ptrdiff_t padded = ((length + 15) / 16 | 1) * 16;
        double roots[ROUGH_TILE];
        for (ptrdiff_t t = 0; t < length; t++) roots[t] = sqrt(weights[first + t]);
        for (ptrdiff_t j = 0; j < k; j++) {
            for (ptrdiff_t t = 0; t < length; t++) {
                /* Tiny values go, since subnormal products are slow on many processors. */
                const float value = (float)(rows[j * n + first + t] * roots[t]);
                tile[j * padded + t] = value > 1e-15f ? value : 0;
            }
            for (ptrdiff_t t = length; t < padded; t++) tile[j * padded + t] = 0;
        }
        for (ptrdiff_t i = 0; i < k; i += 3) {
            for (ptrdiff_t j = 0; j <= i; j += 3) {
                const float *a0 = tile + i * padded, *b0 = tile + j * padded;
                const float *a1 = i + 1 < k ? a0 + padded : a0, *a2 = i + 2 < k ? a1 + padded : a0;
                const float *b1 = j + 1 < k ? b0 + padded : b0, *b2 = j + 2 < k ? b1 + padded : b0;
                float sums[9];
                if (HAS_WIDE_LANES) NINE_PRODUCTS(wide_floats, SUM_WIDE_FLOATS)
                else NINE_PRODUCTS(floats, SUM_FLOATS)
                for (ptrdiff_t r = i; r < i + 3 && r < k; r++)
                    for (ptrdiff_t c = j; c < j + 3 && c <= r; c++)
                        out[r * k + c] += sums[3 * (r - i) + c - j];
            }
        }
    }
}

/* The first three derivatives' sums for the two-class likelihood: Σ w u, Σ w u², Σ w u³, with
 * u = (second - first) / (floor + (1 - share) first + share second). */
CLONED static void ratio_moments(double *out, const double *first, const double *second,
                                 const double *weights, double share, double floor, ptrdiff_t n) {
    double s1 = 0, s2 = 0, s3 = 0;
    SIMD_SUM(s1, s2, s3)
    for (ptrdiff_t i = 0; i < n; i++) {
        const double u = (second[i] - first[i]) / (floor + (1 - share) * first[i] + share * second[i]);
        s1 += weights[i] * u; s2 += weights[i] * u * u; s3 += weights[i] * u * u * u;
    }
    out[0] = s1, out[1] = s2, out[2] = s3;
}

#endif
