/* A collection from start to end: created, loaded and unloaded, and closed. */
#include "core/base/log.h"
#include "core/collection/collection_state.h"
#include "core/collection/usage.h"
#include "core/store/folder.h"

enum {
    MOST_LOADED = 1024,
    MOST_MAPPED_FILES = 16000,
    SHARE_OF_MEMORY = 4,
    MOST_SHARE_OF_MEMORY = 3
};

static void on_unlock(writer *w) {
    collection *c = (collection *)w;
    size_t bytes = w->contents ? usage_heap_bytes(w->current, c->host->options.attachments) : 0;
    c->host->loaded_bytes += bytes - atomic_exchange(&c->heap_bytes, bytes);
    c->written_bytes = c->earlier_written_bytes + (w->contents ? w->contents->written_bytes : 0);
    upkeep_consider(&c->upkeep);
}

/* With the writer lock. Takes the contents, even on failure. */
static status take_contents(task *t, collection *c, contents *loaded) {
    snapshot *first = NULL;
    status result = contents_snapshot(t, loaded, &first);
    if (result != STATUS_OK) {
        contents_close(loaded);
        return result;
    }
    c->writer.contents = loaded;
    c->layout = layout_retain(loaded->layout);
    writer_publish(&c->writer, first);
    return STATUS_OK;
}

status collection_create(task *t, collection_host *host, const char *name, contents *loaded,
                         collection **out) {
    collection *c = memory_allocate_zeroed(1, sizeof *c + strlen(name) + 1);
    if (!c) {
        contents_close(loaded);
        return fail_memory(t);
    }
    c->references = 1;
    c->host = host;
    memcpy(c->name, name, strlen(name));
    writer_start(&c->writer, c->name, host->runtime, on_unlock);
    upkeep_start(&c->upkeep, &c->writer, &host->queues);
    status result = take_contents(t, c, loaded);
    if (result != STATUS_OK) {
        collection_release(c);
        return result;
    }
    *out = c;
    return STATUS_OK;
}

void collection_retain(void *c) {
    atomic_fetch_add(&((collection *)c)->references, 1);
}

void collection_release(void *object) {
    collection *c = object;
    if (c && atomic_fetch_sub(&c->references, 1) == 1) {
        if (c->heap_bytes > 0) {
            c->host->loaded_bytes -= c->heap_bytes;
        }
        writer_finish(&c->writer);
        layout_release(c->layout);
        buffer_free(&c->last_indexes);
        memory_free(c->damage);
        memory_free(c);
    }
}

/* With the host's lock. */
static void unlist(collection *c) {
    if (c->is_listed) {
        TAILQ_REMOVE(&c->host->loaded, c, link);
        c->host->loaded_count--;
        c->is_listed = false;
    }
}

static void mark_used(collection *c) {
    pthread_mutex_lock(&c->host->lock);
    unlist(c);
    if (!c->is_closed) {
        TAILQ_INSERT_TAIL(&c->host->loaded, c, link);
        c->host->loaded_count++;
        c->is_listed = true;
    }
    pthread_mutex_unlock(&c->host->lock);
}

void collection_serve(collection *c) {
    upkeep_allow(&c->upkeep, true);
    mark_used(c);
}

static status open_again(task *t, collection *c) {
    const catalog_options *options = &c->host->options;
    const char *path = NULL;
    database *db = NULL;
    contents *loaded = NULL;
    TRY(collection_check_open(t, c));
    TRY(c->damage ? fail(t, STATUS_DAMAGED, "%s", c->damage) : STATUS_OK);
    TRY(folder_path_of(t, options->folder, STORED_COLLECTION, c->name, &path));
    TRY(database_open(t, path, STORED_COLLECTION, COLLECTION_FORMAT, &db));
    TRY(contents_open(t, options, c->name, db, NULL, &loaded));
    return take_contents(t, c, loaded);
}

/* With the writer lock. */
static status load_again(task *t, collection *c) {
    status result = open_again(t, c);
    if (result == STATUS_DAMAGED && !c->damage) {
        log_write(LOG_ERROR, "collection \"%s\" did not load, and is left as it is: %s", c->name,
                  t->message);
        char *damage = memory_copy_text(span_of(t->message));
        pthread_mutex_lock(&c->writer.mutex);
        c->damage = damage;
        pthread_mutex_unlock(&c->writer.mutex);
    }
    return result == STATUS_DAMAGED
               ? fail_within(t, result, "collection \"%s\" did not load", c->name)
               : result;
}

