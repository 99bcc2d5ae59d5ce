/* The writer lock, and the queue from which groups of jobs are taken. */
#include "core/collection/writer.h"

#include "core/base/wait.h"
#include "core/collection/compaction.h"
#include "core/collection/group.h"

enum { SHORT_DEADLINE_SECONDS = 60 };

void writer_start(writer *w, const char *name, const runtime *shared, void (*on_unlock)(writer *)) {
    *w = (writer){name, shared, on_unlock, PTHREAD_MUTEX_INITIALIZER,
                  .changed = PTHREAD_COND_INITIALIZER};
}

void writer_finish(writer *w) {
    snapshot_release(w->current);
    contents_close(w->contents);
    pthread_cond_destroy(&w->changed);
    pthread_mutex_destroy(&w->mutex);
}

static status fail_dropped(task *t, const writer *w) {
    return fail(t, STATUS_NOT_FOUND, "collection \"%s\" was dropped or replaced", w->name);
}

static status check_sound(task *t, const writer *w, const snapshot *s) {
    status result = snapshot_check(t, s);
    return result == STATUS_OK ? result : fail_within(t, result, "collection \"%s\"", w->name);
}

status writer_snapshot(task *t, writer *w, const snapshot **out) {
    pthread_mutex_lock(&w->mutex);
    *out = w->current;
    if (*out) {
        snapshot_retain(*out);
    }
    pthread_mutex_unlock(&w->mutex);
    TRY(*out ? snapshot_defer_release(t, *out) : fail_dropped(t, w));
    return check_sound(t, w, *out);
}

status writer_lock(task *t, writer *w) {
    status result = STATUS_OK;
    pthread_mutex_lock(&w->mutex);
    w->lock_waiters++;
    while (w->is_locked && result == STATUS_OK) {
        result = task_wait(t, &w->changed, &w->mutex);
    }
    w->lock_waiters--;
    if (result == STATUS_OK) {
        w->is_locked = true;
    } else {
        pthread_cond_broadcast(&w->changed);
    }
    pthread_mutex_unlock(&w->mutex);
    return result;
}

void writer_lock_surely(writer *w) {
    task endless;
    task_start(&endless, w->runtime);
    (void)writer_lock(&endless, w);
}

bool writer_try_lock(writer *w) {
    pthread_mutex_lock(&w->mutex);
    bool was_free = !w->is_locked;
    w->is_locked = true;
    pthread_mutex_unlock(&w->mutex);
    return was_free;
}

/* With the mutex. */
static void finish_jobs(writer *w, write_job *jobs) {
    for (write_job *job = jobs; job; job = job->next) {
        job->is_done = true;
    }
    pthread_cond_broadcast(&w->changed);
}

static void unlock_after(writer *w, write_job *finished) {
    if (w->contents) {
        w->contents->generation->filtered_slots = 0;
    }
    w->on_unlock(w);
    pthread_mutex_lock(&w->mutex);
    w->is_locked = false;
    finish_jobs(w, finished);
    pthread_mutex_unlock(&w->mutex);
}

void writer_unlock(writer *w) {
    unlock_after(w, NULL);
}

status writer_check(task *t, const writer *w) {
    return w->contents ? check_sound(t, w, w->current) : fail_dropped(t, w);
}

status writer_run(task *t, writer *w, locked_step *step, void *context) {
    TRY(writer_lock(t, w));
    status result = writer_check(t, w);
    if (result == STATUS_OK) {
        result = step(t, w, context);
    }
    writer_unlock(w);
    return result;
}

void writer_publish(writer *w, const snapshot *s) {
    pthread_mutex_lock(&w->mutex);
    const snapshot *before = w->current;
    w->current = s;
    pthread_mutex_unlock(&w->mutex);
    snapshot_release(before);
}

status writer_seal(task *t, writer *w) {
    snapshot *next = NULL;
    if (w->contents->sequence != contents_manifest(w->contents)->sequence) {
        TRY(seal(t, w->contents, w->current, &next));
        writer_publish(w, next);
    }
    return STATUS_OK;
}

static void share_failure(const task *own, write_job *jobs, status result) {
    for (write_job *job = jobs; job && result != STATUS_OK; job = job->next) {
        job->result = fail(job->task, result, "%s", own->message);
    }
}

