#include "core/store/registry.h"

#include <ctype.h>
#include <stdlib.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/wait.h"
#include "core/store/folder.h"

enum { LEAST_BUCKETS = 64 };

/* With neither an object nor damage, an entry only holds a claim, and is not listed. */
typedef struct entry {
    struct entry *next; /* in its bucket */
    registry *registry;
    void *object;
    char *damage;
    bool is_claimed;
    char name[];
} entry;

struct registry {
    const registry_type *type;
    pthread_mutex_t lock;
    pthread_cond_t unclaimed;
    entry **buckets;
    size_t bucket_count, count;
};

static bool exists(const entry *e) {
    return e && (e->object || e->damage);
}

/* Where the name is, or would go. */
static entry **locate(const registry *r, const char *name) {
    entry **link = &r->buckets[stored_checksum(span_of(name), (uintptr_t)r) % r->bucket_count];
    while (*link && strcmp((*link)->name, name) != 0) {
        link = &(*link)->next;
    }
    return link;
}

/* Without memory the table just stays as it is. */
static void resize(registry *r, size_t count) {
    entry **old = r->buckets;
    size_t old_count = r->bucket_count;
    entry **buckets = memory_allocate_zeroed(count, sizeof(entry *));
    if (!buckets) {
        return;
    }
    r->buckets = buckets;
    r->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        for (entry *e = old[i], *next; e; e = next) {
            next = e->next;
            e->next = NULL;
            *locate(r, e->name) = e;
        }
    }
    memory_free(old);
}

status registry_create(task *t, const registry_type *type, registry **out) {
    registry *r = memory_allocate(1, sizeof *r);
    if (!r) {
        return fail_memory(t);
    }
    *r = (registry){type, PTHREAD_MUTEX_INITIALIZER, .unclaimed = PTHREAD_COND_INITIALIZER};
    resize(r, LEAST_BUCKETS);
    if (!r->buckets) {
        memory_free(r);
        return fail_memory(t);
    }
    *out = r;
    return STATUS_OK;
}

void registry_destroy(registry *r) {
    if (!r) {
        return;
    }
    for (size_t i = 0; i < r->bucket_count; i++) {
        for (entry *e = r->buckets[i], *next; e; e = next) {
            next = e->next;
            if (e->object) {
                r->type->release(e->object);
            }
            memory_free(e->damage);
            memory_free(e);
        }
    }
    memory_free(r->buckets);
    memory_free(r);
}

void registry_visit(registry *r, void (*visit)(void *object)) {
    for (size_t i = 0; r && i < r->bucket_count; i++) {
        for (const entry *e = r->buckets[i]; e; e = e->next) {
            if (e->object) {
                visit(e->object);
            }
        }
    }
}

static entry *add_entry(registry *r, const char *name) {
    entry *e = memory_allocate_zeroed(1, sizeof *e + strlen(name) + 1);
    if (e) {
        e->registry = r;
        memcpy(e->name, name, strlen(name));
        *locate(r, name) = e;
        if (++r->count > r->bucket_count) {
            resize(r, 4 * r->bucket_count);
        }
    }
    return e;
}

static void unclaim(void *claimed) {
    entry *e = claimed;
    registry *r = e->registry;
    pthread_mutex_lock(&r->lock);
    e->is_claimed = false;
    if (!exists(e)) {
        *locate(r, e->name) = e->next;
        r->count--;
        memory_free(e);
        if (r->bucket_count > LEAST_BUCKETS && r->count < r->bucket_count / 16) {
            resize(r, r->bucket_count / 4);
        }
    }
    pthread_cond_broadcast(&r->unclaimed);
    pthread_mutex_unlock(&r->lock);
}

static status claim_entry(task *t, registry *r, const char *name, entry **out) {
    while ((*out = *locate(r, name)) && (*out)->is_claimed) {
        TRY(task_wait(t, &r->unclaimed, &r->lock));
    }
    if (!*out && !(*out = add_entry(r, name))) {
        return fail_memory(t);
    }
    (*out)->is_claimed = true;
    return STATUS_OK;
}

status registry_claim_name(task *t, registry *r, const char *name, registry_claim *out) {
    entry *e = NULL;
    pthread_mutex_lock(&r->lock);
    status result = claim_entry(t, r, name, &e);
    pthread_mutex_unlock(&r->lock);
    TRY(result);
    *out = (registry_claim){name, e->object, exists(e)};
    return task_defer(t, unclaim, e);
}

static void fill(registry *r, const char *name, void *object, char *damage) {
    pthread_mutex_lock(&r->lock);
    entry *e = *locate(r, name);
    void *before = e->object;
    memory_free(e->damage);
    e->object = object;
    e->damage = damage;
    pthread_mutex_unlock(&r->lock);
    if (before) {
        r->type->release(before);
    }
}

