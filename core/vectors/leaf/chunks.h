/* The sealed rows of a leaf table: its chunks, and the dictionaries that they are written in. */
#pragma once

#include "core/base/task.h"
#include "core/compute/operations/leaf.h"
#include "core/vectors/leaf/dictionary.h"

typedef struct {
    leaf_dictionary *dictionary;
    size_t tree;
} tree_dictionary;

/* The chunks at one moment. A copy stays readable, from any thread, until the store is destroyed
 * or one of its chunks is dropped. */
typedef struct {
    size_t trees;
    const block *blocks;
    size_t count;
    const tree_dictionary *dictionaries;
    size_t dictionary_count;
    size_t bytes;
} chunk_list;

/* Changed by one thread at a time. */
typedef struct chunk_store chunk_store;

/* The caller owns the store. `owner` is put on its blocks. */
status chunk_store_create(task *t, size_t trees, uint64_t owner, chunk_store **out);
void chunk_store_destroy(chunk_store *store);
chunk_list chunk_store_list(const chunk_store *store);

/* Adds a chunk of LEAF_CHUNK_ROWS rows. */
status chunk_store_seal(task *t, chunk_store *store, const uint32_t *rows);
/* Drops all but the first `count`. */
void chunk_store_truncate(chunk_store *store, size_t count);

/* One chunk, and the dictionaries that its columns name. */
typedef struct {
    const void *planes;
    size_t trees;
    const tree_dictionary *dictionaries;
    size_t rows; /* any others are padding */
} leaf_chunk;

/* Rows count from the chunk's first. */
void chunk_read(leaf_chunk chunk, size_t first_row, size_t rows, uint32_t *leaves);
/* One tree's leaves, for all of the chunk's rows. */
void chunk_read_tree(leaf_chunk chunk, size_t tree, uint32_t *leaves);
uint32_t chunk_read_cell(leaf_chunk chunk, size_t tree, size_t row);
/* At least the highest of a tree's leaves, and quicker to find. */
uint32_t chunk_highest_leaf(leaf_chunk chunk, size_t tree);

static inline leaf_chunk chunk_at(const chunk_list *list, size_t index) {
    return (leaf_chunk){list->blocks[index].data, list->trees, list->dictionaries, LEAF_CHUNK_ROWS};
}
