/* The loops of leaf_loops.h, written once. A file defines LEAF_VECTOR_BYTES and LEAF_LOOPS, the
 * name of its table, and includes this. */
#pragma once

#include "core/cpu/leaf/lists_body.h"
#include "core/cpu/leaf/screen_body.h"

/* A count is checked against its threshold after each so many trees. */
enum { STOP_TREES = 2 * GROUP_TREES, TAIL_ROWS_AT_ONCE = 4 };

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

/* A group's columns, as vectors. Trees past the last have no planes. */
typedef struct {
    _Alignas(CACHE_LINE) int32_t first_words[GROUP_TREES];
    int32_t absent_planes[GROUP_TREES];
    uint32_t dictionaries[GROUP_TREES];
} group_columns;

static inline void read_columns(const void *chunk, size_t first, size_t end, group_columns *out) {
    for (size_t i = 0; i < GROUP_TREES; i++) {
        leaf_column column = ((const leaf_column *)chunk)[min_size(first + i, end - 1)];
        out->first_words[i] = (int32_t)(column.first_plane * LEAF_PLANE_WORDS);
        out->absent_planes[i] = first + i < end ? -(1 << column.plane_count) : -1;
        out->dictionaries[i] = column.dictionary;
    }
}

/* Where a query's planes for a group begin, in words. A tree with two names the second again. */
typedef struct {
    _Alignas(CACHE_LINE) uint32_t words[3][GROUP_TREES];
} group_places;

/* The exponent of a power of two, as a float, is the number of its bit. */
static inline cell_vector words_before_lowest(cell_vector patterns) {
    score_vector lowest = __builtin_convertvector(patterns & -patterns, score_vector);
    return (((cell_vector)lowest >> 23) - 127) * LEAF_PLANE_WORDS;
}

/* Finds the places for all the trees at once, which one by one takes as long as adding does.
 * Returns the most planes that a tree needs, or zero unless every tree needs two or three. */
static inline size_t place_group(const group_columns *columns, const uint32_t *patterns,
                                 group_places *out) {
    cell_vector irregular = {0};
    cell_vector thirds = {0};
#pragma GCC unroll 4
    for (size_t i = 0; i < GROUP_TREES; i += CELL_LANES) {
        cell_vector first = {0};
#pragma GCC unroll 16
        for (size_t lane = 0; lane < CELL_LANES; lane++) {
            first[lane] = (int32_t)patterns[columns->dictionaries[i + lane]];
        }
        cell_vector second = first & (first - 1);
        cell_vector third = second & (second - 1);
        cell_vector start = *(const cell_vector *)&columns->first_words[i];
        irregular |= (second == 0) | (third & (third - 1)) |
                     (first & *(const cell_vector *)&columns->absent_planes[i]);
        thirds |= third;
        *(cell_vector *)&out->words[0][i] = start + words_before_lowest(first);
        *(cell_vector *)&out->words[1][i] = start + words_before_lowest(second);
        *(cell_vector *)&out->words[2][i] =
            start + words_before_lowest(third | (second & (third == 0)));
    }
    return any_lane(irregular) ? 0 : 2 + any_lane(thirds);
}

ALWAYS_INLINE three_planes placed_tree(walk w, const group_places *places, size_t first, size_t i) {
    const uint64_t *words = w.chunk;
    if (__builtin_expect(first + i < w.fetching_end, 0)) {
        fetch_own(w.chunk, first + i + LEAF_FETCH_AHEAD_TREES, w.patterns);
    }
    return (three_planes){(const bit_vector *)(words + places->words[0][i]),
                          (const bit_vector *)(words + places->words[1][i]),
                          (const bit_vector *)(words + places->words[2][i])};
}

