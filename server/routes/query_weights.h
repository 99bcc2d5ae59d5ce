/* What a request's `params` and a vector's modifier do to a sparse query. */
#pragma once

#include "core/segment/snapshot.h"

#define SPARSE_PARAMS "idf max_sparse_dims"

/* Replaces a prepared query, if it is sparse. `params` may be NULL. */
status weigh_query(task *t, const vector_field *field, const json *params, const void **cells);
