#include "core/compute/reclaimer.h"

#include <pthread.h>

#include "core/base/memory.h"

struct reclaimer {
    const backend *device;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    garbage *queued;
    bool stopping;
};

static garbage *take_one(reclaimer *r) {
    pthread_mutex_lock(&r->lock);
    garbage *record = r->queued;
    r->queued = record ? record->next : NULL;
    pthread_mutex_unlock(&r->lock);
    return record;
}

void reclaimer_drain(reclaimer *r) {
    for (garbage *record; (record = take_one(r));) {
        if (record->memory) {
            r->device->release(record->memory);
        }
        memory_free(record);
    }
}

static void *reclaim(void *context) {
    reclaimer *r = context;
    for (bool stopping = false; !stopping; reclaimer_drain(r)) {
        pthread_mutex_lock(&r->lock);
        while (!r->queued && !r->stopping) {
            pthread_cond_wait(&r->changed, &r->lock);
        }
        stopping = r->stopping;
        pthread_mutex_unlock(&r->lock);
    }
    return NULL;
}

status reclaimer_start(task *t, const backend *device, reclaimer **out) {
    reclaimer *r = memory_allocate_zeroed(1, sizeof *r);
    if (!r) {
        return fail_memory(t);
    }
    r->device = device;
    pthread_mutex_init(&r->lock, NULL);
    pthread_cond_init(&r->changed, NULL);
    int error = pthread_create(&r->thread, NULL, reclaim, r);
    if (error != 0) {
        memory_free(r);
        return fail(t, STATUS_NO_MEMORY, "a thread could not be started: %s", strerror(error));
    }
    *out = r;
    return STATUS_OK;
}

void reclaimer_stop(reclaimer *r) {
    pthread_mutex_lock(&r->lock);
    r->stopping = true;
    pthread_cond_signal(&r->changed);
    pthread_mutex_unlock(&r->lock);
    pthread_join(r->thread, NULL);
    memory_free(r);
}

void reclaimer_add(reclaimer *r, garbage *record) {
    pthread_mutex_lock(&r->lock);
    record->next = r->queued;
    r->queued = record;
    pthread_cond_signal(&r->changed);
    pthread_mutex_unlock(&r->lock);
}
