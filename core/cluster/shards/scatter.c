/* This node answers for its own shard. For each other it picks a replica, and then another if that
 * one fails. A NATS queue group would go on picking a node that is paused or cut off. */
#include "core/cluster/shards/scatter.h"

#include "core/base/bitmap.h"
#include "core/collection/replica.h"

/* A replica that is slower to reach a head is passed over, and tried again later. */
static const double HEAD_SECONDS = 1;
static const double PATIENCE_SECONDS = 30;
static const double RETRY_SECONDS = 0.02;
/* Two pulses. */
static const double FRESH_SECONDS = 0.6;

status shard_request(task *t, call_kind kind, const vector_field *field, buffer **out) {
    TRY(request_begin(t, kind, out));
    wire_put_text(*out, snapshot_collection_name(field->snapshot));
    put_head(*out, snapshot_head(field->snapshot));
    wire_put(*out, field->index);
    return STATUS_OK;
}

/* STATUS_BUSY is worth asking again, and STATUS_NOT_FOUND is not. */
static status reach(task *t, cluster *cl, uint64_t sequence) {
    double deadline = t->deadline;
    t->deadline = clock_seconds() + HEAD_SECONDS;
    status result = cluster_await(t, cl, sequence);
    t->deadline = deadline;
    if (result == STATUS_CANCELLED) {
        return fail(t, STATUS_BUSY, "it is behind");
    }
    return result == STATUS_OK ? result : STATUS_NOT_FOUND;
}

/* The follower keeps a snapshot before it replaces it, so the history is searched second. */
static status find_snapshot(task *t, cluster *cl, const char *name, log_head head,
                            const snapshot **out) {
    collection *c = NULL;
    *out = NULL;
    status found = catalog_find_named(t, cl->data.collections, name, &c);
    TRY(found == STATUS_OK          ? collection_local_snapshot(t, c, out)
        : found == STATUS_NOT_FOUND ? STATUS_OK
                                    : found);
    if (!*out || snapshot_head(*out).sequence != head.sequence) {
        TRY(history_find(t, cl->history, head.sequence, out));
    }
    return *out && snapshot_head(*out).checksum == head.checksum
               ? STATUS_OK
               : fail(t, STATUS_NOT_FOUND,
                      "it does not have the collection as it was when this request began");
}

status take_field(task *t, call *c, const vector_field **out) {
    const char *name = wire_take_text(&c->in);
    log_head head = take_head(&c->in);
    const snapshot *s = NULL;
    TRY(wire_status(t, &c->in));
    status found = find_snapshot(t, c->cluster, name, head, &s);
    if (found == STATUS_NOT_FOUND) {
        TRY(reach(t, c->cluster, head.sequence));
        found = find_snapshot(t, c->cluster, name, head, &s);
    }
    TRY(found);
    size_t index = wire_take_below(&c->in, snapshot_field_count(s));
    TRY(wire_status(t, &c->in));
    *out = snapshot_field_at(s, index);
    return STATUS_OK;
}

/* The attempts to get one shard's reply. */
typedef struct {
    size_t shard;
    const buffer *request;
    node callee;
    channel *channel;
    status sent;
    uint64_t failed[MOST_NODES / 16]; /* the runs of replicas that are no use */
    size_t failed_count;
} attempt;

static int merit_of(const attempt *a, const node *n) {
    bool is_usable = node_serves_shard(n, a->shard);
    for (size_t i = 0; i < a->failed_count; i++) {
        is_usable &= a->failed[i] != n->run;
    }
    bool is_fresh = clock_seconds() < n->heard_at + FRESH_SECONDS;
    return is_usable ? 1 + 4 * is_fresh + 2 * (n->run != a->callee.run) + (n->state == NODE_READY)
                     : 0;
}

