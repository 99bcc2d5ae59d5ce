/* A collection from start to end: drafted or loaded, installed, and deleted or closed. */
#include "core/collection/collection_state.h"
#include "core/json/text.h"

/* An import whose marker the replay has yet to reach. */
typedef struct open_import {
    struct open_import *next;
    uint64_t number;
    slice_list slices;
} open_import;

typedef struct {
    collection *collection;
    open_import *imports;
    file_origin origin;
    bool is_past_base;
} loading;

static status allocate(task *t, const catalog_options *options, const char *name,
                       collection **out) {
    collection *c = memory_allocate_zeroed(1, sizeof *c + strlen(name) + 1);
    if (!c) {
        return fail_memory(t);
    }
    c->references = 1;
    c->name = memcpy(c + 1, name, strlen(name));
    c->options = options;
    c->runtime = t->runtime;
    pthread_mutex_init(&c->lock, NULL);
    pthread_cond_init(&c->changed, NULL);
    *out = c;
    return STATUS_OK;
}

void collection_retain(collection *c) {
    atomic_fetch_add(&c->references, 1);
}

void collection_release(collection *c) {
    if (!c || atomic_fetch_sub(&c->references, 1) != 1) {
        return;
    }
    compaction_allow(c, false);
    database_close(c->db);
    snapshot_release(c->current);
    parts_free(c);
    generation_release(c->generation);
    layout_release(c->layout);
    pthread_cond_destroy(&c->changed);
    pthread_mutex_destroy(&c->lock);
    memory_free(c);
}

static status publish_first(task *t, collection *c) {
    snapshot *first = NULL;
    TRY(snapshot_create(t, c->generation, &c->parts, &first));
    c->current = first;
    c->disk_bytes = database_disk_bytes(c->db);
    snapshot_warm(t, first);
    return STATUS_OK;
}

static status start_empty(task *t, collection *c, const collection_plan *plan) {
    span bytes;
    TRY(layout_encode(t, plan->vectors, plan->vector_count, &bytes));
    TRY(parts_load(t, c, PART_LAYOUT, bytes));
    TRY(collection_file_draft(t, c->options->folder, &c->db));
    TRY(collection_file_put_part(t, c->db, PART_LAYOUT, bytes));
    return publish_first(t, c);
}

status collection_draft(task *t, const catalog_options *options, const collection_plan *plan,
                        collection **out) {
    collection *c = NULL;
    TRY(allocate(t, options, plan->name, &c));
    status result = start_empty(t, c, plan);
    if (result != STATUS_OK) {
        collection_release(c);
        return result;
    }
    *out = c;
    return STATUS_OK;
}

static void close_import(open_import **link) {
    open_import *closed = *link;
    *link = closed->next;
    slice_list_free(&closed->slices);
    memory_free(closed);
}

static status replay_import(task *t, loading *state, const record *r) {
    generation *g = state->collection->generation;
    open_import **link = &state->imports;
    while (*link && (*link)->number != r->import) {
        link = &(*link)->next;
    }
    if (!*link) {
        *link = memory_allocate_zeroed(1, sizeof **link);
        if (!*link) {
            return fail_memory(t);
        }
        (*link)->number = r->import;
    }
    if (r->kind == RECORD_SHOW) {
        TRY(apply_show(t, g, &(*link)->slices, r->version));
        close_import(link);
        return STATUS_OK;
    }
    hidden_slice *slice = NULL;
    TRY(apply_slice(t, g, r, &slice));
    slice_list_add(&(*link)->slices, slice);
    return STATUS_OK;
}

static status check_payload(task *t, span text) {
    const json *payload = NULL;
    task_mark mark = task_take_mark(t);
    status parsed = json_parse(t, text, &payload);
    if (parsed == STATUS_INVALID || (parsed == STATUS_OK && (json_type_of(payload) != JSON_OBJECT ||
                                                             json_holds_non_finite(payload) ||
                                                             span_starts_with(text, UTF8_BOM)))) {
        return fail(t, STATUS_DAMAGED, "a payload is not a JSON object");
    }
    task_rewind(t, mark);
    return parsed;
}

