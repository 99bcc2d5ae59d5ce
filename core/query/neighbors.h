/* The k-nearest-neighbour graph of a collection, a few rows at a time. */
#pragma once

#include "core/query/query.h"

typedef struct {
    size_t field;
    const filter *filter; /* chooses both the rows and their neighbours */
    search_params params;
    size_t limit;      /* the length of a row; 1 or more */
    bool include_self; /* each point comes first in its own row, and is otherwise left out */
} neighbors_query;

typedef struct {
    const snapshot *snapshot;
    neighbors_query query;
    const vector_view *view; /* that gives the query's scores */
    point_list rows;         /* the points, by rising id */
    size_t columns;
    size_t round_rows; /* how many to find at a time, for full speed in little memory */
} neighbor_graph;

status neighbors_open(task *t, const snapshot *s, const neighbors_query *q, neighbor_graph *out);
/* The rows from `first` on, as count x columns. */
status neighbors_find(task *t, const neighbor_graph *graph, size_t first, size_t count,
                      scored_point *out);
