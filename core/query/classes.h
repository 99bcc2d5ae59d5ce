/* Statistics of queries' scores by class, for any distance. */
#pragma once

#include "core/query/class_map.h"

#define NO_CLASS UINT32_MAX

/* Queries x classes. `max` is minus infinity where `count` is zero. */
typedef struct {
    uint64_t *count;
    double *sum, *sum_squares, *max;
    uint32_t *vote; /* one for each query; the lower class wins a draw; NO_CLASS without hits */
} class_statistics;

/* Over each query's `limit` best rows among those in the mask. Most hits win the vote. */
status classes_of_top(task *t, const vector_field *field, row_mask mask, const class_map *map,
                      const matrix *queries, size_t limit, class_statistics *out);

/* Over every row that has a class. The best sum wins the vote, or the best mean of distances. */
status classes_of_all(task *t, const vector_view *view, const class_map *map, const matrix *queries,
                      class_statistics *out);
