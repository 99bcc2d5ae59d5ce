/* Sets of rows, from one node to another. Nodes compact at their own times and so number their rows
 * differently. But at one head they have the same live rows in the same order, so a row is sent as
 * its rank among those. */
#pragma once

#include "core/base/bitmap.h"
#include "core/base/wire.h"
#include "core/segment/snapshot.h"

/* The mask is over the field's placeholders, and holds only live ones. */
status put_row_set(task *t, const vector_field *field, row_mask mask, buffer *out);
/* Its mask has no id. */
status take_row_set(task *t, const vector_field *field, wire_reader *in, row_mask *out);

/* The rows of the set that this shard holds, as a mask over field->held. They have the same order
 * there. If `own` is not NULL, it gets them as placeholders. */
status held_rows(task *t, const vector_field *field, row_mask set, row_mask *held, row_mask *own);
/* Both steps. */
status take_held_rows(task *t, const vector_field *field, wire_reader *in, row_mask *held,
                      row_mask *own);
