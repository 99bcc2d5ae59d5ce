/* The peer of leaf search on a CPU: compare int32 leaves, on every core. The benchmark compiles it
 * for the machine at hand. Rows go in blocks that stay in the cache while the queries pass. */
#include <stddef.h>
#include <stdint.h>

enum { BLOCK_ROWS = 8 };

/* Fills queries x rows counts. `row_count` is a multiple of BLOCK_ROWS. */
void count_shared_leaves(const int32_t *rows, size_t row_count, const int32_t *queries,
                         size_t query_count, size_t trees, int32_t *counts) {
#pragma omp parallel for schedule(static)
    for (size_t first = 0; first < row_count; first += BLOCK_ROWS) {
        const int32_t *block = rows + first * trees;
        for (size_t query = 0; query < query_count; query++) {
            int32_t sums[BLOCK_ROWS] = {0};
            for (size_t tree = 0; tree < trees; tree++) {
                for (size_t row = 0; row < BLOCK_ROWS; row++) {
                    sums[row] += block[row * trees + tree] == queries[query * trees + tree];
                }
            }
            for (size_t row = 0; row < BLOCK_ROWS; row++) {
                counts[query * row_count + first + row] = sums[row];
            }
        }
    }
}
