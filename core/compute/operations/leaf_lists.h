/* The rows of some chunks again, as a list for each leaf of each tree. Where leaves are small, a
 * query reads just the rows that match, and planes would have it read a few bits of every cell.
 *
 * A tree's lists lie end to end, by rising leaf. If there is room, its directory says where each
 * starts. If not, it says so for every sixteenth, and the others are counted off from there in
 * unary, as in an Elias-Fano code: each leaf is a set bit, followed by a clear bit for each row. */
#pragma once

#include "core/compute/operations/leaf.h"

enum {
    LEAF_LISTS_MOST_CHUNKS = UINT16_MAX / LEAF_CHUNK_ROWS,
    LEAF_LISTS_SPARSE_STEP = 16 /* leaves between the starts that a sparse directory keeps */
};

typedef struct leaf_lists {
    size_t chunk_count;
    size_t leaf_count;  /* no tree has a row in this leaf, or in any above */
    size_t start_count; /* for each tree, and covering leaf_count itself */
    size_t unary_words; /* for each tree; zero if every start is kept */
    uint16_t *starts;
    uint64_t *unary;
    uint16_t *rows; /* trees x rows */
} leaf_lists;

static inline size_t leaf_lists_rows(const leaf_lists *lists) {
    return lists->chunk_count * LEAF_CHUNK_ROWS;
}
