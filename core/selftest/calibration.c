/* Trials go through compute_run() like any work. Their calls are intercepted and repeated on each
 * back end, so no operation needs timing code of its own. */
#include "core/selftest/calibration.h"

#include <math.h>
#include <stdio.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/compute/compute.h"
#include "core/selftest/selftest.h"
#include "core/selftest/timings.h"
#include "core/selftest/trials.h"

enum { MOST_TIMINGS = 16, REPEATS = 3 };
/* No call starts after this, which leaves the rest of two seconds for one that is running. */
static const double ALLOWED_SECONDS = 1.5;
/* Noise matters little to a call this long, so it is timed once. */
static const double LONG_CALL_SECONDS = 5e-3;

typedef struct {
    timing timings[MOST_TIMINGS];
    size_t count;
    double largest_work, largest_gpu_seconds;
    double least_gpu_seconds; /* zero until a call is timed */
    bool races;
} operation_record;

typedef struct {
    task *task;
    bool times_cpu;
    operation_record records[OP_COUNT];
} calibration;

static status time_call(task *t, const kernel_call *call, backend_choice where, double *out) {
    *out = INFINITY;
    double spent = 0;
    for (size_t i = 0; i < REPEATS && spent < LONG_CALL_SECONDS; i++) {
        TRY(task_check(t));
        double start = clock_seconds();
        TRY(compute_run_on(t, call, where));
        double seconds = clock_seconds() - start;
        *out = fmin(*out, seconds);
        spent += seconds;
    }
    return STATUS_OK;
}

/* The first run uploads the blocks, and has the driver load the kernels. */
static status time_twin(task *t, kernel_call call, twin which, double *out) {
    call.twin = which;
    TRY(compute_run_on(t, &call, BACKEND_GPU));
    return time_call(t, &call, BACKEND_GPU, out);
}

/* The largest call, which comes last, decides a race, since small ones may not reach the tensor
 * cores at all. */
static status time_gpu(task *t, const operation_record *record, const kernel_call *call,
                       double *out) {
    operation_choice *choice = &compute_choices_of(t->runtime->compute)->of[call->op];
    if (!record->races) {
        return time_twin(t, *call, choice->twin, out);
    }
    double seconds[TWIN_COUNT];
    TRY(time_twin(t, *call, TWIN_PLAIN, &seconds[TWIN_PLAIN]));
    TRY(time_twin(t, *call, TWIN_TENSOR, &seconds[TWIN_TENSOR]));
    memcpy(choice->twin_seconds, seconds, sizeof seconds);
    *out = fmin(seconds[TWIN_PLAIN], seconds[TWIN_TENSOR]);
    return STATUS_OK;
}

static status intercept(task *t, const kernel_call *call, void *context) {
    calibration *c = context;
    operation_record *record = &c->records[call->op];
    bool is_wanted = t == c->task && (c->times_cpu || record->races);
    if (!is_wanted || compute_choices_of(t->runtime->compute)->of[call->op].is_disabled) {
        return compute_run_on(t, call, BACKEND_CPU);
    }
    bool is_larger = call->cpu_seconds > 2 * record->largest_work;
    if (record->least_gpu_seconds > 0 && (!is_larger || record->count == MOST_TIMINGS)) {
        return compute_run_on(t, call, BACKEND_CPU);
    }
    timing timed = {.work = call->cpu_seconds};
    TRY(time_gpu(t, record, call, &timed.gpu_seconds));
    record->largest_work = timed.work;
    record->largest_gpu_seconds = timed.gpu_seconds;
    if (record->least_gpu_seconds == 0 || timed.gpu_seconds < record->least_gpu_seconds) {
        record->least_gpu_seconds = timed.gpu_seconds;
    }
    if (c->times_cpu && is_larger) {
        TRY(time_call(t, call, BACKEND_CPU, &timed.cpu_seconds));
        record->timings[record->count++] = timed;
    }
    return STATUS_OK;
}

/* A failure costs only the timings that it would have given. */
static void note_outcome(task *t, task_mark mark, status outcome) {
    if (outcome != STATUS_OK && outcome != STATUS_CANCELLED) {
        log_write(LOG_WARNING, "a trial of the GPU failed: %s", t->message);
    }
    task_rewind(t, mark);
}

/* Small sizes come first, so that a slow machine still times every kind. */
static void run_trials(calibration *c, size_t first_level, size_t end_level, double *took) {
    task *t = c->task;
    for (size_t level = first_level; level < end_level; level++) {
        for (size_t kind = 0; kind < TRIAL_KINDS; kind++) {
            double start = clock_seconds();
            if (start + took[kind] * TRIAL_GROWTH / 2 > t->deadline) {
                continue;
            }
            task_mark mark = task_take_mark(t);
            note_outcome(t, mark, trial_run(t, kind, level));
            took[kind] = clock_seconds() - start;
        }
    }
}

