/* The searching half of dense_vectors. See vector_kind for what each function promises. */
#pragma once

#include "core/compute/backend.h"
#include "core/vectors/vectors.h"

void dense_warm(task *t, const vector_view *view);
status dense_top(task *t, const vector_view *view, const top_query *queries, size_t count);
status dense_scores(task *t, const vector_view *view, const score_request *request);
/* The call that dense_scores() would run, for an operation that wraps it. */
status dense_scores_call(task *t, const vector_view *view, const score_request *request,
                         kernel_call *out);
