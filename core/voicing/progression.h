/* One voicing for each chord of a progression, so that the whole is easy and the voices move
 * little. */
#pragma once

#include "core/voicing/query.h"

/* How many of each chord's best voicings the path may go through. */
enum { PROGRESSION_CANDIDATES = 200 };

typedef struct {
    shape shape;
    uint32_t slot; /* NO_SLOT for a first shape that the set lacks */
    int cost;      /* as a search for its chord gives it */
} progression_step;

typedef struct {
    progression_step *steps; /* one a chord */
    int movement;            /* semitones, over all voices and steps */
} progression_path;

/* Refuses a chord that has no voicing under the query's filters. */
status progression_solve(task *t, const set_view *view, const voicing_query *query,
                         progression_path *out);
