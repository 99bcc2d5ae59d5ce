#include "core/cluster/log/apply.h"

#include <inttypes.h>

#include "core/base/random.h"
#include "core/collection/replica.h"

/* A report of its own that took no longer to come round shows that a node has caught up. */
static const double READY_SECONDS = 1;

/* Any other failure could differ from node to node. */
static bool is_refusal(status result) {
    return result == STATUS_INVALID || result == STATUS_NOT_FOUND || result == STATUS_EXISTS ||
           result == STATUS_TOO_LARGE;
}

/* A writer can only name a head that has been, so a later one means that this node missed it. */
static status compare_heads(task *t, application *a, log_head own, bool *is_current) {
    log_head base = a->entry.base;
    *is_current = base.sequence == own.sequence;
    a->is_replayed = a->sequence <= own.sequence;
    if (base.sequence > own.sequence || (*is_current && base.checksum != own.checksum)) {
        return fail(t, STATUS_DAMAGED,
                    "entry %" PRIu64 " follows entry %" PRIu64 ", which this node has not applied",
                    a->sequence, base.sequence);
    }
    return STATUS_OK;
}

static log_head head_after(const application *a, uint64_t origin) {
    return (log_head){a->sequence, mix_bits(a->entry.base.checksum + mix_bits(a->id)), origin};
}

static status count(application *a, status result) {
    a->has_counted = result == STATUS_OK;
    return result;
}

static status pass_barrier(task *t, application *a) {
    (void)t;
    return count(a, STATUS_OK);
}

static status note_report(task *t, application *a) {
    cluster *cl = a->cluster;
    uint32_t shard = (uint32_t)wire_take_below(&a->body, MOST_SHARDS);
    uint64_t resume = wire_take_below(&a->body, a->sequence + 1);
    double sent_at = wire_take_double(&a->body);
    TRY(wire_status(t, &a->body));
    TRY(check_node_name(t, a->entry.name));
    TRY(compare_heads(t, a, cl->saved.catalog_head, &(bool){0}));
    roster_note_report(cl->roster, a->entry.name, shard, resume);
    sessions_end_before(cl, a->writer, resume);
    if (a->writer == cl->run && a->sequence > cl->applied &&
        clock_seconds() < sent_at + READY_SECONDS) {
        cluster_set_state(cl, NODE_READY, "");
    }
    return STATUS_OK;
}

static status forget_node(task *t, application *a) {
    (void)t;
    roster_forget(a->cluster->roster, a->entry.name);
    return count(a, STATUS_OK);
}

/* *out is NULL for an entry that came twice. */
static status open_once(task *t, application *a, session_kind kind, uint64_t subject,
                        session **out) {
    *out = NULL;
    TRY(wire_status(t, &a->body));
    if (session_find(a->cluster, kind, a->entry.session)) {
        return STATUS_OK;
    }
    session model = {.kind = kind,
                     .id = a->entry.session,
                     .owner = a->writer,
                     .first_sequence = a->first_sequence,
                     .subject = subject};
    return count(a, session_open(t, a->cluster, model, out));
}

/* The writer hears of this node's own failure, and will end the session. Should it finish the
 * session all the same, this node replays it. */
static status settle(task *t, application *a, session *s, status result) {
    if (is_refusal(result)) {
        session_end(a->cluster, s->id);
    }
    if (is_refusal(result) || result == STATUS_OK || result == STATUS_CANCELLED) {
        return result;
    }
    session_fail(t, a->cluster, s, result);
    a->refusal = result;
    return STATUS_OK;
}

static status failure_of(task *t, const session *s, status result) {
    return result == STATUS_OK ? result : fail(t, result, "%s", s->own.message);
}

static status demand_replay(task *t, application *a, const session *s) {
    a->must_replay = true;
    return failure_of(t, s, s->failure);
}

static status find_session(task *t, application *a, session_kind kind, uint64_t id, session **out) {
    *out = session_find(a->cluster, kind, id);
    if (!*out) {
        a->refusal =
            fail(t, STATUS_BUSY,
                 "the cluster has given up this write, as its node was cut off or stalled");
    }
    return STATUS_OK;
}

static void give_collection(cluster *cl, session *s, collection *c) {
    pthread_mutex_lock(&cl->lock);
    s->collection = c;
    pthread_mutex_unlock(&cl->lock);
}

