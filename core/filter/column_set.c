#include "core/filter/column_set.h"

#include "core/base/memory.h"

enum { MOST_COLUMNS = CACHE_MOST_ENTRIES, MOST_MASKS = 32 };

typedef struct {
    cache_entry entry;
    pthread_rwlock_t lock;
    bool is_nested;
    column column;
} shared_column;

status column_set_create(task *t, column_set **out) {
    column_set *columns = memory_allocate(1, sizeof *columns);
    if (!columns) {
        return fail_memory(t);
    }
    cache_start(&columns->columns, MOST_COLUMNS);
    cache_start(&columns->masks, MOST_MASKS);
    *out = columns;
    return STATUS_OK;
}

void column_set_destroy(column_set *columns) {
    if (columns) {
        cache_finish(&columns->columns);
        cache_finish(&columns->masks);
        memory_free(columns);
    }
}

size_t column_set_bytes(column_set *columns) {
    return cache_bytes(&columns->columns) + cache_bytes(&columns->masks);
}

void column_set_truncate(column_set *columns, size_t slots) {
    cache_entry *entries[CACHE_MOST_ENTRIES];
    size_t count = cache_hold_all(&columns->columns, entries);
    for (size_t i = 0; i < count; i++) {
        shared_column *shared = (shared_column *)entries[i];
        pthread_rwlock_wrlock(&shared->lock);
        if (shared->column.slots > slots) {
            /* A nested column does not know which of its items came from which slot. */
            column_truncate(&shared->column, shared->is_nested ? 0 : slots);
        }
        pthread_rwlock_unlock(&shared->lock);
        cache_release(shared);
    }
}

static XXH128_hash_t name_of(const column_key *key) {
    XXH128_hash_t parts[2] = {XXH3_128bits_withSeed(key->path.data, key->path.size, key->reading)};
    if (key->within) {
        parts[1] = name_of(key->within);
    }
    return XXH3_128bits(parts, sizeof parts);
}

static void destroy_column(cache_entry *entry) {
    shared_column *shared = (shared_column *)entry;
    pthread_rwlock_destroy(&shared->lock);
    column_free(&shared->column);
    memory_free(shared);
}

static status find_or_add(task *t, cache *columns, const column_key *key, cache_entry **out) {
    XXH128_hash_t name = name_of(key);
    TRY(cache_find(t, columns, name, out));
    if (*out) {
        return STATUS_OK;
    }
    shared_column *fresh = memory_allocate(1, sizeof *fresh);
    if (!fresh) {
        return fail_memory(t);
    }
    /* Writers go first, or a stream of readers would keep a newer snapshot waiting for ever. */
    *fresh = (shared_column){.entry = {.name = name, .destroy = destroy_column},
                             .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                             .is_nested = key->within != NULL};
    *out = &fresh->entry;
    return cache_add(t, columns, out);
}

static void unlock(void *lock) {
    pthread_rwlock_unlock(lock);
}

status column_open(task *t, const snapshot *s, const column_key *key, const column **out) {
    cache_entry *entry = NULL;
    TRY(find_or_add(t, &snapshot_columns(s)->columns, key, &entry));
    shared_column *shared = (shared_column *)entry;
    pthread_rwlock_rdlock(&shared->lock);
    while (shared->column.slots < snapshot_slot_count(s)) {
        pthread_rwlock_unlock(&shared->lock);
        pthread_rwlock_wrlock(&shared->lock);
        status extended = column_extend(t, &shared->column, key, s);
        atomic_store(&entry->bytes, column_bytes(&shared->column));
        pthread_rwlock_unlock(&shared->lock);
        TRY(extended);
        pthread_rwlock_rdlock(&shared->lock);
    }
    *out = &shared->column;
    return task_defer(t, unlock, &shared->lock);
}
