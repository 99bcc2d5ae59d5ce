/* For kernels that reduce dense scores without bringing them to the host. */
#pragma once

#include "gpu/stream.cuh"

/* Queues the work of a dense_scores call, leaving its queries x rows scores on the device. */
status queue_dense_scores(task *t, const kernel_call *call, float *device_scores);
