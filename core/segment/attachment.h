/* Something stored with a named vector and read by another feature. The collection keeps the bytes,
 * checksummed, and snapshots share the object that the feature loads from them. */
#pragma once

#include "core/vectors/vectors.h"

typedef enum {
    ATTACHMENT_MODEL,
    ATTACHMENT_INDEX,
    ATTACHMENT_VOICINGS,
    ATTACHMENT_COUNT
} attachment_slot;

typedef struct {
    /* The object outlives the task and may not borrow `bytes`. Many threads will share it. */
    status (*load)(task *t, const vector_spec *spec, span bytes, void **out);
    /* Any thread, when the last snapshot that had it goes. */
    void (*destroy)(void *object);
    size_t (*host_bytes)(const void *object);
} attachment_type;
