/* Group commit: stage in memory, make the snapshot, commit to disk, publish, acknowledge.
 * Whatever can fail comes before the commit, and is undone by a rollback. */
#include "core/collection/collection_state.h"

typedef struct logged_record {
    struct logged_record *next;
    sealed_record record;
} logged_record;

typedef struct {
    collection *collection;
    write_job *jobs;
    uint64_t version, sequence;
    bool has_records, is_visible;
} group;

void turn_take(collection *c) {
    pthread_mutex_lock(&c->lock);
    c->turn_waiters++;
    while (c->is_turn_taken) {
        pthread_cond_wait(&c->changed, &c->lock);
    }
    c->turn_waiters--;
    c->is_turn_taken = true;
    pthread_mutex_unlock(&c->lock);
}

static void end_turn(collection *c, write_job *finished) {
    c->generation->filtered_slots = 0;
    c->disk_bytes = c->db ? database_disk_bytes(c->db) : 0;
    pthread_mutex_lock(&c->lock);
    for (write_job *job = finished; job; job = job->next) {
        job->is_done = true;
    }
    compaction_consider(c);
    c->is_turn_taken = false;
    pthread_cond_broadcast(&c->changed);
    pthread_mutex_unlock(&c->lock);
}

void turn_give_back(collection *c) {
    end_turn(c, NULL);
}

status turn_check(task *t, const collection *c) {
    if (!c->db) {
        return fail(t, STATUS_NOT_FOUND, "collection \"%s\" was dropped or replaced", c->name);
    }
    return STATUS_OK;
}

const snapshot *turn_publish(collection *c, const snapshot *s) {
    pthread_mutex_lock(&c->lock);
    const snapshot *before = c->current;
    c->current = s;
    pthread_mutex_unlock(&c->lock);
    return before;
}

status writer_log(task *t, write_job *job, const sealed_record *r) {
    logged_record *logged = NULL;
    TRY(TASK_NEW(t, logged, 1));
    logged->record = *r;
    logged->record.version = job->version;
    *(job->last_record ? &job->last_record->next : &job->first_record) = logged;
    job->last_record = logged;
    return STATUS_OK;
}

/* The job's own thread is waiting, so its task is ours to use. */
static status stage_job(group *g, write_job *job) {
    task *t = job->task;
    generation *contents = g->collection->generation;
    generation_mark mark;
    TRY(task_check(t));
    TRY(generation_take_mark(t, contents, &mark));
    job->version = g->version + !job->is_hidden;
    status result = job->stage(t, job);
    if (result != STATUS_OK) {
        generation_roll_back(contents, &mark);
        return result;
    }
    if (job->first_record) {
        g->version = job->version;
        g->has_records = true;
        g->is_visible |= !job->is_hidden;
    } else {
        job->version = g->version;
    }
    return STATUS_OK;
}

static status write_records(task *t, database *db, void *context) {
    group *g = context;
    for (write_job *job = g->jobs; job; job = job->next) {
        const logged_record *logged = job->result == STATUS_OK ? job->first_record : NULL;
        for (; logged; logged = logged->next) {
            TRY(collection_file_append(t, db, ++g->sequence, &logged->record));
        }
    }
    return STATUS_OK;
}

/* *published is a reference to the new snapshot, if there is one. */
static status commit_group(task *t, collection *c, write_job *jobs, const snapshot **published) {
    generation_mark mark;
    TRY(turn_check(t, c));
    TRY(generation_take_mark(t, c->generation, &mark));
    group g = {c, jobs, c->version, c->sequence, false, false};
    for (write_job *job = jobs; job; job = job->next) {
        job->result = stage_job(&g, job);
    }
    snapshot *next = NULL;
    status result = g.is_visible ? snapshot_create(t, c->generation, &c->parts, &next) : STATUS_OK;
    if (result == STATUS_OK && g.has_records) {
        result = (g.is_visible ? database_transact : database_transact_unsynced)(t, c->db,
                                                                                 write_records, &g);
    }
    if (result != STATUS_OK) {
        snapshot_release(next);
        generation_roll_back(c->generation, &mark);
        return result;
    }
    c->version = g.version;
    c->sequence = g.sequence;
    if (next) {
        snapshot_retain(next);
        snapshot_release(turn_publish(c, next));
        *published = next;
    }
    return STATUS_OK;
}

/* The group's work has a task of its own, so that no one client's deadline can fail it. */
static void lead(collection *c, write_job *jobs) {
    task own;
    task_start(&own, c->runtime);
    const snapshot *published = NULL;
    status result = commit_group(&own, c, jobs, &published);
    for (write_job *job = jobs; job && result != STATUS_OK; job = job->next) {
        job->result = fail(job->task, result, "%s", own.message);
    }
    if (published) {
        forget_failed_imports(c);
    }
    end_turn(c, jobs);
    if (published) {
        snapshot_warm(&own, published);
        snapshot_release(published);
    }
    task_finish(&own);
}

status writer_submit(task *t, collection *c, write_job *job) {
    job->collection = c;
    job->task = t;
    write_job *jobs = NULL;
    pthread_mutex_lock(&c->lock);
    *(c->last_job ? &c->last_job->next : &c->first_job) = job;
    c->last_job = job;
    while (!job->is_done && (c->is_turn_taken || c->turn_waiters > 0)) {
        pthread_cond_wait(&c->changed, &c->lock);
    }
    if (!job->is_done) {
        c->is_turn_taken = true;
        jobs = c->first_job;
        c->first_job = c->last_job = NULL;
    }
    pthread_mutex_unlock(&c->lock);
    if (jobs) {
        lead(c, jobs);
    }
    return job->result;
}
