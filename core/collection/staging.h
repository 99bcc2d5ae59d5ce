/* From edits, which may depend on what the collection holds, to records, which say what happened.
 */
#pragma once

#include "core/collection/edit.h"
#include "core/collection/writer.h"

/* All of the edits or none, each seeing those before it. */
status submit_edits(task *t, writer *w, const layout *l, const edit *edits, size_t count,
                    uint64_t *version);

/* Adds a point's change and rows. `rows` is scratch, with one value for each vector. A version
 * of zero takes the write's. */
void record_add_point(record_builder *b, const point_input *p, change_kind kind, uint64_t version,
                      uint32_t *rows);
