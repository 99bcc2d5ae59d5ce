#include "core/decoder/catalog.h"

#include <pthread.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/decoder/file.h"
#include "core/store/folder.h"
#include "core/store/registry.h"

/* A file is rewritten when its inputs take twice what the history would, and this much more. */
enum { LEAST_WASTED_BYTES = 128 << 10 };
/* What SQLite adds to each input, roughly. */
enum { ROW_BYTES = 24 };

struct decoder_catalog {
    registry *names;
    size_t cache_bytes;
    char *folder;
};

/* What a name stands for. */
typedef struct {
    _Atomic size_t references;
    pthread_mutex_t lock; /* for `current`, which the holder of the name may read without it */
    const decoder *current;
    _Atomic size_t history_bytes, disk_bytes;
    /* Only for the holder of the name. */
    history history;
    database *file;
    size_t logged_bytes;
    log_head head;
} stored_decoder;

static void retain_stored(void *object) {
    ((stored_decoder *)object)->references++;
}

static void release_stored(void *object) {
    stored_decoder *s = object;
    if (--s->references == 0) {
        arena_release(s->current ? s->current->memory : NULL);
        history_free(&s->history);
        database_close(s->file);
        pthread_mutex_destroy(&s->lock);
        memory_free(s);
    }
}

static const registry_type DECODERS = {STORED_DECODER, "Decoder", retain_stored, release_stored};

