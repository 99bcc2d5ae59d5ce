#include "core/collection/trainer.h"

#include <stdio.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/wait.h"
#include "core/collection/collection_state.h"
#include "core/collection/training_sample.h"

#define AUTO_TYPE "graph"
/* A training that nobody asked for, and that failed, waits so many times as long as it took. */
static const double RETRY_PATIENCE = 10;

/* Stays listed while it runs, and after a failure, which clients may still ask about. */
typedef struct training {
    struct training *next;
    index_trainer *trainer;
    task task; /* holds the collection, so that `place` is never taken for another's */
    index_place place;
    task input; /* holds the snapshot and the working memory, until the training ends */
    const vector_field *field;
    bool gathers;       /* a sample from all shards, so that only what it learns is of use */
    const char *vector; /* its name, which the collection holds */
    index_settings settings;
    index_description plan;
    index_description result; /* set if it succeeds */
    _Atomic double share_done;
    bool is_automatic, is_retraining; /* the second is automatic too */
    double retry_time;
    bool ended, replaced; /* these and `waiters` are under the trainer's lock */
    status outcome;
    size_t waiters;
} training;

struct index_trainer {
    size_t auto_points;
    catalog *collections;       /* NULL unless it is open; changed under the lock */
    pthread_mutex_t installing; /* orders a cancellation against storing the result; taken first */
    pthread_mutex_t lock;
    pthread_cond_t training_ended;
    training *trainings;
};

/* An automatic training gives way to whatever a client has done to the index since it began. */
static status check_still_wanted(task *t, const training *job) {
    const snapshot *now = NULL;
    TRY(task_check(t));
    TRY(collection_local_snapshot(t, job->place.collection, &now));
    return job->is_automatic &&
                   snapshot_field_at(now, job->place.field)->attachments[ATTACHMENT_INDEX] !=
                       job->field->attachments[ATTACHMENT_INDEX]
               ? fail(t, STATUS_NOT_FOUND, "the index was replaced or removed")
               : STATUS_OK;
}

static status train_and_install(training *job) {
    task *t = &job->input;
    vector_index *index = NULL;
    span stored;
    const vector_field *rows = job->field;
    TRY(job->gathers ? training_sample_gather(t, job->place.collection, job->place.field, &rows)
                     : STATUS_OK);
    TRY(index_plan(t, rows, &job->settings, &(index_description){0}));
    TRY(index_build(t, &(index_order){rows, &job->settings, &job->share_done}, &index, &stored));
    task_mark mark = task_take_mark(t);
    status outcome = index_describe(t, index, rows, &job->result);
    task_rewind(t, mark);
    pthread_mutex_lock(&job->trainer->installing);
    outcome = outcome == STATUS_OK ? check_still_wanted(t, job) : outcome;
    if (outcome == STATUS_OK && !job->gathers) {
        outcome =
            collection_attach_index(t, job->place.collection, job->place.field, stored, index);
    } else {
        vector_index_attachment.destroy(index);
        outcome = outcome == STATUS_OK
                      ? collection_attach(t, job->place.collection, job->place.field,
                                          ATTACHMENT_INDEX, stored)
                      : outcome;
    }
    pthread_mutex_unlock(&job->trainer->installing);
    return outcome;
}

static void free_training(training *job) {
    task_finish(&job->input);
    task_finish(&job->task);
    memory_free(job);
}

/* These three need the lock held. */
static training *training_at(const index_trainer *trainer, index_place place) {
    training *job = trainer->trainings;
    while (job && (job->replaced || job->place.collection != place.collection ||
                   job->place.field != place.field)) {
        job = job->next;
    }
    return job;
}

static void retire(training *job) {
    if (job) {
        job->replaced = true;
        task_cancel(&job->input);
    }
}

static void reap(index_trainer *trainer) {
    for (training **link = &trainer->trainings; *link;) {
        training *job = *link;
        if (job->ended && job->waiters == 0 && (job->replaced || job->outcome == STATUS_OK)) {
            *link = job->next;
            free_training(job);
        } else {
            link = &job->next;
        }
    }
}

