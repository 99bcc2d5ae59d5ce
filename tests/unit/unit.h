/* What each unit test program shares. Every test runs in a process of its own. */
#pragma once

#include "core/base/task.h"

/* Check has a deprecated fail() of its own. */
#pragma push_macro("fail")
#undef fail
#include <check.h>
#pragma pop_macro("fail")

/* A fresh task on a two-thread CPU runtime with the preset limits. A test that leaves memory
 * allocated once the task has finished fails. */
extern task *t;
/* The task's runtime, for tests that change a limit or the instruction set. */
extern runtime test_runtime;

/* An empty folder, removed after the test. */
const char *test_folder(void);

/* Each program defines this, and calls tcase_add_test() for each of its tests. */
void add_tests(TCase *tests);

#define assert_ok(call) ck_assert_msg((call) == STATUS_OK, "%s: %s", #call, t->message)

#define assert_fails(call, code, words)                                                            \
    do {                                                                                           \
        ck_assert_int_eq((call), (code));                                                          \
        ck_assert_msg(strstr(t->message, (words)), "no \"%s\" in: %s", (words), t->message);       \
    } while (0)
