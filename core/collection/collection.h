/* A collection: snapshots out, edits in. Any thread may call. A write returns once it is on disk
 * and visible; one that fails changes nothing. */
#pragma once

#include "core/collection/edit.h"
#include "core/collection/rate_limit.h"
#include "core/collection/usage.h"
#include "core/index/index.h"

typedef struct collection collection;

const char *collection_name(const collection *c);
/* For whoever rations its reads or its writes. The collection itself takes nothing from them. */
rate_limit *collection_rate_limit(collection *c, bool of_writes);
/* Whether it has been dropped or replaced. Its writes then fail with STATUS_NOT_FOUND. */
bool collection_is_gone(const collection *c);

/* The snapshot lasts as long as the task, even after a drop. */
status collection_snapshot(task *t, collection *c, const snapshot **out);
/* The same, for work that asks no other shard. */
status collection_local_snapshot(task *t, collection *c, const snapshot **out);

/* All of the edits or none, each seeing those before it. */
status collection_edit(task *t, collection *c, const edit *edits, size_t count, uint64_t *version);

/* Empty bytes remove the attachment. Bytes that its type cannot load are refused. */
status collection_attach(task *t, collection *c, size_t field, attachment_slot slot, span bytes);

/* The same for an index that has just been built from these bytes, or NULL. It takes the index. */
status collection_attach_index(task *t, collection *c, size_t field, span bytes,
                               vector_index *index);
/* Records a payload key's schema (JSON text; empty removes it) in snapshot_payload_schema(). */
status collection_declare_key(task *t, collection *c, const char *key, span schema);

/* Makes a JSON object from the stored one, with the writer lock and perhaps on another thread. */
typedef status document_reviser(task *t, const void *context, span stored, span *out);
/* Changes snapshot_settings(). */
status collection_revise_settings(task *t, collection *c, document_reviser *revise,
                                  const void *context);

/* An import is written while other writes go on, and appears whole when it is committed. If its
 * task ends or the process dies before that, it leaves nothing. */
typedef struct import import;

typedef enum {
    IMPORT_REPLACE, /* as EDIT_UPSERT */
    IMPORT_MERGE    /* points must exist; given payload fields and vectors join what they have */
} import_mode;

status import_begin(task *t, collection *c, import_mode mode, import **out);
/* Sets aside `count` ids above every integer id present or promised to another running import. */
status import_reserve_ids(task *t, import *running, size_t count, uint64_t *first_id);
/* Those ids, given the highest that is taken, or NULL if none is. */
status import_ids_above(task *t, const uint64_t *highest, size_t count, uint64_t *first_id);
/* A slice of some megabytes. The points need last only for the call. */
status import_add(task *t, import *running, const point_input *points, size_t count);
status import_commit(task *t, import *running);

/* These two do not load it, so they suit the entries of catalog_list(). */
status collection_read_usage(task *t, collection *c, collection_usage *out);
/* NULL if none has been met. It lasts as long as the collection. */
const char *collection_damage(collection *c);
