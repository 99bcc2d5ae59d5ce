#include "core/collection/contents.h"

#include <unistd.h>

#include "core/collection/directory.h"
#include "core/payload/payload.h"
#include "core/segment/apply.h"
#include "core/store/folder.h"

/* The most that the setting allows. */
enum { STORED_NESTING = 512 };

const runtime *runtime_for_stored(const runtime *own, runtime *room) {
    *room = *own;
    memset(room->limits, 0, sizeof room->limits);
    room->limits[LIMIT_NESTING] = max_size(own->limits[LIMIT_NESTING], STORED_NESTING);
    return room;
}

void contents_close(contents *c) {
    if (c) {
        database_close(c->db);
        generation_release(c->generation);
        parts_free(&c->parts, c->layout);
        layout_release(c->layout);
        memory_free(c);
    }
}

static status share_text(task *t, const char *text, shared **out) {
    char *copy = memory_copy_text(span_of(text));
    return copy ? share(t, copy, memory_free, out) : fail_memory(t);
}

static status allocate(task *t, const catalog_options *options, const char *name, contents **out) {
    const char *path = NULL;
    TRY(folder_segments_of(t, options->folder, name, &path));
    *out = memory_allocate_zeroed(1, sizeof **out);
    TRY(*out ? STATUS_OK : fail_memory(t));
    (*out)->options = options;
    (*out)->parts.folder = options->folder;
    (*out)->parts.shards = options->shards;
    TRY(share_text(t, name, &(*out)->parts.name));
    return share_text(t, path, &(*out)->parts.directory);
}

static status load_layout(task *t, contents *c, span bytes) {
    TRY(layout_decode(t, bytes, &c->layout));
    c->parts.attachments = memory_allocate_zeroed(c->layout->count, sizeof *c->parts.attachments);
    return c->parts.attachments ? STATUS_OK : fail_memory(t);
}

static status put_manifest(task *t, database *db, const manifest *m) {
    span bytes;
    TRY(manifest_encode(t, m, &bytes));
    return collection_file_put_part(t, db, PART_MANIFEST, bytes);
}

status contents_store_head(task *t, const contents *c) {
    const log_head *head = &c->parts.head;
    return head->sequence == 0 ? STATUS_OK
                               : collection_file_put_part(t, c->db, PART_HEAD,
                                                          (span){(const char *)head, sizeof *head});
}

static status start_empty(task *t, contents *c, span layout_bytes) {
    manifest *empty = NULL;
    c->is_draft = true;
    TRY(load_layout(t, c, layout_bytes));
    TRY(manifest_create(t, c->layout, &empty));
    TRY(generation_create(t, empty, &c->generation));
    TRY(collection_file_draft(t, c->options->folder, &c->db));
    TRY(collection_file_put_part(t, c->db, PART_LAYOUT, layout_bytes));
    return put_manifest(t, c->db, empty);
}

status contents_draft(task *t, const catalog_options *options, const char *name, span layout_bytes,
                      contents **out) {
    contents *c = NULL;
    status result = allocate(t, options, name, &c);
    if (result == STATUS_OK) {
        result = start_empty(t, c, layout_bytes);
    }
    if (result != STATUS_OK) {
        contents_close(c);
        return result;
    }
    *out = c;
    return STATUS_OK;
}

status record_check_payloads(task *t, const layout *l, const record *r) {
    span changes = r->changes;
    span payloads = r->payloads;
    change next = {0};
    TRY(TASK_RESERVE(t, next.rows, l->count));
    while (record_next_change(&changes, &payloads, l->count, &next)) {
        if (!payload_is_valid(next.payload)) {
            return fail(t, STATUS_DAMAGED, "a payload is not a JSON object");
        }
    }
    return STATUS_OK;
}

typedef struct {
    contents *contents;
    const segment_source *foreign;
    generation *generation;
    uint64_t version;
} loading;

static status replay_record(task *t, void *context, const record *r) {
    loading *state = context;
    TRY(state->foreign ? record_check_payloads(t, state->generation->layout, r) : STATUS_OK);
    state->version = max_size(state->version, r->version);
    return apply_record(t, state->generation, r);
}