static void *run_training(void *argument) {
    training *job = argument;
    index_trainer *trainer = job->trainer;
    const char *name = collection_name(job->place.collection);
    double start = clock_seconds();
    status outcome = train_and_install(job);
    task_finish(&job->input);
    if (outcome == STATUS_OK) {
        log_write(LOG_INFO, "collection %s: its %s index is ready", name, job->plan.type);
    } else {
        log_write(outcome == STATUS_CANCELLED ? LOG_INFO : LOG_WARNING,
                  "collection %s: training stopped: %s", name, job->input.message);
    }
    pthread_mutex_lock(&trainer->lock);
    job->outcome = outcome;
    job->ended = true;
    job->retry_time = clock_seconds() + RETRY_PATIENCE * (clock_seconds() - start);
    job->replaced |= outcome == STATUS_NOT_FOUND;
    reap(trainer);
    pthread_cond_broadcast(&trainer->training_ended);
    pthread_mutex_unlock(&trainer->lock);
    return NULL;
}

static status create_training(task *t, index_trainer *trainer, index_place place, training **out) {
    training *job = memory_allocate(1, sizeof *job);
    if (!job) {
        return fail_memory(t);
    }
    *job = (training){.trainer = trainer, .place = place};
    task_start(&job->task, t->runtime);
    task_start(&job->input, t->runtime);
    job->input.backend = t->backend;
    *out = job;
    return STATUS_OK;
}

/* From the job's own snapshot. */
static status plan(task *t, training *job, const snapshot *s, const index_settings *settings) {
    job->field = snapshot_field_at(s, job->place.field)->held;
    job->vector = job->field->spec.name;
    vector_field planned = *job->field;
    size_t gathered = training_sample_rows(snapshot_field_at(s, job->place.field));
    job->gathers = gathered > 0;
    planned.live_rows = job->gathers ? gathered : planned.live_rows;
    TRY(index_plan(t, &planned, settings, &job->plan));
    job->settings = *settings;
    job->settings.type = job->plan.type;
    return STATUS_OK;
}

static status prepare(index_trainer *trainer, training *job, const index_settings *settings) {
    collection *asked = job->place.collection;
    task *t = &job->task;
    TRY(catalog_find(t, trainer->collections, collection_name(asked), &job->place.collection));
    if (job->place.collection != asked) {
        return fail(t, STATUS_NOT_FOUND, "the collection was dropped");
    }
    const snapshot *now = NULL;
    status taken = collection_local_snapshot(&job->input, asked, &now);
    TRY(taken == STATUS_OK ? taken : fail(t, taken, "%s", job->input.message));
    return plan(t, job, now, settings);
}

/* With the lock held. */
static status launch(task *t, index_trainer *trainer, training *job) {
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run_training, job);
    if (error != 0) {
        return fail(t, STATUS_BUSY, "cannot start a thread: %s", strerror(error));
    }
    pthread_detach(thread);
    retire(training_at(trainer, job->place));
    job->next = trainer->trainings;
    trainer->trainings = job;
    reap(trainer);
    return STATUS_OK;
}

/* The training goes on if the client leaves. */
static status wait_for(task *t, index_trainer *trainer, training *job, training_report *out) {
    pthread_mutex_lock(&trainer->lock);
    while (!job->ended && task_wait(t, &trainer->training_ended, &trainer->lock) == STATUS_OK) {
    }
    status outcome = job->ended ? job->outcome : task_check(t);
    if (job->ended) {
        *out = (training_report){.state = TRAINING_NONE, .description = job->result};
        t->used_cpu = job->input.used_cpu;
        t->used_gpu = job->input.used_gpu;
        task_describe(t, "training stopped: %s", job->input.message);
    }
    job->waiters--;
    reap(trainer);
    pthread_mutex_unlock(&trainer->lock);
    return outcome;
}

