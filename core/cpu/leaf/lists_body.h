/* Sums and leaf sizes from lists of rows by leaf. A part of loops_body.h. */
#pragma once

#include "core/base/bitmap.h"
#include "core/compute/operations/leaf_lists.h"
#include "core/cpu/leaf/match_body.h"

/* Every list is somewhere else in memory. Each read on the way to it is asked for this many trees
 * before the next. */
enum { LISTS_AHEAD = 8, LIST_LINES_FETCHED = 4 };

typedef struct {
    const uint16_t *first, *end;
} row_list;

/* The place of the set bit that is `skipped` others on from `from`. There must be one. */
static inline size_t find_set_bit(const uint64_t *words, size_t from, size_t skipped) {
    size_t word = from / 64;
    uint64_t bits = words[word] >> (from % 64) << (from % 64);
    for (size_t count = 0; (count = (size_t)__builtin_popcountll(bits)) <= skipped;) {
        skipped -= count;
        bits = words[++word];
    }
    for (; skipped > 0; skipped--) {
        bits &= bits - 1;
    }
    return word * 64 + (size_t)__builtin_ctzll(bits);
}

/* Goes through a query's lists, tree by tree. */
typedef struct {
    leaf_lists lists;
    const uint32_t *leaves;
    size_t trees, step;
    row_list found[LISTS_AHEAD];
} list_walk;

static inline size_t leaf_in(const list_walk *w, size_t tree) {
    return min_size(w->leaves[tree], w->lists.leaf_count);
}

static inline const uint16_t *start_of(const list_walk *w, size_t tree) {
    size_t leaf = leaf_in(w, tree);
    return w->lists.starts + tree * w->lists.start_count +
           (w->lists.unary_words ? leaf / LEAF_LISTS_SPARSE_STEP : leaf);
}

/* In a sparse directory, the bit of the last leaf that has a start. */
static inline size_t unary_start_of(const list_walk *w, size_t tree) {
    size_t leaf = leaf_in(w, tree);
    return tree * w->lists.unary_words * 64 + *start_of(w, tree) + leaf -
           leaf % LEAF_LISTS_SPARSE_STEP;
}

ALWAYS_INLINE row_list find_list(const list_walk *w, size_t tree) {
    const leaf_lists *lists = &w->lists;
    const uint16_t *rows = lists->rows + tree * leaf_lists_rows(lists);
    size_t leaf = leaf_in(w, tree);
    if (leaf == lists->leaf_count) {
        return (row_list){rows, rows};
    }
    if (lists->unary_words == 0) {
        return (row_list){rows + start_of(w, tree)[0], rows + start_of(w, tree)[1]};
    }
    size_t mark =
        find_set_bit(lists->unary, unary_start_of(w, tree), leaf % LEAF_LISTS_SPARSE_STEP);
    const uint16_t *first = rows + (mark - tree * lists->unary_words * 64 - leaf);
    return (row_list){first, first + (find_set_bit(lists->unary, mark + 1, 0) - mark - 1)};
}

/* Moves each of the trees that are on their way one stage on. Before the first tree, the
 * subtractions wrap. */
ALWAYS_INLINE row_list next_list(list_walk *w) {
    size_t newest = w->step++;
    size_t finding = newest - 2 * LISTS_AHEAD;
    row_list ready = w->found[finding % LISTS_AHEAD];
    if (newest < w->trees) {
        __builtin_prefetch(start_of(w, newest));
    }
    if (w->lists.unary_words > 0 && newest - LISTS_AHEAD < w->trees) {
        __builtin_prefetch(w->lists.unary + unary_start_of(w, newest - LISTS_AHEAD) / 64);
    }
    if (finding < w->trees) {
        row_list list = w->found[finding % LISTS_AHEAD] = find_list(w, finding);
#pragma GCC unroll 8
        for (size_t line = 0; line < LIST_LINES_FETCHED; line++) {
            __builtin_prefetch(list.first + min_size(line * CACHE_LINE / sizeof *list.first,
                                                     list.end - list.first));
        }
    }
    return ready;
}

