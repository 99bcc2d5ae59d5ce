/* The collections by name. Files are made and deleted outside the lock, with the name claimed. */
#include <unistd.h>

#include "core/base/log.h"
#include "core/collection/collection_state.h"
#include "core/store/folder.h"

/* With neither a collection nor damage, an entry only holds a claim, and is not listed. */
typedef struct entry {
    struct entry *next; /* by rising name */
    collection *collection;
    char *damage;
    bool is_claimed;
    char name[];
} entry;

struct catalog {
    catalog_options options;
    int folder_lock;
    pthread_mutex_t lock;
    pthread_cond_t unclaimed;
    entry *entries;
    char folder[];
};

static bool exists(const entry *e) {
    return e && (e->collection || e->damage);
}

/* Where the name is, or would go. */
static entry **locate(catalog *cat, const char *name) {
    entry **link = &cat->entries;
    while (*link && strcmp((*link)->name, name) < 0) {
        link = &(*link)->next;
    }
    return link;
}

static entry *find(catalog *cat, const char *name) {
    entry *e = *locate(cat, name);
    return e && strcmp(e->name, name) == 0 ? e : NULL;
}

/* Until it is given up, only the caller changes the entry, or the file of that name. */
static status claim(task *t, catalog *cat, const char *name, entry **out) {
    pthread_mutex_lock(&cat->lock);
    entry *e = NULL;
    while ((e = find(cat, name)) && e->is_claimed) {
        pthread_cond_wait(&cat->unclaimed, &cat->lock);
    }
    if (!e && (e = memory_allocate_zeroed(1, sizeof *e + strlen(name) + 1))) {
        entry **link = locate(cat, name);
        memcpy(e->name, name, strlen(name));
        e->next = *link;
        *link = e;
    }
    if (e) {
        e->is_claimed = true;
    }
    pthread_mutex_unlock(&cat->lock);
    *out = e;
    return e ? STATUS_OK : fail_memory(t);
}

static void give_up(catalog *cat, entry *e) {
    pthread_mutex_lock(&cat->lock);
    e->is_claimed = false;
    if (!exists(e)) {
        *locate(cat, e->name) = e->next;
        memory_free(e);
    }
    pthread_cond_broadcast(&cat->unclaimed);
    pthread_mutex_unlock(&cat->lock);
}

/* Takes the caller's reference. NULL empties the entry. */
static void set_collection(catalog *cat, entry *e, collection *c) {
    pthread_mutex_lock(&cat->lock);
    collection *before = e->collection;
    e->collection = c;
    memory_free(e->damage);
    e->damage = NULL;
    pthread_mutex_unlock(&cat->lock);
    collection_release(before);
}

/* Fails only where the daemon should not start. */
static status load_entry(task *t, catalog *cat, entry *e) {
    const char *path = NULL;
    database *db = NULL;
    TRY(folder_path_of(t, cat->folder, STORED_COLLECTION, e->name, &path));
    status result = database_open(t, path, STORED_COLLECTION, COLLECTION_FORMAT, &db);
    if (result == STATUS_INVALID) {
        return fail_within(t, result, "%s", path);
    }
    if (result == STATUS_OK) {
        result = collection_load(t, &cat->options, e->name, db, FILE_IS_OWN, &e->collection);
    }
    if (result == STATUS_OK) {
        compaction_allow(e->collection, true);
        return STATUS_OK;
    }
    TRY(task_check(t));
    log_write(LOG_ERROR, "collection \"%s\" did not load, and %s is left as it is: %s", e->name,
              path, t->message);
    e->damage = memory_copy_text(span_of(t->message));
    return e->damage ? STATUS_OK : fail_memory(t);
}

