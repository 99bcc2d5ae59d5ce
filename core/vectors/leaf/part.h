/* Leaf rows in a segment: whole chunks, where each starts, and their dictionaries. See vector_kind
 * for what each function promises. */
#pragma once

#include "core/vectors/leaf/chunks.h"
#include "core/vectors/vectors.h"

enum { LEAF_CHUNK_SECTION, LEAF_OFFSET_SECTION, LEAF_DICTIONARY_SECTION };
enum { LEAF_PLANE_LAYOUT = 1 };

/* Each dictionary follows, after the 32-bit number of its tree. Parts from one writer share a
 * series, in which each part's dictionaries extend those before, so the last can serve for all. */
typedef struct {
    uint64_t plane_layout, series, count;
} leaf_dictionaries_header;

typedef struct {
    struct leaf_part *part;
    size_t index; /* among the part's chunks */
    size_t first_dictionary;
} chunk_place;

/* The chunks of a table's parts, end to end. Zeroed, it has none. */
typedef struct {
    block *blocks;
    chunk_place *places;
    size_t count;
    tree_dictionary *dictionaries;
    size_t dictionary_count;
    size_t bytes; /* on the heap */
    struct listing *listing;
} mapped_chunks;

/* The caller frees the result, even on failure. */
status mapped_chunks_join(task *t, sealed_rows sealed, mapped_chunks *out);
void mapped_chunks_free(mapped_chunks *mapped);
/* Verifies some chunks, and that their columns can be followed, before a kernel is shown them. */
status mapped_chunks_verify(task *t, const mapped_chunks *mapped, size_t first, size_t end);
/* It must have been verified. */
leaf_chunk mapped_chunk_at(const mapped_chunks *mapped, size_t chunk);
/* Where a chunk keeps the lists that begin with it, for the tables to come. */
struct shared_lists **mapped_chunk_lists(const mapped_chunks *mapped, size_t chunk);
/* That of the part which begins at chunk `first`, and has `count` chunks. */
struct size_table *mapped_size_table(const mapped_chunks *mapped, size_t first, size_t *count);
/* Lets the system take back the chunk's pages until they are read again. */
void mapped_chunk_evict(const mapped_chunks *mapped, size_t chunk);
/* Rows of one chunk; zeros if it is damaged. */
void mapped_chunks_read(const mapped_chunks *mapped, size_t chunk, size_t first_row, size_t rows,
                        uint32_t *leaves);

size_t leaf_part_step(const vector_spec *spec);
status leaf_open_part(task *t, const vector_spec *spec, vector_source from, size_t rows,
                      vector_part **out);
void leaf_close_part(vector_part *base);

status leaf_create_writer(task *t, const vector_spec *spec, const vector_part *neighbour,
                          vector_writer **out);
void leaf_destroy_writer(vector_writer *base);
status leaf_write_rows(task *t, vector_writer *base, vector_sink to, const void *cells,
                       size_t rows);
status leaf_end_part(task *t, vector_writer *base, vector_sink to);
