#include "core/decoder/catalog.h"

#include <pthread.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/decoder/file.h"
#include "core/json/text.h"
#include "core/store/folder.h"
#include "core/store/registry.h"

/* Changed under the catalog's lock by the holder of its name, who may read it without the lock. */
typedef struct slot {
    struct slot *next;
    decoder *decoder; /* NULL if it is damaged */
    database *file;
    size_t disk_bytes;
    char damage[TASK_MESSAGE_BYTES];
    char name[];
} slot;

/* A name that a write is working on. Writes to other names go on beside it. */
typedef struct claim {
    struct claim *next;
    const char *name;
} claim;

struct decoder_catalog {
    pthread_mutex_t lock;
    pthread_cond_t claim_ended;
    slot *slots; /* by name */
    claim *claims;
    size_t cache_bytes;
    char *folder;
};

/* What a write has made and not yet published. Whatever is left in `fresh` is freed. */
typedef struct {
    decoder_catalog *catalog;
    claim claim;
    slot *old, *fresh;
} change;

static void free_slot(slot *s) {
    if (s) {
        decoder_release(s->decoder);
        database_close(s->file);
        memory_free(s);
    }
}

/* Where the name is, or would go. */
static slot **link_of(decoder_catalog *cat, const char *name) {
    slot **link = &cat->slots;
    while (*link && strcmp((*link)->name, name) < 0) {
        link = &(*link)->next;
    }
    return link;
}

static slot *slot_of(decoder_catalog *cat, const char *name) {
    slot *found = *link_of(cat, name);
    return found && strcmp(found->name, name) == 0 ? found : NULL;
}

static claim **claim_of(decoder_catalog *cat, const char *name) {
    claim **link = &cat->claims;
    while (*link && strcmp((*link)->name, name) != 0) {
        link = &(*link)->next;
    }
    return link;
}

typedef status change_step(task *t, change *c, void *context);

/* Runs `step` with the name to itself, and an empty slot to fill. */
static status run_change(task *t, decoder_catalog *cat, const char *name, change_step *step,
                         void *context) {
    change c = {.catalog = cat, .claim.name = name};
    c.fresh = memory_allocate_zeroed(1, sizeof *c.fresh + strlen(name) + 1);
    if (!c.fresh) {
        return fail_memory(t);
    }
    memcpy(c.fresh->name, name, strlen(name));
    pthread_mutex_lock(&cat->lock);
    while (*claim_of(cat, name)) {
        pthread_cond_wait(&cat->claim_ended, &cat->lock);
    }
    *claim_of(cat, name) = &c.claim;
    c.old = slot_of(cat, name);
    pthread_mutex_unlock(&cat->lock);

    task_mark mark = task_take_mark(t);
    status result = step(t, &c, context);
    task_rewind(t, mark);
    free_slot(c.fresh);

    pthread_mutex_lock(&cat->lock);
    *claim_of(cat, name) = c.claim.next;
    pthread_cond_broadcast(&cat->claim_ended);
    pthread_mutex_unlock(&cat->lock);
    return result;
}

/* Puts the fresh slot, if there is one, in place of the old. It cannot fail. */
static void publish(task *t, change *c) {
    slot *fresh = c->fresh;
    if (fresh && fresh->file) {
        fresh->disk_bytes = database_disk_bytes(fresh->file);
    }
    pthread_mutex_lock(&c->catalog->lock);
    slot **link = link_of(c->catalog, c->claim.name);
    *link = c->old ? c->old->next : *link;
    if (fresh) {
        fresh->next = *link;
        *link = fresh;
    }
    pthread_mutex_unlock(&c->catalog->lock);
    c->fresh = NULL;
    free_slot(c->old);
    if (fresh && fresh->decoder) {
        decoder_warm(t, fresh->decoder);
    }
}

static status check_usable(task *t, const slot *s, const char *name) {
    if (!s) {
        return fail(t, STATUS_NOT_FOUND, "Not found: Decoder `%s` doesn't exist!",
                    excerpt_of(span_of(name)).text);
    }
    if (!s->decoder) {
        return fail(t, STATUS_DAMAGED, "decoder `%s` did not load: %s", name, s->damage);
    }
    return STATUS_OK;
}