/* The task holds it. */
static status create_stored(task *t, stored_decoder **out) {
    if (!(*out = memory_allocate(1, sizeof **out))) {
        return fail_memory(t);
    }
    **out = (stored_decoder){.references = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    return task_defer(t, release_stored, *out);
}

static const decoder *retain_current(stored_decoder *s) {
    pthread_mutex_lock(&s->lock);
    const decoder *d = s->current;
    arena_retain(d->memory);
    pthread_mutex_unlock(&s->lock);
    return d;
}

static void release_decoder(void *d) {
    arena_release(((const decoder *)d)->memory);
}

static void publish(stored_decoder *s, const decoder *d) {
    const decoder *old = s->current;
    arena_retain(d->memory);
    pthread_mutex_lock(&s->lock);
    s->current = d;
    pthread_mutex_unlock(&s->lock);
    arena_release(old ? old->memory : NULL);
    s->history_bytes = s->history.bytes;
}

static status fit_history(task *t, const decoder_catalog *cat, stored_decoder *s) {
    const recording *whole = history_kept(&s->history);
    const decoder *d = NULL;
    TRY(decoder_fit(t, &(decoder_change){NULL, whole, whole, cat->cache_bytes}, &d));
    publish(s, d);
    return STATUS_OK;
}

/* Opens, reads and fits. STATUS_INVALID only for a file from a newer version. */
static status read_file(task *t, const decoder_catalog *cat, const char *path, stored_decoder *s) {
    database *file = NULL;
    TRY(database_open(t, path, STORED_DECODER, DECODER_FORMAT, &file));
    status result = decoder_file_read(t, file, &s->history, &s->logged_bytes);
    if (result == STATUS_OK) {
        result = decoder_file_read_head(t, file, &s->head);
    }
    if (result == STATUS_OK) {
        result = fit_history(t, cat, s);
    }
    if (result != STATUS_OK) {
        database_abandon(file);
        return result == STATUS_INVALID ? STATUS_DAMAGED : result;
    }
    s->file = file;
    return STATUS_OK;
}

/* Writes the history to a new file, which takes the place of `*replaced`, if there is one. */
static status write_file(task *t, const decoder_catalog *cat, const char *name, stored_decoder *s,
                         database **replaced) {
    const recording *whole = history_kept(&s->history);
    const char *path = NULL;
    database *draft = NULL;
    TRY(folder_path_of(t, cat->folder, STORED_DECODER, name, &path));
    TRY(decoder_file_draft(t, cat->folder, &draft));
    status result = decoder_file_add(t, draft, whole, s->head);
    if (result == STATUS_OK) {
        result = database_install(t, draft, path, *replaced);
    }
    if (result != STATUS_OK) {
        database_close(draft);
        return result;
    }
    *replaced = NULL;
    s->file = draft;
    s->logged_bytes = decoder_file_bytes(whole);
    s->disk_bytes = database_disk_bytes(draft);
    return STATUS_OK;
}

static status load(task *t, void *cat, const char *name, const char *path, void **out) {
    stored_decoder *s = NULL;
    TRY(create_stored(t, &s));
    TRY(read_file(t, cat, path, s));
    s->disk_bytes = database_disk_bytes(s->file);
    log_write(LOG_INFO, "decoder %s: %zu electrodes, %zu bins", name, s->current->electrode_count,
              s->current->bins.count);
    decoder_warm(t, s->current);
    retain_stored(s);
    *out = s;
    return STATUS_OK;
}

static status load_all(task *t, decoder_catalog *cat) {
    if (!cat->folder) {
        return fail_memory(t);
    }
    TRY(registry_create(t, &DECODERS, &cat->names));
    return registry_load(t, cat->names, cat->folder, load, cat);
}

status decoder_catalog_open(task *t, const decoder_catalog_options *options,
                            decoder_catalog **out) {
    decoder_catalog *cat = memory_allocate_zeroed(1, sizeof *cat);
    if (!cat) {
        return fail_memory(t);
    }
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
    if (cat) {
        registry_destroy(cat->names);
        memory_free(cat->folder);
        memory_free(cat);
    }
}

status decoder_catalog_find(task *t, decoder_catalog *cat, const char *name, const decoder **out) {
    void *found = NULL;
    TRY(registry_find(t, cat->names, name, &found));
    *out = retain_current(found);
    return task_defer(t, release_decoder, (void *)*out);
}

status decoder_catalog_list(task *t, decoder_catalog *cat, decoder_entry **entries, size_t *count) {
    registry_entry *listed = NULL;
    TRY(registry_list(t, cat->names, &listed, count));
    TRY(TASK_NEW(t, *entries, *count));
    for (size_t i = 0; i < *count; i++) {
        decoder_entry *entry = &(*entries)[i];
        stored_decoder *s = listed[i].object;
        *entry = (decoder_entry){.name = listed[i].name, .damage = listed[i].damage};
        if (s) {
            const decoder *d = retain_current(s);
            entry->host_bytes = s->history_bytes;
            entry->disk_bytes = s->disk_bytes;
            arena_measure(d->memory, &entry->host_bytes, &entry->gpu_bytes);
            arena_release(d->memory);
        }
    }
    return STATUS_OK;
}

/* Checks a client's input, and gives it as it is stored, alone and with the history. */
static status admit(task *t, history *h, const recording *input, recording *more,
                    recording *whole) {
    TRY(recording_check(t, input, history_kept(h)));
    TRY(recording_check_sense(t, input, history_kept(h)));
    TRY(recording_sort(t, input, more));
    return history_extend(t, h, more, whole);
}

/* Stores a fitted decoder under a claimed name. */
static status install(task *t, decoder_catalog *cat, const registry_claim *claim,
                      stored_decoder *s) {
    stored_decoder *old = claim->object;
    TRY(write_file(t, cat, claim->name, s, old ? &old->file : &(database *){NULL}));
    retain_stored(s);
    registry_put(cat->names, claim->name, s);
    decoder_warm(t, s->current);
    return STATUS_OK;
}

status decoder_catalog_has(task *t, decoder_catalog *cat, const char *name, bool *out) {
    return registry_has(t, cat->names, name, out);
}

status decoder_catalog_check_name(task *t, decoder_catalog *cat, const char *name) {
    bool exists = false;
    TRY(decoder_catalog_has(t, cat, name, &exists));
    return exists ? fail(t, STATUS_EXISTS, "Decoder `%s` already exists!", name) : STATUS_OK;
}

/* In a cluster, the fit has only shown that the other nodes can make one too. */
static status put(task *t, decoder_catalog *cat, const char *name, stored_decoder *s,
                  bool may_replace) {
    registry_claim claim;
    span bytes;
    if (t->runtime->replicator) {
        TRY(recording_encode(t, history_kept(&s->history), &bytes));
        return t->runtime->replicator->put_decoder(t, name, bytes, may_replace);
    }
    TRY(registry_claim_name(t, cat->names, name, &claim));
    TRY(may_replace ? STATUS_OK : decoder_catalog_check_name(t, cat, name));
    return install(t, cat, &claim, s);
}

/* Fails unless the claimed name has a decoder that loaded. */
static status claim_loaded(task *t, decoder_catalog *cat, const char *name, stored_decoder **out) {
    registry_claim claim;
    void *found = NULL;
    TRY(registry_claim_name(t, cat->names, name, &claim));
    TRY(registry_find(t, cat->names, name, &found));
    *out = found;
    return STATUS_OK;
}

/* Ends the claim that a change took since `mark`. */
static status end_change(task *t, task_mark mark, status result) {
    task_rewind(t, mark);
    return result;
}

static status create(task *t, decoder_catalog *cat, const char *name, const recording *input) {
    stored_decoder *s = NULL;
    recording sorted;
    recording whole;
    TRY(check_stored_name(t, name));
    TRY(decoder_catalog_check_name(t, cat, name));
    TRY(create_stored(t, &s));
    TRY(admit(t, &s->history, input, &sorted, &whole));
    history_commit(&s->history, &whole);
    TRY(fit_history(t, cat, s));
    return put(t, cat, name, s, false);
}

/* What was logged has been admitted by the node that received it. */
static status admit_logged(task *t, history *h, span bytes, recording *more, recording *whole) {
    TRY(recording_decode(t, bytes, more));
    TRY(recording_check(t, more, history_kept(h)));
    return history_extend(t, h, more, whole);
}

status decoder_catalog_put_logged(task *t, decoder_catalog *cat, const char *name, span bytes,
                                  log_head head) {
    stored_decoder *s = NULL;
    recording input;
    recording whole;
    TRY(check_stored_name(t, name));
    TRY(create_stored(t, &s));
    TRY(admit_logged(t, &s->history, bytes, &input, &whole));
    history_commit(&s->history, &whole);
    TRY(fit_history(t, cat, s));
    s->head = head;
    return put(t, cat, name, s, true);
}

status decoder_catalog_create(task *t, decoder_catalog *cat, const char *name,
                              const recording *input) {
    task_mark mark = task_take_mark(t);
    return end_change(t, mark, create(t, cat, name, input));
}

/* The append before it is stored already, so a failure only puts this off. */
static void compact(task *t, const char *name, stored_decoder *s) {
    const recording *whole = history_kept(&s->history);
    size_t needed = decoder_file_bytes(whole);
    if (s->logged_bytes < 2 * needed + LEAST_WASTED_BYTES) {
        return;
    }
    if (decoder_file_replace(t, s->file, whole) != STATUS_OK) {
        log_write(LOG_WARNING, "decoder %s was not compacted: %s", name, t->message);
    }
    s->logged_bytes = needed;
}

typedef struct {
    decoder_catalog *catalog;
    const char *name;
    const recording *input; /* from a client, or else: */
    span logged;
    stored_decoder *stored;
    recording more, whole;
    const decoder *fitted;
} appending;

/* Claims the name, and changes nothing. */
static status fit_more(task *t, appending *a) {
    TRY(claim_loaded(t, a->catalog, a->name, &a->stored));
    history *h = &a->stored->history;
    TRY(a->input ? admit(t, h, a->input, &a->more, &a->whole)
                 : admit_logged(t, h, a->logged, &a->more, &a->whole));
    return decoder_fit(
        t, &(decoder_change){a->stored->current, &a->more, &a->whole, a->catalog->cache_bytes},
        &a->fitted);
}

static status append(task *t, appending *a, log_head head) {
    TRY(fit_more(t, a));
    stored_decoder *s = a->stored;
    /* An older format is migrated only now, so that starting up needs no room on the disk. */
    if (database_format(s->file) < DECODER_FORMAT) {
        TRY(write_file(t, a->catalog, a->name, s, &s->file));
    }
    TRY(decoder_file_add(t, s->file, &a->more, head));
    history_commit(&s->history, &a->whole);
    publish(s, a->fitted);
    s->head = head;
    s->logged_bytes += decoder_file_bytes(&a->more) + ROW_BYTES;
    compact(t, a->name, s);
    s->disk_bytes = database_disk_bytes(s->file);
    return STATUS_OK;
}

static status rehearse_append(task *t, void *context, log_head *base, span *body) {
    appending *a = context;
    recording sorted;
    task_mark mark = task_take_mark(t);
    status result = fit_more(t, a);
    *base = result == STATUS_OK ? a->stored->head : *base;
    TRY(end_change(t, mark, result));
    TRY(recording_sort(t, a->input, &sorted));
    return recording_encode(t, &sorted, body);
}

status decoder_catalog_append(task *t, decoder_catalog *cat, const char *name,
                              const recording *more) {
    const replicator *cluster = t->runtime->replicator;
    appending a = {cat, name, .input = more};
    task_mark mark = task_take_mark(t);
    return end_change(t, mark,
                      cluster ? cluster->append_to_decoder(t, name, rehearse_append, &a)
                              : append(t, &a, (log_head){0}));
}

status decoder_catalog_append_logged(task *t, decoder_catalog *cat, const char *name, span bytes,
                                     log_head head) {
    task_mark mark = task_take_mark(t);
    return end_change(t, mark, append(t, &(appending){cat, name, .logged = bytes}, head));
}

status decoder_catalog_head(task *t, decoder_catalog *cat, const char *name, log_head *out) {
    task_mark mark = task_take_mark(t);
    stored_decoder *s = NULL;
    status result = claim_loaded(t, cat, name, &s);
    *out = result == STATUS_OK ? s->head : (log_head){0};
    return end_change(t, mark, result);
}

static status drop(task *t, decoder_catalog *cat, const char *name, bool *existed) {
    registry_claim claim;
    const char *path = NULL;
    TRY(registry_claim_name(t, cat->names, name, &claim));
    *existed = claim.exists;
    stored_decoder *s = claim.object;
    if (s) {
        TRY(database_delete(t, s->file));
        s->file = NULL;
    } else if (claim.exists) {
        TRY(folder_path_of(t, cat->folder, STORED_DECODER, name, &path));
        TRY(database_delete_file(t, path));
    }
    registry_put(cat->names, name, NULL);
    return STATUS_OK;
}

status decoder_catalog_drop(task *t, decoder_catalog *cat, const char *name, bool *existed) {
    task_mark mark = task_take_mark(t);
    const replicator *cluster = t->runtime->replicator;
    return end_change(
        t, mark, cluster ? cluster->drop_decoder(t, name, existed) : drop(t, cat, name, existed));
}

status decoder_catalog_open_reader(task *t, decoder_catalog *cat, const char *name,
                                   database **reader) {
    task_mark mark = task_take_mark(t);
    stored_decoder *s = NULL;
    status result = claim_loaded(t, cat, name, &s);
    return end_change(t, mark,
                      result == STATUS_OK ? database_open_reader(t, s->file, reader) : result);
}

static status restore(task *t, decoder_catalog *cat, const char *name, const char *path) {
    stored_decoder *s = NULL;
    TRY(check_stored_name(t, name));
    TRY(create_stored(t, &s));
    TRY(read_file(t, cat, path, s));
    database_abandon(s->file);
    s->file = NULL;
    return put(t, cat, name, s, true);
}

status decoder_catalog_restore(task *t, decoder_catalog *cat, const char *name, const char *path) {
    task_mark mark = task_take_mark(t);
    return end_change(t, mark, restore(t, cat, name, path));
}
