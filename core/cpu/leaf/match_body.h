/* Finds the planes of a query's leaves. A part of loops_body.h. */
#pragma once

#if LEAF_VECTOR_BYTES >= 32
#include <immintrin.h>
#endif

#include "core/compute/crossovers.h"
#include "core/cpu/leaf/loops.h"

#define LEAF_VECTOR __attribute__((vector_size(LEAF_VECTOR_BYTES), aligned(4), may_alias))
typedef uint64_t bit_vector LEAF_VECTOR;
typedef int32_t cell_vector LEAF_VECTOR;
typedef float score_vector LEAF_VECTOR;

enum {
    PLANE_VECTORS = LEAF_PLANE_BYTES / LEAF_VECTOR_BYTES,
    CELL_LANES = LEAF_VECTOR_BYTES / 4,
    CACHE_LINE = 64
};

static inline bool any_lane(cell_vector lanes) {
#if defined(__AVX2__) && LEAF_VECTOR_BYTES == 32
    return !_mm256_testz_si256((__m256i)lanes, (__m256i)lanes);
#else
    uint64_t any = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < CELL_LANES / 2; i++) {
        any |= ((bit_vector)lanes)[i];
    }
    return any != 0;
#endif
}

/* The rows that share a query's leaf are the AND of these. */
typedef struct {
    const bit_vector *a, *b, *c;
} three_planes;

static inline uint32_t pattern_in(const leaf_column *column, const uint32_t *patterns) {
    uint32_t pattern = patterns[column->dictionary];
    return pattern >> column->plane_count ? 0 : pattern;
}

static inline const bit_vector *lowest_plane(const leaf_plane *planes, uint64_t pattern) {
    return (const bit_vector *)(planes + __builtin_ctzll(pattern));
}

/* Takes up to three bits off a pattern that has some. A plane may stand in again, which saves a
 * branch. */
ALWAYS_INLINE three_planes take_planes(const leaf_plane *planes, uint64_t *pattern) {
    uint64_t first = *pattern;
    uint64_t second = first & (first - 1);
    uint64_t third = second & (second - 1);
    *pattern = third & (third - 1);
    return (three_planes){lowest_plane(planes, first),
                          lowest_plane(planes, second ? second : first),
                          lowest_plane(planes, third ? third : first)};
}

/* The planes beyond three are folded into `spare`. */
ALWAYS_INLINE three_planes planes_of(const leaf_plane *planes, uint64_t pattern,
                                     bit_vector *spare) {
    static const _Alignas(CACHE_LINE) bit_vector no_rows[PLANE_VECTORS];
    if (__builtin_expect(pattern == 0, 0)) {
        return (three_planes){no_rows, no_rows, no_rows};
    }
    three_planes found = take_planes(planes, &pattern);
    while (__builtin_expect(pattern != 0, 0)) {
        three_planes more = take_planes(planes, &pattern);
#pragma GCC unroll 16
        for (size_t i = 0; i < PLANE_VECTORS; i++) {
            spare[i] = found.a[i] & more.a[i] & more.b[i] & more.c[i];
        }
        found.a = spare;
    }
    return found;
}

/* These are always inlined, since GCC drops the calls of a function that only prefetches. */
ALWAYS_INLINE void fetch(const char *from, const char *to) {
    for (; from < to; from += CACHE_LINE) {
        __builtin_prefetch(from, 0, 3);
    }
}

/* A few queries need only their own planes. */
ALWAYS_INLINE void fetch_own(const void *chunk, size_t tree, const uint32_t *patterns) {
    const leaf_column *column = (const leaf_column *)chunk + tree;
    for (uint32_t rest = pattern_in(column, patterns); rest != 0; rest &= rest - 1) {
        const leaf_plane *plane =
            (const leaf_plane *)chunk + column->first_plane + __builtin_ctz(rest);
#pragma GCC unroll 4
        for (size_t at = 0; at < sizeof *plane; at += CACHE_LINE) {
            __builtin_prefetch((const char *)plane + at, 0, 3);
        }
    }
}

/* One query's walk over a chunk. Trees before `fetching_end` fetch the planes of a later one. */
typedef struct {
    const void *chunk;
    const uint32_t *patterns;
    size_t trees, fetching_end;
} walk;

ALWAYS_INLINE three_planes match_tree(walk w, size_t tree, bit_vector *spare) {
    if (__builtin_expect(tree >= w.trees, 0)) {
        return planes_of(NULL, 0, spare);
    }
    if (__builtin_expect(tree < w.fetching_end, 0)) {
        fetch_own(w.chunk, tree + LEAF_FETCH_AHEAD_TREES, w.patterns);
    }
    const leaf_column *column = (const leaf_column *)w.chunk + tree;
    return planes_of((const leaf_plane *)w.chunk + column->first_plane,
                     pattern_in(column, w.patterns), spare);
}

static size_t count_common(const leaf_plane *a, const leaf_plane *b, size_t planes) {
    size_t count = 0;
    for (size_t plane = 0; plane < planes; plane++) {
#pragma GCC unroll 16
        for (size_t word = 0; word < LEAF_PLANE_WORDS; word++) {
            count += __builtin_popcountll(a[plane].words[word] & b[plane].words[word]);
        }
    }
    return count;
}