static status fit_parts(task *t, change *c, const recording *parts, size_t count) {
    recording whole;
    TRY(recording_join(t, parts, count, &whole));
    return decoder_fit(t, &whole, c->catalog->cache_bytes, &c->fresh->decoder);
}

/* Fills the fresh slot from a file. STATUS_INVALID only for a file from a newer version. */
static status load_file(task *t, change *c, const char *path) {
    database *file = NULL;
    TRY(database_open(t, path, STORED_DECODER, DECODER_FORMAT, &file));
    recording *parts = NULL;
    size_t count = 0;
    status result = decoder_file_read(t, file, &parts, &count);
    if (result == STATUS_OK) {
        result = fit_parts(t, c, parts, count);
    }
    if (result != STATUS_OK) {
        database_abandon(file);
        return result == STATUS_INVALID ? STATUS_DAMAGED : result;
    }
    c->fresh->file = file;
    return STATUS_OK;
}

static status path_of(task *t, const change *c, const char **path) {
    return folder_path_of(t, c->catalog->folder, STORED_DECODER, c->claim.name, path);
}

static status install(task *t, change *c) {
    const char *path = NULL;
    TRY(path_of(t, c, &path));
    TRY(database_install(t, c->fresh->file, path, c->old ? c->old->file : NULL));
    if (c->old) {
        c->old->file = NULL;
    }
    publish(t, c);
    return STATUS_OK;
}

static status load_step(task *t, change *c, void *unused) {
    (void)unused;
    const char *path = NULL;
    TRY(path_of(t, c, &path));
    status result = load_file(t, c, path);
    if (result == STATUS_INVALID) {
        return fail_within(t, result, "decoder %s", c->claim.name);
    }
    if (result == STATUS_OK) {
        const decoder *d = c->fresh->decoder;
        log_write(LOG_INFO, "decoder %s: %zu electrodes, %zu bins, %zu bytes", c->claim.name,
                  d->electrode_count, d->bins.count, d->memory.bytes);
    } else {
        memcpy(c->fresh->damage, t->message, sizeof c->fresh->damage);
        log_write(LOG_ERROR, "decoder %s did not load, and is left untouched: %s", c->claim.name,
                  t->message);
    }
    publish(t, c);
    return STATUS_OK;
}

static status load_all(task *t, decoder_catalog *cat) {
    if (!cat->folder) {
        return fail_memory(t);
    }
    const char **names = NULL;
    size_t count = 0;
    TRY(folder_list(t, cat->folder, STORED_DECODER, &names, &count));
    for (size_t i = 0; i < count; i++) {
        TRY(run_change(t, cat, names[i], load_step, NULL));
    }
    return STATUS_OK;
}

status decoder_catalog_open(task *t, const decoder_catalog_options *options,
                            decoder_catalog **out) {
    decoder_catalog *cat = memory_allocate_zeroed(1, sizeof *cat);
    if (!cat) {
        return fail_memory(t);
    }
    pthread_mutex_init(&cat->lock, NULL);
    pthread_cond_init(&cat->claim_ended, NULL);
    cat->cache_bytes = options->cache_bytes;
    cat->folder = memory_copy_text(span_of(options->folder));
    status result = load_all(t, cat);
    if (result != STATUS_OK) {
        decoder_catalog_close(cat);
        return result;
    }
    *out = cat;
    return STATUS_OK;
}

void decoder_catalog_close(decoder_catalog *cat) {
    if (!cat) {
        return;
    }
    while (cat->slots) {
        slot *first = cat->slots;
        cat->slots = first->next;
        free_slot(first);
    }
    pthread_mutex_destroy(&cat->lock);
    pthread_cond_destroy(&cat->claim_ended);
    memory_free(cat->folder);
    memory_free(cat);
}

static void release_decoder(void *held) {
    decoder_release(held);
}

status decoder_catalog_find(task *t, decoder_catalog *cat, const char *name, const decoder **out) {
    pthread_mutex_lock(&cat->lock);
    const slot *found = slot_of(cat, name);
    decoder *d = found ? found->decoder : NULL;
    status result = check_usable(t, found, name);
    if (d) {
        decoder_retain(d);
    }
    pthread_mutex_unlock(&cat->lock);
    TRY(result);
    *out = d;
    return task_defer(t, release_decoder, d);
}

