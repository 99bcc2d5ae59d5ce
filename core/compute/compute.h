/* The dispatcher: the only place that chooses a back end, and the keeper of the GPU's copies. */
#pragma once

#include "core/base/histogram.h"
#include "core/compute/backend.h"

typedef struct compute compute;

typedef struct {
    /* BACKEND_GPU fails to open without a GPU, and sends it even the smallest work. */
    backend_choice backend;
    const char *module;   /* NULL looks beside the executable, then in ../lib/akin */
    size_t gpu_budget;    /* bytes of resident data; zero takes most of what is free */
    double stuck_seconds; /* a GPU call this old makes health degraded; zero means 30 */
} compute_options;

/* The caller owns the result, and puts it in the runtime. */
status compute_open(task *t, const compute_options *options, compute **out);
void compute_close(compute *c);

/* Runs a kernel where the task and the situation say, falling back to the CPU if allowed. */
status compute_run(task *t, const kernel_call *call);
/* About what the GPU would take over such a call; infinite if the call would not go there. */
double compute_gpu_seconds(const task *t, operation op, double cpu_seconds);
/* For an answer that needs no kernel, such as an empty one: its reply still names a back end. */
status compute_nothing(task *t);

/* Any thread. Never zero, and never the same twice. */
uint64_t compute_new_id(void);
/* For a block in the task's memory. The GPU forgets it with the task. */
status compute_new_task_id(task *t, uint64_t *out);
/* Uploads ahead of the first query, as far as the budget allows without evicting. */
void compute_warm(task *t, const block *blocks, size_t count);
/* Any thread. Frees the copies of blocks that no call will name again. */
void compute_forget_block(compute *c, uint64_t id);
void compute_forget_owner(compute *c, uint64_t owner);
size_t compute_resident_bytes(compute *c, uint64_t owner);

struct batcher *compute_batcher(compute *c);

bool operation_has_twins(operation op);
const char *twin_name(twin which);

typedef struct {
    bool is_disabled;
    double gpu_from_seconds; /* a call with a lower cpu_seconds stays on the CPU */
    double gpu_overhead,
        gpu_pace; /* a call takes the first, and the second times its cpu_seconds */
    twin twin;
    const char *reason;              /* for that twin */
    double twin_seconds[TWIN_COUNT]; /* on the same trial; zero if they were not raced */
} operation_choice;

typedef struct {
    operation_choice of[OP_COUNT];
    double calibration_seconds;
} compute_choices;

/* The self-test and the calibration change them, before any other thread computes. */
compute_choices *compute_choices_of(compute *c);
/* Whether the GPU gets even the smallest work. */
bool compute_prefers_gpu(const compute *c);

/* The self-test and the calibration hold a little data briefly, and must work under any setting
 * gpu-memory. Until the task finishes or rewinds, there is no budget. No call may be running. */
status compute_waive_budget(task *t);

/* For the calibration: until it is set back to NULL, compute_run() hands each call to `run`. */
typedef status call_interceptor(task *t, const kernel_call *call, void *context);
void compute_intercept(compute *c, call_interceptor *run, void *context);
/* On just that back end, and with the twin that the call names. */
status compute_run_on(task *t, const kernel_call *call, backend_choice where);

/* At start-up. Keeps an operation on the CPU, and makes health degraded. */
void compute_disable(compute *c, operation op, const char *reason);

typedef struct {
    bool on_gpu, degraded;
    char device[128]; /* empty without one */
    char reason[512]; /* why the GPU is not in use, or not fully; else empty */
    size_t gpu_bytes, gpu_budget;
} compute_health;

void compute_read_health(compute *c, compute_health *out);

typedef enum { FALLBACK_MEMORY, FALLBACK_FAULT, FALLBACK_REASONS } fallback_reason;

typedef struct {
    histogram seconds; /* of each call */
    histogram batch;   /* queries in each call */
} operation_counters;

typedef struct {
    operation_counters cpu[OP_COUNT], gpu[OP_COUNT];
    _Atomic uint64_t fallbacks[FALLBACK_REASONS];
    _Atomic uint64_t evictions, uploaded_bytes;
} compute_counters;

/* Live: they keep counting while they are read. */
const compute_counters *compute_read_counters(const compute *c);
/* So that the start-up self-test does not show as traffic. No call may be running. */
void compute_reset_counters(compute *c);
const char *operation_name(operation op);
const char *fallback_reason_name(fallback_reason reason);