/* Equals take turns. False if there is none. */
static bool choose(attempt *a, const node *nodes, size_t count, size_t turn) {
    const node *best = NULL;
    int best_merit = 0;
    for (size_t i = 0, equals = 0; i < count; i++) {
        int merit = merit_of(a, &nodes[i]);
        equals = merit > best_merit ? 1 : equals + (merit == best_merit);
        best_merit = merit > best_merit ? merit : best_merit;
        best = merit > 0 && merit == best_merit && turn % equals == 0 ? &nodes[i] : best;
    }
    a->callee = best ? *best : a->callee;
    return best != NULL;
}

static void begin(task *t, cluster *cl, attempt *a, const node *nodes, size_t count) {
    static atomic_size_t turns[MOST_SHARDS];
    bool is_any = choose(a, nodes, count, turns[a->shard]++);
    a->channel = NULL;
    a->sent = is_any ? call_node(t, cl, &a->callee, a->request, &a->channel) : STATUS_BUSY;
}

/* Another replica would fail in the same way. */
static bool is_final(status result) {
    return result == STATUS_OK || result == STATUS_INVALID || result == STATUS_TOO_LARGE ||
           result == STATUS_CANCELLED;
}

static status finish(task *t, cluster *cl, attempt *a, wire_reader *reply) {
    uint64_t wanted[MOST_SHARDS / 64] = {0};
    bitmap_set(wanted, a->shard);
    for (double until = clock_seconds() + PATIENCE_SECONDS;;) {
        node *nodes = NULL;
        size_t count = 0;
        status result = a->sent == STATUS_OK ? call_receive(t, a->channel, reply) : a->sent;
        if (is_final(result)) {
            return result;
        }
        if (result != STATUS_BUSY && a->failed_count < COUNT_OF(a->failed)) {
            a->failed[a->failed_count++] = a->callee.run;
        }
        task_locate(t, "shard %zu is missing: node %s", a->shard, a->callee.name);
        TRY(task_sleep(t, RETRY_SECONDS));
        TRY(roster_list(t, cl->roster, &nodes, &count));
        TRY(check_shards(t, cl, nodes, count, wanted));
        attempt next = *a;
        if (clock_seconds() > until || !choose(&next, nodes, count, 0)) {
            return result == STATUS_NOT_FOUND ? STATUS_BUSY : result;
        }
        begin(t, cl, a, nodes, count);
    }
}

status scatter_each(task *t, const vector_field *field, const buffer *const *requests,
                    wire_reader **replies) {
    cluster *cl = cluster_of_field(field);
    shard own = cl->options.shard;
    uint64_t wanted[MOST_SHARDS / 64] = {0};
    attempt *attempts = NULL;
    node *nodes = NULL;
    size_t count = 0;
    TRY(TASK_NEW(t, *replies, own.count));
    TRY(TASK_NEW(t, attempts, own.count));
    for (size_t i = 0; i < own.count; i++) {
        if (requests[i] && i != own.index) {
            TRY(buffer_status(t, requests[i]));
            bitmap_set(wanted, i);
        }
    }
    TRY(roster_list(t, cl->roster, &nodes, &count));
    TRY(check_shards(t, cl, nodes, count, wanted));
    for (size_t i = 0; (i = bitmap_next(wanted, own.count, i)) < own.count; i++) {
        attempts[i] = (attempt){i, .request = requests[i]};
        begin(t, cl, &attempts[i], nodes, count);
    }
    status here = requests[own.index]
                      ? call_here(t, cl, requests[own.index], &(*replies)[own.index])
                      : STATUS_OK;
    TRY(here == STATUS_NOT_FOUND ? STATUS_BUSY : here);
    for (size_t i = 0; (i = bitmap_next(wanted, own.count, i)) < own.count; i++) {
        TRY(finish(t, cl, &attempts[i], &(*replies)[i]));
    }
    return STATUS_OK;
}

status scatter(task *t, const vector_field *field, const buffer *request, wire_reader **replies) {
    const buffer *requests[MOST_SHARDS];
    for (size_t i = 0; i < MOST_SHARDS; i++) {
        requests[i] = request;
    }
    return scatter_each(t, field, requests, replies);
}
