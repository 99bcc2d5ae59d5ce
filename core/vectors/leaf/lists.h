/* Makes lists of rows by leaf from the planes of up to LEAF_LISTS_MOST_CHUNKS chunks. */
#pragma once

#include "core/compute/operations/leaf_lists.h"
#include "core/vectors/leaf/chunks.h"

/* The sizes that the lists would have. Their chunk_count is zero if planes are faster, or if the
 * leaves' numbers are so high that lists would take over 2.5 bytes a cell. */
status leaf_lists_plan(task *t, const leaf_chunk *chunks, size_t count, leaf_lists *out);
size_t leaf_lists_bytes(const leaf_lists *planned, size_t trees);
/* Fills planned lists, in so many bytes of memory. */
status leaf_lists_fill(task *t, const leaf_chunk *chunks, void *memory, leaf_lists *lists);
/* Lists only add speed, so they leave half of the memory to everything else. */
bool leaf_lists_can_afford(size_t bytes);
