/* Conditions on points, in Qdrant's language. The first filter on a payload key builds a typed
 * column for it in each segment; later ones only read the slots that are new. */
#pragma once

#include "core/segment/snapshot.h"

typedef struct filter filter;

/* An absent or null node gives NULL, which every point passes. An unknown condition is refused. */
status filter_parse(task *t, const json *node, const filter **out);

/* The live slots that pass, as a bitmap over all slots. */
status filter_slots(task *t, const snapshot *s, const filter *f, const uint64_t **bits,
                    size_t *count);
/* The live rows of a vector whose points pass. Recent answers are cached, and keep their id. */
status filter_rows(task *t, const snapshot *s, const vector_field *field, const filter *f,
                   row_mask *out);
/* Keeps those of a few slots that pass, in order, at a cost that does not grow with the rest. */
status filter_keep(task *t, const snapshot *s, const filter *f, uint32_t *slots, size_t *count);
