/* Sums and leaf sizes from lists of rows by leaf. A part of loops_body.h. */
#pragma once

#include "core/base/bitmap.h"
#include "core/compute/operations/leaf_lists.h"
#include "core/cpu/leaf/match_body.h"

/* Every list is somewhere else in memory, so these trees' are all asked for before any is read. */
enum { LISTS_AT_ONCE = 64, LIST_FETCH_BYTES = 4 * CACHE_LINE };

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

static inline void find_lists(const leaf_probe *p, size_t first, size_t count, row_list *out) {
    const leaf_lists *lists = p->scan->lists[p->chunk];
    const uint32_t *leaves = p->scan->leaves + p->query * p->scan->trees + first;
    size_t rows = leaf_lists_rows(lists);
    size_t starts[LISTS_AT_ONCE];
    size_t ends[LISTS_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        size_t leaf = min_size(leaves[i], lists->leaf_count);
        const uint16_t *directory = lists->starts + (first + i) * lists->start_count;
        if (lists->unary_words == 0) {
            starts[i] = directory[leaf];
            ends[i] = directory[min_size(leaf + 1, lists->leaf_count)];
        } else {
            starts[i] =
                directory[leaf / LEAF_LISTS_SPARSE_STEP] + leaf - leaf % LEAF_LISTS_SPARSE_STEP;
            __builtin_prefetch(lists->unary + (first + i) * lists->unary_words + starts[i] / 64);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (lists->unary_words > 0) {
            size_t leaf = min_size(leaves[i], lists->leaf_count);
            const uint64_t *unary = lists->unary + (first + i) * lists->unary_words;
            size_t mark = find_set_bit(unary, starts[i], leaf % LEAF_LISTS_SPARSE_STEP);
            starts[i] = mark - leaf;
            ends[i] =
                leaf < lists->leaf_count ? find_set_bit(unary, mark + 1, 0) - leaf - 1 : starts[i];
        }
        const uint16_t *of_tree = lists->rows + (first + i) * rows;
        out[i] = (row_list){of_tree + starts[i], of_tree + ends[i]};
        __builtin_prefetch(out[i].first);
        __builtin_prefetch(out[i].end);
    }
}

static inline const uint8_t *draws_of_row(const leaf_probe *p, size_t tree, size_t row) {
    return probe_draws(p, p->chunk + row / LEAF_CHUNK_ROWS, tree) + row % LEAF_CHUNK_ROWS;
}

static void weigh_lists(const leaf_probe *p, float *scores) {
    const leaf_scan *scan = p->scan;
    for (size_t first = 0; first < scan->trees; first += LISTS_AT_ONCE) {
        row_list lists[LISTS_AT_ONCE];
        size_t count = min_size(LISTS_AT_ONCE, scan->trees - first);
        find_lists(p, first, count, lists);
        for (size_t i = 0; i < count; i++) {
            float weight = scan->weights ? scan->weights[p->query * scan->trees + first + i] : 1;
            const uint16_t *row = lists[i].first;
            for (; scan->first_draws && row < lists[i].end; row++) {
                scores[*row] += weight * (float)*draws_of_row(p, first + i, *row);
            }
            for (; row < lists[i].end; row++) {
                scores[*row] += weight;
            }
        }
    }
}

static void size_lists(const leaf_probe *p, const leaf_plane *live, uint64_t *sizes) {
    const leaf_scan *scan = p->scan;
    for (size_t first = 0; first < scan->trees; first += LISTS_AT_ONCE) {
        row_list lists[LISTS_AT_ONCE];
        size_t count = min_size(LISTS_AT_ONCE, scan->trees - first);
        find_lists(p, first, count, lists);
        for (size_t i = 0; i < count; i++) {
            size_t size = 0;
            for (const uint16_t *row = lists[i].first; row < lists[i].end; row++) {
                size_t draws = scan->first_draws ? *draws_of_row(p, first + i, *row) : 1;
                size += draws * bitmap_get((const uint64_t *)live, *row);
            }
            sizes[first + i] += size;
        }
    }
}
