#include "core/cluster/indexes.h"

#include <stdio.h>

#include "core/cluster/shards/scatter.h"
#include "core/collection/replica.h"

typedef enum { TRAINING_ASK, TRAINING_AWAIT, TRAINING_CANCEL, TRAINING_ACTIONS } training_action;
static const double POLL_SECONDS = 0.02;

static struct index_fact *fact_named(index_description *d, const char *name) {
    for (size_t i = 0; i < d->count; i++) {
        if (strcmp(d->facts[i].name, name) == 0) {
            return &d->facts[i];
        }
    }
    return NULL;
}

static void put_report(buffer *out, const training_report *r) {
    wire_put(out, r->state);
    wire_put(out, r->is_retraining);
    wire_put_double(out, r->share_done);
    wire_put_text(out, r->failure);
    wire_put_text(out, r->description.type ? r->description.type : "");
    wire_put(out, r->description.count);
    for (const struct index_fact *f = r->description.facts;
         f < r->description.facts + r->description.count; f++) {
        wire_put_text(out, f->name);
        wire_put(out, f->type);
        wire_put(out, f->whole);
        wire_put_double(out, f->real);
    }
}

static status take_report(task *t, wire_reader *in, training_report *r) {
    index_description *d = &r->description;
    r->state = (training_state)wire_take_below(in, TRAINING_FAILED + 1);
    r->is_retraining = wire_take(in);
    r->share_done = wire_take_double(in);
    snprintf(r->failure, sizeof r->failure, "%s", wire_take_text(in));
    d->type = wire_take_text(in);
    d->count = wire_take_below(in, COUNT_OF(d->facts) + 1);
    for (struct index_fact *f = d->facts; f < d->facts + d->count; f++) {
        f->name = wire_take_text(in);
        f->type = wire_take_below(in, FACT_BOOL + 1);
        f->whole = wire_take(in);
        f->real = wire_take_double(in);
    }
    return wire_status(t, in);
}

/* It has no facts if there is no index. */
static status describe_own(task *t, index_place place, index_description *out) {
    const snapshot *now = NULL;
    task_mark mark = task_take_mark(t);
    TRY(collection_local_snapshot(t, place.collection, &now));
    const vector_field *held = snapshot_field_at(now, place.field)->held;
    *out = (index_description){0};
    TRY(held->attachments[ATTACHMENT_INDEX]
            ? index_describe(t, held->attachments[ATTACHMENT_INDEX], held, out)
            : STATUS_OK);
    task_rewind(t, mark);
    return STATUS_OK;
}

static status await_rows(task *t, index_place place, index_description *out) {
    for (;;) {
        bool is_pending = collection_awaits_upkeep(place.collection);
        TRY(describe_own(t, place, out));
        const struct index_fact *points = fact_named(out, "indexed_points");
        if (!is_pending || !points || points->whole > 0) {
            return STATUS_OK;
        }
        TRY(task_sleep(t, POLL_SECONDS));
    }
}

status serve_training(task *t, call *c) {
    cluster *cl = c->cluster;
    training_action action = (training_action)wire_take_below(&c->in, TRAINING_ACTIONS);
    uint64_t applied = wire_take(&c->in);
    const char *name = wire_take_text(&c->in);
    const char *vector = wire_take_text(&c->in);
    const snapshot *s = NULL;
    const vector_field *field = NULL;
    index_place place = {0};
    training_report report;
    TRY(wire_status(t, &c->in));
    TRY(cluster_is_ready(cl) ? cluster_await(t, cl, applied) : STATUS_BUSY);
    TRY(catalog_find_named(t, cl->data.collections, name, &place.collection));
    TRY(collection_local_snapshot(t, place.collection, &s));
    TRY(snapshot_field(t, s, vector, &field));
    place.field = field->index;
    if (action == TRAINING_CANCEL) {
        wire_put(c->out, trainer_cancel(cl->data.trainer, place));
        return STATUS_OK;
    }
    trainer_report(cl->data.trainer, place, &report);
    if (report.state == TRAINING_NONE) {
        TRY((action == TRAINING_AWAIT ? await_rows : describe_own)(t, place, &report.description));
    }
    put_report(c->out, &report);
    return STATUS_OK;
}

