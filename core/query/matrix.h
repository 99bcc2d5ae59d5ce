/* Many queries that share a vector, a filter and a limit. */
#pragma once

#include "core/query/query.h"

typedef struct {
    size_t field;
    matrix queries; /* prepared */
    const filter *filter;
    search_params params;
    size_t limit; /* of hits for each query. To a reduction, zero means every point. */
} matrix_query;

typedef struct {
    size_t rows, columns;
    point_list *hits; /* one for each row, of `columns` points */
} hit_matrix;

status matrix_search(task *t, const snapshot *s, const matrix_query *q, hit_matrix *out);

/* How many queries to search at a time, where their hits need not all be kept. */
size_t matrix_round_size(const task *t, const vector_field *field, size_t limit);

/* Searches in rounds, and shows each query's hits to `visit`, in order. What that allocates is
 * freed with the round. */
typedef status hits_visitor(task *t, void *context, size_t query, point_list hits);
status matrix_search_each(task *t, const snapshot *s, const matrix_query *q, hits_visitor *visit,
                          void *context);
