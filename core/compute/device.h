/* An open GPU: its module, its streams and its copies of blocks. Any thread may call. */
#pragma once

#include "core/compute/compute.h"
#include "core/compute/residency.h"

typedef struct device device;

/* The caller owns the result. A failure says why there is no GPU. */
status device_open(task *t, const compute_options *options, compute_counters *counters,
                   device **out);
void device_close(device *d);

const char *device_name(const device *d);
residency *device_residency(const device *d);

/* Waits for a stream, makes the blocks resident and runs the kernel. */
status device_run(task *t, device *d, const kernel_call *call);
/* The same without a kernel, and without evicting or waiting for a stream. */
status device_load(task *t, device *d, const block *blocks, size_t count);

/* Seconds for which the oldest call has run, once that is long enough to call it stuck; else 0. */
double device_stuck_seconds(const device *d);
