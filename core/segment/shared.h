/* An object that several snapshots hold, destroyed by whichever thread lets go of it last. */
#pragma once

#include <stdatomic.h>

#include "core/base/memory.h"
#include "core/base/task.h"

typedef struct {
    atomic_size_t references;
    void *object;
    void (*destroy)(void *object);
} shared;

/* Takes the object, even on failure. */
static inline status share(task *t, void *object, void (*destroy)(void *), shared **out) {
    *out = memory_allocate(1, sizeof **out);
    if (!*out) {
        destroy(object);
        return fail_memory(t);
    }
    **out = (shared){1, object, destroy};
    return STATUS_OK;
}

/* These three allow NULL. */
static inline void *shared_object(const shared *s) {
    return s ? s->object : NULL;
}

static inline shared *shared_retain(shared *s) {
    if (s) {
        atomic_fetch_add(&s->references, 1);
    }
    return s;
}

static inline void shared_release(shared *s) {
    if (s && atomic_fetch_sub(&s->references, 1) == 1) {
        s->destroy(s->object);
        memory_free(s);
    }
}
