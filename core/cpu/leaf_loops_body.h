/* The loops of leaf_loops.h, written once. A file defines LEAF_VECTOR_BYTES and LEAF_LOOPS, the
 * name of its table, and includes this. */
#pragma once

#include "core/compute/crossovers/leaf.h"
#include "core/cpu/leaf_loops.h"

#define LEAF_VECTOR __attribute__((vector_size(LEAF_VECTOR_BYTES), aligned(4), may_alias))
typedef uint64_t bit_vector LEAF_VECTOR;
typedef int32_t cell_vector LEAF_VECTOR;
typedef float score_vector LEAF_VECTOR;

enum {
    PLANE_VECTORS = LEAF_PLANE_BYTES / LEAF_VECTOR_BYTES,
    CELL_LANES = LEAF_VECTOR_BYTES / 4,
    GROUP_TREES = 16, /* added together by one tree of carry-save adders */
    GROUP_BITS = 4,
    TAIL_ROWS_AT_ONCE = 4,
    CACHE_LINE = 64
};

typedef struct {
    _Alignas(CACHE_LINE) bit_vector of_tree[GROUP_TREES][PLANE_VECTORS];
} group_matches;

static inline uint32_t pattern_in(const leaf_column *column, const uint32_t *patterns) {
    uint32_t pattern = patterns[column->dictionary];
    return pattern >> column->plane_count ? 0 : pattern;
}

/* Takes the lowest plane out of a pattern; once it is empty, `otherwise` stands in. */
static inline const bit_vector *take_plane(const leaf_plane *planes, uint32_t *pattern,
                                           const bit_vector *otherwise) {
    const bit_vector *plane =
        *pattern ? (const bit_vector *)&planes[__builtin_ctz(*pattern)] : otherwise;
    *pattern &= *pattern - 1;
    return plane;
}

static inline void match_tree(const leaf_plane *planes, uint32_t pattern, bit_vector *out) {
    const bit_vector *a = take_plane(planes, &pattern, NULL);
    do {
        const bit_vector *b = take_plane(planes, &pattern, a);
        const bit_vector *c = take_plane(planes, &pattern, b);
#pragma GCC unroll 16
        for (size_t i = 0; i < PLANE_VECTORS; i++) {
            out[i] = a[i] & b[i] & c[i];
        }
        a = out;
    } while (pattern != 0);
}

static inline void fetch_plane(const leaf_plane *plane) {
#pragma GCC unroll 4
    for (size_t at = 0; at < sizeof *plane; at += CACHE_LINE) {
        __builtin_prefetch((const char *)plane + at, 0, 2);
    }
}

/* Adds a and b to a running bit, and leaves the carry in a. */
static inline void carry_save(bit_vector *sum, bit_vector *a, const bit_vector *b) {
    bit_vector odd = *a ^ *b;
    *a = (*a & *b) | (odd & *sum);
    *sum ^= odd;
}

/* `bits` is at least GROUP_BITS. */
static inline void add_group(const group_matches *matches, leaf_plane *counts, size_t bits) {
    for (size_t i = 0; i < PLANE_VECTORS; i++) {
        bit_vector sums[GROUP_BITS];
        bit_vector waiting[GROUP_BITS + 1];
#pragma GCC unroll 4
        for (size_t bit = 0; bit < GROUP_BITS; bit++) {
            sums[bit] = ((bit_vector *)&counts[bit])[i];
        }
#pragma GCC unroll 16
        for (size_t tree = 0; tree < GROUP_TREES; tree++) {
            bit_vector carry = matches->of_tree[tree][i];
            size_t paired = __builtin_ctzll(~tree);
#pragma GCC unroll 4
            for (size_t bit = 0; bit < paired; bit++) {
                carry_save(&sums[bit], &carry, &waiting[bit]);
            }
            waiting[paired] = carry;
        }
#pragma GCC unroll 4
        for (size_t bit = 0; bit < GROUP_BITS; bit++) {
            ((bit_vector *)&counts[bit])[i] = sums[bit];
        }
        bit_vector carry = waiting[GROUP_BITS];
        for (size_t bit = GROUP_BITS; bit < bits; bit++) {
            bit_vector *sum = (bit_vector *)&counts[bit] + i;
            bit_vector before = *sum;
            *sum = before ^ carry;
            carry &= before;
        }
    }
}

/* The planes to fetch while a group is counted: the query's own, or a share of all. */
typedef struct {
    bool own;
    const leaf_plane *next, *end;
    size_t share;
} lookahead;

static inline void match_group(const void *chunk, size_t first, size_t trees,
                               const uint32_t *patterns, lookahead *ahead, group_matches *out) {
    const leaf_column *columns = chunk;
    const leaf_plane *planes = chunk;
    for (size_t tree = first; tree < first + GROUP_TREES; tree++) {
        if (ahead->own && tree + GROUP_TREES < trees) {
            const leaf_column *later = &columns[tree + GROUP_TREES];
            for (uint32_t rest = pattern_in(later, patterns); rest != 0; rest &= rest - 1) {
                fetch_plane(&planes[later->first_plane + __builtin_ctz(rest)]);
            }
        }
        for (size_t i = 0; i < ahead->share && ahead->next < ahead->end; i++) {
            fetch_plane(ahead->next++);
        }
        uint32_t pattern = tree < trees ? pattern_in(&columns[tree], patterns) : 0;
        if (pattern != 0) {
            match_tree(planes + columns[tree].first_plane, pattern, out->of_tree[tree - first]);
        } else {
#pragma GCC unroll 16
            for (size_t i = 0; i < PLANE_VECTORS; i++) {
                out->of_tree[tree - first][i] = (bit_vector){0};
            }
        }
    }
}

