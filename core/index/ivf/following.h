/* How an index's lists follow the rows. The background encodes the newest, and so does a query that
 * sets its own probes, if they are few. Small runs are merged, so a row is rewritten a logarithmic
 * number of times. */
#pragma once

#include "core/index/ivf/ivf.h"

/* Covers the field, however long it takes, and in few runs. */
status ivf_catch_up(task *t, ivf_index *index, const vector_field *field, progress stage);

/* See index_kind. The cover's contents are inverted_lists. */
status ivf_cover(task *t, index_cover *cover, uint64_t wanted_ordinal);
status ivf_extend(task *t, vector_index *base, const vector_field *field);
status ivf_save(task *t, vector_index *base, const vector_field *field, index_file **names,
                size_t *count);