/* The group's work has a task of its own, so that no one client's deadline can fail it. */
static void lead(writer *w, write_job *jobs) {
    task own;
    task_start(&own, w->runtime);
    status result = group_commit(&own, w, jobs);
    share_failure(&own, jobs, result);
    const snapshot *published = result == STATUS_OK ? w->current : NULL;
    if (published) {
        snapshot_retain(published);
    }
    unlock_after(w, jobs);
    if (published) {
        snapshot_warm(&own, published);
        snapshot_release(published);
    }
    task_finish(&own);
}

static status rehearse(task *t, void *context, log_head *base, span *writes) {
    write_job *jobs = context;
    writer *w = jobs->writer;
    TRY(writer_lock(t, w));
    status result = writer_check(t, w);
    if (result == STATUS_OK) {
        *base = snapshot_head(w->current);
        result = group_rehearse(t, w, jobs, writes);
    }
    writer_unlock(w);
    return result;
}

/* The writer lock is free while the group is in the log, since applying it takes that lock. */
static void propose(writer *w, write_job *jobs) {
    task own;
    task_start(&own, w->runtime);
    /* A writer is the start of its collection. */
    share_failure(&own, jobs,
                  w->runtime->replicator->write(&own, (struct collection *)w, rehearse, jobs));
    task_finish(&own);
    pthread_mutex_lock(&w->mutex);
    w->is_proposing = false;
    finish_jobs(w, jobs);
    pthread_mutex_unlock(&w->mutex);
}

/* With the mutex. */
static bool must_wait(const writer *w, const write_job *job) {
    return job->is_proposed ? w->is_proposing : w->is_locked || w->lock_waiters > 0;
}

/* With the mutex. */
static void enqueue(writer *w, write_job *job) {
    *(w->last_job ? &w->last_job->next : &w->first_job) = job;
    w->last_job = job;
}

/* With the mutex. False if a leader has taken the job already. */
static bool withdraw(writer *w, const write_job *job) {
    write_job *before = NULL;
    for (write_job **link = &w->first_job; *link; before = *link, link = &before->next) {
        if (*link == job) {
            *link = job->next;
            w->last_job = w->last_job == job ? before : w->last_job;
            return true;
        }
    }
    return false;
}

static bool is_hurried(const write_job *job) {
    return job->task->deadline > 0 &&
           job->task->deadline < clock_seconds() + SHORT_DEADLINE_SECONDS;
}

/* A job cannot leave its group at its deadline, so one in a hurry joins none that may be slow. */
static bool may_share_group(const write_job *a, const write_job *b) {
    return a == b || (a->may_be_slow == b->may_be_slow &&
                      !(a->may_be_slow && (is_hurried(a) || is_hurried(b))));
}

/* With the mutex. The jobs keep their order, both those taken and those left. */
static write_job *take_group(writer *w, const write_job *leader) {
    write_job *taken = NULL;
    write_job **end = &taken;
    write_job *job = w->first_job;
    w->first_job = w->last_job = NULL;
    for (write_job *next; job; job = next) {
        next = job->next;
        job->next = NULL;
        if (may_share_group(leader, job)) {
            *end = job;
            end = &job->next;
        } else {
            enqueue(w, job);
        }
    }
    return taken;
}

status writer_submit(task *t, writer *w, write_job *job) {
    job->writer = w;
    job->task = t;
    job->is_proposed = t->runtime->replicator != NULL;
    write_job *jobs = NULL;
    pthread_mutex_lock(&w->mutex);
    enqueue(w, job);
    while (!job->is_done && must_wait(w, job)) {
        if (!task_is_over(t)) {
            struct timespec until = task_next_look(t);
            pthread_cond_timedwait(&w->changed, &w->mutex, &until);
        } else if (withdraw(w, job)) {
            job->is_done = true;
            job->result = task_check(t);
        } else {
            pthread_cond_wait(&w->changed, &w->mutex);
        }
    }
    if (!job->is_done) {
        *(job->is_proposed ? &w->is_proposing : &w->is_locked) = true;
        jobs = take_group(w, job);
    }
    pthread_mutex_unlock(&w->mutex);
    if (jobs) {
        (job->is_proposed ? propose : lead)(w, jobs);
    }
    return job->result;
}
