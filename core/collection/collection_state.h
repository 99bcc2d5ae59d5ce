/* The inside of a collection, for its catalog and its imports.
 *
 * A collection is loaded when it is found, and unloaded again when nobody holds it and others need
 * its memory or its mappings. Unloaded, it is little more than its name. */
#pragma once

#include "core/collection/collection.h"
#include "core/collection/upkeep.h"

/* What the collections of one catalog share. */
typedef struct {
    catalog_options options;
    const runtime *runtime;
    upkeep_queues queues;
    pthread_mutex_t lock;
    TAILQ_HEAD(, collection) loaded; /* the longest unused first */
    size_t loaded_count;
    atomic_size_t loaded_bytes;
} collection_host;

struct collection {
    writer writer; /* first, so that its callback can find the rest */
    upkeep upkeep;
    atomic_size_t references;
    collection_host *host;
    layout *layout; /* while it is loaded, or was when it was closed */
    atomic_bool is_closed;

    /* Under the host's lock. */
    TAILQ_ENTRY(collection) link;
    bool is_listed;

    /* Under the writer's mutex. */
    size_t running_imports;
    bool has_promised_ids;
    uint64_t highest_promised_id;
    collection_usage last_usage; /* from when it was unloaded */
    buffer last_indexes;         /* the same: each one's vector and type, terminated */
    char *damage;                /* found when it was to be loaded again */
    /* An index on its way through a cluster's log, which need not be built again when it arrives.
     */
    shared *offered_index;
    span offered_bytes;

    rate_limit reads, writes;
    atomic_size_t heap_bytes, written_bytes, importing_rows;
    size_t earlier_written_bytes; /* with the writer lock */
    char name[];
};

/* Takes the contents, even on failure. The caller holds the one reference. */
status collection_create(task *t, collection_host *host, const char *name, contents *loaded,
                         collection **out);
void collection_retain(void *c);
/* NULL is allowed. */
void collection_release(void *object);

/* Its file is in place: it may now compact, and be unloaded. */
void collection_serve(collection *c);
/* The caller holds a reference, which then keeps it loaded. */
status collection_load(task *t, collection *c);
/* Unloads the longest unused collections, while too many are loaded. */
void collection_host_trim(collection_host *host);

/* Stops its upkeep, and takes the writer lock. */
void collection_pause(collection *c);
/* Undoes that. Without `has_file`, its file was closed or has gone; it can still be read. */
void collection_resume(collection *c, bool has_file);
/* Fails once it has no file. */
status collection_check_open(task *t, const collection *c);

/* Like collection_attach(), for any part that the layout has a place for. */
status collection_put_part(task *t, collection *c, size_t part, span bytes);
/* Like import_add(), for a point of another collection, which keeps its version. */
status import_add_copy(task *t, import *running, const point_input *p, uint64_t version);
void collection_pace(task *t, collection *c);
void collection_warm(task *t, collection *c);
