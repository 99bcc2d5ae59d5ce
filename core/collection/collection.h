/* A collection: snapshots out, edits in. Any thread may call. A write returns once it is on disk
 * and visible; one that fails changes nothing. */
#pragma once

#include "core/collection/edit.h"
#include "core/segment/snapshot.h"

typedef struct collection collection;

const char *collection_name(const collection *c);

/* The snapshot lasts as long as the task, even after a drop. */
status collection_snapshot(task *t, collection *c, const snapshot **out);

/* The collection's file as it is now, for copying. The caller closes it before the task ends. */
struct database;
status collection_open_reader(task *t, collection *c, struct database **out);

/* All of the edits or none, each seeing those before it. */
status collection_edit(task *t, collection *c, const edit *edits, size_t count, uint64_t *version);

/* Empty bytes remove the attachment. Bytes that its type cannot load are refused. */
status collection_attach(task *t, collection *c, size_t field, attachment_slot slot, span bytes);

/* Records a payload key's schema (JSON text; empty removes it) in snapshot_payload_schema(). */
status collection_declare_key(task *t, collection *c, const char *key, span schema);

/* An import is committed in hidden slices, between other writes, and shown by one last marker.
 * If its task ends or the process dies before import_commit(), it leaves nothing. */
typedef struct import import;

typedef enum {
    IMPORT_REPLACE, /* as EDIT_UPSERT */
    IMPORT_MERGE    /* points must exist; given payload fields and vectors join what they have */
} import_mode;

status import_begin(task *t, collection *c, import_mode mode, import **out);
/* Sets aside `count` ids above every integer id present or promised to another running import. */
status import_reserve_ids(task *t, import *running, size_t count, uint64_t *first_id);
/* A slice of some megabytes. The points need last only for the call. */
status import_add(task *t, import *running, const point_input *points, size_t count);
status import_commit(task *t, import *running);

typedef struct {
    size_t points, dead_rows, held_snapshots, importing_rows;
    size_t vector_bytes, point_bytes, payload_bytes, column_bytes, attachment_bytes;
    size_t gpu_bytes, disk_bytes;
} collection_usage;

status collection_read_usage(task *t, collection *c, collection_usage *out);
