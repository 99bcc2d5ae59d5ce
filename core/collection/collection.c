/* Reading and changing a collection that is loaded. */
#include "core/collection/collection_state.h"
#include "core/collection/staging.h"
#include "core/store/folder.h"

const char *collection_name(const collection *c) {
    return c->name;
}

rate_limit *collection_rate_limit(collection *c, bool of_writes) {
    return of_writes ? &c->writes : &c->reads;
}

status collection_snapshot(task *t, collection *c, const snapshot **out) {
    const replicator *cluster = t->runtime->replicator;
    return cluster ? cluster->hold_snapshot(t, c, out) : collection_local_snapshot(t, c, out);
}

status collection_local_snapshot(task *t, collection *c, const snapshot **out) {
    return writer_snapshot(t, &c->writer, out);
}

status collection_edit(task *t, collection *c, const edit *edits, size_t count, uint64_t *version) {
    collection_pace(t, c);
    TRY(submit_edits(t, &c->writer, c->layout->whole, edits, count, version));
    collection_host_trim(c->host);
    return STATUS_OK;
}

typedef struct {
    size_t part;
    span bytes;
    shared *loaded;
    document_reviser *revise; /* if set, it makes the bytes from those of the moment */
    const void *context;
} part_change;

static status stage_part(task *t, write_job *job) {
    part_change *change = job->context;
    contents *c = job->writer->contents;
    if (change->revise) {
        shared **place = NULL;
        TRY(parts_place_of(t, &c->parts, c->layout, change->part, &place));
        const char *stored = *place ? shared_object(*place) : "{}";
        TRY(change->revise(t, change->context, span_of(stored), &change->bytes));
        TRY(part_load(t, c->options->attachments, c->layout, change->part, change->bytes,
                      &change->loaded));
    }
    shared *loaded = change->loaded;
    change->loaded = NULL;
    return writer_replace_part(t, job, change->part, change->bytes, loaded);
}

static status change_part(task *t, collection *c, part_change change) {
    task_mark mark = task_take_mark(t);
    status result =
        writer_submit(t, &c->writer, &(write_job){.stage = stage_part, .context = &change});
    task_rewind(t, mark);
    shared_release(change.loaded);
    return result;
}

status collection_put_part(task *t, collection *c, size_t part, span bytes) {
    part_change change = {.part = part, .bytes = bytes};
    TRY(part_load(t, c->host->options.attachments, c->layout, part, bytes, &change.loaded));
    return change_part(t, c, change);
}

status collection_attach(task *t, collection *c, size_t field, attachment_slot slot, span bytes) {
    return collection_put_part(t, c, attachment_part(field, slot), bytes);
}

static void offer_index(collection *c, span bytes, shared *index) {
    pthread_mutex_lock(&c->writer.mutex);
    shared *before = c->offered_index;
    c->offered_index = shared_retain(index);
    c->offered_bytes = bytes;
    pthread_mutex_unlock(&c->writer.mutex);
    shared_release(before);
}

status collection_attach_index(task *t, collection *c, size_t field, span bytes,
                               vector_index *index) {
    part_change change = {.part = attachment_part(field, ATTACHMENT_INDEX), .bytes = bytes};
    TRY(index ? share(t, index, vector_index_attachment.destroy, &change.loaded) : STATUS_OK);
    offer_index(c, bytes, change.loaded);
    status result = change_part(t, c, change);
    offer_index(c, (span){0}, NULL);
    TRY(result);
    /* The change is stored. If its files cannot be, the background sees to them. */
    task own;
    task_start(&own, t->runtime);
    (void)upkeep_save_indexes(&own, &c->upkeep);
    task_finish(&own);
    return STATUS_OK;
}

typedef struct {
    const char *key;
    span schema;
} declaration;

static status declare_key(task *t, const void *context, span stored, span *out) {
    const declaration *d = context;
    return schema_with_key(t, stored, d->key, d->schema, out);
}

status collection_declare_key(task *t, collection *c, const char *key, span schema) {
    declaration d = {key, schema};
    return change_part(t, c,
                       (part_change){PART_PAYLOAD_SCHEMA, .revise = declare_key, .context = &d});
}

status collection_revise_settings(task *t, collection *c, document_reviser *revise,
                                  const void *context) {
    return change_part(t, c, (part_change){PART_SETTINGS, .revise = revise, .context = context});
}

/* It watches nothing, since a report of damage is no answer computed from it. */
static status read_usage(task *t, collection *c, collection_usage *out, buffer *indexes) {
    pthread_mutex_lock(&c->writer.mutex);
    const snapshot *s = c->writer.current;
    if (s) {
        snapshot_retain(s);
    } else {
        *out = c->last_usage;
        out->damage = c->damage;
        buffer_append(indexes, c->last_indexes.data, c->last_indexes.size);
    }
    pthread_mutex_unlock(&c->writer.mutex);
    if (s) {
        usage_of_snapshot(s, c->host->options.attachments, out, indexes);
        snapshot_release(s);
    }
    TRY(buffer_status(t, indexes));
    return usage_list_indexes(t, buffer_span(indexes), out);
}

status collection_read_usage(task *t, collection *c, collection_usage *out) {
    buffer indexes = {0};
    status result = read_usage(t, c, out, &indexes);
    buffer_free(&indexes);
    TRY(result);
    const char *path = NULL;
    task_mark mark = task_take_mark(t);
    TRY(folder_path_of(t, c->host->options.folder, STORED_COLLECTION, c->name, &path));
    out->disk_bytes += database_file_bytes(path);
    task_rewind(t, mark);
    out->importing_rows = c->importing_rows;
    out->written_bytes = c->written_bytes;
    return STATUS_OK;
}

const char *collection_damage(collection *c) {
    pthread_mutex_lock(&c->writer.mutex);
    const snapshot *s = c->writer.current;
    const char *damage = s ? sealed_damage(&s->generation->sealed) : c->damage;
    pthread_mutex_unlock(&c->writer.mutex);
    return damage;
}
