/* The inside of a collection, and the ways to change it.
 *
 * A collection has one writer at a time: whichever thread holds its turn. That thread commits
 * every job that has queued in one transaction, so an idle collection adds no hand-over and a
 * busy one shares each sync among many writes. `lock` is only ever held for a moment. */
#pragma once

#include "core/collection/apply.h"
#include "core/collection/catalog.h"
#include "core/collection/snapshot_state.h"
#include "core/store/collection_file.h"

typedef struct write_job write_job;

typedef struct {
    bool is_allowed, is_running, needs_joining;
    size_t pins, waiting_pins;
    size_t failed_at_bytes; /* after a failure, it waits for more waste or some time */
    double failed_at_seconds;
    pthread_t thread;
    task task;
} compactor;

struct collection {
    atomic_size_t references;
    char *name;
    const catalog_options *options; /* the catalog's */
    const runtime *runtime;
    layout *layout;

    /* Under the lock. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    const snapshot *current; /* changed only with the turn, whose holder reads it freely */
    bool is_turn_taken;
    size_t turn_waiters;
    write_job *first_job, *last_job;
    compactor compactor;

    /* With the turn. */
    database *db; /* NULL once dropped */
    generation *generation;
    collection_parts parts;
    uint64_t version, sequence; /* the last of each that is on disk */
    uint64_t last_import;
    size_t running_imports;
    bool has_failed_imports; /* whose slices may still be on disk */
    bool has_promised_ids;
    uint64_t highest_promised_id;

    atomic_size_t importing_rows, importing_bytes, disk_bytes;
};

/* lifetime.c. The caller holds the one reference. */

/* An empty collection in a draft file. */
status collection_draft(task *t, const catalog_options *options, const collection_plan *plan,
                        collection **out);
typedef enum { FILE_IS_OWN, FILE_IS_UPLOADED } file_origin;
/* Takes the database, even on failure. */
status collection_load(task *t, const catalog_options *options, const char *name, database *db,
                       file_origin origin, collection **out);
void collection_retain(collection *c);
/* NULL is allowed. */
void collection_release(collection *c);
/* Gives its file a lasting path. `replaced`, if any, was there, and takes no more writes. */
status collection_install(task *t, collection *c, const char *path, collection *replaced);
/* Closes its file. It can still be read. */
void collection_close(collection *c);
/* Deletes its file. It can still be read. */
status collection_delete(task *t, collection *c);

/* writer.c */

void turn_take(collection *c);
void turn_give_back(collection *c);
/* With the turn: fails if the collection has been dropped. */
status turn_check(task *t, const collection *c);
/* With the turn. Takes the caller's reference, and returns the one to the snapshot before. */
const snapshot *turn_publish(collection *c, const snapshot *s);

struct write_job {
    /* Runs with the turn, perhaps on another thread. Changes the generation, and logs how. */
    status (*stage)(task *t, write_job *job);
    void *context;
    bool is_hidden; /* readers would see no difference, so it needs no snapshot and no sync */

    collection *collection;
    uint64_t version;
    task *task;
    struct logged_record *first_record, *last_record;
    status result;
    bool is_done;
    write_job *next;
};

/* Returns once the job is on disk and visible, or has failed and changed nothing. */
status writer_submit(task *t, collection *c, write_job *job);
/* From stage(): the record will be committed with the job, under the job's version. */
status writer_log(task *t, write_job *job, const sealed_record *r);

/* parts.c */

/* A part_reader, whose context is a collection that is being loaded. */
status parts_load(task *t, void *context, size_t part, span bytes);
void parts_free(collection *c);

/* edit.c */

/* Adds a point's change and rows. `rows` is scratch, with one value for each vector. */
void record_add_point(record_builder *b, const point_input *p, change_kind kind, uint32_t *rows);

/* import.c */

/* With the turn. It can fail on a full disk, so it is tried again after each write that works. */
void forget_failed_imports(collection *c);

/* compaction.c */

/* With the turn and the lock: starts compacting if enough is wasted. */
void compaction_consider(collection *c);
/* Forbidding it ends one that is running. Not with the turn. */
void compaction_allow(collection *c, bool is_allowed);
/* Waits for any compaction to end, and holds off the next for as long as the task lasts. */
status compaction_pin(task *t, collection *c);

/* rewrite.c: compaction itself. */
status collection_rewrite(task *t, collection *c);
