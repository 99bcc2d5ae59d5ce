/* What a node of a cluster does to its collections as it follows the log. The task's runtime has no
 * replicator. STATUS_INVALID and STATUS_NOT_FOUND refuse an entry, as every other node will. */
#pragma once

#include "core/collection/catalog.h"

/* Applies what group_rehearse() gave, which may be nothing, and stores the head with it. */
status collection_apply(task *t, collection *c, span writes, log_head head);

/* Whether work in the background is queued or running for it. */
bool collection_awaits_upkeep(collection *c);
/* Of its last write. */
status collection_version(task *t, collection *c, uint64_t *out);

/* These two take the place of import_add() and import_commit(). After a failure the import can only
 * be left to its task. */
status import_add_logged(task *t, import *running, span slice);
status import_show_at(task *t, import *running, log_head head);

/* By its own name, and never by an alias. */
status catalog_find_named(task *t, catalog *cat, const char *name, collection **out);
/* Whether a collection has the name, even a damaged one. */
status catalog_has(task *t, catalog *cat, const char *name, bool *out);
/* Refuses a name that an alias has, or a collection unless that may be replaced. */
status catalog_check_name(task *t, catalog *cat, const char *name, bool may_replace);

/* This node's shard of an empty collection, which the task holds. */
status catalog_open_draft(task *t, catalog *cat, const char *name, span layout_bytes,
                          uint64_t version, collection **out);
/* In the place of any collection that has its name. */
status catalog_install(task *t, catalog *cat, collection *draft);
/* Makes later writes to a draft fail. */
void draft_close(collection *draft);
/* Holds it for as long as the task. */
status collection_hold(task *t, collection *c);

/* Takes a collection's files as they lie, as of one moment: first its database, from a path that
 * lasts only for the call, and then each segment. */
typedef struct {
    status (*take_database)(task *t, void *context, const char *path);
    status (*take_segment)(task *t, void *context, uint64_t name, span bytes);
    void *context;
} file_taker;
status collection_export(task *t, collection *c, const file_taker *to);
/* Moves such files from tmp/ into the place of any collection that has the name. A crash may leave
 * neither. `segments` is a directory. */
status catalog_take_in(task *t, catalog *cat, const char *name, const char *path,
                       const char *segments);
