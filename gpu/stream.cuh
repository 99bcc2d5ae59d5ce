/* What a kernel's launcher works with. A stream's scratch is fixed in size and empty at the start
 * of each call, so launchers work in tiles and a query allocates nothing. Work is queued in order.
 */
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>

#include "core/compute/backend.h"

#define GPU_KERNEL_DECLARATION(NAME, name) kernel gpu_##name;
OPERATIONS(GPU_KERNEL_DECLARATION)

constexpr unsigned WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffffU;

struct stream {
    cudaStream_t queue;
    cublasHandle_t blas; /* on the stream, with TF32 off */
    char *scratch;
    size_t scratch_used; /* a loop frees each round's scratch by putting this back */
    char *staging;       /* pinned */
    size_t staging_used;
    unsigned multiprocessors;
};

status cuda_status(task *t, cudaError_t error);
status cublas_status(task *t, cublasStatus_t error);

/* On a zeroed stream. Close it even if opening fails. */
status stream_open(task *t, stream *s);
void stream_close(stream *s);
/* Waits for everything queued. */
status stream_wait(task *t, stream *s);

/* Bytes of scratch left. Each piece taken is rounded up to 256. */
size_t stream_room(const stream *s);
/* STATUS_DEVICE_FULL, and so the CPU, if it does not fit. The contents are undefined. */
status stream_take(task *t, stream *s, size_t bytes, void **out);
/* `from` may be reused at once. */
status stream_copy_in(task *t, stream *s, void *to, const void *from, size_t bytes);
/* Waits for everything queued. */
status stream_download(task *t, stream *s, void *to, const void *from, size_t bytes);
status stream_fill(task *t, stream *s, void *to, int byte, size_t bytes);

template <typename T> status stream_scratch(task *t, stream *s, size_t count, T **out) {
    void *memory = nullptr;
    TRY(stream_take(t, s, multiply_sizes(count, sizeof(T)), &memory));
    *out = static_cast<T *>(memory);
    return STATUS_OK;
}

/* A copy of host values in scratch. */
template <typename T>
status stream_upload(task *t, stream *s, const T *values, size_t count, T **out) {
    TRY(stream_scratch(t, s, count, out));
    return stream_copy_in(t, s, *out, values, count * sizeof(T));
}

/* Kernels take one struct, and static shared memory only. Launching through here, not <<< >>>,
 * checks every launch and lets the tests compile the same source for the CPU. */
template <typename Arguments>
status launch(task *t, stream *s, void (*function)(Arguments), dim3 grid, dim3 threads,
              Arguments arguments) {
    if (grid.x == 0 || grid.y == 0 || grid.z == 0) {
        return STATUS_OK;
    }
    void *pointers[] = {&arguments};
    return cuda_status(t, cudaLaunchKernel(function, grid, threads, pointers, 0, s->queue));
}
