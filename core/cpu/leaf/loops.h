/* The inner loops of the leaf kernels. Counts are held bit-sliced: plane b of a chunk's counts has
 * bit b of each row's count, so that one instruction adds for hundreds of rows. */
#pragma once

#include "core/compute/backend.h"

enum {
    LEAF_GROUP_TREES = 16,       /* added together by one tree of carry-save adders */
    LEAF_LEAST_COUNT_PLANES = 4, /* which writes this many planes however few the trees */
    LEAF_BAND_MOST_TREES = 31,
    LEAF_SCREEN_BITS = 32
};

/* Some of a scan's queries, each with count_bits planes to fill, `stride` planes apart. */
typedef struct {
    const leaf_scan *scan;
    const uint32_t *patterns; /* the scan's, from the chunk's first dictionary */
    size_t count, stride;
    const size_t *queries;
    leaf_plane *const *counts;
    /* Optional, for each query. Counting a chunk stops early, with counts that are too low, once
     * none of the hopeful rows can reach the threshold. Those that cannot are dropped on the way.
     */
    const uint32_t *thresholds;
    leaf_plane *hopeful;
} leaf_pass;

/* One query against a chunk, or against the lists that begin at that chunk. */
typedef struct {
    const leaf_scan *scan;
    const block *blocks;
    size_t query, chunk;
} leaf_probe;

static inline const uint8_t *probe_draws(const leaf_probe *p, size_t chunk, size_t tree) {
    const uint8_t *draws = p->blocks[p->scan->first_draws + chunk].data;
    return draws + tree * LEAF_CHUNK_ROWS;
}

/* For each tree, one query for each of the leaves that some consecutive queries fall in. */
typedef struct {
    size_t room;             /* the queries in all */
    const uint16_t *counts;  /* for each tree */
    const uint16_t *queries; /* trees x room, counted from the first */
} leaf_visitors;

/* Bounds a query's scores. Trees of nearly one weight form a band, whose matches are counted. Each
 * band's weight is rounded up to a few powers of two of a unit, so a plane of its counts is a term
 * of a few bits of the bound. */
typedef struct {
    uint16_t *order;     /* the trees, band by band */
    uint8_t *band_sizes; /* each is one less than a power of two, and so fills its planes */
    size_t band_count, plane_count;
    /* Planes, bit by bit. The one after the last is empty, and gives each bit an even number. */
    uint16_t *terms;
    uint16_t term_ends[LEAF_SCREEN_BITS];
    size_t bits;
    double unit;
} leaf_screen;

/* For the trees' matches, the bands' counts and the carries. */
static inline size_t leaf_screen_scratch_planes(size_t trees) {
    return 3 * (trees + 1);
}

/* Counts for the rows of some lists, in a byte each so that more of them stay in the first cache.
 */
typedef struct {
    uint8_t *low;
    uint16_t *high; /* undefined, but for the rows of `has_high` */
    leaf_plane *has_high;
} leaf_tally;

typedef struct {
    void (*count_chunk)(const leaf_pass *pass, const void *chunk);
    /* The 64 rows, or fewer, behind one word of each plane. */
    void (*count_tail_word)(const leaf_pass *pass, const uint32_t *tail, size_t word);
    /* Rows set in both of two runs of planes. */
    size_t (*count_common)(const leaf_plane *a, const leaf_plane *b, size_t planes);
    /* LEAF_CHUNK_ROWS floats. */
    void (*unslice)(const leaf_plane *counts, size_t stride, size_t bits, float *scores);
    /* Keeps the rows whose count is at least `least`. False if none are left. */
    bool (*keep_counts_from)(const leaf_plane *counts, size_t stride, size_t bits, size_t least,
                             leaf_plane *rows);
    /* Keeps the rows of a sealed chunk whose bound is at least `least` units, and gives those their
     * scores. */
    void (*screen_chunk)(const leaf_probe *p, const leaf_screen *screen, size_t least,
                         leaf_plane *scratch, leaf_plane *rows, float *scores);
    /* The tally starts at zero. */
    void (*tally_lists)(const leaf_probe *p, leaf_tally tally);

    /* These add to the scores of the probe's rows. Lists can also count, without weights. */
    void (*weigh_chunk)(const leaf_probe *p, float *scores);
    void (*weigh_lists)(const leaf_probe *p, float *scores);
    /* These add to each tree's size. `live` has a bit for each of the probe's rows. */
    void (*size_tail)(const leaf_probe *p, const leaf_plane *live, uint64_t *sizes);
    void (*size_lists)(const leaf_probe *p, const leaf_plane *live, uint64_t *sizes);
    /* The same for the visitors, from the probe's query on. The sizes are queries x trees. */
    void (*size_chunk)(const leaf_probe *p, const leaf_visitors *visitors, const leaf_plane *live,
                       uint64_t *sizes);
    /* Keeps those of a chunk's rows whose score's bits are at least `least`. */
    void (*sift)(const float *scores, int32_t least, leaf_plane *rows);
    /* Adds those of a chunk's rows whose byte is at least `least`. */
    void (*sift_bytes)(const uint8_t *bytes, uint8_t least, leaf_plane *rows);
} leaf_loops;

/* On ARM the portable loops are NEON already. */
extern const leaf_loops leaf_loops_portable, leaf_loops_avx2, leaf_loops_avx512;

const leaf_loops *leaf_loops_for(instruction_set isa);
