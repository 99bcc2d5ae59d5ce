/* One search, as read from a request in either of Qdrant's two forms. */
#pragma once

#include "server/routes/point_reply.h"

typedef struct {
    const json *body;
    const vector_field *field; /* NULL without a query, which lists points by id */
    const void *cells;
    row_mask mask;
    uint32_t own_row; /* of the point that is the query, and is left out; or NO_ROW */
    search_params params;
    size_t offset, end; /* the hits to show */
    size_t candidates;  /* the hits to find */
    bool has_threshold, is_diverse;
    float threshold;
    double diversity;
    point_form form;
} query_plan;

typedef status plan_reader(task *t, const json *body, const snapshot *s, query_plan *out);

/* The body of points/query. */
plan_reader read_query;
/* The body of the older points/search. */
plan_reader read_search;
