/* The peer of leaf search on a CPU: compare leaves of the narrowest type, on every core. The
 * benchmark compiles it for the machine at hand, with CELL as that type. Rows come in blocks, laid
 * out by tree, which stay in the cache while the queries pass. */
#include <stddef.h>
#include <stdint.h>

#if defined(__AVX512BW__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#ifndef CELL
#define CELL uint8_t
#endif

enum { LANES = VECTOR_BYTES / sizeof(CELL), VECTORS = 4, BLOCK_ROWS = VECTORS * LANES };
/* So that a count fits a cell. */
enum { TREES_AT_ONCE = sizeof(CELL) == 1 ? UINT8_MAX : UINT16_MAX };

typedef CELL cells __attribute__((vector_size(VECTOR_BYTES), aligned(1)));
typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));

const size_t block_rows = BLOCK_ROWS;

static inline __attribute__((always_inline)) void count_block(const cells *block,
                                                              const uint32_t *queries,
                                                              size_t together, size_t trees,
                                                              uint16_t *counts, size_t stride) {
    for (size_t first = 0; first < trees; first += TREES_AT_ONCE) {
        size_t end = first + TREES_AT_ONCE < trees ? first + TREES_AT_ONCE : trees;
        cells sums[2][VECTORS] = {0};
        for (size_t tree = first; tree < end; tree++) {
            for (size_t query = 0; query < together; query++) {
                cells leaf = (cells)(queries[query * trees + tree] + (words){0});
                for (size_t i = 0; i < VECTORS; i++) {
                    sums[query][i] -= block[tree * VECTORS + i] == leaf;
                }
            }
        }
        for (size_t query = 0; query < together; query++) {
            CELL found[BLOCK_ROWS];
            uint16_t *out = counts + query * stride;
            for (size_t i = 0; i < VECTORS; i++) {
                ((cells *)found)[i] = sums[query][i];
            }
            for (size_t row = 0; row < BLOCK_ROWS; row++) {
                out[row] = (uint16_t)((first ? out[row] : 0) + found[row]);
            }
        }
    }
}

/* Fills queries x rows counts. Each of the queries' leaves is repeated to fill a word. */
void count_shared_leaves(const cells *blocks, size_t block_count, const uint32_t *queries,
                         size_t query_count, size_t trees, uint16_t *counts) {
    size_t rows = block_count * BLOCK_ROWS;
#pragma omp parallel for schedule(static)
    for (size_t i = 0; i < block_count; i++) {
        const cells *block = blocks + i * trees * VECTORS;
        for (size_t query = 0; query < query_count; query += 2) {
            uint16_t *out = counts + query * rows + i * BLOCK_ROWS;
            if (query + 1 < query_count) {
                count_block(block, queries + query * trees, 2, trees, out, rows);
            } else {
                count_block(block, queries + query * trees, 1, trees, out, rows);
            }
        }
    }
}
