/* One vector from a request, in any form that its field takes: an array of numbers, an array of
 * those, {indices, values}, a document, or for a leaf vector with a model {"features": ...}. */
#pragma once

#include "core/segment/snapshot.h"

/* These two give prepared cells, to be stored. The second takes the value of `features`. */
status read_vector(task *t, const json *node, const vector_field *field, const void **cells);
status read_features(task *t, const json *node, const vector_field *field, const void **cells);

/* Not prepared, since a recommendation averages its examples first. */
status read_query_vector(task *t, const json *node, const vector_field *field, const void **cells);
