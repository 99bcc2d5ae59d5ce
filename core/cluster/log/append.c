#include "core/cluster/log/append.h"

#include <stdio.h>

#include "core/base/random.h"

/* Long enough for NATS to choose a leader, since giving up leaves the client in doubt. */
static const double DOUBT_SECONDS = 10;
static const double RETRY_SECONDS = 0.05;
/* Turns are only a courtesy, and after a restart nodes may differ on them. So a silent node loses
 * its turn, and nobody waits long for one. */
static const double TURN_SILENCE_SECONDS = 1;
static const double TURN_SECONDS = 5;
static const double END_SECONDS = 1;
/* NATS drops messages when too many wait to be stored. */
enum { FRAGMENTS_IN_FLIGHT = 8 };

errand *errand_find(cluster *cl, uint64_t id) {
    errand *e = LIST_FIRST(&cl->errands);
    while (e && e->id != id) {
        e = LIST_NEXT(e, link);
    }
    return e;
}

static void begin_errand(cluster *cl, errand *e) {
    e->id = random_unique();
    pthread_mutex_lock(&cl->lock);
    LIST_INSERT_HEAD(&cl->errands, e, link);
    pthread_mutex_unlock(&cl->lock);
}

static void end_errand(cluster *cl, errand *e) {
    pthread_mutex_lock(&cl->lock);
    LIST_REMOVE(e, link);
    pthread_mutex_unlock(&cl->lock);
}

static status send_fragment(task *t, cluster *cl, const fragment *f, bool waits,
                            uint64_t *sequence) {
    span message;
    task_mark mark = task_take_mark(t);
    uint64_t applied = cluster_applied(cl);
    TRY(fragment_encode(t, f, &message));
    if (!waits) {
        stream_send(&cl->stream, message);
    }
    status result = waits ? stream_append(t, &cl->stream, message, sequence) : STATUS_OK;
    task_rewind(t, mark);
    if (result == STATUS_OK && waits && *sequence <= applied) {
        task_describe(
            t, "the log on NATS is shorter than what this node has applied, so NATS has lost data");
        cluster_halt(cl, t->message);
        return STATUS_IO;
    }
    return result == STATUS_BUSY ? fail_without_quorum(t, cl) : result;
}

/* Gives the sequence of the last fragment. Earlier ones may have been lost. */
static status send_entry(task *t, cluster *cl, uint64_t id, span bytes, uint64_t *sequence) {
    fragment f = {cl->id, cl->run, id, .total = bytes.size};
    for (size_t count = 1; f.offset < f.total; f.offset += f.bytes.size, count++) {
        f.bytes = (span){bytes.data + f.offset, min_size(FRAGMENT_BYTES, f.total - f.offset)};
        bool waits = count % FRAGMENTS_IN_FLIGHT == 0 || f.offset + f.bytes.size == f.total;
        TRY(send_fragment(t, cl, &f, waits, sequence));
    }
    log_reader_expect(cl->reader, *sequence);
    return STATUS_OK;
}

static status post(task *t, cluster *cl, const entry *e, uint64_t *sequence) {
    span bytes;
    TRY(entry_encode(t, e, &bytes));
    return send_entry(t, cl, random_unique(), bytes, sequence);
}

status log_post(task *t, cluster *cl, const entry *e) {
    return post(t, cl, e, &(uint64_t){0});
}

/* With the lock, which it lets go of meanwhile. No one reader's deadline can fail it. */
static void send_barrier(cluster *cl) {
    task own;
    uint64_t sequence = 0;
    cl->barrier.begun++;
    pthread_mutex_unlock(&cl->lock);
    task_start(&own, cl->runtime);
    status result = stream_has_quorum(&cl->stream)
                        ? post(&own, cl, &(entry){.kind = ENTRY_BARRIER}, &sequence)
                        : fail_without_quorum(&own, cl);
    task_finish(&own);
    pthread_mutex_lock(&cl->lock);
    cl->barrier.ended++;
    cl->barrier.sequence = sequence;
    cl->barrier.result = result;
    snprintf(cl->barrier.message, sizeof cl->barrier.message, "%s", own.message);
    pthread_cond_broadcast(&cl->progress);
}

/* Only a barrier that begins after the call will do. But if the one before fails, so would that. */
status log_barrier(task *t, cluster *cl) {
    const barrier *last = &cl->barrier;
    status result = STATUS_OK;
    pthread_mutex_lock(&cl->lock);
    uint64_t before = last->ended;
    for (uint64_t wanted = last->begun + 1; last->ended < wanted && result == STATUS_OK;) {
        if (last->begun == last->ended) {
            send_barrier(cl);
        } else {
            result = task_wait(t, &cl->progress, &cl->lock);
        }
        if (result == STATUS_OK && last->ended > before && last->result != STATUS_OK) {
            result = fail(t, last->result, "%s", last->message);
        }
    }
    uint64_t sequence = last->sequence;
    pthread_mutex_unlock(&cl->lock);
    TRY(result);
    return cluster_await(t, cl, sequence - 1);
}

static bool is_decided(cluster *cl, const errand *e) {
    pthread_mutex_lock(&cl->lock);
    bool is_known = e->is_decided;
    pthread_mutex_unlock(&cl->lock);
    return is_known;
}

