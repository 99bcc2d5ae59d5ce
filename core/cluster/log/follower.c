#include "core/cluster/log/follower.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/base/log.h"
#include "core/cluster/copy.h"
#include "core/cluster/log/append.h"
#include "core/cluster/log/apply.h"

static const double CHECKPOINT_SECONDS = 2;
static const double IDLE_CHECKPOINT_SECONDS = 30;
/* A failure that passes sooner is only a delay. */
static const double STALL_SECONDS = 1;
static const double RETRY_SECONDS = 0.05;
/* With a quorum, a message that no replica of the stream gives for so long is lost. */
static const double MISSING_SECONDS = 15;

typedef struct {
    cluster *cluster;
    uint64_t next;
    double saved_at, moved_at;
    bool has_news;                        /* since the checkpoint: more than reports */
    char copy_reason[TASK_MESSAGE_BYTES]; /* empty unless a copy is due */
} follower;

static void demand_copy(follower *f, const char *reason) {
    snprintf(f->copy_reason, sizeof f->copy_reason, "%s", reason);
}

static void tell_writer(task *t, const application *a) {
    cluster *cl = a->cluster;
    pthread_mutex_lock(&cl->lock);
    errand *e = a->writer == cl->run ? errand_find(cl, a->id) : NULL;
    if (e && !e->is_decided) {
        e->is_decided = true;
        e->has_counted = a->has_counted;
        e->refusal = a->refusal;
        memcpy(e->message, t->message, sizeof e->message);
    }
    pthread_mutex_unlock(&cl->lock);
}

static void stall(const task *t, cluster *cl, status failure) {
    cluster_set_state(cl, NODE_STALLED,
                      failure == STATUS_NO_MEMORY ? "there is not enough memory" : t->message);
}

static status apply_until_done(task *t, application *a) {
    task_mark mark = task_take_mark(t);
    double first_try = clock_seconds();
    for (double pause = RETRY_SECONDS;; pause = fmin(2 * pause, STALL_SECONDS)) {
        status result = apply_entry(t, a);
        task_rewind(t, mark);
        if (result == STATUS_OK || result == STATUS_DAMAGED || a->must_replay || task_is_over(t)) {
            return result;
        }
        if (clock_seconds() > first_try + STALL_SECONDS) {
            stall(t, a->cluster, result);
        }
        TRY(task_sleep(t, pause));
    }
}

/* *whole has no data until the last fragment has come. One that is out of place is passed over, and
 * its writer sends them all again. */
static status assemble(task *t, application *a, const fragment *part, span *whole) {
    session *s = session_find(a->cluster, SESSION_FRAGMENTS, part->id);
    *whole = part->bytes.size == part->total ? part->bytes : (span){0};
    if (whole->data || part->offset != (s ? s->bytes.size : 0)) {
        return STATUS_OK;
    }
    session model = {.kind = SESSION_FRAGMENTS,
                     .id = part->id,
                     .owner = part->writer,
                     .first_sequence = a->sequence};
    TRY(s ? STATUS_OK : session_open(t, a->cluster, model, &s));
    buffer_append(&s->bytes, part->bytes.data, part->bytes.size);
    a->first_sequence = s->first_sequence;
    *whole = s->bytes.size == part->total ? buffer_span(&s->bytes) : (span){0};
    return buffer_status(t, &s->bytes);
}

static status read_entry(task *t, application *a, span message, bool *is_whole) {
    fragment part;
    span bytes;
    TRY(fragment_decode(t, message, &part));
    if (part.cluster_id != a->cluster->id) {
        return fail(t, STATUS_INVALID, "it is another cluster's");
    }
    a->writer = part.writer;
    a->id = part.id;
    TRY(assemble(t, a, &part, &bytes));
    *is_whole = bytes.data != NULL;
    return *is_whole ? entry_decode(t, bytes, &a->entry) : STATUS_OK;
}

static status follow_message(task *t, follower *f, span message) {
    application a = {f->cluster, .first_sequence = f->next, .sequence = f->next};
    bool is_whole = false;
    status read = read_entry(t, &a, message, &is_whole);
    if (read == STATUS_OK && is_whole) {
        TRY(apply_until_done(t, &a));
        tell_writer(t, &a);
        f->has_news |= a.entry.kind != ENTRY_REPORT;
    }
    if (read == STATUS_INVALID || a.refusal == STATUS_INVALID) {
        log_write(LOG_WARNING, "entry %" PRIu64 " of the log is passed over: %s", f->next,
                  t->message);
    }
    if (is_whole) {
        session_end(f->cluster, a.id);
    }
    return read == STATUS_INVALID ? STATUS_OK : read;
}

