/* Copies of a few points' vectors, to use as queries or to score apart from the rest. */
#pragma once

#include "core/query/query.h"

/* One prepared row for each point. They must all have the vector. */
status gather_vectors(task *t, const snapshot *s, const vector_field *field, point_list points,
                      matrix *out);

/* The rows as a table of their own, so that their kind can score them in one call. */
status gather_table(task *t, const vector_field *field, const matrix *rows,
                    const vector_view **out);
