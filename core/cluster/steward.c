/* Keeps this node in touch with the log, and the log short. */
#include <inttypes.h>

#include "core/cluster/log/append.h"

static const double REPORT_SECONDS = 1;
static const double RETRY_SECONDS = 0.1;
/* A session whose owner has been silent for so long will not be finished. */
static const double ABANDONED_SECONDS = 30;
enum { MOST_ENDED_A_ROUND = 64 };

status steward_verify(task *t, cluster *cl, const stream_facts *facts) {
    if (facts->cluster_id != cl->id) {
        return fail(t, STATUS_INVALID,
                    "the data folder %s belongs to another cluster, %016" PRIx64
                    "; the one on these NATS servers is %016" PRIx64,
                    cl->options.folder, (uint64_t)cl->id, facts->cluster_id);
    }
    if (facts->shards != cl->options.shard.count) {
        return fail(t, STATUS_INVALID, "shards: the cluster has %zu, but this node was given %u",
                    facts->shards, cl->options.shard.count);
    }
    cl->log_first = facts->first;
    cl->log_counted = facts->last;
    cl->log_bytes = facts->bytes;
    return STATUS_OK;
}

status fail_without_log(task *t, const cluster *cl) {
    return fail(t, STATUS_INVALID,
                "the data folder %s belongs to the cluster %016" PRIx64
                ", whose log is not on these NATS servers",
                cl->options.folder, (uint64_t)cl->id);
}

static status inspect(task *t, cluster *cl) {
    stream_facts facts;
    status result = stream_describe(t, &cl->stream, &facts);
    if (result == STATUS_NOT_FOUND) {
        result = fail_without_log(t, cl);
    } else if (result == STATUS_OK) {
        result = steward_verify(t, cl, &facts);
    }
    if (result == STATUS_INVALID) {
        cluster_halt(cl, t->message);
    }
    return result;
}

/* The follower is ready once it meets one of these soon after it was sent. */
static status report(task *t, cluster *cl) {
    buffer *body = NULL;
    TRY(buffer_create(t, &body));
    pthread_mutex_lock(&cl->lock);
    checkpoint saved = cl->saved;
    pthread_mutex_unlock(&cl->lock);
    wire_put(body, saved.shard.index);
    wire_put(body, saved.resume);
    wire_put_double(body, clock_seconds());
    TRY(buffer_status(t, body));
    return log_post(
        t, cl,
        &(entry){ENTRY_REPORT, cl->options.node, saved.catalog_head, .body = buffer_span(body)});
}

/* With the lock. */
static bool is_abandoned(cluster *cl, const session *s) {
    if (s->owner == cl->run) {
        return !errand_find(cl, s->id);
    }
    double age = clock_seconds() - s->opened_at;
    double silence = roster_silence(cl->roster, s->owner);
    bool has_restarted = isinf(silence) && age > REPORT_SECONDS;
    return has_restarted ||
           (s->kind == SESSION_TURN ? age : fmin(age, silence)) > ABANDONED_SECONDS;
}

static status end_abandoned_sessions(task *t, cluster *cl) {
    uint64_t ids[MOST_ENDED_A_ROUND];
    size_t count = 0;
    const session *s = NULL;
    pthread_mutex_lock(&cl->lock);
    TAILQ_FOREACH (s, &cl->sessions, link) {
        if (count < COUNT_OF(ids) && is_abandoned(cl, s)) {
            ids[count++] = s->id;
        }
    }
    pthread_mutex_unlock(&cl->lock);
    for (size_t i = 0; i < count; i++) {
        TRY(log_post(t, cl, &(entry){ENTRY_END_SESSION, .session = ids[i]}));
    }
    return STATUS_OK;
}

static status trim(task *t, cluster *cl) {
    uint64_t first =
        min_size(roster_first_needed(cl->roster, cl->options.absence_seconds), cluster_applied(cl));
    bool is_due = roster_eldest(cl->roster) == cl->run && first > cl->log_first;
    return is_due ? stream_trim(t, &cl->stream, first) : STATUS_OK;
}

static status tend(task *t, cluster *cl) {
    if (cluster_is_ready(cl)) {
        TRY(end_abandoned_sessions(t, cl));
        TRY(trim(t, cl));
    }
    return inspect(t, cl);
}

double steward_round(task *t, void *context) {
    cluster *cl = context;
    double start = clock_seconds();
    pthread_mutex_lock(&cl->lock);
    bool is_halted = cl->is_halted;
    pthread_mutex_unlock(&cl->lock);
    if (is_halted) {
        return REPORT_SECONDS;
    }
    status result = cl->is_verified ? STATUS_OK : inspect(t, cl);
    if (result == STATUS_OK) {
        cl->is_verified = true;
        result = report(t, cl);
    }
    /* Tending must not delay the reports that keep the quorum known. */
    t->deadline = clock_seconds() + REPORT_SECONDS;
    (void)(result == STATUS_OK ? tend(t, cl) : inspect(t, cl));
    t->deadline = 0;
    return result == STATUS_OK ? start + REPORT_SECONDS - clock_seconds() : RETRY_SECONDS;
}
