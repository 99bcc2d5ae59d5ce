/* A vector's rows by ordinal, for an index. Merging renumbers rows, but a row keeps its ordinal
 * until the vector is written again. */
#pragma once

#include "core/segment/snapshot.h"

/* Past the ordinal of every row that the snapshot has. */
uint64_t ordinals_end(const vector_field *field);

/* Lists up to `most` rows from *next on, below `end`, and advances *next past them. It leaves out
 * only rows that no snapshot of this generation or a later one has as live. */
size_t ordinals_list(const vector_field *field, uint64_t *next, uint64_t end, size_t most,
                     uint32_t *rows, uint64_t *ordinals);

/* How many rows that would list in all. */
size_t ordinals_count(const vector_field *field);

/* The same in two snapshots only if the rows below this ordinal have the same numbers in both. */
uint64_t ordinals_numbering(const vector_field *field, uint64_t end);

uint64_t ordinal_of_row(const vector_field *field, uint32_t row);
/* NO_ROW unless it is among the live rows. */
uint32_t live_row_of_ordinal(const vector_field *field, row_mask live, uint64_t ordinal);
