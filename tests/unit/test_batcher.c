/* A batch is whatever queued while the last one ran. */
#include <sched.h>
#include <semaphore.h>

#include "core/compute/batcher.h"
#include "core/compute/compute.h"
#include "tests/unit/unit.h"

enum { LATECOMERS = 5 };

typedef struct {
    pthread_t thread;
    task task;
    size_t batch_size; /* of the batch it ran in; zero if it never ran */
    status result;
} caller;

static sem_t first_running, first_may_end;
static status later_batches;

static status note_batch(task *shared, void *const *items, size_t count) {
    static bool first_has_run;
    for (size_t i = 0; i < count; i++) {
        ((caller *)items[i])->batch_size = count;
    }
    if (first_has_run) {
        return fail(shared, later_batches, "the batch's own words");
    }
    first_has_run = true;
    sem_post(&first_running);
    sem_wait(&first_may_end);
    return STATUS_OK;
}

static void *join(void *argument) {
    caller *self = argument;
    self->result = batch_join(&self->task, "key", note_batch, self);
    return NULL;
}

static void start(caller *c) {
    task_start(&c->task, &test_runtime);
    pthread_create(&c->thread, NULL, join, c);
}

/* One caller runs alone, and holds its batch open until the others have queued. */
static void queue_behind_one(caller *first, caller *later) {
    sem_init(&first_running, 0, 0);
    sem_init(&first_may_end, 0, 0);
    start(first);
    sem_wait(&first_running);
    for (size_t i = 0; i < LATECOMERS; i++) {
        start(&later[i]);
    }
    while (batcher_members(compute_batcher(test_runtime.compute)) < LATECOMERS + 1) {
        sched_yield();
    }
}

static void let_all_finish(caller *first, caller *later) {
    sem_post(&first_may_end);
    pthread_join(first->thread, NULL);
    for (size_t i = 0; i < LATECOMERS; i++) {
        pthread_join(later[i].thread, NULL);
    }
    ck_assert_uint_eq(first->batch_size, 1);
}

START_TEST(waiters_run_together_without_those_that_left) {
    static caller first, later[LATECOMERS];
    queue_behind_one(&first, later);
    task_cancel(&later[0].task);
    let_all_finish(&first, later);
    ck_assert_int_eq(later[0].result, STATUS_CANCELLED);
    ck_assert_uint_eq(later[0].batch_size, 0);
    for (size_t i = 1; i < LATECOMERS; i++) {
        ck_assert_int_eq(later[i].result, STATUS_OK);
        ck_assert_uint_eq(later[i].batch_size, LATECOMERS - 1);
    }
}
END_TEST

START_TEST(a_failure_reaches_every_member) {
    static caller first, later[LATECOMERS];
    later_batches = STATUS_NO_MEMORY;
    queue_behind_one(&first, later);
    let_all_finish(&first, later);
    for (size_t i = 0; i < LATECOMERS; i++) {
        ck_assert_int_eq(later[i].result, STATUS_NO_MEMORY);
        ck_assert_str_eq(later[i].task.message, "the batch's own words");
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, waiters_run_together_without_those_that_left);
    tcase_add_test(tests, a_failure_reaches_every_member);
}
