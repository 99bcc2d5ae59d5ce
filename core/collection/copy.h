/* Fills a draft with the points of a stranger's file, or of an older format's, as an import would.
 * So all that is derived is made anew, and nothing of the file's own structure is kept. */
#pragma once

#include "core/collection/collection_state.h"

/* Some of a vector's rows, and the slots of their points. */
typedef struct {
    size_t count;
    const uint32_t *slots;
    const char *cells;
} owned_rows;

typedef struct {
    const snapshot *points; /* gives ids, payloads and versions, and which vectors each point has */
    /* A vector's next live rows, in order; none at the end. They last until its next call. */
    status (*read_rows)(task *t, void *context, size_t field, owned_rows *out);
    void *context;
    database *db; /* gives the layout and the other parts */
    uint64_t version;
} copy_source;

/* Reads the rows from the snapshot too, for as long as the task lasts. */
status copy_source_of(task *t, const snapshot *s, database *db, uint64_t version, copy_source *out);

/* An empty draft, which the task holds. In a cluster every node makes it. */
status draft_create(task *t, collection_host *host, const char *name, span layout_bytes,
                    uint64_t version, collection **out);
/* The bytes of a file's layout. */
status layout_bytes_of(task *t, database *db, span *out);
/* The task holds the draft. */
status copy_to_draft(task *t, collection_host *host, const char *name, const copy_source *from,
                     collection **out);