status collection_load(task *t, collection *c) {
    mapped_files_notice_writes();
    pthread_mutex_lock(&c->writer.mutex);
    bool is_loaded = c->writer.current != NULL;
    pthread_mutex_unlock(&c->writer.mutex);
    if (!is_loaded) {
        collection_host_trim(c->host);
        TRY(writer_lock(t, &c->writer));
        status result = c->writer.current ? STATUS_OK : load_again(t, c);
        writer_unlock(&c->writer);
        TRY(result);
        collection_warm(t, c);
    }
    mark_used(c);
    return STATUS_OK;
}

/* Upkeep is spared until memory is very short. It is queued again when the collection is loaded. */
static bool awaits_upkeep(collection *c) {
    size_t limit = memory_limit();
    bool is_very_short = limit > 0 && c->host->loaded_bytes > limit / MOST_SHARE_OF_MEMORY;
    return !is_very_short && upkeep_is_pending(&c->upkeep);
}

/* With the writer lock. The registry holds one reference and the caller another; whoever takes a
 * third after the snapshot has gone loads it again. */
static bool unload(collection *c) {
    writer *w = &c->writer;
    contents *loaded = w->contents;
    collection_usage usage;
    buffer indexes = {0};
    if (!loaded || !c->upkeep.is_allowed || database_is_in_doubt(loaded->db) ||
        sealed_damage(&loaded->generation->sealed) || awaits_upkeep(c) ||
        !usage_when_unloaded(w->current, &usage, &indexes)) {
        buffer_free(&indexes);
        return false;
    }
    const snapshot *last = w->current;
    pthread_mutex_lock(&w->mutex);
    bool is_idle = c->references == 2;
    buffer unused = is_idle ? c->last_indexes : indexes;
    if (is_idle) {
        w->current = NULL;
        c->last_usage = usage;
        c->last_indexes = indexes;
    }
    pthread_mutex_unlock(&w->mutex);
    buffer_free(&unused);
    if (is_idle) {
        c->earlier_written_bytes += loaded->written_bytes;
        w->contents = NULL;
        snapshot_release(last);
        contents_close(loaded);
        layout_release(c->layout);
        c->layout = NULL;
    }
    return is_idle;
}

/* With the host's lock. */
static bool has_too_many(const collection_host *host) {
    size_t limit = memory_limit();
    return host->loaded_count > MOST_LOADED || mapped_file_count() > MOST_MAPPED_FILES ||
           (limit > 0 && host->loaded_bytes > limit / SHARE_OF_MEMORY);
}

/* The newest is spared, so that one large collection is not loaded anew for each request. */
static collection *take_longest_unused(collection_host *host, size_t *tries) {
    pthread_mutex_lock(&host->lock);
    *tries = min_size(*tries, host->loaded_count);
    collection *c = *tries > 0 && has_too_many(host) ? TAILQ_FIRST(&host->loaded) : NULL;
    while (c && c->references > 1) {
        c = TAILQ_NEXT(c, link);
    }
    c = c && TAILQ_NEXT(c, link) ? c : NULL;
    if (c) {
        --*tries;
        collection_retain(c);
        unlist(c);
    }
    pthread_mutex_unlock(&host->lock);
    return c;
}

void collection_host_trim(collection_host *host) {
    size_t tries = SIZE_MAX;
    for (collection *c; (c = take_longest_unused(host, &tries)); collection_release(c)) {
        bool is_unloaded = false;
        if (writer_try_lock(&c->writer)) {
            is_unloaded = unload(c);
            writer_unlock(&c->writer);
        }
        if (!is_unloaded) {
            mark_used(c);
        }
    }
}

void collection_pause(collection *c) {
    upkeep_allow(&c->upkeep, false);
    writer_lock_surely(&c->writer);
}

void collection_resume(collection *c, bool has_file) {
    if (!has_file) {
        pthread_mutex_lock(&c->host->lock);
        c->is_closed = true;
        unlist(c);
        pthread_mutex_unlock(&c->host->lock);
        contents_close(c->writer.contents);
        c->writer.contents = NULL;
    }
    writer_unlock(&c->writer);
    if (has_file) {
        upkeep_allow(&c->upkeep, true);
    }
}

bool collection_is_gone(const collection *c) {
    return c->is_closed;
}

status collection_check_open(task *t, const collection *c) {
    return c->is_closed
               ? fail(t, STATUS_NOT_FOUND, "collection \"%s\" was dropped or replaced", c->name)
               : STATUS_OK;
}

void collection_pace(task *t, collection *c) {
    upkeep_pace(t, &c->upkeep);
}

/* It follows a write that has been made, so it can fail nothing. */
void collection_warm(task *t, collection *c) {
    task own;
    const snapshot *s = NULL;
    task_start(&own, t->runtime);
    if (writer_snapshot(&own, &c->writer, &s) == STATUS_OK) {
        snapshot_warm(&own, s);
    }
    task_finish(&own);
}
