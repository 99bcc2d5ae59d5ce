/* Sealing the tail into a segment, and merging segments: when each is due, and how it is done.
 * Both have memory set aside past the limit, since they are what frees it. */
#pragma once

#include "core/collection/contents.h"

/* A tail this large is worth a segment. */
size_t tail_limit(const generation *g);
/* How many times over the tail has reached its limit, or made enough waste; zero if it has not. */
size_t seal_urgency(const generation *g);
/* The snapshot is the contents' own, and current. The caller holds the one reference to the next.
 */
status seal(task *t, contents *c, const snapshot *current, snapshot **out);

/* A stretch of the manifest's entries. */
typedef struct {
    size_t first, end;
} merge_plan;

bool merge_is_due(const sealed *segments, merge_plan *out);
/* Writers should wait for the merges that are due. */
bool merging_is_behind(const sealed *segments);

typedef struct {
    const snapshot *source;
    merge_plan plan;
    segment *result; /* NULL if nothing was live */
    size_t points;
} merge;

/* Needs no lock, so writes and seals go on meanwhile. The result lasts as long as the task. */
status merge_write(task *t, const snapshot *source, merge_plan plan, merge **out);
/* Puts the result in the place of its sources. *out stays NULL if one of them has gone since. */
status merge_commit(task *t, contents *c, const merge *done, snapshot **out);
