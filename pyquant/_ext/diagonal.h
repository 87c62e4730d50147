/* The likelihood of a mixture, maximised by Newton steps that use only the Hessian's diagonal.
 *
 * Where no two classes look much alike that is enough, and elsewhere it gives a good start. Passes
 * over the rows are in single precision. Near the maximum one pass is in double precision, and
 * later ones compute only the small change from it, so the gradient is good to about 1e-12.
 */
#ifndef PYQUANT_DIAGONAL_H
#define PYQUANT_DIAGONAL_H

#include <stdint.h>
#include <string.h>

#include "lanes.h"

#define GROUP 128         /* rows, whose densities are stored class by class */
#define SUMMED_GROUPS 8   /* whose sums stay in single precision */
#define LEAST_DENSITY 1e-12f /* is added, since subnormal products are slow on many processors */
#define DIAGONAL_CLASSES 8 /* fewer do not fill a vector, and their Hessians cost little */
#define DIAGONAL_PASSES 24
#define NEAR_GAP 2e-5
#define EXACT_GAP 9e-11

typedef struct {
    const double *table; /* with k columns, of which there are at least DIAGONAL_CLASSES */
    const int32_t *rows;
    const double *weights; /* one for each of the n rows; they sum to one */
    const double *prior;   /* NULL, or each class's further weight of rows known to be its own */
    ptrdiff_t k, n;
} Sample;

static inline ptrdiff_t whole_groups(ptrdiff_t n) { return (n + GROUP - 1) / GROUP * GROUP; }

/* In doubles. */
static inline ptrdiff_t diagonal_workspace(ptrdiff_t k, ptrdiff_t n) {
    return (k + 2) * whole_groups(n) / 2 + 34 * k;
}

#ifdef MIXED
typedef double eight_doubles __attribute__((vector_size(64), aligned(8), may_alias));

/* Columns `first` to `first + 8` of eight rows. */
INLINED void turn_eight(float *out, const double *const *rows, ptrdiff_t first) {
    floats a[8], b[8];
    for (int i = 0; i < 8; i++)
        a[i] = __builtin_convertvector(*(eight_doubles *)(rows[i] + first), floats) + LEAST_DENSITY;
    transpose_eight(a, b);
    for (int j = 0; j < 8; j++) *(floats *)(out + (first + j) * GROUP) = b[j];
}

/* Of four vectors. */
INLINED void sum_each(double *out, const doubles *v) {
    const doubles a = MIXED(v[0], v[1], 0, 4, 2, 6) + MIXED(v[0], v[1], 1, 5, 3, 7);
    const doubles b = MIXED(v[2], v[3], 0, 4, 2, 6) + MIXED(v[2], v[3], 1, 5, 3, 7);
    DOUBLES(out) = MIXED(a, b, 0, 1, 4, 5) + MIXED(a, b, 2, 3, 6, 7);
}
#else
INLINED void sum_each(double *out, const doubles *v) {
    for (int i = 0; i < 4; i++) out[i] = SUM_DOUBLES(v[i]);
}

INLINED void turn_eight(float *out, const double *const *rows, ptrdiff_t first) {
    for (ptrdiff_t j = first; j < first + 8; j++)
        for (int i = 0; i < 8; i++) out[j * GROUP + i] = (float)rows[i][j] + LEAST_DENSITY;
}
#endif

/* The last group is filled up with copies of the last row, which get no weight. */
INLINED void gather_groups(const Sample *s, float *groups, float *weights) {
    const ptrdiff_t k = s->k, n = s->n;
    const double *rows[8];
    for (ptrdiff_t first = 0; first < whole_groups(n); first += 8) {
        for (int i = 0; i < 8; i++) rows[i] = s->table + k * s->rows[first + i < n ? first + i : n - 1];
        float *out = groups + first / GROUP * GROUP * k + first % GROUP;
        for (ptrdiff_t i = first + 16; i < first + 24 && i < n && k > 64; i++)
            for (ptrdiff_t j = 0; j < k + 7; j += 8) PREFETCH(s->table + k * s->rows[i] + j);
        for (ptrdiff_t j = 0; j < k; j += 8) turn_eight(out, rows, j + 8 < k ? j : k - 8);
    }
    for (ptrdiff_t i = 0; i < n; i++) weights[i] = (float)s->weights[i];
    for (ptrdiff_t i = n; i < whole_groups(n); i++) weights[i] = 0;
}

INLINED double sum_of_sixteen(const float *lanes) {
#ifdef DISPATCHED
    const wide_floats all = *(wide_floats *)lanes;
    return SUM_WIDE_FLOATS(all);
#else
    float eight[8], four[4];
    for (int i = 0; i < 8; i++) eight[i] = lanes[i] + lanes[i + 8];
    for (int i = 0; i < 4; i++) four[i] = eight[i] + eight[i + 4];
    return (four[0] + four[2]) + (four[1] + four[3]);
#endif
}

