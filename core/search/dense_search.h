/* The searching half of dense_vectors. See vector_kind for what each function promises. */
#pragma once

#include "core/vectors/vectors.h"

void dense_warm(task *t, const vector_view *view);
status dense_top(task *t, const vector_view *view, const top_query *queries, size_t count);
status dense_scores(task *t, const vector_view *view, const score_request *request);
