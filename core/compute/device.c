#include "core/compute/device.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

#include "core/base/clock.h"
#include "core/base/memory.h"
#include "core/compute/module.h"

/* Enough for a short query to pass long jobs; each stream holds its scratch memory for good. */
enum { STREAMS = 4 };
static const double PRESET_STUCK_SECONDS = 30;
/* The driver, cuBLAS and other programs get the rest. */
static const double PRESET_SHARE_OF_FREE_MEMORY = 0.9;

typedef struct {
    device *device;
    stream *stream;
    _Atomic double busy_since; /* zero when idle; changed under the device's lock */
} stream_slot;

struct device {
    const backend *backend;
    device_description description;
    residency *residency;
    double stuck_seconds;
    pthread_mutex_t lock;
    pthread_cond_t stream_freed;
    stream_slot streams[STREAMS];
};

static status start(task *t, device *d, const compute_options *options,
                    compute_counters *counters) {
    TRY(module_load(t, options->module, &d->backend));
    TRY(d->backend->open(t, &d->description));
    for (size_t i = 0; i < STREAMS; i++) {
        d->streams[i].device = d;
        TRY(d->backend->create_stream(t, &d->streams[i].stream));
    }
    /* Asked again, because the streams have taken their share since. */
    TRY(d->backend->open(t, &d->description));
    size_t most = (size_t)((double)d->description.free_bytes * PRESET_SHARE_OF_FREE_MEMORY);
    residency_options kept = {.device = d->backend,
                              .budget = options->gpu_budget ? options->gpu_budget : most,
                              .page_bytes = d->description.page_bytes,
                              .stuck_seconds = d->stuck_seconds,
                              .counters = counters};
    return residency_create(t, &kept, &d->residency);
}

status device_open(task *t, const compute_options *options, compute_counters *counters,
                   device **out) {
    device *d = memory_allocate_zeroed(1, sizeof *d);
    if (!d) {
        return fail_memory(t);
    }
    d->stuck_seconds = options->stuck_seconds > 0 ? options->stuck_seconds : PRESET_STUCK_SECONDS;
    pthread_mutex_init(&d->lock, NULL);
    pthread_cond_init(&d->stream_freed, NULL);
    status started = start(t, d, options, counters);
    if (started != STATUS_OK) {
        device_close(d);
        return started;
    }
    *out = d;
    return STATUS_OK;
}

void device_close(device *d) {
    if (!d) {
        return;
    }
    residency_destroy(d->residency);
    for (size_t i = 0; i < STREAMS && d->streams[i].stream; i++) {
        d->backend->destroy_stream(d->streams[i].stream);
    }
    memory_free(d);
}

const char *device_name(const device *d) {
    return d->description.name;
}

residency *device_residency(const device *d) {
    return d->residency;
}

double device_stuck_seconds(const device *d) {
    double longest = 0;
    for (size_t i = 0; i < STREAMS; i++) {
        double since = d->streams[i].busy_since;
        longest = since > 0 ? fmax(longest, clock_seconds() - since) : longest;
    }
    return longest > d->stuck_seconds ? longest : 0;
}

static stream_slot *idle_stream(device *d) {
    for (size_t i = 0; i < STREAMS; i++) {
        if (d->streams[i].busy_since == 0) {
            return &d->streams[i];
        }
    }
    return NULL;
}

static void give_back(void *taken) {
    stream_slot *slot = taken;
    pthread_mutex_lock(&slot->device->lock);
    slot->busy_since = 0;
    pthread_cond_signal(&slot->device->stream_freed);
    pthread_mutex_unlock(&slot->device->lock);
}

/* The stream is the task's until it rewinds. The wait ends each second to look for stuck calls. */
static status take_stream(task *t, device *d, bool waits, stream **out) {
    stream_slot *slot = NULL;
    pthread_mutex_lock(&d->lock);
    while (!(slot = idle_stream(d)) && waits && device_stuck_seconds(d) == 0) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec++;
        pthread_cond_timedwait(&d->stream_freed, &d->lock, &until);
    }
    if (slot) {
        slot->busy_since = clock_seconds();
    }
    pthread_mutex_unlock(&d->lock);
    if (!slot) {
        return fail(t, STATUS_BUSY, "the GPU is busy with earlier calls");
    }
    *out = slot->stream;
    return task_defer(t, give_back, slot);
}

static status place(task *t, device *d, kernel_call *call, residency_policy policy) {
    TRY(take_stream(t, d, policy == RESIDENCY_EVICT, &call->stream));
    return residency_pin(t, d->residency, call, policy, &call->blocks);
}

status device_run(task *t, device *d, const kernel_call *call) {
    task_mark mark = task_take_mark(t);
    kernel_call placed = *call;
    status result = place(t, d, &placed, RESIDENCY_EVICT);
    if (result == STATUS_OK) {
        result = d->backend->run(t, &placed);
    }
    task_rewind(t, mark);
    return result;
}

status device_load(task *t, device *d, const block *blocks, size_t count) {
    task_mark mark = task_take_mark(t);
    kernel_call call = {.blocks = blocks, .block_count = count};
    status result = place(t, d, &call, RESIDENCY_KEEP_OTHERS);
    task_rewind(t, mark);
    return result;
}