/* Sets `mixed`, from eight running sums that stay in registers. */
#define MIX_GROUP(type) { \
    const int width = sizeof(type) / sizeof(float); \
    for (int from = 0; from < GROUP; from += 8 * width) { \
        type sums[8] = {0}; \
        for (ptrdiff_t j = 0; j < k; j++) \
            for (int v = 0; v < 8; v++) sums[v] += single[j] * ((type *)(group + j * GROUP + from))[v]; \
        for (int v = 0; v < 8; v++) ((type *)(mixed + from))[v] = sums[v]; \
    } \
}

/* With z = d / (shares'd), adds Σ w z to `means`, and Σ w z² to `squares` unless that is NULL.
 * Given the mixtures `anchor` at some point, `shares` is a step from there, and the change of the
 * means is added. `lanes` has room for 33 k floats. Passes that take turns going `backward` start
 * with what is still in the cache. */
INLINED void rough_pass(const float *groups, const float *weights, const float *anchor, ptrdiff_t k,
                        ptrdiff_t n, const double *shares, double *means, double *squares,
                        float *__restrict lanes, int backward) {
    float *single = lanes + 32 * k;
    for (ptrdiff_t j = 0; j < k; j++) single[j] = (float)shares[j];
    for (ptrdiff_t done = 0; done < n; done += GROUP) {
        const ptrdiff_t first = backward ? n - GROUP - done : done;
        const float *group = groups + first * k;
        const ptrdiff_t next = done + GROUP == n ? 0 : backward ? -GROUP * k : GROUP * k; /* group */
        float mixed[GROUP], scale[GROUP];
        if (done % (SUMMED_GROUPS * GROUP) == 0)
            memset(lanes, 0, (squares ? 32 : 16) * k * sizeof(float));
        if (HAS_WIDE_LANES) MIX_GROUP(wide_floats)
        else MIX_GROUP(floats)
        for (int i = 0; i < GROUP; i++) {
            const float base = anchor ? anchor[first + i] : 0;
            mixed[i] = anchor ? -mixed[i] / (base * (base + mixed[i])) : 1 / mixed[i];
            scale[i] = weights[first + i] * mixed[i];
        }
        for (ptrdiff_t j = 0; j < k; j++) {
            const float *own = group + j * GROUP;
            for (int v = 0; v < GROUP / 16; v++) PREFETCH(own + 16 * v + next);
            EACH_LANE
            for (int lane = 0; lane < 16; lane++) {
                float mean = lanes[16 * j + lane], square = squares ? lanes[16 * (k + j) + lane] : 0;
#ifndef _MSC_VER
#pragma GCC unroll 8
#endif
                for (int v = 0; v < GROUP / 16; v++) {
                    const int i = 16 * v + lane;
                    mean += own[i] * scale[i];
                    if (squares) square += own[i] * own[i] * (scale[i] * mixed[i]);
                }
                lanes[16 * j + lane] = mean;
                if (squares) lanes[16 * (k + j) + lane] = square;
            }
        }
        if ((done + GROUP) % (SUMMED_GROUPS * GROUP) && done + GROUP < n) continue;
        for (ptrdiff_t j = 0; j < k; j++) {
            means[j] += sum_of_sixteen(lanes + 16 * j);
            if (squares) squares[j] += sum_of_sixteen(lanes + 16 * (k + j));
        }
    }
}

/* Sets `means` and each row's mixture. False if one is so small that LEAST_DENSITY would tell.
 * A row's last vector overlaps the one before it, and its shares are zero where it does. */
