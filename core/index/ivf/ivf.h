/* Inverted lists, with or without product quantisation: a model, and lists that follow the rows. */
#pragma once

#include <pthread.h>

#include "core/index/ivf/lists.h"
#include "core/index/kind.h"

extern const index_kind ivf_kind;

typedef struct {
    vector_index base;
    compute *compute;
    task storage; /* only its memory is used; it owns everything down to `probe_block` */
    index_model model;
    uint64_t model_checksum;
    encoder encoder;
    centroid_shape probe_shape;
    block centroid_block, codebook_block, probe_block; /* with no owner yet */

    pthread_mutex_t
        encoding; /* held while the lists are changed, so that each row is encoded once */
    bool has_read_files;
    atomic_bool is_busy; /* for so long that no query should wait */
    size_t merging_runs; /* the first so many are being merged in the background */

    pthread_mutex_t renumbering; /* held while a query makes `renumbered` */
    pthread_mutex_t lock;        /* guards these two */
    inverted_lists *lists;
    inverted_lists *renumbered; /* the same runs with a later generation's rows, or NULL */
    atomic_size_t list_bytes;
} ivf_index;

/* The caller owns the index. */
status ivf_open(task *t, const vector_spec *spec, span stored, vector_index **out);
void ivf_destroy(vector_index *base);
size_t ivf_host_bytes(const vector_index *base);

static inline size_t ivf_block_count(const inverted_lists *lists) {
    return LIST_BLOCK_SEGMENTS + 2 * lists->count;
}

/* Writes the first blocks of a list_scan. */
void ivf_blocks(const ivf_index *index, const inverted_lists *lists, uint64_t owner, block *out);
