#include "core/cluster/log/proposals.h"

#include "core/cluster/log/append.h"
#include "core/collection/replica.h"

enum { CATALOG = 0 };

/* For the entries whose name says it all. */
static const span NO_DETAILS = {"", 1};

static uint64_t subject_of(stored_kind kind, const char *name) {
    return stored_checksum(span_of(name), kind) | 1;
}

/* The draft's session, if it is one. Drafts have no origin yet. */
static status address(task *t, collection *c, entry *e) {
    cluster *cl = cluster_of(t);
    const snapshot *now = NULL;
    const session *s = NULL;
    task_mark mark = task_take_mark(t);
    TRY(collection_local_snapshot(t, c, &now));
    e->name = collection_name(c);
    e->base = snapshot_head(now);
    task_rewind(t, mark);
    pthread_mutex_lock(&cl->lock);
    TAILQ_FOREACH (s, &cl->sessions, link) {
        e->draft = s->kind == SESSION_DRAFT && s->collection == c ? s->id : e->draft;
    }
    pthread_mutex_unlock(&cl->lock);
    if (e->base.origin == 0 && !e->draft) {
        return fail(
            t, STATUS_BUSY,
            "the cluster has given up the new collection, as this node was cut off or stalled");
    }
    return collection_is_gone(c)
               ? fail(t, STATUS_NOT_FOUND, "collection \"%s\" was dropped or replaced", e->name)
               : STATUS_OK;
}

static uint64_t subject_of_collection(const entry *e) {
    return e->draft ? e->draft : subject_of(STORED_COLLECTION, e->name);
}

typedef struct {
    rehearsal *rehearse;
    void *context;
} rehearsed;

static status stage_rehearsed(task *t, void *context, entry *e) {
    const rehearsed *change = context;
    return change->rehearse(t, change->context, &e->base, &e->body);
}

static status write_points(task *t, collection *c, rehearsal *rehearse, void *context) {
    entry e = {.kind = ENTRY_WRITE};
    TRY(address(t, c, &e));
    return log_commit(t, cluster_of(t), subject_of_collection(&e), e, stage_rehearsed,
                      &(rehearsed){rehearse, context});
}

static status finish_body(task *t, const buffer *body, entry *e) {
    e->body = buffer_span(body);
    return buffer_status(t, body);
}

static status open_draft(task *t, const char *name, span layout_bytes, uint64_t version,
                         collection **out) {
    cluster *cl = cluster_of(t);
    entry e = {ENTRY_OPEN_DRAFT, .name = name};
    buffer *body = NULL;
    TRY(buffer_create(t, &body));
    wire_put_span(body, layout_bytes);
    wire_put(body, version);
    TRY(finish_body(t, body, &e));
    TRY(log_open_session(t, cl, &e));
    pthread_mutex_lock(&cl->lock);
    const session *s = session_find(cl, SESSION_DRAFT, e.session);
    *out = s ? s->collection : NULL;
    status result = *out ? collection_hold(t, *out)
                         : fail(t, STATUS_BUSY, "the cluster has given up the new collection");
    pthread_mutex_unlock(&cl->lock);
    return result;
}

typedef struct {
    collection *draft;
    bool may_replace;
} installation;

/* The head is read first, so that it is never newer than what was checked. */
static status stage_install(task *t, void *context, entry *e) {
    const installation *wanted = context;
    cluster *cl = cluster_of(t);
    TRY(address(t, wanted->draft, e));
    e->base = cluster_catalog_head(cl);
    e->body = NO_DETAILS;
    return catalog_check_name(t, cl->data.collections, e->name, wanted->may_replace);
}

static status install(task *t, collection *draft, bool may_replace) {
    return log_commit(t, cluster_of(t), CATALOG, (entry){.kind = ENTRY_INSTALL}, stage_install,
                      &(installation){draft, may_replace});
}

typedef struct {
    const vector_change *change;
    uint64_t version;
} vector_proposal;

