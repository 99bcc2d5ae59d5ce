/* The inner loops of k-means and of the list scan, a table for each instruction set. */
#pragma once

#include "core/base/runtime.h"
#include "core/compute/operations/index.h"

/* 48 rows of 128 floats and one panel share a 32 KiB first-level cache, and 48 is a multiple of
 * every set's register tile. */
enum { CENTROID_TILE_ROWS = 48 };

/* Up to CENTROID_TILE_ROWS pieces of rows against one part's panels. */
typedef struct {
    const float *pieces;
    size_t stride, rows, size;
    const float *table;
    size_t panels;
} centroid_tile;

/* A 4-bit table, rounded to 7 bits so that two entries add within a byte. */
typedef struct {
    float least; /* the cost that a sum of zero stands for */
    float step;  /* and what each unit adds */
} byte_table_scale;

typedef struct {
    void (*nearest)(const centroid_tile *tile, uint32_t *labels);
    void (*costs)(const centroid_tile *tile, float *costs);
    /* parts x (1 << bits) costs, for a target of parts x part_size. */
    void (*code_costs)(const code_shape *shape, const float *codebooks, const float *target,
                       float *costs);
    /* Changes `costs`. */
    byte_table_scale (*round_costs)(size_t parts, float *costs, uint8_t *table);
    /* A group's 32 sums, and a bit for each that is at most `most`. Without such a bit the sums
     * may be unset. */
    uint32_t (*sum_group)(const uint8_t *codes, size_t bytes, const uint8_t *table, uint16_t most,
                          uint16_t *sums);
} index_loops;

extern const index_loops index_loops_portable, index_loops_avx2, index_loops_avx512,
    index_loops_neon;

/* AVX-512 uses it too: the scan waits for memory, not for wider shuffles. */
uint32_t sum_group_avx2(const uint8_t *codes, size_t bytes, const uint8_t *table, uint16_t most,
                        uint16_t *sums);

static inline const index_loops *index_loops_for(instruction_set isa) {
    static const index_loops *const tables[ISA_COUNT] = {
        [ISA_PORTABLE] = &index_loops_portable,
#if defined(__x86_64__)
        [ISA_AVX2] = &index_loops_avx2,
        [ISA_AVX512] = &index_loops_avx512,
#elif defined(__aarch64__)
        [ISA_NEON] = &index_loops_neon,
#endif
    };
    return tables[isa];
}
