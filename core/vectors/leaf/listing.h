/* Which of a table's mapped chunks have lists of rows by leaf. Lists are not stored. The first
 * search on the CPU makes them, across the bounds of segments, and a later table takes over those
 * whose chunks are still in a row. The planes then serve only for reading back and for the GPU. */
#pragma once

#include "core/compute/operations/leaf_lists.h"
#include "core/vectors/leaf/part.h"

typedef struct listing listing;
typedef struct shared_lists shared_lists;

/* The caller owns the result. NULL may be destroyed, and released. */
status listing_create(task *t, size_t chunks, listing **out);
void listing_destroy(listing *l);
void shared_lists_release(shared_lists *lists);

/* Any thread. Makes the lists that are worth having, if that has not been done. */
status listing_update(task *t, const mapped_chunks *mapped);
/* After an update: the lists that begin at any chunk of the table, or NULL. */
const leaf_lists *listing_at(const mapped_chunks *mapped, size_t chunk);
/* Where lists begin: the table's draws in their order, held by the task, or NULL. */
status listing_draws_at(task *t, const mapped_chunks *mapped, size_t chunk, const block *draws,
                        const uint8_t **out);
size_t listing_bytes(const mapped_chunks *mapped);