static void move_to(follower *f, uint64_t next) {
    cluster *cl = f->cluster;
    f->next = next;
    f->moved_at = clock_seconds();
    pthread_mutex_lock(&cl->lock);
    bool has_recovered = cl->state == NODE_STALLED && next - 1 > cl->applied;
    cl->applied = max_size(cl->applied, next - 1);
    cl->resume = sessions_first_needed(cl, next);
    pthread_cond_broadcast(&cl->progress);
    pthread_mutex_unlock(&cl->lock);
    if (has_recovered) {
        cluster_set_state(cl, NODE_CATCHING_UP, "");
    }
}

/* A failure only keeps the log longer. */
static void save_if_due(task *t, follower *f) {
    cluster *cl = f->cluster;
    checkpoint next = cl->saved;
    if (cl->resume > next.resume &&
        clock_seconds() >
            f->saved_at + (f->has_news ? CHECKPOINT_SECONDS : IDLE_CHECKPOINT_SECONDS)) {
        next.resume = cl->resume;
        f->saved_at = clock_seconds();
        f->has_news = checkpoint_save(t, cl, next) != STATUS_OK;
    }
}

static void check_for_gap(follower *f) {
    cluster *cl = f->cluster;
    if (f->next > log_reader_last(cl->reader) || !stream_has_quorum(&cl->stream)) {
        f->moved_at = clock_seconds();
    }
    if (f->next < cl->log_first) {
        demand_copy(f, "the log has been trimmed past what this node has");
    } else if (clock_seconds() > f->moved_at + MISSING_SECONDS) {
        demand_copy(f, "an entry is missing from the log");
    }
}

static double copy_replica(task *t, follower *f) {
    cluster *cl = f->cluster;
    sessions_end_all(cl);
    if (copy_from_replica(t, cl, f->copy_reason) != STATUS_OK) {
        task_locate(t, "%.200s", f->copy_reason);
        cluster_set_state(
            cl, cl->saved.is_copying || cl->applied == 0 ? NODE_COPYING : NODE_STALLED, t->message);
        return STALL_SECONDS;
    }
    f->copy_reason[0] = '\0';
    f->has_news = true;
    pthread_mutex_lock(&cl->lock);
    cl->applied = 0;
    pthread_mutex_unlock(&cl->lock);
    move_to(f, cl->saved.resume);
    cluster_set_state(cl, NODE_CATCHING_UP, "");
    return 0;
}

static double recover(task *t, follower *f, status failure) {
    cluster *cl = f->cluster;
    if (failure == STATUS_DAMAGED) {
        demand_copy(f, t->message);
        return 0;
    }
    stall(t, cl, failure);
    sessions_end_all(cl);
    move_to(f, cl->resume);
    return STALL_SECONDS;
}

static double follow(task *t, void *context) {
    follower *f = context;
    cluster *cl = f->cluster;
    span message = {0};
    history_trim(cl->history, cl->roster);
    if (!cl->is_verified) {
        return RETRY_SECONDS;
    }
    if (f->copy_reason[0]) {
        return copy_replica(t, f);
    }
    status result = log_reader_take(t, cl->reader, f->next, &message);
    if (result == STATUS_OK && message.data) {
        result = follow_message(t, f, message);
    }
    if (result != STATUS_OK) {
        return task_is_over(t) ? 0 : recover(t, f, result);
    }
    if (message.data) {
        cl->log_bytes += f->next > cl->log_counted ? message.size : 0;
        move_to(f, f->next + 1);
    } else {
        check_for_gap(f);
    }
    save_if_due(t, f);
    return 0;
}

status follower_start(task *t, cluster *cl) {
    follower *f = NULL;
    const char *damage = aliases_damage(catalog_aliases(cl->data.collections));
    TRY(TASK_NEW(t, f, 1));
    *f = (follower){cl, cl->saved.resume, clock_seconds(), .moved_at = clock_seconds()};
    demand_copy(f, cl->saved.is_copying ? "a copy was interrupted" : damage ? damage : "");
    return routine_start(t, &cl->follower, &cl->local, follow, f);
}
