/* A small table of shared objects, which drops the least recently used. Any thread may call. An
 * object lasts while the table or a task holds it. When memory runs out, those that no task holds
 * are dropped. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <xxhash.h>

#include "core/base/task.h"

enum { CACHE_MOST_ENTRIES = 128 };

/* Each cached object begins with this. */
typedef struct cache_entry {
    XXH128_hash_t name;
    void (*destroy)(struct cache_entry *entry);
    _Atomic size_t holders, bytes;
    bool is_reclaimed; /* destroy() is then inside an allocation, and may take no lock */
} cache_entry;

typedef struct cache {
    LIST_ENTRY(cache) link;
    pthread_mutex_t lock;
    size_t count, capacity;
    cache_entry *entries[CACHE_MOST_ENTRIES]; /* the most recently used first */
} cache;

void cache_start(cache *c, size_t capacity);
/* Tasks keep what they hold. */
void cache_clear(cache *c);
void cache_finish(cache *c);

/* The task holds the entry. It is NULL if there is none of that name. */
status cache_find(task *t, cache *c, XXH128_hash_t name, cache_entry **out);
/* Takes a new entry. If another thread has just added its twin, *entry becomes that one. */
status cache_add(task *t, cache *c, cache_entry **entry);

void cache_release(void *entry);
size_t cache_bytes(cache *c);
