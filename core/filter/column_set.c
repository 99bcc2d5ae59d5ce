#include "core/filter/column_set.h"

#include "core/base/memory.h"
#include "core/base/wait.h"
#include "core/segment/cache.h"

typedef struct {
    cache_entry entry;
    pthread_rwlock_t lock;
    column column;
} shared_column;

static XXH128_hash_t name_of(const column_key *key) {
    XXH128_hash_t parts[3] = {XXH3_128bits_withSeed(key->path.data, key->path.size, key->reading),
                              XXH3_128bits(key->analysis.data, key->analysis.size)};
    if (key->within) {
        parts[2] = name_of(key->within);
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
                             .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    *out = &fresh->entry;
    return cache_add(t, columns, out);
}

static void unlock(void *lock) {
    pthread_rwlock_unlock(lock);
}

/* Building a column can take long, so a task waits for another's only until its deadline. */
static status take_lock(task *t, pthread_rwlock_t *lock, bool to_write) {
    if (!to_write && pthread_rwlock_tryrdlock(lock) == 0) {
        return STATUS_OK;
    }
    for (;;) {
        struct timespec until = task_next_look(t);
        if ((to_write ? pthread_rwlock_timedwrlock : pthread_rwlock_timedrdlock)(lock, &until) ==
            0) {
            return STATUS_OK;
        }
        TRY(task_check(t));
    }
}

status column_open(task *t, const snapshot *s, slot_range range, const column_key *key,
                   const column **out) {
    cache_entry *entry = NULL;
    TRY(find_or_add(t, range.columns, key, &entry));
    shared_column *shared = (shared_column *)entry;
    TRY(take_lock(t, &shared->lock, false));
    while (shared->column.slots < range.count) {
        pthread_rwlock_unlock(&shared->lock);
        TRY(take_lock(t, &shared->lock, true));
        status extended = column_extend(t, &shared->column, key, s, range);
        atomic_store(&entry->bytes, column_bytes(&shared->column));
        pthread_rwlock_unlock(&shared->lock);
        TRY(extended);
        TRY(take_lock(t, &shared->lock, false));
    }
    *out = &shared->column;
    return task_defer(t, unlock, &shared->lock);
}
