/* Builds the parts that every kernel call over a leaf view has. */
#pragma once

#include "core/vectors/leaf/view.h"

/* Whether it is worth making what only the CPU reads. */
bool leaf_prefers_cpu(const task *t);

/* Gives a scan, whose queries are set, the view's weights, if it has any. This may run a kernel. */
status leaf_weigh(task *t, const leaf_view *view, leaf_scan *scan);

/* Completes a scan, whose queries and weights are set, and its call, over the chunks that hold the
 * rows [first_row, end_row). */
status leaf_plan_scan(task *t, const leaf_view *view, size_t first_row, size_t end_row,
                      leaf_scan *scan, kernel_call *call);

/* Where the mask is among the blocks of a call over all the rows, adding it if it is new. There is
 * room for one for each query. */
size_t leaf_plan_mask(const vector_view *view, row_mask mask, kernel_call *call);
