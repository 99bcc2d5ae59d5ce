#include "core/segment/cache.h"

#include "core/base/reclaim.h"

static pthread_mutex_t all_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, cache) all_caches;

static cache_entry *take_oldest_idle(cache *c) {
    cache_entry *idle = NULL;
    pthread_mutex_lock(&c->lock);
    for (size_t i = c->count; i-- > 0 && !idle;) {
        if (atomic_load(&c->entries[i]->holders) == 1) {
            idle = c->entries[i];
            memmove(c->entries + i, c->entries + i + 1, (--c->count - i) * sizeof *c->entries);
        }
    }
    pthread_mutex_unlock(&c->lock);
    return idle;
}

static bool reclaim_one(void) {
    cache_entry *idle = NULL;
    pthread_mutex_lock(&all_lock);
    for (cache *c = LIST_FIRST(&all_caches); c && !idle; c = LIST_NEXT(c, link)) {
        idle = take_oldest_idle(c);
    }
    pthread_mutex_unlock(&all_lock);
    if (!idle) {
        return false;
    }
    idle->is_reclaimed = true;
    cache_release(idle);
    return true;
}

void cache_start(cache *c, size_t capacity) {
    *c = (cache){.lock = PTHREAD_MUTEX_INITIALIZER, .capacity = capacity};
    pthread_mutex_lock(&all_lock);
    LIST_INSERT_HEAD(&all_caches, c, link);
    pthread_mutex_unlock(&all_lock);
    memory_set_reclaimer(reclaim_one);
}

void cache_clear(cache *c) {
    cache_entry *entries[CACHE_MOST_ENTRIES];
    pthread_mutex_lock(&c->lock);
    size_t count = c->count;
    memcpy(entries, c->entries, count * sizeof(cache_entry *));
    c->count = 0;
    pthread_mutex_unlock(&c->lock);
    for (size_t i = 0; i < count; i++) {
        cache_release(entries[i]);
    }
}

void cache_finish(cache *c) {
    pthread_mutex_lock(&all_lock);
    LIST_REMOVE(c, link);
    pthread_mutex_unlock(&all_lock);
    cache_clear(c);
    pthread_mutex_destroy(&c->lock);
}

void cache_release(void *entry) {
    cache_entry *held = entry;
    if (atomic_fetch_sub(&held->holders, 1) == 1) {
        held->destroy(held);
    }
}

/* Overwrites the entry at `vacated`. */
static void hold_in_front(cache *c, cache_entry *entry, size_t vacated) {
    memmove(c->entries + 1, c->entries, vacated * sizeof *c->entries);
    c->entries[0] = entry;
    atomic_fetch_add(&entry->holders, 1);
}

static cache_entry *hold_named(cache *c, XXH128_hash_t name) {
    for (size_t i = 0; i < c->count; i++) {
        if (XXH128_isEqual(c->entries[i]->name, name)) {
            hold_in_front(c, c->entries[i], i);
            return c->entries[0];
        }
    }
    return NULL;
}

status cache_find(task *t, cache *c, XXH128_hash_t name, cache_entry **out) {
    pthread_mutex_lock(&c->lock);
    *out = hold_named(c, name);
    pthread_mutex_unlock(&c->lock);
    return *out ? task_defer(t, cache_release, *out) : STATUS_OK;
}

status cache_add(task *t, cache *c, cache_entry **entry) {
    cache_entry *dropped = NULL;
    atomic_store(&(*entry)->holders, 1);
    pthread_mutex_lock(&c->lock);
    cache_entry *twin = hold_named(c, (*entry)->name);
    if (twin) {
        dropped = *entry;
        *entry = twin;
    } else {
        dropped = c->count == c->capacity ? c->entries[--c->count] : NULL;
        hold_in_front(c, *entry, c->count++);
    }
    pthread_mutex_unlock(&c->lock);
    if (dropped) {
        cache_release(dropped);
    }
    return task_defer(t, cache_release, *entry);
}

size_t cache_bytes(cache *c) {
    size_t bytes = 0;
    pthread_mutex_lock(&c->lock);
    for (size_t i = 0; i < c->count; i++) {
        bytes += atomic_load(&c->entries[i]->bytes);
    }
    pthread_mutex_unlock(&c->lock);
    return bytes;
}
