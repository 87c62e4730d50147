/* Several rows down one decision tree at a time, with no branch that depends on a row's values. */
#include <float.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "vector.h"

#define ABREAST 8 /* rows that step side by side in registers, so none waits for its own last load */
#define FIRST_STEPS 12 /* that all rows take, while their places in the block need no list */
#define LATER_STEPS 6  /* after which those that have reached a leaf are dropped again */

/* Integers in the order of single-precision values, since integers are compared sooner. */
static inline uint32_t ordered(double value) {
    const float single = (float)(value > -FLT_MAX ? (value < FLT_MAX ? value : FLT_MAX) : -FLT_MAX);
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    return bits >> 31 ? 0u - bits : bits + 0x80000000u;
}

/* A node's children are `lefts[node]` and the next. A leaf is its own left, and no value passes it.
 * `columns` are where those start in a block of rows. */
typedef struct {
    const uint32_t *columns, *thresholds, *lefts;
} Nodes;

/* Moves on ABREAST rows: the listed ones, or else the first. */
INLINED void walk(Nodes tree, const uint32_t *block, const uint32_t *rows, size_t *nodes, int steps,
                  uint32_t *leaves) {
    for (int step = 0; step < steps; step++)
        for (int j = 0; j < ABREAST; j++) {
            const uint32_t value = block[(size_t)tree.columns[nodes[j]] + (rows ? rows[j] : (size_t)j)];
            nodes[j] = (size_t)tree.lefts[nodes[j]] + (value > tree.thresholds[nodes[j]]);
        }
    for (int j = 0; j < ABREAST; j++) leaves[rows ? rows[j] : (size_t)j] = (uint32_t)nodes[j];
}

/* Sets `leaves[row]` for n rows. It, `walking` and each column have room for whole groups. */
static void find_leaves(Nodes tree, uint32_t root, const uint32_t *block, size_t n,
                        uint32_t *leaves, uint32_t *walking) {
    size_t nodes[ABREAST], count = 0;
    for (size_t first = 0; first < n; first += ABREAST) {
        for (int j = 0; j < ABREAST; j++) nodes[j] = root;
        walk(tree, block + first, NULL, nodes, FIRST_STEPS, leaves + first);
    }
    for (size_t row = 0; row < n; row++) {
        walking[count] = (uint32_t)row;
        count += tree.lefts[leaves[row]] != leaves[row];
    }
    while ((n = count)) {
        for (size_t i = n; i % ABREAST; i++) walking[i] = walking[n - 1];
        for (size_t first = 0; first < n; first += ABREAST) {
            for (int j = 0; j < ABREAST; j++) nodes[j] = leaves[walking[first + j]];
            walk(tree, block, walking + first, nodes, LATER_STEPS, leaves);
        }
        count = 0;
        for (size_t i = 0; i < n; i++) {
            const uint32_t row = walking[count] = walking[i];
            count += tree.lefts[leaves[row]] != leaves[row];
        }
    }
}
