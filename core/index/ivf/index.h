/* A vector index in memory: its model, and the lists that follow the table as it grows. Writes
 * never touch it. Whoever needs the newest rows encodes them: a query if they are few, and the
 * trainer's thread otherwise. Any thread may call. */
#pragma once

#include <pthread.h>

#include "core/collection/attachment.h"
#include "core/index/ivf/lists.h"

typedef struct {
    task storage; /* owns everything down to `probe_block` */
    index_model model;
    encoder encoder;
    centroid_shape probe_shape;
    block centroid_block, codebook_block, probe_block; /* with no owner yet */

    pthread_mutex_t encoding; /* held while rows are encoded, so that each is encoded once */
    pthread_mutex_t lock;     /* guards `lists` */
    inverted_lists *lists;
    atomic_size_t list_bytes;
} vector_index;

/* Loads a vector_index from the bytes of index_model_write(). */
extern const attachment_type vector_index_attachment;

/* Lists that cover the view, held until the task ends; NULL if many rows are still to encode. */
status index_lists_for_query(task *t, vector_index *index, const vector_view *view,
                             inverted_lists **out);
/* The same, however long it takes. NULL only if the view is from before a compaction. */
status index_catch_up(task *t, vector_index *index, const vector_view *view, progress stage,
                      inverted_lists **out);
/* Takes up lists made with the same model, unless it has newer ones. */
void index_adopt(vector_index *index, inverted_lists *lists);

/* Writes the first blocks of a list_scan, and returns how many. */
enum { INDEX_MOST_BLOCKS = LIST_BLOCK_SEGMENTS + 2 * MOST_SEGMENTS };
size_t index_blocks(const vector_index *index, const inverted_lists *lists, block *out);
