/* The stated limits: their settings, their defaults, and one wording for every refusal. */
#pragma once

#include "core/base/task.h"

typedef struct {
    const char *setting;
    const char *unit;
    size_t preset;
} limit_description;

const limit_description *limit_describe(limit which);

/* STATUS_TOO_LARGE, naming the limit and its setting, if `value` is past it. */
status limit_check(task *t, limit which, size_t value);
