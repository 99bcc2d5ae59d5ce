/* The collections of a data folder, by name. Any thread may call. */
#pragma once

#include "core/collection/aliases.h"
#include "core/collection/collection.h"
#include "core/collection/options.h"
#include "core/collection/relayout.h"
#include "core/store/registry.h"

typedef struct catalog catalog;

/* Creates and locks the folder, and checks each collection, migrating an older format. A damaged
 * one is reported and left untouched. The caller owns the catalog, and closes it after the last
 * task has finished. */
status catalog_open(task *t, const catalog_options *options, catalog **out);
void catalog_close(catalog *cat);

/* By its name or an alias. The collection lasts as long as the task, even after a drop.
 * STATUS_DAMAGED if it did not load. */
status catalog_find(task *t, catalog *cat, const char *name, collection **out);

alias_table *catalog_aliases(catalog *cat);

typedef struct {
    const char *name;
    collection *collection; /* perhaps not loaded; NULL if it could not be at the start */
    const char *damage;     /* why not; else NULL */
    const char *stall;      /* why its last compaction failed; else NULL */
} catalog_entry;

/* Sorted by name. */
status catalog_list(task *t, catalog *cat, catalog_entry **entries, size_t *count);

typedef struct {
    const char *name;
    const vector_spec *vectors;
    size_t vector_count;
    /* Optional. Writes the first contents before the collection can be found, so that a failure or
     * a crash leaves no half-made collection. */
    status (*fill)(task *t, collection *c, void *context);
    void *context;
} collection_plan;

status catalog_create(task *t, catalog *cat, const collection_plan *plan);
/* Writes the whole collection, as of one moment, to a new file. */
status catalog_back_up(task *t, catalog *cat, const char *name, const char *path);
/* Makes a collection from such a file, of any format, in the place of any that has the name. A
 * failure changes nothing. */
status catalog_restore(task *t, catalog *cat, const char *name, const char *path);
/* Replaces the collection by one with a vector more or less, unless it is so already. A failure
 * changes nothing. */
status catalog_change_vectors(task *t, catalog *cat, const char *name, const vector_change *change,
                              uint64_t *version);
/* Its aliases go with it. An alias is no name to drop it by. */
status catalog_drop(task *t, catalog *cat, const char *name, bool *existed);

/* Told of each collection that has been dropped or replaced. There is one, set before any request.
 */
typedef void drop_listener(void *listener, const collection *gone);
void catalog_listen(catalog *cat, drop_listener *on_drop, void *listener);