/* An operation that no trial reaches still has its self-test, which shows a call's overhead. */
static void run_selftests(calibration *c) {
    for (operation op = 0; op < OP_COUNT && !task_is_over(c->task); op++) {
        if (c->records[op].least_gpu_seconds == 0 && (c->times_cpu || c->records[op].races)) {
            task_mark mark = task_take_mark(c->task);
            note_outcome(c->task, mark, selftest_operation(c->task, op));
        }
    }
}

static void measure(const runtime *shared, calibration *c) {
    task t;
    double took[TRIAL_KINDS] = {0};
    task_start(&t, shared);
    t.deadline = clock_seconds() + ALLOWED_SECONDS;
    c->task = &t;
    compute_intercept(shared->compute, intercept, c);
    if (compute_waive_budget(&t) == STATUS_OK) {
        run_trials(c, 0, 2, took);
        run_selftests(c);
        run_trials(c, 2, TRIAL_LEVELS, took);
    }
    compute_intercept(shared->compute, NULL, NULL);
    task_finish(&t);
    c->task = NULL;
}

static void choose_twin(operation_choice *choice, bool raced) {
    if (raced) {
        const double *seconds = choice->twin_seconds;
        bool wins = seconds[TWIN_TENSOR] < seconds[TWIN_PLAIN];
        choice->twin = wins ? TWIN_TENSOR : TWIN_PLAIN;
        choice->reason = seconds[TWIN_PLAIN] > 0 ? "it is faster on this card"
                                                 : "there was no time to try the tensor cores";
    }
}

/* Without sizes to compare, the GPU gets what one core could not finish within a call's overhead.
 */
static double crossover(const calibration *c, const operation_record *record) {
    if (record->count > 0) {
        return timings_crossover(record->timings, record->count);
    }
    double overhead = record->least_gpu_seconds;
    for (operation op = 0; op < OP_COUNT && record->least_gpu_seconds == 0; op++) {
        overhead = fmax(overhead, c->records[op].least_gpu_seconds);
    }
    return overhead;
}

/* A GPU that is to get even the smallest work is left to seem instant. */
static void note_pace(operation_choice *choice, const operation_record *record) {
    choice->gpu_overhead = record->least_gpu_seconds;
    choice->gpu_pace =
        record->largest_work > 0
            ? (record->largest_gpu_seconds - record->least_gpu_seconds) / record->largest_work
            : 0;
}

static void log_choice(operation op, const operation_choice *choice) {
    char place[80] = "stays on the CPU, which is faster";
    if (isfinite(choice->gpu_from_seconds)) {
        snprintf(place, sizeof place, "goes to the GPU from %.3g ms of one core's work",
                 choice->gpu_from_seconds * 1e3);
    }
    if (!operation_has_twins(op)) {
        log_write(LOG_INFO, "%s %s", operation_name(op), place);
    } else {
        log_write(LOG_INFO, "%s %s; the %s kernel serves, as %s", operation_name(op), place,
                  twin_name(choice->twin), choice->reason);
    }
}

void calibrate_gpu(task *t, tensor_cores wanted) {
    compute *dispatcher = t->runtime->compute;
    compute_health health;
    compute_read_health(dispatcher, &health);
    if (!health.on_gpu) {
        return;
    }
    compute_choices *choices = compute_choices_of(dispatcher);
    double start = clock_seconds();
    calibration c = {.times_cpu = !compute_prefers_gpu(dispatcher)};
    bool has_work = c.times_cpu;
    for (operation op = 0; op < OP_COUNT; op++) {
        operation_choice *choice = &choices->of[op];
        if (choice->twin == TWIN_TENSOR && wanted != TENSOR_CORES_AUTO) {
            choice->twin = wanted == TENSOR_CORES_ON ? TWIN_TENSOR : TWIN_PLAIN;
            choice->reason = "the setting tensor-cores says";
        }
        c.records[op].races = choice->twin == TWIN_TENSOR && wanted == TENSOR_CORES_AUTO;
        has_work |= c.records[op].races;
    }
    if (has_work) {
        measure(t->runtime, &c);
    }
    choices->calibration_seconds = clock_seconds() - start;
    for (operation op = 0; op < OP_COUNT; op++) {
        operation_choice *choice = &choices->of[op];
        choose_twin(choice, c.records[op].races);
        choice->gpu_from_seconds = c.times_cpu ? crossover(&c, &c.records[op]) : 0;
        note_pace(choice, c.times_cpu ? &c.records[op] : &(operation_record){0});
        if (!choice->is_disabled && (c.times_cpu || operation_has_twins(op))) {
            log_choice(op, choice);
        }
    }
}
