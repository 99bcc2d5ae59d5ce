#include "server/status/jobs.h"

#include <pthread.h>
#include <sys/queue.h>

#include "core/base/clock.h"

typedef struct listed_job {
    LIST_ENTRY(listed_job) link;
    job_list *list;
    const char *type, *collection;
    double started;
    size_t total;
    _Atomic size_t done;
} listed_job;

struct job_list {
    pthread_mutex_t lock;
    LIST_HEAD(, listed_job) running;
};

status job_list_create(task *t, job_list **out) {
    TRY(TASK_RESERVE(t, *out, 1));
    **out = (job_list){.lock = PTHREAD_MUTEX_INITIALIZER};
    return STATUS_OK;
}

static void remove_job(void *object) {
    listed_job *ended = object;
    pthread_mutex_lock(&ended->list->lock);
    LIST_REMOVE(ended, link);
    pthread_mutex_unlock(&ended->list->lock);
}

status job_list_add(task *t, job_list *jobs, const char *type, const char *collection, size_t total,
                    _Atomic size_t **done) {
    listed_job *added = NULL;
    TRY(TASK_RESERVE(t, added, 1));
    *added = (listed_job){.list = jobs,
                          .type = type,
                          .collection = collection,
                          .started = clock_seconds(),
                          .total = total};
    *done = &added->done;
    pthread_mutex_lock(&jobs->lock);
    LIST_INSERT_HEAD(&jobs->running, added, link);
    pthread_mutex_unlock(&jobs->lock);
    return task_defer(t, remove_job, added);
}

static void put_job(document *d, cJSON *to, const listed_job *job) {
    size_t done = job->done;
    document_string(d, to, "type", job->type);
    document_string(d, to, "collection", job->collection);
    document_u64(d, to, "done", done);
    document_u64(d, to, "total", job->total);
    document_float(d, to, "progress", job->total ? (float)done / (float)job->total : 1);
    document_float(d, to, "seconds", (float)(clock_seconds() - job->started));
}

void job_list_put(job_list *jobs, document *d, cJSON *array) {
    pthread_mutex_lock(&jobs->lock);
    for (const listed_job *job = LIST_FIRST(&jobs->running); job; job = LIST_NEXT(job, link)) {
        put_job(d, document_object(d, array, NULL), job);
    }
    pthread_mutex_unlock(&jobs->lock);
}
