/* Single-precision values as integers in the same order, which are compared and sorted sooner. */
#ifndef PYQUANT_ORDERING_H
#define PYQUANT_ORDERING_H

#include <float.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SHORT_RUN 24 /* that insertion sorts sooner */

static inline uint32_t ordered(double value) {
    const float single = (float)(value > -FLT_MAX ? (value < FLT_MAX ? value : FLT_MAX) : -FLT_MAX);
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    return bits >> 31 ? 0u - bits : bits + 0x80000000u;
}

static inline float value_of(uint32_t key) {
    const uint32_t bits = key >> 31 ? key - 0x80000000u : 0u - key;
    float single;
    memcpy(&single, &bits, sizeof single);
    return single;
}

typedef struct {
    uint32_t key, row;
} Entry;

/* A stable sort by key: into buckets by the leading bits of the keys' range, and so on in each. */
static inline void sort_entries(Entry *entries, Entry *spare, size_t n) {
    if (n > SHORT_RUN) {
        uint32_t least = UINT32_MAX, most = 0, ends[257];
        for (size_t i = 0; i < n; i++) {
            least = entries[i].key < least ? entries[i].key : least;
            most = entries[i].key > most ? entries[i].key : most;
        }
        if (least == most) return;
        int shift = 0;
        while ((most - least) >> shift >= (n < 128 ? 2 * n : 256)) shift++;
        const size_t buckets = ((most - least) >> shift) + 1;
        memset(ends, 0, (buckets + 1) * sizeof *ends);
        for (size_t i = 0; i < n; i++) ends[((entries[i].key - least) >> shift) + 1]++;
        for (size_t b = 1; b < buckets; b++) ends[b] += ends[b - 1];
        for (size_t i = 0; i < n; i++) spare[ends[(entries[i].key - least) >> shift]++] = entries[i];
        memcpy(entries, spare, n * sizeof *entries);
        if (!shift) return;
        for (size_t b = 0, start = 0; b < buckets; start = ends[b++])
            if (ends[b] - start > SHORT_RUN) sort_entries(entries + start, spare, ends[b] - start);
    }
    for (size_t i = 1; i < n; i++) {
        const Entry moved = entries[i];
        size_t j = i;
        for (; j && entries[j - 1].key > moved.key; j--) entries[j] = entries[j - 1];
        entries[j] = moved;
    }
}

#endif
