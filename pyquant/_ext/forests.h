/* Several rows down one decision tree at a time, with no branch that depends on a row's values. */
#include <stddef.h>
#include <stdint.h>

#include "lanes.h"

#define ABREAST 10 /* rows that step side by side in registers, so none waits for its own last load */
#define FIRST_STEPS 14 /* that all rows take, while their places in the block need no list */
#define LATER_STEPS 6  /* after which those that have reached a leaf are dropped again */
#define LINES_AHEAD 8  /* of the next tree, that are fetched for each group of rows */

/* Trees are `words`, four for each pair of siblings: their steps, and then for each its detail, whose
 * lower half is where its column starts in a block of rows. A node is known by the place of its step.
 * A leaf steps to itself, since no value passes it. */
#define DETAIL 2

/* A value added to this carries into the upper half if it exceeds the threshold. */
static inline uint64_t step_to(uint32_t left, uint32_t threshold) {
    return (uint64_t)left << 32 | ~threshold;
}

/* Moves on ABREAST rows: the listed ones, or else the first. */
INLINED void walk(const uint64_t *words, const uint32_t *block, const uint32_t *rows, size_t *nodes,
                  int steps, uint32_t *leaves) {
    for (int step = 0; step < steps; step++)
        for (int j = 0; j < ABREAST; j++) {
            const uint32_t *row = block + (rows ? rows[j] : (size_t)j);
            nodes[j] = (size_t)((words[nodes[j]] + row[(uint32_t)words[nodes[j] + DETAIL]]) >> 32);
        }
    for (int j = 0; j < ABREAST; j++) leaves[rows ? rows[j] : (size_t)j] = (uint32_t)nodes[j];
}

/* Apart from its loop, whose counters would otherwise be spilt and added to every address. */
APART void first_steps(const uint64_t *words, size_t root, const uint32_t *block, uint32_t *leaves) {
    size_t nodes[ABREAST];
    for (int j = 0; j < ABREAST; j++) nodes[j] = root;
    walk(words, block, NULL, nodes, FIRST_STEPS, leaves);
}

/* Sets `leaves[row]` for n rows. It, `walking` and each column have room for whole groups.
 * Meanwhile the words from `ahead` to `end` are fetched, for a forest outgrows the nearer caches. */
static void find_leaves(const uint64_t *words, size_t root, size_t ahead, size_t end,
                        const uint32_t *block, size_t n, uint32_t *leaves, uint32_t *walking) {
    size_t nodes[ABREAST], count = 0;
    const size_t lines = (end - ahead) * ABREAST / (8 * n) + 1;
    for (size_t first = 0; first < n; first += ABREAST) {
        for (size_t i = 0; i < lines && i < LINES_AHEAD && ahead < end; i++, ahead += 8)
            PREFETCH(words + ahead);
        first_steps(words, root, block + first, leaves + first);
    }
    for (size_t row = 0; row < n; row++) {
        walking[count] = (uint32_t)row;
        count += words[leaves[row]] >> 32 != leaves[row];
    }
    while ((n = count)) {
        for (size_t i = n; i % ABREAST; i++) walking[i] = walking[n - 1];
        for (size_t first = 0; first < n; first += ABREAST) {
            for (int j = 0; j < ABREAST; j++) nodes[j] = leaves[walking[first + j]];
            walk(words, block, walking + first, nodes, LATER_STEPS, leaves);
        }
        count = 0;
        for (size_t i = 0; i < n; i++) {
            const uint32_t row = walking[count] = walking[i];
            count += words[leaves[row]] >> 32 != leaves[row];
        }
    }
}