static status replay(task *t, loading *state, uint64_t *sequence) {
    const manifest *m = state->generation->sealed.manifest;
    *sequence = m->sequence;
    state->version = m->version;
    TRY(collection_file_replay(t, state->contents->db, m->layout, sequence, replay_record, state));
    const char *damage = sealed_damage(&state->generation->sealed);
    return damage ? fail(t, STATUS_DAMAGED, "a file is damaged: %s", damage) : STATUS_OK;
}

static status load_manifest(task *t, const loading *state, span bytes) {
    contents *c = state->contents;
    segment_source own = {directory_find_segment, (void *)contents_directory(c)};
    const segment_source *source = state->foreign ? state->foreign : &own;
    manifest *m = NULL;
    TRY(manifest_decode(t, c->layout, bytes, source->find, source->context, &m));
    return generation_create(t, m, &c->generation);
}

/* A shard is of no use by itself, or in another's place. */
static status load_stored_layout(task *t, const loading *state, span bytes) {
    contents *c = state->contents;
    TRY(load_layout(t, c, bytes));
    shard stored = c->layout->shard;
    shard own = state->foreign ? (shard){0} : c->options->shard;
    return stored.count == 0 || (stored.count == own.count && stored.index == own.index)
               ? STATUS_OK
               : fail(t, STATUS_DAMAGED, "it holds only shard %u of a cluster's %u", stored.index,
                      stored.count);
}

static status load_part(task *t, void *context, size_t part, span bytes) {
    const loading *state = context;
    contents *c = state->contents;
    if (!c->layout) {
        return part == PART_LAYOUT ? load_stored_layout(t, state, bytes)
                                   : fail(t, STATUS_INVALID, "it has no list of vectors");
    }
    if (part == PART_MANIFEST && !c->generation) {
        return load_manifest(t, state, bytes);
    }
    if (part == PART_HEAD && bytes.size == sizeof c->parts.head) {
        memcpy(&c->parts.head, bytes.data, bytes.size);
        return STATUS_OK;
    }
    shared **place = NULL;
    TRY(parts_place_of(t, &c->parts, c->layout, part, &place));
    return *place ? fail(t, STATUS_INVALID, "it has part %zu twice", part)
                  : part_load(t, c->options->attachments, c->layout, part, bytes, place);
}

static status check_sealed_payloads(task *t, const manifest *m) {
    for (size_t i = 0; i < m->count; i++) {
        const segment *s = m->entries[i]->segment;
        TRY(mapped_file_check_afresh(t, s->file));
        for (size_t slot = 0; slot < s->slot_count; slot++) {
            if (!payload_is_valid(segment_point(s, slot).payload)) {
                return fail(t, STATUS_DAMAGED, "a payload is not a JSON object");
            }
        }
    }
    return STATUS_OK;
}

static status load(task *t, loading *state) {
    contents *c = state->contents;
    TRY(collection_file_read_parts(t, c->db, load_part, state));
    if (!c->generation) {
        return fail(t, STATUS_INVALID, "it has no list of segments");
    }
    TRY(state->foreign ? check_sealed_payloads(t, contents_manifest(c)) : STATUS_OK);
    state->generation = c->generation;
    TRY(replay(t, state, &c->sequence));
    c->version = state->version;
    return STATUS_OK;
}

/* Attachments keep the runtime that they were loaded under, so only the limits are lent. */
status contents_open(task *t, const catalog_options *options, const char *name, database *db,
                     const segment_source *foreign, contents **out) {
    contents *c = NULL;
    status result = allocate(t, options, name, &c);
    if (result == STATUS_OK) {
        const runtime *own = t->runtime;
        runtime lenient;
        t->runtime = runtime_for_stored(own, &lenient);
        c->db = db;
        result = load(t, &(loading){.contents = c, .foreign = foreign});
        c->db = NULL;
        t->runtime = own;
    }
    if (result != STATUS_OK) {
        database_abandon(db);
        contents_close(c);
        bool is_refused = result == STATUS_INVALID || result == STATUS_NOT_FOUND;
        return is_refused ? fail_within(t, STATUS_DAMAGED, "the file is damaged") : result;
    }
    c->db = db;
    *out = c;
    return STATUS_OK;
}

