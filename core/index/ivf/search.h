#pragma once

#include "core/index/index.h"

/* See search_indexed(). */
status ivf_search(task *t, vector_index *base, const vector_field *field,
                  const search_params *params, top_query *queries, size_t *count);
