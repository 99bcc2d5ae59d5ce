/* The loops of leaf_loops.h, written once. A file defines LEAF_VECTOR_BYTES and LEAF_LOOPS, the
 * name of its table, and includes this. */
#pragma once

#include "core/cpu/leaf/lists_body.h"
#include "core/cpu/leaf/weights_body.h"

enum {
    GROUP_TREES = 16, /* added together by one tree of carry-save adders */
    GROUP_BITS = LEAF_LEAST_COUNT_PLANES,
    TAIL_ROWS_AT_ONCE = 4
};

/* What is carried out of the lowest bit by each pair of a group's trees. */
typedef struct {
    _Alignas(CACHE_LINE) bit_vector of_pair[GROUP_TREES / 2][PLANE_VECTORS];
} group_carries;

/* Adds a and b to a running bit, and leaves the carry in a. */
static inline void carry_save(bit_vector *sum, bit_vector *a, const bit_vector *b) {
    bit_vector odd = *a ^ *b;
    *a = (*a & *b) | (odd & *sum);
    *sum ^= odd;
}

/* Memory to fetch a little at a time, between additions: a processor drops bursts of prefetches. */
typedef struct {
    const char *next, *end;
    size_t bytes_a_time;
} lookahead;

static inline void fetch_some(lookahead *ahead) {
    const char *from = ahead->next;
    ahead->next += min_size(ahead->bytes_a_time, ahead->end - from);
    fetch(from, ahead->next);
}

/* Adds the pairs' carries into the counts' bits from 1 up. */
static inline void add_carries(const group_carries *pairs, leaf_plane *counts, size_t stride,
                               size_t bits) {
    bit_vector carries[PLANE_VECTORS];
#pragma GCC unroll 16
    for (size_t i = 0; i < PLANE_VECTORS; i++) {
        bit_vector waiting[GROUP_BITS];
        bit_vector sums[GROUP_BITS - 1];
#pragma GCC unroll 4
        for (size_t bit = 1; bit < GROUP_BITS; bit++) {
            sums[bit - 1] = ((bit_vector *)&counts[bit * stride])[i];
        }
#pragma GCC unroll 16
        for (size_t pair = 0; pair < GROUP_TREES / 2; pair++) {
            bit_vector carry = pairs->of_pair[pair][i];
            size_t levels = __builtin_ctzll(~pair);
#pragma GCC unroll 4
            for (size_t level = 0; level < levels; level++) {
                carry_save(&sums[level], &carry, &waiting[level]);
            }
            waiting[levels] = carry;
        }
#pragma GCC unroll 4
        for (size_t bit = 1; bit < GROUP_BITS; bit++) {
            ((bit_vector *)&counts[bit * stride])[i] = sums[bit - 1];
        }
        carries[i] = waiting[GROUP_BITS - 1];
    }
    for (size_t bit = GROUP_BITS; bit < bits; bit++) {
        bit_vector *sums = (bit_vector *)&counts[bit * stride];
#pragma GCC unroll 16
        for (size_t i = 0; i < PLANE_VECTORS; i++) {
            bit_vector before = sums[i];
            sums[i] = before ^ carries[i];
            carries[i] &= before;
        }
    }
}

/* Many queries need nearly all the planes of the group that begins at tree `first`. */
static inline lookahead plan_fetches(const leaf_pass *pass, const void *chunk, size_t first) {
    const leaf_column *columns = chunk;
    size_t end = min_size(first + GROUP_TREES, pass->scan->trees);
    if (pass->count < LEAF_STREAM_FROM_QUERIES || first >= end) {
        return (lookahead){chunk, chunk, 0};
    }
    const char *from = (const char *)((const leaf_plane *)chunk + columns[first].first_plane);
    size_t bytes =
        LEAF_PLANE_BYTES * (size_t)(columns[end - 1].first_plane + columns[end - 1].plane_count -
                                    columns[first].first_plane);
    return (lookahead){from, from + bytes,
                       round_up(divide_up(bytes, pass->count * GROUP_TREES / 2), CACHE_LINE)};
}

static inline void clear_plane(bit_vector *plane) {
#pragma GCC unroll 16
    for (size_t i = 0; i < PLANE_VECTORS; i++) {
        plane[i] = (bit_vector){0};
    }
}