ALWAYS_INLINE void start_lists(const leaf_probe *p, list_walk *w) {
    const leaf_scan *scan = p->scan;
    *w = (list_walk){*scan->lists[p->chunk], scan->leaves + p->query * scan->trees,
                     .trees = scan->trees};
    for (size_t i = 0; i < LISTS_AHEAD; i++) {
        w->found[i] = (row_list){w->lists.rows, w->lists.rows};
    }
    while (w->step < 3 * LISTS_AHEAD) {
        next_list(w);
    }
}

static void carry_out(leaf_tally tally, size_t row) {
    uint64_t *has_high = (uint64_t *)tally.has_high;
    tally.high[row] = bitmap_get(has_high, row) ? tally.high[row] + 1 : 1;
    bitmap_set(has_high, row);
}

static void tally_lists(const leaf_probe *p, leaf_tally tally) {
    list_walk w;
    start_lists(p, &w);
    for (size_t tree = 0; tree < w.trees; tree++) {
        row_list list = next_list(&w);
        for (const uint16_t *next = list.first; next < list.end; next++) {
            size_t row = *next;
            if (__builtin_expect(++tally.low[row] == 0, 0)) {
                carry_out(tally, row);
            }
        }
    }
}

static void sift_bytes(const uint8_t *bytes, uint8_t least, leaf_plane *rows) {
    typedef uint8_t byte_vector LEAF_VECTOR;
    for (size_t word = 0; word < LEAF_PLANE_WORDS; word++, bytes += 64) {
        cell_vector any = {0};
#pragma GCC unroll 4
        for (size_t i = 0; i < 64; i += LEAF_VECTOR_BYTES) {
            any |= (cell_vector)(*(const byte_vector *)(bytes + i) >= least);
        }
        if (!any_lane(any)) {
            continue;
        }
        uint64_t eights[8];
#pragma GCC unroll 4
        for (size_t i = 0; i < 64; i += LEAF_VECTOR_BYTES) {
            *(bit_vector *)&eights[i / 8] =
                (bit_vector)(*(const byte_vector *)(bytes + i) >= least);
        }
        /* The product gathers one bit from each byte. */
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++) {
            uint64_t bits = eights[i] & UINT64_C(0x0101010101010101);
            rows->words[word] |= bits * UINT64_C(0x0102040810204080) >> 56 << 8 * i;
        }
    }
}

/* Fetches those of the list that was found last, too. */
ALWAYS_INLINE const uint8_t *draws_of_list(const leaf_probe *p, const list_walk *w, row_list list) {
    const uint8_t *draws = p->scan->listed_draws[p->chunk];
    __builtin_prefetch(draws + (w->found[(w->step - 1) % LISTS_AHEAD].first - w->lists.rows));
    return draws + (list.first - w->lists.rows);
}

static void weigh_lists(const leaf_probe *p, float *scores) {
    const leaf_scan *scan = p->scan;
    list_walk w;
    start_lists(p, &w);
    for (size_t tree = 0; tree < w.trees; tree++) {
        row_list list = next_list(&w);
        float weight = scan->weights ? scan->weights[p->query * w.trees + tree] : 1;
        const uint16_t *row = list.first;
        if (scan->first_draws) {
            for (const uint8_t *draws = draws_of_list(p, &w, list); row < list.end; row++) {
                scores[*row] += weight * (float)*draws++;
            }
        }
        for (; row < list.end; row++) {
            scores[*row] += weight;
        }
    }
}

static void size_lists(const leaf_probe *p, const leaf_plane *live, uint64_t *sizes) {
    list_walk w;
    start_lists(p, &w);
    for (size_t tree = 0; tree < w.trees; tree++) {
        row_list list = next_list(&w);
        size_t size = 0;
        const uint16_t *row = list.first;
        if (p->scan->first_draws) {
            for (const uint8_t *draws = draws_of_list(p, &w, list); row < list.end; row++) {
                size += (size_t)bitmap_get((const uint64_t *)live, *row) * *draws++;
            }
        }
        for (; row < list.end; row++) {
            size += bitmap_get((const uint64_t *)live, *row);
        }
        sizes[tree] += size;
    }
}
