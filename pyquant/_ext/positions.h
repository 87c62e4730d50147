/* Copies of row positions in 32 bits. Each function also returns the largest, unsigned. */
#include <stdint.h>

#include "lanes.h"

/* Of n values that lie `step` apart. */
CLONED static uint64_t narrow(int32_t *__restrict out, const int64_t *values, ptrdiff_t step,
                              ptrdiff_t n) {
    uint64_t most = 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        const uint64_t value = (uint64_t)values[i * step];
        most = value > most ? value : most;
        out[i] = (int32_t)value;
    }
    return most;
}

/* Of eight neighbouring samples in a matrix that is stored column by column, as R's are. */
CLONED static uint64_t narrow_eight(int32_t *__restrict out, const int64_t *values, ptrdiff_t step,
                                    ptrdiff_t n) {
    uint64_t most[8] = {0};
    for (ptrdiff_t first = 0; first < n; first += 8) {
        const ptrdiff_t start = first + 8 < n ? first : n - 8; /* n is at least 8 */
        int32_t tile[8][8];
        for (int i = 0; i < 8; i++) {
            EACH_LANE
            for (int s = 0; s < 8; s++) {
                const uint64_t value = (uint64_t)values[(start + i) * step + s];
                most[s] = value > most[s] ? value : most[s];
                tile[i][s] = (int32_t)value;
            }
        }
#ifdef MIXED
        floats a[8], b[8];
        for (int i = 0; i < 8; i++) a[i] = *(floats *)tile[i];
        transpose_eight(a, b);
        for (int s = 0; s < 8; s++) *(floats *)(out + s * n + start) = b[s];
#else
        for (int s = 0; s < 8; s++)
            for (int i = 0; i < 8; i++) out[s * n + start + i] = tile[i][s];
#endif
    }
    for (int s = 1; s < 8; s++) most[0] = most[s] > most[0] ? most[s] : most[0];
    return most[0];
}
