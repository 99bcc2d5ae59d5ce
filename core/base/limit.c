#include "core/base/limit.h"

static const limit_description descriptions[LIMIT_COUNT] = {
    [LIMIT_BODY] = {"max-body", "bytes in a request", (size_t)512 << 20},
    [LIMIT_NESTING] = {"max-nesting", "levels of nesting", 128},
    [LIMIT_DIMENSIONS] = {"max-dimensions", "dimensions", 65536},
    [LIMIT_BATCH] = {"max-batch", "items in a batch", 1000000},
    [LIMIT_RESULTS] = {"max-results", "results (queries x limit)", 100000000},
    [LIMIT_REPLY] = {"max-reply", "bytes in a reply", (size_t)1 << 30},
    [LIMIT_CONNECTIONS] = {"max-connections", "connections", 4096},
    [LIMIT_QUEUE] = {"max-queue", "requests in progress", 1024},
    [LIMIT_SECONDS] = {"max-request-seconds", "seconds for a request", 3600},
};

const limit_description *limit_describe(limit which) {
    return &descriptions[which];
}

status limit_check(task *t, limit which, size_t value) {
    size_t most = t->runtime->limits[which];
    if (most == 0 || value <= most) {
        return STATUS_OK;
    }
    return fail(t, STATUS_TOO_LARGE, "%zu %s is over the limit of %zu (setting %s)", value,
                descriptions[which].unit, most, descriptions[which].setting);
}
