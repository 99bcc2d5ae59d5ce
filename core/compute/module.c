#include "core/compute/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

#define MODULE_FILE "akin-gpu.so"

static status find_module(task *t, const char **out) {
    static const char *const places[] = {"", "../lib/akin/"};
    char folder[PATH_MAX] = "";
    if (readlink("/proc/self/exe", folder, sizeof folder - 1) > 0) {
        strrchr(folder, '/')[1] = '\0';
        for (size_t i = 0; i < COUNT_OF(places); i++) {
            *out = task_format(t, "%s%s" MODULE_FILE, folder, places[i]);
            if (*out && access(*out, F_OK) == 0) {
                return STATUS_OK;
            }
        }
    }
    return fail(t, STATUS_NOT_FOUND,
                "no GPU module: " MODULE_FILE
                " is not beside the executable (building it needs nvcc)");
}

/* Takes a millisecond, where loading cuBLAS only to learn the same takes hundreds. */
static status check_driver(task *t) {
    if (!dlopen("libcuda.so.1", RTLD_LAZY)) {
        return fail(t, STATUS_NOT_FOUND, "no NVIDIA driver: libcuda.so.1 could not be loaded");
    }
    return STATUS_OK;
}

status module_load(task *t, const char *path, const backend **out) {
    if (!path) {
        TRY(find_module(t, &path));
        TRY(check_driver(t));
    }
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *symbol = module ? dlsym(module, "akin_backend") : NULL;
    if (!symbol) {
        return fail(t, STATUS_NOT_FOUND, "the GPU module did not load: %s", dlerror());
    }
    const backend *(*entry)(void) = NULL;
    memcpy(&entry, &symbol, sizeof entry);
    const backend *table = entry();
    if (strcmp(table->version, AKIN_VERSION) != 0 || table->operation_count != OP_COUNT) {
        return fail(t, STATUS_INVALID,
                    "the GPU module %s is version %s with %zu operations; expected %s with %d",
                    path, table->version, table->operation_count, AKIN_VERSION, OP_COUNT);
    }
    *out = table;
    return STATUS_OK;
}
