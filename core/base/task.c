#include "core/base/task.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/base/clock.h"
#include "core/base/memory.h"

#ifdef __SANITIZE_ADDRESS__
/* A page for each allocation lets the sanitizer see overruns. */
enum { PAGE_BYTES = 0 };
#else
enum { PAGE_BYTES = 32 << 10 };
#endif

struct task_page {
    struct task_page *older;
    size_t used, size;
    _Alignas(16) char bytes[];
};

struct task_cleanup {
    struct task_cleanup *older;
    void (*release)(void *);
    void *object;
};

struct task_watch {
    struct task_watch *older;
    task *task;
    damage_finder *find;
    const void *object;
};

void task_start(task *t, const runtime *shared) {
    *t = (task){.runtime = shared};
}

void task_finish(task *t) {
    task_rewind(t, (task_mark){0});
    t->damage = NULL;
}

void task_cancel(task *t) {
    __atomic_store_n(&t->cancelled, 1, __ATOMIC_RELAXED);
}

static bool is_cancelled(const task *t) {
    return __atomic_load_n(&t->cancelled, __ATOMIC_RELAXED);
}

bool task_is_over(const task *t) {
    return is_cancelled(t) || (t->deadline > 0 && clock_seconds() > t->deadline);
}

status task_check(task *t) {
    if (!task_is_over(t)) {
        return STATUS_OK;
    }
    if (is_cancelled(t)) {
        return fail(t, STATUS_CANCELLED, "the work was cancelled");
    }
    return fail(t, STATUS_CANCELLED, "the request ran out of time (setting max-request-seconds)");
}

void task_describe(task *t, const char *format, ...) {
    /* The arguments may quote the old message. */
    char text[TASK_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(t->message, text, strlen(text) + 1);
}

void task_locate(task *t, const char *format, ...) {
    char where[TASK_MESSAGE_BYTES / 4];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(where, sizeof where, format, arguments);
    va_end(arguments);
    task_describe(t, "%s: %s", where, t->message);
}

void task_describe_no_memory(task *t) {
    if (memory_limit() == 0) {
        task_describe(t, "out of memory, with %zu bytes in use", memory_in_use());
        return;
    }
    task_describe(t,
                  "out of memory, with %zu bytes in use of the limit of %zu (setting max-memory)",
                  memory_in_use(), memory_limit());
}

static void *take_from_page(struct task_page *page, size_t bytes, size_t alignment) {
    uintptr_t base = (uintptr_t)page->bytes;
    size_t start = round_up(base + page->used, alignment) - base;
    if (start > page->size || bytes > page->size - start) {
        return NULL;
    }
    page->used = start + bytes;
    return page->bytes + start;
}

void *task_allocate(task *t, size_t count, size_t size) {
    size_t bytes = min_size(multiply_sizes(count, size), SIZE_MAX / 2);
    size_t alignment = bytes >= 256 ? 64 : 16;
    void *memory = t->page ? take_from_page(t->page, bytes, alignment) : NULL;
    if (memory) {
        return memory;
    }
    size_t room = max_size(bytes + alignment - 16, PAGE_BYTES);
    struct task_page *page = memory_allocate(sizeof *page + room, 1);
    if (!page) {
        task_describe_no_memory(t);
        return NULL;
    }
    *page = (struct task_page){.older = t->page, .size = room};
    t->page = page;
    return take_from_page(page, bytes, alignment);
}

void *task_allocate_zeroed(task *t, size_t count, size_t size) {
    void *memory = task_allocate(t, count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

char *task_copy_text(task *t, span text) {
    char *copy = task_allocate_zeroed(t, text.size + 1, 1);
    return copy && text.size ? memcpy(copy, text.data, text.size) : copy;
}

char *task_format(task *t, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = task_allocate(t, bytes, 1);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, bytes, format, arguments);
        va_end(arguments);
    }
    return text;
}

status task_defer(task *t, void (*release)(void *), void *object) {
    struct task_cleanup *cleanup = task_allocate(t, 1, sizeof *cleanup);
    if (!cleanup) {
        release(object);
        return STATUS_NO_MEMORY;
    }
    *cleanup = (struct task_cleanup){t->cleanup, release, object};
    t->cleanup = cleanup;
    return STATUS_OK;
}

static void end_watch(void *object) {
    const struct task_watch *watch = object;
    task *t = watch->task;
    t->damage = t->damage ? t->damage : watch->find(watch->object);
    t->watch = watch->older;
}

status task_watch(task *t, damage_finder *find, const void *object) {
    struct task_watch *watch = NULL;
    TRY(TASK_RESERVE(t, watch, 1));
    *watch = (struct task_watch){t->watch, t, find, object};
    t->watch = watch;
    return task_defer(t, end_watch, watch);
}

status task_check_reads(task *t) {
    const char *damage = t->damage;
    for (const struct task_watch *watch = t->watch; watch && !damage; watch = watch->older) {
        damage = watch->find(watch->object);
    }
    return damage ? fail(t, STATUS_DAMAGED, "a file is damaged: %s", damage) : STATUS_OK;
}

task_mark task_take_mark(const task *t) {
    return (task_mark){t->page, t->page ? t->page->used : 0, t->cleanup};
}

void task_rewind(task *t, task_mark mark) {
    while (t->cleanup != mark.cleanup) {
        struct task_cleanup *cleanup = t->cleanup;
        t->cleanup = cleanup->older;
        cleanup->release(cleanup->object);
    }
    while (t->page != mark.page) {
        struct task_page *page = t->page;
        t->page = page->older;
        memory_free(page);
    }
    if (t->page) {
        t->page->used = mark.used;
    }
}