static status claim_turn(task *t, application *a) {
    return open_once(t, a, SESSION_TURN, wire_take(&a->body), &(session *){NULL});
}

static status end_session(task *t, application *a) {
    (void)t;
    session_end(a->cluster, a->entry.session);
    return count(a, STATUS_OK);
}

static status open_draft(task *t, application *a) {
    span layout_bytes = wire_take_span(&a->body);
    uint64_t version = wire_take(&a->body);
    session *s = NULL;
    collection *draft = NULL;
    TRY(open_once(t, a, SESSION_DRAFT, 0, &s));
    if (!s) {
        return STATUS_OK;
    }
    status result = failure_of(t, s,
                               catalog_open_draft(&s->own, a->cluster->data.collections,
                                                  a->entry.name, layout_bytes, version, &draft));
    if (result == STATUS_OK) {
        give_collection(a->cluster, s, draft);
        result = collection_apply(t, draft, (span){0}, head_after(a, 0));
    }
    return settle(t, a, s, result);
}

/* What an entry is about. It has no collection if that is gone, or is a draft that has failed. */
typedef struct {
    collection *collection;
    session *draft;
    const snapshot *snapshot;
} addressee;

static status find_addressee(task *t, application *a, addressee *out) {
    *out = (addressee){0};
    if (a->entry.draft) {
        TRY(find_session(t, a, SESSION_DRAFT, a->entry.draft, &out->draft));
        out->collection = out->draft ? out->draft->collection : NULL;
        a->refusal = out->draft ? failure_of(t, out->draft, out->draft->failure) : a->refusal;
    } else {
        status found =
            catalog_find_named(t, a->cluster->data.collections, a->entry.name, &out->collection);
        TRY(found == STATUS_NOT_FOUND ? STATUS_OK : found);
    }
    return out->collection ? collection_local_snapshot(t, out->collection, &out->snapshot)
                           : STATUS_OK;
}

/* It is left without a collection if the entry is void. Otherwise other nodes may still ask for the
 * snapshot that is about to be replaced. */
static status find_at_head(task *t, application *a, addressee *out) {
    bool is_current = false;
    TRY(find_addressee(t, a, out));
    TRY(out->collection ? compare_heads(t, a, snapshot_head(out->snapshot), &is_current)
                        : STATUS_OK);
    out->collection = is_current ? out->collection : NULL;
    return is_current && !out->draft
               ? history_keep(t, a->cluster->history, out->snapshot, a->sequence)
               : STATUS_OK;
}

static status settle_change(task *t, application *a, const addressee *to, status result) {
    count(a, result);
    return to->draft ? settle(t, a, to->draft, result) : result;
}

static status write_points(task *t, application *a) {
    addressee to;
    TRY(find_at_head(t, a, &to));
    return to.collection ? settle_change(t, a, &to,
                                         collection_apply(t, to.collection, a->entry.body,
                                                          head_after(a, a->entry.base.origin)))
                         : STATUS_OK;
}

static status start_import(task *t, session *s, collection *c, bool merges) {
    status result = collection_hold(&s->own, c);
    if (result == STATUS_OK) {
        result = import_begin(&s->own, c, merges ? IMPORT_MERGE : IMPORT_REPLACE, &s->import);
    }
    return failure_of(t, s, result);
}

static status begin_import(task *t, application *a) {
    bool merges = wire_take(&a->body);
    addressee to;
    session *s = NULL;
    TRY(find_addressee(t, a, &to));
    if (!to.collection || snapshot_head(to.snapshot).origin != a->entry.base.origin) {
        return a->entry.draft ? STATUS_OK
                              : fail(t, STATUS_NOT_FOUND,
                                     "collection \"%s\" was dropped or replaced", a->entry.name);
    }
    TRY(open_once(t, a, SESSION_IMPORT, to.draft ? to.draft->id : a->entry.base.origin, &s));
    if (!s) {
        return STATUS_OK;
    }
    give_collection(a->cluster, s, to.collection);
    return settle(t, a, s, start_import(t, s, to.collection, merges));
}

/* Only the writer needs the verdict. Others hold the promise either way, which at worst leaves a
 * gap. */