typedef struct {
    const contents *contents;
    const manifest *manifest;
    bool clears_log;
} manifest_change;

static status write_manifest(task *t, database *db, void *context) {
    const manifest_change *change = context;
    TRY(put_manifest(t, db, change->manifest));
    TRY(contents_store_head(t, change->contents));
    return change->clears_log ? collection_file_clear_log(t, db) : STATUS_OK;
}

static status commit_generation(task *t, contents *c, generation *g, snapshot **out) {
    const manifest *next = g->sealed.manifest;
    manifest_change change = {c, next, next->sequence == c->sequence};
    uint64_t sequence = 0;
    TRY(change.clears_log ? STATUS_OK : replay(t, &(loading){c, .generation = g}, &sequence));
    if (!change.clears_log && sequence != c->sequence) {
        return fail(t, STATUS_DAMAGED, "the file is damaged: its log has lost records");
    }
    TRY(snapshot_create(t, g, &c->parts, out));
    TRY(c->is_draft ? STATUS_OK : directory_take_in(t, contents_directory(c), next));
    status result = database_transact(t, c->db, write_manifest, &change);
    if (!c->is_draft && (result == STATUS_OK || database_is_in_doubt(c->db))) {
        directory_keep(next);
        c->needs_sweep |= result != STATUS_OK;
    }
    return result;
}

static size_t new_bytes(const manifest *before, const manifest *after) {
    size_t bytes = 0;
    for (size_t i = 0; i < after->count; i++) {
        const manifest_entry *e = after->entries[i];
        bytes += manifest_position(before, e->segment) == before->count ? entry_bytes(e) : 0;
    }
    return bytes;
}

status contents_replace_manifest(task *t, contents *c, manifest *next, snapshot **out) {
    generation *g = NULL;
    snapshot *made = NULL;
    TRY(generation_create(t, next, &g));
    task_mark mark = task_take_mark(t);
    status result = commit_generation(t, c, g, &made);
    task_rewind(t, mark);
    if (result != STATUS_OK) {
        snapshot_release(made);
        generation_release(g);
        return result;
    }
    c->written_bytes += new_bytes(contents_manifest(c), next);
    c->version = max_size(c->version, next->version);
    directory_drop_replaced(contents_manifest(c), next);
    generation_release(c->generation);
    c->generation = g;
    *out = made;
    return STATUS_OK;
}

status contents_sweep(task *t, contents *c) {
    task_mark mark = task_take_mark(t);
    status result = database_is_in_doubt(c->db) ? database_settle_doubt(t, c->db) : STATUS_OK;
    if (result == STATUS_OK) {
        result = directory_sweep(t, contents_directory(c), contents_manifest(c), c->db);
    }
    task_rewind(t, mark);
    c->needs_sweep = result != STATUS_OK;
    return result;
}

static status move_in(task *t, contents *c, const char *path, database *replaced) {
    if (contents_manifest(c)->count > 0 && access(path, F_OK) != 0) {
        TRY(directory_create(t, contents_directory(c)));
        TRY(directory_mark_disposable(t, contents_directory(c)));
    }
    TRY(directory_take_in(t, contents_directory(c), contents_manifest(c)));
    return database_install(t, c->db, path, replaced);
}

status contents_install(task *t, contents *c, const char *path, database *replaced) {
    status result = move_in(t, c, path, replaced);
    if (result != STATUS_OK) {
        /* Its segments go with the draft. */
        directory_unmark(contents_directory(c));
        return result;
    }
    directory_keep(contents_manifest(c));
    c->is_draft = false;
    /* It is installed whether or not the files of the one before it can be removed yet. */
    (void)contents_sweep(t, c);
    return STATUS_OK;
}
