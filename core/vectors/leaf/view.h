/* What a search over leaves reads: the chunks of segments, those on the heap, then fewer than a
 * chunk of plain rows. */
#pragma once

#include "core/compute/backend.h"
#include "core/vectors/leaf/part.h"
#include "core/vectors/leaf/weighting.h"

typedef struct {
    vector_view base;
    const mapped_chunks *mapped;
    chunk_list chunks;
    block tail;                      /* zeroed if there are no such rows */
    const leaf_weighting *weighting; /* NULL for plain counts */
} leaf_view;

status leaf_search_top(task *t, const vector_view *view, const top_query *queries, size_t count);
status leaf_search_scores(task *t, const vector_view *view, const score_request *request);
/* The call behind leaf_search_scores(), built in the task and not yet run. */
status leaf_scores_call(task *t, const vector_view *view, const score_request *request,
                        kernel_call *out);
