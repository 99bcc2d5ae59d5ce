/* Tasks, counted memory, buffers, histograms and the pool. */
#include <math.h>
#include <pthread.h>

#include "core/base/buffer.h"
#include "core/base/clock.h"
#include "core/base/histogram.h"
#include "core/base/limit.h"
#include "core/base/memory.h"
#include "core/base/pool.h"
#include "tests/unit/unit.h"

static char released[8];

static void note_release(void *letter) {
    released[strlen(released)] = *(const char *)letter;
}

START_TEST(rewinding_releases_newest_first_and_frees_memory) {
    assert_ok(task_defer(t, note_release, "a"));
    size_t before = memory_in_use();
    task_mark mark = task_take_mark(t);
    assert_ok(task_defer(t, note_release, "b"));
    ck_assert_uint_eq((uintptr_t)task_allocate(t, 1 << 20, 1) % 64, 0);
    assert_ok(task_defer(t, note_release, "c"));
    task_rewind(t, mark);
    ck_assert_str_eq(released, "cb");
    ck_assert_uint_eq(memory_in_use(), before);
}
END_TEST

START_TEST(the_memory_limit_refuses_and_names_its_setting) {
    char *bytes = NULL;
    buffer *grown = NULL;
    assert_ok(buffer_create(t, &grown));
    buffer_append_text(grown, "kept");
    memory_set_limit(memory_in_use() + (1 << 20));
    assert_fails(TASK_NEW(t, bytes, 2 << 20), STATUS_NO_MEMORY, "max-memory");
    ck_assert_ptr_null(buffer_room(grown, 2 << 20));
    assert_fails(buffer_status(t, grown), STATUS_NO_MEMORY, "max-memory");
    ck_assert(span_equals(buffer_span(grown), span_of("kept")));
    assert_ok(TASK_NEW(t, bytes, 1 << 19));
    memory_set_limit(0);
    ck_assert_ptr_null(task_allocate(t, SIZE_MAX / 2, 4));
}
END_TEST

START_TEST(limits_and_deadlines_name_their_settings) {
    test_runtime.limits[LIMIT_BATCH] = 5;
    assert_ok(limit_check(t, LIMIT_BATCH, 5));
    assert_fails(limit_check(t, LIMIT_BATCH, 6), STATUS_TOO_LARGE,
                 "limit of 5 (setting max-batch)");
    assert_ok(task_check(t));
    t->deadline = clock_seconds() - 1e-3;
    assert_fails(task_check(t), STATUS_CANCELLED, "max-request-seconds");
}
END_TEST

START_TEST(quantiles_are_within_a_tenth) {
    static histogram times;
    for (int i = 1; i <= 1000; i++) {
        histogram_add(&times, i / 1024.0);
    }
    ck_assert_uint_eq(histogram_count_to(&times, 0.25), 256);
    ck_assert(fabs(histogram_quantile(&times, 0.5) / (500 / 1024.0) - 1) <= 0.1);
    ck_assert(fabs(histogram_quantile(&times, 0.99) / (990 / 1024.0) - 1) <= 0.1);
    ck_assert(fabs(histogram_sum(&times) - 500500 / 1024.0) <= 1e-3);
}
END_TEST

enum { STEPS = 300, ROUNDS = 200, CALLERS = 4 };

static void add_index(void *sums, size_t index, size_t worker) {
    ((size_t *)sums)[worker] += index + 1;
}

static void *run_loops(void *sums) {
    for (int round = 0; round < ROUNDS; round++) {
        parallel_for(t, STEPS, add_index, sums);
    }
    return NULL;
}

START_TEST(concurrent_loops_run_each_step_once) {
    pthread_t callers[CALLERS];
    size_t sums[CALLERS][2] = {{0}};
    for (int i = 0; i < CALLERS; i++) {
        pthread_create(&callers[i], NULL, run_loops, sums[i]);
    }
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(callers[i], NULL);
        ck_assert_uint_eq(sums[i][0] + sums[i][1], ROUNDS * STEPS * (STEPS + 1) / 2);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, rewinding_releases_newest_first_and_frees_memory);
    tcase_add_test(tests, the_memory_limit_refuses_and_names_its_setting);
    tcase_add_test(tests, limits_and_deadlines_name_their_settings);
    tcase_add_test(tests, quantiles_are_within_a_tenth);
    tcase_add_test(tests, concurrent_loops_run_each_step_once);
}
