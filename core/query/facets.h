/* The most common values at a payload key. */
#pragma once

#include "core/filter/filter.h"
#include "core/query/key_values.h"

typedef struct {
    const char *key;
    const filter *filter;
    size_t limit;
} facet_query;

typedef struct {
    key_value value;
    size_t count; /* of points */
} facet;

/* Exact, by falling count and then by value. Strings, integers and booleans count, or only those of
 * the key's declared type. */
status facets_count(task *t, const snapshot *s, const facet_query *q, const facet **out,
                    size_t *count);
