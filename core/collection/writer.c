/* Group commit: stage in memory, make the snapshot, commit to disk, publish, acknowledge.
 * Whatever can fail comes before the commit, and is undone by a rollback. */
#include "core/collection/writer.h"

#include "core/base/wait.h"
#include "core/collection/compaction.h"
#include "core/segment/apply.h"

enum { SHORT_DEADLINE_SECONDS = 60 };

typedef struct logged_record {
    struct logged_record *next;
    packed_record record;
    shared **place; /* of a part, which holds the new object until the record is undone */
    shared *other;  /* the object that the place does not hold; it goes with the job's task */
} logged_record;

typedef struct {
    contents *contents;
    write_job *jobs;
    uint64_t version, sequence;
    size_t bytes;
    bool has_records;
} group;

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

static void unlock_after(writer *w, write_job *finished) {
    if (w->contents) {
        w->contents->generation->filtered_slots = 0;
    }
    w->on_unlock(w);
    pthread_mutex_lock(&w->mutex);
    for (write_job *job = finished; job; job = job->next) {
        job->is_done = true;
    }
    w->is_locked = false;
    pthread_cond_broadcast(&w->changed);
    pthread_mutex_unlock(&w->mutex);
}

void writer_unlock(writer *w) {
    unlock_after(w, NULL);
}

static status check_writable(task *t, const writer *w) {
    return w->contents ? check_sound(t, w, w->current) : fail_dropped(t, w);
}

status writer_run(task *t, writer *w, locked_step *step, void *context) {
    TRY(writer_lock(t, w));
    status result = check_writable(t, w);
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

static void add_record(write_job *job, logged_record *logged) {
    *(job->last_record ? &job->last_record->next : &job->first_record) = logged;
    job->last_record = logged;
}

status writer_apply(task *t, write_job *job, record r) {
    const contents *c = job->writer->contents;
    logged_record *logged = NULL;
    r.version = job->version;
    TRY(apply_record(t, c->generation, &r));
    TRY(TASK_NEW(t, logged, 1));
    TRY(record_pack(t, c->layout, &r, &logged->record));
    add_record(job, logged);
    return STATUS_OK;
}

static void release_other(void *logged) {
    shared_release(((logged_record *)logged)->other);
}

static void swap_part(logged_record *logged) {
    shared *held = *logged->place;
    *logged->place = logged->other;
    logged->other = held;
}

status writer_replace_part(task *t, write_job *job, size_t part, span bytes, shared *loaded) {
    contents *c = job->writer->contents;
    logged_record *logged = task_allocate(t, 1, sizeof *logged);
    if (!logged) {
        shared_release(loaded);
        return STATUS_NO_MEMORY;
    }
    *logged = (logged_record){.record = {.part = part, .part_bytes = bytes}, .other = loaded};
    TRY(task_defer(t, release_other, logged));
    TRY(parts_place_of(t, &c->parts, c->layout, part, &logged->place));
    swap_part(logged);
    add_record(job, logged);
    return STATUS_OK;
}

/* The latest first. A job replaces one part at most, as its last step. */
static void undo_parts(const write_job *job) {
    if (job) {
        undo_parts(job->next);
        if (job->result == STATUS_OK && job->last_record && job->last_record->place) {
            swap_part(job->last_record);
        }
    }
}

/* The job's own thread is waiting, so its task is ours to use. */
static status stage_job(group *g, write_job *job) {
    task *t = job->task;
    generation *tail = g->contents->generation;
    generation_mark mark;
    TRY(task_check(t));
    TRY(generation_take_mark(t, tail, &mark));
    job->version = g->version + 1;
    status result = job->stage(t, job);
    if (result != STATUS_OK) {
        generation_roll_back(tail, &mark);
        return result;
    }
    g->has_records |= job->first_record != NULL;
    g->version += job->first_record && !job->first_record->place;
    job->version = g->version;
    return STATUS_OK;
}

static status write_records(task *t, database *db, void *context) {
    group *g = context;
    for (write_job *job = g->jobs; job; job = job->next) {
        const logged_record *logged = job->result == STATUS_OK ? job->first_record : NULL;
        for (; logged; logged = logged->next) {
            const packed_record *r = &logged->record;
            TRY(collection_file_append(t, db, &g->sequence, r));
            g->bytes += r->changes.size + r->payloads.size + r->cells.size + r->part_bytes.size;
        }
    }
    return STATUS_OK;
}

static status store_group(task *t, writer *w, group *g, snapshot **next) {
    /* Staging has read the segments. */
    TRY(check_sound(t, w, w->current));
    if (!g->has_records) {
        return STATUS_OK;
    }
    TRY(contents_snapshot(t, g->contents, next));
    return database_transact(t, g->contents->db, write_records, g);
}

static status commit_group(task *t, writer *w, write_job *jobs) {
    TRY(check_writable(t, w));
    /* The background is behind, so this write waits for a seal. It goes on even if that fails. */
    if (seal_urgency(w->contents->generation) >= 2) {
        (void)writer_seal(t, w);
    }
    contents *c = w->contents;
    generation_mark mark;
    TRY(generation_take_mark(t, c->generation, &mark));
    group g = {c, jobs, c->version, c->sequence, 0, false};
    for (write_job *job = jobs; job; job = job->next) {
        job->result = stage_job(&g, job);
    }
    snapshot *next = NULL;
    status result = store_group(t, w, &g, &next);
    if (result != STATUS_OK) {
        snapshot_release(next);
        generation_roll_back(c->generation, &mark);
        undo_parts(jobs);
        return result;
    }
    c->version = g.version;
    c->sequence = g.sequence;
    c->written_bytes += g.bytes;
    if (next) {
        writer_publish(w, next);
    }
    return STATUS_OK;
}

/* The group's work has a task of its own, so that no one client's deadline can fail it. */
static void lead(writer *w, write_job *jobs) {
    task own;
    task_start(&own, w->runtime);
    status result = commit_group(&own, w, jobs);
    for (write_job *job = jobs; job && result != STATUS_OK; job = job->next) {
        job->result = fail(job->task, result, "%s", own.message);
    }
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
    write_job *jobs = NULL;
    pthread_mutex_lock(&w->mutex);
    enqueue(w, job);
    while (!job->is_done && (w->is_locked || w->lock_waiters > 0)) {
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
        w->is_locked = true;
        jobs = take_group(w, job);
    }
    pthread_mutex_unlock(&w->mutex);
    if (jobs) {
        lead(w, jobs);
    }
    return job->result;
}