/* Sending again is safe, as only the first copy can count. */
static status see_through(task *t, cluster *cl, const errand *awaited, span bytes) {
    for (double until = 0; !is_decided(cl, awaited);) {
        uint64_t sequence = 0;
        until = until > 0 ? until : clock_seconds() + DOUBT_SECONDS;
        status result = send_entry(t, cl, awaited->id, bytes, &sequence);
        if (result == STATUS_OK) {
            until = 0;
            result = cluster_await(t, cl, sequence);
        }
        bool may_pass = result == STATUS_BUSY && cluster_is_ready(cl) &&
                        (until == 0 || clock_seconds() < until);
        TRY(may_pass ? task_sleep(t, RETRY_SECONDS) : result);
    }
    return STATUS_OK;
}

status log_append(task *t, cluster *cl, const entry *e, bool *has_counted) {
    errand awaited = {0};
    span bytes;
    task_mark mark = task_take_mark(t);
    TRY(entry_encode(t, e, &bytes));
    begin_errand(cl, &awaited);
    status result = see_through(t, cl, &awaited, bytes);
    end_errand(cl, &awaited);
    task_rewind(t, mark);
    *has_counted = awaited.has_counted;
    if (awaited.is_decided) {
        return awaited.refusal == STATUS_OK ? STATUS_OK
                                            : fail(t, awaited.refusal, "%s", awaited.message);
    }
    bool is_change = e->kind >= ENTRY_WRITE && (!e->draft || e->kind == ENTRY_INSTALL);
    return is_change ? STATUS_IN_DOUBT : result;
}

status log_check_room(task *t, cluster *cl) {
    return cl->options.log_bytes == 0 || cl->log_bytes < cl->options.log_bytes
               ? STATUS_OK
               : fail(t, STATUS_DISK_FULL,
                      "the cluster's log is full (setting cluster-log-size): it is kept for a node "
                      "that is down "
                      "or behind, or for an import that is running");
}

typedef struct {
    cluster *cluster;
    errand errand;
} open_session;

/* If this fails, the steward ends it. */
static void end_session(void *object) {
    open_session *held = object;
    cluster *cl = held->cluster;
    const session *s = NULL;
    bool is_open = false;
    pthread_mutex_lock(&cl->lock);
    TAILQ_FOREACH (s, &cl->sessions, link) {
        is_open |= s->id == held->errand.id;
    }
    pthread_mutex_unlock(&cl->lock);
    if (is_open && stream_has_quorum(&cl->stream)) {
        task own;
        task_start(&own, cl->runtime);
        own.deadline = clock_seconds() + END_SECONDS;
        (void)log_post(&own, cl, &(entry){ENTRY_END_SESSION, .session = held->errand.id});
        task_finish(&own);
    }
    end_errand(cl, &held->errand);
}

status log_open_session(task *t, cluster *cl, entry *e) {
    open_session *held = NULL;
    TRY(TASK_NEW(t, held, 1));
    held->cluster = cl;
    begin_errand(cl, &held->errand);
    TRY(task_defer(t, end_session, held));
    e->session = held->errand.id;
    return log_append(t, cl, e, &(bool){0});
}

/* With the lock. Zero if nobody waits. */
static uint64_t first_turn(cluster *cl, uint64_t subject) {
    const session *s = NULL;
    TAILQ_FOREACH (s, &cl->sessions, link) {
        if (s->kind == SESSION_TURN && s->subject == subject &&
            (s->owner == cl->run ? errand_find(cl, s->id) != NULL
                                 : roster_silence(cl->roster, s->owner) < TURN_SILENCE_SECONDS)) {
            return s->id;
        }
    }
    return 0;
}

static status await_turn(task *t, cluster *cl, uint64_t subject, uint64_t turn) {
    status result = STATUS_OK;
    double until = clock_seconds() + TURN_SECONDS;
    pthread_mutex_lock(&cl->lock);
    while (result == STATUS_OK && clock_seconds() < until && session_find(cl, SESSION_TURN, turn) &&
           first_turn(cl, subject) != turn && cl->state == NODE_READY &&
           stream_has_quorum(&cl->stream)) {
        result = task_wait(t, &cl->progress, &cl->lock);
    }
    pthread_mutex_unlock(&cl->lock);
    TRY(result);
    return stream_has_quorum(&cl->stream) ? STATUS_OK : fail_without_quorum(t, cl);
}

/* *turn is zero until one is needed, and is taken anew if it has been ended by another node. */
static status queue_if_contended(task *t, cluster *cl, uint64_t subject, bool has_lost,
                                 uint64_t *turn) {
    pthread_mutex_lock(&cl->lock);
    bool must_claim =
        !session_find(cl, SESSION_TURN, *turn) && (has_lost || first_turn(cl, subject) != 0);
    pthread_mutex_unlock(&cl->lock);
    if (must_claim) {
        entry claim = {ENTRY_CLAIM_TURN, .body = {(const char *)&subject, sizeof subject}};
        TRY(log_open_session(t, cl, &claim));
        *turn = claim.session;
    }
    return await_turn(t, cl, subject, *turn);
}

static status commit(task *t, cluster *cl, uint64_t subject, entry model, entry_stager *stage,
                     void *context) {
    for (bool has_lost = false;; has_lost = true) {
        bool has_counted = false;
        TRY(queue_if_contended(t, cl, subject, has_lost, &model.turn));
        task_mark mark = task_take_mark(t);
        entry e = model;
        TRY(stage(t, context, &e));
        TRY(e.body.size > 0 ? log_append(t, cl, &e, &has_counted) : STATUS_OK);
        if (has_counted || e.body.size == 0) {
            return STATUS_OK;
        }
        task_rewind(t, mark);
    }
}

status log_commit(task *t, cluster *cl, uint64_t subject, entry model, entry_stager *stage,
                  void *context) {
    task_mark mark = task_take_mark(t);
    status result = commit(t, cl, subject, model, stage, context);
    task_rewind(t, mark);
    return result;
}
