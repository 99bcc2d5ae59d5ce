/* A GPU module that keeps real copies of blocks, runs the CPU's kernels on them, and fails to
 * order.
 *
 * FAKE_GPU_VERSION  the version to report
 * FAKE_GPU_WRONG    an operation, or a twin, that scribbles on its output and reports success
 * FAKE_GPU_SLOW     an operation, or a twin, whose calls each take 50 ms longer
 * FAKE_GPU_ORDERS   a file holding "MISHAP N", which strikes the Nth call from now. Allocations,
 *                   uploads and kernels all count. The file is emptied when it strikes.
 *     full   scribbles, and runs out of memory once
 *     fault  scribbles, and fails every call from then on
 *     hang   waits until the file is removed, and so does every free meanwhile
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/compute/compute.h"
#include "core/cpu/cpu.h"

enum { JUNK = 0x3d, MISHAP_BYTES = 16 };

struct stream {
    char unused;
};

static atomic_bool faulted;
static atomic_int hung_calls;

/* Counts this call, and gives the mishap that it has earned, if any. */
static void take_order(const char *path, char mishap[MISHAP_BYTES]) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    char line[64] = "";
    pthread_mutex_lock(&lock);
    FILE *file = fopen(path, "r+");
    char *space = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    if (space && (file = freopen(path, "w", file))) {
        long calls_left = strtol(space + 1, NULL, 10) - 1;
        *space = '\0';
        if (calls_left > 0) {
            fprintf(file, "%s %ld", line, calls_left);
        } else {
            snprintf(mishap, MISHAP_BYTES, "%.15s", line);
        }
    }
    if (file) {
        fclose(file);
    }
    pthread_mutex_unlock(&lock);
}

static status obey_orders(task *t) {
    const char *path = getenv("FAKE_GPU_ORDERS");
    char mishap[MISHAP_BYTES] = "";
    if (path) {
        take_order(path, mishap);
    }
    if (path && strcmp(mishap, "hang") == 0) {
        hung_calls++;
        while (access(path, F_OK) == 0) {
            usleep(1000);
        }
        hung_calls--;
    }
    if (strcmp(mishap, "fault") == 0) {
        faulted = true;
    }
    if (faulted) {
        return fail(t, STATUS_DEVICE_FAULT, "the fake GPU has faulted");
    }
    return strcmp(mishap, "full") == 0 ? fail(t, STATUS_DEVICE_FULL, "the fake GPU is full")
                                       : STATUS_OK;
}

static status open_device(task *t, device_description *out) {
    (void)t;
    *out = (device_description){.name = "fake GPU", .free_bytes = (size_t)4 << 30};
    return STATUS_OK;
}

static status create_stream(task *t, stream **out) {
    static stream stateless;
    (void)t;
    *out = &stateless;
    return STATUS_OK;
}

static void destroy_stream(stream *s) {
    (void)s;
}

static status allocate(task *t, size_t bytes, void **out) {
    TRY(obey_orders(t));
    if (posix_memalign(out, 256, bytes) != 0) {
        return fail(t, STATUS_DEVICE_FULL, "the fake GPU is full");
    }
    memset(*out, JUNK, bytes);
    return STATUS_OK;
}

static void release(void *memory) {
    while (hung_calls > 0) {
        usleep(1000);
    }
    free(memory);
}

static status upload(task *t, stream *s, void *to, const void *from, size_t bytes) {
    (void)s;
    TRY(obey_orders(t));
    memcpy(to, from, bytes);
    return STATUS_OK;
}

static bool is_named_by(const char *variable, const kernel_call *call) {
    const char *name = getenv(variable);
    return name && (strcmp(name, operation_name(call->op)) == 0 ||
                    (operation_has_twins(call->op) && strcmp(name, twin_name(call->twin)) == 0));
}

static status run(task *t, const kernel_call *call) {
    if (is_named_by("FAKE_GPU_SLOW", call)) {
        usleep(50000);
    }
    status ordered = obey_orders(t);
    status result = ordered == STATUS_OK ? cpu_run(t, call) : ordered;
    bool is_wrong = is_named_by("FAKE_GPU_WRONG", call);
    if ((ordered != STATUS_OK || is_wrong) && call->output_bytes > 0) {
        memset(call->output, JUNK, call->output_bytes);
    }
    return result;
}

const backend *akin_backend(void) {
    static backend table = {AKIN_VERSION,  OP_COUNT,       open_device,
                            create_stream, destroy_stream, allocate,
                            release,       upload,         run};
    const char *version = getenv("FAKE_GPU_VERSION");
    if (version) {
        table.version = version;
    }
    return &table;
}
