#include "core/collection/upkeep.h"

#include "core/base/log.h"
#include "core/base/wait.h"
#include "core/collection/compaction.h"
#include "core/index/index.h"

static const double INDEXING_DELAY_SECONDS = 1;
static const double MOST_PACING_SECONDS = 1;
static const double FIRST_RETRY_SECONDS = 1.0 / 64;
static const double LAST_RETRY_SECONDS = 8;

static status seal_if_due(task *t, writer *w, void *all) {
    if (w->contents->needs_sweep) {
        TRY(contents_sweep(t, w->contents));
    }
    return *(bool *)all || seal_urgency(w->contents->generation) > 0 ? writer_seal(t, w)
                                                                     : STATUS_OK;
}

static status commit_merge(task *t, writer *w, void *done) {
    snapshot *next = NULL;
    status result = merge_commit(t, w->contents, done, &next);
    if (result == STATUS_DAMAGED) {
        /* If it is the log that has gone bad, the tail still has all that it held. */
        TRY(writer_seal(t, w));
        result = merge_commit(t, w->contents, done, &next);
    }
    TRY(result);
    if (next) {
        writer_publish(w, next);
    }
    return STATUS_OK;
}

static status merge_if_due(task *t, writer *w, bool all) {
    const snapshot *s = NULL;
    merge *done = NULL;
    TRY(writer_snapshot(t, w, &s));
    const sealed *segments = &s->generation->sealed;
    merge_plan plan = {0, segments->manifest->count};
    if (all ? plan.end == 0 : !merge_is_due(segments, &plan)) {
        return STATUS_OK;
    }
    TRY(merge_write(t, s, plan, &done));
    return writer_run(t, w, commit_merge, done);
}

/* One seal and one merge at most, so that collections take turns. */
static status compact(task *t, writer *w, bool all) {
    const snapshot *s = NULL;
    TRY(writer_run(t, w, seal_if_due, &all));
    TRY(merge_if_due(t, w, all));
    TRY(writer_snapshot(t, w, &s));
    snapshot_warm(t, s);
    return STATUS_OK;
}

status upkeep_compact(task *t, upkeep *u, bool all) {
    task_mark mark = task_take_mark(t);
    status result = compact(t, u->writer, all);
    task_rewind(t, mark);
    return result;
}

static void run_compaction(task *t, queued_work *work) {
    upkeep *u = (upkeep *)((char *)work - offsetof(upkeep, compaction));
    double start = clock_seconds();
    /* Even its task's first page comes out of the reserve. */
    memory_set_overdraft(1 << 20);
    status result = upkeep_compact(t, u, false);
    bool will_retry = result != STATUS_OK && result != STATUS_CANCELLED &&
                      result != STATUS_DAMAGED && result != STATUS_NOT_FOUND;
    double last_wait = u->retry_seconds;
    u->retry_seconds =
        will_retry ? fmin(fmax(2 * last_wait, FIRST_RETRY_SECONDS), LAST_RETRY_SECONDS) : 0;
    status last_failure = u->failure;
    u->failure = will_retry || result == STATUS_DAMAGED ? result : STATUS_OK;
    if (result == STATUS_DAMAGED) {
        u->retry_seconds = INFINITY;
        log_write(LOG_ERROR, "collection \"%s\": compaction has stopped: %s", u->writer->name,
                  t->message);
    } else if (will_retry) {
        log_write(result != last_failure ? LOG_WARNING : LOG_DEBUG,
                  "collection \"%s\": compaction will be tried again: %s", u->writer->name,
                  t->message);
    } else if (result == STATUS_OK) {
        log_write(LOG_DEBUG, "collection \"%s\": compacted in %.3f s", u->writer->name,
                  clock_seconds() - start);
    }
    /* Letting go of the lock queues the next round, if one is due. */
    writer_lock_surely(u->writer);
    u->is_compacting = false;
    writer_unlock(u->writer);
}

static status save_indexes(task *t, writer *w, void *unused) {
    (void)unused;
    for (size_t i = 0; i < snapshot_field_count(w->current); i++) {
        TRY(index_save(t, snapshot_field_at(w->current, i)->held));
    }
    return STATUS_OK;
}

static status read_policy(task *t, writer *w, void *out) {
    (void)t;
    *(index_policy *)out = w->contents->options->indexing;
    return STATUS_OK;
}