INLINED int exact_pass(const Sample *s, const double *shares, double *__restrict means,
                       float *anchor) {
    const size_t k = s->k, n = s->n, last = k - DOUBLE_LANES;
    double end[DOUBLE_LANES];
    doubles end_means = {0};
    for (size_t j = 0; j < DOUBLE_LANES; j++)
        end[j] = last + j < (k - 1) / DOUBLE_LANES * DOUBLE_LANES ? 0 : shares[last + j];
    memset(means, 0, k * sizeof(double));
    for (size_t first = 0; first < n; first += 8) {
        const double *rows[8];
        double mixed[8], scale[8];
        doubles sums[8];
        for (size_t i = 0; i < 8; i++) {
            rows[i] = s->table + k * s->rows[first + i < n ? first + i : n - 1];
            sums[i] = DOUBLES(rows[i] + last) * DOUBLES(end);
        }
        for (size_t j = 0; j < last; j += DOUBLE_LANES)
            for (int i = 0; i < 8; i++) sums[i] += DOUBLES(rows[i] + j) * DOUBLES(shares + j);
        sum_each(mixed, sums), sum_each(mixed + 4, sums + 4);
        memcpy(scale, s->weights + first, first + 8 <= n ? sizeof scale : 0);
        for (size_t i = 0; i < 8 && first + 8 > n; i++) scale[i] = first + i < n ? s->weights[first + i] : 0;
        for (int i = 0; i < 8; i += DOUBLE_LANES) DOUBLES(scale + i) /= DOUBLES(mixed + i);
        for (int i = 0; i < 8; i++) anchor[first + i] = (float)mixed[i];
#define EIGHT_ROWS(j) \
    ((scale[0] * DOUBLES(rows[0] + j) + scale[1] * DOUBLES(rows[1] + j) + scale[2] * DOUBLES(rows[2] + j) + \
      scale[3] * DOUBLES(rows[3] + j)) + \
     (scale[4] * DOUBLES(rows[4] + j) + scale[5] * DOUBLES(rows[5] + j) + scale[6] * DOUBLES(rows[6] + j) + \
      scale[7] * DOUBLES(rows[7] + j)))
        for (size_t j = 0; j < last; j += DOUBLE_LANES) DOUBLES(means + j) += EIGHT_ROWS(j);
        end_means += EIGHT_ROWS(last);
    }
    DOUBLES(means + last) = end_means;
    int sound = 1;
    for (size_t i = 0; i < n; i++) sound &= anchor[i] > 1e-6f;
    for (ptrdiff_t i = n; i < whole_groups(n); i++) anchor[i] = 1;
    return sound;
}

INLINED void normalise(double *shares, ptrdiff_t k) {
    double total = 0;
    SIMD_SUM(total)
    for (ptrdiff_t j = 0; j < k; j++) total += shares[j];
    total = 1 / total;
    for (ptrdiff_t j = 0; j < k; j++) shares[j] *= total;
}

/* Each share moves by `reach` × its slope's excess, and keeps the fraction `kept` at least. */
INLINED void diagonal_step(const double *shares, const double *slopes, const double *reach,
                           const double *kept, ptrdiff_t k, double *__restrict out) {
    double excess = 0, room = 1e-300;
    SIMD_SUM(excess, room)
    for (ptrdiff_t j = 0; j < k; j++) {
        const double step = reach[j] * (slopes[j] - 1), least = (kept[j] - 1) * shares[j];
        excess += step > least ? step : least;
        room += step > least ? reach[j] : 0;
    }
    const double level = 1 + excess / room;
    for (ptrdiff_t j = 0; j < k; j++) {
        const double moved = shares[j] + reach[j] * (slopes[j] - level), least = kept[j] * shares[j];
        out[j] = moved > least ? moved : least;
    }
    normalise(out, k);
}

/* Anderson's acceleration: the mixture of the last three points whose steps cancel best. */
INLINED void accelerate(double *const *points, double *const *steps, int known, const double *kept,
                        ptrdiff_t k, double *__restrict out) {
    const double *now = steps[0], *last = steps[1], *older = steps[known > 2 ? 2 : 0];
    double uu = 1e-300, uv = 0, vv = 1e-300, ug = 0, vg = 0;
    SIMD_SUM(uu, uv, vv, ug, vg)
    for (ptrdiff_t j = 0; j < k; j++) {
        const double u = now[j] - last[j], v = now[j] - older[j];
        uu += u * u, uv += u * v, vv += v * v, ug += u * now[j], vg += v * now[j];
    }
    const double apart = vv - uv * uv / uu;
    const double b = known > 2 && apart > 1e-10 * vv ? (vg - uv * ug / uu) / apart : 0;
    const double a = (ug - uv * b) / uu, *newest = points[0], *oldest = points[known > 2 ? 2 : 0];
    for (ptrdiff_t j = 0; j < k; j++) {
        const double mixed = newest[j] + a * (points[1][j] - newest[j]) + b * (oldest[j] - newest[j]);
        const double least = kept[j] * newest[j];
        out[j] = mixed > least && newest[j] > 0 ? mixed : least;
    }
    normalise(out, k);
}

/* Moves positive `best` to the best point that it finds, and returns the duality gap there.
 * That is exact if it is at most EXACT_GAP. */
