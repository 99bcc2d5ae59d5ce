/* Statistics of queries' scores by class, for any distance. */
#pragma once

#include "core/query/class_map.h"
#include "core/query/matrix.h"

#define NO_CLASS UINT32_MAX

/* Queries x classes. `max` is minus infinity where `count` is zero. */
typedef struct class_statistics {
    uint64_t *count;
    double *sum, *sum_squares, *max;
    uint32_t *vote; /* one for each query; the lower class wins a draw; NO_CLASS without hits */
} class_statistics;

/* The classes are the values at `key`. With a limit, the statistics cover each query's best points,
 * found exactly, and most hits win the vote. Without one they are those of classes_of_all(). */
status classes_run(task *t, const snapshot *s, const matrix_query *q, const char *key,
                   class_map *map, class_statistics *out);

/* The rows that are scored, and their classes, which are the values at `key`. */
typedef struct class_scope {
    const vector_field *field;
    const struct proximity *proximity;
    row_mask mask;
    const char *key;
    class_map map;
} class_scope;

/* As classes_of_all(), wherever the rows are held. */
status classes_of_scope(task *t, const class_scope *scope, const matrix *queries,
                        class_statistics *out);
/* Over every row that has a class. The best sum wins the vote, or the best mean of distances. */
status classes_of_all(task *t, const vector_view *view, const class_map *map, const matrix *queries,
                      class_statistics *out);
