/* From one tree's leaves to patterns of planes, and back. A dictionary has a fixed capacity and
 * never moves or forgets, so any thread may read it while the writer adds to it. A tree that
 * outgrows one starts a larger one, and its older chunks keep the old. */
#pragma once

#include <stdatomic.h>

#include "core/base/buffer.h"

enum { DICTIONARY_SIZES = 10 };

/* The patterns of each size of dictionary, in rising order. They are made on first need, by any
 * thread, and shared by all the trees of a table. A zeroed one is ready. */
typedef struct {
    uint32_t *_Atomic patterns[DICTIONARY_SIZES];
} pattern_book;

void pattern_book_free(pattern_book *book);
size_t pattern_book_bytes(const pattern_book *book);

typedef struct leaf_dictionary leaf_dictionary;

/* A dictionary that takes all of `leaves`, of which there are at most a chunk's worth, and writes
 * their patterns. `outgrown` may be NULL. The caller frees the result, which is NULL without
 * memory, with memory_free(). */
leaf_dictionary *leaf_dictionary_start(pattern_book *book, const leaf_dictionary *outgrown,
                                       const uint32_t *leaves, size_t count, uint32_t *patterns);
/* The writer only. Adds the leaves that are new; false if they do not all fit. */
bool leaf_dictionary_learn(leaf_dictionary *d, const uint32_t *leaves, size_t count,
                           uint32_t *patterns);

/* Zero for an unknown leaf. */
uint32_t leaf_dictionary_pattern(const leaf_dictionary *d, uint32_t leaf);
uint32_t leaf_dictionary_leaf(const leaf_dictionary *d, uint32_t pattern);
void leaf_dictionary_leaves(const leaf_dictionary *d, const uint32_t *patterns, size_t count,
                            uint32_t *leaves);
/* Among the leaves of this pattern and of all lower ones. */
uint32_t leaf_dictionary_highest(const leaf_dictionary *d, uint32_t pattern);
/* Appends the stored form: its size, a count, and its leaves by number. */
void leaf_dictionary_save(const leaf_dictionary *d, buffer *out);
/* Takes one off `bytes`, which are not trusted. It cannot learn. The caller frees it. */
status leaf_dictionary_load(task *t, pattern_book *book, span *bytes, leaf_dictionary **out);
size_t leaf_dictionary_bytes(const leaf_dictionary *d);