static status stage_vectors(task *t, void *context, entry *e) {
    vector_proposal *p = context;
    const vector_change *change = p->change;
    collection *c = NULL;
    const snapshot *s = NULL;
    buffer *body = NULL;
    span layout_bytes;
    span settings;
    TRY(catalog_find_named(t, cluster_of(t)->data.collections, e->name, &c));
    TRY(collection_local_snapshot(t, c, &s));
    TRY(collection_version(t, c, &p->version));
    TRY(relayout_plan(t, s, change, &layout_bytes));
    if (!layout_bytes.data) {
        return STATUS_OK;
    }
    TRY(change->revise_settings(t, change->context, snapshot_settings(s), &settings));
    TRY(buffer_create(t, &body));
    uint64_t words[] = {change->is_removal, change->spec.distance, change->spec.size,
                        change->spec.form, change->spec.datatype};
    buffer_append(body, words, sizeof words);
    wire_put_text(body, change->spec.name);
    wire_put_span(body, settings);
    e->base = snapshot_head(s);
    return finish_body(t, body, e);
}

static status change_vectors(task *t, const char *name, const vector_change *change,
                             uint64_t *version) {
    vector_proposal p = {change, 0};
    TRY(log_commit(t, cluster_of(t), subject_of(STORED_COLLECTION, name),
                   (entry){ENTRY_CHANGE_VECTORS, .name = name}, stage_vectors, &p));
    *version = p.version;
    return STATUS_OK;
}

static status stage_drop(task *t, void *existed, entry *e) {
    cluster *cl = cluster_of(t);
    e->base = cluster_catalog_head(cl);
    TRY(e->kind == ENTRY_DROP ? catalog_has(t, cl->data.collections, e->name, existed)
                              : decoder_catalog_has(t, cl->data.decoders, e->name, existed));
    e->body = *(bool *)existed ? NO_DETAILS : (span){0};
    return STATUS_OK;
}

static status drop(task *t, const char *name, bool *existed) {
    return log_commit(t, cluster_of(t), CATALOG, (entry){ENTRY_DROP, .name = name}, stage_drop,
                      existed);
}

static status drop_decoder(task *t, const char *name, bool *existed) {
    return log_commit(t, cluster_of(t), CATALOG, (entry){ENTRY_DROP_DECODER, .name = name},
                      stage_drop, existed);
}

typedef struct {
    const alias_change *changes;
    size_t count;
} alias_proposal;

/* A drop takes two steps, so the aliases are read between drops. */
static status stage_aliases(task *t, void *context, entry *e) {
    const alias_proposal *p = context;
    cluster *cl = cluster_of(t);
    alias *aliases = NULL;
    size_t count = 0;
    buffer *body = NULL;
    pthread_mutex_lock(&cl->catalog_lock);
    e->base = cluster_catalog_head(cl);
    status result = aliases_preview(t, catalog_aliases(cl->data.collections), p->changes, p->count,
                                    &aliases, &count);
    pthread_mutex_unlock(&cl->catalog_lock);
    TRY(result);
    TRY(buffer_create(t, &body));
    put_aliases(body, aliases, count);
    return finish_body(t, body, e);
}

static status change_aliases(task *t, const alias_change *changes, size_t count) {
    return log_commit(t, cluster_of(t), CATALOG, (entry){.kind = ENTRY_SET_ALIASES}, stage_aliases,
                      &(alias_proposal){changes, count});
}

static status begin_import(task *t, collection *c, bool merges, uint64_t *import) {
    entry e = {ENTRY_BEGIN_IMPORT, .body = {(const char *)&(uint64_t){merges}, sizeof(uint64_t)}};
    TRY(address(t, c, &e));
    TRY(log_open_session(t, cluster_of(t), &e));
    *import = e.session;
    return STATUS_OK;
}