CLONED static double climb_diagonally(const Sample *s, double *best, double *workspace) {
    const ptrdiff_t k = s->k, n = whole_groups(s->n), bytes = k * sizeof(double);
    float *groups = (float *)workspace, *weights = groups + k * n, *anchor = weights + n;
    float *lanes = anchor + n;
    double *shares = (double *)(lanes + 34 * k), *slopes = shares + k, *squares = slopes + k;
    double *reach = squares + k, *roots = reach + k, *kept = roots + k, *change = kept + k;
    double *known = change + k, *anchored_shares = known + k, *anchored_slopes = anchored_shares + k;
    double *points[3], *steps[3], total = 1, gap = INFINITY, least_gap = INFINITY;
    double gaps[DIAGONAL_PASSES];
    int anchored = 0;
    for (int i = 0; i < 3; i++) points[i] = anchored_slopes + (1 + 2 * i) * k, steps[i] = points[i] + k;
    for (ptrdiff_t j = 0; j < k && s->prior; j++) total += s->prior[j];
    gather_groups(s, groups, weights);
    memcpy(shares, best, bytes);
    for (int pass = 0; pass < DIAGONAL_PASSES; pass++) {
        const int curved = pass < 3 || gap > 0.03 * total;
        double drift = 0;
        if (anchored) {
            SIMD_SUM(drift)
            for (ptrdiff_t j = 0; j < k; j++) {
                change[j] = shares[j] - anchored_shares[j];
                drift += fabs(change[j]) * squares[j];
            }
        }
        if (anchored && drift < 100 * NEAR_GAP) {
            memcpy(slopes, anchored_slopes, bytes);
            rough_pass(groups, weights, anchor, k, n, change, slopes, NULL, lanes, pass % 2 == 0);
        } else if (pass > 0 && (anchored || gap < 5 * NEAR_GAP * total)) {
            if (!exact_pass(s, shares, slopes, anchor)) break;
            memcpy(anchored_shares, shares, bytes), memcpy(anchored_slopes, slopes, bytes);
            anchored = 1;
        } else if (curved) {
            memset(slopes, 0, 2 * bytes);
            rough_pass(groups, weights, NULL, k, n, shares, slopes, squares, lanes, pass % 2 == 0);
        } else {
            memset(slopes, 0, bytes);
            rough_pass(groups, weights, NULL, k, n, shares, slopes, NULL, lanes, pass % 2 == 0);
        }
        if (s->prior)
            for (ptrdiff_t j = 0; j < k; j++)
                slopes[j] = (slopes[j] + (s->prior[j] > 0 ? s->prior[j] / shares[j] : 0)) / total;
        double steepest = 0, mean = 0;
        SIMD_MAX(steepest)
        for (ptrdiff_t j = 0; j < k; j++) steepest = slopes[j] > steepest ? slopes[j] : steepest;
        SIMD_SUM(mean)
        for (ptrdiff_t j = 0; j < k; j++) mean += shares[j] * slopes[j];
        if (!(fabs(mean - 1) < 1e-3)) break; /* the densities are beyond single precision */
        gaps[pass] = gap = (steepest - mean) * total + (anchored ? 0 : NEAR_GAP / 100);
        if (gap < least_gap) least_gap = gap, memcpy(best, shares, bytes);
        if (gap <= EXACT_GAP) break;
        if ((pass == 2 && gap > gaps[0] / 2) || (pass > 3 && !(gap < gaps[pass - 3] / 12))) break;
        for (ptrdiff_t j = 0; j < k && (s->prior || pass == 0); j++)
            known[j] = s->prior ? s->prior[j] / (shares[j] * shares[j] + 1e-300) : 0;
        if (curved || s->prior) {
            const double sure = pass < 2 ? 0.05 : 0, part = 1 / total;
            EACH_LANE
            for (ptrdiff_t j = 0; j < k; j++) {
                /* The curvature toward class j's corner is the variance of its z. */
                const double variance = (squares[j] + known[j]) * part - 2 * slopes[j] + 1;
                const double curvature = (variance > 0 ? variance : 0) / (1.0001 - shares[j]) + 1e-6;
                const double newton = (slopes[j] + 1e-9) / curvature;
                roots[j] = sqrt(curvature);
                reach[j] = newton > shares[j] ? newton : shares[j]; /* EM's step, at least */
                /* A class that alone explains some rows must not be lost. */
                kept[j] = (known[j] > 0) | (shares[j] * squares[j] > 0.3 * slopes[j]) ? 0.05 : sure;
            }
        }
        double *point = points[2], *step = steps[2];
        points[2] = points[1], points[1] = points[0], points[0] = point;
        steps[2] = steps[1], steps[1] = steps[0], steps[0] = step;
        diagonal_step(shares, slopes, reach, kept, k, point);
        for (ptrdiff_t j = 0; j < k; j++) step[j] = (point[j] - shares[j]) * roots[j];
        if (pass > 2) accelerate(points, steps, pass - 1, kept, k, shares);
        else memcpy(shares, point, bytes);
    }
    return least_gap;
}

#endif
