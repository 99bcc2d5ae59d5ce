#include "core/collection/trainer.h"

#include <stdio.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/wait.h"

/* Stays listed while it runs, and after a failure, which clients may still ask about. */
typedef struct training {
    struct training *next;
    index_trainer *trainer;
    task task; /* holds the collection, so that `place` is never taken for another's */
    index_place place;
    task input; /* holds the snapshot and the working memory, until the training ends */
    const vector_field *field;
    const char *vector; /* its name, which the collection holds */
    index_settings settings;
    index_description plan;
    index_description result; /* set if it succeeds */
    _Atomic double share_done;
    bool ended, replaced; /* these and `waiters` are under the trainer's lock */
    status outcome;
    size_t waiters;
} training;

struct index_trainer {
    catalog *collections;
    pthread_mutex_t installing; /* orders a cancellation against storing the result; taken first */
    pthread_mutex_t lock;
    pthread_cond_t training_ended;
    training *trainings;
};

static status train_and_install(training *job) {
    task *t = &job->input;
    const index_kind *kind = index_kind_of(job->settings.type);
    vector_index *index = NULL;
    span stored;
    TRY(kind->build(t, job->field, &job->settings, &job->share_done, &index, &stored));
    kind->describe(index, &job->result);
    pthread_mutex_lock(&job->trainer->installing);
    status outcome = task_check(t);
    if (outcome == STATUS_OK) {
        outcome =
            collection_attach_index(t, job->place.collection, job->place.field, stored, index);
    } else {
        kind->destroy(index);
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
    job->replaced |= outcome == STATUS_NOT_FOUND;
    reap(trainer);
    pthread_cond_broadcast(&trainer->training_ended);
    pthread_mutex_unlock(&trainer->lock);
    return NULL;
}

static status prepare(index_trainer *trainer, training *job, const index_settings *settings) {
    collection *asked = job->place.collection;
    task *t = &job->task;
    TRY(catalog_find(t, trainer->collections, collection_name(asked), &job->place.collection));
    if (job->place.collection != asked) {
        return fail(t, STATUS_NOT_FOUND, "the collection was dropped");
    }
    const snapshot *now = NULL;
    status taken = collection_snapshot(&job->input, asked, &now);
    TRY(taken == STATUS_OK ? taken : fail(t, taken, "%s", job->input.message));
    job->field = snapshot_field_at(now, job->place.field);
    job->vector = job->field->spec.name;
    TRY(index_kind_of(settings->type)->plan(t, job->field, settings, &job->plan));
    job->settings = *settings;
    job->settings.type = job->plan.type;
    return STATUS_OK;
}

static status launch(task *t, index_trainer *trainer, training *job) {
    pthread_mutex_lock(&trainer->installing);
    pthread_mutex_lock(&trainer->lock);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run_training, job);
    if (error == 0) {
        pthread_detach(thread);
        retire(training_at(trainer, job->place));
        job->next = trainer->trainings;
        trainer->trainings = job;
        reap(trainer);
    }
    pthread_mutex_unlock(&trainer->lock);
    pthread_mutex_unlock(&trainer->installing);
    return error == 0 ? STATUS_OK
                      : fail(t, STATUS_BUSY, "cannot start a thread: %s", strerror(error));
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
    training *job = memory_allocate(1, sizeof *job);
    if (!job) {
        return fail_memory(t);
    }
    *job = (training){.trainer = trainer, .place = place, .waiters = wait};
    task_start(&job->task, t->runtime);
    task_start(&job->input, t->runtime);
    job->input.backend = t->backend;
    status started = prepare(trainer, job, settings);
    *out = (training_report){.state = TRAINING_RUNNING, .description = job->plan};
    started =
        started == STATUS_OK ? launch(t, trainer, job) : fail(t, started, "%s", job->task.message);
    if (started != STATUS_OK) {
        free_training(job);
        return started;
    }
    return wait ? wait_for(t, trainer, job, out) : STATUS_OK;
}

static status detach(task *t, index_place place, bool *existed) {
    const snapshot *now = NULL;
    TRY(collection_snapshot(t, place.collection, &now));
    if (!snapshot_field_at(now, place.field)->attachments[ATTACHMENT_INDEX]) {
        return STATUS_OK;
    }
    *existed = true;
    return collection_attach_index(t, place.collection, place.field, (span){0}, NULL);
}

status trainer_remove(task *t, index_trainer *trainer, index_place place, bool *existed) {
    pthread_mutex_lock(&trainer->installing);
    pthread_mutex_lock(&trainer->lock);
    training *job = training_at(trainer, place);
    *existed = job != NULL;
    retire(job);
    reap(trainer);
    pthread_mutex_unlock(&trainer->lock);
    status outcome = detach(t, place, existed);
    pthread_mutex_unlock(&trainer->installing);
    return outcome;
}

/* These two need the lock held. */
static bool is_reported(const training *job) {
    return job && !job->replaced && !(job->ended && job->outcome == STATUS_OK);
}

static void report(const training *job, training_report *out) {
    *out = (training_report){job->ended ? TRAINING_FAILED : TRAINING_RUNNING, job->plan,
                             job->share_done, ""};
    snprintf(out->failure, sizeof out->failure, "%s", job->ended ? job->input.message : "");
}

void trainer_report(index_trainer *trainer, index_place place, training_report *out) {
    *out = (training_report){.state = TRAINING_NONE};
    pthread_mutex_lock(&trainer->lock);
    const training *job = training_at(trainer, place);
    if (is_reported(job)) {
        report(job, out);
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

status trainer_open(task *t, catalog *collections, index_trainer **out) {
    index_trainer *trainer = memory_allocate(1, sizeof *trainer);
    if (!trainer) {
        return fail_memory(t);
    }
    *trainer = (index_trainer){.collections = collections,
                               .installing = PTHREAD_MUTEX_INITIALIZER,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .training_ended = PTHREAD_COND_INITIALIZER};
    catalog_listen(collections, retire_all_of, trainer);
    *out = trainer;
    return STATUS_OK;
}

void trainer_close(index_trainer *trainer) {
    catalog_listen(trainer->collections, NULL, NULL);
    retire_all_of(trainer, NULL);
    pthread_mutex_lock(&trainer->lock);
    while (trainer->trainings) {
        pthread_cond_wait(&trainer->training_ended, &trainer->lock);
    }
    pthread_mutex_unlock(&trainer->lock);
    memory_free(trainer);
}
