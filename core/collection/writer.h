/* The one way to change a collection, and where its readers find it.
 *
 * Whichever thread holds the writer lock commits every job that has queued in one transaction, so
 * an idle collection adds no hand-over and a busy one shares each sync among many writes. In a
 * cluster the group is proposed to the log instead, and each node commits it from there. */
#pragma once

#include "core/collection/contents.h"

typedef struct write_job write_job;

typedef struct writer {
    const char *name;
    const runtime *runtime;
    /* With the writer lock, each time that it is about to be let go. */
    void (*on_unlock)(struct writer *w);

    /* Only ever held for a moment. It guards the rest of this paragraph. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    const snapshot *current; /* changed only with the writer lock, whose holder reads it freely */
    bool is_locked, is_proposing;
    size_t lock_waiters;
    write_job *first_job, *last_job;

    /* With the writer lock. */
    contents *contents; /* NULL while the collection is not loaded, and once it is dropped */
} writer;

void writer_start(writer *w, const char *name, const runtime *shared, void (*on_unlock)(writer *));
void writer_finish(writer *w);

/* Any thread. The snapshot lasts as long as the task. */
status writer_snapshot(task *t, writer *w, const snapshot **out);

/* Waits until the task is over, and no longer. */
status writer_lock(task *t, writer *w);
/* For what must not fail. */
void writer_lock_surely(writer *w);
bool writer_try_lock(writer *w);
void writer_unlock(writer *w);

/* With the writer lock. Fails if the collection has been dropped or is damaged. */
status writer_check(task *t, const writer *w);
/* Runs `step` with the writer lock, unless the collection has been dropped or is damaged. */
typedef status locked_step(task *t, writer *w, void *context);
status writer_run(task *t, writer *w, locked_step *step, void *context);

/* With the writer lock. Takes the caller's reference. */
void writer_publish(writer *w, const snapshot *s);
/* With the writer lock. Seals the tail, unless the log is empty. */
status writer_seal(task *t, writer *w);

struct write_job {
    /* Runs with the writer lock, perhaps on another thread. Changes the tail, and logs how. In a
     * cluster it may be undone and run again. */
    status (*stage)(task *t, write_job *job);
    void *context;
    bool may_be_slow; /* far beyond its size, as a filter can be */

    writer *writer;
    uint64_t version;
    task *task;
    task_mark before; /* it was last staged */
    bool is_proposed;
    struct logged_record *first_record, *last_record;
    status result;
    bool is_done;
    write_job *next;
};

/* Returns once the job is on disk and visible, or has failed and changed nothing. */
status writer_submit(task *t, writer *w, write_job *job);
/* From stage(): applies a record of the whole collection, under the job's version, and logs it. */
status writer_apply(task *t, write_job *job, record r);
/* From stage(): the same for a part's new bytes. Takes `loaded`, which is what they hold. */
status writer_replace_part(task *t, write_job *job, size_t part, span bytes, shared *loaded);
