#include "core/index/trainer.h"

#include <stdio.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/index/ivf/index.h"

/* Stays listed while it runs, and after a failure, which clients may still ask about. */
typedef struct training {
    struct training *next;
    index_trainer *trainer;
    task task; /* holds the collection, so that `place` is never taken for another's */
    index_place place;
    task input; /* holds the snapshot and the working memory, until the training ends */
    const snapshot *snapshot;
    index_facts plan;
    index_facts result; /* set if it succeeds */
    _Atomic double share_done;
    pthread_t thread;
    bool ended, replaced; /* these and `waiters` are under the trainer's lock */
    status outcome;
    size_t waiters;
} training;

struct index_trainer {
    catalog *collections;
    pthread_mutex_t installing; /* orders a cancellation against storing the result; taken first */
    pthread_mutex_t lock;
    pthread_cond_t training_ended, closing;
    training *trainings;
    task upkeep;
    pthread_t upkeep_thread;
};

static void wait_a_second(pthread_cond_t *event, pthread_mutex_t *lock) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec++;
    pthread_cond_timedwait(event, lock, &until);
}

static status train_and_install(training *job) {
    task *t = &job->input;
    trained_index trained;
    TRY(train_index(t, job->snapshot, snapshot_field_at(job->snapshot, job->place.field),
                    &job->plan, &job->share_done, &trained));
    job->result = trained.facts;
    pthread_mutex_lock(&job->trainer->installing);
    status outcome = task_check(t);
    if (outcome == STATUS_OK) {
        outcome = install_index(t, job->place.collection, job->place.field, &trained);
    }
    pthread_mutex_unlock(&job->trainer->installing);
    return outcome;
}

static void *run_training(void *argument) {
    training *job = argument;
    const char *name = collection_name(job->place.collection);
    status outcome = train_and_install(job);
    task_finish(&job->input);
    if (outcome == STATUS_OK) {
        log_write(LOG_INFO, "collection %s: its %s index is ready", name,
                  index_type_name(job->plan.type));
    } else {
        log_write(outcome == STATUS_CANCELLED ? LOG_INFO : LOG_WARNING,
                  "collection %s: training stopped: %s", name, job->input.message);
    }
    pthread_mutex_lock(&job->trainer->lock);
    job->outcome = outcome;
    job->ended = true;
    pthread_cond_broadcast(&job->trainer->training_ended);
    pthread_mutex_unlock(&job->trainer->lock);
    return NULL;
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
            pthread_join(job->thread, NULL);
            free_training(job);
        } else {
            link = &job->next;
        }
    }
}

static status prepare(index_trainer *trainer, training *job, const index_settings *settings) {
    collection *asked = job->place.collection;
    task *t = &job->task;
    TRY(catalog_find(t, trainer->collections, collection_name(asked), &job->place.collection));
    if (job->place.collection != asked) {
        return fail(t, STATUS_NOT_FOUND, "the collection was dropped");
    }
    if (collection_snapshot(&job->input, asked, &job->snapshot) != STATUS_OK) {
        return fail_memory(t);
    }
    return plan_index(t, snapshot_field_at(job->snapshot, job->place.field), settings, &job->plan);
}

static status launch(task *t, index_trainer *trainer, training *job) {
    pthread_mutex_lock(&trainer->installing);
    pthread_mutex_lock(&trainer->lock);
    int error = pthread_create(&job->thread, NULL, run_training, job);
    if (error == 0) {
        retire(training_at(trainer, job->place));
        job->next = trainer->trainings;
        trainer->trainings = job;
    }
    pthread_mutex_unlock(&trainer->lock);
    pthread_mutex_unlock(&trainer->installing);
    return error == 0 ? STATUS_OK
                      : fail(t, STATUS_BUSY, "cannot start a thread: %s", strerror(error));
}

