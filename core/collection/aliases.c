/* A drop deletes the collection first and its aliases second, so the file can name a collection
 * that is gone. Such aliases are left out on loading, and the file is written again before any
 * collection is made, which would otherwise inherit them at the next start. */
#include "core/collection/aliases.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/collection/alias_file.h"
#include "core/store/replicator.h"

typedef struct {
    alias *entries; /* sorted */
    size_t count;
} alias_list;

struct alias_table {
    const char *folder;
    registry *collections;
    atomic_bool is_damaged;
    char damage[TASK_MESSAGE_BYTES];
    /* Held through a change, and taken after any name is claimed. */
    pthread_mutex_t changing;
    bool is_file_stale;
    /* Only ever held for a moment. Changing `current` takes both. */
    pthread_mutex_t reading;
    alias_list current; /* one allocation, with its names */
};

/* Where the name is, or would go. */
static size_t locate(alias_list list, const char *name, bool *found) {
    size_t low = 0;
    for (size_t high = list.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(list.entries[middle].name, name) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    *found = low < list.count && strcmp(list.entries[low].name, name) == 0;
    return low;
}

static const char *copy_name(char **room, const char *name) {
    const char *copy = *room;
    *room = stpcpy(*room, name) + 1;
    return copy;
}

/* The caller owns the copy's entries. */
static status copy_list(task *t, alias_list list, alias_list *out) {
    size_t bytes = list.count * sizeof(alias);
    for (size_t i = 0; i < list.count; i++) {
        bytes += strlen(list.entries[i].name) + strlen(list.entries[i].collection) + 2;
    }
    *out = (alias_list){bytes > 0 ? memory_allocate(bytes, 1) : NULL, list.count};
    if (!out->entries) {
        return list.count > 0 ? fail_memory(t) : STATUS_OK;
    }
    char *room = (char *)(out->entries + list.count);
    for (size_t i = 0; i < list.count; i++) {
        out->entries[i].name = copy_name(&room, list.entries[i].name);
        out->entries[i].collection = copy_name(&room, list.entries[i].collection);
    }
    return STATUS_OK;
}

static status load(task *t, alias_table *table) {
    alias_list stored;
    status read = alias_file_read(t, table->folder, &stored.entries, &stored.count);
    if (read == STATUS_DAMAGED || read == STATUS_IO) {
        task_locate(t, "the aliases did not load; delete %s/aliases and restart to make them anew",
                    table->folder);
        log_write(LOG_ERROR, "%s", t->message);
        memcpy(table->damage, t->message, sizeof table->damage);
        table->is_damaged = true;
        return STATUS_OK;
    }
    TRY(read);
    size_t kept = 0;
    for (size_t i = 0; i < stored.count; i++) {
        bool has_collection = false;
        bool is_shadowed = false;
        TRY(registry_has(t, table->collections, stored.entries[i].collection, &has_collection));
        TRY(registry_has(t, table->collections, stored.entries[i].name, &is_shadowed));
        stored.entries[kept] = stored.entries[i];
        kept += has_collection && !is_shadowed;
    }
    table->is_file_stale = kept < stored.count;
    return copy_list(t, (alias_list){stored.entries, kept}, &table->current);
}

status aliases_open(task *t, const char *folder, registry *collections, alias_table **out) {
    alias_table *table = memory_allocate(1, sizeof *table);
    if (!table) {
        return fail_memory(t);
    }
    *table = (alias_table){folder, collections, .changing = PTHREAD_MUTEX_INITIALIZER,
                           .reading = PTHREAD_MUTEX_INITIALIZER};
    task_mark mark = task_take_mark(t);
    status result = load(t, table);
    task_rewind(t, mark);
    if (result != STATUS_OK) {
        aliases_close(table);
        return result;
    }
    *out = table;
    return STATUS_OK;
}

void aliases_close(alias_table *table) {
    if (table) {
        memory_free(table->current.entries);
        memory_free(table);
    }
}

status aliases_resolve(task *t, alias_table *table, const char *name, const char **out) {
    bool found = false;
    pthread_mutex_lock(&table->reading);
    size_t at = locate(table->current, name, &found);
    *out = found ? task_copy_text(t, span_of(table->current.entries[at].collection)) : name;
    pthread_mutex_unlock(&table->reading);
    return *out ? STATUS_OK : STATUS_NO_MEMORY;
}

const char *aliases_damage(const alias_table *table) {
    return table->is_damaged ? table->damage : NULL;
}

static status check_loaded(task *t, const alias_table *table) {
    return table->is_damaged ? fail(t, STATUS_DAMAGED, "%s", table->damage) : STATUS_OK;
}

status aliases_list(task *t, alias_table *table, alias **aliases, size_t *count) {
    alias_list copy;
    TRY(check_loaded(t, table));
    pthread_mutex_lock(&table->reading);
    status result = copy_list(t, table->current, &copy);
    pthread_mutex_unlock(&table->reading);
    TRY(result);
    *aliases = copy.entries;
    *count = copy.count;
    return task_defer(t, memory_free, copy.entries);
}

/* The list has room for one more. */
static status put_alias(task *t, const alias_table *table, alias_list *list, alias entry) {
    bool is_taken = false;
    bool found = false;
    TRY(registry_has(t, table->collections, entry.name, &is_taken));
    if (is_taken) {
        return fail(t, STATUS_EXISTS, "Wrong input: Collection `%s` already exists!", entry.name);
    }
    size_t at = locate(*list, entry.name, &found);
    if (!found) {
        memmove(list->entries + at + 1, list->entries + at, (list->count++ - at) * sizeof entry);
    }
    list->entries[at] = entry;
    return STATUS_OK;
}

/* Gives its collection, or NULL if there was no such alias. */
static const char *remove_alias(alias_list *list, const char *name) {
    bool found = false;
    size_t at = locate(*list, name, &found);
    const char *collection = found ? list->entries[at].collection : NULL;
    if (found) {
        memmove(list->entries + at, list->entries + at + 1, (--list->count - at) * sizeof(alias));
    }
    return collection;
}

static status apply(task *t, const alias_table *table, alias_list *list, alias_change change) {
    if (change.action == ALIAS_CREATE) {
        bool exists = false;
        TRY(registry_has(t, table->collections, change.argument, &exists));
        return exists ? put_alias(t, table, list, (alias){change.name, change.argument})
                      : STATUS_NOT_FOUND;
    }
    const char *collection = remove_alias(list, change.name);
    if (change.action == ALIAS_DELETE) {
        return STATUS_OK;
    }
    return collection
               ? put_alias(t, table, list, (alias){change.argument, collection})
               : fail(t, STATUS_NOT_FOUND, "Not found: Alias `%.240s` doesn't exist!", change.name);
}

static status save(task *t, alias_table *table, alias_list list) {
    status result = alias_file_write(t, table->folder, list.entries, list.count);
    table->is_file_stale = result != STATUS_OK;
    return result;
}

/* Keeps the task's message. If it fails, the file stays marked as stale. */
static void try_to_save_current(const task *t, alias_table *table) {
    task own;
    task_start(&own, t->runtime);
    (void)save(&own, table, table->current);
    task_finish(&own);
}

/* The result borrows its names. */
static status apply_all(task *t, const alias_table *table, alias_list old,
                        const alias_change *changes, size_t count, alias_list *out) {
    out->count = old.count;
    TRY(TASK_RESERVE(t, out->entries, old.count + count));
    for (size_t i = 0; i < old.count; i++) {
        out->entries[i] = old.entries[i];
    }
    for (size_t i = 0; i < count; i++) {
        TRY(task_check(t));
        TRY(apply(t, table, out, changes[i]));
    }
    return STATUS_OK;
}

static status replace_locked(task *t, alias_table *table, alias_list list) {
    alias_list old = table->current;
    TRY(copy_list(t, list, &list));
    status result = save(t, table, list);
    if (result != STATUS_OK) {
        memory_free(list.entries);
        try_to_save_current(t, table);
        return result;
    }
    pthread_mutex_lock(&table->reading);
    table->current = list;
    pthread_mutex_unlock(&table->reading);
    memory_free(old.entries);
    return STATUS_OK;
}

static status change_locked(task *t, alias_table *table, const alias_change *changes,
                            size_t count) {
    alias_list list;
    TRY(apply_all(t, table, table->current, changes, count, &list));
    return replace_locked(t, table, list);
}

status aliases_preview(task *t, alias_table *table, const alias_change *changes, size_t count,
                       alias **aliases, size_t *alias_count) {
    alias_list list;
    TRY(aliases_list(t, table, &list.entries, &list.count));
    TRY(apply_all(t, table, list, changes, count, &list));
    *aliases = list.entries;
    *alias_count = list.count;
    return STATUS_OK;
}

status aliases_replace(task *t, alias_table *table, alias *aliases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        TRY(check_stored_name(t, aliases[i].name));
        TRY(check_stored_name(t, aliases[i].collection));
        if (i > 0 && strcmp(aliases[i - 1].name, aliases[i].name) >= 0) {
            return fail(t, STATUS_INVALID, "the aliases are not in order");
        }
    }
    pthread_mutex_lock(&table->changing);
    status result = replace_locked(t, table, (alias_list){aliases, count});
    table->is_damaged &= result != STATUS_OK;
    pthread_mutex_unlock(&table->changing);
    return result;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Keeps collections from being made under the new names. In order, so that two cannot deadlock. In
 * a cluster the log sees to that. */
static status claim_new_names(task *t, const alias_table *table, const alias_change *changes,
                              size_t count) {
    const char **names = NULL;
    size_t name_count = 0;
    TRY(TASK_RESERVE(t, names, count));
    for (size_t i = 0; i < count; i++) {
        names[name_count] =
            changes[i].action == ALIAS_CREATE ? changes[i].name : changes[i].argument;
        name_count += changes[i].action != ALIAS_DELETE;
    }
    qsort(names, name_count, sizeof *names, compare_names);
    for (size_t i = 0; i < name_count; i++) {
        registry_claim claim;
        TRY(check_stored_name(t, names[i]));
        if (!t->runtime->replicator && (i == 0 || strcmp(names[i - 1], names[i]) != 0)) {
            TRY(registry_claim_name(t, table->collections, names[i], &claim));
        }
    }
    return STATUS_OK;
}

status aliases_change(task *t, alias_table *table, const alias_change *changes, size_t count) {
    TRY(check_loaded(t, table));
    task_mark mark = task_take_mark(t);
    status result = claim_new_names(t, table, changes, count);
    if (result == STATUS_OK && t->runtime->replicator) {
        result = t->runtime->replicator->change_aliases(t, changes, count);
    } else if (result == STATUS_OK) {
        pthread_mutex_lock(&table->changing);
        result = change_locked(t, table, changes, count);
        pthread_mutex_unlock(&table->changing);
    }
    task_rewind(t, mark);
    return result;
}

status aliases_make_way(task *t, alias_table *table, const char *collection) {
    bool is_alias = false;
    pthread_mutex_lock(&table->changing);
    locate(table->current, collection, &is_alias);
    status result = table->is_file_stale ? save(t, table, table->current) : STATUS_OK;
    pthread_mutex_unlock(&table->changing);
    TRY(result);
    return is_alias
               ? fail(t, STATUS_INVALID, "name: an alias named `%s` already exists", collection)
               : STATUS_OK;
}

void aliases_forget(task *t, alias_table *table, const char *collection) {
    pthread_mutex_lock(&table->changing);
    pthread_mutex_lock(&table->reading);
    alias_list *list = &table->current;
    size_t before = list->count;
    list->count = 0;
    for (size_t i = 0; i < before; i++) {
        list->entries[list->count] = list->entries[i];
        list->count += strcmp(list->entries[i].collection, collection) != 0;
    }
    if (list->count == 0) {
        memory_free(list->entries);
        list->entries = NULL;
    }
    pthread_mutex_unlock(&table->reading);
    if (list->count < before) {
        try_to_save_current(t, table);
    }
    pthread_mutex_unlock(&table->changing);
}
