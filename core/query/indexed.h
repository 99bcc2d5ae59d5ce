/* Decides which queries an index answers, and with how many probes and candidates. */
#pragma once

#include "core/query/search.h"

/* Answers what the field's index can. The queries left for an exact scan move to the front, and
 * *count becomes their number. */
status search_indexed(task *t, const vector_field *field, const search_params *params,
                      top_query *queries, size_t *count);
