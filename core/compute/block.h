/* The unit of residency: host bytes that a back end may keep a copy of. */
#pragma once

#include "core/base/common.h"

/* A block only grows: under one id, bytes that a kernel has been shown never change. It holds no
 * pointers, since its copy lives elsewhere. Copies are aligned to 64 bytes or more. */
typedef struct {
    uint64_t id;    /* from compute_new_id() */
    uint64_t owner; /* the table or decoder it is counted under, and forgotten with */
    const void *data;
    size_t bytes;
    size_t capacity; /* the most it will grow to; zero if it will not */
} block;