/* Adds a group's trees, two at a time, into the counts' lowest bit. That stays in registers, and
 * its additions fill the wait for the planes. */
static inline void add_pairs(walk w, size_t first, bit_vector *lowest, lookahead *ahead,
                             group_carries *out) {
    bit_vector spares[2][PLANE_VECTORS];
    bit_vector sums[PLANE_VECTORS];
#pragma GCC unroll 16
    for (size_t i = 0; i < PLANE_VECTORS; i++) {
        sums[i] = lowest[i];
    }
    for (size_t pair = 0; pair < GROUP_TREES / 2; pair++) {
        three_planes one = match_tree(w, first + 2 * pair, spares[0]);
        three_planes other = match_tree(w, first + 2 * pair + 1, spares[1]);
        fetch_some(ahead);
#pragma GCC unroll 16
        for (size_t i = 0; i < PLANE_VECTORS; i++) {
            bit_vector carry = one.a[i] & one.b[i] & one.c[i];
            bit_vector rows = other.a[i] & other.b[i] & other.c[i];
            carry_save(&sums[i], &carry, &rows);
            out->of_pair[pair][i] = carry;
        }
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < PLANE_VECTORS; i++) {
        lowest[i] = sums[i];
    }
}

static void count_chunk(const leaf_pass *pass, const void *chunk) {
    const leaf_scan *scan = pass->scan;
    for (size_t i = 0; i < pass->count; i++) {
        for (size_t bit = 0; bit < max_size(scan->count_bits, GROUP_BITS); bit++) {
            clear_plane((bit_vector *)&pass->counts[i][bit * pass->stride]);
        }
    }
    bool few = pass->count < LEAF_STREAM_FROM_QUERIES;
    size_t fetching_end = few ? scan->trees - min_size(scan->trees, LEAF_FETCH_AHEAD_TREES) : 0;
    group_carries carries;
    for (size_t first = 0; first < scan->trees; first += GROUP_TREES) {
        size_t end = min_size(first + GROUP_TREES, scan->trees);
        lookahead ahead = plan_fetches(pass, chunk, end);
        /* No count has outgrown the trees seen so far. */
        size_t bits = 64 - __builtin_clzll(end);
        for (size_t i = 0; i < pass->count; i++) {
            const uint32_t *patterns = pass->patterns + pass->queries[i] * scan->dictionary_count;
            walk w = {chunk, patterns, scan->trees, fetching_end};
            add_pairs(w, first, (bit_vector *)pass->counts[i], &ahead, &carries);
            add_carries(&carries, pass->counts[i], pass->stride, bits);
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
    size_t row_count = min_size(64, scan->tail_rows - word * 64);
    for (size_t first = 0; first < row_count; first += TAIL_ROWS_AT_ONCE) {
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
            for (size_t row = 0; row < row_count; row++) {
                sliced |= (uint64_t)((counts[i][row] >> bit) & 1) << row;
            }
            pass->counts[i][bit * pass->stride].words[word] = sliced;
        }
    }
}

static void unslice(const leaf_plane *counts, size_t stride, size_t bits, float *scores) {
    cell_vector own_bit = {0};
    for (size_t lane = 0; lane < CELL_LANES; lane++) {
        own_bit[lane] = 1 << lane;
    }
    for (size_t row = 0; row < LEAF_CHUNK_ROWS; row += CELL_LANES) {
        cell_vector sums = {0};
        for (size_t bit = bits; bit-- > 0;) {
            int32_t sliced = (uint16_t)(counts[bit * stride].words[row / 64] >> (row % 64));
            sums += sums - ((own_bit & sliced) == own_bit);
        }
        *(score_vector *)(scores + row) = __builtin_convertvector(sums, score_vector);
    }
}

const leaf_loops LEAF_LOOPS = {.count_chunk = count_chunk,
                               .count_tail_word = count_tail_word,
                               .count_common = count_common,
                               .unslice = unslice,
                               .weigh_chunk = weigh_chunk,
                               .size_chunk = size_chunk,
                               .weigh_lists = weigh_lists,
                               .size_lists = size_lists,
                               .sift = sift};