static status ask_all(task *t, cluster *cl, training_action action, const vector_field *field,
                      node_reply **replies, size_t *count) {
    buffer *request = NULL;
    TRY(request_begin(t, CALL_TRAINING, &request));
    wire_put(request, action);
    wire_put(request, cluster_applied(cl));
    wire_put_text(request, snapshot_collection_name(field->snapshot));
    wire_put_text(request, field->spec.name);
    return call_all(t, cl, request, replies, count);
}

/* Of a shard's replicas, the one that has come least far counts. */
typedef struct {
    bool is_known;
    uint64_t points;
    double recall;
} shard_index;

static void note_shard(index_description *d, shard_index *shard) {
    const struct index_fact *points = fact_named(d, "indexed_points");
    const struct index_fact *recall = fact_named(d, "recall");
    if (points && recall) {
        *shard = shard->is_known ? (shard_index){true, min_size(shard->points, points->whole),
                                                 fmin(shard->recall, recall->real)}
                                 : (shard_index){true, points->whole, recall->real};
    }
}

static void add_shards(const shard_index *shards, size_t count, index_description *d) {
    struct index_fact *points = fact_named(d, "indexed_points");
    struct index_fact *recall = fact_named(d, "recall");
    if (!points || !recall) {
        return;
    }
    points->whole = 0;
    recall->real = 0;
    for (size_t i = 0; i < count; i++) {
        points->whole += shards[i].points;
        recall->real += (shards[i].is_known ? shards[i].recall : 1) / (double)count;
    }
}

status cluster_report_index(task *t, cluster *cl, const vector_field *field, bool wait,
                            training_report *report) {
    node_reply *replies = NULL;
    size_t count = 0;
    shard_index *shards = NULL;
    TRY(ask_all(t, cl, wait ? TRAINING_AWAIT : TRAINING_ASK, field, &replies, &count));
    TRY(TASK_NEW(t, shards, cl->options.shard.count));
    for (node_reply *reply = replies; reply < replies + count; reply++) {
        training_report other;
        TRY(take_report(t, &reply->in, &other));
        note_shard(&other.description, &shards[reply->node.shard]);
        bool is_newer =
            report->state == TRAINING_NONE &&
            (other.state != TRAINING_NONE || other.is_retraining || report->description.count == 0);
        *report = is_newer && !wait ? other : *report;
    }
    add_shards(shards, cl->options.shard.count, &report->description);
    return STATUS_OK;
}

status cluster_cancel_training(task *t, cluster *cl, const vector_field *field, bool *existed) {
    node_reply *replies = NULL;
    size_t count = 0;
    TRY(ask_all(t, cl, TRAINING_CANCEL, field, &replies, &count));
    for (size_t i = 0; i < count; i++) {
        *existed |= wire_take(&replies[i].in) != 0;
    }
    return STATUS_OK;
}

status serve_count_indexed(task *t, call *c) {
    const vector_field *field = NULL;
    size_t count = 0;
    TRY(take_field(t, c, &field));
    TRY(index_count_points(t, field->snapshot, &count));
    wire_put(c->out, count);
    return STATUS_OK;
}

status cluster_count_indexed(task *t, cluster *cl, const snapshot *s, size_t *out) {
    const vector_field *indexed = NULL;
    buffer *request = NULL;
    wire_reader *replies = NULL;
    *out = 0;
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        const vector_field *field = snapshot_field_at(s, i);
        indexed = field->attachments[ATTACHMENT_INDEX] ? field : indexed;
        *out += field->spec.form == FORM_SPARSE ? field->live_rows : 0;
    }
    if (!indexed || !indexed->shards) {
        return indexed ? index_count_points(t, s, out) : STATUS_OK;
    }
    TRY(shard_request(t, CALL_COUNT_INDEXED, indexed, &request));
    TRY(scatter(t, indexed, request, &replies));
    *out = 0;
    for (size_t shard = 0; shard < cl->options.shard.count; shard++) {
        *out += wire_take(&replies[shard]);
    }
    return STATUS_OK;
}
