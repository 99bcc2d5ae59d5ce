/* Second names for collections. They are kept in one file, `aliases` in the data folder, which each
 * change replaces whole. No name is both an alias and a collection. Any thread may call. */
#pragma once

#include "core/store/registry.h"

typedef struct alias_table alias_table;

typedef struct {
    const char *name, *collection;
} alias;

typedef enum { ALIAS_CREATE, ALIAS_DELETE, ALIAS_RENAME } alias_action;

typedef struct alias_change {
    alias_action action;
    const char *name;
    const char *argument; /* the collection, or the new name */
} alias_change;

/* Once the collections are loaded. A damaged file is logged and left untouched, and then fails each
 * listing and change. The caller owns the table. */
status aliases_open(task *t, const char *folder, registry *collections, alias_table **out);
void aliases_close(alias_table *table);

/* The alias's collection; any other name stands for itself. */
status aliases_resolve(task *t, alias_table *table, const char *name, const char **out);
/* Sorted by name. */
status aliases_list(task *t, alias_table *table, alias **aliases, size_t *count);
/* All or none, each seeing those before it. On disk when it returns. */
status aliases_change(task *t, alias_table *table, const alias_change *changes, size_t count);

/* The two halves of that, for a cluster: the list as the changes would leave it, and storing it. */
status aliases_preview(task *t, alias_table *table, const alias_change *changes, size_t count,
                       alias **aliases, size_t *alias_count);
status aliases_replace(task *t, alias_table *table, alias *aliases, size_t count);
/* NULL if the file loaded. */
const char *aliases_damage(const alias_table *table);

/* These two are called with the collection's name claimed: before it is made, and once it is gone.
 */
status aliases_make_way(task *t, alias_table *table, const char *collection);
void aliases_forget(task *t, alias_table *table, const char *collection);
