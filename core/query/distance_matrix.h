/* A random sample of points, and each one's nearest neighbours within the sample. */
#pragma once

#include "core/query/query.h"

typedef struct {
    size_t field;
    const filter *filter;
    size_t sample, limit;
    bool uses_idf; /* of sparse vectors */
} distance_matrix_query;

typedef struct {
    size_t count;  /* zero if there are not two points */
    point_id *ids; /* rising */
    ranking *neighbors;
} distance_matrix;

/* Exact. */
status distance_matrix_find(task *t, const snapshot *s, const distance_matrix_query *q,
                            distance_matrix *out);
/* The place of a neighbour among the ids. */
size_t distance_matrix_place(const distance_matrix *m, point_id id);