static status reserve_ids(task *t, application *a) {
    cluster *cl = a->cluster;
    uint64_t first = wire_take(&a->body);
    uint64_t last = first + wire_take(&a->body) - 1;
    session *s = NULL;
    bool found = false;
    uint64_t highest = 0;
    TRY(wire_status(t, &a->body));
    TRY(find_session(t, a, SESSION_IMPORT, a->entry.session, &s));
    if (!s) {
        return STATUS_OK;
    }
    if (a->writer == cl->run) {
        a->refusal = s->collection
                         ? session_highest_id(t, cl, s->collection, s->id, &found, &highest)
                         : failure_of(t, s, s->failure);
    }
    pthread_mutex_lock(&cl->lock);
    s->highest_promised_id = s->has_promised_ids ? max_size(s->highest_promised_id, last) : last;
    s->has_promised_ids = true;
    pthread_mutex_unlock(&cl->lock);
    a->has_counted = !found || first > highest;
    return STATUS_OK;
}

static status add_slice(task *t, application *a) {
    session *s = NULL;
    TRY(find_session(t, a, SESSION_IMPORT, a->entry.session, &s));
    if (!s || a->entry.slice != s->slices) {
        return STATUS_OK;
    }
    s->slices++;
    a->refusal = failure_of(t, s, s->failure);
    return s->failure == STATUS_OK
               ? settle(t, a, s, count(a, import_add_logged(t, s->import, a->entry.body)))
               : STATUS_OK;
}

static status show_import(task *t, application *a) {
    addressee to;
    session *s = NULL;
    TRY(find_at_head(t, a, &to));
    TRY(to.collection ? find_session(t, a, SESSION_IMPORT, a->entry.session, &s) : STATUS_OK);
    if (!s) {
        return STATUS_OK;
    }
    if (s->slices == 0 || s->slices != a->entry.slice ||
        s->subject != (to.draft ? to.draft->id : a->entry.base.origin)) {
        return fail_malformed_message(t);
    }
    status result = s->failure == STATUS_OK
                        ? import_show_at(t, s->import, head_after(a, a->entry.base.origin))
                        : failure_of(t, s, s->failure);
    a->must_replay = !to.draft && result != STATUS_OK && !is_refusal(result);
    if (!a->must_replay) {
        session_end(a->cluster, s->id);
    }
    return settle_change(t, a, &to, result);
}

static status use_logged_settings(task *t, const void *logged, span stored, span *out) {
    (void)t, (void)stored;
    *out = *(const span *)logged;
    return STATUS_OK;
}

static status change_vectors(task *t, application *a) {
    wire_reader *in = &a->body;
    span settings;
    addressee to;
    vector_change change = {.revise_settings = use_logged_settings,
                            .context = &settings,
                            .head = head_after(a, a->sequence)};
    change.is_removal = wire_take(in);
    change.spec.distance = (distance)wire_take_below(in, DISTANCE_COUNT);
    change.spec.size = wire_take(in);
    change.spec.form = (vector_form)wire_take_below(in, FORM_COUNT);
    change.spec.datatype = (datatype)wire_take_below(in, DATATYPE_COUNT);
    change.spec.name = wire_take_text(in);
    settings = wire_take_span(in);
    TRY(a->entry.draft ? fail_malformed_message(t) : wire_status(t, in));
    TRY(find_at_head(t, a, &to));
    return to.collection ? count(a, catalog_change_vectors(t, a->cluster->data.collections,
                                                           a->entry.name, &change, &(uint64_t){0}))
                         : STATUS_OK;
}

static status append_to_decoder(task *t, application *a) {
    decoder_catalog *decoders = a->cluster->data.decoders;
    log_head own;
    bool is_current = false;
    TRY(decoder_catalog_head(t, decoders, a->entry.name, &own));
    TRY(compare_heads(t, a, own, &is_current));
    return is_current
               ? count(a, decoder_catalog_append_logged(t, decoders, a->entry.name, a->entry.body,
                                                        head_after(a, own.origin)))
               : STATUS_OK;
}

/* For a collection that is about to be dropped or replaced, unless it is damaged. */
static status keep_last_snapshot(task *t, application *a) {
    collection *c = NULL;
    const snapshot *s = NULL;
    bool is_there =
        a->cluster->options.shard.count > 1 &&
        catalog_find_named(t, a->cluster->data.collections, a->entry.name, &c) == STATUS_OK &&
        collection_local_snapshot(t, c, &s) == STATUS_OK;
    return is_there ? history_keep(t, a->cluster->history, s, a->sequence) : STATUS_OK;
}

