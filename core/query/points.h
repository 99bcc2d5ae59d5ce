/* Questions about points whose answer is not a list of scored points. */
#pragma once

#include "core/query/query.h"

/* STATUS_NOT_FOUND if no point has the id. */
status points_find(task *t, const snapshot *s, point_id id, uint32_t *slot);
status points_count(task *t, const snapshot *s, const filter *wanted, size_t *count);

/* A point's vector, as prepared cells. It is fetched before a tree is built, so that the tree holds
 * only values. */
status points_vector(task *t, const snapshot *s, const vector_field *field, point_id id,
                     const void **cells);

/* The points that pass the filter and have the vector, by rising id. */
status points_with_vector(task *t, const snapshot *s, const vector_field *field,
                          const filter *wanted, point_list *out);
