/* A graph index, and how it follows the rows. Only the background links rows; a query does no more
 * than find the nodes' rows in a new generation. */
#pragma once

#include "core/base/progress.h"
#include "core/index/graph/graph.h"
#include "core/index/graph/model.h"
#include "core/index/kind.h"

extern const index_kind graph_kind;

typedef struct {
    vector_index base;
    task storage; /* only its memory is used; it owns the model */
    graph_model model;

    pthread_mutex_t publishing; /* held while `current` is made anew from its layers */
    pthread_mutex_t lock;       /* guards `current`, which changes only with both */
    graph *current;             /* NULL until its files are read */
    atomic_size_t heap_bytes, node_count;
} graph_index;

/* For an index that is being built, and must not take up the files of one like it. */
status graph_start_empty(task *t, graph_index *index, const vector_field *field);
/* Covers the field, however long it takes. One thread at a time. */
status graph_catch_up(task *t, graph_index *index, const vector_field *field, progress stage);

/* See index_kind. The cover's contents are a graph. */
status graph_cover(task *t, index_cover *cover, uint64_t wanted_ordinal);
status graph_save(task *t, vector_index *base, const vector_field *field, index_file **names,
                  size_t *count);
