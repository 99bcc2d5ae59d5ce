/* What a sharded vector cannot do on one node. Each function asks a replica of every shard, at the
 * head of the field's snapshot, and merges their answers. Rows and masks are those of the field's
 * placeholders. */
#pragma once

#include "core/segment/snapshot.h"

struct class_scope;
struct class_statistics;
struct examples_source;
struct proximity;
struct row_samples;
struct search_params;
struct search_query;

typedef struct shard_functions {
    status (*read)(task *t, const vector_field *field, const uint32_t *rows, size_t count,
                   void *cells);
    /* Fills the hits, for which each query has room, and lowers its count to those found. */
    status (*top)(task *t, const vector_field *field, const struct search_params *params,
                  struct search_query *queries, size_t count);
    /* The same for one search by examples, whose cells are not read. */
    status (*top_by_examples)(task *t, const vector_field *field,
                              const struct examples_source *source, struct search_query *query);
    /* A view that can only give `scores`. */
    status (*open_view)(task *t, const vector_field *field, const struct proximity *p,
                        const vector_view **out);
    /* Adds to statistics that have been started, and casts no votes. */
    status (*total_classes)(task *t, const struct class_scope *scope, const matrix *queries,
                            struct class_statistics *out);
    /* As sparse_count_documents(). */
    status (*count_documents)(task *t, const vector_field *field, row_mask corpus,
                              const void *cells, size_t *counts);
    /* As row_log_densities() and row_log_kernels(). */
    status (*log_densities)(task *t, const struct row_samples *samples, const double *queries,
                            size_t count, double *out);
    status (*log_kernels)(task *t, const struct row_samples *samples, const double *queries,
                          size_t count, float *out);
} shard_functions;
