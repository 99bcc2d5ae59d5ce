/* The mean of a numeric payload field, weighted by a query's scores. */
#pragma once

#include "core/query/matrix.h"

/* One for each query, over its best points or over all. A point without a value at `key` is
 * skipped, and any value but one number is refused. NaN where the weights add up to zero. */
status mean_run(task *t, const snapshot *s, const matrix_query *q, const char *key, double **out);
