/* The best points of a query, in groups that share a value at a payload key. */
#pragma once

#include "core/query/key_values.h"
#include "core/query/query.h"

typedef struct {
    const char *key;
    size_t limit; /* of groups */
    size_t size;  /* of each, at most */
} grouping;

typedef struct {
    key_value value; /* a string or an integer */
    ranking hits;
} point_group;

/* The groups, by their best hits. A point joins the group of each of its values, or none if any is
 * of another type. Sets the limit of the tree's root as it goes. */
status groups_find(task *t, const snapshot *s, query_node *tree, const grouping *asked,
                   point_group **out, size_t *count);