status trainer_start(task *t, index_trainer *trainer, index_place place,
                     const index_settings *settings, bool wait, training_report *out) {
    training *job = NULL;
    TRY(create_training(t, trainer, place, &job));
    job->waiters = wait;
    status started = prepare(trainer, job, settings);
    *out = (training_report){.state = TRAINING_RUNNING, .description = job->plan};
    if (started == STATUS_OK) {
        pthread_mutex_lock(&trainer->installing);
        pthread_mutex_lock(&trainer->lock);
        started = launch(t, trainer, job);
        pthread_mutex_unlock(&trainer->lock);
        pthread_mutex_unlock(&trainer->installing);
    } else {
        task_describe(t, "%s", job->task.message);
    }
    if (started != STATUS_OK) {
        free_training(job);
        return started;
    }
    return wait ? wait_for(t, trainer, job, out) : STATUS_OK;
}

/* With the lock held. One automatic training runs at a time, so that a start-up with many
 * collections does not need the memory for all. Sets *job to NULL if it has been taken. */
static status launch_if_free(task *t, index_trainer *trainer, training **job) {
    const training *present = training_at(trainer, (*job)->place);
    if (present && !(present->ended && (present->is_automatic || present->outcome == STATUS_OK))) {
        return STATUS_OK;
    }
    bool is_free = trainer->collections && !(present && clock_seconds() < present->retry_time);
    for (const training *other = trainer->trainings; other; other = other->next) {
        is_free &= other->ended || !other->is_automatic;
    }
    TRY(is_free ? launch(t, trainer, *job) : fail(t, STATUS_BUSY, "a training must wait its turn"));
    *job = NULL;
    return STATUS_OK;
}

static status prepare_automatic(task *t, training *job, const vector_field *field) {
    const vector_index *index = field->attachments[ATTACHMENT_INDEX];
    const snapshot *now = NULL;
    job->is_automatic = true;
    job->is_retraining = index != NULL;
    collection_retain(job->place.collection);
    TRY(task_defer(&job->task, collection_release, job->place.collection));
    TRY(collection_local_snapshot(&job->input, job->place.collection, &now));
    TRY(plan(t, job, now,
             index ? index_settings_of(index)
                   : &(index_settings){AUTO_TYPE, .recall = INDEX_USUAL_RECALL}));
    return job->field->attachments[ATTACHMENT_INDEX] == index
               ? STATUS_OK
               : fail(t, STATUS_INVALID, "the index was replaced or removed");
}

static status tend(task *t, index_trainer *trainer, collection *c) {
    const snapshot *now = NULL;
    if (t->runtime->replicator && !t->runtime->replicator->is_trainer(t)) {
        return STATUS_OK;
    }
    TRY(collection_local_snapshot(t, c, &now));
    for (size_t i = 0; i < snapshot_field_count(now); i++) {
        const vector_field *field = snapshot_field_at(now, i);
        bool is_due = index_is_wanted(field, trainer->auto_points);
        TRY(field->attachments[ATTACHMENT_INDEX] ? index_is_stale(t, field->held, &is_due)
                                                 : STATUS_OK);
        if (!is_due) {
            continue;
        }
        training *job = NULL;
        TRY(create_training(t, trainer, (index_place){c, i}, &job));
        status result = prepare_automatic(t, job, field);
        if (result == STATUS_OK) {
            pthread_mutex_lock(&trainer->lock);
            result = launch_if_free(t, trainer, &job);
            pthread_mutex_unlock(&trainer->lock);
        }
        if (job) {
            free_training(job);
        }
        TRY(result == STATUS_INVALID ? STATUS_OK : result);
    }
    return STATUS_OK;
}

static status detach(task *t, index_place place, bool *existed) {
    const snapshot *now = NULL;
    TRY(collection_local_snapshot(t, place.collection, &now));
    if (!snapshot_field_at(now, place.field)->attachments[ATTACHMENT_INDEX]) {
        return STATUS_OK;
    }
    *existed = true;
    return collection_attach_index(t, place.collection, place.field, (span){0}, NULL);
}

/* With `installing` held. */
static bool cancel(index_trainer *trainer, index_place place) {
    pthread_mutex_lock(&trainer->lock);
    training *job = training_at(trainer, place);
    bool existed = job != NULL;
    retire(job);
    reap(trainer);
    pthread_mutex_unlock(&trainer->lock);
    return existed;
}

