/* Many rows down one decision tree at a time, with no branch that depends on a row's values. */
#include <stddef.h>
#include <stdint.h>

/* A leaf is both of its own children. `column` is where that column starts in a block of rows. */
typedef struct {
    float threshold;
    uint32_t column, children[2];
} Node;

typedef struct {
    uint32_t row, node;
} Walker;

#define ABREAST 16 /* rows that step side by side, so that none waits for its own last load */
#define STRIDE 6   /* steps, after which the rows that have reached a leaf are dropped */

/* Sets `leaves[row]` for n rows. `walkers` has room for n + ABREAST. */
static void find_leaves(const Node *nodes, uint32_t root, const float *block, ptrdiff_t n,
                        Walker *walkers, uint32_t *leaves) {
    for (ptrdiff_t i = 0; i < n; i++) walkers[i].row = (uint32_t)i, walkers[i].node = root;
    while (n > 0) {
        const ptrdiff_t count = n;
        for (int j = 0; j < ABREAST; j++) walkers[count + j] = walkers[count - 1];
        n = 0;
        for (ptrdiff_t i = 0; i < count; i += ABREAST) {
            Walker own[ABREAST];
            int goes_on[ABREAST];
            for (int j = 0; j < ABREAST; j++) own[j] = walkers[i + j];
            for (int step = 0; step < STRIDE; step++)
                for (int j = 0; j < ABREAST; j++) {
                    const Node *node = nodes + own[j].node;
                    const float value = block[(size_t)node->column + own[j].row];
                    own[j].node = node->children[value > node->threshold];
                }
            for (int j = 0; j < ABREAST; j++)
                goes_on[j] = (nodes[own[j].node].children[0] != own[j].node) & (i + j < count);
            for (int j = 0; j < ABREAST; j++) {
                leaves[own[j].row] = own[j].node;
                walkers[n] = own[j];
                n += goes_on[j];
            }
        }
    }
}
