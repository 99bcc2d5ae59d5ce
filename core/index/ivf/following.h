/* How an index's lists follow the rows. A query encodes the newest if they are few, and the
 * background does otherwise. Small runs are merged, so a row is rewritten a logarithmic number of
 * times. */
#pragma once

#include "core/index/ivf/ivf.h"

/* Lists that cover the field, held until the task ends; NULL if many rows are still to encode. */
status ivf_lists_for_query(task *t, ivf_index *index, const vector_field *field,
                           inverted_lists **out);
/* The same, however long it takes, and in few runs. NULL only for an outdated generation. */
status ivf_catch_up(task *t, ivf_index *index, const vector_field *field, progress stage,
                    inverted_lists **out);

status ivf_extend(task *t, vector_index *base, const vector_field *field);
status ivf_save(task *t, vector_index *base, const vector_field *field);