/* Adds a group's trees into the counts' lowest bit. `weight` is what place_group() returned. */
ALWAYS_INLINE void add_pairs(walk w, size_t first, const group_places *places, size_t weight,
                             bit_vector *counts, lookahead *ahead, group_carries *out) {
    bit_vector spares[2][PLANE_VECTORS];
    lowest_bit lowest;
    copy_plane(lowest.sums, counts);
    for (size_t i = 0; i < GROUP_TREES; i += 2) {
        three_planes one =
            weight ? placed_tree(w, places, first, i) : match_tree(w, first + i, spares[0]);
        three_planes other =
            weight ? placed_tree(w, places, first, i + 1) : match_tree(w, first + i + 1, spares[1]);
        fetch_some(ahead);
        add_pair(&lowest, one, other, weight ? weight : 3, out->of_pair[i / 2]);
    }
    copy_plane(counts, lowest.sums);
}

/* Whether some row can still reach the query's threshold, if all the trees to come match it. */
static inline bool is_worth_counting(const leaf_pass *pass, size_t i, size_t counted) {
    size_t left = pass->scan->trees - counted;
    if (!pass->thresholds || counted % STOP_TREES != 0 || pass->thresholds[i] <= left) {
        return true;
    }
    return keep_counts_from(pass->counts[i], pass->stride, pass->scan->count_bits,
                            pass->thresholds[i] - left, &pass->hopeful[i]);
}

/* `going` has a bit for each of the pass's queries that has not stopped. Returns those left. */
static inline uint64_t count_group(const leaf_pass *pass, const void *chunk, size_t first,
                                   uint64_t going) {
    const leaf_scan *scan = pass->scan;
    bool few = pass->count < LEAF_STREAM_FROM_QUERIES;
    size_t fetching_end = few ? scan->trees - min_size(scan->trees, LEAF_FETCH_AHEAD_TREES) : 0;
    size_t end = min_size(first + GROUP_TREES, scan->trees);
    lookahead ahead = plan_fetches(pass, chunk, end);
    group_columns columns;
    group_places places;
    group_carries carries;
    read_columns(chunk, first, end, &columns);
    for (uint64_t rest = going; rest != 0; rest &= rest - 1) {
        size_t i = (size_t)__builtin_ctzll(rest);
        const uint32_t *patterns = pass->patterns + pass->queries[i] * scan->dictionary_count;
        walk w = {chunk, patterns, scan->trees, fetching_end};
        bit_vector *counts = (bit_vector *)pass->counts[i];
        switch (place_group(&columns, patterns, &places)) {
        case 2: add_pairs(w, first, &places, 2, counts, &ahead, &carries); break;
        case 3: add_pairs(w, first, &places, 3, counts, &ahead, &carries); break;
        default: add_pairs(w, first, &places, 0, counts, &ahead, &carries);
        }
        /* No count has outgrown the trees seen so far. */
        add_carries(&carries, pass->counts[i], pass->stride, 64 - __builtin_clzll(end));
        going ^= (uint64_t)!is_worth_counting(pass, i, end) << i;
    }
    return going;
}

_Static_assert(LEAF_QUERIES_A_PASS <= 64, "a word has a bit for each query of a pass");

static void count_chunk(const leaf_pass *pass, const void *chunk) {
    for (size_t i = 0; i < pass->count; i++) {
        for (size_t bit = 0; bit < max_size(pass->scan->count_bits, GROUP_BITS); bit++) {
            clear_plane((bit_vector *)&pass->counts[i][bit * pass->stride]);
        }
    }
    uint64_t going = UINT64_MAX >> (64 - pass->count);
    for (size_t first = 0; first < pass->scan->trees && going != 0; first += GROUP_TREES) {
        going = count_group(pass, chunk, first, going);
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
                               .size_tail = size_tail,
                               .weigh_lists = weigh_lists,
                               .size_lists = size_lists,
                               .sift = sift,
                               .keep_counts_from = keep_counts_from,
                               .screen_chunk = screen_chunk,
                               .tally_lists = tally_lists,
                               .sift_bytes = sift_bytes};