/* The training goes on if the client leaves. */
static status wait_for(task *t, index_trainer *trainer, training *job, training_report *out) {
    pthread_mutex_lock(&trainer->lock);
    while (!job->ended && !task_is_over(t)) {
        wait_a_second(&trainer->training_ended, &trainer->lock);
    }
    status outcome = job->ended ? job->outcome : task_check(t);
    if (job->ended) {
        *out = (training_report){.state = TRAINING_NONE, .facts = job->result};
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
    *out = (training_report){.state = TRAINING_RUNNING, .facts = job->plan};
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
    return collection_attach(t, place.collection, place.field, ATTACHMENT_INDEX, (span){0});
}

status trainer_remove(task *t, index_trainer *trainer, index_place place, bool *existed) {
    pthread_mutex_lock(&trainer->installing);
    pthread_mutex_lock(&trainer->lock);
    training *job = training_at(trainer, place);
    *existed = job != NULL;
    retire(job);
    pthread_mutex_unlock(&trainer->lock);
    status outcome = detach(t, place, existed);
    pthread_mutex_unlock(&trainer->installing);
    return outcome;
}

void trainer_report(index_trainer *trainer, index_place place, training_report *out) {
    *out = (training_report){.state = TRAINING_NONE};
    pthread_mutex_lock(&trainer->lock);
    const training *job = training_at(trainer, place);
    if (job && !(job->ended && job->outcome == STATUS_OK)) {
        out->state = job->ended ? TRAINING_FAILED : TRAINING_RUNNING;
        out->facts = job->plan;
        out->share_done = job->share_done;
        snprintf(out->failure, sizeof out->failure, "%s", job->ended ? job->input.message : "");
    }
    pthread_mutex_unlock(&trainer->lock);
}

static status encode_new_rows(task *t, catalog *collections, const char *name) {
    collection *c = NULL;
    const snapshot *now = NULL;
    TRY(catalog_find(t, collections, name, &c));
    TRY(collection_snapshot(t, c, &now));
    for (size_t i = 0; i < snapshot_field_count(now); i++) {
        const vector_field *field = snapshot_field_at(now, i);
        inverted_lists *lists = NULL;
        if (field->attachments[ATTACHMENT_INDEX]) {
            TRY(index_catch_up(t, field->attachments[ATTACHMENT_INDEX], field->view, (progress){0},
                               &lists));
        }
    }
    return STATUS_OK;
}

/* A failure loses nothing: searches stay exact until a later round succeeds. */
static void keep_up(index_trainer *trainer) {
    task *t = &trainer->upkeep;
    catalog_entry *entries = NULL;
    size_t count = 0;
    bool listed = catalog_list(t, trainer->collections, &entries, &count) == STATUS_OK;
    task_mark mark = task_take_mark(t);
    for (size_t i = 0; listed && i < count; i++) {
        if (!entries[i].damage &&
            encode_new_rows(t, trainer->collections, entries[i].name) != STATUS_OK) {
            log_write(LOG_DEBUG, "collection %s: encoding stopped: %s", entries[i].name,
                      t->message);
        }
        task_rewind(t, mark);
    }
    task_finish(t);
}

/* With the lock held. A training would otherwise keep its dropped collection in memory. */
static void retire_dropped(index_trainer *trainer) {
    for (training *job = trainer->trainings; job; job = job->next) {
        collection *listed = NULL;
        status found = catalog_find(&trainer->upkeep, trainer->collections,
                                    collection_name(job->place.collection), &listed);
        if (found == STATUS_NOT_FOUND || (found == STATUS_OK && listed != job->place.collection)) {
            retire(job);
        }
    }
}

static void *run_upkeep(void *argument) {
    index_trainer *trainer = argument;
    pthread_mutex_lock(&trainer->lock);
    while (!task_is_over(&trainer->upkeep)) {
        wait_a_second(&trainer->closing, &trainer->lock);
        retire_dropped(trainer);
        reap(trainer);
        pthread_mutex_unlock(&trainer->lock);
        keep_up(trainer);
        pthread_mutex_lock(&trainer->lock);
    }
    pthread_mutex_unlock(&trainer->lock);
    return NULL;
}

status trainer_open(task *t, catalog *collections, index_trainer **out) {
    index_trainer *trainer = memory_allocate(1, sizeof *trainer);
    if (!trainer) {
        return fail_memory(t);
    }
    *trainer = (index_trainer){.collections = collections,
                               .installing = PTHREAD_MUTEX_INITIALIZER,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .training_ended = PTHREAD_COND_INITIALIZER,
                               .closing = PTHREAD_COND_INITIALIZER};
    task_start(&trainer->upkeep, t->runtime);
    keep_up(trainer);
    int error = pthread_create(&trainer->upkeep_thread, NULL, run_upkeep, trainer);
    if (error != 0) {
        memory_free(trainer);
        return fail(t, STATUS_NO_MEMORY, "cannot start a thread: %s", strerror(error));
    }
    *out = trainer;
    return STATUS_OK;
}

void trainer_close(index_trainer *trainer) {
    pthread_mutex_lock(&trainer->lock);
    task_cancel(&trainer->upkeep);
    pthread_cond_signal(&trainer->closing);
    for (training *job = trainer->trainings; job; job = job->next) {
        retire(job);
    }
    for (reap(trainer); trainer->trainings; reap(trainer)) {
        wait_a_second(&trainer->training_ended, &trainer->lock);
    }
    pthread_mutex_unlock(&trainer->lock);
    pthread_join(trainer->upkeep_thread, NULL);
    memory_free(trainer);
}