void registry_put(registry *r, const char *name, void *object) {
    fill(r, name, object, NULL);
}

static status load_one(task *t, registry *r, const char *folder, const char *name,
                       registry_loader *load, void *context) {
    registry_claim claim;
    const char *path = NULL;
    void *object = NULL;
    TRY(registry_claim_name(t, r, name, &claim));
    TRY(folder_path_of(t, folder, r->type->kind, name, &path));
    status result = load(t, context, name, path, &object);
    if (result == STATUS_OK) {
        fill(r, name, object, NULL);
        return STATUS_OK;
    }
    if (result != STATUS_DAMAGED && result != STATUS_IO) {
        return fail_within(t, result, "%s", path);
    }
    const char *noun = r->type->noun;
    log_write(LOG_ERROR, "%c%s \"%s\" did not load, and %s is left as it is: %s", tolower(noun[0]),
              noun + 1, name, path, t->message);
    char *damage = memory_copy_text(span_of(t->message));
    fill(r, name, NULL, damage);
    return damage ? STATUS_OK : fail_memory(t);
}

status registry_load(task *t, registry *r, const char *folder, registry_loader *load,
                     void *context) {
    const char **names = NULL;
    size_t count = 0;
    task_mark start = task_take_mark(t);
    TRY(folder_list(t, folder, r->type->kind, &names, &count));
    task_mark mark = task_take_mark(t);
    status result = STATUS_OK;
    for (size_t i = 0; i < count && result == STATUS_OK; i++) {
        result = load_one(t, r, folder, names[i], load, context);
        task_rewind(t, mark);
    }
    task_rewind(t, start);
    return result;
}

status registry_find(task *t, registry *r, const char *name, void **out) {
    const char *noun = r->type->noun;
    status result = STATUS_OK;
    pthread_mutex_lock(&r->lock);
    const entry *e = *locate(r, name);
    if (!exists(e)) {
        result = fail(t, STATUS_NOT_FOUND, "Not found: %s `%.240s` doesn't exist!", noun, name);
    } else if (e->damage) {
        result = fail(t, STATUS_DAMAGED, "%c%s \"%s\" did not load: %s", tolower(noun[0]), noun + 1,
                      name, e->damage);
    } else {
        *out = e->object;
        r->type->retain(*out);
    }
    pthread_mutex_unlock(&r->lock);
    return result == STATUS_OK ? task_defer(t, r->type->release, *out) : result;
}

status registry_has(task *t, registry *r, const char *name, bool *out) {
    status found = registry_find(t, r, name, &(void *){NULL});
    *out = found != STATUS_NOT_FOUND;
    return found == STATUS_NOT_FOUND || found == STATUS_DAMAGED ? STATUS_OK : found;
}

typedef struct {
    const registry_type *type;
    registry_entry *entries;
    size_t count;
} listing;

static void release_listing(void *object) {
    const listing *l = object;
    for (size_t i = 0; i < l->count; i++) {
        if (l->entries[i].object) {
            l->type->release(l->entries[i].object);
        }
    }
}

static status copy_entry(task *t, const entry *e, listing *l) {
    registry_entry copy = {task_copy_text(t, span_of(e->name)), e->object,
                           e->damage ? task_copy_text(t, span_of(e->damage)) : NULL};
    if (!copy.name || (e->damage && !copy.damage)) {
        return STATUS_NO_MEMORY;
    }
    if (e->object) {
        l->type->retain(e->object);
    }
    l->entries[l->count++] = copy;
    return STATUS_OK;
}

static status copy_entries(task *t, const registry *r, listing *l) {
    TRY(TASK_NEW(t, l->entries, r->count));
    for (size_t i = 0; i < r->bucket_count; i++) {
        for (const entry *e = r->buckets[i]; e; e = e->next) {
            TRY(exists(e) ? copy_entry(t, e, l) : STATUS_OK);
        }
    }
    return STATUS_OK;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const registry_entry *)a)->name, ((const registry_entry *)b)->name);
}

status registry_list(task *t, registry *r, registry_entry **entries, size_t *count) {
    listing *l = NULL;
    TRY(TASK_NEW(t, l, 1));
    l->type = r->type;
    pthread_mutex_lock(&r->lock);
    status result = copy_entries(t, r, l);
    pthread_mutex_unlock(&r->lock);
    TRY(task_defer(t, release_listing, l));
    TRY(result);
    qsort(l->entries, l->count, sizeof *l->entries, compare_names);
    *entries = l->entries;
    *count = l->count;
    return STATUS_OK;
}
