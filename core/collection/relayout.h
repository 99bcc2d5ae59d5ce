/* Adding or removing a named vector. No row moves: a draft with the new layout takes over the
 * collection's segments, and replaces it as a restored snapshot would. */
#pragma once

#include "core/collection/collection.h"

typedef struct vector_change {
    vector_spec spec; /* of one that is removed, only the name */
    bool is_removal;
    /* Makes the collection's settings agree. */
    document_reviser *revise_settings;
    const void *context;
    log_head head; /* of the result, in a cluster */
} vector_change;

/* Checks the change, and encodes the layout that it makes. That has no data if it makes none. */
status relayout_plan(task *t, const snapshot *s, const vector_change *change, span *layout_bytes);

/* With the writer lock of `c`, whose tail it seals. The task holds the draft, which is NULL if the
 * collection is as the change would leave it. */
status relayout_draft(task *t, collection *c, const vector_change *change, collection **out);