static void count_chunk(const leaf_pass *pass, const void *chunk) {
    const leaf_scan *scan = pass->scan;
    const leaf_column *columns = chunk;
    for (size_t i = 0; i < pass->count; i++) {
        memset(pass->counts[i], 0, scan->count_bits * sizeof(leaf_plane));
    }
    group_matches matches;
    for (size_t first = 0; first < scan->trees; first += GROUP_TREES) {
        size_t next = first + GROUP_TREES;
        lookahead ahead = {.own = pass->count < LEAF_STREAM_FROM_QUERIES};
        if (!ahead.own && next < scan->trees) {
            const leaf_column *last = &columns[min_size(next + GROUP_TREES, scan->trees) - 1];
            ahead.next = (const leaf_plane *)chunk + columns[next].first_plane;
            ahead.end = (const leaf_plane *)chunk + last->first_plane + last->plane_count;
        }
        /* No count has outgrown the trees seen so far. */
        size_t bits = 64 - __builtin_clzll(min_size(next, scan->trees));
        for (size_t i = 0; i < pass->count; i++) {
            const uint32_t *patterns = scan->patterns + pass->queries[i] * scan->dictionary_count;
            ahead.share = divide_up(ahead.end - ahead.next, (pass->count - i) * GROUP_TREES);
            match_group(chunk, first, scan->trees, patterns, &ahead, &matches);
            add_group(&matches, pass->counts[i], bits);
        }
    }
}

static inline void count_rows(const uint32_t *const *rows, const uint32_t *query, size_t trees,
                              uint32_t *counts) {
    cell_vector sums[TAIL_ROWS_AT_ONCE] = {0};
    size_t whole = trees / CELL_LANES * CELL_LANES;
    for (size_t tree = 0; tree < whole; tree += CELL_LANES) {
        cell_vector leaves = *(const cell_vector *)(query + tree);
#pragma GCC unroll 4
        for (size_t i = 0; i < TAIL_ROWS_AT_ONCE; i++) {
            sums[i] -= leaves == *(const cell_vector *)(rows[i] + tree);
        }
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < TAIL_ROWS_AT_ONCE; i++) {
        uint32_t count = 0;
#pragma GCC unroll 16
        for (size_t lane = 0; lane < CELL_LANES; lane++) {
            count += sums[i][lane];
        }
        for (size_t tree = whole; tree < trees; tree++) {
            count += rows[i][tree] == query[tree];
        }
        counts[i] = count;
    }
}

static void count_tail_word(const leaf_pass *pass, const uint32_t *tail, size_t word) {
    const leaf_scan *scan = pass->scan;
    uint32_t counts[LEAF_QUERIES_A_PASS][64];
    for (size_t first = 0; first < 64; first += TAIL_ROWS_AT_ONCE) {
        /* Past the end, the last row stands in. */
        const uint32_t *rows[TAIL_ROWS_AT_ONCE];
        for (size_t i = 0; i < TAIL_ROWS_AT_ONCE; i++) {
            rows[i] = tail + min_size(word * 64 + first + i, scan->tail_rows - 1) * scan->trees;
        }
        for (size_t i = 0; i < pass->count; i++) {
            count_rows(rows, scan->leaves + pass->queries[i] * scan->trees, scan->trees,
                       counts[i] + first);
        }
    }
    for (size_t i = 0; i < pass->count; i++) {
        for (size_t bit = 0; bit < scan->count_bits; bit++) {
            uint64_t sliced = 0;
            for (size_t row = 0; row < 64; row++) {
                sliced |= (uint64_t)((counts[i][row] >> bit) & 1) << row;
            }
            pass->counts[i][bit].words[word] = sliced;
        }
    }
}

static size_t count_common(const leaf_plane *a, const leaf_plane *b, size_t stride, size_t chunks) {
    size_t count = 0;
    for (size_t chunk = 0; chunk < chunks; chunk++) {
#pragma GCC unroll 8
        for (size_t word = 0; word < LEAF_PLANE_WORDS; word++) {
            count += __builtin_popcountll(a[chunk].words[word] & b[chunk * stride].words[word]);
        }
    }
    return count;
}

static void unslice(const leaf_plane *counts, size_t bits, float *scores) {
    cell_vector own_bit = {0};
    for (size_t lane = 0; lane < CELL_LANES; lane++) {
        own_bit[lane] = 1 << lane;
    }
    for (size_t row = 0; row < LEAF_CHUNK_ROWS; row += CELL_LANES) {
        cell_vector sums = {0};
        for (size_t bit = bits; bit-- > 0;) {
            int32_t sliced = (uint16_t)(counts[bit].words[row / 64] >> (row % 64));
            sums += sums - ((own_bit & sliced) == own_bit);
        }
        *(score_vector *)(scores + row) = __builtin_convertvector(sums, score_vector);
    }
}

const leaf_loops LEAF_LOOPS = {count_chunk, count_tail_word, count_common, unslice};