/* It counts unless a write or another import has got to those ids first. */
static status reserve_ids(task *t, collection *c, uint64_t import, size_t count,
                          uint64_t *first_id) {
    for (bool has_counted = false; !has_counted;) {
        bool found = false;
        uint64_t highest = 0;
        TRY(session_highest_id(t, cluster_of(t), c, import, &found, &highest));
        TRY(import_ids_above(t, found ? &highest : NULL, count, first_id));
        uint64_t range[] = {*first_id, count};
        entry e = {ENTRY_RESERVE_IDS, .session = import,
                   .body = {(const char *)range, sizeof range}};
        has_counted = count == 0;
        TRY(has_counted ? STATUS_OK : log_append(t, cluster_of(t), &e, &has_counted));
    }
    return STATUS_OK;
}

static status add_slice(task *t, uint64_t import, size_t number, span slice) {
    entry e = {ENTRY_ADD_SLICE, .slice = number, .session = import, .body = slice};
    TRY(log_check_room(t, cluster_of(t)));
    return log_append(t, cluster_of(t), &e, &(bool){0});
}

static status stage_show(task *t, void *c, entry *e) {
    return address(t, c, e);
}

static status show_import(task *t, uint64_t import, collection *c, size_t slices) {
    entry e = {ENTRY_SHOW_IMPORT, .session = import, .slice = slices, .body = NO_DETAILS};
    TRY(address(t, c, &e));
    return log_commit(t, cluster_of(t), subject_of_collection(&e), e, stage_show, c);
}

static status stage_decoder(task *t, void *may_replace, entry *e) {
    cluster *cl = cluster_of(t);
    e->base = cluster_catalog_head(cl);
    return *(bool *)may_replace ? STATUS_OK
                                : decoder_catalog_check_name(t, cl->data.decoders, e->name);
}

static status put_decoder(task *t, const char *name, span recording, bool may_replace) {
    return log_commit(t, cluster_of(t), CATALOG,
                      (entry){ENTRY_PUT_DECODER, name, .body = recording}, stage_decoder,
                      &may_replace);
}

static status append_to_decoder(task *t, const char *name, rehearsal *rehearse, void *context) {
    return log_commit(t, cluster_of(t), subject_of(STORED_DECODER, name),
                      (entry){ENTRY_APPEND_TO_DECODER, .name = name}, stage_rehearsed,
                      &(rehearsed){rehearse, context});
}

/* Without a quorum the shards may have stopped at different entries, so a stale read goes back to
 * the last that all of them have. */
static status common_sequence(task *t, cluster *cl, uint64_t *out) {
    node *nodes = NULL;
    size_t count = 0;
    uint64_t reached[MOST_SHARDS] = {0};
    TRY(roster_list(t, cl->roster, &nodes, &count));
    for (const node *n = nodes; n < nodes + count; n++) {
        reached[n->shard] = max_size(reached[n->shard], n->state == NODE_DOWN ? 0 : n->applied);
    }
    for (size_t shard = 0; shard < cl->options.shard.count; shard++) {
        *out = reached[shard] > 0 ? min_size(*out, reached[shard]) : *out;
    }
    return STATUS_OK;
}

static status hold_snapshot(task *t, collection *c, const snapshot **out) {
    cluster *cl = cluster_of(t);
    uint64_t as_of = UINT64_MAX;
    if (cl->options.shard.count == 1) {
        return collection_local_snapshot(t, c, out);
    }
    TRY(t->may_be_stale && !stream_has_quorum(&cl->stream) ? common_sequence(t, cl, &as_of)
                                                           : STATUS_OK);
    return history_pin(t, cl->history, c, as_of, out);
}

static bool is_trainer(const task *t) {
    cluster *cl = cluster_of(t);
    return roster_eldest(cl->roster) == cl->run;
}

replicator proposals(void) {
    return (replicator){.write = write_points,
                        .open_draft = open_draft,
                        .install = install,
                        .change_vectors = change_vectors,
                        .drop = drop,
                        .change_aliases = change_aliases,
                        .begin_import = begin_import,
                        .reserve_ids = reserve_ids,
                        .add_slice = add_slice,
                        .show_import = show_import,
                        .put_decoder = put_decoder,
                        .append_to_decoder = append_to_decoder,
                        .drop_decoder = drop_decoder,
                        .hold_snapshot = hold_snapshot,
                        .is_trainer = is_trainer};
}
