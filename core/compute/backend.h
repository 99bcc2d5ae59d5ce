/* A back end is a table of functions. Each kernel is synchronous, reads blocks and arguments, fills
 * the caller's host buffers and changes nothing else, so it can be repeated on another back end. */
#pragma once

#include "core/base/task.h"
#include "core/compute/block.h"
#include "core/compute/operations/classes.h"
#include "core/compute/operations/dense.h"
#include "core/compute/operations/density.h"
#include "core/compute/operations/index.h"
#include "core/compute/operations/leaf.h"
#include "core/compute/operations/twins.h"

#ifdef __cplusplus
extern "C" {
#endif

/* X(LEAF_TOP, leaf_top) stands for OP_LEAF_TOP, the struct leaf_top_arguments, and the functions
 * cpu_leaf_top(), gpu_leaf_top() and selftest_leaf_top(). */
#define OPERATIONS(X)                                                                              \
    DENSE_OPERATIONS(X)                                                                            \
    LEAF_OPERATIONS(X) CLASS_OPERATIONS(X) DENSITY_OPERATIONS(X) INDEX_OPERATIONS(X)

#define OPERATION_CONSTANT(NAME, name) OP_##NAME,
typedef enum { OPERATIONS(OPERATION_CONSTANT) OP_COUNT } operation;

/* A queue of work on a device, with its scratch memory. It serves one call at a time. */
typedef struct stream stream;

typedef struct {
    operation op;
    /* For a kernel, `data` is an address in its own back end's memory. Empty blocks have NULL. */
    const block *blocks;
    size_t block_count;
    union {
#define OPERATION_ARGUMENTS(NAME, name) const name##_arguments *name;
        OPERATIONS(OPERATION_ARGUMENTS)
        const void *arguments;
    };
    /* The main buffer that the kernel fills. It holds nothing of use after a failure. */
    void *output;
    size_t output_bytes;
    size_t queries;     /* for the counters */
    double cpu_seconds; /* a rough cost on one core, from which the dispatcher chooses */
    stream *stream;     /* set by the dispatcher; NULL on the CPU */
    twin twin;          /* set by the dispatcher; TWIN_PLAIN on the CPU */
} kernel_call;

typedef status kernel(task *t, const kernel_call *call);

typedef struct {
    char name[128];
    size_t free_bytes;
    size_t page_bytes; /* an allocation of over half this takes whole pages; zero if none does */
} device_description;

typedef struct {
    /* These two stay first. A module must come from the same release as the daemon. */
    const char *version;
    size_t operation_count;

    status (*open)(task *t, device_description *out);
    status (*create_stream)(task *t, stream **out);
    void (*destroy_stream)(stream *s);
    status (*allocate)(task *t, size_t bytes, void **out);
    void (*release)(void *memory); /* may wait for all the work on the device */
    status (*upload)(task *t, stream *s, void *to, const void *from, size_t bytes);
    /* Runs call->op on call->stream, and leaves the stream idle whatever the outcome. */
    kernel *run;
} backend;

/* The one symbol that a module exports. */
const backend *akin_backend(void);

#ifdef __cplusplus
}
#endif
