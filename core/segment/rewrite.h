/* Writes what is live in a stretch of a snapshot into one new segment, keeping its order: the tail
 * when sealing, and neighbouring segments when merging. */
#pragma once

#include "core/segment/snapshot_state.h"

/* Bitmaps over all of the snapshot's slots, and each vector's rows. */
typedef struct {
    const uint64_t *slots;
    const uint64_t **rows;
} live_set;

typedef struct {
    const snapshot *snapshot;
    size_t first_entry, end_entry; /* one past the manifest's entries stands for the tail */
    live_set live;
} rewrite_source;

/* The result is NULL if nothing is live. Its stubs come after its `points` live slots. The caller
 * holds the one reference. */
status rewrite_segment(task *t, const char *folder, const rewrite_source *from, segment **out,
                       size_t *points);
