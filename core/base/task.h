/* A task is one piece of work, usually a request, on one thread. It carries what every layer needs
 * and none should own: the reason for a failure, memory that lasts as long as the work, the
 * deadline, and which back end may compute. Whatever a function returns lives in the task unless
 * its comment names another owner, so an early return leaks nothing. */
#pragma once

#include "core/base/runtime.h"
#include "core/base/status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    BACKEND_AUTO,
    BACKEND_CPU,
    BACKEND_GPU /* fails rather than fall back */
} backend_choice;

enum { TASK_MESSAGE_BYTES = 1024 };

typedef struct task {
    const runtime *runtime;
    backend_choice backend;
    bool categories_are_codes; /* so a number given for a model's category is not looked up */
    bool may_be_stale;         /* so a node of a cluster answers without a quorum */
    bool used_cpu, used_gpu;   /* set by the dispatcher */
    double engine_seconds;     /* spent between arrays in and arrays out; features add to it */
    double deadline;           /* on clock_seconds(); zero means none */
    int cancelled;             /* only through task_cancel() and task_check() */
    struct task_page *page;
    struct task_cleanup *cleanup;
    struct task_watch *watch;
    const char *damage; /* found by a watch that has ended */
    char message[TASK_MESSAGE_BYTES];
} task;

void task_start(task *t, const runtime *shared);
/* Runs the deferred cleanups, newest first, and frees the task's memory. */
void task_finish(task *t);

/* Any thread. */
void task_cancel(task *t);
/* Any thread, so parallel loops can poll it. */
bool task_is_over(const task *t);
/* STATUS_CANCELLED once the task is over. Long work calls this between slices. */
status task_check(task *t);

/* Mapped data can turn out to be damaged while it is being read. Readers then get harmless bytes,
 * and whoever would send or store the result calls task_check_reads() first. */
typedef const char *damage_finder(const void *object); /* a literal, or NULL if all is well */
/* Until the task finishes or rewinds. What it finds by then is remembered. */
status task_watch(task *t, damage_finder *find, const void *object);
status task_check_reads(task *t);

/* Records why, and yields the status: `return fail(t, STATUS_INVALID, "expected %zu", n);` */
#define fail(t, code, ...) (task_describe((t), __VA_ARGS__), (code))
/* Puts "where: " before the reason a callee gave, and yields the status. */
#define fail_within(t, code, ...) (task_locate((t), __VA_ARGS__), (code))
#define fail_memory(t) (task_describe_no_memory(t), STATUS_NO_MEMORY)
void task_describe(task *t, const char *format, ...) PRINTF_LIKE(2, 3);
void task_locate(task *t, const char *format, ...) PRINTF_LIKE(2, 3);
void task_describe_no_memory(task *t);

/* Points `pointer` at `count` elements and yields a status: `TRY(TASK_NEW(t, hits, limit));` */
#define TASK_NEW(t, pointer, count)                                                                \
    (((pointer) = task_allocate_zeroed((t), (count), sizeof *(pointer))) ? STATUS_OK               \
                                                                         : STATUS_NO_MEMORY)
/* The same without zeroing, for arrays that are about to be filled. */
#define TASK_RESERVE(t, pointer, count)                                                            \
    (((pointer) = task_allocate((t), (count), sizeof *(pointer))) ? STATUS_OK : STATUS_NO_MEMORY)

/* Aligned to 16 bytes, and to 64 from 256 bytes up. NULL comes with the reason recorded. */
void *task_allocate(task *t, size_t count, size_t size);
void *task_allocate_zeroed(task *t, size_t count, size_t size);
char *task_copy_text(task *t, span text);
char *task_format(task *t, const char *format, ...) PRINTF_LIKE(2, 3);

/* Calls release(object) when the task finishes or rewinds; at once if that cannot be arranged. */
status task_defer(task *t, void (*release)(void *), void *object);

/* A loop frees each round's memory and cleanups by rewinding to a mark taken before it. */
typedef struct {
    struct task_page *page;
    size_t used;
    struct task_cleanup *cleanup;
} task_mark;

task_mark task_take_mark(const task *t);
void task_rewind(task *t, task_mark mark);

#ifdef __cplusplus
}
#endif