/* Payloads are merged, filtered and sent as text that is known to be valid, and a checksum does not
 * say who wrote them. Malformed changes are refused when they are applied. */
static status check_payloads(task *t, const layout *l, const record *r) {
    span changes = r->changes;
    span payloads = r->payloads;
    change next = {0};
    TRY(TASK_RESERVE(t, next.rows, l->count));
    while (record_next_change(&changes, &payloads, l->count, &next)) {
        TRY(next.payload.size > 0 ? check_payload(t, next.payload) : STATUS_OK);
    }
    return STATUS_OK;
}

static status replay_record(task *t, void *context, const record *r) {
    loading *state = context;
    collection *c = state->collection;
    TRY(state->origin == FILE_IS_UPLOADED ? check_payloads(t, c->layout, r) : STATUS_OK);
    c->version = max_size(c->version, r->version);
    state->is_past_base |= r->kind != RECORD_BASE;
    if (r->kind == RECORD_SLICE || r->kind == RECORD_SHOW) {
        return replay_import(t, state, r);
    }
    if (r->kind == RECORD_EDIT || !state->is_past_base) {
        return apply_record(t, c->generation, r);
    }
    return fail(t, STATUS_DAMAGED, "the file is damaged: a record is out of place");
}

static status read_contents(task *t, collection *c, file_origin origin) {
    TRY(collection_file_read_parts(t, c->db, parts_load, c));
    if (!c->layout) {
        return fail(t, STATUS_DAMAGED, "the file is damaged: it has no list of vectors");
    }
    loading state = {.collection = c, .origin = origin};
    status result =
        collection_file_replay(t, c->db, c->layout, &c->sequence, replay_record, &state);
    while (state.imports) {
        close_import(&state.imports);
    }
    TRY(result);
    if (c->generation->counts.unowned_rows != 0) {
        return fail(t, STATUS_DAMAGED, "the file is damaged: it has rows that no point names");
    }
    TRY(collection_file_last_import(t, c->db, &c->last_import));
    return publish_first(t, c);
}

status collection_load(task *t, const catalog_options *options, const char *name, database *db,
                       file_origin origin, collection **out) {
    collection *c = NULL;
    status result = allocate(t, options, name, &c);
    if (result == STATUS_OK) {
        c->db = db;
        result = read_contents(t, c, origin);
    }
    if (result != STATUS_OK) {
        database_abandon(db);
        if (c) {
            c->db = NULL;
        }
        collection_release(c);
        bool is_refused = result == STATUS_INVALID || result == STATUS_NOT_FOUND;
        return is_refused ? fail_within(t, STATUS_DAMAGED, "the file is damaged") : result;
    }
    c->has_failed_imports = c->last_import > 0;
    forget_failed_imports(c);
    *out = c;
    return STATUS_OK;
}

static void pause_writes(collection *c) {
    compaction_allow(c, false);
    turn_take(c);
}

/* A collection whose file has gone stays without one. */
static void resume_writes(collection *c, bool has_file) {
    if (has_file) {
        compaction_allow(c, true);
    } else {
        c->db = NULL;
    }
    turn_give_back(c);
}

status collection_install(task *t, collection *c, const char *path, collection *replaced) {
    if (replaced) {
        pause_writes(replaced);
    }
    turn_take(c);
    status result = database_install(t, c->db, path, replaced ? replaced->db : NULL);
    compaction_allow(c, result == STATUS_OK);
    turn_give_back(c);
    if (replaced) {
        resume_writes(replaced, result != STATUS_OK);
    }
    return result;
}

void collection_close(collection *c) {
    pause_writes(c);
    database_close(c->db);
    resume_writes(c, false);
}

status collection_delete(task *t, collection *c) {
    pause_writes(c);
    status result = database_delete(t, c->db);
    resume_writes(c, result != STATUS_OK);
    return result;
}
