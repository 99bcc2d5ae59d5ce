#include "tests/unit/unit.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/limit.h"
#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/compute/compute.h"
#include "core/cpu/blas.h"
#include "core/cpu/cpu.h"

enum { TIMEOUT_SECONDS = 300 };

task *t;
runtime test_runtime;
static char folder[256];
static size_t memory_before;

const char *test_folder(void) {
    if (!folder[0]) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/akin-test-XXXXXX", parent ? parent : "/tmp");
        ck_assert_ptr_nonnull(mkdtemp(folder));
    }
    return folder;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)info, (void)type, (void)walk;
    return remove(path);
}

static void set_up(void) {
    static task storage;
    memory_before = memory_in_use();
    test_runtime = (runtime){.isa = isa_best()};
    for (limit which = 0; which < LIMIT_COUNT; which++) {
        test_runtime.limits[which] = limit_describe(which)->preset;
    }
    t = &storage;
    task_start(t, &test_runtime);
    assert_ok(blas_prepare(t));
    assert_ok(pool_create(t, 2, &test_runtime.pool));
    assert_ok(compute_open(t, &(compute_options){.backend = BACKEND_CPU}, &test_runtime.compute));
}

static void tear_down(void) {
    task_finish(t);
    compute_close(test_runtime.compute);
    pool_destroy(test_runtime.pool);
    if (folder[0]) {
        nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
        folder[0] = '\0';
    }
    ck_assert_uint_eq(memory_in_use(), memory_before);
}

int main(void) {
    TCase *tests = tcase_create("unit");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    add_tests(tests);

    Suite *suite = suite_create(program_invocation_short_name);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
