#include "core/compute/compute.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/compute/batcher.h"
#include "core/compute/device.h"
#include "core/cpu/cpu.h"

/* More long CPU calls at once would only share the cores with the socket loop, and hold scratch. */
enum { MOST_LONG_CALLS = 8 };
static const double LONG_FROM_SECONDS = 1e-3;

struct compute {
    device *device; /* NULL without a GPU */
    bool prefers_gpu;
    size_t waived_budget;
    atomic_bool faulted;
    compute_choices choices;
    call_interceptor *interceptor;
    void *interceptor_context;
    pthread_mutex_t reason_lock;
    char reason[sizeof((compute_health *)0)->reason];
    sem_t long_calls_left;
    batcher batches;
    compute_counters counters;
};

const char *operation_name(operation op) {
#define OPERATION_NAME(NAME, name) [OP_##NAME] = #name,
    static const char *const names[OP_COUNT] = {OPERATIONS(OPERATION_NAME)};
    return names[op];
}

bool operation_has_twins(operation op) {
#define OR_IS(NAME) || op == OP_##NAME
    return op == OP_COUNT TWINNED_OPERATIONS(OR_IS);
}

const char *twin_name(twin which) {
    return which == TWIN_TENSOR ? "tensor" : "plain";
}

const char *fallback_reason_name(fallback_reason reason) {
    return reason == FALLBACK_MEMORY ? "out_of_memory" : "device_fault";
}

/* The first reason is the cause; later ones are usually its echoes. */
static void keep_reason(compute *c, const char *what, const char *why) {
    pthread_mutex_lock(&c->reason_lock);
    if (!c->reason[0]) {
        snprintf(c->reason, sizeof c->reason, "%.100s%.400s", what, why);
    }
    pthread_mutex_unlock(&c->reason_lock);
}

status compute_open(task *t, const compute_options *options, compute **out) {
    compute *c = memory_allocate_zeroed(1, sizeof *c);
    if (!c) {
        return fail_memory(t);
    }
    pthread_mutex_init(&c->reason_lock, NULL);
    sem_init(&c->long_calls_left, 0, MOST_LONG_CALLS);
    batcher_start(&c->batches);
    c->prefers_gpu = options->backend == BACKEND_GPU;
    if (options->backend == BACKEND_CPU) {
        keep_reason(c, "", "the setting backend is cpu");
    } else if (device_open(t, options, &c->counters, &c->device) != STATUS_OK) {
        if (c->prefers_gpu) {
            compute_close(c);
            return fail_within(t, STATUS_DEVICE_FAULT, "the setting backend is gpu");
        }
        keep_reason(c, "", t->message);
    }
    *out = c;
    return STATUS_OK;
}

void compute_close(compute *c) {
    if (c) {
        device_close(c->device);
        memory_free(c);
    }
}

batcher *compute_batcher(compute *c) {
    return &c->batches;
}

compute_choices *compute_choices_of(compute *c) {
    return &c->choices;
}

bool compute_prefers_gpu(const compute *c) {
    return c->prefers_gpu;
}

static void restore_budget(void *dispatcher) {
    compute *c = dispatcher;
    residency_set_budget(device_residency(c->device), c->waived_budget);
}

status compute_waive_budget(task *t) {
    compute *c = t->runtime->compute;
    if (!c->device) {
        return STATUS_OK;
    }
    c->waived_budget = residency_budget(device_residency(c->device));
    residency_set_budget(device_residency(c->device), SIZE_MAX / 2);
    return task_defer(t, restore_budget, c);
}

void compute_intercept(compute *c, call_interceptor *run, void *context) {
    c->interceptor = run;
    c->interceptor_context = context;
}

void compute_disable(compute *c, operation op, const char *reason) {
    char what[100];
    snprintf(what, sizeof what, "%s runs on the CPU: ", operation_name(op));
    keep_reason(c, what, reason);
    c->choices.of[op].is_disabled = true;
    log_write(LOG_WARNING, "%s%s", what, reason);
}

void compute_read_health(compute *c, compute_health *out) {
    *out = (compute_health){0};
    pthread_mutex_lock(&c->reason_lock);
    memcpy(out->reason, c->reason, sizeof out->reason);
    pthread_mutex_unlock(&c->reason_lock);
    if (!c->device) {
        return;
    }
    double stuck = device_stuck_seconds(c->device);
    if (stuck > 0) {
        snprintf(out->reason, sizeof out->reason, "a GPU call has been stuck for %.1f seconds",
                 stuck);
    }
    for (operation op = 0; op < OP_COUNT; op++) {
        out->on_gpu |= !c->choices.of[op].is_disabled && !c->faulted && stuck == 0;
    }
    out->degraded = out->reason[0] != '\0';
    snprintf(out->device, sizeof out->device, "%s", device_name(c->device));
    out->gpu_bytes = residency_bytes(device_residency(c->device));
    out->gpu_budget = residency_budget(device_residency(c->device));
}

static bool gpu_is_working(const compute *c) {
    return c->device && !c->faulted && device_stuck_seconds(c->device) == 0;
}

static void notice_fault(compute *c, const task *t, status result) {
    if (result == STATUS_DEVICE_FAULT && !c->faulted) {
        keep_reason(c, "the GPU failed, and is out of use until a restart: ", t->message);
        c->faulted = true;
        log_write(LOG_ERROR, "the GPU failed, and is out of use until a restart: %s", t->message);
    }
}

