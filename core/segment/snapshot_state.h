/* The inside of a snapshot, for the code that makes and rewrites them. */
#pragma once

#include "core/segment/generation.h"
#include "core/segment/shared.h"
#include "core/segment/snapshot.h"

typedef struct {
    vector_field field;
    shared *attachments[ATTACHMENT_COUNT];
    tally rows;
    row_mask mask; /* under the snapshot's lock; its bits are made on demand */
} snapshot_vector;

struct snapshot {
    atomic_size_t references;
    uint64_t id;
    generation *generation;
    generation_counts counts;
    size_t point_bytes;
    const char *folder;
    shared *name, *directory, *payload_schema, *settings;
    log_head head;
    pthread_mutex_t lock;
    uint64_t *live_slots;      /* under the lock; made on demand */
    snapshot_vector vectors[]; /* one for each of the layout's */
};

/* What a collection keeps beside its points. The schema, settings and attachments may be NULL. */
typedef struct {
    const char *folder;
    shared *name, *directory;                 /* terminated text */
    shared *payload_schema, *settings;        /* terminated text */
    shared *(*attachments)[ATTACHMENT_COUNT]; /* for each vector */
    log_head head;
    const struct shard_functions *shards;
} collection_parts;

/* The generation as it is now; only its writer may ask. The caller holds the one reference. */
status snapshot_create(task *t, generation *g, const collection_parts *parts, snapshot **out);
/* Takes over one of the caller's references, and lets go of it with the task. */
status snapshot_defer_release(task *t, const snapshot *s);
/* Sets the bits of the live rows, in a bitmap over the tally's total. */
void snapshot_mark_rows(const snapshot *s, size_t field, uint64_t *rows);
/* Makes its vectors resident on the GPU, if there is one. */
void snapshot_warm(task *t, const snapshot *s);
