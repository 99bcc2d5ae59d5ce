#include "core/selftest/selftest.h"

#include "core/base/log.h"
#include "core/compute/compute.h"
#include "core/cpu/cpu.h"

status selftest_operation(task *t, operation op) {
#define SELFTEST_ENTRY(NAME, name) [OP_##NAME] = selftest_##name,
    static status (*const tests[OP_COUNT])(task *) = {OPERATIONS(SELFTEST_ENTRY)};
    return tests[op](t);
}

/* `result` keeps the message, and holds no memory. */
static status run_one(const runtime *shared, backend_choice where, operation op, task *result) {
    task_start(result, shared);
    result->backend = where;
    status outcome = compute_waive_budget(result);
    if (outcome == STATUS_OK) {
        outcome = selftest_operation(result, op);
    }
    task_finish(result);
    if (outcome == STATUS_OK && !(where == BACKEND_GPU ? result->used_gpu : result->used_cpu)) {
        return fail(result, STATUS_INVALID, "the kernel never ran");
    }
    return outcome;
}

static compute_health health_of(const task *t) {
    compute_health health;
    compute_read_health(t->runtime->compute, &health);
    return health;
}

static operation_choice *choice_of(const runtime *shared, operation op) {
    return &compute_choices_of(shared->compute)->of[op];
}

static void test_tensor_twin(const runtime *shared, operation op) {
    operation_choice *choice = choice_of(shared, op);
    task test;
    choice->twin = TWIN_TENSOR;
    choice->reason = "it passed its self-test";
    if (run_one(shared, BACKEND_GPU, op, &test) != STATUS_OK) {
        choice->twin = TWIN_PLAIN;
        choice->reason = "the tensor-core kernel failed its self-test";
        log_write(LOG_WARNING, "%s: %s: %s", operation_name(op), choice->reason, test.message);
    }
}

void selftest_gpu(task *t) {
    for (operation op = 0; op < OP_COUNT && health_of(t).on_gpu; op++) {
        task test;
        if (run_one(t->runtime, BACKEND_GPU, op, &test) != STATUS_OK) {
            task_locate(&test, "its self-test failed");
            compute_disable(t->runtime->compute, op, test.message);
        } else if (operation_has_twins(op)) {
            test_tensor_twin(t->runtime, op);
        }
    }
}

static bool report_one(const runtime *shared, backend_choice where, const char *name, operation op,
                       FILE *report) {
    task test;
    bool ok = run_one(shared, where, op, &test) == STATUS_OK;
    fprintf(report, "%-9s %-20s %s%s\n", name, operation_name(op),
            ok ? "ok" : "FAILED: ", ok ? "" : test.message);
    return ok;
}

static bool report_all(const runtime *shared, backend_choice where, const char *name,
                       FILE *report) {
    bool passed = true;
    for (operation op = 0; op < OP_COUNT; op++) {
        passed &= report_one(shared, where, name, op, report);
        if (where == BACKEND_GPU && operation_has_twins(op)) {
            choice_of(shared, op)->twin = TWIN_TENSOR;
            passed &= report_one(shared, where, twin_name(TWIN_TENSOR), op, report);
            choice_of(shared, op)->twin = TWIN_PLAIN;
        }
    }
    return passed;
}

bool selftest_all(task *t, FILE *report) {
    bool passed = true;
    runtime variant = *t->runtime;
    for (variant.isa = 0; variant.isa < ISA_COUNT; variant.isa++) {
        if (isa_is_usable(variant.isa)) {
            passed &= report_all(&variant, BACKEND_CPU, isa_name(variant.isa), report);
        }
    }
    compute_health health = health_of(t);
    if (!health.on_gpu) {
        fprintf(report, "%-9s skipped: %s\n", "gpu", health.reason);
        return passed && !health.degraded;
    }
    return report_all(t->runtime, BACKEND_GPU, "gpu", report) && passed;
}
