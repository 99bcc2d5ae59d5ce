/* Every score of some queries: a column for each point, by rising id, and a few rows at a time. */
#pragma once

#include "core/query/matrix.h"

typedef struct {
    point_list columns;
    /* The rest is private. */
    const vector_view *view;
    matrix queries;
    uint32_t *rows;              /* of the columns */
    size_t first_row, row_count; /* the run that holds them all */
    bool is_in_row_order;        /* the columns are just that run */
} score_table;

status score_table_open(task *t, const snapshot *s, const matrix_query *q, score_table *out);
/* The scores of `count` queries from `first` on, as count x columns. */
status score_table_read(task *t, const score_table *table, size_t first, size_t count, float *out);