/* The session outlasts this, until the new head is saved. */
static status install(task *t, application *a) {
    session *s = NULL;
    TRY(find_session(t, a, SESSION_DRAFT, a->entry.draft, &s));
    if (!s || s->failure != STATUS_OK) {
        return s ? demand_replay(t, a, s) : STATUS_OK;
    }
    if (s->collection) {
        TRY(keep_last_snapshot(t, a));
        a->must_replay = true;
        TRY(collection_apply(t, s->collection, (span){0}, head_after(a, a->sequence)));
        TRY(catalog_install(t, a->cluster->data.collections, s->collection));
        a->must_replay = false;
        give_collection(a->cluster, s, NULL);
    }
    return count(a, STATUS_OK);
}

static status drop(task *t, application *a) {
    TRY(keep_last_snapshot(t, a));
    return count(a, catalog_drop(t, a->cluster->data.collections, a->entry.name, &(bool){0}));
}

static status set_aliases(task *t, application *a) {
    alias *aliases = NULL;
    size_t alias_count = 0;
    TRY(take_aliases(t, &a->body, &aliases, &alias_count));
    return count(
        a, aliases_replace(t, catalog_aliases(a->cluster->data.collections), aliases, alias_count));
}

static status put_decoder(task *t, application *a) {
    return count(a, decoder_catalog_put_logged(t, a->cluster->data.decoders, a->entry.name,
                                               a->entry.body, head_after(a, a->sequence)));
}

static status drop_decoder(task *t, application *a) {
    return count(a, decoder_catalog_drop(t, a->cluster->data.decoders, a->entry.name, &(bool){0}));
}

typedef status applier(task *t, application *a);

static applier *const appliers[ENTRY_KINDS] = {
    [ENTRY_BARRIER] = pass_barrier,
    [ENTRY_REPORT] = note_report,
    [ENTRY_FORGET] = forget_node,
    [ENTRY_CLAIM_TURN] = claim_turn,
    [ENTRY_OPEN_DRAFT] = open_draft,
    [ENTRY_BEGIN_IMPORT] = begin_import,
    [ENTRY_RESERVE_IDS] = reserve_ids,
    [ENTRY_ADD_SLICE] = add_slice,
    [ENTRY_END_SESSION] = end_session,
    [ENTRY_WRITE] = write_points,
    [ENTRY_SHOW_IMPORT] = show_import,
    [ENTRY_CHANGE_VECTORS] = change_vectors,
    [ENTRY_APPEND_TO_DECODER] = append_to_decoder,
    [ENTRY_INSTALL] = install,
    [ENTRY_DROP] = drop,
    [ENTRY_SET_ALIASES] = set_aliases,
    [ENTRY_PUT_DECODER] = put_decoder,
    [ENTRY_DROP_DECODER] = drop_decoder,
};

/* The change is on disk before the head is. After a crash in between, it is made again. */
static status change_catalog(task *t, application *a) {
    cluster *cl = a->cluster;
    checkpoint next = cl->saved;
    bool is_current = false;
    TRY(compare_heads(t, a, next.catalog_head, &is_current));
    TRY(is_current ? appliers[a->entry.kind](t, a) : STATUS_OK);
    if (!a->has_counted) {
        return STATUS_OK;
    }
    next.catalog_head = head_after(a, 0);
    TRY(checkpoint_save(t, cl, next));
    session_end(cl, a->entry.draft);
    return STATUS_OK;
}

status apply_entry(task *t, application *a) {
    cluster *cl = a->cluster;
    status result = STATUS_OK;
    a->body = (wire_reader){.rest = a->entry.body};
    a->has_counted = a->is_replayed = a->must_replay = false;
    a->refusal = STATUS_OK;
    if (a->entry.base.sequence >= a->sequence) {
        result = fail_malformed_message(t);
    } else if (a->entry.kind >= ENTRY_INSTALL) {
        pthread_mutex_lock(&cl->catalog_lock);
        result = change_catalog(t, a);
        pthread_mutex_unlock(&cl->catalog_lock);
    } else {
        result = appliers[a->entry.kind](t, a);
    }
    TRY(is_refusal(result) ? STATUS_OK : result);
    a->refusal = result == STATUS_OK ? a->refusal : result;
    if (a->has_counted || a->is_replayed) {
        session_end(cl, a->entry.turn);
    }
    return STATUS_OK;
}
