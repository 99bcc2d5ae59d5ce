/* The functions of a sharded vector. Each file has both sides of its calls. A shard does the work
 * with the code of a single node, on the rows that it holds; only the merging is written here. */
#pragma once

#include "core/cluster/shards/row_set.h"
#include "core/cluster/shards/scatter.h"
#include "core/density/row_density.h"
#include "core/query/classes.h"
#include "core/query/proximity.h"
#include "core/query/search.h"

shard_functions shard_operations(void);

/* Prepared queries, and the proximity that scores them. */
typedef struct {
    const void *cells;
    size_t count;
    const proximity *proximity;
} shard_queries;

/* queries.c. Where the proximity needs the sizes of leaves, this first sums them over all shards.
 */
status put_queries(task *t, const vector_field *field, shard_queries queries, buffer *out);
status take_queries(task *t, const vector_field *field, wire_reader *in, shard_queries *out);
status gather_documents(task *t, const vector_field *field, row_mask corpus, const void *cells,
                        size_t *counts);

/* rows.c */
status gather_read(task *t, const vector_field *field, const uint32_t *rows, size_t count,
                   void *cells);

/* top.c */
status gather_top(task *t, const vector_field *field, const search_params *params,
                  search_query *queries, size_t count);
status gather_examples(task *t, const vector_field *field, const examples_source *source,
                       search_query *query);

/* scores.c */
status open_sharded_view(task *t, const vector_field *field, const proximity *p,
                         const vector_view **out);
status gather_classes(task *t, const class_scope *scope, const matrix *queries,
                      class_statistics *out);
/* A reply of a set of rows, and a float for each query and each of those. A row's floats go in the
 * column that `columns` gives it, or else that of its distance from `first_row`. */
typedef struct {
    size_t queries, width, first_row;
    const uint32_t *columns;
    float *cells;
} float_table;
status take_columns(task *t, const vector_field *field, wire_reader *in, const float_table *into);

/* density.c */
status gather_densities(task *t, const row_samples *samples, const double *queries, size_t count,
                        double *out);
status gather_kernels(task *t, const row_samples *samples, const double *queries, size_t count,
                      float *out);
