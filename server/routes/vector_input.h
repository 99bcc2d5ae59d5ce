/* One vector from a request, as prepared cells. */
#pragma once

#include "core/segment/snapshot.h"

/* An array of numbers; for a leaf vector with a model, also {"features": [...]}. */
status read_vector(task *t, const json *node, const vector_field *field, const void **cells);
/* The array of a `features` member. */
status read_features(task *t, const json *node, const vector_field *field, const void **cells);