bool trainer_cancel(index_trainer *trainer, index_place place) {
    pthread_mutex_lock(&trainer->installing);
    bool existed = cancel(trainer, place);
    pthread_mutex_unlock(&trainer->installing);
    return existed;
}

status trainer_remove(task *t, index_trainer *trainer, index_place place, bool *existed) {
    pthread_mutex_lock(&trainer->installing);
    *existed = cancel(trainer, place);
    status outcome = detach(t, place, existed);
    pthread_mutex_unlock(&trainer->installing);
    return outcome;
}

/* These two need the lock held. */
static bool is_reported(const training *job) {
    return job && !job->replaced && !job->is_retraining &&
           !(job->ended && job->outcome == STATUS_OK);
}

static void report(const training *job, training_report *out) {
    *out = (training_report){job->ended ? TRAINING_FAILED : TRAINING_RUNNING, job->plan,
                             job->share_done, false, ""};
    snprintf(out->failure, sizeof out->failure, "%s", job->ended ? job->input.message : "");
}

void trainer_report(index_trainer *trainer, index_place place, training_report *out) {
    *out = (training_report){.state = TRAINING_NONE};
    pthread_mutex_lock(&trainer->lock);
    const training *job = training_at(trainer, place);
    if (is_reported(job)) {
        report(job, out);
    } else if (job && !job->ended) {
        out->is_retraining = true;
        out->share_done = job->share_done;
    }
    pthread_mutex_unlock(&trainer->lock);
}

status trainer_list(task *t, index_trainer *trainer, const collection *c, listed_training **out,
                    size_t *count) {
    size_t most = 0;
    pthread_mutex_lock(&trainer->lock);
    for (const training *job = trainer->trainings; job; job = job->next) {
        most += job->place.collection == c;
    }
    status result = TASK_RESERVE(t, *out, most);
    *count = 0;
    for (const training *job = trainer->trainings; job && result == STATUS_OK; job = job->next) {
        if (job->place.collection == c && is_reported(job)) {
            (*out)[*count].vector = job->vector;
            report(job, &(*out)[(*count)++].report);
        }
    }
    pthread_mutex_unlock(&trainer->lock);
    return result;
}

/* A training would otherwise keep its dropped collection in memory. */
static void retire_all_of(void *listener, const collection *gone) {
    index_trainer *trainer = listener;
    pthread_mutex_lock(&trainer->lock);
    for (training *job = trainer->trainings; job; job = job->next) {
        if (!gone || job->place.collection == gone) {
            retire(job);
        }
    }
    reap(trainer);
    pthread_mutex_unlock(&trainer->lock);
}

status trainer_create(task *t, size_t auto_points, index_policy *out) {
    index_trainer *trainer = memory_allocate(1, sizeof *trainer);
    if (!trainer) {
        return fail_memory(t);
    }
    *trainer = (index_trainer){.auto_points = auto_points,
                               .installing = PTHREAD_MUTEX_INITIALIZER,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .training_ended = PTHREAD_COND_INITIALIZER};
    *out = (index_policy){auto_points, tend, trainer};
    return STATUS_OK;
}

void trainer_destroy(index_trainer *trainer) {
    memory_free(trainer);
}

void trainer_open(index_trainer *trainer, catalog *collections) {
    catalog_listen(collections, retire_all_of, trainer);
    pthread_mutex_lock(&trainer->lock);
    trainer->collections = collections;
    pthread_mutex_unlock(&trainer->lock);
}

void trainer_close(index_trainer *trainer) {
    catalog_listen(trainer->collections, NULL, NULL);
    pthread_mutex_lock(&trainer->lock);
    trainer->collections = NULL;
    pthread_mutex_unlock(&trainer->lock);
    retire_all_of(trainer, NULL);
    pthread_mutex_lock(&trainer->lock);
    while (trainer->trainings) {
        pthread_cond_wait(&trainer->training_ended, &trainer->lock);
    }
    pthread_mutex_unlock(&trainer->lock);
}
