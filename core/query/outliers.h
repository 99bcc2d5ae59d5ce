/* Breiman's measure of how far a point is from the others of its class, in a forest. */
#pragma once

#include <stdatomic.h>

#include "core/query/classes.h"
#include "core/query/query.h"

typedef struct {
    class_scope scope;
    point_list points; /* those that pass the filter and have a class, by rising id */
    double *raw;       /* their number, over the sum within the class of (count / trees) squared */
    double *scaled;    /* by the class's median and median deviation; NaN if that is zero */
} outlier_table;

/* The classes are the values at `key`. A point that is in several is refused. */
status outliers_open(task *t, const vector_field *field, const filter *wanted, const char *key,
                     outlier_table *out);
/* Fills in the measures, and counts the points that are done. */
status outliers_measure(task *t, outlier_table *table, _Atomic size_t *done);