static void count_call(operation_counters *counters, const kernel_call *call, double start) {
    histogram_add(&counters[call->op].seconds, clock_seconds() - start);
    histogram_add(&counters[call->op].batch, (double)max_size(call->queries, 1));
}

static status run_on_gpu(task *t, compute *c, const kernel_call *call) {
    double start = clock_seconds();
    status result = device_run(t, c->device, call);
    notice_fault(c, t, result);
    TRY(result);
    count_call(c->counters.gpu, call, start);
    t->used_gpu = true;
    return STATUS_OK;
}

static status run_on_cpu(task *t, compute *c, const kernel_call *call) {
    bool is_long = call->cpu_seconds >= LONG_FROM_SECONDS;
    while (is_long && sem_wait(&c->long_calls_left) != 0 && errno == EINTR) {
    }
    double start = clock_seconds();
    task_mark mark = task_take_mark(t);
    status result = task_is_over(t) ? task_check(t) : cpu_run(t, call);
    task_rewind(t, mark);
    if (is_long) {
        sem_post(&c->long_calls_left);
    }
    TRY(result);
    count_call(c->counters.cpu, call, start);
    t->used_cpu = true;
    return STATUS_OK;
}

static status refuse_without_gpu(task *t, compute *c) {
    compute_health health;
    compute_read_health(c, &health);
    return fail(t, STATUS_BUSY, "backend=gpu cannot be served: %s", health.reason);
}

status compute_run_on(task *t, const kernel_call *call, backend_choice where) {
    compute *c = t->runtime->compute;
    if (where == BACKEND_CPU) {
        return run_on_cpu(t, c, call);
    }
    return gpu_is_working(c) ? run_on_gpu(t, c, call) : refuse_without_gpu(t, c);
}

status compute_run(task *t, const kernel_call *call) {
    compute *c = t->runtime->compute;
    TRY(task_check(t));
    if (c->interceptor) {
        return c->interceptor(t, call, c->interceptor_context);
    }
    const operation_choice *choice = &c->choices.of[call->op];
    kernel_call chosen = *call;
    chosen.twin = choice->twin;
    bool available = t->backend != BACKEND_CPU && gpu_is_working(c) && !choice->is_disabled;
    if (t->backend == BACKEND_GPU) {
        return available ? run_on_gpu(t, c, &chosen) : refuse_without_gpu(t, c);
    }
    if (available && (c->prefers_gpu || call->cpu_seconds >= choice->gpu_from_seconds)) {
        status result = run_on_gpu(t, c, &chosen);
        if (result != STATUS_DEVICE_FULL && result != STATUS_DEVICE_FAULT &&
            result != STATUS_BUSY) {
            return result;
        }
        c->counters.fallbacks[result == STATUS_DEVICE_FULL ? FALLBACK_MEMORY : FALLBACK_FAULT]++;
        log_write(LOG_DEBUG, "%s fell back to the CPU: %s", operation_name(call->op), t->message);
    }
    return run_on_cpu(t, c, call);
}

double compute_gpu_seconds(const task *t, operation op, double cpu_seconds) {
    const compute *c = t->runtime->compute;
    const operation_choice *choice = &c->choices.of[op];
    bool goes = t->backend != BACKEND_CPU && gpu_is_working(c) && !choice->is_disabled &&
                (c->prefers_gpu || cpu_seconds >= choice->gpu_from_seconds);
    return goes ? choice->gpu_overhead + choice->gpu_pace * cpu_seconds : INFINITY;
}

status compute_nothing(task *t) {
    if (t->backend != BACKEND_GPU) {
        t->used_cpu |= !t->used_gpu;
        return STATUS_OK;
    }
    t->used_gpu = gpu_is_working(t->runtime->compute);
    return t->used_gpu ? STATUS_OK : refuse_without_gpu(t, t->runtime->compute);
}

uint64_t compute_new_id(void) {
    static _Atomic uint64_t last;
    return ++last;
}

void compute_warm(task *t, const block *blocks, size_t count) {
    compute *c = t->runtime->compute;
    if (gpu_is_working(c)) {
        notice_fault(c, t, device_load(t, c->device, blocks, count));
    }
}

void compute_forget_block(compute *c, uint64_t id) {
    if (c->device) {
        residency_forget_block(device_residency(c->device), id);
    }
}

void compute_forget_owner(compute *c, uint64_t owner) {
    if (c->device) {
        residency_forget_owner(device_residency(c->device), owner);
    }
}

size_t compute_resident_bytes(compute *c, uint64_t owner) {
    return c->device ? residency_owner_bytes(device_residency(c->device), owner) : 0;
}

const compute_counters *compute_read_counters(const compute *c) {
    return &c->counters;
}

void compute_reset_counters(compute *c) {
    c->counters = (compute_counters){0};
}

typedef struct {
    compute *compute;
    uint64_t id;
} task_block;

static void forget_task_block(void *object) {
    const task_block *b = object;
    compute_forget_block(b->compute, b->id);
}

status compute_new_task_id(task *t, uint64_t *out) {
    task_block *b = NULL;
    TRY(TASK_RESERVE(t, b, 1));
    *b = (task_block){t->runtime->compute, compute_new_id()};
    *out = b->id;
    return task_defer(t, forget_task_block, b);
}