static status load_folder(task *t, catalog *cat) {
    const char **names = NULL;
    size_t count = 0;
    TRY(folder_claim(t, cat->folder, &cat->folder_lock));
    TRY(folder_list(t, cat->folder, STORED_COLLECTION, &names, &count));
    for (size_t i = 0; i < count; i++) {
        entry *e = NULL;
        task_mark mark = task_take_mark(t);
        TRY(claim(t, cat, names[i], &e));
        status result = load_entry(t, cat, e);
        give_up(cat, e);
        TRY(result);
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

status catalog_open(task *t, const catalog_options *options, catalog **out) {
    catalog *cat = memory_allocate_zeroed(1, sizeof *cat + strlen(options->folder) + 1);
    if (!cat) {
        return fail_memory(t);
    }
    cat->options = *options;
    cat->options.folder = memcpy(cat->folder, options->folder, strlen(options->folder));
    cat->folder_lock = -1;
    pthread_mutex_init(&cat->lock, NULL);
    pthread_cond_init(&cat->unclaimed, NULL);
    status result = load_folder(t, cat);
    if (result != STATUS_OK) {
        catalog_close(cat);
        return result;
    }
    *out = cat;
    return STATUS_OK;
}

void catalog_close(catalog *cat) {
    if (!cat) {
        return;
    }
    while (cat->entries) {
        entry *e = cat->entries;
        cat->entries = e->next;
        if (e->collection) {
            collection_close(e->collection);
        }
        set_collection(cat, e, NULL);
        memory_free(e);
    }
    if (cat->folder_lock >= 0) {
        close(cat->folder_lock);
    }
    pthread_cond_destroy(&cat->unclaimed);
    pthread_mutex_destroy(&cat->lock);
    memory_free(cat);
}

static void release_deferred(void *c) {
    collection_release(c);
}

status catalog_find(task *t, catalog *cat, const char *name, collection **out) {
    status result = STATUS_OK;
    pthread_mutex_lock(&cat->lock);
    const entry *e = find(cat, name);
    if (!exists(e)) {
        result = fail(t, STATUS_NOT_FOUND, "Not found: Collection `%s` doesn't exist!", name);
    } else if (e->damage) {
        result = fail(t, STATUS_DAMAGED, "collection \"%s\" did not load: %s", name, e->damage);
    } else {
        *out = e->collection;
        collection_retain(*out);
    }
    pthread_mutex_unlock(&cat->lock);
    return result == STATUS_OK ? task_defer(t, release_deferred, *out) : result;
}

static status copy_entries(task *t, const catalog *cat, catalog_entry **entries, size_t *count) {
    size_t most = 0;
    for (const entry *e = cat->entries; e; e = e->next) {
        most++;
    }
    TRY(TASK_NEW(t, *entries, most));
    *count = 0;
    for (const entry *e = cat->entries; e; e = e->next) {
        if (!exists(e)) {
            continue;
        }
        catalog_entry *copy = &(*entries)[(*count)++];
        copy->name = task_copy_text(t, span_of(e->name));
        copy->damage = e->damage ? task_copy_text(t, span_of(e->damage)) : NULL;
        if (!copy->name || (e->damage && !copy->damage)) {
            return STATUS_NO_MEMORY;
        }
    }
    return STATUS_OK;
}

status catalog_list(task *t, catalog *cat, catalog_entry **entries, size_t *count) {
    pthread_mutex_lock(&cat->lock);
    status result = copy_entries(t, cat, entries, count);
    pthread_mutex_unlock(&cat->lock);
    return result;
}

static status install(task *t, catalog *cat, entry *e, collection *c) {
    const char *path = NULL;
    TRY(folder_path_of(t, cat->folder, STORED_COLLECTION, e->name, &path));
    TRY(collection_install(t, c, path, e->collection));
    collection_retain(c);
    set_collection(cat, e, c);
    return STATUS_OK;
}

static status create_entry(task *t, catalog *cat, entry *e, const collection_plan *plan) {
    if (exists(e)) {
        return fail(t, STATUS_EXISTS, "Wrong input: Collection `%s` already exists!", e->name);
    }
    collection *c = NULL;
    TRY(collection_draft(t, &cat->options, plan, &c));
    TRY(task_defer(t, release_deferred, c));
    if (plan->fill) {
        TRY(plan->fill(t, c, plan->context));
    }
    return install(t, cat, e, c);
}

status catalog_create(task *t, catalog *cat, const collection_plan *plan) {
    entry *e = NULL;
    TRY(check_stored_name(t, plan->name));
    TRY(claim(t, cat, plan->name, &e));
    status result = create_entry(t, cat, e, plan);
    give_up(cat, e);
    return result;
}

status catalog_restore(task *t, catalog *cat, const char *name, const char *path) {
    database *db = NULL;
    collection *c = NULL;
    entry *e = NULL;
    TRY(check_stored_name(t, name));
    TRY(database_open(t, path, STORED_COLLECTION, COLLECTION_FORMAT, &db));
    TRY(collection_load(t, &cat->options, name, db, FILE_IS_UPLOADED, &c));
    TRY(task_defer(t, release_deferred, c));
    TRY(claim(t, cat, name, &e));
    status result = install(t, cat, e, c);
    give_up(cat, e);
    return result;
}

static status drop_entry(task *t, catalog *cat, entry *e) {
    if (e->collection) {
        TRY(collection_delete(t, e->collection));
    } else if (e->damage) {
        const char *path = NULL;
        TRY(folder_path_of(t, cat->folder, STORED_COLLECTION, e->name, &path));
        TRY(database_delete_file(t, path));
    }
    set_collection(cat, e, NULL);
    return STATUS_OK;
}

status catalog_drop(task *t, catalog *cat, const char *name, bool *existed) {
    entry *e = NULL;
    TRY(claim(t, cat, name, &e));
    *existed = exists(e);
    status result = drop_entry(t, cat, e);
    give_up(cat, e);
    return result;
}