static status update_indexes(task *t, writer *w) {
    index_policy policy;
    const snapshot *s = NULL;
    TRY(writer_snapshot(t, w, &s));
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        TRY(index_follow(t, snapshot_field_at(s, i)->held));
    }
    TRY(writer_run(t, w, save_indexes, NULL));
    TRY(writer_run(t, w, read_policy, &policy));
    /* A writer is the start of its collection. */
    return policy.tend ? policy.tend(t, policy.trainer, (struct collection *)w) : STATUS_OK;
}

status upkeep_save_indexes(task *t, upkeep *u) {
    return writer_run(t, u->writer, save_indexes, NULL);
}

/* A failure loses nothing: searches stay exact until a later round succeeds. */
static void run_indexing(task *t, queued_work *work) {
    upkeep *u = (upkeep *)((char *)work - offsetof(upkeep, indexing));
    status result = update_indexes(t, u->writer);
    if (result != STATUS_OK && result != STATUS_CANCELLED && result != STATUS_NOT_FOUND) {
        log_write(LOG_DEBUG, "collection \"%s\": encoding stopped: %s", u->writer->name,
                  t->message);
        writer_lock_surely(u->writer);
        if (u->is_allowed && snapshot_check(t, u->writer->current) == STATUS_OK) {
            work_queue_add(u->queues->indexing, work, LAST_RETRY_SECONDS);
        }
        writer_unlock(u->writer);
    }
}

void upkeep_start(upkeep *u, writer *w, const upkeep_queues *queues) {
    *u = (upkeep){w, queues, {.run = run_compaction}, .indexing = {.run = run_indexing}};
}

static bool needs_indexing(const snapshot *s, const index_policy *policy) {
    for (size_t i = 0; i < snapshot_field_count(s); i++) {
        const vector_field *field = snapshot_field_at(s, i);
        if (field->attachments[ATTACHMENT_INDEX] || index_is_wanted(field, policy->auto_points)) {
            return true;
        }
    }
    return false;
}

void upkeep_consider(upkeep *u) {
    const contents *c = u->writer->contents;
    if (!c || !u->is_allowed) {
        u->is_behind = false;
        return;
    }
    const generation *g = c->generation;
    bool is_renumbered = u->seen_generation != g->id;
    if (is_renumbered) {
        merge_plan plan;
        u->is_merge_due = merge_is_due(&g->sealed, &plan);
        u->is_behind = merging_is_behind(&g->sealed);
    }
    if (!u->is_compacting && isfinite(u->retry_seconds) &&
        (u->is_merge_due || c->needs_sweep || seal_urgency(g) > 0)) {
        u->is_compacting = true;
        work_queue_add(u->queues->compactions, &u->compaction, u->retry_seconds);
    }
    if (u->seen_snapshot != snapshot_id(u->writer->current) &&
        needs_indexing(u->writer->current, &c->options->indexing)) {
        work_queue_add(u->queues->indexing, &u->indexing, INDEXING_DELAY_SECONDS);
    }
    u->seen_generation = g->id;
    u->seen_snapshot = snapshot_id(u->writer->current);
}

void upkeep_allow(upkeep *u, bool is_allowed) {
    writer_lock_surely(u->writer);
    u->is_allowed = is_allowed;
    u->seen_generation = u->seen_snapshot = 0;
    u->is_compacting = false;
    writer_unlock(u->writer);
    if (!is_allowed) {
        work_queue_withdraw(u->queues->compactions, &u->compaction);
        work_queue_withdraw(u->queues->indexing, &u->indexing);
    }
}

bool upkeep_is_pending(upkeep *u) {
    return work_queue_holds(u->queues->compactions, &u->compaction) ||
           work_queue_holds(u->queues->indexing, &u->indexing);
}

const char *upkeep_stall(const upkeep *u) {
    switch (atomic_load(&u->failure)) {
    case STATUS_OK: return NULL;
    case STATUS_DISK_FULL: return "the disk is full";
    case STATUS_NO_MEMORY: return "there is not enough memory";
    default: return "the log gives the reason";
    }
}

void upkeep_pace(task *t, upkeep *u) {
    if (!u->is_behind) {
        return;
    }
    double now = clock_seconds();
    double until =
        now + fmin(MOST_PACING_SECONDS, t->deadline > 0 ? (t->deadline - now) / 2 : INFINITY);
    struct timespec end = wall_time_at(until);
    pthread_mutex_lock(&u->writer->mutex);
    while (u->is_behind && u->retry_seconds == 0 && clock_seconds() < until) {
        pthread_cond_timedwait(&u->writer->changed, &u->writer->mutex, &end);
    }
    pthread_mutex_unlock(&u->writer->mutex);
}
