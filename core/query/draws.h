/* How often each tree drew each row of a leaf vector, in the layout that the kernels read. */
#pragma once

#include "core/segment/snapshot.h"

/* A block for each chunk of the field's rows, and for its tail. The counts are those in the same
 * points' vector `in_bag`, and zeros for a point without it. They last as long as the task. */
status draws_find(task *t, const vector_field *field, const char *in_bag, const block **out);
