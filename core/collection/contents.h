/* An open collection: its file, its segments and its tail. One thread uses it at a time. */
#pragma once

#include "core/collection/file.h"
#include "core/collection/parts.h"

typedef struct {
    const catalog_options *options;
    database *db;
    layout *layout;
    generation *generation;
    collection_parts parts;
    uint64_t version, sequence; /* the last of each that is on disk */
    bool is_draft;              /* it is in tmp/, and nothing is synced but its segments */
    bool needs_sweep;           /* a commit that failed has left files */
    size_t written_bytes;       /* to the log and to segments, since it was opened */
} contents;

/* The caller owns what these make. `name` is the one that it has, or will be installed under. */
status contents_draft(task *t, const catalog_options *options, const char *name, span layout_bytes,
                      contents **out);

/* Where a file's segments are, if not in its directory. Such a file is a stranger's. */
typedef struct {
    segment_finder *find;
    void *context;
} segment_source;

/* Takes the database, even on failure, and changes nothing on disk. */
status contents_open(task *t, const catalog_options *options, const char *name, database *db,
                     const segment_source *foreign, contents **out);
/* NULL is allowed. */
void contents_close(contents *c);

static inline const char *contents_directory(const contents *c) {
    return shared_object(c->parts.directory);
}

static inline const manifest *contents_manifest(const contents *c) {
    return c->generation->sealed.manifest;
}

/* The caller holds the one reference. */
static inline status contents_snapshot(task *t, const contents *c, snapshot **out) {
    return snapshot_create(t, c->generation, &c->parts, out);
}

/* In each transaction, so that a node of a cluster never applies an entry twice. */
status contents_store_head(task *t, const contents *c);

/* Makes `next` the manifest, in one transaction, and takes it even on failure. If it takes in the
 * whole log, the log is cleared; otherwise the log is replayed over it. A failure changes nothing.
 * The caller holds the one reference to the new snapshot. */
status contents_replace_manifest(task *t, contents *c, manifest *next, snapshot **out);
/* Deletes the files that no manifest on disk can name. */
status contents_sweep(task *t, contents *c);

/* Gives a draft its lasting path, in one step that a crash cannot split. `replaced`, if any, was
 * there; success closes its file. */
status contents_install(task *t, contents *c, const char *path, database *replaced);

/* Fails with STATUS_DAMAGED unless each payload is a JSON object. A checksum does not say who wrote
 * them, and they are merged, filtered and sent as text that is known to be valid. */
status record_check_payloads(task *t, const layout *l, const record *r);
/* A task's limits, less those that are for clients' input: what was stored must load. */
const runtime *runtime_for_stored(const runtime *own, runtime *room);