static status list_slots(task *t, const slot *first, decoder_entry **entries, size_t *count) {
    *count = 0;
    for (const slot *s = first; s; s = s->next) {
        ++*count;
    }
    TRY(TASK_NEW(t, *entries, *count));
    decoder_entry *entry = *entries;
    for (const slot *s = first; s; s = s->next, entry++) {
        entry->name = task_copy_text(t, span_of(s->name));
        entry->disk_bytes = s->disk_bytes;
        if (s->decoder) {
            const arena *memory = &s->decoder->memory;
            entry->host_bytes = memory->bytes;
            entry->gpu_bytes = compute_resident_bytes(memory->compute, memory->owner);
        } else {
            entry->damage = task_copy_text(t, span_of(s->damage));
        }
        if (!entry->name || (!s->decoder && !entry->damage)) {
            return STATUS_NO_MEMORY;
        }
    }
    return STATUS_OK;
}

status decoder_catalog_list(task *t, decoder_catalog *cat, decoder_entry **entries, size_t *count) {
    pthread_mutex_lock(&cat->lock);
    status result = list_slots(t, cat->slots, entries, count);
    pthread_mutex_unlock(&cat->lock);
    return result;
}

static status create_step(task *t, change *c, void *input) {
    if (c->old) {
        return fail(t, STATUS_EXISTS, "Decoder `%s` already exists!", c->claim.name);
    }
    TRY(fit_parts(t, c, input, 1));
    TRY(decoder_file_draft(t, c->catalog->folder, &c->fresh->file));
    TRY(decoder_file_add(t, c->fresh->file, input));
    return install(t, c);
}

status decoder_catalog_create(task *t, decoder_catalog *cat, const char *name,
                              const recording *input) {
    TRY(check_stored_name(t, name));
    return run_change(t, cat, name, create_step, (void *)input);
}

static status append_step(task *t, change *c, void *more) {
    TRY(check_usable(t, c->old, c->claim.name));
    recording *stored = NULL;
    recording *parts = NULL;
    size_t count = 0;
    TRY(decoder_file_read(t, c->old->file, &stored, &count));
    TRY(TASK_RESERVE(t, parts, count + 1));
    memcpy(parts, stored, count * sizeof *parts);
    parts[count] = *(const recording *)more;
    TRY(fit_parts(t, c, parts, count + 1));
    TRY(decoder_file_add(t, c->old->file, more));
    c->fresh->file = c->old->file;
    c->old->file = NULL;
    publish(t, c);
    return STATUS_OK;
}

status decoder_catalog_append(task *t, decoder_catalog *cat, const char *name,
                              const recording *more) {
    return run_change(t, cat, name, append_step, (void *)more);
}

static status drop_step(task *t, change *c, void *existed) {
    *(bool *)existed = c->old != NULL;
    if (!c->old) {
        return STATUS_OK;
    }
    const char *path = NULL;
    TRY(path_of(t, c, &path));
    TRY(c->old->file ? database_delete(t, c->old->file) : database_delete_file(t, path));
    c->old->file = NULL;
    free_slot(c->fresh);
    c->fresh = NULL;
    publish(t, c);
    return STATUS_OK;
}

status decoder_catalog_drop(task *t, decoder_catalog *cat, const char *name, bool *existed) {
    return run_change(t, cat, name, drop_step, existed);
}

static status open_reader_step(task *t, change *c, void *reader) {
    TRY(check_usable(t, c->old, c->claim.name));
    return database_open_reader(t, c->old->file, reader);
}

status decoder_catalog_open_reader(task *t, decoder_catalog *cat, const char *name,
                                   database **reader) {
    return run_change(t, cat, name, open_reader_step, reader);
}

static status restore_step(task *t, change *c, void *path) {
    TRY(load_file(t, c, path));
    return install(t, c);
}

status decoder_catalog_restore(task *t, decoder_catalog *cat, const char *name, const char *path) {
    TRY(check_stored_name(t, name));
    return run_change(t, cat, name, restore_step, (void *)path);
}
