/* What a request's `params` and a vector's modifier do to a sparse query. */
#pragma once

#include "core/filter/filter.h"

#define SPARSE_PARAMS "idf max_sparse_dims"

/* The points that `params.idf` wants the statistics of. NULL stands for all live points. */
status read_idf_corpus(task *t, const json *params, const filter **out);
/* Replaces a prepared query, if it is sparse. `params` may be NULL. */
status weigh_query(task *t, const vector_field *field, const json *params, const void **cells);
