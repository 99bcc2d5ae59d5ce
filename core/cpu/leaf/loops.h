/* The inner loops of the leaf kernels. Counts are held bit-sliced: plane b of a chunk's counts has
 * bit b of each row's count, so that one instruction adds for hundreds of rows. */
#pragma once

#include "core/compute/operations/leaf.h"

/* The adders write this many planes however few the trees. */
enum { LEAF_LEAST_COUNT_PLANES = 4 };

/* Some of a scan's queries, each with count_bits planes to fill, `stride` planes apart. */
typedef struct {
    const leaf_scan *scan;
    const uint32_t *patterns; /* the scan's, from the chunk's first dictionary */
    size_t count, stride;
    const size_t *queries;
    leaf_plane *const *counts;
} leaf_pass;

typedef struct {
    void (*count_chunk)(const leaf_pass *pass, const void *chunk);
    /* The 64 rows, or fewer, behind one word of each plane. */
    void (*count_tail_word)(const leaf_pass *pass, const uint32_t *tail, size_t word);
    /* Rows set in both of two runs of planes. */
    size_t (*count_common)(const leaf_plane *a, const leaf_plane *b, size_t planes);
    /* LEAF_CHUNK_ROWS floats. */
    void (*unslice)(const leaf_plane *counts, size_t stride, size_t bits, float *scores);
} leaf_loops;

/* On ARM the portable loops are NEON already. */
extern const leaf_loops leaf_loops_portable, leaf_loops_avx2, leaf_loops_avx512;
