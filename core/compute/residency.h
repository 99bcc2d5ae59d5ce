/* The GPU's copies of blocks: a cache of host memory, held to a budget. Any thread may call. */
#pragma once

#include "core/compute/compute.h"

typedef struct residency residency;

typedef struct {
    const backend *device;
    size_t budget;
    size_t page_bytes; /* see device_description */
    double stuck_seconds;
    compute_counters *counters;
} residency_options;

/* The caller owns the result. */
status residency_create(task *t, const residency_options *options, residency **out);
void residency_destroy(residency *r);

/* A query evicts. A write that warms its blocks keeps the others, and waits for no other call. */
typedef enum { RESIDENCY_EVICT, RESIDENCY_KEEP_OTHERS } residency_policy;

/* Brings the blocks' copies up to date, and gives the blocks with device addresses. The copies
 * stay until the task finishes or rewinds. STATUS_DEVICE_FULL if they do not fit. */
status residency_pin(task *t, residency *r, const kernel_call *call, residency_policy policy,
                     const block **out);

/* None of these waits for the device. */
void residency_forget_block(residency *r, uint64_t id);
void residency_forget_owner(residency *r, uint64_t owner);
size_t residency_owner_bytes(residency *r, uint64_t owner);
size_t residency_bytes(const residency *r);
size_t residency_budget(const residency *r);
/* No call may be running. */
void residency_set_budget(residency *r, size_t budget);
